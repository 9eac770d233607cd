"""Each operation's forward pass. With `keep`, it also gives what clprim keeps for the backward pass.

Every module here is a family, and has `DEFINITIONS`.
"""

import pkgutil
from importlib import import_module
from operator import attrgetter

import torch

from ..problem import Definitions, Problem, Tensors

FAMILIES = [import_module(f".{module.name}", __name__) for module in pkgutil.iter_modules(__path__)]
DEFINITIONS: Definitions = {op: definition for family in FAMILIES for op, definition in family.DEFINITIONS.items()}


def forward(problem: Problem, operands: Tensors) -> Tensors:
    """The forward pass. An operation that is one call needs no definition: its case names the function in `_torch`."""
    if "_torch" not in problem:
        return DEFINITIONS[problem["op"]](problem, operands)
    inputs = (tensor for name, tensor in operands.items() if name != "dy")
    return {"y": attrgetter(problem["_torch"])(torch)(*inputs, **problem.get("_options", {}))}
