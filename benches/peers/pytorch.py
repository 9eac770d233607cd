#!/usr/bin/env python3
"""Times clprim and PyTorch by turns on the problems of a workload. A ratio over 1 means clprim is ahead.

It needs torch and a built `clprim`, which $CLPRIM may name. On a CPU, f16 and bf16 are compared with PyTorch's f32.
"""

import sys

import torch
from turns import ROOT, PeerError, Problem, arguments, compare

sys.path.insert(0, str(ROOT / "scripts"))

from torch_oracle.operands import make_call, make_operands
from torch_oracle.problem import DTYPES

# The operations whose definition is just the call that a user of PyTorch would make.
TIMED = (
    *("gemm", "conv", "conv_transpose", "max_pool", "avg_pool", "adaptive_avg_pool", "fft", "complex"),
    *("unary", "binary", "reduce", "scan", "sort", "top_k", "sample", "softmax", "cross_entropy", "group_norm"),
    *("index_put", "index_select", "scatter", "interpolate", "grid_sample"),
)


class Call:
    def __init__(self, problem: Problem, device: str) -> None:
        if problem["op"] not in TIMED:
            raise PeerError(f"{problem['op']} is not compared")
        dtype = DTYPES[problem.get("dtype", "f32")]
        if device == "cpu" and dtype != torch.float64:
            dtype = torch.float32

        def fill(shape: list[int]) -> torch.Tensor:
            if problem.get("layout") == "channels_last" and len(shape) > 2:
                return torch.randn([shape[0], *shape[2:], shape[1]], dtype=dtype, device=device).movedim(-1, 1)
            return torch.randn(shape, dtype=dtype, device=device)

        self.device, self.work = device, make_call(problem, make_operands(problem, fill))

    def run(self) -> None:
        self.work()

    def wait(self) -> None:
        if self.device == "cuda":
            torch.cuda.synchronize()

    def release(self) -> None:
        del self.work


if __name__ == "__main__":
    parser = arguments(__doc__, ROOT / "benches/workloads/conv.jsonl")
    parser.add_argument("--torch-device", choices=["cpu", "cuda"], default="cpu")
    options = parser.parse_args()
    # cuDNN picks its fastest kernels, in strict f32 as clprim computes.
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    compare("PyTorch", options, lambda _, problem: Call(problem, options.torch_device))
