"""The Python package's own API: values, options, errors, threads, signals and pickling."""

import ctypes
import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from types import MappingProxyType

import numpy as np
import pytest
from onnx import TensorProto, helper

import graft
from command import DEMO
from graft._values import ELEMENT_TYPES
from support import Const, assert_close, load, make_model, node, one_node, randn, run, value_info

X = randn(2, 3)
FLOATS = helper.make_tensor_type_proto(TensorProto.FLOAT, None)


def identity(type_proto):
    """A model that hands back a value of this type."""
    value = helper.make_value_info("x", type_proto)
    return load(helper.make_model(helper.make_graph([], "identity", [value], [value])))


def identity_of(code):
    return identity(helper.make_tensor_type_proto(code, None))


@pytest.fixture
def two_outputs():
    nodes = [node("Add", "a b", "sum"), node("Mul", "a b", "product")]
    return load(make_model(nodes, {"a": X, "b": X}, "sum product", shapes={"a": ["n", None]}))


@pytest.fixture
def counter():
    """Counts to its input, one trip of a Loop at a time."""
    number, flag = np.array(0), np.array(True)
    body = helper.make_graph(
        [node("Add", "total one", "next"), node("Identity", "go", "again")],
        "body",
        [value_info("i", number), value_info("go", flag), value_info("total", number)],
        [value_info("again", flag), value_info("next", number)],
    )
    loop = node("Loop", ["n", "", "zero"], "count", body=body)
    return load(make_model([loop], {"n": number}, constants={"zero": 0, "one": 1}))


FOREVER = {"n": 2**62}

# ---- Values ----


@pytest.mark.parametrize("code", range(1, len(ELEMENT_TYPES)))
def test_every_element_type_comes_back(code):
    x = np.array([["é", ""], ["a\0b", "d"]] if code == TensorProto.STRING else [[1, 0], [-1, 1]])
    known = code in helper.get_all_tensor_dtypes()  # this onnx lacks the 6-bit floats
    x = x.astype(helper.tensor_dtype_to_np_dtype(code) if known else ELEMENT_TYPES[code].numpy_name)
    model = identity_of(code)
    assert model.inputs[0].type == f"tensor({ELEMENT_TYPES[code].onnx_name})"
    for value in (x, x.T, x[:0], x[0, 0, ...]):
        assert_close(model.run({"x": value}), [value], 0)


def test_a_large_output_that_is_the_input_is_a_copy_each_time():
    model, _ = one_node("Flatten", [np.zeros((2, 9000, 3), np.float32)])
    session, inputs = load(model), [randn(2, 9000, 3, seed=seed) for seed in range(3)]
    outputs = [session.run({"x0": x})[0] for x in inputs]
    for x, y in zip(inputs, outputs, strict=True):
        assert np.array_equal(y, x.reshape(2, -1)) and not np.shares_memory(x, y)


def test_arrays_that_cannot_be_read_in_place():
    misaligned = np.frombuffer(b"\0" + X.tobytes(), np.float32, offset=1)
    for x in (misaligned, X[:, ::2], X.astype(">f4"), np.broadcast_to(X, (2, 2, 3))):
        assert_close(identity(FLOATS).run({"x": x}), [x.astype(np.float32)], 0)


def test_lists_and_numbers_take_the_declared_type():
    model = identity_of(TensorProto.INT32)
    assert_close(model.run({"x": [[1, 2]]}), [np.array([[1, 2]], np.int32)])
    assert_close(model.run(MappingProxyType({"x": 7})), [np.array(7, np.int32)])


@pytest.mark.parametrize(
    ("type_proto", "value"),
    [
        (helper.make_sequence_type_proto(FLOATS), [X, X[0]]),
        (helper.make_sequence_type_proto(FLOATS), []),
        (helper.make_optional_type_proto(FLOATS), X),
        (helper.make_optional_type_proto(FLOATS), None),
        (helper.make_optional_type_proto(helper.make_sequence_type_proto(FLOATS)), [X]),
        (helper.make_map_type_proto(TensorProto.STRING, FLOATS), {"a": 0.5, "b": 2.0}),
        (helper.make_map_type_proto(TensorProto.INT64, FLOATS), {3: 0.25}),
    ],
)
def test_containers(type_proto, value):
    assert_close(identity(type_proto).run({"x": value}), [value], 0)


def test_outputs_belong_to_the_caller():
    model = load(one_node("Neg", [X])[0])
    (first,) = model.run({"x0": X})
    model.run({"x0": X + 1})
    model.trim()
    del model
    gc.collect()
    first *= -1
    assert_close(first, X, 0)


def test_a_run_keeps_no_reference(two_outputs):
    x = X.copy()
    before = sys.getrefcount(x)
    two_outputs.run({"a": x, "b": x.T.copy().T})
    with pytest.raises(graft.InvalidError):
        two_outputs.run({"a": x, "b": x[0]})
    assert sys.getrefcount(x) == before


