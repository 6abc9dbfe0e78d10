"""The README's commands, run as they stand, but for those that build and install."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from command import BUILD, ROOT
from support import assert_close, run_ort

README = (ROOT / "README.md").read_text()


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", README, re.M | re.S)


def decimals(text):
    return np.array(re.findall(r"-?\d+\.\d+", text), float)


@pytest.mark.download
def test_from_a_name_to_an_answer_a_profile_and_a_compiled_file(tmp_path):
    (tmp_path / "build").symlink_to(BUILD)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

    def output_of(*words):
        environment = os.environ | {"PATH": path}
        return subprocess.check_output(words, cwd=tmp_path, env=environment, text=True)

    script = re.sub(r"^(make|pip install) .*", "", "".join(blocks("sh")), flags=re.M)
    printed = output_of("sh", "-ec", script)

    (shown,) = blocks("text")
    answers = re.findall(r"^last_hidden_state: .*\n.*", printed, re.M)
    assert len(answers) == 2
    for answer in answers:
        np.testing.assert_allclose(decimals(answer), decimals(shown), atol=1e-4)
    expected = run_ort(tmp_path / "minilm/onnx/model.onnx", dict(np.load(tmp_path / "hello.npz")))
    assert_close(np.load(tmp_path / "out/output_0.npy"), expected[0], 1e-4)
    assert "GFLOP/s" in printed
    assert "attention" in (tmp_path / "profile.html").read_text()

    (program,) = blocks("python")
    np.testing.assert_allclose(
        decimals(output_of("python", "-c", program)), expected[0][0, 0, :3], atol=1e-4
    )
