"""Tiny random models of each family, with a batch and a loss."""

import torch
import torch.nn.functional as F
import transformers as hf
from torch import nn

WIDTHS = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}


class UNet(nn.Module):
    def __init__(self):
        super().__init__()

        def block(inputs, outputs):
            return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.GroupNorm(2, outputs), nn.SiLU())

        self.first, self.down, self.middle, self.up = block(3, 16), block(16, 16), block(16, 16), block(32, 16)
        self.grow, self.last = nn.ConvTranspose2d(16, 16, 2, 2), nn.Conv2d(32, 3, 1)

    def forward(self, x, labels):
        fine = self.first(x)
        coarse = self.down(F.max_pool2d(fine, 2))
        x = F.interpolate(self.middle(F.avg_pool2d(coarse, 2)), scale_factor=2)
        x = self.grow(self.up(torch.cat([x, coarse], 1)))
        return {"loss": F.cross_entropy(self.last(torch.cat([x, fine], 1)), labels)}


class Lstm(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.head = nn.Embedding(64, 32), nn.Linear(32, 64)
        self.lstm = nn.LSTM(32, 16, 2, batch_first=True, bidirectional=True)

    def forward(self, input_ids, labels, attention_mask):
        packed = nn.utils.rnn.pack_padded_sequence(self.table(input_ids), [16, 9], batch_first=True)
        x, _ = nn.utils.rnn.pad_packed_sequence(self.lstm(packed)[0], batch_first=True)
        return {"loss": F.cross_entropy(self.head(x).flatten(0, 1), labels.flatten())}


def images(size=32):
    return {"pixel_values": torch.randn(4, 3, size, size), "labels": torch.tensor([0, 1, 1, 0])}


def text():
    ids, mask = torch.randint(3, 64, (2, 16)), torch.ones(2, 16, dtype=torch.int64)
    mask[1, 12:] = 0
    return {"input_ids": ids, "labels": ids, "attention_mask": mask}


def gpt2():
    config = hf.GPT2Config(
        vocab_size=64, n_embd=32, n_layer=1, n_head=2, n_positions=32, eos_token_id=2, bos_token_id=1
    )
    return hf.GPT2LMHeadModel(config), text()


def llama():
    return hf.LlamaForCausalLM(hf.LlamaConfig(vocab_size=64, num_key_value_heads=1, **WIDTHS)), text()


def resnet():
    config = hf.ResNetConfig(embedding_size=16, hidden_sizes=[16, 32], depths=[1, 1], layer_type="basic")
    return hf.ResNetForImageClassification(config), images()


def mobilenet():
    model = hf.MobileNetV2ForImageClassification(hf.MobileNetV2Config(depth_multiplier=0.25, finegrained_output=False))
    body = model.mobilenet_v2
    # The first two blocks, and as many channels as the head takes.
    body.layer = nn.ModuleList([*body.layer[:2], nn.Conv2d(8, body.conv_1x1.convolution.in_channels, 1, bias=False)])
    return model, images()


def efficientnet():
    stages = {"in_channels": [32, 16], "out_channels": [16, 16], "kernel_sizes": [3, 5], "strides": [1, 2]}
    stages |= {"num_block_repeats": [1, 1], "expand_ratios": [1, 2], "width_coefficient": 0.5, "depth_coefficient": 1.0}
    config = hf.EfficientNetConfig(hidden_dim=640, batch_norm_momentum=0.1, initializer_range=0.3, **stages)
    return hf.EfficientNetForImageClassification(config), images()


def whisper():
    sizes = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in WHISPER_SIZES.items()}
    tokens = dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"], 1)
    config = hf.WhisperConfig(vocab_size=64, num_mel_bins=16, d_model=32, max_source_positions=16, **sizes, **tokens)
    return hf.WhisperForConditionalGeneration(config), {
        "input_features": torch.randn(2, 16, 32),
        "labels": text()["labels"],
    }


WHISPER_SIZES = {"layers": 1, "attention_heads": 2, "ffn_dim": 64}
MODELS = {
    "resnet": resnet,
    "mobilenet": mobilenet,
    "efficientnet": efficientnet,
    "unet": lambda: (UNet(), {"x": torch.randn(4, 3, 16, 16), "labels": torch.randint(3, (4, 16, 16))}),
    "vit": lambda: (hf.ViTForImageClassification(hf.ViTConfig(image_size=32, patch_size=8, **WIDTHS)), images()),
    "bert": lambda: (hf.BertForMaskedLM(hf.BertConfig(vocab_size=64, **WIDTHS)), text()),
    "gpt2": gpt2,
    "llama": llama,
    "whisper": whisper,
    "lstm": lambda: (Lstm(), text()),
}


def without_dropout(model):
    """The two devices draw different numbers."""
    for module in model.modules():
        for name, value in vars(module).items():
            if isinstance(value, float) and ("drop" in name or isinstance(module, nn.Dropout)):
                setattr(module, name, 0.0)
    return model
