"""Seeds for the fuzzers, in the form that tests/support/seeds.h describes.

The tests leave their models in the folder that GRAFT_SEEDS names. `seeds.py MODELS TENSORS` adds
the demo and ONNX's backend cases to the first folder, and writes tensor files in the second.
"""

import hashlib
import io
import itertools
import os
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from command import DEMO

SEED_TENSOR, SEED_CONTAINER = 100, 101
MAX_SEED = 1 << 17
MAX_SAMPLE = 512  # bytes of an input, which the harness repeats
BACKEND = Path(onnx.__file__).parent / "backend" / "test" / "data"


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, payload):
    return varint(number << 3 | 2) + varint(len(payload)) + payload


def sample(message):
    if not isinstance(message, onnx.TensorProto):
        return field(SEED_CONTAINER, message.SerializeToString())
    message.raw_data = message.raw_data[:MAX_SAMPLE]
    return field(SEED_TENSOR, message.SerializeToString())


def write(folder, seed):
    if len(seed) <= MAX_SEED:
        Path(folder, hashlib.sha256(seed).hexdigest()[:16]).write_bytes(seed)


def with_inputs(model, feed):
    for name, value in feed.items() if isinstance(feed, dict) else ():
        if isinstance(value, np.ndarray) and value.dtype.kind != "S":
            model += sample(numpy_helper.from_array(value, name))
        elif isinstance(value, list) and all(isinstance(item, np.ndarray) for item in value):
            model += sample(numpy_helper.from_list(value, name))
    return model


def leave(model, feed):
    """Keeps a model that a test is about to run, if seeds are wanted."""
    folder = os.environ.get("GRAFT_SEEDS")
    if folder and isinstance(model, bytes) and len(model) <= MAX_SEED:
        write(folder, with_inputs(model, feed))


def backend_seed(case):
    seed = (case / "model.onnx").read_bytes()
    graph = onnx.load_from_string(seed).graph
    constants = {tensor.name for tensor in graph.initializer}
    inputs = [info for info in graph.input if info.name not in constants]
    for index, info in enumerate(inputs):
        kinds = {"tensor_type": onnx.TensorProto, "sequence_type": onnx.SequenceProto}
        message = kinds.get(info.type.WhichOneof("value"), onnx.OptionalProto)()
        message.ParseFromString((case / "test_data_set_0" / f"input_{index}.pb").read_bytes())
        message.name = info.name
        seed += sample(message)
    return seed


def saved(save, *arguments, **keywords):
    file = io.BytesIO()
    save(file, *arguments, **keywords)
    return file.getvalue()


def tensor_files():
    grid = np.arange(6).reshape(2, 3)
    for code in ["<f2", ">f4", "<f8", "i1", ">u2", "<i4", ">i8", "?", ">c8", "<c16", ">U3", "S2"]:
        for order, version in itertools.product("CF", [(1, 0), (3, 0)]):
            yield saved(np.lib.format.write_array, grid.astype(code, order), version)
    for save in (np.savez, np.savez_compressed):
        yield saved(save, a=grid, b=np.array(["é", ""]), c=np.float32(1))
    for code in onnx.TensorProto.DataType.values()[1:]:
        values = [b"ab", b""] if code == onnx.TensorProto.STRING else [1, 2]
        yield helper.make_tensor("x", code, [2, 1], values).SerializeToString()
    values, indices = (numpy_helper.from_array(a) for a in (grid[0] / 2, grid[1]))
    for message in [
        numpy_helper.from_array(grid, "x"),
        numpy_helper.from_list([grid, grid.T], "x"),
        numpy_helper.from_list([[grid], []], "x"),
        numpy_helper.from_optional(grid, "x"),
        numpy_helper.from_dict({np.int64(1): np.array(0.5), np.int64(7): np.array(2.0)}, "x"),
        helper.make_sparse_tensor(values, indices, [2, 3]),
    ]:
        yield message.SerializeToString()


def main(models, tensors):
    write(models, (DEMO / "shapes.onnx").read_bytes())
    for data_set in BACKEND.glob("*/*/test_data_set_0"):
        write(models, backend_seed(data_set.parent))
    for file in tensor_files():
        write(tensors, file)


if __name__ == "__main__":
    main(*sys.argv[1:])
