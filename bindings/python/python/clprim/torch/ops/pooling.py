"""Pooling, padding and resizing, in one to three spatial axes."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._toolkit import kernel, require, run

Sizes = Sequence[int]


def _spatial(op: str, rank: int, **keywords: Any) -> Any:
    """Runs `op` on images that may lack their batch axis. A backward pass gives `dx`."""
    tensors = {name: value for name, value in keywords.items() if isinstance(value, Tensor)}
    first = next(iter(tensors.values()))
    require(first.dim() in (rank + 1, rank + 2) and not first.is_complex(), f"{op} takes real images")
    is_single = first.dim() == rank + 1
    if is_single:
        keywords |= {name: value[None] for name, value in tensors.items()}
    found = run(op, backward="dy" in tensors, **keywords)
    results = [found[name] for name in ("y", "indices", "dx") if name in found] if isinstance(found, dict) else [found]
    results = [result[0] for result in results] if is_single else results
    return results[0] if len(results) == 1 else tuple(results)


def _per_axis(**fields: Sizes) -> dict[str, Any]:
    """An empty list leaves the default, and a list of one holds for every axis."""
    return {name: sizes[0] if len(sizes) == 1 else sizes for name, sizes in fields.items() if sizes}


def _max_window(
    size: Sizes, stride: Sizes = (), padding: Sizes = (), dilation: Sizes = (), ceil_mode: bool = False
) -> dict[str, Any]:
    return _per_axis(kernel=size, stride=stride, padding=padding, dilation=dilation) | {"ceil_mode": ceil_mode}


def _average_window(
    size: Sizes,
    stride: Sizes = (),
    padding: Sizes = (),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor: int | None = None,
) -> dict[str, Any]:
    require(divisor is None, "the kernel takes no divisor_override")
    flags = {"ceil_mode": ceil_mode, "count_include_pad": count_include_pad}
    return _per_axis(kernel=size, stride=stride, padding=padding) | flags


def _register_pools(rank: int) -> None:
    kept: dict[str, Any] = {"keep": True, "dtypes": {"indices": torch.int64}}

    @kernel(f"max_pool{rank}d_with_indices")
    def max_pool(x: Tensor, *window: Any) -> Any:
        return _spatial("max_pool", rank, x=x, **kept, **_max_window(*window))

    @kernel(f"max_pool{rank}d_with_indices_backward")
    def max_pool_backward(dy: Tensor, x: Tensor, *window: Any) -> Any:
        return _spatial("max_pool", rank, x=x, dy=dy, indices=window[-1], **_max_window(*window[:-1]))

    @kernel(f"avg_pool{rank}d")
    def avg_pool(x: Tensor, *window: Any) -> Any:
        return _spatial("avg_pool", rank, x=x, **_average_window(*window))

    @kernel(f"avg_pool{rank}d_backward")
    def avg_pool_backward(dy: Tensor, x: Tensor, *window: Any) -> Any:
        return _spatial("avg_pool", rank, x=x, dy=dy, **_average_window(*window))

    @kernel(f"_adaptive_avg_pool{rank}d")
    def adaptive_avg_pool(x: Tensor, size: Sizes) -> Any:
        return _spatial("adaptive_avg_pool", rank, x=x, size=size)

    @kernel(f"_adaptive_avg_pool{rank}d_backward")
    def adaptive_avg_pool_backward(dy: Tensor, x: Tensor) -> Any:
        return _spatial("adaptive_avg_pool", rank, x=x, dy=dy, size=dy.shape[-rank:])

    @kernel(f"adaptive_max_pool{rank}d")
    def adaptive_max_pool(x: Tensor, size: Sizes) -> Any:
        return _spatial("adaptive_max_pool", rank, x=x, size=size, **kept)

    @kernel(f"adaptive_max_pool{rank}d_backward")
    def adaptive_max_pool_backward(dy: Tensor, x: Tensor, indices: Tensor) -> Any:
        return _spatial("adaptive_max_pool", rank, x=x, dy=dy, indices=indices, size=dy.shape[-rank:])


_register_pools(2)
_register_pools(3)


def _sides(padding: Sizes) -> list[Sizes]:
    """PyTorch lists the last axis first."""
    require(len(padding) % 2 == 0, "the padding must come in pairs")
    return [padding[start : start + 2] for start in reversed(range(0, len(padding), 2))]


@kernel("constant_pad_nd")
def constant_pad(x: Tensor, padding: Sizes, value: float = 0) -> Tensor:
    require(not x.is_complex() and (x.is_floating_point() or abs(value) <= 2**24), "the value would be rounded")
    return run("pad", x=x, padding=_sides(padding), value=float(value)) if padding else x.clone()


def _register_padding(name: str, mode: str, rank: int) -> None:
    kernel(f"{name}_pad{rank}d")(lambda x, sides: _spatial("pad", rank, x=x, padding=_sides(sides), mode=mode))
    kernel(f"{name}_pad{rank}d_backward")(
        lambda dy, x, sides: _spatial("pad", rank, x=x, dy=dy, padding=_sides(sides), mode=mode)
    )


def _register_resize(name: str, **fixed: str) -> None:
    def options(shape: Sizes, size: Sizes, rest: tuple[Any, ...]) -> dict[str, Any]:
        aligns, scales = (False, rest) if fixed["mode"] == "nearest" else (rest[0], rest[1:])
        if aligns or not any(scales):
            return fixed | {"size": size, "align_corners": aligns}
        ratios = [new / old for new, old in zip(size, shape[2:], strict=True)]
        scales += (None,) * (len(size) - len(scales))
        return fixed | {"size": size, "scale": [scale or ratio for scale, ratio in zip(scales, ratios, strict=True)]}

    @kernel(name)
    def resize(x: Tensor, size: Sizes, *rest: Any) -> Tensor:
        return _spatial("interpolate", len(size), x=x, **options(x.shape, size, rest))

    @kernel(f"{name}_backward")
    def resize_backward(dy: Tensor, size: Sizes, shape: Sizes, *rest: Any) -> Tensor:
        return _spatial("interpolate", len(size), x=shape, dy=dy, **options(shape, size, rest))


for rank, linear in enumerate(["linear", "bilinear", "trilinear"], 1):
    _register_padding("reflection", "reflect", rank)
    _register_padding("replication", "replicate", rank)
    _register_resize(f"upsample_{linear}{rank}d", mode="bilinear")
    _register_resize(f"upsample_nearest{rank}d", mode="nearest", rounding="pytorch")
    _register_resize(
        f"_upsample_nearest_exact{rank}d", mode="nearest", coordinates="half_pixel", rounding="round_prefer_ceil"
    )
_register_resize("upsample_bicubic2d", mode="bicubic")
