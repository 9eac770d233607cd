"""Holds the device to PyTorch's CPU."""

import clprim.torch  # noqa: F401
import torch
from torch.utils._pytree import tree_leaves, tree_map


def randn(*shape, dtype=torch.float32):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape) + len(shape))).to(dtype)


def moved(values, device):
    return tree_map(lambda x: x.detach().to(device, copy=True) if isinstance(x, torch.Tensor) else x, values)


def assert_same(ours, theirs, **tolerance):
    assert all(x.device.type == "ocl" for x in tree_leaves(ours) if isinstance(x, torch.Tensor))
    torch.testing.assert_close(moved(ours, "cpu"), moved(theirs, "cpu"), equal_nan=True, **tolerance)


def check(function, *inputs, **tolerance):
    """Compares the results, and what the function leaves in its inputs."""
    ours, theirs = moved(inputs, "ocl"), moved(inputs, "cpu")
    assert_same((function(*ours), ours), (function(*theirs), theirs), **tolerance)


def check_gradients(function, *inputs, atol=1e-4, rtol=1e-4):
    """Compares one result, and the gradient of each floating input."""

    def with_gradients(*inputs):
        wanted = [x.requires_grad_() for x in inputs if x.is_floating_point() or x.is_complex()]
        y = function(*inputs)
        return y, torch.autograd.grad(y, wanted, randn(*y.shape, dtype=y.dtype).to(y.device))

    check(with_gradients, *inputs, atol=atol, rtol=rtol)
