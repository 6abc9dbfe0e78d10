"""Every operator, in its common element types, on shapes that models have."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from bench.sweep.cases import TYPES, Case, Parts, row, w, x

Rows = Iterator[Iterator[Case]]
ml, microsoft = partial(row, domain="ai.onnx.ml"), partial(row, domain="com.microsoft")

REAL, NUMBER, BITS = "f32 f64", "f32 f64 i32 i64", "u8 i32 i64"
TOKENS, FEATURES, PHOTO = x(1, 128, 768), x(1, 64, 56, 56), x(1, 3, 224, 224)
TABLE, LOGITS, BOXES, SCORES = x(10000, 20), x(8, 32000), x(20000, 4), x(12, 128, 128)
POSITIVE, UNIT = x(128, 768, within=(1, 9)), x(128, 768, within=(-0.99, 0.99))
SAME = {"pads": [1] * 4}


def indices(count: int, *shape: int) -> Any:
    return x(*shape, of="i64", within=(0, count))


def elementwise() -> Rows:
    yield row("Abs Neg Sign Relu", NUMBER + " i8", TOKENS)
    yield row("Ceil Floor Round Exp Erf Sin Cos Tan Atan Sinh Cosh Asinh", REAL, TOKENS)
    yield row("Sigmoid Tanh Softplus Softsign Elu Selu Celu Gelu LeakyRelu", REAL, TOKENS)
    yield row("HardSigmoid HardSwish Mish ThresholdedRelu Shrink IsNaN IsInf", REAL, TOKENS)
    yield row("Sqrt Log Reciprocal Acosh", REAL, POSITIVE)
    yield row("Asin Acos Atanh", REAL, UNIT)
    yield row("Sigmoid Tanh Relu", "f16", TOKENS)
    yield row("Add Sub Mul Max Min Equal Less Greater", NUMBER + " f16 u8", TOKENS, TOKENS)
    yield row("LessOrEqual GreaterOrEqual Sum Mean", NUMBER, TOKENS, TOKENS)
    yield row("Add Mul", NUMBER, TOKENS, w(768))
    yield row("Mul Sub Greater", REAL, x(224, 224, 3), w(3))
    yield row("Mul PRelu", "f32", x(1, 2048, 7, 7), w(2048, 1, 1))
    yield row("Mul Max Less", "f32 i64", x(300, 1, 2), x(1, 300, 2))
    yield row("Div", NUMBER, TOKENS, POSITIVE)
    yield row("Div Mod", "i32 i64", TOKENS, w(within=(7, 9)))
    yield row("Mod", REAL, TOKENS, POSITIVE, fmod=1)
    yield row("Pow", REAL, POSITIVE, UNIT)
    yield row("Pow", NUMBER, TOKENS, 2.0)
    yield row("Pow", "f32", POSITIVE, 2.2)
    yield row("Clip", NUMBER + " u8", TOKENS, w(within=(0, 1)), w(within=(6, 7)))
    yield row("And Or Xor", "bool", SCORES, SCORES)
    yield row("Not", "bool", SCORES)
    yield row("BitwiseAnd BitwiseOr BitwiseXor", BITS, PHOTO, PHOTO)
    yield row("BitwiseNot", BITS, PHOTO)
    yield row("BitShift", "u8", PHOTO, w(within=(4, 5)), direction="RIGHT")
    yield row("Where", NUMBER + " u8", x(128, 128, of="bool"), SCORES, w())
    for dtypes, to in [
        ("f16 f64 u8 i32 i64 bool", "f32"),
        ("f32 i64", "f64"),
        ("f32", "f16"),
        ("f32 f64 i32 u8 bool", "i64"),
        ("f32 i64 u8", "i32"),
        ("f32 i32", "u8"),
        ("f32 i64 u8", "bool"),
    ]:
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(TYPES[to]))
        yield row("Cast", dtypes, x(128, 768, within=(0, 2)), to=kind)
    yield row("BitCast", "f32", TOKENS, to=TensorProto.INT32, opset=26)
    yield row("Dropout Identity", "f32", TOKENS)
    yield row("Affine ScaledTanh ParametricSoftplus", "f32", TOKENS, alpha=2.0, beta=0.5, opset=9)
    yield row("Scale", "f32", TOKENS, scale=2.0, opset=9)
    yield row("ImageScaler", "f32", PHOTO, scale=2.0, bias=[1.0, 2.0, 3.0], opset=9)
    yield microsoft("Gelu QuickGelu FastGelu", "f32", TOKENS)
    yield microsoft("BiasGelu", "f32", TOKENS, w(768))


def reductions() -> Rows:
    for data, axes in (TOKENS, [-1]), (TOKENS, [1]), (BOXES, [1]), (BOXES, [0]):
        yield row("ReduceSum ReduceMean ReduceMax", NUMBER, data, axes)
        yield row("ArgMax", "f32 f64 i32", data, axis=axes[0])
        yield row("CumSum", NUMBER, data, axes[0])
        yield row("Softmax LogSoftmax", REAL, data, axis=axes[0])
    yield row("ReduceSum ReduceMax", REAL, x(2000, 80), [1])
    yield row("ReduceMin ReduceL1 ReduceL2 ReduceSumSquare", NUMBER, TOKENS, [-1])
    yield row("ReduceSumSquare ReduceMax", "f32", x(1024, 1024), [0])
    yield row("ReduceMean ReduceMax", "f32 u8", FEATURES, [2, 3])
    yield row("ReduceLogSum ReduceLogSumExp", REAL, POSITIVE, [-1])
    for axis in 0, 1:
        yield row("ReduceProd", REAL, x(128, 768, within=(0.9, 1.1)), [axis])
        yield row("CumProd", REAL, x(128, 768, within=(0.9, 1.1)), axis, opset=26)
    yield row("ArgMax ArgMin Softmax Hardmax", "f32", LOGITS, axis=1)
    yield row("ArgMin", "f32", FEATURES, axis=1)
    yield row("TopK", "f32 f64 i64", LOGITS, [50], outputs=2)
    yield row("TopK", "f32", x(4096, 8), [2], outputs=2)
    yield row("TopK", "f32", x(1, 8400), [8400], outputs=2)
    yield row("Unique", "f32 i64", x(20000), outputs=4)
    yield row("NonZero", "f32 bool i64", x(512, 512, within=(0, 2)))
    yield row("LayerNormalization", "f32 f64 f16", TOKENS, w(768), w(768))
    yield row("RMSNormalization SimplifiedLayerNormalization", "f32", TOKENS, w(768))
    yield row("LpNormalization", REAL, TOKENS)
    yield row("LpNormalization", "f32", FEATURES, axis=1)
    yield row("MeanVarianceNormalization", "f32", FEATURES)
    yield row("InstanceNormalization", "f32", FEATURES, w(64), w(64))
    yield row("GroupNormalization", "f32", FEATURES, w(64), w(64), num_groups=8)
    yield row("BatchNormalization", REAL, FEATURES, w(64), w(64), w(64), w(64, within=(1, 2)))
    yield row("LRN", "f32", FEATURES, size=5)
    skips = "SkipLayerNormalization SkipSimplifiedLayerNormalization"
    yield microsoft(skips, "f32", TOKENS, TOKENS, w(768))


def moves() -> Rows:
    yield row("Transpose", "f32 u8", PHOTO, perm=[0, 2, 3, 1])
    yield row("Transpose", "f32 u8", x(1, 224, 224, 3), perm=[0, 3, 1, 2])
    yield row("Transpose", "f32 f16 i64", TOKENS, perm=[0, 2, 1])
    yield row("Transpose", "f32", x(1, 128, 12, 64), perm=[0, 2, 1, 3])
    yield row("Concat", "f32", FEATURES, FEATURES, axis=1)
    yield row("Concat", "f32 i64", *[x(20000, 1)] * 4, axis=1)
    yield row("Split", "f32", TOKENS, axis=2, num_outputs=3, outputs=3)
    yield row("Split", "f32", BOXES, axis=1, num_outputs=4, outputs=4)
    yield row("Slice", "f32 u8", PHOTO, [0, 0], [224, 224], [2, 3], [2, 2])
    yield row("Slice", "f32", BOXES, [0], [2], [1])
    yield row("Slice", "f32", TOKENS, [-1], [-1000], [2], [-1])
    yield row("DynamicSlice", "f32", TOKENS, [0], [384], [2], opset=9)
    yield row("Crop", "f32", FEATURES, border=[4] * 4, opset=9)
    for mode in "constant", "reflect", "edge":
        yield row("Pad", "f32", FEATURES, [0, 0, 1, 1] * 2, mode=mode)
    yield row("Expand", "f32 i64", x(128, 1), [128, 768])
    yield row("Tile", "f32", x(128, 64), [4, 4])
    yield row("Reshape", "f32", TOKENS, [128, 12, 64])
    yield row("Squeeze Unsqueeze", "f32", TOKENS, [0])
    yield row("Flatten Shape Size", "f32", TOKENS)
    yield row("DepthToSpace SpaceToDepth", "f32", FEATURES, blocksize=2)
    yield row("Trilu", "f32 i64", SCORES)
    yield row("EyeLike", "f32", x(512, 512))
    yield row("ConstantOfShape", "i64", x(2, within=(400, 401)))
    yield row("Range", "f32 i64", x(within=(0, 1)), w(within=(5e4, 5e4)), w(within=(1, 1)))
    yield row("ReverseSequence", "f32", x(128, 8, 96), x(8, of="i64", within=(1, 128)))
    yield row("Gather", "f32", w(8000, 384), indices(8000, 256))
    yield row("Gather", "f32 i64", x(50000), indices(50000, 50000))
    yield row("Gather", "f32", BOXES, 2, axis=1)
    yield row("Gather", "f32", TOKENS, indices(768, 256), axis=2)
    yield row("GatherElements", "f32", SCORES, indices(128, 12, 128, 128), axis=2)
    yield row("GatherElements", "f32", TOKENS, indices(128, 1, 64, 768), axis=1)
    yield row("GatherND", "f32", x(256, 256), indices(256, 20000, 2))
    yield row("GatherND", "f32", x(64, 64, 64), indices(64, 2000, 2))
    edges = [x(2000, 64), indices(2000, 2000, 64), x(2000, 64)]
    yield row("ScatterElements", "f32", *edges, reduction="add")
    yield row("ScatterElements", "f32", *edges, comparable=False)
    yield row("Scatter", "f32", *edges, opset=10, comparable=False)
    yield row("ScatterND", "f32", x(2000, 64), indices(2000, 4000, 1), x(4000, 64), reduction="add")
    yield row("ScatterND", "f32", x(256, 256), indices(256, 20000, 2), x(20000), comparable=False)
    yield row("TensorScatter", "f32", x(1, 8, 512, 64), x(1, 8, 1, 64), indices(512, 1), opset=24)
    yield row("Compress", "f32", BOXES, x(20000, of="bool"), axis=0)
    yield row("Compress", "f32", x(80000), x(80000, of="bool"))
    yield row("OneHot", "i64", x(2000, within=(0, 100)), 100, [0.0, 1.0])
    yield row("OneHot", "i64", x(1, 96, 96, within=(0, 21)), 21, [0.0, 1.0], axis=1)


def products() -> Rows:
    yield row("MatMul", NUMBER + " f16", x(128, 256), w(256, 256))
    yield row("MatMul", REAL, x(12, 128, 64), x(12, 64, 128))
    yield row("MatMul", REAL, x(1024, 1024), x(1024))
    yield row("MatMul", REAL, x(1, 1024), x(1024, 1000))
    yield row("MatMul", REAL, x(50000, 3), x(3, 3))
    yield row("MatMul", "f32", x(50000, 3), w(3, 3))
    yield row("MatMul", "f32", x(4, 4), x(4, 20000))
    yield row("MatMul", "f32", x(5000, 4, 4), x(5000, 4, 4))
    yield row("MatMul", REAL, TABLE, w(20, 1))
    yield row("Gemm", REAL, x(64, 512), w(512, 512), w(512), transB=1)
    yield row("Gemm", REAL, x(4, 512), x(1000, 512), transB=1)
    yield row("Gemm", "f32", x(128, 384), x(1000, 384), transB=1)
    yield row("Gemm", "f32", x(1024, 256), x(1024, 64), transA=1)
    yield row("Einsum", "f32", x(12, 128, 64), x(12, 128, 64), equation="hqd,hkd->hqk")
    yield row("Einsum", "f32", TOKENS, TOKENS, equation="btc,btc->bt")
    yield row("Det", "f32", x(2000, 3, 3))
    yield microsoft("FusedMatMul TransposeMatMul", "f32", SCORES, SCORES, transB=1, alpha=0.5)
    yield microsoft("FusedGemm", "f32", x(64, 512), w(512, 512), w(512), activation="Relu")
    for op, gates in ("RNN", 1), ("GRU", 3), ("LSTM", 4):
        weights = w(1, gates * 128, 128, within=(-0.1, 0.1))
        yield row(op, "f32", x(50, 1, 128), weights, weights, hidden_size=128)
    heads, tokens = x(1, 12, 128, 64), x(1, 128, 256)
    yield row("Attention", "f32", heads, heads, heads)
    yield microsoft("MultiHeadAttention", "f32", TOKENS, TOKENS, TOKENS, num_heads=12)
    projection = [w(256, 768, within=(-0.1, 0.1)), w(768)]
    yield microsoft("Attention", "f32", tokens, *projection, num_heads=4)
    grouped = [TOKENS, tokens, tokens, None, None, np.array([127], "i4"), np.int32(128)]
    yield microsoft("GroupQueryAttention", "f32", *grouped, num_heads=12, kv_num_heads=4, outputs=3)
    angles, positions = w(128, 32), indices(128, 1, 128)
    yield row("RotaryEmbedding", "f32", heads, angles, angles, positions)
    yield microsoft("RotaryEmbedding", "f32", heads, positions, angles, angles)
    words = [x(1, 128, of="i32", within=(0, 1000)), None, w(1000, 384), w(128, 384), None]
    yield microsoft("EmbedLayerNormalization", "f32", *words, w(384), w(384), outputs=2)


def windows() -> Rows:
    gray, small = x(1, 1, 480, 640), x(1, 64, 28, 28)
    yield row("Conv", "f32", small, w(64, 64, 3, 3), w(64), **SAME)
    yield row("Conv", "f32", small, w(128, 64, 1, 1))
    yield row("Conv", "f32", FEATURES, w(64, 1, 3, 3), group=64, **SAME)
    yield row("Conv", "f32", PHOTO, w(32, 3, 3, 3), strides=[2, 2], **SAME)
    yield row("Conv", "f32", PHOTO, w(3, 1, 11, 11), group=3, pads=[5] * 4)
    yield row("Conv", "f32", PHOTO, w(3, 3, 3, 3), **SAME)
    yield row("Conv", "f32", gray, w(2, 1, 3, 3), **SAME)
    yield row("Conv", "f32", x(1, 1, 16000), w(1, 1, 255))
    yield row("Conv", "f32", x(1, 1, 48000), w(1, 1, 41), strides=[3])
    yield row("ConvTranspose", "f32", small, w(64, 32, 4, 4), strides=[2, 2], **SAME)
    yield microsoft("FusedConv", "f32", small, w(64, 64, 3, 3), activation="Relu", **SAME)
    yield row("DeformConv", "f32", small, w(64, 64, 3, 3), x(1, 18, 28, 28), **SAME)
    for image in FEATURES, PHOTO, gray:
        yield row("MaxPool AveragePool", "f32", image, kernel_shape=[3, 3], **SAME)
        yield row("MaxPool AveragePool", "f32", image, kernel_shape=[2, 2], strides=[2, 2])
        yield row("GlobalMaxPool GlobalAveragePool", "f32", image)
    yield row("MaxPool", "f32 f64 u8", FEATURES, kernel_shape=[3, 3], strides=[2, 2], **SAME)
    yield row("MaxPool", "u8", gray, kernel_shape=[3, 3], **SAME)
    yield row("MaxPool AveragePool", "f32", x(1, 64, 2000), kernel_shape=[4], strides=[4])
    yield row("MaxPool", "f32", FEATURES, kernel_shape=[2, 2], strides=[2, 2], outputs=2)
    yield row("MaxPool AveragePool", "f32", x(1, 1, 32, 64, 64), kernel_shape=[3, 3, 3])
    yield row("MaxPool", "f32", x(32, 128, 50), kernel_shape=[50])
    yield row("LpPool", "f32", FEATURES, kernel_shape=[2, 2], strides=[2, 2])
    yield row("GlobalLpPool", "f32", FEATURES, opset=21)
    yield row("GlobalAveragePool GlobalMaxPool", "f32", x(1, 2048, 7, 7))
    spots = np.arange(64 * 28 * 28).reshape(small.shape) * 4
    yield row("MaxUnpool", "f32", small, spots, kernel_shape=[2, 2], strides=[2, 2])
    yield row("Col2Im", "f32", x(1, 144, 3136), [56, 56], [3, 3], **SAME)
    yield row("Col2Im", "f32", x(1, 768, 196), [224, 224], [16, 16], strides=[16, 16])
    for mode in "nearest", "linear", "cubic":
        yield row("Resize", "f32", small, None, [1.0, 1.0, 2.0, 2.0], mode=mode)
        dtypes = "f32" if mode == "cubic" else "f32 u8"
        yield row("Resize", dtypes, x(1, 3, 480, 640), None, None, [1, 3, 224, 224], mode=mode)
    yield row("Resize", "f32 u8", x(1, 480, 640, 3), None, None, [1, 224, 224, 3], mode="linear")
    yield row("Resize", "f32 u8", PHOTO, None, None, [1, 3, 96, 96], mode="linear", antialias=1)
    yield row("Upsample", "f32", small, [1.0, 1.0, 2.0, 2.0], opset=9)
    yield row("GridSample", "f32", small, x(1, 28, 28, 2, within=(-1, 1)))
    yield row("GridSample", "f32", PHOTO, x(1, 224, 224, 2, within=(-1, 1)))
    yield row("AffineGrid", "f32", x(1, 2, 3), [1, 3, 224, 224])
    corners = np.random.default_rng(0).uniform(0, 27, (1000, 2, 2)).cumsum(1).astype(np.float32)
    boxes = corners.reshape(-1, 4)
    bins = {"output_height": 7, "output_width": 7, "opset": 21}
    yield row("RoiAlign", "f32", FEATURES, boxes[:50], [0] * 50, **bins)
    regions = np.pad(boxes[:50], ((0, 0), (1, 0)))
    yield row("MaxRoiPool", "f32", FEATURES, regions, pooled_shape=[7, 7], opset=21)
    yield row("NonMaxSuppression", "f32", boxes[None], x(1, 4, 1000), [100], [0.5], [0.0])


def signals() -> Rows:
    yield row("DFT", REAL, x(64, 512, 1))
    yield row("STFT", "f32", x(1, 16000, 1), 160, w(400))
    yield row("HannWindow HammingWindow BlackmanWindow", "i64", x(within=(2048, 2048)))
    yield row("MelWeightMatrix", "i64", x(within=(80, 80)), 512, 16000, 20.0, 7600.0)
    random = partial(row, opset=21, comparable=False)
    yield random("RandomNormalLike RandomUniformLike", REAL, TOKENS)
    yield random("RandomNormal RandomUniform", "f32", shape=[128, 768])
    yield random("Bernoulli", "f32", x(128, 768, within=(0, 1)))
    yield random("Multinomial", "f32", LOGITS)


def quantised() -> Rows:
    zero, signed = [0.05, np.uint8(128)], [0.01, np.int8(0)]
    rows, matrix = x(128, 256), w(256, 256, of="i8", within=(-64, 64))
    image, filters = x(1, 64, 28, 28), w(64, 64, 3, 3, of="i8", within=(-64, 64))
    for make in row, microsoft:
        yield make("QuantizeLinear", "f32", FEATURES, *zero)
        yield make("DequantizeLinear", "u8", FEATURES, *zero)
    yield row("DequantizeLinear", "i8", x(768, 768), w(768, of="f32"), axis=0)
    yield row("DequantizeLinear", "i8", x(768, 768), w(768, of="f32"), axis=1)
    yield row("QuantizeLinear", "f32", FEATURES, 0.001, np.int16(0))
    yield row("DequantizeLinear", "i16", FEATURES, 0.001, np.int16(0))
    yield row("DynamicQuantizeLinear", "f32", TOKENS, outputs=3)
    yield row("MatMulInteger", "u8", rows, matrix)
    yield row("QLinearMatMul", "u8", rows, *zero, matrix, *signed, 1.0, zero[1])
    yield row("ConvInteger", "u8", image, filters, **SAME)
    yield row("QLinearConv", "u8", image, *zero, filters, *signed, 1.0, zero[1], **SAME)
    yield microsoft("QGemm", "u8", rows, *zero, matrix, *signed)
    yield microsoft("DynamicQuantizeMatMul", "f32", rows, matrix, 0.01)
    yield microsoft("MatMulIntegerToFloat", "u8", rows, matrix, 0.05, 0.01)
    yield microsoft("QLinearAdd QLinearMul", "u8", FEATURES, *zero, FEATURES, *zero, *zero)
    yield microsoft("QLinearSigmoid QLinearLeakyRelu", "u8", FEATURES, *zero, *zero)
    yield microsoft("QLinearGlobalAveragePool", "u8", FEATURES, *zero, *zero)
    yield microsoft("QLinearAveragePool", "u8", FEATURES, *zero, *zero, kernel_shape=[3, 3])
    part = [FEATURES, 0.04, zero[1]]
    yield microsoft("QLinearConcat", "u8", *zero, *part, *part, axis=1)
    yield microsoft("QLinearWhere", "u8", x(56, 56, of="bool"), *part, *part, *zero)
    for case in microsoft("QLinearSoftmax", "u8", SCORES, *zero, 1 / 256, np.uint8(0)):
        yield iter([case._replace(attributes={"opset": 13})])
    projection = [w(256, 768, of="i8", within=(-8, 8)), w(768, of="f32"), 0.01, 0.01, None]
    yield microsoft("QAttention", "u8", x(1, 128, 256), *projection, zero[1], num_heads=4)
    gates, scale = w(1, 128, 512, of="i8"), [[0.001], np.zeros(1, "i1")]
    recurrent = [x(50, 1, 128), gates, gates, *[None] * 5, *scale, *scale]
    yield microsoft("DynamicQuantizeLSTM", "f32", *recurrent, hidden_size=128, comparable=False)
    blocks = [w(1024, 32, 16, of="u8"), w(1024, 32)]
    yield microsoft("MatMulNBits", "f32", x(1, 1024), *blocks, K=1024, N=1024, block_size=32)
    lookup = [w(4000, 384, of="u8"), indices(4000, 128), w(4000, 24)]
    yield microsoft("GatherBlockQuantized", "f32", *lookup, block_size=32, bits=4)


def contributed() -> Rows:
    """The rest of ONNX Runtime's own operators."""
    yield row("MemcpyFromHost MemcpyToHost", "f32", TOKENS)
    yield microsoft("SampleOp Trilu", "f32", SCORES)
    yield microsoft("ExpandDims", "f32", TOKENS, np.int32(0))
    yield microsoft("Pad", "f32", FEATURES, [0, 0, 1, 1] * 2)
    yield microsoft("Range", "i64", x(within=(0, 1)), 50000, 1)
    yield microsoft("GatherND", "f32", x(64, 64, 64), indices(64, 2000, 2))
    yield microsoft("UnfoldTensor", "f32", x(1, 16000), size=400, step=160)
    yield microsoft("Unique", "f32", x(20000), outputs=3)
    yield microsoft("Inverse", "f32", x(500, 4, 4))
    yield microsoft("CDist", REAL, x(500, 64), w(200, 64), metric="euclidean")
    yield microsoft("MatMulInteger16", "i16", x(128, 256), w(256, 256))
    blocks = {"K": 512, "N": 512, "block_size": 64, "quant_type": 1}
    yield microsoft("MatMulBnb4", "f32", x(1, 512), w(512 * 256, of="u8"), w(4096), **blocks)
    upwards = [x(1, 64, 28, 28), w(64, 32, 4, 4), [1] * 4]
    yield microsoft("ConvTransposeWithDynamicPads", "f32", *upwards, strides=[2, 2])
    yield microsoft("GridSample", "f32", FEATURES, x(1, 28, 28, 2, within=(-1, 1)))
    crops = [x(50, 4, within=(0, 1)), np.zeros(50, "i4"), np.full(2, 7, "i4")]
    yield microsoft("CropAndResize", "f32", FEATURES, *crops)
    yield microsoft("NGramRepeatBlock", "f32", indices(50, 8, 100), LOGITS, ngram_size=3)
    yield microsoft("DynamicTimeWarping", "f32", x(100, 500))
    yield microsoft("MurmurHash3", "i32 str", x(5000))
    splitting = {"mark": 0, "mincharnum": 1, "pad_value": "#", "separators": [" "]}
    experts = [x(16, 256), x(16, 8)]
    yield microsoft("MoE", "f32", *experts, w(8, 512, 256), None, w(8, 256, 512), k=2)
    packed = [w(8, 1024, 128, of="u8"), w(8, 1024), None, w(8, 256, 256, of="u8"), w(8, 256)]
    gating = {"activation_type": "swiglu", "swiglu_fusion": 1, "comparable": False}
    yield microsoft("QMoE", "f32", *experts, *packed, k=2, **gating)
    zero, pixels = [0.05, np.uint8(128)], x(1, 28, 28, 64)
    filters = [w(64, 64, 3, 3, of="i8", within=(-64, 64)), 0.01, np.int8(0), 1.0, zero[1]]
    yield microsoft("QLinearConv", "u8", pixels, *zero, *filters, channels_last=1, **SAME)
    yield microsoft("NhwcMaxPool", "u8", pixels, kernel_shape=[3, 3])
    words = [x(1, 128, of="i32", within=(0, 1000)), None, w(1000, 384), w(128, 384), None]
    scales = [None if i == 2 else value for value in zero for i in range(5)]
    norm = [w(384), w(384), None, *scales]
    yield microsoft("QEmbedLayerNormalization", "u8", *words, *norm, outputs=2)
    blocked = partial(row, domain="com.microsoft.nchwc", comparable=False)
    yield blocked("ReorderInput GlobalAveragePool GlobalMaxPool", "f32", FEATURES)
    yield blocked("ReorderOutput", "f32", FEATURES, channels=64)
    yield blocked("MaxPool AveragePool", "f32", FEATURES, kernel_shape=[3, 3], strides=[2, 2])
    yield blocked("Upsample", "f32", upwards[0], scales=[1, 1, 2, 2])
    yield blocked("Conv", "f32", upwards[0], w(64, 64, 3, 3), **SAME)
    yield microsoft("Tokenizer", "str", x(5000), **splitting)


