"""Counting into bins."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ..._toolkit import compute, kernel, require

Range = Sequence[float] | None


def tally(bins: Tensor, size: int, weights: Tensor | None = None) -> Tensor:
    """How often each of `size` bins is named, or the sum of its weights."""
    source = bins.new_ones((), dtype=torch.int64).expand(bins.shape) if weights is None else weights
    return source.new_zeros(size).index_add_(0, bins, source)


def _extent(x: Tensor) -> list[float]:
    return torch.stack([x.min(), x.max()]).tolist()


def _widened(low: float, high: float, margin: float) -> tuple[float, float]:
    require(math.isfinite(low) and math.isfinite(high) and low <= high, "the range is not finite, or is reversed")
    return (low - margin, high + margin) if low == high else (low, high)


@kernel("bincount")
def bincount(x: Tensor, weights: Tensor | None = None, least_size: int = 0) -> Tensor:
    require(x.dim() == 1 and not x.is_floating_point() and x.dtype != torch.bool, "bincount takes an integer vector")
    require(least_size >= 0 and (weights is None or weights.shape == x.shape), "the weights or the size do not fit")
    if not x.numel():
        return x.new_zeros(least_size, dtype=torch.int64)
    low, high = _extent(x)
    require(low >= 0, "a value is negative")
    if weights is not None and weights.dtype != torch.float32:
        weights = weights.double()
    return tally(x.long(), max(int(high) + 1, least_size), weights)


@kernel("histc")
def histc(x: Tensor, bins: int = 100, low: float = 0, high: float = 0) -> Tensor:
    """Takes integers too, as CUDA's does: mixtures of experts count their tokens with it."""
    require(bins > 0, "there must be a bin")
    if low == high and x.numel():
        low, high = _extent(x)
    low, high = _widened(low, high, 1)
    # What is out of range goes to a spare bin.
    text = "x >= low && x <= high ? min(i64((x - low) * i64(bins) / (high - low)), i64(bins) - 1) : i64(bins)"
    found = compute(text, x=x.reshape(-1), low=low, high=high, bins=bins, dtype=torch.int64)
    return tally(found, bins + 1)[:bins].to(x.dtype)


@kernel("_histogramdd_bin_edges")
def even_edges(points: Tensor, bins: Sequence[int], range: Range = None, **_: object) -> list[Tensor]:
    require(points.dim() > 1 and points.is_floating_point(), "the points must be rows of floats")
    require(len(bins) == points.shape[-1] and all(count > 0 for count in bins), "each coordinate needs bins")
    require(range is None or len(range) == 2 * len(bins), "each coordinate needs a range")
    edges = []
    for axis, (values, count) in enumerate(zip(points.unbind(-1), bins, strict=True)):
        low, high = range[2 * axis : 2 * axis + 2] if range else _extent(values) if values.numel() else (0, 1)
        edges.append(torch.linspace(*_widened(low, high, 0.5), count + 1, dtype=points.dtype, device=points.device))
    return edges


@kernel("_histogramdd_from_bin_tensors")
def count_between(
    points: Tensor, edges: Sequence[Tensor], weight: Tensor | None = None, density: bool = False
) -> Tensor:
    require(points.dim() > 1 and points.is_floating_point(), "the points must be rows of floats")
    require(len(edges) == points.shape[-1] > 0, "each coordinate needs edges")
    require(all(one.dim() == 1 and len(one) > 1 and one.dtype == points.dtype for one in edges), "edges do not fit")
    require(weight is None or (weight.dtype, weight.numel()) == (points.dtype, points[..., 0].numel()), "bad weights")
    shape = [len(one) - 1 for one in edges]
    rows, spare = points.reshape(-1, len(edges)), math.prod(shape)
    cells = rows.new_zeros(len(rows), dtype=torch.int64)
    for values, one in zip(rows.unbind(1), edges, strict=True):
        is_inside = (values >= one[0]) & (values <= one[-1])
        bins = torch.searchsorted(one[1:-1], values, right=True)
        text = "is_inside ? min(cells * count + bins, spare) : spare"
        cells = compute(text, is_inside=is_inside, cells=cells, count=len(one) - 1, bins=bins, spare=spare)
    counts = (
        tally(cells, spare + 1, None if weight is None else weight.reshape(-1))[:spare].to(points.dtype).view(shape)
    )
    if density:
        counts = counts / counts.sum()
        for axis, one in enumerate(edges):
            counts = counts / one.diff().view(-1, *[1] * (len(edges) - axis - 1))
    return counts


@kernel("_histogramdd_from_bin_cts")
def count_evenly(
    points: Tensor, bins: Sequence[int], range: Range = None, weight: Tensor | None = None, density: bool = False
) -> Tensor:
    return count_between(points, even_edges(points, bins, range), weight, density)


@kernel("histogram.bin_ct histogram.bins_tensor")
def histogram(
    x: Tensor, bins: int | Tensor = 100, range: Range = None, weight: Tensor | None = None, density: bool = False
) -> tuple[Tensor, Tensor]:
    points = x.reshape(x.numel(), 1)
    edges = [bins.clone()] if isinstance(bins, Tensor) else even_edges(points, [bins], range)
    return count_between(points, edges, weight, density), edges[0]
