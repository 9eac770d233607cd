"""Fourier transforms and complex arithmetic."""

from collections.abc import Callable

import torch

from ..problem import Definitions, Problem, Tensors, given

COMPLEX: dict[str, Callable[..., torch.Tensor]] = {
    "multiply": torch.mul,
    "multiply_conjugate": lambda a, b: a * b.conj(),
    "magnitude": torch.abs,
    "normalize": torch.sgn,
    "add": torch.add,
    "sub": torch.sub,
    "scale": lambda a, alpha=1, beta=0: a * complex(alpha, beta),
}


def stored(z: torch.Tensor) -> torch.Tensor:
    return torch.view_as_real(z) if z.is_complex() else z


def fft(problem: Problem, operands: Tensors) -> Tensors:
    kind, axes, x = problem.get("kind", "c2c"), problem.get("axes", [-1]), operands["x"]
    lengths = problem.get("lengths") or [problem["x"][axis] for axis in axes]
    name = {"c2c": "ifftn" if problem.get("inverse") else "fftn", "r2c": "rfftn", "c2r": "irfftn"}[kind]
    x = x if kind == "r2c" else torch.view_as_complex(x)
    return {"y": stored(getattr(torch.fft, name)(x, lengths, axes, problem.get("norm")))}


def complex_arithmetic(problem: Problem, operands: Tensors) -> Tensors:
    numbers = (torch.view_as_complex(operands[name]) for name in "ab" if name in operands)
    return {"y": stored(COMPLEX[problem["fn"]](*numbers, **given(problem, "alpha", "beta")))}


DEFINITIONS: Definitions = {
    "fft": fft,
    "complex": complex_arithmetic,
}
