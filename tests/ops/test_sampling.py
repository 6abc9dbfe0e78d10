"""Resize, GridSample, the detectors' operators, Col2Im and DeformConv, against the oracles."""

import itertools

import numpy as np
import pytest

from support import Const, check, isas, load, one_node, randn, run, run_reference

TRANSFORMS = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


def floats(*values):
    return np.array(values, np.float32)


@pytest.mark.parametrize("seed", range(45))
def test_resize_with_random_attributes(seed):
    rng = np.random.default_rng(seed)
    x = randn(2, 3, *rng.integers(3, 40, 2))
    mode = ["nearest", "linear", "cubic"][seed % 3]
    scales = floats(1, 1, *rng.choice([0.5, 0.7, 1.3, 2, 3], 2))
    sizes = np.array([2, 3, *rng.integers(2, 70, 2)])
    target = [Const(scales)] if seed % 2 else [None, Const(sizes)]
    attributes = {"mode": mode, "coordinate_transformation_mode": TRANSFORMS[seed % 5]}
    attributes |= {
        "nearest_mode": ROUNDINGS[rng.integers(4)],
        "exclude_outside": int(mode == "cubic" and seed > 20),
    }
    check(*one_node("Resize", [x, None, *target], **attributes), tolerance=3e-5)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("axes", [[0], [1, 2], [3, 0], [1, 2, 3]])
def test_resize_of_any_axes(mode, axes):
    sizes = np.array([7, 2, 9][: len(axes)])
    model, feed = one_node(
        "Resize",
        [randn(2, 5, 4, 3), None, None, sizes],
        mode=mode,
        axes=axes,
        antialias=int(mode != "nearest"),
    )
    check(model, feed, run_reference(model, feed))


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize("scales", [(1, 1, 2, 2), (1, 2, 2, 1)])
def test_resize_on_threads(mode, scales):
    inputs = [randn(2, 33, 35, 37), None, Const(floats(*scales))]
    check(*one_node("Resize", inputs, mode=mode, dynamic=True), threads=2)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_resize_before_opset_11(mode):
    check(*one_node("Resize", [randn(1, 2, 9, 10), floats(1, 1, 0.6, 2.5)], opset=10, mode=mode))


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("align", [0, 1])
def test_grid_sample(mode, padding, align):
    grid = randn(2, 19, 17, 2)
    model, feed = one_node(
        "GridSample",
        [randn(2, 5, 6, 7), grid],
        mode=mode,
        padding_mode=padding,
        align_corners=align,
    )
    check(model, feed, threads=2)


def test_grid_sample_of_a_volume():
    check(*one_node("GridSample", [randn(2, 5, 4, 6, 7), randn(2, 3, 4, 5, 3)]))


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("ratio", [0, 1, 3])
@pytest.mark.parametrize("opset", [10, 16])
def test_roi_align(mode, ratio, opset):
    corners = np.sort(randn(30, 2, 2) * 20 + 15, axis=1).reshape(30, 4)
    inputs = [randn(2, 5, 13, 17), corners, np.arange(30) % 2]
    attributes = {"output_height": 3, "output_width": 4, "spatial_scale": 0.5}
    check(
        *one_node("RoiAlign", inputs, opset=opset, mode=mode, sampling_ratio=ratio, **attributes),
        threads=2,
    )


def test_max_roi_pool():
    x = randn(2, 3, 8, 12)
    model, feed = one_node(
        "MaxRoiPool", [x, floats([1, 4, 2, 21, 14])], pooled_shape=[2, 3], spatial_scale=0.5
    )
    rows, columns = [(1, 5), (4, 8)], [(2, 6), (5, 9), (8, 12)]
    bins = [[x[1, :, a:b, c:d].max((1, 2)) for c, d in columns] for a, b in rows]
    check(model, feed, np.array(bins).transpose(2, 0, 1)[None])


