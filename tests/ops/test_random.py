"""Random operators: their distributions, and what a seed promises."""

import numpy as np
import pytest

from support import Const, check, isas, load, make_model, node, node_types, one_node, randn, run

N = 100_001
SIGMAS = 5


def assert_frequency(count, probability):
    assert np.all(
        np.abs(count - N * probability) <= SIGMAS * np.sqrt(N * probability * (1 - probability))
    )


def drawn(op, inputs=(), **attributes):
    return run(*one_node(op, list(inputs), seed=1.0, **attributes))[0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_multinomial_follows_the_logits(dtype):
    logits = (randn(1, 301) / 2 + 1e4).astype(dtype)
    logits[0, ::3] = logits[0, 128:256] = -np.inf
    weights = np.exp(logits[0].astype(np.float64) - 1e4)
    model, feed = one_node("Multinomial", [logits], sample_size=N, seed=3.0)
    for options in [{"optimize": 0}, *({"isa": isa} for isa in isas())]:
        (classes,) = run(model, feed, **options)
        assert_frequency(np.bincount(classes[0], minlength=301), weights / weights.sum())


@pytest.mark.parametrize(("dtype", "code"), [(np.float32, 1), (np.float16, 10)])
def test_uniform(dtype, code):
    y = drawn("RandomUniform", shape=[N], low=-1.0, high=3.0, dtype=code)
    assert y.dtype == dtype
    assert y.min() >= -1
    assert y.max() < 3
    assert_frequency(np.histogram(y, 8, (-1, 3))[0], 1 / 8)


def test_normal():
    z = (drawn("RandomNormalLike", [randn(N)], mean=2.0, scale=3.0) - 2) / 3
    for bound, probability in [(-2, 0.02275), (-1, 0.15866), (0, 0.5), (1, 0.84134), (3, 0.99865)]:
        assert_frequency(np.sum(z < bound), probability)
    assert abs(np.mean(z[1:] * z[:-1])) < SIGMAS / np.sqrt(N)


def test_bernoulli():
    assert_frequency(drawn("Bernoulli", [np.full(N, 0.2, np.float32)]).sum(), 0.2)


def test_dropout_in_training():
    x = randn(N)
    y, mask = run(*one_node("Dropout", [x, np.float32(0.75), np.True_], outputs=2, seed=1))
    assert_frequency(mask.sum(), 0.25)
    np.testing.assert_array_equal(y, 4 * x * mask)


def test_dropout_in_inference_lowers_to_identity():
    model, _ = one_node("Dropout", [randn(3), Const(np.float32(0.5)), Const(np.False_)])
    assert node_types(model, "lowered") == ["Identity"]


@pytest.mark.parametrize(
    "op", ["Multinomial", "RandomUniformLike", "RandomNormalLike", "Bernoulli"]
)
def test_seeds(op):
    x = np.full((64, 1001), 0.5, np.float32)

    def two_runs(threads=1, **attributes):
        model, feed = one_node(op, [x], **attributes)
        loaded = load(model, threads)
        return tuple(loaded.run(feed)[0].tobytes() for _ in range(2))

    assert two_runs(seed=0.0) == two_runs(threads=2, seed=0.0)
    streams = [two_runs(seed=0.0), two_runs(seed=0.25), two_runs(seed=0.75), two_runs(), two_runs()]
    assert len({draw for stream in streams for draw in stream}) == 10


def test_random_nodes_are_neither_folded_nor_merged():
    model = make_model([node("RandomUniform", [], name, shape=[8]) for name in "ab"], {}, "a b")
    loaded = load(model, seed=7)
    draws = [y.tobytes() for _ in range(2) for y in loaded.run({})]
    assert len(set(draws)) == 4
    assert run(model, {}, seed=7)[0].tobytes() == draws[0]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("op", ["RandomUniformLike", "RandomNormalLike", "Bernoulli"])
def test_every_variant_draws_what_the_reference_does(op, dtype):
    model, feed = one_node(op, [np.full(1001, 0.3, dtype)], seed=3.0)
    check(model, feed, run(model, feed, optimize=0), 1e-15, threads=2)
