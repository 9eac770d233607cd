"""Judges one OpInfo entry: the device against the CPU, sample by sample. docs/python.md states the rules."""

import random
import traceback

import clprim.torch
import torch
from torch.testing._internal import common_methods_invocations, common_utils
from torch.utils._pytree import tree_leaves, tree_map

# PyTorch's own comparison of a device with the CPU allows 1e-3.
TOLERANCE = {"atol": 1e-4, "rtol": 1e-4}
HALF_TOLERANCE = {"atol": 5e-2, "rtol": 5e-2}
UNINITIALISED = {"empty", "empty_like", "empty_permuted", "empty_strided", "new_empty", "new_empty_strided"}
# Their vectors may have either sign, and each sample says what of them is fixed.
UP_TO_SIGN = {"svd", "linalg.svd", "linalg.eig", "linalg.eigh"}
# The CPU's f32 result is further from the truth than the tolerance, for one matrix in sixty. So these face its f64 result.
HELD_TO_F64 = {"matrix_exp"}
DRAWS = 48

# Random entries reseed at every call. Without that, they show themselves by using the generator.
common_methods_invocations.wrapper_set_seed = lambda op, *args, **kwargs: op(*args, **kwargs)


class Mismatch(Exception):
    pass


def tensors(values):
    return [x for x in tree_leaves(values) if isinstance(x, torch.Tensor)]


def copied(x, device):
    """Copies the whole storage, so that strides and offsets stay as the sample made them."""
    if not isinstance(x, torch.Tensor):
        return x
    if x.layout != torch.strided or x.is_conj() or x.is_neg():
        return x.detach().to(device, copy=True).requires_grad_(x.requires_grad)
    whole = torch.empty(0, dtype=x.dtype).set_(x.untyped_storage()).to(device, copy=True)
    return whole.as_strided(x.shape, x.stride(), x.storage_offset()).detach().requires_grad_(x.requires_grad)


def on_the_host(values):
    return tree_map(lambda x: x.detach().cpu() if isinstance(x, torch.Tensor) else x, values)


def gradients(results, inputs):
    results, inputs = ([x for x in tensors(values) if x.requires_grad] for values in (results, inputs))
    if not results or not inputs:
        return []
    generator = torch.Generator().manual_seed(0)
    weights = [torch.randn(y.shape, generator=generator).to(y.dtype).to(y.device) for y in results]
    return torch.autograd.grad(results, inputs, weights, allow_unused=True)


def call(entry, sample, device):
    """The results, the arguments as the call left them, and the gradients of those that ask for one."""
    x, args, kwargs = tree_map(lambda x: copied(x, device), (sample.input, sample.args, sample.kwargs))
    if "device" in kwargs:
        kwargs["device"] = device
    if device == "cpu" and entry.name in HELD_TO_F64 and x.dtype == torch.float32:
        results = entry(x.double(), *args, **kwargs).float()
    else:
        results = entry(x, *args, **kwargs)
    if entry.name in UP_TO_SIGN:
        results = sample.output_process_fn_grad(results)
    given = tensors((x, args, kwargs))
    return on_the_host((results, given, gradients(results, given)))


def assert_same_kind(ours, theirs):
    ours, theirs = ([(x.shape, x.dtype) for x in tensors(values)] for values in (ours, theirs))
    assert ours == theirs, f"shapes and dtypes are {ours}, not {theirs}"


def assert_same_distribution(ours, theirs):
    """Each is [draws, elements]. The elements of one draw may depend on each other, so a draw counts once."""
    assert bool(ours.isfinite().all()) == bool(theirs.isfinite().all()), "only one side is finite"
    ours, theirs = ours.nan_to_num(0, 0, 0), theirs.nan_to_num(0, 0, 0)
    for sign in 1, -1:
        ends = (sign * theirs).amax(1)
        if (ends == ends.max()).sum() > DRAWS / 2:
            assert (sign * ours).max() <= ends.max() + 1e-4 * (1 + ends.max().abs()), "a value is out of range"
    # Cutting the tails gives moments to every distribution, even Cauchy's.
    ordered = theirs.flatten().sort().values
    low, high = ordered[len(ordered) // 50], ordered[-1 - len(ordered) // 50]
    for power in 1, 2:
        a, b = ((x.clamp(low, high) - (low + high) / 2).pow(power).mean(1) for x in (ours, theirs))
        allowed = 6 * ((a.var() + b.var()) / DRAWS).sqrt() + 1e-4 * (1 + b.mean().abs())
        assert (a.mean() - b.mean()).abs() <= allowed, f"moment {power} is {a.mean():.4g}, not {b.mean():.4g}"


def draws(entry, sample, device):
    """For each result that has elements, a row for each draw."""
    each = [tensors(call(entry, sample, device)[0]) for _ in range(DRAWS)]
    stacks = [torch.stack(results) for results in zip(*each, strict=True)]
    reals = [torch.view_as_real(x) if x.is_complex() else x for x in stacks if x.numel()]
    return [x.reshape(DRAWS, -1).double() for x in reals]


def compare(entry, sample, theirs, is_random, dtype):
    ours = call(entry, sample, "ocl")
    drawn = zip(draws(entry, sample, "ocl"), draws(entry, sample, "cpu"), strict=True) if is_random else []
    try:
        assert_same_kind(ours, theirs)
        for pair in drawn:
            assert_same_distribution(*pair)
        if not is_random and entry.name not in UNINITIALISED:
            tolerance = HALF_TOLERANCE if dtype in (torch.float16, torch.bfloat16) else TOLERANCE
            if not any(x.is_floating_point() or x.is_complex() for x in tensors(theirs[0])) and tensors(theirs[0]):
                tolerance = {"atol": 0, "rtol": 0}
            torch.testing.assert_close(ours, theirs, equal_nan=True, **tolerance)
    except AssertionError as difference:
        raise Mismatch(difference) from None


def judge(entry, dtype, most_samples=None, seed=0, with_gradients=False, uses_references=False):
    """The outcome, its details, and how many samples were right."""
    common_utils.set_rng_seed(seed)
    clprim.torch.fallbacks.clear()
    differentiates = with_gradients and entry.supports_autograd
    make_samples = entry.reference_inputs if uses_references else entry.sample_inputs
    samples = list(enumerate(make_samples("cpu", dtype, requires_grad=differentiates, set_seed=False)))
    random.Random(seed).shuffle(samples)
    compared = 0
    for number, sample in samples[:most_samples]:
        before = torch.get_rng_state()
        try:
            theirs = call(entry, sample, "cpu")
        except Exception:  # noqa: BLE001, S112  (there is nothing to compare with)
            continue
        try:
            compare(entry, sample, theirs, not torch.equal(before, torch.get_rng_state()), dtype)
        except Exception as error:  # noqa: BLE001  (any error is an outcome)
            place = traceback.extract_tb(error.__traceback__)[-1]
            is_wrong = isinstance(error, Mismatch)
            where = "" if is_wrong else f"{type(error).__name__} in {place.name}, line {place.lineno}: "
            detail = f"{where}{' '.join(str(error).split())[:300]}\n    sample {number}: {sample.summary()[:400]}"
            return "wrong" if is_wrong else "raises", detail, compared
        compared += 1
    fallbacks = sorted(name.removeprefix("aten::") for name in clprim.torch.fallbacks)
    outcome = "falls back" if fallbacks else "passes" if compared else "has no CPU result"
    return outcome, ", ".join(fallbacks), compared
