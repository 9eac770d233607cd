"""The problems behind `run` and `compute`, with PyTorch's rules for dtypes and strides. Each is made once."""

import functools
import re
from typing import Any

import torch

from .. import _calls
from .._calls import Call
from .._native import Problem, Spec
from ..errors import InvalidError, UnsupportedError

DTYPE_NAMES = {
    torch.float32: "f32",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float64: "f64",
    torch.complex64: "complex_f32",
    torch.complex128: "complex_f64",
    torch.bool: "bool",
    torch.uint8: "u8",
    torch.int8: "i8",
    torch.int32: "i32",
    torch.int64: "i64",
}
DTYPES = {name: dtype for dtype, name in DTYPE_NAMES.items()}

FLOAT = "float"
"""As a result's dtype: the promoted one, or the default float in place of an integer."""

# Their results lie in memory as their operands do.
ELEMENTWISE = {"unary", "binary", "select", "dropout"}

Operand = Spec | bool | int | float


def dtype_name(dtype: torch.dtype) -> str:
    if dtype not in DTYPE_NAMES:
        raise UnsupportedError(f"the device computes nothing in {dtype}")
    return DTYPE_NAMES[dtype]


def _kind(dtype: torch.dtype) -> int:
    return 3 if dtype.is_complex else 2 if dtype.is_floating_point else int(dtype != torch.bool)


def _with_numbers(keywords: dict[str, Any]) -> dict[str, Any]:
    """The tensors that are left among the keywords are on the CPU and have no axes. They are passed as numbers."""
    return {name: value.item() if isinstance(value, torch.Tensor) else value for name, value in keywords.items()}


def promoted(operands: list[Operand | torch.Tensor]) -> torch.dtype:
    """Tensors with axes decide, then those without, then numbers; each only if it is of a higher kind."""
    of_number = {bool: torch.bool, int: torch.int64}
    ranks = [
        [DTYPES[x.dtype] for x in operands if isinstance(x, Spec) and x.shape],
        [DTYPES[x.dtype] for x in operands if isinstance(x, Spec) and not x.shape]
        + [x.dtype for x in operands if isinstance(x, torch.Tensor)],
        [of_number.get(type(x), torch.get_default_dtype()) for x in operands if isinstance(x, int | float)],
    ]
    candidates = [functools.reduce(torch.promote_types, dtypes) for dtypes in ranks if dtypes]
    return max(candidates, key=_kind, default=torch.int64)


def strides_like(shape: tuple[int, ...], specs: list[Spec]) -> list[int]:
    """Dense strides with the axes in the order of the operands', of which the first that tells two apart decides."""
    rank = len(shape)
    seen = [
        [0] * (rank - len(spec.shape)) + [s if n > 1 else 0 for n, s in zip(spec.shape, spec.strides, strict=True)]
        for spec in specs
    ]

    def lies_outside(a: int, b: int) -> bool | None:
        return next((steps[a] > steps[b] for steps in seen if steps[a] and steps[b] and steps[a] != steps[b]), None)

    inmost_first = list(reversed(range(rank)))
    for start in range(1, rank):
        moving = start
        for place in reversed(range(start)):
            verdict = lies_outside(inmost_first[place], inmost_first[moving])
            if verdict is False:
                break
            if verdict:
                inmost_first[place], inmost_first[moving] = inmost_first[moving], inmost_first[place]
                moving = place
    strides, step = [0] * rank, 1
    for axis in inmost_first:
        strides[axis], step = step, step * max(shape[axis], 1)
    return strides


