"""ONNX Runtime's own int8 operators, against its results."""

import numpy as np
import pytest
from onnx import helper

from quantised import assert_within_a_step, codes, constants, f32, i8, i32, scales, u8
from support import Const, check, isas, one_node, randn, run, run_ort

both_types = pytest.mark.parametrize("dtype", [u8, i8])


def microsoft(op, inputs, outputs=1, **attributes):
    return one_node(op, inputs, outputs, domain="com.microsoft", **attributes)


def check_codes(model, feed):
    expected = run_ort(model, feed)[0]
    for options in [{"optimize": 0}, *({"isa": isa} for isa in isas())]:
        assert_within_a_step(run(model, feed, **options)[0], expected)


def operand(dtype, *shape, scale=0.031, zero=9):
    return [codes(dtype, *shape, seed=zero), *constants(f32(scale), dtype(zero))]


@both_types
@pytest.mark.parametrize("op", ["QLinearAdd", "QLinearMul"])
@pytest.mark.parametrize("other", [(3, 5, 37), (5, 1), ()])
def test_binary(dtype, op, other):
    inputs = operand(dtype, 3, 5, 37) + operand(dtype, *other, scale=0.0173, zero=100)
    check_codes(*microsoft(op, inputs + constants(f32(0.0719), dtype(31))))


@both_types
def test_zero_points_may_be_omitted(dtype):
    x, y = codes(dtype, 70), codes(dtype, 2, 70)
    scale = Const(f32(0.31))
    model, feed = microsoft("QLinearAdd", [x, scale, None, y, scale, None, Const(f32(0.57))])
    steps = np.rint((x.astype(int) + y) * 0.31 / 0.57)
    check(model, feed, steps.clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype))


@both_types
@pytest.mark.parametrize(
    ("op", "scale", "attributes"),
    [
        ("QLinearSigmoid", 1 / 256, {}),
        ("QLinearLeakyRelu", 0.0417, {"alpha": 0.2}),
        ("QLinearLeakyRelu", 0.0417, {}),
        ("QLinearGlobalAveragePool", 0.021733, {"channels_last": 0}),
        ("QLinearGlobalAveragePool", 0.021733, {"channels_last": 1}),
        ("QLinearAveragePool", 0.021733, {"kernel_shape": [3, 2], "strides": [2, 1]}),
        ("QLinearAveragePool", 0.021733, {"kernel_shape": [2, 2], "channels_last": 1}),
        (
            "QLinearAveragePool",
            0.021733,
            {"kernel_shape": [3, 3], "pads": [1] * 4, "count_include_pad": 1},
        ),
    ],
)
def test_unary(dtype, op, scale, attributes):
    inputs = operand(dtype, 2, 19, 7, 6) + constants(f32(scale), dtype(3))
    check_codes(*microsoft(op, inputs, **attributes))


@pytest.mark.parametrize(("opset", "axis"), [(13, -1), (13, 1), (11, 1)])
def test_softmax(opset, axis):

    inputs = operand(u8, 3, 4, 5) + constants(f32(1 / 256), u8(0))
    model, feed = microsoft("QLinearSoftmax", inputs, axis=axis)
    model.graph.node[0].attribute.append(helper.make_attribute("opset", opset))
    check_codes(model, feed)


@both_types
def test_concat_and_where(dtype):
    result = constants(f32(0.031), dtype(9))
    parts = operand(dtype, 2, 3, 5) + operand(dtype, 2, 3, 5, scale=0.0113, zero=70)
    check_codes(*microsoft("QLinearConcat", result + parts, axis=1))
    check_codes(*microsoft("QLinearWhere", [randn(3, 5) > 0, *parts, *result]))


@pytest.mark.parametrize(("a_type", "b_type"), [(u8, i8), (u8, u8), (i8, i8)])
@pytest.mark.parametrize("transposed", [0, 1])
@pytest.mark.parametrize("bias", [(21,), (7, 1), (7, 21)])
def test_gemm(a_type, b_type, transposed, bias):
    a, b = codes(a_type, 7, 45), codes(b_type, 45, 21) // 2  # ONNX Runtime's AVX2 code saturates
    a, b = (a.T.copy(), b.T.copy()) if transposed else (a, b)
    c = codes(np.int16, *bias).astype(i32)
    inputs = [a, *constants(f32(0.03), a_type(5), b, scales(21), codes(b_type, 21) // 8, c)]
    options = {"transA": transposed, "transB": transposed, "alpha": 0.7}
    check(*microsoft("QGemm", inputs, **options), tolerance=1e-6)
    check_codes(*microsoft("QGemm", inputs + constants(f32(1.3), a_type(7)), **options))


@both_types
@pytest.mark.parametrize("columns", [(), (21,)])
def test_products_to_float(dtype, columns):
    b, b_scale, b_zero, bias = constants(
        codes(dtype, 45, 21) // 2, scales(*columns), codes(dtype, *columns) // 8, randn(21)
    )
    inputs = [codes(u8, 2, 7, 45), b, f32(0.03), b_scale, u8(100), b_zero, bias]
    check(*microsoft("MatMulIntegerToFloat", inputs))
    inputs[2:4] = inputs[3], inputs[2]
    check(*microsoft("MatMulIntegerToFloat", inputs))
    check(*microsoft("DynamicQuantizeMatMul", [randn(2, 7, 45), b, b_scale, b_zero, bias]))


@pytest.mark.parametrize("gates", [(), (32,)])
def test_lstm(gates):
    w, r = codes(i8, 2, 12, 32) // 2, codes(i8, 2, 8, 32) // 2
    scale, zero = scales(2, *gates, size=0.005), np.zeros((2, *gates), i8)
    inputs = [randn(5, 3, 12), *constants(w, r, randn(2, 64), None, None, None, None)]
    inputs += constants(scale, zero, scale / 2, zero)
    options = {"hidden_size": 8, "direction": "bidirectional"}
    check(*microsoft("DynamicQuantizeLSTM", inputs, 3, **options), tolerance=0.02)


@both_types
@pytest.mark.parametrize("gates", [(), (520,)])
def test_a_large_lstm_multiplies_integers(dtype, gates):
    middle = 64 if dtype == u8 else 0
    w, r = codes(dtype, 2, 37, 520) // 2, codes(dtype, 2, 130, 520) // 2
    scale, zero = scales(2, *gates, size=0.002), np.full((2, *gates), middle, dtype)
    inputs = [randn(5, 3, 37), *constants(w, r, randn(2, 1040)), i32([5, 2, 4]), None, None, None]
    inputs += constants(scale, zero, scale / 2, zero)
    options = {"hidden_size": 130, "direction": "bidirectional"}
    model, feed = microsoft("DynamicQuantizeLSTM", inputs, 3, **options)
    exact = run(model, feed, optimize=0)
    check(model, feed, exact, tolerance=0.01, threads=2)
    ours, theirs = (
        np.abs(y[0] - exact[0]).mean() for y in (run(model, feed), run_ort(model, feed))
    )
    assert 1e-5 < ours < theirs


@pytest.mark.parametrize("causal", [0, 1])
def test_attention(causal):
    w, bias, w_scale = constants(codes(i8, 24, 72) // 2, randn(72), scales(72, size=0.003))
    inputs = [codes(u8, 2, 5, 24), w, bias, f32(0.02), w_scale, i32([5, 3]), u8(120)]
    check(*microsoft("QAttention", inputs, num_heads=3, unidirectional=causal))
