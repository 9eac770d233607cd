"""The device's random state: a seed, and a count of the operations that have drawn from it."""

import hashlib
import secrets
import struct
import threading
from typing import Any

import torch

_STATE = struct.Struct("<QQ")
_lock = threading.Lock()
_seed, _draws = torch.initial_seed(), 0


def manual_seed(seed: int) -> None:
    global _seed, _draws
    with _lock:
        _seed, _draws = int(seed) % 2**64, 0


manual_seed_all = manual_seed


def seed() -> None:
    manual_seed(secrets.randbits(64))


def initial_seed() -> int:
    return _seed


def get_rng_state(device: Any = None) -> torch.Tensor:
    with _lock:
        return torch.tensor(list(_STATE.pack(_seed, _draws)), dtype=torch.uint8, device="cpu")


def set_rng_state(new_state: torch.Tensor, device: Any = None) -> None:
    global _seed, _draws
    if new_state.dtype != torch.uint8 or new_state.shape != (_STATE.size,):
        raise RuntimeError(f"the random state must be {_STATE.size} bytes from get_rng_state, not {new_state.shape}")
    with _lock:
        _seed, _draws = _STATE.unpack(bytes(new_state.tolist()))


def next_seed(generator: torch.Generator | None = None) -> int:
    """The seed of one random operation. A generator, which can only be the CPU's, takes the device's place."""
    global _draws
    if generator is not None:
        return int(torch.randint(2**63 - 1, (), generator=generator, device="cpu"))
    with _lock:
        _draws += 1
        state = _STATE.pack(_seed, _draws)
    return int.from_bytes(hashlib.blake2b(state, digest_size=8).digest(), "little") >> 1
