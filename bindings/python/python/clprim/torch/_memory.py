"""New tensors, views and resizing. PyTorch keeps sizes, strides and offsets, so views alias as they do anywhere."""

import functools
from collections.abc import Sequence
from typing import Any

import torch

from ._bridge import bridge
from ._device_module import set_device
from ._registry import library, overload

_CPU = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)


def _metadata_kernel(name: str) -> Any:
    """The CPU's own kernel, for an operator that never reads the elements."""
    return functools.partial(overload(name)._handle.redispatch_boxed, _CPU)


# Every other view is built on these.
for _name in [
    "as_strided",
    "view",
    "_reshape_alias",
    "unfold",
    "view_as_real",
    "view_as_complex",
    "is_set_to",
    "set_.source_Tensor",
    "set_.source_Storage",
]:
    library.impl(_name, _metadata_kernel(_name), "PrivateUse1")

_point_at = _metadata_kernel("set_.source_Storage_storage_offset")


@functools.cache
def _prototype(dtype: torch.dtype) -> torch.Tensor:
    return torch.empty(0, dtype=dtype, device="cpu")


def dense_strides(shape: Sequence[int], memory_format: torch.memory_format | None = None) -> Sequence[int]:
    if memory_format not in (None, torch.contiguous_format):
        return torch.empty(shape, device="meta", memory_format=memory_format).stride()
    strides, step = [], 1
    for size in reversed(shape):
        strides.append(step)
        step *= size or 1
    return strides[::-1]


def span(shape: Sequence[int], strides: Sequence[int]) -> int:
    """The elements from the first to the last, gaps included."""
    return 0 if 0 in shape else 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))


def empty_strided(
    size: Sequence[int], stride: Sequence[int], dtype: torch.dtype | None = None, device: Any = None, **_: Any
) -> torch.Tensor:
    if device is not None and device.index:
        set_device(device)
    try:
        return bridge.empty(_prototype(dtype or torch.get_default_dtype()), size, stride)
    except OverflowError:
        raise RuntimeError(f"Trying to create tensor with negative dimension: {size}, strides {stride}") from None


def empty(
    size: Sequence[int], dtype: torch.dtype | None = None, memory_format: Any = None, **rest: Any
) -> torch.Tensor:
    return empty_strided(size, dense_strides(size, memory_format), dtype, **rest)


def empty_like(x: torch.Tensor, dtype: torch.dtype | None = None) -> torch.Tensor:
    """Dense, with the axes in the order of `x`."""
    if x.is_contiguous():
        return empty_strided(x.shape, x.stride(), dtype or x.dtype)
    return torch.empty_like(x, dtype=dtype)


def _storage_for(x: torch.Tensor, storage: torch.UntypedStorage, elements: int) -> torch.UntypedStorage:
    """`storage`, or its grown successor if it has no room for so many elements of `x`."""
    if elements * x.element_size() <= storage.nbytes():
        return storage
    old = _point_at(empty([0], torch.uint8), storage, 0, [storage.nbytes()], [1])
    return bridge.grow(old, elements * x.element_size()).untyped_storage()


def set_(
    x: torch.Tensor, storage: torch.UntypedStorage, offset: int, size: Sequence[int], stride: Sequence[int] = ()
) -> torch.Tensor:
    stride = stride or dense_strides(size)
    if storage.device == x.device and 0 not in size:
        storage = _storage_for(x, storage, offset + span(size, stride))
    return _point_at(x, storage, offset, size, stride)


def resize_(x: torch.Tensor, size: Sequence[int], memory_format: Any = None) -> torch.Tensor:
    if memory_format is None and list(x.shape) == list(size):
        return x
    return set_(x, x.untyped_storage(), x.storage_offset(), size, dense_strides(size, memory_format))


library.impl("empty_strided", empty_strided, "PrivateUse1")
library.impl("empty.memory_format", empty, "PrivateUse1")
library.impl("set_.source_Storage_storage_offset", set_, "PrivateUse1")
library.impl("set_", lambda x: set_(x, empty([0]).untyped_storage(), 0, [0]), "PrivateUse1")
library.impl("resize_", resize_, "PrivateUse1")
library.impl("record_stream", lambda x, stream: None, "PrivateUse1")
