"""Elementwise arithmetic, comparisons and selection."""

from typing import Any

import torch
from torch import Tensor

from .._registry import REFUSALS, Kernel
from .._toolkit import FLOAT, Operand, compute, kernel, pointwise, require


def _is_bool(x: Operand) -> bool:
    return x.dtype == torch.bool if isinstance(x, Tensor) else isinstance(x, bool)


def _is_float(x: Operand) -> bool:
    return x.is_floating_point() if isinstance(x, Tensor) else isinstance(x, float)


def _check_alpha(a: Operand, b: Operand, alpha: float) -> None:
    require(_is_float(a) or _is_float(b) or not isinstance(alpha, float), "integers need an integer alpha")


def _directly(text: str) -> Any:
    """A shortcut for two operands and no options. Each Python call on the way costs a small operator about 3%."""

    def shortcut(general: Kernel) -> Kernel:
        def direct(a: Operand, b: Operand, **options: Any) -> Tensor:
            if not options:
                try:
                    return compute(text, a=a, b=b)
                except REFUSALS:
                    pass
            return general(a, b, **options)

        return direct

    return shortcut


# The commonest operators are written out, which spares them the look-up of their arguments' names.
@kernel("add.Scalar")
@kernel("add.Tensor", _directly("a + b"))
def add(a: Operand, b: Operand, alpha: float = 1, out: Tensor | None = None) -> Tensor:
    if alpha == 1:
        return compute("a + b", a=a, b=b, out=out)
    _check_alpha(a, b, alpha)
    return compute("a + alpha * b", a=a, b=b, alpha=bool(alpha) if _is_bool(a) and _is_bool(b) else alpha, out=out)


@kernel("sub.Tensor sub.Scalar")
def sub(a: Operand, b: Operand, alpha: float = 1, out: Tensor | None = None) -> Tensor:
    require(not _is_bool(a) and not _is_bool(b), "bools cannot be subtracted")
    if alpha == 1:
        return compute("a - b", a=a, b=b, out=out)
    return add(a, b, -alpha, out)


@kernel("rsub.Tensor rsub.Scalar")
def rsub(a: Operand, b: Operand, alpha: float = 1) -> Tensor:
    return sub(b, a, alpha)


@kernel("mul.Tensor mul.Scalar", _directly("a * b"))
def mul(a: Operand, b: Operand, out: Tensor | None = None) -> Tensor:
    return compute("a * b", a=a, b=b, out=out)


@kernel("div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode")
def div(a: Operand, b: Operand, rounding_mode: str | None = None, out: Tensor | None = None) -> Tensor:
    if rounding_mode is None:
        return compute("a / b", a=a, b=b, dtype=FLOAT, out=out)
    require(rounding_mode in ("floor", "trunc"), f"there is no rounding mode {rounding_mode}")
    return compute(f"div_{rounding_mode}(a, b)", a=a, b=b, out=out)


@kernel("neg")
def neg(x: Tensor, out: Tensor | None = None) -> Tensor:
    require(not _is_bool(x), "bools cannot be negated")
    return compute("-x", x=x, out=out)


# OpenCL's pow is slow, and these are most of its uses.
POWERS = {1: "x", 2: "x * x", 3: "x * x * x", 0.5: "sqrt(x)", -0.5: "rsqrt(x)", -1: "1 / x", -2: "1 / (x * x)"}


@kernel("pow.Tensor_Scalar")
def pow_(x: Tensor, exponent: float, out: Tensor | None = None) -> Tensor:
    if x.is_floating_point() and exponent in POWERS:
        return compute(POWERS[exponent], x=x, out=out)
    require(_is_float(x) or not isinstance(exponent, int) or exponent >= 0, "integers have no negative powers")
    return compute("pow(x, exponent)", x=x, exponent=exponent, out=out)


