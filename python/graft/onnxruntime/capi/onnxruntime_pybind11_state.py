"""Clients reach in here for the exceptions to catch, and for types to annotate with."""

from collections.abc import Callable
from typing import Any

from graft import errors
from graft.onnxruntime import *  # noqa: F403
from graft.onnxruntime import SessionOptions, _install

Fail = RuntimeException = errors.Error
InvalidArgument = InvalidGraph = InvalidProtobuf = errors.InvalidError
NoSuchFile = errors.FileError
NotImplemented = errors.UnsupportedError
ModelLoadCanceled = errors.CancelledError


class EPFail(errors.Error):
    """Never raised: there is no provider that could fail and leave the work to another."""


DeviceReset = EngineError = ModelLoaded = ModelRequiresCompilation = NoModel = NotFound = EPFail

get_default_session_options = SessionOptions


def __getattr__(name: str) -> Callable[..., Any]:
    """onnxruntime.quantization's native helpers, which load the real module only when called."""
    if not name.startswith("quantize_"):
        raise AttributeError(f"graft's stand-in for onnxruntime.capi has no '{name}'")
    return lambda *arguments: getattr(_install.real_extension(), name)(*arguments)
