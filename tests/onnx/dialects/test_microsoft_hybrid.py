"""The recurrent layers and the gates of hybrid decoders, against ONNX Runtime."""

import numpy as np
import pytest

from support import Const, check, one_node, randn

B, T, DK, DV = 2, 5, 8, 70


def ms(op, inputs, outputs=1, **attributes):
    return one_node(op, inputs, outputs, domain="com.microsoft", **attributes)


@pytest.mark.parametrize("rule", ["linear", "gated", "delta", "gated_delta"])
@pytest.mark.parametrize(("q", "k", "v"), [(2, 2, 2), (4, 2, 2), (2, 2, 4), (2, 4, 4), (4, 1, 2)])
@pytest.mark.parametrize("past", [False, True])
def test_linear_attention(rule, q, k, v, past):
    inputs = [randn(B, T, q * DK, seed=1), randn(B, T, k * DK) / 3, randn(B, T, v * DV)]
    inputs += [randn(B, v, DK, DV) if past else None]
    inputs += [-abs(randn(B, T, v * DK if past else v)) if "gated" in rule else None]
    inputs += [abs(randn(B, T, 1 if past else v)) / 2 if "delta" in rule else None]
    attributes = {"q_num_heads": q, "kv_num_heads": v, "update_rule": rule, "scale": past / 2}
    check(*ms("LinearAttention", inputs, 2, dynamic=past, **attributes), threads=2)


@pytest.mark.parametrize("past", [False, True])
@pytest.mark.parametrize("last", [0, 1])
@pytest.mark.parametrize(("activation", "dilation"), [("none", 1), ("silu", 2)])
def test_causal_convolution(past, last, activation, dilation):
    x, state = (randn(B, n, 2, 3) if last else randn(B, 6, n) for n in (T, 3 * dilation))
    inputs = [x, Const(randn(6, 1, 4)), Const(randn(6)), state if past else None]
    attributes = {"activation": activation, "dilation": dilation, "channels_last": last}
    check(*ms("CausalConvWithState", inputs, 2, **attributes))


@pytest.mark.parametrize("form", ["flat", "batched", "packed", "ragged", "ragged and new"])
@pytest.mark.parametrize(
    ("decays", "attributes"),
    [
        ((), {"scale": 0.5}),
        ((), {"update_rule": "linear"}),
        ((DK,), {"update_rule": "gated"}),
        ((), {"update_rule": "delta", "qk_l2_norm": 1}),
        ((), {"gate_activation": "softplus", "beta_activation": "sigmoid", "qk_l2_norm": 1}),
        ((DK,), {"gate_activation": "kda", "gate_lower_bound": -2.0}),
    ],
)
def test_gated_delta_net(form, decays, attributes):
    tokens = (B, T) if form == "batched" else (B * T,)
    small = 1e-4 if "qk_l2_norm" in attributes else 0.3
    parts = [randn(*tokens, 2, DK, seed=seed) * small for seed in (1, 2)] + [randn(*tokens, 4, DV)]
    if form == "packed":
        parts = [np.concatenate([x.reshape(B * T, -1) for x in parts], 1), None, None]
    rule = attributes.get("update_rule", "gated_delta")
    inputs = [*parts, np.int32([0, 3, B * T]) if "ragged" in form else None]
    inputs += [-abs(randn(*tokens, 4, *decays)) if "gated" in rule else None]
    inputs += [abs(randn(*tokens, 4, seed=3)) / 2 if "delta" in rule else None]
    inputs += [None if "new" in form else randn(B, 4, DV, DK)]
    if "gate_activation" in attributes:
        inputs += [Const(randn(4)), Const(randn(4, *decays, seed=4))]
    check(*ms("GatedDeltaNet", inputs, 2, dynamic=form == "batched", **attributes))


STREAMS, FLAT = randn(B, T, 3, 4), randn(B, T, 12)


