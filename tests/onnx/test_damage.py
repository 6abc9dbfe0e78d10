"""A truncated or corrupted model gives a result, or the exit status 1 and a message: within ten
seconds, and two gigabytes of address space."""

import os
import random
import subprocess
from collections import Counter

import numpy as np
import pytest

from command import COMMAND, DEMO, call, save
from small_models import MODELS

TRIES = int(os.environ.get("GRAFT_DAMAGED", "240"))  # for each file


def damage(content, rng):
    if rng.random() < 0.15:
        return content[: rng.randrange(len(content))]
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        at = rng.randrange(len(content))
        content[at] ^= rng.choice([1 << rng.randrange(8), rng.randrange(1, 256)])
    return content


def survive(path, *arguments):
    """Runs damaged copies of a model, and counts them by their exit status."""
    content, rng, statuses = path.read_bytes(), random.Random(1), Counter()
    command = ["prlimit", f"--as={2 << 30}", COMMAND, "run", path, "--threads", "2", *arguments]
    command += ["--timeout", "1"]  # one bit turns a Loop's three trips into billions
    for _ in range(TRIES):
        path.write_bytes(damage(content, rng))
        result = subprocess.run(command, capture_output=True, timeout=10)
        said = result.stdout if result.returncode == 0 else result.stderr.removeprefix(b"graft: ")
        assert result.returncode in (0, 1) and said.strip(), f"{path}: {result}"
        statuses[result.returncode] += 1
    return statuses


def save_with_inputs(folder, make):
    model, feed = make()
    np.savez(folder / "inputs.npz", **feed)
    arguments = save(folder, model), "-i", folder / "inputs.npz"
    call("run", *arguments)
    return arguments


@pytest.mark.parametrize("make", MODELS)
def test_onnx_models(make, tmp_path):
    assert set(survive(*save_with_inputs(tmp_path, make))) == {0, 1}


@pytest.mark.parametrize("make", MODELS[:3])
def test_compiled_models(make, tmp_path):
    source, *inputs = save_with_inputs(tmp_path, make)
    call("compile", source, "-o", tmp_path / "model.graft")
    assert survive(tmp_path / "model.graft", *inputs)[1] > 0


def test_the_demo(tmp_path):
    (tmp_path / "demo.onnx").write_bytes((DEMO / "shapes.onnx").read_bytes())
    assert set(survive(tmp_path / "demo.onnx", "-i", DEMO / "triangle.npy")) == {0, 1}
