"""Finding out why a model fails or gives other numbers: check, compare and run --tensors."""

import json
import subprocess

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from command import ROOT, call, call_json, fault, save
from support import make_model, node, randn, run_ort

X = randn(1, 16, 9, 7)
WEIGHTS = {f"w{k}": randn(16, 16, 3, 3, seed=k) / 12 for k in range(3)}
INNER = ["/a/Conv_output_0", "/a/Relu_output_0", "doubled", "b:0", "y"]


def network(middle, outputs="y"):
    nodes = [
        node("Conv", ["x", "w0"], INNER[:1], name="conv0", pads=[1] * 4),
        node("Relu", INNER[:1], INNER[1:2], name="relu0"),
        middle,
        node("Conv", "doubled w1", "b:0", name="conv1", pads=[1] * 4),
        node("Conv", "b:0 w2", "y", name="conv2", pads=[1] * 4),
    ]
    return make_model(nodes, {"x": X}, outputs, WEIGHTS)


RIGHT = node("Add", INNER[1:2] * 2, "doubled", name="middle")
PLUGGED = node("Double", INNER[1:2], "doubled", name="middle", domain="test.wrong")


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    library = tmp_path_factory.mktemp("plugin") / "libwrong.so"
    source = ROOT / "tests/data/wrong_kernel.c"
    subprocess.run(
        ["cc", "-shared", "-fPIC", f"-I{ROOT}/include", source, "-o", library], check=True
    )
    return library


@pytest.fixture(scope="module")
def oracle():
    return dict(zip(INNER, run_ort(network(RIGHT, INNER), {"x": X}), strict=True))


@pytest.fixture
def x_file(tmp_path):
    np.save(tmp_path / "x.npy", X)
    return tmp_path / "x.npy"


def test_check_reports_every_obstacle_at_once(tmp_path):
    nodes = [
        node("Rellu", "x", "a", name="first"),
        node("Rellu", "a", "b", name="second"),
        node("Softmax", "b", "c", name="elsewhere", domain="my.ops"),
        node("Softmax", "x", "d", name="bad_attribute", axis=1.5),
        node("Add", "x w", "e", name="conflict"),
        node("Sum", "c d e", "y", name="innocent"),
    ]
    model = make_model(nodes, {"x": randn(2, 3)}, constants={"w": randn(4, 5)})
    path = tmp_path / "model.onnx"
    onnx.save(model, path, save_as_external_data=True, location="weights", size_threshold=0)
    (tmp_path / "weights").unlink()

    report = call_json("check", path, status=1)
    assert not report["ok"]
    assert [(o["kind"], o["nodes"]) for o in report["obstacles"]] == [
        ("missing_file", []),
        ("unknown_operator", ["first", "second"]),
        ("unknown_operator", ["elsewhere"]),
        ("bad_node", ["bad_attribute"]),
        ("bad_node", ["conflict"]),
    ]
    _, misspelt, misplaced, *_ = report["obstacles"]
    assert (misspelt["key"], misspelt["nearest"]) == ("ai.onnx::21::Rellu", "ai.onnx::1::Relu")
    assert misplaced["nearest"] == "ai.onnx::1::Softmax"
    assert (ROOT / misspelt["guide"]).exists()
    text = call("check", path, status=1).stdout
    assert "5 obstacles" in text and "2 nodes: 'first', 'second'" in text


def test_check_sees_conflicts_that_the_shapes_or_inputs_given_cause(tmp_path):
    feed = {"a": randn(2), "b": randn(3)}
    path = save(tmp_path, make_model([node("Add", "a b", "y", name="sum")], feed, dynamic=True))
    np.savez(tmp_path / "feed.npz", **feed)
    assert call_json("check", path)["ok"]
    for arguments in [("--input-shape", "a:2;b:3"), ("-i", tmp_path / "feed.npz")]:
        (obstacle,) = call_json("check", path, *arguments, status=1)["obstacles"]
        assert "node 'sum'" in obstacle["message"]


def test_check_does_not_blame_a_model_for_made_up_inputs(tmp_path):
    nodes = [node("Reshape", "x shape", "y")]
    model = make_model(nodes, {"x": randn(6)}, constants={"shape": [2, 3]}, dynamic=True)
    report = call_json("check", save(tmp_path, model))
    assert report["ok"] and "Reshape" in report["unchecked"]


def test_check_names_reference_kernels_and_unreadable_files(tmp_path):
    path = save(tmp_path, network(RIGHT))
    slow = call_json("check", path, "-O0")["reference_kernels"]
    assert (slow[0]["type"], slow[0]["nodes"]) == ("Conv", ["conv0", "conv1", "conv2"])
    path.write_text("<html>")
    (obstacle,) = call_json("check", path, status=1)["obstacles"]
    assert obstacle["kind"] == "bad_model" and "HTML" in obstacle["message"]


