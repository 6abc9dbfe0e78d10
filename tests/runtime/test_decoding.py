"""Token-by-token decoding: single queries, the cache, exported rotary embeddings, the example."""

import subprocess

import numpy as np
import onnx
import pytest

import graft
from support import (
    BUILD,
    assert_close,
    check,
    isas,
    load,
    make_model,
    node,
    node_types,
    one_node,
    randn,
    run,
    run_ort,
)


@pytest.mark.parametrize(
    ("heads", "kv_heads", "keys", "size", "value_size"),
    [
        (9, 3, 300, 64, 64),
        (7, 1, 129, 20, 75),
        (10, 2, 128, 6, 3),
        (4, 2, 17, 80, 96),
        (3, 3, 1, 2, 2),
    ],
)
@pytest.mark.parametrize("queries", [1, 2])
def test_few_queries_against_the_reference_kernel(heads, kv_heads, keys, size, value_size, queries):
    q, k = randn(2, heads, queries, size), randn(2, kv_heads, keys, size, seed=1)
    v = randn(2, kv_heads, keys, value_size, seed=2)
    seen = randn(2, heads, queries, keys, seed=3) > 0
    seen[0, 0, :, :200] = False  # whole spans, or all the keys
    for mask, attributes in (None, {}), (seen, {}), (randn(queries, keys), {"softcap": 2.0}):
        case = one_node("Attention", [q, k, v, mask], opset=23, **attributes)
        check(*case, run(*case, optimize=0), threads=2)


# ---- The cache ----


def grows_by(op, batch, heads):
    past, new = randn(batch, heads, 1, 24), randn(batch, heads, 1, 24)
    shapes = {name: [batch, heads, None, 24] for name in ("past", "past_v", "new")}
    if op == "Concat":
        nodes = [node("Neg", "new", "k"), node("Concat", "past k", "present", axis=2)]
        nodes.append(node("Concat", "past_v new", "present_v", axis=2))
        nodes.append(node("Attention", "new present present_v", "y"))
    else:
        nodes = [node("Neg", "new", "k")]
        nodes.append(
            node("Attention", ["new", "k", "new", "", "past", "past_v"], "y present present_v")
        )
    feed = {"new": new, "past": past, "past_v": past}
    return make_model(nodes, feed, "y present present_v", opset=23, shapes=shapes)


@pytest.mark.parametrize("op", ["Concat", "Attention"])
@pytest.mark.parametrize(("batch", "heads"), [(1, 1), (1, 3), (2, 5)])
@pytest.mark.parametrize("threads", [1, 2])
def test_a_dense_cache_grows_over_its_past(op, batch, heads, threads):
    source = grows_by(op, batch, heads)
    model, plain = load(source, threads), load(source, optimize=0)
    rooms = {
        name: np.full(batch * heads * 500 * 24, 7, np.float32) for name in ("present", "present_v")
    }
    keys = values = np.zeros((batch, heads, 0, 24), np.float32)
    for step, tokens in enumerate([2, 1, 5, 1, 400, 1, 3]):
        feed = {"new": randn(batch, heads, tokens, 24, seed=step), "past": keys, "past_v": values}
        expected = plain.run(feed)
        y, keys, values = model.run(feed, out=rooms)
        assert_close([y, keys, values], expected)
        assert np.shares_memory(keys, rooms["present"])


def test_a_shared_buffer_is_written_only_at_the_new_token():
    past = [randn(2, 2, 9, 16, seed=seed) for seed in range(2)]
    inputs = [randn(2, 1, 128), None, None, *past, np.int32([3, 6]), np.int32(7)]
    attributes = {"domain": "com.microsoft", "num_heads": 4, "kv_num_heads": 2}
    model, feed = one_node("GroupQueryAttention", inputs, 3, **attributes)
    model.graph.output[1].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    model.graph.output[2].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    y, *present = run_ort(model, feed)
    expected = [x.copy() for x in past]
    for kept, new in zip(expected, present, strict=True):
        kept[0, :, 3], kept[1, :, 6] = new[0, :, 3], new[1, :, 6]
    assert_close(load(model).run(feed, out={"y1": past[0], "y2": past[1]})[0], y)
    assert_close(past, expected, 0)  # a copy would have left zeros after the new token


def test_rooms_for_outputs_are_checked_and_forgotten():
    source, feed = one_node("Neg", [randn(3)])
    model, room = load(source), np.zeros(8, np.float32)
    for bad, error in [
        ({"y0": room[:2]}, graft.Error),
        ({"y0": room[::2]}, TypeError),
        ({"y0": np.zeros(8, object)}, TypeError),
        ({"y0": np.frombuffer(bytes(32), np.float32)}, ValueError),
        ({"z": room}, graft.Error),
    ]:
        with pytest.raises(error):
            model.run(feed, out=bad)
    assert_close(model.run(feed), [-feed["x0"]])
    assert not room.any()
    assert model.run(feed, out={"y0": room})[0].base is room
    assert_close(room[:3], -feed["x0"])


