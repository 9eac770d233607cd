"""The rarer operators, where OpInfo has no entry or misses a case that models meet. And that its judge can fail."""

import pytest
import torch
import torch.nn.functional as F
from comparison import check, check_gradients, randn
from opinfo_judge import judge
from torch.testing._internal.opinfo.core import OpInfo, SampleInput


def test_experts_count_their_tokens_in_integers():
    experts = torch.tensor([0, 3, 3, 1, 7, 3, 8], dtype=torch.int32, device="ocl")
    counts = torch.histc(experts, bins=8, min=0, max=7)
    assert counts.dtype == torch.int32 and counts.tolist() == [1, 1, 0, 3, 0, 0, 0, 1]
    check(lambda x: torch.bincount(x, minlength=12), experts)


@pytest.mark.parametrize("dim", [0, 2])
def test_weight_norm(dim):
    sizes = [size if axis == dim else 1 for axis, size in enumerate((6, 4, 5))]
    check_gradients(lambda v, g: torch._weight_norm(v, g, dim), randn(6, 4, 5), randn(*sizes))


def test_fold_adds_overlapping_windows():
    check_gradients(lambda x: F.fold(x, (5, 6), (2, 3), dilation=(2, 1), padding=1, stride=(1, 2)), randn(2, 12, 15))


def test_ctc_takes_joined_targets_that_are_empty_repeat_or_cannot_fit():
    def loss(x, targets):
        return F.ctc_loss(x.log_softmax(2), targets, [9, 6, 3, 0], [4, 0, 3, 0], reduction="none", zero_infinity=True)

    check_gradients(loss, randn(9, 4, 5), torch.tensor([1, 2, 2, 4, 3, 3, 3]))


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_antialiasing_shrinks_one_axis_and_grows_the_other(mode):
    check_gradients(lambda x: F.interpolate(x, (7, 13), mode=mode, antialias=True), randn(2, 3, 23, 9))


@pytest.mark.parametrize("alpha", [0.3, 4.0])
def test_gamma_draws_have_their_mean_and_variance(alpha):
    torch.manual_seed(0)
    draws = torch._standard_gamma(torch.full([40_000], alpha, device="ocl")).cpu()
    assert draws.min() > 0
    assert [draws.mean(), draws.var()] == pytest.approx([alpha, alpha], rel=0.1)


def test_matrix_exp_is_right_in_its_smallest_elements():
    x = 5 * randn(500, 5, 5)
    torch.testing.assert_close(x.to("ocl").matrix_exp().cpu(), x.double().matrix_exp().float(), atol=0, rtol=1e-6)


def test_a_lone_value_falls_in_the_cpus_bin():
    for x in randn(40):
        check(lambda x: torch.histogram(x, 2).hist, x)


def test_integer_ranges_have_whole_ends():
    assert torch.logspace(4.3, 1, 4, dtype=torch.int64, device="ocl").tolist() == [10000, 1000, 100, 10]
    assert torch.linspace(0.9, 10.9, 5, dtype=torch.int64, device="ocl").tolist() == [0, 2, 5, 7, 10]


def test_an_assertion_keeps_its_message():
    torch._assert_async(torch.ones((), device="ocl"), "unseen")
    with pytest.raises(RuntimeError, match="too many tokens"):
        torch._assert_async(torch.zeros((), device="ocl"), "too many tokens")


@pytest.mark.parametrize(
    ("outcome", "on_cpu", "on_ocl"),
    [
        ("passes", torch.clone, torch.clone),
        ("wrong", torch.clone, lambda x: x + 0.001),
        ("wrong", torch.clone, lambda x: x[None]),
        ("wrong", torch.clone, torch.Tensor.half),
        ("wrong", torch.clone, lambda x: (x.clone(), x.zero_())[0]),
        ("raises", torch.clone, lambda x: x[999]),
        ("passes", torch.randn_like, torch.randn_like),
        ("wrong", torch.randn_like, lambda x: torch.randn_like(x) * 1.3),
        ("wrong", torch.rand_like, lambda x: torch.rand_like(x) + 0.1),
    ],
)
def test_the_judge(outcome, on_cpu, on_ocl):
    entry = OpInfo(
        "made_up",
        op=lambda x: on_cpu(x) if x.is_cpu else on_ocl(x),
        dtypes=torch.testing._internal.common_dtype.floating_types(),
        sample_inputs_func=lambda *_, **__: [SampleInput(randn(100))],
    )
    assert judge(entry, torch.float32)[0] == outcome
