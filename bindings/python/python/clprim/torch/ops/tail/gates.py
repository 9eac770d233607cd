"""The rarer activations, with their gradients."""

import torch
from torch import Generator, Tensor

from ..._toolkit import axis_of, compute, kernel, pointwise, require
from ..randomness import uniform

pointwise("hardshrink", "fabs(self) <= lambd ? 0 : self")
pointwise("hardshrink_backward", "fabs(self) <= lambd ? 0 : grad_out")
pointwise("softshrink_backward", "fabs(self) <= lambd ? 0 : grad_output")
pointwise("_prelu_kernel", "self > 0 ? self : self * weight")
kernel("log_sigmoid_backward")(lambda dy, x, _buffer: compute("dy * sigmoid(-x)", dy=dy, x=x))


@kernel("threshold")
def threshold(x: Tensor, limit: float, value: float, out: Tensor | None = None) -> Tensor:
    if not x.is_floating_point():
        limit, value = int(limit), int(value)
    return compute("x <= limit ? value : x", x=x, limit=limit, value=value, out=out)


@kernel("softshrink")
def softshrink(x: Tensor, width: float = 0.5) -> Tensor:
    require(x.is_floating_point() and width >= 0, "softshrink takes floats, and no negative width")
    return compute("fabs(x) <= width ? 0 : x - copysign(width, x)", x=x, width=width)


@kernel("_prelu_kernel_backward")
def prelu_backward(dy: Tensor, x: Tensor, slope: Tensor) -> tuple[Tensor, Tensor]:
    return compute("x > 0 ? dy : dy * slope; x > 0 ? 0 : dy * x", dy=dy, x=x, slope=slope, dtype=(x.dtype, x.dtype))


@kernel("log_sigmoid_forward")
def log_sigmoid(x: Tensor) -> tuple[Tensor, Tensor]:
    """The second result is scratch space for the CPU's gradient."""
    require(x.is_floating_point(), "log_sigmoid takes floats")
    return compute("minimum(x, 0) - log1p(exp(-fabs(x)))", x=x), x.new_empty(0)


def _halves(x: Tensor, dim: int) -> dict[str, Tensor]:
    require(x.dim() and x.is_floating_point() and x.shape[axis_of(x, dim)] % 2 == 0, "glu halves an axis of floats")
    value, gate = x.tensor_split(2, dim)
    return {"value": value, "gate": gate}


kernel("glu")(lambda x, dim=-1: compute("value * sigmoid(gate)", **_halves(x, dim)))


@kernel("glu_backward")
def glu_backward(dy: Tensor, x: Tensor, dim: int) -> Tensor:
    text = "share = sigmoid(gate); dy * share; dy * value * share * (1 - share)"
    return torch.cat(compute(text, dy=dy, dtype=(x.dtype, x.dtype), **_halves(x, dim)), dim)


@kernel("rrelu_with_noise")
def rrelu(
    x: Tensor,
    slopes: Tensor,
    low: float = 1 / 8,
    high: float = 1 / 3,
    training: bool = False,
    generator: Generator | None = None,
) -> Tensor:
    require(x.is_floating_point(), "rrelu takes floats")
    if not training:
        return torch.nn.functional.leaky_relu(x, (low + high) / 2)
    u = uniform(x.shape, generator)
    return x * compute("x <= 0 ? low + (high - low) * u : 1", x=x, u=u, low=low, high=high, out=slopes)


kernel("rrelu_with_noise_")(lambda x, *args, **options: x.copy_(rrelu(x, *args, **options)))
