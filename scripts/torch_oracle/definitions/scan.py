"""Scans."""

import torch

from ..problem import Definitions, Problem, Tensors


def scan(problem: Problem, operands: Tensors) -> Tensors:
    x, axis, function, reverse = operands["x"], problem.get("axis", -1), problem["fn"], problem.get("reverse")

    def in_order(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.flip(axis) if reverse else tensor

    x, length = in_order(x), x.shape[axis]
    if function in ("max", "min"):
        y, indices = (torch.cummax if function == "max" else torch.cummin)(x, axis)
        kept = {"indices": in_order(length - 1 - indices if reverse else indices)} if problem.get("keep") else {}
        return {"y": in_order(y)} | kept
    if problem.get("exclusive"):
        neutral = torch.full_like(x.narrow(axis, 0, 1), function == "prod")
        x = torch.cat([neutral, x.narrow(axis, 0, length - 1)], axis)
    cumulative = {"sum": torch.cumsum, "prod": torch.cumprod, "log_sum_exp": torch.logcumsumexp}[function]
    return {"y": in_order(cumulative(x, axis))}


DEFINITIONS: Definitions = {"scan": scan}
