"""Sample nodes for any version of an operator: ONNX's one-node backend cases, respelled for that
version, and a table for the operators that those leave out."""

import functools
import itertools
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import onnx
from onnx import defs, helper, numpy_helper

from backend_cases import CASES, load_value
from support import node, randn


class Sample(NamedTuple):
    name: str
    inputs: list  # arrays, lists of arrays, and None where one is omitted
    attributes: dict
    outputs: list  # what each should be: None if it is omitted


def port(ports, index):
    return ports[min(index, len(ports) - 1)]


def body(inputs, outputs, *nodes):
    declared = ([*map(helper.make_empty_tensor_value_info, s.split())] for s in (inputs, outputs))
    return helper.make_graph(nodes, "body", *declared)


def table():
    """Rows of (operator, inputs, attributes, outputs)."""
    x, image = np.float32([[1, 0, 3], [2, 1, 1]]), np.abs(randn(1, 2, 4, 4))
    rows, one, yes, ints = list(x), np.array(1), np.array(True), np.int64([1, 2])
    outer = body("", "y", node("Identity", "x1", "y"))
    again = body("i go a", "more b", node("Identity", "go", "more"), node("Identity", "a", "b"))
    delay = body("a row", "b y", node("Identity", "row", "b"), node("Identity", "a", "y"))
    scan = {"body": delay, "num_scan_inputs": 1}
    doubled = image.repeat(2, 2).repeat(2, 3)
    yield "If", [yes, x], {"then_branch": outer, "else_branch": outer}, [x]
    yield "Loop", [one, yes, x], {"body": again}, [x]
    yield "Scan", [x[1], x], scan, [x[1], x[::-1]]
    yield "Scan-8", [None, x[1:], x[None]], scan, [x[1:], x[None, ::-1]]
    yield "SequenceMap", [rows], {"body": body("a", "b", node("Identity", "a", "b"))}, [rows]
    yield "SequenceEmpty", [], {}, [[]]
    yield "SequenceConstruct", rows, {}, [rows]
    yield "SequenceAt", [rows, one], {}, [x[1]]
    yield "SequenceErase", [rows, one], {}, [rows[:1]]
    yield "SequenceLength", [rows], {}, [np.array(2)]
    yield "ConcatFromSequence", [rows], {"axis": 0}, [x.ravel()]
    yield "Optional", [x], {}, [x]
    yield "OptionalGetElement", [x], {}, [x]
    yield "OptionalHasElement", [x], {}, [yes]
    yield "Cast", [x], {"to": 1}, [x]
    yield "Cast-1", [x], {"to": "FLOAT"}, [x]
    yield "CastLike", [x, x], {}, [x]
    yield "BitCast", [x], {"to": 1}, [x]
    yield (
        "BatchNormalization-1",
        [image, *np.float32([[2, 2], [0, 0], [0, 0], [4, 4]])],
        {"consumed_inputs": [0]},
        [image],
    )
    yield (
        "DepthToSpace-1",
        [image.reshape(2, 16, 1, 1)],
        {"blocksize": 4},
        [image.reshape(2, 1, 4, 4)],
    )
    yield (
        "RoiAlign-10",
        [image * 0 + 1, np.float32([[0, 0, 2, 2]]), ints[:1] - 1],
        {},
        [np.ones((1, 2, 1, 1), np.float32)],
    )
    yield "Identity", [x], {}, [x]
    yield "Tile-1", [x, np.float32(2), np.float32(0)], {}, [np.tile(x, (2, 1))]
    yield "Pad-1", [x], {"paddings": [0, 1, 0, 0]}, [np.pad(x, ((0, 0), (1, 0)))]
    yield "Split-1", [x, np.float32([1, 2])], {"axis": 1}, [x[:, :1], x[:, 1:]]
    yield "Upsample-1", [image], {"height_scale": 2.0, "width_scale": 2.0}, [doubled]
    yield "Resize-10", [image, np.float32([1, 1, 2, 2])], {}, [doubled]
    yield "GroupNormalization-18", [x * 0, x[0, :1], x[0, :1]], {"num_groups": 1}, [x * 0 + 1]
    yield "GlobalLpPool", [image], {}, [np.sqrt((image**2).sum((2, 3), keepdims=True))]
    whole = [image, np.float32([[0, 0, 0, 3, 3]])]
    yield "MaxRoiPool", whole, {"pooled_shape": [1, 1]}, [image.max((2, 3), keepdims=True)]
    yield "Bernoulli", [x.clip(0, 1)], {}, [x.clip(0, 1)]
    yield "Multinomial", [np.float32([[-200, 0]])], {}, [np.int32([[1]])]
    for kind, narrow in ("Normal", {"mean": 1.0, "scale": 0.0}), ("Uniform", {"low": 1.0}):
        yield f"Random{kind}", [], {"shape": [2, 3], **narrow}, [x * 0 + 1]
        yield f"Random{kind}Like", [x], {"dtype": 1, **narrow}, [x * 0 + 1]

    words, weights = np.array(["a", "b"], object), [1.0, 0.0, 2.0]
    yield "CategoryMapper", [ints], {"cats_int64s": [1, 2], "cats_strings": ["a", "b"]}, [words]
    yield "CategoryMapper", [words], {"cats_int64s": [1, 2], "cats_strings": ["a", "b"]}, [ints]
    yield "FeatureVectorizer", [x, x], {"inputdimensions": [3, 3]}, [np.hstack([x, x])]
    yield (
        "Imputer",
        [x],
        {"imputed_value_floats": [1.0], "imputed_value_int64s": [1]},
        [x + (x < 1)],
    )
    yield "LabelEncoder-1", [ints - 1], {"classes_strings": ["a", "b"]}, [words]
    yield "LabelEncoder-1", [words], {"classes_strings": ["a", "b"]}, [ints - 1]
    lists = {"int64s": ints, "floats": np.float32([1, 2]), "strings": words}
    for (key, keys), (value, values) in itertools.product(lists.items(), repeat=2):
        pairs = {f"keys_{key}": keys.tolist(), f"values_{value}": values.tolist()}
        yield "LabelEncoder-2", [keys], pairs, [values]
    tensors = {name: numpy_helper.from_array(ints) for name in ("keys_tensor", "values_tensor")}
    yield "LabelEncoder", [ints], tensors, [ints]
    counts = {"mode": "TF", "min_gram_length": 1, "max_gram_length": 1, "max_skip_count": 0}
    counts |= {"ngram_counts": [0], "ngram_indexes": [0, 1]}
    for pool, tokens in ("pool_int64s", ints), ("pool_strings", words):
        yield "TfIdfVectorizer", [tokens], counts | {pool: tokens.tolist()}, [np.float32([1, 1])]
    yield "LinearRegressor", [x], {"coefficients": weights}, [np.float32([[7], [4]])]
    classes = {"coefficients": [0.0] * 3 + weights, "intercepts": [0.0] * 2}
    for name, labels in ("classlabels_ints", ints), ("classlabels_strings", words):
        results = [labels[[1, 1]], np.float32([[0, 7], [0, 4]])]
        yield "LinearClassifier", [x], classes | {name: labels.tolist()}, results
    yield "SVMRegressor", [x], {"coefficients": weights, "rho": [0.0]}, [np.float32([[7], [4]])]
    planes = {"coefficients": [0.0] * 6 + weights, "rho": [0.0]}
    for name, labels in ("ints", np.arange(3)), ("strings", np.array(["a", "b", "c"], object)):
        results = [labels[[2, 2]], np.float32([[0, 0, 7], [0, 0, 4]])]
        yield "SVMClassifier", [x], planes | {f"classlabels_{name}": labels.tolist()}, results
    yield "FeatureVectorizer", [x], {"inputdimensions": [3]}, [x]
    yield "Normalizer", [x], {"norm": "L1"}, [x / 4]
    yield "OneHotEncoder", [ints], {"cats_int64s": [1, 2]}, [np.eye(2, dtype=np.float32)]
    yield "OneHotEncoder", [words], {"cats_strings": ["a", "b"]}, [np.eye(2, dtype=np.float32)]
    yield "Scaler", [x], {"offset": [1.0], "scale": [2.0]}, [(x - 1) * 2]
    stump = {
        "nodes_treeids": [0, 0, 0],
        "nodes_nodeids": [0, 1, 2],
        "nodes_featureids": [0, 0, 0],
        "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
        "nodes_values": [1.5, 0.0, 0.0],
        "nodes_truenodeids": [1, 0, 0],
        "nodes_falsenodeids": [2, 0, 0],
    }
    leaves = {"treeids": [0, 0], "nodeids": [1, 2], "ids": [0, 1], "weights": [1.0, 1.0]}
    votes, each = {f"class_{k}": v for k, v in leaves.items()}, np.eye(2, dtype=np.float32)
    targets = {f"target_{k}": v for k, v in leaves.items()}
    yield "TreeEnsembleRegressor", [x], stump | targets | {"n_targets": 2}, [each]
    for name, labels in ("classlabels_int64s", ints), ("classlabels_strings", words):
        yield "TreeEnsembleClassifier", [x], stump | votes | {name: labels.tolist()}, [labels, each]


