"""float16 and bfloat16 graphs, which are computed in float32 between their edges."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper

from support import assert_close, check, inspect, make_model, node, node_types, randn, run

HALVES = [np.float16, ml_dtypes.bfloat16]


def check_beside_float32(nodes, feed, constants, dtype):
    """The narrow model must give the float32 one's result, rounded once. Gives its operators."""

    def converted(values, to):
        return {
            k: v.astype(dtype).astype(to) if v.dtype.kind == "f" else v for k, v in values.items()
        }

    wide, narrow = (
        make_model(nodes, converted(feed, to), constants=converted(constants, to), opset=22)
        for to in (np.float32, dtype)
    )
    (expected,) = run(wide, converted(feed, np.float32), optimize=0)
    step = float(ml_dtypes.finfo(dtype).eps)
    assert_close(run(narrow, converted(feed, dtype)), [expected.astype(dtype)], step)
    return node_types(narrow)


@pytest.mark.parametrize("dtype", HALVES)
def test_convolutions_are_packed_and_fused(dtype):
    nodes = [
        node("Conv", "x w b", "c", pads=[1] * 4),
        node("Relu", "c", "r"),
        node("Conv", "r v", "d"),
        node("GlobalAveragePool", "d", "y"),
    ]
    constants = {"w": randn(32, 16, 3, 3), "b": randn(32), "v": randn(8, 32, 1, 1)}
    types = check_beside_float32(nodes, {"x": randn(1, 16, 9, 9)}, constants, dtype)
    assert (types.count("PackedConv"), types.count("Cast")) == (2, 2) and "Relu" not in types


@pytest.mark.parametrize("dtype", HALVES)
def test_tables_and_matrices_stay_narrow(dtype):
    nodes = [
        node("Gather", "table ids", "e"),
        node("LayerNormalization", "e gain", "n"),
        node("MatMul", "n w", "p"),
        node("Add", "p bias", "q"),
        node("Gelu", "q", "g"),
        node("Reshape", "g shape", "r"),
        node("Softmax", "r", "y"),
    ]
    constants = {
        "table": randn(200, 64),
        "gain": randn(64),
        "w": randn(64, 96) / 8,
        "bias": randn(96),
        "shape": np.array([-1, 8]),
    }
    types = check_beside_float32(nodes, {"ids": np.array([3, 199, 0])}, constants, dtype)
    assert types[:2] == ["Gather", "Cast"] and types.count("Cast") == 2
    assert "NarrowMatMul" in types and "Gelu" not in types


def test_a_cast_in_the_model_rounds_and_overflows():
    feed = {"x": np.float32([1e6, 1.0001, -7e4, 2049])}
    nodes = [
        node("Cast", "x", "h", to=TensorProto.FLOAT16),
        node("Mul", "h half", "m"),
        node("Cast", "m", "y", to=TensorProto.FLOAT),
    ]
    model = make_model(nodes, feed, constants={"half": np.float16(0.5)})
    check(model, feed, np.float32([np.inf, 0.5, -np.inf, 1024]), 0)


def test_operators_that_are_not_continuous_see_rounded_values():
    feed = {"x": np.float16([0.1, 3000, 0.3])}
    nodes = [
        node("Mul", "x thirty", "m"),
        node("IsInf", "m", "overflows"),
        node("Floor", "m", "floor"),
        node("Equal", "m three", "equal"),
        node("Cast", "m", "flag", to=TensorProto.BOOL),
    ]
    constants = {"thirty": np.float16(30), "three": np.float16(3)}
    model = make_model(nodes, feed, "overflows floor equal flag", constants)
    with np.errstate(over="ignore"):
        m = feed["x"] * constants["thirty"]
    check(model, feed, [np.isinf(m), np.floor(m), m == 3, m != 0], 0)


def test_a_result_that_is_an_output_and_an_operand():
    feed = {"x": randn(40, dtype=np.float16)}
    model = make_model([node("Exp", "x", "e"), node("Mul", "e e", "y")], feed, "e y")
    e = np.exp(np.float32(feed["x"]))
    check(model, feed, [np.float16(e), np.float16(e * e)], 2e-3)


def test_data_that_is_only_moved_is_not_cast():
    feed = {"past": randn(2, 5, dtype=np.float16), "x": randn(1, 5, dtype=np.float16)}
    nodes = [
        node("Neg", "x", "n"),
        node("Concat", "past n", "c", axis=0),
        node("Transpose", "c", "y"),
    ]
    model = make_model(nodes, feed)
    check(model, feed, np.concatenate([feed["past"], -feed["x"]]).T, 0)
    assert node_types(model)[-2:] == ["Concat", "Transpose"]


def test_bodies_are_widened_too():
    def info(name, kind):
        return helper.make_tensor_value_info(name, kind, None)

    body = helper.make_graph(
        [node("MatMul", "h w", "p"), node("Tanh", "p", "next"), node("Identity", "go", "on")],
        "body",
        [
            info("i", TensorProto.INT64),
            info("go", TensorProto.BOOL),
            info("h", TensorProto.FLOAT16),
        ],
        [info("on", TensorProto.BOOL), info("next", TensorProto.FLOAT16)],
    )
    feed = {"n": np.array(3), "x": randn(2, 100, dtype=np.float16)}
    weights = np.float16(randn(100, 100) / 10)
    model = make_model(
        [node("Loop", ["n", "", "x"], "y", body=body)], feed, constants={"w": weights}
    )
    expected = feed["x"]
    for _ in range(3):
        expected = np.float16(np.tanh(np.float32(expected) @ np.float32(weights)))
    check(model, feed, expected, 2e-3)
    assert "NarrowMatMul" in str(inspect(model))
