"""Reductions and softmax."""

import torch
import torch.nn.functional as F

from ..problem import Definitions, Problem, Tensors


def joined(x: torch.Tensor, axes: list[int]) -> tuple[torch.Tensor, list[int]]:
    """`x` with `axes` as one first axis, in row-major order, for functions that take only one; and the result's shape."""
    ordered = sorted(axis % x.dim() for axis in axes)
    shape = [1 if axis in ordered else size for axis, size in enumerate(x.shape)]
    return x.movedim(ordered, list(range(len(ordered)))).flatten(0, len(ordered) - 1), shape


def reduced(x: torch.Tensor, function: str, axes: list[int], correction: float = 1) -> torch.Tensor:
    match function:
        case "sum_of_squares":
            return x.square().sum(axes, keepdim=True)
        case "l1":
            return torch.linalg.vector_norm(x, 1, axes, keepdim=True)
        case "var" | "std":
            return getattr(torch, function)(x, axes, correction=correction, keepdim=True)
        case "argmax" | "argmin" | "prod":
            rows, shape = joined(x, axes)
            return getattr(torch, function)(rows, 0).reshape(shape)
    name = {"max": "amax", "min": "amin", "log_sum_exp": "logsumexp"}.get(function, function)
    return getattr(torch, name)(x, axes, keepdim=True)


def reduce(problem: Problem, operands: Tensors) -> Tensors:
    if not problem.get("indices"):
        return {"y": reduced(operands["x"], problem["fn"], problem["axes"], problem.get("correction", 1))}
    rows, shape = joined(operands["x"], problem["axes"])
    y, indices = getattr(torch, problem["fn"])(rows, 0)
    return {"y": y.reshape(shape), "indices": indices.reshape(shape)}


DEFINITIONS: Definitions = {
    "softmax": lambda p, t: {"y": (F.log_softmax if p.get("log") else F.softmax)(t["x"], p.get("axis", -1))},
    "reduce": reduce,
}
