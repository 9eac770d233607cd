"""Turns a call's keywords into a problem. It runs once for each kind of call; the native module keeps the plan."""

import functools
import json
import math
from typing import Any, NamedTuple

import numpy as np

from ._native import Problem, Spec, operations
from .errors import InvalidError, UnsupportedError

Fields = dict[str, Any]

PARTS = {"complex_f32": "f32", "complex_f64": "f64"}
BY_WIDTH = ["bool", "u8", "i8", "i32", "i64", "f16", "bf16", "f32", "f64"]
# A value in the problem would make every run's recording differ.
NEVER_IN_PROBLEMS = {"seed", "bits"}


class Call(NamedTuple):
    problem: Problem
    names: dict[str, str]
    """The operand or scalar that a keyword stands for, where that is not its own name."""
    results: list[tuple[str, Spec | str]]
    """Each result's name, with the spec to allocate or the keyword that holds it."""
    gives: str
    """`one`, `tuple` or `dict`."""


def to_json(fields: Fields) -> str:
    def plain(value: Any) -> Any:
        if hasattr(value, "tolist"):
            return value.tolist()
        raise UnsupportedError(f"{value!r} is not a tensor on this device, nor the value of an option")

    return json.dumps(fields, default=plain)


@functools.cache
def _catalogue() -> dict[str, Any]:
    return {operation["name"]: operation for operation in operations()}


@functools.cache
def _field_kind(op: str, name: str) -> str | None:
    """`flag` if the problem's field takes `true`, `value` if it takes something else, and None if there is none."""
    try:
        Problem({"op": op, name: True})
    except InvalidError as error:
        if "unknown field" in str(error):
            return None
        return "flag" if "missing field" in str(error) else "value"
    return "flag"


def _is_operand(value: Any) -> bool:
    return isinstance(value, Spec) or (isinstance(value, list) and bool(value) and isinstance(value[0], Spec))


def is_channels_last(spec: Spec) -> bool:
    order = [1, *range(len(spec.shape) - 1, 1, -1), 0]
    strides = [spec.strides[axis] for axis in order if len(order) > 3 and spec.shape[axis] > 1]
    in_order = [stride for size, stride in zip(spec.shape, spec.strides, strict=True) if size > 1]
    return bool(strides) and 0 not in strides and strides == sorted(strides) and in_order != strides[::-1]


def _from_operands(op: str, given: Fields, options: Fields) -> Fields:
    """The fields that follow from the tensors: shapes, flags, dtype and layout."""
    operation, leaders = _catalogue()[op], []
    fields: Fields = {}
    for operand in operation["operands"]:
        name = operand["name"]
        value = given.get(name) or given.get(f"d{name}")
        if _field_kind(op, name) == "flag":
            fields[name] = value is not None or any(keyword.rstrip("0123456789") == name for keyword in given)
        elif value is not None and _field_kind(op, name):
            fields[name] = [spec.shape for spec in value] if isinstance(value, list) else value.shape
        if value is not None and name not in ("condition", "indices", "mask", "scales"):
            leaders += value if isinstance(value, list) else [value]
        if operand["role"] == "kept" and name in given and not options.get("backward"):
            fields["keep"] = True
    if options.get("backward"):
        wanted = [operand["name"] for operand in operation["operands"] if operand["role"] != "output"]
        fields["gradients"] = [name for name in wanted if isinstance(given.get(f"d{name}"), Spec)] or None
    dtypes = [dtype for spec in leaders if (dtype := PARTS.get(spec.dtype, spec.dtype)) in operation["dtypes"]]
    if dtypes:
        fields["dtype"] = max(dtypes, key=BY_WIDTH.index) if op in ("binary", "select") else dtypes[0]
    if leaders and is_channels_last(leaders[0]):
        fields["layout"] = "channels_last"
    return fields | _irregular(op, given, options)


