"""Lookup, advanced indexing, scatter and joining."""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._prims_common import suggest_memory_format

from .._toolkit import Operand, axis_of, empty, kernel, require, run

Indices = Sequence[Tensor | None]


def _real(x: Tensor) -> Tensor:
    """`x` with at least one axis. The kernels take no tensor without, and no complex numbers."""
    require(not x.is_complex(), "indexing takes no complex numbers")
    return x if x.dim() else x[None]


@kernel("embedding")
def embedding(w: Tensor, indices: Tensor, *_: Any) -> Tensor:
    return run("embedding", w=w, indices=indices)


@kernel("embedding_dense_backward")
def embedding_backward(dy: Tensor, indices: Tensor, rows: int, padding: int, by_frequency: bool) -> Tensor:
    if by_frequency:
        counts = dy.new_zeros(rows).index_put_([indices], dy.new_ones(()), accumulate=True)
        dy = dy / counts[indices][..., None]
    skipped = padding if padding >= 0 else None
    return run("embedding", backward=True, w=[rows, dy.shape[-1]], indices=indices, dy=dy, padding_idx=skipped)["dw"]


@kernel("gather")
def gather(x: Tensor, dim: int, indices: Tensor, sparse_grad: bool = False) -> Tensor:
    if not indices.numel():
        return empty(indices.shape, x.dtype)
    y = run("gather", x=_real(x), indices=_real(indices), axis=axis_of(x, dim))
    return y if indices.dim() else y[0]


@kernel("index_select")
def index_select(x: Tensor, dim: int, indices: Tensor) -> Tensor:
    require(indices.dim() <= 1 and (x.dim() or indices.numel() == 1), "the index must be a vector")
    y = run("index_select", x=_real(x), indices=_real(indices.to(x.device)), axis=axis_of(x, dim))
    return y if x.dim() else y[0]


@kernel("nonzero")
def nonzero(x: Tensor) -> Tensor:
    found = run("nonzero", x=_real(x))
    return found["y"][: int(found["count"]), : x.dim()].clone()


def _coordinates(x: Tensor, indices: Indices) -> tuple[Tensor, dict[str, Any]]:
    """A view of `x` with its indexed axes side by side, and the keywords that index it."""
    by_axis: list[Tensor | None] = []
    for index in indices:
        if index is not None and index.dtype in (torch.bool, torch.uint8):
            covered = x.shape[len(by_axis) : len(by_axis) + index.dim()]
            require(index.dim() and index.shape == covered, "the mask does not have the shape of its axes")
            by_axis += nonzero(index.to(x.device)).unbind(1)
        else:
            by_axis.append(None if index is None else index.to(x.device))
    given = {axis: index for axis, index in enumerate(by_axis) if index is not None}
    require(given and len(by_axis) <= x.dim(), "there are too many indices, or none")
    axes, first = list(given), min(given)
    if axes[-1] - first >= len(axes):
        x, first = x.movedim(axes, list(range(len(axes)))), 0
    stacked = given[axes[0]] if len(axes) == 1 else torch.stack(torch.broadcast_tensors(*given.values()), -1)
    return _real(x), {"indices": stacked, "axis": first, "coordinates": len(axes) > 1, "negative_indices": True}


@kernel("index.Tensor")
def index(x: Tensor, indices: Indices) -> Tensor:
    x, keywords = _coordinates(x, indices)
    return run("index_select", x=x, **keywords)


def _target(x: Tensor, out: Tensor | None) -> Tensor:
    """What a scatter writes into: `x` itself in place, and otherwise a copy, which PyTorch makes contiguous."""
    return x.clone(memory_format=torch.contiguous_format) if out is None else out


def _apart_from(x: Tensor, source: Tensor) -> Tensor:
    return source.clone() if source.untyped_storage().data_ptr() == x.untyped_storage().data_ptr() else source


def put(x: Tensor, keywords: dict[str, Any], source: Tensor, combine: str) -> None:
    """Writes `source`, which broadcasts, where `index_select` with these keywords would read."""
    indices, axis = keywords["indices"], keywords["axis"]
    picked, used = (indices.shape[:-1], indices.shape[-1]) if keywords.get("coordinates") else (indices.shape, 1)
    shape = x.shape[:axis] + picked + x.shape[axis + used :]
    while source.dim() > len(shape) and source.shape[0] == 1:
        source = source[0]
    run("index_put", into=x, source=_apart_from(x, source).expand(shape), combine=combine, **keywords)


@kernel("_index_put_impl_")
def index_put_(x: Tensor, indices: Indices, values: Tensor, accumulate: bool = False, _unsafe: bool = False) -> Tensor:
    require(values.dtype == x.dtype, "the values must have the tensor's dtype")
    mask = indices[0] if len(indices) == 1 and not accumulate and not values.dim() else None
    if mask is not None and mask.dtype == torch.bool and mask.shape == x.shape[: mask.dim()]:
        # This needs no wait for the count.
        return x.masked_fill_(mask.to(x.device)[(..., *[None] * (x.dim() - mask.dim()))], values)
    put(*_coordinates(x, indices), values.to(x.device), "add" if accumulate else "replace")
    return x


