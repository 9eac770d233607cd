"""Matrix products and convolutions."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._packing import with_packed_weights
from .._toolkit import kernel, require, run


def _alike(*tensors: Tensor | None) -> None:
    dtypes = {x.dtype for x in tensors if x is not None}
    require(len(dtypes) == 1 and dtypes.pop().is_floating_point, "a product takes real floats of one dtype")


def _product(rank: int, a: Tensor, b: Tensor, c: Tensor | None = None, beta: float = 1, alpha: float = 1) -> Tensor:
    require(a.dim() == b.dim() == rank and a.shape[:-2] == b.shape[:-2], "the factors' batches differ")
    _alike(a, b, c)
    is_linear = c is None or (beta == alpha == 1 and c.shape == b.shape[-1:])
    if is_linear and rank == 2 and (y := with_packed_weights(a, b, c)) is not None:
        return y
    if c is None:
        return run("gemm", a=a, b=b)
    if beta == 1 and c.shape == b.shape[-1:]:
        return run("gemm", a=a, b=b, bias=c, alpha=alpha)
    return run("gemm", a=a, b=b, c=c.expand(*a.shape[:-1], b.shape[-1]), alpha=alpha, beta=beta)


kernel("mm")(lambda a, b: _product(2, a, b))
kernel("bmm")(lambda a, b: _product(3, a, b))
kernel("addmm")(lambda c, a, b, beta=1, alpha=1: _product(2, a, b, c, beta, alpha))
kernel("baddbmm")(lambda c, a, b, beta=1, alpha=1: _product(3, a, b, c, beta, alpha))
kernel("mv")(lambda a, b: _product(2, a, b[..., None])[:, 0])
kernel("addmv")(lambda c, a, b, beta=1, alpha=1: _product(2, a, b[..., None], c[..., None], beta, alpha)[:, 0])
kernel("dot vdot")(lambda a, b: _product(2, a[None], b[..., None])[0, 0])


def _geometry(
    x: Tensor,
    w: Tensor,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
) -> tuple[str, dict[str, Any]]:
    per_axis = {"stride": stride, "padding": padding, "dilation": dilation}
    if transposed:
        per_axis["output_padding"] = output_padding
    options: dict[str, Any] = {name: sizes[0] if len(sizes) == 1 else sizes for name, sizes in per_axis.items()}
    if w.dim() == 4 and not w.is_contiguous() and w.is_contiguous(memory_format=torch.channels_last):
        options["layout"] = "channels_last"
    return "conv_transpose" if transposed else "conv", options | {"x": x, "w": w, "groups": groups}


@kernel("convolution _convolution")
def convolution(x: Tensor, w: Tensor, bias: Tensor | None, *settings: Any) -> Tensor:
    _alike(x, w, bias)
    op, keywords = _geometry(x, w, *settings[:6])
    return run(op, bias=bias, **keywords)


@kernel("convolution_backward")
def convolution_backward(dy: Tensor, x: Tensor, w: Tensor, _bias: Any, *settings: Any) -> tuple[Tensor | None, ...]:
    _alike(dy, x, w)
    op, keywords = _geometry(x, w, *settings[:6])
    wanted = [name for name, is_wanted in zip(("x", "w", "bias"), settings[6], strict=True) if is_wanted]
    found = run(op, backward=True, dy=dy, bias="bias" in wanted, gradients=wanted, **keywords) if wanted else {}
    return found.get("dx"), found.get("dw"), found.get("dbias")
