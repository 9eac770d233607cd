"""Losses."""

import torch
import torch.nn.functional as F

from ..problem import Definitions, Problem, Tensors, given


def loss(problem: Problem, operands: Tensors) -> Tensors:
    function = {"cross_entropy": F.cross_entropy, "nll": F.nll_loss, "mse": F.mse_loss}[problem["op"]]
    x, target = operands["x"], operands["target"]
    options = given(problem, "reduction", "ignore_index", "label_smoothing")
    if problem.get("weight"):
        options["weight"] = operands["weight"]
    results = {"y": torch.atleast_1d(function(x, target if problem["op"] == "mse" else target.long(), **options))}
    if problem["op"] == "cross_entropy" and problem.get("keep"):
        results["statistics"] = torch.stack([x.amax(1), x.logsumexp(1) - x.amax(1)])
    return results


DEFINITIONS: Definitions = {
    **dict.fromkeys(["cross_entropy", "nll", "mse"], loss),
}
