"""Passes keep the numerical contract: an output depends only on its own terms.

Random graphs get NaN, infinities and outliers at random places. The oracle is -O0, which evaluates
each node as written, in float64, and rounds its result. Each element has a tolerance of its own:
how far it moves when every value of the graph is disturbed in its last bits.

GRAFT_GRAPHS=FIRST:END runs other seeds than CI's. About one in 5,000 of those fails because a sum
passes the range of float32 on its way, which depends on the order of its terms.
"""

import contextlib
import os

import numpy as np
import onnx
import pytest

import graft
import random_layers  # noqa: F401 (it adds to MOVES)
from random_graph import Graph, Unfit
from random_moves import MOVES
from support import isas, load, node

FIRST, END = map(int, os.environ.get("GRAFT_GRAPHS", "0:600").split(":"))
BATCH, TRIALS, MARGIN = 50, 12, 16
NOISE = {np.dtype(np.float32): 2.0**-21, np.dtype(np.float16): 2.0**-9}


def generate(seed):
    g = Graph(seed)
    for _ in range(g.randint(1, 4)):
        with contextlib.suppress(Unfit):
            g.choice(MOVES)(g)
    g.pick()
    return g


def sums_before_multiplying(n):
    """An Einsum may contract in any order, and so give an infinity where another gives NaN."""
    equation = n.attribute[0].s if n.op_type == "Einsum" else b""
    return any(equation.count(label) == 1 for label in equation if chr(label).isalpha())


def with_wild_values(g, feed):
    """A float16 that the passes compute in float32 overflows later, so it gets small outliers.
    Filters get none: ONNX leaves open whether they are multiplied by the padding."""
    largest = 2 if any(v.array.dtype == np.float16 for v in g.values) else 8
    special = g.choice([[], [np.nan], [np.inf, -np.inf], [np.nan, np.inf, -np.inf]])
    special = [] if any(map(sums_before_multiplying, g.nodes)) else special
    feed = {name: x.copy() for name, x in feed.items()}
    filters = {n.input[1] for n in g.nodes if n.op_type.startswith("Conv")}
    floats = [x for k, x in feed.items() if x.dtype == np.float32 and x.size and k not in filters]
    for x in g.choices(floats, k=g.randint(1, 4)) if floats else []:
        outlier = g.choice([-1, 1]) * 10 ** g.uniform(largest / 2, largest)
        x.flat[g.randrange(x.size)] = g.choice([outlier, *special])
    return feed


def disturbed(g, model):
    """The model with each input and result multiplied by a random number next to 1."""
    noise = {v.name: NOISE[v.array.dtype] for v in g.values if v.array.dtype in NOISE}
    nodes = []

    def disturb(name):
        low, high = 1 - noise[name], 1 + noise[name]
        like = node("RandomUniformLike", f"{name}_exact", f"{name}_noise", low=low, high=high)
        like.attribute.append(onnx.helper.make_attribute("seed", float(len(nodes))))
        nodes.extend([like, node("Mul", f"{name}_exact {name}_noise", name)])

    copy = onnx.ModelProto.FromString(model.SerializeToString())
    for value in copy.graph.input:
        if value.name in noise:
            disturb(value.name)
            value.name += "_exact"
    for n in copy.graph.node:
        nodes.append(n)
        for i, name in enumerate(n.output):
            if name in noise:
                disturb(name)
                n.output[i] += "_exact"
    del copy.graph.node[:]
    copy.graph.node.extend(nodes)
    return copy


def breaches(actual, expected, trials):
    """The elements that differ by more than the trials do. A trial that changes whether one is
    finite shows that it hangs on a rounding."""
    actual, expected, trials = (np.asarray(x, np.float64) for x in (actual, expected, trials))

    def distance(x):
        same = (x == expected) | (np.isnan(x) & np.isnan(expected))
        return np.where(same, 0, np.nan_to_num(np.abs(x - expected), nan=np.inf, posinf=np.inf))

    return distance(actual) > MARGIN * distance(trials).max(axis=0) + 1e-6


def check_seed(seed, **options):
    g = generate(seed)
    model, feed, _ = g.finish()
    plain, noisy = load(model, optimize=0), load(disturbed(g, model), optimize=0)
    # Winograd's transforms have a wider bound than a rounding, and a test of their own.
    optimised = load(model, isa=isas()[-1 - seed % len(isas())], winograd=False, **options)
    feed = with_wild_values(g, feed)
    try:
        results = plain.run(feed)
    except graft.InvalidError:  # the graph needs the count that its NonZero had
        return
    renamed = dict(zip((i.name for i in noisy.inputs), feed.values(), strict=True))
    trials = [noisy.run(renamed) for _ in range(TRIALS)]
    outputs = zip(optimised.run(feed), results, zip(*trials, strict=True), strict=True)
    for index, (actual, expected, others) in enumerate(outputs):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        others = [x for x in others if x.shape == expected.shape] or [expected]  # after a NonZero
        wrong = breaches(actual, expected, others)
        assert not wrong.any(), (
            f"{wrong.sum()} of output {index}: {actual[wrong][:3]}, not {expected[wrong][:3]}"
        )


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("first", range(FIRST, END, BATCH))
def test_wild_values_stay_in_their_own_terms(first):
    failures = {}
    for seed in range(first, min(first + BATCH, END)):
        try:
            check_seed(seed)
        except AssertionError as failure:  # so that one bad seed does not hide the next
            failures[seed] = str(failure).splitlines()[0]
    assert not failures, "\n".join(f"seed {seed}: {why}" for seed, why in failures.items())


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_comparison_sees_each_element():
    expected = np.array([1e8, 1, 1, np.nan, np.inf, np.inf])
    trials = [expected * (1 + 2.0**-21)]
    assert not breaches(expected + np.array([8, 1e-6, 0, 0, 0, 0]), expected, trials).any()
    assert breaches([1.1e8, 1.001, np.nan, 0, -np.inf, np.nan], expected, trials).all()
