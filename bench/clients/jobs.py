"""What the clients' jobs have in common: their type, and the samples that they work on."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Result = dict[str, Any]
Job = Callable[[], Result]

RATE = 16000
LINES = ["Every operator is a plugin", "Invoice 2048 of 17 March", "graft runs ONNX models"]
PASSAGES = [". ".join((LINES * 4)[start:]) for start in range(12)]
PROMPT = "A compiler is a program that"
NEW_TOKENS = 32


def speech(seconds: int = 12) -> NDArray[np.float32]:
    """Vowels at a wandering pitch, for two seconds in every four, over faint noise."""
    t = np.arange(seconds * RATE) / RATE
    pitch = 125 + 25 * np.sin(4.4 * t) + 8 * np.sin(17 * t)
    phase = 2 * np.pi * np.cumsum(pitch) / RATE
    formants = [500 + 220 * np.sin(19 * t), 1500 + 550 * np.sin(13 * t + 1), 2600]
    voice = sum(
        np.sin(k * phase) / k**0.7 / (1 + ((k * pitch - formant) / 90) ** 2)
        for k in range(1, 30)
        for formant in formants
    )
    envelope = (t % 4 < 2) * np.abs(np.sin(11 * t)) ** 0.7
    noise = np.random.default_rng(0).normal(0, 1e-3, t.size)
    return np.asarray(0.4 * voice * envelope + noise, np.float32)


def picture(height: int, width: int) -> NDArray[np.uint8]:
    """Noise, on which a detector with seeded weights gives no two places the same score. Once
    clipped, its deviation is a quarter of its range, as in what those were calibrated on."""
    noise = np.random.default_rng(0).normal(128, 67, (height, width, 3))
    return np.asarray(noise.clip(0, 255), np.uint8)
