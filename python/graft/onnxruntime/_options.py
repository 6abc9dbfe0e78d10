"""SessionOptions and RunOptions. They only record: _loading.py and _session.py act on them."""

import enum
import functools
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from graft._model import Flag
from graft.onnxruntime._devices import OrtEpDevice
from graft.onnxruntime._errors import MissingEntryError, UsageError
from graft.onnxruntime._ort_value import OrtValue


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


class _Options:
    _entries: dict[str, str]

    def __setattr__(self, name: str, value: Any) -> None:
        kind = type(self)  # a client's subclass may have attributes of its own
        if kind.__module__ == __name__ and not hasattr(kind, name) and not name.startswith("_"):
            warnings.warn(f"{kind.__name__} has no option '{name}'", stacklevel=2)
        super().__setattr__(name, value)

    def _entry(self, key: str) -> str:
        if key not in self._entries:
            raise MissingEntryError(f"{type(self).__name__} has no configuration entry {key}")
        return self._entries[key]


@dataclass
class SessionOptions(_Options):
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
    profile_file_prefix: str = "onnxruntime_profile_"
    use_per_session_threads: bool = True
    _dims_by_name: dict[str, int] = field(default_factory=dict, repr=False)
    _dims_by_denotation: dict[str, int] = field(default_factory=dict, repr=False)
    _initializers: dict[str, OrtValue] = field(default_factory=dict, repr=False)
    _files: dict[str, memoryview] = field(default_factory=dict, repr=False)
    _libraries: list[str] = field(default_factory=list, repr=False)
    _providers: list[str] = field(default_factory=list, repr=False)
    _cancelled: bool = field(default=False, repr=False)

    def __hash__(self) -> int:
        """Options compare by their values, which may change."""
        return hash(SessionOptions)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self._entry(key)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._dims_by_name[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        self._dims_by_denotation[denotation.lower()] = size

    def add_initializer(self, name: str, value: OrtValue) -> None:
        self._initializers[name] = value

    def add_external_initializers(self, names: Sequence[str], values: Sequence[OrtValue]) -> None:
        if len(names) != len(values):
            raise UsageError(f"{len(names)} names were given for {len(values)} initializers")
        self._initializers.update(zip(names, values, strict=True))

    def add_external_initializers_from_files_in_memory(
        self, names: Sequence[str], buffers: Sequence[Any], lengths: Sequence[int]
    ) -> None:
        for name, buffer, length in zip(names, buffers, lengths, strict=True):
            self._files[name] = memoryview(buffer).cast("B")[:length]

    def register_custom_ops_library(self, path: str) -> None:
        self._libraries.append(path)

    def add_provider(self, provider_name: str, provider_options: Mapping[str, str]) -> None:
        self._providers.append(provider_name)

    def add_provider_for_devices(
        self, devices: Sequence[OrtEpDevice], provider_options: Mapping[str, str]
    ) -> None:
        self._providers += [device.ep_name for device in devices]

    def has_providers(self) -> bool:
        return bool(self._providers)

    def set_provider_selection_policy(self, policy: Any) -> None:
        """Any policy has only the CPU to choose."""

    set_provider_selection_policy_delegate = set_provider_selection_policy

    def set_load_cancellation_flag(self, value: bool) -> None:
        self._cancelled = value


@dataclass
class RunOptions(_Options):
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    only_execute_path_to_fetches: bool = False
    terminate: bool = False
    _entries: dict[str, str] = field(default_factory=dict, repr=False)

    def __hash__(self) -> int:
        return hash(RunOptions)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "terminate":
            self._stop.is_set = bool(value)

    @functools.cached_property
    def _stop(self) -> Flag:
        """What the runs under way watch. A copy of the options has its own."""
        return Flag()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_stop"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.terminate = self.terminate

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return self._entry(key)
