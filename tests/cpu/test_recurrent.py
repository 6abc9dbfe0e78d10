"""RNN, GRU and LSTM against ONNX Runtime."""

import numpy as np
import pytest

from support import Const, check, one_node, randn, run_ort

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def recurrent(op, steps, batch, size, hidden, constant=True, lengths=None, **attributes):
    directions = 2 if attributes.get("direction") == "bidirectional" else 1
    width = GATES[op] * hidden
    weights = [randn(directions, width, k, seed=i) / k**0.5 for i, k in enumerate((size, hidden))]
    inputs = [randn(steps, batch, size), *(map(Const, weights) if constant else weights)]
    inputs += [randn(directions, 2 * width) / 2, lengths, randn(directions, batch, hidden)]
    if op == "LSTM":
        inputs += [randn(directions, batch, hidden, seed=5), randn(directions, 3 * hidden) / 2]
    outputs = 3 if op == "LSTM" else 2
    return one_node(op, inputs, outputs, hidden_size=hidden, dynamic=True, **attributes)


@pytest.mark.parametrize("seed", range(36))
def test_random_attributes(seed):
    rng = np.random.default_rng(seed)
    op = list(GATES)[seed % 3]
    steps, batch, size, hidden = map(int, rng.integers(1, [9, 8, 40, 40]))
    attributes = {"direction": ["forward", "reverse", "bidirectional"][seed // 3 % 3]}
    if rng.random() < 0.5:
        attributes["lengths"] = rng.integers(0, steps + 1, batch, np.int32)
    if rng.random() < 0.3:
        attributes["clip"] = 0.8
    if op != "RNN":
        attributes["input_forget" if op == "LSTM" else "linear_before_reset"] = int(rng.integers(2))
    check(
        *recurrent(op, steps, batch, size, hidden, rng.random() < 0.7, **attributes), tolerance=2e-5
    )


@pytest.mark.parametrize(
    ("op", "names", "alpha", "beta"),
    [
        ("LSTM", ["HardSigmoid", "Tanh", "Relu"], [0.3], [0.4]),
        ("LSTM", ["Sigmoid", "LeakyRelu", "ScaledTanh"], [0.1, 0.7], [1.2]),
        ("GRU", ["Softsign", "Elu"], [0.5], [0.0]),
        ("RNN", ["Affine"], [0.5], [0.1]),
    ],
)
def test_activations(op, names, alpha, beta):
    check(
        *recurrent(op, 4, 2, 5, 7, activations=names, activation_alpha=alpha, activation_beta=beta)
    )


@pytest.mark.parametrize(
    ("op", "sizes", "direction"),
    [
        ("LSTM", (230, 1, 9, 33), "bidirectional"),
        ("GRU", (20, 25, 9, 33), "reverse"),
        ("GRU", (3, 1, 9, 260), "forward"),
    ],
)
def test_blocks_of_steps_and_threads(op, sizes, direction):
    check(*recurrent(op, *sizes, direction=direction), tolerance=2e-5, threads=2)


def test_batch_first_layout():
    model, feed = recurrent("LSTM", 4, 3, 5, 6, constant=False, direction="bidirectional")
    y, h, c = run_ort(model, feed)
    inputs = [feed.get(f"x{i}") for i in range(8)]
    for i in (0, 5, 6):
        inputs[i] = inputs[i].swapaxes(0, 1)
    model, feed = one_node("LSTM", inputs, 3, hidden_size=6, direction="bidirectional", layout=1)
    check(model, feed, [y.transpose(2, 0, 1, 3), h.swapaxes(0, 1), c.swapaxes(0, 1)])
