"""Holds the fast kernels to the numerical contract of docs/reliability.md, on every variant.

Each output is compared with float64, within a bound made of its own terms alone. The operands get
NaN, infinities and outliers at seeded places; GRAFT_CONTRACT_SEEDS=20 tries more than the one.
"""

import os

import numpy as np
import pytest
from onnx import helper
from test_conv_kernels import CONVOLUTIONS, TRANSPOSED
from test_narrow import BF16, n_bits, pack_bits

from support import Const, isas, load, make_model, node, one_node, plan_steps, run

BOUND, WINOGRAD_BOUND = 1e-5, 5e-5  # of the sum of the magnitudes of an output's terms
NOT_FINITE = [np.nan, np.inf, -np.inf]
OUTLIERS = [-100, 300, 1e3, -9999, 1e5, -1e6, 1e7, 1e8]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture(params=range(int(os.environ.get("GRAFT_CONTRACT_SEEDS", "1"))))
def rng(request):
    return np.random.default_rng(list(request.node.name.encode()))


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def spoil(rng, x, values, count=4):
    """A copy with some of these values at random places."""
    x = x.copy()
    x.flat[rng.integers(0, x.size, count)] = rng.choice(values, count)
    return x


def spoilt_inputs(rng, x):
    """Ordinary data with wild elements, and with a wild place in all of its second axis."""
    pixel = (0, slice(None), *rng.integers(0, x.shape[2:]))
    marked = x.copy()
    marked[pixel] = rng.choice(OUTLIERS)
    return [
        spoil(rng, x, OUTLIERS, 1),
        spoil(rng, np.maximum(x, 0), OUTLIERS),
        spoil(rng, x, NOT_FINITE + OUTLIERS, 6),
        marked,
    ]


def assert_keeps_contract(actual, exact, terms, bound, where, judged=True):
    """Where `exact` is not finite, `actual` is the same; elsewhere it is within the bound."""
    good = np.where(
        np.isfinite(exact),
        np.abs(actual - exact) <= bound * terms,
        (actual == exact) | (np.isnan(actual) & np.isnan(exact)),
    )
    bad = np.argwhere(~good & judged)
    if len(bad):
        at = tuple(bad[0])
        pytest.fail(
            f"{where}: {len(bad)} wrong; {actual[at]} for {exact[at]} at {at}, "
            f"whose terms add up to {np.broadcast_to(terms, exact.shape)[at]}"
        )


def hold(model, cases, bound=BOUND):
    """Each case is (feed, exact result, magnitudes of its terms), and perhaps which are judged."""
    for isa in isas():
        alone, threaded = (load(model, threads, isa=isa) for threads in (1, 3))
        for index, (feed, exact, terms, *judged) in enumerate(cases):
            (y,) = alone.run(feed)
            assert_keeps_contract(y, exact, terms, bound, f"{isa}, case {index}", *judged)
            np.testing.assert_array_equal(threaded.run(feed)[0], y, f"{isa} on three threads")


# ---- Convolution ----


