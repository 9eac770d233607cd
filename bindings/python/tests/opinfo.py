"""Counts the entries of PyTorch's OpInfo database that the `ocl` device passes with no fallback.

Fails if an entry is wrong, crashes or raises, or if too few of the whole database pass.
With CLPRIM_FALLBACK=error, it shows which sample falls back, and why.
"""

import argparse
import collections
import fnmatch
import multiprocessing
import os
import random
import sys
import time
import warnings
from typing import NamedTuple

import torch
from torch.testing._internal.common_methods_invocations import op_db

LEAST_PASSES = 450
SECONDS_FOR_AN_ENTRY = 600
# The device has no sparse tensors, and says so.
SPARSE = {"sparse.mm.reduce", "sparse.sampled_addmm", "to_sparse"}


class Verdict(NamedTuple):
    outcome: str
    detail: str
    samples: int = 0


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="entries, or patterns such as 'nn.functional.*' (default: all)")
    parser.add_argument("--sample", type=float, metavar="SECONDS", help="take entries in a seeded order for this long")
    parser.add_argument("--inputs", type=int, metavar="N", help="at most N samples of each entry (default: all)")
    parser.add_argument("--seed", type=int, default=0, help="for the values, and for what is chosen")
    parser.add_argument("--dtype", default="float32", help="as PyTorch spells it (default: float32)")
    parser.add_argument("--gradients", action="store_true", help="compare gradients too")
    parser.add_argument("--reference", action="store_true", help="use the larger sets of samples, with extreme values")
    parser.add_argument("--verbose", action="store_true", help="also list the entries that pass")
    return parser.parse_args()


def chosen_entries(options):
    entries = [entry for entry in op_db if getattr(torch, options.dtype) in entry.supported_dtypes("cpu")]
    for pattern in options.names:
        if not fnmatch.filter([entry.full_name for entry in op_db], pattern):
            sys.exit(f"no entry is called {pattern}")
    patterns = options.names or ["*"]
    entries = [entry for entry in entries if any(fnmatch.fnmatch(entry.full_name, one) for one in patterns)]
    if options.sample:
        random.Random(options.seed).shuffle(entries)
    return entries


def work(entries, options, pipe):
    # Only a child may touch OpenCL, which does not survive a fork.
    from opinfo_judge import judge

    dtype = getattr(torch, options.dtype)
    for entry in entries:
        pipe.send(Verdict(*judge(entry, dtype, options.inputs, options.seed, options.gradients, options.reference)))


def verdicts(entries, options):
    """A child process judges entries until one ends it. The next child starts after that one."""
    waiting = collections.deque(entries)
    while waiting:
        receiver, sender = multiprocessing.Pipe(duplex=False)
        child = multiprocessing.get_context("fork").Process(target=work, args=(list(waiting), options, sender))
        child.start()
        sender.close()
        try:
            while waiting and receiver.poll(SECONDS_FOR_AN_ENTRY):
                verdict = receiver.recv()
                yield waiting.popleft(), verdict
            if waiting:
                yield waiting.popleft(), Verdict("crashes", f"no answer in {SECONDS_FOR_AN_ENTRY} s")
        except EOFError:
            child.join()
            yield waiting.popleft(), Verdict("crashes", f"exit status {child.exitcode}")
        finally:
            child.kill()
            child.join()


def is_failure(entry, verdict):
    return verdict.outcome in ("wrong", "crashes") or (verdict.outcome == "raises" and entry.full_name not in SPARSE)


def main():
    options, started = parse_arguments(), time.monotonic()
    os.environ["CLPRIM_PROFILE"] = "none"
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    outcomes, fallbacks, failures, samples = collections.Counter(), collections.Counter(), [], 0
    for entry, verdict in verdicts(chosen_entries(options), options):
        outcomes[verdict.outcome] += 1
        samples += verdict.samples
        if verdict.outcome == "falls back":
            fallbacks.update(verdict.detail.split(", "))
        if is_failure(entry, verdict):
            failures.append(entry.full_name)
        if options.verbose or verdict.outcome != "passes":
            print(f"{entry.full_name} {verdict.outcome}: {verdict.detail}".rstrip(": "), flush=True)
        if options.sample and time.monotonic() - started > options.sample:
            break

    passes = outcomes.pop("passes", 0)
    if fallbacks:
        print("Operators that ran on the CPU:", ", ".join(name for name, _ in fallbacks.most_common()))
    print(f"PyTorch {torch.__version__}, {options.dtype}, seed {options.seed}, {samples} samples:", end=" ")
    print(f"{passes} of {passes + outcomes.total()} entries pass with no fallback.", *[dict(outcomes)] * bool(outcomes))
    if failures:
        sys.exit(f"Failed: {' '.join(failures)}")
    is_whole_count = not options.names and not options.sample and options.dtype == "float32"
    if passes < (LEAST_PASSES if is_whole_count else 1):
        sys.exit("Too few entries pass.")


if __name__ == "__main__":
    main()
