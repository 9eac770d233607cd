"""Joining, padding, masking, reordering and resampling."""

import torch
import torch.nn.functional as F

from ..problem import Definitions, Problem, Tensors


def pad(problem: Problem, operands: Tensors) -> Tensors:
    x, sides = operands["x"], [side for pair in reversed(problem["padding"]) for side in pair]
    mode, leading = problem.get("mode", "constant"), x.dim() - len(problem["padding"])
    if mode == "constant":
        return {"y": F.pad(x, sides, value=float(problem.get("value", 0)))}
    y = F.pad(x.reshape(1, -1, *x.shape[leading:]), sides, mode)
    return {"y": y.reshape(*x.shape[:leading], *y.shape[2:])}


def interpolate(problem: Problem, operands: Tensors) -> Tensors:
    x, mode = operands["x"], problem.get("mode", "nearest")
    size = {"scale_factor": problem["scale"]} if "scale" in problem else {"size": problem["size"]}
    if mode == "nearest":
        is_exact = problem.get("coordinates") == "half_pixel"
        return {"y": F.interpolate(x, mode="nearest-exact" if is_exact else "nearest", **size)}
    mode = ["linear", "bilinear", "trilinear"][x.dim() - 3] if mode == "bilinear" else mode
    return {"y": F.interpolate(x, mode=mode, align_corners=problem.get("align_corners", False), **size)}


def grid_sample(problem: Problem, operands: Tensors) -> Tensors:
    options = problem.get("mode", "bilinear"), problem.get("padding", "zeros"), problem.get("align_corners", False)
    return {"y": F.grid_sample(operands["x"], operands["grid"], *options)}


def triangle(problem: Problem, operands: Tensors) -> Tensors:
    return {"y": (torch.triu if problem.get("upper") else torch.tril)(operands["x"], problem.get("diagonal", 0))}


def arange(problem: Problem, _: Tensors) -> Tensors:
    counts = torch.arange(problem["length"], dtype=torch.float64)
    return {"y": problem.get("start", 0) + problem.get("step", 1) * counts}


DEFINITIONS: Definitions = {
    "concatenate": lambda p, t: {"y": torch.cat([t[f"x{n}"] for n in range(len(p["inputs"]))], p["axis"])},
    "pad": pad,
    "interpolate": interpolate,
    "grid_sample": grid_sample,
    "masked_fill": lambda p, t: {"y": t["x"].masked_fill(t["mask"], float(p.get("value", 0)))},
    "triangle": triangle,
    "flip": lambda p, t: {"y": t["x"].flip(p["axes"])},
    "roll": lambda p, t: {"y": t["x"].roll(p["shifts"], p["axes"])},
    "arange": arange,
}
