"""Layout, folding and fusion around convolutions, with the near misses of each."""

import numpy as np
import pytest

from support import check, make_model, node, node_types, randn

CHANNELS = 20


class Net:
    """Builds a graph on an image "x". Each method adds a node and gives its output's name."""

    def __init__(self, *shape):
        self.feed = {"x": randn(*(shape or (2, CHANNELS, 6, 10)))}
        self.nodes, self.constants = [], {}

    def const(self, value):
        name = f"c{len(self.constants)}"
        self.constants[name] = np.asarray(value, np.float32 if isinstance(value, float) else None)
        return name

    def random(self, *shape):
        return self.const(randn(*shape, seed=len(self.constants)))

    def op(self, op, *inputs, **attributes):
        names = [x if isinstance(x, str) else self.const(x) for x in inputs]
        self.nodes.append(node(op, names, [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def conv(self, x, channels=CHANNELS, filters=CHANNELS, kernel=1, group=1, **attributes):
        shape = (filters, channels // group, kernel, kernel)
        weights = randn(*shape, seed=len(self.constants)) / np.float32(kernel * shape[1] ** 0.5)
        attributes.setdefault("pads", [kernel // 2] * 4)
        return self.op("Conv", x, weights, self.random(filters), group=group, **attributes)

    def batch_norm(self, x):
        statistics = (self.random(CHANNELS) for _ in range(3))
        return self.op("BatchNormalization", x, *statistics, randn(CHANNELS) ** 2 + 0.5)

    def types(self, *outputs, open_axes=(), threads=1):
        """Checks the results, and gives the operators that the compiler leaves."""
        shape = [f"d{i}" if i in open_axes else n for i, n in enumerate(self.feed["x"].shape)]
        model = make_model(self.nodes, self.feed, outputs, self.constants, shapes={"x": shape})
        check(model, self.feed, threads=threads)
        return node_types(model)


def between_transposes(*types):
    return ["Transpose", *types, "Transpose"]


static_and_open = pytest.mark.parametrize("open_axes", [(), (0, 2, 3)])

# ---- Folding and fusing ----


@static_and_open
@pytest.mark.parametrize("activation", ["Relu", "HardSwish"])
@pytest.mark.parametrize("residual_last", [False, True])
@pytest.mark.parametrize(("kernel", "channels"), [(1, CHANNELS), (5, CHANNELS), (3, 70)])
def test_residual_and_activation(open_axes, activation, residual_last, kernel, channels):
    n = Net(1, channels, 13, 22)
    y = n.conv("x", channels, channels, kernel)
    if residual_last:
        n.op("Add", "x", n.op(activation, y))
    else:
        n.op(activation, n.op("Add", y, "x"))
    assert n.types(open_axes=open_axes) == between_transposes("PackedConv")


def test_scales_and_shifts_fold_into_the_weights():
    n = Net()
    y = n.op("Mul", n.random(CHANNELS, 1, 1), n.batch_norm(n.conv("x", kernel=3)))
    n.op("Div", n.op("Sub", y, n.random(1, CHANNELS, 1, 1)), 3.0)
    assert n.types() == between_transposes("PackedConv")


@pytest.mark.parametrize(
    "tail",
    [
        lambda n, y: n.op("Mul", y, n.random(CHANNELS)),  # along the width, which is as long
        lambda n, y: n.op("Sub", n.random(CHANNELS, 1, 1), y),
        lambda n, y: n.op("Mul", y, float("inf")),
        lambda n, y: n.op("Add", y, n.random(2, 1, CHANNELS, 1, 1)),
        lambda n, y: n.op("Add", y, y),
    ],
)
def test_what_does_not_fold(tail):
    n = Net(1, CHANNELS, 3, CHANNELS)
    tail(n, n.conv("x"))
    assert len(n.types()) > 3


def test_an_inner_value_that_is_an_output_stays():
    n = Net()
    y = n.conv("x")
    assert "Relu" in n.types(y, n.op("Relu", y))


def test_shared_weights_are_scaled_apart():
    n = Net()
    weights = n.random(CHANNELS, CHANNELS, 1, 1)
    a, b, c = (n.op("Conv", x, weights) for x in ("x", n.op("Neg", "x"), n.op("Abs", "x")))
    assert n.types(a, n.batch_norm(b), c).count("PackedConv") == 3


def test_shared_weights_are_packed_for_each_stride():
    n = Net(1, 32, 50, 50)
    weights = n.random(64, 32, 6, 6)
    n.types(*(n.op("Conv", "x", weights, strides=[stride] * 2) for stride in (1, 2)))


@pytest.mark.parametrize("other", [(1, CHANNELS, 1, 10), (3, CHANNELS, 6, 10)])
def test_a_residual_of_open_shape_may_broadcast(other):
    n = Net(1, CHANNELS, 6, 10)
    n.feed["z"] = randn(*other)
    n.op("Relu", n.op("Add", n.conv("x"), "z"))
    model = make_model(n.nodes, n.feed, constants=n.constants, dynamic=True)
    assert "Add" not in node_types(model)
    check(model, n.feed)


@pytest.mark.parametrize(
    ("pads", "value", "mode", "folds"),
    [
        ([0, 0, 1, 0, 0, 0, 2, 3], 0.0, "constant", True),
        ([0, 0, 1, 0, 0, 0, 2, 3], 1.0, "constant", False),
        ([0, 0, 1, 0, 0, 0, 2, 3], 0.0, "reflect", False),
        ([0, 0, -1, 0, 0, 0, 2, 3], 0.0, "constant", False),
        ([1, 0, 1, 0, 0, 0, 2, 3], 0.0, "constant", False),
    ],
)
def test_pad_before_conv(pads, value, mode, folds):
    n = Net()
    n.conv(n.op("Pad", n.conv("x"), pads, value, mode=mode), kernel=3)
    types = n.types()
    assert ("Pad" not in types, types.count("Transpose")) == (folds, 2)


@static_and_open
@pytest.mark.parametrize(("size", "kernel", "stride"), [(5, 5, 1), (45, 3, 1), (46, 5, 2)])
def test_inverted_residual_block(open_axes, size, kernel, stride):
    n = Net(1, CHANNELS, size, size + 3)
    y = n.op("Clip", n.conv("x", filters=230), 0.0, 6.0)
    y = n.op("HardSwish", n.conv(y, 230, 230, kernel, group=230, strides=[stride] * 2))
    y = n.conv(y, 230)
    if stride == 1:
        n.op("Add", y, "x")
    assert n.types(open_axes=open_axes, threads=2) == between_transposes("SeparableConv")


@static_and_open
@pytest.mark.parametrize("height", [3, 21])
def test_squeeze_and_excite(open_axes, height):
    n = Net(3, CHANNELS, height, 19)
    y = n.op("Relu", n.conv(n.conv("x", filters=50), 50, 50, 3, group=50))
    mean = n.op("ReduceMean", y, [2, 3])
    gate = n.op("Sigmoid", n.conv(n.op("Relu", n.conv(mean, 50, 7)), 7, 50))
    n.conv(n.op("Mul", gate, y), 50)
    expected = between_transposes("SeparableConv", *["PackedConv"] * 3)
    assert n.types(open_axes=open_axes, threads=2) == expected


def test_a_gate_by_position_is_not_fused():
    n = Net()
    n.conv(n.op("Mul", "x", n.conv("x", filters=1)))
    assert "Mul" in n.types()


@static_and_open
@pytest.mark.parametrize(("groups", "recognised"), [(4, True), (3, False)])
def test_group_norm_as_exported(open_axes, groups, recognised):
    n = Net()
    y = n.conv("x")
    z = n.op("Reshape", y, [0, groups, -1])
    z = n.op("InstanceNormalization", z, n.random(groups), n.random(groups))
    z = n.op("Mul", n.op("Reshape", z, n.op("Shape", y)), n.random(CHANNELS, 1, 1))
    n.op("Relu", n.op("Add", z, n.random(CHANNELS, 1, 1)))
    expected = between_transposes("PackedConv", "GroupNormalization")
    assert (n.types(open_axes=open_axes) == expected) == recognised


# ---- Layout ----


def split(n, y):
    n.nodes.append(node("Split", [y], "a b", axis=1, num_outputs=2))
    return n.op("Concat", "b", "a", axis=-3)


def shuffle(n, y):
    size = n.op("Shape", y, start=2)
    y = n.op("Reshape", y, n.op("Concat", [0, 4, 5], size, axis=0))
    y = n.op("Transpose", y, perm=[0, 2, 1, 3, 4])
    return n.op("Reshape", y, n.op("Concat", [0, CHANNELS], size, axis=0))


def as_tokens(n, y):
    tokens = n.op("Transpose", n.op("Reshape", y, [0, CHANNELS, -1]), perm=[0, 2, 1])
    tokens = n.op("Transpose", n.op("Softmax", tokens), perm=[0, 2, 1])
    return n.op("Reshape", tokens, n.op("Shape", y))


@static_and_open
@pytest.mark.parametrize(
    "middle",
    [
        split,
        shuffle,
        as_tokens,
        lambda n, y: n.op("Slice", y, [1, 2], [5, 9], [2, -1], [1, 2]),
        lambda n, y: n.op("Slice", y, [1, 0, 1], [2, CHANNELS, 4]),
        lambda n, y: n.op("Resize", y, "", np.float32([1, 1, 2, 3]), mode="linear"),
        lambda n, y: n.op(
            "Resize", n.op("MaxPool", y, kernel_shape=[2, 3]), "", "", n.op("Shape", y)
        ),
        lambda n, y: n.op("PRelu", y, n.random(CHANNELS, 1, 1)),
        lambda n, y: n.op("Where", n.op("Less", y, n.random(10)), y, n.random(6, 1)),
        lambda n, y: n.op("Mul", y, n.op("ReduceMax", y, [1])),
        lambda n, y: n.op("Sub", y, n.op("ReduceSum", y, [0, -1])),
        lambda n, y: n.op("Softmax", y, axis=1),
        lambda n, y: n.op(
            "DepthToSpace", n.op("SpaceToDepth", y, blocksize=2), blocksize=2, mode="CRD"
        ),
        lambda n, y: n.op("DepthToSpace", n.conv(y, filters=9 * CHANNELS), blocksize=3),
        lambda n, y: n.op("Mul", y, n.op("Expand", n.op("GlobalMaxPool", y), n.op("Shape", y))),
        lambda n, y: n.batch_norm(n.op("Relu", y)),
        lambda n, y: n.op("Mul", y, n.op("GlobalMaxPool", y)),
        lambda n, y: n.op("Unsqueeze", n.op("Squeeze", n.op("ReduceMin", y, [2]), [2]), [3]),
    ],
)
def test_no_transpose_is_left_between_convolutions(open_axes, middle):
    n = Net()
    n.conv(middle(n, n.conv("x")), kernel=3)
    assert n.types(open_axes=open_axes).count("Transpose") == 2 + (middle is shuffle)  # its own


def test_a_channels_last_model_loses_its_own_transposes():
    n = Net(1, 6, 10, CHANNELS)
    y = n.conv(n.op("Abs", n.op("Transpose", "x", perm=[0, 3, 1, 2])))
    n.op("Transpose", y, perm=[0, 2, 3, 1])
    assert n.types() == ["Abs", "PackedConv"]


@pytest.mark.parametrize(
    "tail",
    [
        lambda n, y: n.op("ReduceMean", y, [2, 3], keepdims=0),
        lambda n, y: n.op("ReduceSum", y, [1], keepdims=0),
        lambda n, y: n.op("ReduceMax", y, [2], keepdims=0),
        lambda n, y: n.op("ReduceMax", y, [0, 2, 3], keepdims=0),
        lambda n, y: n.op("Flatten", y),
        lambda n, y: n.op("Transpose", y, perm=[3, 1, 0, 2]),
        lambda n, y: n.conv(n.op("Reshape", y, [1, CHANNELS, 12, 10])),
        lambda n, y: n.conv(n.op("Reshape", y, [2, 10, 12, 10]), 10),
    ],
)
def test_nodes_that_see_the_order_of_axes(tail):
    n = Net()
    tail(n, n.conv("x"))
    assert "PackedConv" in n.types()


@pytest.mark.parametrize("size", [(37,), (5, 7)])
def test_spelled_out_instance_norm_keeps_the_channels_last(size):
    nodes = [
        node("Conv", "x w", "c"),
        node("ReduceMean", "c axes", "mean"),
        node("Sub", "c mean", "centred"),
        node("Mul", "centred centred", "squares"),
        node("ReduceMean", "squares axes", "variance"),
        node("Add", "variance epsilon", "spread"),
        node("Sqrt", "spread", "deviation"),
        node("Div", "centred deviation", "normal"),
        node("Mul", "normal style", "styled"),
        node("Conv", "styled w", "y"),
    ]
    feed = {"x": randn(2, 20, *size), "style": randn(2, 20, *[1] * len(size))}
    constants = {"w": randn(20, 20, *[2] * len(size)), "axes": 2 + np.arange(len(size))}
    model = make_model(nodes, feed, constants=constants | {"epsilon": np.float32(0.5)})
    check(model, feed)
    types = node_types(model)
    assert "InstanceNormalization" in types
    assert types.count("Transpose") == 3  # of the two inputs and the output
