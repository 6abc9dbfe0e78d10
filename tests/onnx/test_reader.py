"""Reading ONNX files: how tensors are stored, external data, and files that are not right."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import graft
from command import call, fault
from support import assert_close, check, load, make_model, node, randn, run


def holding(*tensors, sparse=()):
    """A model whose outputs are its initializers."""
    names = [t.name for t in tensors] + [t.values.name for t in sparse]
    outputs = [helper.make_empty_tensor_value_info(name) for name in names]
    graph = helper.make_graph([], "test", [], outputs, tensors, sparse_initializer=sparse)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("code", range(1, 27), ids=TensorProto.DataType.Name)
def test_every_element_type_is_read_and_written(code, raw, tmp_path):
    if code == TensorProto.STRING:
        values = np.array(["a", "", "b\0c", "é", "e"], object)
        tensor = numpy_helper.from_array(values, "w")
    else:
        values = np.array([1, 0, -1, -2, 1]).astype(helper.tensor_dtype_to_np_dtype(code))
        values = values if code != TensorProto.FLOAT8E8M0 else np.ones_like(values)
        tensor = numpy_helper.from_array(values, "w")
        tensor = tensor if raw else helper.make_tensor("w", code, [5], values)
    onnx.save(holding(tensor), tmp_path / "model.onnx")
    call("run", tmp_path / "model.onnx", "-o", tmp_path, "--format", "pb")
    assert onnx.load_tensor(tmp_path / "output_0.pb") == numpy_helper.from_array(values, "w")


def test_any_nonzero_bool_is_one():
    raw = TensorProto(name="a", data_type=TensorProto.BOOL, dims=[3], raw_data=b"\0\2\xff")
    typed = TensorProto(name="b", data_type=TensorProto.BOOL, dims=[3], int32_data=[0, 256, -1])
    for output in run(holding(raw, typed), {}):
        assert output.view(np.uint8).tolist() == [0, 1, 1]


def field(number, payload):
    return bytes([number << 3 | 2, len(payload)]) + payload


def test_repeated_numbers_may_be_unpacked_or_split():
    one, two, three = (np.float32(v).tobytes() for v in (1, 2, 3))
    head = TensorProto(name="w", data_type=TensorProto.FLOAT).SerializeToString()
    tensor = head + field(1, b"\3") + b"\x25" + one + field(4, two) + field(4, three)
    model = holding()
    model.ClearField("graph")
    graph = field(5, tensor) + field(12, field(1, b"w"))
    check(model.SerializeToString() + field(7, graph), {}, np.float32([1, 2, 3]))


def sparse(indices, dims):
    values = numpy_helper.from_array(np.float32([7, 8]), "w")
    return helper.make_sparse_tensor(values, numpy_helper.from_array(np.array(indices)), dims)


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_initializers_become_dense(indices):
    check(holding(sparse=[sparse(indices, [2, 3])]), {}, np.float32([[0, 7, 0], [0, 0, 8]]))


@pytest.mark.parametrize(
    "indices, dims, message",
    [
        ([1, 6], [2, 3], "index 6 is out of range"),
        ([[0, 3], [1, 0]], [2, 3], "index 3 is out of range"),
        ([1], [2, 3], "has 2 values, but indices of shape"),
        ([1, 2], [1 << 20, 1 << 20], "max_fold_bytes"),
    ],
)
def test_bad_sparse_initializers(indices, dims, message):
    with pytest.raises(graft.Error, match=f"tensor 'w'.*{message}"):
        load(holding(sparse=[sparse(indices, dims)]))


@pytest.mark.parametrize(
    "fields, message",
    [
        ({"dims": [2], "raw_data": b"1234"}, "has 4 bytes of data, but float32.2. needs 8"),
        ({"dims": [1 << 40], "float_data": [1]}, "has 1 values of data"),
        ({"dims": [1], "float_data": [1, 2]}, "has 2 values of data"),
        ({"dims": [-1]}, "dimension -1 is negative"),
        ({"dims": [1 << 40, 1 << 40]}, "too large"),
        ({"dims": [1] * 13}, "max_rank"),
        ({"data_type": 99}, "unknown element type 99"),
        ({"data_type": TensorProto.STRING, "dims": [1]}, "has 0 strings"),
    ],
)
def test_bad_tensors(fields, message):
    tensor = TensorProto(**{"name": "w", "data_type": TensorProto.FLOAT} | fields)
    with pytest.raises(graft.Error, match=f"tensor 'w'.*{message}"):
        load(holding(tensor))


def test_declared_types_and_dimensions():
    floats = helper.make_tensor_type_proto(TensorProto.FLOAT, ["batch", None, -1, 0, 3])
    types = {
        "tensor(float)": floats,
        "optional(seq(tensor(float)))": helper.make_optional_type_proto(
            helper.make_sequence_type_proto(floats)
        ),
        "map(int64,tensor(float))": helper.make_map_type_proto(TensorProto.INT64, floats),
    }
    model = holding()
    model.graph.input.extend(helper.make_value_info(*pair) for pair in types.items())
    model.graph.output.append(model.graph.input[0])
    inputs = load(model).inputs
    assert [v.type for v in inputs] == list(types)
    assert inputs[0].shape == ["batch", None, None, 0, 3]


def test_the_first_ir_version_has_no_opsets_and_no_attribute_types():
    feed = {"x": randn(2, 3)}
    nodes = [node("Transpose", "x", "t", perm=[0, 1]), node("LeakyRelu", "t", "y", alpha=0.5)]
    model = make_model(nodes, feed)
    model.ir_version = 1
    model.ClearField("opset_import")
    for each in model.graph.node:
        each.attribute[0].ClearField("type")
    check(model, feed, np.maximum(feed["x"], feed["x"] / 2))


@pytest.mark.parametrize(
    "content, message",
    [
        (b"", "empty"),
        (b"plain text, of some length\n", "not an ONNX model"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"\x08\x08", "has no graph"),
    ],
)
def test_files_that_are_no_model(content, message, tmp_path):
    (tmp_path / "bad.onnx").write_bytes(content)
    line = fault("inspect", tmp_path / "bad.onnx")
    assert "bad.onnx" in line and message in line


def test_a_model_cut_anywhere_is_an_error():
    whole = make_model([node("Add", "x w", "y")], {"x": randn(3)}, constants={"w": randn(3)})
    content = whole.SerializeToString()
    for length in range(1, len(content)):
        with pytest.raises(graft.Error, match="truncated"):
            load(content[:length])


# ---- External data ----

WEIGHTS = randn(4)


def save_external(path, location, **entries):
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[4], data_location=1)
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    path.write_bytes(holding(tensor).SerializeToString())
    return path


@pytest.fixture
def folder(tmp_path):
    """A model's folder with weights in it, beside one of a similar name that has some too."""
    for name in ("model", "model-other"):
        (tmp_path / name).mkdir()
        WEIGHTS.tofile(tmp_path / name / "w.bin")
    return tmp_path / "model"


