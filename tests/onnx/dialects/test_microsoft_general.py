"""ONNX Runtime's operators for text, geometry and plain tensors, against ONNX Runtime."""

import numpy as np
import pytest

import graft
from support import Const, check, one_node, randn, run


def ms(op, inputs, outputs=1, **attributes):
    return one_node(op, inputs, outputs, domain="com.microsoft", **attributes)


TEXTS = np.array([["The cat; sat, on a mat.", ""], ["  été à  Дом ", "abab aab a_1"]], object)


@pytest.mark.parametrize("mark", [0, 1])
@pytest.mark.parametrize(
    "attributes",
    [
        {"tokenexp": "[a-zA-Z0-9_]+"},
        {"tokenexp": r"\b\w\w+\b"},
        {"tokenexp": r"\S+", "mincharnum": 3},
        {"tokenexp": "a|ab|abab"},
        {"tokenexp": "a?(ab)?"},
        {"tokenexp": "."},
        {"tokenexp": "nothing"},
        {"separators": [""]},
        {"separators": [" "], "mincharnum": 2},
        {"separators": [" ", r"\.", ";|,", "a|ab"]},
    ],
)
def test_tokenizer(attributes, mark):
    attributes = {"mincharnum": 1, "pad_value": "#", "mark": mark} | attributes
    for x in (TEXTS, np.tile(TEXTS.ravel(), 30)):
        check(*ms("Tokenizer", [x], **attributes))


def test_tokenizer_refuses_a_bad_pattern():
    with pytest.raises(graft.Error, match="a pattern is not valid"):
        run(*ms("Tokenizer", [TEXTS], mincharnum=1, pad_value="", mark=0, tokenexp="("))


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64", "float32", "float64", "O"])
@pytest.mark.parametrize("attributes", [{}, {"positive": 0, "seed": 42}])
def test_murmur_hash(dtype, attributes):
    words = np.array(["", "a", "ab", "abc", "abcd", "été à Дом"], object)
    x = words if dtype == "O" else np.array([[0, 3], [77, 1 << 30]], dtype)
    check(*ms("MurmurHash3", [x], **attributes))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("metric", ["sqeuclidean", "euclidean"])
def test_distances(dtype, metric):
    x, y = randn(5, 7, dtype=dtype), randn(40, 7, dtype=dtype)
    check(*ms("CDist", [x, y], metric=metric))
    check(*ms("CDist", [x, Const(y)], metric=metric, dynamic=True))
    assert (run(*ms("CDist", [y, y], metric=metric))[0] >= 0).all()


@pytest.mark.parametrize("shape", [(1, 1), (6, 6), (2, 3, 4, 4)])
def test_inverse(shape):
    x = randn(*shape, dtype="float64")
    check(*ms("Inverse", [x]), tolerance=1e-12)
    check(*ms("Inverse", [x.astype("float32")]), np.linalg.inv(x.astype("float32")))


@pytest.mark.parametrize("mode", ["bilinear", "nearest"])
@pytest.mark.parametrize("size", [[1, 1], [4, 7], [3, 1]])
def test_crop_and_resize(mode, size):
    boxes = np.float32([[0, 0, 1, 1], [0.1, 0.2, 0.7, 0.9], [1, 0.8, 0.2, 0], [-0.3, 0.4, 1.2, 2]])
    inputs = [randn(2, 3, 9, 11), boxes, np.int32([0, 1, 1, 0]), np.int32(size)]
    check(*ms("CropAndResize", inputs, mode=mode, extrapolation_value=2.5))
    inputs[2][0] = 2
    with pytest.raises(graft.Error, match="batch index 2 is out of range"):
        run(*ms("CropAndResize", inputs))


@pytest.mark.parametrize("quant_type", [0, 1])
@pytest.mark.parametrize(("k", "n", "block"), [(64, 8, 64), (37, 5, 16)])
def test_matmul_bnb4(quant_type, k, n, block):
    codes = np.random.default_rng(0).integers(0, 256, (k * n + 1) // 2, np.uint8)
    weights = [Const(codes), Const(abs(randn(-(-k * n // block))))]
    sizes = {"K": k, "N": n, "block_size": block, "quant_type": quant_type}
    check(*ms("MatMulBnb4", [randn(2, 3, k), *weights], **sizes))
    (matrix,) = run(*ms("MatMulBnb4", [np.eye(k, dtype="float32"), *weights], **sizes))
    check(*ms("MatMulBnb4", [randn(3, n), *weights], transB=0, **sizes), randn(3, n) @ matrix.T)


@pytest.mark.parametrize(
    ("op", "inputs", "outputs", "attributes"),
    [
        ("Trilu", [randn(2, 4, 5)], 1, {}),
        ("Trilu", [randn(4, 5), np.int64(-1)], 1, {"upper": 0}),
        ("GridSample", [randn(1, 2, 4, 5), randn(1, 3, 3, 2)], 1, {}),
        (
            "GridSample",
            [randn(1, 2, 4, 5), randn(1, 3, 3, 2)],
            1,
            {"mode": "nearest", "padding_mode": "border", "align_corners": 1},
        ),
        ("Unique", [np.float32([2, 1, 1, 3, 4, 3])], 3, {}),
        ("ExpandDims", [randn(2, 3), np.int32(-1)], 1, {}),
        ("GatherND", [randn(2, 3, 4), np.int32([[1, 2], [0, 0]])], 1, {}),
        ("Pad", [randn(2, 3), np.int64([[0, 2, 1, 0]]), np.float32([4])], 1, {}),
        ("Pad", [randn(2, 3), np.int64([0, 2, 1, 0])], 1, {"mode": "reflect"}),
        ("Range", [np.int32([2]), np.int32([9])], 1, {}),
        ("Range", [np.float32(2), np.float32(-1), np.float32(-0.5)], 1, {}),
        ("SampleOp", [randn(3)], 1, {}),
        ("MatMulInteger16", [np.int16([[300, -2]]), np.int16([[500], [7]])], 1, {}),
        (
            "ConvTransposeWithDynamicPads",
            [randn(1, 2, 4, 4), Const(randn(2, 3, 3, 3)), np.int64([1, 0, 1, 1]), randn(3)],
            1,
            {"strides": [2, 2]},
        ),
        ("UnfoldTensor", [randn(2, 7, 3)], 1, {"size": 3, "step": 2, "dim": 1}),
        ("UnfoldTensor", [randn(2, 7, 3)], 1, {"size": 2}),
        ("UnfoldTensor", [randn(6, 7, 3)], 1, {"size": 2, "dim": -3}),
        ("DynamicTimeWarping", [randn(5, 9)], 1, {}),
        ("DynamicTimeWarping", [randn(1, 8, 3)], 1, {}),
        ("NGramRepeatBlock", [np.int64([[1, 2, 3, 1, 4, 1]]), randn(1, 5)], 1, {"ngram_size": 2}),
    ],
)
def test_general(op, inputs, outputs, attributes):
    check(*ms(op, inputs, outputs, **attributes))


@pytest.mark.parametrize("op", ["MemcpyFromHost", "MemcpyToHost"])
def test_copies_between_devices(op):
    check(*one_node(op, [randn(2, 3)]), randn(2, 3))
