"""ONNX Runtime's fused normalisations, activations and products."""

import numpy as np
import pytest

import graft
from support import Const, check, make_model, node, node_types, one_node, randn, run, run_ort

X, SKIP = randn(2, 5, 40), randn(2, 5, 40, seed=1)
GAMMA, BETA, BIAS = (Const(randn(40, seed=seed)) for seed in range(3))


def ms(op, inputs, outputs=1, **attributes):
    return one_node(op, inputs, outputs, domain="com.microsoft", **attributes)


@pytest.mark.parametrize("skip", [SKIP, SKIP[:1], SKIP[0]], ids=lambda x: str(x.shape))
@pytest.mark.parametrize("rest", [[], [BETA], [BETA, BIAS], [None, BIAS]], ids=len)
def test_skip_layer_norm(skip, rest):
    model, feed = ms("SkipLayerNormalization", [X, skip, GAMMA, *rest], 4, epsilon=1e-3)
    model.graph.node[0].output[1:3] = ["", ""]
    del model.graph.output[1:3]
    check(model, feed)


@pytest.mark.parametrize("rest", [[], [BIAS]], ids=len)
def test_skip_rms_norm(rest):
    model, feed = ms("SkipSimplifiedLayerNormalization", [X, SKIP, GAMMA, *rest])
    check(model, feed)
    assert node_types(model)[-1] == "LayerNormalization"
    assert len(node_types(model)) == 1 + len(rest)


def test_default_domain_norms_below_their_opsets():
    check(*one_node("LayerNormalization", [X, GAMMA, BETA], opset=11))
    check(*one_node("SimplifiedLayerNormalization", [X, GAMMA], opset=11))


@pytest.mark.parametrize("whole", [False, True])
def test_embed_layer_norm(whole):
    ids = np.array([[3, 1, 9, 0], [2, 2, 7, 5]], np.int32)
    segments = [ids % 2, Const(randn(2, 40))] if whole else [None, None]
    rest = [(ids > 0).astype(np.int32), ids[:1] // 2] if whole else []
    tables = [Const(randn(10, 40)), Const(randn(6, 40))]
    inputs = [ids, segments[0], *tables, segments[1], GAMMA, BETA, *rest]
    check(*ms("EmbedLayerNormalization", inputs, 3, dynamic=whole))


@pytest.mark.parametrize(
    ("op", "inputs", "attributes"),
    [
        ("Gelu", [X], {}),
        ("BiasGelu", [X, BIAS], {}),
        ("FastGelu", [X], {}),
        ("FastGelu", [X, BIAS], {}),
        ("QuickGelu", [X], {}),
        ("QuickGelu", [X], {"alpha": 0.7}),
        ("FusedMatMul", [X, SKIP], {"transB": 1, "alpha": 0.5}),
        ("FusedMatMul", [X, Const(randn(5, 7))], {"transA": 1}),
        ("FusedMatMul", [randn(5, 2, 3, 4), randn(2, 3, 4, 6)], {"transBatchA": 1}),
        ("FusedMatMul", [randn(2, 5, 4), randn(6, 2, 4)], {"transBatchB": 1, "transB": 1}),
        ("FusedGemm", [X[0], Const(randn(40, 40)), BIAS], {"activation": "Relu", "beta": 2.0}),
        (
            "FusedGemm",
            [X[0], SKIP[0]],
            {"transB": 1, "activation": "LeakyRelu", "activation_alpha": 0.3},
        ),
    ],
)
def test_against_onnx_runtime(op, inputs, attributes):
    check(*ms(op, inputs, **attributes))


@pytest.mark.parametrize(
    ("activation", "parameters"),
    [("Relu", None), ("Clip", [-1.0, 2.0]), ("HardSigmoid", [0.1, 0.4])],
)
def test_fused_conv(activation, parameters):
    inputs = [randn(1, 3, 6, 6), Const(randn(4, 3, 3, 3)), Const(randn(4)), randn(1, 4, 6, 6)]
    check(
        *ms("FusedConv", inputs, pads=[1] * 4, activation=activation, activation_params=parameters)
    )


def test_diffusion_operators():
    """ONNX Runtime has these only for GPUs."""
    check(*ms("BiasAdd", [X, BIAS, SKIP]), X + BIAS.value + SKIP)
    left, right = np.split(X + BIAS.value, 2, axis=2)
    check(*ms("BiasSplitGelu", [X, BIAS]), left * run_ort(*one_node("Gelu", [right.copy()]))[0])
    image = randn(2, 40, 3, 5)
    (y,) = run_ort(*one_node("GroupNormalization", [image, GAMMA, BETA], num_groups=4))
    check(*ms("GroupNorm", [image, GAMMA, BETA], groups=4, activation=0, channels_last=0), y)
    image, y = (x.transpose(0, 2, 3, 1).copy() for x in (image, y))
    check(*ms("GroupNorm", [image, GAMMA, BETA], groups=4, activation=1), y / (1 + np.exp(-y)))


def test_a_product_takes_the_bias_activation_and_skip():
    nodes = [
        node("MatMul", "x w", "a"),
        node("BiasGelu", "a bias", "b", domain="com.microsoft"),
        node("MatMul", "b w", "c"),
        node("SkipLayerNormalization", "c x gamma beta bias", "y", domain="com.microsoft"),
    ]
    constants = {"w": randn(40, 40), "bias": BIAS.value, "gamma": GAMMA.value, "beta": BETA.value}
    model = make_model(nodes, {"x": X}, constants=constants)
    check(model, {"x": X})
    assert node_types(model) == ["PackedMatMul", "PackedMatMul", "LayerNormalization"]


def test_an_unknown_activation_is_named():
    with pytest.raises(graft.Error, match="'activation' is not supported as 'Cosh'"):
        run(*ms("FusedGemm", [X[0], SKIP[0]], transB=1, activation="Cosh"))
