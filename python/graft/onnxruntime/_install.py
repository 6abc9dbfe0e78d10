"""Puts the stand-in where `import onnxruntime` finds it, with the real package's tools inside."""

import functools
import importlib
import importlib.machinery
import importlib.util
import os
import sys
from types import ModuleType

from graft.errors import UnsupportedError

_PACKAGE = "graft.onnxruntime"
_EXTENSION = "onnxruntime_pybind11_state"
_CAPI = (_EXTENSION, "_pybind_state", "onnxruntime_inference_collection", "build_and_package_info")
_TOOLS = ("backend", "datasets", "quantization", "tools", "transformers")
_SHIMS = os.path.join(os.path.dirname(os.path.dirname(__file__)), "standin")

_displaced: dict[str, ModuleType] = {}  # the real modules that had been imported


def _real_folder() -> str | None:
    folders = (os.path.abspath(os.path.join(entry, "onnxruntime")) for entry in sys.path)
    return next((f for f in folders if os.path.isdir(os.path.join(f, "quantization"))), None)


def _import_capi() -> list[ModuleType]:
    names = ["capi", *(f"capi.{name}" for name in _CAPI)]
    return [importlib.import_module(f"{_PACKAGE}.{name}") for name in names]


def replace_onnxruntime() -> None:
    """Makes later imports of `onnxruntime` give the stand-in, whether or not it is installed."""
    package = sys.modules[_PACKAGE]
    if sys.modules.get("onnxruntime") is package:
        return
    for name in [name for name in sys.modules if name.startswith("onnxruntime.")]:
        _displaced[name] = sys.modules.pop(name)
    for module in package, *_import_capi():
        sys.modules[module.__name__.removeprefix("graft.")] = module
    if real := _real_folder():
        package.__path__.append(real)
    if _SHIMS not in sys.path:
        sys.path.append(_SHIMS)  # for importlib.metadata, and last, so a real record comes first


def import_part(name: str) -> ModuleType:
    """A subpackage, on first use. A tool goes by its usual name, by which it imports itself."""
    if name == "capi":
        return _import_capi()[0]
    if name in _TOOLS and len(sys.modules[_PACKAGE].__path__) > 1:
        return importlib.import_module(f"onnxruntime.{name}")
    raise AttributeError(f"graft's stand-in for onnxruntime has no '{name}'")


@functools.cache
def real_extension() -> ModuleType:
    """The real package's native module, for the routines in it that quantise a weight."""
    if imported := _displaced.get(f"onnxruntime.capi.{_EXTENSION}"):
        return imported  # it cannot be loaded twice
    real = _real_folder()
    spec = real and importlib.machinery.PathFinder.find_spec(_EXTENSION, [f"{real}/capi"])
    if not spec or not spec.loader:
        raise UnsupportedError("quantising weights in blocks needs the onnxruntime package")
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