def decoders() -> Rows:
    """ONNX Runtime's operators for the layers of language models."""
    streams, gate = x(1, 128, 4, 192), x(1, 128, 1)
    yield microsoft("GatedAdd", "f32", TOKENS, TOKENS, gate)
    yield microsoft("ScaledSiLU", "f32", TOKENS, alpha=0.5)
    yield microsoft("GatedRMSNorm", "f32", TOKENS, w(64), TOKENS)
    yield microsoft("BranchwiseRMSNorm", "f32", streams, w(192))
    yield microsoft("LinearAttentionGate", "f32", TOKENS, w(768), w(768), TOKENS, outputs=2)
    yield microsoft("EngramGate", "f32", streams, streams, x(1, 128, 192), *[w(4, 192)] * 3)
    yield microsoft("HyperConnectionPreMix", "f32", streams, x(1, 128, 4))
    yield microsoft("HyperConnectionPostMix", "f32", streams, x(1, 128, 192), x(1, 128, 4))
    yield microsoft("CausalConvWithState", "f32", x(1, 768, 128), w(768, 1, 4), outputs=2)
    small, decay = x(1, 64, 256, within=(-0.1, 0.1)), x(1, 64, 4, within=(-1, 0))
    gates = [decay, x(1, 64, 4, within=(0, 1))]
    linear = [small, small, small, None, *gates]
    yield microsoft("LinearAttention", "f32", *linear, q_num_heads=4, kv_num_heads=4, outputs=2)
    heads, state = x(1, 64, 4, 64, within=(-0.1, 0.1)), x(1, 4, 64, 64)
    yield microsoft("GatedDeltaNet", "f32", heads, heads, heads, None, *gates, state, outputs=2)
    rotary = [x(1, 12, 128, 64), indices(128, 3, 1, 128), w(128, 32), w(128, 32)]
    yield microsoft("MRotaryEmbedding", "f32", *rotary, mrope_section=[8, 12, 12])
    cache = x(1, 12, 512, 64)
    across = [x(1, 1, 768), cache, cache]
    yield microsoft("DecoderMaskedMultiHeadAttention", "f32", *across, num_heads=12)
    yield microsoft("MoEGroupRouter", "f32", x(128, 64), w(64), top_k=4, n_group=8, topk_group=2)
    starts = np.array([0, 100, 128], "i4")
    ragged = [x(128, 768), w(768, 1, 4), starts, None, x(2, 768, 3)]
    yield microsoft("VarlenCausalConvWithState", "f32", *ragged, outputs=2)
    primes = [w(3), w(8, within=(50, 99))]
    grams = {"max_ngram_size": 3, "n_head_per_ngram": 4, "pad_id": 0}
    yield microsoft("NGramHashMapping", "i64", x(1, 128), *primes, **grams)
    yield microsoft("VarlenNGramHashMapping", "i64", x(128), *primes, starts, **grams)


