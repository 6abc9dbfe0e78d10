"""The attention operators of ONNX Runtime's domain, against ONNX Runtime where it runs them."""

import numpy as np
import onnxruntime
import pytest

import graft
from support import Const, check, node_types, one_node, randn, run, run_ort

B, S, HEADS, SIZE = 2, 5, 4, 16
WIDTH = HEADS * SIZE


def ms(op, inputs, outputs=1, **attributes):
    return one_node(op, inputs, outputs, domain="com.microsoft", **attributes)


def i32(values):
    return np.array(values, np.int32)


def bits(*shape):
    mask = (randn(*shape) > -0.5).astype(np.int32)
    mask[..., 0] = 1
    return mask


def masks(total):
    return {
        "none": None,
        "lengths": i32([total - 2, total]),
        "ends and starts": i32([total, total - 1, 1, 0]),
        "keys": bits(B, total),
        "all hidden": bits(B, total) * i32([[0], [1]]),
        "queries and keys": bits(B, S, total),
    }


def projection(width=3 * WIDTH):
    return [randn(B, S, 24), Const(randn(24, width) / 5), Const(randn(width))]


@pytest.mark.parametrize("form", masks(S))
@pytest.mark.parametrize(("past", "causal"), [(0, 0), (0, 1), (3, 0), (3, 1)])
def test_attention(form, past, causal):
    cache = randn(2, B, HEADS, past, SIZE) if past else None
    inputs = [*projection(), masks(S + past)[form], cache]
    model = ms("Attention", inputs, 2, num_heads=HEADS, unidirectional=causal, dynamic=True)
    # A row that sees nothing has scores near -10000, where float32 keeps three decimals.
    blind = form == "all hidden" or (form == "ends and starts" and causal and not past)
    check(*model, tolerance=2e-3 if blind else 1e-5)


@pytest.mark.parametrize("v_width", [WIDTH, 24])
def test_attention_with_sizes_bias_scale_and_fill(v_width):
    inputs = [*projection(2 * WIDTH + v_width), bits(B, S), None, randn(1, HEADS, S, S)]
    attributes = {"qkv_hidden_sizes": [WIDTH, WIDTH, v_width], "mask_filter_value": -2.0}
    check(*ms("Attention", inputs, num_heads=HEADS, scale=0.3, **attributes))


def test_attention_reads_its_projection_in_place():
    model, _ = ms("Attention", projection(), num_heads=HEADS)
    assert [t for t in node_types(model) if t != "Reshape"] == ["PackedMatMul", "Attention"]


def test_masks_that_onnx_runtime_lacks_on_the_cpu():
    def attention(mask):
        inputs = [*projection(), mask, randn(2, B, HEADS, 2, SIZE)]
        return ms("Attention", inputs, 2, num_heads=HEADS)

    square = bits(B, 1, 9, 9)
    check(*attention(square), run_ort(*attention(square[:, 0, 2 : 2 + S, : 2 + S].copy())))
    check(*attention(i32([4, 6, 0, 5, 10, 0, 7, 14])), run_ort(*attention(i32([4, 6]))))


def tables(rows, turned):
    angles = np.arange(rows)[:, None] / 10000 ** (np.arange(0, turned, 2) / turned)
    return [Const(f(angles).astype(np.float32)) for f in (np.cos, np.sin)]


@pytest.mark.parametrize("turned", [0, 8])
def test_attention_with_rotary(turned):
    x, weights, bias = projection()
    past = randn(2, B, HEADS, 3, SIZE)
    q, k, v = np.split(x @ weights.value + bias.value, 3, axis=2)
    rotary = {"num_heads": HEADS, "rotary_embedding_dim": turned}
    rest = [np.array([3]), *tables(8, turned or SIZE)]
    q, k = (run_ort(*ms("RotaryEmbedding", [part.copy(), *rest], **rotary))[0] for part in (q, k))
    inputs = [q, k, v.copy(), None, None, None, *past]
    y, *present = run_ort(*ms("MultiHeadAttention", inputs, 3, num_heads=HEADS))
    model = ms("Attention", [x, weights, bias, None, past], 2, do_rotary=1, **rotary)
    check(*model, [y, np.stack(present)])


def qkv(tokens=S, keys=S, kv_width=WIDTH):
    shapes = [(B, tokens, WIDTH), (B, keys, kv_width), (B, keys, kv_width)]
    return [randn(*shape, seed=seed) for seed, shape in enumerate(shapes)]


