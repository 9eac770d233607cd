"""Copies and casts: within the device, and to and from the host."""

import warnings
from typing import Any

import torch
from torch import Tensor

from ...errors import InvalidError, UnsupportedError
from .. import _fallback
from .._bridge import bridge
from .._describe import DTYPE_NAMES
from .._memory import empty_strided, span
from .._registry import library
from .._toolkit import compute, empty

# A copy within one dtype keeps every bit, so these can carry the dtypes that the device does not know.
CARRIERS = {1: torch.uint8, 2: torch.float16, 4: torch.int32, 8: torch.int64}
# The device's own conversions saturate, where PyTorch's wrap.
WRAPPING = {torch.uint8: "u8(i64(x))", torch.int8: "i8(i64(x))", torch.int32: "i32(x)"}
# A view with gaps is downloaded with them, unless they would make it this many bytes longer.
MOST_WASTED_BYTES = 1 << 16


def _is_dense(x: Tensor) -> bool:
    return x.is_contiguous() or torch.ops.aten.is_non_overlapping_and_dense.default(x)


def _lie_alike(a: Tensor, b: Tensor) -> bool:
    if a.dtype != b.dtype or a.shape != b.shape:
        return False
    return (a.is_contiguous() and b.is_contiguous()) or (a.stride() == b.stride() and _is_dense(a))


def _host_twin(x: Tensor) -> Tensor:
    return torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="cpu")


def _upload(source: Tensor, target: Tensor) -> None:
    if _lie_alike(source, target):
        bridge.upload(target, source)
    elif _is_dense(target):
        bridge.upload(target, _host_twin(target).copy_(source))
    else:
        _upload(source, staged := empty(source.shape, target.dtype))
        _within(staged, target)


def _download(source: Tensor, target: Tensor) -> None:
    if _lie_alike(source, target):
        return bridge.download(source, target)
    if (span(source.shape, source.stride()) - source.numel()) * source.element_size() > MOST_WASTED_BYTES:
        source = source.contiguous()
    bridge.download(source, staged := _host_twin(source))
    target.copy_(staged)


def _within(source: Tensor, target: Tensor) -> None:
    if source.dtype == target.dtype and source.dtype not in DTYPE_NAMES:
        source, target = (x.view(CARRIERS[x.element_size()]) for x in (source, target))
    if source.is_complex() and not target.is_complex():
        if target.dtype == torch.bool:
            source = torch.view_as_real(source).any(-1)
        else:
            warnings.warn("Casting complex values to real discards the imaginary part", stacklevel=3)
            source = source.real
    try:
        if target.dtype in WRAPPING and source.dtype not in (target.dtype, torch.bool):
            compute(WRAPPING[target.dtype], x=source.expand(target.shape), dtype=target.dtype, out=target)
        else:
            bridge.copy(target, source)
    except UnsupportedError as refusal:
        name = f"aten::copy_ from {source.dtype} to {target.dtype}"
        _fallback.refuse_if_forbidden(name, str(refusal))
        _upload(source.cpu(), target)
        _fallback.count(name, str(refusal))
    except InvalidError:
        if source.untyped_storage().data_ptr() != target.untyped_storage().data_ptr():
            raise
        _within(source.clone(), target)


def _as_stored(x: Tensor) -> Tensor:
    """The elements as they lie, without a lazy conjugate or negation."""
    x = x.conj() if x.is_conj() else x
    return torch._neg_view(x) if x.is_neg() else x


def copy(source: Tensor, target: Tensor, non_blocking: bool = False) -> Tensor:
    result = target
    if source.is_conj() or source.is_neg() or target.is_conj() or target.is_neg():
        conjugates, negates = source.is_conj() != target.is_conj(), source.is_neg() != target.is_neg()
        source, target = _as_stored(source), _as_stored(target)
        source = source.conj_physical() if conjugates else source
        source = source.neg() if negates else source
    if not target.numel():
        source.expand(target.shape)
    elif source.is_cpu:
        _upload(source, target)
    elif target.is_cpu:
        _download(source, target)
    elif source.device == target.device:
        _within(source, target)
    else:
        target.copy_(source.cpu())
    return result


def to_copy(x: Tensor, non_blocking: bool = False, pin_memory: Any = None, **options: Any) -> Tensor:
    """PyTorch's own would ask for pinned memory for a download that does not block."""
    return torch.empty_like(x, **options).copy_(x)


def clone(x: Tensor, memory_format: torch.memory_format | None = None) -> Tensor:
    if x.is_contiguous() and memory_format in (None, torch.preserve_format):
        return copy(x, empty_strided(x.shape, x.stride(), x.dtype))
    return copy(x, torch.empty_like(x, memory_format=memory_format))


def item(x: Tensor) -> Any:
    if not x.numel():
        raise RuntimeError("a Tensor with 0 elements cannot be converted to Scalar")
    first = x.as_strided((), ()) if x.numel() > 1 else x
    bridge.download(first, host := torch.empty((), dtype=x.dtype, device="cpu"))
    return host.item()


library.impl("_copy_from", copy, "PrivateUse1")
library.impl("_copy_from_and_resize", lambda source, target: copy(source, target.resize_(source.shape)), "PrivateUse1")
library.impl("_to_copy", to_copy, "PrivateUse1")
library.impl("clone", clone, "PrivateUse1")
library.impl("_local_scalar_dense", item, "PrivateUse1")
# Their fallbacks resolve the bit by copying, which would come back here without end.
for _key in "Conjugate", "Negative":
    library.impl("_copy_from", torch.library.fallthrough_kernel, _key)
