"""`torch.fft`, and the complex arithmetic that goes with it."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from .._toolkit import FLOAT, compute, empty, kernel, require, run
from . import arithmetic, indexing, pooling, reductions  # noqa: F401  (their real kernels are tried first)

# By PyTorch's number for the divisor: 1, the root of the length, or the length.
FORWARD_NORMS = ["backward", "ortho", "forward"]
INVERSE_NORMS = FORWARD_NORMS[::-1]

Number: TypeAlias = Tensor | complex


@kernel("_fft_c2c")
def c2c(x: Tensor, axes: Sequence[int], norm: int, forward: bool) -> Tensor:
    if not axes:
        return x.clone()
    return run("fft", x=x, axes=axes, inverse=not forward, norm=(FORWARD_NORMS if forward else INVERSE_NORMS)[norm])


@kernel("_fft_r2c")
def r2c(x: Tensor, axes: Sequence[int], norm: int, onesided: bool) -> Tensor:
    if not onesided:
        return c2c(x.to(x.dtype.to_complex()), axes, norm, True)
    return run("fft", kind="r2c", x=x, axes=axes, norm=FORWARD_NORMS[norm])


@kernel("_fft_c2r")
def c2r(x: Tensor, axes: Sequence[int], norm: int, length: int) -> Tensor:
    shape = list(x.shape)
    shape[axes[-1]] = length
    x, y = x.narrow(axes[-1], 0, length // 2 + 1), empty(shape, x.dtype.to_real())
    return run("fft", kind="c2r", x=x, y=y, axes=axes, norm=INVERSE_NORMS[norm])


def parts(**numbers: Number) -> dict[str, Any]:
    """`a` as the operands `ar` and `ai`."""
    split: dict[str, Any] = {}
    for name, z in numbers.items():
        is_complex = z.is_complex() if isinstance(z, Tensor) else isinstance(z, complex)
        split |= {f"{name}r": z.real if is_complex else z, f"{name}i": z.imag if is_complex else 0.0}
    return split


def from_parts(text: str, dtype: torch.dtype, operands: dict[str, Any]) -> Tensor:
    """`text` names the real part `re` and the imaginary part `im`."""
    require(dtype.is_complex, "no operand is complex")
    operands = {name: x[..., None] if isinstance(x, Tensor) and x.dim() else x for name, x in operands.items()}
    pairs = compute(f"{text}; index(-1) == 0 ? re : im", shape=[2], dtype=dtype.to_real(), **operands)
    return torch.view_as_complex(pairs.contiguous())


def _binary(text: str, a: Number, b: Number) -> Tensor:
    return from_parts(text, torch.result_type(a, b), parts(a=a, b=b))


@kernel("add.Tensor add.Scalar")
def add(a: Number, b: Number, alpha: complex = 1) -> Tensor:
    require(torch.result_type(a, b).is_complex, "no operand is complex")
    return _binary("re = ar + br; im = ai + bi", a, b if alpha == 1 else b * alpha)


kernel("sub.Tensor sub.Scalar")(lambda a, b, alpha=1: add(a, b, -alpha))
kernel("rsub.Tensor rsub.Scalar")(lambda a, b, alpha=1: add(b, a, -alpha))
kernel("mul.Tensor mul.Scalar")(lambda a, b: _binary("re = ar * br - ai * bi; im = ar * bi + ai * br", a, b))
kernel("div.Tensor div.Scalar")(
    lambda a, b: _binary(
        "size = hypot(br, bi); c = size == 0 ? 1.0 : br / size; s = size == 0 ? 0.0 : bi / size;"
        "re = (ar * c + ai * s) / size; im = (ai * c - ar * s) / size",
        a,
        b,
    )
)
for names, text in {
    "neg": "re = -zr; im = -zi",
    "_conj_physical": "re = zr; im = -zi",
    "sgn": "size = hypot(zr, zi); re = size == 0 ? 0.0 : zr / size; im = size == 0 ? 0.0 : zi / size",
    "exp": "re = exp(zr) * cos(zi); im = exp(zr) * sin(zi)",
}.items():
    kernel(names)(lambda z, text=text: from_parts(text, z.dtype, parts(z=z)))


@kernel("abs")
def magnitude(z: Tensor) -> Tensor:
    require(z.is_complex(), "the operand is not complex")
    return compute("hypot(zr, zi)", **parts(z=z))


@kernel("angle")
def angle(z: Tensor) -> Tensor:
    if z.is_complex():
        return compute("atan2(zi, zr)", **parts(z=z))
    return compute("z != z ? z : z < 0 ? M_PI : 0.0", z=z, dtype=FLOAT)


def _made(text: str, a: Tensor, b: Tensor) -> Tensor:
    require(a.dtype == b.dtype and a.is_floating_point(), "both parts must be floats of one dtype")
    return from_parts(text, a.dtype.to_complex(), {"a": a, "b": b})


kernel("complex")(lambda a, b: _made("re = a; im = b", a, b))
kernel("polar")(lambda a, b: _made("re = a * cos(b); im = a * sin(b)", a, b))


def _reduce(fn: str, z: Tensor, dim: Any = None, keepdim: bool = False, dtype: torch.dtype | None = None) -> Tensor:
    require((dtype or z.dtype).is_complex, "the operand is not complex")
    z = z.to(dtype or z.dtype)
    if not z.dim():
        return z.clone()
    pairs = reductions.reduce(fn, torch.view_as_real(z), reductions.axes_of(z, dim), keepdim)
    return torch.view_as_complex(pairs.contiguous())


kernel("sum sum.dim_IntList")(lambda *args, **options: _reduce("sum", *args, **options))
kernel("mean mean.dim")(lambda *args, **options: _reduce("mean", *args, **options))


def _on_pairs(op: Any, z: Tensor, dims: Sequence[int], *before: Any) -> Tensor:
    require(z.is_complex() and z.dim() and dims, "the operand is not complex")
    return torch.view_as_complex(op(torch.view_as_real(z), *before, [dim % z.dim() for dim in dims]).contiguous())


kernel("roll")(lambda z, shifts, dims=(): _on_pairs(torch.roll, z, dims, shifts))
kernel("flip")(lambda z, dims: _on_pairs(torch.flip, z, dims))


@kernel("constant_pad_nd")
def pad(z: Tensor, padding: Sequence[int], value: complex = 0) -> Tensor:
    require(z.is_complex() and value == 0, "the operand is not complex")
    return torch.view_as_complex(torch.constant_pad_nd(torch.view_as_real(z), [0, 0, *padding]).contiguous())
