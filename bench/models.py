"""The benchmark models: where each comes from, and the inputs it is run on.

`python -m bench.models [NAME|GROUP]...` makes those that build/models does not hold yet.
"""

import shutil
import sys
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parent.parent
MODELS_DIR = ROOT / "build" / "models"

Feed = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Export:
    """A network of bench/networks.py, as one of PyTorch's two exporters writes it."""

    network: str
    dynamo: bool = False
    open_axes: tuple[str, ...] = ()  # names for the leading dimensions of every input


@dataclass(frozen=True)
class Download:
    """A file of the Hugging Face hub, unedited."""

    repository: str
    filename: str


@dataclass(frozen=True)
class Model:
    """A file and the shapes to run it on. Several models may share a file with open shapes."""

    name: str
    source: Export | Download
    shapes: Mapping[str, tuple[int, ...]]
    file: str = ""

    @property
    def path(self) -> Path:
        return MODELS_DIR / f"{self.file or self.name}.onnx"

    def at(self, name: str, shapes: Mapping[str, tuple[int, ...]]) -> "Model":
        """The same file at other shapes."""
        return replace(self, name=name, shapes=shapes, file=self.file or self.name)

    def feed(self, seed: int = 0) -> Feed:
        rng = np.random.default_rng(seed)
        return {name: _sample(name, shape, rng) for name, shape in self.shapes.items()}

    def fetch(self) -> Path:
        """Makes the file if it is missing. An interrupted attempt leaves nothing behind."""
        if not self.path.exists():
            print(f"making {self.path.name}", file=sys.stderr, flush=True)
            MODELS_DIR.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=MODELS_DIR) as folder:
                partial = Path(folder) / self.path.name
                self._write(partial)
                partial.rename(self.path)
        return self.path

    def _write(self, path: Path) -> None:
        # These imports take seconds, and only a missing file needs them.
        if isinstance(self.source, Download):
            from huggingface_hub import hf_hub_download

            shutil.copyfile(hf_hub_download(self.source.repository, self.source.filename), path)
        else:
            from bench.export import export

            export(self.source, self.feed(), path)


def _sample(name: str, shape: tuple[int, ...], rng: np.random.Generator) -> NDArray[Any]:
    if name == "input_ids":
        return rng.integers(1000, 30000, shape, dtype=np.int64)
    if name == "attention_mask":
        return np.ones(shape, np.int64)
    if name == "token_type_ids":
        return np.zeros(shape, np.int64)
    return rng.standard_normal(shape, dtype=np.float32)


def images(batch: int = 1, size: int = 224) -> dict[str, tuple[int, ...]]:
    return {"input": (batch, 3, size, size)}


def tokens(length: int = 128, batch: int = 1) -> dict[str, tuple[int, ...]]:
    return dict.fromkeys(("input_ids", "attention_mask", "token_type_ids"), (batch, length))


def _static(network: str, shapes: Mapping[str, tuple[int, ...]]) -> Model:
    return Model(network, Export(network), shapes)


_BATCH = ("batch",)
_TEXT = ("batch", "length")
_XENOVA = Model("minilm-xenova", Download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), tokens())
_RESNET = Model("resnet50-hf-script", Export("resnet50-hf", open_axes=_BATCH), images())

GROUPS: dict[str, list[Model]] = {
    # The headline table. Weights are seeded and random.
    "main": [
        _static("resnet18", images()),
        _static("resnet50", images()),
        _static("mobilenet-v2", images()),
        _static("efficientnet-b0", images()),
        _static("vit-b16", images()),
        _static("minilm", tokens()),
        _static("bert-base", tokens()),
        _static("whisper-tiny-encoder", {"input": (1, 80, 3000)}),
    ],
    # Trained weights and open shapes, as users meet them.
    "real": [
        _XENOVA,
        _RESNET,
        Model("resnet50-hf-dynamo", Export("resnet50-hf", True, _BATCH), images()),
        Model("minilm-script", Export("minilm-hf", False, _TEXT), tokens()),
        Model("bert-base-script", Export("bert-hf", False, _TEXT), tokens()),
        Model("minilm-dynamo", Export("minilm-hf", True, _TEXT), tokens()),
    ],
    # Other architectures and shapes, which show whether the speed is general.
    "extra": [
        _static("unet", images(size=256)),
        _static("detector", images(size=320)),
        _static("convnext-t", images()),
        _static("densenet121", images()),
        _static("mobilenet-v3", images()),
        _static("swin-t", images()),
        Model("vit-b16-dynamo", Export("vit-b16", dynamo=True), images()),
        _RESNET.at("resnet50-batch16", images(batch=16)),
        _XENOVA.at("minilm-batch16", tokens(batch=16)),
        _XENOVA.at("minilm-8", tokens(8)),
        _XENOVA.at("minilm-512", tokens(512)),
    ],
    "more": [
        _static("squeezenet", images()),
        _static("shufflenet-v2", images()),
        _static("resnext50", images()),
        _static("googlenet", images()),
        _static("inception-v3", images(size=299)),
        _static("deeplab-v3", images(size=320)),
        _static("upscaler", images(size=128)),
        Model("efficientnet-b0-dynamo", Export("efficientnet-b0", dynamo=True), images()),
        _static("distilbert", {"input_ids": (1, 128)}),
        Model("gpt2-dynamo", Export("gpt2", dynamo=True), {"input_ids": (1, 128)}),
    ],
    # Much of their time is outside the matrix multiplies.
    "mixed": [
        _static("ssdlite", images(size=320)),
        _static("faster-rcnn", images(size=320)),
        _static("x3d", {"input": (1, 3, 4, 160, 160)}),
        _static("lstm", {"input": (1, 100, 128)}),
        _static("regnet-y", images()),
        _static("deberta", dict.fromkeys(("input_ids", "attention_mask"), (1, 128))),
    ],
    # So small that the call is the cost.
    "tiny": [_static("mlp", {"input": (1, 32)})],
}
MODELS = {model.name: model for group in GROUPS.values() for model in group}


def select(names: Iterable[str]) -> list[Model]:
    """The models with these names, or in the groups with these names; "all" is every model."""
    choices = {name: [model] for name, model in MODELS.items()} | GROUPS
    choices["all"] = list(MODELS.values())
    try:
        return list({model.name: model for name in names for model in choices[name]}.values())
    except KeyError as error:
        raise SystemExit(f"no model {error}; choose from {', '.join(choices)}") from None


if __name__ == "__main__":
    from bench import models  # the classes that bench.export sees, not those of __main__

    for chosen in models.select(sys.argv[1:] or ["all"]):
        chosen.fetch()
