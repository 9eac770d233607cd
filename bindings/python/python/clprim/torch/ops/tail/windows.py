"""Sliding windows, shuffles of pixels, and the rarer kinds of pooling."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..._registry import overload
from ..._toolkit import axis_of, compute, decompose, kernel, require

Sizes = Sequence[int]

decompose("pixel_shuffle pixel_unshuffle channel_shuffle")


@kernel("narrow_copy")
def narrow_copy(x: Tensor, dim: int, start: int, length: int) -> Tensor:
    return x.narrow(dim, start, length).clone(memory_format=torch.contiguous_format)


@kernel("unfold_backward")
def unfold_backward(dy: Tensor, shape: Sizes, dim: int, size: int, step: int) -> Tensor:
    dx = dy.new_zeros(shape)
    if not shape:
        return dy.sum()
    axis = axis_of(dx, dim)
    positions = torch.arange(shape[axis], device=dy.device).unfold(0, size, step).reshape(-1)
    return dx.index_add_(axis, positions, dy.movedim(-1, axis + 1).flatten(axis, axis + 1))


@kernel("im2col")
def im2col(x: Tensor, size: Sizes, dilation: Sizes, padding: Sizes, stride: Sizes) -> Tensor:
    require(x.dim() in (3, 4) and x.shape[-3:].numel(), "im2col takes images")
    require({len(size), len(dilation), len(padding), len(stride)} == {2}, "the window needs two axes")
    require(min(*size, *dilation, *stride) > 0 and min(padding) >= 0, "the window is empty")
    y = torch.nn.functional.pad(x, (padding[1], padding[1], padding[0], padding[0])) if any(padding) else x
    for axis in range(2):
        reach = dilation[axis] * (size[axis] - 1) + 1
        require(reach <= y.shape[-2], "the window is larger than the image")
        # The window's axis goes last, which leaves the image's next axis second from last.
        y = y.unfold(-2, reach, stride[axis])[..., :: dilation[axis]]
    y = y.movedim((-2, -1), (-4, -3)).clone(memory_format=torch.contiguous_format)
    return y.flatten(-2).flatten(-4, -2)


@kernel("col2im")
def col2im(columns: Tensor, image: Sizes, *window: Sizes) -> Tensor:
    require(columns.dim() in (2, 3) and len(image) == 2, "col2im takes columns, and a height and a width")
    # Each pixel's number, from 1, goes through im2col. Padding gives 0, which names a spare pixel.
    numbers = im2col(torch.arange(1, math.prod(image) + 1, device=columns.device).view(1, *image), *window)
    channels, extra = divmod(columns.shape[-2], len(numbers))
    require(channels and not extra and columns.shape[-1] == numbers.shape[1], "the columns do not fit the image")
    source = columns.reshape(*columns.shape[:-2], channels, numbers.numel())
    y = source.new_zeros(*source.shape[:-1], math.prod(image) + 1).index_add_(-1, numbers.view(-1), source)
    return y[..., 1:].contiguous().unflatten(-1, image)


def _placed(values: Tensor, indices: Tensor, image: Sizes, combine: Any) -> Tensor:
    """Images of zeros, with `values` at the places that a max pool's `indices` name."""
    rank = len(image)
    require(values.shape == indices.shape and values.dim() in (rank + 1, rank + 2), "the indices do not fit")
    require(indices.dtype == torch.int64 and min(image) >= 0, "the indices must be i64, and no size negative")
    y = values.new_zeros(*values.shape[:-rank], math.prod(image))
    return combine(y, -1, indices.flatten(-rank), values.flatten(-rank)).unflatten(-1, image)


kernel("max_unpool2d max_unpool3d")(lambda x, indices, image, *_: _placed(x, indices, image, Tensor.scatter_))


@kernel("fractional_max_pool2d_backward fractional_max_pool3d_backward")
def fractional_max_pool_backward(dy: Tensor, x: Tensor, size: Sizes, _pooled: Sizes, indices: Tensor) -> Tensor:
    return _placed(dy, indices, x.shape[-len(size) :], Tensor.scatter_add_)


@kernel("fractional_max_pool2d fractional_max_pool3d")
def fractional_max_pool(x: Tensor, size: Sizes, pooled: Sizes, samples: Tensor) -> tuple[Tensor, Tensor]:
    """Pools every window, and keeps those that the random samples choose."""
    rank = len(size)
    require(len(pooled) == rank and x.dim() in (rank + 1, rank + 2), "it takes images")
    planes, room = x.shape[:-rank], [length - one for length, one in zip(x.shape[-rank:], size, strict=True)]
    require(all(0 < count <= last + 1 for count, last in zip(pooled, room, strict=True)), "the windows do not fit")
    require(samples.shape == (math.prod(planes[:-1]), planes[-1], rank), "each plane needs a sample for each axis")
    if not x.numel():
        return x.new_empty(*planes, *pooled), x.new_empty(*planes, *pooled, dtype=torch.int64)
    # With two axes, PyTorch lists the width's sample first.
    samples = (samples.flip(-1) if rank == 2 else samples).reshape(-1, rank, 1)
    chosen = x.new_zeros((len(samples), 1), dtype=torch.int64)
    for u, count, last in zip(samples.unbind(1), pooled, room, strict=True):
        text = "index(1) == count - 1 ? last : trunc((index(1) + u) * step) - trunc(u * step)"
        starts = compute(
            text, u=u, count=count, last=last, step=last / max(count - 1, 1), shape=[count], dtype=torch.int64
        )
        chosen = (chosen[:, :, None] * (last + 1) + starts[:, None]).flatten(1)
    y, indices = overload(f"max_pool{rank}d_with_indices")(x, size, [1] * rank)
    y, indices = (every.reshape(len(chosen), -1).gather(1, chosen).view(*planes, *pooled) for every in (y, indices))
    return y, indices


def _register_divided_average(rank: int) -> None:
    """With `divisor_override`: the usual average, times the count that it was divided by, over the divisor."""

    def rescaled(y: Tensor, x: Tensor, size: Sizes, stride: Sizes, padding: Sizes, divisor: int) -> Tensor:
        size, stride, padding = (list(one) * (rank // len(one)) for one in (size, stride or size, padding))
        for axis in range(-rank, 0):
            ends = x.shape[axis] + 2 * padding[axis] - stride[axis] * torch.arange(y.shape[axis], device=y.device)
            y = y * ends.clamp_max(size[axis]).view(-1, *[1] * (-1 - axis))
        return y / divisor

    @kernel(f"avg_pool{rank}d")
    def average(x: Tensor, *window: Any) -> Tensor:
        require(len(window) == 6 and window[5] and x.is_floating_point(), "there is no divisor")
        y = overload(f"avg_pool{rank}d")(x, *window[:4])
        return rescaled(y, x, window[0], window[1], window[2], window[5])

    @kernel(f"avg_pool{rank}d_backward")
    def average_backward(dy: Tensor, x: Tensor, *window: Any) -> Tensor:
        require(window[5], "there is no divisor")
        dy = rescaled(dy, x, window[0], window[1], window[2], window[5])
        return overload(f"avg_pool{rank}d_backward")(dy, x, *window[:4], True, None)


_register_divided_average(2)
_register_divided_average(3)
