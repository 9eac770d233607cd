"""Makes a problem's operands, and the call that does its work."""

from collections.abc import Callable

import torch

from .definitions import forward
from .definitions.quantized import weight_shapes
from .problem import DTYPES, Problem, Tensors, dtype_name

WITHOUT_GRADIENT = ("dy", "mask", "mean", "var")


def input_shapes(problem: Problem) -> dict[str, list[int]]:
    """The shapes of the forward pass's inputs, less those that are shaped by its result."""
    op = problem["op"]
    fields = [*"abxwqkv", "mask", "condition", "indices"]
    shapes = {name: problem[name] for name in fields if isinstance(problem.get(name), list)}

    def present(**operands: object) -> list[str]:
        return [name for name, is_present in operands.items() if is_present]

    match op:
        case "batch_norm" | "layer_norm" | "rms_norm" | "group_norm":
            running = op == "batch_norm" and problem.get("running", True)
            bias = op != "rms_norm" and problem.get("bias", True)
            names = present(weight=problem.get("weight", True), bias=bias, mean=running, var=running)
            trailing = problem["x"][-problem.get("trailing_axes", 1) :]
            return shapes | {
                name: trailing if op in ("layer_norm", "rms_norm") else problem["x"][1:2] for name in names
            }
        case "sgd" | "adam":
            names = present(gradient=True, master=problem.get("master"), velocity="momentum" in problem)
            names += present(first_moment=op == "adam", second_moment=op == "adam")
            return shapes | {name: problem["w"] for name in names}
        case "sgd_many" | "adam_many":
            numbered: dict[str, list[int]] = {}
            for number, w in enumerate(problem["w"]):
                master = problem.get("master") and dtype_name(problem, f"w{number}") != "f32"
                one = input_shapes(problem | {"op": op.removesuffix("_many"), "w": w, "master": master})
                numbered |= {f"{name}{number}": shape for name, shape in one.items()}
            return numbered
        case "gradient_norm":
            is_scaled = "loss_scale" in problem
            names = present(scale=is_scaled, good_steps=is_scaled, steps=problem.get("counts_steps"))
            gradients = {f"gradient{number}": shape for number, shape in enumerate(problem["gradient"])}
            return gradients | {name: [1] for name in names}
        case "cross_entropy" | "nll" | "mse":
            shapes["target"] = problem["x"] if op == "mse" else problem["x"][:1]
            return shapes | {name: problem["x"][1:] for name in present(weight=problem.get("weight"))}
        case "concatenate":
            return {f"x{number}": shape for number, shape in enumerate(problem["inputs"])}
        case "expression":
            return {f"x{number}": entry["shape"] for number, entry in enumerate(problem["inputs"])}
        case "complex" | "fft" if problem.get("kind", "c2c") == "c2c":
            return {name: [*shape, 2] for name, shape in shapes.items()}
        case "attention" if problem.get("lengths"):
            return shapes | {"lengths": problem["q"][:1]}
        case "rotary" if "positions" in problem:
            return shapes | {"positions": problem["positions"]}
        case "rotary_append":
            cache = [*problem["k"][:2], problem["capacity"], problem["k"][3]]
            return shapes | {"v": problem["k"], "lengths": problem["q"][:1], "keys": cache, "values": cache}
        case "quantized_gemm" | "quantized_embedding" | "import_gguf" | "import_nbits":
            return {name: shape for name, shape in shapes.items() if name != "w"} | weight_shapes(problem)
        case "scatter" | "index_put":
            x, indices, axis = shapes.pop("x"), problem["indices"], problem.get("axis", 0) % len(problem["x"])
            picks, axes = (indices[:-1], indices[-1]) if problem.get("coordinates") else (indices, 1)
            source = indices if op == "scatter" else [*x[:axis], *picks, *x[axis + axes :]]
            return shapes | {"into" if problem.get("in_place") else "x": x, "source": source}
        case "grid_sample":
            return shapes | {"grid": problem["grid"]}
        case "fill":
            return {}
    return shapes


def index_limit(problem: Problem) -> int:
    """What the problem's integer inputs stay under."""
    match problem["op"]:
        case "cross_entropy" | "nll":
            return problem["x"][1]
        case "gather" | "scatter" | "index_select" | "index_put":
            axes = problem["indices"][-1] if problem.get("coordinates") else 1
            return min(problem["x"][problem.get("axis", 0) :][:axes])
        case "embedding" | "quantized_embedding":
            return problem["w"][0]
        case "attention" | "rotary_append":
            return problem.get("capacity", problem["k"][2]) + 1
    return 100


def make_operands(problem: Problem, fill: Callable[[list[int]], torch.Tensor]) -> Tensors:
    """Every operand that the problem reads. `fill` makes the floats, and so chooses their dtype and device."""

    def make(name: str, shape: list[int]) -> torch.Tensor:
        tensor, dtype = fill(shape), DTYPES[dtype_name(problem, name)]
        if dtype == torch.uint8 and "bits" in problem and "w" in problem:
            # Larger bytes would make some of GGUF's scales NaN.
            limit = {"blocks": 124, "zero_points": 2 ** problem["bits"]}.get(name, 256)
            return torch.randint_like(tensor, limit, dtype=dtype)
        if not dtype.is_floating_point:
            return torch.randint_like(tensor, 2 if dtype == torch.bool else index_limit(problem), dtype=dtype)
        return tensor.abs() + 0.5 if name.startswith(("var", "second_moment")) else tensor

    operands = {name: make(name, shape) for name, shape in input_shapes(problem).items()}
    if problem.get("kind") == "c2r":
        # Libraries agree only on spectra that a real signal can have.
        operands["x"] = torch.view_as_real(torch.fft.rfftn(operands["x"], dim=problem.get("axes", [-1]), norm="ortho"))
    is_fused = problem["op"] in ("gemm", "quantized_gemm", "conv", "conv_transpose")
    like_y = {"c": is_fused and "beta" in problem, "residual": problem.get("residual"), "dy": is_backward(problem)}
    if is_fused or like_y["dy"]:
        shape = list(forward(problem, operands)["y"].shape)
        if is_fused and problem.get("bias"):
            operands["bias"] = fill([shape[-1 if problem["op"].endswith("gemm") else 1]])
        operands |= {name: fill(shape) for name, is_read in like_y.items() if is_read}
    return operands


def is_backward(problem: Problem) -> bool:
    return problem.get("pass") == "backward"


def make_call(problem: Problem, operands: Tensors) -> Callable[[], Tensors]:
    """The work that is the problem's own. For a backward pass, the forward pass is done now."""
    if not is_backward(problem):
        return lambda: forward(problem, operands)
    floats = [name for name, tensor in operands.items() if tensor.is_floating_point() and name not in WITHOUT_GRADIENT]
    if problem["op"] in ("cross_entropy", "nll"):
        floats = ["x"]
    sources = {name: operands[name].detach().requires_grad_() for name in problem.get("gradients", floats)}
    y = forward(problem, operands | sources)["y"]

    def backward() -> Tensors:
        gradients = torch.autograd.grad(y, [*sources.values()], operands["dy"], True, materialize_grads=True)
        return {f"d{name}": gradient for name, gradient in zip(sources, gradients, strict=True)}

    return backward
