"""IOBinding and OrtValue. Each test runs on the real onnxruntime too, and so holds for both."""

import ml_dtypes
import numpy as np
import onnx.parser
import onnxruntime as real
import pytest
from onnx import TensorProto

from graft import onnxruntime as stand_in
from support import assert_close, randn

X = randn(2, 3)


def open_graph(ort, graph):
    header = '<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>'
    return ort.InferenceSession(onnx.parser.parse_model(header + graph).SerializeToString())


@pytest.fixture(params=[stand_in, real], ids=["graft", "onnxruntime"])
def ort(request):
    return request.param


@pytest.fixture
def session(ort):
    graph = "g(float[N, 3] x) => (float[N, 3] y, float[N, 3] z) { y = Neg(x) z = Abs(x) }"
    return open_graph(ort, graph)


def pointer(array, element_type=None):
    return "cpu", 0, element_type or array.dtype.type, array.shape, array.ctypes.data


def test_a_value_shares_its_array(ort):
    array = X.copy()
    value = ort.OrtValue.ortvalue_from_numpy(array)
    assert (value.shape(), value.data_type(), value.element_type()) == ([2, 3], "tensor(float)", 1)
    assert (value.device_name(), value.tensor_size_in_bytes()) == ("cpu", 24)
    assert value.has_value() and value.is_tensor()
    assert not value.is_sparse_tensor() and not value.is_tensor_sequence()
    assert value.data_ptr() == array.ctypes.data
    assert ort.OrtValue(value._get_c_value()).data_ptr() == array.ctypes.data
    value.update_inplace(2 * X)
    assert_close([array, value.numpy(), np.asarray(value)], [2 * X] * 3, 0)
    with pytest.raises(RuntimeError):
        value.update_inplace(X[0])
    with pytest.raises(RuntimeError):
        ort.OrtValue.ortvalue_from_numpy(X, "cuda")


@pytest.mark.parametrize("element_type", [np.int64, np.dtype("int64"), TensorProto.INT64])
def test_a_value_from_a_shape(ort, element_type):
    value = ort.OrtValue.ortvalue_from_shape_and_type([4, 1], element_type)
    assert (value.shape(), value.data_type()) == ([4, 1], "tensor(int64)")


def test_dlpack_shares_memory(ort):
    array = X.copy()
    for source in array, array.__dlpack__():
        value = ort.OrtValue.from_dlpack(source)
        assert value.data_ptr() == np.from_dlpack(value).ctypes.data == array.ctypes.data


def test_a_device(ort):
    for name in "cpu", "cuda", "npu":
        device, expected = ort.OrtDevice.make(name, 1), real.OrtDevice.make(name, 1)
        assert (device.device_type(), device.device_id()) == (expected.device_type(), 1)


def test_values_in_and_out_of_a_run(ort, session):
    feed = {"x": ort.OrtValue.ortvalue_from_numpy(X)}
    assert_close(session.run(None, feed), [-X, abs(X)], 0)
    assert_close([v.numpy() for v in session.run_with_ort_values(["z"], feed)], [abs(X)], 0)


def test_a_sequence_as_a_value(ort):
    split = open_graph(ort, "g(float[2, 3] x) => (seq(float) y) { y = SplitToSequence(x) }")
    join = open_graph(
        ort, "g(seq(float[]) y) => (float[2, 3] x) {x = ConcatFromSequence<axis=0>(y)}"
    )
    (rows,) = split.run_with_ort_values(None, {"x": ort.OrtValue.ortvalue_from_numpy(X)})
    assert rows.is_tensor_sequence() and rows.data_type() == "seq(tensor(float))"
    assert_close(join.run_with_ort_values(None, {"y": rows})[0].numpy(), X, 0)


def test_outputs_come_in_the_order_of_binding(session):
    binding = session.io_binding()
    binding.bind_cpu_input("x", X)
    binding.bind_output("z")
    binding.bind_output("y", "cpu")
    assert not any(value.has_value() for value in binding.get_outputs())
    session.run_with_iobinding(binding)
    assert_close(binding.copy_outputs_to_cpu(), [abs(X), -X], 0)


