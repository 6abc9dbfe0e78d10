"""The values that the extension does not handle alone: all but dense arrays of numpy's own types.

They cross to C and back as (element type, shape, payload). The payload is the numbers, a list of
strings, or a list of a container's items.
"""

import importlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graft.errors import InvalidError, UnsupportedError

Encoded = tuple[int, tuple[int, ...], Any]

STRING, SEQUENCE, OPTIONAL, MAP = 8, 48, 49, 50
MAX_RANK = 12


class ElementType(NamedTuple):
    onnx_name: str
    numpy_name: str
    narrow_bits: int = 0  # for the types that ml_dtypes adds to numpy


# Indexed by graft_dtype.
ELEMENT_TYPES = (
    ElementType("undefined", ""),
    ElementType("float", "float32"),
    ElementType("uint8", "uint8"),
    ElementType("int8", "int8"),
    ElementType("uint16", "uint16"),
    ElementType("int16", "int16"),
    ElementType("int32", "int32"),
    ElementType("int64", "int64"),
    ElementType("string", ""),
    ElementType("bool", "bool"),
    ElementType("float16", "float16"),
    ElementType("double", "float64"),
    ElementType("uint32", "uint32"),
    ElementType("uint64", "uint64"),
    ElementType("complex64", "complex64"),
    ElementType("complex128", "complex128"),
    ElementType("bfloat16", "bfloat16", 16),
    ElementType("float8e4m3fn", "float8_e4m3fn", 8),
    ElementType("float8e4m3fnuz", "float8_e4m3fnuz", 8),
    ElementType("float8e5m2", "float8_e5m2", 8),
    ElementType("float8e5m2fnuz", "float8_e5m2fnuz", 8),
    ElementType("uint4", "uint4", 4),
    ElementType("int4", "int4", 4),
    ElementType("float4e2m1", "float4_e2m1fn", 4),
    ElementType("float8e8m0", "float8_e8m0fnu", 8),
    ElementType("uint2", "uint2", 2),
    ElementType("int2", "int2", 2),
    ElementType("float6e2m3", "float6_e2m3fn", 6),
    ElementType("float6e3m2", "float6_e3m2fn", 6),
)
PLAIN_DTYPES = tuple(
    np.dtype(t.numpy_name) if t.numpy_name and not t.narrow_bits else None for t in ELEMENT_TYPES
)
_BY_ONNX_NAME = {t.onnx_name: code for code, t in enumerate(ELEMENT_TYPES)}
BY_NUMPY_NAME = {t.numpy_name: code for code, t in enumerate(ELEMENT_TYPES)}


def numpy_dtype(code: int) -> np.dtype[Any]:
    element = ELEMENT_TYPES[code]
    if element.narrow_bits:
        try:
            importlib.import_module("ml_dtypes")  # teaches numpy the names
        except ImportError:
            message = f"numpy has no {element.onnx_name}: install the ml_dtypes package"
            raise UnsupportedError(message) from None
    return np.dtype(element.numpy_name or object)


def _low_bits(data: NDArray[Any], code: int) -> NDArray[Any]:
    """Clears the unused bits of the types that fill less than their byte."""
    bits = ELEMENT_TYPES[code].narrow_bits
    if not 0 < bits < 8:
        return data
    return np.asarray(data.view(np.uint8) & np.uint8((1 << bits) - 1)).view(data.dtype)


def _utf8(text: object) -> bytes:
    if isinstance(text, bytes):
        return text
    if isinstance(text, str):
        return text.encode(errors="surrogateescape")
    raise TypeError(f"expected str or bytes elements, got {type(text).__name__}")


def _texts(items: list[Any]) -> list[Any]:
    """Strings that C can view: all valid str, or all bytes."""
    try:
        "".join(items).encode()
    except (TypeError, UnicodeError):
        return [_utf8(text) for text in items]
    return items


def _encode_tensor(value: Any, element_name: str) -> Encoded:
    if value is None:
        raise TypeError("expected a tensor, got None")
    declared = _BY_ONNX_NAME.get(element_name)
    if declared and type(value) is np.ndarray and value.dtype is PLAIN_DTYPES[declared]:
        flags = value.flags
        if flags.c_contiguous and flags.aligned and value.ndim <= MAX_RANK:
            return declared, value.shape, value
    # Lists and Python numbers take the declared type; an array is never converted silently.
    adopts_type = declared and not hasattr(value, "__array__")
    array = np.asarray(value, numpy_dtype(declared) if declared and adopts_type else None)
    if array.ndim > MAX_RANK:
        raise ValueError(f"rank {array.ndim} is more than {MAX_RANK}")
    if array.dtype.kind in "OSTU":
        return STRING, array.shape, _texts(array.ravel().tolist())
    code = BY_NUMPY_NAME.get(array.dtype.name)
    if not code:
        raise TypeError(f"ONNX has no element type {array.dtype}")
    in_place = array.flags.c_contiguous and array.dtype.isnative
    if not in_place or array.ctypes.data % array.itemsize:
        array = array.astype(numpy_dtype(code), order="C")
    return code, array.shape, _low_bits(array, code)


def _container(code: int, items: list[Encoded]) -> Encoded:
    return code, (len(items),), items


def _encode(value: Any, onnx_type: str) -> Encoded:
    kind, _, inner = onnx_type.removesuffix(")").partition("(")
    if kind == "optional":
        return _container(OPTIONAL, [] if value is None else [_encode(value, inner)])
    if kind == "seq":
        if not isinstance(value, list | tuple):
            raise TypeError(f"expected a list for {onnx_type}, got {type(value).__name__}")
        if inner.startswith("tensor("):
            element = inner.removeprefix("tensor(").removesuffix(")")
            return _container(SEQUENCE, [_encode_tensor(item, element) for item in value])
        return _container(SEQUENCE, [_encode(item, inner) for item in value])
    if kind == "map":
        if not isinstance(value, Mapping):
            raise TypeError(f"expected a dict for {onnx_type}, got {type(value).__name__}")
        key_name, _, value_type = inner.partition(",")
        keys = _encode_tensor(list(value), key_name)
        return _container(MAP, [keys, _encode(list(value.values()), value_type.strip())])
    return _encode_tensor(value, inner)


def encode(name: str, value: Any, onnx_type: str | None) -> Encoded:
    """An input as C takes it. `onnx_type` is None when the model does not declare the input."""
    try:
        return _encode(value, onnx_type or "")
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidError(f"input '{name}': {error}") from None


def decode(code: int, shape: tuple[int, ...], payload: Any) -> Any:
    """An output as Python gives it. A container's items have been decoded already."""
    if code == SEQUENCE:
        return payload
    if code == OPTIONAL:
        return payload[0] if payload else None
    if code == MAP:
        keys, values = payload
        values = values.tolist() if isinstance(values, np.ndarray) else values
        return dict(zip(keys.tolist(), values, strict=True))
    if code == STRING:
        return np.fromiter(payload, object, len(payload)).reshape(shape)
    return _low_bits(np.frombuffer(payload, numpy_dtype(code)), code).reshape(shape)
