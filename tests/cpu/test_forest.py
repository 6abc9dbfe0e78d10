"""Packed trees decide as their description does, at every threshold and for missing values."""

import numpy as np
import pytest
from onnx import numpy_helper

from support import assert_close, check, node_types, one_node, plan_steps, run

EDGES = [-np.inf, -1.5, -0.0, 0.0, 5e-324, 1.0, np.nextafter(1.0, 2), 0.1, 2.0, 3.0, np.inf]
COMPARE = [np.less_equal, np.less, np.greater_equal, np.greater, np.equal, np.not_equal, np.isin]
FEATURES, TREES, NODES, LEAVES = 5, 11, 150, 40


def random_forest(rng, targets):
    """Branches lead to later ones or to leaves, so trees are uneven and share their parts."""
    leaf = rng.random((2, NODES)) < 0.2
    child = np.arange(NODES) + rng.integers(1, 20, (2, NODES))
    leaf |= child >= NODES
    modes = rng.integers(len(COMPARE), size=NODES).astype(np.uint8)
    return {
        "roots": rng.integers(NODES, size=TREES),
        "leaf": leaf,
        "child": np.where(leaf, rng.integers(LEAVES, size=(2, NODES)), child),
        "modes": modes,
        "features": rng.integers(FEATURES, size=NODES),
        "splits": [
            rng.choice(EDGES, rng.integers(6)) if mode == 6 else rng.choice([*EDGES, np.nan])
            for mode in modes
        ],
        "missing": rng.integers(2, size=NODES),
        "targets": rng.integers(targets, size=LEAVES),
        "weights": rng.integers(-99, 99, LEAVES).astype(float),
    }


def attributes(f):
    sets = [[*split, np.nan] for split in f["splits"] if np.ndim(split)]
    tensors = {
        "nodes_modes": f["modes"],
        "nodes_splits": np.array([0.0 if np.ndim(split) else split for split in f["splits"]]),
        "membership_values": np.concatenate([[], *sets]),
        "leaf_weights": f["weights"],
    }
    lists = {
        "tree_roots": f["roots"],
        "nodes_featureids": f["features"],
        "nodes_falsenodeids": f["child"][0],
        "nodes_truenodeids": f["child"][1],
        "nodes_falseleafs": f["leaf"][0].astype(int),
        "nodes_trueleafs": f["leaf"][1].astype(int),
        "nodes_missing_value_tracks_true": f["missing"],
        "leaf_targetids": f["targets"],
    }
    return {k: numpy_helper.from_array(v) for k, v in tensors.items()} | {
        k: v.tolist() for k, v in lists.items()
    }


def leaf_of(f, at, row):
    while True:
        x = row[f["features"][at]]
        side = int(
            (f["missing"][at] and np.isnan(x)) or COMPARE[f["modes"][at]](x, f["splits"][at])
        )
        if f["leaf"][side, at]:
            return f["child"][side, at]
        at = f["child"][side, at]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("targets", "aggregate"), [(1, 0), (1, 1), (1, 3), (3, 1), (3, 2)])
def test_every_mode_at_every_edge(dtype, targets, aggregate):
    rng = np.random.default_rng([targets, aggregate])
    f = random_forest(rng, targets)
    x = rng.choice([*EDGES, np.nan, -np.nan, 2.5], (203, FEATURES)).astype(dtype)
    combine = [lambda w: w.sum() / TREES, np.sum, np.min, np.max][aggregate]
    expected = np.zeros((len(x), targets), dtype)
    for row, scores in zip(x.astype(float), expected, strict=True):
        leaves = np.array([leaf_of(f, root, row) for root in f["roots"]])
        for target in set(f["targets"][leaves]):
            scores[target] = combine(f["weights"][leaves[f["targets"][leaves] == target]])
    model, feed = one_node(
        "TreeEnsemble",
        [x],
        opset={"ai.onnx.ml": 5},
        dynamic=True,
        domain="ai.onnx.ml",
        n_targets=targets,
        aggregate_function=aggregate,
        **attributes(f),
    )
    assert "PackedForest" in node_types(model)
    for options in ({"optimize": 0}, {}, {"threads": 2}):
        assert_close(run(model, feed, **options), [expected], 0)
    assert_close(run(model, {"x0": x[:1]}), [expected[:1]], 0)


@pytest.mark.parametrize(("depth", "kernel"), [(1, "scan"), (8, "scan"), (9, "walk")])
@pytest.mark.parametrize("targets", [1, 3])
def test_full_trees_with_more_thresholds_than_a_byte_ranks(depth, kernel, targets):
    rng = np.random.default_rng(depth)
    inner, trees = 2**depth - 1, 7
    place = np.tile(np.arange(inner), trees)
    root = np.arange(inner * trees) - place
    child = 2 * place + [[2], [1]]
    leaf = child >= inner
    f = {
        "roots": root[::inner],
        "leaf": leaf,
        "child": np.where(leaf, root // inner * 2**depth + child - inner, root + child),
        "modes": rng.integers(4, size=len(place)).astype(np.uint8),
        "features": rng.integers(2, size=len(place)),
        "splits": rng.standard_normal(len(place)),
        "missing": rng.integers(2, size=len(place)),
        "targets": rng.integers(targets, size=trees * 2**depth),
        "weights": rng.integers(-99, 99, trees * 2**depth).astype(float),
    }
    x = rng.choice([*f["splits"], *EDGES, *[np.nan] * inner], (555, 2))
    expected = np.zeros((len(x), targets))
    for row, scores in zip(x, expected, strict=True):
        leaves = [leaf_of(f, root, row) for root in f["roots"]]
        np.add.at(scores, f["targets"][leaves], f["weights"][leaves])
    options = {"opset": {"ai.onnx.ml": 5}, "domain": "ai.onnx.ml", "n_targets": targets}
    model, feed = one_node("TreeEnsemble", [x], **options, **attributes(f))
    check(model, feed, expected, tolerance=0, threads=2)
    assert f"forest_{kernel}" in [step["kernel"] for step in plan_steps(model)]
