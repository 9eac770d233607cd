"""The error function's relatives: the tails of the normal distribution, and their inverses."""

import math
from statistics import NormalDist

import numpy as np

from ..._toolkit import FLOAT, pointwise
from ._series import fitted, integral, special

ROOT_HALF = math.sqrt(0.5)


def _erfinv_over_argument(w: float) -> float:
    """erfinv(y) / y, where w = -log(1 - y^2)."""
    y = math.sqrt(-math.expm1(-w))
    return -NormalDist().inv_cdf(math.exp(-w) / (1 + y) / 2) * ROOT_HALF / y


def _inverse(y: str, one_less_square: str, scale: float) -> str:
    """scale * erfinv(y), fitted over w up to 4, and beyond that over 1 / sqrt(w), as far as an f32 reaches."""

    def tail(v: float) -> float:
        root = 1 / (0.295 + 0.205 * v)
        return scale * _erfinv_over_argument(root * root) / root

    middle = fitted(lambda u: scale * _erfinv_over_argument(2 * u + 2), "u", 9)
    return (
        f"w = -log({one_less_square}); root = sqrt(w); u = 0.5 * w - 1; v = (1 / root - 0.295) / 0.205;"
        f"({y}) * (w < 4 ? {middle} : root * {fitted(tail, 'v', 10)})"
    )


def _scaled_tail(z: str) -> str:
    """Names `tail`, which is exp(z^2) erfc(|z|). It is fitted over t = 2 / (2 + |z|), which covers every z."""

    def over_t(v: float) -> float:
        t = (v + 1) / 2
        return 2 / math.sqrt(math.pi) * integral(lambda u: np.exp(-u * u - 2 * u * (2 / t - 2))) / t

    return f"t = 2 / (2 + fabs({z})); v = 2 * t - 1; tail = t * {fitted(over_t, 'v', 12)};"


def _erfcx() -> str:
    # The exponential would magnify the rounding of the square, so that is taken back.
    doubled = "2 * exp(square) * (1 + fma(x, x, -square))"
    return f"{_scaled_tail('x')} square = x * x; x < -10 ? INFINITY : x < 0 ? {doubled} - tail : tail"


def _log_ndtr() -> str:
    return f"z = x * {ROOT_HALF}; {_scaled_tail('z')} x < -1 ? log(0.5 * tail) - z * z : log1p(-0.5 * erfc(z))"


pointwise("erfc", "erfc(self)", FLOAT)
special("erfinv", _inverse, "x", "(1 - x) * (1 + x)", 1)
special("special_ndtri", _inverse, "2 * x - 1", "4 * x * (1 - x)", math.sqrt(2))
special("special_erfcx", _erfcx)
special("special_log_ndtr", _log_ndtr)
