"""Matrix products on awkward sizes, and what is fused into them."""

import numpy as np
import pytest
from onnx import helper

from support import (
    Const,
    assert_close,
    check,
    make_model,
    node,
    node_types,
    one_node,
    randn,
    run,
)

SIZES = [
    (1, 1, 1),
    (1, 300, 70),
    (2, 17, 129),
    (7, 5, 16),
    (13, 530, 33),
    (23, 64, 47),
    (50, 3, 200),
]


@pytest.mark.parametrize(("m", "k", "n"), [*SIZES, (300, 1100, 20), (700, 9, 3), (9, 40, 1)])
@pytest.mark.parametrize("transposes", [(0, 0), (0, 1), (1, 0)])
@pytest.mark.parametrize("constant", [False, True])
def test_gemm(m, k, n, transposes, constant):
    a, b, c = randn(m, k), randn(k, n, seed=1), randn(n)
    given_a, given_b = (x.T.copy() if t else x for x, t in zip((a, b), transposes, strict=True))
    wrap = Const if constant else np.asarray
    model, feed = one_node(
        "Gemm",
        [given_a, wrap(given_b), wrap(c)],
        transA=transposes[0],
        transB=transposes[1],
        alpha=0.5,
    )
    check(model, feed, (0.5 * a.astype(float) @ b + c).astype(np.float32), threads=2)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((3, 1, 20, 33), (5, 33, 70)),
        ((4, 9, 33), (33, 32)),
        ((20, 33), (2, 33, 80)),
        ((3, 40, 50), (3, 50, 1)),
        ((33,), (1, 33, 5)),
        ((2, 3, 33), (1, 33, 5)),
    ],
)
@pytest.mark.parametrize("wrap", [np.asarray, Const])
def test_batches(a, b, wrap):
    check(*one_node("MatMul", [randn(*a), wrap(randn(*b))], dynamic=True), threads=2)


PRODUCT = node("MatMul", "x w", "p")
CONSTANTS = {"w": randn(20, 70), "c": randn(70), "rows": randn(13, 1), "two": np.float32(2)}
FEED = {"x": randn(2, 13, 20), "r": randn(2, 13, 70)}


@pytest.mark.parametrize(
    ("steps", "left_over"),
    [
        (["Add p c", "Relu"], 0),
        (["Mul c p", "Sub - c", "Div - two", "Tanh"], 0),
        (["Add r p", "Sigmoid"], 0),
        (["Add p c", "Gelu", "Add - r"], 0),
        (["Relu p", "Add r -"], 0),
        (["Add p rows"], 0),
        (["Sub c p"], 1),
        (["Mul p rows"], 1),
        (["Relu p", "Add - p"], 1),
        (["Relu p", "Mul - c"], 1),
    ],
)
def test_epilogue(steps, left_over):
    """Each step is an operator and its inputs, where "-" or nothing is the step before."""
    nodes = [PRODUCT]
    for i, step in enumerate(steps):
        op, *inputs = step.split()
        nodes.append(node(op, [f"s{i - 1}" if x == "-" else x for x in inputs or "-"], f"s{i}"))
    model = make_model(nodes, FEED, constants=CONSTANTS)
    check(model, FEED, threads=2)
    types = node_types(model)
    assert (types[0], len(types)) == ("PackedMatMul", 1 + left_over)


@pytest.mark.parametrize(("x", "r"), [((1, 1), (2, 13)), ((2, 13), (1, 13)), ((0, 13), (1, 1))])
def test_fused_residual_broadcasts_at_run_time(x, r):
    nodes = [PRODUCT, node("Add", "p r", "s"), node("Relu", "s", "y")]
    shapes = {"x": ["a", "b", 20], "r": ["c", "d", 70]}
    model = make_model(nodes, FEED, constants=CONSTANTS, shapes=shapes)
    feed = {"x": randn(*x, 20), "r": randn(*r, 70)}
    check(model, feed, np.maximum(feed["x"] @ CONSTANTS["w"] + feed["r"], 0))
    assert node_types(model) == ["PackedMatMul"]


