#!/usr/bin/env python3
"""Times clprim and PyTorch by turns on GEMM, convolution and pooling. A ratio over 1 means that clprim is ahead.

It needs torch and a built `clprim`, which $CLPRIM may name. On a CPU, f16 and bf16 are compared with PyTorch's f32.
"""

import torch
from torch_problems import FUNCTIONS, make_call, make_operands
from turns import ROOT, PeerError, Problem, arguments, compare

DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16, "f64": torch.float64}


class Call:
    def __init__(self, problem: Problem, device: str) -> None:
        if problem["op"] not in FUNCTIONS:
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
