"""The options of sessions and runs, and the feeds that a run takes, beside the real onnxruntime."""

import json
import pickle
import queue
import threading
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime as real
import pytest

import graft
from graft import onnxruntime as stand_in
from graft.onnxruntime import _process
from support import assert_close, randn

X, W = randn(2, 300), randn(300)
FOLDER = "session.model_external_initializers_file_folder_path"


def parse(graph):
    return onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]>' + graph)


def open_graph(ort, graph, options=None):
    return ort.InferenceSession(parse(graph).SerializeToString(), options)


@pytest.fixture(params=[stand_in, real], ids=["graft", "onnxruntime"])
def ort(request):
    return request.param


@pytest.fixture
def path(tmp_path):
    """Of a model that multiplies by W, which is external data."""
    model = parse("g(float[N, 300] x) => (float[N, 300] y) { y = Mul(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(W, "w"))
    model.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="weights")
    return tmp_path / "model.onnx"


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


@pytest.mark.parametrize(
    ("name", "absent"),
    [
        ("SessionOptions", "set_ep_context_data_read_func clear_ep_context_data_read_func"),
        ("RunOptions", "add_active_adapter"),
        ("IOBinding", ""),
        ("OrtDevice", ""),
        ("OrtValue", "as_sparse_tensor ort_value_from_sparse_tensor"),
        ("ModelMetadata", "custom_metadata_map"),  # which only an instance has
        (
            "InferenceSession",
            "get_provider_graph_assignment_info release_captured_graph run_with_ortvaluevector",
        ),
    ],
)
def test_a_class_has_the_members_of_the_real_one(name, absent):
    if real.__version__ != stand_in.__version__:
        pytest.skip("the stand-in follows another release")
    assert public(getattr(real, name)) - public(getattr(stand_in, name)) == set(absent.split())


@pytest.mark.parametrize("name", ["SessionOptions", "RunOptions"])
def test_defaults(name):
    ours, theirs = getattr(stand_in, name)(), getattr(real, name)()
    for option in public(ours) & public(theirs):
        if not callable(value := getattr(ours, option)):
            expected = getattr(theirs, option)
            assert value == getattr(expected, "value", expected), option


def test_options_and_descriptions_are_hashable(ort, path):
    (x,) = ort.InferenceSession(path).get_inputs()
    assert len({ort.SessionOptions(), ort.RunOptions(), x, x}) == 3


def test_configuration_entries(ort):
    for options, kind in (ort.SessionOptions(), "session"), (ort.RunOptions(), "run"):
        getattr(options, f"add_{kind}_config_entry")("key", "value")
        assert getattr(options, f"get_{kind}_config_entry")("key") == "value"
        with pytest.raises(RuntimeError, match="other"):
            getattr(options, f"get_{kind}_config_entry")("other")


def test_what_is_not_honoured_is_a_warning(path):
    options = stand_in.SessionOptions()
    with pytest.warns(UserWarning, match="no option 'intra_op_threads'"):
        options.intra_op_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "1")
    options.add_session_config_entry("session.set_denormal_as_zero", "0")
    with warnings.catch_warnings(action="error"):
        stand_in.InferenceSession(path, options)
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    options.register_custom_ops_library("operators.so")
    with pytest.warns(UserWarning) as caught:
        stand_in.InferenceSession(path, options)
    assert ["denormal" in str(caught[0].message), "operators.so" in str(caught[1].message)] == [
        1,
        1,
    ]
    assert {warning.filename for warning in caught} == {__file__}


def test_what_graft_lacks_says_so():
    with pytest.raises(graft.UnsupportedError, match="SparseTensor"):
        stand_in.SparseTensor.sparse_coo_from_numpy()


@pytest.mark.parametrize("form", [str, Path.read_bytes])
def test_external_data_in_another_folder(ort, path, form):
    (path.parent / "data").mkdir()
    (path.parent / "weights").rename(path.parent / "data" / "weights")
    (path.parent / "weights").write_bytes(bytes(W.nbytes))
    options = ort.SessionOptions()
    options.add_session_config_entry(FOLDER, str(path.parent / "data"))
    assert_close(ort.InferenceSession(form(path), options).run(None, {"x": X}), [X * W])


def test_external_data_beside_the_model_is_found_in_spite_of_the_folder(path, tmp_path_factory):
    options = stand_in.SessionOptions()
    options.add_session_config_entry(FOLDER, str(tmp_path_factory.mktemp("empty")))
    assert_close(stand_in.InferenceSession(path, options).run(None, {"x": X}), [X * W])