@pytest.mark.parametrize("offset", [3, (5 << 30) + 1])
def test_external_data_at_any_offset(folder, offset):
    (folder / "sub").mkdir()
    with open(folder / "sub" / "a..b", "wb") as file:  # sparse, so it takes no room
        file.seek(offset)
        file.write(WEIGHTS.tobytes())
    check(save_external(folder / "m.onnx", "./sub/a..b", offset=offset, length=16), {}, WEIGHTS)


@pytest.mark.parametrize(
    "entries, message",
    [
        ({"offset": 1}, "run past the end of 'w.bin'"),
        ({"offset": -1}, "not a size"),
        ({"offset": 2**64 - 8}, "not a size"),
        ({"length": 12}, "has 12 bytes of external data"),
    ],
)
def test_external_ranges_are_checked(folder, entries, message):
    with pytest.raises(graft.Error, match=f"tensor 'w'.*{message}"):
        load(save_external(folder / "m.onnx", "w.bin", **entries))


def test_external_data_must_lie_in_the_folder(folder):
    other = folder.with_name("model-other")
    (folder / "link.bin").symlink_to(other / "w.bin")
    (folder / "door").symlink_to(other)
    for location, message in [
        (other / "w.bin", "must be a relative path"),
        ("../model-other/w.bin", "must be a relative path"),
        ("./a/../../model-other/w.bin", "must be a relative path"),
        ("door/../model-other/w.bin", "leads outside"),
        ("link.bin", "leads outside"),
        ("door/w.bin", "leads outside"),
        (".", "is a folder"),
        ("gone.bin", "'gone.bin': not found in .* copy it along with the model"),
    ]:
        with pytest.raises(graft.Error, match=message):
            load(save_external(folder / "m.onnx", location))


def test_a_model_and_its_data_may_both_be_links_into_one_folder(folder, tmp_path):
    snapshot = tmp_path / "snapshots" / "main"
    snapshot.mkdir(parents=True)
    (snapshot / "m.onnx").symlink_to(save_external(folder / "1f3a", "m.onnx_data"))
    (snapshot / "m.onnx_data").symlink_to("../../model/w.bin")
    assert_close(run(snapshot / "m.onnx", {}), [WEIGHTS])


def test_a_model_in_memory_needs_to_be_told_its_folder(folder):
    content = save_external(folder / "m.onnx", "w.bin").read_bytes()
    assert_close(run(content, {}, data_folder=folder), [WEIGHTS])
    with pytest.raises(graft.Error, match="data_folder"):
        load(content)
