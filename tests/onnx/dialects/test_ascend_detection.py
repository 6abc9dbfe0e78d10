"""Ascend's operators for detectors, against numpy or the standard operator that they stand for."""

import numpy as np
import pytest

import graft
from support import Const, check, load, one_node, randn, run, run_ort


def cann(op, inputs, expected, domain="", opset=11, **attributes):
    expected = expected if isinstance(expected, list) else [expected]
    expected = [y.astype(np.float32) if y.dtype == np.float64 else y for y in expected]
    for dynamic in (False, True):
        model = one_node(op, inputs, len(expected), opset, dynamic, domain=domain, **attributes)
        check(*model, expected)


def standard(op, *inputs, **attributes):
    return run_ort(*one_node(op, inputs, opset=20, **attributes))[0]


def roi_align(x, rois, **attributes):
    indices = rois[:, 0].astype(np.int64)
    return standard(
        "RoiAlign", x, rois[:, 1:].copy(), indices, output_height=2, output_width=3, **attributes
    )


X = randn(2, 4, 9, 8)
BINS = {"pooled_height": 2, "pooled_width": 3}


def test_standard_operators_before_their_time():
    grid, theta, size = randn(2, 3, 3, 2), randn(2, 2, 3), np.array([2, 4, 3, 3])
    y = standard("GridSample", X, grid, padding_mode="border")
    cann("GridSample", [X, grid], y, mode="bilinear", padding_mode="border")
    cann(
        "GridSampleV2",
        [X.transpose(0, 2, 3, 1).copy(), grid],
        y,
        padding_mode="border",
        channel_last=1,
    )
    cann(
        "GridSample3D",
        [X[None], randn(1, 2, 2, 2, 3)],
        standard("GridSample", X[None], randn(1, 2, 2, 2, 3)),
    )
    cann("AffineGrid", [theta, size], standard("AffineGrid", theta, size))
    cann("Einsum", [X], X.sum((0, 2)), opset=8, equation="abcd->bd")
    cann("CumSum", [X, np.int64(1)], X.cumsum(1), opset=8)


@pytest.mark.parametrize(("mode", "name"), [(0, "output_half_pixel"), (2, "half_pixel")])
def test_roi_align(mode, name):
    rois = np.float32([[1, 0, 1, 9, 12], [0, 3, 2, 4, 15]])
    y = roi_align(X, rois, spatial_scale=0.5, sampling_ratio=2, coordinate_transformation_mode=name)
    cann("NPURoiAlign", [X, rois], y, "npu", spatial_scale=0.5, roi_end_mode=mode, **BINS)
    with pytest.raises(graft.Error, match="roi_end_mode 1 is refused"):
        load(one_node("NPURoiAlign", [X, rois], domain="npu", spatial_scale=0.5, **BINS)[0])


@pytest.mark.parametrize("domain", ["", "mmdeploy"])
def test_roi_extractor(domain):
    maps, scales = [randn(2, 3, n, n) for n in (32, 16, 8)], [0.5, 0.25, 0.125]
    rois = np.float32([[0, 0, 0, 60, 50], [1, 4, 4, 8, 9], [1, 8, 8, 24, 24], [0, 8, 8, 23, 24]])
    grown = rois + np.outer(rois[:, 3] - rois[:, 1], [0, -1, 0, 1, 0]) / 4
    grown = (grown + np.outer(rois[:, 4] - rois[:, 2], [0, 0, -1, 0, 1]) / 4).astype(np.float32)
    y = [
        roi_align(maps[k], grown[[i]], spatial_scale=scales[k]) for i, k in enumerate([2, 0, 1, 0])
    ]
    settings = {"finest_scale": 8, "spatial_scale": scales, "roi_scale_factor": 1.5}
    cann("RoiExtractor", [*maps, rois], np.concatenate(y), domain, **settings, **BINS)


def test_deformable_convolution_and_fold():
    w, bias = randn(6, 2, 3, 2), randn(6)
    still = np.concatenate([np.zeros((2, 12, 5, 7)), np.ones((2, 6, 5, 7))], 1).astype(np.float32)
    y = standard("Conv", X, w, bias, group=2, strides=[2, 1], pads=[1, 0, 1, 0])
    inputs = [X, Const(w), still, Const(bias)]
    cann("DeformableConv2D", inputs, y, groups=2, strides=[2, 1], pads=[1, 0])
    cann(
        "NPUDeformableConv2d",
        inputs,
        y,
        "npu",
        groups=2,
        strides=[1, 1, 2, 1],
        paddings=[1, 1, 0, 0],
    )
    columns, size = randn(1, 2, 4, 9), np.array([4, 4])
    y = standard(
        "Col2Im", columns.reshape(1, 8, 9), size, np.array([2, 2]), strides=[2, 2], pads=[1] * 4
    )
    cann(
        "Col2im",
        [columns, size.astype(np.int32)],
        y,
        kernel_size=[2, 2],
        stride=[2, 2],
        padding=[1, 1],
    )


