"""Windows over images of a few channels, and others with the channels first."""

import numpy as np
import pytest

from support import Const, check, make_model, node, one_node, plan_steps, randn, run

WINDOWS = [
    ((37, 53), {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1]}),
    ((40, 70), {"kernel_shape": [2, 2], "strides": [2, 2]}),
    ((90, 2300), {"kernel_shape": [3, 5], "strides": [3, 2], "pads": [2, 0, 1, 4]}),
    ((21, 99), {"kernel_shape": [2, 4], "strides": [1, 3], "dilations": [3, 2], "pads": [1] * 4}),
    ((6, 9, 40), {"kernel_shape": [3, 2, 4], "strides": [2, 1, 2], "pads": [1, 0, 1, 2, 1, 0]}),
    ((5, 9), {"kernel_shape": [5, 9]}),
    ((5000,), {"kernel_shape": [255], "pads": [100, 7]}),
]


def spoiled(*shape):
    x = randn(*shape)
    x.flat[[5, x.size // 3, x.size // 2]] = np.nan, np.inf, -np.inf
    return x


def taps(x, fill, kernel_shape, strides=None, dilations=None, pads=None):
    """The inputs under each output, along a new last axis."""
    rank = len(kernel_shape)
    strides, dilations, pads = (
        strides or [1] * rank,
        dilations or [1] * rank,
        pads or [0] * 2 * rank,
    )
    margins = [(0, 0), (0, 0), *zip(pads[:rank], pads[rank:], strict=True)]
    padded = np.pad(x.astype(np.float64), margins, constant_values=fill)
    reach = [(k - 1) * d + 1 for k, d in zip(kernel_shape, dilations, strict=True)]
    view = np.lib.stride_tricks.sliding_window_view(padded, reach, range(2, 2 + rank))
    view = view[(..., *(slice(None, None, step) for step in [*strides, *dilations]))]
    return view.reshape(*view.shape[: 2 + rank], -1)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize(("size", "window"), WINDOWS, ids=str)
def test_pools(size, window):
    x = spoiled(2, 3, *size)
    greatest = taps(x, -np.inf, **window).max(-1).astype(np.float32)
    check(*one_node("MaxPool", [x], **window), greatest, 0, threads=2)
    for counts_padding in 0, 1:
        mean = taps(x, 0, **window).sum(-1) / taps(np.ones_like(x), counts_padding, **window).sum(
            -1
        )
        model, feed = one_node("AveragePool", [x], count_include_pad=counts_padding, **window)
        check(model, feed, mean.astype(np.float32))


@pytest.mark.parametrize(
    ("channels", "filters", "groups"), [(1, 1, 1), (3, 3, 3), (2, 4, 2), (3, 2, 1), (18, 1, 1)]
)
@pytest.mark.parametrize(("size", "window"), WINDOWS, ids=str)
def test_filters(size, window, channels, filters, groups):
    x, bias = spoiled(2, channels, *size), randn(filters)
    w = randn(filters, channels // groups, *window["kernel_shape"])
    under = taps(x, 0, **window)
    under = under.reshape(2, groups, channels // groups, -1, under.shape[-1])
    y = np.einsum(
        "ngcpt,gfct->ngfp", under, w.reshape(groups, filters // groups, *w.shape[1:2], -1)
    )
    y = y.reshape(2, filters, -1) + bias[:, None]
    model, feed = one_node("Conv", [x, Const(w), Const(bias)], group=groups, **window)
    shape = taps(x, 0, **window).shape[2:-1]
    check(model, feed, y.reshape(2, filters, *shape).astype(np.float32), threads=2)
    assert (
        "conv_few_filters_f32" in [step["kernel"] for step in plan_steps(model)] or shape[-1] == 1
    )


def test_a_few_channels_that_are_last():
    nodes = [
        node("Conv", "x w", "a", pads=[1] * 4),
        node("Tanh", "a", "b"),
        node("MaxPool", "b", "c", kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1),
        node("Conv", "c w", "d", strides=[1, 2]),
        node("AveragePool", "d", "e", kernel_shape=[2, 2], pads=[1] * 4),
        node("Conv", "e w", "f"),
        node("GlobalMaxPool", "f", "y"),
    ]
    feed = {"x": randn(2, 3, 50, 120)}
    check(make_model(nodes, feed, "f y", {"w": randn(3, 3, 3, 3)}), feed, threads=2)


@pytest.mark.parametrize("shape", [(2, 70, 7, 7), (1, 2, 90, 90), (3, 40, 2)])
def test_global_pools(shape):
    x, axes = spoiled(*shape), tuple(range(2, len(shape)))
    check(*one_node("GlobalMaxPool", [x]), x.max(axes, keepdims=True), 0)
    check(*one_node("GlobalAveragePool", [x]), x.mean(axes, keepdims=True))


@pytest.mark.parametrize(("size", "window"), WINDOWS, ids=str)
def test_col2im(size, window):
    blocks = taps(np.zeros((1, 1, *size)), 0, **window)
    x = spoiled(2, 2 * blocks.shape[-1], blocks[..., 0].size)
    places = taps(np.arange(np.prod(size)).reshape(1, 1, *size), -1, **window).astype(int)
    places = places.reshape(-1, places.shape[-1]).T.ravel() + 1
    y = np.float32([np.bincount(places, row, np.prod(size) + 1)[1:] for row in x.reshape(4, -1)])
    rest = {name: value for name, value in window.items() if name != "kernel_shape"}
    model, feed = one_node("Col2Im", [x, Const(size), Const(window["kernel_shape"])], **rest)
    check(model, feed, y.reshape(2, 2, *size), threads=2)


@pytest.mark.parametrize("groups", [2, 6])
def test_normalising_groups_of_planes(groups):
    x, scale, bias = spoiled(5, 6, 9, 31) + 100, randn(6), randn(6, seed=1)
    model, feed = one_node("GroupNormalization", [x, Const(scale), Const(bias)], num_groups=groups)
    check(model, feed, run(model, feed, optimize=0), threads=2)
    assert [step["kernel"] for step in plan_steps(model)] == ["group_norm_f32"]


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resizing_pixels(mode, dtype):
    x = np.abs(randn(2, 16, 32, 3) * 4).round().astype(dtype) * 16
    model, feed = one_node("Resize", [x, None, None, Const([2, 8, 64, 3])], mode=mode)
    check(model, feed, run(model, feed, optimize=0))