def caches(length, heads=HEADS):
    return [randn(B, heads, length, SIZE, seed=seed) for seed in (7, 8)]


@pytest.mark.parametrize("form", ["none", "lengths", "keys", "queries and keys"])
@pytest.mark.parametrize("causal", [0, 1])
def test_multi_head_with_past(form, causal):
    inputs = [*qkv(), Const(randn(3 * WIDTH)), masks(S + 3)[form], randn(B, 1, S, S + 3)]
    attributes = {"num_heads": HEADS, "unidirectional": causal}
    check(*ms("MultiHeadAttention", [*inputs, *caches(3)], 3, dynamic=causal, **attributes))


@pytest.mark.parametrize(("tokens", "causal"), [(S, 0), (1, 0), (1, 1)])
@pytest.mark.parametrize("cached", [False, True])
def test_multi_head_across_sequences(tokens, causal, cached):
    q, k, v = qkv(tokens, 7)
    inputs = [q, *(caches(7) if cached else (k, v)), Const(randn(3 * WIDTH)), bits(B, 7)]
    check(*ms("MultiHeadAttention", inputs, num_heads=HEADS, unidirectional=causal))


def test_multi_head_scores():
    inputs = [*qkv(), None, bits(B, S + 3), None, *caches(3)]
    model, feed = ms("MultiHeadAttention", inputs, 4, num_heads=HEADS, mask_filter_value=-3.0)
    model.graph.output[3].type.tensor_type.elem_type = 1  # ONNX Runtime does not infer it
    check(model, feed)


def test_multi_head_packed():
    parts = qkv()
    expected = run_ort(*ms("MultiHeadAttention", parts, num_heads=HEADS))
    packed = np.stack([part.reshape(B, S, HEADS, SIZE) for part in parts], axis=3)
    for inputs in [packed], [parts[0], packed[:, :, :, 1:].copy()]:
        check(*ms("MultiHeadAttention", inputs, num_heads=HEADS), expected)


def group_query(tokens, lengths, room, *rest, packed=False, total=None, outputs=3, **attributes):
    parts = qkv(tokens, tokens, 2 * SIZE)
    if packed:
        parts = [np.concatenate(parts, axis=2), None, None]
    past = [None, None] if room is None else caches(room, 2)
    inputs = [x if x is None else x[: len(lengths)] for x in parts + past]
    inputs += [i32(lengths) - 1, i32(total or max(lengths)), *rest]
    return ms("GroupQueryAttention", inputs, outputs, num_heads=HEADS, kv_num_heads=2, **attributes)


STEPS = {
    "first prompt": (S, [S, S], None),
    "empty past": (S, [S, S], 0),
    "padded prompt": (S, [3, S], 9),
    "later prompt": (S, [8], 3),
    "token": (1, [7, 7], 6),
    "token with room": (1, [4, 37], 40),
    "long prompt": (70, [70, 70], 80),
}


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("packed", [False, True])
def test_group_query(step, packed):
    check(*group_query(*STEPS[step], packed=packed), threads=2)
    rotary = {"do_rotary": 1, "rotary_interleaved": packed, "dynamic": True}
    check(*group_query(*STEPS[step], *tables(80, SIZE), packed=packed, **rotary))


@pytest.mark.parametrize("step", ["first prompt", "later prompt", "token with room"])
def test_group_query_options(step):
    tokens, lengths, _ = STEPS[step]
    check(*group_query(*STEPS[step], local_window_size=3, scale=0.4))
    check(*group_query(*STEPS[step], causal=0))
    positions = np.arange(len(lengths) * tokens).reshape(-1, tokens) * 3 + 2
    bias = randn(1, HEADS, tokens, max(lengths))
    check(*group_query(*STEPS[step], *tables(80, SIZE), positions, bias, do_rotary=1, softcap=1.5))


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("positions", [[3], [[4, 0, 1, 8, 2], [1, 2, 3, 4, 5]]])
@pytest.mark.parametrize("shape", [(B, S, 2 * 44), (B, 2, S, 44)])
def test_rotary(interleaved, positions, shape):
    for turned, sizes in (44, {}), (12, {"num_heads": 2, "rotary_embedding_dim": 12}):
        inputs = [randn(*shape), np.array(positions), *tables(9, turned)]
        check(*ms("RotaryEmbedding", inputs, interleaved=interleaved, dynamic=True, **sizes))


