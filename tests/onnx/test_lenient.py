"""Files and feeds that ONNX's checker refuses and ONNX Runtime takes."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import graft
from support import Const, assert_close, check, load, make_model, node, one_node, randn, run_ort

X = randn(2, 1, 3)


def test_a_known_domain_needs_no_import():
    nodes = [node("Gelu", a, b, domain="com.microsoft") for a, b in ("xy", "yz")]
    model = make_model(nodes, {"x": X})
    expected = run_ort(model, {"x": X})
    kept = [opset for opset in model.opset_import if not opset.domain]
    del model.opset_import[:]
    model.opset_import.extend(kept)
    with pytest.warns(graft.ModelWarning, match="no opset of the domain 'com.microsoft'") as caught:
        assert_close(load(model).run({"x": X}), expected)
    assert len(caught) == 1


def test_the_last_of_two_initializers_counts():
    model, feed = one_node("Add", [X, Const(np.float32(1))])
    model.graph.initializer.append(numpy_helper.from_array(np.float32(2), "x1"))
    assert_close(run_ort(model, feed), [X + 2])
    with pytest.warns(graft.ModelWarning, match="'x1' is given twice"):
        assert_close(load(model).run(feed), [X + 2])


@pytest.mark.parametrize("axes", [[1, 1], [1, -2]])
def test_an_axis_may_be_named_twice(axes):
    check(*one_node("Squeeze", [X, Const(np.array(axes))]), X[:, 0])
    x = randn(2, 4, 3)
    check(*one_node("ReduceMean", [x, Const(np.array(axes))], keepdims=0), x.mean(1))


def test_a_repeated_axis_is_not_taken_for_two_in_a_layer_norm():
    nodes = [
        node("ReduceMean", "x axes", "mean"),
        node("Sub", "x mean", "centred"),
        node("Mul", "centred centred", "squares"),
        node("ReduceMean", "squares axes", "variance"),
        node("Add", "variance epsilon", "padded"),
        node("Sqrt", "padded", "deviation"),
        node("Div", "centred deviation", "y"),
    ]
    x = randn(2, 4, 3)
    model = make_model(nodes, {"x": x}, constants={"axes": [-1, 2], "epsilon": np.float32(1e-5)})
    expected = (x - x.mean(2, keepdims=True)) / np.sqrt(x.var(2, keepdims=True) + 1e-5)
    check(model, {"x": x}, expected)


def test_a_scalar_may_be_fed_with_one_axis():
    model, feed = one_node("Mul", [X, np.float32(0)])
    check(model, feed | {"x1": np.float32([3])}, X * 3)
    with pytest.raises(graft.Error, match="expected the shape"):
        load(model).run(feed | {"x1": np.float32([3, 3, 3])})


def test_external_data_may_climb_within_the_folder(tmp_path):
    model, feed = one_node("Add", [X, Const(X)])
    onnx.save(
        model, tmp_path / "m.onnx", save_as_external_data=True, location="w.bin", size_threshold=0
    )
    model.graph.initializer[0].external_data[0].value = "d/../w.bin"
    (tmp_path / "d").mkdir()
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    assert_close(load(tmp_path / "m.onnx").run(feed), [X + X])


def test_unknown_groups_are_skipped():
    model, feed = one_node("Neg", [X])
    start, end = b"\x9b\x06", b"\x9c\x06"  # of field 99
    false_graph = b"\x3a\x01\xff"
    check(model.SerializeToString() + start + start + false_graph + end + end, feed)
    for tail in (start, end):
        with pytest.raises(graft.Error, match="damaged"):
            load(model.SerializeToString() + tail)
