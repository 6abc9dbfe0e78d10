"""Where onnxruntime defines its Python classes."""

from graft.onnxruntime._devices import get_ort_device_type as get_ort_device_type
from graft.onnxruntime._session import Session as Session
from graft.onnxruntime.capi.onnxruntime_pybind11_state import *  # noqa: F403
