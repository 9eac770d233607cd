"""All that a file in `ops/` needs. "Adding an operator" in docs/python.md shows it at work."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import torch

from .._native import TorchCaller
from ..errors import UnsupportedError
from ._bridge import bridge
from ._describe import FLOAT, describe_expression, describe_problem
from ._memory import empty, empty_like
from ._random import next_seed
from ._registry import composite, decompose, kernel, overload

__all__ = [
    "FLOAT",
    "Operand",
    "axis_of",
    "composite",
    "compute",
    "decompose",
    "empty",
    "empty_like",
    "kernel",
    "next_seed",
    "pointwise",
    "require",
    "run",
]

Operand: TypeAlias = torch.Tensor | float
"""A tensor operand may arrive as a Python number."""

run = TorchCaller(bridge, describe_problem, torch.get_default_dtype)
"""`run(op, **keywords)`: `clprim.run` on PyTorch's tensors and dtypes."""

compute = TorchCaller(bridge, describe_expression, torch.get_default_dtype)
"""`compute(text, **operands)`: a typed expression of tensors and numbers, which broadcast and promote as in PyTorch.

Numbers are run-time scalars, and None is left out. These keywords are not operands:

- `dtype`: the result's, or FLOAT; a tuple of them if the text has several results. The promoted one by default.
- `out`: where the first result goes.
- `shape`: joins the broadcast, for `index(axis)`.
- `reduce`, `axes`: a reduction of the result. Its axes stay, with size 1.
"""


def require(condition: object, reason: str) -> None:
    """Refuses a call unless `condition` holds. Nothing may have been written yet."""
    if not condition:
        raise UnsupportedError(reason)


def axis_of(x: torch.Tensor, dim: int) -> int:
    """`dim` counted from the front. A tensor without axes takes 0 and -1, as in PyTorch."""
    rank = max(x.dim(), 1)
    if not -rank <= dim < rank:
        raise IndexError(f"Dimension out of range (expected to be in range of [{-rank}, {rank - 1}], but got {dim})")
    return dim % rank


def pointwise(names: str, text: str, dtype: Any = None) -> None:
    """Registers an expression of the operator's arguments, which it calls by their names in the schema."""
    for name in names.split():
        formals = overload(name)._schema.arguments
        positional: Sequence[str] = [formal.name for formal in formals if not formal.kwarg_only]
        defaults = {formal.name: formal.default_value for formal in formals if formal.has_default_value()}
        kernel(name)(_evaluating(text, dtype, positional, defaults))


def _evaluating(text: str, dtype: Any, positional: Sequence[str], defaults: dict[str, Any]) -> Any:
    def evaluate(*args: Any, out: torch.Tensor | None = None, **kwargs: Any) -> Any:
        operands = dict(zip(positional, args, strict=False))
        return compute(text, out=out, dtype=dtype, **(defaults | operands | kwargs))

    return evaluate
