"""Registers Python functions as the device's kernels for ATen's operators."""

import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import torch

from ..errors import InvalidError, UnsupportedError
from ._fallback import FallbackError, on_the_cpu

Kernel = Callable[..., Any]
F = TypeVar("F", bound=Kernel)

# Bad input counts too: the CPU then raises the error that PyTorch's users know.
REFUSALS = (UnsupportedError, InvalidError)
FACTORY_OPTIONS = {"layout", "device", "pin_memory"}

library = torch.library.Library("aten", "IMPL")
absent: list[str] = []
"""The names that were asked for, and that this PyTorch does not have."""

_chains: dict[str, list[Kernel]] = {}
_variants: set[str] = set()
_is_autocasting = torch._C._is_any_autocast_enabled


def overload(name: str) -> Any:
    """`torch.ops.aten.add.Tensor` for `add.Tensor`."""
    base, _, variant = name.partition(".")
    return getattr(getattr(torch.ops.aten, base), variant or "default")


def _known(names: str) -> Iterator[str]:
    for name in names.split():
        if torch._C._dispatch_has_kernel(f"aten::{name}"):
            yield name
        else:
            absent.append(name)


def _is_composite(name: str) -> bool:
    """Whether PyTorch breaks it up before autograd, which then has no derivative for the whole."""
    has = torch._C._dispatch_has_kernel_for_dispatch_key
    return has(f"aten::{name}", "CompositeImplicitAutograd") and not has(f"aten::{name}", "Autograd")


def kernel(names: str, shortcut: Callable[[Kernel], Kernel] | None = None) -> Callable[[F], F]:
    """Registers a function for the overloads in `names`, and for their in-place and `out=` forms.

    It takes the schema's arguments, and must repeat its defaults. If it also has a keyword `out`, in-place forms write
    through that; otherwise they copy. If it refuses, the next function registered for the name is tried, then the CPU.
    `shortcut` takes a function that does all this, and gives a quicker one for PyTorch to call in its place.
    """

    def register(function: F) -> F:
        for name in _known(names):
            if _is_composite(name):
                raise TypeError(f"aten::{name} has no derivative of its own: register its parts, or use `composite`")
            if name in _chains:
                _chains[name].append(function)
            else:
                _register_variants(name, function, _register(name, function, shortcut))
        return function

    return register


def _register(name: str, first: Kernel, shortcut: Callable[[Kernel], Kernel] | None) -> Kernel:
    chain = _chains[name] = [first]

    def dispatch(*args: Any, **kwargs: Any) -> Any:
        if _is_autocasting():
            # Autocast has dealt with this operator, and must not also round the pieces that its kernel is made of.
            with torch._C._DisableAutocast():
                return dispatch(*args, **kwargs)
        try:
            return first(*args, **kwargs)
        except REFUSALS as refusal:
            reason = _reason(refusal)
        for function in chain[1:]:
            try:
                return function(*args, **kwargs)
            except REFUSALS as refusal:
                _reason(refusal)
        return on_the_cpu(overload(name), args, kwargs, reason)

    library.impl(name, shortcut(dispatch) if shortcut else dispatch, "PrivateUse1", allow_override=name in _variants)
    return dispatch


def _reason(refusal: Exception) -> str:
    """A fallback that was forbidden further in is no refusal of this kernel's, and is raised again."""
    if isinstance(refusal, FallbackError):
        raise refusal
    return str(refusal)


def _inputs(schema: Any) -> list[tuple[str, bool]]:
    formals = [formal for formal in schema.arguments if not formal.is_out]
    options = FACTORY_OPTIONS | {"dtype"} if any(formal.name == "pin_memory" for formal in formals) else set()
    return [(str(formal.type), formal.kwarg_only) for formal in formals if formal.name not in options]