def test_an_initializer_is_overridden_for_one_call():
    model = make_model([node("Add", "x w", "y")], {"x": X, "w": X}, constants={"w": X})
    model = load(model)
    for w in (None, X + 1, X + 2, None):
        feed = {"x": X} if w is None else {"x": X, "w": w}
        assert_close(model.run(feed), [X + feed.get("w", X)])


# ---- Declarations, options and errors ----


def test_declarations(two_outputs):
    assert two_outputs.inputs == [
        ("a", "tensor(float)", ["n", None]),
        ("b", "tensor(float)", [2, 3]),
    ]
    assert identity(FLOATS).inputs[0].shape is None


def test_chosen_outputs(two_outputs):
    assert_close(two_outputs.run({"a": X, "b": X}, ["product", "sum"]), [X * X, X + X])
    with pytest.raises(graft.InvalidError, match="no output 'z'; it has sum, product"):
        two_outputs.run({"a": X, "b": X}, ["z"])


def test_options_take_python_values():
    options = {"input_shape": {"image": (3, 1, 24, 24)}, "outputs": ["logits", "features"]}
    model = graft.load(DEMO / "shapes.onnx", optimize=False, seed=None, **options)
    assert [y.shape for y in model.run({"image": randn(3, 1, 24, 24)})] == [(3, 4), (3, 16)]
    with pytest.raises(graft.InvalidError, match="image"):
        model.run({"image": randn(1, 1, 24, 24)})


@pytest.mark.parametrize(
    ("feed", "message"),
    [
        ({"a": X}, "input 'b' is missing"),
        ({"a": X, "b": X, "c": X}, "no input 'c'"),
        ({"a": X.astype(float), "b": X}, "input 'a': expected float32, got float64"),
        ({"a": X, "b": X[0]}, "input 'b': expected the shape"),
        ({"a": [[1], [1, 2]], "b": X}, "input 'a'"),
        ({"a": None, "b": X}, "input 'a': expected a tensor"),
        ({"a": X.reshape(2, 3, *[1] * 11), "b": X}, "input 'a': rank 13"),
        ({"a": np.zeros(1, "datetime64[s]"), "b": X}, "input 'a': ONNX has no element type"),
    ],
)
def test_bad_feed(two_outputs, feed, message):
    two_outputs.run({"a": X, "b": X})  # what this call gave must be forgotten
    with pytest.raises(graft.InvalidError, match=message):
        two_outputs.run(feed)
    assert_close(two_outputs.run({"a": X, "b": X}), [X + X, X * X])


def test_load_errors(tmp_path):
    with pytest.raises(graft.FileError, match=r"missing\.onnx"):
        graft.load(tmp_path / "missing.onnx")
    with pytest.raises(graft.InvalidError):
        graft.load(b"not a model")
    with pytest.raises(graft.InvalidError, match="no option 'thread'"):
        graft.load(DEMO / "shapes.onnx", thread=1)
    with pytest.raises(graft.UnsupportedError, match="Unheard"):
        run(*one_node("Unheard", [X], domain="example"))
    with pytest.raises(graft.Error, match=r"missing\.so"):
        graft.load(DEMO / "shapes.onnx", plugins=tmp_path / "missing.so")


@pytest.mark.parametrize("action", ["always", "error"])
def test_warnings(action):
    model, _ = one_node("Relu", [X], opset=999)
    expect = pytest.raises if action == "error" else pytest.warns
    with warnings.catch_warnings(action=action), expect(graft.ModelWarning, match="opset 999"):
        load(model)


def test_compile(tmp_path):
    graft.compile(DEMO / "shapes.onnx", tmp_path / "shapes.graft", threads=1)
    feed = {"image": randn(2, 1, 24, 24)}
    assert_close(run(tmp_path / "shapes.graft", feed), run(DEMO / "shapes.onnx", feed), 0)


PLUGIN = """
#include <graft/plugin.h>

static graft_status expand(const graft_node *node, graft_builder *b) {
    graft_value x = graft_data(b, 0);
    return graft_yield(b, 0, graft_output(GRAFT_EMIT(b, "Add", x, x), 0));
}

static const graft_plugin plugins[] = {{"example::1::Twice", .expand = expand}, {0}};
GRAFT_EXPORT_LIBRARY(plugins, NULL)
"""


def test_a_plugin_finds_the_symbols_of_graft(tmp_path):
    library = tmp_path / "twice.so"
    compiler = ["cc", "-shared", "-fPIC", "-I", graft.get_include(), "-xc", "-", "-o", library]
    subprocess.run(compiler, input=PLUGIN, text=True, check=True)
    model, feed = one_node("Twice", [X], domain="example")
    assert_close(run(model, feed, plugins=[library]), [2 * X])
    everyones = ctypes.CDLL(None)  # another package's nanopb must not be displaced by ours
    assert hasattr(everyones, "graft_version")
    assert not hasattr(everyones, "pb_read")