@pytest.mark.parametrize("step", STEPS)
def test_group_query_sinks(step):
    check(*group_query(*STEPS[step], smooth_softmax=1))
    sinks = np.float32([-1, 0.5, 3, 200])
    check(*group_query(*STEPS[step], *[None] * 4, sinks))
    window = -1 if step == "padded prompt" else 3  # what padding sees is not specified
    check(
        *group_query(*STEPS[step], *[None] * 4, Const(sinks), packed=True, local_window_size=window)
    )


@pytest.mark.parametrize("step", ["first prompt", "later prompt", "token", "token with room"])
@pytest.mark.parametrize("shown", [1, 2])
@pytest.mark.parametrize("options", [{}, {"softcap": 1.5, "local_window_size": 3}])
def test_group_query_scores(step, shown, options):
    model, feed = group_query(*STEPS[step], outputs=4, qk_output=shown, **options)
    model.graph.output[3].type.tensor_type.elem_type = 1
    check(model, feed)


@pytest.mark.parametrize("packed", [False, True])
def test_group_query_normalises_heads(packed):
    step, rotary = STEPS["later prompt"], tables(80, SIZE)
    weights = [randn(SIZE, seed=seed) for seed in (1, 2)]
    plain, feed = group_query(*step, *rotary, do_rotary=1)
    for name, weight, epsilon in zip(("x0", "x1"), weights, (0.5, 0.25), strict=True):
        x = feed[name].reshape(1, S, -1, SIZE)
        feed[name] = (x / np.sqrt((x * x).mean(-1, keepdims=True) + epsilon) * weight).reshape(
            1, S, -1
        )
    options = {"do_rotary": 1, "qk_norm_epsilon": 0.5, "k_norm_epsilon": 0.25, "packed": packed}
    check(*group_query(*step, *rotary, *[None] * 5, *weights, **options), run_ort(plain, feed))


def run_in_place(model, feed, shared):
    """ONNX Runtime's outputs, where those in `shared` must be the memory of an input."""
    session = onnxruntime.InferenceSession(model.SerializeToString())
    binding = session.io_binding()
    values = {k: onnxruntime.OrtValue.ortvalue_from_numpy(v.copy()) for k, v in feed.items()}
    for name, value in values.items():
        binding.bind_ortvalue_input(name, value)
    for output in model.graph.output:
        if output.name in shared:
            binding.bind_ortvalue_output(output.name, values[shared[output.name]])
        else:
            binding.bind_output(output.name)
    session.run_with_iobinding(binding)
    return binding.copy_outputs_to_cpu()


def in_cache(tokens, past, room, indirection=None, mask=None, **attributes):
    inputs = [*qkv(tokens, tokens), Const(randn(3 * WIDTH)), mask, None, *caches(room), i32([past])]
    return ms("MultiHeadAttention", [*inputs, indirection], 3, num_heads=HEADS, **attributes)


@pytest.mark.parametrize(("tokens", "past"), [(1, 0), (1, 4), (3, 4)])
def test_multi_head_in_a_cache_of_fixed_size(tokens, past):
    mask = bits(B, past + tokens)
    inputs = [*qkv(tokens, tokens), Const(randn(3 * WIDTH)), mask, None]
    inputs += [cache[:, :, :past].copy() for cache in caches(9)]
    y, *grown = run_ort(*ms("MultiHeadAttention", inputs, 3, num_heads=HEADS, unidirectional=1))
    present = caches(9)
    for cache, part in zip(present, grown, strict=True):
        cache[:, :, : past + tokens] = part
    check(*in_cache(tokens, past, 9, mask=mask, unidirectional=1), [y, *present])


def test_multi_head_with_beams():
    model, feed = in_cache(1, 4, 9, bits(1, B, 9))
    check(model, feed, run_in_place(model, feed, {"y1": "x6", "y2": "x7"}))


@pytest.mark.parametrize("beams", [False, True])
@pytest.mark.parametrize("masked", [False, True])
def test_decoder_masked(beams, masked):
    masking = [bits(B, 5), randn(1, HEADS, 1, 5)] if masked else [None, None]
    inputs = [*qkv(1, 1), *masking, *caches(9), i32([4])]
    inputs += [i32([B]), bits(1, B, 9)] if beams else [None, None]
    attributes = {"num_heads": HEADS, "past_present_share_buffer": 1, "scale": 0.3}
    model, feed = ms(
        "DecoderMaskedMultiHeadAttention", [*inputs, randn(3 * WIDTH)], 3, **attributes
    )
    check(model, feed, run_in_place(model, feed, {"y1": "x5", "y2": "x6"}))


