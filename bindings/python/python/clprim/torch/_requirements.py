"""Refuses a PyTorch that lacks the private hooks on which the device stands."""

import functools

try:
    import torch
    import torch.utils.backend_registration
except ModuleNotFoundError as missing:
    raise ImportError(f"clprim.torch needs PyTorch 2.10 or later (pip install torch): {missing}") from missing

HOOKS = [
    "utils.backend_registration._setup_privateuseone_for_python_backend",
    "_C._acc.DeviceGuard",
    "Tensor.__dlpack_c_exchange_api__",
    "autograd._engine_run_backward",
]

for hook in HOOKS:
    try:
        functools.reduce(getattr, hook.split("."), torch)
    except AttributeError:
        raise ImportError(
            f"clprim.torch needs PyTorch 2.10 or later, with its hooks for devices written in Python. "
            f"This is PyTorch {torch.__version__}, which has no torch.{hook}"
        ) from None

if (taken := torch._C._get_privateuse1_backend_name()) != "privateuseone":
    raise ImportError(f"PyTorch has room for one outside device, and `{taken}` is registered already")
