"""Lowering: the order of nodes, names, model-local functions, and the limits on them."""

import numpy as np
import onnx
import pytest
from onnx import AttributeProto, helper

import graft
from command import call
from support import assert_close, check, inspect, load, make_model, node, randn, run

FEED = {"x": randn(2, 3)}
X = FEED["x"]


def model_of(nodes, outputs="y", functions=(), opset=21):
    """A model that no checker has seen."""
    model = make_model([node("Identity", "x", "y")], FEED, opset=opset)
    del model.graph.node[:], model.graph.output[:]
    model.graph.node.extend(nodes)
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, outputs.split()))
    model.functions.extend(functions)
    model.opset_import.append(helper.make_opsetid("local", 1))
    return model


def body_of(inner):
    output = helper.make_empty_tensor_value_info(inner.output[0])
    return helper.make_graph([inner], "body", [], [output])


def always(inner, output):
    """Nodes that run `inner` in a subgraph."""
    other = body_of(node("Constant", "", "unused", value_float=0.0))
    return [
        node("Constant", "", "yes", value=helper.make_tensor("", onnx.TensorProto.BOOL, [], [1])),
        node("If", "yes", output, then_branch=body_of(inner), else_branch=other),
    ]


def function(name, nodes, inputs="a", outputs="b", opset=21, domain="local", **more):
    imports = [helper.make_opsetid("", opset)]
    return helper.make_function(
        domain, name, inputs.split(), outputs.split(), nodes, imports, **more
    )


def use(name, inputs, outputs, **attributes):
    return node(name, inputs, outputs, domain="local", **attributes)


def refer(target, name, to, kind=AttributeProto.FLOAT):
    target.attribute.append(AttributeProto(name=name, ref_attr_name=to, type=kind))
    return target


def test_a_long_chain_in_reverse_order():
    count = 20_000
    nodes = [node("Neg", f"v{i}" if i else "x", f"v{i + 1}") for i in reversed(range(count))]
    assert_close(run(model_of(nodes, f"v{count}"), FEED), [X])


def test_a_subgraph_may_capture_what_a_later_node_makes():
    nodes = [*always(node("Neg", "late", "n"), "y"), node("Abs", "x", "late")]
    check(model_of(nodes), FEED, -abs(X))


def test_only_the_nodes_that_the_outputs_need_are_lowered():
    model = model_of([node("Abs", "x", "a"), node("Mystery", "a", "y")])
    assert_close(run(model, FEED, outputs=["a"]), [abs(X)])


def test_unnamed_nodes_get_unique_names():
    nodes = [node("Abs", "x", "a"), node("Neg", "a", "b"), node("Exp", "b", "y", name="Neg_1")]
    lowered = inspect(model_of(nodes), "lowered")["nodes"]
    names = {n["type"]: n["name"] for n in lowered}
    assert (names["Abs"], names["Neg"], names["Exp"]) == ("Abs_0", "Neg_3", "Neg_1")


@pytest.mark.parametrize(
    "nodes, message",
    [
        ([node("Add", "x y", "a"), node("Neg", "a", "y")], "cycle through tensor 'a'"),
        ([node("Neg", "y", "y", name="n")], r"node 'n' \(Neg\).*cycle"),
        ([node("Neg", "x", "y"), node("Abs", "x", "y")], "tensor 'y' is defined twice"),
        ([node("Neg", "x", "x")], "tensor 'x' is defined twice"),
        ([node("Neg", "gone", "y", name="n")], r"node 'n' \(Neg\): tensor 'gone' is not defined"),
        (always(node("Neg", "gone", "n"), "y"), r"\(If\).*\(Neg\): tensor 'gone' is not defined"),
        ([], "output 'y'"),
        ([node("Mystery", "x", "y")], "no plugin for ai.onnx::21::Mystery"),
        ([node("Mystery", "x", "y", domain="far")], "imports no opset of the domain 'far'"),
        ([node("LeakyRelu", "x", "y", alpha=1)], "attribute 'alpha' is not a float"),
        ([refer(node("LeakyRelu", "x", "y"), "alpha", "k")], "outside any function"),
    ],
)
def test_faults_name_their_place(nodes, message):
    with pytest.raises(graft.Error, match=message):
        load(model_of(nodes))


