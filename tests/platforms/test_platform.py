"""A build for another system, as a user meets it. GRAFT_PLATFORM names its folder, and
GRAFT_COMMAND starts its command; platforms/platforms.mk sets both."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from backend_cases import CASES, DATA
from command import BUILD, DEMO, ROOT, call, call_json, fault
from support import assert_close, one_node, run_ort

FOLDER = Path(os.environ.get("GRAFT_PLATFORM", "none")).resolve()
PLATFORM = FOLDER.name
WINDOWS = PLATFORM == "windows"
SITE = FOLDER / "site é 模"
PACKAGE = SITE / "graft"
STAND_IN = PACKAGE / ("bin" if WINDOWS else "lib/graft") / "onnxruntime"
PYTHON = FOLDER / "python" / ("python.exe" if WINDOWS else "bin/python3.11")
MODEL, TRIANGLE = DEMO / "shapes.onnx", DEMO / "triangle.npy"
AWKWARD = "é 模"

pytestmark = [pytest.mark.heavy, pytest.mark.skipif(not FOLDER.exists(), reason="no platform")]
in_a_wheel = pytest.mark.skipif(PLATFORM == "musl", reason="a static command loads no library")
on_windows = pytest.mark.skipif(not WINDOWS, reason="about Windows")


def output_of(*words, **options):
    result = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def python(program, *arguments, **options):
    environment = os.environ | {"PYTHONPATH": str(SITE), "PYTHONUTF8": "1"}
    return output_of(FOLDER / "run", PYTHON, "-c", program, *arguments, env=environment, **options)


def assert_is_triangle(folder):
    expected = run_ort(onnx.load(MODEL), {"image": np.load(TRIANGLE)})
    assert_close([np.load(folder / "output_0.npy")], expected)


# ---- The command ----

SHARDS = 6  # a Windows command line holds 32,767 characters
BUNDLED = set(re.findall(r'ONNX_DOMAIN, "(\w+)"', (ROOT / "src/api/bundled.c").read_text()))


def needs_a_plugin(case):
    return any(node.op_type in BUNDLED for node in onnx.load(case / "model.onnx").graph.node)


@pytest.mark.parametrize("level", ["-O1", "-O0"])
@pytest.mark.parametrize("shard", range(SHARDS))
def test_conformance(shard, level):
    cases = [c for c in CASES[shard::SHARDS] if PLATFORM != "musl" or not needs_a_plugin(c)]
    result = call("test", level, "--threads=2", *(c.relative_to(DATA) for c in cases), cwd=DATA)
    assert result.stdout == f"{len(cases)} passed, 0 failed\n"


@pytest.mark.skipif(PLATFORM != "musl", reason="about the static command")
def test_the_static_command_needs_nothing_and_says_what_it_lacks():
    assert "INTERP" not in output_of("readelf", "-l", FOLDER / "build/graft")
    model = DATA / "node/test_string_concat/model.onnx"
    assert "StringConcat needs the plugin" in fault("run", model)


@pytest.mark.parametrize("depth", [1, 70], ids=["short", "longer than 260"])
def test_paths(tmp_path, depth):
    folder = Path(*[AWKWARD] * depth)
    (tmp_path / folder).mkdir(parents=True)
    external = {"save_as_external_data": True, "location": f"{AWKWARD}.bin", "size_threshold": 0}
    if WINDOWS and depth > 1:
        external = {}  # Wine cannot resolve the links of so long a path
    onnx.save(onnx.load(MODEL), tmp_path / folder / "m.onnx", **external)
    np.savez(tmp_path / folder / "in.npz", image=np.load(TRIANGLE))

    def spelled(name):
        return str(folder / name).replace("/", "\\" if WINDOWS else "/")

    call("compile", spelled("m.onnx"), "-o", spelled("ü.graft"), cwd=tmp_path)
    call("run", spelled("ü.graft"), "-i", spelled("in.npz"), "-o", spelled("a/ß"), cwd=tmp_path)
    assert_is_triangle(tmp_path / folder / "a/ß")
    expect = ["-i", spelled("in.npz"), "--against", spelled("a/ß")]
    call("compare", spelled("m.onnx"), *expect, cwd=tmp_path)


def test_bad_paths(tmp_path):
    assert f"{AWKWARD}.onnx: No such file" in fault("run", tmp_path / f"{AWKWARD}.onnx")
    assert "is a folder" in fault("compile", MODEL, "-o", tmp_path)
    assert "No such file" in fault("compile", MODEL, "-o", tmp_path / "absent/m.graft")


@on_windows
@pytest.mark.parametrize("location", ["..\\w.bin", "\\w.bin", "Z:{folder}/w.bin", "NUL"])
def test_external_data_stays_in_the_models_folder(tmp_path, location):
    model = onnx.load(MODEL)
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="w.bin")
    for entry in (entry for tensor in model.graph.initializer for entry in tensor.external_data):
        if entry.key == "location":
            entry.value = location.format(folder=tmp_path)
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/m.onnx").write_bytes(model.SerializeToString())
    assert "external data file" in fault("run", tmp_path / "inner/m.onnx")


def test_a_compiled_file_is_replaced_while_it_is_mapped(tmp_path):
    call("compile", MODEL, "-o", tmp_path / "m.graft")
    call("compile", tmp_path / "m.graft", "-o", tmp_path / "m.graft")
    assert os.listdir(tmp_path) == ["m.graft"]
    call("run", tmp_path / "m.graft", "-i", TRIANGLE, "-o", tmp_path)
    assert_is_triangle(tmp_path)


@pytest.mark.skipif(PLATFORM == "aarch64", reason="measuring the peak takes minutes under qemu")
def test_bench_and_its_report(tmp_path):
    words = ["bench", MODEL, "--seconds=0.1"]
    timing = call_json(*words)
    assert timing["threads"] >= 1 and timing["median_ms"] > 0 and timing["peak_rss_bytes"] > 1e6
    call(*words, "--report", tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text().rstrip().endswith("</html>")


def other_commands():
    """This machine's own build, and those for other platforms that are there and can run."""
    folders = [BUILD, *(path for path in FOLDER.parent.glob("*") if (path / "run").exists())]
    return sorted(
        path / "graft" for path in folders if path != FOLDER and (path / "graft").exists()
    )


