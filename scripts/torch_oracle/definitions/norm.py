"""Norms."""

import torch
import torch.nn.functional as F

from ..problem import Definitions, Problem, Tensors


def norm(problem: Problem, operands: Tensors) -> Tensors:
    x, weight, bias, eps = operands["x"], operands.get("weight"), operands.get("bias"), problem.get("eps", 1e-5)
    results: Tensors = {}
    trailing = x.shape[-problem.get("trailing_axes", 1) :]
    match problem["op"]:
        case "batch_norm" if problem.get("training"):
            results = {name: operands[name].clone() for name in ("mean", "var") if name in operands}
            running, momentum = (results.get("mean"), results.get("var")), problem.get("momentum", 0.1)
            y, mean, inverse = torch.native_batch_norm(x, weight, bias, *running, True, momentum, eps)
        case "batch_norm":
            return {"y": F.batch_norm(x, operands["mean"], operands["var"], weight, bias, eps=eps)}
        case "layer_norm":
            y, mean, inverse = torch.native_layer_norm(x, trailing, weight, bias, eps)
        case "group_norm":
            sizes = len(x), x.shape[1], x.shape[2:].numel()
            y, mean, inverse = torch.native_group_norm(x, weight, bias, *sizes, problem["groups"], eps)
        case _:
            y = F.rms_norm(x, trailing, weight, eps)
            inverse = (x.square().flatten(-len(trailing)).mean(-1) + eps).rsqrt()
            mean = torch.zeros_like(inverse)
    if problem.get("keep"):
        results["statistics"] = torch.stack([mean.flatten(), inverse.flatten()])
    return {"y": y} | results


DEFINITIONS: Definitions = {
    **dict.fromkeys(["batch_norm", "layer_norm", "rms_norm", "group_norm"], norm),
}
