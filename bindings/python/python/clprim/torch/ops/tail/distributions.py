"""Distributions that are made from uniform and normal numbers."""

import torch
from torch import Generator, Tensor

from ..._toolkit import Operand, compute, empty, kernel, require
from ..randomness import normal_, uniform

# One try of Marsaglia and Tsang's method, for the elements that are still negative.
GAMMA_TRY = (
    "d = (alpha < 1 ? alpha + 1 : alpha) - 1.0 / 3; root = 1 + z * rsqrt(9 * d); v = root * root * root;"
    "is_refused = root <= 0 || log1p(-u) >= z * z / 2 + d * (1 - v + log(v));"
    "y < 0 && !is_refused ? d * v : y"
)


def _standard_normal(shape: torch.Size, generator: Generator | None) -> Tensor:
    return normal_(empty(shape, torch.float32), generator=generator)


def _fine_uniform(x: Tensor, generator: Generator | None) -> Tensor:
    """From 0 up to 1, with all of f64's 53 bits."""
    require(x.dtype == torch.float64, "other dtypes have their own kernel")
    return empty(x.shape, torch.int64).random_(2**53, generator=generator).double() / 2**53


@kernel("uniform_")
def uniform_f64(x: Tensor, low: float = 0.0, high: float = 1.0, generator: Generator | None = None) -> Tensor:
    require(low <= high, "the range is reversed")
    return compute("low + (high - low) * u", u=_fine_uniform(x, generator), low=low, high=high, out=x)


@kernel("normal_")
def normal_f64(x: Tensor, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None) -> Tensor:
    """By Box and Muller's transform."""
    require(std >= 0, "the deviation is negative")
    u, v = _fine_uniform(x, generator), _fine_uniform(x, generator)
    return compute("mean + std * sqrt(-2 * log1p(-u)) * cos(2 * M_PI * v)", u=u, v=v, mean=mean, std=std, out=x)


@kernel("normal.Tensor_Tensor normal.Tensor_float normal.float_Tensor")
def normal(mean: Operand, std: Operand = 1.0, generator: Generator | None = None) -> Tensor:
    tensors = [x for x in (mean, std) if isinstance(x, Tensor)]
    require(all(x.is_floating_point() for x in tensors), "normal takes real floats")
    require((std >= 0).all() if isinstance(std, Tensor) else std >= 0, "a deviation is negative")
    z = _standard_normal(torch.broadcast_shapes(*(x.shape for x in tensors)), generator)
    return compute("mean + std * z", mean=mean, std=std, z=z, dtype=tensors[0].dtype)


@kernel("log_normal_")
def log_normal_(x: Tensor, mean: float = 1.0, std: float = 2.0, generator: Generator | None = None) -> Tensor:
    require(x.is_floating_point() and std > 0, "log_normal_ takes floats, and a positive deviation")
    return compute("exp(mean + std * z)", z=_standard_normal(x.shape, generator), mean=mean, std=std, out=x)


@kernel("cauchy_")
def cauchy_(x: Tensor, median: float = 0.0, sigma: float = 1.0, generator: Generator | None = None) -> Tensor:
    require(x.is_floating_point() and sigma > 0, "cauchy_ takes floats, and a positive sigma")
    return compute(
        "median + sigma * tan(M_PI * (u - 0.5))", u=uniform(x.shape, generator), median=median, sigma=sigma, out=x
    )


@kernel("geometric_")
def geometric_(x: Tensor, p: float, generator: Generator | None = None) -> Tensor:
    require(0 < p < 1 and x.dtype != torch.bool and not x.is_complex(), "p must be between 0 and 1")
    return compute("floor(log1p(-u) / log1p(-p)) + 1", u=uniform(x.shape, generator), p=p, dtype=x.dtype, out=x)


def _log_gamma_draws(alpha: Tensor, generator: Generator | None) -> Tensor:
    """Logarithms, because the draws for a small `alpha` underflow."""
    require(alpha.is_floating_point(), "the shape parameter must be a float")
    y = torch.full_like(alpha, -1, dtype=torch.promote_types(alpha.dtype, torch.float32))
    # A try succeeds 19 times in 20.
    while (y < 0).any():
        y = compute(
            GAMMA_TRY,
            y=y,
            alpha=alpha.clamp_min(0),
            z=_standard_normal(y.shape, generator),
            u=uniform(y.shape, generator),
        )
    return compute("log(y) + (alpha < 1 ? log1p(-u) / alpha : 0)", y=y, alpha=alpha, u=uniform(y.shape, generator))


@kernel("_standard_gamma")
def standard_gamma(alpha: Tensor, generator: Generator | None = None) -> Tensor:
    return _log_gamma_draws(alpha, generator).exp().to(alpha.dtype).clamp_min(torch.finfo(alpha.dtype).tiny)


@kernel("_sample_dirichlet")
def dirichlet(alpha: Tensor, generator: Generator | None = None) -> Tensor:
    shares = _log_gamma_draws(alpha, generator).softmax(-1).to(alpha.dtype)
    return shares.clamp(torch.finfo(alpha.dtype).tiny, 1 - torch.finfo(alpha.dtype).eps / 2)
