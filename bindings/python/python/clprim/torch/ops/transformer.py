"""The operators that `nn.MultiheadAttention` and `nn.TransformerEncoder` call in inference."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .._registry import library
from .._toolkit import kernel

KEY_PADDING = 1


@kernel("_native_multi_head_attention")
def multi_head_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    _width: int,
    heads: int,
    in_weight: Tensor,
    in_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    averages: bool = True,
    mask_type: int | None = None,
) -> tuple[Tensor, Tensor | None]:
    projections = zip((q, k, v), in_weight.chunk(3), in_bias.chunk(3), strict=True)
    q, k, v = (F.linear(*operands).unflatten(-1, (heads, -1)).transpose(1, 2) for operands in projections)
    if mask is not None:
        mask = mask[:, None, None] if mask_type == KEY_PADDING else mask
        mask = torch.where(mask, -torch.inf, q.new_zeros(())) if mask.dtype == torch.bool else mask.to(q.dtype)
    if need_weights:
        scores = q @ k.mT * q.shape[-1] ** -0.5
        weights = (scores if mask is None else scores + mask).softmax(-1)
        y, weights = weights @ v, weights.mean(1) if averages else weights
    else:
        y, weights = F.scaled_dot_product_attention(q, k, v, mask), None
    return F.linear(y.transpose(1, 2).flatten(2), out_weight, out_bias), weights


@kernel("_transformer_encoder_layer_fwd")
def encoder_layer(x: Tensor, width: int, heads: int, *rest: Any) -> Tensor:
    projections, (uses_gelu, norm_first, eps), norms, layers = rest[:4], rest[4:7], rest[7:11], rest[11:15]
    mask, mask_type = (*rest[15:], None, None)[:2]

    def attend(x: Tensor) -> Tensor:
        in_weight, in_bias, out_weight, out_bias = projections
        options: dict[str, Any] = {"mask": mask, "need_weights": False, "mask_type": mask_type}
        return multi_head_attention(x, x, x, width, heads, in_weight, in_bias, out_weight, out_bias, **options)[0]

    def feed_forward(x: Tensor) -> Tensor:
        return F.linear((F.gelu if uses_gelu else F.relu)(F.linear(x, *layers[:2])), *layers[2:])

    for block, norm in (attend, norms[:2]), (feed_forward, norms[2:]):
        if norm_first:
            x = x + block(F.layer_norm(x, [width], *norm, eps))
        else:
            x = F.layer_norm(x + block(x), [width], *norm, eps)
    return x


# PyTorch avoids these two only under CUDA's autocast. Under ours, each of their pieces gets its own casts.
library.impl("_native_multi_head_attention", multi_head_attention, "AutocastPrivateUse1")
library.impl("_transformer_encoder_layer_fwd", encoder_layer, "AutocastPrivateUse1")

# The device has no nested tensors, and this answer keeps the encoder from making one.
kernel("_nested_tensor_from_mask_left_aligned")(lambda x, mask: False)
