"""What `make packages` left in dist/, installed away from the checkout, runs the demo model."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from command import DEMO, ROOT

pytestmark = pytest.mark.heavy

PYTHON_DEMO = """
import sys, numpy, graft
assert graft.__file__.startswith(sys.prefix)
graft.replace_onnxruntime()
import onnxruntime
session = onnxruntime.InferenceSession("shapes.onnx")
print(session.run(None, {"image": numpy.load("triangle.npy")})[0].argmax())
"""
CMAKE_DEMO = """
cmake_minimum_required(VERSION 3.20)
project(demo C)
find_package(graft 0.1 REQUIRED)
foreach(library graft static)
  add_executable(with_${library} demo.c)
  target_link_libraries(with_${library} graft::${library})
endforeach()
"""
TRIANGLE = "2\n"


def package(pattern):
    (path,) = (ROOT / "dist").glob(pattern)
    return path


@pytest.fixture
def shell(tmp_path):
    """Runs a line in a new folder that has the demo's files, and gives what it printed."""
    for path in [DEMO / "shapes.onnx", DEMO / "triangle.npy", ROOT / "examples" / "demo.c"]:
        shutil.copy(path, tmp_path)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(line, *arguments):
        words = ["sh", "-ec", line, "sh", *arguments]
        result = subprocess.run(
            words, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run


def check_python_install(shell, requirement):
    shell('"$1" -m venv env; env/bin/pip install --quiet "$2"', sys.executable, requirement)
    assert shell('env/bin/python -c "$1"', PYTHON_DEMO) == TRIANGLE
    shell("env/bin/graft run shapes.onnx -i triangle.npy -o out")
    winner = "import numpy; print(numpy.load('out/output_0.npy').argmax())"
    assert shell('env/bin/python -c "$1"', winner) == TRIANGLE


def test_wheel(shell):
    check_python_install(shell, package("*-abi3-manylinux_2_28_x86_64.whl"))
    opens = "import onnxruntime; onnxruntime.InferenceSession('shapes.onnx')"
    assert shell('env/bin/graft exec -- env/bin/python -c "$1" 2>&1', opens) == ""


@pytest.mark.parametrize(
    "tag, stand_in",
    [
        ("manylinux_2_28_x86_64", "lib/graft/onnxruntime/libonnxruntime.so"),
        ("manylinux_2_28_aarch64", "lib/graft/onnxruntime/libonnxruntime.so"),
        ("win_amd64", "bin/onnxruntime/onnxruntime.dll"),
    ],
)
def test_each_wheel_holds_the_stand_in_and_the_notices(tag, stand_in):
    names = zipfile.ZipFile(package(f"*-cp311-abi3-{tag}.whl")).namelist()
    assert f"graft/{stand_in}" in names
    assert any(name.endswith(".dist-info/licenses/nanopb") for name in names)


def test_sdist(shell):
    check_python_install(shell, package("*.tar.gz"))


def test_static_command(shell):
    command = package("graft-*-linux-x86_64")
    assert "probabilities" in shell('"$1" run shapes.onnx -i triangle.npy', command)


def test_deb(shell, tmp_path):
    shell('dpkg-deb --extract "$1" root', package("*.deb"))
    assert "libjansson" in shell('dpkg-deb --field "$1" Depends', package("*.deb"))
    assert list(tmp_path.glob("root/usr/share/man/man1/graft.1*"))
    assert "probabilities" in shell("root/usr/bin/graft run shapes.onnx -i triangle.npy")

    (stand_in,) = tmp_path.glob("root/**/libonnxruntime.so")
    assert stand_in.match("graft/onnxruntime/*")
    opens = "import ctypes; print(ctypes.CDLL('libonnxruntime.so.1').OrtGetApiBase() != 0)"
    assert shell('root/usr/bin/graft exec -- "$1" -c "$2"', sys.executable, opens) == "True\n"

    (pc,) = tmp_path.glob("root/usr/lib/**/graft.pc")
    shell('cc demo.c -o with_pc $(pkg-config --cflags --libs "$1")', pc)
    (tmp_path / "CMakeLists.txt").write_text(CMAKE_DEMO)
    shell('cmake . -G Ninja -DCMAKE_PREFIX_PATH="$PWD/root/usr"; ninja')
    for program in ("with_pc", "with_graft", "with_static"):
        printed = shell('LD_LIBRARY_PATH="$1" "./$2"', pc.parents[1], program)
        assert float(printed.split("cross")[1]) > 0.9
