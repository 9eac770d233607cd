"""Runs ONNX models on a device. docs/onnx.md lists the operators and the limits.

>>> session = clprim.onnx.Session("model.onnx")
>>> session.run({"x": images})["logits"].numpy()
"""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from . import Device, Tensor, _native, default_device

__all__ = ["Port", "Session", "operators"]

operators = _native.onnx_operators


class Port(NamedTuple):
    """An input or output, as the graph declares it."""

    name: str
    dtype: str
    shape: list[int | str | None] | None
    """Each size is a number, a name, or unknown. None if not even the rank is declared."""


class Session:
    """A model from a file or from its bytes, ready to run.

    With `f16`, products, convolutions and their weights are in f16. `cache_limit` sets of input shapes are kept ready.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | bytes,
        device: Device | None = None,
        *,
        f16: bool = False,
        cache_limit: int = 8,
    ) -> None:
        self.device = device or default_device()
        self._session = _native.OnnxSession(self.device, model, f16, cache_limit)
        self.inputs = [Port(*port) for port in self._session.inputs()]
        self.outputs = [Port(*port) for port in self._session.outputs()]

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Tensor]:
        """Takes tensors or arrays by name, and gives new tensors. Reading one waits for it."""
        dtypes = {port.name: port.dtype for port in self.inputs}

        def uploaded(name: str, values: Any) -> Tensor:
            # An array keeps its dtype, so that a wrong one is refused. Lists have none, and NumPy has no bf16.
            converts = not hasattr(values, "dtype") or dtypes.get(name) == "bf16"
            return Tensor(self.device, values, dtypes.get(name) if converts else None)

        tensors = {name: x if isinstance(x, Tensor) else uploaded(name, x) for name, x in inputs.items()}
        return dict(self._session.run(tensors))
