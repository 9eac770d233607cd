"""Each operation's forward pass. With `keep`, it also gives what clprim keeps for the backward pass."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import torch
import torch.nn.functional as F

from . import stand_ins
from .problem import COMPARISONS, DTYPES, Problem, Tensors

UNARY: dict[str, Callable[..., torch.Tensor]] = {
    "none": lambda x: x,
    "relu": F.relu,
    "relu6": F.relu6,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "gelu": F.gelu,
    "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
    "silu": F.silu,
    "hardswish": F.hardswish,
    "abs": torch.abs,
    "exp": torch.exp,
    "log": torch.log,
    "sqrt": torch.sqrt,
    "sin": torch.sin,
    "cos": torch.cos,
    "leaky_relu": F.leaky_relu,
    "clamp": torch.clamp,
    "threshold": F.threshold,
}
BINARY: dict[str, Callable[..., torch.Tensor]] = {
    "add": torch.add,
    "sub": torch.sub,
    "mul": torch.mul,
    "div": torch.div,
    "max": torch.maximum,
    "min": torch.minimum,
    "weighted_sum": lambda a, b, alpha, beta: torch.add(alpha * a, b, alpha=beta),
    **COMPARISONS,
}
COMPLEX: dict[str, Callable[..., torch.Tensor]] = {
    "multiply": torch.mul,
    "multiply_conjugate": lambda a, b: a * b.conj(),
    "magnitude": torch.abs,
    "normalize": torch.sgn,
}


def given(problem: Problem, *fields: str) -> dict[str, Any]:
    """Those of `fields` that the problem has. PyTorch's defaults then stand for the others."""
    return {field: problem[field] for field in fields if problem.get(field) is not None}


def epilogue(problem: Problem, y: torch.Tensor, operands: Tensors) -> Tensors:
    activation = problem.get("activation", "none")
    if "residual" in operands:
        y = y + operands["residual"]
    kept = {"before_activation": y} if problem.get("keep") and activation not in ("none", "relu") else {}
    return {"y": UNARY[activation](y)} | kept


def gemm(problem: Problem, operands: Tensors) -> Tensors:
    y = torch.matmul(*(operands[name].mT if problem.get(f"trans_{name}") else operands[name] for name in "ab"))
    if problem.get("alpha", 1) != 1:
        y = problem["alpha"] * y
    if "c" in operands and problem["beta"] != 0:
        y = y.add(operands["c"], alpha=problem["beta"])
    return epilogue(problem, y + operands["bias"] if "bias" in operands else y, operands)


def convolution(problem: Problem, operands: Tensors) -> Tensors:
    x, padding = operands["x"], problem.get("padding", 0)
    if isinstance(padding, list) and any(isinstance(sides, list) for sides in padding):
        pairs = [sides if isinstance(sides, list) else [sides, sides] for sides in padding]
        x, padding = F.pad(x, [side for pair in reversed(pairs) for side in pair]), 0
    function = getattr(F, f"{problem['op']}{x.dim() - 2}d")
    options = given(problem, "stride", "dilation", "groups", "output_padding")
    return epilogue(problem, function(x, operands["w"], operands.get("bias"), padding=padding, **options), operands)


def pooling(problem: Problem, operands: Tensors) -> Tensors:
    function = getattr(F, f"{problem['op']}{operands['x'].dim() - 2}d")
    window = problem["size"] if "size" in problem else problem["kernel"]
    options = given(problem, "stride", "padding", "dilation", "ceil_mode", "count_include_pad")
    if problem["op"] == "max_pool" and problem.get("keep"):
        y, indices = function(operands["x"], window, return_indices=True, **options)
        return {"y": y, "indices": indices}
    return {"y": function(operands["x"], window, **options)}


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
    return {"y": stored(COMPLEX[problem["fn"]](*numbers))}