def test_box_codes():
    anchors, truths = (
        np.float32([[0, 0, 9, 9], [5, 5, 8, 14]]),
        np.float32([[5, 0, 24, 9], [5, 5, 8, 14]]),
    )
    codes = (np.float32([[1, 0, np.log(2), 0], [0, 0, 0, 0]]) - [0.5, 0, 0, 0]) / [1, 1, 0.25, 1]
    digits = {"means0": 0.5, "stds2": 0.25}
    cann("NPUBoundingBoxEncode", [anchors, truths], codes, "npu", **digits)
    inputs, clipped = (
        [anchors, codes.astype(np.float32)],
        np.minimum(truths, np.float32([20, 12, 20, 12])),
    )
    cann("NPUBoundingBoxDecode", inputs, clipped, "npu", max_shapes=[12, 20], **digits)
    cann(
        "BoundingBoxDecode",
        inputs,
        clipped,
        max_shape=[12, 20],
        means=[0.5, 0, 0, 0],
        stds=[1, 1, 0.25, 1.0],
    )


def test_overlap_losses():
    boxes, truths = (
        np.float32([[0, 0, 2, 2], [0, 0, 1, 1]]).T.copy(),
        np.float32([[1, 1, 3, 5], [0, 0, 1, 1]]).T.copy(),
    )
    iou, v = 1 / 11, 4 / np.pi**2 * (np.arctan(0.5) - np.arctan(1)) ** 2
    cann("NPUGiou", [boxes, truths], np.array([[iou - 4 / 15], [1]]), "npu")
    cann(
        "NPUGiou",
        [boxes, truths],
        np.array([[iou - 4 / 15, 0.25], [-6 / 15, 1]]),
        "npu",
        is_cross=1,
    )
    cann("NPUDiou", [boxes, truths], np.array([[iou - 5 / 34, 1]]), "npu")
    centred = [np.concatenate([(x[:2] + x[2:]) / 2, x[2:] - x[:2]]) for x in (boxes, truths)]
    cann(
        "NPUCiou",
        centred,
        np.array([[iou - 5 / 34 - v * v / (1 - iou + v), 1]]),
        "npu",
        trans=1,
        is_cross=0,
    )


def test_suppression():
    boxes, scores = (
        np.float32([[0, 0, 4, 4], [0, 1, 4, 4], [5, 5, 6, 6], [7, 7, 8, 8]]),
        np.float32([2, 3, 1, -1]),
    )
    inputs = [boxes, scores, np.float32(0.5), np.float32(0)]
    cann("NPUNmsV4", inputs, [np.int32([1, 2]), np.array(2, np.int32)], "npu", max_output_size=3)
    cann(
        "NPUNmsV4", inputs, np.int32([1, 2, 0]), "npu", max_output_size=3, pad_to_max_output_size=1
    )
    both = np.column_stack([boxes, scores])
    cann(
        "NPUNmsWithMask",
        [both],
        [both, np.int32(range(4)), np.uint8([1, 0, 1, 1])],
        "npu",
        iou_threshold=0.5,
    )
    inputs = [boxes[None, :, None], scores[None, :, None]]
    settings = {
        "score_threshold": 0.0,
        "iou_threshold": 0.5,
        "max_size_per_class": 3,
        "max_total_size": 3,
    }
    expected = run(*one_node("BatchMultiClassNMS", inputs, 4, 11, **settings))
    cann("NPUBatchNms", inputs, expected, "npu", **settings)
    cann("BatchMultiClassNMS", inputs, expected, "mmdeploy", **settings)


def test_yolo():
    x = randn(2, 7, 3, 20)
    odds = 1 / (1 + np.exp(-x))
    places = np.concatenate([odds[:, :2], x[:, [3, 2]]], 1).reshape(2, 12, 20)
    expected = [places, odds[:, 4].reshape(2, 60), odds[:, 5:].reshape(2, 2, 60)]
    cann("Yolo", [x.reshape(2, 21, 4, 5)], expected, classes=2)
    settings = {"featmap_sizes": [2, 3], "strides": [10, 10], "num_base_anchors": 2}
    cann(
        "NPUAnchorResponseFlags",
        [np.float32([[20, 0, 24, 4], [0, 8, 2, 14]])],
        np.uint8([0, 0, 1, 1, 0, 0]).repeat(2),
        "npu",
        **settings,
    )


def test_rotated_boxes():
    settings = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5, "sampling_ratio": 2}
    level = roi_align(X, np.float32([[1, 2, 4, 12, 10]]), spatial_scale=0.5, sampling_ratio=2)
    cann("RoiAlignRotated", [X, np.float32([[1, 7, 7, 10, 6, 0]])], level, "mmdeploy", **settings)
    upright = roi_align(
        np.rot90(X, -1, (2, 3)).copy(),
        np.float32([[1, 6, 4, 16, 10]]),
        spatial_scale=0.5,
        sampling_ratio=2,
    )
    cann("RoiAlignRotated", [X, np.float32([[1, 7, 7, 10, 6, np.pi / 2]])], upright, **settings)

    # A square overlaps itself turned by 45 degrees by 1 / sqrt(2).
    boxes = np.float32(
        [[0, 0, 2, 2, 0], [0, 0, 2, 2, np.pi / 4], [9, 9, 8, 1, 0.5], [11, 10, 1, 1, 0.5]]
    )
    scores = np.float32([3, 4, 2, 1])
    for threshold, kept in ((0.71, [1, 0, 2, 3]), (0.70, [1, 2, 3]), (0.1, [1, 2])):
        cann(
            "NMSRotated",
            [boxes, scores],
            [boxes[kept], np.array(kept)],
            "mmdeploy",
            iou_threshold=threshold,
        )
    cann("NMSRotated", [boxes, scores, np.array([0, 1, 0, 0])], boxes[[1, 0, 2]], iou_threshold=0.1)
