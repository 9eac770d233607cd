#!/usr/bin/env python3
"""Traces the GPU kernels of problems under Oclgrind, and prints how warps of 32 would use memory and lanes.

It fails where a product, convolution or FFT uses under 80% of the sectors that it touches (65% if it is ragged), or a
launch has bank conflicts over 1.1, or a thin product asks for its quantised weights over 1.1 times.
Problems run at their real sizes, so the kernels are the real ones, but only a
sample of each launch's groups is simulated. None of this is a timing.

  groups    simulated, of those launched
  load      the fewest 32-byte sectors that could hold the bytes of each warp's global loads, of the sectors touched
  store     the same for stores
  banks     passes through local memory's 32 banks, over the passes with no conflict
  lanes     the share of lanes that are active in an instruction
  longest   LLVM instructions of the longest work-item; a vector counts as one
  asked     MB in the sectors of every request: the traffic if nothing were cached
  missed    MB in the distinct sectors of each group: the traffic if a group cached everything, and shared nothing
"""

import argparse
import json
import os
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from warp_trace import ROOT, SECTOR, Launch, Site, TraceError, Tracer, run

CLPRIM = str(Path(os.environ.get("CLPRIM", ROOT / "target/debug/clprim")).resolve())
QUICK, MORE = (str(ROOT / "scripts/trace" / name) for name in ("quick.jsonl", "more.jsonl"))

LEAST_USED, LEAST_USED_IF_RAGGED, MOST_CONFLICTS = 0.8, 0.65, 1.1
MUST_COALESCE = ("gemm", "quantized_gemm", "conv", "conv_transpose", "fft")
# Of the bytes of quantised weights. A scale serves more than one step, so a few are asked for twice.
MOST_WEIGHT_READS = 1.1
# Their launches follow positions that earlier ones wrote, so no group can be skipped.
RUN_WHOLE = ("embedding", "gather", "index_select", "index_put", "scatter", "grid_sample", "nonzero")
ELEMENT_BYTES = {"f16": 2, "bf16": 2, "f32": 4, "f64": 8}
# A line of source is named if it wastes this share of what the launch's accesses of that kind cost.
NOTABLE_WASTE = 0.1

# The body of a kernel with one fault, and part of the complaint that it must draw.
PLANTED = [("y[i] = x[8 * i];", "sectors"), ("words[2 * i] = 1; y[i] = words[i];", "bank conflicts")]

Problem = dict[str, Any]


def is_ragged(problem: Problem) -> bool:
    """Whether a matrix's rows, or the channels of a convolution, end inside a sector."""
    if problem["op"] == "gemm":
        runs = [problem["a"][-1], problem["b"][-1], problem["b"][-2 if problem.get("trans_b") else -1]]
    elif problem["op"] == "quantized_gemm":
        runs = problem["w"]
    elif problem["op"] in ("conv", "conv_transpose"):
        runs = [problem["x"][1], problem["w"][0]]
    else:
        runs = []
    return any(run * ELEMENT_BYTES[problem.get("dtype", "f32")] % SECTOR for run in runs)


def sectors_used(launches: list[Launch]) -> float:
    return sum(launch.needed for launch in launches) / sum(launch.asked for launch in launches)


def weight_reads(problem: Problem, launch: Launch) -> float:
    """How many times a thin product's loads ask for the bytes of its quantised weights; 0 for any other launch."""
    if problem["op"] != "quantized_gemm" or launch.entry != "matrix_thin":
        return 0
    loads = [site for site in launch.sites if site.kind == "global load" and "thin_quantized.cl" in site.source]
    of_block = ELEMENT_BYTES[problem.get("dtypes", {}).get("scales", "f16")] + problem["zero_points"]
    stored = problem["w"][0] * problem["w"][1] * (problem["bits"] / 8 + of_block / problem["block"])
    return launch.whole_bytes(sum(site.actual for site in loads)) / stored


def faults_of(problem: Problem, launches: list[Launch]) -> list[str]:
    conflicted = [launch for launch in launches if launch.conflicts > MOST_CONFLICTS]
    faults = [f"{launch.entry} has bank conflicts of {launch.conflicts:.2f}" for launch in conflicted]
    reads = max(weight_reads(problem, launch) for launch in launches)
    if problem["op"] == "quantized_gemm" and launches[0].entry == "matrix_thin" and not 0.9 < reads < MOST_WEIGHT_READS:
        faults.append(f"it asks for its weights {reads:.2f} times")
    used, least = sectors_used(launches), LEAST_USED_IF_RAGGED if is_ragged(problem) else LEAST_USED
    if problem["op"] in MUST_COALESCE and used < least:
        faults.append(f"it uses {used:.1%} of the sectors that it touches, under {least:.0%}")
    return faults


def check_planted_faults(tracer: Tracer) -> None:
    for body, complaint in PLANTED:
        faults = faults_of({"op": "fft"}, [tracer.trace_body(body)])
        if len(faults) != 1 or complaint not in faults[0]:
            raise TraceError(f"the fault planted in `{body}` drew {faults}, so this check is blind")


