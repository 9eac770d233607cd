"""Writes the polynomials of the special functions. Only their constant coefficients are worked out on the host."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..._toolkit import FLOAT, Operand, compute, kernel, require


def polynomial(variable: str, coefficients: Sequence[float]) -> str:
    """Horner's form, from coefficients in rising order."""
    text = f"{coefficients[-1]:.9e}"
    for coefficient in reversed(coefficients[:-1]):
        text = f"({text} * {variable} + {coefficient:.9e})"
    return text


def fitted(function: Callable[[float], float], variable: str, degree: int) -> str:
    """The polynomial that meets `function` at Chebyshev's points between -1 and 1, which is nearly the best."""
    chebyshev = np.polynomial.chebyshev
    return polynomial(variable, list(chebyshev.cheb2poly(chebyshev.chebinterpolate(np.vectorize(function), degree))))


def integral(function: Callable[[Any], Any]) -> Any:
    """From 0 to infinity, of a smooth function that decays exponentially: the trapezium rule over log u."""
    step = 0.1
    u = np.exp(np.arange(-80, 5, step))
    return (function(u) * u).sum() * step


def require_single(*operands: Operand) -> None:
    is_double = any(isinstance(x, Tensor) and x.dtype == torch.float64 for x in operands)
    require(not is_double and torch.get_default_dtype() != torch.float64, "its series has only the precision of f32")


def special(names: str, write: Callable[..., str], *arguments: Any) -> None:
    """Registers the expression of `x` that `write(*arguments)` gives. It is written when first needed."""
    text = functools.cache(write)

    @kernel(names)
    def evaluate(x: Tensor, out: Tensor | None = None) -> Tensor:
        require_single(x)
        return compute(text(*arguments), x=x, dtype=FLOAT, out=out)
