#!/usr/bin/env python3
"""Times clprim and clFFT by turns on one OpenCL device. A ratio over 1 means that clprim is ahead.

It needs clFFT (Debian and Ubuntu: `apt install libclfft2`) and a built `clprim`, which $CLPRIM may name.
"""

import argparse
import cmath
import json
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from array import array
from ctypes import CDLL, byref, c_int, c_size_t, c_uint, c_ulong, c_void_p, create_string_buffer
from pathlib import Path
from typing import Any

Problem = dict[str, Any]

ROOT = Path(__file__).resolve().parents[2]
CLPRIM = os.environ.get("CLPRIM", str(ROOT / "target/release/clprim"))
CL_DEVICE_TYPE_ALL, CL_DEVICE_NAME, CL_MEM_READ_WRITE = 0xFFFFFFFF, 0x102B, 1
COMPLEX, HERMITIAN, REAL = 1, 3, 5
LAYOUTS = {"c2c": (COMPLEX, COMPLEX), "r2c": (REAL, HERMITIAN), "c2r": (HERMITIAN, REAL)}
OUT_OF_PLACE, FORWARD, BACKWARD = 2, -1, 1


class PeerError(Exception):
    """clFFT cannot do a problem."""


def call(library: CDLL, function: str, *arguments: object) -> None:
    if status := getattr(library, function)(*arguments):
        raise PeerError(f"{function} returned {status}")


class Queue:
    """An OpenCL queue on the device of this name, with clFFT set up."""

    def __init__(self, name: str) -> None:
        self.cl, self.clfft = CDLL("libOpenCL.so.1"), CDLL("libclFFT.so.2")
        device = self.find_device(name)
        self.context = self.create("clCreateContext", None, 1, byref(device), None, None)
        self.handle = self.create("clCreateCommandQueue", self.context, device, c_ulong(0))
        call(self.clfft, "clfftSetup", None)

    def find_device(self, name: str) -> c_void_p:
        platforms, count = (c_void_p * 16)(), c_uint()
        call(self.cl, "clGetPlatformIDs", len(platforms), platforms, byref(count))
        for platform in platforms[: count.value]:
            devices, text = (c_void_p * 64)(), create_string_buffer(512)
            self.cl.clGetDeviceIDs(c_void_p(platform), c_ulong(CL_DEVICE_TYPE_ALL), len(devices), devices, None)
            for device in map(c_void_p, filter(None, devices)):
                call(self.cl, "clGetDeviceInfo", device, CL_DEVICE_NAME, c_size_t(len(text)), text, None)
                if text.value.decode().strip() == name:
                    return device
        raise SystemExit(f"no OpenCL device is named {name}")

    def create(self, function: str, *arguments: object) -> c_void_p:
        make, status = getattr(self.cl, function), c_int()
        make.restype = c_void_p
        handle = make(*arguments, byref(status))
        if status.value:
            raise PeerError(f"{function} returned {status.value}")
        return c_void_p(handle)

    def buffer(self, floats: int) -> c_void_p:
        return self.create("clCreateBuffer", self.context, c_ulong(CL_MEM_READ_WRITE), c_size_t(4 * floats), None)

    def transfer(self, function: str, buffer: c_void_p, values: "array[float]") -> None:
        address, count = values.buffer_info()
        call(
            self.cl,
            function,
            self.handle,
            buffer,
            1,
            c_size_t(0),
            c_size_t(4 * count),
            c_void_p(address),
            0,
            None,
            None,
        )


