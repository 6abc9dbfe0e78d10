"""A case is one node. Its inputs are only described until its model is built."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

OPSETS = {"": 23, "ai.onnx.ml": 3}  # any other domain is imported at version 1
TYPES = {
    "f16": np.float16,
    "f32": np.float32,
    "f64": np.float64,
    "i8": np.int8,
    "u8": np.uint8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
    "bool": np.bool_,
    "str": np.object_,
}


class Random(NamedTuple):
    """Seeded values: normal floats, or uniform ones between two bounds."""

    shape: tuple[int, ...]
    dtype: str | None = None  # by default the case's
    bounds: tuple[float, float] | None = None
    constant: bool = False

    def draw(self, rng: np.random.Generator, dtype: str) -> NDArray[Any]:
        dtype = self.dtype or dtype
        if dtype[0] == "f" and not self.bounds:
            return np.asarray(rng.standard_normal(self.shape, np.float32), TYPES[dtype])
        low, high = self.bounds or {"bool": (0, 2), "u8": (0, 256)}.get(dtype, (-100, 100))
        values = np.asarray(rng.uniform(low, high, self.shape))
        if dtype == "str":
            return np.char.add("word ", values.astype(int).astype(str)).astype(object)
        return np.asarray(values if dtype[0] == "f" else np.floor(values), TYPES[dtype])


def x(*shape: int, of: str | None = None, within: tuple[float, float] | None = None) -> Random:
    """An input of the graph."""
    return Random(shape, of, within)


def w(*shape: int, of: str | None = None, within: tuple[float, float] | None = None) -> Random:
    """An initializer."""
    return Random(shape, of, within, constant=True)


class Parts(NamedTuple):
    """An input that is a sequence of tensors."""

    length: int
    each: Random


class Case(NamedTuple):
    domain: str
    op: str
    dtype: str
    inputs: Sequence[Any]  # Random, Parts, a dict, None, or a constant, whose floats are float32
    attributes: Mapping[str, Any]
    outputs: int
    opset: int | None
    comparable: bool  # or else the runtimes may differ in all but shape

    @property
    def name(self) -> str:
        def brief(value: Any) -> str:
            if isinstance(value, Random):
                return f"{'const' * value.constant}{list(value.shape)}"
            is_short = isinstance(value, int | float | str | list) and len(str(value)) < 25
            return f"{value:g}" if isinstance(value, float) else str(value) * is_short

        words = [self.op + "@" * bool(self.domain) + self.domain.split(".")[-1], self.dtype]
        words += [brief(value) for value in self.inputs[:3]]
        words += [f"{key}={brief(v)}" for key, v in self.attributes.items() if brief(v)]
        return " ".join(word.replace(" ", "") for word in words if word)

    def build(self) -> tuple[bytes, dict[str, Any]]:
        """The model and its feed."""
        rng = np.random.default_rng(0)
        names = ["" if value is None else f"x{i}" for i, value in enumerate(self.inputs)]
        feed: dict[str, Any] = {}
        declared, constants = [], []
        for name, value in zip(names, self.inputs, strict=True):
            if isinstance(value, Parts):
                feed[name] = [value.each.draw(rng, self.dtype) for _ in range(value.length)]
                kind = helper.np_dtype_to_tensor_dtype(feed[name][0].dtype)
                declared.append(helper.make_tensor_sequence_value_info(name, kind, None))
            elif isinstance(value, dict):
                feed[name] = value
                number = helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, [])
                mapping = helper.make_map_type_proto(onnx.TensorProto.INT64, number)
                declared.append(helper.make_value_info(name, mapping))
            elif isinstance(value, Random) and not value.constant:
                feed[name] = value.draw(rng, self.dtype)
                kind = helper.np_dtype_to_tensor_dtype(feed[name].dtype)
                declared.append(helper.make_tensor_value_info(name, kind, value.shape))
            elif value is not None:
                constants.append(numpy_helper.from_array(self._constant(value, rng), name))
        outputs = [f"y{i}" for i in range(self.outputs)]
        node = helper.make_node(self.op, names, outputs, domain=self.domain, **self.attributes)
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph([node], self.op, declared, results, constants)
        opsets = OPSETS | {self.domain: self.opset or OPSETS.get(self.domain, 1)}
        imports = [helper.make_opsetid(*pair) for pair in opsets.items()]
        model = helper.make_model(graph, opset_imports=imports, ir_version=10)
        return onnx.shape_inference.infer_shapes(model).SerializeToString(), feed

    def _constant(self, value: Any, rng: np.random.Generator) -> NDArray[Any]:
        if isinstance(value, Random):
            return value.draw(rng, self.dtype)
        array = np.asarray(value)
        is_python = isinstance(value, float | list)
        return array.astype(np.float32) if is_python and array.dtype == np.float64 else array


def row(ops: str, dtypes: str, *inputs: Any, **attributes: Any) -> Iterator[Case]:
    """A case for each operator and type. The suite skips the types that ONNX Runtime lacks.

    The keywords `domain`, `outputs`, `opset` and `comparable` are for the case, not the node.
    """
    domain, outputs = attributes.pop("domain", ""), attributes.pop("outputs", 1)
    opset, comparable = attributes.pop("opset", None), attributes.pop("comparable", True)
    for op in ops.split():
        for dtype in dtypes.split():
            yield Case(domain, op, dtype, inputs, attributes, outputs, opset, comparable)


def sample(domain: str, op: str) -> Iterator[Case]:
    """For an operator without a row: a matrix for each input that its schema requires."""
    if not onnx.defs.has(op, domain):
        return row(op, "f32", x(128, 768), domain=domain)
    schema = onnx.defs.get_schema(op, domain)
    version = max(schema.since_version, OPSETS.get(domain, 1))
    inputs = [x(128, 768)] * schema.min_input
    return row(op, "f32 i64", *inputs, domain=domain, outputs=schema.min_output, opset=version)
