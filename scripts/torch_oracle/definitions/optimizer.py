"""Optimisers."""

import torch

from ..problem import Definitions, Problem, Tensors, given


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


DEFINITIONS: Definitions = {
    **dict.fromkeys(["sgd", "adam"], optimiser_step),
}
