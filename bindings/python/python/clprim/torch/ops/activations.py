"""Activations, softmax and their gradients."""

from typing import Any

import torch
from torch import Tensor

from .._toolkit import FLOAT, axis_of, compute, kernel, pointwise, require, run

GELUS = {"none": "gelu", "tanh": "gelu_tanh"}


def _unary(fn: str, x: Tensor, out: Tensor | None = None, **scalars: float) -> Tensor:
    require(x.is_floating_point(), f"{fn} takes floats")
    return run("unary", fn=fn, x=x, y=out, **scalars)


def _gradient(fn: str, dy: Tensor, x: Tensor, **scalars: Any) -> Tensor:
    return run("unary", backward=True, fn=fn, x=x, dy=dy, **scalars)["dx"]


for name in "silu", "mish", "hardswish", "hardsigmoid":
    kernel(name)(lambda x, out=None, fn=name: _unary(fn, x, out))
    kernel(f"{name}_backward")(lambda dy, x, fn=name: _gradient(fn, dy, x))


@kernel("gelu")
def gelu(x: Tensor, approximate: str = "none", out: Tensor | None = None) -> Tensor:
    return _unary(GELUS.get(approximate, approximate), x, out)


@kernel("gelu_backward")
def gelu_backward(dy: Tensor, x: Tensor, approximate: str = "none") -> Tensor:
    return _gradient(GELUS.get(approximate, approximate), dy, x)


@kernel("tanh")
def tanh(x: Tensor, out: Tensor | None = None) -> Tensor:
    return _unary("tanh", x if x.is_floating_point() or x.is_complex() else x.to(torch.get_default_dtype()), out)


@kernel("relu")
def relu(x: Tensor, out: Tensor | None = None) -> Tensor:
    require(x.dtype != torch.bool, "relu takes no bools")
    return compute("x < 0 ? 0 : x", x=x, out=out)


@kernel("threshold_backward")
def threshold_backward(dy: Tensor, x: Tensor, threshold: float) -> Tensor:
    return compute("x <= threshold ? 0 : dy", dy=dy, x=x, threshold=threshold)


@kernel("hardtanh")
def hardtanh(x: Tensor, low: float = -1, high: float = 1, out: Tensor | None = None) -> Tensor:
    if not x.is_floating_point():
        low, high = int(low), int(high)
    return compute("minimum(maximum(x, low), high)", x=x, low=low, high=high, out=out)


pointwise("hardtanh_backward", "self <= min_val || self >= max_val ? 0 : grad_output")
pointwise("sigmoid", "sigmoid(self)", FLOAT)
pointwise("sigmoid_backward", "grad_output * (1 - output) * output")
pointwise("tanh_backward", "grad_output * (1 - output * output)")
pointwise("leaky_relu", "self > 0 ? self : self * negative_slope")
pointwise("leaky_relu_backward", "self > 0 ? grad_output : grad_output * negative_slope")
pointwise("elu", "self > 0 ? self * scale : expm1(self * input_scale) * alpha * scale")
pointwise(
    "elu_backward",
    "slope = is_result ? self_or_result + alpha * scale : alpha * scale * exp(self_or_result * input_scale);"
    "grad_output * (self_or_result > 0 ? scale : input_scale * slope)",
)
pointwise("softplus", "self * beta > threshold ? self : log1p(exp(self * beta)) / beta")
pointwise("softplus_backward", "self * beta > threshold ? grad_output : grad_output * sigmoid(self * beta)")


def _softmax(x: Tensor, dim: int, dtype: torch.dtype, log: bool) -> Tensor:
    if not x.dim():
        return _softmax(x[None], axis_of(x, dim), dtype, log)[0]
    return run("softmax", x=x, axis=dim, log=log, dtypes={"y": dtype})


def _softmax_backward(dy: Tensor, y: Tensor, dim: int, dtype: torch.dtype, log: bool) -> Tensor:
    if not y.dim():
        return _softmax_backward(dy[None], y[None], dim, dtype, log)[0]
    return run("softmax", backward=True, x=y.shape, y=y, dy=dy, axis=dim, log=log, dtype=dtype)["dx"]


for name, log in ("softmax", False), ("log_softmax", True):
    kernel(f"_{name}")(lambda x, dim, widens, log=log: _softmax(x, dim, torch.float32 if widens else x.dtype, log))
    kernel(f"_{name}_backward_data")(lambda dy, y, dim, dtype, log=log: _softmax_backward(dy, y, dim, dtype, log))
