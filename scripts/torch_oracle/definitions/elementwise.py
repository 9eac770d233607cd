"""Functions of each element, copies and fills."""

from collections.abc import Callable

import torch
import torch.nn.functional as F

from .. import stand_ins
from ..problem import COMPARISONS, DTYPES, Definitions, Problem, Tensors, given
from .reduce import reduced

UNARY: dict[str, Callable[..., torch.Tensor]] = {
    "none": lambda x: x,
    "relu": F.relu,
    "relu6": F.relu6,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "gelu": F.gelu,
    "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
    "silu": F.silu,
    "hardswish": F.hardswish,
    "abs": torch.abs,
    "exp": torch.exp,
    "log": torch.log,
    "sqrt": torch.sqrt,
    "sin": torch.sin,
    "cos": torch.cos,
    "leaky_relu": F.leaky_relu,
    "clamp": torch.clamp,
    "threshold": F.threshold,
}

BINARY: dict[str, Callable[..., torch.Tensor]] = {
    "add": torch.add,
    "sub": torch.sub,
    "mul": torch.mul,
    "div": torch.div,
    "max": torch.maximum,
    "min": torch.minimum,
    "weighted_sum": lambda a, b, alpha, beta: torch.add(alpha * a, b, alpha=beta),
    **COMPARISONS,
}


def expression(problem: Problem, operands: Tensors) -> Tensors:
    names = {entry["name"]: operands[f"x{number}"] for number, entry in enumerate(problem["inputs"])}
    names |= dict.fromkeys(problem.get("scalars", []), torch.tensor(1))
    y = stand_ins.evaluate(problem.get("_python") or problem["text"], names)
    y = y.expand(torch.broadcast_shapes(*(tensor.shape for tensor in names.values())))
    return {"y": reduced(y, problem["reduce"], problem["axes"]) if "reduce" in problem else y}


def fill(problem: Problem, _: Tensors) -> Tensors:
    first_element = torch.tensor([problem.get("bits", 0)], dtype=torch.uint64).view(DTYPES[problem["dtype"]])[0]
    return {"y": first_element.expand(problem["x"])}


def copy(problem: Problem, operands: Tensors) -> Tensors:
    dtype = DTYPES[problem.get("dtype", "f32")]
    return {"y": operands["x"].to(torch.float64 if dtype.is_floating_point else dtype)}


DEFINITIONS: Definitions = {
    "unary": lambda p, t: {"y": UNARY[p["fn"]](t["x"], *given(p, "alpha", "beta").values())},
    "binary": lambda p, t: {"y": BINARY[p["fn"]](t["a"], t["b"], *given(p, "alpha", "beta").values())},
    "select": lambda _, t: {"y": torch.where(t["condition"], t["a"], t["b"])},
    "expression": expression,
    "copy": copy,
    "fill": fill,
}
