"""Bags of embeddings, and weights whose norms are limited or learnt."""

from typing import Any

import torch
from torch import Tensor

from ..._toolkit import axis_of, compute, kernel, require
from .histograms import tally

SUM, MEAN, MAX = range(3)


@kernel("_embedding_bag _embedding_bag_forward_only")
def embedding_bag(
    w: Tensor,
    indices: Tensor,
    offsets: Tensor,
    _by_frequency: bool = False,
    mode: int = SUM,
    _sparse: bool = False,
    factors: Tensor | None = None,
    has_last_offset: bool = False,
    padding: int = -1,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The bags, each index's bag, the bags' sizes, and the rows that gave the maxima. Padding goes to a spare bag."""
    count = len(offsets) - has_last_offset
    require(w.dim() == 2 and indices.dim() == offsets.dim() == 1 and count >= 0, "the ranks do not fit")
    require(factors is None or (mode == SUM and factors.shape == indices.shape), "only a sum takes weights")
    starts = offsets.tolist()
    require(not starts or (starts[0] == 0 and starts[-1] <= len(indices)), "the offsets are out of range")
    indices, positions = indices.long(), torch.arange(len(indices), device=w.device)
    bags = torch.searchsorted(offsets[1:count], positions, right=True).masked_fill_(indices == padding, count)
    sizes, rows = tally(bags, count + 1), w.index_select(0, indices)
    y = w.new_zeros(count + 1, w.shape[1])
    if mode != MAX:
        y.index_add_(0, bags, rows if factors is None else rows * factors[:, None])
        y = y / sizes.clamp_min(1)[:, None] if mode == MEAN else y
        return y[:count].clone(), bags, sizes[:count], indices.new_empty(0)
    spread = bags[:, None].expand(rows.shape)
    y.scatter_reduce_(0, spread, rows, "amax", include_self=False)
    candidates = positions[:, None].masked_fill(rows < y[bags], len(indices))
    first = indices.new_full(y.shape, len(indices)).scatter_reduce_(0, spread, candidates, "amin")
    return y[:count].clone(), bags, sizes[:count], torch.nn.functional.pad(indices, (0, 1))[first[:count]]


def _for_each_index(dy: Tensor, bags: Tensor) -> Tensor:
    """The spare bag has no gradient."""
    return torch.nn.functional.pad(dy, (0, 0, 0, 1))[bags]


@kernel("_embedding_bag_backward")
def embedding_bag_backward(
    dy: Tensor,
    indices: Tensor,
    _offsets: Tensor,
    bags: Tensor,
    sizes: Tensor,
    winners: Tensor,
    rows: int,
    by_frequency: bool,
    mode: int,
    sparse: bool,
    factors: Tensor | None,
    _padding: int = -1,
) -> Tensor:
    if sparse:
        raise NotImplementedError("ocl has no sparse tensors: make the EmbeddingBag with sparse=False")
    if mode == MAX:
        return dy.new_zeros(rows, dy.shape[1]).scatter_add_(0, winners, dy.masked_fill(sizes[:, None] == 0, 0))
    shares = _for_each_index(dy / sizes.clamp_min(1)[:, None] if mode == MEAN else dy, bags)
    shares = shares if factors is None else shares * factors[:, None]
    return torch.ops.aten.embedding_dense_backward(shares, indices, rows, -1, by_frequency)


@kernel("_embedding_bag_per_sample_weights_backward")
def factors_backward(dy: Tensor, w: Tensor, indices: Tensor, _offsets: Tensor, bags: Tensor, *_: Any) -> Tensor:
    return (_for_each_index(dy, bags) * w[indices]).sum(1)


@kernel("embedding_renorm_")
def embedding_renorm_(w: Tensor, indices: Tensor, most: float, order: float) -> Tensor:
    require(w.dim() == 2, "the weights must be a matrix")
    rows = w[indices.reshape(-1)]
    norm = torch.linalg.vector_norm(rows, order, 1, keepdim=True)
    w[indices.reshape(-1)] = compute("norm > most ? x * (most / (norm + 1e-7)) : x", x=rows, norm=norm, most=most)
    return w


def _dot(a: Tensor, b: Tensor, dim: int) -> Tensor:
    """Over every axis but `dim`, and in at least f32."""
    axes = [axis for axis in range(a.dim()) if axis != axis_of(a, dim)]
    return compute("a * b", a=a, b=b, reduce="sum", axes=axes, dtype=torch.promote_types(a.dtype, torch.float32))


@kernel("_weight_norm_interface")
def weight_norm(v: Tensor, g: Tensor, dim: int = 0) -> tuple[Tensor, Tensor]:
    norm = _dot(v, v, dim).sqrt()
    return compute("v * (g / norm)", v=v, g=g.reshape(norm.shape), norm=norm, dtype=v.dtype), norm.view(g.shape)


@kernel("_weight_norm_interface_backward")
def weight_norm_backward(dw: Tensor, v: Tensor, g: Tensor, norm: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    dot = _dot(dw, v, dim)
    norm = norm.reshape(dot.shape)
    text = "g / norm * (dw - v * dot / (norm * norm))"
    dv = compute(text, dw=dw, v=v, g=g.reshape(dot.shape), norm=norm, dot=dot, dtype=v.dtype)
    return dv, (dot / norm).to(g.dtype).view(g.shape)