@pytest.mark.parametrize("element_type", [None, TensorProto.FLOAT])
def test_bound_memory_is_used_by_each_run(ort, session, element_type):
    x, y, z = X.copy(), np.zeros_like(X), np.zeros_like(X)
    binding = ort.IOBinding(session)
    binding.bind_input("x", *pointer(x, element_type))
    binding.bind_output("y", *pointer(y, element_type))
    binding.bind_ortvalue_output("z", ort.OrtValue.ortvalue_from_numpy(z))
    for _ in range(2):
        x += 1
        binding.synchronize_inputs()
        session.run_with_iobinding(binding, ort.RunOptions())
        binding.synchronize_outputs()
        assert_close([y, z], [-x, abs(x)], 0)
    assert binding.get_outputs()[0].data_ptr() == y.ctypes.data


def test_an_allocated_output_is_reused_until_it_is_bound_again(ort, session):
    binding = session.io_binding()
    binding.bind_output("y")

    def run(x):
        binding.bind_ortvalue_input("x", ort.OrtValue.ortvalue_from_numpy(x))
        session.run_with_iobinding(binding)
        return binding.get_outputs()[0]

    first, (copy,) = run(X), binding.copy_outputs_to_cpu()
    run(2 * X)
    binding.bind_output("y")
    assert_close([run(3 * X).numpy(), first.numpy(), copy], [-3 * X, -2 * X, -X], 0)


def test_an_empty_batch_by_pointer(session):
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, (0, 3), X.ctypes.data)
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    assert binding.get_outputs()[0].shape() == [0, 3]


@pytest.mark.parametrize(
    "y",
    [np.zeros((1, 3), "f"), np.zeros((3, 3), "f"), np.zeros((3, 2), "f"), np.zeros((2, 3), "i")],
)
def test_a_bound_output_must_fit(session, y):
    binding = session.io_binding()
    binding.bind_cpu_input("x", X)
    binding.bind_output("y", *pointer(y))
    with pytest.raises(RuntimeError):
        session.run_with_iobinding(binding)


def test_faults_of_binding(ort, session):
    binding = session.io_binding()
    with pytest.raises(RuntimeError, match="other"):
        binding.bind_cpu_input("other", X)
    with pytest.raises(ValueError, match="shape"):
        binding.bind_output("y", buffer_ptr=X.ctypes.data)
    with pytest.raises(ValueError, match="session"):
        open_graph(ort, "g(float x) => (float y) { y = Neg(x) }").run_with_iobinding(binding)
    for clear in binding.clear_binding_inputs, binding.clear_binding_outputs:
        binding.bind_cpu_input("x", X)
        binding.bind_output("y")
        clear()
        with pytest.raises(RuntimeError):
            session.run_with_iobinding(binding)


def test_bfloat16_by_its_onnx_code(ort):
    session = open_graph(ort, "g(bfloat16[2, 3] x) => (bfloat16[3, 2] y) { y = Transpose(x) }")
    x, y = X.astype(ml_dtypes.bfloat16).view(np.uint16), np.zeros((3, 2), np.uint16)
    value = ort.OrtValue.ortvalue_from_numpy_with_onnx_type(x, TensorProto.BFLOAT16)
    assert value.data_type() == "tensor(bfloat16)"
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", value)
    binding.bind_output("y", *pointer(y, TensorProto.BFLOAT16))
    session.run_with_iobinding(binding)
    np.testing.assert_array_equal(y, x.T)


ATTENTION = """g(float[1, 1, 32] q, float[1, 1, 16] k, float[1, 1, 16] v, int32[1] last,
  int32 total, float[1, 1, P, 16] past_k, float[1, 1, P, 16] past_v)
  => (float[1, 1, 32] y, float[1, 1, T, 16] present_k, float[1, 1, T, 16] present_v) {
  y, present_k, present_v = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1>(
      q, k, v, past_k, past_v, last, total)
}"""


def test_a_present_bound_over_its_past():
    steps = [{"q": randn(1, 1, 32), "k": randn(1, 1, 16), "v": randn(1, 1, 16)} for _ in range(5)]

    def decode(ort):
        session = open_graph(ort, ATTENTION)
        binding, results = session.io_binding(), []
        caches = {name: np.zeros((1, 1, 8, 16), np.float32) for name in "kv"}
        binding.bind_output("y")
        for name, cache in caches.items():
            binding.bind_input(f"past_{name}", *pointer(cache))
            binding.bind_output(f"present_{name}", *pointer(cache))
        for at, step in enumerate(steps):
            lengths = {"last": np.array([at], np.int32), "total": np.array(at + 1, np.int32)}
            for name, array in (step | lengths).items():
                binding.bind_cpu_input(name, array)
            session.run_with_iobinding(binding)
            results.append(binding.copy_outputs_to_cpu()[0])
        return [*results, *caches.values()]

    assert_close(decode(stand_in), decode(real))
