"""Times `clprim bench` and a peer by turns, so that both see the same machine."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

Problem = dict[str, Any]

ROOT = Path(__file__).resolve().parents[2]
CLPRIM = os.environ.get("CLPRIM", str(ROOT / "target/release/clprim"))
# A native library's threads spin for a while after a call, and would slow whatever runs next.
REST_SECONDS = 0.2

# Unpinned, PoCL often runs a short kernel on one core.
os.environ.setdefault("POCL_AFFINITY", "1")


class PeerError(Exception):
    """The peer cannot do a problem."""


class Peer(Protocol):
    def run(self) -> None:
        """Does the problem once, and waits."""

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


def median_us(peer: Peer, seconds: float) -> float:
    peer.run()
    times: list[float] = []
    while len(times) < 3 or sum(times) < seconds:
        start = time.perf_counter()
        peer.run()
        times.append(time.perf_counter() - start)
    time.sleep(REST_SECONDS)
    return statistics.median(times) * 1e6


def compare(title: str, options: argparse.Namespace, make_peer: Callable[[str, Problem], Peer]) -> None:
    """Prints the peer's time over clprim's. `make_peer` takes the device's name and the problem in canonical form."""
    changes, ratios = dict(change.split("=", 1) for change in options.set), []
    for line in filter(str.strip, options.file.read_text().splitlines()):
        problem = json.loads(line) | changes
        report = bench(problem, 0.01)
        name, canonical = report["results"][0]["name"], report["results"][0]["problem"]
        try:
            peer = make_peer(report["device"]["name"], {key: canonical[key] for key in canonical if key != "name"})
        except PeerError as error:
            print(f"{name:32} left out, as {title} cannot do it: {error}", flush=True)
            continue
        pairs = [
            (bench(problem, options.seconds)["results"][0]["median_us"], median_us(peer, options.seconds))
            for _ in range(options.rounds)
        ]
        peer.release()
        ratios.append(statistics.median(theirs / ours for ours, theirs in pairs))
        ours, theirs = map(statistics.median, zip(*pairs, strict=True))
        print(f"{name:32} clprim {ours:8.0f} us   {title} {theirs:8.0f} us {ratios[-1]:7.2f}x", flush=True)
    if not ratios:
        raise SystemExit(f"{title} could do none of the problems")
    mean = statistics.geometric_mean(ratios)
    print(f"geometric mean {mean:.2f}x of {title} over {len(ratios)} problems; least {min(ratios):.2f}x")
