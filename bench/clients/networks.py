"""Detectors with seeded weights, whose outputs are laid out as two of the clients expect."""

from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

from bench.export import imitate_training
from bench.networks import Detector


def _rare(logits: Tensor) -> Tensor:
    """Scores of which only a few pass a client's threshold."""
    return (4 * logits - 5).sigmoid()


class FaceDetector(Detector):
    """As SCRFD: scores, then boxes, then five landmarks, each at three strides."""

    def forward(self, x: Tensor) -> list[Tensor]:
        levels = [raw[0, :30].T.reshape(-1, 15) for raw in self.predict(x)[::-1]]
        scores = [_rare(rows[:, :1]) for rows in levels]
        boxes = [rows[:, 1:5].exp() for rows in levels]
        upright = torch.tensor([-1.0, -1, 1, -1, 0, 0, -1, 1, 1, 1])
        return scores + boxes + [rows[:, 5:] + upright for rows in levels]


class LayoutDetector(Detector):
    """As YOLOX: for each place a box, a score, and a score for each of 11 classes."""

    def forward(self, x: Tensor) -> Tensor:
        rows = torch.cat(self.predict(x)[::-1], 2)[:, :16].transpose(1, 2)
        return torch.cat([rows[..., :4], _rare(rows[..., 4:5]), rows[..., 5:].sigmoid()], 2)


@torch.no_grad()
def write(
    build: Callable[[], nn.Module], size: tuple[int, int], black: float, white: float, path: Path
) -> None:
    torch.manual_seed(0)
    network, example = build().eval(), (torch.zeros(1, 3, *size),)
    imitate_training(network, example, (black + white) / 2, (white - black) / 4)
    torch.onnx.export(network, example, path, dynamo=False, opset_version=17)
