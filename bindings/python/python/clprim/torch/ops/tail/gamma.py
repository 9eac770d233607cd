"""The logarithm of the gamma function, its derivatives, and Hurwitz's zeta function."""

import math

import torch
from torch import Tensor

from ..._toolkit import FLOAT, Operand, compute, kernel, pointwise, require
from ._series import polynomial, require_single, special

# The asymptotic series need a large argument, so this many terms are first taken off one by one.
SHIFT = 6
BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30}
# A higher derivative's factorial overflows an f32.
HIGHEST_DERIVATIVE = 34


def _digamma() -> str:
    first_terms = " + ".join(f"1 / (z + {k})" for k in reversed(range(SHIFT)))
    series = polynomial("v", [number / k for k, number in BERNOULLI.items()])
    return (
        f"z = x < 0 ? 1 - x : x; w = z + {SHIFT}; v = 1 / (w * w); part = x - rint(x);"
        f"of_z = log(w) - 0.5 / w - v * {series} - ({first_terms});"
        "x == 0 ? -1 / x : x < 0 ? (part == 0 ? NAN : of_z - M_PI / tan(M_PI * part)) : of_z"
    )


def _zeta_of_positive() -> str:
    """The sum of (q + k)^-s over k from 0, by the Euler-Maclaurin formula."""
    first_terms = " + ".join(f"pow(q + {k}, -s)" for k in reversed(range(SHIFT)))
    series = "0"
    for k, number in reversed(BERNOULLI.items()):
        series = f"({number / math.factorial(k)} + (s + {k - 1}) * (s + {k}) * v * {series})"
    return (
        f"w = q + {SHIFT}; v = 1 / (w * w); power = pow(w, 1 - s);"
        f"(power == 0 ? 0.0 : power * (1 / (s - 1) + 0.5 / w + s * v * {series})) + {first_terms}"
    )


ZETA_OF_POSITIVE = _zeta_of_positive()


def _zeta(s: Operand, q: Operand, scale: float, dtype: torch.dtype) -> Tensor:
    require_single(s, q)
    # For a negative q, the terms below zero are the difference of two sums from positive starts.
    starts = compute("q > 0 ? q : q - floor(q); ceil(q) - q; 1 - q", q=q, dtype=(torch.float32,) * 3)
    above, nearest, beyond = (compute(ZETA_OF_POSITIVE, s=s, q=start, dtype=torch.float32) for start in starts)
    return compute(
        "both = fmod(s, 2) == 1 ? above - nearest + beyond : above + nearest - beyond;"
        "of_negative = q == floor(q) ? INFINITY : s == floor(s) ? both : NAN;"
        "scale * (s == 1 ? INFINITY : s < 1 ? NAN : q > 0 ? above : of_negative)",
        s=s,
        q=q,
        above=above,
        nearest=nearest,
        beyond=beyond,
        scale=scale,
        dtype=dtype,
    )


def _as_float(dtype: torch.dtype) -> torch.dtype:
    return dtype if dtype.is_floating_point else torch.get_default_dtype()


@kernel("special_zeta")
def zeta(s: Operand, q: Operand) -> Tensor:
    return _zeta(s, q, 1.0, _as_float(torch.result_type(s, q)))


@kernel("polygamma")
def polygamma(n: int, x: Tensor) -> Tensor:
    require(0 <= n <= HIGHEST_DERIVATIVE, f"it takes derivatives from 0 to {HIGHEST_DERIVATIVE}")
    return _zeta(n + 1.0, x, -((-1.0) ** n) * math.factorial(n), _as_float(x.dtype)) if n else x.digamma()


pointwise("lgamma", "lgamma(self)", FLOAT)
special("digamma", _digamma)
