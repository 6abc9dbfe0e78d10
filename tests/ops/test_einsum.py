"""Einsum against numpy."""

import numpy as np
import pytest

from support import Const, check, node_types, one_node, randn


@pytest.mark.parametrize("seed", range(80))
def test_random_equations(seed):
    rng = np.random.default_rng(seed)
    sizes = dict(zip("abcDE", rng.integers(0 if seed % 8 == 0 else 2, 5, 5), strict=True))
    dtype = [np.float32, np.float64, np.int64][seed % 3]
    dots = "..." if seed % 5 == 0 else ""
    terms, operands = [], []
    for _ in range(rng.integers(1, 4)):
        term = "".join(rng.choice(list(sizes), rng.integers(5)))
        own = {k: 1 if rng.random() < 0.15 else v for k, v in sizes.items()}
        shape = [2, 3][rng.integers(3) :] * bool(dots) + [own[k] for k in term]
        terms.append(dots + term)
        operands.append(rng.integers(-4, 5, shape).astype(dtype))
    equation = ",".join(terms)
    if seed % 4:
        letters = rng.permutation(sorted(set(equation) & set(sizes)))
        equation += " -> " + "".join(letters[: rng.integers(4)]) + dots
    inputs = [Const(x) if i == seed % 7 else x for i, x in enumerate(operands)]
    model, feed = one_node("Einsum", inputs, equation=equation, dynamic=seed % 2 == 1)
    check(model, feed, np.asarray(np.einsum(equation, *operands)))


def test_weights_are_packed():
    x, w = randn(2, 5, 4, 8), randn(4, 8, 16)
    model, feed = one_node("Einsum", [x, Const(w)], equation="bshd,hdm->bsm", dynamic=True)
    check(model, feed, np.einsum("bshd,hdm->bsm", x, w))
    assert "PackedMatMul" in node_types(model)
