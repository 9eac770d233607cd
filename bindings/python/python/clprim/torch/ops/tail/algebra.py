"""Products of integers and complex numbers, and the linear algebra that is made of products."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..._bridge import device
from ..._toolkit import compute, kernel, require
from ..spectral import from_parts

# With a norm of at most 1, what this many terms leave out is below an f64's rounding.
EXPONENTIAL_TERMS = 18


def _integer_product(a: Tensor, b: Tensor, dtype: torch.dtype) -> Tensor:
    total = compute("a * b", a=a.unsqueeze(-1), b=b.unsqueeze(-3), reduce="sum", axes=[-2], dtype=torch.int64)
    return total.squeeze(-2).to(dtype)


def _product(rank: int, a: Tensor, b: Tensor) -> Tensor:
    fit = a.dim() == b.dim() == rank and a.shape[:-2] == b.shape[:-2] and a.shape[-1] == b.shape[-2]
    require(fit and a.dtype == b.dtype, "the factors do not fit")
    require(not a.is_floating_point() and a.dtype != torch.bool, "the factors are neither integers nor complex")
    if not a.is_complex():
        return _integer_product(a, b, a.dtype)
    # PyTorch leaves a product's conjugates unresolved.
    a, b = a.resolve_conj(), b.resolve_conj()
    real = {"rr": a.real @ b.real, "ii": a.imag @ b.imag, "ri": a.real @ b.imag, "ir": a.imag @ b.real}
    return from_parts("re = rr - ii; im = ri + ir", a.dtype, real)


def _added(c: Tensor, product: Tensor, beta: Any, alpha: Any) -> Tensor:
    require(c.dtype == product.dtype, "the addend must have the factors' dtype")
    c = c.expand(product.shape)
    if not c.is_floating_point() and not c.is_complex():
        beta, alpha = (bool(number) if c.dtype == torch.bool else int(number) for number in (beta, alpha))
    # A beta of 0 also drops the addend's NaNs.
    return product * alpha if beta == 0 else torch.add(c * beta, product, alpha=alpha)


def _matrix_by_vector(a: Tensor, b: Tensor) -> Tensor:
    return _product(2, a, b[..., None])[:, 0]


def _register(name: str, name_with_addend: str, multiply: Callable[[Tensor, Tensor], Tensor]) -> None:
    kernel(name)(multiply)
    kernel(name_with_addend)(lambda c, a, b, beta=1, alpha=1: _added(c, multiply(a, b), beta, alpha))


_register("mm", "addmm", functools.partial(_product, 2))
_register("bmm", "baddbmm", functools.partial(_product, 3))
_register("mv", "addmv", _matrix_by_vector)
kernel("dot")(lambda a, b: _matrix_by_vector(a[None], b)[0])
kernel("vdot")(lambda a, b: _matrix_by_vector(a.conj()[None], b)[0])


@kernel("_int_mm")
def int_mm(a: Tensor, b: Tensor) -> Tensor:
    require(a.dim() == b.dim() == 2 and a.shape[1] == b.shape[0], "the factors do not fit")
    require(a.dtype == b.dtype == torch.int8, "it takes int8")
    return _integer_product(a, b, torch.int32)


@kernel("addbmm")
def addbmm(c: Tensor, a: Tensor, b: Tensor, beta: Any = 1, alpha: Any = 1) -> Tensor:
    require(a.dim() == b.dim() == 3 and (len(a), a.shape[2]) == b.shape[:2], "the factors do not fit")
    return torch.addmm(c, a.transpose(0, 1).flatten(1), b.flatten(0, 1), beta=beta, alpha=alpha)


@kernel("_addmm_activation")
def addmm_activation(c: Tensor, a: Tensor, b: Tensor, use_gelu: bool = False, **factors: Any) -> Tensor:
    y = torch.addmm(c, a, b, **factors)
    return torch.nn.functional.gelu(y) if use_gelu else y.relu_()


@kernel("linalg_cross")
def cross(a: Tensor, b: Tensor, dim: int = -1) -> Tensor:
    require(a.dim() == b.dim() and a.size(dim) == b.size(dim) == 3, "both must have one rank, and 3 along the axis")
    require(a.dtype == b.dtype and a.dtype != torch.bool, "both must have one dtype of numbers")
    return (a * b.roll(-1, dim) - a.roll(-1, dim) * b).roll(-1, dim)


@kernel("linalg_matrix_exp")
def matrix_exp(x: Tensor) -> Tensor:
    """Halves each matrix until Taylor's series converges quickly, and squares the sum as often."""
    require(x.dim() >= 2 and x.shape[-1] == x.shape[-2] and x.is_floating_point(), "it takes square matrices of reals")
    if x.shape[-1] <= 1 or not x.numel():
        return x.exp()
    # Each squaring doubles the error so far, which in f32 reaches the fourth digit of the smaller elements.
    wide = x.to(torch.float64 if device().info["has_f64"] else torch.promote_types(x.dtype, torch.float32))
    norms = wide.abs().sum(-2, keepdim=True).amax(-1, keepdim=True)
    halvings = compute("isfinite(norm) ? max(ceil(log2(norm)), 0.0) : 0.0", norm=norms)
    small = compute("isfinite(norm) ? ldexp(x, -halvings) : NAN", x=wide, norm=norms, halvings=halvings)
    excess = small / EXPONENTIAL_TERMS
    for k in reversed(range(1, EXPONENTIAL_TERMS)):
        excess = compute("(small + product) / k", small=small, product=small @ excess, k=k)
    y = compute("excess + (index(-1) == index(-2))", excess=excess)
    for done in range(int(halvings.max())):
        y = torch.where(halvings > done, y @ y, y)
    return y.to(x.dtype)
