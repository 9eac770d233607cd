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
    "hardsigmoid": F.hardsigmoid,
    "mish": F.mish,
    "abs": torch.abs,
    "neg": torch.neg,
    "sign": torch.sign,
    "floor": torch.floor,
    "ceil": torch.ceil,
    "round": torch.round,
    "trunc": torch.trunc,
    "reciprocal": torch.reciprocal,
    "rsqrt": torch.rsqrt,
    "expm1": torch.expm1,
    "log1p": torch.log1p,
    "erf": torch.erf,
    "pow": torch.pow,
    "logical_not": torch.logical_not,
    "bitwise_not": torch.bitwise_not,
    "elu": F.elu,
    "softplus": F.softplus,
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
    "div_trunc": lambda a, b: torch.div(a, b, rounding_mode="trunc"),
    "div_floor": lambda a, b: torch.div(a, b, rounding_mode="floor"),
    "fmod": torch.fmod,
    "remainder": torch.remainder,
    "pow": torch.pow,
    "logical_and": torch.logical_and,
    "logical_or": torch.logical_or,
    "logical_xor": torch.logical_xor,
    "bitwise_and": torch.bitwise_and,
    "bitwise_or": torch.bitwise_or,
    "bitwise_xor": torch.bitwise_xor,
    "shift_left": torch.bitwise_left_shift,
    "shift_right": torch.bitwise_right_shift,
    "prelu": lambda a, b: torch.ops.aten._prelu_kernel(a, b),
    "max": torch.maximum,
    "min": torch.minimum,
    "weighted_sum": lambda a, b, alpha, beta: torch.add(alpha * a, b, alpha=beta),
    **COMPARISONS,
}


def expression(problem: Problem, operands: Tensors) -> Tensors:
    names = {entry["name"]: operands[f"x{number}"] for number, entry in enumerate(problem["inputs"])}
    names |= dict.fromkeys(problem.get("scalars", []), torch.tensor(1.0, dtype=torch.float64))
    names |= dict.fromkeys(problem.get("integers", []), torch.tensor(1))
    shape = torch.broadcast_shapes(problem.get("shape", []), *(tensor.shape for tensor in names.values()))
    results = stand_ins.evaluate(problem.get("_python") or problem["text"], names, shape, problem.get("typed", False))
    if "reduce" in problem:
        return {"y": reduced(results[0], problem["reduce"], problem["axes"])}
    return dict(zip(["y", "y1", "y2", "y3"], results, strict=False))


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
