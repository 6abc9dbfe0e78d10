"""The fast convolutions, pools and normalisations, on sizes that fill no vector or tile."""

import numpy as np
import pytest

from command import call
from support import Const, check, make_model, node, one_node, plan_steps, randn, run

# A group must fit in a vector.
BY_SIXTEEN = "grouped" if "avx512" in call("--isas").stdout else "direct"


def kernels(model):
    return [step["kernel"] for step in plan_steps(model)]


def conv(op, x, w, constant=True, **attributes):
    filters = w[0] if op == "Conv" else w[1] * attributes.get("group", 1)
    weights = Const(randn(*w)) if constant else randn(*w)
    return one_node(op, [randn(*x), weights, Const(randn(filters))], **attributes)


CONVOLUTIONS = [
    ("pointwise", (2, 19, 5, 7), (70, 19, 1, 1), {}),
    ("direct", (2, 19, 9, 7), (21, 19, 1, 1), {"strides": [2, 2]}),
    ("stem", (2, 3, 23, 29), (33, 3, 7, 7), {"strides": [2, 2], "pads": [3, 2, 1, 3]}),
    ("stem", (1, 1, 9, 400), (5, 1, 3, 3), {"auto_pad": "SAME_LOWER"}),
    ("direct", (1, 3, 32, 48), (80, 3, 16, 16), {"strides": [16, 16]}),
    ("direct", (1, 70, 9, 8), (130, 70, 3, 3), {"strides": [2, 1], "pads": [1] * 4}),
    ("direct", (3, 18, 11, 9), (15, 6, 2, 3), {"group": 3, "dilations": [3, 2], "pads": [4] * 4}),
    ("direct", (1, 40, 9, 9), (30, 4, 3, 3), {"group": 10, "strides": [2, 2]}),
    ("direct", (2, 70, 9, 11), (75, 70, 3, 3), {"dilations": [6, 12], "pads": [6, 12] * 2}),
    ("direct", (1, 130, 5, 9), (20, 65, 4, 2), {"group": 2, "strides": [2, 1], "pads": [6, 0] * 2}),
    ("grouped", (2, 44, 9, 13), (44, 4, 3, 3), {"group": 11, "strides": [2, 1], "pads": [1] * 4}),
    ("grouped", (1, 40, 19, 9), (40, 8, 3, 3), {"group": 5, "pads": [1] * 4}),
    (BY_SIXTEEN, (1, 48, 61), (48, 16, 5), {"group": 3, "dilations": [2], "pads": [3, 1]}),
    ("direct", (1, 3, 30, 31), (20, 3, 11, 11), {"strides": [4, 4], "pads": [2] * 4}),
    ("stem", (2, 2, 500), (70, 2, 9), {"dilations": [3], "pads": [40, 1]}),
    ("winograd4", (1, 110, 19, 20), (110, 5, 3, 3), {"group": 22, "pads": [1] * 4}),
    ("winograd4", (1, 120, 19, 20), (100, 24, 3, 3), {"group": 5, "pads": [1] * 4}),
    ("direct", (2, 17, 301), (18, 17, 7), {"dilations": [5], "pads": [15, 15], "strides": [2]}),
    ("winograd_line", (2, 67, 301), (70, 67, 7), {"dilations": [5], "pads": [15, 15]}),
    ("winograd_line", (1, 90, 150), (80, 90, 3), {"pads": [2, 0]}),
    ("winograd_line", (2, 50, 17, 9), (60, 50, 8, 1), {"pads": [3, 0, 4, 0]}),
    ("winograd_line", (1, 50, 9, 23), (60, 50, 1, 13), {"auto_pad": "SAME_UPPER"}),
    ("direct", (1, 5, 5, 6, 7), (9, 5, 3, 2, 3), {"strides": [2, 1, 2], "pads": [1] * 6}),
    ("winograd4", (2, 67, 19, 22), (70, 67, 3, 3), {"pads": [1] * 4}),
    ("winograd4", (1, 48, 37, 30), (45, 48, 3, 3), {"pads": [0, 2, 3, 0]}),
    ("winograd4", (1, 64, 23, 31), (64, 64, 3, 3), {"dilations": [2, 3], "pads": [2] * 4}),
    ("winograd4", (2, 35, 5, 15, 19), (70, 35, 3, 3, 3), {"strides": [2, 1, 1], "pads": [1] * 6}),
    ("winograd4", (1, 33, 27, 30), (60, 33, 5, 7), {"dilations": [2, 1], "pads": [4, 3, 1, 2]}),
    ("winograd4", (1, 20, 47, 54), (60, 20, 5, 6), {"strides": [2, 2], "pads": [2, 0, 1, 3]}),
    ("winograd2", (1, 130, 6, 6), (140, 130, 3, 3), {"pads": [1] * 4}),
    ("winograd", (1, 176, 7, 7), (150, 176, 3, 3), {"pads": [1] * 4}),
    ("winograd", (1, 176, 4, 12), (150, 176, 3, 3), {"pads": [1] * 4}),
    ("depthwise", (1, 5, 9, 20), (5, 1, 3, 3), {"group": 5, "pads": [1] * 4}),
    ("few_filters", (1, 3, 9, 20), (3, 1, 3, 3), {"group": 3, "pads": [1] * 4}),
    ("depthwise", (1, 9, 9, 10), (27, 1, 3, 3), {"group": 9}),
    ("depthwise", (1, 20, 12, 15), (20, 1, 3, 3), {"group": 20, "dilations": [2, 2]}),
    ("depthwise", (2, 33, 400), (33, 1, 31), {"group": 33, "pads": [30, 0], "strides": [3]}),
    ("depthwise", (1, 17, 4, 5, 6), (17, 1, 3, 3, 3), {"group": 17, "pads": [1] * 6}),
    *(
        (
            "depthwise",
            (2, 37, 9, 17),
            (37, 1, k, k),
            {"group": 37, "strides": [s, s], "pads": [k // 2] * 4},
        )
        for k in (3, 5, 7)
        for s in (1, 2)
    ),
]

TRANSPOSED = [
    ("subpixel", (2, 19, 5, 7), (19, 70, 2, 2), {"strides": [2, 2]}),
    ("transposed", (2, 19, 5, 7), (19, 70, 3, 3), {"strides": [2, 2], "pads": [1, 0, 2, 1]}),
    (
        "transposed",
        (1, 4, 3, 4, 5),
        (4, 70, 3, 2, 4),
        {"strides": [2, 1, 3], "pads": [1, 0, 2] * 2},
    ),
    ("subpixel", (1, 7, 9, 8), (7, 3, 4, 4), {"strides": [2, 2], "pads": [3, 1, 0, 4]}),
    (
        "subpixel",
        (1, 8, 6, 5),
        (8, 3, 3, 3),
        {"strides": [2, 2], "pads": [1] * 4, "output_padding": [1, 1]},
    ),
    (
        "transposed",
        (1, 6, 4, 5),
        (6, 5, 2, 3),
        {"strides": [3, 4], "dilations": [2, 2], "group": 2},
    ),
    ("subpixel", (2, 20, 130), (20, 9, 16), {"strides": [8], "pads": [4, 4]}),
    ("subpixel", (1, 18, 40), (18, 1, 20), {"strides": [5]}),
    ("subpixel", (1, 4, 3, 4, 5), (4, 2, 3, 2, 4), {"strides": [2, 1, 3], "pads": [1, 0, 2] * 2}),
    ("depthwise", (2, 21, 5, 9), (21, 1, 4, 6), {"strides": [2, 2], "pads": [1] * 4, "group": 21}),
    ("depthwise", (1, 5, 33), (5, 2, 2), {"strides": [3], "group": 5}),
]


@pytest.mark.parametrize(
    ("op", "method", "x", "w", "attributes"),
    [("Conv", *case) for case in CONVOLUTIONS] + [("ConvTranspose", *case) for case in TRANSPOSED],
)
def test_convolution(op, method, x, w, attributes):
    model, feed = conv(op, x, w, **attributes)
    assert any(kernel.startswith(f"conv_{method}") for kernel in kernels(model))
    check(model, feed, threads=2)


@pytest.mark.parametrize(("op", "method"), [("Conv", "direct"), ("ConvTranspose", "subpixel")])
def test_weights_given_at_run_time_are_packed_then(op, method):
    model, feed = conv(op, (1, 20, 9, 8), (20, 20, 3, 3), constant=False)
    assert f"conv_{method}_f32" in kernels(model)
    check(model, feed)


def test_winograd_can_be_turned_off():
    """Small integers then sum exactly, which its fractions would not."""
    x, w = (np.round(randn(*shape) * 4) for shape in ((1, 64, 20, 20), (64, 64, 3, 3)))
    model, feed = one_node("Conv", [x, Const(w)])
    check(model, feed, tolerance=0, winograd=0)
    assert not np.array_equal(run(model, feed)[0], run(model, feed, winograd=0)[0])


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
@pytest.mark.parametrize(
    ("x", "attributes"),
    [
        ((2, 19, 13, 18), {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}),
        ((1, 70, 9, 10), {"kernel_shape": [3, 2], "strides": [2, 3], "ceil_mode": 1}),
        ((1, 5, 300), {"kernel_shape": [4], "dilations": [2], "pads": [3, 1]}),
        ((1, 1, 20, 45), {"kernel_shape": [5, 5], "pads": [2] * 4}),
        ((1, 2, 20, 45), {"kernel_shape": [2, 2], "strides": [2, 2]}),
        ((1, 17, 5, 6, 7), {"kernel_shape": [2, 3, 2], "auto_pad": "SAME_UPPER"}),
    ],
)
def test_pool(op, x, attributes):
    model, feed = one_node(op, [randn(*x)], **attributes)
    assert any(kernel.endswith("pool_f32") for kernel in kernels(model))
    check(model, feed, threads=2)


def test_average_pool_counts_padding():
    attributes = {"kernel_shape": [3, 3], "pads": [1] * 4, "count_include_pad": 1}
    check(*one_node("AveragePool", [randn(1, 20, 6, 9)], **attributes))


@pytest.mark.parametrize("op", ["InstanceNormalization", "GroupNormalization"])
@pytest.mark.parametrize("offset", [0, 100])
def test_group_norm(op, offset):
    groups = 3 if op == "GroupNormalization" else 21
    x, scale, bias = randn(2, 21, 31, 29) + offset, randn(21, seed=1), randn(21, seed=2)
    attributes = {"num_groups": groups} if op == "GroupNormalization" else {}
    model, feed = one_node(op, [x, Const(scale), Const(bias)], **attributes)
    grouped = x.astype(np.float64).reshape(2, groups, -1)
    normal = (grouped - grouped.mean(2, keepdims=True)) / np.sqrt(
        grouped.var(2, keepdims=True) + 1e-5
    )
    expected = normal.reshape(x.shape) * scale[:, None, None] + bias[:, None, None]
    assert "group_norm_f32" in kernels(model)
    check(model, feed, expected.astype(np.float32), threads=2)


def test_lrn():
    model, feed = one_node("LRN", [randn(2, 37, 5, 3) * 10], size=5, alpha=0.1)
    assert "lrn_f32" in kernels(model)
    check(model, feed, threads=2)


@pytest.mark.parametrize(
    ("kernel", "dilation", "stride"), [(1, 1, 1), (3, 1, 1), (7, 3, 1), (5, 12, 1), (2, 1, 2)]
)
def test_signals_that_stream_through_the_cache(kernel, dilation, stride):
    x, w = randn(2, 32, 13001), randn(32, 32, kernel)
    margin = kernel // 2 * dilation
    nodes = [
        node("Conv", "x w", "c", dilations=[dilation], strides=[stride], pads=[margin, margin]),
        node("Add", "c r", "y"),
    ]
    feed = {"x": x, "r": randn(2, 32, 13001 if stride == 1 else 6501, seed=1)}
    check(make_model(nodes, feed, constants={"w": w}), feed, threads=3)
