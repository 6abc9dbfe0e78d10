"""Ascend's dialect: each operator on a worked example, and on random shapes against numpy."""

# ruff: noqa: C408  (attributes read better as keywords)

import math

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper

import graft
from command import call, call_json, save
from support import (
    Const,
    assert_close,
    check,
    load,
    make_model,
    node,
    node_types,
    one_node,
    plan_steps,
    randn,
    run,
    run_reference,
)

TOLERANCE = {np.float32: 1e-5, np.float16: 1e-3, ml_dtypes.bfloat16: 8e-3}
each_float = pytest.mark.parametrize("dtype", TOLERANCE)
FIRST_OPSET = {"DeformableOffsets": 9, "Triu": 13, "BlendFaceBgPartTwo": 11}


def f32(values):
    return np.array(values, np.float32)


def i32(values):
    return np.array(values, np.int32)


def wide(*arrays):
    return [x.astype(np.float64) for x in arrays]


def build(op, inputs, outputs=1, **attributes):
    where = {"domain": "npu"} if op.startswith("NPU") else {"opset": FIRST_OPSET.get(op, 8)}
    return one_node(op, inputs, outputs, **where | attributes)


def agrees(op, inputs, expected, tolerance=1e-5, **attributes):
    """With fixed shapes and with open ones."""
    count = len(expected) if isinstance(expected, list) else 1
    for dynamic in (False, True):
        model, feed = build(op, inputs, count, dynamic=dynamic, **attributes)
        check(model, feed, expected, tolerance, threads=2)


def agrees_rounded(op, inputs, expected, **attributes):
    dtype = inputs[0].dtype.type
    expected = [y if y.dtype != np.float64 else y.astype(dtype) for y in expected]
    agrees(op, inputs, expected, TOLERANCE[dtype], **attributes)


# ---- The worked examples, under every key ----

