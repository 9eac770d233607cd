"""Random tensors, dropout and sampling."""

from typing import Any

import torch
from torch import Generator, Tensor

from .._toolkit import Operand, compute, empty, empty_like, kernel, next_seed, require, run


def uniform(shape: Any, generator: Generator | None = None) -> Tensor:
    """f32 from 0 up to, but not including, 1."""
    return run("uniform", y=empty(shape, torch.float32), seed=next_seed(generator))


@kernel("uniform_")
def uniform_(x: Tensor, low: float = 0.0, high: float = 1.0, generator: Generator | None = None) -> Tensor:
    require(x.is_floating_point() or x.is_complex(), "uniform_ takes floats")
    run("uniform", y=torch.view_as_real(x) if x.is_complex() else x, low=low, high=high, seed=next_seed(generator))
    return x


@kernel("normal_")
def normal_(x: Tensor, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None) -> Tensor:
    require((x.is_floating_point() or x.is_complex()) and std >= 0, "normal_ takes floats, and no negative deviation")
    y, deviation = (torch.view_as_real(x), std * 0.5**0.5) if x.is_complex() else (x, std)
    run("normal", y=y, mean=mean, deviation=deviation, seed=next_seed(generator))
    return x


@kernel("bernoulli_.float bernoulli_.Tensor")
def bernoulli_(x: Tensor, p: Operand = 0.5, generator: Generator | None = None) -> Tensor:
    require(isinstance(p, Tensor) or 0 <= p <= 1, "p must be from 0 to 1")
    return compute("u < p", u=uniform(x.shape, generator), p=p, dtype=x.dtype, out=x)


kernel("bernoulli")(lambda p, generator=None: bernoulli_(empty_like(p), p, generator))


@kernel("exponential_")
def exponential_(x: Tensor, rate: float = 1.0, generator: Generator | None = None) -> Tensor:
    require(x.is_floating_point() and rate > 0, "exponential_ takes floats, and a positive rate")
    return compute("-log1p(-fmax(u, 3e-8)) / rate", u=uniform(x.shape, generator), rate=rate, out=x)


def _bits(shape: Any, generator: Generator | None) -> Tensor:
    """63 random bits for each element."""
    a, b, c = uniform([3, *shape], generator)
    text = "i64(a * 2097152.0) << 42 | i64(b * 2097152.0) << 21 | i64(c * 2097152.0)"
    return compute(text, a=a, b=b, c=c, dtype=torch.int64)


@kernel("random_ random_.to random_.from")
def random_(x: Tensor, *bounds: int | None, generator: Generator | None = None) -> Tensor:
    if x.is_floating_point():
        least, most = -round(2 / torch.finfo(x.dtype).eps), round(2 / torch.finfo(x.dtype).eps)
    else:
        least, most = (0, 1) if x.dtype == torch.bool else (torch.iinfo(x.dtype).min, torch.iinfo(x.dtype).max)
    low = (bounds[0] or 0) if len(bounds) == 2 else 0
    high = most + 1 if not bounds or bounds[-1] is None else bounds[-1]
    require(least <= low < high <= most + 1 and high - low <= 2**63, "the range is empty, or too wide")
    text = "low + bits" if high - low == 2**63 else "low + bits % count"
    return compute(text, bits=_bits(x.shape, generator), low=low, count=high - low, dtype=x.dtype, out=x)


@kernel("randperm.generator_out")
def randperm(count: int, generator: Generator | None, out: Tensor) -> Tensor:
    return out.resize_(count).copy_(_bits([count], generator).argsort())


@kernel("multinomial")
def multinomial(x: Tensor, samples: int, replacement: bool = False, generator: Generator | None = None) -> Tensor:
    require(x.dim() in (1, 2), "multinomial takes one or two axes")
    weights = x.float() if x.dtype == torch.float64 else x
    return run("sample", x=weights, samples=samples, replacement=replacement, seed=next_seed(generator))


@kernel("native_dropout")
def dropout(x: Tensor, p: float, train: bool | None) -> tuple[Tensor, Tensor]:
    if train is False:
        return x.clone(), torch.ones_like(x, dtype=torch.bool)
    text, scale = "kept = u >= p; x * kept * scale; kept", 1 / (1 - p) if p < 1 else 0.0
    return compute(text, x=x, u=uniform(x.shape), p=p, scale=scale, dtype=(x.dtype, torch.bool))


@kernel("native_dropout_backward")
def dropout_backward(dy: Tensor, mask: Tensor, scale: float) -> Tensor:
    return compute("dy * mask * scale", dy=dy, mask=mask, scale=scale)
