#!/usr/bin/env python3
"""Writes the ONNX standard's operator tests into a folder, for tests/onnx_standard.rs."""

import argparse
import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from onnx.backend.test.loader import load_model_tests
from safetensors.numpy import save_file

import onnx

DTYPES = {"float16", "bfloat16", "float32", "float64", "bool", "uint8", "int8", "int32", "int64"}


def save(ports: Any, values: Any, path: Path) -> None:
    """Writes nothing if a value is no tensor of a dtype that clprim has. Such a model must be refused."""
    arrays = [onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value for value in values]
    if all(isinstance(array, np.ndarray | np.generic) and array.dtype.name in DTYPES for array in arrays):
        save_file({port.name: np.array(array, order="C") for port, array in zip(ports, arrays, strict=False)}, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    # The cases overflow and divide by zero on purpose.
    warnings.simplefilter("ignore")
    index = []
    for case in load_model_tests(kind="node"):
        assert case.model is not None and case.data_sets is not None
        inputs, outputs = case.data_sets[0]
        onnx.save(case.model, folder / f"{case.name}.onnx")
        save(case.model.graph.input, inputs, folder / f"{case.name}.inputs")
        save(case.model.graph.output, outputs, folder / f"{case.name}.outputs")
        index.append({"name": case.name, "rtol": case.rtol, "atol": case.atol})
    (folder / "index.json").write_text(json.dumps(index))


if __name__ == "__main__":
    main()
