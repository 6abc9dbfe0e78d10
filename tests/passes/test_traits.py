"""An operator gets the rewrites of the traits that it declares."""

import numpy as np
import pytest

from support import check, make_model, node, node_types, randn


@pytest.mark.parametrize("op", ["Asinh", "Cosh", "Softsign"])
def test_an_elementwise_operator_follows_the_layout(op):
    nodes = [node("Conv", "x w", "a"), node(op, "a", "b"), node("Conv", "b w", "y")]
    feed = {"x": randn(1, 8, 5, 5)}
    model = make_model(nodes, feed, constants={"w": randn(8, 8, 1, 1) / 4})
    check(model, feed)
    types = node_types(model)
    assert types[types.index(op) - 1 :][:3] == ["PackedConv", op, "PackedConv"]


@pytest.mark.parametrize("op", ["Max", "PRelu", "Less"])
@pytest.mark.parametrize("operands", ["x wide", "wide x"])
def test_an_elementwise_operator_broadcasts_for_itself(op, operands):
    nodes = [node("Expand", "row shape", "wide"), node(op, operands, "y")]
    feed = {"x": randn(3, 20), "row": randn(20)}
    model = make_model(nodes, feed, constants={"shape": [3, 20]})
    check(model, feed)
    assert node_types(model) == [op]


@pytest.mark.parametrize(("op", "second"), [("Tile", [2, 1]), ("GatherND", [[1], [0]])])
def test_an_operator_that_moves_data_works_on_quantised_values(op, second):
    nodes = [
        node("DequantizeLinear", "x scale", "a"),
        node(op, "a second", "b"),
        node("QuantizeLinear", "b scale", "y"),
    ]
    feed = {"x": np.arange(6, dtype=np.uint8).reshape(2, 3)}
    model = make_model(nodes, feed, constants={"scale": np.float32(0.1), "second": second})
    check(model, feed)
    assert node_types(model) == [op]
