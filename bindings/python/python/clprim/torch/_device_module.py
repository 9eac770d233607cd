"""Registers the device, with this module as `torch.ocl`. Its functions are those of `torch.cuda` that apply."""

import contextlib
import functools
import sys
from collections.abc import Iterator
from typing import Any, TypeAlias

import torch
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from .. import Error, _native, devices
from ._bridge import NAME, bridge, starting_the_driver
from ._packing import forget_packed_weights
from ._random import get_rng_state, initial_seed, manual_seed, manual_seed_all, seed, set_rng_state

__all__ = ["get_rng_state", "initial_seed", "manual_seed", "manual_seed_all", "seed", "set_rng_state"]

AnyDevice: TypeAlias = torch.device | str | int | None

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


def synchronize(device: AnyDevice = None) -> None:
    if bridge.is_open:
        bridge.device().synchronize()


def empty_cache() -> None:
    forget_packed_weights()
    if bridge.is_open:
        bridge.device().trim()


def memory_stats(device: AnyDevice = None) -> dict[str, int]:
    return bridge.device().memory_stats()


def memory_allocated(device: AnyDevice = None) -> int:
    return memory_stats()["used_bytes"]


def max_memory_allocated(device: AnyDevice = None) -> int:
    return memory_stats()["peak_bytes"]


def is_bf16_supported(*_: Any, **__: Any) -> bool:
    return True


def get_amp_supported_dtype() -> list[torch.dtype]:
    return [torch.float16, torch.bfloat16]


guard_type = _native.GuardType(torch._C._autograd.DeviceType.PrivateUse1)


class _Guard(torch._C._acc.DeviceGuard):
    type_ = guard_type


_setup_privateuseone_for_python_backend(NAME, backend_module=sys.modules[__name__], device_guard=_Guard())
