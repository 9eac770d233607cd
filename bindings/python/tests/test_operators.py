"""The operators that go to fused kernels, with their gradients."""

import clprim.torch
import pytest
import torch
import torch.nn.functional as F
from comparison import check, check_gradients, randn

IMAGE, CLASSES = randn(2, 4, 7, 6), torch.tensor([1, 0, -100, 4])
HEADS = [randn(2, 5, 4, 8).transpose(1, 2), randn(2, 2, 6, 8), randn(2, 2, 7, 8)[:, :, 1:]]
SEES = randn(5, 6) > -0.5

# Each has the operations that it must run.
FUSED = {
    "linear": ("gemm", F.linear, randn(2, 3, 4), randn(5, 4), randn(5)),
    "baddbmm": ("gemm", lambda *x: torch.baddbmm(*x, beta=0.5, alpha=2), randn(5), randn(2, 3, 4), randn(2, 4, 5)),
    "conv": ("conv", lambda *x: F.conv2d(*x, stride=2, padding=1, groups=2), IMAGE, randn(6, 2, 3, 3), randn(6)),
    "conv_transpose": ("conv_transpose", lambda *x: F.conv_transpose1d(*x, stride=2), randn(2, 4, 5), randn(4, 3, 3)),
    "causal": ("attention", lambda *x: F.scaled_dot_product_attention(*x, is_causal=True, enable_gqa=True), *HEADS),
    "masked": ("attention", lambda *x: F.scaled_dot_product_attention(*x, scale=0.3, enable_gqa=True), *HEADS, SEES),
    "batch_norm": ("batch_norm", lambda x, *w: F.batch_norm(x, None, None, *w, True), IMAGE, randn(4), randn(4) + 1),
    "layer_norm": ("layer_norm", lambda x, *w: F.layer_norm(x, (7, 6), *w), IMAGE, randn(7, 6), randn(7, 6) + 1),
    "group_norm": ("group_norm", lambda x, w: F.group_norm(x, 2, w), IMAGE, randn(4)),
    "rms_norm": ("rms_norm", lambda x, w: F.rms_norm(x, (6,), w), IMAGE, randn(6)),
    "max_pool": ("max_pool", lambda x: F.max_pool2d(x, 3, 2, 1), IMAGE),
    "avg_pool": ("avg_pool", lambda x: F.avg_pool2d(x[0], 2, ceil_mode=True), IMAGE),
    "adaptive": ("adaptive_avg_pool", lambda x: F.adaptive_avg_pool2d(x, (3, 2)), IMAGE),
    "bilinear": ("interpolate", lambda x: F.interpolate(x, scale_factor=1.7, mode="bilinear"), IMAGE),
    "reflect": ("pad", lambda x: F.pad(x, (1, 2, 0, 3), "reflect"), IMAGE),
    "cross_entropy": ("cross_entropy", lambda *x: F.cross_entropy(*x, label_smoothing=0.1), randn(4, 5), CLASSES),
    "nll": ("nll", lambda x, t: F.nll_loss(x, t, x.new_tensor([1, 2, 3, 4, 5])), randn(4, 5), CLASSES),
    "mse": ("mse", F.mse_loss, randn(4, 5), randn(5, 4).t()),
    "rfft2": ("fft", lambda x: torch.fft.irfft2(torch.fft.rfft2(x, norm="ortho") * 2j, s=(7, 6)), IMAGE),
    "fft": ("fft", lambda x: torch.fft.ihfft(x, n=8).abs() + torch.fft.ifft(x, n=5).real, randn(3, 6)),
}


@pytest.mark.parametrize("name", FUSED)
def test_fused(name):
    op, function, *inputs = FUSED[name]
    clprim.torch.device().start_trace()
    try:
        check_gradients(function, *inputs)
    finally:
        ran = [label.split()[0] for label, _ in clprim.torch.device().finish_trace()]
    assert op in ran


def test_batch_norm_updates_its_running_statistics():
    def train_then_infer(x, mean, var):
        return F.batch_norm(x, mean, var, training=True, momentum=0.3), F.batch_norm(x, mean, var)

    check(train_then_infer, IMAGE, randn(4), randn(4).abs())


def test_attention_gives_a_mask_its_gradient():
    check_gradients(lambda q, mask: F.scaled_dot_product_attention(q, q, q, mask), randn(1, 2, 3, 4), randn(3, 3))


def test_cross_entropy_has_a_second_derivative():
    def slope(x, target):
        return torch.autograd.grad(F.cross_entropy(x, target), x, create_graph=True)[0]

    check_gradients(slope, randn(4, 5), CLASSES)


def test_advanced_indexing():
    rows, columns = torch.tensor([[1], [-1]]), torch.tensor([0, 2, 2])
    check_gradients(lambda x, i, j: x[:, i, :, j], IMAGE, rows, columns)

    def assign(x, j):
        x[x > 1] = 0.5
        x[:, j[:2]] = x[0, 1] * 2
        return x[x < 0]

    check(assign, IMAGE, columns)


def test_gru():
    weights = [randn(12, 3), randn(12, 4), randn(12), randn(13)[1:]]
    check_gradients(torch.gru_cell, randn(2, 3), randn(2, 4), *weights)


def test_the_encoder_in_inference():
    layer = torch.nn.TransformerEncoderLayer(32, 2, 64, batch_first=True)
    encoder = torch.nn.TransformerEncoder(layer, 1).eval()

    @torch.no_grad()
    def encode(x, padding):
        attended = layer.eval().to(x.device).self_attn(x, x, x, padding)
        return encoder.to(x.device)(x, src_key_padding_mask=padding)[:, :12], attended

    check(encode, randn(2, 16, 32), torch.arange(32).view(2, 16) >= 28, atol=1e-4, rtol=1e-4)


def test_packed_weights_follow_every_change():
    def infer(x, w):
        results = []
        for change in lambda: w.data[0].zero_(), lambda: w.copy_(w.cpu() * 2), lambda: None:
            results += [F.linear(x, w) for _ in range(4)]
            change()
        return results

    check(infer, randn(64, 512), randn(512, 512) / 20, atol=1e-4, rtol=1e-4)

    x, w = randn(64, 512).to("ocl"), randn(512, 512).to("ocl")
    shared = clprim.torch.as_clprim(w)
    assert all(F.linear(x, w).cpu().any() for _ in range(4))
    clprim.run("fill", y=shared.as_strided(clprim.Spec("i32", w.shape)), bits=0)
    assert not F.linear(x, w).cpu().any()


def test_every_registered_operator_exists():
    assert clprim.torch._registry.absent == []
