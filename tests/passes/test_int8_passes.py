"""How quantised graphs reach the int8 kernels, and the near misses that must not."""

import numpy as np
import pytest

from quantised import assert_within_a_step, codes, f32, i8, i32, scales, u8
from support import (
    assert_close,
    check,
    isas,
    make_model,
    node,
    node_types,
    randn,
    run,
    run_ort,
)

both_types = pytest.mark.parametrize("dtype", [u8, i8])
CONV, MATMUL = "PackedConvInteger", "PackedMatMulInteger"


class Graph:
    """Builds a QDQ graph node by node. An operand is a name, or an array for a constant."""

    def __init__(self, dtype=u8):
        self.dtype, self.nodes, self.constants, self.feed = dtype, [], {}, {}

    def add(self, op, *operands, **attributes):
        names = []
        for operand in operands:
            names.append(operand if isinstance(operand, str) else f"c{len(self.constants)}")
            if not isinstance(operand, str):
                self.constants[names[-1]] = operand
        self.nodes.append(node(op, names, f"v{len(self.nodes)}", **attributes))
        return self.nodes[-1].output[0]

    def coding(self, scale, zero):
        return f32(scale), self.dtype(zero + (128 if self.dtype == u8 else 0))

    def input(self, *shape, scale=0.0213, zero=-7):
        name = f"x{len(self.feed)}"
        self.feed[name] = codes(self.dtype, *shape, seed=len(self.feed))
        return self.add("DequantizeLinear", name, *self.coding(scale, zero))

    def weights(self, *shape, axis=0):
        size = 0.01 / np.sqrt(np.prod(shape) / shape[axis])
        parameters = scales(shape[axis], size=size), np.zeros(shape[axis], i8)
        return self.add("DequantizeLinear", codes(i8, *shape), *parameters, axis=axis)

    def conv(self, x, *shape, **attributes):
        bias = self.add("DequantizeLinear", codes(i8, shape[0]).astype(i32), f32(0.003))
        return self.add("Conv", x, self.weights(*shape), bias, **attributes)

    def quantize(self, x, scale=0.0317, zero=-20):
        return self.add("QuantizeLinear", x, *self.coding(scale, zero))

    def round_trip(self, x, scale=0.0317, zero=-20):
        return self.add(
            "DequantizeLinear", self.quantize(x, scale, zero), *self.coding(scale, zero)
        )

    def check(self, types=None, outputs=None, dynamic=False):
        """`types` are the operators that are left, but for the changes of layout."""
        model = make_model(self.nodes, self.feed, outputs, self.constants, dynamic=dynamic)
        expected = run_ort(model, self.feed)
        first = run(model, self.feed, isa="scalar")
        for actual, wanted in zip(first, expected, strict=True):
            if wanted.dtype == f32:
                assert_close(actual, wanted)
            else:
                assert_within_a_step(actual, wanted, 0.005)
        for isa in isas():
            for actual, wanted in zip(
                run(model, self.feed, isa=isa, threads=2), first, strict=True
            ):
                assert_close(actual, wanted, where=isa)  # integers must be equal
        if types is not None:
            assert [t for t in node_types(model) if t != "Transpose"] == types


ACTIVATIONS = [("Identity",), ("Relu",), ("Clip", f32(-0.31), f32(0.9)), ("LeakyRelu",)]


@both_types
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("round_trip", [False, True])
def test_conv_takes_its_activation_and_quantiser(dtype, activation, round_trip):
    g = Graph(dtype)
    y = g.conv(g.input(2, 6, 7, 9), 21, 6, 3, 3, pads=[1] * 4)
    y = g.round_trip(y, 0.01931, 3) if round_trip else y
    g.quantize(g.add(activation[0], y, *activation[1:]))
    g.check([CONV])