@pytest.mark.parametrize("way", ["one", "external", "files"])
def test_initializers_from_the_options(ort, path, way):
    options, w = ort.SessionOptions(), 2 * W
    value, content = ort.OrtValue.ortvalue_from_numpy(w), w.tobytes()
    if way == "one":
        options.add_initializer("w", value)
    elif way == "external":
        options.add_external_initializers(["w"], [value])
    else:
        options.add_external_initializers_from_files_in_memory(["weights"], [content], [w.nbytes])
    assert_close(ort.InferenceSession(path, options).run(None, {"x": X}), [X * w])


@pytest.mark.parametrize(("way", "key"), [("name", "N"), ("denotation", "DATA_BATCH")])
def test_a_free_dimension_is_overridden(ort, path, way, key):
    options = ort.SessionOptions()
    getattr(options, f"add_free_dimension_override_by_{way}")(key, 2)
    session = ort.InferenceSession(path, options)
    assert session.get_inputs()[0].shape == [2, 300]
    assert_close(session.run(None, {"x": X}), [X * W])
    with pytest.raises(ort.capi.onnxruntime_pybind11_state.InvalidArgument):
        session.run(None, {"x": X[:1]})


def test_the_optimized_model_is_one_that_onnxruntime_runs(path, tmp_path_factory):
    options = stand_in.SessionOptions()
    options.optimized_model_filepath = str(tmp_path_factory.mktemp("other") / "saved.onnx")
    for _ in range(2):
        with pytest.warns(UserWarning, match="unoptimised"):
            stand_in.InferenceSession(path, options)
    assert Path(options.optimized_model_filepath + ".data").stat().st_size == W.nbytes
    saved = real.InferenceSession(options.optimized_model_filepath)
    assert_close(saved.run(None, {"x": X}), [X * W])
    for target in path.parent / "saved.ort", path.parent / "missing" / "saved.onnx":
        options.optimized_model_filepath = str(target)
        with pytest.warns(UserWarning, match="not written"):
            stand_in.InferenceSession(path, options)
        assert not target.exists()


def test_profiling(ort, path):
    assert ort.InferenceSession(path).end_profiling() == ""
    options = ort.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(path.parent / "trace")
    session = ort.InferenceSession(path, options)
    for _ in range(3):
        session.run(None, {"x": X})
    trace = Path(session.end_profiling())
    assert list(path.parent.glob("trace_*.json")) == [trace]
    names = [event["name"] for event in json.loads(trace.read_text())]
    assert (names.count("session_initialization"), names.count("model_run")) == (1, 3)
    assert session.get_profiling_start_time_ns() > 0


def test_set_seed(monkeypatch):
    monkeypatch.setattr(_process.defaults, "seed", None)

    def draw(seed):
        stand_in.set_seed(seed)
        session = open_graph(stand_in, "g() => (float[8] y) { y = RandomNormal<shape = [8]>() }")
        return session.run(None, {})[0].tolist()

    assert draw(1) == draw(1) != draw(-1)


def test_the_environment_gives_graft_options_to_the_stand_in_alone(path, monkeypatch):
    monkeypatch.setenv("GRAFT_OPTIONS", "input_shape=x:2,300, output_types=float16")
    session = stand_in.InferenceSession(path)
    assert session.get_inputs()[0].shape == [2, 300]
    assert session.run(None, {"x": X})[0].dtype == np.float16
    assert graft.load(path).run({"x": X})[0].dtype == np.float32
    for text, complaint in ("skip_padding", "name=value"), ("skip_pading=1", "skip_pading"):
        monkeypatch.setenv("GRAFT_OPTIONS", text)
        with pytest.raises(graft.InvalidError, match=complaint):
            stand_in.InferenceSession(path)


def test_terminate_holds_until_it_is_cleared(ort, path):
    session, options = ort.InferenceSession(path), ort.RunOptions()
    options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    options.terminate = True
    for _ in range(2):
        with pytest.raises(ort.capi.onnxruntime_pybind11_state.Fail):
            session.run(None, {"x": X}, options)
    options.terminate = False
    assert_close(session.run(None, {"x": X}, options), [X * W])


