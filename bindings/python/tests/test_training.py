"""Optimisers, mixed precision, random numbers, and what surrounds a training loop."""

import copy

import clprim.torch
import pytest
import torch
import torch.nn.functional as F
from comparison import assert_same, check, moved, randn
from torch import nn
from torch.utils.checkpoint import checkpoint


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(32, 64), nn.GELU(), nn.Linear(64, 32))


def train(device, make_optimizer, scaler=None):
    model, x = network().to(device), randn(32, 32).to(device)
    optimizer, scaler = make_optimizer(model.parameters()), scaler or torch.amp.GradScaler(device, enabled=False)
    for step in range(4):
        optimizer.zero_grad()
        overflow = float("inf") if scaler.is_enabled() and step == 1 else 1.0
        scaler.scale(F.mse_loss(model(x), x) * overflow).backward()
        if not scaler.is_enabled():
            nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        scaler.step(optimizer)
        scaler.update()
    return list(model.parameters()), scaler.get_scale()


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("AdamW", {}),
        ("AdamW", {"fused": True}),
        ("Adam", {"fused": True, "amsgrad": True, "weight_decay": 0.1}),
        ("SGD", {"fused": True, "momentum": 0.9, "dampening": 0.5}),
    ],
)
def test_optimisers_match(kind, options):
    ours, theirs = (train(d, lambda p: getattr(torch.optim, kind)(p, 0.01, **options)) for d in ("ocl", "cpu"))
    assert_same(ours, theirs, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("fused", [False, True])
def test_the_scaler_skips_an_overflow_and_grows_again(fused):
    def scaled(device):
        scaler = torch.amp.GradScaler(device, init_scale=1024.0, growth_factor=8.0, growth_interval=2)
        return train(device, lambda p: torch.optim.AdamW(p, 0.01, fused=fused), scaler)

    ours = scaled("ocl")
    assert ours[1] == 4096
    assert_same(ours, scaled("cpu"), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_autocast(dtype):
    reference, x = network(), randn(32, 32)
    model = copy.deepcopy(reference).to("ocl")
    with torch.autocast("ocl", dtype):
        y = model(x.to("ocl"))
        loss = F.mse_loss(y, x.to("ocl"))
    assert (y.dtype, loss.dtype) == (dtype, torch.float32)
    loss.backward()
    F.mse_loss(reference(x), x).backward()
    assert_same(model[0].weight.grad, reference[0].weight.grad, atol=1e-3, rtol=0.03)


def test_autocast_leaves_the_pieces_of_a_kernel_alone():
    a, b = moved([randn(2, 40, 40) / 8 + 2 * torch.eye(40), randn(40, 3)], "ocl")
    with torch.autocast("ocl", torch.bfloat16):
        solution = torch.linalg.solve_triangular(a, b, upper=True)
    assert_same(solution, torch.linalg.solve_triangular(a, b, upper=True), atol=0, rtol=0)


def test_the_encoder_takes_what_autocast_has_rounded():
    layer, x = nn.TransformerEncoderLayer(32, 2, 64, batch_first=True).eval(), randn(2, 16, 32).bfloat16()
    with torch.no_grad():
        expected = layer(x.float())
        with torch.autocast("ocl", torch.bfloat16):
            assert_same(layer.to("ocl")(x.to("ocl")), expected, atol=0.05, rtol=0.05)


def test_random_numbers_follow_the_state():
    torch.manual_seed(3)
    state, first = torch.ocl.get_rng_state(), torch.randn(4096, device="ocl").cpu()
    assert abs(first.mean()) < 0.1 and abs(first.std() - 1) < 0.1
    assert not first.equal(torch.randn(4096, device="ocl").cpu())
    torch.ocl.set_rng_state(state)
    assert first.equal(torch.randn(4096, device="ocl").cpu())
    assert set(torch.randint(-2, 3, (4096,), device="ocl").tolist()) == {-2, -1, 0, 1, 2}


def test_a_cpu_generator_seeds_the_device():
    def draw():
        return torch.randn(4096, device="ocl", generator=torch.Generator().manual_seed(5)).tolist()

    assert draw() == draw()
    with pytest.raises(RuntimeError):
        torch.Generator("ocl")


def test_a_checkpoint_replays_its_dropout():
    x = torch.ones(32, 32, device="ocl", requires_grad=True)
    y = checkpoint(lambda x: F.dropout(x, 0.25), x, use_reentrant=False)
    y.backward(torch.ones_like(y))
    assert_same(x.grad, y)
    assert 0.2 < (y.cpu() == 0).float().mean() < 0.3


def test_an_exception_in_a_hook_reaches_the_caller():
    x = torch.ones(32, 32, device="ocl", requires_grad=True)
    y = x * 2
    y.register_hook(lambda gradient: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        y.backward(y)
    x.register_post_accumulate_grad_hook(lambda x: x.shape[5])
    with pytest.raises(IndexError):
        (x * 2).backward(y)


def test_pinning_and_the_accelerator_api():
    batches = torch.utils.data.DataLoader(randn(4, 2), batch_size=4, pin_memory=True)
    assert_same(next(iter(batches)).to("ocl", non_blocking=True), randn(4, 2))
    torch.accelerator.synchronize()
    assert torch.accelerator.current_accelerator().type == "ocl"


def test_streams_wait_and_events_keep_time():
    start, end, untimed = torch.ocl.Event(enable_timing=True), torch.ocl.Event(enable_timing=True), torch.ocl.Event()
    start.record()
    with torch.ocl.stream(torch.ocl.Stream()):
        network().to("ocl")(randn(32, 32).to("ocl"))
    untimed.record()
    torch.accelerator.current_stream().synchronize()
    assert untimed.query()
    end.record()
    assert start.elapsed_time(end) > 0
    with pytest.raises(RuntimeError, match="enable_timing"):
        start.elapsed_time(untimed)


@pytest.mark.filterwarnings("ignore:torch.distributed is disabled")
def test_a_distributed_checkpoint(tmp_path):
    from torch.distributed.checkpoint import load, save

    state = {"x": torch.empty(3, device="ocl")}
    save({"x": randn(3).to("ocl")}, checkpoint_id=tmp_path)
    load(state, checkpoint_id=tmp_path)
    assert_same(state["x"], randn(3))


def test_data_parallel_uses_the_one_device():
    assert_same(nn.DataParallel(network())(randn(32, 32)), network()(randn(32, 32)))


def test_compile_runs_with_its_default_backend():
    with pytest.warns(UserWarning, match="Inductor has no code"):
        y = torch.compile(network().to("ocl"))(randn(32, 32).to("ocl"))
    assert_same(y, network()(randn(32, 32)))


def test_inference_mode_and_the_default_device():
    with torch.inference_mode():
        check(lambda x: network().to(x.device)(x), randn(32, 32))
    with torch.device("ocl"):
        assert nn.Linear(32, 32)(torch.zeros(32, 32)).device.type == "ocl"


def test_the_fallback_counts_and_warns_once(monkeypatch):
    matrix = randn(3, 3)
    with pytest.raises(clprim.torch.FallbackError, match="linalg_eig"):
        torch.linalg.eig(matrix.to("ocl"))
    monkeypatch.setenv("CLPRIM_FALLBACK", "warn")
    with pytest.warns(clprim.torch.FallbackWarning, match="linalg_eig") as warned:
        check(lambda x: (*torch.linalg.eig(x), *torch.linalg.eig(x)), matrix)
    assert len(warned) == 1
    assert clprim.torch.fallbacks["aten::linalg_eig"] == 2


def test_the_fallback_writes_in_place_and_raises_what_the_cpu_does(monkeypatch):
    monkeypatch.setenv("CLPRIM_FALLBACK", "warn")
    with pytest.warns(clprim.torch.FallbackWarning, match="int16"):
        check(lambda x: x[1:].mul_(3), torch.arange(4, dtype=torch.int16))
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        torch.mm(*moved([randn(2, 3), randn(2, 3)], "ocl"))
    assert "aten::mm" not in clprim.torch.fallbacks
