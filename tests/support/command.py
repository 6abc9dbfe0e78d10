"""Running the graft command. GRAFT_COMMAND names another build of it, such as a sanitized one."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GRAFT_BUILD", ROOT / "build")).resolve()
COMMAND = Path(os.environ.get("GRAFT_COMMAND", BUILD / "graft")).resolve()
DEMO = ROOT / "examples" / "demo"


def call(*arguments, status=0, **options):
    """Runs the command, and checks its exit status unless `status` is None."""
    result = subprocess.run(
        [COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=600,
        **options,
    )
    assert status in (None, result.returncode), result.stdout + result.stderr
    return result


def call_json(*arguments, status=0):
    return json.loads(call(*arguments, "--json", status=status).stdout)


def fault(*arguments):
    """The one-line message of a command that must end with the exit status 1."""
    lines = call(*arguments, status=1).stderr.splitlines()
    (message,) = (line for line in lines if not line.startswith("graft: note: "))
    return message


def save(folder, model):
    """Writes a ModelProto as model.onnx in a folder, which need not exist."""
    folder.mkdir(exist_ok=True)
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"