# ---- Rotary embeddings as exporters spell them ----


def rotary(x, out, first=(0, 12), second=(12, 99), axis=-1):
    """Nodes and constants that turn heads of 24 features by the values `cos` and `sin`."""
    bounds = {f"{out}{i}": [n] for i, n in enumerate([*first, *second, axis])}
    return [
        node("Slice", f"{x} {out}0 {out}1 {out}4", f"{out}_first"),
        node("Slice", f"{x} {out}2 {out}3 {out}4", f"{out}_second"),
        node("Neg", f"{out}_second", f"{out}_neg"),
        node("Concat", f"{out}_neg {out}_first", f"{out}_turned", axis=axis),
        node("Mul", f"{x} cos", f"{out}_straight"),
        node("Mul", f"sin {out}_turned", f"{out}_crossed"),
        node("Add", f"{out}_straight {out}_crossed", out),
    ], bounds


@pytest.mark.parametrize(
    ("x", "angles", "spelling", "recognised"),
    [
        ((2, 3, 5, 24), (2, 1, 5, 24), {}, True),
        ((1, 3, 1, 24), (2, 1, 5, 24), {"axis": 3}, True),
        ((5, 3, 24), (24,), {"second": (-12, 24)}, True),
        ((5, 3, 24), (3, 1), {}, False),
        ((5, 3, 24), (24,), {"first": (12, 24), "second": (0, 12)}, False),
        ((5, 3, 24), (24,), {"second": (11, 23)}, False),
        ((5, 24, 24), (24,), {"axis": 1}, False),
    ],
)
def test_spelled_out_rotary(x, angles, spelling, recognised):
    nodes, constants = rotary("x", "y", **spelling)
    feed = {"x": randn(*x), "cos": randn(*angles, seed=1), "sin": randn(*angles, seed=2)}
    model = make_model(nodes, feed, constants=constants, shapes={"x": [None, *x[1:]]})
    check(model, feed)
    assert (node_types(model) == ["RotateHalves"]) == recognised


# ---- examples/generate.c ----

VOCABULARY = 50


def tiny_decoder(fused):
    """One layer with 4 heads of 16 features, which share 2 heads of keys and values."""
    past = ["past_key_values.0.key", "past_key_values.0.value"]
    present = ["present.0.key", "present.0.value"]
    feed = {
        name: np.ones((1, 1), np.int64) for name in ("input_ids", "attention_mask", "position_ids")
    }
    shapes = {name: [1, None] for name in feed} | {name: ["batch", 2, None, 16] for name in past}
    feed |= {name: randn(1, 2, 0, 16) for name in past}
    angles = np.arange(40, dtype=np.float32)[:, None] / 100 ** np.linspace(
        0, 1, 8, dtype=np.float32
    )
    widths = {"wq": 64, "wk": 32, "wv": 32, "head": VOCABULARY}
    constants = {name: randn(64, n, seed=n + ord(name[1])) / 5 for name, n in widths.items()}
    constants |= {
        "words": randn(VOCABULARY, 64),
        "cos": np.cos(angles),
        "sin": np.sin(angles),
        "one": [1],
    }
    nodes = [node("Gather", "words input_ids", "x"), *(node("MatMul", f"x w{p}", p) for p in "qkv")]
    if fused:
        del feed["position_ids"]
        nodes += [
            node("ReduceSum", "attention_mask one", "sum"),
            node("Cast", "sum", "total", to=onnx.TensorProto.INT32),
            node("Sub", "sum one", "last"),
            node("Cast", "last", "seqlens", to=onnx.TensorProto.INT32),
            node("Squeeze", "total", "scalar"),
            node(
                "GroupQueryAttention",
                ["q", "k", "v", *past, "seqlens", "scalar", "cos", "sin"],
                ["y", *present],
                domain="com.microsoft",
                num_heads=4,
                kv_num_heads=2,
                do_rotary=1,
            ),
        ]
    else:
        nodes += [
            node("RotaryEmbedding", "q cos sin position_ids", "rq", num_heads=4),
            node("RotaryEmbedding", "k cos sin position_ids", "rk", num_heads=2),
            node(
                "Attention",
                ["rq", "rk", "v", "", *past],
                ["y", *present],
                q_num_heads=4,
                kv_num_heads=2,
                is_causal=1,
            ),
        ]
    nodes += [node("Add", "x y", "z"), node("MatMul", "z head", "logits")]
    return make_model(nodes, feed, ["logits", *present], constants, 23, shapes), feed


def generate(path, *arguments):
    command = [BUILD / "examples" / "generate", path, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)
    return [int(word) for word in result.stdout.split()]


