"""The passes that remove and merge moves, and their near misses."""

import numpy as np
import pytest

import graft
from support import check, make_model, node, node_types, randn, run

CONSTANTS = {
    "zero": np.int64([0]),
    "one": np.int64([1]),
    "two": np.int64([2]),
    "four": np.int64([4]),
    "back": np.int64([-1]),
    "first": np.int64([-(2**63)]),
    "last": np.int64([2**63 - 1]),
    "rows": np.int64([-1, 4]),
    "copied": np.int64([0, -1]),
    "still": np.int64([0] * 6),
    "shift": np.int64([0, 0, 1, 0, 0, -1]),
}
SIZES = [node("Shape", "x", "batch", end=1), node("Shape", "x", "length", start=1, end=2)]


def reshape_to(parts, **attributes):
    shape = node("Concat", parts, "shape", axis=0)
    return [*SIZES, shape, node("Reshape", "x shape", "y", **attributes)]


def transposes(first, second):
    return [node("Transpose", "x", "t", perm=first), node("Transpose", "t", "y", perm=second)]


def build(nodes):
    nodes = [*nodes, node("Neg", "y", "out")]
    shapes = {"x": ["batch", "length", 8]}
    return make_model(nodes, {"x": randn(2, 3, 8)}, constants=CONSTANTS, shapes=shapes)


@pytest.mark.parametrize(
    ("nodes", "left"),
    [
        ([node("Identity", "x", "y")], []),
        ([node("Cast", "x", "y", to=1)], []),
        ([node("Concat", "x", "y", axis=1)], []),
        ([node("Expand", "x one", "y")], []),
        ([node("Slice", "x zero last one", "y")], []),
        ([node("Slice", "x back first two back", "y")], ["Slice"]),
        ([node("Pad", "x still", "y")], []),
        ([node("Pad", "x shift", "y")], ["Pad"]),
        (transposes([1, 2, 0], [2, 0, 1]), []),
        (transposes([1, 2, 0], [0, 2, 1]), ["Transpose"]),
        ([node("Unsqueeze", "x one", "u"), node("Squeeze", "u one", "y")], []),
        ([node("Flatten", "x", "f"), node("Reshape", "f rows", "y")], ["Reshape"]),
        ([node("Reshape", "x rows", "r"), node("Reshape", "r copied", "y")], ["Reshape"]),
        (reshape_to("batch length back"), []),
        (reshape_to("batch length back four"), ["Reshape"]),
        (reshape_to("batch back four"), ["Reshape"]),
        (reshape_to("batch length two four", allowzero=1), ["Reshape"]),
        (reshape_to("length batch two four"), ["Shape", "Shape", "Concat", "Reshape"]),
    ],
)
def test_what_is_left(nodes, left):
    model = build(nodes)
    assert node_types(model) == [*left, "Neg"]
    for shape in ((2, 3, 8), (1, 1, 8)):
        check(model, {"x": randn(*shape)}, tolerance=0)


def test_a_range_keeps_its_symbol():
    nodes = [
        *SIZES,
        node("Squeeze", "batch", "count"),
        node("Squeeze", "zero", "start"),
        node("Squeeze", "one", "delta"),
        node("Range", "start count delta", "positions"),
        node("Shape", "positions", "again"),
        *reshape_to("again back")[len(SIZES) :],
    ]
    model = build(nodes)
    assert node_types(model) == ["Reshape", "Neg"]
    check(model, {"x": randn(2, 3, 8)}, tolerance=0)


def test_a_computed_zero_still_copies():
    model = build(reshape_to("batch batch back"))
    check(model, {"x": randn(0, 3, 8)}, randn(0, 3, 8))


def test_a_shape_from_the_caller_is_still_checked():
    feed = {"x": randn(6), "shape": np.int64([7])}
    model = make_model([node("Reshape", "x shape", "y")], feed)
    with pytest.raises(graft.Error, match="cannot reshape"):
        run(model, feed)


@pytest.mark.parametrize(
    ("pads", "value", "mode", "conv", "folds"),
    [
        ([0, 0, 1, 2, 0, 0, 3, 0], 0, "constant", {"pads": [1, 0, 0, 1], "strides": [2, 2]}, True),
        ([0, 0, 4, 4, 0, 0, 4, 4], 0, "constant", {"auto_pad": "VALID"}, True),
        ([0, 0, 1, 1, 0, 0, 1, 1], 0, "constant", {"auto_pad": "SAME_UPPER"}, False),
        ([0, 0, 1, 1, 0, 0, 1, 1], 1, "constant", {}, False),
        ([0, 0, 1, 1, 0, 0, 1, 1], 0, "edge", {}, False),
        ([0, 0, -1, 1, 0, 0, 1, 1], 0, "constant", {"pads": [1] * 4}, False),
        ([1, 0, 1, 1, 0, 0, 1, 1], 0, "constant", {}, False),
    ],
)
def test_pad_into_conv(pads, value, mode, conv, folds):
    nodes = [node("Pad", "x pads value", "p", mode=mode), node("Conv", "p w", "y", **conv)]
    constants = {"pads": np.int64(pads), "value": np.float32(value), "w": randn(4, 3, 3, 3)}
    feed = {"x": randn(1, 3, 7, 6)}
    model = make_model(nodes, feed, constants=constants)
    assert ("Pad" not in node_types(model)) == folds
    check(model, feed)