@pytest.mark.parametrize("precision", ["f32", "int8"])
@pytest.mark.parametrize("other", other_commands(), ids=lambda path: path.parent.name)
def test_compiled_files_travel(tmp_path, other, precision):
    for writer, reader in (FOLDER / "graft", other), (other, FOLDER / "graft"):
        options = ["--precision", precision]
        output_of(writer, "compile", MODEL, *options, "-o", tmp_path / "m.graft")
        output_of(reader, "check", tmp_path / "m.graft")
        output_of(reader, "run", tmp_path / "m.graft", "-i", TRIANGLE, "-o", tmp_path)
        if precision == "f32":
            assert_is_triangle(tmp_path)
        output_of(reader, "compile", MODEL, *options, "-o", tmp_path / "own.graft")
        output_of(reader, "run", tmp_path / "own.graft", "-i", TRIANGLE, "-o", tmp_path / "own")
        assert_close(*([np.load(path / "output_0.npy")] for path in (tmp_path, tmp_path / "own")))


# ---- The wheel ----


@in_a_wheel
@pytest.mark.skipif(WINDOWS, reason="about Linux")
def test_auditwheel_passes_it():
    (wheel,) = FOLDER.glob("dist/*.whl")
    report = " ".join(
        output_of(ROOT / "build/packaging-venv/bin/auditwheel", "show", wheel).split()
    )
    glibc = re.search(rf'following platform tag: "manylinux_2_(\d+)_{PLATFORM}"', report)
    assert glibc and int(glibc[1]) <= 28, report


@on_windows
def test_the_dll_exports_what_the_shared_library_does():
    names = re.findall(
        r"^\t\[ *\d+\] (\w+)$", output_of("objdump", "-p", PACKAGE / "bin/graft.dll"), re.M
    )
    expected = output_of("nm", "-Dj", "--defined-only", BUILD / "libgraft.so").split()
    assert set(names) == {*expected, "graft_main"}


def compile_for_it(source, target, *flags):
    output_of(FOLDER / "cc", source, "-o", target, *flags, cwd=target.parent)
    return target


