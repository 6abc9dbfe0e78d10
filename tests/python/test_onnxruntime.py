"""graft's stand-in for onnxruntime, beside the real one, and graft as an onnx.backend."""

import multiprocessing
import pickle
import subprocess
import sys

import numpy as np
import onnxruntime as real
import pytest
from onnx import helper

from command import DEMO
from graft import backend
from graft import onnxruntime as stand_in
from support import Const, assert_close, make_model, node, one_node, randn

X = randn(2, 3)
FEED = {"x": X, "scale": np.array(2, np.float32)}


@pytest.fixture
def path(tmp_path):
    nodes = [node("Mul", "x scale", "scaled"), node("Shape", "x", "dims")]
    model = make_model(nodes, FEED, "scaled dims", shapes={"x": ["batch", 3]})
    helper.set_model_props(model, {"labels": "a\nb", "größe": ""})
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    return tmp_path / "model.onnx"


def open_session(module, source):
    options = module.SessionOptions()
    assert (options.intra_op_num_threads, options.inter_op_num_threads) == (0, 0)
    options.intra_op_num_threads = 1
    options.graph_optimization_level = module.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.execution_mode = module.ExecutionMode.ORT_SEQUENTIAL
    options.enable_cpu_mem_arena = False
    options.log_severity_level = 4
    providers = [("CPUExecutionProvider", {"arena_extend_strategy": "kSameAsRequested"})]
    return module.InferenceSession(source, sess_options=options, providers=providers)


def describe(session):
    values = [(v.name, v.type, v.shape) for v in session.get_inputs() + session.get_outputs()]
    metadata = session.get_modelmeta().custom_metadata_map
    return values, metadata, session.get_providers(), session._model_path


@pytest.mark.parametrize("form", [str, lambda path: path, lambda path: path.read_bytes()])
def test_a_session_describes_itself_alike(path, form):
    assert describe(open_session(stand_in, form(path))) == describe(open_session(real, form(path)))


@pytest.mark.parametrize("names", [None, [], ["dims"], ["dims", "scaled"]])
@pytest.mark.parametrize("feed", [FEED, FEED | {"x": [[1, 2, 3]]}])
def test_a_session_runs_alike(path, names, feed):
    ours, theirs = (open_session(module, path).run(names, feed) for module in (stand_in, real))
    assert_close(ours, theirs)
    assert all(output.flags.writeable for output in ours)


def test_another_provider_is_a_warning(path):
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        stand_in.InferenceSession(path, providers=["CUDAExecutionProvider"])


@pytest.mark.parametrize("before", ["", "import onnxruntime", "sys.modules['onnxruntime'] = None"])
def test_replace_onnxruntime(before):
    script = f"""
import importlib.util, sys, graft
{before}
graft.replace_onnxruntime()
import onnxruntime as ort
from onnxruntime.capi.onnxruntime_pybind11_state import NoSuchFile
assert importlib.util.find_spec("onnxruntime")
assert ort.InferenceSession is graft.onnxruntime.InferenceSession
ort.disable_telemetry_events()
ort.set_default_logger_severity(3)
try:
    ort.InferenceSession("missing.onnx")
except NoSuchFile:
    print(ort.get_device(), *ort.get_available_providers())
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed == "CPU CPUExecutionProvider\n"


def test_a_session_pickles(path):
    for source in (path, path.read_bytes()):
        session = open_session(stand_in, source)
        copy = pickle.loads(pickle.dumps(session))
        assert describe(copy) == describe(session)
        assert_close(copy.run(None, FEED), session.run(None, FEED), 0)


def test_a_threaded_session_survives_fork():
    model, feed = one_node("MatMul", [randn(256, 256), Const(randn(256, 512))])
    options = stand_in.SessionOptions(intra_op_num_threads=2)
    session = stand_in.InferenceSession(model.SerializeToString(), options)
    expected = session.run(None, feed)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: assert_close(session.run(None, feed), expected, 0), daemon=True
    )
    child.start()
    child.join(30)
    assert child.exitcode == 0
    assert_close(session.run(None, feed), expected, 0)


def test_backend():
    outputs = backend.prepare(DEMO / "shapes.onnx").run(np.load(DEMO / "triangle.npy"))
    assert outputs["probabilities"].argmax() == 2
    assert_close(backend.run_node(node("Sub", "a b", "c"), [X, X[0]]), [X - X[0]])
    assert not backend.supports_device("CUDA")