def _body(inputs: str, *nodes: tuple[str, str, str]) -> Any:
    """A subgraph whose outputs are those of all its nodes."""
    made = [helper.make_node(op, names.split(), [output]) for op, names, output in nodes]

    def declare(name: str) -> Any:
        kinds = {"i": TensorProto.INT64, "go": TensorProto.BOOL, "more": TensorProto.BOOL}
        shape: list[int] | None = [] if name in kinds else None
        return helper.make_tensor_value_info(name, kinds.get(name, TensorProto.FLOAT), shape)

    outputs = [declare(output) for *_, output in nodes]
    return helper.make_graph(made, "body", [*map(declare, inputs.split())], outputs)


def control() -> Rows:
    branch = _body("", ("Neg", "w", "b"))
    branch.initializer.append(numpy_helper.from_array(np.ones(768, np.float32), "w"))
    yield row("If", "bool", x(), then_branch=branch, else_branch=branch)
    again = _body("i go a", ("Identity", "go", "more"), ("Neg", "a", "b"))
    yield row("Loop", "f32", 100, True, x(768), body=again)
    total = _body("a row", ("Add", "a row", "b"), ("Neg", "a", "c"))
    yield row("Scan", "f32", x(768), x(128, 768), body=total, num_scan_inputs=1, outputs=2)
    parts = Parts(16, x(8, 768))
    yield row("SequenceAt SequenceErase", "f32", parts, 3)
    yield row("SequenceInsert", "f32", parts, parts.each)
    yield row("SequenceLength", "f32", parts)
    yield row("ConcatFromSequence", "f32", parts, axis=0)
    yield row("SequenceConstruct", "f32", TOKENS, TOKENS)
    yield row("SequenceEmpty", "f32")
    yield row("SplitToSequence", "f32", TOKENS, axis=1)
    yield row("Optional OptionalGetElement OptionalHasElement", "f32", TOKENS)


