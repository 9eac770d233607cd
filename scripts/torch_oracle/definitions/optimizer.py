"""Optimisers, and what steers them."""

import math

import torch

from ..problem import Definitions, Problem, Tensors, given


def optimiser_step(problem: Problem, operands: Tensors) -> Tensors:
    w = operands.get("master", operands["w"]).clone()
    w.grad = operands["gradient"].clone()
    options = given(problem, "momentum", "weight_decay", "nesterov", "eps") | {"lr": problem["learning_rate"]}
    if problem["op"].startswith("sgd"):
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


def step_on_each(problem: Problem, operands: Tensors) -> Tensors:
    results: Tensors = {}
    for number in map(str, range(len(problem["w"]))):
        ours = {name.removesuffix(number): tensor for name, tensor in operands.items()}
        results |= {name + number: tensor for name, tensor in optimiser_step(problem, ours).items()}
    return results


def gradient_norm(problem: Problem, operands: Tensors) -> Tensors:
    """GradScaler's unscaling and update, round `clip_grad_norm_`. The largest gradient shows what they multiply by."""
    gradients = [operands[f"gradient{number}"] for number in range(len(problem["gradient"]))]
    weights = [torch.zeros_like(gradient) for gradient in gradients]
    for w, gradient in zip(weights, gradients, strict=True):
        w.grad = gradient / operands.get("scale", 1)
    norm = torch.nn.utils.clip_grad_norm_(weights, problem.get("max_norm", math.inf)).reshape(1)
    before, after = (torch.cat([x.flatten() for x in xs]).abs().max() for xs in (gradients, [w.grad for w in weights]))
    skip = ~norm.isfinite()
    results = {"norm": norm, "skip": skip, "gradient_scale": (before / after).reshape(1)}
    if "loss_scale" in problem:
        rule = {"growth": 2.0, "backoff": 0.5, "interval": 2000} | problem["loss_scale"]
        scale, good_steps = operands["scale"].float(), operands["good_steps"].clone()
        torch._amp_update_scale_(scale, good_steps, skip.float(), rule["growth"], rule["backoff"], rule["interval"])
        results |= {"scale": scale, "good_steps": good_steps}
    if problem.get("counts_steps"):
        results |= {"steps": operands["steps"] + ~skip, "step": operands["steps"] + 1}
    return results


DEFINITIONS: Definitions = {
    **dict.fromkeys(["sgd", "adam"], optimiser_step),
    **dict.fromkeys(["sgd_many", "adam_many"], step_on_each),
    "gradient_norm": gradient_norm,
    "increment": lambda problem, operands: {"x": operands["x"] + problem.get("by", 1)},
}
