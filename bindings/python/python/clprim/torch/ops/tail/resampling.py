"""Sampling by a grid, and resizing with antialiasing."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from ..._toolkit import compute, kernel, require, run

Sizes = Sequence[int]

MODES = ["bilinear", "nearest", "bicubic"]
PADDINGS = ["zeros", "border", "reflection"]
# Each filter's radius, and its weight at the distance `t`.
FILTERS = {
    "bilinear": (1, "fmax(1 - t, 0)"),
    "bicubic": (2, "t < 1 ? (1.5 * t - 2.5) * t * t + 1 : t < 2 ? ((2.5 - 0.5 * t) * t - 4) * t + 2 : 0"),
    "lanczos": (3, "t < 1e-6 ? 1 : t < 3 ? 3 * sin(M_PI * t) * sin(M_PI * t / 3) / (M_PI * M_PI * t * t) : 0"),
}


def _grid_options(mode: int, padding: int, aligns: bool) -> dict[str, Any]:
    return {"mode": MODES[mode], "padding": PADDINGS[padding], "align_corners": aligns}


@kernel("grid_sampler_2d grid_sampler_3d")
def grid_sample(x: Tensor, grid: Tensor, *options: Any) -> Tensor:
    return run("grid_sample", x=x, grid=grid, **_grid_options(*options))


@kernel("grid_sampler_2d_backward grid_sampler_3d_backward")
def grid_sample_backward(dy: Tensor, x: Tensor, grid: Tensor, *options: Any) -> tuple[Tensor | None, Tensor]:
    *choices, (wants_dx, _) = options
    wanted = ["x", "grid"] if wants_dx else ["grid"]
    found = run("grid_sample", backward=True, x=x, grid=grid, dy=dy, gradients=wanted, **_grid_options(*choices))
    return found.get("dx"), found["dgrid"]


def _taps(name: str, old: int, new: int, step: float, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """The pixels that each new one is made from, and their weights. Both are [new, taps]."""
    radius, weight = FILTERS[name]
    stretch = max(step, 1.0)
    pixels, weights = compute(
        "centre = step * (index(0) + 0.5); pixel = max(i64(centre - reach + 0.5), 0) + index(1);"
        f"t = fabs(pixel - centre + 0.5) / stretch; min(pixel, i64(old) - 1); pixel < old ? ({weight}) : 0",
        step=step,
        stretch=stretch,
        reach=radius * stretch,
        old=old,
        shape=[new, 2 * math.ceil(radius * stretch) + 1],
        dtype=(torch.int64, torch.promote_types(dtype, torch.float32)),
    )
    return pixels, compute("total == 0 ? 0 : w / total", w=weights, total=weights.sum(1, keepdim=True))


def _passes(
    name: str, like: Tensor, shape: Sizes, size: Sizes, aligns: bool, *scales: float | None
) -> Iterator[tuple[int, Tensor, Tensor]]:
    """Each axis that changes size, with its taps."""
    require(like.is_floating_point() and len(shape) == 4 and len(size) == 2, "it takes images of floats")
    require(min(*shape[1:], *size) > 0, "an image is empty")
    for axis, scale in zip((2, 3), (*scales, None, None), strict=False):
        old, new = shape[axis], size[axis - 2]
        if old != new:
            between_corners = (old - 1) / (new - 1) if new > 1 else 0.0
            step = between_corners if aligns else 1 / scale if scale else old / new
            yield axis, *_taps(name, old, new, step, like.dtype)


def _register_antialiased(name: str) -> None:
    @kernel(f"_upsample_{name}2d_aa")
    def resize(x: Tensor, size: Sizes, *options: Any) -> Tensor:
        y = x
        for axis, pixels, weights in _passes(name, x, x.shape, size, *options):
            taken = y.movedim(axis, -1)[..., pixels]
            y = compute("w == 0 ? 0 : w * x", x=taken, w=weights, reduce="sum", axes=[-1])[..., 0].movedim(-1, axis)
        return x.new_empty(y.shape).copy_(y)

    @kernel(f"_upsample_{name}2d_aa_backward")
    def resize_backward(dy: Tensor, size: Sizes, shape: Sizes, *options: Any) -> Tensor:
        dx = dy
        for axis, pixels, weights in _passes(name, dy, shape, size, *options):
            shares = (dx.movedim(axis, -1)[..., None] * weights).flatten(-2)
            sums = shares.new_zeros(*shares.shape[:-1], shape[axis])
            dx = sums.index_add_(-1, pixels.reshape(-1), shares).movedim(-1, axis)
        return dy.new_empty(shape).copy_(dx)


for _name in FILTERS:
    # Older versions of PyTorch have no Lanczos filter.
    if _name != "lanczos" or hasattr(torch.ops.aten, "_upsample_lanczos2d_aa"):
        _register_antialiased(_name)
