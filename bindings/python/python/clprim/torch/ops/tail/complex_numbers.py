"""Functions, comparisons and selection of complex numbers, beyond what the Fourier transforms need."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..._toolkit import compute, kernel, require
from ..spectral import Number, from_parts, parts


def _require_complex(*numbers: Number) -> None:
    is_complex = any(z.is_complex() if isinstance(z, Tensor) else isinstance(z, complex) for z in numbers)
    require(is_complex, "no operand is complex")


def _product(a: str, b: str) -> str:
    """A factor of exactly 0 wins over one that has overflowed."""
    return f"({a} == 0 ? 0.0 : {a} * {b})"


for name, text in {
    "log": "re = log(hypot(zr, zi)); im = atan2(zi, zr)",
    "sqrt": "larger = sqrt(0.5 * fabs(zr) + 0.5 * hypot(zr, zi));"
    "smaller = isinf(zi) || larger == 0 ? larger : 0.5 * fabs(zi) / larger;"
    "re = zr < 0 ? smaller : larger; im = copysign(zr < 0 ? larger : smaller, zi)",
    "sin": f"re = {_product('sin(zr)', 'cosh(zi)')}; im = cos(zr) * sinh(zi)",
    "cos": f"re = cos(zr) * cosh(zi); im = -{_product('sin(zr)', 'sinh(zi)')}",
    "sinh": f"re = cos(zi) * sinh(zr); im = {_product('sin(zi)', 'cosh(zr)')}",
    "cosh": f"re = cos(zi) * cosh(zr); im = {_product('sin(zi)', 'sinh(zr)')}",
}.items():
    kernel(name)(lambda z, text=text: from_parts(text, z.dtype, parts(z=z)))


@kernel("reciprocal")
def reciprocal(z: Tensor) -> Tensor:
    _require_complex(z)
    return torch.div(z.new_ones(()), z)


@kernel("pow.Tensor_Scalar")
def power(z: Tensor, exponent: complex) -> Tensor:
    _require_complex(z)
    exact: dict[complex, Callable[[], Tensor]] = {
        0: lambda: torch.ones_like(z),
        1: z.clone,
        2: lambda: z * z,
        3: lambda: z * z * z,
        0.5: z.sqrt,
        -1: z.reciprocal,
    }
    require(exponent in exact, f"complex numbers are raised only to {list(exact)}")
    return exact[exponent]()


def _compared(text: str, a: Number, b: Number) -> Tensor:
    _require_complex(a, b)
    return compute(text, dtype=torch.bool, **parts(a=a, b=b))


kernel("eq.Tensor eq.Scalar")(lambda a, b: _compared("ar == br && ai == bi", a, b))
kernel("ne.Tensor ne.Scalar")(lambda a, b: _compared("ar != br || ai != bi", a, b))
kernel("isnan")(lambda z: _compared("ar != ar || ai != ai", z, 0))


def _chosen(mask: Tensor, a: Number, b: Number, dtype: torch.dtype) -> Tensor:
    require(mask.dtype == torch.bool, "the mask must be bool")
    return from_parts("re = mask ? ar : br; im = mask ? ai : bi", dtype, parts(a=a, b=b) | {"mask": mask})


kernel("where.self")(lambda mask, a, b: _chosen(mask, a, b, torch.result_type(a, b)))


@kernel("masked_fill.Scalar masked_fill.Tensor")
def masked_fill(z: Tensor, mask: Tensor, value: Number) -> Tensor:
    require(not isinstance(value, Tensor) or not value.dim(), "the value must have no axes")
    return _chosen(mask, value, z, z.dtype)


def _on_each_part(name: str, op: Callable[..., Tensor]) -> None:
    """For an operator that only moves or adds the elements of its first operand."""

    @kernel(name)
    def on_each_part(z: Tensor, *args: Any, **options: Any) -> Tensor:
        _require_complex(z)
        return torch.complex(op(z.real, *args, **options), op(z.imag, *args, **options))


_on_each_part("index_select", torch.index_select)
_on_each_part("gather", torch.gather)
_on_each_part("index.Tensor", torch.ops.aten.index.Tensor)
_on_each_part("tril", torch.tril)
_on_each_part("triu", torch.triu)


@kernel("cumsum")
def cumsum(z: Tensor, dim: int, dtype: torch.dtype | None = None) -> Tensor:
    require((dtype or z.dtype).is_complex, "the operand is not complex")
    z = z.to(dtype or z.dtype)
    return torch.complex(z.real.cumsum(dim), z.imag.cumsum(dim))
