#!/usr/bin/env python3
"""Times clprim and CLBlast by turns on one OpenCL device. A ratio over 1 means that clprim is ahead.

It needs CLBlast (Debian and Ubuntu: `apt install libclblast1`) and a built `clprim`, which $CLPRIM may name.
"""

import functools
import math
from array import array
from ctypes import CDLL, byref, c_float, c_size_t, c_void_p

from opencl import Queue, call
from turns import ROOT, PeerError, Problem, arguments, compare

CLBLAST = CDLL("libclblast.so.1")
ROW_MAJOR, PLAIN, TRANSPOSED = 101, 111, 112


class Product:
    """One product or a batch of them in f32, by CLBlast's GEMV where there is one row, else by its GEMM."""

    def __init__(self, queue: Queue, problem: Problem) -> None:
        fused = problem.get("bias") or problem.get("residual") or problem.get("activation") != "none"
        plain = problem["op"] == "gemm" and not fused and not problem.keys() & {"beta", "dtype", "pass", "strides"}
        if not plain or problem["a"][:-2] != problem["b"][:-2]:
            raise PeerError("only plain f32 products are compared")
        self.queue, self.problem, self.batch = queue, problem, math.prod(problem["a"][:-2])
        self.rows, self.depth = problem["a"][-2:][:: -1 if problem["trans_a"] else 1]
        self.columns = problem["b"][-2 if problem["trans_b"] else -1]
        self.sizes = [self.rows * self.depth, self.depth * self.columns, self.rows * self.columns]
        self.buffers = [queue.buffer(self.batch * size) for size in self.sizes]
        a, b, y = (queue.fill_with_noise(x, self.batch * n) for x, n in zip(self.buffers, self.sizes, strict=True))
        self.verify(a, b, y)

    def verify(self, a: "array[float]", b: "array[float]", y: "array[float]") -> None:
        """A time counts only for a right result."""
        self.run()
        self.queue.transfer("clEnqueueReadBuffer", self.buffers[2], y)
        row = a[:: self.rows] if self.problem["trans_a"] else a
        column = b if self.problem["trans_b"] else b[:: self.columns]
        if not abs(y[0] - sum(row[k] * column[k] for k in range(self.depth))) < 1e-4 * self.depth:
            raise PeerError("its result is wrong")

    def run(self) -> None:
        def sized(*numbers: int) -> list[c_size_t]:
            return [c_size_t(number) for number in numbers]

        def matrix(index: int, pitch: int) -> list[c_void_p | c_size_t]:
            return [self.buffers[index], *sized(0, pitch), *(sized(self.sizes[index]) if self.batch > 1 else [])]

        problem, one, zero, queue = self.problem, c_float(1), c_float(0), (byref(self.queue.handle), None)
        if self.rows == self.batch == 1:
            form = PLAIN if problem["trans_b"] else TRANSPOSED
            operands = one, *matrix(1, problem["b"][-1]), *matrix(0, 1), zero, *matrix(2, 1)
            call(CLBLAST, "CLBlastSgemv", ROW_MAJOR, form, *sized(*problem["b"][-2:]), *operands, *queue)
        else:
            forms = [TRANSPOSED if problem[name] else PLAIN for name in ("trans_a", "trans_b")]
            factors = *matrix(0, problem["a"][-1]), *matrix(1, problem["b"][-1])
            operands = *sized(self.rows, self.columns, self.depth), one, *factors, zero, *matrix(2, self.columns)
            function, count = ("CLBlastSgemmStridedBatched", [self.batch]) if self.batch > 1 else ("CLBlastSgemm", [])
            call(CLBLAST, function, ROW_MAJOR, *forms, *operands, *sized(*count), *queue)

    def wait(self) -> None:
        self.queue.finish()

    def release(self) -> None:
        self.queue.release(*self.buffers)


if __name__ == "__main__":
    options, queue_on = arguments(__doc__, ROOT / "benches/workloads/gemm.jsonl").parse_args(), functools.cache(Queue)
    compare("CLBlast", options, lambda device, problem: Product(queue_on(device), problem))
    call(CLBLAST, "CLBlastClearCache")