def test_weights_that_are_shared_scaled_and_transposed():
    def branch(name):
        result = helper.make_empty_tensor_value_info(name)
        return helper.make_graph([node("MatMul", "x w", name)], name, [], [result])

    nodes = [
        PRODUCT,
        node("Mul", "p c", "scaled"),
        node("Gemm", "x w", "turned", transB=1),
        node("If", "flag", "plain", then_branch=branch("a"), else_branch=branch("b")),
    ]
    feed = {"x": randn(5, 70), "flag": np.array(False)}
    constants = CONSTANTS | {"w": randn(70, 70)}
    check(make_model(nodes, feed, "scaled turned plain", constants), feed)


@pytest.mark.parametrize(("perm", "types"), [([0, 2, 1], []), ([2, 1, 0], ["Transpose"])])
def test_transposes_fold_into_the_product(perm, types):
    feed = {"a": randn(9, 9, 9), "b": randn(9, 9, 9, seed=1)}
    nodes = [
        node("Transpose", "a", "at", perm=[0, 2, 1]),
        node("Transpose", "b", "bt", perm=perm),
        node("MatMul", "at bt", "y"),
    ]
    model = make_model(nodes, feed)
    check(model, feed)
    assert node_types(model) == [*types, "MatMul"]


# ---- Sizes that are multiplied in pairs, on processors that gain by it ----


def row_errors(x, w, **options):
    """Each row's greatest error, relative to its greatest result."""
    exact = x.astype(float) @ w
    (y,) = run(*one_node("MatMul", [x, Const(w)]), **options)
    return np.abs(y - exact).max(axis=1) / np.abs(exact).max(axis=1)


@pytest.mark.parametrize(("m", "k", "n"), [(31, 128, 192), (37, 1040, 210), (303, 528, 256)])
def test_large_products(m, k, n):
    feed = {"x": randn(m, k), "r": randn(m, n)}
    nodes = [PRODUCT, node("Add", "p c", "s"), node("Add", "s r", "t"), node("Relu", "t", "y")]
    check(make_model(nodes, feed, constants={"w": randn(k, n), "c": randn(n)}), feed, threads=2)


X, W = randn(40, 768), randn(768, 256) * np.float32(0.02)
FEATURE_SIZES = np.logspace(-6, 6, 768, dtype=np.float32)


@pytest.mark.parametrize(
    ("x", "w"),
    [
        pytest.param(X * np.logspace(-25, 25, 40, dtype=np.float32)[:, None], W, id="row sizes"),
        pytest.param(np.abs(X), W, id="positive"),
        pytest.param(X + 100, W, id="offset"),
        pytest.param(np.where(np.arange(768) == 5, 1000 * X, X), W, id="outlier"),
        pytest.param(X * FEATURE_SIZES, W / FEATURE_SIZES[:, None], id="feature sizes"),
    ],
)
def test_accuracy_is_that_of_a_plain_product(x, w):
    assert row_errors(x, w).max() <= 3 * row_errors(x, w, winograd=0).max() < 1e-5


def test_small_columns_keep_their_accuracy():
    sizes = np.logspace(-8, 0, 256, dtype=np.float32)
    (y,) = run(*one_node("MatMul", [X, Const(W * sizes)]))
    assert_close(y / sizes, X @ W)


def test_selection_is_exact():
    (y,) = run(*one_node("MatMul", [X, Const(np.eye(768, 256, dtype=np.float32))]))
    assert_close(y, X[:, :256], 0)


@pytest.mark.parametrize("value", [np.nan, np.inf, 3e38])
def test_rows_do_not_affect_each_other(value):
    x = X.copy()
    x[3, 700], x[4] = value, 0
    model, _ = one_node("MatMul", [X, Const(W)])
    (clean,), (y,) = (run(model, {"x0": given}, threads=2) for given in (X, x))
    assert_close(np.delete(y, [3, 4], 0), np.delete(clean, [3, 4], 0), 0)
    assert_close(y[3], x[3] @ W)
    assert not y[4].any()