GRID = np.arange(12, dtype=np.float32).reshape(3, 4)
THREE = f32([-1, 0.5, 2])
IMAGE = f32([[[1, 9, 2], [4, 5, 6], [7, 3, 8]]])
BITS = np.array([159, 15], np.uint8)
PAIRS = [f32([[0, 0, 10, 10], [10, 10, 20, 20]]), f32([[0, 0, 10, 20]])]
BOXES = [[0, 0, 2, 2], [0, 0, 2, 3], [5, 5, 6, 6]]
DETECTIONS = [f32(BOXES).reshape(1, 3, 1, 4), f32([[[0.9, 0.1], [0.8, 0.7], [0.2, 0.6]]])]
LIMITS = dict(score_threshold=0.3, iou_threshold=0.5, max_size_per_class=2, max_total_size=4)
DEFORMED = [
    f32([[[[1, 2], [3, 4]]]]),
    f32([0.5, 0, 0, 0.5, 0, 0.5, 0, 0, 1, 1, 2, 1]).reshape(1, 12, 1, 1),
]
WINDOW = dict(ksize=[2, 2], strides=[1], pads=[0] * 4)
GEGLU = [f32([3, 4, -1, 2])], {}, [f32([-0.476424, 7.818391]), f32([-0.158808, 1.954598])]
ADD_NORM = (
    [f32([1, 2]), f32([2, 2]), f32([1, 2])],
    {},
    [f32([0.848528, 2.262742]), f32([0.282843]), f32([3, 4])],
)
# fmt: off
EXAMPLES = [
    ("NPUFormatCast", [i32([1, 2])], dict(acl_format=29), [i32([1, 2])]),
    ("NPUSlice", [GRID], dict(offsetss=[1, 1], sizes=[2, -1]), [f32([[5, 6, 7], [9, 10, 11]])]),
    ("NPUIndexing", [GRID],
     dict(begins=[-1, 3], ends=[0, 0], strides=[1, -2], end_mask=2, shrink_axis_mask=1),
     [f32([11, 9])]),
    ("NPUOneHot", [np.array([0, 2, 5])], dict(depth=3, on_value=5, off_value=-1),
     [f32([[5, -1, -1], [-1, -1, 5], [-1, -1, -1]])]),
    ("NPURotaryMul", [f32([1, 2, 3, 4]), f32([0.5, 1, 0.5, 1]), f32([2, 0.25, 2, 0.25])],
     dict(rotary_mode="half"), [f32([-5.5, 1, 3.5, 4.5])]),
    ("NPUSignBitsPack", [f32([5, 4, 3, 2, 0, -1, -2, 4, 3, 2, 1, 0, -1, -2])], dict(size=2),
     [BITS.reshape(2, 1)]),
    ("NPUSignBitsUnpack", [BITS], dict(size=2, dtype=0),
     [f32([[1, 1, 1, 1, 1, -1, -1, 1], [1, 1, 1, 1, -1, -1, -1, -1]])]),
    ("DeformableOffsets", DEFORMED, WINDOW, [f32([[[[1.5, 3], [6, 2]]]])]),
    ("Triu", [i32([[1, 2, 3], [4, 5, 6]])], dict(diagonal=1), [i32([[1, 2, 3], [0, 5, 6]])]),
    ("BlendFaceBgPartTwo", [f32([[[v]]]) for v in (6, 2, 0.25, 100)], {}, [f32([[[75.75]]])]),
    ("NPUFastGelu", [THREE], {}, [f32([-0.154204, 0.350388, 1.935659])]),
    ("NPUGeluV2", [THREE], {}, [f32([-0.158655, 0.345731, 1.954500])]),
    ("NPUGeluV2", [THREE], dict(approximate="tanh"), [f32([-0.158808, 0.345714, 1.954598])]),
    ("NPUMish", [THREE], {}, [f32([-0.303401, 0.375245, 1.943959])]),
    ("NPUGeglu", *GEGLU),
    ("NPUGeGlu", *GEGLU),
    ("NPURmsNorm", [f32([1, 2, 3, 4]), f32([1, 1, 2, 0.5])], {},
     [f32([0.365148, 0.730297, 2.190890, 0.730297]), f32([0.365148])]),
    ("NPUAddRmsNorm", *ADD_NORM),
    ("NPURmsNorm", *ADD_NORM),
    ("NPUGroupNormSilu", [f32([[[1, 2], [3, 4]]]), f32([1, 2]), f32([0, 1])], dict(group=1),
     [f32([[[-0.278042, -0.174423], [1.646745, 3.592942]]]), f32([[2.5]]), f32([[0.894424]])]),
    ("NPUDynamicQuant", [np.float16([[1, -3, 4], [0.5, 0.125, -0.375]])], dict(dst_type=2),
     [np.int8([[32, -95, 127], [127, 32, -95]]), f32([4 / 127, 0.5 / 127])]),
    ("AdaptiveAvgPool2d", [IMAGE], dict(output_size=[2, 2]), [f32([[[4.75, 5.5], [4.75, 5.5]]])]),
    ("AdaptiveMaxPool2d", [IMAGE], dict(output_size=[2, 2]),
     [f32([[[9, 9], [7, 8]]]), i32([[[1, 1], [6, 8]]])]),
    ("BatchMatMul", [i32([[[1, 2]], [[3, 4]]]), i32([[[5], [6]]])], dict(transA=1),
     [i32([[[17]], [[39]]])]),
    ("BatchMultiClassNMS", DETECTIONS, LIMITS,
     [f32([[*BOXES, [0] * 4]]), f32([[0.9, 0.7, 0.6, 0]]), f32([[0, 1, 1, 0]]), i32([3])]),
    ("NPUIou", PAIRS, dict(mode=2), [f32([[0.500250, 0.000333]])]),
    ("NPUIou", PAIRS, dict(mode=1), [f32([[0.500250, 0.000500]])]),
]
# fmt: on
each_example = pytest.mark.parametrize(
    ("op", "inputs", "attributes", "expected"), EXAMPLES, ids=[row[0] for row in EXAMPLES]
)


@each_example
def test_example(op, inputs, attributes, expected):
    agrees(op, inputs, expected, **attributes)
    agrees(op, [Const(x) for x in inputs], expected, **attributes)
    agrees(op, inputs, expected[:1], **attributes)


@each_example
def test_keys(op, inputs, attributes, expected):
    def at(opset):
        return run(*one_node(op, inputs, len(expected), opset, **attributes))

    first = 11 if op.startswith("NPU") else FIRST_OPSET.get(op, 8)
    with pytest.raises(graft.Error, match=f"no plugin for ai.onnx::.*::{op}"):
        at(first if op == "NPUGeluV2" else first - 1)
    if op != "NPUGeluV2":
        assert_close([at(opset) for opset in (first, 18, 23)], [expected] * 3)


