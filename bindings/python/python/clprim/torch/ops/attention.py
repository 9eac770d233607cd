"""Fused attention. PyTorch has an operator for outside devices to fill, with a derivative, but only C++ can choose it."""

from typing import Any

import torch
from torch import Tensor

from .._registry import library
from .._toolkit import composite, empty, empty_like, next_seed, require, run

FUSED = "_scaled_dot_product_fused_attention_overrideable"


@composite("scaled_dot_product_attention")
def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None = None,
    dropout: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    require(torch._C._get_overrideable_sdp_enabled(), "sdpa_kernel asks for another backend")
    require(not torch._C._are_functorch_transforms_active(), "torch.func needs the pieces")
    require(2 <= q.dim() == k.dim() == v.dim() <= 4 and q.dtype == k.dtype == v.dtype, "the operands are not alike")
    require(q.numel() and k.numel() and v.numel() and dropout < 1, "there is nothing to attend to")
    require(enable_gqa or q.shape[:-2] == k.shape[:-2], "the heads differ")
    if mask is not None:
        require(not is_causal and mask.dtype in (torch.bool, torch.float32, q.dtype), "PyTorch refuses this mask")
        require(not (mask.requires_grad and torch.is_grad_enabled()), "the fused kernel gives the mask no gradient")
    if q.dim() < 4:
        return attention(q[None], k[None], v[None], mask, dropout, is_causal, scale=scale, enable_gqa=enable_gqa)[0]
    return getattr(torch.ops.aten, FUSED).default(q, k, v, mask, dropout, is_causal, scale=scale)[0]


def _like(x: Tensor) -> Tensor:
    """Heads are usually a view of [batch, length, heads, depth], and a result that lies so needs no copy back."""
    return empty_like(x) if x.stride(-1) == 1 else empty(x.shape, x.dtype)


def _dropping(dropout: float, seed: Tensor) -> dict[str, Any]:
    return {"dropout": dropout, "seed": int(seed)} if dropout else {}


def forward(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None = None,
    dropout: float = 0.0,
    is_causal: bool = False,
    _debug: bool = False,
    *,
    scale: float | None = None,
) -> tuple[Any, ...]:
    seed = torch.scalar_tensor(next_seed() if dropout else 0, dtype=torch.int64, device="cpu")
    y = _like(q) if q.shape[-1] == v.shape[-1] else None
    options = _dropping(dropout, seed)
    found = run("attention", q=q, k=k, v=v, mask=mask, y=y, causal=is_causal, scale=scale, keep=True, **options)
    return found["y"], found["statistics"], None, None, q.shape[2], k.shape[2], seed, seed.clone(), None


def backward(
    dy: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None,
    _wanted: list[bool],
    y: Tensor,
    statistics: Tensor,
    *rest: Any,
    scale: float | None = None,
) -> tuple[Tensor | None, ...]:
    dropout, is_causal, seed = rest[4:7]
    operands = {"q": q, "k": k, "v": v, "mask": mask, "y": y, "statistics": statistics, "dy": dy}
    gradients = {"dq": _like(q), "dk": _like(k), "dv": _like(v)}
    run("attention", backward=True, causal=is_causal, scale=scale, **operands, **gradients, **_dropping(dropout, seed))
    return *gradients.values(), None


# The CPU has neither, so a refusal goes up to `attention`, which takes PyTorch's pieces instead.
library.impl(FUSED, forward, "PrivateUse1")
library.impl(f"{FUSED}_backward", backward, "PrivateUse1")
