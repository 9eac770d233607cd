#!/usr/bin/env python3
"""Times clprim and clFFT by turns on one OpenCL device. A ratio over 1 means that clprim is ahead.

It needs clFFT (Debian and Ubuntu: `apt install libclfft2`) and a built `clprim`, which $CLPRIM may name.
"""

import cmath
import functools
import math
from array import array
from ctypes import CDLL, byref, c_size_t

from opencl import Queue, call
from turns import ROOT, PeerError, Problem, arguments, compare

CLFFT = CDLL("libclFFT.so.2")
COMPLEX, HERMITIAN, REAL = 1, 3, 5
LAYOUTS = {"c2c": (COMPLEX, COMPLEX), "r2c": (REAL, HERMITIAN), "c2r": (HERMITIAN, REAL)}
OUT_OF_PLACE, FORWARD, BACKWARD = 2, -1, 1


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
        call(CLFFT, "clfftCreateDefaultPlan", byref(self.plan), queue.context, rank, per_axis(*self.lengths))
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
        call(CLFFT, "clfftBakePlan", self.plan, 1, byref(queue.handle), None, None)
        self.x, self.y = (queue.buffer(self.batch * floats) for floats in self.floats)
        self.verify()
        queue.fill_with_noise(self.x, self.batch * self.floats[0])

    def set(self, option: str, *values: object) -> None:
        call(CLFFT, f"clfftSet{option}", self.plan, *values)

    def run(self) -> None:
        queue, direction = self.queue, BACKWARD if self.kind == "c2r" else FORWARD
        operands = byref(self.x), byref(self.y), None
        call(CLFFT, "clfftEnqueueTransform", self.plan, direction, 1, byref(queue.handle), 0, None, None, *operands)

    def wait(self) -> None:
        self.queue.finish()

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

    def release(self) -> None:
        call(CLFFT, "clfftDestroyPlan", byref(self.plan))
        self.queue.release(self.x, self.y)


if __name__ == "__main__":
    options, queue_on = arguments(__doc__, ROOT / "tuning/workloads/fft.jsonl").parse_args(), functools.cache(Queue)
    call(CLFFT, "clfftSetup", None)
    compare("clFFT", options, lambda device, problem: Transform(queue_on(device), problem))
    call(CLFFT, "clfftTeardown")
