"""Reductions, norms and scans beyond the common ones."""

from typing import Any

import torch
from torch import Tensor

from ..._toolkit import axis_of, compute, decompose, kernel, require, run
from ..reductions import Dims, reduce


@kernel("logsumexp")
def logsumexp(x: Tensor, dim: Dims, keepdim: bool = False) -> Tensor:
    dtype = None if x.is_floating_point() or x.is_complex() else torch.get_default_dtype()
    return reduce("log_sum_exp", x, dim, keepdim, dtype)


@kernel("nansum")
def nansum(x: Tensor, dim: Dims = None, keepdim: bool = False, dtype: Any = None) -> Tensor:
    if x.is_floating_point():
        x = compute("x == x ? x : 0.0", x=x)
    return reduce("sum", x, dim, keepdim, dtype)


@kernel("count_nonzero.dim_IntList")
def count_nonzero(x: Tensor, dim: Dims) -> Tensor:
    return reduce("sum", x.bool(), dim)


@kernel("aminmax")
def aminmax(x: Tensor, dim: int | None = None, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    return reduce("min", x, dim, keepdim), reduce("max", x, dim, keepdim)


@kernel("trace")
def trace(x: Tensor) -> Tensor:
    require(x.dim() == 2, "it takes a matrix")
    return x.diagonal().sum()


@kernel("norm.ScalarOpt_dim norm.ScalarOpt_dim_dtype")
def norm(x: Tensor, order: float | None, dim: Dims, keepdim: bool = False, dtype: Any = None) -> Tensor:
    return torch.linalg.vector_norm(x, 2 if order is None else order, dim or None, keepdim, dtype=dtype)


@kernel("linalg_vector_norm")
def complex_norm(z: Tensor, order: float = 2, dim: Dims = None, keepdim: bool = False, dtype: Any = None) -> Tensor:
    require(z.is_complex() and (dtype is None or dtype.is_complex), "the operand is not complex")
    return torch.linalg.vector_norm(z.to(dtype or z.dtype).abs(), order, dim, keepdim)


decompose("renorm")


def _scan(fn: str, x: Tensor, dim: int, **options: Any) -> Any:
    require(not x.is_complex(), "this scan takes no complex numbers")
    return run("scan", fn=fn, x=torch.atleast_1d(x), axis=axis_of(x, dim), **options)


def _running_extreme(fn: str, x: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    found = _scan(fn, x, dim, keep=True)
    return found["y"].view(x.shape), found["indices"].view(x.shape)


kernel("cummax")(lambda x, dim: _running_extreme("max", x, dim))
kernel("cummin")(lambda x, dim: _running_extreme("min", x, dim))


@kernel("_logcumsumexp")
def logcumsumexp(x: Tensor, dim: int) -> Tensor:
    require(x.is_floating_point(), "it takes floats")
    return _scan("log_sum_exp", x, dim).view(x.shape)
