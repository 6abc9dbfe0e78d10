"""The integer products and the kernels on codes: exact, on every instruction set."""

import numpy as np
import pytest

from quantised import codes, constants, f32, i8, i32, scales, u8
from support import Const, check, one_node, plan_steps, randn, run_ort, run_reference

all_types = pytest.mark.parametrize(("x_type", "w_type"), [(u8, i8), (u8, u8), (i8, i8), (i8, u8)])


def kernels(model):
    return [step["kernel"] for step in plan_steps(model)]


def saturated(values, dtype):
    return np.clip(values, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


@all_types
@pytest.mark.parametrize(("m", "k", "n"), [(1, 1, 1), (7, 33, 17), (26, 64, 130), (401, 12, 48)])
@pytest.mark.parametrize("constant", [False, True])
def test_matrix_products(x_type, w_type, m, k, n, constant):
    x, w, w_zero = codes(x_type, 2, m, k), codes(w_type, k, n), codes(w_type, n)
    given = constants(w, w_zero) if constant else (w, w_zero)
    model, feed = one_node("MatMulInteger", [x, given[0], x_type(77), given[1]])
    check(model, feed, (x.astype(i32) - 77) @ (w.astype(i32) - w_zero), threads=2)


@pytest.mark.parametrize("weight", [-128, 127])
def test_extremes_do_not_saturate(weight):
    x, w = np.full((7, 1000), 255, u8), np.full((1000, 70), weight, i8)
    model, feed = one_node("MatMulInteger", [x, Const(w)])
    check(model, feed, np.full((7, 70), 255 * weight * 1000, i32))
    assert kernels(model) == ["gemm_i8"]


@pytest.mark.parametrize("depth", [32, 288, 1024])
def test_a_few_large_inputs_do_not_saturate(depth):
    """Nor does AVX2 mind large weights where the inputs are small."""
    rng = np.random.default_rng(0)
    x = np.where(rng.random((401, depth // 2)) < 0.02, 255, 127).astype(u8).repeat(2, 1)
    w = rng.choice(i8([-128, 127]), (depth, 70))
    check(*one_node("MatMulInteger", [x, Const(w)]), x.astype(i32) @ w, threads=2)


@pytest.mark.parametrize("zero", [0, 3])
@pytest.mark.parametrize("pair", [(64, 64), (64, 65), (-64, -64), (-64, -65), (127, -128)])
def test_a_few_large_neighbours_do_not_saturate(pair, zero):
    """AVX2 sums two products in 16 bits wherever the weights allow it."""
    rng = np.random.default_rng(0)
    x, w = np.full((2, 24, 5, 5), 255, u8), rng.integers(-40, 40, (74, 12, 3, 3)).astype(i8)
    for f in range(0, 74, 5):
        c = 2 * rng.integers(6)
        w[f, c : c + 2, rng.integers(3), rng.integers(3)] = pair
    zeros = np.full(74, zero, i8)
    case = one_node("ConvInteger", [x, Const(w), u8(0), Const(zeros)], group=2)
    check(*case, exact_conv(x, 0, w, zeros, {"group": 2}))


@pytest.mark.parametrize(
    ("x_shape", "w_shape", "x_zero", "w_zero"),
    [
        ((3, 1, 5, 9), (2, 9, 20), (), ()),
        ((9,), (2, 9, 4), (), (4,)),
        ((2, 5, 9), (9,), (), ()),
        ((5, 9), (9, 5), (5,), (5,)),
        ((2, 5, 9), (2, 9, 4), (2, 5, 1), (2, 1, 4)),
        ((5, 0), (0, 3), (), ()),
    ],
)
def test_batches_vectors_and_zero_points_by_line(x_shape, w_shape, x_zero, w_zero):
    x, w = codes(u8, *x_shape), codes(i8, *w_shape)
    x_zero, w_zero = codes(u8, *x_zero), codes(i8, *w_zero)
    by_row = x_zero[:, None] if x_zero.ndim == 1 else x_zero
    expected = (x.astype(i32) - by_row) @ (w.astype(i32) - w_zero)
    check(*one_node("MatMulInteger", [x, Const(w), x_zero, Const(w_zero)]), expected)


CONVOLUTIONS = [
    ((2, 3, 17, 15), (20, 3, 7, 7), {"strides": [2, 2], "pads": [3] * 4}),
    ((1, 8, 9, 7), (70, 8, 1, 1), {"strides": [2, 2]}),
    ((1, 8, 9, 7), (16, 8, 3, 2), {}),
    ((1, 5, 12, 11), (9, 5, 3, 3), {"dilations": [2, 3], "pads": [0, 4, 5, 1]}),
    ((2, 70, 9, 8), (70, 1, 3, 3), {"group": 70, "pads": [1] * 4}),
    ((1, 32, 11, 9), (32, 1, 5, 3), {"group": 32, "strides": [2, 1]}),
    ((1, 12, 6, 5), (24, 1, 3, 3), {"group": 12, "auto_pad": "SAME_UPPER"}),
    ((1, 30, 6, 5), (18, 5, 3, 3), {"group": 6, "pads": [1] * 4}),
    ((1, 8, 6, 5), (150, 4, 1, 3), {"group": 2}),
    ((3, 6, 29), (7, 6, 4), {"strides": [3], "pads": [6, 2]}),
    ((1, 4, 5, 6, 7), (17, 4, 2, 3, 3), {"pads": [1] * 6, "strides": [2, 1, 2]}),
    ((1, 2, 3, 3, 3, 4), (3, 2, 2, 1, 2, 2), {}),
    ((2, 32, 9, 41), (35, 32, 3, 3), {"pads": [1, 1, 1, 1]}),
    ((1, 48, 2, 6, 5), (16, 48, 1, 3, 3), {}),
    ((1, 32, 1, 2), (16, 32, 3, 3), {"pads": [2, 0, 1, 1]}),
    ((1, 300, 4, 5), (20, 300, 2, 1), {}),
]


def exact_conv(x, x_zero, w, w_zero, attributes):
    """The sums are small enough for float32."""
    centred = [x.astype(f32) - x_zero, w.astype(f32) - w_zero.reshape(-1, *[1] * (w.ndim - 1))]
    oracle = run_ort if x.ndim < 6 else run_reference
    return oracle(*one_node("Conv", centred, **attributes))[0].astype(i32)


@pytest.mark.parametrize(("x_shape", "w_shape", "attributes"), CONVOLUTIONS)
@pytest.mark.parametrize(("x_type", "w_type", "constant"), [(u8, i8, 1), (i8, u8, 1), (u8, u8, 0)])
def test_convolutions(x_shape, w_shape, attributes, x_type, w_type, constant):
    x, w = codes(x_type, *x_shape), codes(w_type, *w_shape)
    w_zero = codes(u8, len(w)) if w_type == u8 else np.zeros(len(w), i8)
    given = constants(w, w_zero) if constant else (w, w_zero)
    case = one_node("ConvInteger", [x, given[0], x_type(99), given[1]], **attributes)
    check(*case, exact_conv(x, 99, w, w_zero, attributes), threads=2)


def test_the_extremes_of_a_transformed_convolution():
    """AVX2 takes 3 x 3 filters by Winograd's transforms, whose sums are four times as large."""
    x, w = np.full((1, 512, 3, 4), 255, u8), np.zeros((17, 512, 3, 3), u8)
    w[1::2] = 255
    case = one_node("ConvInteger", [x, Const(w), u8(0), Const(255 - w[:, 0, 0, 0])])
    signs = np.resize(i32([-1, 1]), (17, 1, 1))
    check(*case, np.full((1, 17, 1, 2), 255 * 255 * 512 * 9, i32) * signs)


@pytest.mark.parametrize(("x_shape", "w_shape", "attributes"), CONVOLUTIONS[::2])
@pytest.mark.parametrize("dtype", [u8, i8])
def test_requantisation(x_shape, w_shape, attributes, dtype):
    x, w, w_scale = codes(dtype, *x_shape), codes(i8, *w_shape), scales(w_shape[0])
    bias, zeros = codes(np.int16, len(w)).astype(i32), np.zeros(len(w), i8)
    inputs = [x, *constants(f32(0.5), dtype(99), w, w_scale, zeros, f32(3), dtype(7), bias)]
    by_filter = (-1, *[1] * (x.ndim - 2))
    sums = exact_conv(x, 99, w, zeros, attributes) + bias.reshape(by_filter)
    steps = sums.astype(f32) * (f32(0.5) * w_scale / f32(3)).reshape(by_filter)
    case = one_node("QLinearConv", inputs, dynamic=True, **attributes)
    check(*case, saturated(np.rint(steps) + 7, dtype), threads=2)


@pytest.mark.parametrize("dtype", [u8, i8])
def test_ties_go_to_even_before_the_zero_point_is_added(dtype):
    x = codes(dtype, 50, 1)
    inputs = [x, *constants(f32(1), dtype(0), i8([[1] * 17]), f32(0.5), i8(0), f32(1), dtype(3))]
    expected = saturated(np.rint(x / 2) + 3, dtype).repeat(17, 1)
    check(*one_node("QLinearMatMul", inputs), expected)


@pytest.mark.parametrize("dtype", [u8, i8])
@pytest.mark.parametrize("count", [1, 67, 40000])
def test_quantise_and_dequantise(dtype, count):
    x = np.rint(300 * randn(count)) * f32(0.05)  # half are ties, or nearly
    x[1::20], x[2::20], x[3::20] = np.inf, -1e30, np.nan
    steps = np.nan_to_num(np.rint(x / f32(0.1)), nan=-1000)
    q = saturated(steps + 5, dtype)
    check(*one_node("QuantizeLinear", [x, f32(0.1), dtype(5)]), q, threads=2)
    real = (q.astype(f32) - 5) * f32(0.1)
    check(*one_node("DequantizeLinear", [q, f32(0.1), dtype(5)]), real, 0, threads=2)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_parameters_by_axis(axis):
    q = codes(i8, 3, 5, 19)
    parameters = scales(q.shape[axis]), codes(i8, q.shape[axis])
    check(*one_node("DequantizeLinear", [q, *parameters], axis=axis), tolerance=0)
    check(*one_node("QuantizeLinear", [randn(3, 5, 19), *parameters], axis=axis))


@pytest.mark.parametrize(
    "x", [randn(3), randn(7, 9000), 1 + np.abs(randn(70)), -np.abs(randn(70)), np.zeros(5, f32)]
)
def test_dynamic_quantisation(x):
    check(*one_node("DynamicQuantizeLinear", [x], 3), tolerance=0, threads=2)


@pytest.mark.parametrize("dtype", [u8, i8])
@pytest.mark.parametrize(
    ("shape", "attributes"),
    [
        ((2, 70, 9, 8), {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}),
        ((1, 2, 9, 8), {"kernel_shape": [2, 3], "dilations": [2, 2], "ceil_mode": 1}),
        ((1, 6, 9, 8), {"kernel_shape": [2, 3], "dilations": [2, 2], "ceil_mode": 1}),
        ((1, 5, 4, 5, 6), {"kernel_shape": [2, 2, 3], "strides": [2, 1, 2]}),
    ],
)
def test_max_pool(dtype, shape, attributes):
    model, feed = one_node("MaxPool", [codes(dtype, *shape)], **attributes)
    check(model, feed, threads=2)
    assert ("max_pool_i8" if shape[1] > 4 else "max_pool_f32") in kernels(model)
