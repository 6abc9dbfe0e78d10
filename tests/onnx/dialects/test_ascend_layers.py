"""Ascend's attentions, quantised products and recurrent cells, against their formulas in numpy."""

import numpy as np
import pytest

import graft
from support import Const, check, load, make_model, node, one_node, plan_steps, randn

ABSENT = Const(np.zeros(0, np.float32))
RNG = np.random.default_rng(0)


def npu(op, inputs, expected, tolerance=1e-5, **attributes):
    expected = expected if isinstance(expected, list) else [expected]
    expected = [y.astype(np.float32) if y.dtype == np.float64 else y for y in expected]
    for dynamic in (False, True):
        options = {"domain": "npu", "opset": 17, "dynamic": dynamic} | attributes
        check(*one_node(op, inputs, len(expected), **options), expected, tolerance)


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True, initial=-1e30))
    return e / np.maximum(e.sum(-1, keepdims=True), 1e-300)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def attend(q, k, v, scale, bias=0, hidden=False):
    k, v = (np.repeat(x, q.shape[1] // x.shape[1], 1).astype(float) for x in (k, v))
    return softmax(np.where(hidden, -np.inf, scale * q @ k.swapaxes(2, 3) + bias)) @ v


def laid_out(x, layout):
    x = x if layout == "BNSD" else np.ascontiguousarray(x.swapaxes(1, 2))
    return x.reshape(*x.shape[:2], -1) if layout == "BSH" else x


Q, K, V = randn(2, 4, 5, 8), randn(2, 2, 7, 8), randn(2, 2, 7, 8, seed=1)
HEADS = {"num_heads": 4, "num_key_value_heads": 2}


@pytest.mark.parametrize("layout", ["BSH", "BNSD", "BSND"])
@pytest.mark.parametrize("mode", range(5))
@pytest.mark.parametrize("lengths", [None, ([5, 3], [7, 4])])
def test_prompt_flash_attention(layout, mode, lengths):
    bias, mask = randn(1, 4, 6, 7), randn(2, 8, 8) > 0.7
    queries, keys = (np.reshape(n, (-1, 1, 1, 1)) for n in lengths or (5, 7))
    i, j = np.arange(5)[:, None], np.arange(7)
    ahead = j - i - (keys - queries if mode > 2 else 0)
    band, given = (ahead < -2) | (ahead > 1), mask[:, None, :5, :7]
    hidden = [given | band, given, ahead > 0, ahead > 0, band][mode] | (i >= queries) | (j >= keys)
    inputs = [*(laid_out(x, layout) for x in (Q, K, V)), bias, mask, *map(np.array, lengths or [])]
    expected = laid_out(attend(Q, K, V, 0.5, bias[:, :, :5], hidden), layout)
    settings = {"sparse_mode": mode, "pre_tokens": 2, "next_tokens": 1, "scale_value": 0.5}
    npu("NPUPromptFlashAttention", inputs, expected, input_layout=layout, **HEADS, **settings)


def test_without_a_mask_there_is_no_band_and_the_scale_is_one():
    npu(
        "NPUPromptFlashAttention",
        [Q, K, V, ABSENT, ABSENT],
        attend(Q, K, V, 1),
        input_layout="BNSD",
        **HEADS,
    )


@pytest.mark.parametrize("pairs", [1, 2])
def test_incremental_flash_attention(pairs):
    q, mask, lengths = Q[:, :, :1].copy(), randn(2, 7) > 0.5, np.array([7, 3])
    hidden = (mask | (np.arange(7) >= lengths[:, None]))[:, None, None]
    inputs = [q, *np.split(K, pairs), *np.split(V, pairs), ABSENT, mask, lengths]
    npu(
        "NPUIncreFlashAttention",
        inputs,
        attend(q, K, V, 1, 0, hidden),
        input_layout="BNSD",
        num_heads=4,
    )


def test_attention_of_training_scripts():
    q, mask = Q[:, :2].copy(), randn(2, 1, 5, 7)
    y = laid_out(attend(q, K, V, 0.3, mask), "BSH").reshape(10, 16)
    npu("NPUFusedAttentionScore", [q, K, V, mask], y, scale=0.3, keep_prob=1.0)
    weights = softmax(0.3 * q @ K.swapaxes(2, 3) + mask)
    npu("NPUFusedAttentionScoreFwd", [q, K, V, mask], [y, weights], scale=0.3, keep_prob=1.0)

    xs, w, b = (
        [randn(10, 16), randn(14, 16), randn(14, 16, seed=1)],
        randn(4, 16, 16) / 4,
        randn(4, 16),
    )
    heads = [(x @ w[i].T + b[i]).reshape(2, -1, 2, 8).swapaxes(1, 2) for i, x in enumerate(xs)]
    y = laid_out(attend(*heads, 8**-0.5, mask), "BSH").reshape(10, 16) @ w[3].T
    sizes = {"attn_head_num": 2, "attn_dim_per_head": 8, "src_len": 7, "tgt_len": 5}
    npu("NPUMultiHeadAttention", [*xs, *w[:3], mask, w[3], *b[:3], ABSENT, ABSENT], y, **sizes)


def test_softmaxes():
    x, mask, bias = randn(6, 2, 4, 4), randn(3, 4, 4), randn(2, 4, 4)
    hidden = randn(6, 1, 4, 4) > 0
    npu("NPUScaledMaskedSoftmax", [x, hidden], softmax(np.where(hidden, -1e4, 2 * x)), scale=2.0)
    upper = np.triu(np.ones((4, 4), bool), 1)
    npu("NPUScaledMaskedSoftmax", [x, hidden], softmax(np.where(upper, -1e4, x)), fixed_triu_mask=1)
    y = softmax(0.5 * x.reshape(2, 3, 2, 4, 4) + mask[:, None] + bias)
    for shape in (x.shape, y.shape):
        npu(
            "NPUMaskedSoftmaxWithRelPosBias",
            [x.reshape(shape), mask, bias],
            y.reshape(shape),
            scale_value=0.5,
        )


def int8(x, dtype=np.int8):
    return np.clip(np.rint(x), np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


def test_quantisers():
    x, scale, offset = 60 * randn(6, 4, 4), np.float32([0.5, 1, 2, 4]), np.float32([0, 1, -3, 7])
    zero = offset.astype(np.int32)
    npu(
        "NPUQuantize",
        [x, scale, zero],
        int8(x / scale[:, None] + offset[:, None], np.uint8),
        axis=1,
    )
    npu("NPUQuantize", [x, scale, ABSENT], int8(x * scale, np.int32), axis=-1, dtype=3, div_mode=0)
    npu("NPUQuantize", [np.float32([[0.5]]), scale[1:2], zero[1:2]], np.int8([[2]]), dtype=2)
    npu("NPUAscendQuantV2", [x, scale, offset], int8(x * scale + offset))
    npu("NPUAntiQuant", [int8(x), scale, offset], ((int8(x) + offset) * scale).astype(np.float16))
    rows, table, ends = x[:, 0].copy(), np.stack([scale, scale, 2 * scale]), np.int32([2, 2, 6])
    smooth = table[[0, 0, 2, 2, 2, 2]]
    npu("NPUGroupQuant", [rows, table, ends, offset[1:2]], int8(rows * smooth + 1))
    v = rows * smooth
    step = np.ptp(v, axis=1) / np.float32(255)
    shift = 127 - v.max(1) / step
    npu(
        "NPUDynamicQuantV2",
        [rows, table, ends],
        [int8(v / step[:, None] + shift[:, None]), step, shift],
    )


W = RNG.integers(-128, 128, (64, 6)).astype(np.int8)


def packed_scale(scales, offsets):
    low = np.float32(scales).view(np.uint32).astype(np.uint64)
    return low | (np.int64(offsets) & 511).astype(np.uint64) << np.uint64(37) | np.uint64(1 << 46)


@pytest.mark.parametrize(("shape", "group"), [((1,), 0), ((1, 6), 0), ((2, 6), 32)])
@pytest.mark.parametrize("whole", [False, True])
def test_weight_quantised_product(shape, group, whole):
    x, scale, bias = randn(3, 64), abs(randn(*shape)) / 64, randn(6)
    offset = (9 * randn(*shape, seed=2)).round(0 if whole else 1)
    y = (
        x.astype(float) @ ((W + np.repeat(offset, group or 1, 0)) * np.repeat(scale, group or 1, 0))
        + bias
    )
    inputs = [x, Const(W), Const(scale), Const(offset), ABSENT, ABSENT, Const(bias)]
    npu("NPUWeightQuantBatchMatmulV2", inputs, y, antiquant_group_size=group, dtype=1)
    inputs[4] = Const(packed_scale([2] * 6, [-5] * 6))
    npu("NPUWeightQuantBatchMatmulV2", inputs, int8(2 * y - 5), antiquant_group_size=group, dtype=2)


def test_integer_product():
    x, scale, by_token = RNG.integers(-9, 9, (3, 64)).astype(np.int8), abs(randn(6)) / 64, randn(3)
    sums, bias = x.astype(np.int32) @ W, np.arange(6, dtype=np.int32) * 99
    tokens = by_token[:, None]
    for given, y in (
        (bias, (sums + bias) * scale * tokens),
        (randn(6), sums * scale * tokens + randn(6)),
    ):
        inputs = [x, Const(W.T.copy()), scale, None, given, by_token]
        npu("QuantBatchMatMul", inputs, y.astype(np.float16), 1e-3, domain="", transpose_x2=1)
    inputs = [x, W, Const(packed_scale([2**-6], [3]))]
    npu("QuantBatchMatMul", inputs, int8(sums / 64 + 3), domain="", dtype=2)


def lstm_steps(xs, w_x, w_h, bias, h, c):
    steps = []
    for x in xs:
        i, f, j, o = np.split(x @ w_x + h @ w_h + bias, 4, -1)
        i, f, j, o = sigmoid(i), sigmoid(f), np.tanh(j), sigmoid(o)
        c = f * c + i * j
        h = o * np.tanh(c)
        steps.append([h, h, c, i, j, f, o, np.tanh(c)])
    return list(np.array(steps).swapaxes(0, 1))


def test_recurrent_cells():
    x, h, c, w, bias = randn(5, 2, 3), randn(2, 4), randn(2, 4, seed=1), randn(7, 16) / 2, randn(16)
    inputs = [x, Const(w), Const(bias), ABSENT, h[None], c[None]]
    npu("NPULstm", inputs, lstm_steps(x, w[:3], w[3:], bias, h, c))
    backward = [y[::-1] for y in lstm_steps(x[::-1], w[:3], w[3:], bias, h, c)]
    npu("NPULstm", inputs, backward, direction=1)
    npu(
        "NPULstmCell",
        [x[0], w[:3], w[3:], h, c, bias, bias],
        lstm_steps(x[:1], w[:3], w[3:], 2 * bias, h, c),
    )

    w, bias, steps, state = randn(7, 12) / 2, randn(2, 12), [], h
    for row in x:
        (xr, xz, xn), (hr, hz, hn) = (
            np.split(s, 3, -1) for s in (row @ w[:3] + bias[0], state @ w[3:] + bias[1])
        )
        reset, update = sigmoid(xr + hr), sigmoid(xz + hz)
        new = np.tanh(xn + reset * hn)
        state = (1 - update) * new + update * state
        steps.append([state, state, update, reset, new, hn])
    npu("NPUGru", [x, h[None], w[:3], w[3:], *bias, ABSENT], list(np.array(steps).swapaxes(0, 1)))


def test_routing():
    rows, skips, bias, scales = randn(6, 4), randn(2, 3, 4), randn(5, 4), randn(3, 2)
    places, experts = np.int32([4, -1, 0, 2, 5, 1]), np.int32([[0, 4], [1, 1], [3, 2]])
    chosen = np.where(places[:, None] < 0, 0, rows[places]).reshape(2, 3, 4).swapaxes(0, 1)
    y = skips.sum(0) + (scales[..., None] * (chosen + bias[experts])).sum(1)
    npu("NPUMoeFinalizeRouting", [rows, *skips, bias, scales, places, experts], y)
    npu("NPUMoeFinalizeRoutingV2", [rows, places, *skips, bias, scales, experts], y)
    npu("NPUMoeFinalizeRoutingV2", [rows, places.clip(0)], rows[places.clip(0)])
    npu(
        "NPUMoeComputeExpertTokens",
        [np.int32([0, 0, 2, 3, 3])],
        np.int32([2, 2, 3, 5]),
        num_experts=4,
    )
    npu(
        "Bucketize",
        [np.float32([[-1, 0], [2, 9]])],
        np.int32([[0, 1], [2, 3]]),
        domain="",
        boundaries=[0.0, 2.0, 5.0],
    )
    npu("NPUScatterNdUpdate", [rows[:2], np.int32([[1]]), bias[:1]], np.stack([rows[0], bias[0]]))


def test_normalisations_and_rotation():
    x, gx, beta, gamma = randn(3, 2, 4), randn(3, 2, 4, seed=1), randn(4), randn(4, seed=1)
    v = np.float32(0.3) * x + gx
    mean, rstd = v.mean(-1, keepdims=True), (v.var(-1, keepdims=True) + 1e-6) ** -0.5
    npu("NPUDeepNorm", [x, gx, beta, gamma], [mean, rstd, (v - mean) * rstd * gamma + beta])
    rstd = (((x + gx) ** 2).mean(-1, keepdims=True) + 1e-6) ** -0.5
    npu("NPUFusedAddRmsNorm", [x, gx, gamma], [(x + gx) * rstd * gamma, rstd, x + gx])
    npu("NPUSoftmaxCrossEntropyWithLogits", [x[0], gx[0]], -(gx[0] * np.log(softmax(x[0]))).sum(1))
    turned = np.stack([-x[..., 1::2], x[..., ::2]], -1).reshape(x.shape)
    npu("NPURotaryMul", [x, beta, gamma], x * beta + turned * gamma, rotary_mode="interleave")


@pytest.mark.parametrize(
    ("op", "attributes", "message"),
    [
        ("NPUFusedAttentionScore", {"keep_prob": 0.9}, "dropout is refused"),
        ("NPUAscendQuantV2", {"dtype": 29}, "dtype 29 is refused"),
        ("NPULstm", {"flagSeq": 1}, "flagSeq=1"),
        ("NPUPsRoiPooling", {}, "no formula"),
        ("SwinTransformerLnQKV", {}, "leaves out its two permutations"),
    ],
)
def test_refusals(op, attributes, message):
    with pytest.raises(graft.Error, match=message):
        load(one_node(op, [Q], domain="npu", **attributes)[0])


def test_a_decoder_layer_runs_on_the_kernels_of_its_standard_twin():
    from bench.suites.ascend import layer

    kernels = []
    for ascend in (True, False):
        nodes, feed, constants = layer(ascend, tokens=24, width=128)
        model = make_model(
            [node(*n[:3], **n[3]) for n in nodes], feed, constants=constants, opset=23
        )
        kernels.append(sorted(step["kernel"] for step in plan_steps(model)))
    assert kernels[0] == kernels[1]
    assert {"attention_f32", "gemm_f32_widened", "rotary_f32"} <= set(kernels[0])
