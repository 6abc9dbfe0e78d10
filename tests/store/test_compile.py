"""The compiled-model file: what it holds, how it is written, and what damage to it does."""

import json
import os
import resource
import shutil
import struct
import warnings

import numpy as np
import onnx
import pytest
from onnx import helper

import graft
from command import DEMO, ROOT, call, call_json, fault, save
from support import Const, assert_close, isas, load, make_model, node, one_node, randn, run, run_ort

HEADER, ROW = struct.Struct("<8sIIQQ"), struct.Struct("<4Q")
SOURCE, GRAPH, WEIGHTS = 2, 17, 18


def network():
    """Has packed weights, a table that stays in the source, a subgraph and a computed shape."""
    branch = helper.make_graph(
        [node("Add", "logits bias", "shifted")], "b", [], [onnx.ValueInfoProto(name="shifted")]
    )
    other = helper.make_graph(
        [node("Neg", "logits", "negated")], "o", [], [onnx.ValueInfoProto(name="negated")]
    )
    nodes = [
        node("Conv", "image w", "conv", pads=[1] * 4, name="first"),
        node("Relu", "conv", "active", name="relu"),
        node("ReduceMean", "active axes", "pooled", keepdims=0),
        node("Gather", "table ids", "rows"),
        node("Add", "pooled rows", "features"),
        node("MatMul", "features m", "logits"),
        node("If", "flag", "y", then_branch=branch, else_branch=other),
    ]
    feed = {"image": randn(2, 3, 9, 9), "ids": np.array([4, 49]), "flag": np.array(True)}
    constants = {
        "w": randn(16, 3, 3, 3),
        "axes": [2, 3],
        "table": randn(500, 16),
        "m": randn(16, 70),
        "bias": randn(70),
    }
    shapes = {"image": ["n", 3, "h", "w"], "ids": ["n"]}
    model = make_model(nodes, feed, constants=constants, shapes=shapes)
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("y", 1, ["n", 70]))
    return model, feed


MODEL, FEED = network()


