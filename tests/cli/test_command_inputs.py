"""Inputs and labels as people have them, and files that are not what they should be."""

import gzip
import io
import json
import pickle
import zipfile

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from PIL import Image

from command import DEMO, call, fault, save
from support import Const, make_model, node, one_node, randn

MODEL, TRIANGLE = DEMO / "shapes.onnx", DEMO / "triangle.npy"
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 9\n"


def identity(folder, like, shape=None):
    shapes = {"x": shape} if shape else None
    return save(folder, make_model([node("Identity", "x", "y")], {"x": like}, shapes=shapes))


def fed(model, *arguments):
    """The first output of a run, and what the run said on stderr."""
    notes = call("run", model, *arguments, "-o", model.parent).stderr
    return np.load(model.parent / "output_0.npy"), notes


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("code", ["<f4", ">f4", ">f2", ">i8", "u1", "?", ">c8"])
@pytest.mark.parametrize("order", "CF")
def test_npy(tmp_path, version, code, order):
    native = (np.arange(24).reshape(2, 3, 4) % 7).astype(np.dtype(code).newbyteorder("="))
    with open(tmp_path / "x.npy", "wb") as file:
        np.lib.format.write_array(file, native.astype(code, order=order), version)
    assert_same(fed(identity(tmp_path, native), "-i", tmp_path / "x.npy")[0], native)


@pytest.mark.parametrize(
    "x", [np.float32(2.5), np.zeros((0, 3), np.int32), np.array(["né", "", "日本語"])]
)
def test_npy_scalars_empty_arrays_and_strings(tmp_path, x):
    np.save(tmp_path / "x.npy", x)
    like = x.astype(object) if x.dtype.kind == "U" else x
    assert_same(fed(identity(tmp_path, like), "-i", tmp_path / "x.npy")[0], x)


def test_every_truncation_of_a_file_is_an_error(tmp_path):
    x = randn(2)
    model = identity(tmp_path, x)
    for name, write in {"x.npy": np.save, "x.npz": np.savez_compressed}.items():
        write(tmp_path / name, x)
        whole = (tmp_path / name).read_bytes()
        for size in range(0, len(whole) - 4, 5):
            (tmp_path / name).write_bytes(whole[:size])
            assert name in fault("run", model, "-i", tmp_path / name)


@pytest.mark.parametrize(
    ("given", "taken"),
    [
        (np.array([0.1, -3]), np.float32),
        (np.array([-5, 2**31 - 1]), np.int32),
        (np.array([200, 0], np.uint8), np.int64),
    ],
)
def test_conversions_come_with_a_note(tmp_path, given, taken):
    np.save(tmp_path / "x.npy", given)
    y, notes = fed(identity(tmp_path, given.astype(taken)), "-i", tmp_path / "x.npy")
    assert_same(y, given.astype(taken))
    assert f"converted from {given.dtype} to {y.dtype}" in notes


def test_a_type_that_numpy_lacks_travels_as_float32(tmp_path):
    x = np.array([1.5, -256], np.float32)
    np.save(tmp_path / "x.npy", x)
    y, notes = fed(identity(tmp_path, x.astype(ml_dtypes.bfloat16)), "-i", tmp_path / "x.npy")
    assert_same(y, x)
    assert "numpy has no bfloat16" in notes


@pytest.mark.parametrize(
    ("given", "taken", "words"),
    [
        (np.array([1, 2**31]), np.int32, ["'x'", "int32", "2147483648 at [1]"]),
        (np.array([-1, 0]), np.uint64, ["'x'", "uint64", "-1 at [0]"]),
        (np.array([0.5, 1]), np.int64, ["'x'", "int64", "float64"]),
        (np.zeros(3, np.float32), np.float32, ["'x'", "[2]", "[3]"]),
        (np.array([1, None]), np.float32, ["x.npy", "pickled"]),
        (np.zeros(2, [("a", "f4")]), np.float32, ["x.npy", "records"]),
    ],
)
def test_a_wrong_input_says_what_was_expected_and_what_came(tmp_path, given, taken, words):
    np.save(tmp_path / "x.npy", given)
    message = fault("run", identity(tmp_path, np.zeros(2, taken)), "-i", tmp_path / "x.npy")
    assert all(word in message for word in words), message


@pytest.fixture
def difference(tmp_path, monkeypatch):
    """A model of left - a=b, in the current folder, with files for both inputs."""
    monkeypatch.chdir(tmp_path)
    feed = {"left": np.array([5, 7]), "a=b": np.array([1, 2])}
    np.save("l.npy", feed["left"])
    (tmp_path / "r.pb").write_bytes(numpy_helper.from_array(feed["a=b"]).SerializeToString())
    feed["a=b"].tofile("r=1.bin")
    np.savez_compressed("named.npz", **dict(reversed(feed.items())), unused=np.zeros(1))
    np.savez("plain.npz", *feed.values())
    np.savez("typo.npz", lfet=feed["left"])
    return save(tmp_path, make_model([node("Sub", list(feed), ["y"])], feed))


