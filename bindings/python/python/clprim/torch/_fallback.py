"""Runs on the CPU what the device cannot. This is the one place where clprim computes on the host."""

import collections
import os
import warnings
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map

from ..errors import InvalidError, UnsupportedError
from ._bridge import NAME

fallbacks: collections.Counter[str] = collections.Counter()
"""How often each operator has run on the CPU."""

_warned: set[str] = set()
# Batch norm writes these, though its schema does not say so.
_SILENTLY_WRITTEN = {"running_mean", "running_var"}


class FallbackError(UnsupportedError):
    """An operator would have run on the CPU, and `CLPRIM_FALLBACK` is `error`."""


class FallbackWarning(UserWarning):
    """An operator ran on the CPU. Each warns once."""


def refuse_if_forbidden(name: str, reason: str) -> None:
    choice = os.environ.get("CLPRIM_FALLBACK") or "warn"
    if choice not in ("warn", "error"):
        raise InvalidError(f"CLPRIM_FALLBACK must be warn or error, not {choice!r}")
    if choice == "error":
        raise FallbackError(f"{name} would run on the CPU, and CLPRIM_FALLBACK=error: {reason}")


def count(name: str, reason: str) -> None:
    fallbacks[name] += 1
    if name not in _warned:
        _warned.add(name)
        warnings.warn(f"{name} runs on the CPU, not on {NAME}: {reason}", FallbackWarning, stacklevel=4)


def on_the_cpu(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any], reason: str) -> Any:
    refuse_if_forbidden(op.name(), reason)
    if any(result.alias_info and not result.alias_info.is_write for result in op._schema.returns):
        raise UnsupportedError(f"{op.name()} gives a view, so it cannot run on the CPU in place of {NAME}")
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    copies = {id(x): x.cpu() for x in tensors if x.device.type == NAME}
    written: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    def to_host(value: Any, formal: Any) -> Any:
        if isinstance(value, int | float | complex) and isinstance(formal.type, torch.TensorType):
            return _as_operand(op, value, tensors)
        if isinstance(value, list | tuple):
            return [to_host(item, formal) for item in value]
        if isinstance(value, torch.device):
            return torch.device("cpu")
        if id(value) not in copies:
            return value
        if (formal.alias_info and formal.alias_info.is_write) or formal.name in _SILENTLY_WRITTEN:
            written[id(copies[id(value)])] = copies[id(value)], value
        return copies[id(value)]

    def to_device(value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        return written[id(value)][1] if id(value) in written else value.to(NAME)

    formals = {formal.name: formal for formal in op._schema.arguments}
    # Bad input raises PyTorch's own error here, and is no fallback.
    results = op(*map(to_host, args, formals.values()), **{k: to_host(v, formals[k]) for k, v in kwargs.items()})
    count(op.name(), reason)
    for host, tensor in written.values():
        (tensor if tensor.shape == host.shape else tensor.resize_(host.shape)).copy_(host)
    return tree_map(to_device, results)


def _as_operand(op: Any, number: complex, tensors: list[torch.Tensor]) -> Any:
    """A number that PyTorch had wrapped as a tensor arrives unwrapped, and most operators do not take it back so."""
    if torch._C._should_allow_numbers_as_tensors(op.overloadpacket.__name__):
        return number
    return torch.tensor(number, dtype=torch.result_type(tensors[0], number) if tensors else None, device="cpu")


_library = torch.library.Library("_", "IMPL")
_library.fallback(lambda op, *args, **kwargs: on_the_cpu(op, args, kwargs, "it has no kernel"), "PrivateUse1")
