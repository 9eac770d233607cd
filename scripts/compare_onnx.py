#!/usr/bin/env python3
"""Compares `clprim run` with ONNX Runtime on whole models. Any but MiniLM is exported from PyTorch, once."""

import argparse
import sys
from pathlib import Path

from onnx_checks.compare import MINILM, ROOT, error, fetch_minilm

# A number is an opset for the TorchScript exporter. Without one, the exporter is the newer, which uses torch.export.
MODELS = [
    "minilm",
    "resnet18-17",
    "resnet50-17",
    "mobilenet-11",
    "unet-11",
    "unet",
    "vit-14",
    "vit",
    "whisper-17",
    "bert-14",
    "bert",
    "gpt2-14",
    "gpt2",
    "llama-17",
    "llama",
    "llama-17-f16",
    "t5-14",
    "detr-14",
    "convnext-13",
    "convnext",
    "swin-14",
    "efficientnet-13",
    "wav2vec2-14",
    "wav2vec2",
    "detector-13",
    "detector",
    "recurrent-13",
    "recurrent",
]
TOLERANCE, F16_TOLERANCE = 1e-4, 1e-2


def make(name: str, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if name == MINILM:
        fetch_minilm(path)
    else:
        # Only an export needs PyTorch.
        from onnx_checks.export import export

        export(name, path)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS, help=f"by default: {' '.join(MODELS)}")
    parser.add_argument("--folder", type=Path, default=ROOT / "target/onnx/models", help="where the models are kept")
    parser.add_argument("--f16", action="store_true", help="give clprim this option")
    options = parser.parse_args()
    failures = 0
    for name in options.models:
        path = options.folder / f"{name}.onnx"
        if not path.with_suffix(".safetensors").exists():
            make(name, path)
        found = error(path, ["--f16"] if options.f16 else [])
        passes = found <= (F16_TOLERANCE if options.f16 or name.endswith("-f16") else TOLERANCE)
        failures += not passes
        print(f"{name:20} {found:8.1e} {'ok' if passes else 'FAILED'}", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