@pytest.mark.parametrize("centred", [0, 1])
@pytest.mark.parametrize("limit", [0, 5, 2**63 - 1])
def test_non_max_suppression(centred, limit):
    boxes, scores = abs(randn(2, 700, 4)), randn(2, 9, 700).round(1)
    inputs = [boxes, scores, np.array([limit]), floats(0.3), floats(-0.5)]
    check(*one_node("NonMaxSuppression", inputs, center_point_box=centred), threads=2)


@pytest.mark.parametrize("wild", [0, np.nan, np.inf, 1e30])
def test_suppression_of_many_boxes_whose_classes_are_set_apart(wild):
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, 100, (3000, 2)) + 150 * rng.integers(9, size=(3000, 1))
    boxes = np.float32(np.hstack([corners, corners + rng.uniform(1, 49, (3000, 2))]))
    boxes[::500, ::2] = wild
    scores = rng.permutation(3000).astype(np.float32)
    kept = []
    with np.errstate(invalid="ignore"):
        areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
        for i in np.argsort(-scores):
            low, high = np.maximum(boxes[kept], boxes[i]), np.minimum(boxes[kept], boxes[i])
            shared = (high[:, 2:] - low[:, :2]).clip(0).prod(1)
            if not (shared / (areas[kept] + areas[i] - shared) > 0.3).any():
                kept.append(i)
    inputs = [boxes[None], scores[None, None], np.array([3000]), floats(0.3)]
    check(*one_node("NonMaxSuppression", inputs), np.array([[0, 0, i] for i in kept]))


def test_col2im():
    inputs = [randn(2, 12, 15), np.array([7, 6]), np.array([2, 3])]
    check(*one_node("Col2Im", inputs, strides=[2, 1], pads=[0, 1, 1, 0], dilations=[2, 1]))


def test_deform_conv():
    inputs = [
        randn(2, 4, 7, 6),
        Const(randn(6, 2, 2, 3)),
        randn(2, 24, 4, 6),
        randn(6),
        randn(2, 12, 4, 6),
    ]
    attributes = {"group": 2, "offset_group": 2, "strides": [2, 1], "pads": [1, 1, 1, 1]}
    model, feed = one_node("DeformConv", inputs, dynamic=True, **attributes)
    check(model, feed, run_reference(model, feed))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize("sizes", [(1, 3, 40, 37), (1, 3, 4, 5)])
def test_8_bit_pictures_are_rounded_and_saturate(dtype, mode, sizes):
    limits = np.iinfo(dtype)
    x = np.random.default_rng(0).integers(limits.min, limits.max + 1, (1, 3, 9, 11), dtype)
    rest = [None, None, Const(np.array(sizes))]
    (exact,) = run(*one_node("Resize", [x.astype(np.float64), *rest], mode=mode), optimize=0)
    for isa in isas():
        (y,) = run(*one_node("Resize", [x, *rest], mode=mode), isa=isa)
        assert y.dtype == dtype
        assert np.abs(y - exact.clip(limits.min, limits.max)).max() <= 0.501


@pytest.mark.parametrize("transform", ["half_pixel", "half_pixel_symmetric", "asymmetric"])
@pytest.mark.parametrize("rounding", ["round_prefer_floor", "round_prefer_ceil"])
def test_nearest_resize_breaks_exact_ties(transform, rounding):
    attributes = {"coordinate_transformation_mode": transform, "nearest_mode": rounding}
    model, _ = one_node("Resize", [randn(1), None, None, np.array([1])], dynamic=True, **attributes)
    resize = load(model)
    for old, new in itertools.product(range(1, 49), repeat=2):
        i = np.arange(new)
        at = 2 * i * old + (0 if transform == "asymmetric" else old - new)  # over 2 * new
        nearest = (at + new - (rounding == "round_prefer_floor")) // (2 * new)
        (y,) = resize.run({"x0": np.arange(old, dtype=np.float32), "x3": np.array([new])})
        assert y.tolist() == nearest.clip(0, old - 1).tolist(), (old, new)


def test_nearest_resize_rounds_down_in_float32_as_pytorch_does():
    attributes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    x = np.arange(14, dtype=np.float32)
    for new in range(1, 49):
        check(*one_node("Resize", [x, None, None, Const([new])], **attributes), tolerance=0)