def _trees(count: int, depth: int) -> Iterator[tuple[str, dict[str, Any]]]:
    """The same full trees, for each operator."""
    rng, size = np.random.default_rng(0), 2 ** (depth + 1) - 1
    tree, node = np.divmod(np.arange(count * size), size)
    leaf = node >= size // 2
    features, values = rng.integers(0, 20, node.size), rng.standard_normal(node.size, np.float32)
    nodes = {
        "nodes_treeids": tree,
        "nodes_nodeids": node,
        "nodes_featureids": features,
        "nodes_values": values,
        "nodes_modes": np.where(leaf, "LEAF", "BRANCH_LEQ").tolist(),
        "nodes_truenodeids": (2 * node + 1) * ~leaf,
        "nodes_falsenodeids": (2 * node + 2) * ~leaf,
    }
    leaves = {"treeids": tree[leaf], "nodeids": node[leaf], "weights": values[leaf]}
    targets = {f"target_{key}": v for key, v in (leaves | {"ids": tree[leaf] * 0}).items()}
    votes = {f"class_{key}": v for key, v in (leaves | {"ids": tree[leaf] % 3}).items()}
    yield "TreeEnsembleRegressor", nodes | targets | {"n_targets": 1}
    yield "TreeEnsembleClassifier", nodes | votes | {"classlabels_int64s": [0, 1, 2]}
    number = np.where(leaf, np.cumsum(leaf), np.cumsum(~leaf)) - 1
    left = (np.arange(node.size) + node + 1)[~leaf]
    yield (
        "TreeEnsemble",
        {
            "n_targets": 1,
            "tree_roots": number[node == 0],
            "nodes_featureids": features[~leaf],
            "nodes_splits": numpy_helper.from_array(values[~leaf]),
            "nodes_modes": numpy_helper.from_array(np.zeros(left.size, np.uint8)),
            "nodes_truenodeids": number[left],
            "nodes_falsenodeids": number[left + 1],
            "nodes_trueleafs": leaf[left].astype(int),
            "nodes_falseleafs": leaf[left].astype(int),
            "leaf_targetids": tree[leaf] * 0,
            "leaf_weights": numpy_helper.from_array(values[leaf]),
        },
    )


