"""Libraries that call ONNX Runtime, each with a job to do, unmodified, on either runtime.

A client sets itself up and gives the job, whose result is a dict of arrays.
"""

import os
import pickle
import subprocess
import sys
from pathlib import Path
from typing import Any, Self

from bench.clients import native, python
from bench.clients.jobs import Result
from bench.models import ROOT

CLIENTS = {client.__name__: client for client in python.CLIENTS + native.CLIENTS}

_BUILD = Path(os.environ.get("GRAFT_BUILD", ROOT / "build"))
# No client reports its use, installs anything, or keeps settings in the user's home.
_SETTINGS = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "YOLO_OFFLINE": "1",
    "YOLO_AUTOINSTALL": "0",
    "YOLO_CONFIG_DIR": str(_BUILD),
}


class Client:
    """A client in a process of its own, on "onnxruntime" or, under `graft exec`, on "graft"."""

    def __init__(self, client: str, runtime: str) -> None:
        prefix = [str(_BUILD / "graft"), "exec", "--"] if runtime == "graft" else []
        self._process = subprocess.Popen(
            [*prefix, sys.executable, "-m", __name__, client, runtime],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=ROOT,
            env=os.environ | _SETTINGS,
        )
        self.settle()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self._process.communicate()
        if self._process.returncode:
            raise subprocess.CalledProcessError(self._process.returncode, self._process.args)

    def _ask(self, request: bytes) -> Any:
        assert self._process.stdin and self._process.stdout
        os.write(self._process.stdin.fileno(), request + b"\n")
        return pickle.load(self._process.stdout)

    def work(self) -> Result:
        return dict(self._ask(b"work"))

    def settle(self) -> None:
        self._ask(b"settle")
