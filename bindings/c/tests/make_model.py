"""Writes affine.onnx, the model of session.cpp. It needs the `onnx` package."""

from pathlib import Path

import onnx

MODEL = """
<ir_version: 8, opset_import: ["" : 17]>
affine (float[batch, 2] x) => (float[batch, 2] y)
<float[2, 2] w = {1, 2, 3, 4}, float[2] b = {1, -100}>
{
    sums = Gemm(x, w, b)
    y = Relu(sums)
}
"""

onnx.save(onnx.parser.parse_model(MODEL), Path(__file__).with_name("affine.onnx"))