@each_example
def test_unknown_ranks_and_a_compiled_file(op, inputs, attributes, expected, tmp_path):
    model, feed = build(op, inputs, len(expected), **attributes)
    for value in model.graph.input:
        value.type.tensor_type.ClearField("shape")
    check(model, feed, expected)
    call("compile", save(tmp_path, model), "-o", tmp_path / "model.graft")
    assert_close(run(tmp_path / "model.graft", feed), expected)


# ---- Moving elements ----


def test_slice():
    rng = np.random.default_rng(0)
    for _ in range(20):
        x = rng.integers(0, 99, rng.integers(1, 6, rng.integers(1, 5))).astype(np.int16)
        starts = [int(rng.integers(0, n + 1)) for n in x.shape]
        sizes = [int(rng.integers(-1, n - i + 1)) for n, i in zip(x.shape, starts, strict=True)]
        box = [slice(i, None if n < 0 else i + n) for i, n in zip(starts, sizes, strict=True)]
        agrees("NPUSlice", [x], x[tuple(box)], offsetss=starts, sizes=sizes)


def subscript(begins, ends, strides, **masks):
    for i, (begin, end, stride) in enumerate(zip(begins, ends, strides, strict=True)):
        bit = {name.removesuffix("_mask"): mask >> i & 1 for name, mask in masks.items()}
        if bit["ellipsis"] or bit["new_axis"]:
            yield ... if bit["ellipsis"] else None
        elif bit["shrink_axis"]:
            yield begin
        else:
            yield slice(None if bit["begin"] else begin, None if bit["end"] else end, stride)


def test_indexing():
    rng = np.random.default_rng(0)
    for _ in range(150):
        x, n = randn(*rng.integers(1, 7, rng.integers(1, 5))), int(rng.integers(1, 5))
        lists = {name: rng.integers(-7, 8, n).tolist() for name in ("begins", "ends")}
        lists["strides"] = rng.choice([1, 1, 2, -1, -3, 2**62, -(2**63)], n).tolist()
        masks = {
            f"{name}_mask": int((rng.random(n) < odds) @ 2 ** np.arange(n))
            for name, odds in [
                ("begin", 0.5),
                ("end", 0.5),
                ("new_axis", 0.2),
                ("shrink_axis", 0.2),
            ]
        } | {"ellipsis_mask": 1 << int(rng.integers(0, 2 * n))}
        try:
            expected = np.asarray(x[tuple(subscript(**lists, **masks))])
        except IndexError:
            with pytest.raises(graft.Error, match=r"too many|out of range"):
                run(*build("NPUIndexing", [x], **lists, **masks))
        else:
            agrees("NPUIndexing", [x], expected, 0, **lists, **masks)


@pytest.mark.parametrize("spelling", ["num_classes", "num_classses"])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_one_hot(spelling, axis):
    x = np.random.default_rng(0).integers(-3, 7, (4, 6))
    expected = np.moveaxis(f32(x[..., None] == np.arange(5)), -1, axis)
    agrees("NPUOneHot", [x], expected, depth=5, **{spelling: axis})


@pytest.mark.parametrize(("dtype", "code"), [(np.float32, 0), (np.float16, 1)])
@pytest.mark.parametrize(("n", "size"), [(1, 1), (45, 3), (1000, 5), (0, 2)])
def test_sign_bits(dtype, code, n, size):
    x = randn(n).round().astype(dtype)  # with zeros of both signs
    packed = np.packbits(x >= 0, bitorder="little")
    agrees("NPUSignBitsPack", [x], packed.reshape(size, packed.size // size), size=size)
    signs = np.unpackbits(packed, bitorder="little").astype(dtype) * 2 - 1
    agrees("NPUSignBitsUnpack", [packed], signs.reshape(4, packed.size * 2), size=4, dtype=code)


def test_triu():
    for x in (randn(2, 3, 5, 4), randn(3, 7) > 0):
        agrees("Triu", [x], np.triu(x))


# ---- Layers ----


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def gelu(x, approximate):
    if approximate:
        return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2)))


