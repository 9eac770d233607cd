"""Whole models, with no fallback, against the CPU."""

import copy

import pytest
import torch
from comparison import assert_same, moved
from models import MODELS, without_dropout


def train(model, batch, device):
    model = copy.deepcopy(model).to(device).train()
    optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9, weight_decay=0.01)
    loss = model(**moved(batch, device))["loss"]
    loss.backward()
    gradients = {name: p.grad.clone() for name, p in model.named_parameters() if p.grad is not None}
    optimizer.step()
    return loss, gradients, dict(model.state_dict())


@pytest.mark.parametrize("name", MODELS)
def test_a_training_step_matches(name):
    # With this seed, no value is within 1e-5 of a ReLU's corner or a pool's tie, where rounding picks the gradient.
    torch.manual_seed(16)
    model, batch = MODELS[name]()
    ours, theirs = (train(without_dropout(model), batch, device) for device in ("ocl", "cpu"))
    largest = max(gradient.abs().max() for gradient in theirs[1].values()).item()
    assert largest > 1e-3
    assert_same(ours, theirs, atol=1e-4 * largest, rtol=1e-4)


def test_dropout_trains_and_follows_the_seed():
    model, batch = MODELS["gpt2"]()

    def loss_with(seed):
        torch.manual_seed(seed)
        return train(model, batch, "ocl")[0].item()

    assert loss_with(1) == loss_with(1) != loss_with(2)


def generate(name, device, seed=0, **options):
    torch.manual_seed(0)
    model, batch = MODELS[name]()
    # At their usual scale, random weights only repeat the last token.
    for parameter in model.parameters():
        parameter.data *= 10 if parameter.dim() == 2 else 1
    prompt = {"input_ids": batch["input_ids"], "attention_mask": batch["attention_mask"].flip(1)}
    torch.manual_seed(seed)
    return model.to(device).eval().generate(**moved(prompt, device), max_new_tokens=4, pad_token_id=0, **options)


@pytest.mark.parametrize(("name", "beams"), [("llama", 1), ("gpt2", 3)])
def test_generate_matches(name, beams):
    assert_same(generate(name, "ocl", num_beams=beams), generate(name, "cpu", num_beams=beams))


def test_generate_samples():
    def sampled(seed, **options):
        return generate("llama", "ocl", seed, do_sample=True, temperature=1.5, top_p=0.9, **options).tolist()

    assert sampled(1, top_k=20) == sampled(1, top_k=20) != sampled(2, top_k=20)
    assert sampled(1, top_k=1) == generate("llama", "cpu").tolist()
