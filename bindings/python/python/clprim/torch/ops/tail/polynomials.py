"""Orthogonal polynomials, by their recurrences. One kernel takes a step of any of them."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor

from ..._toolkit import FLOAT, Operand, compute, kernel, require

# Each degree is a launch, and rounding errors grow with the degree.
HIGHEST_DEGREE = 128

Recurrence = Callable[[int], tuple[int, int, int, int]]
"""For a degree k, the a, b, c and d in P[k + 1] = ((a x + b) P[k] - c P[k - 1]) / d. P[0] is 1, and P[-1] is 0."""

RECURRENCES: dict[str, Recurrence] = {
    "chebyshev_polynomial_t": lambda k: (2 if k else 1, 0, 1, 1),
    "chebyshev_polynomial_u": lambda k: (2, 0, 1, 1),
    "chebyshev_polynomial_v": lambda k: (2, 0 if k else -1, 1, 1),
    "chebyshev_polynomial_w": lambda k: (2, 0 if k else 1, 1, 1),
    "hermite_polynomial_h": lambda k: (2, 0, 2 * k, 1),
    "hermite_polynomial_he": lambda k: (1, 0, k, 1),
    "laguerre_polynomial_l": lambda k: (-1, 2 * k + 1, k, k + 1),
    "legendre_polynomial_p": lambda k: (2 * k + 1, 0, k, k + 1),
}
STEP = "last; n >= k + 1 ? ((a * x + b) * last - c * before) / d : last"


def _evaluate(recurrence: Recurrence, is_shifted: bool, x: Operand, n: Operand) -> Tensor:
    # A negative degree gives 0.
    before, last = compute("0.0; n > -1", x=x, n=n, dtype=(FLOAT, FLOAT))
    dtype = last.dtype
    require(dtype in (torch.float32, torch.float64), "it takes f32 or f64")
    highest = (n.max().item() if n.numel() else 0) if isinstance(n, Tensor) else n
    require(highest <= HIGHEST_DEGREE, f"it takes degrees up to {HIGHEST_DEGREE}")
    if is_shifted:
        x = compute("2.0 * x - 1", x=x, dtype=dtype)
    for k in range(int(max(highest, 0))):
        factors = dict(zip("abcd", recurrence(k), strict=True))
        before, last = compute(STEP, x=x, n=n, before=before, last=last, k=k, dtype=(dtype, dtype), **factors)
    return last


for name, recurrence in RECURRENCES.items():
    kernel(f"special_{name}")(functools.partial(_evaluate, recurrence, False))
    if name.startswith("chebyshev"):
        kernel(f"special_shifted_{name}")(functools.partial(_evaluate, recurrence, True))
