"""The PyTorch networks behind the benchmark models."""

from collections.abc import Callable

import torch
import transformers
from torch import Tensor, nn
from torchvision import models
from torchvision.ops import Conv2dNormActivation, Conv3dNormActivation


class FirstOutput(nn.Module):
    """A transformers model that takes one tensor, reduced to its main result."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: Tensor) -> Tensor:
        return self.model(x)[0]


class TextEncoder(nn.Module):
    """A BERT-like model, from what its tokenizer gives to the last hidden state."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor | None = None
    ) -> Tensor:
        return self.model(
            input_ids=input_ids, attention_mask=attention_mask, token_type_ids=token_type_ids
        )[0]


class UNet(nn.Module):
    """Four levels, with transposed convolutions on the way up."""

    def __init__(self, widths: tuple[int, ...] = (16, 32, 64, 128, 256)) -> None:
        super().__init__()
        steps = list(zip((3, *widths), widths, strict=False))
        self.down = nn.ModuleList(self.block(narrow, wide) for narrow, wide in steps)
        self.grow = nn.ModuleList(nn.ConvTranspose2d(w, n, 2, 2) for n, w in steps[:0:-1])
        self.up = nn.ModuleList(self.block(wide, narrow) for narrow, wide in steps[:0:-1])
        self.head = nn.Conv2d(widths[0], 2, 1)

    @staticmethod
    def block(inputs: int, outputs: int) -> nn.Module:
        return nn.Sequential(
            Conv2dNormActivation(inputs, outputs), Conv2dNormActivation(outputs, outputs)
        )

    def forward(self, x: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for block in self.down:
            x = block(nn.functional.max_pool2d(x, 2) if skips else x)
            skips.append(x)
        for grow, block, skip in zip(self.grow, self.up, skips[-2::-1], strict=True):
            x = block(torch.cat([skip, grow(x)], 1))
        return self.head(x)


def _conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Module:
    return Conv2dNormActivation(inputs, outputs, kernel, stride, activation_layer=nn.SiLU)


class SplitBlock(nn.Module):
    """Half of the channels go through residual pairs; every stage is concatenated."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1) -> None:
        super().__init__()
        half = outputs // 2
        self.enter = _conv(inputs, outputs, 1)
        self.pairs = nn.ModuleList(
            nn.Sequential(_conv(half, half), _conv(half, half)) for _ in range(depth)
        )
        self.leave = _conv((2 + depth) * half, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.enter(x).chunk(2, 1))
        for pair in self.pairs:
            parts.append(parts[-1] + pair(parts[-1]))
        return self.leave(torch.cat(parts, 1))


class Detector(nn.Module):
    """A one-stage detector in the manner of YOLO: pooled pyramid, three scales, box bins."""

    BINS, CLASSES = 16, 80

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(_conv(3, 16, stride=2), self.stage(16, 1))
        self.stages = nn.ModuleList([self.stage(32, 2), self.stage(64, 2), self.stage(128, 1)])
        self.pooled = _conv(4 * 256, 256, 1)
        self.merges = nn.ModuleList([SplitBlock(256 + 128, 128), SplitBlock(128 + 64, 64)])
        self.heads = nn.ModuleList(self.head(width) for width in (256, 128, 64))

    @staticmethod
    def stage(width: int, depth: int) -> nn.Module:
        wide = 2 * width
        return nn.Sequential(_conv(width, wide, stride=2), SplitBlock(wide, wide, depth))

    def head(self, width: int) -> nn.Module:
        predict = nn.Conv2d(80, 4 * self.BINS + self.CLASSES, 1)
        return nn.Sequential(_conv(width, 80), _conv(80, 80), predict, nn.Flatten(2))

    def predict(self, x: Tensor) -> list[Tensor]:
        """What each head gives, from the coarsest scale on."""
        features = [self.stem(x)]
        for stage in self.stages:
            features.append(stage(features[-1]))
        pools = [features.pop()]
        for _ in range(3):
            pools.append(nn.functional.max_pool2d(pools[-1], 5, 1, 2))
        levels = [self.pooled(torch.cat(pools, 1))]
        for merge in self.merges:
            larger = nn.functional.interpolate(levels[-1], scale_factor=2.0)
            levels.append(merge(torch.cat([larger, features.pop()], 1)))
        return [head(x) for head, x in zip(self.heads, levels, strict=True)]

    def forward(self, x: Tensor) -> Tensor:
        raw = torch.cat(self.predict(x), 2)
        bins, classes = raw.split([4 * self.BINS, self.CLASSES], 1)
        weights = bins.reshape(raw.shape[0], 4, self.BINS, -1).softmax(2)
        boxes = (weights * torch.linspace(0, 1, self.BINS)[:, None]).sum(2)
        return torch.cat([boxes, classes.sigmoid()], 1)


class Tagger(nn.Module):
    """Two bidirectional LSTM layers and a label for each step."""

    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(128, 256, 2, batch_first=True, bidirectional=True)
        self.head = nn.Linear(512, 32)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.lstm(x)[0])


class Segmenter(nn.Module):
    """A segmentation model of torchvision, reduced to its main result."""

    def __init__(self, build: Callable[..., nn.Module]) -> None:
        super().__init__()
        self.model = build(weights_backbone=None)

    def forward(self, x: Tensor) -> Tensor:
        return self.model(x)["out"]


class Upscaler(nn.Module):
    """Compact super-resolution: a plain stack whose result is added to the enlarged input."""

    def __init__(self, width: int = 48, depth: int = 6, scale: int = 3) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs in (3, *[width] * depth):
            layers += [nn.Conv2d(inputs, width, 3, padding=1), nn.PReLU(width)]
        layers += [nn.Conv2d(width, 3 * scale**2, 3, padding=1), nn.PixelShuffle(scale)]
        self.body = nn.Sequential(*layers)
        self.scale = float(scale)

    def forward(self, x: Tensor) -> Tensor:
        return self.body(x) + nn.functional.interpolate(x, scale_factor=self.scale)


class Detections(nn.Module):
    """A detector of torchvision with its suppression: the scores, then the mean of the boxes.

    Neither depends on the order of boxes whose scores differ by a rounding error.
    """

    def __init__(self, build: Callable[..., nn.Module], **settings: int) -> None:
        super().__init__()
        self.model = build(weights_backbone=None, **settings)

    def forward(self, x: Tensor) -> Tensor:
        found = self.model(list(x))[0]
        return torch.cat([found["scores"], found["boxes"].mean(0) / (100 * x.shape[-1])])


class VideoBlock(nn.Module):
    """An inverted residual around a depthwise 3x3x3 filter, perhaps with squeeze and excitation."""

    def __init__(self, inputs: int, outputs: int, first: bool, gated: bool) -> None:
        super().__init__()
        wide, stride = outputs * 9 // 4, (1, 1 + first, 1 + first)
        squeezed = max(8, (wide // 16 + 4) // 8 * 8)
        self.filter = nn.Sequential(
            Conv3dNormActivation(inputs, wide, 1),
            Conv3dNormActivation(wide, wide, 3, stride, groups=wide, activation_layer=None),
        )
        gate = [nn.Conv3d(wide, squeezed, 1), nn.ReLU(), nn.Conv3d(squeezed, wide, 1), nn.Sigmoid()]
        self.gate = nn.Sequential(nn.AdaptiveAvgPool3d(1), *gate) if gated else None
        self.project = Conv3dNormActivation(wide, outputs, 1, activation_layer=None)
        self.skip = nn.Conv3d(inputs, outputs, 1, stride) if first else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        y = self.filter(x)
        if self.gate:
            y = y * self.gate(y)
        return (self.skip(x) + self.project(nn.functional.silu(y))).relu()


def _x3d() -> nn.Module:
    """The sizes of X3D-XS (Feichtenhofer, 2020)."""
    layers: list[nn.Module] = [
        nn.Conv3d(3, 24, (1, 3, 3), (1, 2, 2), (0, 1, 1), bias=False),
        Conv3dNormActivation(24, 24, (5, 1, 1), groups=24),
    ]
    for inputs, width, depth in [(24, 24, 3), (24, 48, 5), (48, 96, 11), (96, 192, 7)]:
        layers += [
            VideoBlock(width if i else inputs, width, not i, not i % 2) for i in range(depth)
        ]
    layers += [Conv3dNormActivation(192, 432, 1), nn.AdaptiveAvgPool3d(1), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(432, 2048), nn.ReLU(), nn.Linear(2048, 400))


def _deberta() -> nn.Module:
    """The sizes of DeBERTa-v3-xsmall, with a smaller vocabulary."""
    config = transformers.DebertaV2Config(
        vocab_size=30000,
        hidden_size=384,
        num_hidden_layers=12,
        num_attention_heads=6,
        intermediate_size=1536,
        relative_attention=True,
        position_buckets=256,
        pos_att_type=["p2c", "c2p"],
        norm_rel_ebd="layer_norm",
        share_att_key=True,
        position_biased_input=False,
    )
    return TextEncoder(transformers.DebertaV2Model(config))


def _gpt2() -> nn.Module:
    config = transformers.GPT2Config(n_layer=4, use_cache=False)
    return FirstOutput(transformers.GPT2Model(config))


def _distilbert() -> nn.Module:
    return FirstOutput(transformers.DistilBertModel(transformers.DistilBertConfig()))


def _bert(**sizes: int) -> nn.Module:
    return TextEncoder(transformers.BertModel(transformers.BertConfig(**sizes)))


def _whisper_encoder() -> nn.Module:
    config = transformers.WhisperConfig()  # the defaults are those of whisper-tiny
    return FirstOutput(transformers.WhisperModel(config).encoder)


UNTRAINED: dict[str, Callable[[], nn.Module]] = {
    "resnet18": models.resnet18,
    "resnet50": models.resnet50,
    "mobilenet-v2": models.mobilenet_v2,
    "mobilenet-v3": models.mobilenet_v3_large,
    "efficientnet-b0": models.efficientnet_b0,
    "vit-b16": models.vit_b_16,
    "convnext-t": models.convnext_tiny,
    "densenet121": models.densenet121,
    "swin-t": models.swin_t,
    "squeezenet": models.squeezenet1_1,
    "shufflenet-v2": models.shufflenet_v2_x1_0,
    "regnet-y": models.regnet_y_400mf,
    "resnext50": models.resnext50_32x4d,
    "googlenet": lambda: models.googlenet(aux_logits=False, init_weights=False),
    "inception-v3": lambda: models.inception_v3(aux_logits=False, init_weights=False),
    "deeplab-v3": lambda: Segmenter(models.segmentation.deeplabv3_mobilenet_v3_large),
    "upscaler": Upscaler,
    "distilbert": _distilbert,
    "gpt2": _gpt2,
    "minilm": lambda: _bert(hidden_size=384, num_hidden_layers=6, intermediate_size=1536),
    "bert-base": _bert,
    "whisper-tiny-encoder": _whisper_encoder,
    "unet": UNet,
    "detector": Detector,
    "lstm": Tagger,
    "ssdlite": lambda: Detections(models.detection.ssdlite320_mobilenet_v3_large),
    "faster-rcnn": lambda: Detections(
        models.detection.fasterrcnn_mobilenet_v3_large_320_fpn, num_classes=11
    ),
    "x3d": _x3d,
    "deberta": _deberta,
    "mlp": lambda: nn.Sequential(
        nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 8)
    ),
}

PRETRAINED: dict[str, Callable[[], nn.Module]] = {
    "resnet50-hf": lambda: FirstOutput(
        transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    ),
    "reranker-hf": lambda: TextEncoder(
        transformers.AutoModelForSequenceClassification.from_pretrained(
            "cross-encoder/ms-marco-MiniLM-L6-v2"
        )
    ),
    "bert-hf": lambda: TextEncoder(
        transformers.AutoModel.from_pretrained("google-bert/bert-base-uncased")
    ),
    "minilm-hf": lambda: TextEncoder(
        transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    ),
}
