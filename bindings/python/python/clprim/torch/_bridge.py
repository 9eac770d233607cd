"""The clprim device behind `ocl`, and its tensors' way in and out."""

import atexit
import contextlib
import os
from collections.abc import Iterator
from typing import TypeAlias

import torch

from .. import Device, Error, Tensor, _native

NAME = "ocl"

AnyDevice: TypeAlias = torch.device | str | int | None


@contextlib.contextmanager
def starting_the_driver() -> Iterator[None]:
    """Makes PoCL's pinned threads batch threads, a policy that they take from the thread that starts them.

    Otherwise every launch wakes one on the caller's own core, which then takes that core from the caller.
    """
    is_pinned = os.environ.get("POCL_AFFINITY", "0") != "0" and hasattr(os, "SCHED_BATCH")
    with contextlib.ExitStack() as afterwards:
        with contextlib.suppress(OSError):
            if is_pinned and os.sched_getscheduler(0) == os.SCHED_OTHER:
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
                afterwards.callback(os.sched_setscheduler, 0, os.SCHED_OTHER, os.sched_param(0))
        yield


def _open() -> Device:
    with starting_the_driver():
        return Device()


bridge = _native.TorchBridge(torch.Tensor, _open)


def device() -> Device:
    """The device behind `ocl`. It opens when first needed, as the `CLPRIM_` variables then say."""
    return bridge.device()


def as_clprim(tensor: torch.Tensor) -> Tensor:
    """The memory of a tensor on `ocl`, for `clprim.run` or your own kernel. Autograd does not see what they do."""
    return bridge.share(tensor.resolve_conj().resolve_neg(), True)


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
