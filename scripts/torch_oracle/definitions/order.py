"""Sorting, top-k and sampling."""

import torch

from ..problem import Definitions, Problem, Tensors
from ..stand_ins import random_words


def sort(problem: Problem, operands: Tensors) -> Tensors:
    descending = problem.get("descending", False)
    y, indices = torch.sort(operands["x"], stable=True, dim=problem.get("axis", -1), descending=descending)
    return {"y": y, "indices": indices}


def top_k(problem: Problem, operands: Tensors) -> Tensors:
    """PyTorch leaves the order of equal elements open, so cases have none."""
    y, indices = torch.topk(operands["x"], problem["k"], problem.get("axis", -1), problem.get("largest", True))
    return {"y": y, "indices": indices}


def draw_by_philox(problem: Problem, chances: torch.Tensor, samples: int) -> torch.Tensor:
    """As torch.multinomial, with clprim's random numbers."""
    if samples > 1 and not problem.get("replacement"):
        fractions = (random_words(problem, list(chances.shape))[0] | 1).double() / 2**32
        return (chances / -torch.log1p(-fractions)).argsort(stable=True, dim=-1, descending=True)[..., :samples]
    high, low = random_words(problem, [*chances.shape[:-1], samples])
    sums = chances.cumsum(-1)
    return torch.searchsorted(sums, (high.double() + low.double() / 2**32) / 2**32 * sums[..., -1:], right=True)


def sample(problem: Problem, operands: Tensors) -> Tensors:
    """Expected results are computed in f64, and need clprim's random numbers. Timings, in f32, use PyTorch's own."""
    x, samples, classes = operands["x"], problem.get("samples", 1), None
    if "top_k" in problem:
        x, classes = x.topk(min(problem["top_k"], x.shape[-1]))
    elif "top_p" in problem:
        x, classes = x.sort(stable=True, descending=True)
    chances = (x / problem.get("temperature", 1)).softmax(-1) if problem.get("logits") else x
    if "top_p" in problem:
        sums = chances.cumsum(-1)
        chances = chances * (sums - chances < problem["top_p"] * sums[..., -1:])
    if x.dtype == torch.float64:
        drawn = draw_by_philox(problem, chances, samples)
    else:
        drawn = torch.multinomial(chances, samples, problem.get("replacement", False))
    return {"y": drawn if classes is None else classes.gather(-1, drawn)}


DEFINITIONS: Definitions = {"sort": sort, "top_k": top_k, "sample": sample}
