"""The command's surface: usage, exit statuses, run, test, inspect, bench and ops."""

import json
import re
import subprocess
import xml.etree.ElementTree as ET

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from command import BUILD, DEMO, call, call_json, fault, save
from support import Const, make_model, node, one_node, randn, run_ort, value_info

MODEL, TRIANGLE = DEMO / "shapes.onnx", DEMO / "triangle.npy"
COMMANDS = re.findall(r"^  ([a-z]+) ", call("--help").stdout, re.MULTILINE)
HOSTILE = '</script><b>"q" \\ &amp; ../x\n\x1b[2J'


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(name):
    text = call(name, "--help").stdout
    assert text.startswith(f"Usage: graft {name} ")
    assert text == call("help", name).stdout


def test_version():
    assert re.fullmatch(r"graft \d+\.\d+\.\d+\n", call("--version").stdout)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Usage: graft COMMAND"),
        (["inspct", MODEL], "did you mean 'inspect'?"),
        ([MODEL], "a command comes before the model"),
        (["run"], "run needs MODEL"),
        (["run", MODEL, TRIANGLE], "unexpected argument"),
        (["run", MODEL, "--input_shape=x:1"], "did you mean '--input-shape'?"),
        (["run", MODEL, "-i"], "--input needs a value"),
        (["run", MODEL, "-z"], "unknown option '-z'"),
        (["run", MODEL, "--format", "csv"], "--format takes npy or pb, not 'csv'"),
        (["run", MODEL, "--threads", "many"], "option 'threads'"),
        (["run", MODEL, "--set", "threads"], "OPTION=VALUE"),
        (["bench", MODEL, "--seconds", "-1"], "--seconds takes a number"),
        (["compare", MODEL, "--disable-pass", "none"], "the passes are "),
        (["check", MODEL, "--precision", "int3"], "expected f32, bf16, int8 or int4"),
        (["test", DEMO, "--threads", "x"], "option 'threads'"),
        (["inspect", MODEL, "--json", "--dot"], "choose one of"),
    ],
)
def test_wrong_usage(arguments, message):
    result = call(*arguments, status=2)
    assert message in result.stderr
    assert not result.stdout


def test_run_saves_what_onnx_runtime_gives(tmp_path):
    result = call("run", MODEL, "-i", TRIANGLE, "-o", tmp_path / "new" / "folder")
    assert result.stdout.startswith("probabilities: float32[1,4]  min ")
    (expected,) = run_ort(MODEL, {"image": np.load(TRIANGLE)})
    np.testing.assert_allclose(np.load(tmp_path / "new/folder/output_0.npy"), expected, atol=1e-6)


def test_a_full_disk_is_a_fault(tmp_path):
    (tmp_path / "output_0.npy").symlink_to("/dev/full")
    assert "No space left" in fault("run", MODEL, "-i", TRIANGLE, "-o", tmp_path)


def test_the_c_example_sees_a_cross():
    output = subprocess.check_output([BUILD / "examples" / "demo", MODEL], text=True)
    assert output == "circle 0.000, square 0.000, triangle 0.000, cross 1.000\n"


def write_case(folder, given, expected):
    save(folder, one_node("Identity", [given])[0])
    (folder / "test_data_set_0").mkdir()
    for name, value in {"input_0": given, "output_0": expected}.items():
        message = (numpy_helper.from_list if isinstance(value, list) else numpy_helper.from_array)(
            value
        )
        (folder / "test_data_set_0" / f"{name}.pb").write_bytes(message.SerializeToString())
    return folder


def floats(*values):
    return np.array(values, np.float32)


