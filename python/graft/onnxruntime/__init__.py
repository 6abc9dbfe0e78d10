"""onnxruntime's Python interface, on graft. docs/python.md says where the two differ."""

from types import ModuleType

from graft.onnxruntime import _install
from graft.onnxruntime._binding import IOBinding
from graft.onnxruntime._devices import (
    OrtAllocatorType,
    OrtArenaCfg,
    OrtDevice,
    OrtDeviceMemoryType,
    OrtEpDevice,
    OrtExecutionProviderDevicePolicy,
    OrtHardwareDevice,
    OrtHardwareDeviceType,
    OrtMemoryInfo,
    OrtMemoryInfoDeviceType,
    OrtMemType,
    Providers,
    create_and_register_allocator,
    create_and_register_allocator_v2,
    get_all_providers,
    get_available_providers,
    get_device,
    get_ep_devices,
    register_execution_provider_library,
    unregister_execution_provider_library,
)
from graft.onnxruntime._errors import AdapterFormat, LoraAdapter, ModelCompiler, SparseTensor
from graft.onnxruntime._install import replace_onnxruntime
from graft.onnxruntime._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from graft.onnxruntime._ort_value import OrtValue, copy_tensors
from graft.onnxruntime._process import (
    disable_telemetry_events,
    enable_telemetry_events,
    get_build_info,
    get_version_string,
    has_collective_ops,
    preload_dlls,
    print_debug_info,
    set_default_logger_callback,
    set_default_logger_severity,
    set_default_logger_verbosity,
    set_global_thread_pool_sizes,
    set_seed,
)
from graft.onnxruntime._session import InferenceSession, ModelMetadata, NodeArg

__version__ = version = get_version_string()
package_name = "onnxruntime"
cuda_version = ""
SessionIOBinding = IOBinding


def __getattr__(name: str) -> ModuleType:
    return _install.import_part(name)
