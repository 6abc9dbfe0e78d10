"""A small file can ask for endless work. Loading never does that work, and a run can be stopped."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import graft
from seeds import field
from small_models import body
from support import assert_close, load, make_model, node, node_types, one_node, randn, run


def filled(name, *dims):
    """Nodes for a constant of zeros that takes no room in the file."""
    shape = node("Constant", "", f"{name}_dims", value_ints=dims)
    return [shape, node("ConstantOfShape", f"{name}_dims", name)]


def test_the_rank_is_limited_in_declarations_and_in_results():
    model, feed = one_node("Neg", [randn(1, 1, 1, 1)])
    with pytest.raises(graft.LimitError, match=r"input 'x0'.*max_rank"):
        load(model, max_rank=3)
    nodes = [node("Unsqueeze", "x0 axes", "y", name="n")]
    nodes.append(node("Size", "y", "size"))
    with pytest.raises(graft.LimitError, match=r"node 'n'.*max_rank"):
        load(make_model(nodes, feed, constants={"axes": np.arange(9)}))


@pytest.mark.parametrize("op", ["Flatten", "Shape", "Transpose"])
def test_a_declared_shape_that_overflows_is_refused(op):
    model = make_model([node(op, "x", "y")], {"x": randn(1, 1)}, shapes={"x": [2**36, 2**36]})
    with pytest.raises(graft.Error, match="too large"):
        load(model)


def nested(innermost, *fields):
    """A message inside itself 5000 times, through these field numbers, outermost first."""
    for number in reversed(fields * 5000):
        innermost = field(number, innermost)
    return innermost


@pytest.mark.parametrize(
    "graph, what",
    [
        (lambda: nested(b"", 1, 5, 6), "subgraphs"),  # node, attribute, graph
        (lambda: field(11, field(1, b"x") + field(2, nested(b"", 4, 1))), "types"),  # sequences
    ],
)
def test_deep_nesting_is_refused_before_the_stack_runs_out(graph, what):
    with pytest.raises(graft.LimitError, match=f"{what} nest past the limit max_depth"):
        load(field(7, graph()))


def calling(leaf, levels, **attributes):
    """A model that calls a function of one node 2 ** levels times, and passes attributes down."""

    def call(level, source, target):
        inner = node(f"F{level}", source, target, domain="local")
        for name in attributes:
            inner.attribute.add(name=name, ref_attr_name=name, type=7)
        return inner

    bodies = [leaf] + [[call(k, "a", "t"), call(k, "t", "b")] for k in range(levels)]
    top = node(f"F{levels}", "x", "y", domain="local", **attributes)
    model = make_model([top], {"x": randn(1)})
    for k, nodes in enumerate(bodies):
        imports = [helper.make_opsetid("", 21)]
        model.functions.append(helper.make_function("local", f"F{k}", "a", "b", nodes, imports))
    return model


def test_calls_are_charged_for_the_size_of_what_they_repeat():
    long_list = node("Constant", "", "c")
    long_list.attribute.add(name="value_ints", ref_attr_name="k", type=7)
    assert_close(
        run(calling([node("Neg", "a", "b")], 8), {"x": randn(1)}, max_nodes=1000), [randn(1)]
    )
    for model in [
        calling([node("Sum", ["a"] * 5000, "b")], 8),
        calling([node("Add", "a c", "b"), node("Constant", "", "c", value_ints=[1] * 5000)], 8),
        calling([node("Add", "a c", "b"), long_list], 8, k=[1] * 5000),
    ]:
        with pytest.raises(graft.LimitError, match="the limit max_nodes"):
            load(model, max_nodes=2000)


def test_folding_stops_at_its_limit_and_the_run_does_the_rest():
    model = make_model([*filled("z", 1000), node("Exp", "z", "y")], {})
    assert node_types(model) == []
    assert node_types(model, "optimized", "--set", "max_fold_bytes=5000") != []
    assert_close(run(model, {}, max_fold_bytes=5000), [np.ones(1000, np.float32)])


def test_folding_is_charged_for_what_it_reads():
    sums = [node("ReduceSum", "z", f"s{k}", name=f"n{k}") for k in range(50)]
    model = make_model(
        [*filled("z", 100_000), *sums, node("Concat", [n.output[0] for n in sums], "y", axis=0)], {}
    )
    arguments = "--set", "max_fold_bytes=1000000", "--disable-pass", "merge_common"
    assert 40 < node_types(model, "optimized", *arguments).count("ReduceSum") < 50


def test_the_memory_cap_holds_for_loading_and_running():
    model = make_model([node("ConstantOfShape", "dims", "y", name="n")], {"dims": np.array([1])})
    with pytest.raises(graft.LimitError, match="max_memory"):
        load(model, max_memory=1000)
    capped = load(model, max_memory=1 << 20)
    with pytest.raises(graft.LimitError, match="max_memory"):
        capped.run({"dims": np.array([1 << 18])})
    assert capped.run({"dims": np.array([1 << 17])})[0].shape == (1 << 17,)


def constant(name, value):
    return node("Constant", "", name, value=helper.make_tensor("", *value))


def doubled_text(times):
    steps = [node("StringConcat", f"s{k} s{k}", f"s{k + 1}") for k in range(times)]
    return [constant("s0", (TensorProto.STRING, [], [b"a"])), *steps]


WIDE = {"kernel_shape": [999, 999], "pads": [499] * 4}
BOXES = [constant("box", (TensorProto.FLOAT, [1, 4], [0, 0, 999, 999]))]
BOXES += [constant("at", (TensorProto.INT64, [1], [0]))]
SAMPLES = {"output_height": 500, "output_width": 500, "sampling_ratio": 1000}
ENDLESS = {  # minutes of work at the least, from a few megabytes
    "Loop": [node("Loop", ["", ""], "y", body=body("i go", "go i"))],
    "MaxPool": [*filled("z", 1, 1, 1000, 1000), node("MaxPool", "z", "y", **WIDE)],
    "Conv": [*filled("z", 1, 1, 999, 999), node("Conv", "z z", "y", **WIDE)],
    "Einsum": [*filled("z", 1000), node("Einsum", "z z z z", "y", equation="a,b,c,d->")],
    "LRN": [*filled("z", 1, 10_000, 400), node("LRN", "z", "y", size=20_000)],
    "RoiAlign": [*filled("z", 1, 1, 9, 9), *BOXES, node("RoiAlign", "z box at", "y", **SAMPLES)],
}


@pytest.mark.parametrize("name", ENDLESS)
def test_endless_work_is_not_folded_and_meets_a_deadline(name):
    model = make_model(ENDLESS[name], {})
    load(model)
    with pytest.raises(graft.CancelledError):
        load(model, optimize=0).run({}, timeout=0.02)


def test_text_that_doubles_is_not_folded():
    model = load(make_model(doubled_text(60), {}), max_memory=1 << 24)
    with pytest.raises(graft.LimitError, match="max_memory"):
        model.run({})


def test_many_outputs_may_share_an_input():
    """Planning that is quadratic in them takes minutes here."""
    x, slopes = -abs(randn(4)), np.arange(1, 50_001, dtype=np.float32)
    nodes = [node("LeakyRelu", "x", f"y{i}", alpha=float(a)) for i, a in enumerate(slopes)]
    model = make_model(nodes, {"x": x}, [n.output[0] for n in nodes])
    np.testing.assert_array_equal(load(model).run({"x": x}, timeout=30), slopes[:, None] * x)
