"""Rewrites keep the roundings that a model relies on, and the range of its arithmetic."""

import numpy as np
import pytest

from support import check, make_model, node, node_types, randn, run

F32 = np.float32
ROUNDER = F32(1.5 * 2**23)


def eighths(*shape):
    """Their products and sums are exact, in any order."""
    return np.round(randn(*shape) * 4) / 8


LAYERS = {
    "matmul": ([node("MatMul", "x w", "p")], (40, 2000), {"w": eighths(2000, 24)}),
    "narrow": (
        [node("Cast", "h", "w", to=1), node("MatMul", "x w", "p")],
        (3, 2000),
        {"h": eighths(2000, 24).astype(np.float16)},
    ),
    "conv": ([node("Conv", "x w", "p")], (1, 900, 5, 24), {"w": eighths(16, 900, 1, 1)}),
    "layer_norm": (
        [
            node("ReduceMean", "x last", "mean"),
            node("Sub", "x mean", "d"),
            node("Mul", "d d", "square"),
            node("ReduceMean", "square last", "variance"),
            node("Add", "variance epsilon", "spread"),
            node("Sqrt", "spread", "deviation"),
            node("Div", "d deviation", "p"),
        ],
        (4, 24),
        {"last": [-1], "epsilon": F32(1e-5)},
    ),
    "group_norm": (
        [
            node("Reshape", "x grouped", "g"),
            node("InstanceNormalization", "g ones zeros", "n"),
            node("Reshape", "n whole", "p"),
        ],
        (1, 8, 2, 24),
        {"grouped": [1, 2, -1], "whole": [1, 8, 2, 24], "ones": F32([1, 1]), "zeros": F32([0, 0])},
    ),
}
ROUNDINGS = {
    "plain": "Add p m q; Sub q m y",
    "by_adding": "Add m p q; Add q minus y",
    "with_zero_point": "Add p m q; Sub q less y",
    "scaled_before": "Mul p two s; Add s m q; Sub q m y",
    "scaled_between": "Add p m q; Div q two s; Sub s half y",
    "in_two_steps": "Add p m q; Sub q half s; Sub s half y",
    "by_column": "Add p each q; Sub q each y",
}
CONSTANTS = {"m": ROUNDER, "minus": -ROUNDER, "less": ROUNDER - 128, "half": ROUNDER / 2}
CONSTANTS |= {"two": F32(2), "each": np.full(24, ROUNDER)}


def spelled(text):
    steps = (step.split() for step in text.split(";"))
    return [node(op, names[:-1], names[-1:]) for op, *names in steps]


def check_exactly(nodes, x, constants):
    check(make_model(nodes, {"x": x}, constants=constants), {"x": x}, tolerance=0)


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("layer", LAYERS)
def test_a_large_constant_rounds(layer, rounding):
    nodes, shape, weights = LAYERS[layer]
    check_exactly(nodes + spelled(ROUNDINGS[rounding]), eighths(*shape), weights | CONSTANTS)


def test_a_large_bias_rounds():
    constants = {"w": eighths(24, 8, 1, 1), "v": eighths(8, 24)} | CONSTANTS
    feed = {"x": eighths(1, 8, 3, 3)}
    (y,) = run(make_model(spelled("Conv x w each q; Sub q m y"), feed, constants=constants), feed)
    assert y.any() and (y == np.round(y)).all()  # a Conv may start its sum from the bias
    check_exactly(spelled("Gemm x v each q; Sub q m y"), eighths(5, 8), constants)


@pytest.mark.parametrize(
    "text",
    [
        "Add x m q; Sub q m r; Sigmoid r gate; Mul x gate y",
        "Sigmoid x s; Add s m q; Sub q m gate; Mul x gate y",
    ],
)
def test_a_rounded_gate_is_no_swish(text):
    feed = {"x": randn(50) * 3}
    check(make_model(spelled(text), feed, constants=CONSTANTS), feed)


def test_a_large_float16_constant_rounds():
    feed = {"x": randn(50, dtype=np.float16) * 9}
    model = make_model(spelled("Add x m q; Sub q m y"), feed, constants={"m": np.float16(1536)})
    check(model, feed, np.round(feed["x"]), tolerance=0)


def test_a_large_scale_stays_out_of_the_weights():
    feed = {"x": eighths(4, 8) * F32(2**-100)}
    constants = {"w": eighths(8, 24) * F32(2**60), "s": F32(2**100)}
    check_exactly(spelled("MatMul x w p; Mul p s y"), feed["x"], constants)


def test_batch_normalization_subtracts_a_large_mean_first():
    mean, one = np.full(4, 1e6, F32), np.ones(4, F32)
    feed = {"x": eighths(9, 4) + mean}
    nodes = [node("BatchNormalization", "x one one mean variance", "y", epsilon=0.0)]
    model = make_model(nodes, feed, constants={"one": one, "mean": mean, "variance": 9 * one})
    check(model, feed, (feed["x"] - mean) / 3 + 1)
    assert node_types(model) == ["Chain"]


@pytest.mark.parametrize(("k", "in_integers"), [(33025, True), (34000, False)])
@pytest.mark.parametrize("op", ["MatMul", "Gemm", "Conv"])
def test_a_product_of_dequantised_values_does_not_wrap(op, k, in_integers):
    image = (1, 1) if op == "Conv" else ()
    x = np.full((1, k, *image), 255, np.uint8)
    w = np.full((k, 2) if op == "MatMul" else (2, k, *image), 127, np.int8)
    nodes = spelled("DequantizeLinear x s a; DequantizeLinear w s zero b")
    nodes.append(node(op, "a b", "y", **({"transB": 1} if op == "Gemm" else {})))
    model = make_model(nodes, {"x": x}, constants={"w": w, "s": F32(1), "zero": np.int8(-128)})
    check(model, {"x": x}, np.full((1, 2, *image), k * 255 * 255, F32), tolerance=1e-3)
    assert any("Integer" in name for name in node_types(model)) == in_integers
