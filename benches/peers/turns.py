"""Times `clprim bench` and a peer by turns, so that both see the same machine."""

import argparse
import itertools
import json
import math
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Protocol

Problem = dict[str, Any]

ROOT = Path(__file__).resolve().parents[2]
CLPRIM = os.environ.get("CLPRIM", str(ROOT / "target/release/clprim"))
# A native library's threads spin for a while after a call, and would slow whatever runs next.
REST_SECONDS = 0.2
# As in `clprim bench`: a pipelined sample lasts 20 waits, and a wait is no longer than a run with it, or a millisecond.
WAITS_IN_A_SAMPLE, LONGEST_WAIT_SECONDS = 20, 1e-3
TIMES = ("median_us", "pipelined_us")

# Unpinned, PoCL often runs a short kernel on one core.
os.environ.setdefault("POCL_AFFINITY", "1")


class PeerError(Exception):
    """The peer cannot do a problem."""


class Peer(Protocol):
    def run(self) -> None:
        """Queues the problem once, on this peer's own operands."""

    def wait(self) -> None: ...

    def release(self) -> None: ...


def arguments(description: str | None, workload: Path) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("file", nargs="?", type=Path, default=workload, help="one problem a line")
    parser.add_argument("--set", action="append", default=[], metavar="FIELD=TEXT", help="such as layout=channels_last")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.2, help="for each library in each round")
    return parser


def bench(problem: Problem, seconds: float) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "problem.json"
        file.write_text(json.dumps(problem))
        try:
            output = subprocess.check_output([CLPRIM, "bench", file, "--json", "--seconds", str(seconds)])
        except (OSError, subprocess.CalledProcessError) as failure:
            raise SystemExit(f"error: {failure}") from None
    return json.loads(output)


def time_runs(peers: Iterator[Peer], runs: int) -> float:
    """The seconds of `runs` runs, each by the next peer, and one wait."""
    turns = list(itertools.islice(peers, runs))
    start = time.perf_counter()
    for peer in turns:
        peer.run()
    turns[-1].wait()
    return time.perf_counter() - start


def median_run(peers: Iterator[Peer], runs: int, seconds: float) -> float:
    samples: list[float] = []
    while len(samples) < 3 or sum(samples) < seconds:
        samples.append(time_runs(peers, runs))
    return statistics.median(samples) / runs


def measure(peers: list[Peer], seconds: float) -> dict[str, float]:
    """Times a peer as `clprim bench` times itself. Each of `peers` holds one set of operands."""
    first, rotated = itertools.repeat(peers[0]), itertools.cycle(peers)
    time_runs(rotated, len(peers))
    single = median_run(first, 1, seconds)
    runs, least = 2, WAITS_IN_A_SAMPLE * min(single, LONGEST_WAIT_SECONDS)
    while (sample := time_runs(rotated, runs)) < least:
        runs = math.ceil(1.1 * runs * least / sample)
    pipelined = median_run(rotated, runs, seconds / 2)
    time.sleep(REST_SECONDS)
    return dict(zip(TIMES, (single * 1e6, pipelined * 1e6), strict=True))


def compare(title: str, options: argparse.Namespace, make_peer: Callable[[str, Problem], Peer]) -> None:
    """Prints the peer's time over clprim's. `make_peer` takes the device's name and the problem in canonical form."""
    changes = dict(change.split("=", 1) for change in options.set)
    ratios: dict[str, list[float]] = {key: [] for key in TIMES}
    print(f"{'':24}" + "".join(f"{key:>27}" for key in TIMES))
    print(f"{'':24}" + f"{'clprim':>10}{title:>10}{'ratio':>7}" * len(TIMES))
    for line in filter(str.strip, options.file.read_text().splitlines()):
        problem = json.loads(line) | changes
        report = bench(problem, 0.01)
        result = report["results"][0]
        try:
            peers = [make_peer(report["device"]["name"], result["problem"]) for _ in range(result["operand_sets"])]
        except PeerError as error:
            print(f"{result['name']:24} left out, as {title} cannot do it: {error}", flush=True)
            continue
        rounds = [
            (bench(problem, options.seconds)["results"][0], measure(peers, options.seconds))
            for _ in range(options.rounds)
        ]
        for peer in peers:
            peer.release()
        row = f"{result['name']:24}"
        for key in TIMES:
            pairs = [(ours[key], theirs[key]) for ours, theirs in rounds]
            ratios[key].append(statistics.median(theirs / ours for ours, theirs in pairs))
            ours, theirs = map(statistics.median, zip(*pairs, strict=True))
            row += f"{ours:10.1f}{theirs:10.1f}{ratios[key][-1]:6.2f}x"
        print(row, flush=True)
    for key, column in ratios.items():
        if not column:
            raise SystemExit(f"{title} could do none of the problems")
        mean = statistics.geometric_mean(column)
        print(f"{key}: geometric mean {mean:.2f}x of {title} over {len(column)} problems; least {min(column):.2f}x")
