"""Medians, modes and the k-th smallest value: each picks one place in a sorted row."""

import functools
import math
from collections.abc import Callable

import torch
from torch import Tensor

from ..._toolkit import axis_of, compute, kernel, require
from ..reductions import reduce, sort

Place = Callable[[Tensor], Tensor | int]
"""Chooses a place in each sorted row. Rows lie along the last axis, and end with their NaNs."""


def _pick(place_in: Place, x: Tensor, dim: int = -1, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    axis = axis_of(x, dim)
    rows = torch.atleast_1d(x).movedim(axis, -1)
    require(rows.shape[-1] and not x.is_complex(), "it needs an axis of real numbers that is not empty")
    ordered = sort(rows)
    place = place_in(ordered[0])
    picked = [y[..., place].clone() if isinstance(place, int) else y.gather(-1, place).squeeze(-1) for y in ordered]
    values, indices = (y.unsqueeze(axis) if keepdim and x.dim() else y for y in picked)
    return values, indices


def _middle(skips_nan: bool, rows: Tensor) -> Tensor | int:
    length = rows.shape[-1]
    if not rows.is_floating_point():
        return (length - 1) // 2
    numbers = compute("x == x", x=rows, reduce="sum", axes=[-1], dtype=torch.int64)
    text = "((numbers ? numbers : length) - 1) / 2" if skips_nan else "numbers < length ? numbers : (length - 1) / 2"
    return compute(text, numbers=numbers, length=length)


def _median_of_all(place_in: Place, x: Tensor) -> Tensor:
    if not x.numel() and x.is_floating_point():
        return x.new_full((), math.nan)
    return _pick(place_in, x.reshape(-1))[0]


for name, skips_nan in ("median", False), ("nanmedian", True):
    middle = functools.partial(_middle, skips_nan)
    kernel(name)(functools.partial(_median_of_all, middle))
    kernel(f"{name}.dim")(functools.partial(_pick, middle))


@kernel("kthvalue")
def kthvalue(x: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    require(1 <= k <= torch.atleast_1d(x).shape[axis_of(x, dim)], "k is outside the axis")
    return _pick(lambda _: k - 1, x, dim, keepdim)


def _end_of_longest_run(rows: Tensor) -> Tensor:
    starts = compute("x == before ? 0 : index(-1)", x=rows, before=rows.roll(1, -1), dtype=torch.int64)
    return reduce("argmax", compute("index(-1) - start", start=starts.cummax(-1).values), -1, keepdim=True)


kernel("mode")(functools.partial(_pick, _end_of_longest_run))