def norm(problem: Problem, operands: Tensors) -> Tensors:
    x, weight, bias, eps = operands["x"], operands.get("weight"), operands.get("bias"), problem.get("eps", 1e-5)
    results: Tensors = {}
    match problem["op"]:
        case "batch_norm" if problem.get("training"):
            results = {name: operands[name].clone() for name in ("mean", "var") if name in operands}
            running, momentum = (results.get("mean"), results.get("var")), problem.get("momentum", 0.1)
            y, mean, inverse = torch.native_batch_norm(x, weight, bias, *running, True, momentum, eps)
        case "batch_norm":
            return {"y": F.batch_norm(x, operands["mean"], operands["var"], weight, bias, eps=eps)}
        case "layer_norm":
            y, mean, inverse = torch.native_layer_norm(x, x.shape[-1:], weight, bias, eps)
        case "group_norm":
            sizes = len(x), x.shape[1], x.shape[2:].numel()
            y, mean, inverse = torch.native_group_norm(x, weight, bias, *sizes, problem["groups"], eps)
        case _:
            y = F.rms_norm(x, x.shape[-1:], weight, eps)
            inverse = (x.square().mean(-1) + eps).rsqrt()
            mean = torch.zeros_like(inverse)
    if problem.get("keep"):
        results["statistics"] = torch.stack([mean.flatten(), inverse.flatten()])
    return {"y": y} | results


