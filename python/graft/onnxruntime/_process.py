"""The functions that concern the whole process, and the settings that they leave for sessions."""

import platform
from collections.abc import Callable
from dataclasses import dataclass

from graft import _native

WARNING_SEVERITY = 2


@dataclass
class Defaults:
    severity: int = WARNING_SEVERITY
    seed: int | None = None
    threads: int = 0


defaults = Defaults()


def get_version_string() -> str:
    """The release of onnxruntime that the stand-in follows, since clients compare it with those."""
    return "1.32.0"


def get_build_info() -> str:
    return f"ORT Build Info: graft {_native.version}"


def print_debug_info() -> None:
    print(f"graft {_native.version} in place of onnxruntime {get_version_string()}")
    print(f"platform: {platform.platform()}")


def has_collective_ops() -> bool:
    return False


def set_default_logger_severity(severity: int) -> None:
    """Above 2, sessions keep quiet about the models that they load."""
    defaults.severity = severity


def set_seed(seed: int) -> None:
    """Seeds the random operators of later sessions."""
    defaults.seed = seed % 2**63


def set_global_thread_pool_sizes(
    intra_op_num_threads: int = 0, inter_op_num_threads: int = 0
) -> None:
    """For later sessions that turn off `use_per_session_threads`."""
    defaults.threads = intra_op_num_threads


def set_default_logger_verbosity(verbosity: int) -> None:
    """graft keeps no log."""


def set_default_logger_callback(callback: Callable[..., None] | None, severity: int = 2) -> None:
    """graft keeps no log: what it has to say are Python warnings."""


def disable_telemetry_events() -> None:
    """graft has no telemetry."""


enable_telemetry_events = disable_telemetry_events


def preload_dlls(
    cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: str | None = None
) -> None:
    """graft needs none of these libraries."""