class Transform:
    """A clFFT plan over the last axes of a dense f32 tensor, with its buffers."""

    def __init__(self, queue: Queue, problem: Problem) -> None:
        rank = len(problem["axes"])
        plain = problem.keys() <= {"op", "x", "kind", "axes", "inverse", "norm"} and problem["norm"] == "backward"
        if not plain or problem["inverse"] or rank > 3 or problem["axes"] != list(range(-rank, 0)):
            raise PeerError("only plain f32 transforms of the last axes are compared")
        self.queue, self.plan, self.kind = queue, c_size_t(), problem["kind"]
        self.lengths, self.batch = problem["x"][: -rank - 1 : -1], math.prod(problem["x"][:-rank])
        per_axis = c_size_t * rank
        call(queue.clfft, "clfftCreateDefaultPlan", byref(self.plan), queue.context, rank, per_axis(*self.lengths))
        self.set("Layout", *LAYOUTS[self.kind])
        self.set("ResultLocation", OUT_OF_PLACE)
        self.set("PlanBatchSize", c_size_t(self.batch))
        distances, self.floats = [], []
        for side, layout in zip(("In", "Out"), LAYOUTS[self.kind], strict=True):
            shape = [self.lengths[0] // 2 + 1 if layout == HERMITIAN else self.lengths[0], *self.lengths[1:]]
            self.set(f"Plan{side}Stride", rank, per_axis(*(math.prod(shape[:axis]) for axis in range(rank))))
            distances.append(c_size_t(math.prod(shape)))
            self.floats.append(math.prod(shape) * (1 if layout == REAL else 2))
        self.set("PlanDistance", *distances)
        call(queue.clfft, "clfftBakePlan", self.plan, 1, byref(queue.handle), None, None)
        self.x, self.y = (queue.buffer(self.batch * floats) for floats in self.floats)

    def set(self, option: str, *values: object) -> None:
        call(self.queue.clfft, f"clfftSet{option}", self.plan, *values)

    def run(self) -> None:
        queue, direction = self.queue, BACKWARD if self.kind == "c2r" else FORWARD
        operands = byref(self.x), byref(self.y), None
        call(
            queue.clfft, "clfftEnqueueTransform", self.plan, direction, 1, byref(queue.handle), 0, None, None, *operands
        )
        call(queue.cl, "clFinish", queue.handle)

    def verify(self) -> None:
        """A time counts only for a right result: an impulse at place 1 of the last signal must give a wave."""
        x, y = (array("f", bytes(4 * self.batch * floats)) for floats in self.floats)
        x[-self.floats[0] + (1 if self.kind == "r2c" else 2)] = 1
        self.queue.transfer("clEnqueueWriteBuffer", self.x, x)
        self.run()
        self.queue.transfer("clEnqueueReadBuffer", self.y, y)
        last, points = y[-self.floats[1] :], math.prod(self.lengths)
        for k in range(self.lengths[0] // 2):
            wave = cmath.exp(-2j * math.pi * k / self.lengths[0])
            error = last[k] * points / 2 - wave.real if self.kind == "c2r" else complex(*last[2 * k : 2 * k + 2]) - wave
            if not abs(error) < 1e-3:
                raise PeerError("its result is wrong")

    def median_us(self, seconds: float) -> float:
        count = self.batch * self.floats[0]
        noise = array("f", (random.uniform(-1, 1) for _ in range(4099))) * (count // 4099 + 1)
        self.queue.transfer("clEnqueueWriteBuffer", self.x, noise[:count])
        self.run()
        times: list[float] = []
        while len(times) < 3 or sum(times) < seconds:
            start = time.perf_counter()
            self.run()
            times.append(time.perf_counter() - start)
        return statistics.median(times) * 1e6

    def release(self) -> None:
        call(self.queue.clfft, "clfftDestroyPlan", byref(self.plan))
        for buffer in (self.x, self.y):
            call(self.queue.cl, "clReleaseMemObject", buffer)


def bench(line: str, seconds: float) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "problem.json"
        file.write_text(line)
        done = subprocess.run(
            [CLPRIM, "bench", file, "--json", "--seconds", str(seconds)], stdout=subprocess.PIPE, check=True
        )
    return json.loads(done.stdout)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "file", nargs="?", type=Path, default=ROOT / "tuning/workloads/fft.jsonl", help="one problem a line"
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.2, help="for each library in each round")
    arguments = parser.parse_args()
    # Unpinned, PoCL often runs a short kernel on one core.
    os.environ.setdefault("POCL_AFFINITY", "1")

    queue, ratios = None, []
    for line in filter(str.strip, arguments.file.read_text().splitlines()):
        report = bench(line, 0.01)
        queue = queue or Queue(report["device"]["name"])
        name, problem = (report["results"][0][key] for key in ("name", "problem"))
        try:
            peer = Transform(queue, {key: value for key, value in problem.items() if key != "name"})
            peer.verify()
        except PeerError as error:
            print(f"{name:20} left out, as clFFT cannot do it: {error}", flush=True)
            continue
        pairs = [
            (bench(line, arguments.seconds)["results"][0]["median_us"], peer.median_us(arguments.seconds))
            for _ in range(arguments.rounds)
        ]
        peer.release()
        ratios.append(statistics.median(theirs / ours for ours, theirs in pairs))
        ours, theirs = map(statistics.median, zip(*pairs, strict=True))
        print(f"{name:20} clprim {ours:8.0f} us   clFFT {theirs:8.0f} us {ratios[-1]:7.2f}x", flush=True)
    if queue:
        call(queue.clfft, "clfftTeardown")
    if not ratios:
        raise SystemExit("clFFT could do none of the problems")
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}x of clFFT over {len(ratios)} problems")
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, subprocess.CalledProcessError) as failure:
        sys.exit(f"error: {failure}")
