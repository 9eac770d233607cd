"""Evenly spaced values, identities and triangles' coordinates."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..._bridge import NAME
from ..._toolkit import compute, empty, kernel, require

# Each half counts from its own end, so both ends are exact.
SPACED = "index(0) < half ? start + step * index(0) : end - step * (last - index(0))"


def _spaced(text: str, start: Any, end: Any, steps: int, dtype: torch.dtype | None, **scalars: float) -> Tensor:
    dtype = dtype or torch.get_default_dtype()
    is_real = not (dtype.is_complex or isinstance(start, complex) or isinstance(end, complex))
    require(steps >= 0 and is_real and dtype != torch.bool, "the steps must not be negative, and the ends real")
    # As on the CPU, integers have whole ends, and are cut from f64.
    if not dtype.is_floating_point:
        start, end = int(start), int(end)
    # The step comes from the rounded ends, as there too. Its last bit decides the bin of a value on a histogram's edge.
    if dtype == torch.float32:
        start, end = float(np.float32(start)), float(np.float32(end))
    y = empty([steps], dtype if dtype.is_floating_point else torch.float64)
    places = {"step": (end - start) / max(steps - 1, 1), "half": max(steps // 2, 1), "last": steps - 1}
    return compute(text, start=float(start), end=float(end), dtype=y.dtype, out=y, **places, **scalars).to(dtype)


@kernel("linspace")
def linspace(start: Any, end: Any, steps: int, dtype: torch.dtype | None = None, **_: Any) -> Tensor:
    return _spaced(SPACED, start, end, steps, dtype)


@kernel("logspace")
def logspace(start: Any, end: Any, steps: int, base: float = 10, dtype: torch.dtype | None = None, **_: Any) -> Tensor:
    return _spaced(f"pow(base, {SPACED})", start, end, steps, dtype, base=base)


@kernel("eye eye.m")
def eye(rows: int, columns: int | None = None, dtype: torch.dtype | None = None, **_: Any) -> Tensor:
    shape = [rows, rows if columns is None else columns]
    require(min(shape) >= 0, "a size is negative")
    y = empty(shape, dtype or torch.get_default_dtype()).zero_()
    y.diagonal().fill_(1)
    return y


def _register_coordinates(name: str) -> None:
    @kernel(f"{name}_indices")
    def coordinates(rows: int, columns: int, offset: int = 0, dtype: torch.dtype | None = None, **_: Any) -> Tensor:
        require(min(rows, columns) >= 0, "a size is negative")
        triangle = getattr(torch, name)(torch.ones(rows, columns, dtype=torch.bool, device=NAME), offset)
        return triangle.nonzero().T.contiguous().to(dtype or torch.int64)


_register_coordinates("tril")
_register_coordinates("triu")

# Some derivatives ask for zeros that take no memory. Ordinary ones serve.
kernel("_efficientzerotensor")(lambda shape, dtype=None, **_: torch.zeros(shape, dtype=dtype, device=NAME))
