"""Providers, devices and allocators. graft has one of each: the CPU's."""

import enum
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from graft.onnxruntime._errors import UsageError

PROVIDER = "CPUExecutionProvider"

Providers = Sequence[str | tuple[str, Mapping[str, Any]]]


class OrtAllocatorType(enum.IntEnum):
    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


class OrtMemType(enum.IntEnum):
    CPU_INPUT = -2
    CPU_OUTPUT = -1
    CPU = -1
    DEFAULT = 0


class OrtDeviceMemoryType(enum.IntEnum):
    DEFAULT = 0
    HOST_ACCESSIBLE = 5


class OrtMemoryInfoDeviceType(enum.IntEnum):
    CPU = 0
    GPU = 1
    FPGA = 2
    NPU = 3


class OrtHardwareDeviceType(enum.IntEnum):
    CPU = 0
    GPU = 1
    NPU = 2


class OrtExecutionProviderDevicePolicy(enum.IntEnum):
    DEFAULT = 0
    PREFER_CPU = 1
    PREFER_NPU = 2
    PREFER_GPU = 3
    MAX_PERFORMANCE = 4
    MAX_EFFICIENCY = 5
    MIN_OVERALL_POWER = 6


class OrtDevice:
    """Serves as the public class of this name and as that of `capi`, which it wraps there."""

    def __init__(self, device_type: "int | OrtDevice", memory: int = 0, *ids: int) -> None:
        if isinstance(device_type, OrtDevice):
            ids = (device_type.device_id(),)
            device_type = device_type.device_type()
        self._type: int = device_type
        self._id: int = ids[-1] if ids else 0  # a vendor's may come first

    @staticmethod
    def make(ort_device_name: str, device_id: int, vendor_id: int = -1) -> "OrtDevice":
        return OrtDevice(get_ort_device_type(ort_device_name), 0, device_id)

    @staticmethod
    def cpu() -> int:
        return OrtMemoryInfoDeviceType.CPU.value

    @staticmethod
    def gpu() -> int:
        return OrtMemoryInfoDeviceType.GPU.value

    @staticmethod
    def npu() -> int:
        return OrtMemoryInfoDeviceType.NPU.value

    cuda = dml = webgpu = gpu
    cann = npu

    @staticmethod
    def default_memory() -> int:
        return OrtDeviceMemoryType.DEFAULT.value

    def device_type(self) -> int:
        return self._type

    def device_id(self) -> int:
        return self._id

    def device_vendor_id(self) -> int:
        return 0

    def device_mem_type(self) -> int:
        return self.default_memory()

    def _get_c_device(self) -> "OrtDevice":
        return self


def get_ort_device_type(device_type: str) -> int:
    if device_type not in ("cpu", "gpu", "cuda", "dml", "webgpu", "npu", "cann"):
        raise UsageError(f"there is no type of device '{device_type}'")
    return int(getattr(OrtDevice, device_type)())


def require_cpu(device: str | OrtDevice) -> None:
    on_cpu = device.lower() == "cpu" if isinstance(device, str) else not device.device_type()
    if not on_cpu:
        raise UsageError("graft has no memory on any device but 'cpu'")


@dataclass(frozen=True)
class OrtMemoryInfo:
    name: str = "Cpu"
    allocator_type: OrtAllocatorType = OrtAllocatorType.ORT_DEVICE_ALLOCATOR
    device_id: int = 0
    mem_type: OrtMemType = OrtMemType.DEFAULT
    device_mem_type: OrtDeviceMemoryType = OrtDeviceMemoryType.DEFAULT
    device_vendor_id: int = 0


class OrtArenaCfg:
    """Accepted, and not read: a plan knows how much memory it needs."""

    def __init__(self, *settings: Any) -> None:
        pass


@dataclass(eq=False)
class OrtHardwareDevice:
    type: OrtHardwareDeviceType = OrtHardwareDeviceType.CPU
    vendor: str = ""
    vendor_id: int = 0
    device_id: int = 0
    metadata: dict[str, str] = field(default_factory=dict)


@dataclass(eq=False)
class OrtEpDevice:
    ep_name: str = PROVIDER
    ep_vendor: str = "graft"
    ep_metadata: dict[str, str] = field(default_factory=dict)
    ep_options: dict[str, str] = field(default_factory=dict)
    device: OrtHardwareDevice = field(default_factory=OrtHardwareDevice)

    def memory_info(self, memory_type: OrtDeviceMemoryType) -> OrtMemoryInfo:
        return OrtMemoryInfo()


def get_ep_devices() -> list[OrtEpDevice]:
    return [OrtEpDevice()]


def get_available_providers() -> list[str]:
    return [PROVIDER]


get_all_providers = get_available_providers


def get_device() -> str:
    return "CPU"


def warn_of_other_providers(providers: Providers | None) -> None:
    for provider in providers or ():
        name = provider if isinstance(provider, str) else provider[0]
        if name != PROVIDER:
            warnings.warn(f"graft has no {name}, and runs the model on the CPU", stacklevel=3)


def register_execution_provider_library(registration_name: str, library_path: str) -> None:
    warn_of_other_providers([registration_name])


def unregister_execution_provider_library(registration_name: str) -> None:
    """None was loaded."""


def create_and_register_allocator(*description: Any) -> None:
    """Each run under way has an arena of its own, so there is none to share."""


create_and_register_allocator_v2 = create_and_register_allocator
