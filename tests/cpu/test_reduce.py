"""Reductions and NonZero, against numpy."""

import numpy as np
import pytest

import graft
from support import Const, check, inspect, make_model, node, node_types, one_node, randn, run

REDUCTIONS = {
    "ReduceSum": np.sum,
    "ReduceMean": np.mean,
    "ReduceMax": np.max,
    "ReduceMin": np.min,
    "ReduceL1": lambda x, axes: np.abs(x).sum(axes),
    "ReduceL2": lambda x, axes: np.sqrt((x * x).sum(axes)),
    "ReduceSumSquare": lambda x, axes: (x * x).sum(axes),
    "ReduceLogSumExp": lambda x, axes: np.log(np.exp(x).sum(axes)),
}
LAYOUTS = [
    ((37, 131), (1,)),
    ((3, 9001), (1,)),
    ((70, 1061), (0,)),
    ((2, 603, 19), (1,)),
    ((3, 5, 1, 7, 4), (0, 2, 3)),
    ((4, 3, 5, 2, 3), (0, 2, 4)),
    ((5, 1, 3), (1,)),
]


@pytest.mark.parametrize("op", REDUCTIONS)
def test_reductions(op):
    for shape, axes in LAYOUTS:
        x = randn(*shape)
        expected = REDUCTIONS[op](x.astype(np.float64), axes).astype(np.float32)
        threads = 2 if op == "ReduceSum" else 1
        check(*one_node(op, [x, Const(np.array(axes))], keepdims=0), expected, threads=threads)


@pytest.mark.parametrize("shape", [(2**21,), (2**20, 2)])
def test_a_long_sum_stays_accurate(shape):
    x = np.full(shape, 0.1, np.float32)
    model, feed = one_node("ReduceMean", [x, Const(np.array([0]))], keepdims=0)
    check(model, feed, x[0], tolerance=5e-6, threads=2)


@pytest.mark.parametrize(("opset", "axes"), [(13, [1]), (13, []), (18, [1]), (18, [])])
def test_sum_square_lowers_to_square_sum(opset, axes):
    inputs = [Const(np.array(axes))] if axes and opset == 18 else []
    attributes = {"axes": axes} if axes and opset == 13 else {}
    model, _ = one_node("ReduceSumSquare", [randn(2, 2), *inputs], opset=opset, **attributes)
    (lowered,) = (n for n in inspect(model, "lowered")["nodes"] if n["type"] == "SquareSumV1")
    assert (lowered["attrs"]["axis"], lowered["attrs"]["keep_dims"]) == (axes, True)


def test_an_attribute_from_another_opset_is_not_lost():
    x = randn(2, 3)
    check(*one_node("ReduceSumSquare", [x], opset=13, noop_with_empty_axes=1), x * x)
    with pytest.raises(graft.Error, match="'axes' is an input at opset 18"):
        run(*one_node("ReduceSumSquare", [x], opset=18, axes=[1]))


@pytest.mark.parametrize("last", [0, 1])
@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("op", ["ArgMax", "ArgMin"])
def test_index_of_extreme(op, axis, last):
    x = np.round(randn(5, 21, 37))
    x[randn(5, 21, 37, seed=1) > 2.2] = np.nan
    find = getattr(np, op.lower())
    expected = x.shape[axis] - 1 - find(np.flip(x, axis), axis) if last else find(x, axis)
    check(*one_node(op, [x], axis=axis, keepdims=0, select_last_index=last), expected)


@pytest.mark.parametrize("dtype", [np.float32, bool, np.int64])
@pytest.mark.parametrize(
    ("shape", "density"),
    [((70001,), 0.5), ((301, 333), 0.01), ((7, 50, 101, 2), 0.5), ((3, 70), 0)],
)
def test_non_zero(shape, density, dtype):
    x = (np.random.default_rng(0).random(shape) < density).astype(dtype)
    check(*one_node("NonZero", [x]), np.argwhere(x).T, threads=2)


@pytest.mark.parametrize(("outputs", "fuses"), [("y", True), ("y i", False)])
def test_non_zero_takes_in_a_transpose(outputs, fuses):
    feed = {"x": randn(4, 9, 70) > 0}
    model = make_model(
        [node("NonZero", "x", "i"), node("Transpose", "i", "y", perm=[1, 0])], feed, outputs
    )
    check(model, feed)
    assert ("Transpose" not in node_types(model)) == fuses
    assert inspect(model)["nodes"][0]["original_type"] == "ai.onnx::21::NonZero"
