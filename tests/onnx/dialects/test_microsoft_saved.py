"""The operators that ONNX Runtime writes with `optimized_model_filepath`."""

import warnings

import numpy as np
import onnx
import onnxruntime
import pytest

import graft
from support import Const, assert_close, check, make_model, node, one_node, randn, run_ort


def ms(op, inputs, outputs=1, **attributes):
    return one_node(op, inputs, outputs, domain="com.microsoft", **attributes)


def saved(model, folder):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.optimized_model_filepath = str(folder / "saved.onnx")
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    return onnx.load(folder / "saved.onnx")


@pytest.mark.parametrize(("inputs", "width"), [(3, 32), (20, 40), (32, 24), (8, 64)])
def test_blocked_channels(inputs, width, tmp_path):
    same = {"pads": [1] * 4}
    nodes = [
        node("Conv", "x stem bias", "a", **same),
        node("Relu", "a", "b"),
        node("MaxPool", "b", "c", kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1),
        node("Conv", "c depthwise", "d", group=width, **same),
        node("HardSigmoid", "d", "e"),
        node("Conv", "e pointwise bias", "f"),
        node("Add", "f c", "g"),
        node("BatchNormalization", "g bias bias bias variance", "h"),
        node("Resize", ["h", "", "scales"], "i", mode="linear"),
        node("AveragePool", "i", "j", kernel_shape=[2, 2], strides=[2, 2]),
        node("GlobalAveragePool", "j", "k"),
        node("Mul", "j k", "l"),
        node("Concat", "l g", "m", axis=1),
        node("Conv", "m grouped", "n", group=2, **same),
        node(
            "Resize",
            ["n", "", "scales"],
            "o",
            nearest_mode="floor",
            coordinate_transformation_mode="asymmetric",
        ),
        node("GlobalMaxPool", "o", "p"),
        node("Transpose", "o", "y", perm=[0, 2, 3, 1]),
    ]
    constants = {
        "stem": randn(width, inputs, 3, 3) / 8,
        "bias": randn(width),
        "variance": abs(randn(width)) + 1,
        "depthwise": randn(width, 1, 3, 3),
        "pointwise": randn(width, width, 1, 1) / 8,
        "grouped": randn(32, width, 3, 3) / 8,
        "scales": np.float32([1, 1, 2, 2]),
    }
    feed = {"x": randn(2, inputs, 12, 10)}
    model = make_model(nodes, feed, "y p", constants)
    blocked = saved(model, tmp_path)
    if not any(n.domain == "com.microsoft.nchwc" for n in blocked.graph.node):
        pytest.skip("ONNX Runtime has no blocked layout on this processor")
    with pytest.warns(graft.ModelWarning, match="does not state its block.*nchwc_block"):
        check(blocked, feed, run_ort(model, feed))


@pytest.mark.parametrize("block", [8, 16])
def test_a_block_from_any_processor(block, tmp_path):
    weights, feed = randn(32, 16, 3, 3), {"x": randn(1, 16, 5, 5)}
    blocked = weights.reshape(-1, block, 16 // block, block, 9).transpose(0, 2, 4, 3, 1)
    domain = {"domain": "com.microsoft.nchwc"}
    nodes = [
        node("ReorderInput", "x", "a", **domain),
        node("Conv", "a w", "b", **domain),
        node("ReorderOutput", "b", "y", channels=32, **domain),
    ]
    model = make_model(nodes, feed, "y", {"w": blocked.reshape(weights.shape)})
    plain = make_model([node("Conv", "x w", "y")], feed, "y", {"w": weights})
    check(model, feed, run_ort(plain, feed), nchwc_block=block)
    source, compiled = tmp_path / "model.onnx", tmp_path / "model.graft"
    onnx.save(model, source)
    graft.compile(source, compiled, nchwc_block=block)
    with warnings.catch_warnings(action="ignore"):  # that it is compiled again
        assert_close(graft.load(compiled, isa="scalar").run(feed), run_ort(plain, feed))


def codes(*shape, dtype="uint8"):
    return np.random.default_rng(shape).integers(0, 256, shape).astype(dtype)


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
@pytest.mark.parametrize(
    "attributes", [{}, {"pads": [1, 0, 1, 1], "strides": [2, 2], "ceil_mode": 1}]
)
def test_max_pool(dtype, attributes):
    check(*ms("NhwcMaxPool", [codes(2, 9, 8, 5, dtype=dtype)], kernel_shape=[3, 2], **attributes))


@pytest.mark.parametrize("last", [0, 1])
@pytest.mark.parametrize(("window", "group"), [((3, 3), 1), ((1, 1), 1), ((3, 3), 8), ((3,), 2)])
def test_quantised_convolution(last, window, group):
    x = codes(2, 8, *[7] * len(window))
    weights = codes(8, 8 // group, *window, dtype="int8") // 4
    scales = np.float32(2.0 ** -(np.arange(8) % 2 + 6))
    constants = [np.float32(0.5), np.uint8(120), weights, scales, np.zeros(8, "int8")]
    constants += [np.float32(1), np.uint8(128), np.arange(8, dtype="int32") * 50]
    inputs = [np.moveaxis(x, 1, -1).copy() if last else x, *map(Const, constants)]
    check(*ms("QLinearConv", inputs, channels_last=last, group=group, pads=[1] * 2 * len(window)))


@pytest.mark.parametrize("segments", [False, True])
@pytest.mark.parametrize("dtype", ["uint8", "int8"])
def test_quantised_embeddings(segments, dtype):
    def each(values):
        return [Const(v) if segments or i != 2 else None for i, v in enumerate(values)]

    ids, mask = np.int32([[3, 1, 4], [1, 5, 0]]), np.int32([[1, 1, 1], [1, 1, 0]])
    tables = [codes(*shape, dtype=dtype) for shape in [(6, 8), (4, 8), (2, 8), (8,), (8,)]]
    inputs = [ids, mask if segments else None, *each(tables), mask]
    inputs += each(np.float32([0.1, 0.2, 0.3, 0.01, 0.02])) + each(codes(5, dtype=dtype))
    check(*ms("QEmbedLayerNormalization", inputs, 2))


@pytest.mark.parametrize(
    ("activation", "parameters"),
    [
        ("Selu", {"alpha": 1.5, "gamma": 2.0}),
        ("Celu", {"alpha": 1.5}),
        ("ScaledTanh", {"alpha": 1.5, "beta": 0.5}),
        ("ParametricSoftplus", {"alpha": 1.5, "beta": 0.5}),
    ],
)
def test_activations_of_a_product(activation, parameters):
    parameters = {f"activation_{name}": value for name, value in parameters.items()}
    check(*ms("FusedGemm", [randn(3, 4), Const(randn(4, 5))], activation=activation, **parameters))
