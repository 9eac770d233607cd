"""The cells of LSTMs and GRUs, after their matrix products. PyTorch asks every accelerator for these."""

import torch
from torch import Tensor

from .._registry import library
from .._toolkit import compute


def _gates(x: Tensor, count: int) -> Tensor:
    return x.unflatten(-1, (count, x.shape[-1] // count))


def _plus(gates: Tensor, bias: Tensor | None) -> Tensor:
    return gates if bias is None else gates + bias


def lstm(
    x: Tensor, h: Tensor, c: Tensor, x_bias: Tensor | None = None, h_bias: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    operands = {"x": x, "h": h, "x_bias": x_bias, "h_bias": h_bias}
    terms = {name: _gates(term, 4) for name, term in operands.items() if term is not None}
    gates = compute(f"total = {' + '.join(terms)}; index(1) == 2 ? tanh(total) : sigmoid(total)", **terms)
    i, f, g, o = gates.unbind(1)
    new_h, new_c = compute("new = f * c + i * g; o * tanh(new); new", i=i, f=f, g=g, o=o, c=c, dtype=(c.dtype,) * 2)
    return new_h, new_c, gates.flatten(1)


def lstm_backward(
    dh: Tensor | None, dc: Tensor | None, c: Tensor, new_c: Tensor, gates: Tensor, has_bias: bool
) -> tuple[Tensor | None, ...]:
    i, f, g, o = _gates(gates, 4).unbind(1)
    dh, dc = (c.new_zeros(()).expand_as(c) if given is None else given for given in (dh, dc))
    text = (
        "t = tanh(new_c); total = dh * o * (1 - t * t) + dc; "
        "total * g * i * (1 - i); total * c * f * (1 - f); total * i * (1 - g * g); dh * t * o * (1 - o)"
    )
    slopes = torch.cat(compute(text, i=i, f=f, g=g, o=o, c=c, new_c=new_c, dh=dh, dc=dc, dtype=(c.dtype,) * 4), 1)
    old_dc = compute("t = tanh(new_c); (dh * o * (1 - t * t) + dc) * f", f=f, o=o, new_c=new_c, dh=dh, dc=dc)
    return slopes, old_dc, slopes.sum(0) if has_bias else None


def gru(
    x: Tensor, h: Tensor, old: Tensor, x_bias: Tensor | None = None, h_bias: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    (xr, xz, xn), (hr, hz, hn) = _gates(_plus(x, x_bias), 3).unbind(1), _gates(_plus(h, h_bias), 3).unbind(1)
    text = "r = sigmoid(xr + hr); z = sigmoid(xz + hz); n = tanh(xn + r * hn); n + z * (old - n); r; z; n"
    new, *kept = compute(text, xr=xr, xz=xz, xn=xn, hr=hr, hz=hz, hn=hn, old=old, dtype=(old.dtype,) * 4)
    return new, torch.cat([*kept, old, hn], 1)


def gru_backward(dh: Tensor, kept: Tensor, has_bias: bool) -> tuple[Tensor | None, ...]:
    r, z, n, old, hn = _gates(kept, 5).unbind(1)
    text = "dn = dh * (1 - z) * (1 - n * n); dn * hn * r * (1 - r); dh * (old - n) * z * (1 - z); dn; dn * r"
    dr, dz, dxn, dhn = compute(text, dh=dh, r=r, z=z, n=n, old=old, hn=hn, dtype=(kept.dtype,) * 4)
    slopes = torch.cat([dr, dz, dxn], 1), torch.cat([dr, dz, dhn], 1)
    return *slopes, dh * z, *(slope.sum(0) if has_bias else None for slope in slopes)


# The CPU has none of these to fall back on.
library.impl("_thnn_fused_lstm_cell", lstm, "PrivateUse1")
library.impl("_thnn_fused_lstm_cell_backward_impl", lstm_backward, "PrivateUse1")
library.impl("_thnn_fused_gru_cell", gru, "PrivateUse1")
library.impl("_thnn_fused_gru_cell_backward", gru_backward, "PrivateUse1")