# ---- Threads, signals and processes ----


def test_calls_from_many_threads():
    w = randn(64, 48)
    model = load(one_node("MatMul", [randn(1, 64), Const(w)], dynamic=True)[0], threads=2)
    inputs = [randn(1 + i % 7, 64, seed=i) for i in range(200)]
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda x: model.run({"x0": x})[0], inputs))
    assert_close(results, [x @ w for x in inputs])


def test_timeout(counter):
    with pytest.raises(graft.CancelledError):
        counter.run(FOREVER, timeout=0.02)
    assert counter.run({"n": 5}) == [5]


def interrupt_soon(delay=0.1):
    """The timer's thread gets its turn only because a run releases the GIL."""
    threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT)).start()


@pytest.fixture
def on_interrupt():
    before = signal.getsignal(signal.SIGINT)
    yield lambda handler: signal.signal(signal.SIGINT, handler)
    signal.signal(signal.SIGINT, before)


def test_ctrl_c(counter, on_interrupt):
    for _ in range(2):  # a notebook sets the handler anew for each cell
        assert counter.run({"n": 5}) == [5]
        on_interrupt(signal.default_int_handler)
        interrupt_soon()
        with pytest.raises(KeyboardInterrupt):
            counter.run(FOREVER, timeout=30)


def test_a_handler_that_raises_nothing_lets_the_run_go_on(counter, on_interrupt):
    def handler(*_):
        on_interrupt(signal.default_int_handler)
        interrupt_soon()

    on_interrupt(handler)
    interrupt_soon()
    with pytest.raises(KeyboardInterrupt):
        counter.run(FOREVER, timeout=30)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_handler_that_raises_nothing_sees_the_state_advance_once(counter, on_interrupt, threads):
    x, state = np.eye(1024, dtype=np.float32), np.zeros(8, np.float32)
    nodes = [node("Add", "state one", "next"), node("MatMul", "x x", "p0")]
    nodes += [node("MatMul", f"p{i} x", f"p{i + 1}") for i in range(8)]
    feed = {"state": state, "x": x}
    model = load(make_model(nodes, feed, "next p8", {"one": np.float32(1)}), threads)
    heard, done = [], threading.Event()
    on_interrupt(lambda *_: heard.append(counter.run({"n": 2})))

    def pester():
        while not done.wait(0.005):
            os.kill(os.getpid(), signal.SIGINT)

    thread = threading.Thread(target=pester)
    thread.start()
    try:
        _, product = model.run(feed, out={"next": state}, timeout=60)
    finally:
        done.set()
        thread.join()
    assert heard[0] == [2]
    assert_close([state, product], [np.ones_like(state), x], 0)


def test_pickle_keeps_the_options_and_finds_the_file(monkeypatch):
    monkeypatch.chdir(DEMO)
    model = graft.load("shapes.onnx", outputs="logits", threads=1)
    pickled = pickle.dumps(model)
    monkeypatch.chdir("/")
    feed = {"image": np.load(DEMO / "triangle.npy")}
    assert_close(pickle.loads(pickled).run(feed), model.run(feed), 0)


def test_large_outputs_of_changing_sizes_stay_the_callers_own():
    nodes = [node("Neg", "x", "y"), node("Identity", "y", "same"), node("Identity", "x", "echo")]
    model = load(make_model(nodes, {"x": randn(1)}, "y same echo", dynamic=True))
    sizes = [50_000, 50_000, 51_000, 90_000, 90_000, 20_000, 3, 50_000]
    inputs = [randn(size, seed=seed) for seed, size in enumerate(sizes)]
    results = [model.run({"x": x}, ["y", "y", "same", "echo"]) for x in inputs]
    for x, arrays in zip(inputs, results, strict=True):
        for array, expected in zip(arrays, [-x, -x, -x, x.copy()], strict=True):
            np.testing.assert_array_equal(array, expected)
            array[:] = 0  # which no other may notice
        assert x.any()
    uncopied = [any(array.base is not None for array in arrays) for arrays in results]
    assert uncopied == [False, True, True, False, True, False, False, False]


def test_a_flag_ends_runs_until_it_is_cleared(two_outputs):
    flag = graft.Flag()
    flag.is_set = True
    with pytest.raises(graft.CancelledError):
        two_outputs.run({"a": X, "b": X}, stop=flag)
    flag.is_set = False
    assert_close(two_outputs.run({"a": X, "b": X}, ["product"], stop=flag)[0], X * X)


def test_what_the_file_says_of_itself():
    proto = make_model([node("Add", "a b", "y")], {"a": X}, constants={"b": X})
    proto.graph.input.append(value_info("b", X))
    proto.model_version, proto.doc_string, proto.graph.name = 7, "Adds.", "adder"
    model = load(proto)
    assert [info.name for info in model.initializers] == ["b"]
    said = [model.properties[name] for name in ("model_version", "doc_string", "graph_name")]
    assert said == ["7", "Adds.", "adder"]
