"""Leaving out padding, and rows that nobody reads."""

import json

import numpy as np
import onnx
import pytest

import graft
from command import call, call_json
from encoders import WIDTH, WORDS, Encoder
from support import assert_close, check, load, node_types, run, run_ort

FORMS = ["added", "filled", "square", "biased", "rotary", "fused", "causal", "relative", "erased"]
MASK = np.array(
    [
        [1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0],
        [0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1],
        [0, 1, 1, 0, 0, 1, 1, 0, 0, 0, 0],
        [1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0],
        [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1],
        [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0],
    ]
)
WITHOUT = {"disable_passes": "skip_padding,pick_rows,copy_row_dims"}


def feed_of(mask):
    return {"ids": np.random.default_rng(0).integers(WORDS, size=mask.shape), "mask": mask}


FEED = feed_of(MASK)


def weights_of(e):
    return e("Cast", e("Unsqueeze", "mask", [2]), to=1)


HEADS = {
    "first": lambda e: e.linear(e("Gather", e.hidden, 0, axis=1)),
    "last": lambda e: e("Slice", e.linear(e.hidden), [-1], [99], [1]),
    "third": lambda e: e("Gather", e.hidden, 2, axis=1),
    "mean": lambda e: e("ReduceSum", e("Mul", e.hidden, weights_of(e)), [1]),
    "greatest": lambda e: e(
        "ReduceMax", e("Where", e("Equal", weights_of(e), 0.0), -1e9, e.hidden), [1]
    ),
}


@pytest.mark.parametrize("dynamic", [True, False])
@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("form", FORMS)
def test_unseen_padding_is_skipped_and_changes_nothing(form, head, dynamic):
    e = Encoder(form)
    model = e.model(FEED, [HEADS[head](e)], dynamic)
    types = node_types(model)
    assert (types.count("RaggedAttention"), types.count("Attention")) == (2, 0)
    fast, plain = load(model, threads=2), load(model, **WITHOUT)
    for mask in [MASK, np.ones_like(MASK), *([MASK[:1], MASK[1:3, :7]] if dynamic else [])]:
        assert_close(fast.run(feed_of(mask)), plain.run(feed_of(mask)))


@pytest.mark.parametrize("form", FORMS)
def test_against_onnx_runtime(form):
    e, feed = Encoder(form), feed_of(MASK[[0, 3, 4]])
    check(e.model(feed, [HEADS["first"](e)]), feed, threads=2)


@pytest.mark.parametrize("form", FORMS)
def test_visible_padding_is_exact_or_zero_by_option(form):
    e = Encoder(form)
    model = e.model(FEED, [e.hidden, HEADS["first"](e)])
    assert "RaggedAttention" not in node_types(model)
    for mask in (MASK, MASK[[4]] * (np.arange(11) != 3)):
        hidden, pooled = run(model, feed_of(mask))
        padding = (mask == 0) & mask.any(axis=1, keepdims=True)
        skipped = run(model, feed_of(mask), skip_padding=True)
        assert_close(skipped, [np.where(padding[..., None], 0, hidden), pooled])
        assert not skipped[0][padding].any()


def test_only_live_rows_are_computed(tmp_path):
    e = Encoder("added")
    onnx.save(e.model(FEED, [HEADS["first"](e)]), tmp_path / "model.onnx")
    np.savez(tmp_path / "feed.npz", **feed_of(MASK[[0, 3]]))
    plan = call_json(
        "inspect", tmp_path / "model.onnx", "--stage=plan", "-i", tmp_path / "feed.npz"
    )
    products = [step for step in plan["steps"] if step["type"] == "PackedMatMul"]
    rows = [
        int(np.prod(json.loads(step["output"].removeprefix("float32"))[:-1])) for step in products
    ]
    assert sorted(rows) == [2] * 5 + [5] * 8  # the last layer has all rows for keys and values only


