#!/usr/bin/env python3
"""Times the PyTorch device `ocl` against PyTorch's CPU, by turns, and the cost of wrapping another library's buffers.

It needs clprim, torch, transformers and pyopencl in one environment. A ratio over 1 means that `ocl` is ahead.
"""

import argparse
import copy
import statistics
import time
from collections.abc import Callable

import clprim
import clprim.torch
import torch
import torch.nn.functional as F
import turns

Work = Callable[[], object]
CALLS = 500


def resnet18(device: str) -> Work:
    """A training step at batch 16, with SGD."""
    from transformers import ResNetConfig, ResNetModel

    config = ResNetConfig(hidden_sizes=[64, 128, 256, 512], depths=[2] * 4, layer_type="basic")
    body, head = ResNetModel(config).to(device).train(), torch.nn.Linear(512, 1000).to(device)
    optimizer = torch.optim.SGD([*body.parameters(), *head.parameters()], 0.01, momentum=0.9)
    images, labels = torch.randn(16, 3, 224, 224).to(device), torch.randint(1000, (16,)).to(device)

    def step() -> None:
        optimizer.zero_grad()
        F.cross_entropy(head(body(images).pooler_output.flatten(1)), labels).backward()
        optimizer.step()

    return step


def distilbert(device: str) -> Work:
    """Inference on 8 x 128 tokens."""
    from transformers import DistilBertConfig, DistilBertModel

    model, tokens = DistilBertModel(DistilBertConfig()).to(device).eval(), torch.randint(30000, (8, 128)).to(device)
    return torch.inference_mode()(lambda: model(tokens))


def repeated(call: Work) -> Work:
    def calls() -> None:
        for _ in range(CALLS):
            call()

    return calls


def addition(device: str) -> Work:
    a = torch.ones(16).to(device)
    b = copy.deepcopy(a)

    def calls() -> None:
        for _ in range(CALLS):
            a + b

    return calls


def wrapping() -> dict[str, Work]:
    """An addition on three of pyopencl's buffers, wrapped anew for each call, and the same wrapped once."""
    import pyopencl

    device, spec = clprim.torch.device(), clprim.Spec("f32", [16])
    context = pyopencl.Context.from_int_ptr(device.raw_context)
    buffers = [pyopencl.Buffer(context, pyopencl.mem_flags.COPY_HOST_PTR, hostbuf=bytes(64)) for _ in range(3)]

    def wrap() -> list[clprim.Tensor]:
        return [clprim.Tensor.from_raw(device, buffer.int_ptr, spec) for buffer in buffers]

    def add(a: clprim.Tensor, b: clprim.Tensor, y: clprim.Tensor) -> None:
        device.run("binary", fn="add", a=a, b=b, y=y)

    kept = wrap()
    return {"wrapped anew": repeated(lambda: add(*wrap())), "wrapped once": repeated(lambda: add(*kept))}


def seconds(work: Work) -> float:
    start = time.perf_counter()
    work()
    torch.ocl.synchronize()
    return time.perf_counter() - start


def median_seconds(work: Work, budget: float) -> float:
    samples = [seconds(work)]
    while sum(samples) < budget:
        samples.append(seconds(work))
    time.sleep(turns.REST_SECONDS)
    return statistics.median(samples)


def compare(name: str, pair: dict[str, Work], calls: int, options: argparse.Namespace) -> None:
    for work in pair.values():
        median_seconds(work, options.seconds)
    rounds = [[median_seconds(work, options.seconds) for work in pair.values()] for _ in range(options.rounds)]
    scale, unit = (1e3, "ms") if calls == 1 else (1e6 / calls, "us")
    medians = map(statistics.median, zip(*rounds, strict=True))
    times = ", ".join(f"{side} {median * scale:.2f} {unit}" for side, median in zip(pair, medians, strict=True))
    print(f"{name:12}{times}; ratio {statistics.median(second / first for first, second in rounds):.3f}", flush=True)


def main() -> None:
    models = {"resnet18": resnet18, "distilbert": distilbert, "addition": addition}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*models, "wrapping"], default=[*models, "wrapping"])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.3, help="for each side in each round")
    options = parser.parse_args()
    print(f"{clprim.torch.device().name} against PyTorch {torch.__version__} on {torch.get_num_threads()} threads")
    for name in options.only:
        pair = wrapping() if name == "wrapping" else {device: models[name](device) for device in ("ocl", "cpu")}
        compare(name, pair, 1 if name in ("resnet18", "distilbert") else CALLS, options)
    if clprim.torch.fallbacks:
        raise SystemExit(f"error: these ran on the CPU: {dict(clprim.torch.fallbacks)}")


if __name__ == "__main__":
    main()
