"""MoE and QMoE."""

import numpy as np
import pytest

import graft
from support import Const, check, node_types, one_node, randn, run, run_ort

EXPERTS, WIDTH, INNER = 5, 64, 96
SWIGLU = {"activation_type": "swiglu", "swiglu_fusion": 1}
CLAMPED = SWIGLU | {"swiglu_limit": 0.7, "activation_alpha": 1.702, "activation_beta": 1.0}


def ms(op, inputs, **attributes):
    return one_node(op, inputs, domain="com.microsoft", **attributes)


def layer(n, k, bias=True, wrap=Const, dtype="float32", seed=None):
    weights = (randn(EXPERTS, n, k, seed=seed) / k**0.5).astype(dtype)
    return [wrap(weights), wrap(randn(EXPERTS, n, dtype=dtype)) if bias else None]


def tokens(*shape, dtype="float32"):
    return [randn(*shape, WIDTH, dtype=dtype), randn(int(np.prod(shape)), EXPERTS, dtype=dtype)]


def assert_packed(model):
    types = node_types(model)
    assert types.count("PackedGroupedMatMul") == 2
    assert "DequantizeBlocks" not in types


@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"activation_type": "gelu", "k": 2},
        {"activation_type": "silu", "k": 3, "normalize_routing_weights": 1},
        {"activation_type": "identity", "k": 5},
        SWIGLU | {"k": 2},
        CLAMPED | {"k": 2, "normalize_routing_weights": 1},
    ],
)
@pytest.mark.parametrize(("shape", "wrap"), [((1,), Const), ((2, 33), Const), ((4,), np.asarray)])
def test_float(attributes, shape, wrap):
    first = layer(INNER * (1 + ("swiglu_fusion" in attributes)), WIDTH, len(shape) > 1, wrap)
    inputs = tokens(*shape) + first + layer(WIDTH, INNER, len(shape) > 1, wrap)
    model, feed = ms("MoE", inputs, dynamic=len(shape) > 1, **attributes)
    check(model, feed, threads=2)
    if wrap is Const:
        assert_packed(model)


def test_float16_weights_stay_narrow():
    def experts(dtype):
        layers = layer(INNER, WIDTH, dtype="float16") + layer(WIDTH, INNER, dtype="float16")
        inputs = [x.astype(dtype) for x in tokens(7, dtype="float16")]
        return ms("MoE", inputs + [Const(w.value.astype(dtype)) for w in layers], k=2)

    check(*experts("float16"), run_ort(*experts("float32"))[0].astype("float16"), tolerance=2e-3)
    assert_packed(experts("float16")[0])


def test_every_layout_of_the_gate_gives_the_same():
    (gate, _), (up, _) = layer(INNER, WIDTH), layer(INNER, WIDTH, seed=1)
    down = layer(WIDTH, INNER)

    def experts(first, third, fusion):
        inputs = [*tokens(6), Const(first), None, *down, third]
        return ms("MoE", inputs, k=2, **CLAMPED | {"swiglu_fusion": fusion})

    pairs = np.stack([gate.value, up.value], 2).reshape(EXPERTS, -1, WIDTH)
    expected = run_ort(*experts(pairs, None, 1))
    check(*experts(np.concatenate([gate.value, up.value], 1), None, 2), expected)
    check(*experts(gate.value, up, 0), expected)
    with pytest.raises(graft.Error, match="either 'swiglu_fusion' or the weights of FC3"):
        run(*experts(gate.value, None, 0))


def quantised_layer(n, k, bits, block, zeros):
    """Gives the layer's inputs, its zero points, and its weights as floats."""
    rng = np.random.default_rng(n)

    def pack(codes):
        spare = [(0, 0)] * (codes.ndim - 1) + [(0, -codes.shape[-1] % (8 // bits))]
        parts = np.pad(codes, spare).reshape(*codes.shape[:-1], -1, 8 // bits)
        return Const((parts << np.arange(0, 8, bits)).sum(-1).astype("uint8"))

    codes = rng.integers(0, 1 << bits, (EXPERTS, n, k))
    shape = (EXPERTS, n, k // block) if block else (EXPERTS, n)
    scales = (rng.uniform(0.5, 1, shape) / (1 << bits) / 4).astype("float32")
    middle = rng.integers(0, 1 << bits, shape) if zeros else np.full(shape, 1 << bits - 1)
    each = (EXPERTS, n, -1, 1)
    blocks = codes.reshape(EXPERTS, n, -1, block or k)
    floats = ((blocks - middle.reshape(each)) * scales.reshape(each)).reshape(codes.shape)
    bias = Const(randn(EXPERTS, n))
    return (
        [pack(codes), Const(scales), bias],
        pack(middle) if zeros else None,
        [Const(floats.astype("float32")), bias],
    )


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("block", [0, 32])
@pytest.mark.parametrize("zeros", [False, True])
@pytest.mark.parametrize("count", [1, 70])
def test_quantised(bits, block, zeros, count):
    first = quantised_layer(2 * INNER, WIDTH, bits, block, zeros)
    second = quantised_layer(WIDTH, INNER, bits, block, zeros)
    inputs = [*tokens(count), *first[0], *second[0], None, None, None, first[1], second[1]]
    blocks = {"block_size": block} if block else {}
    model, feed = ms("QMoE", inputs, k=2, expert_weight_bits=bits, **CLAMPED, **blocks)
    floats = tokens(count) + first[2] + second[2]
    check(model, feed, run_ort(*ms("MoE", floats, k=2, normalize_routing_weights=1, **CLAMPED)))
    check(model, feed, tolerance=2e-2 if bits == 8 and block else 1e-3)  # there it rounds its input
    assert_packed(model)


@pytest.mark.parametrize("normalize", [0, 1])
def test_weights_of_the_experts_apart_from_their_ranking(normalize):
    layers = quantised_layer(INNER, WIDTH, 8, 0, False)[0]
    layers += quantised_layer(WIDTH, INNER, 8, 0, False)[0]
    inputs = tokens(4) + layers + [None] * 6 + [abs(randn(4, EXPERTS, seed=1))]
    check(*ms("QMoE", inputs, k=2, expert_weight_bits=8, normalize_routing_weights=normalize))
