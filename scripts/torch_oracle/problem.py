"""Problems in their JSON form, and the dtypes of their operands."""

from collections.abc import Callable
from typing import Any

import torch

Problem = dict[str, Any]
Tensors = dict[str, torch.Tensor]
Definitions = dict[str, Callable[[Problem, Tensors], Tensors]]

DTYPES = {
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
    "bool": torch.bool,
    "u8": torch.uint8,
    "i8": torch.int8,
    "i32": torch.int32,
    "i64": torch.int64,
}
COMPARISONS = {
    "equal": torch.eq,
    "not_equal": torch.ne,
    "less": torch.lt,
    "less_equal": torch.le,
    "greater": torch.gt,
    "greater_equal": torch.ge,
}


def given(problem: Problem, *fields: str) -> dict[str, Any]:
    """Those of `fields` that the problem has. PyTorch's defaults then stand for the others."""
    return {field: problem[field] for field in fields if problem.get(field) is not None}


def total_dtype(function: str, usual: str) -> str:
    """The dtype of a reduction or scan of elements of dtype `usual`."""
    match function:
        case "argmax" | "argmin":
            return "i64"
        case "any" | "all":
            return "bool"
        case _ if function in ("max", "min") or DTYPES[usual].is_floating_point:
            return usual
    return "f32" if function in ("mean", "var", "std", "log_sum_exp") else "i64"


def dtype_name(problem: Problem, operand: str) -> str:
    """The dtype that clprim takes or gives `operand` in."""
    op, usual = problem["op"], problem.get("dtype", "f32")
    match operand:
        case _ if operand in problem.get("dtypes", {}):
            return problem["dtypes"][operand]
        case _ if operand.startswith("d") and operand[1:] in problem.get("dtypes", {}):
            return problem["dtypes"][operand[1:]]
        case _ if operand.startswith(("statistics", "master", "velocity", "first_moment", "second_moment")):
            return "f32"
        case _ if op == "gradient_norm" and not operand[-1].isdigit():
            return {"good_steps": "i32", "steps": "i64", "step": "i64"}.get(operand, "f32")
        case "weight" | "bias" | "mean" | "var" | "dweight" | "dbias" if problem.get("f32_parameters"):
            return "f32"
        case "indices":
            return "i32" if op.endswith("max_pool") else "i64"
        case "mask" if op == "masked_fill":
            return "bool"
        case "y" | "count" if op == "nonzero":
            return "i64"
        case "target" if op != "mse":
            return "i64"
        case "positions":
            return "i64"
        case "lengths":
            return "i32"
        case "codes" | "zero_points" | "blocks" | "row_codes" | "row_zero_points":
            return "u8"
        case "scales" if op != "import_nbits":
            return "f16"
        case "condition":
            return "bool"
        case "y" if problem.get("fn") in COMPARISONS:
            return "bool"
        case "y" if op == "sample":
            return "i64"
        case "y" if op in ("reduce", "scan") or "reduce" in problem:
            return total_dtype(problem.get("reduce") or problem["fn"], usual)
        case "x" if op == "copy":
            return str(problem.get("from", usual))
        case _ if op == "expression" and operand != "y":
            return problem["inputs"][int(operand[1:])].get("dtype", usual)
    return usual
