#!/usr/bin/env python3
"""Times whole models in `clprim bench` and in ONNX Runtime on the CPU, by turns, and compares their peak memory."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from turns import CLPRIM, REST_SECONDS


def resident_bytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) << 10 for line in lines if line.startswith(field))


def run_peer(model: str, shapes: dict[str, list[int]], seconds: float) -> None:
    """Prints the median time, and the memory that the model has taken beyond that of Python and the library."""
    # Here, so that the parent stays small: a child's peak memory is never less than its parent's was.
    import numpy as np
    import onnxruntime

    before, options = resident_bytes("VmRSS"), onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session, inputs = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"]), {}
    for port in session.get_inputs():
        dtype, shape = port.type[len("tensor(") : -1], shapes[port.name]
        values = np.random.default_rng(0).uniform(-1, 1, shape) if "float" in dtype else np.zeros(shape)
        inputs[port.name] = (np.ones(shape) if "mask" in port.name else values).astype({"float": "f"}.get(dtype, dtype))
    session.run(None, inputs)
    times: list[float] = []
    while len(times) < 3 or sum(times) < seconds:
        start = time.perf_counter()
        session.run(None, inputs)
        times.append(time.perf_counter() - start)
    print(json.dumps({"median_us": statistics.median(times) * 1e6, "bytes": resident_bytes("VmHWM") - before}))


def report(command: list[str]) -> tuple[Any, int]:
    """What a command prints, and its peak memory."""
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"error: {command[0]} failed")
    time.sleep(REST_SECONDS)
    return json.loads(output), usage.ru_maxrss << 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--shape", action="append", default=[], metavar="NAME=SHAPE", help="as for `clprim bench`")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.5, help="for each library in each round")
    parser.add_argument("--as-peer", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_peer:
        return run_peer(options.model, options.as_peer, options.seconds)
    common = [options.model, "--seconds", str(options.seconds)]
    rounds = []
    for _ in range(options.rounds):
        ours, our_bytes = report([CLPRIM, "bench", *common, "--json", *(f"--shape={shape}" for shape in options.shape)])
        whole = ours["results"][0]
        theirs, _ = report([sys.executable, __file__, *common, "--as-peer", json.dumps(whole["inputs"])])
        times = whole["median_us"], theirs["median_us"]
        rounds.append((*times, times[1] / times[0], our_bytes, theirs["bytes"]))
    our_us, their_us, ratio, our_peak, their_peak = map(statistics.median, zip(*rounds, strict=True))
    with tempfile.NamedTemporaryFile("w") as tiny:
        print('{"op": "gemm", "a": [8, 8], "b": [8, 8]}', file=tiny, flush=True)
        # The first time may compile.
        driver = min(report([CLPRIM, "bench", tiny.name, "--json"])[1] for _ in range(2))
    print(f"clprim {our_us / 1e3:.1f} ms, ONNX Runtime {their_us / 1e3:.1f} ms: {ratio:.2f}x")
    peaks = [f"{peak / 2**20:.0f} MiB" for peak in (our_peak, driver, their_peak)]
    print("peak memory: clprim {}, and {} for one tiny product; ONNX Runtime {}".format(*peaks))


if __name__ == "__main__":
    main()
