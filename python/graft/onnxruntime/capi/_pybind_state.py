"""Another name for onnxruntime_pybind11_state."""

from graft.onnxruntime.capi.onnxruntime_pybind11_state import *  # noqa: F403
from graft.onnxruntime.capi.onnxruntime_pybind11_state import __getattr__ as __getattr__
