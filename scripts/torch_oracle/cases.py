"""Test cases: problems, one a line, with further fields that clprim never sees.

_backward        the backward pass is a case too
_scale, _shift   what to multiply some operands by, and then add to them: {"x": 60}
_values          all the values of some operands; NaN and the infinities are strings
_torch           the function of `torch` that gives y from the inputs, such as "diff" or "nn.functional.elu"; those are
                 the fields a, b, x, w, q, k, v, mask, condition and indices, in that order
_options         that function's keyword arguments: {"dim": 0}
_python          an expression's text in Python's syntax, where that differs from C's
_exact           the result must be the exact one, rounded to its dtype
_tolerance       the least tolerance, for a case that is ill-conditioned on purpose
"""

import json
from collections.abc import Callable
from pathlib import Path

import torch

from .operands import make_call, make_operands
from .problem import DTYPES, Problem, Tensors, dtype_name


def read_cases(file: Path) -> list[Problem]:
    return [json.loads(line) for line in file.read_text(encoding="utf-8-sig").splitlines() if line.strip()]


def passes(case: Problem) -> list[Problem]:
    """The forward pass, and the backward pass if the case asks for it."""
    if not case.get("_backward"):
        return [case]
    return [case, {field: case[field] for field in case if field != "keep"} | {"pass": "backward"}]


def problem_of(case: Problem) -> Problem:
    return {field: value for field, value in case.items() if not field.startswith("_")}


def make_inputs(case: Problem, fill: Callable[[list[int]], torch.Tensor]) -> Tensors:
    """The case's operands, in the dtypes in which clprim takes them."""
    operands = make_operands(case, fill)
    for name, scale in case.get("_scale", {}).items():
        operands[name] = operands[name] * scale
    for name, shift in case.get("_shift", {}).items():
        operands[name] = operands[name] + float(shift)
    for name, values in case.get("_values", {}).items():
        operands[name] = torch.tensor([float(value) for value in values], dtype=torch.float64).view_as(operands[name])
    return {name: tensor.to(DTYPES[dtype_name(case, name)]).contiguous() for name, tensor in operands.items()}


def expected(case: Problem, inputs: Tensors) -> Tensors:
    """All that the case writes, computed in float64."""
    widened = {name: tensor.double() if tensor.is_floating_point() else tensor for name, tensor in inputs.items()}
    return {name: tensor.detach().double() for name, tensor in make_call(case, widened)().items()}
