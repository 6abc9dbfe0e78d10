"""Builds small models, and runs them in graft and in its oracles.

    model, feed = one_node("Conv", [randn(1, 3, 9, 9), Const(randn(4, 3, 3, 3))], pads=[1] * 4)
    check(model, feed)  # at -O0 and on every instruction set, against ONNX Runtime
    assert node_types(model) == ["Conv"]

A model is a ModelProto, its bytes or a path. Keywords go to graft.load.
"""

import functools
import os
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

import emulated
import graft
import seeds
from command import ROOT, call, call_json

BUILD = Path(os.environ.get("GRAFT_BUILD", ROOT / "build")).resolve()
OPSET = 21
OTHER_DOMAINS = {"ai.onnx.ml": 3}  # any other domain is imported at version 1

# ---- Building models ----


class Const(NamedTuple):
    """Marks an input of `one_node` as an initializer."""

    value: object


def randn(*shape, dtype=np.float32, seed=None):
    """Normal values. Without a seed they depend on the shape alone."""
    rng = np.random.default_rng([len(shape), *shape] if seed is None else seed)
    return np.asarray(rng.standard_normal(shape)).astype(dtype)


def node(op, inputs, outputs, **attributes):
    """A node whose inputs and outputs are lists of names, or names with spaces between them."""
    inputs, outputs = (x.split() if isinstance(x, str) else x for x in (inputs, outputs))
    return helper.make_node(op, inputs, outputs, **attributes)


def value_info(name, value, shape=None):
    """Declares a value like this array, or like this list of arrays as a sequence."""
    if isinstance(value, list):
        element_type = helper.np_dtype_to_tensor_dtype(value[0].dtype)
        return helper.make_tensor_sequence_value_info(name, element_type, shape)
    element_type = helper.np_dtype_to_tensor_dtype(value.dtype)
    return helper.make_tensor_value_info(
        name, element_type, value.shape if shape is None else shape
    )


def make_model(nodes, feed, outputs=None, constants=None, opset=OPSET, shapes=None, dynamic=False):
    """A model whose inputs are like the arrays of `feed`.

    `outputs` are names, by default those that the last node makes; their types are inferred.
    `shapes` declares some inputs otherwise, as in {"x": ["batch", 3]}. `dynamic` leaves every
    dimension open. `opset` is a version or {domain: version}.
    """
    if dynamic:
        shapes = {k: [None] * v.ndim for k, v in feed.items() if not isinstance(v, list)}
    outputs = outputs.split() if isinstance(outputs, str) else outputs or nodes[-1].output
    graph = helper.make_graph(
        nodes,
        "test",
        [value_info(name, value, (shapes or {}).get(name)) for name, value in feed.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs if name],
        [numpy_helper.from_array(np.asarray(v), name) for name, v in (constants or {}).items()],
    )
    versions = {n.domain: OTHER_DOMAINS.get(n.domain, 1) for n in nodes} | {"": OPSET}
    versions |= opset if isinstance(opset, dict) else {"": opset}
    imports = [helper.make_opsetid(*pair) for pair in versions.items()]
    return onnx.shape_inference.infer_shapes(
        helper.make_model(graph, opset_imports=imports, ir_version=10)
    )


def one_node(op, inputs, outputs=1, opset=OPSET, dynamic=False, **attributes):
    """Gives (model, feed). An input is an array, a list of arrays, Const(array) or None."""
    names = ["" if value is None else f"x{i}" for i, value in enumerate(inputs)]
    given = {name: value for name, value in zip(names, inputs, strict=True) if name}
    constants = {k: v.value for k, v in given.items() if isinstance(v, Const)}
    feed = {
        k: v if isinstance(v, list) else np.asarray(v)
        for k, v in given.items()
        if k not in constants
    }
    nodes = [node(op, names, [f"y{i}" for i in range(outputs)], **attributes)]
    return make_model(nodes, feed, constants=constants, opset=opset, dynamic=dynamic), feed


def _source(model):
    return model.SerializeToString() if isinstance(model, onnx.ModelProto) else model


# ---- Running them ----


def load(model, threads=1, **options):
    return graft.load(_source(model), threads=threads, **options)


def run(model, feed, **options):
    seeds.leave(_source(model), feed)
    if emulated.COMMAND and options.get("isa") == "neon":
        with _as_file(model) as path:
            return emulated.run(path, feed, **options)
    return load(model, **options).run(feed)


@functools.cache
def isas():
    """Every variant of the kernels that this machine can run, or else the emulated one alone."""
    return ("neon",) if emulated.COMMAND else tuple(call("--isas").stdout.split())


def run_ort(model, feed, optimize=False):
    """ONNX Runtime's outputs; by default without its graph rewrites."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(_source(model), options).run(None, feed)


def run_reference(model, feed):
    """The outputs of onnx.reference."""
    from onnx.reference import ReferenceEvaluator

    return ReferenceEvaluator(str(model) if isinstance(model, Path) else model).run(None, feed)


def assert_close(actual, expected, tolerance=1e-5, where=""):
    """Types and shapes are equal, and floats differ by at most `tolerance` of the largest one."""
    if isinstance(expected, dict):
        assert list(actual) == list(expected), where
        assert_close(list(actual.values()), list(expected.values()), tolerance, where)
    elif isinstance(expected, list | tuple):
        assert len(actual) == len(expected), where
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            assert_close(*pair, tolerance, f"{where}[{index}]")
    elif expected is None:
        assert actual is None, where
    else:
        _assert_arrays_close(np.asarray(actual), np.asarray(expected), tolerance, where)


def _assert_arrays_close(actual, expected, tolerance, where):
    if expected.dtype.kind == "U":
        expected = expected.astype(object)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), where
    if "float" not in expected.dtype.name and expected.dtype.kind != "c":
        np.testing.assert_array_equal(actual, expected, err_msg=where)
        return
    wide = np.complex128 if expected.dtype.kind == "c" else np.float64
    actual, expected = actual.astype(wide), expected.astype(wide)
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * largest, err_msg=where)


def check(model, feed, expected=None, tolerance=1e-5, threads=1, **options):
    """Compares graft, at -O0 and optimised for each instruction set, with `expected`.

    That is a list of outputs, or one array, and by default what ONNX Runtime gives. With
    `threads` above 1, that many threads must also give the same bits as one.
    """
    model = _source(model)
    expected = run_ort(model, feed) if expected is None else expected
    expected = expected if isinstance(expected, list | tuple) else [expected]
    assert_close(run(model, feed, optimize=0, **options), expected, tolerance, "-O0 output")
    for isa in isas():
        outputs = run(model, feed, isa=isa, **options)
        assert_close(outputs, expected, tolerance, f"{isa} output")
        if threads > 1:
            threaded = run(model, feed, isa=isa, threads=threads, **options)
            assert_close(threaded, outputs, 0, f"{isa} on {threads} threads, output")


# ---- What the compiler made of them ----


@contextmanager
def _as_file(model):
    if not isinstance(model, onnx.ModelProto | bytes):
        yield model
        return
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        path.write_bytes(_source(model))
        yield path


def inspect(model, stage="optimized", *arguments):
    with _as_file(model) as path:
        return call_json("inspect", path, "--stage", stage, *arguments)


def node_types(model, stage="optimized", *arguments):
    """The IR operators of the graph, in order, without its constants."""
    nodes = inspect(model, stage, *arguments)["nodes"]
    return [n["type"] for n in nodes if n["type"] not in ("Const", "Data")]


def plan_steps(model, *arguments):
    """The plan's steps, each a dict with "name", "type" and "kernel"."""
    return inspect(model, "plan", *arguments)["steps"]
