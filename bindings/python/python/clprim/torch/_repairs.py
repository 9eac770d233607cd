"""Mends what PyTorch assumes of a device and cannot get from one written in Python."""

import contextlib
from typing import Any

import torch

from . import _device_module
from ._bridge import NAME
from ._registry import library


def _can_share_a_parameter(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Otherwise `Module.to` makes new parameters, which unties shared weights, and `p.data = ...` fails."""
    return all(x.layout == torch.strided and x.device.type in ("cpu", "cuda", NAME) for x in (a, b))


for _key in "AutogradPrivateUse1", "PrivateUse1":
    library.impl("_has_compatible_shallow_copy_type", _can_share_a_parameter, _key)

_plain_backward = torch.autograd._engine_run_backward


def _run_backward(outputs: Any, *args: Any, **kwargs: Any) -> Any:
    """Stays on the caller's thread, where Ctrl-C arrives, and raises what the guard has set aside."""
    is_ours = any(isinstance(x, torch.Tensor) and x.device.type == NAME for x in outputs)
    try:
        with torch.autograd.set_multithreading_enabled(False) if is_ours else contextlib.nullcontext():
            return _plain_backward(outputs, *args, **kwargs)
    except Exception:
        if (raised := _device_module.guard_type.take()) is None:
            raise
    raise raised


torch.autograd._engine_run_backward = torch.autograd.graph._engine_run_backward = _run_backward


def _unpinned(self: Any, device: Any = None) -> Any:
    """There is no allocator for pinned memory, and transfers do not need it."""
    if self.device.type != "cpu":
        raise RuntimeError(f"cannot pin memory on {self.device}: only dense CPU tensors can be pinned")
    return self


torch.Tensor.pin_memory = torch.UntypedStorage.pin_memory = _unpinned

_plain_str = torch._tensor_str._tensor_str
# Choosing a format would otherwise compile a dozen kernels, some in f64.
torch._tensor_str._tensor_str = lambda x, indent: _plain_str(x.cpu() if x.device.type == NAME else x, indent)

for _name in "synchronize", "empty_cache", "memory_allocated", "max_memory_allocated":
    setattr(torch.accelerator, _name, getattr(_device_module, _name))
