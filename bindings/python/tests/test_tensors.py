"""The device's memory, views, copies and dtypes."""

import copy
import gc
import io
import pickle

import clprim
import clprim.torch
import pytest
import torch
from comparison import assert_same, check, check_gradients, randn
from torch import nn


def test_views_alias():
    def write_through_views(x):
        x[1, :, ::2].mul_(2)
        x.transpose(0, 2)[0].zero_()
        x.as_strided((2, 2), (5, 1), 3).add_(1)
        x.data[0, 0] = 7
        x[0, 0].add_(x[:, 0, 0].sum())
        return x.unfold(2, 2, 1), x.diagonal(), x.view(torch.int32)

    check(write_through_views, randn(2, 3, 4))
    assert type(torch.ones(2, device="ocl")) is torch.Tensor


def test_gradients_pass_through_a_written_view():
    def function(w):
        y = w * 2
        y[1:4].mul_(w[:3])
        return y

    check_gradients(function, randn(6))


def test_memory_lasts_as_long_as_any_view():
    # Earlier tests' garbage must not go meanwhile.
    gc.collect()
    before = torch.ocl.memory_allocated()
    x = torch.empty(1 << 20, device="ocl")
    view = x[2:]
    del x
    assert torch.ocl.memory_allocated() >= before + (4 << 20)
    del view
    assert torch.ocl.memory_allocated() <= before


def test_the_peak_of_memory_starts_again():
    torch.empty(1 << 22, device="ocl")
    torch.ocl.synchronize()
    assert torch.accelerator.max_memory_allocated() >= torch.ocl.memory_allocated() + (16 << 20)
    assert torch.accelerator.memory_reserved() >= torch.ocl.memory_allocated() + (16 << 20)
    torch.accelerator.reset_peak_memory_stats()
    assert torch.ocl.max_memory_allocated() < torch.ocl.memory_allocated() + (16 << 20)


def test_older_views_follow_a_resize():
    x = randn(4).to("ocl")
    view = x[2:]
    x.resize_(3, 1000)
    assert_same(x[0, :4], randn(4))
    x.zero_()
    assert view.tolist() == [0, 0]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "bool", "int64", "int16", "complex64", "float8_e5m2"])
def test_every_dtype_makes_the_round_trip(dtype):
    x = (randn(3, 5) * 9).to(getattr(torch, dtype))
    back = x.to("ocl").clone()[:, 1:].cpu()
    assert back.dtype == x.dtype
    assert back.tolist() == x[:, 1:].tolist()


def test_transfers_take_any_layout():
    x = randn(2, 3, 4, 5)
    assert x.to("ocl", memory_format=torch.channels_last).stride() == (60, 1, 15, 3)
    target = torch.zeros(2, 3, 4, 10, device="ocl")
    target[..., ::2] = x.double()
    assert_same(target[..., ::2], x)
    assert_same(x[0, 0, 0].expand(7, 5).to("ocl").to("cpu", non_blocking=True).to("ocl"), x[0, 0, 0].expand(7, 5))
    assert repr(torch.tensor([1.5, 2], device="ocl")) == "tensor([1.5000, 2.0000], device='ocl:0')"


def test_lazy_conjugates_are_copied():
    z = torch.complex(randn(4), randn(5)[:4])
    check(lambda z: (z.conj().clone(), z.conj().imag.clone()), z)
    assert_same(z.conj().to("ocl"), z.conj())


