"""Registers the device, with this module as `torch.ocl`. Its functions are those of `torch.cuda` that apply."""

import contextlib
import functools
import sys
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from .. import Error, _native, devices
from ._bridge import NAME, AnyDevice, bridge, starting_the_driver
from ._packing import forget_packed_weights
from ._random import get_rng_state, initial_seed, manual_seed, manual_seed_all, seed, set_rng_state
from ._streams import Event, Stream, current_stream, stream, synchronize

__all__ = [
    "Event",
    "Stream",
    "current_device",
    "current_stream",
    "device",
    "device_count",
    "empty_cache",
    "get_amp_supported_dtype",
    "get_device_name",
    "get_rng_state",
    "initial_seed",
    "is_available",
    "is_bf16_supported",
    "is_initialized",
    "manual_seed",
    "manual_seed_all",
    "max_memory_allocated",
    "memory_allocated",
    "memory_reserved",
    "memory_stats",
    "reset_peak_memory_stats",
    "seed",
    "set_device",
    "set_rng_state",
    "stream",
    "synchronize",
]

# Without this, a checkpoint does not keep the random state for its second pass.
_initialized = True
_is_in_bad_fork = _native.is_in_bad_fork


@functools.cache
def is_available() -> bool:
    try:
        with starting_the_driver():
            return bridge.is_open or bool(devices())
    except Error:
        return False


def is_initialized() -> bool:
    return bridge.is_open


def device_count() -> int:
    """At most one: `CLPRIM_DEVICE` chooses which."""
    return int(is_available())


def current_device() -> int:
    return 0


def set_device(device: AnyDevice) -> None:
    index = device if device is None or isinstance(device, int) else torch.device(device).index
    if index is not None and index > 0:
        raise RuntimeError(f"there is no {NAME}:{index}: a process has one device, and CLPRIM_DEVICE chooses which")


@contextlib.contextmanager
def device(device: AnyDevice) -> Iterator[None]:
    set_device(device)
    yield


def get_device_name(device: AnyDevice = None) -> str:
    return bridge.device().name


def empty_cache() -> None:
    forget_packed_weights()
    if bridge.is_open:
        bridge.device().trim()


def memory_stats(device: AnyDevice = None) -> dict[str, int]:
    stats = bridge.device().memory_stats()
    return {
        "allocated_bytes.all.current": stats["used_bytes"],
        "allocated_bytes.all.peak": stats["peak_bytes"],
        "reserved_bytes.all.current": stats["used_bytes"] + stats["queued_bytes"] + stats["pooled_bytes"],
    }


def memory_allocated(device: AnyDevice = None) -> int:
    return memory_stats()["allocated_bytes.all.current"]


def max_memory_allocated(device: AnyDevice = None) -> int:
    return memory_stats()["allocated_bytes.all.peak"]


def memory_reserved(device: AnyDevice = None) -> int:
    return memory_stats()["reserved_bytes.all.current"]


def reset_peak_memory_stats(device: AnyDevice = None) -> None:
    bridge.device().reset_peak_bytes()


def is_bf16_supported(*_: Any, **__: Any) -> bool:
    return True


def get_amp_supported_dtype() -> list[torch.dtype]:
    return [torch.float16, torch.bfloat16]


_guard_type = _native.GuardType(torch._C._autograd.DeviceType.PrivateUse1)


class _Guard(torch._C._acc.DeviceGuard):
    type_ = _guard_type


_setup_privateuseone_for_python_backend(NAME, backend_module=sys.modules[__name__], device_guard=_Guard())
