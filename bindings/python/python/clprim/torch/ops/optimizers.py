"""The steps of optimisers made with `fused=True`, and `GradScaler`'s two operators. None waits for the device."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._toolkit import Operand, compute, kernel, run

Tensors = Sequence[Tensor]


def _unscaled(gradients: Tensors, scale: Tensor | None) -> Tensors:
    """PyTorch leaves the unscaled gradients behind, so the step itself cannot do the division."""
    return gradients if scale is None else [gradient.div_(scale.reshape(())) for gradient in gradients]


def _write_unless(skip: Tensor | None, targets: Tensors, values: Tensors) -> None:
    for target, value in zip(targets, values, strict=False):
        compute("skip ? old : new", old=target, new=value, skip=0 if skip is None else skip.reshape(()), out=target)


def _adam(
    decoupled: bool,
    weights: Tensors,
    gradients: Tensors,
    *state: Tensors,
    lr: Operand,
    amsgrad: bool,
    maximize: bool,
    grad_scale: Tensor | None = None,
    found_inf: Tensor | None = None,
    **rates: float,
) -> None:
    (firsts, seconds, peaks, steps), gradients = state, _unscaled(gradients, grad_scale)
    for number, (w, gradient, m, v, step) in enumerate(zip(weights, gradients, firsts, seconds, steps, strict=True)):
        gradient = -gradient if maximize else gradient
        if m.dtype == torch.float32 and not amsgrad:
            moments = {"first_moment": m, "second_moment": v, "step": step, "skip": found_inf}
            run("adam", w=w, gradient=gradient, learning_rate=lr, decoupled=decoupled, **moments, **rates)
            continue
        text = (
            f"g = {'gradient' if decoupled else 'gradient + weight_decay * w'}; "
            "first = beta1 * m + rest1 * g; second = beta2 * v + rest2 * g * g; "
            f"top = {'fmax(peak, second)' if amsgrad else 'second'}; "
            "change = first / (1 - pow(beta1, step)) / (sqrt(top / (1 - pow(beta2, step))) + eps); "
            f"w - lr * ({'change + weight_decay * w' if decoupled else 'change'}); first; second; top"
        )
        rests = {"rest1": 1 - rates["beta1"], "rest2": 1 - rates["beta2"], "peak": peaks[number] if amsgrad else None}
        new = compute(text, w=w, gradient=gradient, m=m, v=v, step=step, lr=lr, dtype=(w.dtype,) * 4, **rests, **rates)
        _write_unless(found_inf, [w, m, v, *peaks[number : number + 1]], new)


kernel("_fused_adam_ _fused_adam_.tensor_lr")(lambda *lists, **options: _adam(False, *lists, **options))
kernel("_fused_adamw_ _fused_adamw_.tensor_lr")(lambda *lists, **options: _adam(True, *lists, **options))


@kernel("_fused_sgd_ _fused_sgd_.tensor_lr")
def sgd(
    weights: Tensors,
    gradients: Tensors,
    velocities: Tensors,
    *,
    lr: Operand,
    maximize: bool,
    is_first_step: bool,
    grad_scale: Tensor | None = None,
    found_inf: Tensor | None = None,
    **rates: Any,
) -> None:
    momentum, dampening, nesterov = rates.pop("momentum"), rates.pop("dampening"), rates.pop("nesterov")
    for number, (w, gradient) in enumerate(zip(weights, _unscaled(gradients, grad_scale), strict=True)):
        gradient, velocity = -gradient if maximize else gradient, velocities[number] if momentum else None
        if velocity is not None and is_first_step:
            velocity.zero_()
        if w.dtype == torch.float32 and (velocity is None or is_first_step or not dampening):
            moving = {"velocity": velocity, "momentum": momentum or None, "nesterov": nesterov}
            run("sgd", w=w, gradient=gradient, learning_rate=lr, skip=found_inf, **moving, **rates)
            continue
        text = "g = gradient + weight_decay * w; new = momentum * old + share * g; w - lr * ({}); new"
        old, share = 0.0 if velocity is None else velocity, 1.0 if is_first_step or not momentum else 1.0 - dampening
        numbers = {"lr": lr, "momentum": momentum, "share": share, "dtype": (w.dtype,) * 2} | rates
        new = compute(
            text.format("g + momentum * new" if nesterov else "new"), w=w, gradient=gradient, old=old, **numbers
        )
        _write_unless(found_inf, [w] if velocity is None else [w, velocity], new)


@kernel("_amp_foreach_non_finite_check_and_unscale_")
def unscale(gradients: Tensors, found: Tensor, inverse_scale: Tensor) -> None:
    for gradient in gradients:
        axes = list(range(gradient.dim()))
        is_bad = compute("real(!isfinite(g))", g=gradient, reduce="sum", axes=axes, dtype=torch.float32)
        compute("is_bad ? 1 : found", is_bad=is_bad.view(()), found=found, out=found)
        gradient.mul_(inverse_scale.reshape(()))


@kernel("_amp_update_scale_")
def update_scale(scale: Tensor, streak: Tensor, found: Tensor, growth: float, backoff: float, interval: int) -> Tensor:
    found, count = found.reshape(()), streak.reshape(())
    text = "grown = scale * growth; found ? scale * backoff : count + 1 == interval && isfinite(grown) ? grown : scale"
    compute(text, scale=scale, count=count, found=found, growth=growth, backoff=backoff, interval=interval, out=scale)
    text = "found || streak + 1 == interval ? 0 : streak + 1"
    compute(text, streak=streak, found=found, interval=interval, dtype=streak.dtype, out=streak)
    return scale