@pytest.mark.parametrize(
    "inputs",
    [
        ["l.npy", "r.pb"],
        ["r.pb", "left=l.npy"],
        ["a=b=r=1.bin", "l.npy"],
        ["l.npy", "r=1.bin"],
        ["named.npz"],
        ["plain.npz"],
        ["left=named.npz", "r.pb"],
    ],
)
def test_files_find_their_inputs(difference, inputs):
    assert fed(difference, *(f"--input={i}" for i in inputs))[0].tolist() == [4, 5]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (["l.npy"], "input 'a=b' is missing: expected int64[2]"),
        (["lef=l.npy"], "no input 'lef'; did you mean 'left'?"),
        (["picture=l.npy"], "it takes 'left', 'a=b'"),
        (["typo.npz"], "typo.npz: the model has no input 'lfet'; did you mean 'left'?"),
        (["l.npy"] * 3, "no input is left for it"),
        (["absent.npy"], "absent.npy: No such file"),
    ],
)
def test_files_that_find_no_input(difference, inputs, message):
    assert message in fault("run", difference, *(f"--input={i}" for i in inputs))


@pytest.mark.parametrize(
    "key_type, keys", [(onnx.TensorProto.INT64, [7, -2]), (onnx.TensorProto.STRING, [b"b", b"a"])]
)
def test_a_map_comes_back_from_a_pb_file(tmp_path, key_type, keys):
    given = onnx.helper.make_map("x", key_type, keys, numpy_helper.from_list([randn(), randn()]))
    (tmp_path / "x.pb").write_bytes(given.SerializeToString())
    values = onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, [])
    kind = onnx.helper.make_map_type_proto(given.key_type, values)
    model = make_model([node("Identity", "x", "y")], {"x": randn(1)})
    for side in (model.graph.input, model.graph.output):
        side[0].type.CopyFrom(kind)
    call("run", save(tmp_path, model), "-i", tmp_path / "x.pb", "-o", tmp_path, "--format", "pb")
    result = onnx.MapProto.FromString((tmp_path / "output_0.pb").read_bytes())
    assert numpy_helper.to_dict(result) == numpy_helper.to_dict(given)


def test_a_container_of_mixed_kinds_is_refused(tmp_path):
    sequence = numpy_helper.from_list([randn(2)])
    sequence.sequence_values.add().CopyFrom(numpy_helper.from_list([randn(2)]))
    (tmp_path / "x.pb").write_bytes(sequence.SerializeToString())
    line = fault("run", identity(tmp_path, [randn(2)]), "-i", tmp_path / "x.pb")
    assert "x.pb" in line and "mixes float32 and sequence" in line


def test_raw_bytes_take_the_shape_of_the_input(tmp_path):
    x, file = randn(4, 3), tmp_path / "x.bin"
    x.tofile(file)
    assert_same(fed(identity(tmp_path, x, ["n", 3]), "-i", file)[0], x)
    assert "has 48 bytes" in fault("run", identity(tmp_path, x, [5, 3]), "-i", file)
    model = identity(tmp_path, x, ["n", "m"])
    assert "--input-shape" in fault("run", model, "-i", file)
    assert_same(fed(model, "-i", file, "--input-shape", "x:4,3")[0], x)


@pytest.mark.parametrize("suffix", ["png", "jpg"])
@pytest.mark.parametrize("channels_last", [False, True])
def test_a_picture_is_resized_as_pillow_does_it(tmp_path, suffix, channels_last):
    path = tmp_path / f"x.{suffix}"
    Image.fromarray(np.random.default_rng(0).integers(256, size=(50, 70, 3), dtype=np.uint8)).save(
        path
    )
    pixels = np.asarray(Image.open(path).resize((16, 20), Image.Resampling.BILINEAR))[None]
    expected = ((pixels / 255 - [0.4, 0.5, 0.6]) / 0.25).astype(np.float32)
    expected = expected if channels_last else expected.transpose(0, 3, 1, 2)
    y, _ = fed(identity(tmp_path, expected), "-i", path, "--mean", "0.4, 0.5,0.6", "--std", 0.25)
    np.testing.assert_allclose(y, expected, atol=1.01 / 255 / 0.25)  # Pillow rounds after each axis