def test_a_newer_opset_loads_with_a_warning(tmp_path):
    onnx.save(model_of([node("Abs", "x", "y")], opset=999), tmp_path / "m.onnx")
    assert "opset 999 of ai.onnx is newer" in call("inspect", tmp_path / "m.onnx").stderr


def test_attributes_pass_through_calls_and_fall_back_on_defaults():
    inner = function("Inner", [refer(node("LeakyRelu", "a", "b"), "alpha", "k")])
    with_default = function(
        "Outer",
        [refer(use("Inner", "a", "b"), "k", "slope")],
        attribute_protos=[helper.make_attribute("slope", 0.25)],
    )
    nodes = [use("Outer", "x", "a", slope=0.5), use("Outer", "x", "b"), use("Inner", "x", "c")]
    expected = [np.maximum(X, X * slope) for slope in (0.5, 0.25, 0.01)]
    check(model_of(nodes, "a b c", [with_default, inner]), FEED, expected)


def test_overloads_and_a_functions_own_opset():
    functions = [
        function("F", [node("Unsqueeze", "a", "b", axes=[0])], opset=11),
        function("F", [node("Neg", "a", "b")], overload="minus"),
    ]
    nodes = [use("F", "x", "a"), use("F", "a", "y", overload="minus")]
    check(model_of(nodes, "y", functions), FEED, -X[None])


def test_a_function_passes_on_omitted_inputs_even_into_subgraphs():
    clamp = function("Clamp", always(node("Clip", "a low high", "c"), "b"), "a low high", "b a")
    nodes = [node("Constant", "", "z", value_float=0.0), use("Clamp", ["x", "", "z"], "y same")]
    check(model_of(nodes, "y same", [clamp]), FEED, [np.minimum(X, 0), X])


def test_a_graph_given_to_a_function_sees_its_callers_names():
    yes, choose = always(node("Neg", "a", "n"), "b")
    del choose.attribute[1]
    refer(choose, "then_branch", "work", AttributeProto.GRAPH)
    nodes = [node("Abs", "x", "a"), use("Do", "x", "y", work=body_of(node("Neg", "a", "n")))]
    check(model_of(nodes, "y", [function("Do", [yes, choose])]), FEED, -abs(X))


def test_a_built_in_operator_wins_over_a_function_of_its_name():
    impostor = function("Abs", [node("Neg", "a", "b")], domain="")
    check(model_of([node("Abs", "x", "y")], "y", [impostor]), FEED, abs(X))


def test_recursion_is_refused():
    functions = [function("F", [use("G", "a", "b")]), function("G", [use("F", "a", "b")])]
    with pytest.raises(graft.Error, match="function 'F' is recursive"):
        load(model_of([use("F", "x", "y")], "y", functions))


def test_calls_that_multiply_stop_at_the_limit_even_if_they_make_no_node():
    functions = [function("F0", [], "a", "a")]
    functions += [
        function(f"F{k + 1}", [use(f"F{k}", "a", "t"), use(f"F{k}", "t", "b")]) for k in range(30)
    ]
    model = model_of([use("F30", "x", "y")], "y", functions)
    with pytest.raises(graft.Error, match="max_nodes"):
        load(model, max_nodes=10_000)
    with pytest.raises(graft.Error, match="max_depth"):
        load(model, max_depth=8)


def test_subgraphs_nest_up_to_the_limit():
    inner = node("Neg", "x", "n")
    for depth in range(5):
        yes, inner = always(inner, f"n{depth}")
    model = model_of([yes, inner], "n4")
    check(model, FEED, -X, max_depth=6)
    with pytest.raises(graft.Error, match="max_depth"):
        load(model, max_depth=4)
