"""Views cost no step, and neither they nor work in place ever overwrite a live tensor."""

import numpy as np
import pytest

from support import assert_close, make_model, node, plan_steps, randn, run


class RandomGraph:
    """Nodes over random earlier values, with numpy's result for each."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.feed = {"x": randn(4, 2, 4, seed=seed), "z": randn(2, 8, seed=seed + 1)}
        self.constants = {"w": randn(4, 2, 4)}
        self.values = self.feed | self.constants
        self.nodes = []

    def pick(self, fits=lambda value: True):
        """Mostly a recent value, so that chains form."""
        names = [name for name, value in self.values.items() if fits(value)]
        return names[-min(int(self.rng.geometric(0.35)), len(names))]

    def ints(self, *numbers):
        name = f"c{len(self.constants)}"
        self.constants[name] = np.array(numbers, np.int64)
        return name

    def add(self, op, inputs, *results, **attributes):
        names = [f"v{len(self.values) + i}" for i in range(len(results))]
        self.nodes.append(node(op, inputs, names, **attributes))
        self.values |= zip(names, results, strict=True)

    def view(self, name, x, axis):
        match self.rng.integers(4):
            case 0:
                self.add("Identity", [name], x)
            case 1:
                self.add(
                    "Flatten", [name], x.reshape(np.prod(x.shape[:axis], dtype=int), -1), axis=axis
                )
            case 2:
                shape = (2, -1) if x.size % 2 == 0 else (-1, 1, 1)
                self.add("Reshape", [name, self.ints(*shape)], x.reshape(shape))
            case 3:
                perm = self.rng.permutation(x.ndim).tolist()
                self.add("Transpose", [name], x.transpose(perm), perm=perm)

    def cut(self, name, x, axis):
        length = x.shape[axis]
        at = int(self.rng.integers(length))
        match self.rng.integers(4):
            case 0 if at > 0:
                parts = np.split(x, [at], axis)
                self.add("Split", [name, self.ints(at, length - at)], *parts, axis=axis)
            case 1 if length % 2 == 0:
                self.add("PhonySplit", [name], *np.split(x, 2, axis), split_dim=[axis])
            case 2 if x.ndim > 1:
                self.constants[f"i{at}"] = np.int64(at)
                self.add("Gather", [name, f"i{at}"], x.take(at, axis), axis=axis)
            case _:
                bounds = [self.ints(at), self.ints(length), self.ints(axis)]
                self.add("Slice", [name, *bounds], x.take(range(at, length), axis))

    def join(self, name, x, axis):
        others = [self.pick(lambda v: v.shape == x.shape) for _ in range(self.rng.integers(1, 3))]
        joined = np.concatenate([self.values[n] for n in [name, *others]], axis)
        if self.rng.integers(2):
            self.add("Concat", [name, *others], joined, axis=axis)
        else:
            self.add("PhonyConcat", [name, *others], joined, concat_dim=[axis])

    def compute(self, name, x, axis):
        other = self.pick(lambda v: v.shape == x.shape)
        match self.rng.integers(4):
            case 0:
                self.add("Neg", [name], -x)
            case 1:
                self.add("Relu", [name], np.maximum(x, 0))
            case 2:
                self.add("Sub", [name, other], x - self.values[other])
            case 3:
                backwards = f"r{len(x)}"
                self.constants[backwards] = np.arange(len(x))[::-1, None]
                self.add("ScatterND", [name, backwards, other], self.values[other][::-1])

    def grow(self):
        name = self.pick(lambda value: value.size <= 256)
        x = self.values[name]
        steps = [self.view, self.cut, self.join, self.compute, self.compute]
        steps[self.rng.integers(len(steps))](name, x, int(self.rng.integers(x.ndim)))


@pytest.mark.parametrize("seed", range(150))
def test_random_graph(seed):
    graph = RandomGraph(seed)
    for _ in range(4 + seed % 20):
        graph.grow()
    made = [name for n in graph.nodes for name in n.output]
    outputs = [name for name in made[:-1] if graph.rng.random() < 0.25] + made[-1:]
    model = make_model(graph.nodes, graph.feed, outputs, graph.constants, dynamic=seed % 3 == 0)
    expected = [graph.values[name] for name in outputs]
    feed = {name: value.copy() for name, value in graph.feed.items()}
    for optimize in (0, 1):
        assert_close(run(model, feed, optimize=optimize), expected, 0)
        assert_close(feed, graph.feed, 0)


CONSTANTS = {
    "zero": np.int64([0]),
    "one": np.int64([1]),
    "two": np.int64([2]),
    "index": np.int64(1),
    "ones": np.int64([1, 1, 1]),
    "flat": np.int64([-1]),
    "crop": np.int64([-1, 0, 0, 0, 0, 0]),
}


@pytest.mark.parametrize(
    ("op", "inputs", "outputs", "attributes", "copies"),
    [
        ("Reshape", "a flat", 1, {}, False),
        ("Flatten", "a", 1, {}, False),
        ("Squeeze", "a one", 1, {}, False),
        ("Unsqueeze", "a zero", 1, {}, False),
        ("Transpose", "a", 1, {"perm": [1, 0, 2]}, False),
        ("Transpose", "a", 1, {"perm": [2, 1, 0]}, True),
        ("Slice", "a one two zero", 1, {}, False),
        ("Slice", "a one two two", 1, {}, True),
        ("Gather", "a index", 1, {}, False),
        ("Expand", "a ones", 1, {}, False),
        ("Tile", "a ones", 1, {}, False),
        ("Pad", "a crop", 1, {}, False),
        ("Split", "a", 2, {"num_outputs": 2}, False),
        ("Split", "a", 2, {"num_outputs": 2, "axis": 2}, True),
        ("PhonySplit", "a", 4, {"split_dim": [0, 2], "num_split": [2, 2]}, False),
        ("PhonySplit", "a", 2, {"split_dim": [2]}, True),
        ("Concat", "a b", 1, {"axis": 0}, False),
        ("Concat", "a b", 1, {"axis": 2}, True),
        ("PhonyConcat", "a b", 1, {}, False),
        ("PhonyConcat", "a a", 1, {}, True),
        ("PhonyConcat", "a x", 1, {}, True),
    ],
)
def test_only_scattered_windows_take_a_step(op, inputs, outputs, attributes, copies):
    parts = [f"p{i}" for i in range(outputs)]
    nodes = [node("Neg", "x", "a"), node("Abs", "x", "b"), node(op, inputs, parts, **attributes)]
    nodes += [node("Softmax", [part], [f"y{part}"]) for part in parts]
    model = make_model(nodes, {"x": randn(2, 1, 32)}, [f"y{part}" for part in parts], CONSTANTS)
    assert (op in [step["type"] for step in plan_steps(model)]) == copies