@each_float
def test_activations(dtype):
    x = (3 * randn(5, 67)).astype(dtype)
    (v,) = wide(x)
    agrees_rounded("NPUFastGelu", [x], [v * sigmoid(1.702 * v)])
    agrees_rounded("NPUMish", [x], [v * np.tanh(np.log1p(np.exp(v)))])
    agrees_rounded("NPUGeluV2", [x], [gelu(v, False)])
    agrees_rounded("NPUGeluV2", [x], [gelu(v, True)], approximate="tanh")


@each_float
@pytest.mark.parametrize(("dim", "approximate", "left"), [(-1, 0, 0), (0, 1, 1), (-2, 0, 1)])
def test_geglu(dtype, dim, approximate, left):
    x = randn(4, 6, 38, dtype=dtype)
    a, b = np.split(*wide(x), 2, dim)[:: -1 if left else 1]
    expected = [a * gelu(b, approximate), gelu(b, approximate)]
    agrees_rounded("NPUGeGlu", [x], expected, dim=dim, approximate=approximate, activate_left=left)


@each_float
@pytest.mark.parametrize(
    ("shape", "table"),
    [
        ((2, 3, 50, 64), (1, 1, 50, 64)),
        ((2, 5, 3, 6), (5, 1, 6)),
        ((7, 2), (2,)),
        ((3, 70), (3, 1)),
    ],
)
def test_rotary(dtype, shape, table):
    inputs = [randn(*s, dtype=dtype, seed=i) for i, s in enumerate([shape, table, table])]
    x, r1, r2 = wide(*inputs)
    first, second = np.split(x, 2, -1)
    agrees_rounded("NPURotaryMul", inputs, [x * r1 + np.concatenate([-second, first], -1) * r2])


def test_rotary_in_place_when_its_input_is_a_table_too():
    x = randn(300, 70)
    nodes = [node("Neg", "x", "t"), node("NPURotaryMul", "t t t", "y", domain="npu")]
    turned = np.concatenate([-x[:, 35:], x[:, :35]], 1)
    check(make_model(nodes, {"x": x}), {"x": x}, x * x + turned * x, threads=2)


@each_float
@pytest.mark.parametrize("axes", [1, 2, 3])
def test_rms_norms(dtype, axes):
    x1, x2 = (randn(3, 5, 37, dtype=dtype, seed=seed) for seed in (1, 2))
    gamma = randn(*x1.shape[-axes:], dtype=dtype)

    def normalize(x):
        rstd = ((x * x).mean(tuple(range(-axes, 0)), keepdims=True) + 0.25) ** -0.5
        return [x * rstd * wide(gamma)[0], f32(rstd)]

    agrees_rounded("NPURmsNorm", [x1, Const(gamma)], normalize(*wide(x1)), epsilon=0.25)
    total = sum(wide(x1, x2))
    agrees_rounded("NPUAddRmsNorm", [x1, x2, gamma], [*normalize(total), total], epsilon=0.25)


def test_the_default_epsilon():
    zeros = np.zeros(4, np.float32)
    agrees("NPURmsNorm", [zeros, zeros], [zeros, f32([1000])])


@each_float
@pytest.mark.parametrize("shape", [(2, 12, 5, 7), (3, 12), (1, 12, 2, 3, 2)])
@pytest.mark.parametrize("given", [(), (0,), (1,), (0, 1)])
def test_group_norm_silu(dtype, shape, given):
    x = randn(*shape, dtype=dtype)
    inputs = [randn(12, dtype=dtype, seed=i) if i in given else None for i in (0, 1)]
    gamma, beta = (
        fallback if v is None else wide(v)[0].reshape(12, *[1] * (x.ndim - 2))
        for v, fallback in zip(inputs, (1, 0), strict=True)
    )
    groups = wide(x)[0].reshape(len(x), 3, -1)
    mean, rstd = groups.mean(2), (groups.var(2) + 0.125) ** -0.5
    t = ((groups - mean[..., None]) * rstd[..., None]).reshape(shape) * gamma + beta
    expected = [t * sigmoid(t), mean, rstd]
    agrees_rounded("NPUGroupNormSilu", [x, *inputs], expected, num_groups=3, eps=0.125)