@pytest.mark.parametrize(
    "head",
    [
        lambda e: e("ReduceMean", e.hidden, [1]),
        lambda e: e("ReduceSum", e("Add", e.hidden, weights_of(e)), [1]),
        lambda e: e("Gather", e.hidden, [1, 9], axis=1),
        lambda e: e("Softmax", e.hidden, axis=1),
    ],
)
def test_padding_that_is_mixed_in_is_computed_even_with_the_option(head):
    e = Encoder("added")
    model = e.model(FEED, [head(e)])
    assert_close(run(model, FEED, skip_padding=True), run(model, FEED, **WITHOUT))


@pytest.mark.parametrize("form", ["added", "filled", "square"])
@pytest.mark.parametrize("hidden_score", [-3, -1e4, -np.inf])
def test_a_mask_must_really_hide(form, hidden_score):
    e, feed = Encoder(form, hidden_score=hidden_score), feed_of(MASK[:5])
    model = e.model(feed, [HEADS["mean"](e)])
    assert_close(run(model, feed), run_ort(model, feed))


def test_nan_in_the_padding_still_spreads():
    e, feed = Encoder("added"), feed_of(MASK[:2])
    next(c for c in e.constants.values() if np.shape(c) == (WORDS, WIDTH))[0] = np.nan
    feed["ids"] = np.maximum(feed["ids"], 1)
    feed["ids"][0, -1] = 0
    (y,) = run(e.model(feed, [HEADS["mean"](e)]), feed)
    assert np.isnan(y).all(axis=(1, 2)).tolist() == [True, False]


def test_a_mask_may_broadcast_over_the_batch():
    e, feed = Encoder("added"), FEED | {"mask": MASK[:1]}
    check(e.model(feed, [HEADS["first"](e)]), feed)


def test_dynamic_quantisation_needs_the_option_and_then_matches_the_text_alone():
    e = Encoder("added", quantized=True)
    model = e.model(FEED, [HEADS["mean"](e)])
    assert "RaggedAttention" not in node_types(model)
    padded = feed_of(MASK[:1])
    alone = {name: x[:, :4] for name, x in padded.items()}
    assert_close(run(model, padded, skip_padding=True), run(model, alone))


def test_check_says_when_the_option_would_help(tmp_path):
    for head, gains in ((lambda e: e.hidden, True), (HEADS["first"], False)):
        e = Encoder("added")
        onnx.save(e.model(FEED, [head(e)]), tmp_path / "model.onnx")
        assert ("skip_padding=1" in call("check", tmp_path / "model.onnx").stdout) == gains


def test_the_options_are_kept_in_a_compiled_file(tmp_path):
    e = Encoder("square")
    onnx.save(e.model(FEED, [e.hidden]), tmp_path / "model.onnx")
    options = {"skip_padding": True, "output_slices": f"{e.hidden}[:,:,:5]"}
    graft.compile(tmp_path / "model.onnx", tmp_path / "model.graft", **options)
    expected = run(tmp_path / "model.onnx", FEED, skip_padding=True)[0][..., :5]
    assert_close(graft.load(tmp_path / "model.graft").run(FEED), [expected], 0)


@pytest.mark.parametrize("form", ["square", "causal"])
@pytest.mark.parametrize("ranges", [":,-1:", "1:3, 0:1, :-2", ":,2:5", ":,20:", ":"])
def test_output_slices(form, ranges):
    e = Encoder(form)
    name = e.linear(e.hidden)
    model = e.model(FEED, [name])
    part = tuple(
        slice(*(int(n) if n.strip() else None for n in r.split(":"))) for r in ranges.split(",")
    )
    expected = run(model, FEED)[0][part]
    assert_close(run(model, FEED, output_slices=f"{name}[{ranges}]"), [expected])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("nothing[:]", "the outputs are"),
        ("{}[0]", "each axis needs a range"),
        ("{}[::2]", "without steps"),
        ("{}[:,:,:,:]", "only 3 axes"),
    ],
)
def test_bad_output_slices(text, message):
    e = Encoder("added")
    with pytest.raises(graft.Error, match=message):
        load(e.model(FEED, [e.hidden], dynamic=False), output_slices=text.format(e.hidden))
