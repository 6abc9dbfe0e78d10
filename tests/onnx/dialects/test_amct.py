"""Ascend's quantisation operators, and whole deploy models of its quantiser."""

import numpy as np
import pytest

import graft
from quantised import codes, f32, i8, i32, scales
from support import (
    Const,
    check,
    make_model,
    node,
    node_types,
    one_node,
    randn,
    run,
    run_ort,
    run_reference,
)


def packed(scale):
    return np.atleast_1d(np.asarray(scale, f32)).view(np.uint32).astype(np.uint64)


def quant(x, scale, offset, rounding=np.rint, high=127):
    return np.clip(rounding(x.astype(f32) * f32(scale) + f32(offset)), -high - 1, high).astype(i8)


def test_worked_examples():
    x = f32([-1, 0.25, 0.75, 1.3, 100])
    check(*one_node("AscendQuant", [x], scale=2.0, offset=-3.0), i8([-5, -2, -2, 0, 127]))
    anti = one_node("AscendAntiQuant", [i8([-5, -2, 0, 127])], scale=0.5, offset=-3.0)
    check(*anti, f32([-1, 0.5, 1.5, 65]), 0)
    scale = np.uint64([0x3F000000, 0x3C23D70A])
    for given in scale, Const(scale):
        check(*one_node("AscendDequant", [i32([[10, -300]]), given]), f32([[5, -3]]), 1e-7)


@pytest.mark.parametrize("dtype", [f32, np.float16])
@pytest.mark.parametrize(
    ("mode", "rounding"),
    [("Round", np.rint), ("Floor", np.floor), ("Ceil", np.ceil), ("Trunc", np.trunc)],
)
def test_quant(dtype, mode, rounding):
    x = randn(3, 5, 14, dtype=dtype)
    options = {"scale": 8.5, "sqrt_mode": 1, "offset": 7.0, "round_mode": mode}
    check(*one_node("AscendQuant", [x], **options), quant(x, 8.5**2, 7, rounding))


def test_quant_to_int4():
    x = randn(3, 6)
    nodes = [
        node("AscendQuant", "x", "q", scale=5.0, offset=1.0, dst_type="INT4 "),
        node("Cast", "q", "y", to=3),
    ]
    check(make_model(nodes, {"x": x}), {"x": x}, quant(x, 5, 1, high=7))


def test_anti_quant_and_dequant_to_float16():
    q = codes(i8, 4, 9)
    anti = one_node("AscendAntiQuant", [q], scale=0.3, offset=2.5, sqrt_mode=1, dtype=1)
    check(*anti, ((q - f32(2.5)) * (f32(0.3) * f32(0.3))).astype(np.float16), 0)
    x, scale = codes(i8, 2, 3, 4, 5).astype(i32), scales(3).astype(np.float16)
    expected = np.maximum(x.astype(f32) * scale.astype(f32)[:, None, None], 0).astype(np.float16)
    check(*one_node("AscendDequant", [x, Const(scale)], relu_flag=1, dtype=1), expected, 0)


def layer(op, x, w, bias, deq_scale, step=0.5, zero=-3, **attributes):
    """AscendQuant, the operator and AscendDequant. A MatMul's bias is an Add."""
    adds = op == "MatMul"
    nodes = [
        node("AscendQuant", "x", "q", scale=1 / step, offset=float(zero), dst_type="INT8"),
        node(op, "q w" if adds else "q w b", "p" if adds else "s", **attributes),
        *([node("Add", "b p", "s")] if adds else []),
        node("AscendDequant", "s d", "y"),
    ]
    return make_model(nodes, {"x": x}, constants={"w": w, "b": bias, "d": packed(deq_scale)})


def test_the_zero_point_is_implicit():
    x = f32([[[1, -0.5, 2]]])
    model = layer("Conv", x, i8([[[2, -1, 3]]]), i32([4]), 0.125, pads=[1, 1])
    check(model, {"x": x}, f32([[[-0.125, 2.625, -0.25]]]), 0)


@pytest.mark.parametrize(
    ("op", "x_shape", "w_shape", "filters", "attributes"),
    [  # axis 1 and the last axis are equally long, so a wrong choice would not fail by itself
        ("Conv", (2, 3, 6, 6), (6, 3, 3, 3), 6, {"pads": [1] * 4}),
        ("Conv", (1, 4, 5, 5, 7), (6, 2, 2, 3, 2), 6, {"group": 2, "pads": [1, 0, 0, 0, 2, 0]}),
        ("ConvTranspose", (1, 5, 3, 3), (5, 7, 3, 3), 7, {"strides": [2, 2]}),
        ("ConvTranspose", (2, 4, 5), (4, 3, 4), 6, {"strides": [3], "pads": [5, 1], "group": 2}),
        ("Gemm", (5, 19), (19, 5), 5, {}),
        ("Gemm", (19, 5), (7, 19), 7, {"transA": 1, "transB": 1}),
        ("MatMul", (2, 7, 3, 33), (33, 7), 7, {}),
    ],
)
def test_layers(op, x_shape, w_shape, filters, attributes):
    x, w, bias = 20 * randn(*x_shape), codes(i8, *w_shape), codes(np.int16, filters).astype(i32)
    centred = quant(x, 2, -3).astype(f32) + 3
    sums = run_ort(*one_node(op, [centred, w.astype(f32)], **attributes))[0]
    by_channel = (filters, *[1] * (sums.ndim - 2)) if "Conv" in op else filters
    expected = (sums + bias.reshape(by_channel).astype(f32)) * scales(filters).reshape(by_channel)
    check(layer(op, x, w, bias, scales(filters), **attributes), {"x": x}, expected, 1e-7, threads=2)