@both_types
@pytest.mark.parametrize(
    ("kernel", "attributes"),
    [
        ((2, 2), {"strides": [2, 2]}),
        ((3, 5), {"strides": [2, 3], "pads": [1, 4, 0, 2], "output_padding": [1, 2]}),
        ((16,), {"strides": [8], "pads": [4, 4]}),
        ((3, 2, 4), {"strides": [1, 2, 2], "auto_pad": "SAME_UPPER"}),
        ((3, 3), {"strides": [2, 2], "dilations": [2, 1]}),
        ((3, 3), {"strides": [2, 2], "group": 3}),
        ((4, 4), {"strides": [4, 2], "group": 6, "pads": [9, 0, 9, 0]}),
    ],
)
def test_transposed_conv(dtype, kernel, attributes):
    g, groups = Graph(dtype), attributes.get("group", 1)
    shape = (6, 1 if groups == 6 else 7, *kernel)
    off_centre = codes(u8, *shape), f32(0.0013), u8(117)
    w = g.weights(*shape, axis=1) if groups == 1 else g.add("DequantizeLinear", *off_centre)
    y = g.add("ConvTranspose", g.input(2, 6, *[5] * len(kernel)), w, **attributes)
    plain = make_model(g.nodes, g.feed, constants=g.constants)
    g.quantize(g.add("Relu", g.add("Add", y, g.input(*run_ort(plain, g.feed)[0].shape))))
    g.check([CONV])


@both_types
@pytest.mark.parametrize("before", ACTIVATIONS[:3])
@pytest.mark.parametrize("round_trip", [False, True])
def test_conv_takes_a_residual(dtype, before, round_trip):
    g = Graph(dtype)
    x = g.input(2, 70, 5, 6)
    y = g.add(before[0], g.conv(x, 70, 70, 1, 1), *before[1:])
    y = g.round_trip(y, 0.01931, 3) if round_trip else y
    g.quantize(g.add("Relu", g.add("Add", x, y)))
    g.check([CONV])


def test_a_float_residual_and_result():
    g = Graph()
    g.feed["other"] = randn(1, 20, 5, 6)
    y = g.conv(g.input(1, 20, 5, 6), 20, 1, 3, 3, pads=[1] * 4, group=20)
    g.add("Sigmoid", g.add("Add", y, "other"))
    g.check([CONV])


@both_types
@pytest.mark.parametrize("other", [(2, 8, 5, 7), (8, 1, 1), (3, 1, 1, 1, 1)])
@pytest.mark.parametrize("activation", ACTIVATIONS[:3])
def test_add(dtype, other, activation):
    g = Graph(dtype)
    y = g.add("Add", g.input(2, 8, 5, 7), g.input(*other, scale=0.01137, zero=50))
    g.quantize(g.add(activation[0], y, *activation[1:]))
    g.check(["QuantizedAdd"])


@both_types
@pytest.mark.parametrize("other", [(2, 8, 15, 19), (8, 1, 1), (19,), ()])
def test_mul(dtype, other):
    g = Graph(dtype)
    g.quantize(g.add("Mul", g.input(2, 8, 15, 19), g.input(*other, scale=0.01137, zero=50)))
    g.check(["QuantizedMul"])


@both_types
@pytest.mark.parametrize("function", ["Sigmoid", "LeakyRelu", "Exp", "Identity"])
def test_a_function_of_quantised_values_is_a_table(dtype, function):
    g = Graph(dtype)
    g.quantize(g.add(function, g.input(3, 1001)), scale=0.00713, zero=-100)
    g.check(["QuantizedTable"])


def test_a_function_that_another_node_reads_is_no_table():
    g = Graph()
    y = g.add("Sigmoid", g.input(3, 11))
    g.check(["DequantizeLinear", "Sigmoid", "QuantizeLinear"], [y, g.quantize(y)])


