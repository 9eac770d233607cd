#!/usr/bin/env python3
"""Compiles the default plans of problems for real GPUs, and prints what the compilers tell of each kernel.

It fails on any kernel that does not compile, draws a warning, spills, or keeps a private array in memory. Missed goals
for speed are notes. Each kernel's source and assembly stay in target/gpu-lint, and are not compiled again.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from gpu_compilers import OUTPUT, ROOT, TARGETS, Compiled, CompileError, digest

CLPRIM = os.environ.get("CLPRIM", str(ROOT / "target/debug/clprim"))
MATRIX_OPERATIONS = ("gemm", "conv", "conv_transpose")
# From this many FLOP, a problem should fill the chip; from the next, its main loop should be mostly multiply-adds.
FILLING_FLOPS, LARGE_FLOPS = 1e8, 1e9
LEAST_FMA_SHARE = 0.7

PLANTED = """kernel __attribute__((reqd_work_group_size(64, 1, 1))) void planted(global float* x, global int* at) {
    float table[1024];
    for (int i = 0; i < at[0]; i++) table[at[i]] = x[i];
    x[get_global_id(0)] = table[at[get_global_id(0)]];
}
"""
PLANTED_WARNING = "#define TWICE 1\n#define TWICE 2\nkernel void planted(global int* x) { x[0] = TWICE; }\n"


@dataclass(frozen=True)
class Kernel:
    target: str
    entry: str
    source: str
    group_size: int

    @property
    def is_on_unit(self) -> bool:
        return "\n#define UNIT_TYPE " in self.source

    @property
    def folder(self) -> Path:
        return OUTPUT / f"{self.target}-{self.entry}-{digest(str(self.group_size) + self.source)}"

    def compile(self) -> Compiled | str:
        """What the compiler made of this kernel, or why it made nothing."""
        result, source, target = self.folder / "result.json", self.folder / "kernel.cl", TARGETS[self.target]
        if not result.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            source.write_text(self.source)
            try:
                result.write_text(json.dumps(asdict(target.compile(target, source, self.group_size))))
            except CompileError as error:
                return str(error)
        return Compiled(**json.loads(result.read_text()))


@dataclass
class Launch:
    kernel: Kernel
    groups: int
    local_bytes: int


@dataclass
class Plan:
    problem: dict[str, Any]
    flops: float
    launches: list[Launch]

    @property
    def name(self) -> str:
        return self.problem.get("name", self.problem["op"])


def plans_for(target: str, files: list[str], only: str) -> list[Plan]:
    with tempfile.TemporaryDirectory() as folder:
        command = [CLPRIM, "kernels", *files, "--as", TARGETS[target].described, "--profile", "none"]
        listing = subprocess.run([*command, "--output", folder, "--json"], stdout=subprocess.PIPE, check=False)
        if listing.returncode:
            sys.exit(listing.returncode)
        plans = []
        for item in json.loads(listing.stdout)["problems"]:
            plans.append(Plan(item["problem"], item["flops"], []))
            for each in item["launches"]:
                kernel = Kernel(target, each["entry"], Path(each["file"]).read_text(), each["group_size"])
                plans[-1].launches.append(Launch(kernel, each["groups"], each["local_bytes"]))
    return [plan for plan in plans if only in plan.name]


def is_sampled(plan: Plan, target: str, targets: list[str], count: int, seed: int) -> bool:
    """Whether `target` is among the `count` of its maker's `targets` that this problem is compiled for."""
    alike = [other for other in targets if TARGETS[other].maker == TARGETS[target].maker]
    draw = random.Random(f"{seed} {json.dumps(plan.problem, sort_keys=True)}")
    return target in draw.sample(alike, min(count, len(alike)))


def resident_groups(launch: Launch, compiled: Compiled) -> int:
    return TARGETS[launch.kernel.target].resident_groups(compiled, launch.kernel.group_size, launch.local_bytes)


def fma_share(compiled: Compiled) -> float:
    return compiled.loop.get("fma", 0) / compiled.loop.get("all", 1)


def row(plan: Plan, launch: Launch, compiled: Compiled) -> str:
    count = compiled.loop.get
    loads = " ".join(f"{count(kind + '128', 0):3}/{count(kind, 0):<3}" for kind in ("global", "local"))
    return (
        f"{launch.kernel.folder.name:50} {launch.kernel.group_size:5} {compiled.lanes:5} {compiled.registers:4} "
        f"{max(launch.local_bytes, compiled.local_bytes):6} {compiled.memory_bytes:5} "
        f"{resident_groups(launch, compiled):8} {count('all', 0):5} {fma_share(compiled):4.0%} {count('matrix', 0):6} {loads} "
        f"{count('divide', 0):3}  {plan.name}"
    )


