"""`graft exec` on programs that were built for ONNX Runtime, whose library comes from its wheel."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper

from command import BUILD, COMMAND, DEMO, call, save

pytestmark = pytest.mark.skipif(
    not (BUILD / "plugins" / "onnxruntime").exists(), reason="built without ONNX Runtime's header"
)

(REAL,) = Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.*")
MODEL = DEMO / "shapes.onnx"
NEVER = "never called graft"
BY_NAME = """
import ctypes, sys
library = ctypes.CDLL(sys.argv[1])
library.OrtGetApiBase.restype = ctypes.POINTER(ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_int))
text_entries = ctypes.POINTER(ctypes.CFUNCTYPE(ctypes.c_char_p))
table = ctypes.cast(library.OrtGetApiBase()[0](16), text_entries)
print(table[254]().decode())  # GetBuildInfoString
"""


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """It imports OrtGetApiBase under the real library's version, and has an RPATH to that."""
    folder = tmp_path_factory.mktemp("client")
    cache = (BUILD / "CMakeCache.txt").read_text()
    headers = re.search(r"^ONNXRUNTIME_INCLUDE_DIR:\w+=(.*)", cache, re.M)[1]
    (folder / "libonnxruntime.so.1").symlink_to(REAL)
    source, rpath = (
        Path(__file__).with_name("client.cpp"),
        f"-Wl,--disable-new-dtags,-rpath,{folder}",
    )
    subprocess.run(["g++", "-I", headers, source, REAL, rpath, "-o", folder / "client"], check=True)
    return folder / "client"


def answer(output):
    name, *numbers = output.splitlines()
    return name, np.array(numbers, float)


def test_a_program_in_cpp(client, tmp_path):
    name, expected = answer(subprocess.check_output([client, MODEL], text=True))
    assert "graft" not in name
    result = call("exec", "--", client, MODEL)
    name, actual = answer(result.stdout)
    assert name.startswith("graft") and not result.stderr
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-6)

    assert "absent.onnx" in call("exec", client, "absent.onnx", status=3).stderr

    # Options, one of which has commas, and an operator from a bundled plugin.
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", 2])
    distances = helper.make_node("CDist", ["x", "x"], ["y"], domain="com.microsoft")
    graph = helper.make_graph([distances], "g", [x], [helper.make_empty_tensor_value_info("y")])
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    path = save(tmp_path, helper.make_model(graph, opset_imports=opsets))
    result = call("exec", "--set", "input_shape=x:2,2", "--set", "threads=1", client, path)
    np.testing.assert_allclose(answer(result.stdout)[1] * 97**2, [0, 8, 8, 0], atol=1e-4)

    wrong = os.environ | {"GRAFT_OPTIONS": "thread=1"}
    assert "GRAFT_OPTIONS" in call("exec", client, MODEL, status=3, env=wrong).stderr


def test_a_program_that_opens_the_library_by_name():
    result = call("exec", sys.executable, "-c", BY_NAME, REAL)
    assert result.stdout.startswith("graft")


def test_other_libraries_are_still_found_by_the_callers_paths(tmp_path):
    (tmp_path / "own.c").write_text("int own;")
    (tmp_path / "main.c").write_text(
        '#include <dlfcn.h>\nint main(void) { return !dlopen("libown.so", RTLD_NOW); }'
    )
    subprocess.run(["gcc", "-shared", "own.c", "-o", "libown.so"], cwd=tmp_path, check=True)
    subprocess.run(["gcc", "main.c", "-ldl", "-Wl,-rpath,$ORIGIN"], cwd=tmp_path, check=True)
    call("exec", tmp_path / "a.out")


def test_a_program_in_python():
    program = f"import onnxruntime as o; print(type(o.InferenceSession({str(MODEL)!r})).__module__)"
    result = call("exec", sys.executable, "-c", program)
    assert result.stdout.startswith("graft") and NEVER not in result.stderr


@pytest.mark.parametrize("before", ["", "import graft; graft.replace_onnxruntime()"])
def test_the_python_package_holds_the_library(before):
    program = f"""{before}
import glob, importlib.util, sys
folder = importlib.util.find_spec("onnxruntime").submodule_search_locations[0]
sys.argv[1:] = glob.glob(folder + "/capi/libonnxruntime.so*")
{BY_NAME}"""
    paths = os.environ | {"PYTHONPATH": str(BUILD / "python" / "graft" / "standin")}
    assert subprocess.check_output([sys.executable, "-c", program], env=paths).startswith(b"graft")


def test_a_folder_with_a_space(tmp_path):
    home = tmp_path / "my programs"
    home.mkdir()
    (home / "plugins").symlink_to(BUILD / "plugins")
    command = [shutil.copy(COMMAND, home), "exec", sys.executable, "-c", BY_NAME, REAL]
    assert subprocess.check_output(command).startswith(b"graft")


def test_the_programs_end_is_passed_on(tmp_path):
    result = call(
        "exec", "sh", "-c", "exit 7", status=7, env=os.environ | {"TMPDIR": str(tmp_path)}
    )
    assert NEVER in result.stderr and not list(tmp_path.iterdir())
    call("exec", "sh", "-c", "kill -KILL $$", status=128 + signal.SIGKILL)
    assert "no-such-program: No such file" in call("exec", "no-such-program", status=127).stderr
    assert "thread" in call("exec", "--set", "thread=1", "true", status=2).stderr
    call("exec", status=2)
