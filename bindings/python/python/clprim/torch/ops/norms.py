"""Batch, layer, group and RMS norm."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._toolkit import empty, kernel, require, run

Three = tuple[Tensor | None, Tensor | None, Tensor | None]


def _normalise(op: str, x: Tensor, shape: Sequence[int], **keywords: Any) -> tuple[Tensor, Tensor, Tensor]:
    """The result, and the means and inverse deviations in `shape`."""
    require(x.is_floating_point(), "a norm takes real floats")
    found = run(op, x=x, keep=True, **keywords)
    return found["y"], *found["statistics"].view(2, *shape).unbind()


def _statistics(mean: Tensor, inverse: Tensor) -> Tensor:
    """They still lie side by side, unless something has copied them since the forward pass."""
    count = mean.numel()
    is_plain = mean.dtype == inverse.dtype == torch.float32 and mean.is_contiguous() and inverse.is_contiguous()
    if is_plain and inverse.data_ptr() - mean.data_ptr() == 4 * count:
        return mean.as_strided((2, count), (count, 1))
    return torch.stack([mean.flatten(), inverse.flatten()]).float()


def _gradients(op: str, dy: Tensor, x: Tensor, weight: Tensor | None, wants: Sequence[bool], **keywords: Any) -> Three:
    wanted = [name for name, is_wanted in zip(("x", "weight", "bias"), wants, strict=False) if is_wanted]
    if not wanted:
        return None, None, None
    if "bias" in wanted:
        keywords |= {"bias": True, "dtypes": {"bias": (x if weight is None else weight).dtype}}
    if weight is None and "weight" in wanted:
        weight = x.new_ones(x.shape[1])
    found = run(op, backward=True, x=x, weight=weight, dy=dy, gradients=wanted, **keywords)
    return found.get("dx"), found.get("dweight"), found.get("dbias")


@kernel("native_batch_norm _native_batch_norm_legit")
def batch_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor | None,
    var: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
) -> tuple[Tensor, Tensor, Tensor]:
    keywords: dict[str, Any] = {"weight": weight, "bias": bias, "mean": mean, "var": var, "eps": eps}
    if not training:
        return run("batch_norm", x=x, **keywords), empty([0], x.dtype), empty([0], x.dtype)
    if mean is not None:
        keywords["momentum"] = momentum
    return _normalise("batch_norm", x, x.shape[1:2], training=True, **keywords)


kernel("_native_batch_norm_legit.no_stats")(lambda x, w, bias, *rest: batch_norm(x, w, bias, None, None, *rest))


@kernel("native_batch_norm_backward")
def batch_norm_backward(
    dy: Tensor,
    x: Tensor,
    weight: Tensor | None,
    mean: Tensor | None,
    var: Tensor | None,
    kept_mean: Tensor,
    kept_inverse: Tensor,
    training: bool,
    eps: float,
    wants: Sequence[bool],
) -> Three:
    known = {"statistics": _statistics(kept_mean, kept_inverse)} if training else {"mean": mean, "var": var}
    return _gradients("batch_norm", dy, x, weight, wants, training=training, eps=eps, **known)


def _rows(x: Tensor, normalised: Sequence[int]) -> list[int]:
    """The shape of the statistics."""
    count = len(normalised)
    require(count and list(x.shape[-count:]) == list(normalised), "normalized_shape is not the end of the shape")
    return [*x.shape[:-count], *[1] * count]


def _trailing(normalised: Sequence[int]) -> int | None:
    return len(normalised) if len(normalised) > 1 else None


@kernel("native_layer_norm")
def layer_norm(x: Tensor, shape: Sequence[int], weight: Tensor | None, bias: Tensor | None, eps: float) -> Three:
    return _normalise(
        "layer_norm", x, _rows(x, shape), weight=weight, bias=bias, eps=eps, trailing_axes=_trailing(shape)
    )


@kernel("native_layer_norm_backward")
def layer_norm_backward(
    dy: Tensor,
    x: Tensor,
    shape: Sequence[int],
    mean: Tensor,
    inverse: Tensor,
    weight: Tensor | None,
    _bias: Tensor | None,
    wants: Sequence[bool],
) -> Three:
    statistics = _statistics(mean, inverse)
    return _gradients("layer_norm", dy, x, weight, wants, statistics=statistics, trailing_axes=_trailing(shape))


@kernel("_fused_rms_norm")
def rms_norm(x: Tensor, shape: Sequence[int], weight: Tensor | None, eps: float | None) -> tuple[Tensor, Tensor]:
    eps = torch.finfo(torch.promote_types(x.dtype, torch.float32)).eps if eps is None else eps
    y, _, inverse = _normalise("rms_norm", x, _rows(x, shape), weight=weight, eps=eps, trailing_axes=_trailing(shape))
    return y, inverse


@kernel("_fused_rms_norm_backward")
def rms_norm_backward(
    dy: Tensor, x: Tensor, shape: Sequence[int], inverse: Tensor, weight: Tensor | None, wants: Sequence[bool]
) -> tuple[Tensor | None, ...]:
    statistics = _statistics(torch.zeros_like(inverse), inverse)
    return _gradients("rms_norm", dy, x, weight, wants, statistics=statistics, trailing_axes=_trailing(shape))[:2]


@kernel("native_group_norm")
def group_norm(x: Tensor, weight: Tensor | None, bias: Tensor | None, *sizes: Any) -> Three:
    batch, _channels, _pixels, groups, eps = sizes
    return _normalise("group_norm", x, [batch, groups], weight=weight, bias=bias, groups=groups, eps=eps)


@kernel("native_group_norm_backward")
def group_norm_backward(
    dy: Tensor, x: Tensor, mean: Tensor, inverse: Tensor, weight: Tensor | None, *sizes: Any
) -> Three:
    groups, wants = sizes[3:]
    return _gradients("group_norm", dy, x, weight, wants, statistics=_statistics(mean, inverse), groups=groups)