def test_both_operands_quantised_behind_moves():
    feed = {"a": 30 * randn(2, 4, 6), "b": 30 * randn(2, 30)}
    nodes = [
        node("AscendQuant", "a", "qa", scale=1.0, offset=5.0),
        node("AscendQuant", "b", "qb", scale=2.0, offset=-9.0),
        node("Reshape", "qb shape", "moved"),
        node("MatMul", "qa moved", "y"),
    ]
    a, b = quant(feed["a"], 1, 5).astype(i32) - 5, quant(feed["b"], 2, -9).astype(i32) + 9
    check(make_model(nodes, feed, constants={"shape": [2, 6, 5]}), feed, a @ b.reshape(2, 6, 5))


LAYERS = [  # operator, weights, the axis of its filters, attributes, what follows
    ("Conv", (16, 3, 3, 3), 0, {"pads": [1] * 4}, ["Relu", "MaxPool"]),
    ("Conv", (16, 1, 3, 3), 0, {"pads": [1] * 4, "group": 16}, ["Relu"]),
    ("ConvTranspose", (16, 8, 2, 2), 1, {"strides": [2, 2]}, ["Relu", "Flatten"]),
    ("Gemm", (8 * 12 * 12, 10), 1, {}, []),
]


def cnn(x, ranges=None):
    """The float network, or given the range of each layer's input, its deploy model."""
    nodes, weights, value = [], {}, "x0"
    for i, (op, shape, axis, attributes, after) in enumerate(LAYERS):
        w, bias = randn(*shape) / f32(np.sqrt(np.prod(shape) / shape[axis])), randn(shape[axis]) / 8
        if ranges:
            low, high = min(ranges[i].min(), 0), ranges[i].max()
            step = float(high - low) / 255
            w_step = np.abs(w).max(tuple(set(range(w.ndim)) - {axis}), keepdims=True) / 127
            w, bias = np.rint(w / w_step).astype(i8), np.rint(bias / step / w_step.ravel())
            bias, weights[f"d{i}"] = bias.astype(i32), packed(step * w_step.ravel())
            offset = float(np.rint(-low / step) - 128)
            nodes += [
                node("AscendQuant", value, f"q{i}", scale=1 / step, offset=offset),
                node(op, f"q{i} w{i} b{i}", f"s{i}", **attributes),
                node("AscendDequant", f"s{i} d{i}", f"y{i}"),
            ]
        else:
            nodes.append(node(op, f"{value} w{i} b{i}", f"y{i}", **attributes))
        weights |= {f"w{i}": w, f"b{i}": bias}
        value = f"y{i}"
        for name in after:
            result = f"x{i + 1}" if name == after[-1] else f"{name}{i}"
            window = {"kernel_shape": [2, 2], "strides": [2, 2]} if name == "MaxPool" else {}
            nodes.append(node(name, value, result, **window))
            value = result
    return make_model(nodes, {"x0": x}, value if ranges else f"x1 x2 x3 {value}", weights)


def test_a_deploy_model_matches_its_float_original():
    x = randn(2, 3, 12, 12)
    *inputs, expected = run_reference(cnn(x), {"x0": x})
    model = cnn(x, [x, *inputs])
    check(model, {"x0": x}, expected, 0.03, threads=2)
    check(model, {"x0": x}, run(model, {"x0": x}, optimize=0), 0)
    assert sum(name.startswith("Packed") for name in node_types(model)) == len(LAYERS)
    assert "AscendDequant" not in node_types(model)


def behind_quant(op, inputs, offset=3.0, **attributes):
    nodes = [
        node("AscendQuant", "x0", "q", scale=1.0, offset=offset),
        node(op, inputs, "moved", **attributes),
        node("MatMul", "moved w", "y"),
    ]
    feed = {"x0": randn(1, 1, 4, 4)}
    return make_model(nodes, feed, constants={"w": codes(i8, 4, 2)}), feed


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (one_node("AscendQuant", [randn(2)], dst_type="INT16"), "INT16 is not specified"),
        (one_node("AscendQuant", [randn(3)], dst_type="INT4"), "even last dimension"),
        (one_node("AscendQuant", [randn(2)], round_mode="Up"), "'round_mode' cannot be 'Up'"),
        (one_node("AscendAntiQuant", [i8([1])], dtype=2), "dtype is 2"),
        (one_node("AscendWeightQuant", [i8([1]), i8([1])]), "INT4 deploy models"),
        (one_node("AscendDequant", [i32([1]), packed(1)], sqrt_mode=1), "sqrt_mode=1"),
        (one_node("AscendDequant", [i32([1]), np.uint64([1 << 40])]), "bits 63..32"),
        (one_node("AscendDequant", [i32([1]), Const(np.uint64([1 << 32]))]), "bits 63..32"),
        (one_node("AscendDequant", [i32([1, 2, 3]), packed([1, 2])]), "has 2 values"),
        (one_node("AscendDequant", [np.ones((1, 2, 2), i32), packed([1, 2])]), "two axes"),
        (behind_quant("AveragePool", "q", kernel_shape=[1, 1]), "quantised AveragePool"),
        (behind_quant("Neg", "q"), "cannot be followed"),
        (behind_quant("Identity", "q", offset=0.5), "no int8 zero point"),
    ],
)
@pytest.mark.parametrize("optimize", [0, 1])
def test_refusals(case, message, optimize):
    with pytest.raises(graft.Error, match=message):
        run(*case, optimize=optimize)
