"""ResNet-18 in PyTorch, from timm's weights."""

import torch
import torch.nn.functional as F


def forward(images: torch.Tensor, weights: dict[str, torch.Tensor], training: bool) -> torch.Tensor:
    def normalised_conv(x: torch.Tensor, prefix: str, conv: str, norm: str, stride: int = 1) -> torch.Tensor:
        kernel = weights[f"{prefix}{conv}.weight"]
        sums = F.conv2d(x, kernel, stride=stride, padding=kernel.shape[2] // 2)
        scale, shift, mean, variance = (
            weights[f"{prefix}{norm}.{name}"] for name in ("weight", "bias", "running_mean", "running_var")
        )
        if training:
            return F.batch_norm(sums, None, None, scale, shift, training=True)
        return F.batch_norm(sums, mean, variance, scale, shift)

    x = F.max_pool2d(F.relu(normalised_conv(images, "", "conv1", "bn1", 2)), kernel_size=3, stride=2, padding=1)
    for number in range(8):
        prefix, halves = f"layer{number // 2 + 1}.{number % 2}.", number in (2, 4, 6)
        inner = F.relu(normalised_conv(x, prefix, "conv1", "bn1", 2 if halves else 1))
        shortcut = normalised_conv(x, prefix, "downsample.0", "downsample.1", 2) if halves else x
        x = F.relu(normalised_conv(inner, prefix, "conv2", "bn2") + shortcut)
    return F.linear(x.mean(dim=(2, 3)), weights["fc.weight"], weights["fc.bias"])