def attention(problem: Problem, operands: Tensors) -> Tensors:
    q, k, v = (operands[name] for name in "qkv")
    mask = operands.get("mask", q.new_zeros(1, 1)).expand(*q.shape[:3], k.shape[2])
    if problem.get("causal"):
        mask = mask + q.new_full(mask.shape[2:], -torch.inf).triu(1 + problem.get("causal_offset", 0))
    results = {"y": F.scaled_dot_product_attention(q, k, v, mask, enable_gqa=True, **given(problem, "scale"))}
    if problem.get("keep"):
        keys = k.repeat_interleave(q.shape[1] // k.shape[1], dim=1)
        scores = problem.get("scale", q.shape[3] ** -0.5) * q @ keys.mT + mask
        largest = scores.amax(-1, keepdim=True).nan_to_num(neginf=0)
        results["statistics"] = torch.cat([largest, (scores - largest).exp().sum(-1, keepdim=True)], dim=-1)
    return results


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


def expression(problem: Problem, operands: Tensors) -> Tensors:
    names = {entry["name"]: operands[f"x{number}"] for number, entry in enumerate(problem["inputs"])}
    names |= dict.fromkeys(problem.get("scalars", []), torch.tensor(1))
    y = stand_ins.evaluate(problem.get("_python") or problem["text"], names)
    y = y.expand(torch.broadcast_shapes(*(tensor.shape for tensor in names.values())))
    return {"y": reduced(y, problem["reduce"], problem["axes"]) if "reduce" in problem else y}


def loss(problem: Problem, operands: Tensors) -> Tensors:
    function = {"cross_entropy": F.cross_entropy, "nll": F.nll_loss, "mse": F.mse_loss}[problem["op"]]
    x = operands["x"]
    results = {"y": torch.atleast_1d(function(x, operands["target"], **given(problem, "reduction", "ignore_index")))}
    if problem["op"] == "cross_entropy" and problem.get("keep"):
        results["statistics"] = torch.stack([x.amax(1), x.logsumexp(1) - x.amax(1)])
    return results


def optimiser_step(problem: Problem, operands: Tensors) -> Tensors:
    w = operands.get("master", operands["w"]).clone()
    w.grad = operands["gradient"].clone()
    options = given(problem, "momentum", "weight_decay", "nesterov", "eps") | {"lr": problem["learning_rate"]}
    if problem["op"] == "sgd":
        optimiser, keys = torch.optim.SGD([w], **options), {"velocity": "momentum_buffer"}
    else:
        kind = torch.optim.AdamW if problem.get("decoupled") else torch.optim.Adam
        optimiser = kind([w], betas=(problem["beta1"], problem["beta2"]), **{"weight_decay": 0} | options)
        optimiser.state[w]["step"] = torch.tensor(problem["step"] - 1.0)
        keys = {"first_moment": "exp_avg", "second_moment": "exp_avg_sq"}
    state = {name: operands[name].clone() for name in keys if name in operands}
    optimiser.state[w].update({keys[name]: tensor for name, tensor in state.items()})
    optimiser.step()
    return {name: w for name in ("w", "master") if name in operands} | state


def pad(problem: Problem, operands: Tensors) -> Tensors:
    x, sides = operands["x"], [side for pair in reversed(problem["padding"]) for side in pair]
    mode, leading = problem.get("mode", "constant"), x.dim() - len(problem["padding"])
    if mode == "constant":
        return {"y": F.pad(x, sides, value=float(problem.get("value", 0)))}
    y = F.pad(x.reshape(1, -1, *x.shape[leading:]), sides, mode)
    return {"y": y.reshape(*x.shape[:leading], *y.shape[2:])}


def interpolate(problem: Problem, operands: Tensors) -> Tensors:
    x = operands["x"]
    if problem.get("mode", "nearest") == "nearest":
        return {"y": F.interpolate(x, problem["size"])}
    mode = ["linear", "bilinear", "trilinear"][x.dim() - 3]
    return {"y": F.interpolate(x, problem["size"], mode=mode, align_corners=problem.get("align_corners", False))}


def fill(problem: Problem, _: Tensors) -> Tensors:
    first_element = torch.tensor([problem.get("bits", 0)], dtype=torch.uint64).view(DTYPES[problem["dtype"]])[0]
    return {"y": first_element.expand(problem["x"])}


def copy(problem: Problem, operands: Tensors) -> Tensors:
    dtype = DTYPES[problem.get("dtype", "f32")]
    return {"y": operands["x"].to(torch.float64 if dtype.is_floating_point else dtype)}


DEFINITIONS: dict[str, Callable[[Problem, Tensors], Tensors]] = {
    "gemm": gemm,
    **dict.fromkeys(["conv", "conv_transpose"], convolution),
    **dict.fromkeys(["max_pool", "avg_pool", "adaptive_avg_pool"], pooling),
    "fft": fft,
    "complex": complex_arithmetic,
    **dict.fromkeys(["batch_norm", "layer_norm", "rms_norm", "group_norm"], norm),
    "attention": attention,
    "softmax": lambda p, t: {"y": (F.log_softmax if p.get("log") else F.softmax)(t["x"], p.get("axis", -1))},
    "unary": lambda p, t: {"y": UNARY[p["fn"]](t["x"], *given(p, "alpha", "beta").values())},
    "binary": lambda p, t: {"y": BINARY[p["fn"]](t["a"], t["b"], *given(p, "alpha", "beta").values())},
    "select": lambda _, t: {"y": torch.where(t["condition"], t["a"], t["b"])},
    "reduce": lambda p, t: {"y": reduced(t["x"], p["fn"], p["axes"])},
    "expression": expression,
    **dict.fromkeys(["cross_entropy", "nll", "mse"], loss),
    **dict.fromkeys(["sgd", "adam"], optimiser_step),
    "concatenate": lambda p, t: {"y": torch.cat([t[f"x{n}"] for n in range(len(p["inputs"]))], p["axis"])},
    "gather": lambda p, t: {"y": t["x"].gather(p["axis"], t["indices"])},
    "embedding": lambda p, t: {"y": F.embedding(t["indices"], t["w"], **given(p, "padding_idx"))},
    "pad": pad,
    "interpolate": interpolate,
    "copy": copy,
    "fill": fill,
    "uniform": stand_ins.uniform,
    "normal": stand_ins.normal,
    "dropout": stand_ins.dropout,
}


def forward(problem: Problem, operands: Tensors) -> Tensors:
    """The forward pass. An operation that is one call needs no definition: its case names the function in `_torch`."""
    if "_torch" not in problem:
        return DEFINITIONS[problem["op"]](problem, operands)
    inputs = (tensor for name, tensor in operands.items() if name != "dy")
    return {"y": attrgetter(problem["_torch"])(torch)(*inputs, **problem.get("_options", {}))}
