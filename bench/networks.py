"""The PyTorch networks behind the benchmark models."""

from collections.abc import Callable

import torch
import transformers
from torch import Tensor, nn
from torchvision import models
from torchvision.ops import Conv2dNormActivation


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

    def forward(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor) -> Tensor:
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

    def forward(self, x: Tensor) -> Tensor:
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
        raw = torch.cat([head(x) for head, x in zip(self.heads, levels, strict=True)], 2)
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
