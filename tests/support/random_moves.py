"""The steps by which a random graph grows: single operators, and the patterns that passes look
for. `g.slip` and `g.partner` make near misses of those. Layers are in random_layers.py."""

import numpy as np
from onnx import helper

from random_graph import Unfit

MOVES = []


def move(function):
    MOVES.append(function)
    return function


def ranked(g, *ranks):
    shape = [g.size() for _ in range(g.choice(ranks))]
    return g.pick(lambda v: v.rank in ranks, shape)


# ---- Element-wise ----


def gelu(g, x):
    if g.chance(0.6):
        scaled = g.choice([("Div", 2**0.5), ("Mul", 0.5**0.5)])
        inner = g.emit("Erf", g.emit(scaled[0], x, g.slip(scaled[1], 1.4, [[scaled[1]]])))
    else:
        cubic = g.either_order("Mul", g.emit("Pow", x, g.slip(3.0, 2.0)), g.slip(0.044715, 0.05))
        inner = g.emit("Tanh", g.emit("Mul", g.either_order("Add", x, cubic), 0.7978845608))
    a, b, c = g.sample(
        [
            g.slip(x, g.partner(x)),
            g.either_order("Add", inner, g.slip(1.0, 2.0)),
            g.slip(0.5, 0.25),
        ],
        3,
    )
    return g.either_order("Mul", g.emit("Mul", a, b), c)


def activate(g, x):
    kind = g.randrange(11)
    if kind == 0:
        return gelu(g, x)
    if kind == 1:
        gate = g.emit("Mul", x, 1.702) if g.chance(0.3) else x
        return g.either_order("Mul", g.slip(x, g.partner(x)), g.emit("Sigmoid", gate))
    if kind == 2:
        gate = g.emit("HardSigmoid", x, alpha=g.slip(1 / 6, 0.2), beta=g.slip(0.5, 0.4))
        return g.either_order("Mul", x, gate)
    if kind == 3:
        clipped = g.emit("Clip", g.emit("Add", x, g.slip(3.0, 2.0)), 0.0, g.slip(6.0, 5.0))
        return g.emit("Div", g.either_order("Mul", x, clipped), g.slip(6.0, 3.0))
    if kind == 4:
        return g.emit("Clip", x, g.choice([None, 0.0, -0.5, 2.0]), g.choice([None, 1.0, 6.0]))
    if kind == 5:
        return g.emit(g.choice(["LeakyRelu", "Elu"]), x, alpha=g.choice([0.1, 2.0, -1.0]))
    if kind == 6:
        return g.emit(g.choice(["Sigmoid", "Tanh", "HardSwish", "Softplus", "Gelu", "Mish"]), x)
    if kind == 7:
        return g.either_order("Mul", x, g.emit(g.slip("Tanh", "Sin"), g.emit("Softplus", x)))
    if kind == 8:
        return g.either_order(g.choice(["Max", "Min"]), x, g.choice([0.0, 0.5, -1.0, [[6.0]]]))
    return g.emit("Relu", x)


def tail(g, y, channel_shape):
    """What follows a layer: scales, biases, residuals and activations, in any order."""
    for _ in range(g.randint(0, 3)):
        kind = g.randrange(5)
        if kind == 0:
            op = g.choice(["Add", "Add", "Mul", "Sub"])
            y = g.either_order(op, y, g.weight(*g.slip(channel_shape, (), y.shape[-1:], (1,) * 5)))
        elif kind == 1:
            y = g.either_order(g.slip("Add", "Sub", "Mul"), y, g.partner(y))
        elif kind == 2 and y.rank >= 2:
            scale, bias, mean = (g.weight(y.shape[1]) for _ in range(3))
            y = g.emit(
                "BatchNormalization", y, scale, bias, mean, g.rng.uniform(0.5, 2, y.shape[1])
            )
        else:
            y = activate(g, y)
    return y


@move
def unary(g):
    x = g.pick()
    if g.chance(0.5):
        return activate(g, x)
    return g.emit(g.choice(["Neg", "Abs", "Erf", "Sin", "Cos", "Identity", "Softsign", "Exp"]), x)


@move
def binary(g):
    x = g.pick()
    other = g.choice([g.partner(x), g.partner(x), x, g.choice([0.0, 1.0, -1.0, [1.0], [[0.0]]])])
    if g.chance(0.1):
        return g.emit("Div", other, g.emit("Add", g.emit("Abs", x), 1.0))
    return g.either_order(g.choice(["Add", "Sub", "Mul", "Max", "Min", "Sum"]), x, other)


@move
def discrete(g):
    x = g.pick(lambda v: v.exact)
    kind = g.randrange(4)
    if kind == 0:
        return g.emit("Where", g.emit("Greater", x, 0.1), g.partner(x), g.partner(x))
    if kind == 1:
        return g.emit("Cast", g.emit("Cast", x, to=g.choice([1, 6, 7, 9, 10, 11])), to=1)
    if kind == 2 and x.rank:
        found = g.emit("NonZero", g.emit("Relu", x))
        return g.emit("GatherND", x, g.emit("Transpose", found))
    return g.emit("ArgMax", x, axis=g.axis(x), keepdims=g.randrange(2))


@move
def reduction(g):
    x = g.pick()
    if g.chance(0.3):
        return g.emit(g.choice(["Softmax", "LogSoftmax"]), x, axis=g.axis(x))
    op = g.choice(["Sum", "Mean", "Max", "Min", "SumSquare", "L1", "L2"])
    axes = [a - x.rank * g.randrange(2) for a in g.sample(range(x.rank), g.randint(0, x.rank))]
    return g.emit(f"Reduce{op}", x, g.ints(axes) if axes else None, keepdims=g.randrange(2))