@each_float
def test_dynamic_quant(dtype):
    x, smooth = randn(2, 4, 45, dtype=dtype), randn(3, 45, dtype=dtype)

    def quantized(factor):
        v = f32(x) * f32(factor)
        scale = abs(v).max(-1) * f32(1 / 127)
        return [np.int8(np.rint(v / scale[..., None])), scale]

    nothing = Const(f32([]))
    agrees("NPUDynamicQuant", [x, nothing, nothing], quantized(1), 0)
    agrees("NPUDynamicQuant", [x, smooth[0], Const(i32([]))], quantized(smooth[0]), 0)
    by_row = smooth[[0, 0, 0, 2, 2, 2, 2, 2]].reshape(x.shape)
    agrees("NPUDynamicQuant", [x, smooth, i32([3, 3, 8])], quantized(by_row), 0)


@each_float
def test_batch_matmul(dtype):
    inputs = [randn(2, 1, 5, 33, dtype=dtype), randn(3, 33, 7, dtype=dtype)]
    agrees_rounded("BatchMatMul", inputs, [np.matmul(*wide(*inputs))])


# ---- Images and boxes ----


@each_float
@pytest.mark.parametrize(
    ("shape", "size"),
    [((2, 5, 7, 9), (3, 4)), ((3, 4, 3), (5, 7)), ((2, 8, 6, 8), (3, 2)), ((1, 9, 5, 3), (1, 1))],
)
def test_adaptive_pools(dtype, shape, size):
    x = (2 * randn(*shape)).round().astype(dtype)  # with ties
    (height, width), (v,) = shape[-2:], wide(x)
    mean, most = np.empty((2, *shape[:-2], *size))
    argmax = np.empty(mean.shape, np.int32)
    for i, j in np.ndindex(*size):
        rows = np.arange(i * height // size[0], math.ceil((i + 1) * height / size[0]))
        columns = np.arange(j * width // size[1], math.ceil((j + 1) * width / size[1]))
        places = (rows[:, None] * width + columns).ravel()
        window = v.reshape(*shape[:-2], -1)[..., places]
        mean[..., i, j], most[..., i, j] = window.mean(-1), window.max(-1)
        argmax[..., i, j] = places[window.argmax(-1)]
    agrees_rounded("AdaptiveAvgPool2d", [x], [mean], output_size=size)
    agrees_rounded("AdaptiveMaxPool2d", [x], [most], output_size=size)
    agrees_rounded("AdaptiveMaxPool2d", [x], [most, argmax], output_size=size)


def test_argmax_is_int64_where_the_model_says_so():
    model, feed = build("AdaptiveMaxPool2d", [IMAGE], 2, output_size=[1, 1])
    model.graph.output[1].CopyFrom(helper.make_tensor_value_info("y1", TensorProto.INT64, None))
    check(model, feed, [f32([[[9]]]), np.int64([[[1]]])])


@each_float
@pytest.mark.parametrize(
    ("attributes", "pads"),
    [
        (dict(strides=[1, 1, 2, 1], dilations=[1, 1, 1, 2], pads=[1, 0, 2, 3]), [1, 2, 0, 3]),
        (dict(strides=[2], dilations=[2], pads=[0], data_format="NHWC"), [1, 0, 1, 0]),
    ],
)
def test_deformable_offsets_then_conv_is_deform_conv(dtype, attributes, pads):
    steps = {name: (attributes[name] * 2)[-2:] for name in ("strides", "dilations")}
    x, w = randn(2, 4, 6, 7, dtype=dtype), randn(3, 4, 2, 3)
    size = run(*one_node("Conv", [f32(x), w], pads=pads, **steps))[0].shape[2:]
    offsets = randn(2, 3 * 2 * 6, *size, dtype=dtype)
    dx, dy, mask = np.split(f32(offsets), 3, 1)
    shifts = np.stack([dy, dx], 2).reshape(2, -1, *size)
    inputs = [f32(x), w, shifts, f32([0, 0, 0]), mask]
    expected = run_reference(*one_node("DeformConv", inputs, pads=pads, offset_group=2, **steps))
    nodes = [
        node("DeformableOffsets", "x o", "p", ksize=[2, 3], deformable_groups=2, **attributes),
        node("Cast", "p", "q", to=TensorProto.FLOAT),
        node("Conv", "q w", "y", strides=[2, 3]),
    ]
    feed = {"x": x, "o": offsets}
    check(make_model(nodes, feed, constants={"w": w}), feed, expected, TOLERANCE[dtype], threads=2)


@pytest.mark.parametrize("background", [np.uint8, np.float32])
def test_blend(background):
    face, weight, mask = np.random.default_rng(0).random((3, 9, 11, 3), np.float32)
    face[0] = weight[0] = 0
    image = (abs(randn(9, 11, 3)) * 50).astype(background)
    expected = mask * face / (weight + f32(1e-12)) + (1 - mask) * image
    agrees("BlendFaceBgPartTwo", [face, weight, mask, image], expected)


def random_boxes(rng, *shape, dtype):
    corner = rng.integers(0, 12, (*shape, 2))
    return np.concatenate([corner, corner + rng.integers(0, 9, (*shape, 2))], -1).astype(dtype)


def area(low, high, margin=0):
    return np.maximum(high - low + margin, 0).prod(-1)


def shared_area(a, b, margin=0):
    return area(np.maximum(a[..., :2], b[..., :2]), np.minimum(a[..., 2:], b[..., 2:]), margin)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(("n", "m"), [(37, 5), (1, 4), (0, 3)])
def test_iou(dtype, n, m):
    inputs = [random_boxes(np.random.default_rng(k), k, dtype=dtype) for k in (n, m)]
    a, b = wide(inputs[0], inputs[1][:, None])
    shared, truth = shared_area(a, b, 0.01), shared_area(b, b, 0.01)
    agrees_rounded("NPUIou", inputs, [shared / (shared_area(a, a, 0.01) + truth - shared)])
    agrees_rounded("NPUIou", inputs, [shared / truth], mode=1)


def detect(boxes, scores, limits):
    """One image's detections as (-score, class, index), best first."""
    found = []
    for c in range(scores.shape[1]):
        own, kept = boxes[:, c % boxes.shape[1]], []
        sizes = shared_area(own, own)
        for i in np.argsort(-scores[:, c], kind="stable"):
            if scores[i, c] <= limits["score_threshold"] or sizes[i] == 0:
                continue
            shared = shared_area(own[kept], own[i])
            if all(shared / (sizes[kept] + sizes[i] - shared) <= limits["iou_threshold"]):
                kept.append(i)
        found += [(-scores[i, c], c, i) for i in kept[: limits["max_size_per_class"]]]
    return sorted(found)[: limits["max_total_size"]]


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(("sets", "clips", "counts"), [(1, 0, 0), (3, 1, 1), (3, 0, 1), (1, 1, 0)])
def test_multi_class_nms(dtype, sets, clips, counts):
    rng = np.random.default_rng(sets)
    boxes = random_boxes(rng, 3, 60, sets, dtype=dtype)
    scores = (rng.integers(0, 16, (3, 60, 3)) / 16).astype(dtype)
    window = np.array([[2, 1, 14, 15], [0, 0, 9, 20], [3, 3, 20, 20]], dtype) if clips else None
    valid = i32([60, 0, 7]) if counts else None
    limits = dict(
        score_threshold=0.25, iou_threshold=0.25, max_size_per_class=11, max_total_size=30
    )
    expected = [np.zeros(s) for s in [(3, 30, 4), (3, 30), (3, 30)]] + [i32([0] * 3)]
    for n, (b, s) in enumerate(zip(*wide(boxes, scores), strict=True)):
        if clips:
            b[..., :2] = np.maximum(b[..., :2], window[n, :2])
            b[..., 2:] = np.minimum(b[..., 2:], window[n, 2:])
        for k, (score, c, i) in enumerate(detect(b, s[: valid[n] if counts else None], limits)):
            for output, value in zip(expected, [b[i, c % sets], -score, c], strict=False):
                output[n, k] = value
            expected[3][n] += 1
    agrees_rounded("BatchMultiClassNMS", [boxes, scores, window, valid], expected, **limits)


# ---- The fast kernels serve them ----


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "kernel"),
    [
        ("NPURmsNorm", [randn(4, 64), Const(randn(64))], {}, "layer_norm"),
        ("NPUAddRmsNorm", [randn(4, 64), randn(4, 64), Const(randn(64))], {}, "layer_norm"),
        ("NPUGroupNormSilu", [randn(1, 16, 8, 8)], {"group": 4}, "group_norm"),
        ("NPUFastGelu", [randn(64)], {}, "activation"),
        ("NPUGeGlu", [randn(4, 64)], {}, "chain"),
        ("NPURotaryMul", [randn(4, 64)] * 3, {}, "rotary_f32"),
        ("NPUDynamicQuant", [randn(4, 64)], {}, "dynamic_quant"),
        ("AdaptiveAvgPool2d", [randn(1, 16, 7, 7)], {"output_size": [1, 1]}, "average_pool"),
        ("AdaptiveMaxPool2d", [randn(1, 16, 8, 8)], {"output_size": [2, 4]}, "max_pool"),
    ],
)
def test_kernels(op, inputs, attributes, kernel):
    steps = plan_steps(build(op, inputs, **attributes)[0])
    (step,) = (s for s in steps if s["type"] not in ("Transpose", "Split"))
    assert kernel in step["kernel"]


