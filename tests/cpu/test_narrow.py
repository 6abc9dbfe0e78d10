"""Weights of 2, 4, 8 and 16 bits, which stay narrow in memory."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper

import emulated
import graft
from support import (
    Const,
    assert_close,
    check,
    isas,
    make_model,
    node,
    node_types,
    one_node,
    plan_steps,
    randn,
    run,
    run_ort,
)

MICROSOFT = "com.microsoft"
BF16 = ml_dtypes.bfloat16


def pack_bits(codes, bits):
    """Fills bytes along the last axis, low bits first."""
    in_byte = 8 // bits
    padded = np.pad(codes, [(0, 0)] * (codes.ndim - 1) + [(0, -codes.shape[-1] % in_byte)])
    parts = padded.reshape(*codes.shape[:-1], -1, in_byte) << np.arange(0, 8, bits)
    return parts.sum(-1).astype(np.uint8)


def n_bits(k, n, bits=4, block=32, zeros=None, groups=None, dtype=np.float32, **attributes):
    """A MatMulNBits from x to y, its constants, and its k x n weights in float64."""
    rng = np.random.default_rng([k, n, bits, block])
    blocks = -(-k // block)
    codes = rng.integers(0, 2**bits, (n, blocks, block))
    scales = (rng.uniform(0.5, 1, (n, blocks)) * rng.choice([-1, 1], (n, blocks))).astype(dtype)
    points = np.full((n, blocks), 2 ** (bits - 1))
    constants = {"b": pack_bits(codes, bits), "scales": scales}
    if zeros == "packed":
        points = rng.integers(0, 2**bits, (n, blocks))
        constants["zeros"] = pack_bits(points, bits)
    elif zeros == "float":
        points = constants["zeros"] = rng.uniform(0, 2**bits, (n, blocks)).astype(dtype)
    if groups is not None:
        constants["groups"] = groups.astype(np.int32)
    which = np.arange(k) // block if groups is None else groups
    weights = (codes.reshape(n, -1)[:, :k] - points[:, which].astype(float)) * scales[:, which]
    constants["bias"] = randn(n, dtype=dtype)
    names = [name * (name in constants) for name in ("b", "scales", "zeros", "groups", "bias")]
    attributes |= {"K": k, "N": n, "bits": bits, "block_size": block, "domain": MICROSOFT}
    return node("MatMulNBits", ["x", *names], "y", **attributes), constants, weights.T


def product(x, *arguments, **keywords):
    """(model, feed, exact result) of one MatMulNBits."""
    matmul, constants, weights = n_bits(x.shape[-1], *arguments, dtype=x.dtype, **keywords)
    model = make_model([matmul], {"x": x}, constants=constants)
    return model, {"x": x}, (x @ weights + constants["bias"]).astype(x.dtype)


def kernels(model, *arguments):
    return [step["kernel"] for step in plan_steps(model, *arguments)]


# ---- MatMulNBits ----

SIZES = [(1, 32, 1, 16), (1, 100, 45, 32), (3, 300, 70, 128), (7, 1100, 33, 512), (40, 77, 131, 16)]


@pytest.mark.parametrize("zeros", [None, "packed", "float"])
@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize(("m", "k", "n", "block"), SIZES)
def test_n_bits(m, k, n, block, bits, zeros):
    check(*product(randn(m, k), n, bits, block, zeros), threads=2)


@pytest.mark.parametrize("zeros", [None, "packed", "float"])
def test_n_bits_means_what_it_does_to_onnxruntime(zeros):
    model, feed, exact = product(randn(2, 3, 80), 9, 4, 16, zeros)
    assert_close(run_ort(model, feed), [exact])
    assert node_types(model) == ["NarrowMatMul"]


@pytest.mark.parametrize("block", [8, 48, 64])
def test_blocks_that_are_small_odd_or_longer_than_k(block):
    check(*product(randn(2, 60), 5, 4, block, "packed"))


def test_many_rows_of_a_deep_product():
    x = randn(67, 1200)
    x[5] = 1e20  # too large to be multiplied in pairs
    model, feed, exact = product(x, 200, 4, 48)
    assert kernels(model) == ["gemm_f32_widened"]
    for threads in (1, 2):
        assert_close(list(run(model, feed, threads=threads)[0]), list(exact))


@pytest.mark.parametrize("kind", ["in order", "shuffled", "uneven"])
def test_group_indices(kind):
    rng = np.random.default_rng(0)
    groups = {
        "in order": np.arange(96) // 32,
        "shuffled": rng.permutation(96) // 32,
        "uneven": rng.integers(0, 3, 96),
    }[kind]
    model, feed, exact = product(randn(3, 96), 20, zeros="packed", groups=groups)
    check(model, feed, exact)
    assert ("NarrowMatMul" in node_types(model)) == (kind != "uneven")
    # With g_idx, ONNX Runtime 1.32 ignores zero points that are packed.
    check(*product(randn(3, 96), 20, zeros="float", groups=groups)[:2])


@pytest.mark.parametrize("zeros", [None, "float"])
@pytest.mark.parametrize("m", [1, 20])
def test_n_bits_in_float16(m, zeros):
    model, feed, exact = product(randn(m, 512, dtype=np.float16), 300, zeros=zeros)
    check(model, feed, exact, 2e-3)
    assert node_types(model) == ["Cast", "NarrowMatMul", "Cast"]


@pytest.mark.parametrize("zeros", [None, "packed", "float"])
@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize(("m", "k", "n", "block"), SIZES[1:])
def test_accuracy_level_4_is_exact_on_inputs_that_fit_8_bits(m, k, n, block, bits, zeros):
    x = np.random.default_rng(0).integers(-127, 128, (m, k)).astype(np.float32)
    x[:, ::16] = 127
    x[:, -1] = -127
    check(*product(x / 4, n, bits, block, zeros, accuracy_level=4), threads=2)


def test_accuracy_level_4_errs_no_more_than_onnxruntime():
    model, feed, exact = product(randn(13, 256), 64, accuracy_level=4)
    error = np.linalg.norm(run(model, feed)[0] - exact)
    assert error <= max(
        1.1 * np.linalg.norm(run_ort(model, feed)[0] - exact), 6e-3 * np.linalg.norm(exact)
    )


@pytest.mark.parametrize("level", [0, 4])
def test_rows_that_are_zero_or_not_finite_keep_to_themselves(level):
    x = randn(4, 64)
    x[0], x[1, 40], x[2, 3] = 0, np.nan, np.inf
    with np.errstate(invalid="ignore"):
        model, feed, exact = product(x, 8, accuracy_level=level)
    for isa in isas():
        (y,) = run(model, feed, isa=isa)
        assert_close(y[0], exact[0], 0)
        assert np.isnan(y[1]).all() and not np.isfinite(y[2]).any()
        assert_close(y[3], exact[3], 2e-2)


@pytest.mark.parametrize("level", [0, 4])
@pytest.mark.parametrize("m", [1, 5, 30])
@pytest.mark.parametrize("order", ["Relu Add", "Add Tanh"])
def test_epilogue(order, m, level):
    matmul, constants, _ = n_bits(64, 50, accuracy_level=level)
    tail = [
        node(op, [x, "r"] if op == "Add" else [x], [y])
        for op, x, y in zip(order.split(), "yz", "zw", strict=True)
    ]
    feed = {"x": np.sign(randn(m, 64)) / 64, "r": randn(m, 50)}
    model = make_model([matmul, *tail], feed, constants=constants)
    check(model, feed)
    assert node_types(model) == ["NarrowMatMul"]


def test_weights_may_be_inputs_or_empty():
    matmul, constants, weights = n_bits(40, 6, zeros="packed")
    feed = {"x": randn(2, 40), **constants}
    check(make_model([matmul], feed), feed, np.float32(feed["x"] @ weights + feed["bias"]))
    constants["b"] = np.zeros((0, 2, 16), np.uint8)
    feed = {"x": feed["x"]}
    check(make_model([matmul], feed, constants=constants), feed, np.tile(constants["bias"], (2, 1)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"b": np.zeros((6, 2, 8), np.uint8)}, "'B' has shape"),
        ({"scales": randn(6)}, "'scales' has shape"),
        ({"zeros": np.zeros(5, np.uint8)}, "'zero_points' has shape"),
        ({"groups": np.full(40, 2, np.int32)}, "g_idx names block 2 of 2"),
    ],
)
def test_bad_weights(change, message):
    matmul, constants, _ = n_bits(40, 6, zeros="packed", groups=np.arange(40) // 32)
    feed = {"x": randn(2, 40)}
    with pytest.raises(graft.Error, match=message):
        run(make_model([matmul], feed, constants=constants | change), feed)


# ---- GatherBlockQuantized ----


def gather(inputs, **attributes):
    return one_node("GatherBlockQuantized", inputs, domain=MICROSOFT, **attributes)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("with_zeros", [False, True])
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_gather_from_bytes(bits, with_zeros, dtype):
    rng = np.random.default_rng(bits)
    table, zeros = (pack_bits(rng.integers(0, 2**bits, (7, n)), bits) for n in (48, 3))
    inputs = [Const(table), np.array([[6, 0], [-2, 3]]), Const(randn(7, 3, dtype=dtype))]
    check(*gather(inputs + [Const(zeros)] * with_zeros, bits=bits, block_size=16), tolerance=1e-3)


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4])
@pytest.mark.parametrize(("along", "blocked"), [(0, 2), (1, 1), (2, 0), (-1, -1)])
def test_gather_along_any_axes(along, blocked, dtype):
    rng = np.random.default_rng(0)
    shape = [18, 20, 35]
    table = rng.integers(0, 16, shape).astype(dtype)
    shape[blocked] = -(-shape[blocked] // 16)
    zeros = rng.integers(0, 16, shape).astype(dtype)
    inputs = [Const(table), np.int32([17, -1, 2]), Const(randn(*shape)), Const(zeros)]
    check(*gather(inputs, gather_axis=along, quantize_axis=blocked, block_size=16))


def test_gather_gives_zeros_out_of_range_and_checks_shapes():
    table, indices = Const(np.full((2, 8), 0x9A, np.uint8)), np.array([2, 1, -3])
    expected = np.float32([[0] * 16, [2, 1] * 8, [0] * 16])
    check(*gather([table, indices, Const(np.ones((2, 1), np.float32))]), expected)
    with pytest.raises(graft.Error, match=r"'scales' has shape \[2,2\]"):
        run(*gather([table, indices, Const(randn(2, 2))]))


# ---- DequantizeLinear ----


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4, np.int8, np.uint8])
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("scales", ["blocks", "columns", "one", "rows", "blocks of columns"])
def test_dequantized_weights(scales, transposed, dtype):
    k, n = 300, 40
    shape, axis, block = {
        "blocks": ((10, n), 0, 32),
        "columns": ((n,), 1, 0),
        "one": ((), 0, 0),
        "rows": ((k,), 0, 0),
        "blocks of columns": ((k, 3), 1, 16),
    }[scales]
    rng = np.random.default_rng(0)
    codes, zeros = (rng.integers(0, 256, s).astype(dtype) for s in ((k, n), shape))
    constants = {"q": codes, "s": randn(*shape), "z": zeros}
    if transposed:
        constants = {name: np.asarray(value.T).copy() for name, value in constants.items()}
    nodes = [
        node("DequantizeLinear", "q s z", "w", axis=axis ^ transposed, block_size=block),
        node("Gemm", "x w", "y", transB=transposed),
    ]
    feed = {"x": randn(3, k)}
    model = make_model(nodes, feed, constants=constants)
    check(model, feed)
    narrow = scales in ("blocks", "columns", "one")
    assert node_types(model) == ["NarrowMatMul" if narrow else "PackedMatMul"]


# ---- 16-bit weights ----


@pytest.mark.parametrize("dtype", [np.float16, BF16])
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(("m", "k", "n"), [(1, 131, 67), (6, 77, 130), (45, 640, 210)])
def test_weights_that_are_cast_to_float32(m, k, n, transposed, dtype):
    weights, feed = randn(k, n, dtype=dtype), {"x": randn(m, k)}
    nodes = [
        node("Cast", "w", "wide", to=TensorProto.FLOAT),
        node("Transpose", "wide", "matrix", perm=[1, 0] if transposed else [0, 1]),
        node("MatMul", "x matrix", "y"),
    ]
    model = make_model(nodes, feed, constants={"w": weights.T if transposed else weights})
    check(model, feed, np.float32(feed["x"] @ weights.astype(float)), threads=2)
    assert node_types(model) == ["NarrowMatMul"]


def test_branches_share_packed_weights():
    matmul, constants, weights = n_bits(64, 8)
    output = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
    branch = helper.make_graph([matmul], "branch", [], [output])
    feed = {"c": np.array(True), "x": randn(2, 64)}
    nodes = [node("If", "c", "z", then_branch=branch, else_branch=branch)]
    model = make_model(nodes, feed, constants=constants, opset={MICROSOFT: 1})
    for c in (True, False):
        check(model, feed | {"c": np.array(c)}, np.float32(feed["x"] @ weights + constants["bias"]))


# ---- The precision bf16 ----


def has_bf16():
    return any("-bf16" in isa for isa in emulated.variants() or isas())


def rounded(x):
    return x.astype(BF16).astype(float)


@pytest.mark.parametrize(
    ("m", "k", "n"), [(1, 33, 5), (12, 64, 32), (29, 301, 99), (200, 2100, 40)]
)
def test_bf16_rounds_both_operands_and_sums_in_float32(m, k, n):
    if not has_bf16():
        pytest.skip("the processor has no bfloat16 dot product")
    x, weights, bias = randn(m, k), randn(k, n), randn(n)
    model, feed = one_node("Gemm", [x, Const(weights), Const(bias)])
    results = [run(model, feed, precision="bf16", isa=isas()[-1], threads=t)[0] for t in (1, 2)]
    assert_close(results[0], np.float32(rounded(x) @ rounded(weights) + bias))
    assert_close(*results, 0)
    assert emulated.COMMAND or kernels(model, "--precision", "bf16") == ["gemm_bf16"]


def test_bf16_warns_and_stays_float32_without_the_dot_product():
    model, feed = one_node("MatMul", [randn(3, 40), Const(randn(40, 8))])
    with pytest.warns(Warning, match="bf16 needs a bfloat16 dot product"):
        outputs = run(model, feed, precision="bf16", isa="scalar")
    assert_close(outputs, run(model, feed, isa="scalar"), 0)


@pytest.mark.parametrize(
    ("image", "kernel", "attributes"),
    [
        ((2, 70, 19, 17), (1, 1), {}),
        ((1, 64, 9, 8), (1, 1), {"strides": [2, 2], "pads": [1, 0, 0, 1]}),
        ((2, 20, 11, 9), (3, 2), {"strides": [2, 1], "pads": [1, 2, 0, 1], "dilations": [1, 2]}),
        ((1, 33, 21), (2,), {"strides": [3]}),
        ((1, 17, 4, 5, 6), (2, 2, 2), {"pads": [1] * 6}),
    ],
)
@pytest.mark.filterwarnings("ignore:.*bf16 needs")
def test_bf16_convolutions(image, kernel, attributes):
    if not has_bf16():
        pytest.skip("the processor has no bfloat16 dot product")
    x, weights = (np.float32(rounded(randn(*s))) for s in (image, (75, image[1], *kernel)))
    nodes = [node("Conv", "x w b", "c", **attributes), node("Relu", "c", "y")]
    model = make_model(nodes, {"x": x}, constants={"w": weights, "b": randn(75)})
    check(model, {"x": x}, precision="bf16", threads=2)
    assert emulated.COMMAND or "conv_bf16" in kernels(model, "--precision", "bf16")