@pytest.mark.parametrize(
    ("given", "expected", "message"),
    [
        (floats(np.nan, np.inf, 1000.9), floats(np.nan, np.inf, 1000), None),
        (
            floats(1, 1001.1),
            floats(1, 1000),
            "1 of 2 values differ; at [1] expected 1000, got 1001.1",
        ),
        (floats(np.nan), floats(1), "expected 1, got nan"),
        (floats(1), floats(np.inf), "expected inf, got 1"),
        (floats(1), np.array([1.0]), "expected float64[1], got float32[1]"),
        (floats(1), np.array(1, np.float32), "expected float32[], got float32[1]"),
        (np.array([2**60 + 1]), np.array([2**60]), f"got {2**60 + 1}"),
        (np.array(["ab"], object), np.array(["ac"], object), 'expected "ac", got "ab"'),
        ([floats(1), floats(2)], [floats(1), floats(3)], "item 1: 1 of 1 values differ"),
    ],
)
def test_test_compares_as_onnx_does(tmp_path, given, expected, message):
    lines = call("test", write_case(tmp_path, given, expected), status=int(bool(message))).stdout
    assert lines.splitlines()[-1] == ("0 passed, 1 failed" if message else "1 passed, 0 failed")
    assert (message or "") in lines


def test_test_goes_on_past_failures_and_takes_tolerances(tmp_path):
    loose, strict = (write_case(tmp_path / name, floats(1.05), floats(1)) for name in "ab")
    (loose / "data.json").write_text('{"rtol": 0.1, "model_name": "a"}')
    lines = call("test", tmp_path / "absent", strict, loose, status=1).stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["FAIL", "FAIL", "1"]
    call("test", strict, "--atol", 0.1)
    call("test", loose, "--rtol", 0.01, status=1)


def test_inspect_opens_with_a_summary():
    summary = call("inspect", MODEL).stdout.split("\n\n")[0]
    assert "input       image: float32[batch,1,24,24]" in summary
    assert "opsets      ai.onnx 17" in summary
    data = call_json("inspect", MODEL, "--stage", "lowered", "--input-shape", "image:2,1,24,24")
    weights = [numpy_helper.to_array(t) for t in onnx.load(MODEL).graph.initializer]
    assert data["summary"]["parameters"] == sum(w.size for w in weights)
    assert data["summary"]["operators"]["Conv"] == 3
    multiplies = 2 * (144 * weights[0].size + 36 * weights[2].size + 9 * weights[4].size)
    assert 2 * multiplies <= data["summary"]["flops"] <= 2.2 * multiplies


def test_inspect_shows_the_constants_of_an_expansion(tmp_path):
    model, _ = one_node("Multinomial", [randn(2, 3)], sample_size=5)
    constant, draw = call_json("inspect", save(tmp_path, model), "--stage", "lowered")["nodes"]
    assert constant["type"] == "Const"
    assert constant["attrs"]["value"] == {"dtype": "int32", "shape": [], "values": [5]}
    assert (draw["type"], draw["original_type"]) == ("Multinomial", "ai.onnx::21::Multinomial")
    assert draw["inputs"] == ["x0", *constant["outputs"]]


def test_the_plan_goes_past_a_shape_that_depends_on_data(tmp_path):
    nodes = [node("NonZero", "x", "where"), node("Neg", "where", "y")]
    path = save(tmp_path, make_model(nodes, {"x": randn(9)}))
    steps = call_json("inspect", path, "--stage", "plan")["steps"]
    assert [step["segment"] for step in steps] == [0, 1]


@pytest.fixture
def hostile(tmp_path):
    """A model whose names would break out of JSON, DOT and HTML, and are not valid UTF-8."""
    nodes = [
        node("Softmax", ["x"], [HOSTILE + "ZZ"], name=HOSTILE + "ZZ"),
        node("Softmax", [HOSTILE + "ZZ"], ["y"]),
    ]
    path = save(tmp_path, make_model(nodes, {"x": randn(2, 3)}))
    path.write_bytes(path.read_bytes().replace(b"ZZ", b"\xff\xc3"))
    return path


@pytest.mark.parametrize("stage", ["lowered", "optimized", "plan"])
def test_names_stay_text(hostile, stage):
    data = call_json("inspect", hostile, "--stage", stage)
    assert data.get("nodes", data.get("steps"))[0]["name"] == HOSTILE + r"\xff\xc3"
    svg = ET.fromstring(call("inspect", hostile, "--stage", stage, "--svg").stdout)
    assert r'Softmax: </script><b>"q" \ &amp; ../x\x0a\x1b[2J\xff\xc3' in svg.itertext()
    assert "\x1b" not in call("inspect", hostile, "--stage", stage, errors="replace").stdout


