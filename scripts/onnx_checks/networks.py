"""The networks that are exported from PyTorch, with random weights. The well-known ones have their real sizes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.nn.functional as F
import transformers
from torch import Tensor, nn


@dataclass
class Network:
    module: nn.Module
    inputs: dict[str, Tensor]
    # For each input, the names of its symbolic axes.
    symbolic: dict[str, dict[int, str]] = field(default_factory=dict)


class Published(nn.Module):
    """A model of `transformers`, with positional inputs and its first output alone."""

    def __init__(self, model: nn.Module, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs: Tensor) -> Any:
        return self.model(**dict(zip(self.names, inputs, strict=True)))[0]


def published(kind: str, inputs: dict[str, Tensor], part: str = "", **sizes: Any) -> Network:
    constructor = getattr(transformers, kind)
    model = constructor(constructor.config_class(use_cache=False, **sizes))
    return Network(Published(model.get_submodule(part), list(inputs)), inputs)


def vision(kind: str, side: int = 224, **sizes: Any) -> Network:
    return published(kind, {"pixel_values": torch.randn(1, 3, side, side)}, **sizes)


def text(kind: str, padded: slice, more: tuple[str, ...] = (), **sizes: Any) -> Network:
    inputs = {name: torch.randint(2 if name == "token_type_ids" else 100, (2, 12)) for name in ("input_ids", *more)}
    inputs["attention_mask"] = torch.ones(2, 12, dtype=torch.int64)
    inputs["attention_mask"][1, padded] = 0
    network = published(kind, inputs, vocab_size=100, **sizes)
    network.symbolic = {name: {0: "batch", 1: "length"} for name in inputs}
    return network


def convolved(inputs: int, outputs: int, stride: int = 1, activation: type[nn.Module] = nn.ReLU) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), activation())


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList([convolved(3, 16), convolved(16, 32), convolved(32, 64)])
        self.transposed = nn.ConvTranspose2d(64, 32, 2, 2)
        self.up = nn.ModuleList([convolved(64, 16), convolved(32, 16)])
        self.norm, self.head = nn.GroupNorm(4, 16), nn.Conv2d(16, 2, 1)

    def forward(self, x: Tensor) -> Any:
        large = self.down[0](x)
        middle = self.down[1](F.max_pool2d(large, 2))
        x = self.transposed(self.down[2](F.max_pool2d(middle, 2)))
        x = F.interpolate(self.up[0](torch.cat([middle, x], 1)), scale_factor=2, mode="bilinear", align_corners=True)
        return self.head(self.norm(self.up[1](torch.cat([large, x], 1))))


class Detector(nn.Module):
    """A head like YOLO's: pooled pyramids, upsampling, anchors made from the sizes, and the best boxes."""

    def __init__(self) -> None:
        super().__init__()
        self.stem, self.down = convolved(3, 16, 2, nn.SiLU), convolved(16, 16, 2, nn.LeakyReLU)
        self.mix, self.head = convolved(40, 16, 1, nn.Hardswish), nn.Conv2d(16, 20, 1)

    def forward(self, x: Tensor) -> Any:
        fine = self.stem(x)
        left, right = self.down(fine).chunk(2, 1)
        coarse = F.interpolate(torch.cat([left, right, F.max_pool2d(right, 5, 1, 2)], 1), scale_factor=2)
        x = self.head(self.mix(torch.cat([coarse, fine], 1)))
        rows, columns = torch.meshgrid(torch.arange(x.shape[2]), torch.arange(x.shape[3]), indexing="ij")
        anchors = torch.stack([columns, rows]).flatten(1) + 0.5
        sides, classes = x.flatten(2).split([16, 4], 1)
        near, far = (sides.unflatten(1, (4, 4)).softmax(2) * torch.arange(4.0)[:, None]).sum(2).chunk(2, 1)
        boxes = torch.cat([anchors - near, anchors + far], 1)
        scores, best = classes.sigmoid().amax(1).topk(5)
        return torch.cat([boxes.gather(2, best[:, None].expand(-1, 4, -1)), scores[:, None]], 1)


class Recurrent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(8, 16, 2, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(32, 16, batch_first=True)

    def forward(self, x: Tensor) -> Any:
        return self.gru(self.lstm(x)[0])[0].log_softmax(-1)


SMALL: dict[str, Any] = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 128}
BASIC: dict[str, Any] = {"layer_type": "basic", "depths": [2] * 4, "hidden_sizes": [64, 128, 256, 512]}
LEFT, RIGHT = slice(3), slice(9, None)


def whisper() -> Network:
    return published("WhisperModel", {"input_features": torch.randn(1, 80, 3000)}, "encoder", decoder_layers=0)


def detr() -> Network:
    backbone = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1], out_indices=[2])
    layers = {"encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 64, "decoder_ffn_dim": 64}
    return vision("DetrForObjectDetection", 64, backbone_config=backbone, d_model=64, num_queries=10, **layers)


def wav2vec2() -> Network:
    sizes: dict[str, Any] = {"conv_dim": [16] * 7, "num_conv_pos_embeddings": 16, "num_conv_pos_embedding_groups": 4}
    return published("Wav2Vec2ForCTC", {"input_values": torch.randn(1, 4000)}, **SMALL, **sizes)


NETWORKS: dict[str, Callable[[], Network]] = {
    "resnet18": lambda: vision("ResNetForImageClassification", num_labels=1000, **BASIC),
    "resnet50": lambda: vision("ResNetForImageClassification", num_labels=1000),
    "mobilenet": lambda: vision("MobileNetV2ForImageClassification", num_labels=1000, initializer_range=0.2),
    "unet": lambda: Network(UNet(), {"x": torch.randn(2, 3, 64, 96)}, {"x": {0: "batch"}}),
    "vit": lambda: vision("ViTModel", hidden_size=192, num_attention_heads=3, intermediate_size=768),
    "whisper": whisper,
    "bert": lambda: text("BertModel", RIGHT, ("token_type_ids",), **SMALL),
    "gpt2": lambda: text("GPT2LMHeadModel", LEFT, n_embd=64, n_layer=2, n_head=4, bos_token_id=0, eos_token_id=0),
    "llama": lambda: text("LlamaForCausalLM", LEFT, num_key_value_heads=2, **SMALL),
    "t5": lambda: text("T5Model", RIGHT, ("decoder_input_ids",), d_model=64, d_kv=16, d_ff=128, num_layers=1),
    "detr": detr,
    "convnext": lambda: vision("ConvNextModel", 64, hidden_sizes=[16, 32], depths=[1, 1], num_stages=2),
    "swin": lambda: vision("SwinModel", 56, image_size=56, embed_dim=16, depths=[2, 2], num_heads=[2, 4]),
    "efficientnet": lambda: vision(
        "EfficientNetModel", 64, width_coefficient=0.25, depth_coefficient=0.25, hidden_dim=320, initializer_range=0.4
    ),
    "wav2vec2": wav2vec2,
    "detector": lambda: Network(Detector(), {"x": torch.randn(1, 3, 32, 48)}),
    "recurrent": lambda: Network(Recurrent(), {"x": torch.randn(2, 5, 8)}),
}
