#!/usr/bin/env python3
"""Runs `clprim check` on each OpenCL driver that needs no GPU, and fails on any wrong result or simulator's report."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CLPRIM = os.environ.get("CLPRIM", str(ROOT / "target/debug/clprim"))
OUTPUT = ROOT / "target/drivers"

OCLGRIND = "/usr/lib/oclgrind/liboclgrind-rt-icd.so"
# Two items that write the same value to one place are a race too.
STRICT = {"OCLGRIND_DATA_RACES": "1", "OCLGRIND_UNIFORM_WRITES": "1", "OCLGRIND_CHECK_API": "1"}
# Oclgrind cannot run the marker that LLVM leaves where it inlines a function that returns a struct.
NOT_INLINED = {"OCLGRIND_BUILD_OPTIONS": "-Dalways_inline=noinline"}
SIMULATED = ["--most-work", "150000"]


@dataclass
class Run:
    """One sweep: a driver, and the device that plans are made for."""

    name: str
    # An ICD library, or the conda-forge package that has one.
    driver: str
    # Part of the platform's name and driver's version, which proves that this driver was the one that ran.
    proof: str
    described: str = ""
    arguments: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    # Whether it goes on, unless --budget is given, to the end of the stage that varies each kernel's defines.
    varies_defines: bool = False
    # The entry points that the sweep launched.
    launched: set[str] = field(default_factory=set)

    @property
    def from_conda(self) -> bool:
        return ".so" not in self.driver

    def environment(self) -> dict[str, str]:
        vendors = str(OUTPUT / self.driver / "etc/OpenCL/vendors") if self.from_conda else self.driver
        ours = {"OCL_ICD_VENDORS": vendors, "CLPRIM_AS": self.described, "CLPRIM_DEVICE": "", "CLPRIM_PROFILE": "none"}
        return os.environ | ours | self.variables


RUNS = [
    Run(
        "oclgrind-gpu",
        OCLGRIND,
        "Oclgrind",
        "nvidia-sm80",
        SIMULATED,
        STRICT | {"OCLGRIND_LOCAL_MEM_SIZE": "131072"},
        varies_defines=True,
    ),
    Run(
        "oclgrind-small",
        OCLGRIND,
        "Oclgrind",
        "small-gpu",
        SIMULATED,
        STRICT | {"OCLGRIND_MAX_WGSIZE": "64", "OCLGRIND_LOCAL_MEM_SIZE": "16384"},
    ),
    Run(
        "oclgrind-cpu",
        OCLGRIND,
        "Oclgrind",
        "avx2-cpu",
        SIMULATED,
        STRICT | NOT_INLINED | {"OCLGRIND_LOCAL_MEM_SIZE": "524288"},
    ),
    Run("rusticl", "libRusticlOpenCL.so.1", "rusticl", "amd-gfx1030", variables={"RUSTICL_ENABLE": "llvmpipe"}),
    Run("pocl", "libpocl.so.2", "Portable Computing Language"),
    Run("pocl7", "pocl-cpu", "Portable Computing Language 7"),
    Run("intel", "intel-opencl-rt", "Intel(R) OpenCL", "intel-xe"),
]


def complaints(messages: str) -> list[str]:
    """All that is not the name of a case, each under the case that caused it. Oclgrind exits with 0 after its own."""
    messages = re.sub(r"\d+ warnings? generated\.\n", "", messages)
    cases = (
        case.strip().partition("\n") for case in re.split(r"^(?=case: )", "case: none\n" + messages, flags=re.MULTILINE)
    )
    return [f"{name}\n" + "\n".join(rest.strip().splitlines()[:24]) for name, _, rest in cases if rest.strip()]


def sweep(run: Run, arguments: list[str], sample: int | None) -> bool:
    start, log = time.monotonic(), OUTPUT / f"{run.name}.log"
    is_limited = any(argument.startswith(("--budget", "--quick")) for argument in arguments)
    budget = [] if is_limited else ["--budget", "1h" if run.varies_defines and not sample else "1ms"]
    budget += ["--least-varied", str(sample)] if run.varies_defines and sample else []
    command = [CLPRIM, "check", "--json", "--verbose", *run.arguments, *budget, *arguments]
    # The kernel cache knows nothing of a driver's variables, so each run has its own.
    with log.open("w") as file, tempfile.TemporaryDirectory() as cache:
        variables = run.environment() | ({"CLPRIM_CACHE_DIR": cache} if run.driver == OCLGRIND else {})
        done = subprocess.run(command, env=variables, stdout=subprocess.PIPE, stderr=file, check=False)
    messages = log.read_text(errors="replace")
    faults = complaints(messages) if done.returncode or run.driver == OCLGRIND else []
    if not done.stdout:
        faults.append(f"ended with status {done.returncode} at {messages.strip().rpartition('case: ')[2][:2000]}")
        summary = "no findings"
    else:
        findings = json.loads(done.stdout)
        run.launched.update(findings["kernels"])
        driver = f"{findings['device']['platform']} {findings['device']['driver']}"
        faults += [] if run.proof in driver else [f"it ran on {driver}, not {run.proof}"]
        faults += [f"{what} was not reached" for what in findings["unreached"]]
        if run.varies_defines and not is_limited and not findings["varied" if sample else "complete"]:
            faults.append(f"it stopped after {findings['varied']} of the cases that vary defines")
        summary = (
            f"{driver}: {findings['cases']} cases, {len(findings['kernels'])} kernels, {findings['varied']} varied"
        )
    verdict = f"FAILED, see {log}" if faults else "passed"
    print(*faults[:20], f"{run.name}: {verdict}: {summary}, {time.monotonic() - start:.0f} s", sep="\n", flush=True)
    return not faults


def avoids_known_faults(run: Run) -> bool:
    """Checks the problems that a driver once got wrong, which a sweep may not draw."""
    command = [CLPRIM, "check", str(ROOT / "scripts/driver_faults.jsonl")]
    done = subprocess.run(command, env=run.environment(), capture_output=True, text=True, check=False)
    if done.returncode:
        print(f"{run.name}: FAILED on a known fault:\n{done.stdout}{done.stderr}")
    return done.returncode == 0


def runs_rare_kernels(run: Run) -> bool:
    """Checks problems whose kernels a sweep reaches only by luck."""
    command = [CLPRIM, "check", "--json", str(ROOT / "scripts/rare_kernels.jsonl")]
    with tempfile.TemporaryDirectory() as cache:
        variables = run.environment() | {"CLPRIM_CACHE_DIR": cache}
        done = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
    if done.returncode or complaints(done.stderr):
        print(f"{run.name}: FAILED on a rare kernel:\n{done.stdout}{done.stderr}")
        return False
    run.launched.update(json.loads(done.stdout)["kernels"])
    return True


def sees_planted_faults(run: Run) -> bool:
    """Whether Oclgrind, set up as for the sweeps, reports a kernel that races and strays."""
    test = ["cargo", "test", "--locked", "--test", "suite", "--", "--ignored", "--nocapture", "planted_race"]
    done = subprocess.run(test, env=run.environment(), cwd=ROOT, capture_output=True, text=True, check=False)
    reported = "".join(complaints(done.stderr))
    seen = done.returncode == 0 and "data race" in done.stderr and "Invalid write" in done.stderr and bool(reported)
    print("oclgrind: the planted race was " + ("reported" if seen else f"MISSED:\n{done.stdout}{done.stderr}"))
    return seen


def simulated_every_kernel(runs: list[Run]) -> bool:
    """Whether Oclgrind's sweeps together launched every kernel of an operation. test_units.py has the units'."""
    # The benchmark and the tutorial have kernels of their own.
    files = (
        file for file in (ROOT / "cl_kernels").rglob("*.cl") if not {"bench", "tutorial.cl"} & set(file.parts[-2:])
    )
    kernels = {entry for file in files for entry in re.findall(r"^KERNEL (\w+)", file.read_text(), re.MULTILINE)}
    missed = sorted(kernels.difference(*(run.launched for run in runs)))
    print(f"oclgrind: {len(kernels) - len(missed)} of {len(kernels)} kernels ran", *missed, sep="\n  MISSED ")
    return bool(kernels) and not missed


def main() -> int:
    usual = [run.name for run in RUNS if not run.from_conda or shutil.which("micromamba")]
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other arguments go to `clprim check`.")
    names = ", ".join(run.name for run in RUNS)
    parser.add_argument("--runs", default=",".join(usual), help=f"some of {names}; the last two need micromamba")
    parser.add_argument("--budget", help="time for each run, which always reaches every kernel, to go on to variants")
    parser.add_argument(
        "--sample", type=int, metavar="COUNT", help="take only this many of the cases that vary defines"
    )
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    args, passed_on = parser.parse_known_args()
    runs = [
        run for run in RUNS if any(run.name == name or run.name.startswith(name + "-") for name in args.runs.split(","))
    ]
    if not runs:
        parser.error(f"no run is named {args.runs}")
    # PoCL's is the longest, and would otherwise leave a core idle at the end.
    runs.sort(key=lambda run: run.name != "pocl")
    print("Running", *(run.name for run in runs), flush=True)
    OUTPUT.mkdir(parents=True, exist_ok=True)
    for package in (run.driver for run in runs if run.from_conda and not (OUTPUT / run.driver).exists()):
        print(f"Installing {package} into {OUTPUT} with micromamba.", flush=True)
        subprocess.run(
            ["micromamba", "create", "-qy", "-p", OUTPUT / package, "-c", "conda-forge", package], check=True
        )

    simulated = [run for run in runs if run.driver == OCLGRIND]
    can_fail = not simulated or sees_planted_faults(simulated[0])
    arguments = ["--budget", args.budget, *passed_on] if args.budget and "--quick" not in passed_on else passed_on
    with ThreadPoolExecutor(args.jobs) as pool:
        passed = list(pool.map(lambda run: sweep(run, arguments, args.sample), runs))
        passed += pool.map(avoids_known_faults, (run for run in runs if run.driver != OCLGRIND))
        passed += pool.map(runs_rare_kernels, simulated)
    if not passed_on and simulated == [run for run in RUNS if run.driver == OCLGRIND]:
        passed.append(simulated_every_kernel(simulated))
    return 0 if can_fail and all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