def missed_goals(plan: Plan, launches: list[tuple[Launch, Compiled]]) -> list[str]:
    missed = [
        f"{launch.kernel.entry} has only one resident group" for launch, c in launches if resident_groups(launch, c) < 2
    ]
    main, compiled = max(
        launches, key=lambda pair: (pair[0].kernel.is_on_unit, pair[1].loop.get("fma", 0), pair[0].groups)
    )
    entry, units = main.kernel.entry, TARGETS[main.kernel.target].units
    if plan.flops >= FILLING_FLOPS and main.groups < units:
        missed.append(f"{entry} has {main.groups} groups for {units} units")
    if plan.problem["op"] in MATRIX_OPERATIONS and plan.flops >= LARGE_FLOPS:
        if fma_share(compiled) < LEAST_FMA_SHARE and not main.kernel.is_on_unit:
            missed.append(f"{entry}'s main loop is {fma_share(compiled):.0%} multiply-adds")
        if compiled.loop.get("divide"):
            missed.append(f"{entry}'s main loop divides integers")
    return missed


def fault_of(kernel: Kernel, compiled: Compiled) -> str:
    if compiled.memory_bytes:
        return f"{compiled.memory_bytes} bytes of spills or private arrays"
    # Intel's compiler reports success for a device that lacks the instruction, and leaves it out.
    if kernel.is_on_unit and not compiled.loop.get("matrix"):
        return "its main loop has no matrix instruction"
    return "its main loop divides integers" if kernel.is_on_unit and compiled.loop.get("divide") else ""


def lint(target: str, plans: list[Plan], pool: ThreadPoolExecutor) -> int:
    """Prints the report for one target, and returns the number of kernels at fault."""
    planted = Kernel(target, "planted", PLANTED, 64).compile()
    if isinstance(planted, str) or not planted.memory_bytes:
        sys.exit(f"{target}: a planted private array was not noticed, so this check is blind: {planted}")
    if "redefined" not in str(Kernel(target, "planted", PLANTED_WARNING, 64).compile()):
        sys.exit(f"{target}: a planted warning was not noticed, so this check is blind")
    kernels = list(dict.fromkeys(launch.kernel for plan in plans for launch in plan.launches))
    results = dict(zip(kernels, pool.map(Kernel.compile, kernels), strict=True))
    print(f"\n{target:50} group lanes regs  local spill resident  loop  fma matrix  global   local div  first used by")
    shown, faults, notes = set(), [], []
    for plan in plans:
        built = [(launch, c) for launch in plan.launches if isinstance(c := results[launch.kernel], Compiled)]
        notes += [f"note: {target}: {plan.name}: {goal}" for goal in missed_goals(plan, built)] if built else []
        for launch in plan.launches:
            if launch.kernel in shown:
                continue
            shown.add(launch.kernel)
            result = results[launch.kernel]
            if isinstance(result, Compiled):
                print(row(plan, launch, result))
                result = fault_of(launch.kernel, result)
            if result:
                faults.append(f"FAIL {launch.kernel.folder.name}: {result}\n  {json.dumps(plan.problem)}")
    summary = f"{target}: {len(plans)} problems, {len(kernels)} kernels, {len(faults)} at fault, {len(notes)} notes"
    print(*notes, *faults, summary, sep="\n", flush=True)
    return len(faults)


def main() -> int:
    workloads = sorted(file.stem for file in (ROOT / "tuning/workloads").glob("*.jsonl"))
    parser = argparse.ArgumentParser(description=__doc__)
    usual = [*workloads, *(str(file) for file in sorted(ROOT.glob("scripts/gpu_lint*.jsonl")))]
    explanation = "problem files or workloads; by default all built-in ones, and some backward and 16-bit problems"
    parser.add_argument("files", nargs="*", default=usual, help=explanation)
    parser.add_argument("--target", action="append", choices=list(TARGETS), help="may be repeated; all by default")
    parser.add_argument("--only", default="", metavar="TEXT", help="only the problems whose name has this text")
    sample = "compile each problem for only N targets of each maker, drawn at random"
    parser.add_argument("--sample", type=int, choices=range(1, len(TARGETS)), metavar="N", help=sample)
    parser.add_argument("--seed", type=int, default=0, help="for --sample")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    args = parser.parse_args()
    lacks = {target: TARGETS[target].lack for target in args.target or TARGETS}
    skipped = [f"{target} is skipped: {lack}" for target, lack in lacks.items() if lack]
    if skipped and args.target:
        sys.exit("\n".join(skipped))
    targets, faults = [target for target, lack in lacks.items() if not lack], 0
    with ThreadPoolExecutor(args.jobs) as pool:
        for target in targets:
            plans = plans_for(target, args.files, args.only)
            if not plans:
                sys.exit("no problem was chosen")
            if args.sample:
                plans = [plan for plan in plans if is_sampled(plan, target, targets, args.sample, args.seed)]
            faults += lint(target, plans, pool)
    print(*skipped, f"{len(targets)} targets, {faults} kernels at fault", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
