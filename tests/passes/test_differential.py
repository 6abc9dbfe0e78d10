"""Random graphs: optimised against -O0, and -O0 against an oracle.

GRAFT_GRAPHS=FIRST:END runs other seeds than CI's.
"""

import contextlib
import os
import random
import tempfile

import numpy as np
import onnx
import onnxruntime
import pytest

import graft
import random_layers  # noqa: F401 (it adds to MOVES)
from random_graph import Graph, Unfit
from random_moves import MOVES
from support import isas, load, run_ort

FIRST, END = map(int, os.environ.get("GRAFT_GRAPHS", "0:400").split(":"))
BATCH = 20


def generate(seed):
    g = Graph(seed)
    for _ in range(g.randint(1, 6)):
        with contextlib.suppress(Unfit):
            g.choice(MOVES)(g)
    g.pick()
    scale = max(np.abs(v.array).max(initial=1) for v in g.values if v.array.dtype == np.float32)
    return *g.finish(), g.tolerance * scale, all(v.array.size for v in g.values)


def differences(actual, expected, tolerance):
    for index, (a, e) in enumerate(zip(actual, expected, strict=True)):
        if (a.dtype, a.shape) != (e.dtype, e.shape):
            yield f"output {index} is {a.dtype}{a.shape}, not {e.dtype}{e.shape}"
            continue
        error = np.abs(a.astype(float) - e.astype(float))[np.isfinite(e.astype(float))]
        if not (error <= tolerance).all():
            yield f"output {index} is off by {error.max()}"


def resized(model, feed, seed):
    """The feed with another size wherever one open size stands."""
    dims = [i.type.tensor_type.shape.dim for i in model.graph.input]
    sizes = [
        [None if d.HasField("dim_value") else n for d, n in zip(ds, x.shape, strict=True)]
        for ds, x in zip(dims, feed.values(), strict=True)
    ]
    rng = random.Random(seed)
    old = rng.choice([n for row in sizes for n in row if n is not None] or [-1])
    new = rng.choice([0, 1, 1, old + 1, old + 1, 2 * old])
    return {
        name: np.resize(x, [new if n == old else d for n, d in zip(row, x.shape, strict=True)])
        for (name, x), row in zip(feed.items(), sizes, strict=True)
    }


def load_compiled(model, **options):
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, f"{folder}/model.onnx")
        graft.compile(f"{folder}/model.onnx", f"{folder}/model.graft", **options)
        return load(f"{folder}/model.graft", **options)


def check_rewritten(model, feed, expected, tolerance, isa):
    """The model as ONNX Runtime's optimiser leaves it, with that runtime's fused operators."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    with tempfile.TemporaryDirectory() as folder:
        options.optimized_model_filepath = path = f"{folder}/model.onnx"
        try:
            own = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)
        except Exception:  # it has no base class of its own
            return
        if not list(differences(own, expected, tolerance)):  # its rewrites may change the result
            for level in (0, 1):
                outputs = load(path, optimize=level, isa=isa).run(feed)
                assert not list(differences(outputs, expected, tolerance)), f"rewritten, -O{level}"


def check_seed(seed):
    model, feed, expected, tolerance, is_full = generate(seed)
    unoptimised = load(model, optimize=0)
    plain = unoptimised.run(feed)
    if list(differences(plain, expected, tolerance)):  # onnx.reference is sometimes wrong
        assert not list(differences(plain, run_ort(model, feed), tolerance)), "-O0"
    isa = isas()[-1 - seed % len(isas())]
    optimised = (load if seed % 7 else load_compiled)(model, isa=isa)
    for _ in range(2):  # the second run finds the first one's values in the arena
        assert not list(differences(optimised.run(feed), plain, tolerance)), isa
    if seed % 5 == 0 and is_full:  # an empty tensor can make ONNX Runtime divide by zero
        check_rewritten(model, feed, plain, tolerance, isa)
    feed = resized(model, feed, seed)
    try:
        plain = unoptimised.run(feed)
    except graft.InvalidError:  # the graph needs its first sizes
        return
    assert not list(differences(optimised.run(feed), plain, 10 * tolerance)), f"{isa}, resized"


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("first", range(FIRST, END, BATCH))
def test_random_graphs(first):
    failures = {}
    for seed in range(first, min(first + BATCH, END)):
        try:
            check_seed(seed)
        except Exception as failure:  # so that one bad seed does not hide the next
            failures[seed] = str(failure).splitlines()[:2]
    assert not failures, "\n".join(f"seed {seed}: {why}" for seed, why in failures.items())