def read_case(folder):
    """The schema that a case of one node was written for, and its sample."""
    model = onnx.load(folder / "model.onnx")
    if len(model.graph.node) != 1 or model.graph.initializer:
        return None
    (only,) = model.graph.node
    values = {"": None}
    for side in ("input", "output"):
        for i, info in enumerate(getattr(model.graph, side)):
            values[info.name] = load_value(folder / f"test_data_set_0/{side}_{i}.pb", info)
    opset = next(o.version for o in model.opset_import if o.domain == only.domain)
    attributes = {a.name: helper.get_attribute_value(a) for a in only.attribute}
    inputs, outputs = ([values[name] for name in names] for names in (only.input, only.output))
    schema = defs.get_schema(only.op_type, opset, only.domain)
    return schema, Sample(folder.name, inputs, attributes, outputs)


@functools.cache
def sources():
    cases, rows = defaultdict(list), defaultdict(list)
    folders = [f for f in CASES if f.parent.name == "node" and "_expanded" not in f.name]
    for schema, sample in filter(None, map(read_case, folders)):
        cases[schema.name].append((schema, sample))
    for name, *rest in table():
        rows[name].append(Sample(name, *rest))
    return cases, rows


def respell(sample, source, schema):
    """The sample for another version, where inputs may be attributes or the reverse, or None."""
    inputs, attributes = list(sample.inputs), dict(sample.attributes)
    for i, value in enumerate(inputs):
        name = port(source.inputs, i).name.lower()
        if value is not None and name in schema.attributes and name not in source.attributes:
            is_list = schema.attributes[name].type.name.endswith("S")
            attributes[name] = value.tolist() if is_list else value.item()
            inputs[i] = None
    for i, formal in enumerate(schema.inputs):
        if formal.name in attributes and formal.name not in schema.attributes:
            inputs += [None] * (i + 1 - len(inputs))
            value = np.array(attributes.pop(formal.name))
            inputs[i] = value.astype(np.float32) if value.dtype == float else value
    for name in attributes.keys() & schema.attributes.keys():
        if schema.attributes[name].type.name == "FLOAT":
            attributes[name] = float(attributes[name])
    while inputs and inputs[-1] is None:
        inputs.pop()
    fits = (
        schema.min_input <= len(inputs) <= schema.max_input
        and schema.min_output <= len(sample.outputs) <= schema.max_output
        and all(name in schema.attributes and v != [] for name, v in attributes.items())
        and all(name in attributes for name, a in schema.attributes.items() if a.required)
    )
    return sample._replace(inputs=inputs, attributes=attributes) if fits else None


def samples(schema):
    """The table's rows come first."""
    cases, rows = sources()
    if own := rows[f"{schema.name}-{schema.since_version}"]:
        return own
    respelled = (respell(sample, source, schema) for source, sample in cases[schema.name])
    return rows[schema.name] or [*filter(None, respelled)]