def _irregular(op: str, given: Fields, options: Fields) -> Fields:
    """The few fields that are not named after their operand."""
    if op == "concatenate" and isinstance(parts := given.get("x") or given.get("dx"), list):
        return {"inputs": [spec.shape for spec in parts]}
    if op == "expression" and isinstance(inputs := given.get("x"), list):
        return {"inputs": [{"name": f"x{number}", "shape": spec.shape} for number, spec in enumerate(inputs)]}
    if op == "batch_norm":
        return {"running": "mean" in given}
    if op == "gemm" and "c" in given:
        return {"beta": 1}
    if op == "fill" and "y" in given:
        return {"x": given["y"].shape}
    if op == "fft" and options.get("kind") == "c2r" and "y" in given:
        return {"x": given["y"].shape}
    if op == "fft" and options.get("kind") == "c2r" and "x" in given:
        raise InvalidError("c2r needs y, since the length of its result may be odd or even")
    return {"x": given["into"].shape, "in_place": True} if "into" in given else {}


def _from_scalars(op: str, scalars: Fields) -> Fields:
    """Some problems have a scalar only if its field is there, so each gets a value. A run gives its own."""
    fields = {}
    for name, value in scalars.items():
        if name not in NEVER_IN_PROBLEMS and _field_kind(op, name):
            is_plain = not isinstance(value, Spec) and math.isfinite(value)
            fields[name] = value if is_plain else 1
    return fields


def describe(op: str, keywords: Fields) -> Call:
    """`keywords` has a `Spec` for each tensor."""
    if op not in _catalogue():
        raise InvalidError(f"unknown operation `{op}`; there are {', '.join(_catalogue())}")
    keywords = {name: value.item() if isinstance(value, np.generic) else value for name, value in keywords.items()}
    declared = _catalogue()[op]["scalars"]
    scalars = {name: value for name, value in keywords.items() if name in declared}
    if unfit := [name for name, value in scalars.items() if not isinstance(value, int | float | Spec)]:
        raise UnsupportedError(f"{unfit[0]} must be a real number or a tensor, not {scalars[unfit[0]]!r}")
    given = {name: value for name, value in keywords.items() if name not in scalars and _is_operand(value)}
    options = {name: value for name, value in keywords.items() if name not in scalars and name not in given}
    for operand in _catalogue()[op]["operands"]:
        if hasattr(options.get(operand["name"]), "dtype"):
            raise InvalidError(f"{operand['name']} is not a tensor on this device: upload it with clprim.tensor")
    specs = {name: value for name, value in given.items() if isinstance(value, Spec)}
    for name in given.keys() - specs.keys():
        specs |= {f"{name}{number}": spec for number, spec in enumerate(given[name])}

    fields: Fields = {"op": op} | _from_operands(op, given, options) | _from_scalars(op, scalars) | options
    is_backward = fields.pop("backward", False) or fields.get("pass") == "backward"
    fields["pass"] = "backward" if is_backward else "forward"
    fields["dtypes"] = fields.get("dtypes", {}) | {name: PARTS.get(s.dtype, s.dtype) for name, s in specs.items()}
    problem = Problem({name: value for name, value in fields.items() if value is not None})
    for name, value in scalars.items():
        if name not in problem.scalars and (name not in fields or fields[name] is not value):
            raise InvalidError(f"this {op} cannot take {name}={value!r}")

    results: list[tuple[str, Spec | str]] = []
    for name, spec in problem.outputs.items():
        if name not in problem.inputs and (name in given or name not in specs):
            results.append((name, name if name in given else _as_shown(op, fields, spec)))
    return Call(problem, {}, results, "one" if [name for name, _ in results] == ["y"] else "dict")


def _as_shown(op: str, fields: Fields, spec: Spec) -> Spec:
    """Problems spell a complex result as reals, with one more axis."""
    ranks = [len(fields[name]) for name in ("x", "a", "b") if op in ("fft", "complex") and name in fields]
    return Spec(f"complex_{spec.dtype}", spec.shape[:-1]) if ranks and len(spec.shape) > max(ranks) else spec