def test_dtypes_promote_as_on_the_cpu():
    whole, half = torch.tensor([2**53 + 1, -7, 300]), randn(3, dtype=torch.float16)
    check(lambda n: (n + 1, n // 2, n % 5, n / 2, n.to(torch.uint8), n > 0.5), whole)
    check(lambda h, n: (h * 2.5, h + n[1], h == 0.1, h + torch.tensor(2.0)), half, whole)
    with pytest.raises(RuntimeError, match="can't be cast"):
        whole.to("ocl").mul_(0.5)


def test_a_cpu_tensor_without_axes_keeps_its_dtype():
    check(lambda x: (x * 2.0, x * torch.tensor(2.0), x * torch.tensor(2.0).half()), torch.tensor(1.5).half())


def test_results_lie_as_on_the_cpu():
    for x in randn(2, 3, 4, 5).permute(2, 0, 3, 1), randn(2, 3, 4, 5).to(memory_format=torch.channels_last):
        assert (x.to("ocl") * 2).stride() == (x * 2).stride()


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.masked_fill(x > 0, 1),
        lambda x: x.scatter(1, torch.zeros_like(x, dtype=torch.int64), 1),
        lambda x: x.scatter_reduce(1, torch.zeros_like(x, dtype=torch.int64), x, "mean"),
        lambda x: torch.cat([x, x.contiguous()]),
    ],
)
def test_what_is_contiguous_on_the_cpu_can_be_viewed_flat(function):
    check(lambda x: function(x).view(-1), randn(2, 3, 4, 5).to(memory_format=torch.channels_last))


def test_out_is_resized():
    check(lambda a, out: torch.add(a, 1, out=out), randn(2, 3), torch.empty(0))


def test_empty_tensors():
    check(lambda x: (x + 1, x.sum(), x.t() @ x, torch.cat([x, x])), randn(0, 3))


def test_mixed_devices_are_refused():
    with pytest.raises(RuntimeError, match="same device"):
        torch.ones(2, device="ocl") + torch.ones(2)
    with pytest.raises(RuntimeError, match="no ocl:1"):
        torch.ones(2).to("ocl:1")


def test_a_bad_index_is_raised_at_the_next_wait():
    with pytest.raises(IndexError):
        torch.ones(3, device="ocl")[torch.tensor([3], device="ocl")].cpu()


def test_too_much_memory_is_an_error():
    with pytest.raises(clprim.Error):
        torch.empty(1 << 40, device="ocl")
    with pytest.raises(torch.OutOfMemoryError):
        clprim.empty([1 << 20], device=clprim.Device(memory_limit=1 << 20))


def tied():
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
    model[1].weight = model[0].weight
    return model.to("ocl")


def test_tied_weights_stay_tied():
    for model in tied(), copy.deepcopy(tied()), tied().half().cpu():
        assert model[0].weight is model[1].weight


def test_deepcopy_is_a_copy():
    model = tied()
    twin = copy.deepcopy(model)
    assert_same(twin[0].weight, model[0].weight)
    twin[0].weight.data.zero_()
    assert model[0].weight.cpu().any()


def test_save_and_load_keep_sharing():
    x, file = randn(6).to("ocl"), io.BytesIO()
    torch.save([x, x[2:]], file)
    whole, part = torch.load(io.BytesIO(file.getvalue()))
    assert_same(whole, x)
    assert part.data_ptr() == whole.data_ptr() + 8
    assert torch.load(io.BytesIO(file.getvalue()), map_location="cpu")[0].is_cpu
    assert_same(pickle.loads(pickle.dumps(x)), x)


def test_safetensors():
    from safetensors.torch import load, save

    torch.testing.assert_close(load(save({"x": randn(3).to("ocl")}))["x"], randn(3))


def test_storages_can_be_made():
    assert torch.UntypedStorage(8, device="ocl").nbytes() == 8
    assert torch.UntypedStorage([1, 2, 3], device="ocl").cpu().tolist() == [1, 2, 3]
    assert torch.ones(2, device="ocl").untyped_storage().new().device.type == "ocl"
    with pytest.raises(RuntimeError, match="has no resize_"):
        torch.ones(2, device="ocl").untyped_storage().resize_(100)
    with pytest.raises(RuntimeError, match="byteswap"):
        torch.ones(2, device="ocl").untyped_storage().byteswap(torch.float32)


def test_memory_is_shared_with_the_package():
    x = randn(2, 3).to("ocl")
    y = clprim.torch.as_torch(clprim.run("softmax", x=clprim.torch.as_clprim(x)))
    assert_same(y, randn(2, 3).softmax(-1))
