"""Times examples/generate and llama.cpp on the same model, format and cores, by turns. `make bench-generate` runs it.

Each reads a prompt of 128 tokens, and then decodes 64 more.
"""

import argparse
import json
import os
import random
import re
import statistics
import subprocess
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import safetensors
from turns import ROOT

PROMPT_TOKENS, NEW_TOKENS = 128, 64
FORMATS = ["f16", "q8_0", "q4_0", "f32"]
PHASES = ("prompt", "decoding")
Types = gguf.GGMLQuantizationType


def write_gguf(folder: Path, weights: str, path: Path) -> None:
    """Writes a Llama model with every matrix in one format, as the example holds it. Timing needs no vocabulary."""
    config = json.loads((folder / "config.json").read_text(encoding="utf-8-sig"))
    if config["model_type"] != "llama":
        raise SystemExit(f"error: only a llama model is converted, not {config['model_type']}")
    layers, heads = config["num_hidden_layers"], config["num_attention_heads"]
    depth = config.get("head_dim") or config["hidden_size"] // heads
    draft = path.with_suffix(".part")
    writer = gguf.GGUFWriter(draft, "llama")
    writer.add_block_count(layers)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config.get("num_key_value_heads", heads))
    writer.add_key_length(depth)
    writer.add_value_length(depth)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config.get("rope_parameters", config)["rope_theta"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    for file in sorted(folder.glob("*.safetensors")):
        for name, stored in sorted(safetensors.deserialize(file.read_bytes())):
            values = gguf.dequantize(np.frombuffer(stored["data"], np.uint8), Types[stored["dtype"]])
            if "q_proj" in name or "k_proj" in name:
                # llama.cpp's rotary embedding pairs neighbours.
                values = values.reshape(-1, 2, depth // 2, *stored["shape"][1:]).swapaxes(1, 2)
            kind = Types[weights.upper()] if len(stored["shape"]) == 2 else Types.F32
            blocks = gguf.quantize(values.reshape(stored["shape"]), kind)
            writer.add_tensor(names.get_name(name, try_suffixes=(".weight", ".bias")), blocks, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    draft.replace(path)


def run(*command: Any) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError) as failure:
        raise SystemExit(f"error: {getattr(failure, 'stderr', failure)}") from None


def ours(options: argparse.Namespace, weights: str) -> list[float]:
    """The tokens a second in each phase."""
    ids = ",".join(str(token) for token in random.Random(0).choices(range(1000), k=PROMPT_TOKENS))
    flags = ["--model", options.model, "--weights", weights, "--ids", ids, "--tokens", NEW_TOKENS + 1, "--warm-up"]
    report = run(options.generate, *flags).stderr
    return [float(re.findall(rf"{phase}: \d+ tokens, ([\d.]+)", report)[0]) for phase in PHASES]


def theirs(options: argparse.Namespace, model: Path) -> list[float]:
    threads = len(os.sched_getaffinity(0))
    common = [options.llama_bench, "-m", model, "-t", threads, "-r", 1, "-o", "json", "-fa", options.flash_attention]
    phases = [["-p", PROMPT_TOKENS, "-n", 0], ["-p", 0, "-n", NEW_TOKENS, "-d", PROMPT_TOKENS]]
    return [json.loads(run(*common, *flags).stdout)[0]["avg_ts"] for flags in phases]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a folder of safetensors")
    parser.add_argument("--weights", action="append", choices=FORMATS, help="may be repeated; all but f32 by default")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--flash-attention", choices=["0", "1"], default="1", help="llama.cpp's")
    parser.add_argument("--generate", default=ROOT / "target/release/examples/generate")
    parser.add_argument("--llama-bench", default=ROOT / "target/llama.cpp/bin/llama-bench")
    options = parser.parse_args()
    print(f"{'tokens a second':16}{'clprim':>10}{'llama.cpp':>10}{'ratio':>7}  range")
    for weights in options.weights or FORMATS[:3]:
        model = ROOT / "target/gguf" / f"{options.model.resolve().name}-{weights}.gguf"
        if not model.exists():
            model.parent.mkdir(parents=True, exist_ok=True)
            write_gguf(options.model, weights, model)
        rounds = [zip(ours(options, weights), theirs(options, model), strict=True) for _ in range(options.rounds)]
        for phase, pairs in zip(PHASES, zip(*rounds, strict=True), strict=False):
            ratios = [mine / peer for mine, peer in pairs]
            mine, peer = map(statistics.median, zip(*pairs, strict=True))
            spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
            print(
                f"{weights:5}{phase:11}{mine:10.1f}{peer:10.1f}{statistics.median(ratios):6.2f}x  {spread}", flush=True
            )


if __name__ == "__main__":
    main()