# ---- Moving data ----


@move
def transpose(g):
    x = g.pick()
    for _ in range(g.randint(1, 2) if x.rank else 0):
        x = g.emit("Transpose", x, perm=g.sample(range(x.rank), x.rank))


@move
def reshape(g):
    x = g.pick()
    kind, cut = g.randrange(5), g.randint(0, x.rank)
    if kind == 0:
        return g.emit("Flatten", x, axis=cut)
    if kind == 1:
        return g.emit("Unsqueeze", x, g.ints([cut]))
    if kind == 2 and 1 in x.shape:
        return g.emit("Squeeze", x, g.ints([x.shape.index(1)]))
    if kind == 3 and x.array.size:  # as exporters spell a view
        front = g.emit("Slice", g.emit("Shape", x), [0], [cut])
        return g.emit("Reshape", x, g.emit("Concat", front, [-1], axis=0))
    return g.emit("Reshape", x, g.ints(g.sample(x.shape, x.rank)), allowzero=1)


@move
def cut_and_join(g):
    x = g.pick()
    axis, kind = g.axis(x), g.randrange(5)
    n = x.shape[axis]
    if kind == 0:
        bounds = [g.ints([g.choice([0, 1, -1, 2, -2, n, 2**62])]) for _ in range(2)]
        return g.emit("Slice", x, *bounds, [axis], [g.choice([1, 1, 2, -1])])
    if kind == 1:
        first = g.randint(0, n)
        parts = g.emit("Split", x, g.ints([first, n - first]), axis=axis, outputs=2)
        return g.emit("Concat", activate(g, parts[1]), parts[0], axis=axis)
    if kind == 2 and n:
        return g.emit("Gather", x, g.rng.integers(-n, n, g.choice([(), (1,), (2, 2)])), axis=axis)
    if kind == 3:
        return g.emit(
            "Expand", x, g.ints([g.choice([1, 2]), *(d if d != 1 else 3 for d in x.shape)])
        )
    others = [g.pick(lambda v: v.shape == x.shape, x.shape) for _ in range(g.randint(0, 2))]
    return g.emit("Concat", x, *others, axis=axis)


@move
def pad_or_tile(g):
    x = g.pick(lambda v: v.rank)
    if g.chance(0.4):
        return g.emit("Tile", x, g.ints([g.choice([1, 1, 2]) for _ in x.shape]))
    pads = g.ints([g.choice([0, 0, 0, 1, 2]) for _ in x.shape * 2])
    return g.emit("Pad", x, pads, g.choice([None, 1.0]), mode=g.choice(["constant", "edge"]))


@move
def shape_arithmetic(g):
    x = g.pick()
    shape, axis, kind = g.emit("Shape", x), g.axis(x), g.randrange(4)
    size = g.emit("Gather", shape, axis)
    if kind == 0:  # PyTorch's expand
        asked = g.emit("Concat", [g.choice([-1, 2])], shape, axis=0)
        wanted = g.emit("Where", g.emit("Equal", asked, g.slip(-1, x.shape[axis], 1)), 1, asked)
        return g.either_order("Mul", g.emit("Expand", g.partner(x), wanted), x)
    if kind == 1:
        return g.emit("Cast", g.emit("Range", g.choice([0, 1, -1]), size, g.choice([1, 2])), to=1)
    if kind == 2:
        return g.either_order("Add", x, g.emit("ConstantOfShape", shape))
    bound = g.emit(g.choice(["Add", "Sub", "Mul", "Div"]), size, [g.choice([1, 2, 3, -1])])
    return g.emit("Slice", x, *g.sample([bound, [g.choice([0, 1, 2**62])]], 2), [axis])


@move
def sequence(g):
    x = g.pick(lambda v: v.rank and v.array.size)
    if not x.array.size:
        raise Unfit
    axis = g.axis(x)
    parts = g.emit("SplitToSequence", x, axis=axis, keepdims=g.randrange(2))
    one = g.emit("SequenceAt", parts, g.ints(g.randrange(-x.shape[axis], x.shape[axis])))
    parts = g.emit("SequenceInsert", parts, activate(g, one), g.choice([None, 0, -1]))
    return g.emit("ConcatFromSequence", parts, axis=0, new_axis=1)


# ---- Control ----


def subgraph(nodes, inputs, outputs):
    declared = (
        [
            helper.make_tensor_value_info(name, kind, None if kind == 1 else [])
            for name, kind in side
        ]
        for side in (inputs, outputs)
    )
    return helper.make_graph(nodes, "inner", *declared)


@move
def control(g):
    x = g.pick()
    other, tag = g.pick(lambda v: v.shape == x.shape, x.shape), f"s{len(g.nodes)}"
    if g.chance(0.5):
        then = subgraph([helper.make_node("Sub", [x.name, other.name], [tag])], [], [(tag, 1)])
        otherwise = subgraph([helper.make_node("Identity", [x.name], [tag])], [], [(tag, 1)])
        flag = g.choice([g.input, g.const])(np.array(g.chance(0.5)))
        return g.emit("If", flag, then_branch=then, else_branch=otherwise)
    i, go, a, b, more, mixed, kept = (f"{tag}{name}" for name in "igabmxk")
    nodes = [
        helper.make_node("Identity", [go], [more]),
        helper.make_node("Sub", [b, other.name], [mixed]),
        helper.make_node("Identity", [a], [kept]),
    ]
    body = subgraph(nodes, [(i, 7), (go, 9), (a, 1), (b, 1)], [(more, 9), (mixed, 1), (kept, 1)])
    return g.emit("Loop", g.randint(0, 4), True, x, other, body=body, outputs=2)
