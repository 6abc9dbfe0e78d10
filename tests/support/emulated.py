"""Runs a model in another processor's build of the command. GRAFT_EMULATED says how to start it."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path

import onnx
from onnx import numpy_helper

COMMAND = shlex.split(os.environ.get("GRAFT_EMULATED", ""))


def variants():
    """As `graft --isas` lists them there; none if nothing is emulated."""
    return COMMAND and subprocess.check_output([*COMMAND, "--isas"], text=True).split()


def run(path, feed, threads=1, **options):
    words = [*COMMAND, "run", path, "--format=pb", f"--threads={threads}"]
    for name, value in options.items():
        words.append(f"--set={name}={int(value) if isinstance(value, bool) else value}")
    with tempfile.TemporaryDirectory() as folder:
        for index, (name, value) in enumerate(feed.items()):
            onnx.save_tensor(numpy_helper.from_array(value), f"{folder}/{index}.pb")
            words.append(f"--input={name}={folder}/{index}.pb")
        subprocess.run([*words, "-o", folder], check=True, stdout=subprocess.DEVNULL)
        count = len(list(Path(folder).glob("output_*")))
        tensors = (onnx.load_tensor(f"{folder}/output_{i}.pb") for i in range(count))
        return [numpy_helper.to_array(tensor).copy() for tensor in tensors]
