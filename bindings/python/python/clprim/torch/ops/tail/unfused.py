"""In pieces, what the fused kernels refuse: f64, a tensor without axes, or an option outside its usual range."""

import functools
from typing import Any

import torch
from torch import Tensor

from ..._registry import overload
from ..._toolkit import kernel, require


def _in_pieces(name: str, x: Tensor, *args: Any, **options: Any) -> Any:
    """PyTorch's decomposition, which would take integers where the operator raises."""
    pieces = torch._decomp.decomposition_table.get(overload(name))
    require(pieces and x.is_floating_point(), "it takes real floats")
    return pieces(x, *args, **options)


def _decompose_for_floats(names: str) -> None:
    for name in names.split():
        kernel(name)(functools.partial(_in_pieces, name))


_decompose_for_floats("_softmax _softmax_backward_data _log_softmax _log_softmax_backward_data")
_decompose_for_floats("native_batch_norm native_batch_norm_backward native_group_norm native_group_norm_backward")
_decompose_for_floats("native_layer_norm native_layer_norm_backward _fused_rms_norm _fused_rms_norm_backward")
_decompose_for_floats("_native_batch_norm_legit _native_batch_norm_legit.no_stats mse_loss _addmm_activation")


@kernel("_batch_norm_with_update")
def batch_norm_with_update(x: Tensor, w: Any, bias: Any, mean: Tensor, var: Tensor, *options: float) -> Any:
    """The last result is scratch space for cuDNN."""
    return *torch.native_batch_norm(x, w, bias, mean, var, True, *options), x.new_empty(0, dtype=torch.uint8)


kernel("batch_norm_backward")(lambda *args: torch.ops.aten.native_batch_norm_backward(*args[:-1]))