def test_attention_of_batch_matmuls_is_recognised():
    nodes = [
        node("Transpose", "k", "kt", perm=[0, 1, 3, 2]),
        node("BatchMatMul", "q kt", "s"),
        node("Softmax", "s", "p", axis=-1),
        node("BatchMatMul", "p v", "y"),
    ]
    feed = {name: randn(1, 2, 9, 16) for name in "qkv"}
    model = make_model(nodes, feed, shapes=dict.fromkeys(feed, ("batch", 2, "tokens", 16)))
    assert node_types(model) == ["Attention"]


# ---- Errors ----

ROWS = np.float16([[1, 2], [0, 0]])
WHOLE = dict(begins=[0], ends=[1], strides=[1])
# fmt: off
FAULTS = [
    ("NPUSlice", [GRID], dict(offsetss=[1, 1], sizes=[3, 1]), "size 3 are out of range for axis 0"),
    ("NPUSlice", [GRID], dict(offsetss=[0, -1], sizes=[1, 1]), "out of range for axis 1"),
    ("NPUSlice", [GRID], dict(offsets=[0, 0], sizes=[1, 1]), "'offsetss' has 0 values"),
    ("NPUIndexing", [GRID], WHOLE | dict(strides=[0]), "stride 0 is 0"),
    ("NPUIndexing", [GRID], WHOLE | dict(ends=[1, 1]), "different lengths"),
    ("NPUIndexing", [GRID], WHOLE | dict(ellipsis_mask=3), "more than one bit"),
    ("NPUOneHot", [i32([0])], {}, "'depth' is required"),
    ("NPUOneHot", [i32([0])], dict(depth=2, on_value=1.5), "'on_value' is not an int"),
    ("NPURotaryMul", [THREE] * 3, {}, "not even"),
    ("NPURotaryMul", [GRID[0], GRID, GRID], {}, "does not broadcast"),
    ("NPURotaryMul", [GRID, GRID, GRID[0]], {}, "'r2' has shape"),
    ("NPURotaryMul", [GRID] * 3, dict(rotary_mode="quarter"), "rotary_mode.*quarter"),
    ("NPUSignBitsPack", [randn(17)], dict(size=2), "does not divide"),
    ("NPUSignBitsPack", [randn(8)], dict(size=0), "not 1 or more"),
    ("NPUSignBitsUnpack", [BITS], dict(size=1, dtype=6), "'dtype' is 6"),
    ("NPUSignBitsUnpack", [BITS], dict(size=1), "'dtype' is required"),
    ("DeformableOffsets", DEFORMED, WINDOW | dict(modulated=0), "modulated=0"),
    ("DeformableOffsets", DEFORMED, WINDOW | dict(pads=[0]), "'offsets' has shape"),
    ("DeformableOffsets", DEFORMED, WINDOW | dict(strides=[1, 1]), "not 1 or 4"),
    ("DeformableOffsets", DEFORMED, WINDOW | dict(deformable_groups=2), "does not divide"),
    ("BlendFaceBgPartTwo", [IMAGE] * 3 + [IMAGE[:, :1]], {}, "'bg_img' has shape"),
    ("BlendFaceBgPartTwo", [IMAGE] * 3, {}, "'bg_img' is missing"),
    ("NPUMish", [i32([1])], {}, "'x' cannot be int32"),
    ("NPUGeluV2", [THREE], dict(approximate="sigmoid"), "approximate"),
    ("NPUGeGlu", [THREE], {}, "does not divide into 2"),
    ("NPUGeGlu", [GRID], dict(approximate=2), "'approximate' is 2"),
    ("NPURmsNorm", [GRID, GRID[:1]], {}, "not that of the last axes of 'x'"),
    ("NPURmsNorm", [GRID, np.float16(GRID[0])], {}, "'gamma' is float16, but 'x' is float32"),
    ("NPUAddRmsNorm", [GRID, GRID[0], GRID[0]], {}, "'x2' has shape"),
    ("NPUAddRmsNorm", [GRID, GRID], {}, "'gamma' is missing"),
    ("NPUGroupNormSilu", [IMAGE], {}, "'group' or 'num_groups' is required"),
    ("NPUGroupNormSilu", [IMAGE], dict(group=2), "do not divide into 2 groups"),
    ("NPUDynamicQuant", [ROWS], {}, "row 1 is all zero"),
    ("NPUDynamicQuant", [ROWS + np.float16("nan")], {}, "row 0 holds NaN"),
    ("NPUDynamicQuant", [ROWS], dict(dst_type=3), "dst_type 3"),
    ("NPUDynamicQuant", [ROWS[0]], {}, "rank 1"),
    ("NPUDynamicQuant", [ROWS, ROWS], {}, "'smooth_scales' has shape"),
    ("NPUDynamicQuant", [ROWS, ROWS, i32([0, 1])], {}, "ends at 1, but x has 2 rows"),
    ("AdaptiveAvgPool2d", [IMAGE], dict(output_size=[2]), "not 2"),
    ("BatchMatMul", [GRID, GRID[0]], {}, "'x2' has rank 1, not 2 or more"),
    ("BatchMultiClassNMS", DETECTIONS, LIMITS | dict(max_total_size=1001), "between 1 and 1000"),
    ("BatchMultiClassNMS", DETECTIONS, LIMITS | dict(iou_threshold=1.5), "between 0 and 1"),
    ("BatchMultiClassNMS", DETECTIONS, {}, "'score_threshold' is required"),
    ("BatchMultiClassNMS", [randn(1, 3, 3, 4), DETECTIONS[1]], LIMITS, "'boxes' has shape"),
    ("NPUIou", [GRID, randn(2, 8)], {}, "last dimension is not 4"),
    ("Corr", [IMAGE, IMAGE], {}, "Corr is refused.*no formula"),
    ("RepeatWithPad", [GRID] * 3, {}, "RepeatWithPad is refused.*padded or cut"),
    ("NPUDtypeCast", [GRID], {}, "NPUDtypeCast is refused.*target type"),
    ("ResizeBicubic", [GRID], dict(opset=17), "ResizeBicubic is refused.*no definition"),
    *((op, [GRID], dict(opset=17), f"{op} is refused.*formula") for op in
      ("SwinAttentionFFN", "SwinAttentionScore", "SwinTransformerLnQKV", "LSTMP")),
    ("addcmul", [GRID] * 3, dict(value=0.5), "no plugin"),
]
# fmt: on


@pytest.mark.parametrize(("op", "inputs", "attributes", "message"), FAULTS)
def test_fault(op, inputs, attributes, message):
    for dynamic in (False, True):
        with pytest.raises(graft.Error, match=rf"node 'it' \({op}\): .*{message}"):
            run(*build(op, inputs, name="it", dynamic=dynamic, **attributes))


def test_a_check_that_needs_the_shapes_of_a_run_is_made_then():
    loaded = load(build("NPURmsNorm", [GRID, GRID[0]], dynamic=True)[0])
    assert loaded.run({"x0": GRID, "x1": GRID[0]})[0].shape == GRID.shape
    with pytest.raises(graft.Error, match="'gamma' has shape"):
        loaded.run({"x0": GRID, "x1": GRID[0, :1]})


def test_check_gives_the_reason_of_a_refusal(tmp_path):
    report = call_json("check", save(tmp_path, build("Corr", [IMAGE, IMAGE])[0]), status=1)
    assert "no formula" in report["obstacles"][0]["message"]
