"""Attention."""

import torch
import torch.nn.functional as F

from ..problem import Definitions, Problem, Tensors, given


def attention(problem: Problem, operands: Tensors) -> Tensors:
    q, k, v = (operands[name] for name in "qkv")
    mask = operands.get("mask", q.new_zeros(1, 1)).expand(*q.shape[:3], k.shape[2])
    if problem.get("causal"):
        mask = mask + q.new_full(mask.shape[2:], -torch.inf).triu(1 + problem.get("causal_offset", 0))
    results = {"y": F.scaled_dot_product_attention(q, k, v, mask, enable_gqa=True, **given(problem, "scale"))}
    if problem.get("keep"):
        keys = k.repeat_interleave(q.shape[1] // k.shape[1], dim=1)
        scores = problem.get("scale", q.shape[3] ** -0.5) * q @ keys.mT + mask
        largest = scores.amax(-1, keepdim=True).nan_to_num(neginf=0)
        results["statistics"] = torch.cat([largest, (scores - largest).exp().sum(-1, keepdim=True)], dim=-1)
    return results


DEFINITIONS: Definitions = {
    "attention": attention,
}