@in_a_wheel
def test_a_plugin_in_the_command_and_in_python(tmp_path):
    source = ROOT / "examples/plugins/scaled_tanh.c"
    flags = ["-shared", "-fPIC", "-I", PACKAGE / "include"]
    flags += [PACKAGE / "lib/libgraft.dll.a"] if WINDOWS else []
    plugin = compile_for_it(source, tmp_path / f"{AWKWARD}.dll", *flags)
    x = np.linspace(-2, 2, 7, dtype=np.float32)
    model, _ = one_node("ScaledTanh", [x], domain="example", alpha=2.0, beta=0.5)
    onnx.save(model, tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", x)
    call("run", "m.onnx", "--plugin", plugin, "-i", "x.npy", "-o", ".", cwd=tmp_path)
    program = """
import sys, graft, numpy
model = graft.load("m.onnx", plugins=[sys.argv[1]])
numpy.save("y.npy", model.run({model.inputs[0].name: numpy.load("x.npy")})[0])"""
    python(program, plugin, cwd=tmp_path)
    for name in "output_0.npy", "y.npy":
        assert_close([np.load(tmp_path / name)], [2 * np.tanh(0.5 * x)])
    assert "not a shared library" in fault("run", MODEL, "--plugin", MODEL)


IN_PYTHON = """
import signal, sys, threading, numpy, graft
graft.replace_onnxruntime()
import onnxruntime
shapes, triangle, concat, endless = sys.argv[1:]
session = onnxruntime.InferenceSession(shapes)
numpy.save("output_0.npy", session.run(None, {"image": numpy.load(triangle)})[0])
words = numpy.array(["é", "b"], object)
print(*graft.load(concat).run({"x": words, "y": words})[0])
model = graft.load(endless)
for attempt in 1, 2:
    try:
        threading.Timer(1, signal.raise_signal, [signal.SIGINT]).start()
        model.run({"go": numpy.array(True)})
    except KeyboardInterrupt:
        print("interrupted")
"""
ENDLESS = """
<ir_version: 9, opset_import: ["": 19]>
endless (bool go) => (bool last) {
    last = Loop("", go, go) <body = body (int64 i, bool more, bool x) => (bool again, bool y) {
        again = Identity(more)
        y = Not(x)
    }>
}"""


@in_a_wheel
def test_the_demo_a_bundled_plugin_and_ctrl_c_in_python(tmp_path):
    onnx.save(onnx.parser.parse_model(ENDLESS), tmp_path / "endless.onnx")
    model = shutil.copy(MODEL, tmp_path / f"{AWKWARD}.onnx")
    concat = DATA / "node/test_string_concat/model.onnx"
    printed = python(IN_PYTHON, model, TRIANGLE, concat, "endless.onnx", cwd=tmp_path, timeout=300)
    assert printed.split() == ["éé", "bb", "interrupted", "interrupted"]
    assert_is_triangle(tmp_path)


@in_a_wheel
def test_the_stand_in_library(tmp_path):
    shutil.copy(MODEL, tmp_path / f"{AWKWARD}.onnx")
    cache = (FOLDER / "build/CMakeCache.txt").read_text()
    headers = re.search(r"^ONNXRUNTIME_INCLUDE_DIR:\w+=(.*)", cache, re.M)[1]
    flags = [f"-I{headers}", f"-L{STAND_IN}", "-lonnxruntime"]
    flags += [] if WINDOWS else [f"-Wl,-rpath,{STAND_IN}", f"-Wl,-rpath-link,{PACKAGE / 'lib'}"]
    client = compile_for_it(Path(__file__).with_name("client.c"), tmp_path / "client.exe", *flags)
    ramp = (np.arange(24 * 24, dtype=np.float32) % 97 / 97).reshape(1, 1, 24, 24)
    (expected,) = run_ort(onnx.load(MODEL), {"image": ramp})

    def check(printed):
        name, *numbers = printed.splitlines()
        assert name.startswith("graft")
        assert_close([np.array([numbers], np.float32)], [expected])

    if PLATFORM != "aarch64":  # a program under qemu cannot start another
        result = call("exec", client, cwd=tmp_path)
        check(result.stdout)
        assert not result.stderr
    if WINDOWS:
        for library in STAND_IN / "onnxruntime.dll", PACKAGE / "bin/graft.dll":
            shutil.copy(library, tmp_path)
    check(output_of(FOLDER / "run", client, cwd=tmp_path))


@in_a_wheel
@pytest.mark.skipif(PLATFORM == "aarch64", reason="a program under qemu cannot start another")
def test_the_wheels_command_runs_python_with_the_stand_in():
    words = ["", "a b", 'say "so"', "end\\", "a \\", '\\"', AWKWARD]
    inner = f"""
import os, sys, onnxruntime
onnxruntime.InferenceSession({str(MODEL)!r})
print(sys.argv[1:] == {words!r}, os.environ["GRAFT_OPTIONS"], "graft" in sys.modules)"""
    outer = "import _graft_command; _graft_command.main()"
    printed = python(outer, "exec", "--set", "threads=1", "--", PYTHON, "-c", inner, *words)
    assert printed.split() == ["True", "threads=1", "True"]
    call("exec", PYTHON, "-c", "raise SystemExit(7)", status=7)
    call("exec", "absent-program", status=127)