@kernel("clamp clamp.Tensor")
def clamp(x: Tensor, low: Operand | None = None, high: Operand | None = None, out: Tensor | None = None) -> Tensor:
    require(low is not None or high is not None, "clamp needs a bound")
    raised = "x" if low is None else "maximum(x, low)"
    return compute(raised if high is None else f"minimum({raised}, high)", x=x, low=low, high=high, out=out)


@kernel("clamp_min clamp_min.Tensor maximum")
def maximum(x: Tensor, low: Operand, out: Tensor | None = None) -> Tensor:
    return clamp(x, low, None, out)


@kernel("clamp_max clamp_max.Tensor minimum")
def minimum(x: Tensor, high: Operand, out: Tensor | None = None) -> Tensor:
    return clamp(x, None, high, out)


@kernel("where.self")
def where(condition: Tensor, a: Operand, b: Operand) -> Tensor:
    require(condition.dtype in (torch.bool, torch.uint8), "the condition must be bool")
    return compute("condition ? a : b", condition=condition.bool(), a=a, b=b)


@kernel("masked_fill.Scalar masked_fill.Tensor")
def masked_fill(x: Tensor, mask: Tensor, value: Operand, out: Tensor | None = None) -> Tensor:
    require(mask.dtype == torch.bool, "the mask must be bool")
    if isinstance(value, Tensor):
        require(value.dim() == 0, "the value must have no axes")
        value = value.to(x.dtype)
    elif not x.is_floating_point() and not isinstance(value, complex):
        value = bool(value) if _is_bool(x) else int(value)
    y = compute("mask ? value : x", x=x, mask=mask, value=value, dtype=x.dtype, out=out)
    # PyTorch's result is contiguous however the operands lie, and callers take views that rely on it.
    return y.contiguous() if out is None else y


@kernel("bitwise_not")
def bitwise_not(x: Tensor, out: Tensor | None = None) -> Tensor:
    return compute("!x" if _is_bool(x) else "~x", x=x, out=out)


pointwise("pow.Tensor_Tensor pow.Scalar", "pow(self, exponent)")
pointwise("floor_divide floor_divide.Scalar", "div_floor(self, other)")
pointwise("remainder.Tensor remainder.Scalar remainder.Scalar_Tensor", "remainder(self, other)")
pointwise("addcmul", "self + value * tensor1 * tensor2")
pointwise("addcdiv", "self + value * tensor1 / tensor2", FLOAT)
pointwise(
    "lerp.Scalar lerp.Tensor",
    "fabs(weight) < 0.5 ? self + weight * (end - self) : end - (end - self) * (1 - weight)",
    FLOAT,
)
pointwise("abs", "abs(self)")
pointwise("sign sgn", "(self > 0) - (self < 0)")
pointwise("reciprocal", "1 / self", FLOAT)
for name in "sqrt", "rsqrt", "exp", "expm1", "log", "log1p", "log2", "log10", "sin", "cos", "erf":
    pointwise(name, f"{name}(self)", FLOAT)

for name, function in {"floor": "floor", "ceil": "ceil", "trunc": "trunc", "round": "rint"}.items():

    @kernel(name)
    def rounded(x: Tensor, out: Tensor | None = None, text: str = f"{function}(x)") -> Tensor:
        return compute(text if x.is_floating_point() else "x", x=x, out=out)


for name, sign in {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    pointwise(f"{name}.Tensor {name}.Scalar", f"self {sign} other", torch.bool)
for name, sign in {"and": "&", "or": "|", "xor": "^"}.items():
    pointwise(f"bitwise_{name}.Tensor bitwise_{name}.Scalar", f"self {sign} other")
    pointwise(f"logical_{name}", f"bool(self) {sign} bool(other)", torch.bool)
pointwise("logical_not", "!self", torch.bool)
pointwise("isnan", "self != self", torch.bool)
pointwise("isinf", "isinf(real(self))", torch.bool)
pointwise("isposinf", "self == INFINITY", torch.bool)
pointwise("isneginf", "self == -INFINITY", torch.bool)
