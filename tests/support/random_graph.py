"""A random graph under construction. onnx.reference or ONNX Runtime evaluates each node as it is
added, so that the next can be chosen to fit."""

import random
from typing import NamedTuple

import numpy as np
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from support import run_ort

OPSET = 21
LARGEST_VALUE, LARGEST_SIZE = 200, 40000
# Operators that round nothing. Only their results may reach a comparison, which would turn a
# rounding error into a large one.
EXACT = {"Transpose", "Reshape", "Slice", "Concat", "Split", "Gather", "Neg", "Relu", "Identity"}
EXACT |= {"QuantizeLinear", "DequantizeLinear"}
WRONG_IN_NUMPY = {"GlobalMaxPool"}  # at any rank but 4
SLOW_IN_NUMPY = {
    "Conv",
    "ConvTranspose",
    "MaxPool",
    "AveragePool",
    "Resize",
    "Erf",
    "Gelu",
    "GatherND",
}
SLOW_IN_NUMPY |= {"RNN", "GRU", "LSTM"}  # or not there at all


class Unfit(Exception):
    """The node that was asked for cannot be made from these values."""


class Value(NamedTuple):
    name: str
    array: np.ndarray
    exact: bool = True

    @property
    def shape(self):
        return self.array.shape

    @property
    def rank(self):
        return self.array.ndim


def declare(name, array, shape):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)


def model_of(graph):
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=10)


def evaluate(node, feed):
    by_runtime = node.op_type in SLOW_IN_NUMPY | WRONG_IN_NUMPY
    inputs = [declare(name, array, None) for name, array in feed.items() if by_runtime]
    outputs = [helper.make_empty_tensor_value_info(name) for name in node.output]
    graph = helper.make_graph([node], "one", inputs, outputs)
    try:
        if by_runtime:
            return run_ort(model_of(graph), feed)
        with np.errstate(all="ignore"):
            return ReferenceEvaluator(graph, opsets={"": OPSET}).run(None, feed)
    except Exception as failure:  # they have no exception of their own
        raise Unfit from failure


class Graph(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.rng = np.random.default_rng(seed)
        self.nodes, self.inputs, self.constants, self.values = [], [], [], []
        self.tolerance = 2e-5  # of the largest value anywhere, since a later node may cancel it
        self.slip_rate = self.choice([0, 0, 0.1, 0.25])

    def chance(self, probability):
        return self.random() < probability

    def slip(self, usual, *others):
        """What a pattern calls for or, now and then, a near miss."""
        return self.choice(others) if self.chance(self.slip_rate) else usual

    def size(self):
        return 0 if self.chance(0.03) else self.choice([1, 1, 2, 3, 4, 5, 6, 8, 17])

    def axis(self, value):
        if value.rank == 0:
            raise Unfit
        return self.randrange(-value.rank, value.rank)

    def random_array(self, shape, scale=1.0):
        return np.asarray(self.rng.standard_normal(shape) * scale, np.float32)

    def input(self, array):
        self.inputs.append(Value(f"in{len(self.inputs)}", np.asarray(array)))
        self.values.append(self.inputs[-1])
        return self.inputs[-1]

    def const(self, data):
        array = np.asarray(data)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(Value(f"c{len(self.constants)}", array))
        return self.constants[-1]

    def ints(self, data):
        """A list that decides a shape; now and then it is given at run time."""
        return (self.input if self.chance(0.04) else self.const)(np.array(data, np.int64))

    def weight(self, *shape, scale=1.0):
        """A new constant, one that is in use already, or an input."""
        same = [c for c in self.constants if c.shape == shape and c.array.dtype == np.float32]
        if same and self.chance(0.3):
            return self.choice(same)
        return (self.input if self.chance(0.06) else self.const)(self.random_array(shape, scale))

    def pick(self, fits=lambda value: True, shape=None):
        """A float value, most often a recent one, or else a new input of this shape."""
        found = [v for v in self.values if v.array.dtype == np.float32 and fits(v)]
        if found and self.chance(0.9):
            return found[-1] if self.chance(0.6) else self.choice(found)
        if shape is None:
            shape = [self.size() for _ in range(self.choice([0, 1, 2, 2, 3, 3, 4, 4, 5]))]
        return self.input(self.random_array(shape))

    def partner(self, value):
        """Something that broadcasts with a value, and now and then enlarges it."""
        shape = tuple(d if self.chance(0.65) else 1 for d in value.shape)
        shape = self.choice([value.shape, value.shape, shape, shape[self.randint(0, len(shape)) :]])
        if self.chance(0.08):
            shape = (
                self.choice([1, 2]),
                *(self.choice([1, 3]) if d == 1 else d for d in value.shape),
            )
        return (
            self.weight(*shape)
            if self.chance(0.4)
            else self.pick(lambda v: v.shape == shape, shape)
        )

    def emit(self, op, *operands, outputs=1, **attributes):
        """Adds a node. An operand is a Value, None, or data for a constant."""
        operands = [v if v is None or isinstance(v, Value) else self.const(v) for v in operands]
        names = [f"v{len(self.nodes)}_{i}" for i in range(outputs)]
        node = helper.make_node(op, [v.name if v else "" for v in operands], names, **attributes)
        captures = self.values + self.constants if op in ("If", "Loop") else []
        results = evaluate(node, {v.name: v.array for v in operands + captures if v})
        results = [r if isinstance(r, list) else np.asarray(r) for r in results]
        for r in (r for r in results if not isinstance(r, list)):
            wild = r.dtype.kind == "f" and op != "Cast" and not (np.abs(r) <= LARGEST_VALUE).all()
            if wild or r.size > LARGEST_SIZE or r.ndim > 6:
                raise Unfit
        exact = op in EXACT and all(v.exact for v in operands if v)
        made = [Value(name, r, exact) for name, r in zip(names, results, strict=True)]
        self.nodes.append(node)
        self.values += [v for v in made if not isinstance(v.array, list)]
        return made[0] if outputs == 1 else made

    def either_order(self, op, a, b):
        return self.emit(op, *self.sample([a, b], 2))

    def finish(self):
        """Gives the model, its feed and the expected outputs."""
        made = [v for v in self.values if v.name.startswith("v")]
        read = {name for node in self.nodes for name in node.input}
        rate = self.choice([0, 0, 0.05, 0.3])
        outputs = [v for v in made if v.name not in read or self.chance(rate)] or self.inputs[:1]
        openness, named = self.choice([0, 0, 0.4, 1]), self.chance(0.5)

        def opened(value, share):
            shape = [(f"n{d}" if named else None) if self.chance(share) else d for d in value.shape]
            return declare(value.name, value.array, shape)

        graph = helper.make_graph(
            self.nodes,
            "random",
            [opened(v, openness) for v in self.inputs],
            [declare(v.name, v.array, [None] * v.rank) for v in outputs],
            [numpy_helper.from_array(c.array, c.name) for c in self.constants],
        )
        model = model_of(graph)
        return model, {v.name: v.array for v in self.inputs}, [v.array for v in outputs]
