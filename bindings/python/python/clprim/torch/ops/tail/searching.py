"""Binary search, and distinct values."""

import torch
from torch import Tensor

from ..._toolkit import Operand, axis_of, compute, kernel, require

# One halving of the range from `start` to `end`, and the next place to look at.
HALVING = (
    "middle = (start + end) / 2; first = start < end && !is_past ? middle + 1 : start;"
    "last = start < end && is_past ? middle : end; first; last; min((first + last) / 2, size - 1)"
)


def _as_tensor(x: Operand, beside: Tensor) -> Tensor:
    return x if isinstance(x, Tensor) else beside.new_full((), x, dtype=torch.result_type(beside, x))


@kernel("searchsorted.Tensor searchsorted.Scalar")
def searchsorted(
    ordered: Tensor,
    x: Operand,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    x = _as_tensor(x, ordered)
    require(side in (None, "right") or (side == "left" and not right), "`side` is unknown, or contradicts `right`")
    is_batched = ordered.dim() > 1 and ordered.shape[:-1] == x.shape[:-1]
    require(ordered.dim() == 1 or is_batched, "the leading axes differ")
    require(sorter is None or sorter.shape == ordered.shape, "the sorter does not fit")
    size, dtype = ordered.shape[-1], torch.int32 if out_int32 else torch.int64
    if not size or not x.numel():
        return x.new_zeros(x.shape, dtype=dtype)
    rows = (ordered if sorter is None else ordered.gather(-1, sorter)).reshape(-1, size)
    wanted = x.to(torch.result_type(ordered, x)).reshape(len(rows), -1)
    start, end, middle = (wanted.new_full(wanted.shape, place, dtype=torch.int64) for place in (0, size, size // 2))
    for _ in range(size.bit_length()):
        found = rows.gather(1, middle)
        is_past = found > wanted if right or side == "right" else found >= wanted
        start, end, middle = compute(
            HALVING, start=start, end=end, is_past=is_past, size=size, dtype=(torch.int64,) * 3
        )
    return start.view(x.shape).to(dtype)


@kernel("bucketize.Tensor bucketize.Scalar")
def bucketize(x: Operand, boundaries: Tensor, out_int32: bool = False, right: bool = False) -> Tensor:
    require(boundaries.dim() == 1, "the boundaries must be a vector")
    return searchsorted(boundaries, x, out_int32, right)


@kernel("isin.Tensor_Scalar")
def is_the_number(x: Tensor, test: float, assume_unique: bool = False, invert: bool = False) -> Tensor:
    return x != test if invert else x == test


kernel("isin.Scalar_Tensor")(lambda x, tests, **options: torch.isin(_as_tensor(x, tests), tests, **options))


def _distinct(rows: Tensor, sorts: bool) -> tuple[Tensor, Tensor, Tensor]:
    """One row for each run of equal rows, the run that each row is in, and the runs' lengths."""
    require(not rows.is_complex(), "complex numbers have no order")
    count = len(rows)
    order = torch.arange(count, device=rows.device)
    if not count:
        return rows.clone(), order, order.clone()
    if sorts:
        # A stable sort by each column, the last first, orders rows as a dictionary does.
        for column in reversed(rows.unbind(1)):
            order = order[column[order].argsort(stable=True)]
        rows = rows[order]
    is_first = rows.new_ones(count + 1, dtype=torch.bool)
    is_first[1:count] = (rows[1:] != rows[:-1]).any(1)
    bounds = is_first.nonzero()[:, 0]
    runs = torch.empty_like(order).index_copy_(0, order, is_first[:count].cumsum(0) - 1)
    return rows[bounds[:-1]], runs, bounds.diff()


def _distinct_elements(x: Tensor, sorts: bool) -> tuple[Tensor, Tensor, Tensor]:
    values, runs, lengths = _distinct(x.reshape(x.numel(), 1), sorts)
    return values.view(-1), runs.view(x.shape), lengths


def _distinct_slices(x: Tensor, dim: int, sorts: bool) -> tuple[Tensor, Tensor, Tensor]:
    require(x.dim(), "there is no axis")
    slices = x.movedim(axis_of(x, dim), 0)
    require(slices.shape[1:].numel(), "another axis is empty")
    values, runs, lengths = _distinct(slices.reshape(len(slices), slices.shape[1:].numel()), sorts)
    return values.view(len(values), *slices.shape[1:]).movedim(0, dim), runs, lengths


@kernel("unique_consecutive")
def unique_consecutive(
    x: Tensor, _inverse: bool = False, _counts: bool = False, dim: int | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    is_flat = dim is None or (dim == 0 and x.dim() == 1)
    return _distinct_elements(x, sorts=False) if is_flat else _distinct_slices(x, dim or 0, sorts=False)


kernel("_unique")(lambda x, *_: _distinct_elements(x, sorts=True)[:2])
kernel("_unique2")(lambda x, *_: _distinct_elements(x, sorts=True))
kernel("unique_dim")(lambda x, dim, *_: _distinct_slices(x, dim, sorts=True))
kernel("unique_dim_consecutive")(lambda x, dim, *_: _distinct_slices(x, dim, sorts=False))