def test_a_residual_that_broadcasts_is_added_apart():
    g = Graph()
    y = g.round_trip(g.conv(g.input(1, 8, 1, 1), 8, 8, 1, 1), 0.01931)
    g.quantize(g.add("Add", y, g.input(2, 8, 13, 13)))
    g.check([CONV, "QuantizedAdd"])


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_network_stays_in_codes(dynamic):
    g = Graph()
    x = g.round_trip(g.conv(g.input(2, 3, 12, 12), 16, 3, 3, 3))
    x = g.round_trip(g.add("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2]))
    y = g.round_trip(g.conv(x, 8, 16, 1, 1), 0.01931, 3)
    x = g.round_trip(g.add("Flatten", g.round_trip(g.add("Concat", x, y, axis=1))))
    g.quantize(g.add("Gemm", x, g.weights(10, 600), randn(10), transB=1, alpha=0.9))
    g.check([CONV, "MaxPool", CONV, "Concat", "Flatten", MATMUL], dynamic=dynamic)


def test_values_that_others_read_are_kept():
    g = Graph()
    x = g.input(1, 8, 5, 5)
    y = g.conv(x, 8, 8, 1, 1)
    q = g.quantize(y, 0.01931)
    back = g.add("DequantizeLinear", q, *g.coding(0.01931, -20))
    last = g.quantize(g.add("Add", back, x))
    g.check([CONV, "QuantizedAdd"], [last, q])
    g.check(None, [last, y])


def test_shared_weights_behind_a_transpose():
    g = Graph()
    w = g.add("Transpose", g.weights(12, 30))
    g.add("Add", g.add("MatMul", g.input(2, 5, 30), w), g.add("MatMul", g.input(2, 5, 30), w))
    g.check([MATMUL, MATMUL])


@pytest.mark.parametrize("op", ["Conv", "MatMul"])
def test_scales_along_the_sum_stay_in_float(op):
    g = Graph()
    w = g.weights(6, 6, 1, 1, axis=1) if op == "Conv" else g.weights(6, 6, axis=0)
    g.add(op, g.input(1, 6, 6, 6), w)
    g.check()


def test_inputs_scaled_by_channel_stay_in_float():
    g = Graph()
    g.feed["x"] = codes(u8, 1, 6, 4, 4)
    g.conv(g.add("DequantizeLinear", "x", scales(6), codes(u8, 6)), 6, 6, 1, 1)
    g.check()


@pytest.mark.parametrize(("scale", "zero"), [(0.0213, -6), (0.02297, -7)])
def test_only_the_same_coding_cancels(scale, zero):
    g = Graph()
    g.quantize(g.add("Transpose", g.input(9, 30)), scale, zero)
    g.check(["QuantizedTable"])


def dynamic_layer(op, x, w, w_scale, bias, **attributes):
    nodes = [
        node("DynamicQuantizeLinear", "x", "q scale zero"),
        node(op, "q w zero w_zero", "sums", **attributes),
        node("Cast", "sums", "real", to=1),
        node("Mul", "scale w_scale", "scales"),
        node("Mul", "real scales", "scaled"),
        node("Add", "bias scaled", "biased"),
        node("Relu", "biased", "y"),
    ]
    constants = {"w": w, "w_zero": w.dtype.type(3), "w_scale": w_scale, "bias": bias}
    return make_model(nodes, {"x": x}, constants=constants), {"x": x}


@pytest.mark.parametrize("w_scale", [(), (37,)])
def test_dynamic_matmul(w_scale):
    case = dynamic_layer(
        "MatMulInteger", randn(2, 9, 50), codes(u8, 50, 37), scales(*w_scale), randn(37)
    )
    check(*case, tolerance=0, threads=2)
    assert node_types(case[0]) == ["QuantizeRange", "QuantizeLinear", MATMUL]


def test_dynamic_conv():
    x, w = randn(1, 5, 6, 6), codes(u8, 6, 5, 3, 3)
    case = dynamic_layer("ConvInteger", x, w, scales(), randn(6, 1, 1), pads=[1] * 4)
    check(*case, tolerance=0)
    types = ["QuantizeRange", "QuantizeLinear", "Transpose", CONV, "Transpose"]
    assert node_types(case[0]) == types
    # A vector of as many scales as filters still lies along the width.
    check(*dynamic_layer("ConvInteger", x, w, scales(6), randn(6, 1, 1), pads=[1] * 4))
