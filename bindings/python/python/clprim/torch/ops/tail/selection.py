"""Reads and writes by mask or by flat position, and scatters that reduce."""

import math
from typing import Any

import torch
from torch import Tensor

from ..._toolkit import Operand, axis_of, composite, compute, kernel, require
from ..indexing import index_put_, put, scatter

COMBINATIONS = {"sum": "add", "mean": "add", "prod": "multiply", "amax": "max", "amin": "min"}


def _true_positions(mask: Tensor) -> Tensor:
    require(mask.dtype == torch.bool, "the mask must be bool")
    return mask.reshape(-1).nonzero()[:, 0]


@kernel("take")
def take(x: Tensor, indices: Tensor) -> Tensor:
    require(indices.dtype == torch.int64 and (x.numel() or not indices.numel()), "take needs i64 indices, and elements")
    return x.reshape(-1)[indices.reshape(-1)].view(indices.shape)


@kernel("put_")
def put_(x: Tensor, indices: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    require(indices.dtype == torch.int64 and indices.numel() == source.numel(), "each value needs an i64 index")
    if not indices.numel():
        return x
    dense = x.contiguous()
    index_put_(dense.view(-1), [indices.reshape(-1)], source.reshape(-1), accumulate)
    return x if dense is x else x.copy_(dense)


@kernel("masked_select")
def masked_select(x: Tensor, mask: Tensor) -> Tensor:
    x, mask = torch.broadcast_tensors(x, mask)
    return take(x, _true_positions(mask))


@kernel("masked_scatter_")
def masked_scatter_(x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    positions = _true_positions(mask.expand(x.shape))
    require(source.dtype == x.dtype and source.numel() >= len(positions), "the source is too short, or another dtype")
    return put_(x, positions, source.reshape(-1)[: len(positions)])


@kernel("index_fill_.int_Scalar index_fill_.int_Tensor")
def index_fill_(x: Tensor, dim: int, indices: Tensor, value: Operand) -> Tensor:
    require(indices.dim() <= 1 and indices.dtype == torch.int64, "the index must be an i64 vector")
    require(not x.is_complex(), "indexing takes no complex numbers")
    keywords = {"indices": indices.reshape(-1).to(x.device), "axis": axis_of(x, dim), "negative_indices": True}
    put(torch.atleast_1d(x), keywords, x.new_empty(()).fill_(value), "replace")
    return x


@kernel("nonzero_static")
def nonzero_static(x: Tensor, *, size: int, fill_value: int = -1) -> Tensor:
    require(size >= 0, "the size must not be negative")
    found = x.nonzero()[:size]
    y = found.new_full((size, x.dim()), fill_value)
    y[: len(found)] = found
    return y


def identity_of(reduction: str, dtype: torch.dtype) -> float:
    """The value that leaves a reduction as it is."""
    if reduction not in ("amax", "amin"):
        return int(reduction == "prod")
    if dtype.is_floating_point:
        least, most = -math.inf, math.inf
    else:
        least, most = (0, 1) if dtype == torch.bool else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    return least if reduction == "amax" else most


@kernel("scatter_reduce.two")
def scatter_reduce(
    x: Tensor, dim: int, indices: Tensor, source: Tensor, reduce: str, include_self: bool = True
) -> Tensor:
    reduce = {"max": "amax", "min": "amin"}.get(reduce, reduce)
    require(reduce in COMBINATIONS and not x.is_complex(), f"there is no reduction {reduce} of {x.dtype}")
    y = x.clone(memory_format=torch.contiguous_format)
    if not include_self:
        scatter(y, dim, indices, identity_of(reduce, x.dtype), out=y)
    scatter(y, dim, indices, source, COMBINATIONS[reduce], out=y)
    if reduce != "mean":
        return y
    counts = torch.full_like(y, int(include_self), dtype=torch.int64)
    scatter(counts, dim, indices, 1, "add", out=counts)
    text = "y / max(counts, 1)" if x.is_floating_point() else "div_floor(y, max(counts, 1))"
    return compute(text, y=y, counts=counts, dtype=x.dtype)


@kernel("index_reduce")
def index_reduce(x: Tensor, dim: int, indices: Tensor, source: Tensor, reduce: str, **options: bool) -> Tensor:
    axis, shape = axis_of(x, dim), torch.atleast_1d(x).shape
    expected = (*shape[:axis], indices.numel(), *shape[axis + 1 :])
    require(indices.dim() <= 1 and torch.atleast_1d(source).shape == expected, "the source does not fit")
    require(reduce != "sum", "sums are index_add's")
    spread = indices.reshape(indices.numel(), *[1] * (len(shape) - axis - 1)).expand(expected)
    return scatter_reduce(x, axis, spread, source, reduce, **options)


@kernel("segment_reduce")
def segment_reduce(
    x: Tensor,
    reduce: str,
    *,
    lengths: Tensor | None = None,
    indices: Tensor | None = None,
    offsets: Tensor | None = None,
    axis: int = 0,
    unsafe: bool = False,
    initial: float | None = None,
) -> Tensor:
    axis, reduce = axis_of(x, axis), {"max": "amax", "min": "amin"}.get(reduce, reduce)
    require(reduce in COMBINATIONS and indices is None and x.is_floating_point(), "this reduction has no kernel")
    if offsets is None and lengths is not None:
        offsets = torch.nn.functional.pad(lengths.cumsum(-1), (1, 0))
        require(unsafe or ((lengths >= 0).all() and (offsets[..., -1] == x.shape[axis]).all()), "lengths do not fit")
    require(offsets is not None and offsets.shape[:-1] == x.shape[:axis], "the segments do not fit")
    assert offsets is not None
    # What lies before the first offset or after the last goes to a spare segment at each end.
    segments, trailing = offsets.shape[-1] - 1, (..., *[None] * (x.dim() - axis - 1))
    positions = torch.arange(x.shape[axis], device=x.device).expand(x.shape[: axis + 1])
    owners = torch.searchsorted(offsets, positions, right=True)[trailing].expand(x.shape)
    start = identity_of(reduce, x.dtype) if initial is None else initial
    y = x.new_full((*x.shape[:axis], segments + 2, *x.shape[axis + 1 :]), start)
    y = scatter(y, axis, owners, x, COMBINATIONS[reduce], out=y).narrow(axis, 1, segments)
    if reduce != "mean":
        return y.contiguous()
    return compute("y / max(size, least)", y=y, size=offsets.diff()[trailing], least=int(initial is not None))


@kernel("repeat_interleave.Tensor")
def repeated_positions(repeats: Tensor, output_size: int | None = None) -> Tensor:
    require(repeats.dim() == 1 and repeats.dtype in (torch.int32, torch.int64), "repeats must be an integer vector")
    if not repeats.numel():
        return repeats.new_empty(0)
    ends = repeats.cumsum(0)
    least, total = torch.stack([repeats.min().long(), ends[-1]]).tolist()
    require(least >= 0 and output_size in (None, total), "repeats are negative, or do not add up to the size")
    return torch.searchsorted(ends, torch.arange(total, device=ends.device), right=True).to(repeats.dtype)


@composite("tensor_split.tensor_indices_or_sections")
def tensor_split(x: Tensor, places: Tensor, dim: int = 0) -> Any:
    """The places are the results' sizes, which PyTorch reads only from the host."""
    require(not places.is_cpu, "PyTorch's own takes places on the host")
    return x.tensor_split(places.cpu(), dim)


@kernel("_assert_async _assert_async.msg")
def assert_true(x: Tensor, message: str = "Expected Tensor with single nonzero value, but got zero") -> None:
    """Waits for the value, so that the error can carry the caller's message."""
    if not x:
        raise RuntimeError(message or "Assertion is failed")