def test_decoder_masked_across_sequences():
    inputs = [qkv(1)[0], *caches(7), bits(B, 7), *[None] * 6, randn(3 * WIDTH)]
    check(*ms("DecoderMaskedMultiHeadAttention", inputs, num_heads=HEADS))


@pytest.mark.parametrize(("tokens", "lengths"), [(60, [60, 60]), (1, [50, 50])])
@pytest.mark.parametrize("packed", [False, True])
def test_sparse(tokens, lengths, packed):
    parts = qkv(tokens, tokens, 2 * SIZE)
    inputs = [np.concatenate(parts, axis=2), None, None] if packed else parts
    past = caches(64, 2)
    for cache in past:
        for sample, length in zip(cache, lengths, strict=True):
            sample[:, length - tokens :] = 0
    rows = i32([[0, 1, 3, 5, 8], [0, 1, 3, 6, 9]])
    columns = i32([[0, 0, 1, 1, 2, 1, 2, 3, -1], [0, 0, 1, 0, 1, 2, 0, 2, 3]])
    inputs += [*past, Const(rows), Const(columns), i32([max(lengths)]), i32(lengths)]
    sizes = {"num_heads": HEADS, "kv_num_heads": 2, "sparse_block_size": 16, "do_rotary": packed}
    model, feed = ms("SparseAttention", inputs + tables(64, SIZE) * packed, 3, **sizes)
    check(model, feed, run_in_place(model, feed, {"y1": "x3", "y2": "x4"}))


def test_rotary_with_a_scale_packed_batches_and_a_wider_cache():
    inputs = [randn(1, S, 2 * 44), np.array([[4, 0, 1, 8, 2]]), *tables(9, 44)]
    check(*ms("RotaryEmbedding", inputs, scale=2.0, is_packed_batching=1))
    check(*ms("RotaryEmbedding", inputs, num_heads=2, rotary_embedding_dim=12))


@pytest.mark.parametrize("layout", [0, 1])
@pytest.mark.parametrize("shape", [(B, S, 2 * 24), (B, 2, S, 24)])
@pytest.mark.parametrize(
    ("sections", "options"),
    [([6, 4, 2], {}), ([2, 3, 1], {"rotary_embedding_dim": 12, "interleaved": 1, "scale": 2.0})],
)
def test_multimodal_rotary(layout, shape, sections, options):
    positions = np.random.default_rng(0).integers(0, 9, (3, B, S))
    inputs = [randn(*shape), positions, *tables(9, 2 * sum(sections))]
    options = options | {"num_heads": 2, "mrope_section": sections, "mrope_layout": layout}
    check(*ms("MRotaryEmbedding", inputs, dynamic=True, **options))


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (group_query(1, [9, 9], 4), "8 past tokens, but the past holds 4"),
        (group_query(1, [9, 3], 20, total=5), "a length of 9 does not fit 5 keys"),
        (group_query(1, [-1, 3], 20), "a length of -1"),
        (group_query(S, [2, 2], 20), "a total length of 2"),
        (group_query(1, [9, 9], 20, *tables(8, SIZE), do_rotary=1), "position 8 is outside"),
        (group_query(1, [9, 9], 20, do_rotary=1), "needs 'cos_cache'"),
        (group_query(1, [9, 9], 20, *[None] * 4, randn(3)), "there are 3 sinks"),
        (group_query(1, [9, 9], 20, k_quant_type="PER_TENSOR"), "'k_quant_type'"),
        (group_query(1, [9, 9], 20, newly_added=1), "attribute 'newly_added' is unknown"),
        (ms("Attention", [*projection(), i32([1, 2, 3])], num_heads=4), r"mask of shape \[3\]"),
        (ms("Attention", projection(), num_heads=5), "cannot reshape"),
        (ms("Attention", projection(), num_heads=0), "'num_heads' cannot be 0"),
        (ms("Attention", projection(), num_heads=4, past_present_share_buffer=1), "share_buffer"),
        (in_cache(1, 9, 9), "write index 9 is out of range"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(case, message):
    with pytest.raises(graft.Error, match=message):
        run(*case)


@pytest.mark.parametrize("mask", [None, bits(B, 7)])
def test_samples_that_share_their_keys(mask):
    def attention(copies):
        shared = [np.repeat(cache[:1], copies, 0) for cache in caches(7)]
        bias = randn(B, HEADS, 1, 7)
        return ms("MultiHeadAttention", [qkv(1)[0], *shared, None, mask, bias], num_heads=HEADS)

    check(*attention(1), run_ort(*attention(B)))
