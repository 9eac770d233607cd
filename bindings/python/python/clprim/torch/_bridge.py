"""The clprim device behind `ocl`, and its tensors' way in and out."""

import atexit
import contextlib

import torch

from .. import Device, Error, Tensor, _native

NAME = "ocl"

bridge = _native.TorchBridge(torch.Tensor, Device)


def device() -> Device:
    """The device behind `ocl`. It opens when first needed, as the `CLPRIM_` variables then say."""
    return bridge.device()


def as_clprim(tensor: torch.Tensor) -> Tensor:
    """The memory of a tensor on `ocl`, for `clprim.run` or your own kernel. Autograd does not see what they do."""
    return bridge.share(tensor.resolve_conj().resolve_neg())


def as_torch(tensor: Tensor) -> torch.Tensor:
    """The memory of a tensor on `device()`, for PyTorch."""
    return bridge.adopt(tensor)


@atexit.register
def _close() -> None:
    """A driver may crash if the process ends while it works, and a recording is complete only once closed."""
    if bridge.is_open and not _native.is_in_bad_fork():
        with contextlib.suppress(Error):
            device().synchronize()
        bridge.close()
