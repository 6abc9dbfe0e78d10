"""The operators of ai.onnx.ml against ONNX Runtime."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from support import check, make_model, node, node_types, one_node, randn

X = randn(37, 4)
WORDS = np.array(["b", "", "zz", "a"], object)


def check_ml(op, x, outputs=1, opset=3, **attributes):
    check(*one_node(op, [x], outputs, {"ai.onnx.ml": opset}, domain="ai.onnx.ml", **attributes))


def forest(kind, targets, lowest=-1):
    """Five full trees of depth 3, whose leaves weigh each of the targets."""
    rng = np.random.default_rng(targets)
    nodes = [(tree, i) for tree in range(5) for i in range(15)]
    votes = [(tree, i, target) for tree, i in nodes if i >= 7 for target in range(targets)]
    modes = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT"]
    return {
        "nodes_treeids": [tree for tree, _ in nodes],
        "nodes_nodeids": [i for _, i in nodes],
        "nodes_modes": [modes[i % 4] if i < 7 else "LEAF" for _, i in nodes],
        "nodes_truenodeids": [2 * i + 1 if i < 7 else 0 for _, i in nodes],
        "nodes_falsenodeids": [2 * i + 2 if i < 7 else 0 for _, i in nodes],
        "nodes_featureids": rng.integers(4, size=len(nodes)).tolist(),
        "nodes_values": rng.normal(size=len(nodes)).tolist(),
        "nodes_missing_value_tracks_true": rng.integers(2, size=len(nodes)).tolist(),
        f"{kind}_treeids": [vote[0] for vote in votes],
        f"{kind}_nodeids": [vote[1] for vote in votes],
        f"{kind}_ids": [vote[2] for vote in votes],
        f"{kind}_weights": (rng.uniform(lowest, 1, len(votes)) / 5).tolist(),
    }


@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
def test_tree_regressor(aggregate):
    x = np.where(X > 1, np.nan, X)
    check_ml(
        "TreeEnsembleRegressor",
        x,
        n_targets=2,
        aggregate_function=aggregate,
        base_values=[1.0, 2.0],
        **forest("target", 2),
    )


@pytest.mark.parametrize(
    ("targets", "lowest", "transform"),
    [
        (3, 0, "NONE"),
        (3, -1, "SOFTMAX"),
        (3, -1, "SOFTMAX_ZERO"),
        (1, 0, "NONE"),
        (1, -1, "LOGISTIC"),
        (1, -1, "NONE"),
    ],
)
def test_tree_classifier(targets, lowest, transform):
    labels = ["no", "yes", "maybe"][: max(targets, 2)]
    check_ml(
        "TreeEnsembleClassifier",
        X,
        2,
        classlabels_strings=labels,
        post_transform=transform,
        **forest("class", targets, lowest),
    )


def test_linear_models():
    model = {"coefficients": randn(12).tolist(), "intercepts": [0.5, -1.0, 0.0]}
    check_ml("LinearRegressor", X, targets=3, **model)
    check_ml(
        "LinearClassifier", X, 2, classlabels_ints=[7, 8, 9], post_transform="LOGISTIC", **model
    )


@pytest.mark.parametrize(
    ("op", "x", "attributes"),
    [
        ("Scaler", X, {"offset": [1.0, 2, 3, 4], "scale": [2.0, 1, 0.5, 3]}),
        ("Normalizer", X * (X[:, :1] > 0), {"norm": "L1"}),
        ("Normalizer", X, {"norm": "L2"}),
        ("Normalizer", abs(X), {"norm": "MAX"}),
        (
            "Imputer",
            np.where(X > 0, np.nan, X),
            {"imputed_value_floats": [1.0, 2, 3, 4], "replaced_value_float": np.nan},
        ),
        ("OneHotEncoder", WORDS, {"cats_strings": ["a", "b"]}),
        ("CategoryMapper", WORDS, {"cats_strings": ["a", "b"], "cats_int64s": [5, 3]}),
        ("CategoryMapper", np.arange(6), {"cats_strings": ["a", "b"], "cats_int64s": [5, 3]}),
        ("LabelEncoder", np.arange(6), {"keys_int64s": [4, 1], "values_floats": [0.5, 2.0]}),
        ("ZipMap", X, {"classlabels_int64s": [1, 2, 5, 7]}),
    ],
)
def test_features_and_labels(op, x, attributes):
    check_ml(op, x, **attributes)


@pytest.mark.parametrize(("targets", "expected"), [(1, [[1], [2]]), (2, [[3, 0], [6, 0]])])
def test_a_sole_target_counts_a_repeated_leaf_weight_once(targets, expected):
    """That is how skl2onnx writes the index of a leaf."""
    model, feed = one_node(
        "TreeEnsembleRegressor",
        [np.float32([[0], [1]])],
        domain="ai.onnx.ml",
        n_targets=targets,
        nodes_treeids=[0, 0, 0],
        nodes_nodeids=[0, 1, 2],
        nodes_featureids=[0, 0, 0],
        nodes_modes=["BRANCH_LEQ", "LEAF", "LEAF"],
        nodes_values=[0.5, 0.0, 0.0],
        nodes_truenodeids=[1, 0, 0],
        nodes_falsenodeids=[2, 0, 0],
        target_treeids=[0] * 6,
        target_nodeids=[1, 2] * 3,
        target_ids=[0] * 6,
        target_weights=[1.0, 2.0] * 3,
    )
    check(model, feed, np.float32(expected))


@pytest.mark.parametrize(
    ("keys", "strangers"),
    [
        (np.array([3, -2, 7, 3]), [-3, 8, 0, 2**63 - 1, -(2**63)]),
        (np.array([2**63 - 1, -(2**63), 5 << 40, 0, 0]), [1, -1, 5]),
        (np.array([0.0, np.nan, 1.5, -np.inf], np.float32), [2.5, np.inf]),
        (np.array(["", "a", "aa", "é", "a"], object), ["b", "aaa"]),
    ],
)
def test_lookup_finds_the_last_equal_key(keys, strangers):
    x = np.tile(np.concatenate([keys, np.array(strangers, keys.dtype)]), 70)
    places = {repr(key): place for place, key in enumerate(keys.tolist())}
    expected = np.array([places.get(repr(key), -1) for key in x.tolist()])
    if keys.dtype == np.float32:
        x = np.where((x == 0) | np.isnan(x), -x, x)
    attributes = {
        "keys_tensor": numpy_helper.from_array(keys),
        "values_int64s": list(range(len(keys))),
    }
    model = one_node("LabelEncoder", [x], 1, {"ai.onnx.ml": 4}, domain="ai.onnx.ml", **attributes)
    check(*model, expected)


@pytest.mark.parametrize(("offset", "narrowed"), [(0.5, True), (0.1, False), (1e300, False)])
def test_one_step_in_float64_is_narrowed_only_if_exact(offset, narrowed):
    x = np.array([0.1, 0.5, 1e-8, 3e38, np.nan, -np.inf], np.float32)
    nodes = [
        node("Cast", "x", "wide", to=11),
        node("Equal", "wide offset", "same"),
        node("Sub", "wide offset", "less"),
        node("Cast", "less", "y", to=1),
    ]
    model = make_model(nodes, {"x": x}, "same y", {"offset": np.float64(offset)})
    with np.errstate(over="ignore"):
        expected = [x.astype(float) == offset, (x.astype(float) - offset).astype(np.float32)]
    check(model, {"x": x}, expected, tolerance=0)
    assert ("Cast" not in node_types(model)) == narrowed


@pytest.mark.parametrize("transform", ["NONE", "LOGISTIC", "SOFTMAX"])
@pytest.mark.parametrize("sizes", [[], [2, 3], [2, 0, 1, 2]])
@pytest.mark.parametrize("calibrated", [False, True])
def test_support_vector_classifier(sizes, calibrated, transform):
    classes = len(sizes) or 3
    pairs = classes * (classes - 1) // 2
    attributes = {"coefficients": randn(12).tolist(), "rho": [0.25, 0.5]}
    if sizes:
        attributes = {
            "kernel_type": "RBF",
            "vectors_per_class": sizes,
            "support_vectors": randn(20).tolist(),
            "coefficients": randn(5 * (classes - 1)).tolist(),
            "rho": (randn(pairs) / 8).tolist(),
        }
    if sizes and calibrated:
        attributes |= {"prob_a": [-2.0] * pairs, "prob_b": randn(pairs).tolist()}
    attributes |= {"classlabels_ints": list(range(5, 5 + classes)), "post_transform": transform}
    check_ml("SVMClassifier", X, 2, kernel_params=[0.3, 0.0, 3.0], **attributes)


def test_feature_vectorizer_cuts_and_fills():
    inputs = [X, X[:, :1].copy(), X[:, :3].copy()]
    check(*one_node("FeatureVectorizer", inputs, domain="ai.onnx.ml", inputdimensions=[2, 3, 3]))


@pytest.mark.parametrize(
    ("op", "given", "attributes", "expected"),
    [
        (
            "DictVectorizer",
            {"b": 2.0, "z": 1.0},
            {"string_vocabulary": [*"bab"]},
            np.float32([2, 0, 2]),
        ),
        ("DictVectorizer", {7: "x"}, {"int64_vocabulary": [1, 7]}, np.array(["", "x"], object)),
        ("CastMap", {5: 1.5, -1: 2.5}, {}, np.float32([2.5, 1.5])),
        (
            "CastMap",
            {2: "7", 9: "1"},
            {"cast_to": "TO_INT64", "map_form": "SPARSE", "max_map": 4},
            np.array([0, 0, 7, 0]),
        ),
        ("CastMap", {1: 0.5}, {"cast_to": "TO_STRING"}, np.array(["0.5"], object)),
    ],
)
def test_maps_become_rows(op, given, attributes, expected):
    codes = {str: TensorProto.STRING, int: TensorProto.INT64, float: TensorProto.FLOAT}
    key, value = (codes[type(item)] for item in next(iter(given.items())))
    model = make_model([node(op, "x", "y", domain="ai.onnx.ml", **attributes)], {"x": X})
    model.graph.input[0].type.CopyFrom(
        helper.make_map_type_proto(key, helper.make_tensor_type_proto(value, []))
    )
    model.graph.output[0].ClearField("type")
    check(model, {"x": given}, expected[None])