@pytest.mark.parametrize(
    ("fused", "cache"), [(True, "fixed"), (True, "growing"), (False, "growing")]
)
def test_the_example_generates(fused, cache, tmp_path):
    model, feed = tiny_decoder(fused)
    onnx.save(model, path := tmp_path / "decoder.onnx")
    tokens = [3, 14, 15]
    for _ in range(12):  # with no cache: the whole text each time
        feed |= {
            "input_ids": np.array([tokens]),
            "attention_mask": np.ones((1, len(tokens)), np.int64),
        }
        if not fused:
            feed["position_ids"] = np.arange(len(tokens))[None]
        tokens.append(int(run_ort(model, feed)[0][0, -1].argmax()))
    assert len(set(tokens)) > 5
    assert generate(path, cache, 12, 0, *tokens[:3]) == tokens[3:]
    assert generate(path, cache, 12, 1e-5, *tokens[:3]) == tokens[3:]
    drawn = generate(path, cache, 30, 100, *tokens[:3])
    assert len(set(drawn)) > 5 and drawn[:12] != tokens[3:]
    assert all(0 <= token < VOCABULARY for token in drawn)


# ---- A cache that the runner owns ----


def concat_decoder():
    """As exporters spell it, with the past's length and size of head taken from its shape."""
    _, feed = tiny_decoder(fused=False)
    past = [name for name in feed if name.startswith("past")]
    constants = {f"w{p}": randn(VOCABULARY, 2, 20, seed=ord(p)) for p in "qkv"}
    nodes = [
        *(node("Gather", f"w{p} input_ids", f"g{p}") for p in "qkv"),
        *(node("Transpose", f"g{p}", p, perm=[0, 2, 1, 3]) for p in "qkv"),
        node("Concat", [past[0], "k"], "present.0.key", axis=-2),
        node("Concat", [past[1], "v"], "present.0.value", axis=2),
        node("Transpose", "present.0.key", "t", perm=[0, 1, 3, 2]),
        node("MatMul", "q t", "scores"),
        node("Softmax", "scores", "weights"),
        node("MatMul", "weights present.0.value", "logits"),
        node("Shape", past[0], "before"),
        node("Shape", "present.0.value", "after", start=-2),
        node("Concat", "before after", "sizes", axis=0),
    ]
    feed = {"input_ids": feed["input_ids"]} | {name: randn(1, 2, 0, 20) for name in past}
    shapes = {"input_ids": [1, None]} | {name: [1, 2, None, 20] for name in past}
    outputs = "logits present.0.key present.0.value sizes"
    return make_model(nodes, feed, outputs, constants, shapes=shapes), feed


DECODERS = {
    "fused": lambda: tiny_decoder(True),
    "standard": lambda: tiny_decoder(False),
    "concat": concat_decoder,
}


def read_tokens(model, feed, start, count):
    """Gives the outputs but for the presents, which become the pasts in `feed`."""
    at = np.arange(start, start + count)[None]
    given = {"input_ids": at * 7 % VOCABULARY, "position_ids": at}
    given["attention_mask"] = np.ones((1, start + count), np.int64)
    logits, key, value, *rest = model.run({name: given.get(name, feed[name]) for name in feed})
    feed |= {"past_key_values.0.key": key, "past_key_values.0.value": value}
    return [logits, *rest]


@pytest.mark.parametrize("form", DECODERS)
@pytest.mark.parametrize(("precision", "tolerance"), [("f32", 1e-6), ("int8", 3e-2)])
def test_a_runner_keeps_the_cache(form, precision, tolerance, tmp_path):
    source, empty = DECODERS[form]()
    onnx.save(source, path := tmp_path / "decoder.onnx")
    graft.compile(path, compiled := tmp_path / "decoder.graft", own_cache=1, precision=precision)
    owners = [load(source, own_cache=1, precision=precision, isa=isa) for isa in isas()]
    for owner in [*owners, load(compiled)]:
        plain, feeds = load(source, precision=precision), [dict(empty), dict(empty)]
        for start, count in [(0, 3), (3, 1), (4, 1), (5, 20), (25, 2), (27, 1), (9, 1), (0, 2)]:
            for feed in feeds:  # the last two steps go back
                feed |= {k: v[:, :, :start].copy() for k, v in feed.items() if "past" in k}
            expected = read_tokens(plain, feeds[0], start, count)
            assert_close(read_tokens(owner, feeds[1], start, count), expected, tolerance)
            assert feeds[1]["past_key_values.0.key"].shape == (1, 2, start + count, 0)


@pytest.mark.parametrize("form", DECODERS)
def test_a_runner_refuses_a_past_that_it_does_not_hold(form):
    source, feed = DECODERS[form]()
    model, pasts = load(source, own_cache=1), [name for name in feed if "past" in name]
    read_tokens(model, feed, 0, 3)
    with pytest.raises(graft.Error, match="goes on from 5 tokens, but this runner's cache holds 3"):
        read_tokens(model, feed | dict.fromkeys(pasts, randn(1, 2, 5, 0)), 5, 1)
    with pytest.raises(graft.Error, match="a past must be empty"):
        read_tokens(model, feed | dict.fromkeys(pasts, randn(1, 2, 3, 16)), 3, 1)
    with pytest.warns(UserWarning, match="own_cache has no effect"):
        load(one_node("Relu", [randn(1)])[0], own_cache=1)