@pytest.fixture
def source(tmp_path):
    onnx.save(MODEL, tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def compiled(source, *arguments, name="model.graft", **options):
    call("compile", source, "-o", source.parent / name, *arguments, **options)
    return source.parent / name


def sections(path):
    data = path.read_bytes()
    rows = [ROW.unpack_from(data, HEADER.size + i * ROW.size) for i in range(data[12])]
    return {kind: (offset, size) for kind, offset, size, _ in rows}


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 0x10
    path.with_name("damaged.graft").write_bytes(data)
    return path.with_name("damaged.graft")


def run_quietly(model, feed=FEED, **options):
    """Fails if the prepared part is passed over with a warning."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        return run(model, feed, **options)


def test_gives_the_bits_of_its_source_from_a_path_and_from_memory(source):
    path = compiled(source)
    expected = run(source, FEED)
    source.unlink()
    assert_close(expected, run_ort(MODEL, FEED))
    assert_close(run_quietly(path), expected, 0)
    assert_close(run_quietly(path.read_bytes()), expected, 0)
    assert_close(run_quietly(path, optimize=0), expected)
    assert sections(path)[WEIGHTS][0] % 4096 == 0


def test_the_same_input_gives_the_same_bytes(source):
    first = compiled(source, "--threads", 1)
    noisy = os.environ | {"MALLOC_PERTURB_": "165"}
    assert compiled(source, name="b.graft", env=noisy).read_bytes() == first.read_bytes()
    assert compiled(first, name="c.graft").read_bytes() == first.read_bytes()


@pytest.mark.skipif(len(isas()) < 2, reason="needs two instruction sets")
def test_another_processor_warns_and_compiles_from_the_source(source):
    path = compiled(source, "--set", "isa=scalar")
    with pytest.warns(Warning, match="prepared for .*scalar"):
        assert_close(run(path, FEED), run(source, FEED), 0)


@pytest.mark.parametrize("isa", isas()[:-1])
def test_every_feature_is_in_the_tag(tmp_path, isa):
    """The weights are large enough for each variant to pack them in its own way."""
    model, feed = one_node("MatMul", [randn(32, 128), Const(randn(128, 192))])
    path = compiled(save(tmp_path, model), "--set", f"isa={isa}")
    assert_close(run_quietly(path, feed, isa=isa), run(model, feed, isa=isa), 0)
    with pytest.warns(Warning, match="prepared for"):
        assert_close(run(path, feed), run(model, feed), 0)


@pytest.mark.parametrize(
    ("isa", "message"),
    [
        ("scalar+vnni", "scalar has no feature vnni"),
        ("scalar-vn", "unknown processor feature 'vn'"),
        ("scalar+", "unknown processor feature ''"),
        ("scalars", "unknown instruction set"),
    ],
)
def test_a_wrong_feature_is_refused(isa, message):
    with pytest.raises(graft.Error, match=message):
        load(MODEL, isa=isa)


def test_external_data_is_carried_along(tmp_path):
    model = onnx.ModelProto.FromString(MODEL.SerializeToString())
    (tmp_path / "source").mkdir()
    source = tmp_path / "source" / "model.onnx"
    onnx.save(model, source, save_as_external_data=True, all_tensors_to_one_file=False)
    path = compiled(source).rename(tmp_path / "model.graft")
    shutil.rmtree(source.parent)
    assert_close(run_quietly(path), run_ort(MODEL, FEED))
    assert_close(run_quietly(path, optimize=0), run_ort(MODEL, FEED))


@pytest.mark.filterwarnings("ignore:.*prepared for")
def test_a_version_1_file_opens():
    """Written by `graft compile` from y = Relu(x @ w), with w in external data and two options."""
    path = ROOT / "tests" / "data" / "version1.graft"
    assert HEADER.unpack_from(path.read_bytes())[1] == 1
    model = load(path)
    assert [tuple(v) for v in model.inputs] == [("x", "tensor(float)", [2, 3])]
    assert model.metadata == {"author": "graft"}
    x, w = np.float32([[1, 2, 3], [-1, 0, 2]]), np.arange(-6, 6, dtype=np.float32).reshape(3, 4)
    assert_close(model.run({"x": x}), [np.maximum(x @ w, 0).astype(np.float16)], 0)
    call("check", path)


# ---- Shapes and outputs ----


def test_fixed_shapes_are_kept_and_listed_ones_do_not_bind(source):
    fixed = load(compiled(source, "--input-shape", "image:1,3,8,-1;ids:1"))
    assert fixed.inputs[0].shape == [1, 3, 8, "w"]
    with pytest.raises(graft.Error, match=r"input 'image': expected the shape \[1,3,8,\?\]"):
        fixed.run(FEED)
    listed = compiled(
        source, "--prepare", "image:1,3,8,8;ids:1", "--prepare", "image:4,3,8,8;ids:4"
    )
    assert_close(run_quietly(listed), run(source, FEED), 0)
    assert "leaves input 'ids' open" in fault(
        "compile", source, "-o", listed, "--prepare", "image:1,3,8,8"
    )


def test_inner_outputs_cut_the_graph(source):
    path = compiled(source, "--outputs", "pooled;conv")
    model = load(path)
    assert [v.name for v in model.inputs] == ["image"]
    assert [(v.name, v.type) for v in model.outputs] == [
        ("pooled", "tensor(float)"),
        ("conv", "tensor(float)"),
    ]
    pooled, conv = model.run({"image": FEED["image"]})
    assert_close(pooled, np.maximum(conv, 0).mean((2, 3)))
    assert "MatMul" not in json.dumps(call_json("inspect", path)["nodes"])


# ---- Writing ----


def test_a_failed_write_leaves_the_old_file_and_nothing_else(source):
    path = compiled(source)
    before = path.read_bytes()

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))

    result = call("compile", source, "-o", path, "-O0", status=1, preexec_fn=fill_the_disk)
    assert f"{path}: File too large" in result.stderr
    assert path.read_bytes() == before
    assert sorted(p.name for p in source.parent.iterdir()) == ["model.graft", "model.onnx"]


def test_replacing_a_file_leaves_its_users_unharmed(source):
    path = compiled(source)
    model = load(path)
    call("compile", DEMO / "shapes.onnx", "-o", path)
    assert_close(model.run(FEED), run(source, FEED), 0)


def test_places_that_must_not_be_written(source):
    assert "is the source model" in fault("compile", source, "-o", source)
    assert "is a folder" in fault("compile", source, "-o", source.parent)
    assert "No such file" in fault("compile", source, "-o", source.parent / "no" / "model.graft")
    assert onnx.load(source) == MODEL
    assert "-o FILE" in call("compile", source, status=2).stderr


# ---- Damage ----


def test_damaged_structure_is_refused_at_open(source):
    path = compiled(source)
    offset, size = sections(path)[GRAPH]
    for place in [*range(6, HEADER.size + 3 * ROW.size), *range(offset, offset + size, 97)]:
        with pytest.raises(graft.Error, match=r"damaged|truncated|format version"):
            load(flip(path, place))
    for length in (7, 40, path.stat().st_size - 1):
        with pytest.raises(graft.Error, match="truncated"):
            load(path.read_bytes()[:length])
    assert "format version 17" in fault("run", flip(path, 8))


@pytest.mark.parametrize("kind", [SOURCE, WEIGHTS])
def test_damaged_weights_are_found_by_check(source, kind):
    path = compiled(source)
    call("check", path)
    offset, size = sections(path)[kind]
    assert "checksum" in call("check", flip(path, offset + size // 2), status=1).stdout


# ---- atc's spellings ----


def atc(source, *flags, status=0):
    stem = source.parent / "atc"
    return call(
        "compile", f"--model={source}", "--framework=5", f"--output={stem}", *flags, status=status
    )


@pytest.mark.parametrize(
    ("flags", "prepared"),
    [
        (
            ["--input_shape=image:-1,3,9,9;ids:-1;flag:", "--dynamic_batch_size=1,4"],
            b"image:1,3,9,9;ids:1;flag:|image:4,3,9,9;ids:4;flag:",
        ),
        (
            ["--input_shape=image:2,3,-1,-1;ids:2", "--dynamic_image_size=4,5;6,7"],
            b"image:2,3,4,5;ids:2|image:2,3,6,7;ids:2",
        ),
        (
            ["--input_shape=image:-1,3,9,-1;ids:-1", "--dynamic_dims=1,5,1", "--input_format=ND"],
            b"image:1,3,9,5;ids:1\0",
        ),
        (["--input_shape=image:1~8,3,-1,9;ids:1~8", "--log=error"], b"image:1~8"),
    ],
)
def test_atc_shapes(source, flags, prepared):
    assert "--soc_version" in atc(source, "--soc_version=Ascend310P3", *flags).stderr
    path = source.parent / "atc.graft"
    assert prepared in path.read_bytes()
    assert_close(run_quietly(path), run_ort(MODEL, FEED))


def test_atc_outputs_and_types(source):
    flags = ["--out_nodes=relu:0;first:0", "--output_type=first:0:FP16", "--input_fp16_nodes=image"]
    atc(source, *flags)
    half = FEED["image"].astype(np.float16)
    active, conv = run_quietly(source.parent / "atc.graft", {"image": half})
    (expected,) = run(source, {"image": half.astype(np.float32)}, outputs=["conv"])
    assert_close([active, conv], [np.maximum(expected, 0), expected.astype(np.float16)], 1e-3)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--insert_op_conf=aipp.cfg"], "--insert_op_conf is refused"),
        (["--framework=3"], "not ONNX"),
        (["--mode=1"], "--mode takes 0"),
        (["--output_type=HIF8"], "'HIF8'"),
        (["--dynamic_batch_size=1,2"], "needs --input_shape"),
        (["--input_shape=image:1,3,-1,-1", "--dynamic_batch_size=1,2"], "does not fit"),
        (["--input_shape=image:1,3,-1,-1", "--dynamic_dims=1,2,3"], "does not fit"),
    ],
)
def test_atc_refusals(source, flags, message):
    assert message in atc(source, *flags, status=2).stderr
    assert not (source.parent / "atc.graft").exists()


def test_atc_check_report(source):
    report = source.parent / "report.json"
    atc(source, "--mode=3", f"--check_report={report}")
    assert json.loads(report.read_text())["result"] == "success"
    model = onnx.load(source)
    model.graph.node[1].op_type = "Relish"
    onnx.save(model, source)
    atc(source, "--mode=3", f"--check_report={report}", status=1)
    found = json.loads(report.read_text())
    assert (found["result"], found["total"], found["pass"], found["fail"]) == ("failed", 9, 8, 1)
    (failed,) = (op for op in found["op"] if op["result"] == "failed")
    assert (failed["name"], failed["type"]) == ("relu", "Relish")
    assert "ai.onnx::21::Relish" in failed["cause"][0]["message"]
    assert not (source.parent / "atc.graft").exists()
