"""The session options that change or write the ONNX file. Only they need the onnx package."""

import os
from collections.abc import Iterator
from typing import Any

import onnx
from onnx import external_data_helper, numpy_helper

from graft._model import Source
from graft.onnxruntime._errors import UsageError
from graft.onnxruntime._options import SessionOptions


def _parse(source: Source) -> Any:
    if isinstance(source, bytes | bytearray | memoryview):
        return onnx.load_model_from_string(bytes(source))
    return onnx.load(source, "protobuf", load_external_data=False)


def _initializers(graph: Any) -> Iterator[Any]:
    yield from graph.initializer
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _initializers(attribute.g)


def _replace_data(tensor: Any, options: SessionOptions) -> None:
    if tensor.name in options._initializers:
        given = numpy_helper.from_array(options._initializers[tensor.name].numpy(), tensor.name)
        if (given.data_type, given.dims) != (tensor.data_type, tensor.dims):
            raise UsageError(f"initializer '{tensor.name}' has another type or shape in the model")
        tensor.CopyFrom(given)
    elif external_data_helper.uses_external_data(tensor):
        place = external_data_helper.ExternalDataInfo(tensor)
        if place.location in options._files:
            data = options._files[place.location][place.offset :][: place.length]
            tensor.raw_data = bytes(data)
            tensor.ClearField("data_location")
            tensor.ClearField("external_data")


def edit(source: Source, options: SessionOptions) -> bytes:
    """The model with the options' initializers, and their sizes for denoted dimensions."""
    model = _parse(source)
    for tensor in _initializers(model.graph):
        _replace_data(tensor, options)
    for value in model.graph.input:
        for dim in value.type.tensor_type.shape.dim:
            if dim.denotation.lower() in options._dims_by_denotation:
                dim.dim_value = options._dims_by_denotation[dim.denotation.lower()]
    return bytes(model.SerializeToString())


def save(source: Source, data_folder: str, target: str, data_file: str | None) -> None:
    """Copies a model. Its external data, if it has any, goes into one file beside `target`."""
    model = _parse(source)
    external = any(map(external_data_helper.uses_external_data, _initializers(model.graph)))
    onnx.load_external_data_for_model(model, data_folder)
    if external or data_file:
        location = data_file or f"{os.path.basename(target)}.data"
        path = os.path.join(os.path.dirname(target), location)
        if os.path.exists(path):
            os.remove(path)  # onnx would append to it
        external_data_helper.convert_model_to_external_data(model, location=location)
    onnx.save(model, target, "protobuf")
