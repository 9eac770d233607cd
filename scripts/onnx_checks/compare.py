"""Runs a model with `clprim run` and with ONNX Runtime, and compares their outputs."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file, save_file

ROOT = Path(__file__).resolve().parents[2]
CLPRIM = os.environ.get("CLPRIM", str(ROOT / "target/debug/clprim"))
MINILM = "minilm"


def fetch_minilm(path: Path) -> None:
    """Links Xenova/all-MiniLM-L6-v2 to `path`, and saves two sentences of 128 tokens beside it. One is padded."""
    path.symlink_to(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    ids = np.random.default_rng(0).integers(1000, 30000, (2, 128))
    mask = (np.arange(128) < np.array([[128], [77]])).astype(np.int64)
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
    save_file(inputs, path.with_suffix(".safetensors"))


def error(model: Path, flags: list[str]) -> float:
    """The largest difference, as a share of that output's largest magnitude, on the inputs that lie beside `model`."""
    inputs = model.with_suffix(".safetensors")
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "output.safetensors"
        if subprocess.call([CLPRIM, "run", model, "--input", inputs, "--output", output, *flags]):
            return np.inf
        ours = load_file(output)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    given = load_file(inputs)
    results = session.run(None, {port.name: given[port.name] for port in session.get_inputs()})
    errors = []
    for port, theirs in zip(session.get_outputs(), results, strict=True):
        if (ours[port.name].dtype, ours[port.name].shape) != (theirs.dtype, theirs.shape):
            return np.inf
        wide = theirs.astype(np.float64)
        errors.append(np.abs(ours[port.name] - wide).max() / np.abs(wide).max())
    return float(np.max(errors))
