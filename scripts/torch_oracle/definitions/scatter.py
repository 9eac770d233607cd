"""Reading and writing by index."""

import torch
import torch.nn.functional as F

from ..problem import Definitions, Problem, Tensors, given

REDUCTIONS = {"multiply": "prod", "max": "amax", "min": "amin"}


def indices_along_axis(problem: Problem, operands: Tensors) -> torch.Tensor:
    indices = operands["indices"].long()
    return indices % problem["x"][problem.get("axis", 0)] if problem.get("negative_indices") else indices


def as_rows(problem: Problem, operands: Tensors, x: torch.Tensor) -> tuple[torch.Tensor, int, torch.Tensor]:
    """`x` with its indexed axes as one, that axis, and the indices along it."""
    axis = problem.get("axis", 0) % x.dim()
    if not problem.get("coordinates"):
        return x, axis, indices_along_axis(problem, operands)
    end = axis + problem["indices"][-1]
    numbers = torch.arange(x.shape[axis:end].numel()).view(x.shape[axis:end])
    return x.flatten(axis, end - 1), axis, numbers[operands["indices"].unbind(-1)]


def index_select(problem: Problem, operands: Tensors) -> Tensors:
    x, axis, rows = as_rows(problem, operands, operands["x"])
    return {"y": x.index_select(axis, rows.flatten()).view([*x.shape[:axis], *rows.shape, *x.shape[axis + 1 :]])}


def target(operands: Tensors) -> tuple[str, torch.Tensor]:
    """The name of the result, and a copy of the table to write it into."""
    return ("into", operands["into"].clone()) if "into" in operands else ("y", operands["x"].clone())


def index_put(problem: Problem, operands: Tensors) -> Tensors:
    name, y = target(operands)
    table, axis, rows = as_rows(problem, operands, y)
    source = operands["source"].reshape(*table.shape[:axis], -1, *table.shape[axis + 1 :])
    match problem.get("combine", "replace"):
        case "replace":
            table.index_copy_(axis, rows.flatten(), source)
        case "add":
            table.index_add_(axis, rows.flatten(), source)
        case combine:
            table.index_reduce_(axis, rows.flatten(), source, REDUCTIONS[combine])
    return {name: y}


def scatter(problem: Problem, operands: Tensors) -> Tensors:
    name, y = target(operands)
    arguments = problem["axis"], indices_along_axis(problem, operands), operands["source"]
    match problem.get("combine", "replace"):
        case "replace":
            return {name: y.scatter_(*arguments)}
        case "add":
            return {name: y.scatter_add_(*arguments)}
        case combine:
            return {name: y.scatter_reduce_(*arguments, REDUCTIONS[combine])}


def nonzero(problem: Problem, operands: Tensors) -> Tensors:
    x = operands["x"]
    return {"y": x.nonzero_static(size=problem.get("limit", x.numel())), "count": x.count_nonzero().view(1)}


DEFINITIONS: Definitions = {
    "gather": lambda p, t: {"y": t["x"].gather(p["axis"], indices_along_axis(p, t))},
    "embedding": lambda p, t: {"y": F.embedding(t["indices"], t["w"], **given(p, "padding_idx"))},
    "index_select": index_select,
    "index_put": index_put,
    "scatter": scatter,
    "nonzero": nonzero,
}
