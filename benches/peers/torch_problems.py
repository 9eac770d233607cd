"""GEMM, convolution and pooling problems as PyTorch calls."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F

Problem = dict[str, Any]
Tensors = dict[str, torch.Tensor]

ACTIVATIONS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "none": lambda x: x,
    "relu": F.relu,
    "relu6": F.relu6,
    "gelu": F.gelu,
    "silu": F.silu,
}


def product(problem: Problem, operands: Tensors) -> torch.Tensor:
    a, b = (operands[name].transpose(-1, -2) if problem.get(f"trans_{name}") else operands[name] for name in "ab")
    y = torch.matmul(a, b)
    if problem.get("alpha", 1) != 1:
        y = problem["alpha"] * y
    if "c" in operands:
        y = y.add(operands["c"], alpha=problem["beta"])
    return y + operands["bias"] if "bias" in operands else y


def convolution(problem: Problem, operands: Tensors) -> torch.Tensor:
    x = operands["x"]
    options = {name: problem[name] for name in ("stride", "dilation", "groups", "output_padding") if name in problem}
    padding = problem.get("padding", 0)
    if isinstance(padding, list) and isinstance(padding[0], list):
        x, padding = F.pad(x, [side for sides in padding[::-1] for side in sides]), 0
    function = getattr(F, f"{problem['op']}{x.dim() - 2}d")
    return function(x, operands["w"], operands.get("bias"), padding=padding, **options)


def pooling(problem: Problem, operands: Tensors) -> torch.Tensor:
    function = getattr(F, f"{problem['op']}{operands['x'].dim() - 2}d")
    names = ("stride", "padding", "dilation", "ceil_mode", "count_include_pad")
    window = problem["size"] if "size" in problem else problem["kernel"]
    return function(operands["x"], window, **{name: problem[name] for name in names if name in problem})


FUNCTIONS = {
    "gemm": product,
    "conv": convolution,
    "conv_transpose": convolution,
    "max_pool": pooling,
    "avg_pool": pooling,
    "adaptive_avg_pool": pooling,
}


def forward(problem: Problem, operands: Tensors) -> torch.Tensor:
    y = FUNCTIONS[problem["op"]](problem, operands)
    return ACTIVATIONS[problem.get("activation", "none")](y + operands["residual"] if "residual" in operands else y)


def make_operands(problem: Problem, fill: Callable[[list[int]], torch.Tensor]) -> Tensors:
    operands: Tensors = {name: fill(problem[name]) for name in ("a", "b", "x", "w") if name in problem}
    shape = list(FUNCTIONS[problem["op"]](problem, operands).shape)
    if problem.get("bias"):
        operands["bias"] = fill([shape[-1 if problem["op"] == "gemm" else 1]])
    wanted = {"c": "beta" in problem, "residual": problem.get("residual"), "dy": problem.get("pass") == "backward"}
    return operands | {name: fill(shape) for name in wanted if wanted[name]}


def make_call(problem: Problem, operands: Tensors) -> Callable[[], Tensors]:
    """The work that is the problem's own. For a backward pass, the forward pass is done now."""
    if "dy" not in operands:
        return lambda: {"y": forward(problem, operands)}
    names = problem.get("gradients", [name for name in operands if name != "dy"])
    sources = [operands[name].requires_grad_() for name in names]
    y = forward(problem, operands)

    def backward() -> Tensors:
        gradients = torch.autograd.grad(y, sources, operands["dy"], retain_graph=True)
        return {"d" + name: gradient for name, gradient in zip(names, gradients, strict=True)}

    return backward
