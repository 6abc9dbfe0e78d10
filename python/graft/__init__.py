"""graft compiles ONNX models and runs them on the CPU.

model = graft.load("model.onnx", threads=2)
(y,) = model.run({"x": x})
"""

from graft._model import Model, ValueInfo, load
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

__all__ = [
    "CancelledError",
    "Error",
    "FileError",
    "InvalidError",
    "LimitError",
    "Model",
    "ModelWarning",
    "OutOfMemoryError",
    "UnsupportedError",
    "ValueInfo",
    "__version__",
    "load",
]
