"""The incomplete gamma functions P(a, x) and Q = 1 - P. A series gives P up to x = a + 1, and a fraction Q beyond."""

import functools
import math

import torch
from torch import Tensor

from ..._toolkit import compute, kernel, require
from ._series import fitted, require_single

# The number of terms grows with the root of a.
LARGEST_A = 10_000

# Both are summed from their far ends. This takes in the term k, and then the term k - 1.
TWO_TERMS = (
    "is_series = x < a + 1; j = k - 1;"
    "inner = is_series ? 1 + x / (a + k) * total : k * (a - k) / (x - a + 2 * k + 1 + total);"
    "is_series ? 1 + x / (a + j) * inner : j * (a - j) / (x - a + 2 * j + 1 + inner)"
)
# x^a exp(-x) / gamma(a + 1). For a large a its logarithm's terms cancel, which Stirling's series does exactly.
WEIGHT = (
    "t = (x - a) / a; gap = (t > -0.5 ? log1p(t) : log(x / a)) - t;"
    "stirling = rsqrt(2 * M_PI * a) * exp(a * gap - (1 - 1 / (30 * a * a)) / (12 * a));"
    "weight = a < 8 ? exp(a * log(x) - x - lgamma(a + 1)) : stirling;"
)


@functools.cache
def _p_and_q() -> str:
    # Where a is small P is nearly 1, so Q needs a series of its own.
    lgamma_over_a = fitted(lambda v: math.lgamma((v + 3) / 2) / ((v + 1) / 2), "v", 9)
    rest = "0"
    for k in range(12, 0, -1):
        rest = f"({(-1) ** k / math.factorial(k):.9e} / (a + {k}) + x * {rest})"
    return (
        f"{WEIGHT} v = 2 * a - 1; u = a * (log(x) - {lgamma_over_a}); is_series = x < a + 1;"
        "is_undefined = a < 0 || x < 0 || a == 0 && !(x > 0) || isinf(a) && isinf(x);"
        "is_none = x == 0 || isinf(a); is_all = a == 0 || isinf(x);"
        "found = is_undefined ? NAN : is_none || is_all ? 0.0 : weight * (is_series ? total : a / (x - a + 1 + total));"
        "is_p = is_none || is_series && !is_all; is_small = is_p && a < 0.5 && x > 0;"
        f"is_p ? found : 1 - found; is_small && !is_undefined ? -expm1(u) - exp(u) * a * x * {rest}"
        ": is_p ? 1 - found : found"
    )


def _both(a: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
    require_single(a, x)
    dtype = torch.result_type(a, x)
    require(dtype.is_floating_point, "it takes floats")
    largest = float(a.nan_to_num(0, 0, 0).max().clamp(min=0)) if a.numel() else 0
    require(largest <= LARGEST_A, f"it takes an a of up to {LARGEST_A}")
    total: Tensor | float = 0.0
    for pair in range(math.ceil(3 * math.sqrt(largest)) + 14, 0, -1):
        total = compute(TWO_TERMS, a=a, x=x, total=total, k=2 * pair, dtype=torch.float32)
    return compute(_p_and_q(), a=a, x=x, total=total, dtype=(dtype, dtype))


kernel("igamma")(lambda a, x: _both(a, x)[0])
kernel("igammac")(lambda a, x: _both(a, x)[1])