def plans_of(files: list[str], device: list[str]) -> list[dict[str, Any]]:
    """The problems, each with the launches that the described device would make."""
    with tempfile.TemporaryDirectory() as folder:
        for index, file in enumerate(files):
            if file.startswith("{"):
                written = Path(folder) / f"{index}.json"
                written.write_text(file)
                files = [*files[:index], str(written), *files[index + 1 :]]
        return json.loads(run([CLPRIM, "kernels", *files, *device, "--json", "--output", folder]))["problems"]


def trace(tracer: Tracer, plan: dict[str, Any], device: list[str], budget: int) -> tuple[dict[str, Any], list[Launch]]:
    """What `clprim bench` says of a problem, and the launches of its last run."""
    problem, planned = plan["problem"], [(each["entry"], each["groups"]) for each in plan["launches"]]
    command = [CLPRIM, "bench", "problem.json", *device, "--json", "--seconds", "0"]
    budget = 0 if problem["op"] in RUN_WHOLE else budget
    try:
        printed, launches = tracer.trace(command, {"problem.json": json.dumps(problem)}, budget)
    except TraceError as error:
        raise TraceError(f"{json.dumps(problem)}: {error}") from None
    launches = launches[-len(planned) :]
    if [(launch.entry, launch.groups) for launch in launches] != planned:
        raise TraceError(f"{problem}: the launches under Oclgrind were not the planned ones, {planned}")
    return json.loads(printed)["results"][0], launches


def row(launch: Launch) -> str:
    def share(kind: str) -> str:
        actual, ideal = launch.cost(kind)
        return f"{ideal / actual:.0%}" if actual else "-"

    banks = f"{launch.conflicts:.2f}" if launch.cost("local")[0] else "-"
    return (
        f"  {launch.entry:24} {launch.simulated:4}/{launch.groups:<6} {share('global load'):>5} "
        f"{share('global store'):>5} {banks:>5} {launch.lanes:5.0%} {launch.longest_item:8} "
        f"{launch.asked / 1e6:8.2f} {launch.missed / 1e6:8.2f}"
    )


def wasteful_lines(launch: Launch) -> list[str]:
    lines: dict[tuple[str, str], list[Site]] = defaultdict(list)
    for site in launch.sites:
        lines[site.kind, " < ".join(site.source.split(" < ")[:3])].append(site)
    notes = []
    for (kind, source), sites in sorted(lines.items()):
        actual, ideal = sum(site.actual for site in sites), sum(site.ideal for site in sites)
        if actual - ideal >= NOTABLE_WASTE * launch.cost("local" if "local" in kind else kind)[0]:
            notes.append(f"      {kind} costs {actual / ideal:.1f}x the ideal at {source}")
    return notes


def report(result: dict[str, Any], launches: list[Launch]) -> None:
    asked, missed = sum(launch.asked for launch in launches), sum(launch.missed for launch in launches)
    print(
        f"{result['name']} ({result['algorithm']}): uses {sectors_used(launches):.0%} of its sectors; "
        f"asked {asked / result['bytes']:.1f}x and missed {missed / result['bytes']:.1f}x "
        f"the operands' {result['bytes'] / 1e6:.1f} MB"
    )
    for launch in launches:
        print(row(launch), *wasteful_lines(launch), sep="\n", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    explanation = "problem files, workloads, or problems as JSON; by default those in scripts/trace"
    parser.add_argument("files", nargs="*", default=[QUICK, MORE], help=explanation)
    parser.add_argument("--quick", action="store_true", help="only scripts/trace/quick.jsonl")
    parser.add_argument("--only", action="append", metavar="TEXT", help="only the problems whose name has this text")
    parser.add_argument("--as", dest="described", default="nvidia-sm80", help="the device to plan for")
    parser.add_argument("--budget", type=int, default=200_000, help="instructions for each launch; 0 runs it whole")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    args = parser.parse_args()
    device = ["--as", args.described, "--profile", "none"]
    plans = plans_of([QUICK] if args.quick else args.files, device)
    plans = [plan for plan in plans if any(text in plan["problem"].get("name", "") for text in args.only or [""])]
    if not plans:
        raise TraceError("no problem was chosen")

    tracer, faults = Tracer(), []
    check_planted_faults(tracer)
    print(f"  {'kernel':24} {'groups':^11}  load store banks lanes  longest    asked   missed")
    with ThreadPoolExecutor(args.jobs) as pool:
        traces = pool.map(lambda plan: trace(tracer, plan, device, args.budget), plans)
        for plan, (result, launches) in zip(plans, traces, strict=True):
            report(result, launches)
            if reads := weight_reads(plan["problem"], launches[0]):
                print(f"      it asks for its weights {reads:.2f} times")
            faults += [f"FAIL {result['name']}: {fault}" for fault in faults_of(plan["problem"], launches)]
    print(*faults, f"{args.described}: {len(plans)} problems, {len(faults)} faults", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except TraceError as error:
        sys.exit(str(error))
