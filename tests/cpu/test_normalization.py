"""Softmax and layer normalisation on awkward sizes, and the spellings of the latter."""

import numpy as np
import pytest

from support import Const, check, make_model, node, node_types, one_node, randn


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax"])
@pytest.mark.parametrize("shape", [(3, 1, 5), (70, 33, 17), (2, 5000, 3), (1, 2, 9001)])
@pytest.mark.parametrize("axis", [1, 2])
def test_softmax(op, shape, axis):
    x = 5 * randn(*shape)
    shifted = x.astype(float) - x.max(axis, keepdims=True)
    logarithm = shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))
    expected = logarithm if op == "LogSoftmax" else np.exp(logarithm)
    check(*one_node(op, [x], axis=axis), expected.astype(np.float32), threads=2)


@pytest.mark.parametrize("shape", [(3, 5), (300, 83), (2, 9001)])
def test_layer_normalization(shape):
    inputs = [randn(*shape) + 3, Const(randn(shape[1])), Const(randn(shape[1], seed=1))]
    check(*one_node("LayerNormalization", inputs, 3), threads=2)
    check(*one_node("RMSNormalization", inputs[:2], opset=23), threads=2)


FEED = {"x": randn(2, 19, 19), "other": randn(2, 19, 19, seed=1)}
CONSTANTS = {"gamma": randn(19), "beta": randn(19, seed=1)} | {
    name: np.float32(value)
    for name, value in {"one": 1, "two": 2, "four": 4, "root": -0.5, "epsilon": 0.1}.items()
}
INVERSES = {
    "divide": [node("Sqrt", "spread", "s"), node("Div", "d s", "n")],
    "reciprocal": [
        node("Sqrt", "spread", "s"),
        node("Reciprocal", "s", "i"),
        node("Mul", "i d", "n"),
    ],
    "one over": [node("Sqrt", "spread", "s"), node("Div", "one s", "i"), node("Mul", "d i", "n")],
    "power": [node("Pow", "spread root", "i"), node("Mul", "d i", "n")],
}


def spelled(inverse="divide", square="Pow d two", centre=(-1,), axes=(-1,), outputs="y", mean="x"):
    op, inputs = square.split(maxsplit=1)
    nodes = [
        node("ReduceMean", mean, "mean", axes=centre or [0]),
        node("Sub", "x mean", "d") if centre else node("Identity", "x", "d"),
        node(op, inputs, "squares"),
        node("ReduceMean", "squares", "variance", axes=axes),
        node("Add", "epsilon variance", "spread"),
        *INVERSES[inverse],
        node("Mul", "gamma n", "scaled"),
        node("Add", "scaled beta", "y"),
    ]
    shapes = dict.fromkeys(FEED, ("batch", "tokens", 19))
    model = make_model(nodes, FEED, outputs, CONSTANTS, opset=13, shapes=shapes)
    check(model, FEED)
    return node_types(model)


@pytest.mark.parametrize("inverse", INVERSES)
@pytest.mark.parametrize(
    "form", [{}, {"square": "Mul d d"}, {"centre": None}, {"centre": (1, 2), "axes": (-1, -2)}]
)
def test_spellings_become_one_node(inverse, form):
    assert spelled(inverse, **form) == ["LayerNormalization"]


@pytest.mark.parametrize(
    "form",
    [
        {"square": "Pow d four"},
        {"square": "Mul x x"},
        {"centre": (1,), "axes": (1,)},
        {"centre": (1,)},
        {"mean": "other"},
        {"outputs": "y variance"},
    ],
)
def test_near_misses_keep_their_means(form):
    assert "ReduceMean" in spelled(**form)


@pytest.mark.parametrize(("x", "other"), [((2, 19), (2, 19)), ((1, 19), (2, 1)), ((0, 3), (1, 3))])
@pytest.mark.parametrize("outputs", ["y", "y sum"])
def test_an_add_is_fused_in(x, other, outputs):
    nodes = [node("Add", "x other", "sum"), node("LayerNormalization", "sum gamma beta", "y")]
    model = make_model(nodes, FEED, outputs, CONSTANTS, dynamic=True)
    check(model, {"x": randn(*x, 19), "other": randn(*other, 19, seed=1)})
    assert node_types(model) == ["LayerNormalization"]


def test_channels_after_a_convolution():
    nodes = [
        node("Conv", "image filters", "x"),
        node("ReduceMean", "x", "mean", axes=[1]),
        node("Sub", "x mean", "d"),
        node("Pow", "d two", "squares"),
        node("ReduceMean", "squares", "variance", axes=[1]),
        node("Add", "variance epsilon", "spread"),
        *INVERSES["divide"],
        node("Conv", "n filters", "y"),
    ]
    feed = {"image": randn(1, 19, 9, 9)}
    model = make_model(
        nodes, feed, constants=CONSTANTS | {"filters": randn(19, 19, 3, 3)}, opset=13
    )
    check(model, feed)
    assert "LayerNormalization" in node_types(model)
