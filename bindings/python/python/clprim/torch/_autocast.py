"""`torch.autocast("ocl")`, with the rules that PyTorch documents for CUDA."""

import functools
import threading
import weakref
from collections.abc import Callable
from typing import Any

import torch

from ._bridge import NAME
from ._registry import library, overload

IN_LOW_PRECISION = """
    _convolution conv1d conv2d conv3d conv_tbc conv_transpose1d conv_transpose2d.input conv_transpose3d.input
    convolution prelu addmm addmv addr matmul einsum mm mv linalg_vecdot linear addbmm baddbmm bmm chain_matmul
    linalg_multi_dot _thnn_fused_lstm_cell _thnn_fused_gru_cell lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell
    scaled_dot_product_attention
"""
IN_F32 = """
    acos asin cosh erfinv exp expm1 log log10 log2 log1p reciprocal rsqrt sinh tan pow.Tensor_Scalar pow.Tensor_Tensor
    pow.Scalar softplus layer_norm native_layer_norm rms_norm group_norm frobenius_norm.dim nuclear_norm
    nuclear_norm.dim cosine_similarity poisson_nll_loss cosine_embedding_loss nll_loss nll_loss2d hinge_embedding_loss
    kl_div l1_loss smooth_l1_loss huber_loss mse_loss margin_ranking_loss multilabel_margin_loss soft_margin_loss
    triplet_margin_loss multi_margin_loss binary_cross_entropy binary_cross_entropy_with_logits cross_entropy_loss dist
    pdist cdist renorm logsumexp upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d
    _upsample_nearest_exact2d _upsample_nearest_exact3d upsample_linear1d upsample_bilinear2d upsample_trilinear3d
    upsample_bicubic2d _upsample_bilinear2d_aa _upsample_bicubic2d_aa prod prod.dim_int softmax.int log_softmax.int
    cumprod cumsum linalg_vector_norm linalg_matrix_norm linalg_matrix_norm.str_ord sum sum.dim_IntList norm.Scalar
    norm.ScalarOpt_dim
"""
IN_THE_WIDEST = "addcdiv addcmul atan2 bilinear cross dot vdot grid_sampler index_put tensordot scatter_add"

Choice = Callable[[tuple[Any, ...]], torch.dtype]

_AUTOCAST = torch._C.DispatchKeySet(torch._C.DispatchKey.AutocastPrivateUse1)


class _Weights(threading.local):
    """The parameters that have been cast since the outermost `autocast` began."""

    def __init__(self) -> None:
        self.casts: dict[tuple[int, torch.dtype, bool], tuple[weakref.ref[torch.Tensor], int, torch.Tensor]] = {}


_weights = _Weights()
_plain_clear = torch.clear_autocast_cache


def _clear_cache() -> None:
    _weights.casts.clear()
    _plain_clear()


torch.clear_autocast_cache = _clear_cache


def _is_eligible(x: Any) -> bool:
    return isinstance(x, torch.Tensor) and x.device.type == NAME and x.is_floating_point() and x.dtype != torch.float64


def _cast(value: Any, dtype: torch.dtype) -> Any:
    if isinstance(value, list):
        return [_cast(item, dtype) for item in value]
    if not _is_eligible(value) or value.dtype == dtype:
        return value
    if not (value.requires_grad and value.is_leaf and torch.is_autocast_cache_enabled()):
        return value.to(dtype)
    key = id(value), dtype, torch.is_grad_enabled()
    kept = _weights.casts.get(key)
    if kept is None or kept[1] != value._version or kept[0]() is not value:
        kept = _weights.casts[key] = weakref.ref(value), value._version, value.to(dtype)
    return kept[2]


def _widest(args: tuple[Any, ...]) -> torch.dtype:
    is_wide = any(_is_eligible(x) and x.dtype != torch.get_autocast_dtype(NAME) for x in args)
    return torch.float32 if is_wide else torch.get_autocast_dtype(NAME)


def _with_casts(op: Any, choose: Choice, /, *args: Any, **kwargs: Any) -> Any:
    with torch._C._ExcludeDispatchKeyGuard(_AUTOCAST):
        # An explicit dtype is the caller's choice.
        if kwargs.get("dtype") is None and not any(isinstance(x, torch.dtype) for x in args):
            args = tuple(_cast(list(args), choose(args)))
        return op(*args, **kwargs)


def _register(names: str, choose: Choice) -> None:
    for name in names.split():
        library.impl(name, functools.partial(_with_casts, overload(name), choose), "AutocastPrivateUse1")


_register(IN_LOW_PRECISION, lambda args: torch.get_autocast_dtype(NAME))
_register(IN_F32, lambda args: torch.float32)
_register(IN_THE_WIDEST, _widest)

_others = torch.library.Library("_", "IMPL")
_others.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