def tables() -> Rows:
    labels, keys = x(5000, within=(0, 50)), list(range(50))
    words, factors = [f"word {key}" for key in keys], np.linspace(1, 2, 20).tolist()
    yield ml("ArrayFeatureExtractor", REAL, TABLE, [1, 5, 7, 11])
    yield ml("Binarizer Normalizer", "f32", TABLE)
    yield ml("Scaler", REAL, TABLE, offset=factors, scale=factors)
    yield ml("Imputer", "f32", TABLE, imputed_value_floats=factors, replaced_value_float=np.nan)
    yield ml("CategoryMapper", "i64 str", labels, cats_int64s=keys, cats_strings=words)
    yield ml("LabelEncoder", "i64", labels, keys_int64s=keys, values_int64s=keys[::-1])
    yield ml("LabelEncoder", "str", labels, keys_strings=words, values_int64s=keys)
    yield ml("OneHotEncoder", "i64", labels, cats_int64s=keys)
    yield ml("OneHotEncoder", "str", labels, cats_strings=words)
    yield ml("LinearRegressor", "f32", TABLE, coefficients=factors)
    classes = {"coefficients": np.sin(range(60)), "intercepts": [0.0] * 3, "outputs": 2}
    yield ml("LinearClassifier", "f32", TABLE, classlabels_ints=[0, 1, 2], **classes)
    machine: dict[str, Any] = {
        "support_vectors": np.sin(range(2000)),
        "coefficients": np.cos(range(100)),
    }
    machine |= {"kernel_type": "RBF", "kernel_params": [0.05, 0.0, 3.0], "rho": [0.1]}
    yield ml("SVMRegressor", "f32", x(1000, 20), n_supports=100, **machine)
    two = {"classlabels_ints": [0, 1], "vectors_per_class": [50, 50], "outputs": 2}
    yield ml("SVMClassifier", "f32", x(1000, 20), **two, **machine)
    yield ml("FeatureVectorizer", "f32", TABLE, TABLE, inputdimensions=[20, 20])
    yield ml("DictVectorizer", "f32", dict.fromkeys(keys, 0.5), int64_vocabulary=keys)
    yield ml("CastMap", "f32", dict.fromkeys(keys, 0.5))
    yield ml("ZipMap", "f32", x(1000, 3), classlabels_int64s=[0, 1, 2])
    for op, trees in _trees(50, 6):
        version = 5 if op == "TreeEnsemble" else 3
        yield ml(op, "f32", x(1000, 20), outputs=1 + ("Class" in op), opset=version, **trees)
    yield row("StringConcat Equal", "str", labels, labels)
    yield row("StringSplit", "str", labels, outputs=2)
    yield row("StringNormalizer", "str", labels, case_change_action="UPPER", locale="C")
    yield row("RegexFullMatch", "str", labels, pattern="[a-z]+ [0-4]+")
    grams = {"min_gram_length": 1, "max_gram_length": 1, "max_skip_count": 0, "mode": "TF"}
    grams |= {"ngram_counts": [0], "ngram_indexes": keys}
    documents = x(100, 100, within=(0, 100))
    yield row("TfIdfVectorizer", "i64", documents, pool_int64s=keys, **grams)
    yield row("TfIdfVectorizer", "str", documents, pool_strings=words, **grams)


SECTIONS = [elementwise, reductions, moves, products, windows, signals, quantised]
SECTIONS += [contributed, decoders, control, tables]