def test_a_drawing_shows_what_each_onnx_node_became(tmp_path):
    model, _ = one_node("Sum", [randn(3), randn(3), randn(3)], name="total")
    dot = call("inspect", save(tmp_path, model), "--stage", "lowered", "--dot").stdout
    (cluster,) = re.findall(r'subgraph cluster\d+ {\nlabel="Sum: total.*?}', dot, re.DOTALL)
    assert cluster.count('label="Add') == 2


def test_svg_says_when_graphviz_is_missing():
    assert "graphviz" in call("inspect", MODEL, "--svg", status=1, env={"PATH": "/none"}).stderr


def test_bench_profiles_each_step(tmp_path):
    model, _ = one_node("MatMul", [randn(32, 64), Const(randn(64, 48))], name="product")
    trace = tmp_path / "trace.json"
    data = call_json(
        "bench",
        save(tmp_path, model),
        "--seconds",
        0.02,
        "--threads",
        1,
        "--profile",
        "--trace",
        trace,
    )
    assert 0 < data["min_ms"] <= data["median_ms"]
    assert data["load_ms"] > 0 and data["peak_rss_bytes"] > 1 << 20 and data["threads"] == 1
    (step,) = data["steps"]
    assert (step["name"], step["flops"]) == ("product", 2 * 32 * 64 * 48)
    assert step["gflops"] == pytest.approx(step["flops"] / step["ms"] / 1e6)
    (event,) = json.loads(trace.read_text())["traceEvents"]
    assert (event["name"], event["ph"], event["args"]["kernel"]) == ("product", "X", step["kernel"])


def test_a_profile_marks_the_steps_on_reference_kernels(tmp_path):
    nodes = [node("Transpose", "x", "t"), node("Relu", "t", "r"), node("Det", "r", "y")]
    path = save(tmp_path, make_model(nodes, {"x": randn(3, 3)}))
    lines = call("bench", path, "--seconds", 0, "--profile").stdout.splitlines()
    step, legend = (line for line in lines if "*" in line)
    assert "*reference" in step and "(Det)" in step and legend.startswith("* ran on a reference")


def test_a_profile_sums_the_steps_of_a_loop(tmp_path):
    x, count, go = randn(4), np.array(3), np.array(True)
    body = helper.make_graph(
        [node("Softmax", "a", "b", name="inner"), node("Identity", "go", "again")],
        "body",
        [value_info("i", count), value_info("go", go), value_info("a", x)],
        [value_info("again", go), value_info("b", x)],
    )
    model, _ = one_node("Loop", [Const(count), Const(go), x], body=body, name="loop")
    steps = call_json("bench", save(tmp_path, model), "--seconds", 0, "--profile")["steps"]
    assert {step["name"]: step["calls"] for step in steps}.items() >= {
        "loop": 1,
        "inner": 3,
    }.items()


def test_the_report_is_one_page_in_which_names_stay_text(hostile, tmp_path):
    report = tmp_path / "report.html"
    call("bench", hostile, "--seconds", 0, "--threads", 1, "--report", report)
    page = report.read_text()
    assert not re.search(r"\b(src|href)=|@import", page)
    data = json.loads(re.search(r'type="application/json">(.*?)</script>', page, re.DOTALL)[1])
    assert data["steps"][0]["name"].startswith(HOSTILE)
    assert data["peak_gflops"] > 0
    assert data["segments"][0]["steps"] == [step["name"] for step in data["steps"]]


def test_ops_lists_the_registry():
    (row,) = (op for op in call_json("ops")["operators"] if op["operator"] == "ReduceSumSquare")
    assert (row["domain"], row["versions"][0]) == ("ai.onnx", 1)
    assert set(row["ir_operators"]) == {"SquareSumV1"}
    assert re.search(r"^ai\.onnx +ReduceSumSquare +1,\S+ +SquareSumV1$", call("ops").stdout, re.M)
