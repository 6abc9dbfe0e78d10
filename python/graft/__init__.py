"""graft compiles ONNX models and runs them on the CPU.

model = graft.load("model.onnx", threads=2)
(y,) = model.run({"x": x})
"""

from pathlib import Path

from graft._model import Flag, Model, ValueInfo, compile, load
from graft._native import version as __version__
from graft.errors import (
    CancelledError,
    Error,
    FileError,
    InvalidError,
    LimitError,
    ModelWarning,
    OutOfMemoryError,
    UnsupportedError,
)
from graft.onnxruntime import replace_onnxruntime

__all__ = [
    "CancelledError",
    "Error",
    "FileError",
    "Flag",
    "InvalidError",
    "LimitError",
    "Model",
    "ModelWarning",
    "OutOfMemoryError",
    "UnsupportedError",
    "ValueInfo",
    "__version__",
    "compile",
    "get_include",
    "load",
    "replace_onnxruntime",
]


def get_include() -> str:
    """The folder to give the compiler with -I when it builds a plugin."""
    return str(Path(__file__).with_name("include"))
