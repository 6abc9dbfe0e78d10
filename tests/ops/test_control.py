"""If, Loop, Scan and SequenceMap, and the pass that resolves what is constant in them."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import graft
from support import assert_close, check, load, make_model, node, node_types, randn, run, run_ort

KINDS = {"f": TensorProto.FLOAT, "i": TensorProto.INT64, "b": TensorProto.BOOL}
YES, NO = np.array(True), np.array(False)
ONE = np.float32(1)


def port(text):
    """Declares "name:f" as a float tensor, "name:i:" as an int scalar, "name:f:2,3", "name:s"."""
    name, kind, *dims = text.split(":")
    if kind == "s":
        return helper.make_tensor_sequence_value_info(name, TensorProto.FLOAT, None)
    shape = [int(d) for d in dims[0].split(",") if d] if dims else None
    return helper.make_tensor_value_info(name, KINDS[kind], shape)


def graph(inputs, outputs, *nodes, **constants):
    tensors = [numpy_helper.from_array(np.asarray(v), k) for k, v in constants.items()]
    ports = [[port(text) for text in side.split()] for side in (inputs, outputs)]
    return helper.make_graph(nodes, "body", *ports, tensors)


def branch(condition, output, yes, no):
    then_branch, else_branch = (graph("", f"{n.output[0]}:f", n) for n in (yes, no))
    return node("If", condition, output, then_branch=then_branch, else_branch=else_branch)


def loop_body(inputs, outputs, *nodes, **constants):
    """A body that passes its condition on."""
    keep = node("Identity", "go", "on")
    return graph(f"n:i: go:b: {inputs}", f"on:b: {outputs}", keep, *nodes, **constants)


def test_branches_capture_from_every_scope_and_may_differ_in_rank():
    inner = branch("d", "t", node("Add", "r w", "u"), node("ReduceSum", "x", "v", keepdims=0))
    nodes = [node("Relu", "x", "r"), branch("c", "y", inner, node("Neg", "r", "e"))]
    feed = {"x": randn(2, 3), "c": YES, "d": YES}
    model = make_model(nodes, feed, constants={"w": randn(3)})
    loaded = load(model)
    for c, d in [(YES, YES), (YES, NO), (NO, NO), (YES, YES)]:
        feed |= {"c": c, "d": d}
        assert_close(loaded.run(feed), run_ort(model, feed))


def test_a_fault_in_a_branch_counts_only_if_it_runs():
    feed = {"x": randn(2, 3), "c": YES}
    nodes = [branch("c", "y", node("Neg", "x", "a"), node("MatMul", "x x", "b", name="bad"))]
    model = make_model(nodes, feed)
    check(model, feed, -feed["x"])
    with pytest.raises(graft.Error, match="node 'bad'"):
        run(model, feed | {"c": NO})


def test_constant_ifs_are_inlined_even_when_each_decides_the_next():
    nodes = []
    for k in range(3):
        nodes += [
            node("Shape", f"x{k}", f"s{k}", start=-1),
            node("Equal", f"s{k} one", f"c{k}"),
            branch(
                f"c{k}",
                f"x{k + 1}",
                node("Squeeze", f"x{k} last", "a"),
                node("Identity", f"x{k}", "b"),
            ),
        ]
    feed = {"x0": randn(4, 2, 1, 1)}
    constants = {"one": [1], "last": [-1]}
    model = make_model(nodes, feed, constants=constants, shapes={"x0": ["n", 2, 1, 1]})
    check(model, feed, feed["x0"].reshape(4, 2))
    assert "If" not in node_types(model)


@pytest.mark.parametrize("trips", [1, 2, 7])
def test_loop_swaps_grows_and_stacks(trips):
    body = loop_body(
        "a:f b:f g:f",
        "a2:f b2:f g2:f row:f count:i",
        node("Identity", "b", "a2"),
        node("Add", "a x", "b2"),
        node("Concat", "g a", "g2", axis=0),
        node("Identity", "a", "row"),
        node("Identity", "n", "count"),
    )
    feed = {"m": np.array(trips), "c": YES, "x": randn(3), "z": randn(3, seed=1)}
    check(make_model([node("Loop", "m c x z x", "p q r s t", body=body)], feed), feed)


def test_a_carried_shape_is_not_taken_from_the_first_iteration():
    body = loop_body(
        "g:f", "g2:f size:i", node("Concat", "g g", "g2", axis=0), node("Shape", "g", "size")
    )
    feed = {"x": randn(1)}
    nodes = [node("Loop", ["m", "", "x"], "y sizes", body=body), node("Shape", "y", "last")]
    model = make_model(nodes, feed, "sizes last", {"m": 3})
    check(model, feed, [np.array([[1], [2], [4]]), np.array([8])])


def test_a_while_loop_ends_on_its_condition_and_may_take_vectors_of_one():
    body = graph(
        "n:i:1 go:b:1",
        "on:b rows:i",
        node("Less", "n end", "on"),
        node("Concat", "n n", "rows", axis=0),
    )
    feed = {"c": YES, "end": np.array([2])}
    model = make_model([node("Loop", ["", "c"], "y", body=body)], feed)
    check(model, feed, np.array([[0, 0], [1, 1], [2, 2]]))


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_loop_that_never_runs_has_the_right_types_and_shapes(dynamic):
    body = loop_body(
        "a:f s:s",
        "a2:f s2:s row:f count:i item:f:5",
        node("Neg", "a", "a2"),
        node("Identity", "s", "s2"),
        node("Transpose", "a", "row"),
        node("Identity", "n", "count"),
        node("SequenceAt", "s n", "item"),
    )
    feed = {"m": np.array(0), "c": YES, "x": randn(2, 3), "q": [randn(5)]}
    nodes = [node("Loop", "m c x q", "y z rows counts items", body=body)]
    empty = [np.zeros((0, 3, 2), np.float32), np.zeros(0, np.int64), np.zeros((0, 5), np.float32)]
    check(make_model(nodes, feed, dynamic=dynamic), feed, [feed["x"], feed["q"], *empty])


def test_nested_loops_capture_the_outer_iteration():
    inner = graph(
        "k:i: more:b: t:i",
        "more2:b: t2:i",
        node("Identity", "more", "more2"),
        node("Mul", "k n", "kn"),
        node("Add", "t kn", "t2"),
    )
    outer = loop_body("sum:i", "sum2:i", node("Loop", "n go sum", "sum2", body=inner))
    feed = {"m": np.array(5), "c": YES, "x": np.array(0)}
    expected = np.array(sum(k * n for n in range(5) for k in range(n)))
    check(make_model([node("Loop", "m c x", "y", body=outer)], feed), feed, expected)


def churn_model(feed):
    """A loop that replaces the last element of a sequence by one more than it."""
    body = loop_body(
        "s:s",
        "s3:s",
        node("SequenceAt", "s last", "a"),
        node("Add", "a one", "b"),
        node("SequenceErase", "s", "s2"),
        node("SequenceInsert", "s2 b", "s3"),
        last=-1,
        one=ONE,
    )
    return make_model([node("Loop", "m c q", "y", body=body)], feed)


def test_a_long_loop_over_sequences_takes_constant_memory():
    feed = {"m": np.array(4000), "c": YES, "q": [randn(3), np.zeros(16384, np.float32)]}
    outputs = run(churn_model(feed), feed, max_memory=32 << 20)  # of 256 MB that it makes
    assert_close(outputs, [[feed["q"][0], feed["q"][1] + 4000]], 0)


def test_an_endless_loop_meets_its_deadline_and_leaves_the_model_usable():
    feed = {"m": np.array(2**62), "c": YES, "q": [np.zeros(1, np.float32)]}
    model = load(churn_model(feed))
    with pytest.raises(graft.CancelledError):
        model.run(feed, timeout=0.05)
    assert_close(model.run(feed | {"m": np.array(3)}), [[feed["q"][0] + 3]])


def test_a_scan_output_that_changes_shape_is_an_error():
    body = loop_body("g:f", "g2:f g:f", node("Concat", "g g", "g2", axis=0))
    feed = {"m": np.array(2), "c": YES, "x": randn(1)}
    with pytest.raises(graft.Error, match=r"changes from float32\[1\] to float32\[2\]"):
        run(make_model([node("Loop", "m c x", "y rows", body=body)], feed), feed)


def test_a_body_with_the_wrong_ports_is_an_error():
    feed = {"m": np.array(2), "c": YES, "x": randn(1)}
    nodes = [node("Loop", "m c x", "y", body=loop_body("", "r:f", node("Neg", "x", "r")))]
    with pytest.raises(graft.Error, match="'body' has 2 inputs, but needs 3"):
        run(make_model(nodes, feed), feed)


RUNNING_SUM = graph("s:f e:f", "s2:f row:f", node("Add", "s e", "s2"), node("Neg", "s2", "row"))


@pytest.mark.parametrize("in_axis, out_axis", [(0, 0), (1, -1), (-1, 1)])
@pytest.mark.parametrize("in_back, out_back", [(0, 0), (1, 0), (0, 1)])
@pytest.mark.parametrize("length", [0, 4])
def test_scan_axes_and_directions(in_axis, out_axis, in_back, out_back, length):
    steps = randn(length, 2, 3)
    feed = {"s0": randn(2, 3), "x": np.ascontiguousarray(np.moveaxis(steps, 0, in_axis))}
    scan = node(
        "Scan",
        "s0 x",
        "last rows",
        body=RUNNING_SUM,
        num_scan_inputs=1,
        scan_input_axes=[in_axis],
        scan_input_directions=[in_back],
        scan_output_axes=[out_axis],
        scan_output_directions=[out_back],
    )
    sums = feed["s0"] + steps[:: -1 if in_back else 1].cumsum(0)
    rows = np.moveaxis(-sums[:: -1 if out_back else 1], 0, out_axis)
    check(make_model([scan], feed), feed, [feed["s0"] + steps.sum(0), rows])


@pytest.mark.parametrize("backward", [0, 1])
def test_scan_of_opset_8_pads_short_sequences(backward):
    feed = {"lens": np.array([1, 4, 2]), "s0": randn(3, 2), "x": randn(3, 4, 2)}
    scan = node(
        "Scan", "lens s0 x", "y rows", body=RUNNING_SUM, num_scan_inputs=1, directions=[backward]
    )
    model = make_model([scan], feed, opset=8)
    last, rows = np.empty((3, 2), np.float32), np.zeros((3, 4, 2), np.float32)
    for b, n in enumerate(feed["lens"]):
        sums = feed["s0"][b] + feed["x"][b, :n][:: -1 if backward else 1].cumsum(0)
        last[b], rows[b, :n] = sums[-1], -sums
    check(model, feed, [last, rows])
    with pytest.raises(graft.Error, match="sequence length 5 is out of range"):
        run(model, feed | {"lens": np.array([1, 5, 2])})


def test_sequence_map_takes_sequences_and_tensors():
    body = graph("a:f b:f t:f", "p:f r:i", node("Sum", "a b t", "p"), node("Shape", "a", "r"))
    feed = {"u": [randn(2), randn(3, 1)], "v": [randn(1), randn(2)], "x": randn(1, seed=1)}
    model = make_model([node("SequenceMap", "u v x", "y z", body=body)], feed)
    check(model, feed)
    with pytest.raises(graft.Error, match="different lengths 2 and 1"):
        run(model, feed | {"v": [randn(1)]})


@pytest.mark.parametrize("split, keepdims", [(None, 0), (None, 1), (2, 0), ([1, 0, 4], 1)])
def test_sequences_of_known_length_dissolve(split, keepdims):
    nodes = [
        node("SplitToSequence", "x split" if split else "x", "parts", axis=1, keepdims=keepdims),
        node("SequenceAt", "parts last", "a"),
        node("SequenceLength", "parts", "count"),
        node("Neg", "a", "b"),
        node("SequenceEmpty", "", "none"),
        node("SequenceInsert", "none a", "first"),
        node("SequenceInsert", "first b", "both"),
        node("ConcatFromSequence", "both", "y", axis=-1, new_axis=1),
    ]
    feed = {"x": randn(2, 5, 3)}
    constants = {"last": -1} | ({"split": split} if split else {})
    model = make_model(nodes, feed, "y count", constants, shapes={"x": ["n", 5, 3]})
    check(model, feed, run(model, feed, optimize=0))
    assert not [name for name in node_types(model) if "Sequence" in name]


def test_a_loop_on_its_count_alone_still_breaks():
    nodes = [node("Less", "n two", "more"), node("Add", "a a", "b")]
    ports = [("n", 7), ("go", 9), ("a", 1)], [("more", 9), ("b", 1)]
    declared = ([helper.make_tensor_value_info(*port, []) for port in side] for side in ports)
    loop = node("Loop", ["m", "", "x"], "y", body=helper.make_graph(nodes, "body", *declared))
    feed = {"x": np.array(1, np.float32)}
    check(make_model([loop], feed, constants={"m": 9, "two": 2}), feed, np.float32(8))
