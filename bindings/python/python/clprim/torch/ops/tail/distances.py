"""Distances between rows. The differences are reduced as they are made, and never stored."""

import math

import torch
from torch import Tensor

from ..._toolkit import compute, kernel, require

# By the norm's order: the term for a difference `d`, its reduction, and the distance's slope along `d`.
NORMS = {
    0: ("d != d ? d : d != 0", "sum", "0.0"),
    1: ("fabs(d)", "sum", "sign(d)"),
    2: ("d * d", "sum", "distance == 0 ? 0.0 : d / distance"),
    math.inf: ("fabs(d)", "max", "fabs(d) == distance ? sign(d) : 0.0"),
}
ANY_NORM = "pow(fabs(d), p)", "sum", "d == 0 || distance == 0 ? 0.0 : sign(d) * pow(fabs(d) / distance, p - 1)"


def _pairs(a: Tensor, b: Tensor, p: float) -> dict[str, Tensor | float]:
    """Operands that broadcast to [..., row of a, row of b, feature]."""
    require(a.is_floating_point() and a.dtype == b.dtype and p >= 0, "it takes floats of one dtype, and p from 0 up")
    require(min(a.dim(), b.dim()) >= 2 and a.shape[-1] == b.shape[-1], "both must have rows of one length")
    return {"a": a.unsqueeze(-2), "b": b.unsqueeze(-3), "p": float(p)}


@kernel("_cdist_forward")
def cdist(a: Tensor, b: Tensor, p: float, _mode: int | None = None) -> Tensor:
    operands = _pairs(a, b, p)
    term, fn, _ = NORMS.get(p if a.shape[-1] else 1, ANY_NORM)
    wide = torch.promote_types(a.dtype, torch.float32)
    total = compute(f"d = a - b; {term}", reduce=fn, axes=[-1], dtype=wide, **operands).squeeze(-1)
    return (total if p in (0, 1, math.inf) else total.pow_(1 / p)).to(a.dtype)


@kernel("_cdist_backward")
def cdist_backward(dy: Tensor, a: Tensor, b: Tensor, p: float, distances: Tensor) -> Tensor:
    operands = _pairs(a, b, p) | {"dy": dy[..., None], "distance": distances[..., None]}
    slope = NORMS.get(p, ANY_NORM)[2]
    return compute(f"d = a - b; dy * ({slope})", reduce="sum", axes=[-2], **operands).squeeze(-2)


def _above_the_diagonal(x: Tensor) -> Tensor:
    require(x.dim() == 2, "it takes a matrix")
    return compute("index(0) < index(1)", shape=[len(x), len(x)], dtype=torch.bool)


@kernel("_pdist_forward")
def pdist(x: Tensor, p: float = 2) -> Tensor:
    return cdist(x, x, p)[_above_the_diagonal(x)]


@kernel("_pdist_backward")
def pdist_backward(dy: Tensor, x: Tensor, p: float, distances: Tensor) -> Tensor:
    rows, columns = _above_the_diagonal(x).nonzero(as_tuple=True)

    def symmetric(listed: Tensor) -> Tensor:
        square = x.new_zeros(len(x), len(x))
        square[rows, columns] = square[columns, rows] = listed
        return square

    return cdist_backward(symmetric(dy), x, x, p, symmetric(distances))
