"""Pooling."""

import torch.nn.functional as F

from ..problem import Definitions, Problem, Tensors, given


def pooling(problem: Problem, operands: Tensors) -> Tensors:
    function = getattr(F, f"{problem['op']}{operands['x'].dim() - 2}d")
    window = problem["size"] if "size" in problem else problem["kernel"]
    options = given(problem, "stride", "padding", "dilation", "ceil_mode", "count_include_pad")
    if problem["op"].endswith("max_pool") and problem.get("keep"):
        y, indices = function(operands["x"], window, return_indices=True, **options)
        return {"y": y, "indices": indices}
    return {"y": function(operands["x"], window, **options)}


DEFINITIONS: Definitions = {
    **dict.fromkeys(["max_pool", "avg_pool", "adaptive_avg_pool", "adaptive_max_pool"], pooling),
}
