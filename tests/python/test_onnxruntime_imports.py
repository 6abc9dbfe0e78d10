"""How `import onnxruntime` comes to give the stand-in, and what can be imported through it."""

import importlib.metadata
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as real
import pytest

from command import BUILD, DEMO
from graft import onnxruntime as stand_in
from support import Const, assert_close, one_node, randn

SHIMS = BUILD / "python" / "graft" / "standin"
REPLACE = "import graft; graft.replace_onnxruntime()\n"


def python(script, *flags, cwd=None, **variables):
    command = [sys.executable, *flags, "-c", script]
    variables = os.environ | {name: str(value) for name, value in variables.items()}
    return subprocess.check_output(command, text=True, env=variables, cwd=cwd).split()


@pytest.fixture
def numpy_alone(tmp_path):
    """A folder of packages in which onnxruntime is not installed."""
    for path in Path(np.__file__).parents[1].glob("numpy*"):
        (tmp_path / path.name).symlink_to(path)
    return tmp_path


@pytest.mark.parametrize(
    "first",
    [
        "import onnxruntime",
        "import graft",
        "import graft.onnxruntime",
        "from onnxruntime.capi._pybind_state import EPFail",
        "import onnxruntime.quantization",
    ],
)
def test_the_folder_of_shims_alone_is_enough(first):
    script = f"""{first}
import importlib.metadata, onnxruntime, graft
assert onnxruntime is graft.onnxruntime
print(importlib.metadata.version("onnxruntime"), onnxruntime.get_build_info().split()[-2])
"""
    assert python(script, PYTHONPATH=SHIMS) == [stand_in.__version__, "graft"]


def test_the_packages_have_folders():
    script = """
from importlib.util import find_spec
from pathlib import Path
def capi(): return Path(find_spec("onnxruntime").submodule_search_locations[0], "capi").resolve()
before = capi()
import onnxruntime
print(before, capi(), Path(onnxruntime.__path__[0], "capi").resolve())
print(Path(find_spec("onnxruntime.capi").origin).parent.resolve())
print(find_spec("onnxruntime.training"))
"""
    shim, own = (str(parent / "onnxruntime" / "capi") for parent in (SHIMS, SHIMS.parent))
    assert python(script, PYTHONPATH=SHIMS) == [shim, own, own, own, "None"]


def test_a_version_is_on_record_with_or_without_the_real_package(numpy_alone):
    script = REPLACE + "import importlib.metadata as m; print(m.version('onnxruntime'))\n"
    assert python(script) == [importlib.metadata.version("onnxruntime")]
    script += "import onnxruntime; print(hasattr(onnxruntime, 'quantization'))"
    path = f"{BUILD / 'python'}:{numpy_alone}"
    assert python(script, "-S", PYTHONPATH=path) == [stand_in.__version__, "False"]


def test_a_session_leaves_a_mark(tmp_path):
    mark = tmp_path / "mark"
    python("import onnxruntime", PYTHONPATH=SHIMS, GRAFT_EXEC_MARK=mark)
    assert not mark.exists()
    script = f"import onnxruntime; onnxruntime.InferenceSession('{DEMO / 'shapes.onnx'}')"
    python(script, PYTHONPATH=SHIMS, GRAFT_EXEC_MARK=mark)
    assert mark.read_text()


def test_every_exception_is_there():
    from graft.onnxruntime.capi import _pybind_state as ours

    theirs = vars(real.capi.onnxruntime_pybind11_state)
    names = [name for name, value in theirs.items() if isinstance(value, type)]
    names = [name for name in names if issubclass(theirs[name], Exception)]
    assert "EPFail" in names
    assert all(issubclass(getattr(ours, name), ours.Fail) for name in names)


QUANTISE = """
import numpy as np, onnx, onnxruntime
from onnxruntime import quantization as q
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.onnx_model import OnnxModel
from onnxruntime.tools.onnx_model_utils import make_dim_param_fixed
import onnxruntime.quantization.calibrate
assert q.CalibrationMethod is onnxruntime.quantization.calibrate.CalibrationMethod

class Reader(q.CalibrationDataReader):
    feeds = iter([dict(np.load("feed.npz"))])
    def get_next(self):
        return next(self.feeds, None)

q.quant_pre_process("model.onnx", "prepared.onnx", skip_symbolic_shape=True)
q.quantize_static("prepared.onnx", "static.onnx", Reader())
q.quantize_dynamic("prepared.onnx", "dynamic.onnx")
blocks = MatMulNBitsQuantizer(onnx.load("model.onnx"), block_size=32)
blocks.process()
onnx.save(blocks.model.model, "blocks.onnx")
print(onnxruntime.InferenceSession.__module__.split(".")[0])
"""


@pytest.mark.heavy
@pytest.mark.parametrize("before", ["", "import onnxruntime.quantization\n"])
def test_the_real_tools_run_on_graft(tmp_path, before):
    model, feed = one_node("MatMul", [randn(4, 64), Const(randn(64, 8))])
    for runtime, start in ("graft", before + REPLACE), ("onnxruntime", ""):
        folder = tmp_path / runtime
        folder.mkdir()
        onnx.save(model, folder / "model.onnx")
        np.savez(folder / "feed.npz", **feed)
        assert python(start + QUANTISE, cwd=folder)[-1] == runtime
    for name in "static.onnx", "dynamic.onnx", "blocks.onnx":
        ours, theirs = (
            real.InferenceSession(tmp_path / runtime / name).run(None, feed)
            for runtime in ("graft", "onnxruntime")
        )
        assert_close(ours, theirs)