def describe_problem(op: str, keywords: dict[str, Any]) -> Call:
    keywords = _with_numbers(keywords)
    if isinstance(keywords.get("dtype"), torch.dtype):
        keywords["dtype"] = dtype_name(keywords["dtype"])
    if "dtypes" in keywords:
        keywords["dtypes"] = {name: dtype_name(dtype) for name, dtype in keywords["dtypes"].items()}
    call = _calls.describe(op, keywords)
    if op not in ELEMENTWISE:
        return call
    specs = [value for value in keywords.values() if isinstance(value, Spec)]

    def placed(spec: Spec | str) -> Spec | str:
        if isinstance(spec, str):
            return spec
        return Spec(spec.dtype, spec.shape, strides_like(spec.shape, [x for x in specs if x.shape == spec.shape]))

    return call._replace(results=[(name, placed(spec)) for name, spec in call.results])


def _result_dtype(wanted: Any, common: torch.dtype) -> torch.dtype:
    if wanted == FLOAT:
        return common if common.is_floating_point else torch.get_default_dtype()
    return wanted or common


def _with_casts(text: str, operands: dict[str, Operand], common: torch.dtype, is_comparison: bool) -> str:
    """PyTorch casts every operand to the common dtype, where C would divide two integers or compare unrounded."""
    for name, value in operands.items():
        dtype = DTYPES[value.dtype] if isinstance(value, Spec) else None
        if is_comparison and common.itemsize == 2 and dtype != common:
            cast = DTYPE_NAMES[common]
        elif dtype is not None and not dtype.is_floating_point:
            cast = "real"
        else:
            continue
        text = re.sub(rf"\b{name}\b(?!\()", f"{cast}({name})", text)
    return text


def describe_expression(text: str, keywords: dict[str, Any]) -> Call:
    out, wanted = keywords.pop("out", None), keywords.pop("dtype", None)
    options = {name: keywords.pop(name) for name in ("shape", "reduce", "axes") if name in keywords}
    tensors = {name: value for name, value in keywords.items() if isinstance(value, Spec)}
    operands, keywords = list(keywords.values()), _with_numbers(keywords)
    for name, value in keywords.items():
        if not isinstance(value, Operand) or (isinstance(value, Spec) and "complex" in value.dtype):
            raise UnsupportedError(f"an expression cannot take {name}={value!r}")
    common = promoted(operands)
    each_wanted = wanted if isinstance(wanted, tuple) else (wanted,)
    dtypes = [_result_dtype(one, common) for one in each_wanted]
    is_real = common.is_floating_point or FLOAT in each_wanted
    if is_real:
        text = _with_casts(text, keywords, common, dtypes == [torch.bool] and common.is_floating_point)
    if out is not None:
        if not isinstance(out, Spec) or not torch.can_cast(dtypes[0], DTYPES[out.dtype]):
            raise InvalidError(f"a result of {dtypes[0]} cannot be written to {out}")
        dtypes[0] = DTYPES[out.dtype]
        options.setdefault("shape", [] if tensors else out.shape)

    numbers = [name for name in keywords if name not in tensors]
    reals = [name for name in numbers if is_real or isinstance(keywords[name], float)]
    integers = [name for name in numbers if name not in reals]
    outputs = ["y", "y1", "y2", "y3"][: len(dtypes)]
    fields = {
        "op": "expression",
        "typed": True,
        "text": text,
        "inputs": [{"name": name, "shape": spec.shape, "dtype": spec.dtype} for name, spec in tensors.items()],
        "scalars": reals,
        "integers": integers,
        "dtype": dtype_name(dtypes[0]),
        "dtypes": dict(zip(outputs[1:], map(dtype_name, dtypes[1:]), strict=True)),
    }
    problem = Problem(fields | options)
    names = {"out": "y"}
    for letter, group in ("x", tensors), ("s", reals), ("n", integers):
        names |= {name: f"{letter}{number}" for number, name in enumerate(group)}
    shape = problem.outputs["y"].shape
    strides = None if "reduce" in options else strides_like(shape, list(tensors.values()))
    results: list[tuple[str, Spec | str]] = [(y, Spec(problem.outputs[y].dtype, shape, strides)) for y in outputs]
    if out is not None:
        results[0] = "y", "out"
    return Call(problem, names, results, "tuple" if isinstance(wanted, tuple) else "one")
