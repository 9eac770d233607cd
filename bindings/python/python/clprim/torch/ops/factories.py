"""Fills and ranges."""

import math
from typing import Any

import torch
from torch import Tensor

from .._toolkit import Operand, compute, empty, kernel, require, run
from .copies import CARRIERS


@kernel("fill_.Scalar fill_.Tensor")
def fill_(x: Tensor, value: Operand) -> Tensor:
    if isinstance(value, Tensor):
        require(value.dim() == 0, "the value must have no axes")
        if not value.is_cpu:
            return x.copy_(value)
        value = value.item()
    if x.dtype == torch.complex128:
        fill_(x.real, complex(value).real)
        fill_(x.imag, complex(value).imag)
        return x
    # PyTorch spells the value, and refuses one that does not fit. Every dtype of one size then shares a kernel.
    element = torch.empty(1, dtype=x.dtype, device="cpu").fill_(value)
    bits = int.from_bytes(bytes(element.view(torch.uint8).tolist()), "little")
    carrier = x.view(CARRIERS[x.element_size()])
    for axis, stride in enumerate(x.stride()):
        if stride == 0 and x.shape[axis] > 1:
            carrier = carrier.narrow(axis, 0, 1)
    run("fill", y=carrier, bits=bits)
    return x


@kernel("zero_")
def zero_(x: Tensor) -> Tensor:
    return fill_(x, 0)


@kernel("arange.start_step")
def arange(start: float, end: float, step: float = 1, dtype: torch.dtype | None = None, **_: Any) -> Tensor:
    require(step != 0 and math.isfinite(end - start) and (end - start) * step >= 0, "the step does not lead to the end")
    is_whole = all(isinstance(number, int) for number in (start, end, step))
    dtype = dtype or (torch.int64 if is_whole else torch.get_default_dtype())
    require(dtype != torch.bool, "a range cannot be bool")
    length = -((start - end) // step) if is_whole else math.ceil((end - start) / step)
    if not dtype.is_floating_point:
        start, step = int(start), int(step)
    return compute("start + step * index(0)", start=start, step=step, dtype=dtype, out=empty([int(length)], dtype))
