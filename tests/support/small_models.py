"""Small models of different kinds, for the tests that starve or damage them."""

import numpy as np
from onnx import TensorProto, helper

from support import make_model, node, randn


def body(inputs, outputs, *nodes):
    ports = [map(helper.make_empty_tensor_value_info, side.split()) for side in (inputs, outputs)]
    return helper.make_graph(nodes, "body", *map(list, ports))


def convolution():
    nodes = [
        node("Conv", "x w b", "c", pads=[1] * 4),
        node("BatchNormalization", "c b b b v", "n"),
        node("Relu", "n", "r"),
        node("Conv", "r d", "e", group=8, strides=[2, 2]),
        node("MaxPool", "e", "p", kernel_shape=[2, 2]),
        node("Resize", ["p", "", "scales"], "y", mode="linear"),
    ]
    constants = {"w": randn(8, 3, 3, 3), "b": randn(8), "v": np.ones(8, np.float32)}
    constants |= {"d": randn(8, 1, 3, 3), "scales": np.float32([1, 1, 2, 2])}
    feed = {"x": randn(1, 3, 9, 9)}
    return make_model(nodes, feed, constants=constants), feed


def attention():
    nodes = [
        node("LayerNormalization", "x g", "n"),
        node("MatMul", "n w", "p"),
        node("Reshape", "p heads", "h"),
        node("Transpose", "h", "q", perm=[0, 2, 1, 3]),
        node("Transpose", "h", "k", perm=[0, 2, 3, 1]),
        node("MatMul", "q k", "s"),
        node("Softmax", "s", "a"),
        node("MatMul", "a q", "o"),
        node("Gelu", "o", "y"),
    ]
    constants = {"g": randn(8), "w": randn(8, 8), "heads": np.array([1, -1, 2, 4])}
    feed = {"x": randn(1, 5, 8)}
    return make_model(nodes, feed, constants=constants, shapes={"x": [1, "tokens", 8]}), feed


def control_flow():
    branches = {
        "then_branch": body("", "t", node("Add", "sum x", "t")),
        "else_branch": body("", "e", node("Neg", "sum", "e")),
    }
    step = body("i go sum", "go next sum", node("If", "flag", "next", **branches))
    feed = {"x": randn(2), "flag": np.array(True)}
    nodes = [node("Loop", "trips flag x", "y rows", body=step)]
    return make_model(nodes, feed, constants={"trips": np.array(3)}), feed


def strings_and_sequences():
    nodes = [
        node("Cast", "x", "text", to=TensorProto.STRING),
        node("StringConcat", "text suffix", "joined"),
        node("SplitToSequence", "joined", "parts"),
        node("SequenceErase", "parts", "fewer"),
        node("SequenceMap", "fewer", "copies", body=body("a", "b", node("Identity", "a", "b"))),
        node("ConcatFromSequence", "copies", "y", axis=0),
    ]
    feed = {"x": np.arange(3)}
    return make_model(nodes, feed, constants={"suffix": np.array("th", object)}, dynamic=True), feed


def functions_and_indices():
    nodes = [node("TopK", "a k", "top at"), node("GatherElements", "a at", "b", axis=1)]
    pick = helper.make_function(
        "local", "Pick", ["a", "k"], ["b"], nodes, [helper.make_opsetid("", 21)]
    )
    nodes = [
        node("Add", "one one", "two"),
        node("Pick", "x two", "picked", domain="local"),
        node("NonZero", "picked", "where"),
        node("Transpose", "where", "pairs"),
        node("GatherND", "x pairs", "y"),
    ]
    feed = {"x": randn(2, 4)}
    model = make_model(nodes, feed, constants={"one": np.array([1])})
    model.functions.append(pick)
    return model, feed


def recurrent():
    nodes = [node("LSTM", "x w r", "all last", hidden_size=2), node("Einsum", "last x", "y")]
    nodes[1].attribute.append(helper.make_attribute("equation", "dbh,sbi->hi"))
    feed = {"x": randn(3, 1, 4)}
    return make_model(nodes, feed, constants={"w": randn(1, 8, 4), "r": randn(1, 8, 2)}), feed


MODELS = [
    convolution,
    attention,
    control_flow,
    strings_and_sequences,
    functions_and_indices,
    recurrent,
]