def _along(x: Tensor, dim: int, indices: Tensor, source: Tensor, combine: str, out: Tensor | None) -> Tensor:
    require(indices.dim() <= 1 and source.dtype == x.dtype, "the index must be a vector, and the source as the tensor")
    y, axis = _target(x, out), axis_of(x, dim)
    expected = _real(x).shape[:axis] + (indices.numel(),) + x.shape[axis + 1 :]
    require(_real(source).shape == expected, "the source does not fit")
    put(_real(y), {"indices": _real(indices.to(x.device)), "axis": axis}, source, combine)
    return y


@kernel("index_add")
def index_add(x: Tensor, dim: int, indices: Tensor, source: Tensor, alpha: float = 1, out: Any = None) -> Tensor:
    return _along(x, dim, indices, source if alpha == 1 else (source * alpha).to(source.dtype), "add", out)


@kernel("index_copy")
def index_copy(x: Tensor, dim: int, indices: Tensor, source: Tensor, out: Tensor | None = None) -> Tensor:
    return _along(x, dim, indices, source, "replace", out)


@kernel("scatter.src scatter.value scatter.reduce scatter.value_reduce")
def scatter(x: Tensor, dim: int, indices: Tensor, source: Operand, reduce: str = "replace", out: Any = None) -> Tensor:
    """`reduce` is any `combine` of the operation."""
    y, axis, indices = _target(x, out), axis_of(x, dim), _real(indices)
    if not indices.numel():
        return y
    if isinstance(source, Tensor):
        require(source.dtype == x.dtype and _real(source).dim() == indices.dim(), "the source does not fit")
        source = _apart_from(y, _real(source))[tuple(slice(size) for size in indices.shape)]
    else:
        source = x.new_full((), source).expand(indices.shape)
    run("scatter", into=_real(y), indices=indices, source=source, axis=axis, combine=reduce)
    return y


kernel("scatter_add")(lambda x, dim, indices, source, out=None: scatter(x, dim, indices, source, "add", out))


def _parts(tensors: Sequence[Tensor]) -> list[Tensor]:
    """PyTorch lets an empty vector stand beside any shape."""
    require(tensors, "there is nothing to join")
    dtype = functools.reduce(torch.promote_types, {x.dtype for x in tensors})
    return [x if x.dtype == dtype else x.to(dtype) for x in [x for x in tensors if x.shape != (0,)] or tensors]


@kernel("cat")
def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    parts = _parts(tensors)
    require(not parts[0].is_complex() and parts[0].dim(), "concatenate takes real tensors with axes")
    # The first part's layout is the default, but PyTorch keeps channels last only if every part has them so.
    is_mixed = not parts[0].is_contiguous() and len(set(map(suggest_memory_format, parts))) > 1
    layout = "channels_first" if is_mixed else None
    return run("concatenate", x=parts, axis=dim if parts[0].shape != (0,) else 0, layout=layout)


@kernel("cat")
def cat_by_copies(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """For any dtype, and any number of parts."""
    parts = _parts(tensors)
    axis, first = axis_of(parts[0], dim), parts[0]
    require(all(x.dim() == first.dim() > 0 for x in parts), "the ranks differ")
    require(len({x.shape[:axis] + x.shape[axis + 1 :] for x in parts}) == 1, "the shapes differ")
    sizes = [x.shape[axis] for x in parts]
    y = empty([*first.shape[:axis], sum(sizes), *first.shape[axis + 1 :]], first.dtype)
    for place, part in zip(y.split(sizes, axis), parts, strict=True):
        place.copy_(part)
    return y


kernel("tril")(lambda x, diagonal=0: run("triangle", x=_real(x), diagonal=diagonal))
kernel("triu")(lambda x, diagonal=0: run("triangle", x=_real(x), diagonal=diagonal, upper=True))


@kernel("flip")
def flip(x: Tensor, dims: Sequence[int]) -> Tensor:
    return run("flip", x=_real(x), axes=dims) if x.dim() and dims else x.clone()


@kernel("roll")
def roll(x: Tensor, shifts: Sequence[int], dims: Sequence[int] = ()) -> Tensor:
    if not dims:
        return roll(x.reshape(-1), shifts, [0]).view(x.shape)
    require(len(shifts) == len(dims), "each axis needs a shift")
    totals: dict[int, int] = {}
    for dim, shift in zip(dims, shifts, strict=True):
        totals[axis_of(x, dim)] = totals.get(axis_of(x, dim), 0) + shift
    return run("roll", x=_real(x), axes=list(totals), shifts=list(totals.values())).view(x.shape)
