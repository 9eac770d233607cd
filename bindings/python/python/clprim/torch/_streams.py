"""Streams and events, as in `torch.cuda`. The device has one queue, so every stream is that one."""

import contextlib
import time
from typing import Any

import torch

from .. import _native
from ._bridge import AnyDevice, bridge


def synchronize(device: AnyDevice = None) -> None:
    if bridge.is_open:
        bridge.device().synchronize()


class Event:
    """A point in the queue. With `enable_timing`, `record` waits for it and reads the host's clock."""

    def __init__(self, enable_timing: bool = False, blocking: bool = False) -> None:
        self._is_timed = enable_timing
        self._mark: _native.Event | None = None
        self._seconds: float | None = None

    def record(self, stream: Any = None) -> None:
        self._mark = bridge.device().mark()
        if self._is_timed:
            self._mark.wait()
            self._seconds = time.perf_counter()

    def wait(self, stream: Any = None) -> None:
        """Later work comes after the event in any case."""

    def query(self) -> bool:
        return self._mark is None or self._mark.has_ended()

    def synchronize(self) -> None:
        if self._mark is not None:
            self._mark.wait()

    def elapsed_time(self, end_event: "Event") -> float:
        """In milliseconds."""
        if self._seconds is None or end_event._seconds is None:
            raise RuntimeError("both events must be made with enable_timing=True, and recorded")
        return 1e3 * (end_event._seconds - self._seconds)


class Stream(torch.Stream):
    """PyTorch's own streams for the device do nothing, not even wait."""

    def __new__(cls, device: AnyDevice = None, priority: int = 0) -> Any:
        return super().__new__(
            cls, stream_id=0, device_index=0, device_type=int(torch._C._autograd.DeviceType.PrivateUse1)
        )

    def synchronize(self) -> None:
        synchronize()

    def query(self) -> bool:
        return self.record_event().query()

    def record_event(self, event: Any = None) -> Any:
        event = event or Event()
        event.record()
        return event

    def wait_event(self, event: Any) -> None:
        """Later work comes after the event in any case."""


_queue = Stream()


def current_stream(device: AnyDevice = None) -> Stream:
    return _queue


def stream(stream: torch.Stream | None) -> contextlib.AbstractContextManager[None]:
    return contextlib.nullcontext()