def test_terminate_ends_a_run_under_way(ort):
    graph = """g(float[1] x) => (float[1] y) <int64 n = {4000000000000}, bool go = {1}> {
        y = Loop(n, go, x) <body = b(int64 i, bool c, float[1] v) => (bool d, float[1] w) {
            d = Identity(c)
            w = Sin(v) }> }"""
    session, options = open_graph(ort, graph), ort.RunOptions()
    threading.Timer(0.05, setattr, (options, "terminate", True)).start()
    with pytest.raises(ort.capi.onnxruntime_pybind11_state.Fail):
        session.run(None, {"x": W[:1]}, options)


def test_a_copy_of_run_options_has_its_own_flag(path):
    session, options = stand_in.InferenceSession(path), stand_in.RunOptions(terminate=True)
    copy = pickle.loads(pickle.dumps(options))
    options.terminate = False
    assert_close(session.run(None, {"x": X}, options), [X * W])
    with pytest.raises(graft.CancelledError):
        session.run(None, {"x": X}, copy)


def test_overridable_initializers(ort):
    graph = "g(float[N] x, float[1] w) => (float[N] y) <float[1] w = {2}> { y = Mul(x, w) }"
    session = open_graph(ort, graph)
    (w,) = session.get_overridable_initializers()
    assert (w.name, w.type, w.shape) == ("w", "tensor(float)", [1])
    assert_close(session.run(None, {"x": W, "w": W[:1]}), [W[0] * W])
    assert_close(session.run(None, {"x": W}), [2 * W])


@pytest.mark.parametrize("given", [False, True])
def test_model_metadata(given):
    model = parse("g(float[N] x) => (float[N] y) { y = Neg(x) }")
    if given:
        model.producer_name, model.domain, model.doc_string, model.model_version = "p", "d", "m", 7
        model.graph.doc_string = "about"
    ours, theirs = (
        module.InferenceSession(model.SerializeToString()).get_modelmeta()
        for module in (stand_in, real)
    )
    assert vars(ours) == {name: getattr(theirs, name) for name in public(theirs)}


def test_run_async(ort, path):
    options, answers = ort.SessionOptions(), queue.Queue()
    options.intra_op_num_threads = 2
    session = ort.InferenceSession(path, options)
    session.run_async(None, {"x": X}, lambda *answer: answers.put(answer), "mine")
    outputs, user_data, message = answers.get(timeout=60)
    assert (user_data, message) == ("mine", "")
    assert_close(outputs, [X * W])
    session.run_async(["other"], {"x": X}, lambda *answer: answers.put(answer), None)
    outputs, _, message = answers.get(timeout=60)
    assert not outputs and "other" in message


def test_none_in_a_feed_is_no_input(ort):
    graph = "g(float[N] x, float[1] w) => (float[N] y) <float[1] w = {2}> { y = Mul(x, w) }"
    session = open_graph(ort, graph)
    assert_close(session.run(None, {"x": W, "w": None, "unknown": None}), [2 * W])
    with pytest.raises(ort.capi.onnxruntime_pybind11_state.Fail):
        session.run(None, {"x": None})


@pytest.mark.parametrize(("feed", "has"), [({}, False), ({"x": None}, False), ({"x": W}, True)])
def test_an_optional_input(ort, feed, has):
    session = open_graph(ort, "g(optional(float[N]) x) => (bool y) { y = OptionalHasElement(x) }")
    assert session.run(None, feed) == [has]


@pytest.mark.parametrize("form", [list, lambda items: np.array(items, object)])
def test_what_is_no_string_is_spelt_out(ort, form):
    session = open_graph(ort, "g(string[N] x) => (string[N] y) { y = Identity(x) }")
    (y,) = session.run(None, {"x": form(["a", np.nan, 1, 2.5, None])})
    assert y.tolist() == ["a", "nan", "1", "2.5", "None"]


@pytest.mark.parametrize(
    ("declared", "shape"),
    [("y", ["N", 3, 7]), ("float[] y", ["N", 3, 7]), ("float[A, B, ?] y", ["A", 3, 7])],
)
def test_what_an_output_leaves_open_is_inferred(ort, declared, shape):
    graph = f"g(float[N, 3, 8] x) => ({declared}) {{ y = MaxPool<kernel_shape = [2]>(x) }}"
    (y,) = open_graph(ort, graph).get_outputs()
    assert (y.type, y.shape) == ("tensor(float)", shape)


def test_no_shape_is_inferred_from_an_initializer_that_a_run_may_override():
    graph = "g(float[6] x, int64[2] s = {2, 3}) => (float[A, B] y) { y = Reshape(x, s) }"
    assert open_graph(stand_in, graph).get_outputs()[0].shape == ["A", "B"]
