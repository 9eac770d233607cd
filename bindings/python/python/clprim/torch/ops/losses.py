"""Classification and squared-error losses."""

from typing import Any

import torch
from torch import Tensor

from .._toolkit import FLOAT, composite, compute, kernel, require, run

REDUCTIONS = ["none", "mean", "sum"]


def _rows(x: Tensor) -> Tensor:
    """[batch, classes, ...] or [classes] as [rows, classes]."""
    return x if x.dim() == 2 else x.movedim(min(1, x.dim() - 1), -1).reshape(-1, x.shape[min(1, x.dim() - 1)])


def _from_rows(rows: Tensor, x: Tensor) -> Tensor:
    if x.dim() <= 2:
        return rows.view(x.shape)
    return rows.view(x.shape[0], *x.shape[2:], x.shape[1]).movedim(-1, 1).contiguous()


def _operands(x: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignored: int) -> dict[str, Any]:
    require(x.dim() and target.shape == (x.shape[:1] + x.shape[2:] if x.dim() > 1 else ()), "the target does not fit")
    require(target.dtype in (torch.int64, torch.uint8) and x.is_floating_point(), "the target must be i64")
    options = {"reduction": REDUCTIONS[reduction], "ignore_index": ignored}
    return options | {"x": _rows(x), "target": target.long().reshape(-1), "weight": weight}


def _shaped(y: Tensor, target: Tensor, reduction: int) -> Tensor:
    return y.view(() if reduction else target.shape)


@kernel("nll_loss_forward nll_loss2d_forward")
def nll(x: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignored: int) -> tuple[Tensor, Tensor]:
    operands = _operands(x, target, weight, reduction, ignored)
    y, rows = run("nll", **operands), operands["target"]
    if not reduction and x.dim() > 1:
        return _shaped(y, target, reduction), x.new_zeros(())
    weights = 1.0 if weight is None else weight[compute("t == ignored ? 0 : t", t=rows, ignored=ignored)]
    text = "rows == ignored ? 0.0 : weights"
    total = compute(text, rows=rows, ignored=ignored, weights=weights, reduce="sum", axes=[0], dtype=x.dtype)
    return _shaped(y, target, reduction), total[0]


@kernel("nll_loss_backward nll_loss2d_backward")
def nll_backward(
    dy: Tensor, x: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignored: int, _total: Tensor
) -> Tensor:
    operands = _operands(x, target, weight, reduction, ignored)
    return _from_rows(run("nll", backward=True, dy=dy.reshape(-1), **operands)["dx"], x)


class _CrossEntropy(torch.autograd.Function):
    """Keeps two numbers for each row, where PyTorch's pieces keep all the log-probabilities."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, target: Tensor, weight: Tensor | None, *options: Any) -> Tensor:
        reduction, ignored, smoothing = ctx.options = options
        operands = _operands(x, target, weight, reduction, ignored)
        found = run("cross_entropy", keep=True, label_smoothing=smoothing or None, **operands)
        ctx.save_for_backward(x, target, weight, found["statistics"])
        # Autograd forbids changing a view that a function returns, and people write `loss /= steps`.
        return torch.ops.aten._unsafe_view(found["y"], () if reduction else target.shape)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        (x, target, weight, statistics), (reduction, ignored, smoothing) = ctx.saved_tensors, ctx.options
        if torch.is_grad_enabled():
            # A second derivative needs the pieces.
            pieces = torch.ops.aten.cross_entropy_loss.default.decompose(x, target, weight, *ctx.options)
            return *torch.autograd.grad(pieces, x, dy, create_graph=True), *[None] * 5
        keywords = _operands(x, target, weight, reduction, ignored) | {"label_smoothing": smoothing or None}
        dx = run("cross_entropy", backward=True, dy=dy.reshape(-1), statistics=statistics, **keywords)["dx"]
        return dx, *[None] * 5


@composite("cross_entropy_loss")
def cross_entropy(
    x: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: int = 1,
    ignored: int = -100,
    smoothing: float = 0.0,
) -> Tensor:
    is_plain = type(x) is Tensor and not torch._C._are_functorch_transforms_active() and not torch.jit.is_tracing()
    require(is_plain and torch.autograd.forward_ad._current_level < 0, "tracing needs the pieces")
    require(x.dim() == 2 and (weight is None or not weight.requires_grad), "the fused kernel takes rows")
    return _CrossEntropy.apply(x, target, weight, reduction, ignored, smoothing)


@kernel("mse_loss")
def mse(x: Tensor, target: Tensor, reduction: int = 1) -> Tensor:
    x, target = torch.broadcast_tensors(x, target)
    y = run("mse", x=x, target=target, reduction=REDUCTIONS[reduction], dtypes={"y": torch.result_type(x, target)})
    return _shaped(y, target, reduction)


@kernel("mse_loss_backward")
def mse_backward(dy: Tensor, x: Tensor, target: Tensor, reduction: int) -> Tensor:
    factor = 2 / max(x.numel(), 1) if REDUCTIONS[reduction] == "mean" else 2
    return compute("factor * (x - target) * dy", x=x, target=target, dy=dy, factor=factor, dtype=FLOAT)
