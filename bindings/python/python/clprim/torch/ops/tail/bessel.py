"""Bessel's functions of orders 0 and 1, and Airy's: a power series near zero, and Hankel's integral beyond."""

import math

import numpy as np

from ._series import fitted, integral, polynomial, special

# Where the power series ends. That of I has no terms that cancel, so it goes further.
NEAR, NEAR_FOR_I = 2, 9


def _hankel(order: float, w: complex) -> complex:
    """The factor, near 1, in K(x) = sqrt(pi / 2x) exp(-x) hankel(1 / x). At i / x it gives the waves of J and Y."""
    power = order - 0.5
    return complex(integral(lambda u: np.exp(-u) * u**power * (1 + u * w / 2) ** power)) / math.gamma(order + 0.5)


def _far(order: float, of: str) -> str:
    """Names the Hankel factor at 1 / `of`, as `decay`, and at i / `of`, as `p` + i `q`."""
    decay = fitted(lambda v: _hankel(order, (v + 1) / (2 * NEAR)).real, "v", 8)
    p = fitted(lambda v: _hankel(order, 1j * (v + 1) / (2 * NEAR)).real, "v", 8)
    q = fitted(lambda v: _hankel(order, 1j * (v + 1) / (2 * NEAR)).imag, "v", 8)
    return f"v = {2 * NEAR} / {of} - 1; decay = {decay}; p = {p}; q = {q};"


def _series(order: int, sign: int, terms: int, with_digamma: bool = False) -> str:
    """The series of J, whose `sign` is -1, or of I. Those of Y and K weigh its terms by the digamma function."""

    def digamma(k: int) -> float:
        return sum(1 / j for j in range(1, k)) - np.euler_gamma

    def coefficient(k: int) -> float:
        weight = (digamma(k + 1) + digamma(k + order + 1)) / 2 if with_digamma else 1
        return weight * sign**k / (math.factorial(k) * math.factorial(k + order))

    return "0.5 * x * " * order + polynomial("z", [coefficient(k) for k in range(terms)])


def _singular(order: int, sign: int) -> str:
    return f"(log(0.5 * x) * {_series(order, sign, 8)} - {_series(order, sign, 8, with_digamma=True)})"


def _wave(eighths: int, of: str) -> str:
    """The real part of (p + i q) exp(i (`of` - eighths pi / 4)). Subtracting the phase would round a large angle."""
    c, s = math.cos(eighths * math.pi / 4), math.sin(eighths * math.pi / 4)
    return f"(cos({of}) * (p * {c} + q * {s}) + sin({of}) * (p * {s} - q * {c}))"


SIZE = "size = fabs(x); z = 0.25 * x * x;"


def _j(order: int) -> str:
    far = "sign(x) * " * order + f"sqrt(2 / M_PI) * rsqrt(size) * {_wave(2 * order + 1, 'size')}"
    return f"{SIZE} {_far(order, 'size')} size < {NEAR} ? {_series(order, -1, 8)} : {far}"


def _y(order: int) -> str:
    near = f"2 / M_PI * ({_singular(order, -1)}{' - 1 / x' * order})"
    far = f"sqrt(2 / M_PI) * rsqrt(x) * {_wave(2 * order + 3, 'x')}"
    return f"{SIZE} {_far(order, 'x')} x == 0 ? -INFINITY : x < {NEAR} ? {near} : {far}"


def _k(order: int, is_scaled: bool) -> str:
    near = f"({_singular(1, 1)} + 1 / x)" if order else f"-{_singular(0, 1)}"
    far = "sqrt(0.5 * M_PI) * rsqrt(x) * decay"
    near, far = (f"{near} * exp(x)", far) if is_scaled else (near, f"{far} * exp(-x)")
    return f"{SIZE} {_far(order, 'x')} x == 0 ? INFINITY : x < {NEAR} ? {near} : {far}"


def _i(order: int, is_scaled: bool) -> str:
    asymptotic = [1.0]
    for k in range(1, 12):
        asymptotic.append(asymptotic[-1] * ((2 * k - 1) ** 2 - 4 * order**2) / (8 * k))
    near = _series(order, 1, 17)
    far = "sign(x) * " * order + f"rsqrt(2 * M_PI) * rsqrt(size) * {polynomial('v', asymptotic)}"
    near, far = (f"{near} * exp(-size)", far) if is_scaled else (near, f"{far} * exp(size)")
    return f"{SIZE} v = 1 / size; size < {NEAR_FOR_I} ? {near} : {far}"


def _airy() -> str:
    even, odd = [3 ** (-2 / 3) / math.gamma(2 / 3)], [-(3 ** (-1 / 3)) / math.gamma(1 / 3)]
    for k in range(3, 27, 3):
        even.append(even[-1] / (k * (k - 1)))
        odd.append(odd[-1] / (k * (k + 1)))
    return (
        f"root = sqrt(fabs(x)); phase = 2 * fabs(x) * root / 3; cube = x * x * x; {_far(1 / 3, 'phase')}"
        f"far = rsqrt(M_PI * root) * (x > 0 ? 0.5 * exp(-phase) * decay : {_wave(1, 'phase')});"
        f"isinf(x) ? NAN : phase < {NEAR} ? {polynomial('cube', even)} + x * {polynomial('cube', odd)} : far"
    )


for order, plain_i in enumerate(["i0", "special_i1"]):
    special(f"special_bessel_j{order}", _j, order)
    special(f"special_bessel_y{order}", _y, order)
    special(f"special_modified_bessel_i{order} {plain_i}", _i, order, False)
    special(f"special_i{order}e", _i, order, True)
    special(f"special_modified_bessel_k{order}", _k, order, False)
    special(f"special_scaled_modified_bessel_k{order}", _k, order, True)
special("special_airy_ai", _airy)
