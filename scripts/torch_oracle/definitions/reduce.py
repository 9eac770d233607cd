"""Reductions and softmax."""

import torch
import torch.nn.functional as F

from ..problem import Definitions


def reduced(x: torch.Tensor, function: str, axes: list[int]) -> torch.Tensor:
    match function:
        case "sum_of_squares":
            return x.square().sum(axes, keepdim=True)
        case "l1":
            return torch.linalg.vector_norm(x, 1, axes, keepdim=True)
        case "argmax":
            # Several axes count as one, in row-major order.
            ordered = sorted(axis % x.dim() for axis in axes)
            joined = x.movedim(ordered, list(range(len(ordered)))).flatten(0, len(ordered) - 1)
            return joined.argmax(0).reshape(x.sum(axes, keepdim=True).shape)
    return {"sum": torch.sum, "mean": torch.mean, "max": torch.amax, "min": torch.amin}[function](x, axes, keepdim=True)


DEFINITIONS: Definitions = {
    "softmax": lambda p, t: {"y": (F.log_softmax if p.get("log") else F.softmax)(t["x"], p.get("axis", -1))},
    "reduce": lambda p, t: {"y": reduced(t["x"], p["fn"], p["axes"])},
}
