"""Matrix products and convolutions."""

import torch
import torch.nn.functional as F

from ..problem import Definitions, Problem, Tensors, given
from .elementwise import UNARY


def epilogue(problem: Problem, y: torch.Tensor, operands: Tensors) -> Tensors:
    activation = problem.get("activation", "none")
    if "residual" in operands:
        y = y + operands["residual"]
    kept = {"before_activation": y} if problem.get("keep") and activation not in ("none", "relu") else {}
    if isinstance(activation, str):
        return {"y": UNARY[activation](y)} | kept
    ((name, constants),) = activation.items()
    return {"y": UNARY[name](y, *(constants if isinstance(constants, list) else [constants]))} | kept


def gemm(problem: Problem, operands: Tensors) -> Tensors:
    y = torch.matmul(*(operands[name].mT if problem.get(f"trans_{name}") else operands[name] for name in "ab"))
    if problem.get("alpha", 1) != 1:
        y = problem["alpha"] * y
    if "c" in operands and problem["beta"] != 0:
        y = y.add(operands["c"], alpha=problem["beta"])
    return epilogue(problem, y + operands["bias"] if "bias" in operands else y, operands)


def convolution(problem: Problem, operands: Tensors) -> Tensors:
    x, padding = operands["x"], problem.get("padding", 0)
    if isinstance(padding, list) and any(isinstance(sides, list) for sides in padding):
        pairs = [sides if isinstance(sides, list) else [sides, sides] for sides in padding]
        x, padding = F.pad(x, [side for pair in reversed(pairs) for side in pair]), 0
    function = getattr(F, f"{problem['op']}{x.dim() - 2}d")
    options = given(problem, "stride", "dilation", "groups", "output_padding")
    return epilogue(problem, function(x, operands["w"], operands.get("bias"), padding=padding, **options), operands)


DEFINITIONS: Definitions = {
    "gemm": gemm,
    **dict.fromkeys(["conv", "conv_transpose"], convolution),
}
