"""Attention that skips what its mask hides, and its products in 16-bit integers."""

import numpy as np
import pytest

from support import assert_close, check, isas, make_model, node, one_node, randn, run

TOKENS = 300


def operands(size=24, value_size=20):
    return [
        randn(2, 4, TOKENS, size),
        randn(2, 2, TOKENS, size),
        randn(2, 2, TOKENS, value_size, seed=1),
    ]


def seen(pattern):
    at = np.arange(TOKENS)
    causal = at <= at[:, None]
    masks = {
        "causal": causal,
        "window": causal & (at > at[:, None] - 70),
        "padded on the left": causal & (at >= np.array([0, 130])[:, None, None, None]),
        "holes": at // 40 % 3 != np.arange(2)[:, None, None, None],
        "by head": at < 60 * np.arange(1, 5)[:, None, None],
    }
    return np.ascontiguousarray(masks[pattern])


def spelled_out(q, k, v, mask):
    """A model with no Attention, and what numpy makes of it in float32."""
    feed = {"q": q, "k": k.repeat(2, 1), "v": v.repeat(2, 1), "mask": mask}
    nodes = [
        node("Transpose", "k", "t", perm=[0, 1, 3, 2]),
        node("MatMul", "q t", "s"),
        node("Where", "mask s fill", "m") if mask.dtype == bool else node("Add", "s mask", "m"),
        node("Softmax", "m", "p"),
        node("MatMul", "p v", "y"),
    ]
    with np.errstate(all="ignore"):
        scores = q @ feed["k"].swapaxes(2, 3)
        scores = np.where(mask, scores, np.float32(-1e4)) if mask.dtype == bool else scores + mask
        weights = np.exp(scores - scores.max(3, keepdims=True))
        expected = weights / weights.sum(3, keepdims=True) @ feed["v"]
    return make_model(nodes, feed, constants={"fill": np.float32(-1e4)}), feed, expected


def check_variants(model, feed, expected, tolerance, **options):
    for isa in isas():
        one, two = (run(model, feed, isa=isa, threads=n, **options)[0] for n in (1, 2))
        assert_close(one, expected, tolerance, isa)
        assert_close(two, one, 0, isa)


@pytest.mark.parametrize("pattern", ["causal", "window", "padded on the left", "holes", "by head"])
@pytest.mark.parametrize("hidden", [None, -1e4, np.finfo(np.float32).min, -np.inf])
def test_hidden_keys(pattern, hidden):
    mask = seen(pattern) if hidden is None else np.where(seen(pattern), 0, hidden).astype("f")
    model, feed, expected = spelled_out(*operands(), mask)
    # A query that sees nothing has its scores rounded at the size of the mask.
    coarse = pattern == "padded on the left" and hidden == -1e4
    check_variants(model, feed, expected, 1e-3 if coarse else 1e-5)
    check_variants(model, feed, expected, 4e-3, precision="int8")


@pytest.mark.parametrize("operand", range(4))
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e5])
@pytest.mark.parametrize("hidden", [-1e4, -np.inf])
def test_what_is_hidden_still_counts_where_it_would_have(operand, value, hidden):
    inputs = [*operands(), np.where(seen("causal"), 0, hidden).astype("f")]
    inputs[operand][[(0, 1, 3, 5), (0, 1, 280, 5), (0, 1, 280, 5), (3, 280)][operand]] = value
    model, feed, expected = spelled_out(*inputs)
    check_variants(model, feed, expected, 1e-4)
    for isa in isas():
        narrow = run(model, feed, isa=isa, precision="int8")[0]
        assert np.array_equal(np.isfinite(narrow), np.isfinite(expected))


@pytest.mark.parametrize("sizes", [(2, 4), (64, 64), (10, 38), (7, 9)])
@pytest.mark.parametrize(
    "attributes", [{}, {"is_causal": 1, "left_window_size": 100, "softcap": 3.0}]
)
def test_narrow_products(sizes, attributes):
    q, k, v = operands(*sizes)
    k[..., 0] *= 8
    v *= 10.0 ** (np.arange(sizes[1]) % 5 - 2)
    lengths = np.array([TOKENS, 257])
    k[1, :, 257:] = v[1, :, 257:] = np.nan
    model, feed = one_node(
        "Attention", [q, k, v, None, None, None, lengths], opset=25, **attributes
    )
    check(model, feed, exact := run(model, feed, optimize=0)[0])
    size = np.abs(exact).max((0, 1, 2))
    for isa in isas():
        assert_close(run(model, feed, isa=isa, precision="int4")[0] / size, exact / size, 4e-3, isa)


def test_a_key_that_draws_most_attention_leaves_the_others_their_weight():
    q, k, v = np.ones((3, 1, 1, 2048, 16), np.float32)
    k[:, :, 1:], v[:, :, 0] = -1.5, 0  # each has e^-10 of the first key's weight
    model, feed = one_node("Attention", [q[:, :, :64], k, v], opset=23)
    check_variants(model, feed, run(model, feed)[0], 0.05, precision="int8")
