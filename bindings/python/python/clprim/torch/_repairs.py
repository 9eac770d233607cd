"""Mends what PyTorch assumes of a device and cannot get from one written in Python."""

import contextlib
import warnings
from typing import Any

import torch

from ..errors import OutOfMemoryError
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
        if (raised := _device_module._guard_type.take()) is None:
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

for _name in [
    "current_stream",
    "empty_cache",
    "max_memory_allocated",
    "memory_allocated",
    "memory_reserved",
    "memory_stats",
    "reset_peak_memory_stats",
    "synchronize",
]:
    setattr(torch.accelerator, _name, getattr(_device_module, _name))

# Scripts catch this to try a smaller batch.
OutOfMemoryError.__bases__ += (torch.OutOfMemoryError,)

_plain_scatter = torch.nn.parallel.comm.scatter


def _scatter(tensor: torch.Tensor, devices: Any = None, *args: Any, **kwargs: Any) -> Any:
    """How `DataParallel` hands out a batch. PyTorch's own knows only CUDA."""
    if devices is None or list(devices) != [0] or torch.cuda.is_available():
        return _plain_scatter(tensor, devices, *args, **kwargs)
    return ((torch.view_as_real(tensor) if tensor.is_complex() else tensor).to(NAME),)


torch.nn.parallel.comm.scatter = _scatter

_plain_inductor = torch._TorchCompileInductorWrapper.__call__


def _inductor(self: Any, graph: Any, *args: Any, **kwargs: Any) -> Any:
    """The default backend of `torch.compile`, which would fail with a `KeyError`."""
    values = (node.meta.get("example_value") for node in graph.graph.nodes)
    if not any(isinstance(x, torch.Tensor) and x.device.type == NAME for x in values):
        return _plain_inductor(self, graph, *args, **kwargs)
    warnings.warn(f"Inductor has no code for {NAME}, so torch.compile leaves this graph as it is", stacklevel=1)
    return graph.forward


torch._TorchCompileInductorWrapper.__call__ = _inductor
