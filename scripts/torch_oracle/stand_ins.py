"""The operations that PyTorch has no equal of, written again from their definitions."""

import ast
import math
from collections.abc import Callable

import torch

from .problem import DTYPES, Problem, Tensors


def philox(position: int, seed: int) -> tuple[int, int]:
    """Philox-2x32-10. PyTorch has only the 4x32 generator, and lays its numbers out by launch."""
    left, right, key = position, seed >> 32, seed % 2**32
    for _ in range(10):
        high, low = divmod(left * 0xD256D193, 2**32)
        left, right, key = high ^ right ^ key, low, (key + 0x9E3779B9) % 2**32
    return left, right


# A known answer that the generator's authors publish with Random123.
assert philox(0x243F6A88, 0x85A308D313198A2E) == (0xDD7CE038, 0xF62A4C12)


def random_words(problem: Problem, shape: list[int]) -> tuple[torch.Tensor, torch.Tensor]:
    words = [philox(position, problem.get("seed", 0)) for position in range(math.prod(shape))]
    return torch.tensor(words).reshape(*shape, 2).unbind(-1)


def fraction(words: torch.Tensor) -> torch.Tensor:
    return (words >> 8).double() / 2**24


def uniform(problem: Problem, _: Tensors) -> Tensors:
    low, high = problem.get("low", 0), problem.get("high", 1)
    return {"y": low + (high - low) * fraction(random_words(problem, problem["y"])[0])}


def normal(problem: Problem, _: Tensors) -> Tensors:
    """The Box-Muller transform, with the first word made odd and rounded to f32."""
    first, second = random_words(problem, problem["y"])
    radius = (-2 * ((first | 1).float().double() / 2**32).log()).sqrt()
    return {"y": problem.get("mean", 0) + problem.get("deviation", 1) * radius * (math.tau * fraction(second)).cos()}


def dropout(problem: Problem, operands: Tensors) -> Tensors:
    kept = fraction(random_words(problem, problem["x"])[0]) >= problem["p"]
    return {"y": torch.where(kept, operands["x"] / (1 - problem["p"]), 0)}


OPERATORS: dict[type, Callable[..., torch.Tensor]] = {
    ast.Add: torch.add,
    ast.Sub: torch.sub,
    ast.Mult: torch.mul,
    ast.Div: lambda a, b: torch.div(a, b, rounding_mode=None if (a + b).is_floating_point() else "trunc"),
    ast.Mod: torch.fmod,
    ast.BitAnd: torch.bitwise_and,
    ast.BitOr: torch.bitwise_or,
    ast.BitXor: torch.bitwise_xor,
    ast.LShift: torch.bitwise_left_shift,
    ast.RShift: torch.bitwise_right_shift,
    ast.Invert: torch.bitwise_not,
    ast.Lt: torch.lt,
    ast.LtE: torch.le,
    ast.Gt: torch.gt,
    ast.GtE: torch.ge,
    ast.Eq: torch.eq,
    ast.NotEq: torch.ne,
    ast.USub: torch.neg,
    ast.Not: torch.logical_not,
    ast.And: torch.logical_and,
    ast.Or: torch.logical_or,
}
# OpenCL's functions that PyTorch lacks, or knows by another name.
FUNCTIONS: dict[str, Callable[..., torch.Tensor]] = {
    "cbrt": lambda x: x.sign() * x.abs() ** (1 / 3),
    "div_floor": lambda a, b: torch.div(a, b, rounding_mode="floor"),
    "div_trunc": lambda a, b: torch.div(a, b, rounding_mode="trunc"),
    "exp10": lambda x: 10**x,
    "fabs": torch.abs,
    "fdim": lambda a, b: (a - b).relu(),
    "real": torch.Tensor.double,
    "tgamma": lambda x: x.lgamma().exp(),
    "fma": lambda a, b, c: a * b + c,
    "max": torch.maximum,
    "min": torch.minimum,
    "rint": torch.round,
    "round": lambda x: x.sign() * (x.abs() + 0.5).floor(),
}
CONSTANTS = {"INFINITY": math.inf, "NAN": math.nan, "M_PI_F": math.pi, "M_E_F": math.e}


def evaluate(text: str, names: Tensors, shape: torch.Size, typed: bool) -> list[torch.Tensor]:
    """The results of a text in Python's syntax: C's but for `and`, `or`, `not` and `a if condition else b`."""

    def held(tensor: torch.Tensor) -> torch.Tensor:
        return tensor if typed and not tensor.is_floating_point() else tensor.double()

    def call(function: Callable[..., torch.Tensor], *arguments: ast.expr) -> torch.Tensor:
        return held(function(*map(value, arguments)))

    def value(node: ast.expr) -> torch.Tensor:
        match node:
            case ast.Name(name) if name in names:
                return held(names[name])
            case ast.Name(name):
                return torch.tensor(CONSTANTS[name], dtype=torch.float64)
            case ast.Constant(number):
                return held(torch.tensor(number, dtype=torch.int64 if isinstance(number, int) else torch.float64))
            case ast.UnaryOp(sign, operand):
                return call(OPERATORS[type(sign)], operand)
            case ast.BinOp(left, operator, right):
                return call(OPERATORS[type(operator)], left, right)
            case ast.Compare(left, [comparison], [right]):
                return call(OPERATORS[type(comparison)], left, right)
            case ast.BoolOp(connective, [left, right]):
                return call(OPERATORS[type(connective)], left, right)
            case ast.IfExp(condition, chosen, otherwise):
                return torch.where(value(condition) != 0, value(chosen), value(otherwise))
            case ast.Call(ast.Name("index"), [axis]):
                return held(torch.meshgrid(*map(torch.arange, shape), indexing="ij")[int(value(axis))])
            case ast.Call(ast.Name(name), [argument]) if name in DTYPES:
                return held(value(argument).to(DTYPES[name]))
            case ast.Call(ast.Name(name), arguments):
                return call(FUNCTIONS.get(name) or getattr(torch, name), *arguments)
        raise ValueError(f"cannot evaluate {ast.unparse(node)}")

    results = []
    for statement in ast.parse(text).body:
        match statement:
            case ast.Assign([ast.Name(name)], named):
                names = names | {name: value(named)}
            case ast.Expr(result):
                results.append(value(result).expand(shape))
    return results
