"""Exports a network to ONNX, and saves inputs for it beside the model."""

from pathlib import Path

import torch
from safetensors.torch import save_file

from .networks import NETWORKS


def disturb(module: torch.nn.Module) -> None:
    """Moves the vectors that start as zeros or ones, so that a bias or a norm that is left out shows."""
    for vector in module.state_dict().values():
        if vector.is_floating_point() and vector.dim() == 1:
            vector += 0.1 * torch.randn_like(vector)


def export(name: str, path: Path) -> None:
    """`name` is a network's, then perhaps `-N` for the TorchScript exporter at opset N, then perhaps `-f16`."""
    kind, *options = name.split("-")
    torch.manual_seed(0)
    network = NETWORKS[kind]()
    module, inputs, symbolic = network.module.eval(), network.inputs, network.symbolic
    disturb(module)
    if "f16" in options:
        module, inputs = module.half(), {key: x.half() if x.is_floating_point() else x for key, x in inputs.items()}
    if options and options[0].isdigit():
        how = {"dynamo": False, "opset_version": int(options[0]), "dynamic_axes": symbolic}
    else:
        shapes = torch.export.ShapesCollection()
        for key, axes in symbolic.items():
            shapes[inputs[key]] = dict.fromkeys(axes, torch.export.Dim.DYNAMIC)
        how = {"verbose": False, "dynamic_shapes": shapes.dynamic_shapes(module, tuple(inputs.values()))}
    torch.onnx.export(module, tuple(inputs.values()), path, input_names=list(inputs), **how)
    save_file(inputs, path.with_suffix(".safetensors"))