@pytest.mark.parametrize(
    ("op", "inputs", "outputs", "attributes"),
    [
        ("GatedAdd", [FLAT, randn(B, T, 12, seed=1), randn(B, T, 1)], 1, {}),
        ("ScaledSiLU", [FLAT], 1, {"alpha": 0.5}),
        ("ScaledSiLU", [FLAT, np.float32(3)], 1, {"alpha": 0.5}),
        ("LinearAttentionGate", [FLAT, randn(12), randn(12, seed=1), -FLAT], 2, {}),
        ("GatedRMSNorm", [FLAT, randn(4), randn(B, T, 12, seed=1)], 1, {"epsilon": 0.1}),
        ("GatedRMSNorm", [FLAT, randn(12), -FLAT], 1, {"activation": "sigmoid"}),
        (
            "EngramGate",
            [STREAMS, STREAMS + 1, randn(B, T, 4), *(randn(3, 4, seed=i) for i in range(3))],
            2,
            {},
        ),
        ("BranchwiseRMSNorm", [STREAMS], 1, {}),
        ("BranchwiseRMSNorm", [STREAMS, randn(4)], 1, {"epsilon": 0.1}),
        ("BranchwiseRMSNorm", [FLAT, randn(12)], 1, {"num_branches": 3}),
        ("HyperConnectionPreMix", [STREAMS, randn(B, T, 3)], 1, {"reduction_scale": 0.5}),
        ("HyperConnectionPreMix", [FLAT, FLAT + 1], 1, {"num_branches": 3}),
        ("HyperConnectionPostMix", [STREAMS, randn(B, T, 4), STREAMS + 1], 1, {}),
        (
            "HyperConnectionPostMix",
            [FLAT, randn(B, T, 4), randn(B, T, 3), randn(B, T, 3, 3)],
            1,
            {"num_branches": 3},
        ),
    ],
)
def test_gates(op, inputs, outputs, attributes):
    check(*ms(op, inputs, outputs, dynamic=True, **attributes))


@pytest.mark.parametrize(("activation", "dilation"), [("none", 1), ("silu", 2)])
def test_causal_convolution_of_ragged_requests(activation, dilation):
    inputs = [randn(10, 6), Const(randn(6, 1, 3)), np.int32([0, 1, 8, 10])]
    inputs += [Const(randn(6)) if dilation > 1 else None, randn(3, 6, 2 * dilation)]
    check(*ms("VarlenCausalConvWithState", inputs, 2, activation=activation, dilation=dilation))


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize(
    "form",
    ["", "past offsets", "past eos", "eos reset", "past eos reset segments", "past segments"],
)
def test_hashes_of_ngrams(dtype, form):
    rng = np.random.default_rng(0)

    def draw(*shape, below=5, kind=dtype, only=""):
        return rng.integers(1, below, shape).astype(kind) if only in form else None

    ids, tables = draw(2, 9), [draw(4, below=np.iinfo(dtype).max), draw(6, below=1000)]
    rest = [draw(2, 3, only="past"), draw(6, only="offsets"), draw(only="eos")]
    segments = draw(2, 9, below=3, kind="int32", only="segments")
    sizes = {
        "max_ngram_size": 4,
        "n_head_per_ngram": 2,
        "pad_id": 7,
        "reset_on_eos": "reset" in form,
    }
    check(*ms("NGramHashMapping", [ids, *tables, *rest, segments], 2, **sizes))
    inputs = [ids.ravel(), *tables, np.int32([0, 2, 18]), *rest]
    if segments is not None:
        inputs += [segments.ravel(), draw(2, 3, below=3, kind="int32", only="eos")]
    check(*ms("VarlenNGramHashMapping", inputs, 2 + ("segments" in form), **sizes))


@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"n_group": 4, "topk_group": 2, "router_sentinel": -50.0},
        {"n_group": 6, "topk_group": 3, "group_topk": 5},
    ],
)
def test_router_by_groups(attributes):
    check(*ms("MoEGroupRouter", [FLAT, Const(randn(12) / 4)], top_k=3, dynamic=True, **attributes))
