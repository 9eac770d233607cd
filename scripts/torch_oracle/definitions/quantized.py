"""Quantised weights. Codes are [rows, blocks, block], until they are put in clprim's order."""

import torch
import torch.nn.functional as F

from ..problem import Definitions, Problem, Tensors
from .matrix import epilogue

PANEL_ROWS = 32


def sizes(problem: Problem) -> tuple[int, int, int]:
    """The blocks in a row, and the codes and the bytes in a block."""
    block = problem.get("block", 32)
    return -(-problem["w"][1] // block), block, block * problem["bits"] // 8


def weight_shapes(problem: Problem) -> dict[str, list[int]]:
    """The inputs that hold the weights."""
    rows, (blocks, _, size), has_zero_points = problem["w"][0], sizes(problem), problem.get("zero_points")
    if problem["op"] == "import_gguf":
        return {"blocks": [rows, blocks * (2 + size)]}
    if problem["op"] == "import_nbits":
        zero_points = {"row_zero_points": [rows, -(-blocks * problem["bits"] // 8)]} if has_zero_points else {}
        return {"row_codes": [rows, blocks, size], "row_scales": [rows, blocks]} | zero_points
    of_blocks = [-(-rows // PANEL_ROWS), blocks, PANEL_ROWS]
    zero_points = {"zero_points": of_blocks} if has_zero_points else {}
    return {"codes": [*of_blocks[:2], size // 4, PANEL_ROWS, 4], "scales": of_blocks} | zero_points


def unpacked(packed: torch.Tensor, bits: int) -> torch.Tensor:
    return packed.long() if bits == 8 else torch.stack([packed % 16, packed // 16], -1).flatten(-2).long()


def in_panels(problem: Problem, codes: torch.Tensor, scales: torch.Tensor, zeros: torch.Tensor | None) -> Tensors:
    middle = 2 ** (problem["bits"] - 1)

    def panels(rows: torch.Tensor, padding: int) -> torch.Tensor:
        padded = F.pad(rows, [0, 0] * (rows.dim() - 1) + [0, -len(rows) % PANEL_ROWS], value=padding)
        return padded.unflatten(0, (-1, PANEL_ROWS)).transpose(1, 2)

    codes = panels(codes, middle)
    packed = codes if problem["bits"] == 8 else codes[..., 0::2] + 16 * codes[..., 1::2]
    results = {"codes": packed.unflatten(-1, (-1, 4)).transpose(2, 3), "scales": panels(scales, 0)}
    return results if zeros is None else results | {"zero_points": panels(zeros, middle)}


def weights(problem: Problem, operands: Tensors) -> torch.Tensor:
    codes = unpacked(operands["codes"].transpose(2, 3).flatten(-2), problem["bits"])
    zeros = operands["zero_points"][..., None] if "zero_points" in operands else 2 ** (problem["bits"] - 1)
    rows = ((codes - zeros) * operands["scales"][..., None]).transpose(1, 2).flatten(0, 1).flatten(1)
    return rows[: problem["w"][0], : problem["w"][1]]


def quantize(problem: Problem, operands: Tensors) -> Tensors:
    blocks, block, _ = sizes(problem)
    w = F.pad(operands["w"].float(), [0, blocks * block - problem["w"][1]]).unflatten(1, (blocks, block))
    extreme = w.gather(-1, w.abs().argmax(-1, keepdim=True))
    scales = extreme.abs() / 127 if problem["bits"] == 8 else extreme / -8
    steps = w * torch.where(scales == 0, 0, 1 / scales)
    nearest = (steps.double() + steps.sign() / 2).trunc()
    codes = nearest + 128 if problem["bits"] == 8 else (steps + 8.5).clamp(max=15)
    return in_panels(problem, codes.long(), scales[..., 0], None)


def import_gguf(problem: Problem, operands: Tensors) -> Tensors:
    blocks = operands["blocks"].unflatten(1, (sizes(problem)[0], -1))
    scales, packed = blocks[..., :2].contiguous().view(torch.float16)[..., 0], blocks[..., 2:]
    codes = packed ^ 128 if problem["bits"] == 8 else torch.cat([packed % 16, packed // 16], -1)
    return in_panels(problem, codes.long(), scales, None)


def import_nbits(problem: Problem, operands: Tensors) -> Tensors:
    bits, packed = problem["bits"], operands.get("row_zero_points")
    zeros = None if packed is None else unpacked(packed, bits)[:, : sizes(problem)[0]]
    return in_panels(problem, unpacked(operands["row_codes"], bits), operands["row_scales"], zeros)


def gemm(problem: Problem, operands: Tensors) -> Tensors:
    a = operands["a"]
    y = F.linear(a, weights(problem, operands).to(a.dtype), operands.get("bias"))
    return {"y": epilogue(problem, y, operands)["y"]}


def embedding(problem: Problem, operands: Tensors) -> Tensors:
    table = weights(problem, operands)
    return {"y": F.embedding(operands["indices"], table) if "indices" in operands else table}


DEFINITIONS: Definitions = {
    "quantize": quantize,
    "import_gguf": import_gguf,
    "import_nbits": import_nbits,
    "quantized_gemm": gemm,
    "quantized_embedding": embedding,
}