def test_compare_names_a_wrong_kernel_in_the_middle_of_a_network(tmp_path, plugin):
    path = save(tmp_path, network(PLUGGED))
    report = call_json("compare", path, "--plugin", plugin, status=1)
    first = report["first_divergence"]
    assert (first["name"], first["tensor"], first["kernel"]) == (
        "middle",
        "doubled",
        "double_wrong",
    )
    assert first["max_error"] == pytest.approx(3, abs=1e-4)
    assert 0.9 < first["cosine"] < 1 and first["detail"].startswith("at [0,15,8,6] ")
    assert report["first_nan"] is None
    text = call("compare", path, "--plugin", plugin, status=1).stdout
    assert "first to diverge: node 'middle' (Double)" in text
    call("compare", path, "--plugin", plugin, "--atol", 4)


def test_compare_passes_a_right_network_with_random_nodes(tmp_path):
    noise = node("RandomNormalLike", INNER[1:2], "doubled")
    report = call_json("compare", save(tmp_path, network(noise)))
    assert report["ok"] and {"doubled", "y"} <= {t["tensor"] for t in report["tensors"]}


def save_as_npy(folder, tensors):
    for name, value in tensors.items():
        np.save(folder / f"{name.replace('/', '_')}.npy", value)
    return folder


def save_as_bin(folder, tensors):
    for name, value in tensors.items():
        value.tofile(folder / f"{name.strip('/').replace('/', '.')}.bin")
    return folder


def save_as_pb(folder, tensors):
    for index, (name, value) in enumerate(tensors.items()):
        onnx.save_tensor(numpy_helper.from_array(value, name), folder / f"{index}.pb")
    return folder


def save_as_npz(folder, tensors):
    np.savez(folder / "all.npz", **tensors)
    return folder / "all.npz"


@pytest.mark.parametrize("save_as", [save_as_npy, save_as_bin, save_as_pb, save_as_npz])
def test_compare_against_another_runtime(tmp_path, x_file, oracle, save_as):
    (tmp_path / "saved").mkdir()
    arguments = ["compare", save(tmp_path, network(RIGHT)), "-i", x_file, "--against"]
    saved = save_as(tmp_path / "saved", oracle)
    assert call_json(*arguments, saved)["ok"]
    assert [t["tensor"] for t in call_json(*arguments, saved, "-O0")["tensors"]] == INNER
    save_as(tmp_path / "saved", oracle | {"b:0": -oracle["b:0"], "y": 0 * oracle["y"]})
    first = call_json(*arguments, saved, status=1)["first_divergence"]
    assert (first["name"], first["cosine"]) == ("conv1", pytest.approx(-1))


def test_compare_never_passes_for_want_of_tensors(tmp_path, x_file):
    path = save(tmp_path, network(RIGHT))
    assert "none of its 1 tensor" in fault("compare", path, "-i", x_file, "--against", tmp_path)


def test_compare_names_the_first_nan(tmp_path):
    nodes = [node("Sqrt", "x", "root", name="root"), node("Softmax", "root", "y")]
    report = call_json("compare", save(tmp_path, make_model(nodes, {"x": randn(32)})))
    assert report["ok"] and report["first_nan"]["name"] == "root"


def test_run_saves_inner_tensors_that_compare_reads_back(tmp_path, x_file, oracle):
    path, out = save(tmp_path, network(RIGHT)), tmp_path / "out"
    call("run", path, "-i", x_file, "--tensors", "/a/*,b:0", "--tensors", "doubled", "-o", out)
    names = json.loads((out / "names.json").read_text())
    assert names == [*INNER[:2], "b:0", "doubled"]
    for index, name in enumerate(names):
        np.testing.assert_allclose(np.load(out / f"output_{index}.npy"), oracle[name], atol=1e-4)
    report = call_json("compare", path, "-i", x_file, "--against", out, "-O0")
    assert {t["tensor"] for t in report["tensors"]} == set(names)


def test_inner_tensors_before_an_unknown_operator_can_be_had(tmp_path, x_file):
    result = call("run", save(tmp_path, network(PLUGGED)), "-i", x_file, "--tensors", INNER[1])
    assert result.stdout.startswith(f"{INNER[1]}: float32[1,16,9,7]  min 0 ")


def test_files_keep_their_inputs_when_the_cut_drops_one(tmp_path):
    feed = {"a": np.array([1]), "b": np.array([2])}
    path = save(
        tmp_path, make_model([node("Neg", "b", "n", name="neg"), node("Add", "a n", "y")], feed)
    )
    np.savez(tmp_path / "feed.npz", *feed.values())
    arguments = ["run", path, "-i", tmp_path / "feed.npz", "--tensors"]
    assert call(*arguments, "n").stdout == "n: int64[1]\n  -2\n"
    assert "that is a node, whose output is 'n'" in fault(*arguments, "neg")
