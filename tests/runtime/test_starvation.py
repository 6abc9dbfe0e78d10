"""Any one allocation may fail. tests/fuzz/starve.c fails each in turn, and says what it checks."""

import subprocess

import pytest

import seeds
from command import COMMAND
from small_models import MODELS


def starve(*arguments):
    program = COMMAND.parent / "tests" / "fuzz" / "starve"
    result = subprocess.run([program, *arguments], capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_making_an_env():
    starve()


@pytest.mark.parametrize("make", MODELS)
def test_open_compile_and_run(make, tmp_path):
    model, feed = make()
    (tmp_path / "model.onnx").write_bytes(seeds.with_inputs(model.SerializeToString(), feed))
    failures = starve(tmp_path / "model.graft", tmp_path / "model.onnx").split()[1]
    assert int(failures) > 30
