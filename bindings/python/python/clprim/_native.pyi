"""The module that bindings/python/src builds. Dtypes are named as in problems: `f32`, `bf16`, `i64` and so on."""

import os
from collections import abc
from typing import Any, TypeAlias, TypeVar, final

import numpy.typing as npt

from . import Local, Pointer

_T = TypeVar("_T")
_Sizes: TypeAlias = abc.Sequence[int]
_Path: TypeAlias = str | os.PathLike[str]

VERSION: str

def devices() -> list[dict[str, Any]]:
    """The facts of every device, in the order of their indices."""

def operations() -> list[dict[str, Any]]:
    """Every operation, with its operands, scalars, dtypes and algorithms."""

@final
class Spec:
    """All that a plan needs to know about a tensor. Strides are in elements."""

    def __new__(cls, dtype: str, shape: _Sizes, strides: _Sizes | None = None) -> Spec: ...
    @property
    def dtype(self) -> str: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def strides(self) -> tuple[int, ...]: ...

@final
class Device:
    """An OpenCL device, with a queue, a memory pool and caches of its own.

    `selector` is an index, `gpu`, `cpu` or part of a name. The `CLPRIM_` variables give whatever is left out.
    """

    def __new__(
        cls,
        selector: int | str | None = None,
        *,
        plan_as: str | None = None,
        profile: _Path | None = None,
        cache_dir: _Path | None = None,
        record: _Path | None = None,
        matrix_units: str | None = None,
        memory_limit: int | None = None,
        pool_limit: int | None = None,
        scratch_limit: int | None = None,
    ) -> Device: ...
    @staticmethod
    def from_raw(context: int, queue: int, **options: Any) -> Device:
        """Works on another library's `cl_context` and in-order `cl_command_queue`. A bad handle may crash."""
    @property
    def name(self) -> str: ...
    @property
    def info(self) -> dict[str, Any]: ...
    @property
    def raw_id(self) -> int: ...
    @property
    def raw_context(self) -> int: ...
    @property
    def raw_queue(self) -> int: ...
    def run(self, op: str, /, **keywords: Any) -> Any:
        """Runs an operation once, without waiting. Keywords are its operands, scalars and fields.

        Results that are not given are allocated. It returns `y` if that is the only one, and else a dictionary.
        """
    def flush(self) -> None: ...
    def synchronize(self) -> None: ...
    def mark(self) -> Event:
        """An event that ends with the work queued so far."""
    def wait_for(self, event: Event) -> None:
        """Holds later work back until `event` has ended."""
    def record(self, steps: abc.Callable[[], _T]) -> tuple[Sequence, _T]:
        """Calls `steps`, and returns its launches as a sequence, with its result."""
    def tune(self, *work: Plan | _Path, seconds: float = 90.0, accept_noise: bool = False) -> list[dict[str, Any]]:
        """Tunes plans, problem files and built-in workloads into the profile."""
    def start_trace(self) -> None: ...
    def finish_trace(self) -> list[tuple[str, float]]:
        """Each operation since `start_trace`, with its seconds."""
    def memory_stats(self) -> dict[str, int]: ...
    def reset_peak_bytes(self) -> None:
        """Starts `peak_bytes` again from what is held now."""
    def trim(self) -> None:
        """Gives back all the memory that no tensor or plan holds."""

@final
class Event:
    @staticmethod
    def from_raw(device: Device, event: int) -> Event: ...
    @property
    def raw(self) -> int: ...
    def has_ended(self) -> bool: ...
    def wait(self) -> None: ...

@final
class Sequence:
    """Recorded launches, on the tensors that they were recorded with."""

    def run(self) -> None: ...

@final
class Tensor:
    """A view of device memory. Only `contiguous` and `to_dtype` may copy."""

    def __new__(cls, device: Device, values: npt.ArrayLike, dtype: str | None = None) -> Tensor: ...
    @staticmethod
    def empty(device: Device, spec: Spec) -> Tensor: ...
    @staticmethod
    def zeros(device: Device, spec: Spec) -> Tensor: ...
    @staticmethod
    def from_raw(device: Device, buffer: int, spec: Spec, offset_bytes: int = 0) -> Tensor:
        """Wraps a `cl_mem` of the device's context, and retains it. A bad handle may crash."""
    def numpy(self) -> npt.NDArray[Any]:
        """Waits, and downloads a copy. bf16 arrives as float32."""
    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> npt.NDArray[Any]: ...
    def __bool__(self) -> bool: ...
    @property
    def device(self) -> Device: ...
    @property
    def spec(self) -> Spec: ...
    @property
    def dtype(self) -> str: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def offset_bytes(self) -> int: ...
    @property
    def raw_buffer(self) -> int:
        """The `cl_mem`. Once it has been given out, the buffer never returns to the pool."""
    def slice(self, axis: int, start: int, stop: int) -> Tensor: ...
    def permute(self, axes: _Sizes) -> Tensor: ...
    def reshape(self, shape: _Sizes) -> Tensor: ...
    def broadcast_to(self, shape: _Sizes) -> Tensor: ...
    def as_strided(self, spec: Spec, offset_bytes: int = 0) -> Tensor: ...
    def contiguous(self) -> Tensor: ...
    def to_dtype(self, dtype: str) -> Tensor: ...
    def copy_from(self, source: Tensor) -> None: ...

