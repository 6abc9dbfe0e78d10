"""Trains the demo model, which tells four drawn shapes apart, and writes it beside this script.

The pictures are drawn here and the network is trained in numpy, in a few seconds.
"""

from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from PIL import Image

Array = NDArray[np.floating]

LABELS = ["circle", "square", "triangle", "cross"]
SIZE = 24
CHANNELS = [1, 8, 12, 16]  # between the 3x3 convolutions, each of stride 2
STEPS, BATCH = 2500, 32


def draw(label: str, centre: Array, radius: float, pen: float, size: int = SIZE) -> Array:
    """A white outline on black. Lengths are in pixels of a SIZE x SIZE picture."""
    y, x = (np.mgrid[:size, :size] + 0.5) * SIZE / size - centre[:, None, None]
    near, far = np.minimum(abs(x), abs(y)), np.maximum(abs(x), abs(y))
    distance = {
        "circle": np.hypot(x, y) - radius,
        "square": far - radius * 0.85,
        "triangle": np.maximum(y, 0.866 * abs(x) - 0.5 * y) - radius * 0.55,
        "cross": np.maximum(near, far - radius),
    }[label]
    return np.asarray(np.clip((pen - abs(distance)) * size / SIZE + 0.5, 0, 1))


def draw_batch(rng: np.random.Generator, count: int) -> tuple[Array, NDArray[np.int64]]:
    classes = rng.integers(len(LABELS), size=count)
    pictures = [
        draw(LABELS[c], rng.uniform(9, 15, 2), rng.uniform(5, 9), rng.uniform(0.4, 1.2))
        + rng.normal(0, rng.uniform(0, 0.1), (SIZE, SIZE))
        for c in classes
    ]
    return np.stack(pictures)[:, None], classes


def windows(x: Array) -> Array:
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])
    return sliding_window_view(padded, (3, 3), axis=(2, 3))[:, :, ::2, ::2]


def forward(weights: list[Array], x: Array) -> tuple[Array, list[Array]]:
    """Gives the probabilities, and the input and output of each convolution."""
    layers = [x]
    for w, b in zip(weights[:-2:2], weights[1:-2:2], strict=True):
        y = np.einsum("nchwij,ocij->nohw", windows(layers[-1]), w, optimize=True)
        layers.append(np.maximum(y + b[:, None, None], 0))
    logits = layers[-1].mean((2, 3)) @ weights[-2] + weights[-1]
    scores = np.exp(logits - logits.max(1, keepdims=True))
    return scores / scores.sum(1, keepdims=True), layers


def gradients(weights: list[Array], x: Array, classes: NDArray[np.int64]) -> list[Array]:
    probabilities, layers = forward(weights, x)
    error = (probabilities - np.eye(len(LABELS))[classes]) / len(x)
    result = [layers[-1].mean((2, 3)).T @ error, error.sum(0)]
    error = (error @ weights[-2].T)[:, :, None, None] / layers[-1][0, 0].size
    for k in reversed(range(len(layers) - 1)):
        error = error * (layers[k + 1] > 0)
        dw = np.einsum("nchwij,nohw->ocij", windows(layers[k]), error, optimize=True)
        result[:0] = [dw, error.sum((0, 2, 3))]
        spread = np.einsum("nohw,ocij->ijnchw", error, weights[2 * k], optimize=True)
        n, channels, size, _ = layers[k].shape
        padded = np.zeros((n, channels, size + 2, size + 2))
        for i, j in np.ndindex(3, 3):
            padded[:, :, i : i + size : 2, j : j + size : 2] += spread[i, j]
        error = padded[:, :, 1:-1, 1:-1]
    return result


def train(rng: np.random.Generator) -> list[Array]:
    weights: list[Array] = []
    for before, after in pairwise(CHANNELS):
        weights += [
            rng.normal(0, (2 / 9 / before) ** 0.5, (after, before, 3, 3)),
            np.zeros(after),
        ]
    weights += [rng.normal(0, 0.3, (CHANNELS[-1], len(LABELS))), np.zeros(len(LABELS))]

    means, squares = [0 * w for w in weights], [0 * w for w in weights]
    for step in range(STEPS):  # Adam, at a rate that falls to zero
        for k, gradient in enumerate(gradients(weights, *draw_batch(rng, BATCH))):
            means[k] += 0.1 * (gradient - means[k])
            squares[k] += 0.01 * (gradient**2 - squares[k])
            weights[k] -= 0.01 * (1 - step / STEPS) * means[k] / (np.sqrt(squares[k]) + 1e-8)
    return weights


def export(weights: list[Array]) -> onnx.ModelProto:
    nodes, x = [], "image"
    for k in range(len(CHANNELS) - 1):
        inputs, conv, x = [x, f"w{2 * k}", f"w{2 * k + 1}"], f"conv{k}", f"relu{k}"
        nodes += [
            helper.make_node("Conv", inputs, [conv], conv, pads=[1] * 4, strides=[2, 2]),
            helper.make_node("Relu", [conv], [x], x),
        ]
    head = [f"w{len(weights) - 2}", f"w{len(weights) - 1}"]
    nodes += [
        helper.make_node("GlobalAveragePool", [x], ["pooled"], "pool"),
        helper.make_node("Flatten", ["pooled"], ["features"], "flatten"),
        helper.make_node("Gemm", ["features", *head], ["logits"], "classify"),
        helper.make_node("Softmax", ["logits"], ["probabilities"], "softmax"),
    ]
    real = onnx.TensorProto.FLOAT
    graph = helper.make_graph(
        nodes,
        "shapes",
        [helper.make_tensor_value_info("image", real, ["batch", 1, SIZE, SIZE])],
        [helper.make_tensor_value_info("probabilities", real, ["batch", len(LABELS)])],
        [numpy_helper.from_array(w.astype(np.float32), f"w{k}") for k, w in enumerate(weights)],
    )
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def main() -> None:
    rng, folder = np.random.default_rng(0), Path(__file__).parent
    weights = train(rng)
    pictures, classes = draw_batch(rng, 1000)
    right = forward(weights, pictures)[0].argmax(1) == classes
    print(f"{right.mean():.1%} of 1000 new pictures are classified correctly")

    onnx.save(export(weights), folder / "shapes.onnx")
    (folder / "labels.txt").write_text("".join(f"{label}\n" for label in LABELS))
    triangle = draw("triangle", np.array([14.0, 12.0]), 8.5, 0.8)
    np.save(folder / "triangle.npy", triangle[None, None].astype(np.float32))
    circle = draw("circle", np.array([12.0, 11.0]), 7.5, 0.8, size=96)
    Image.fromarray((circle * 255).astype(np.uint8)).save(folder / "circle.png")


if __name__ == "__main__":
    main()
