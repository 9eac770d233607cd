"""Writes what the tests hold the example to: three tiny random models, and transformers' tokens for each model."""

import json
import shutil
from pathlib import Path

import torch
import transformers

HERE = Path(__file__).parent
HUB_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "Why is the sky blue?"
TINY = {
    "vocab_size": 48,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 600,
}
LLAMA3 = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 32}
CONFIGS = {
    "llama": transformers.LlamaConfig(**TINY, rope_parameters={"rope_type": "llama3", "rope_theta": 500.0} | LLAMA3),
    "mistral": transformers.MistralConfig(**TINY, head_dim=16, sliding_window=5),
    "qwen2": transformers.Qwen2Config(
        **TINY, tie_word_embeddings=True, use_sliding_window=True, sliding_window=4, max_window_layers=1
    ),
}


@torch.no_grad()
def greedy(model, ids, count):
    tokens = list(ids)
    output = None
    for _ in range(count):
        new = tokens[-1:] if output else tokens
        output = model(torch.tensor([new]), past_key_values=output and output.past_key_values, use_cache=True)
        tokens.append(int(output.logits[0, -1].argmax()))
    return {"ids": ids, "new": tokens[len(ids) :]}


def load(name):
    return transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)


def write_tiny(name, config):
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config)
    # The usual small weights and zero biases would hide a mistake.
    for parameter_name, parameter in model.named_parameters():
        torch.nn.init.normal_(parameter, 1.0 if "norm" in parameter_name else 0.0, 0.3)
    folder = HERE / "models" / name
    shutil.rmtree(folder, ignore_errors=True)
    model.bfloat16().save_pretrained(folder, max_shard_size="16KB" if name == "llama" else "1GB")
    (folder / "generation_config.json").unlink()
    # Llama's prompt is long enough to be read in two pieces.
    return greedy(load(folder), torch.randint(48, [521 if name == "llama" else 9]).tolist(), 24)


tokenizer = transformers.AutoTokenizer.from_pretrained(HUB_MODEL)
chat = tokenizer.apply_chat_template([{"role": "user", "content": PROMPT}], add_generation_prompt=True)["input_ids"]
expected = {"smollm2": greedy(load(HUB_MODEL), chat, 60)}
expected["smollm2"] |= {"prompt": PROMPT, "text": tokenizer.decode(expected["smollm2"]["new"])}
expected |= {name: write_tiny(name, config) for name, config in CONFIGS.items()}
lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(case)}" for name, case in expected.items())
(HERE / "expected.json").write_text(f"{{\n{lines}\n}}\n")
