#!/usr/bin/env python3
"""Checks the kernels for every matrix unit, with no card: exactly on the default driver, and for races on Oclgrind."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from test_drivers import OCLGRIND, ROOT, STRICT, complaints

# The exact emulation has barriers of its own, which would hide a kernel's races.
BARRIER_FREE = STRICT | {
    "OCL_ICD_VENDORS": OCLGRIND,
    "OCLGRIND_BUILD_OPTIONS": "-DUNIT_MODE=LONE",
    "OCLGRIND_LOCAL_MEM_SIZE": "131072",
}


def run_test(name: str, variables: dict[str, str]) -> tuple[bool, str]:
    """Whether an ignored test ran and passed, and what the driver and the test said."""
    command = ["cargo", "test", "--quiet", "--locked", "--test", "suite", "--", "--ignored", "--nocapture", name]
    # The kernel cache knows nothing of a driver's variables, so each run has its own.
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | variables | {"CLPRIM_CACHE_DIR": cache}
        done = subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True, check=False)
    return done.returncode == 0 and "1 passed" in done.stdout, done.stderr


def is_exact(sample: dict[str, str]) -> tuple[bool, str]:
    return run_test("every_unit_is_right_on_every_route", sample)


def is_free_of_races(sample: dict[str, str]) -> tuple[bool, str]:
    passed, messages = run_test("every_unit_without_the_emulators_barriers", BARRIER_FREE | sample)
    reports = complaints(messages)
    return passed and not reports, "\n".join(reports[:20])


def sees_a_missing_barrier(_sample: dict[str, str]) -> tuple[bool, str]:
    passed, messages = run_test("planted_missing_barrier", BARRIER_FREE)
    return passed and "data race" in "".join(complaints(messages)), messages


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--sample", type=int, default=6, choices=range(1, 7), help="units for each route; all 6 by default"
    )
    parser.add_argument("--seed", type=int, default=0, help="chooses them")
    args = parser.parse_args()
    sample = {"CLPRIM_TEST_UNITS": str(args.sample), "CLPRIM_TEST_SEED": str(args.seed)}
    checks, start = [is_exact, is_free_of_races, sees_a_missing_barrier], time.monotonic()
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda check: check(sample), checks))
    for check, (passed, messages) in zip(checks, results, strict=True):
        print(f"{check.__name__.replace('_', ' ')}: " + ("passed" if passed else f"FAILED\n{messages[-8000:]}"))
    print(f"{time.monotonic() - start:.0f} s")
    return 0 if all(passed for passed, _ in results) else 1


if __name__ == "__main__":
    sys.exit(main())
