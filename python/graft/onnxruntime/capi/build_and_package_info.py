"""Which build this is. As in onnxruntime's build for the CPU, there is no `cuda_version`."""

from graft.onnxruntime import __version__ as __version__
from graft.onnxruntime import package_name as package_name
