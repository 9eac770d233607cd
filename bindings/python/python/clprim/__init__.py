"""Deep-learning primitives for any OpenCL 1.2 GPU. `import clprim.torch` makes them a PyTorch device.

>>> x = clprim.tensor(numpy.ones((1, 3, 32, 32), "float32"))
>>> w = clprim.tensor(numpy.ones((8, 3, 7, 7), "float32"))
>>> clprim.run("conv", x=x, w=w, stride=2, activation="relu").numpy().shape
(1, 8, 13, 13)
"""

import os
import threading
from collections.abc import Sequence as _Sequence
from typing import Any, NamedTuple

from . import _native
from ._native import (
    Device,
    Event,
    Kernel,
    KernelSource,
    PackedWeights,
    Plan,
    Problem,
    Sequence,
    Spec,
    Tensor,
    devices,
    operations,
)
from .errors import BuildError, DeviceError, Error, FaultError, InvalidError, OutOfMemoryError, UnsupportedError

__all__ = [
    "BuildError",
    "Device",
    "DeviceError",
    "Error",
    "Event",
    "FaultError",
    "InvalidError",
    "Kernel",
    "KernelSource",
    "Local",
    "OutOfMemoryError",
    "PackedWeights",
    "Plan",
    "Pointer",
    "Problem",
    "Sequence",
    "Spec",
    "Tensor",
    "UnsupportedError",
    "default_device",
    "devices",
    "empty",
    "operations",
    "run",
    "tensor",
    "zeros",
]
__version__ = _native.VERSION

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_native.note_fork)

_default: Device | None = None
_opening = threading.Lock()


class Pointer(NamedTuple):
    """A kernel's argument for a plain `global T*`. The tensor must start at the start of its buffer."""

    tensor: Tensor


class Local(NamedTuple):
    """A kernel's argument for a `local T*`."""

    local_bytes: int


def default_device() -> Device:
    """The device that `CLPRIM_DEVICE` names, or else the best one. It is opened once."""
    global _default
    with _opening:
        _default = _default or Device()
        return _default


def tensor(values: Any, dtype: str | None = None, *, device: Device | None = None) -> Tensor:
    """Uploads an array, or anything else that `numpy.asarray` takes. Floats in lists become f32."""
    return Tensor(device or default_device(), values, dtype)


def empty(shape: _Sequence[int], dtype: str = "f32", *, device: Device | None = None) -> Tensor:
    """A tensor whose values are unspecified until something writes them."""
    return Tensor.empty(device or default_device(), Spec(dtype, shape))


def zeros(shape: _Sequence[int], dtype: str = "f32", *, device: Device | None = None) -> Tensor:
    return Tensor.zeros(device or default_device(), Spec(dtype, shape))


def run(op: str, /, **keywords: Any) -> Any:
    """`Device.run`, on the device of the first tensor, or else on the default one."""
    for value in keywords.values():
        first = value[0] if isinstance(value, list | tuple) and value else value
        if isinstance(first, Tensor):
            return first.device.run(op, **keywords)
    return default_device().run(op, **keywords)
