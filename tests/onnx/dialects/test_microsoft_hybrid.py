"""The recurrent layers and the gates of hybrid decoders, against ONNX Runtime."""

import numpy as np
import pytest

from support import Const, check, one_node, randn

B, T, DK, DV = 2, 5, 8, 6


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
    check(*ms("LinearAttention", inputs, 2, dynamic=past, **attributes))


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
