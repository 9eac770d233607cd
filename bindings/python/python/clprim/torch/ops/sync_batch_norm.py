"""The steps of `nn.SyncBatchNorm`, between which PyTorch exchanges each channel's statistics with other processes."""

from typing import Any

import torch
from torch import Tensor

from .._registry import library
from .._toolkit import compute


def _by_channel(x: Tensor, **vectors: Tensor | None) -> dict[str, Any]:
    """Operands that broadcast against `x`."""
    return {name: None if v is None else v.reshape(-1, *[1] * (x.dim() - 2)) for name, v in vectors.items()}


def _channel_sums(text: str, x: Tensor, **operands: Any) -> Tensor:
    wide = torch.promote_types(x.dtype, torch.float32)
    return compute(text, x=x, reduce="sum", axes=[0, *range(2, x.dim())], dtype=wide, **operands).flatten()


def statistics(x: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    """This process's means and inverse deviations."""
    count = x.numel() // x.shape[1]
    mean = _channel_sums("x", x) / count
    squares = _channel_sums("(x - mean) * (x - mean)", x, **_by_channel(x, mean=mean))
    return mean, (squares / count + eps).rsqrt()


def joined_statistics(
    _x: Tensor,
    means: Tensor,
    inverses: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    momentum: float,
    eps: float,
    counts: Tensor,
) -> tuple[Tensor, Tensor]:
    """`means` and `inverses` have a row for each process."""
    counts = counts.to(means.dtype)[:, None]
    total = counts.sum(0)
    mean = (means * counts).sum(0) / total
    text = "count * (1 / (inverse * inverse) - eps + (own - mean) * (own - mean))"
    squares = compute(text, count=counts, inverse=inverses, eps=eps, own=means, mean=mean).sum(0)
    for running, new in (running_mean, mean), (running_var, squares / (total - 1)):
        if running is not None:
            running.lerp_(new.to(running.dtype), momentum)
    return mean, (squares / total + eps).rsqrt()


def normalised(x: Tensor, w: Tensor | None, bias: Tensor | None, mean: Tensor, inverse: Tensor, _eps: float) -> Tensor:
    text = "(x - mean) * scale" if bias is None else "(x - mean) * scale + bias"
    scale = inverse if w is None else inverse * w
    return compute(text, x=x, dtype=x.dtype, **_by_channel(x, mean=mean, scale=scale, bias=bias))


def gradient_sums(dy: Tensor, x: Tensor, mean: Tensor, inverse: Tensor, w: Tensor | None, *_: bool) -> Any:
    """The sums of `dy` and of `dy * (x - mean)`, then the gradients of the weight and the bias."""
    plain, centred = _channel_sums("x", dy), _channel_sums("dy * (x - mean)", x, dy=dy, **_by_channel(x, mean=mean))
    if w is None:
        return plain, centred, None, None
    return plain, centred, (centred * inverse).to(w.dtype), plain.to(w.dtype, copy=True)


def gradient(
    dy: Tensor,
    x: Tensor,
    mean: Tensor,
    inverse: Tensor,
    w: Tensor | None,
    plain: Tensor,
    centred: Tensor,
    counts: Tensor,
) -> Tensor:
    scale = inverse if w is None else inverse * w
    vectors = _by_channel(x, mean=mean, inverse=inverse, scale=scale, plain=plain, centred=centred)
    text = "scale * (dy - (plain + (x - mean) * inverse * inverse * centred) / total)"
    return compute(text, dy=dy, x=x, total=counts.sum(), dtype=x.dtype, **vectors)


# The CPU has none of these to fall back on.
library.impl("batch_norm_stats", statistics, "PrivateUse1")
library.impl("batch_norm_gather_stats_with_counts", joined_statistics, "PrivateUse1")
library.impl("batch_norm_elemt", normalised, "PrivateUse1")
library.impl("batch_norm_backward_reduce", gradient_sums, "PrivateUse1")
library.impl("batch_norm_backward_elemt", gradient, "PrivateUse1")