@final
class Problem:
    """One operation with its shapes and options, from the JSON of docs/problems.md or a dictionary of the same."""

    def __new__(cls, problem: str | dict[str, Any]) -> Problem: ...
    @property
    def inputs(self) -> dict[str, Spec]: ...
    @property
    def outputs(self) -> dict[str, Spec]: ...
    @property
    def kept(self) -> dict[str, Spec]:
        """The operands of a backward pass that its `forward` pass writes."""
    @property
    def scalars(self) -> list[str]: ...
    def forward(self) -> Problem: ...
    def plan(self, device: Device) -> Plan: ...

@final
class Plan:
    """A problem compiled for one device."""

    def run(self, packed: PackedWeights | None = None, /, **operands: Tensor | float) -> None: ...
    def pack(self, weights: Tensor) -> PackedWeights:
        """For a `packed` problem, a snapshot of the weights in the form that this plan reads fastest."""
    @property
    def summary(self) -> dict[str, Any]: ...

@final
class PackedWeights: ...

@final
class KernelSource:
    """OpenCL C, after the prelude of docs/embedding.md. `choices` are the macros that tuning may choose."""

    def __new__(
        cls,
        entry: str,
        text: str,
        *,
        defines: dict[str, Any] = ...,
        dtype: str = "f32",
        group: _Sizes | None = None,
        prelude: bool = True,
        wide_indices: bool = False,
        choices: dict[str, _Sizes] = ...,
        key: str = "",
    ) -> KernelSource: ...
    def build(self, device: Device) -> Kernel: ...
    def tune(
        self,
        device: Device,
        launch: abc.Callable[[Kernel], object],
        is_right: abc.Callable[[Kernel], object],
        seconds: float = 10.0,
    ) -> Kernel:
        """Times `launch` on each choice, and saves the fastest that `is_right` accepts."""

@final
class Kernel:
    def launch(self, groups: _Sizes, *arguments: Tensor | Pointer | Local | npt.ArrayLike) -> None:
        """Enqueues so many work-groups in each dimension. Nothing can check that a kernel stays inside its tensors.

        A Python int is an `int` and a float a `float`. A NumPy scalar or record gives its own bytes.
        """
    @property
    def group_size(self) -> int: ...
    def defined(self, name: str) -> int | None: ...

# The rest serves the package's own modules.

def command(launcher: list[str], arguments: list[str]) -> int: ...
def note_fork() -> None: ...
def is_in_bad_fork() -> bool: ...
def onnx_operators() -> list[str]: ...

@final
class OnnxSession:
    def __new__(cls, device: Device, model: _Path | bytes, f16: bool, cache_limit: int) -> OnnxSession: ...
    def inputs(self) -> list[list[Any]]: ...
    def outputs(self) -> list[list[Any]]: ...
    def run(self, inputs: dict[str, Tensor]) -> list[tuple[str, Tensor]]: ...

@final
class TorchBridge:
    def __new__(cls, tensor_type: type, open: abc.Callable[[], Device]) -> TorchBridge: ...
    def device(self) -> Device: ...
    @property
    def is_open(self) -> bool: ...
    def close(self) -> None: ...
    def empty(self, like: Any, shape: _Sizes, strides: _Sizes) -> Any: ...
    def grow(self, old: Any, bytes: int) -> Any: ...
    def copy(self, target: Any, source: Any) -> None: ...
    def upload(self, target: Any, host: Any) -> None: ...
    def download(self, source: Any, host: Any) -> None: ...
    def share(self, tensor: Any, lasting: bool) -> Tensor: ...
    def uses(self, tensor: Any) -> int | None: ...
    def adopt(self, tensor: Tensor) -> Any: ...

@final
class TorchCaller:
    def __new__(
        cls, bridge: TorchBridge, describe: abc.Callable[..., Any], state: abc.Callable[[], object]
    ) -> TorchCaller: ...
    def __call__(self, name: str, /, **keywords: Any) -> Any: ...

@final
class GuardType:
    def __new__(cls, answer: object) -> GuardType: ...
    def __call__(self) -> Any: ...
    def take(self) -> BaseException | None: ...
