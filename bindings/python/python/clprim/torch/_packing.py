"""Packs constant weights once, where a CPU device would otherwise rearrange them in every product.

Weights count as constant once they serve the same product twice with no other use of their storage in between, which
never happens in training. Any other use, even a read, makes the copy stale. A recorded sequence's uses cannot be
counted, so the first recording ends all packing.
"""

import atexit
import dataclasses
import functools
import weakref
from typing import Any

import torch

from .. import PackedWeights, Plan, Problem
from ._bridge import bridge
from ._describe import dtype_name

# Smaller weights stay in the cache, and fewer rows read the weights where they lie.
LEAST_WEIGHTS, LEAST_ROWS = 1 << 18, 64


@dataclasses.dataclass
class _Seen:
    product: tuple[Any, ...]
    uses: int
    """The storage's count just after that product."""
    packed: tuple[Plan, PackedWeights] | None = None


_seen: weakref.WeakKeyDictionary[torch.UntypedStorage, _Seen] = weakref.WeakKeyDictionary()
forget_packed_weights = _seen.clear
# A plan keeps its device open.
atexit.register(forget_packed_weights)


@functools.cache
def _is_cpu() -> bool:
    return bridge.device().info["kind"] == "cpu"


def _pack(a: torch.Tensor, b: torch.Tensor, has_bias: bool) -> tuple[Plan, PackedWeights]:
    fields = {"op": "gemm", "a": a.shape, "b": b.shape, "bias": has_bias, "dtype": dtype_name(a.dtype)}
    plan = Problem(fields | {"packed": True, "strides": {"b": b.stride()}}).plan(bridge.device())
    return plan, plan.pack(bridge.share(b, False))


def with_packed_weights(a: torch.Tensor, b: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor | None:
    """`a @ b + bias`, or None if `b` is not known to be constant, or packing would not pay."""
    if b.numel() < LEAST_WEIGHTS or a.shape[0] < LEAST_ROWS or b.is_cpu or not _is_cpu():
        return None
    dense = {"a": a} if bias is None else {"a": a, "bias": bias}
    if b.data_ptr() % 16 or not all(x.is_contiguous() and x.data_ptr() % 16 == 0 for x in dense.values()):
        return None
    if (uses := bridge.uses(b)) is None:
        return None
    storage, product = b.untyped_storage(), (b.data_ptr(), b.shape, b.stride(), b.dtype, a.shape, bias is None)
    seen = _seen.get(storage)
    if seen is None or seen.product != product or uses > seen.uses:
        _seen[storage] = _Seen(product, uses + 1)
        return None
    if seen.packed is None:
        seen.packed, seen.uses = _pack(a, b, bias is not None), uses + 1
    (plan, weights), y = seen.packed, a.new_empty(a.shape[0], b.shape[1])
    plan.run(weights, **{name: bridge.share(x, False) for name, x in (dense | {"y": y}).items()})
    return y
