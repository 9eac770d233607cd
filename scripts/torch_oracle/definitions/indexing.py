"""Concatenation, padding, resizing and lookup."""

import torch
import torch.nn.functional as F

from ..problem import Definitions, Problem, Tensors, given


def pad(problem: Problem, operands: Tensors) -> Tensors:
    x, sides = operands["x"], [side for pair in reversed(problem["padding"]) for side in pair]
    mode, leading = problem.get("mode", "constant"), x.dim() - len(problem["padding"])
    if mode == "constant":
        return {"y": F.pad(x, sides, value=float(problem.get("value", 0)))}
    y = F.pad(x.reshape(1, -1, *x.shape[leading:]), sides, mode)
    return {"y": y.reshape(*x.shape[:leading], *y.shape[2:])}


def interpolate(problem: Problem, operands: Tensors) -> Tensors:
    x = operands["x"]
    if problem.get("mode", "nearest") == "nearest":
        return {"y": F.interpolate(x, problem["size"])}
    mode = ["linear", "bilinear", "trilinear"][x.dim() - 3]
    return {"y": F.interpolate(x, problem["size"], mode=mode, align_corners=problem.get("align_corners", False))}


DEFINITIONS: Definitions = {
    "concatenate": lambda p, t: {"y": torch.cat([t[f"x{n}"] for n in range(len(p["inputs"]))], p["axis"])},
    "gather": lambda p, t: {"y": t["x"].gather(p["axis"], t["indices"])},
    "embedding": lambda p, t: {"y": F.embedding(t["indices"], t["w"], **given(p, "padding_idx"))},
    "pad": pad,
    "interpolate": interpolate,
}