def _register_variants(name: str, function: Kernel, functional: Kernel) -> None:
    base, _, variant = name.partition(".")
    schema = torch._C._get_schema(f"aten::{base}", variant)
    if schema.is_mutable:
        return
    schemas = torch._C._jit_get_schemas_for_operator
    for other in schemas(f"aten::{base}") + schemas(f"aten::{base}_"):
        other_name = f"{other.name.removeprefix('aten::')}.{other.overload_name}".rstrip(".")
        if not other.is_mutable or _inputs(other) != _inputs(schema) or other_name in _chains.keys() | _variants:
            continue
        if not torch._C._dispatch_has_kernel(f"aten::{other_name}") or _is_composite(other_name):
            continue
        if outs := [formal.name for formal in other.arguments if formal.is_out]:
            is_factory = any(formal.name == "pin_memory" for formal in schema.arguments)
            library.impl(other_name, _into_outs(functional, outs, is_factory, bool(other.returns)), "PrivateUse1")
        else:
            library.impl(other_name, _in_place(function, functional), "PrivateUse1")
        _variants.add(other_name)


def store(target: torch.Tensor, result: torch.Tensor) -> torch.Tensor:
    """Copies an operator's result to where the caller wants it, under PyTorch's rule for casts."""
    if not torch.can_cast(result.dtype, target.dtype):
        raise RuntimeError(f"result type {result.dtype} can't be cast to the desired output type {target.dtype}")
    if result.shape != target.shape:
        raise RuntimeError(
            f"output with shape {list(target.shape)} doesn't match the broadcast shape {list(result.shape)}"
        )
    return target.copy_(result)


def _in_place(function: Kernel, functional: Kernel) -> Kernel:
    writes_through = "out" in inspect.signature(function).parameters

    def in_place(x: torch.Tensor, /, *args: Any, **kwargs: Any) -> torch.Tensor:
        if writes_through:
            try:
                function(x, *args, out=x, **kwargs)
                return x
            except REFUSALS as refusal:
                # Such as an operand that overlaps `x`.
                _reason(refusal)
        return store(x, functional(x, *args, **kwargs))

    return in_place


def _into_outs(functional: Kernel, names: list[str], is_factory: bool, returns: bool) -> Kernel:
    def resized(target: Any, result: Any) -> Any:
        if isinstance(target, list):
            return [resized(*pair) for pair in zip(target, result, strict=True)]
        if result is None:
            return target
        return store(target if target.shape == result.shape else target.resize_(result.shape), result)

    def into_outs(*args: Any, **kwargs: Any) -> Any:
        targets = [kwargs.pop(name) for name in names]
        if is_factory:
            kwargs |= {"dtype": targets[0].dtype, "device": targets[0].device}
        results = functional(*args, **kwargs)
        stored = resized(targets[0], results) if len(names) == 1 else tuple(resized(targets, results))
        return stored if returns else None

    return into_outs


def _decomposed(op: Any, /, *args: Any, **kwargs: Any) -> Any:
    function = torch._decomp.decomposition_table.get(op)
    result = function(*args, **kwargs) if function else NotImplemented
    if result is NotImplemented:
        raise UnsupportedError("PyTorch has no decomposition for these arguments")
    return result


def decompose(names: str) -> None:
    """Registers PyTorch's own decompositions of the overloads in `names`, in terms of other operators."""
    for name in _known(names):
        kernel(name)(functools.partial(_decomposed, overload(name)))


def _whole_or_in_pieces(op: Any, function: Kernel, /, *args: Any, **kwargs: Any) -> Any:
    try:
        return function(*args, **kwargs)
    except REFUSALS as refusal:
        _reason(refusal)
    return op._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)


def composite(names: str) -> Callable[[F], F]:
    """Takes whole an operator that PyTorch would break up before autograd.

    The function must be differentiable. If it refuses, PyTorch's own pieces run.
    """

    def register(function: F) -> F:
        for name in _known(names):
            for key in "AutogradPrivateUse1", "PrivateUse1":
                library.impl(name, functools.partial(_whole_or_in_pieces, overload(name), function), key)
        return function

    return register
