"""Elementary functions of reals, and rounding."""

import math

import torch
from torch import Tensor

from ..._toolkit import FLOAT, compute, kernel, pointwise, require

for name in "tan", "acos", "asin", "atan", "sinh", "cosh", "acosh", "asinh", "atanh", "exp2":
    pointwise(name, f"{name}(self)", FLOAT)
pointwise("atan2", "atan2(self, other)", FLOAT)
pointwise("hypot", "hypot(self, other)", FLOAT)
pointwise("copysign.Tensor copysign.Scalar", "copysign(self, other)", FLOAT)
pointwise("fmod.Tensor fmod.Scalar", "fmod(self, other)")
pointwise("fmax", "max(self, other)")
pointwise("fmin", "min(self, other)")
pointwise("signbit", "signbit(self)", torch.bool)
pointwise("xlogy.Tensor", "self == 0 && other == other ? 0.0 : self * log(other)", FLOAT)
pointwise("special_xlog1py", "self == 0 && other == other ? 0.0 : self * log1p(other)", FLOAT)
pointwise("special_entr", "self == 0 ? 0.0 : self < 0 ? -INFINITY : -self * log(self)", FLOAT)
pointwise("special_spherical_bessel_j0", "x == 0 ? 1.0 : isinf(x) ? 0.0 : sin(x) / x", FLOAT)
# Whole turns are taken off before multiplying by pi, which would round them.
pointwise("sinc", "self == 0 ? 1.0 : sin(M_PI * (self - 2 * rint(0.5 * self))) / (M_PI * self)", FLOAT)

# Equal infinities have no difference.
GAP = "gap = self == other ? 0.0 : fabs(self - other);"
pointwise("logaddexp", f"{GAP} maximum(self, other) + log1p(exp(-gap))", FLOAT)
pointwise("logaddexp2", f"{GAP} maximum(self, other) + log1p(exp2(-gap)) * {1 / math.log(2)}", FLOAT)


@kernel("frac")
def frac(x: Tensor, out: Tensor | None = None) -> Tensor:
    require(x.is_floating_point(), "it takes floats")
    return compute("x - trunc(x)", x=x, out=out)


@kernel("round.decimals")
def round_to(x: Tensor, *, decimals: int, out: Tensor | None = None) -> Tensor:
    require(x.is_floating_point() and abs(decimals) <= 308, "it takes floats, and a power of ten that one can hold")
    text = "rint(x / power) * power" if decimals < 0 else "rint(x * power) / power"
    return compute(text, x=x, power=10.0 ** abs(decimals), out=out)


@kernel("nextafter")
def nextafter(x: Tensor, towards: Tensor, out: Tensor | None = None) -> Tensor:
    require(torch.result_type(x, towards) in (torch.float32, torch.float64), "its steps are those of f32 or f64")
    return compute("nextafter(x, towards)", x=x, towards=towards, out=out)


@kernel("frexp.Tensor")
def frexp(x: Tensor) -> tuple[Tensor, Tensor]:
    require(x.is_floating_point(), "it takes floats")
    # Beside a power of two the logarithm may round the wrong way, so its guess is checked.
    return compute(
        "is_plain = isfinite(x) && x != 0; guess = is_plain ? floor(log2(fabs(x))) + 1 : 0.0;"
        "size = fabs(ldexp(x, -guess)); exponent = is_plain ? guess + (size >= 1) - (size < 0.5) : 0.0;"
        "ldexp(x, -exponent); exponent",
        x=x,
        dtype=(x.dtype, torch.int32),
    )


@kernel("heaviside")
def heaviside(x: Tensor, at_zero: Tensor, out: Tensor | None = None) -> Tensor:
    require(x.dtype == at_zero.dtype, "both operands must have one dtype")
    return compute("x == 0 ? at_zero : x > 0", x=x, at_zero=at_zero, out=out)


@kernel("nan_to_num")
def nan_to_num(
    x: Tensor,
    nan: float | None = None,
    high: float | None = None,
    low: float | None = None,
    out: Tensor | None = None,
) -> Tensor:
    if x.is_complex():
        return torch.view_as_complex(nan_to_num(torch.view_as_real(x), nan, high, low))
    if not x.is_floating_point():
        return x.clone() if out is None else out
    limits = torch.finfo(x.dtype)
    high, low = limits.max if high is None else high, limits.min if low is None else low
    text = "x != x ? nan : x == INFINITY ? high : x == -INFINITY ? low : x"
    return compute(text, x=x, nan=nan or 0.0, high=high, low=low, out=out)


@kernel("logit")
def logit(x: Tensor, eps: float | None = None, out: Tensor | None = None) -> Tensor:
    if eps is None or eps < 0:
        return compute("log(x / (1 - x))", x=x, dtype=FLOAT, out=out)
    return compute("p = x < eps ? eps : x > 1 - eps ? 1 - eps : x; log(p / (1 - p))", x=x, eps=eps, out=out)


@kernel("logit_backward")
def logit_backward(dy: Tensor, x: Tensor, eps: float | None = None) -> Tensor:
    eps, outside = (0.0, math.nan) if eps is None or eps < 0 else (eps, 0.0)
    return compute("x < eps || x > 1 - eps ? outside : dy / (x * (1 - x))", dy=dy, x=x, eps=eps, outside=outside)
