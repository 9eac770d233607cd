"""Binary, robust and margin losses, with their gradients."""

from typing import Any

import torch
from torch import Tensor

from ..._toolkit import FLOAT, compute, decompose, kernel, require

NONE, MEAN, SUM = range(3)


def _reduced(losses: Tensor, reduction: int) -> Tensor:
    return losses if reduction == NONE else losses.mean() if reduction == MEAN else losses.sum()


def _share(reduction: int, count: int) -> float:
    """What each of `count` losses weighs in the result."""
    return 1 / max(count, 1) if reduction == MEAN else 1.0


def _loss(text: str, reduction: int, **operands: Any) -> Tensor:
    return _reduced(compute(text, dtype=FLOAT, **operands), reduction)


def _gradient(text: str, dy: Tensor, reduction: int, x: Tensor, **operands: Any) -> Tensor:
    return compute(f"dy * share * ({text})", dy=dy, share=_share(reduction, x.numel()), x=x, dtype=x.dtype, **operands)


@kernel("binary_cross_entropy")
def binary_cross_entropy(x: Tensor, target: Tensor, weight: Tensor | None = None, reduction: int = MEAN) -> Tensor:
    require(x.shape == target.shape and x.dtype == target.dtype, "the target does not fit")
    # This waits, but logits in place of probabilities are a common mistake, and would only give NaN.
    are_probabilities = compute("x >= 0 && x <= 1 && t >= 0 && t <= 1", x=x, t=target, dtype=torch.bool)
    require(are_probabilities.all(), "a value is not from 0 to 1")
    text = "weight * ((target - 1) * maximum(log1p(-x), -100) - target * maximum(log(x), -100))"
    return _loss(text, reduction, x=x, target=target, weight=1.0 if weight is None else weight).to(x.dtype)


@kernel("binary_cross_entropy_backward")
def binary_cross_entropy_backward(
    dy: Tensor, x: Tensor, target: Tensor, weight: Tensor | None = None, reduction: int = MEAN
) -> Tensor:
    text = "weight * (x - target) / maximum(x * (1 - x), 1e-12)"
    return _gradient(text, dy, reduction, x, target=target, weight=1.0 if weight is None else weight)


@kernel("smooth_l1_loss")
def smooth_l1(x: Tensor, target: Tensor, reduction: int = MEAN, beta: float = 1.0) -> Tensor:
    require(beta >= 0, "beta must not be negative")
    text = "gap = fabs(x - target); gap < beta ? gap * gap / (2 * beta) : gap - beta / 2"
    return _loss(text, reduction, x=x, target=target, beta=beta)


@kernel("smooth_l1_loss_backward")
def smooth_l1_backward(dy: Tensor, x: Tensor, target: Tensor, reduction: int, beta: float) -> Tensor:
    text = "fabs(x - target) >= beta ? sign(x - target) : (x - target) / beta"
    return _gradient(text, dy, reduction, x, target=target, beta=beta)


@kernel("huber_loss")
def huber(x: Tensor, target: Tensor, reduction: int = MEAN, delta: float = 1.0) -> Tensor:
    require(delta > 0, "delta must be positive")
    text = "gap = fabs(x - target); gap < delta ? gap * gap / 2 : delta * (gap - delta / 2)"
    return _loss(text, reduction, x=x, target=target, delta=delta)


@kernel("huber_loss_backward")
def huber_backward(dy: Tensor, x: Tensor, target: Tensor, reduction: int, delta: float) -> Tensor:
    return _gradient("minimum(maximum(x - target, -delta), delta)", dy, reduction, x, target=target, delta=delta)


def _margins(x: Tensor, target: Tensor, power: float, margin: float, weight: Tensor | None) -> tuple[Tensor, Any]:
    """How far each wrong class reaches into the margin, and each row's weight."""
    rows, target = torch.atleast_2d(x), target.reshape(-1, 1)
    require(rows.dim() == 2 and rows.shape[1] and len(target) == len(rows), "each row needs classes, and a target")
    require(power in (1, 2) and (weight is None or weight.shape == rows.shape[1:]), "p or the weights do not fit")
    excess = compute("maximum(margin - right + x, 0)", x=rows, right=rows.gather(1, target), margin=margin)
    return excess.scatter_(1, target, 0), (1.0 if weight is None else weight[target]) / rows.shape[1]


@kernel("multi_margin_loss")
def multi_margin(
    x: Tensor, target: Tensor, power: float = 1, margin: float = 1, weight: Tensor | None = None, reduction: int = MEAN
) -> Tensor:
    excess, weights = _margins(x, target, power, margin, weight)
    return _reduced((excess**power * weights).sum(1).view(target.shape), reduction)


@kernel("multi_margin_loss_backward")
def multi_margin_backward(
    dy: Tensor,
    x: Tensor,
    target: Tensor,
    power: float,
    margin: float,
    weight: Tensor | None = None,
    reduction: int = MEAN,
) -> Tensor:
    excess, weights = _margins(x, target, power, margin, weight)
    slopes = (excess.sign() if power == 1 else 2 * excess) * (
        weights * _share(reduction, len(excess)) * dy.reshape(-1, 1)
    )
    return slopes.scatter_(1, target.reshape(-1, 1), -slopes.sum(1, keepdim=True)).view(x.shape)


decompose("multilabel_margin_loss_forward")


@kernel("multilabel_margin_loss_backward")
def multilabel_margin_backward(dy: Tensor, x: Tensor, target: Tensor, reduction: int, is_target: Tensor) -> Tensor:
    rows, target, is_target = torch.atleast_2d(x, target, is_target)
    # A row's labels end at the first negative one.
    is_label = (target < 0).cumsum(1) == 0
    labels = target * is_label
    pairs = compute(
        "is_label && !is_target && 1 - right + x > 0",
        is_label=is_label[:, :, None],
        right=rows.gather(1, labels)[:, :, None],
        is_target=is_target[:, None],
        x=rows[:, None],
        dtype=x.dtype,
    )
    slopes = pairs.sum(1).scatter_add_(1, labels, -pairs.sum(2))
    return (slopes * dy.reshape(-1, 1) * (_share(reduction, len(rows)) / rows.shape[1])).view(x.shape)
