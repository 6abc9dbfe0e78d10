"""OrtValue, which here wraps what graft's own API takes and gives: mostly a numpy array."""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from graft import _values
from graft.onnxruntime._devices import OrtDevice, OrtMemoryInfo, require_cpu
from graft.onnxruntime._errors import UsageError

ElementType = int | DTypeLike  # ONNX's code, or a numpy type
_DLPACK_CPU = (1, 0)


def _dtype(element_type: ElementType) -> np.dtype[Any]:
    """Of the types whose memory both runtimes lay out alike."""
    if isinstance(element_type, int):
        code = element_type
    else:
        dtype = np.dtype(element_type)
        if dtype.isbuiltin == 1 and dtype.kind in "biufc":
            return dtype
        code = _values.BY_NUMPY_NAME.get(dtype.name, _values.STRING)
    if not 0 < code < len(_values.ELEMENT_TYPES) or code == _values.STRING:
        raise UsageError(f"{element_type} is not a numeric element type")
    element = _values.ELEMENT_TYPES[code]
    if 0 < element.narrow_bits < 8:
        raise UsageError(f"graft does not take packed {element.onnx_name}; give an ml_dtypes array")
    return _values.numpy_dtype(code)


def view_memory(address: int, element_type: ElementType, shape: Sequence[int]) -> NDArray[Any]:
    """An array over memory that the caller owns."""
    dtype, shape = _dtype(element_type), tuple(shape)
    if 0 in shape:
        return np.empty(shape, dtype)
    if not address:
        raise UsageError("the buffer's address is 0")
    interface = {"version": 3, "data": (address, False), "shape": shape, "typestr": dtype.str}
    if dtype.isbuiltin == 1:
        return np.asarray(SimpleNamespace(__array_interface__=interface))
    interface["typestr"] = f"=u{dtype.itemsize}"
    return np.asarray(SimpleNamespace(__array_interface__=interface)).view(dtype)


def _code(array: NDArray[Any]) -> int:
    return _values.BY_NUMPY_NAME.get(array.dtype.name, _values.STRING)


class _Capsule:
    """A bare DLPack capsule, as numpy wants to be handed one."""

    def __init__(self, capsule: object) -> None:
        self._capsule = capsule

    def __dlpack__(self, **preferences: Any) -> Any:
        return self._capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CPU


class OrtValue:
    """Serves as the public class of this name and as that of `capi`, which it wraps there."""

    def __init__(self, ortvalue: Any, numpy_obj: Any = None, *, onnx_type: str = "") -> None:
        self._value: Any = ortvalue._value if isinstance(ortvalue, OrtValue) else ortvalue
        self._onnx_type = onnx_type  # which a sequence or a map does not tell by itself

    @classmethod
    def ortvalue_from_numpy(
        cls,
        numpy_obj: NDArray[Any],
        device_type: str | OrtDevice = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> "OrtValue":
        require_cpu(device_type)
        return cls(np.asarray(numpy_obj, order="C"))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(
        cls, data: NDArray[Any], onnx_element_type: int
    ) -> "OrtValue":
        dtype = _dtype(onnx_element_type)
        if dtype.itemsize != data.itemsize:
            raise UsageError(f"an array of {data.dtype} cannot hold elements of {dtype}")
        return cls(np.asarray(data, order="C").view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: ElementType,
        device_type: str | OrtDevice = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
        memory_info: OrtMemoryInfo | None = None,
    ) -> "OrtValue":
        require_cpu(memory_info.name if memory_info else device_type)
        return cls(np.zeros(shape, _dtype(element_type)))

    @classmethod
    def from_dlpack(cls, data: Any, is_bool_tensor: bool = False) -> "OrtValue":
        array = np.from_dlpack(data if hasattr(data, "__dlpack__") else _Capsule(data))
        if not array.flags.c_contiguous:
            raise UsageError("only a contiguous tensor can be shared")
        return cls(array.view(bool) if is_bool_tensor else array)

    def numpy(self) -> NDArray[Any]:
        if not isinstance(self._value, np.ndarray):
            raise UsageError("the OrtValue holds no tensor")
        return self._value

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **preferences: Any) -> Any:
        return self.numpy().__dlpack__(**preferences)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CPU

    to_dlpack = __dlpack__

    def update_inplace(self, data: "NDArray[Any] | OrtValue") -> None:
        target, source = self.numpy(), np.asarray(data)
        if (source.size, source.dtype) != (target.size, target.dtype):
            raise UsageError(
                f"{source.dtype}{list(source.shape)} does not fit {target.dtype}{self.shape()}"
            )
        target[...] = source.reshape(target.shape)

    def data_ptr(self) -> int:
        return self.numpy().ctypes.data if self.numpy().size else 0

    def device_name(self) -> str:
        return "cpu"

    def shape(self) -> list[int]:
        return list(self.numpy().shape)

    def element_type(self) -> int:
        return _code(self.numpy())

    def data_type(self) -> str:
        if not self.is_tensor():
            return self._onnx_type
        return f"tensor({_values.ELEMENT_TYPES[self.element_type()].onnx_name})"

    def tensor_size_in_bytes(self) -> int:
        return self.numpy().nbytes

    def has_value(self) -> bool:
        return self._value is not None

    def is_tensor(self) -> bool:
        return isinstance(self._value, np.ndarray)

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        items = self._value
        return isinstance(items, list) and not any(isinstance(item, Mapping) for item in items)

    def _get_c_value(self) -> "OrtValue":
        return self

    _ortvalue = property(_get_c_value)


def copy_tensors(src: Sequence[OrtValue], dst: Sequence[OrtValue], stream: None = None) -> None:
    for source, target in zip(src, dst, strict=True):
        target.update_inplace(source)
