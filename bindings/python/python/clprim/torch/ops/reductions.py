"""Reductions, scans and sorting."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._toolkit import FLOAT, axis_of, compute, kernel, require, run

Dims = int | Sequence[int] | None


def axes_of(x: Tensor, dim: Dims) -> list[int]:
    """None and an empty list both mean every axis."""
    dims = [dim] if isinstance(dim, int) else dim or range(x.dim())
    axes = [axis_of(x, one) for one in dims]
    require(len(set(axes)) == len(axes), "an axis is named twice")
    return sorted(axes) if x.dim() else []


def without(y: Tensor, axes: list[int], keepdim: bool) -> Tensor:
    return y if keepdim or not axes else y.squeeze(axes)


def reduce(fn: str, x: Tensor, dim: Dims = None, keepdim: bool = False, dtype: Any = None, **options: Any) -> Tensor:
    axes = axes_of(x, dim)
    if dtype == torch.float32 and x.dtype in (torch.float16, torch.bfloat16):
        options["dtypes"] = {"y": dtype}
    elif dtype is not None:
        x = x.to(dtype)
    require(not x.is_complex(), f"{fn} takes no complex numbers")
    y = without(run("reduce", fn=fn, x=x, axes=axes, **options), axes, keepdim)
    return y if dtype is None else y.to(dtype)


for fn, names in {
    "sum": "sum sum.dim_IntList",
    "mean": "mean mean.dim",
    "prod": "prod prod.dim_int",
    "max": "max amax",
    "min": "min amin",
}.items():
    kernel(names)(lambda x, dim=None, keepdim=False, dtype=None, fn=fn: reduce(fn, x, dim, keepdim, dtype))


def _truth(fn: str, x: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    y = x.to(torch.bool, copy=True) if dim == [] else reduce(fn, x, dim, keepdim)
    return y.byte() if x.dtype == torch.uint8 else y


for fn in "any", "all":
    kernel(f"{fn} {fn}.dim {fn}.dims")(lambda x, dim=None, keepdim=False, fn=fn: _truth(fn, x, dim, keepdim))


def _extreme(fn: str, x: Tensor, dim: int, keepdim: bool) -> tuple[Tensor, Tensor]:
    axes = axes_of(x, dim)
    results = run("reduce", fn=fn, x=x, axes=axes, indices=True)
    return without(results["y"], axes, keepdim), without(results["indices"], axes, keepdim)


for fn in "max", "min":
    kernel(f"{fn}.dim")(lambda x, dim, keepdim=False, fn=fn: _extreme(fn, x, dim, keepdim))
    kernel(f"arg{fn}")(lambda x, dim=None, keepdim=False, fn=fn: reduce(f"arg{fn}", x, dim, keepdim))


def _spread(fn: str, x: Tensor, dim: Dims = None, correction: float | None = None, keepdim: bool = False) -> Tensor:
    return reduce(fn, x, dim, keepdim, correction=1 if correction is None else correction)


for fn in "var", "std":
    kernel(f"{fn}.correction")(lambda x, dim=None, fn=fn, **options: _spread(fn, x, dim, **options))
    kernel(f"{fn}_mean.correction")(
        lambda x, dim=None, fn=fn, **options: (
            _spread(fn, x, dim, **options),
            reduce("mean", x, dim, options.get("keepdim", False)),
        )
    )


@kernel("linalg_vector_norm")
def vector_norm(x: Tensor, order: float = 2, dim: Dims = None, keepdim: bool = False, dtype: Any = None) -> Tensor:
    require(x.is_floating_point() and (x.numel() or 0 <= order < math.inf), "this norm needs floats, and at least one")
    dtype, axes = dtype or x.dtype, axes_of(x, dim)
    wide = torch.promote_types(dtype, torch.float32)
    x = x.to(dtype) if wide == torch.float64 else x
    term, fn, root = {
        0: ("x != 0", "sum", "total"),
        1: ("fabs(x)", "sum", "total"),
        2: ("x * x", "sum", "sqrt(total)"),
        math.inf: ("fabs(x)", "max", "total"),
        -math.inf: ("fabs(x)", "min", "total"),
    }.get(order, ("pow(fabs(x), order)", "sum", "pow(total, 1 / order)"))
    total = compute(f"real({term})", x=x, order=float(order), reduce=fn, axes=axes, dtype=wide)
    return without(compute(root, total=total, order=float(order), dtype=FLOAT).to(dtype), axes, keepdim)


@kernel("equal")
def equal(a: Tensor, b: Tensor) -> bool:
    return a.shape == b.shape and bool((a == b).all())


@kernel("isin.Tensor_Tensor")
def isin(x: Tensor, tests: Tensor, assume_unique: bool = False, invert: bool = False) -> Tensor:
    operands = {"x": x[..., None], "test": tests.reshape(-1)}
    matches = compute("x == test", reduce="sum", axes=[-1], dtype=torch.float32, **operands)[..., 0]
    return matches == 0 if invert else matches != 0


def _scan(fn: str, x: Tensor, dim: int, dtype: torch.dtype | None) -> Tensor:
    require(not x.is_complex(), "a scan takes no complex numbers")
    y = run("scan", fn=fn, x=torch.atleast_1d(x.to(dtype or x.dtype)), axis=axis_of(x, dim))
    return (y if x.dim() else y[0]).to(dtype or y.dtype)


kernel("cumsum")(lambda x, dim, dtype=None: _scan("sum", x, dim, dtype))
kernel("cumprod")(lambda x, dim, dtype=None: _scan("prod", x, dim, dtype))


def _ordered(op: str, x: Tensor, dim: int, **options: Any) -> tuple[Tensor, Tensor]:
    require(not x.is_complex(), "complex numbers have no order")
    results = run(op, x=torch.atleast_1d(x), axis=axis_of(x, dim), **options)
    y, indices = results["y"], results["indices"]
    return (y, indices) if x.dim() or not y.numel() else (y[0], indices[0])


@kernel("sort.stable")
def sort(x: Tensor, *, stable: bool | None = None, dim: int = -1, descending: bool = False) -> tuple[Tensor, Tensor]:
    return _ordered("sort", x, dim, descending=descending)


@kernel("topk")
def topk(x: Tensor, k: int, dim: int = -1, largest: bool = True, _sorted: bool = True) -> tuple[Tensor, Tensor]:
    return _ordered("top_k", x, dim, k=k, largest=largest)