def test_a_picture_keeps_its_size_if_that_is_open(tmp_path):
    pixels, path = np.arange(60, dtype=np.uint8).reshape(4, 5, 3), tmp_path / "x.png"
    Image.fromarray(pixels).save(path)
    model = identity(tmp_path, randn(1, 3, 4, 5), list("nchw"))
    y, notes = fed(model, "-i", path, "--bgr", "--mean", 10)
    assert_same(y[0], pixels.transpose(2, 0, 1)[::-1].astype(np.float32) - 10)
    assert "0..255" in notes
    call("run", model, "-i", path, "--mean", "1,2", status=2)
    assert "not one picture" in fault("run", identity(tmp_path, randn(1, 9)), "-i", path)


def test_a_damaged_picture(tmp_path):
    (tmp_path / "x.png").write_bytes((DEMO / "circle.png").read_bytes()[:300])
    assert "x.png: is a picture that is damaged" in fault("run", MODEL, "-i", tmp_path / "x.png")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("plain.txt", "circle\nsquare\ntriangle\ncross"),
        ("windows.txt", "\ufeffcircle\r\nsquare\r\ntriangle \r\ncross\r\n\r\n"),
        ("list.json", json.dumps(["circle", "square", "triangle", "cross"])),
        (
            "config.json",
            '{"id2label": {"2": "triangle", "0": "circle", "1": "square", "3": "cross"}}',
        ),
    ],
)
def test_labels(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    for given, answer in {TRIANGLE: "2 triangle", DEMO / "circle.png": "0 circle"}.items():
        result = call("run", MODEL, "-i", given, "--top", 1, "--labels", tmp_path / name)
        _, best = result.stdout.splitlines()
        assert best.endswith(answer.replace(" ", "  "))


def test_labels_must_match_the_classes(tmp_path):
    (tmp_path / "labels").write_text("title\ncircle\nsquare\ntriangle\ncross\n")
    assert "5 labels" in fault("run", MODEL, "-i", TRIANGLE, "--labels", tmp_path / "labels")


def test_top_turns_logits_into_shares(tmp_path):
    logits = np.log(np.array([[1, 6, 3]], np.float32))
    np.save(tmp_path / "x.npy", logits)
    lines = call("run", identity(tmp_path, logits), "-i", tmp_path / "x.npy", "--top", 2).stdout
    assert [line.split()[::2] for line in lines.splitlines()[1:]] == [
        ["60.0%", "1"],
        ["30.0%", "2"],
    ]


def zipped(member):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(member, b"x")
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("contents", "what", "advice"),
    [
        (LFS_POINTER, "Git LFS pointer", "git lfs pull"),
        (b"\n<!DOCTYPE html><title>404</title>", "HTML page", "raw file"),
        (b"Entry not found", "plain text", "fetch"),
        (zipped("archive/data.pkl"), "is a PyTorch checkpoint", "torch.onnx.export"),
        (pickle.dumps(0x1950A86A20F9469CFC6C, 2), "PyTorch checkpoint", "torch.onnx.export"),
        (b"IMOD" + bytes(252), ".om", "the ONNX file"),
        ((2).to_bytes(8, "little") + b'{"w":{}}', "safetensors", "torch.onnx.export"),
        (gzip.compress(b"x"), "gzip", "unpack"),
        (TRIANGLE.read_bytes(), "numpy array", "input"),
        (b"", "empty", "download"),
        (MODEL.read_bytes()[:5000], "truncated", "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_near_misses_say_what_they_are_and_what_to_do(tmp_path, contents, what, advice):
    (tmp_path / "model.onnx").write_bytes(contents)
    message = fault("inspect", tmp_path / "model.onnx")
    assert what in message and advice in message and "model.onnx" in message


def test_external_data_that_was_left_behind(tmp_path):
    path = tmp_path / "model.onnx"
    model, _ = one_node("Add", [randn(4), Const(randn(4))])
    onnx.save(model, path, save_as_external_data=True, location="weights", size_threshold=0)
    (tmp_path / "weights").write_bytes(LFS_POINTER)
    assert "'weights': is a Git LFS pointer" in fault("inspect", path)
    (tmp_path / "weights").unlink()
    assert "copy it along with the model" in fault("inspect", path)


def test_labels_from_a_config_with_numbers_that_json_lacks(tmp_path):
    names = ['a "NaN"', "Infinity\\", "NaN", "d"]
    limits = [float("nan"), float("inf"), -float("inf")]
    config = tmp_path / "config.json"
    config.write_text(json.dumps({"a": limits, "id2label": dict(enumerate(names)), "b": limits}))
    arguments = [DEMO / "shapes.onnx", "-i", DEMO / "triangle.npy", "--labels", config]
    shown = call("run", *arguments, "--top", 4).stdout
    assert all(f"  {name}\n" in shown for name in names)
