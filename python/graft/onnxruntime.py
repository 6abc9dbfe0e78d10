"""The part of onnxruntime's interface that its clients use, on graft. docs/python.md lists it."""

import enum
import os
import sys
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from graft import errors
from graft._model import Model, Source, ValueInfo

__version__ = "1.24.0"  # clients compare it with onnxruntime's releases, so it is not graft's
__path__: list[str] = []  # a package, so that importing a part that it lacks says so

_PROVIDER = "CPUExecutionProvider"
_DATA_FOLDER = "session.model_external_initializers_file_folder_path"
_WARNING_SEVERITY = 2
_default_severity = _WARNING_SEVERITY

Providers = Sequence[str | tuple[str, Mapping[str, Any]]]


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


@dataclass
class SessionOptions:
    """graft reads the first two. The others tune machinery that it does not have."""

    intra_op_num_threads: int = 0
    log_severity_level: int = -1
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    use_deterministic_compute: bool = False
    log_verbosity_level: int = 0
    logid: str = ""
    optimized_model_filepath: str = ""
    _entries: dict[str, str] = field(default_factory=dict, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self._entries[key]


@dataclass
class RunOptions:
    """Accepted, and not read."""

    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    custom_metadata_map: dict[str, str]


def _node_args(infos: Sequence[ValueInfo]) -> list[NodeArg]:
    return [NodeArg(info.name, info.type, list(info.shape or [])) for info in infos]


def _shows_warnings(options: SessionOptions) -> bool:
    severity = options.log_severity_level
    return (_default_severity if severity < 0 else severity) <= _WARNING_SEVERITY


class InferenceSession:
    """A graft model with onnxruntime's methods. It also pickles, and survives fork."""

    def __init__(
        self,
        path_or_bytes: Source,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **provider_settings: Any,
    ) -> None:
        self._sess_options = options = sess_options or SessionOptions()
        self._model_path = (
            os.fspath(path_or_bytes) if isinstance(path_or_bytes, str | os.PathLike) else None
        )
        self._model_bytes = path_or_bytes if isinstance(path_or_bytes, bytes) else None
        self.set_providers(providers)
        with warnings.catch_warnings():
            if not _shows_warnings(options):
                warnings.simplefilter("ignore", errors.ModelWarning)
            self._model = Model(
                path_or_bytes,
                threads=max(options.intra_op_num_threads, 0),
                data_folder=options._entries.get(_DATA_FOLDER),
            )

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        return self._model.run(input_feed, output_names or None)

    def get_inputs(self) -> list[NodeArg]:
        return _node_args(self._model.inputs)

    def get_outputs(self) -> list[NodeArg]:
        return _node_args(self._model.outputs)

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(dict(self._model.metadata))

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return [_PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {_PROVIDER: {}}

    def set_providers(
        self,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        for provider in providers or ():
            name = provider if isinstance(provider, str) else provider[0]
            if name != _PROVIDER:
                warnings.warn(f"graft has no {name}, and runs the model on the CPU", stacklevel=2)

    def disable_fallback(self) -> None:
        """There is no other provider to fall back on."""

    enable_fallback = disable_fallback


def get_available_providers() -> list[str]:
    return [_PROVIDER]


get_all_providers = get_available_providers


def get_device() -> str:
    return "CPU"


def set_default_logger_severity(severity: int) -> None:
    """Above 2, sessions keep quiet about the models that they load."""
    global _default_severity
    _default_severity = severity


def set_default_logger_verbosity(verbosity: int) -> None:
    """graft keeps no log."""


def disable_telemetry_events() -> None:
    """graft has no telemetry."""


def _add_module(name: str, members: Mapping[str, Any]) -> None:
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(members, __path__=[])
    parent, _, child = name.rpartition(".")
    setattr(sys.modules[parent], child, module)


def replace_onnxruntime() -> None:
    """Makes later imports of `onnxruntime` give this module, whether or not it is installed."""
    for name in [name for name in sys.modules if name.startswith("onnxruntime.")]:
        del sys.modules[name]
    sys.modules["onnxruntime"] = sys.modules[__name__]

    # Clients reach into these for the exceptions to catch, and for types to annotate with.
    members = {name: value for name, value in globals().items() if not name.startswith("_")}
    members |= dict.fromkeys(["Fail", "RuntimeException"], errors.Error)
    members |= dict.fromkeys(
        ["InvalidArgument", "InvalidGraph", "InvalidProtobuf"], errors.InvalidError
    )
    members |= {"NoSuchFile": errors.FileError, "NotImplemented": errors.UnsupportedError}
    _add_module("onnxruntime.capi", {})
    for part in ("_pybind_state", "onnxruntime_pybind11_state", "onnxruntime_inference_collection"):
        _add_module(f"onnxruntime.capi.{part}", members)