def convolve(op, x, w, shape, attributes):
    """In float64, tap by tap. Padding is no term."""
    rank, groups = x.ndim - 2, attributes.get("group", 1)
    strides, dilations = (attributes.get(name, [1] * rank) for name in ("strides", "dilations"))
    before = attributes.get("pads", [0] * rank)
    if "auto_pad" in attributes:
        before = [(k - (attributes["auto_pad"] == "SAME_UPPER")) // 2 for k in w.shape[2:]]
    x = np.moveaxis(x.astype(float).reshape(len(x), groups, -1, *x.shape[2:]), (1, 2), (0, -1))
    w = w.astype(float).reshape(groups, -1, *w.shape[1:])
    w = w.swapaxes(1, 2) if op == "Conv" else w
    y = np.zeros((groups, shape[0], *shape[2:], shape[1] // groups))
    small, large = (y, x) if op == "Conv" else (x, y)
    for tap in np.ndindex(w.shape[3:]):
        places = [
            np.arange(small.shape[2 + i]) * strides[i] + tap[i] * dilations[i] - before[i]
            for i in range(rank)
        ]
        inside = [(p >= 0) & (p < large.shape[2 + i]) for i, p in enumerate(places)]
        near = (..., *np.ix_(*inside), slice(None))
        far = (..., *np.ix_(*(p[i] for p, i in zip(places, inside, strict=True))), slice(None))
        to, source = (near, far) if op == "Conv" else (far, near)
        part = x[source]
        if part.size:
            products = part.reshape(groups, -1, part.shape[-1]) @ w[(..., *tap)]
            y[to] += products.reshape(*part.shape[:-1], -1)
    return np.moveaxis(y, (0, -1), (1, 2)).reshape(shape)


def conv_case(op, x, w, bias, shape, attributes):
    bias = bias.reshape(-1, *[1] * (x.ndim - 2))
    terms = convolve(op, np.abs(x), np.abs(w), shape, attributes) + np.abs(bias)
    return {"x0": x}, convolve(op, x, w, shape, attributes) + bias, terms


EVERY_CONVOLUTION = pytest.mark.parametrize(
    ("op", "method", "x", "w", "attributes"),
    [("Conv", *case) for case in CONVOLUTIONS] + [("ConvTranspose", *case) for case in TRANSPOSED],
)


def conv_model(rng, op, x, w, attributes):
    """Gives the model, its bias and the shape of its output."""
    bias = normal(rng, len(w) if op == "Conv" else w.shape[1] * attributes.get("group", 1))
    model, _ = one_node(op, [x, Const(w), Const(bias)], **attributes)
    return model, bias, [d.dim_value for d in model.graph.output[0].type.tensor_type.shape.dim]


@EVERY_CONVOLUTION
def test_convolution_of_wild_inputs(rng, op, method, x, w, attributes):
    x, w = normal(rng, *x), normal(rng, *w)
    w[rng.random(w.shape) < 0.1] = 0
    model, bias, shape = conv_model(rng, op, x, w, attributes)
    assert any(step["kernel"].startswith(f"conv_{method}") for step in plan_steps(model))
    cases = [conv_case(op, v, w, bias, shape, attributes) for v in spoilt_inputs(rng, x)]
    hold(model, cases, WINOGRAD_BOUND if "winograd" in method else BOUND)


@EVERY_CONVOLUTION
def test_convolution_by_wild_weights(rng, op, method, x, w, attributes):
    """A weight that is not finite may meet padding or skip it, so those outputs are not judged."""
    x, w = np.maximum(normal(rng, *x), 0), normal(rng, *w)
    for weights in (spoil(rng, w, OUTLIERS), spoil(rng, w, NOT_FINITE, 1)):
        model, bias, shape = conv_model(rng, op, x, weights, attributes)
        met = convolve(op, np.ones_like(x), ~np.isfinite(weights), shape, attributes)
        by_filter = met.max(axis=(0, *range(2, x.ndim)), keepdims=True)
        case = (*conv_case(op, x, weights, bias, shape, attributes), met == by_filter)
        hold(model, [case], WINOGRAD_BOUND if "winograd" in method else BOUND)


@pytest.mark.parametrize("order", ["Add Relu", "Relu Add", "Add Tanh", "Tanh Add"])
@pytest.mark.parametrize("kernel", [(3, 3), (1, 7)])
def test_tiles_that_are_computed_again_keep_their_epilogue(rng, kernel, order):
    x, w, bias = normal(rng, 1, 64, 18, 22), normal(rng, 70, 64, *kernel), normal(rng, 70)
    attributes = {"pads": [k // 2 for k in kernel] * 2}
    residual = normal(rng, 1, 70, 18, 22)
    nodes = [node("Conv", "x0 w b", "y", **attributes)] + [
        node(op, [source, "r"] if op == "Add" else [source], [result])
        for op, source, result in zip(order.split(), "yz", "zv", strict=True)
    ]
    model = make_model(nodes, {"x0": x}, constants={"w": w, "b": bias, "r": residual})
    feed, exact, terms = conv_case(
        "Conv", spoil(rng, x, [np.nan, 1e8], 6), w, bias, residual.shape, attributes
    )
    steps = {"Add": residual.__add__, "Relu": lambda v: np.maximum(v, 0), "Tanh": np.tanh}
    for op in order.split():
        exact = steps[op](exact)
    hold(model, [(feed, exact, terms + np.abs(residual))], WINOGRAD_BOUND)


# ---- Matrix products ----


def product_cases(rng, m, w, ignored, bias=0):
    """The weights of the rows `ignored` are zero in some columns."""
    x = normal(rng, m, len(w))
    inputs = [x, spoil(rng, x, OUTLIERS), spoil(rng, x, NOT_FINITE + OUTLIERS)]
    for size in OUTLIERS:
        inputs.append(x.copy())
        inputs[-1][rng.integers(0, m, 1 + m // 2)[:, None], ignored] *= size
    inputs.append(np.where(np.isin(np.arange(len(w)), ignored), x, 0))
    return [({"x": v}, v @ w + bias, np.abs(v) @ np.abs(w) + np.abs(bias)) for v in inputs]


@pytest.mark.parametrize("weights", ["even", "outliers", "not finite", "a block of zeros"])
@pytest.mark.parametrize("kind", ["constant", "input", "float16", "bfloat16"])
@pytest.mark.parametrize(("m", "k", "n"), [(1, 100, 45), (5, 256, 64), (37, 656, 210)])
def test_matmul(rng, m, k, n, kind, weights):
    w = normal(rng, k, n)
    ignored = np.arange(k // 4) if weights == "a block of zeros" else rng.integers(0, k, 2)
    w[ignored, ::3] = 0
    if weights in ("outliers", "not finite"):
        w = spoil(rng, w, OUTLIERS if weights == "outliers" else NOT_FINITE)
    stored = w.astype({"float16": np.float16, "bfloat16": BF16}.get(kind, np.float32))
    cases = product_cases(rng, m, stored.astype(float), ignored)
    nodes = [node("Cast", "s", "w", to=1), node("MatMul", "x w", "y")]
    if kind == "input":
        cases = [(feed | {"s": stored}, *rest) for feed, *rest in cases]
    hold(
        make_model(nodes, cases[0][0], constants=None if kind == "input" else {"s": stored}), cases
    )


@pytest.mark.parametrize("zero_points", [False, True])
@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize(
    ("m", "k", "n", "block"), [(1, 64, 45, 32), (3, 1000, 70, 128), (40, 256, 200, 32)]
)
def test_matmul_n_bits(rng, m, k, n, block, bits, zero_points):
    matmul, constants, _ = n_bits(k, n, bits, block, "packed" if zero_points else None)
    blocks = -(-k // block)
    points = np.full((n, blocks), 2 ** (bits - 1))
    if zero_points:
        points = rng.integers(0, 2**bits, (n, blocks))
        constants["zeros"] = pack_bits(points, bits)
    codes, ignored = rng.integers(0, 2**bits, (n, blocks, block)), rng.integers(0, k, 2)
    codes[::3, ignored // block, ignored % block] = points[::3, ignored // block]
    constants["b"] = pack_bits(codes, bits)
    w = (codes - points[..., None]) * constants["scales"][..., None].astype(float)
    cases = product_cases(rng, m, w.reshape(n, -1)[:, :k].T, ignored, constants["bias"])
    hold(make_model([matmul], cases[0][0], constants=constants), cases)


@pytest.mark.parametrize("kind", ["ReLU", "sparse", "heavy tails"])
def test_ordinary_activations_stay_on_the_fast_way(rng, kind):
    """The fast way and the plain one round differently, so their bits tell them apart."""

    def activations(*shape):
        x = normal(rng, *shape)
        tails = rng.standard_t(3, shape).astype(np.float32)
        return {"ReLU": np.maximum(x, 0), "sparse": np.maximum(x - 1.3, 0)}.get(kind, tails)

    # Only the transforms err on small integers.
    x, w = np.round(4 * activations(1, 64, 24, 24)), np.round(4 * normal(rng, 64, 64, 3, 3))
    (y,) = run(*one_node("Conv", [x, Const(w)], pads=[1] * 4))
    assert (y != np.round(y)).any(axis=1).all()

    model, feed = one_node("MatMul", [activations(40, 512), Const(normal(rng, 512, 192))])
    for isa in (isa for isa in isas() if "spare_adders" in isa):
        assert (run(model, feed, isa=isa)[0] != run(model, feed)[0]).any(axis=1).all()

    matmul, constants, _ = n_bits(512, 64)
    x = activations(40, 512)
    model = load(make_model([matmul], {"x": x}, constants=constants, shapes={"x": ["m", 512]}))
    for row, widened in zip(x, model.run({"x": x})[0], strict=True):
        assert (model.run({"x": row[None]})[0] != widened).any()


# ---- Attention, and the kernels that sum along an axis ----


def softmax(x, axis=-1):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


@pytest.mark.parametrize("hiding", ["none", "mask", "causal"])
@pytest.mark.parametrize(("queries", "keys"), [(1, 300), (3, 37), (70, 70), (21, 800)])
def test_attention(rng, queries, keys, hiding):
    """A hidden key may be skipped, so outputs for which one is not finite are not judged."""
    q, k, v = (normal(rng, 2, 3, tokens, 24) for tokens in (queries, keys, keys))
    seen = np.tri(queries, keys, dtype=bool) | (hiding != "causal")
    if hiding == "mask":
        seen = rng.random((queries, keys)) < 0.8
    mask = Const(seen) if hiding == "mask" else None
    model, _ = one_node("Attention", [q, k, v, mask], opset=23, is_causal=int(hiding == "causal"))
    cases = []
    for a, b, c in [
        (q, k, spoil(rng, v, OUTLIERS, 20)),
        (q, k, spoil(rng, v, NOT_FINITE)),
        (spoil(rng, q, [np.nan], 2), spoil(rng, k, [np.nan], 2), v),
    ]:
        scores = a.astype(float) @ b.swapaxes(2, 3) / np.sqrt(24)
        weights = softmax(np.where(seen, scores, -np.inf))
        wild = ~np.isfinite(c) | ~np.isfinite(b).all(3, keepdims=True)
        cases.append(
            ({"x0": a, "x1": b, "x2": c}, weights @ c, weights @ np.abs(c), ~(~seen @ wild))
        )
    hold(model, cases)


def normalised(x, axes):
    """With its terms: each element, and those of the mean, over the deviation."""
    deviation = np.sqrt(x.var(axes, keepdims=True) + 1e-5)
    terms = np.abs(x) + np.abs(x).mean(axes, keepdims=True)
    return (x - x.mean(axes, keepdims=True)) / deviation, terms / deviation


def pooled(x, fold):
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (2, 3))
    return fold(windows, (4, 5)), np.abs(windows).mean((4, 5))


def folded(x, fold, axes):
    return fold(x, axes, keepdims=True), fold(np.abs(x), axes, keepdims=True)


SHAPE = (2, 37, 9, 21)
ONES = [Const(np.ones(37, np.float32)), Const(np.zeros(37, np.float32))]
ALONG_AXES = [
    ("ReduceSum", [Const([3])], {}, lambda x: folded(x, np.sum, 3)),
    ("ReduceMean", [Const([1])], {}, lambda x: folded(x, np.mean, 1)),
    ("ReduceMax", [Const([0, 2])], {}, lambda x: (x.max((0, 2), keepdims=True), 0)),
    ("GlobalAveragePool", [], {}, lambda x: folded(x, np.mean, (2, 3))),
    ("AveragePool", [], {"kernel_shape": [3, 3]}, lambda x: pooled(x, np.mean)),
    ("MaxPool", [], {"kernel_shape": [3, 3]}, lambda x: (pooled(x, np.max)[0], 0)),
    ("CumSum", [Const(3)], {}, lambda x: (x.cumsum(3), np.abs(x).cumsum(3))),
    ("Softmax", [], {}, lambda x: (softmax(x), softmax(x) + 1e-30)),
    ("Softmax", [], {"axis": 1}, lambda x: (softmax(x, 1), softmax(x, 1) + 1e-30)),
    ("LayerNormalization", [Const(np.ones(21, np.float32))], {}, lambda x: normalised(x, 3)),
    ("InstanceNormalization", ONES, {}, lambda x: normalised(x, (2, 3))),
    ("GroupNormalization", ONES, {"num_groups": 1}, lambda x: normalised(x, (1, 2, 3))),
]


@pytest.mark.parametrize("channels", ["first", "last"])
@pytest.mark.parametrize(
    ("op", "rest", "attributes", "oracle"), ALONG_AXES, ids=[row[0] for row in ALONG_AXES]
)
def test_along_axes(rng, op, rest, attributes, oracle, channels):
    """A depthwise convolution by 1 in front makes the layout pass put the channels last."""
    x = normal(rng, *SHAPE)
    constants = {f"c{i}": value.value for i, value in enumerate(rest)}
    nodes = [helper.make_node(op, ["t", *constants], ["y"], **attributes)]
    if channels == "last":
        constants["one"] = np.ones((SHAPE[1], 1, 1, 1), np.float32)
        nodes.insert(0, node("Conv", "x one", "t", group=SHAPE[1]))
    else:
        nodes.insert(0, node("Identity", "x", "t"))
    model = make_model(nodes, {"x": x}, constants=constants)
    hold(model, [({"x": v}, *oracle(v.astype(float))) for v in spoilt_inputs(rng, x)])


# ---- Kernels of several steps ----


@pytest.mark.parametrize("stride", [1, 2])
def test_separable_convolution(rng, stride):
    window = {"group": 96, "pads": [1] * 4, "strides": [stride] * 2}
    x, side = normal(rng, 1, 24, 56, 56), 56 // stride
    weights = {"e": (96, 24, 1, 1), "d": (96, 1, 3, 3), "p": (24, 96, 1, 1)}
    weights = {name: normal(rng, *shape) for name, shape in weights.items()}
    nodes = [node("Conv", "x e", "a"), node("Conv", "a d", "b", **window), node("Conv", "b p", "y")]
    model = make_model(nodes, {"x": x}, constants=weights)
    assert "conv_separable_f32" in [step["kernel"] for step in plan_steps(model)]

    def through(v, e, d, p):
        v = convolve("Conv", v, e, (1, 96, 56, 56), {})
        v = convolve("Conv", v, d, (1, 96, side, side), window)
        return convolve("Conv", v, p, (1, 24, side, side), {})

    sizes = [np.abs(w) for w in weights.values()]
    wild = spoilt_inputs(rng, x)
    hold(model, [({"x": v}, through(v, *weights.values()), through(abs(v), *sizes)) for v in wild])


@pytest.mark.parametrize("batch", [1, 9])
def test_recurrence(rng, batch):
    """With Relu the state carries a wild value on, to the later steps of its own sample alone."""
    x, w, r = normal(rng, 6, batch, 40), normal(rng, 1, 70, 40), normal(rng, 1, 70, 70) / 16
    model, _ = one_node("RNN", [x, Const(w), Const(r)], hidden_size=70, activations=["Relu"])
    assert "recurrent_f32" in [step["kernel"] for step in plan_steps(model)]

    def through(v, w, r):
        states = [np.zeros((batch, 70))]
        for step in v.astype(float):
            states.append(np.maximum(step @ w[0].T + states[-1] @ r[0].T, 0))
        return np.array(states[1:])[:, None]

    wild = spoilt_inputs(rng, x)
    hold(model, [({"x0": v}, through(v, w, r), through(abs(v), abs(w), abs(r))) for v in wild])


def test_element_wise_chain(rng):
    x, scale, shift = normal(rng, 3, 50, 77), normal(rng, 77), normal(rng, 50, 1)
    scale[::7] = 0
    nodes = [node("Mul", "x scale", "a"), node("Add", "a shift", "b")]
    nodes += [node("Relu", "b", "c"), node("Sub", "c x", "y")]
    model = make_model(nodes, {"x": x}, constants={"scale": scale, "shift": shift})
    assert [step["kernel"] for step in plan_steps(model)] == ["chain_f32"]
    cases = []
    for v in spoilt_inputs(rng, x):
        product = v.astype(float) * scale
        terms = np.nan_to_num(abs(product) + abs(shift) + abs(v))
        cases.append(({"x": v}, np.maximum(product + shift, 0) - v, terms))
    hold(model, cases)
