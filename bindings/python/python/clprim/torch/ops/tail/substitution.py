"""Solves with factors that are already made: triangular matrices, and Householder's reflections.

The factorisations themselves run on the CPU.
"""

import torch
from torch import Tensor

from ..._toolkit import compute, kernel, require

# Up to here a solve is one launch for each row. A larger one is halved, so that products do most of its work.
MOST_ROWS = 32

# Finishes row k, and takes its share off the rows that are still to come.
ELIMINATE = (
    "solved = is_unit ? row : row / pivot; ahead = (index(-2) - k) * direction;"
    "ahead == 0 ? solved : ahead > 0 ? x - column * solved : x"
)


def _require_real_matrices(a: Tensor, b: Tensor) -> None:
    require(min(a.dim(), b.dim()) >= 2 and a.dtype == b.dtype, "it takes matrices of one dtype")
    require(a.dtype in (torch.float32, torch.float64), "it takes f32 or f64")


def _substitute(a: Tensor, x: Tensor, upper: bool, is_unit: bool) -> Tensor:
    size = a.shape[-1]
    if size > MOST_ROWS:
        direction = -1 if upper else 1
        first, second = [slice(size // 2), slice(size // 2, size)][::direction]
        known = _substitute(a[..., first, first], x[..., first, :], upper, is_unit)
        rest = _substitute(a[..., second, second], x[..., second, :] - a[..., second, first] @ known, upper, is_unit)
        return torch.cat([known, rest][::direction], -2)
    for k in reversed(range(size)) if upper else range(size):
        column, row = a.narrow(-1, k, 1), x.narrow(-2, k, 1)
        operands = {"x": x, "column": column, "row": row, "pivot": column.narrow(-2, k, 1)}
        x = compute(ELIMINATE, k=k, direction=-1 if upper else 1, is_unit=is_unit, **operands)
    return x


@kernel("linalg_solve_triangular")
def solve(a: Tensor, b: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False) -> Tensor:
    _require_real_matrices(a, b)
    if not left:
        return solve(a.mT, b.mT, upper=not upper, unitriangular=unitriangular).mT
    require(a.shape[-2] == a.shape[-1] == b.shape[-2], "the matrix must be square, and fit the right-hand side")
    b = b.resolve_neg().expand(*torch.broadcast_shapes(a.shape[:-2], b.shape[:-2]), *b.shape[-2:])
    return _substitute(a.resolve_neg(), b, upper, unitriangular) if b.numel() else b.clone()


@kernel("triangular_solve")
def solve_and_copy(
    b: Tensor, a: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> tuple[Tensor, Tensor]:
    _require_real_matrices(a, b)
    x = solve(a.mT if transpose else a, b, upper=upper != transpose, unitriangular=unitriangular)
    return x, a.expand(*x.shape[:-2], *a.shape[-2:]).clone()


@kernel("_cholesky_solve_helper")
def cholesky_solve(b: Tensor, factor: Tensor, upper: bool) -> Tensor:
    lower = factor.mT if upper else factor
    return solve(lower.mT, solve(lower, b, upper=False), upper=True)


@kernel("cholesky_inverse")
def cholesky_inverse(factor: Tensor, upper: bool = False) -> Tensor:
    require(factor.dim() >= 2 and factor.diagonal(0, -2, -1).all(), "it takes matrices with no zero on the diagonal")
    return cholesky_solve(_identity([factor.shape[-1]] * 2, factor.dtype), factor, upper)


def _identity(shape: list[int], dtype: torch.dtype) -> Tensor:
    return compute("index(-1) == index(-2)", shape=shape, dtype=dtype)


@kernel("ormqr")
def reflect(vectors: Tensor, scales: Tensor, x: Tensor, left: bool = True, transpose: bool = False) -> Tensor:
    _require_real_matrices(vectors, x)
    if not left:
        return reflect(vectors, scales, x.mT, True, not transpose).mT
    fit = vectors.shape[:-1] == x.shape[:-1] and scales.dim() and scales.shape[:-1] == x.shape[:-2]
    require(fit and scales.dtype == x.dtype and scales.shape[-1] == min(vectors.shape[-2:]), "the shapes do not fit")
    # Each vector is stored below the diagonal, where it starts with a 1.
    vector = "v = index(-2) == k ? 1.0 : stored; is_below = index(-2) >= k;"
    x, order = x.clone(), range(scales.shape[-1])
    for k in order if transpose else reversed(order):
        operands = {"x": x, "stored": vectors.narrow(-1, k, 1), "k": k}
        along = compute(f"{vector} is_below ? v * x : 0.0", reduce="sum", axes=[-2], **operands)
        scale = scales[..., k, None, None]
        x = compute(f"{vector} is_below ? x - scale * v * along : x", along=along, scale=scale, **operands)
    return x


@kernel("linalg_householder_product")
def householder_product(vectors: Tensor, scales: Tensor) -> Tensor:
    require(vectors.dim() >= 2 and scales.dim() and vectors.shape[-2] >= vectors.shape[-1], "it takes tall matrices")
    return reflect(vectors[..., : scales.shape[-1]], scales, _identity(list(vectors.shape), vectors.dtype))
