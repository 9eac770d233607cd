#!/usr/bin/env python3
"""Runs each case through `clprim run`, and compares all that it writes with PyTorch in float64.

$CLPRIM may name the program. Its variables, such as CLPRIM_DEVICE and CLPRIM_AS, apply as usual.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch_oracle.cases import expected, make_inputs, passes, problem_of, read_cases
from torch_oracle.problem import DTYPES, Problem, Tensors, dtype_name

ROOT = Path(__file__).resolve().parent.parent
CLPRIM = os.environ.get("CLPRIM", str(ROOT / "target/debug/clprim"))
CASES = [
    file for folder in ("fixtures/problems", "pytorch") for file in sorted((ROOT / "tests" / folder).glob("*.jsonl"))
]
TIMEOUT_SECONDS = 600

# The largest error allowed, as a share of the expected tensor's largest magnitude. Integers must be exact.
TOLERANCES = {"f64": 1e-12, "f32": 1e-5, "f16": 2e-3, "bf16": 1.6e-2}
# Winograd and FFT convolution round more than a direct sum does, and a plain FFT less.
F32_TOLERANCES = {"conv": 5e-5, "conv_transpose": 5e-5, "fft": 3e-6, "interpolate": 1e-4}


def tolerance(case: Problem, dtype: str) -> float:
    if case.get("_exact") or dtype not in TOLERANCES:
        return 0
    if case.get("precision") == "tf32":
        # tf32 has as many digits as f16.
        return max(TOLERANCES[dtype], TOLERANCES["f16"])
    usual = F32_TOLERANCES.get(case["op"], TOLERANCES[dtype]) if dtype == "f32" else TOLERANCES[dtype]
    return max(usual, case.get("_tolerance", 0))


def difference(got: torch.Tensor, want: torch.Tensor, allowed: float) -> str | None:
    if got.shape != want.shape:
        return f"has shape {list(got.shape)}, not {list(want.shape)}"
    got, finite = got.double(), want.isfinite()
    if not torch.equal(got.isfinite(), finite) or not torch.allclose(got[~finite], want[~finite], equal_nan=True):
        return "has NaN or infinity in other places"
    if not finite.any():
        return None
    error = (got - want)[finite].abs().max().item() / (want[finite].abs().max().item() or 1.0)
    return None if error <= allowed else f"has an error of {error:.1e}, over {allowed:.1e}"


def wrong_result(case: Problem, inputs: Tensors, results: Tensors) -> str | None:
    wanted = expected(case, inputs)
    if results.keys() != wanted.keys():
        return f"wrote {sorted(results)}, not {sorted(wanted)}"
    for name, want in wanted.items():
        dtype = dtype_name(case, name)
        if results[name].dtype != DTYPES[dtype]:
            return f"{name} is {results[name].dtype}, not {dtype}"
        if case.get("_exact"):
            want = want.to(DTYPES[dtype]).double()
        if fault := difference(results[name], want, tolerance(case, dtype)):
            return f"{name} {fault}"
    return None


def fault_of(case: Problem, inputs: Tensors) -> str | None:
    with tempfile.TemporaryDirectory() as folder:
        problem, source, target = (Path(folder) / name for name in ("problem.json", "input", "output"))
        problem.write_text(json.dumps(problem_of(case)))
        save_file(inputs, source)
        command = [CLPRIM, "run", str(problem), "--json", "--input", str(source), "--output", str(target)]
        try:
            done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False)
        except subprocess.TimeoutExpired:
            return f"gave no answer in {TIMEOUT_SECONDS} s"
        if done.returncode:
            return f"ended with status {done.returncode}: {done.stderr.strip()[-400:]}"
        plan = json.loads(done.stdout)
        if plan["algorithm"] != case.get("algorithm", plan["algorithm"]):
            return f"ran {plan['algorithm']}, not the algorithm that it asks for"
        if plan["scratch_bytes"] > case.get("scratch_limit", plan["scratch_bytes"]):
            return f"took {plan['scratch_bytes']} bytes of scratch, over its limit"
        return wrong_result(case, inputs, load_file(target))


def setting(text: str) -> tuple[str, object]:
    field, value = text.split("=", 1)
    try:
        return field, json.loads(value)
    except ValueError:
        return field, value


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=CASES, help="cases, one a line; by default all")
    about_set = "give a field to the cases that lack it, such as dtype=f16 or layout=channels_last"
    parser.add_argument("--set", action="append", default=[], type=setting, metavar="FIELD=VALUE", help=about_set)
    parser.add_argument("--only", default="", metavar="TEXT", help="only the cases with this text in their name or op")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=min(os.cpu_count() or 1, 4))
    options = parser.parse_args()
    if not Path(CLPRIM).is_file():
        parser.error(f"{CLPRIM} has not been built")
    try:
        listed = [dict(options.set) | case for file in options.files for case in read_cases(file)]
    except (OSError, ValueError) as error:
        parser.error(f"cannot read the cases: {error}")
    cases = [one for case in listed if options.only in f"{case.get('name')} {case['op']}" for one in passes(case)]
    if not cases:
        parser.error("no case was chosen")

    def inputs_of(case: Problem) -> Tensors:
        torch.manual_seed(options.seed)
        return make_inputs(case, lambda shape: torch.randn(shape, dtype=torch.float64))

    failed = 0
    # The inputs are all drawn on this thread, since PyTorch's generator is shared.
    with ThreadPoolExecutor(options.jobs) as pool:
        for case, fault in zip(cases, pool.map(fault_of, cases, map(inputs_of, cases)), strict=True):
            if fault:
                failed += 1
                print(f"FAILED: {fault}\n  {json.dumps(case)}", flush=True)
    print(f"{len(cases) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
