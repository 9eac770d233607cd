"""Attention, and rotary embedding."""

import math

import torch
import torch.nn.functional as F

from ..problem import Definitions, Problem, Tensors, given

WORD = 0xFFFFFFFF


def bias(problem: Problem, operands: Tensors) -> torch.Tensor:
    """What is added to the scores: the mask, and negative infinity for each key that a query does not see."""
    q, k = operands["q"], operands["k"]
    mask = operands.get("mask", q.new_zeros(1, 1))
    mask = mask.to(q.dtype).log() if mask.dtype == torch.bool else mask
    key, query = torch.arange(k.shape[2]), torch.arange(q.shape[2])[:, None] + problem.get("causal_offset", 0)
    if "lengths" in operands:
        lengths = operands["lengths"].view(-1, 1, 1, 1)
        mask, query = mask.where(key < lengths, -torch.inf), query + lengths - q.shape[2]
    if problem.get("causal"):
        mask = mask.where((key <= query) & (key > query - problem.get("window", 2**62)), -torch.inf)
    return mask.expand(*q.shape[:3], k.shape[2])


def mixed(bits: torch.Tensor) -> torch.Tensor:
    """MurmurHash3's finaliser, of the low 32 bits."""
    bits = bits & WORD
    bits = (bits ^ bits >> 16) * 0x85EBCA6B & WORD
    bits = (bits ^ bits >> 13) * 0xC2B2AE35 & WORD
    return bits ^ bits >> 16


def is_kept(shape: torch.Size, chance: float, seed: int) -> torch.Tensor:
    """The weights that dropout keeps. PyTorch's own choice is another, so this states clprim's again."""
    low, high = torch.tensor(seed & WORD), torch.tensor(seed >> 32)
    query_salt = mixed(low + mixed(high + 0x9E3779B9))
    key_salt = mixed(query_salt + high + 0x7F4A7C15)
    queries = torch.arange(shape[:3].numel()).view(*shape[:3], 1)
    return mixed(mixed(queries ^ query_salt) + mixed(torch.arange(shape[3]) ^ key_salt)) >> 8 >= chance * 2**24


def attention(problem: Problem, operands: Tensors) -> Tensors:
    q, k, v = (operands[name] for name in "qkv")
    is_plain = not any(problem.get(field) for field in ("dropout", "keep"))
    mask, sharing = bias(problem, operands), q.shape[1] // k.shape[1]
    if is_plain:
        return {"y": F.scaled_dot_product_attention(q, k, v, mask, enable_gqa=True, **given(problem, "scale"))}
    scores = problem.get("scale", q.shape[3] ** -0.5) * q @ k.repeat_interleave(sharing, dim=1).mT + mask
    weights, chance = torch._safe_softmax(scores, -1), torch.tensor(problem.get("dropout", 0.0)).item()
    weights = weights * is_kept(scores.shape, chance, problem.get("seed", 0)) / (1 - chance)
    results = {"y": weights @ v.repeat_interleave(sharing, dim=1)}
    if problem.get("keep"):
        largest = scores.amax(-1, keepdim=True).nan_to_num(neginf=0)
        results["statistics"] = torch.cat([largest, (scores - largest).exp().sum(-1, keepdim=True)], dim=-1)
    return results


def frequencies(problem: Problem, rotated: int) -> torch.Tensor:
    """Each pair's radians from one position to the next."""
    plain = problem.get("base", 10000.0) ** -(torch.arange(0, rotated, 2, dtype=torch.float64) / rotated)
    scaling = problem.get("scaling", {"type": "linear", "factor": 1})
    slowed = plain / scaling["factor"]
    if scaling["type"] == "linear":
        return slowed
    low, high = scaling["low_freq_factor"], scaling["high_freq_factor"]
    turns = scaling["original_length"] * plain / math.tau
    between = torch.lerp(slowed, plain, (turns - low) / (high - low))
    return torch.where(turns < low, slowed, torch.where(turns > high, plain, between))


def turned(problem: Problem, x: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
    """Each pair as a complex number, times one of magnitude 1."""
    rotated = problem.get("rotated", x.shape[3])
    angles = positions.view(-1, 1, x.shape[2], 1) * frequencies(problem, rotated)
    axis, shape = (-1, (-1, 2)) if problem.get("interleaved") else (-2, (2, -1))
    pairs = torch.complex(*x[..., :rotated].double().unflatten(-1, shape).unbind(axis)) * torch.exp(1j * angles)
    return torch.cat([torch.stack([pairs.real, pairs.imag], axis).flatten(-2).to(x.dtype), x[..., rotated:]], -1)


def rotary(problem: Problem, operands: Tensors) -> Tensors:
    return {"y": turned(problem, operands["x"], operands.get("positions", torch.arange(problem["x"][2])))}


def rotary_append(problem: Problem, operands: Tensors) -> Tensors:
    positions = operands["lengths"][:, None] + torch.arange(-problem["q"][2], 0)
    results = {"y": turned(problem, operands["q"], positions)}
    batch, token = torch.nonzero(positions >= 0, as_tuple=True)
    for name, new in {"keys": turned(problem, operands["k"], positions), "values": operands["v"]}.items():
        results[name] = operands[name].clone()
        results[name][batch, :, positions[batch, token]] = new[batch, :, token]
    return results


DEFINITIONS: Definitions = {
    "attention": attention,
    "rotary": rotary,
    "rotary_append": rotary_append,
}
