"""The moves of a random graph that make a network's layers."""

import math

import ml_dtypes
import numpy as np

from random_graph import Unfit
from random_moves import binary, cut_and_join, move, pad_or_tile, ranked, reduction, tail

# ---- Matrices ----


@move
def matmul(g):
    x = ranked(g, 1, 2, 2, 3, 4)
    k, n = x.shape[-1], g.choice([g.size(), x.shape[-1], 40, 70])
    scale = 1 / math.sqrt(k + 1)
    kind = g.randrange(4)
    if kind == 0 and x.rank == 2:
        flip = g.randrange(2)
        w = g.weight(*((n, k) if flip else (k, n)), scale=scale)
        bias = g.choice([None, g.weight(n), g.weight(x.shape[0], 1), g.weight()])
        y = g.emit("Gemm", x, w, bias, transB=flip, alpha=g.slip(1.0, 0.5), beta=g.slip(1.0, 2.0))
    elif kind == 1:
        w = g.emit("Transpose", g.weight(n, k, scale=scale), perm=g.slip([1, 0], [0, 1]))
        y = g.emit("MatMul", x, w)
    elif kind == 2 and x.rank > 1:
        y = g.emit("MatMul", g.weight(n, x.shape[-2], scale=scale), x)
    else:
        y = g.emit("MatMul", x, g.weight(*g.slip((k, n), (k,), (1, k, n), (2, k, n)), scale=scale))
    return tail(g, y, y.shape[-1:])


@move
def layer_norm(g):
    x = ranked(g, 2, 3, 4)
    x = g.either_order("Add", x, g.partner(x)) if g.chance(0.5) else x
    if g.chance(0.3):
        axis = g.slip(-1, g.axis(x))
        scale, bias = (g.weight(*x.shape[axis:]) for _ in range(2))
        return g.emit("LayerNormalization", x, scale, bias, axis=axis, epsilon=0.01)

    def mean(v):
        return g.emit("ReduceMean", v, [g.slip(-1, 0, -2, v.rank - 1)], keepdims=g.slip(1, 0))

    centred = g.emit("Sub", x, mean(x)) if g.chance(0.6) else x
    square = (
        g.emit("Pow", centred, g.slip(2.0, 4.0))
        if g.chance(0.6)
        else g.emit("Mul", centred, centred)
    )
    root = g.emit("Sqrt", g.either_order("Add", mean(square), g.slip(0.01, [[[[[0.01]]]]])))
    top = g.slip(centred, x)
    y = (
        g.emit("Div", top, root)
        if g.chance(0.6)
        else g.either_order("Mul", top, g.emit("Reciprocal", root))
    )
    return tail(
        g, g.either_order("Mul", y, g.weight(*g.slip(x.shape[-1:], x.shape[-2:], ()))), x.shape[-1:]
    )


@move
def einsum(g):
    x = ranked(g, 1, 2, 3, 4)
    left = "abcd"[: x.rank]
    sizes = dict(zip(left, x.shape, strict=True)) | {"e": g.size(), "f": g.size()}
    right = g.sample(list(sizes), g.randint(1, 3))
    labels = sorted({*left, *right})
    result = g.sample(labels, g.randint(len(labels) // 2, len(labels)))
    w = g.weight(*(sizes[label] for label in right), scale=0.2)
    return g.emit("Einsum", x, w, equation=f"{left},{''.join(right)}->{''.join(result)}")


@move
def recurrent(g):
    x = g.pick(lambda v: v.rank == 3 and v.array.size, [g.randint(1, 5) for _ in range(3)])
    (op, gates), size = g.choice([("RNN", 1), ("GRU", 3), ("LSTM", 4)]), g.choice([1, 5, 16, 20])
    direction, ways = g.choice([("forward", 1), ("reverse", 1), ("bidirectional", 2)])
    w, r = (g.weight(ways, gates * size, n, scale=0.5 / n) for n in (x.shape[2], size))
    bias = g.choice([None, g.weight(ways, 2 * gates * size)])
    lengths = g.choice([None, g.rng.integers(1, x.shape[0] + 1, x.shape[1], np.int32)])
    start = g.choice([None, g.weight(ways, x.shape[1], size)])
    g.emit(op, x, w, r, bias, lengths, start, outputs=2, hidden_size=size, direction=direction)


def project_heads(g, x, heads, shared, size):
    """Queries, keys and values, each of shape [batch, length, heads, size]."""

    def project(width):
        y = g.emit("MatMul", x, g.weight(x.shape[2], width, scale=0.5 / math.sqrt(x.shape[2] + 1)))
        return g.emit("Add", y, g.weight(width)) if g.chance(0.5) else y

    counts = [heads, shared, shared]
    if heads == shared and g.chance(0.2):
        y = g.emit("Reshape", project(3 * heads * size), [0, 0, 3, heads, size])
        return [g.emit("Gather", y, g.slip(i, 0, -1), axis=2) for i in range(3)]
    widths = [n * size for n in counts]
    if g.chance(0.3):
        parts = g.emit("Split", project(sum(widths)), widths, axis=-1, outputs=3)
    else:
        parts = map(project, widths)
    return [
        g.emit("Reshape", y, g.choice([[0, 0, n, size], [*x.shape[:2], n, size], [0, 0, -1, size]]))
        for y, n in zip(parts, counts, strict=True)
    ]


def rotate(g, x):
    half = x.shape[3] // 2
    low, high = (g.emit("Slice", x, [a], [b], [3]) for a, b in [(0, half), (half, 2**62)])
    turned = g.emit("Concat", *g.slip([g.emit("Neg", high), low], [low, high]), axis=-1)
    terms = (g.emit("Mul", t, g.weight(*x.shape[2:], scale=0.5)) for t in (x, turned))
    return g.emit("Add", *terms)


def repeat_heads(g, x, times):
    wide = g.slip([1, 1, times, 1, 1], [1, times, 1, 1, 1])
    y = g.emit("Expand", g.emit("Unsqueeze", x, [wide.index(times)]), wide)
    return g.emit("Reshape", y, [0, x.shape[1] * times, -1, x.shape[3]])


def weigh(g, scores):
    scores = (
        g.emit(g.choice(["Div", "Mul"]), scores, g.slip(2.0, -2.0)) if g.chance(0.5) else scores
    )
    if g.chance(0.15):
        scores = g.emit("Mul", g.emit("Tanh", scores), g.slip(3.0, -3.0))
    if g.chance(0.4):
        scores = g.either_order("Add", scores, g.partner(scores))
    if g.chance(0.3):
        shape = g.choice([scores.shape[2:], (scores.shape[0], 1, 1, scores.shape[3])])
        keep = g.input(g.rng.random(shape) < 0.7)
        scores = g.emit("Where", keep, *g.sample([scores, g.choice([-30.0, -3.0])], 2))
    scores = g.slip(scores, g.emit("Mul", scores, 0.5)) if g.chance(0.2) else scores
    weights = g.emit("Softmax", scores, axis=g.slip(-1, 2, 3, 1))
    if g.chance(0.15):
        return g.emit("Where", g.emit("IsNaN", weights), g.slip(0.0, 1.0), weights)
    return weights


@move
def attention(g):
    x = ranked(g, 3)
    shared, times, size = g.choice([1, 2, 3]), g.choice([1, 1, 1, 2]), g.choice([1, 4, 5, 16])
    q, k, v = project_heads(g, x, shared * times, shared, size)
    q, k = (g.emit("Transpose", t, perm=[0, 2, 1, 3]) for t in (q, k))
    v = g.emit("Transpose", v, perm=g.slip([0, 2, 1, 3], [0, 1, 2, 3], [2, 0, 1, 3]))
    if g.chance(0.2):
        q, k = rotate(g, q), rotate(g, k)
    if g.chance(0.25):
        past = x.shape[0], shared, g.choice([0, 1, 7]), size
        k, v = (g.emit("Concat", g.input(g.random_array(past)), t, axis=2) for t in (k, v))
    if times > 1:
        k, v = repeat_heads(g, k, times), repeat_heads(g, v, times)
    k = g.emit("Transpose", k, perm=[0, 1, 3, 2])
    q, k = (
        g.emit("Mul", t, g.slip(0.6, -0.6, g.weight(size))) if g.chance(0.3) else t for t in (q, k)
    )
    y = g.emit("MatMul", weigh(g, g.emit("MatMul", q, k)), v)
    y = g.emit("Transpose", y, perm=g.slip([0, 2, 1, 3], [2, 0, 1, 3], [0, 1, 3, 2]))
    return g.emit("Reshape", y, [0, 0, -1])


# ---- Images ----


def image(g):
    spatial = [g.choice([1, 4, 7, 9, 14]) for _ in range(g.choice([1, 2, 2, 2, 2, 3]))]
    shape = [g.choice([1, 1, 2]), g.choice([1, 3, 4, 8, 16, 20, 32]), *spatial]
    return g.pick(lambda v: 3 <= v.rank <= 5 and v.array.size, shape)


def window(g, x, sides=(1, 1, 2, 3, 3, 3, 5)):
    n = x.rank - 2
    if not 1 <= n <= 3 or not x.array.size or x.array.dtype != np.float32:
        raise Unfit
    kernel = [g.choice(sides)] * n if g.chance(0.8) else [g.choice(sides) for _ in range(n)]
    pads = [k // 2 for k in kernel] * 2 if g.chance(0.7) else [g.randrange(k) for k in kernel * 2]
    if any(d + pads[i] + pads[n + i] < kernel[i] for i, d in enumerate(x.shape[2:])):
        raise Unfit
    return {"kernel_shape": kernel, "pads": pads, "strides": [g.choice([1, 1, 2])] * n}


def convolve(g, x, group=1, sides=(1, 1, 2, 3, 3, 3, 5), channels=None):
    attributes = window(g, x, sides)
    channels = channels or (
        group * g.slip(1, 2) if group > 1 else g.choice([x.shape[1], 3, 16, 24])
    )
    shape = (channels, x.shape[1] // group, *attributes["kernel_shape"])
    w = g.weight(*shape, scale=1 / math.sqrt(math.prod(shape[1:])))
    if g.chance(0.1):
        attributes["dilations"] = [2] * (x.rank - 2)
    elif g.chance(0.1):
        attributes |= {"pads": None, "auto_pad": g.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])}
    y = g.emit("Conv", x, w, g.choice([None, g.weight(channels)]), group=group, **attributes)
    return tail(g, y, (channels,) + (1,) * (x.rank - 2))


def pad(g, x):
    pads = [0, g.slip(0, 1), *(g.randrange(3) for _ in x.shape[2:])] * 2
    return g.emit("Pad", x, g.ints(pads), g.slip(None, 0.0, 1.0), mode=g.slip("constant", "edge"))


@move
def convolution(g):
    x = image(g)
    x = pad(g, x) if g.chance(0.15) else x
    return convolve(g, x, g.choice([1, 1, 1, x.shape[1], 2 - x.shape[1] % 2]))


@move
def inverted_residual(g):
    x = image(g)
    y = convolve(g, x, sides=[1], channels=g.choice([16, 48]))
    y = convolve(g, y, y.shape[1], sides=[3, 5])
    if g.chance(0.5):
        pooled = g.emit(g.slip("GlobalAveragePool", "GlobalMaxPool"), y)
        gate = convolve(
            g, convolve(g, pooled, sides=[1]), sides=[1], channels=g.slip(y.shape[1], 1)
        )
        y = g.either_order("Mul", y, g.emit("Sigmoid", gate))
    return g.emit("Add", convolve(g, y, sides=[1], channels=x.shape[1]), x)


@move
def image_operator(g):
    x = convolution(g) if g.chance(0.5) else image(g)
    kind, channels = g.randrange(11), x.shape[1]
    if kind == 0:
        x = pad(g, x) if g.chance(0.3) else x
        return g.emit("MaxPool", x, **window(g, x))
    if kind == 1:
        return g.emit("AveragePool", x, count_include_pad=g.randrange(2), **window(g, x))
    if kind == 2:
        scales = [1.0, 1.0] + [2.0] * (x.rank - 2)
        return g.emit("Resize", x, None, scales, mode=g.choice(["nearest", "linear"]))
    if kind == 3:
        groups = g.choice([d for d in (1, 2, 4, channels) if channels % d == 0])
        ones = g.slip(np.ones(groups), g.weight(groups))
        grouped = g.emit("Reshape", x, [0, groups, -1])
        y = g.emit("InstanceNormalization", grouped, ones, np.zeros(groups), epsilon=0.01)
        y = g.emit("Reshape", y, g.emit("Shape", x))
        return tail(g, y, (channels,) + (1,) * (x.rank - 2))
    if kind == 4 and channels % 2 == 0:  # a channel shuffle
        halves = g.emit("Reshape", x, [x.shape[0], 2, channels // 2, *x.shape[2:]])
        mixed = g.emit("Transpose", halves, perm=[0, 2, 1, *range(3, x.rank + 1)])
        return convolve(g, g.emit("Reshape", mixed, list(x.shape)))
    if kind == 5:
        op, mode = g.choice(
            [("DepthToSpace", "DCR"), ("DepthToSpace", "CRD"), ("SpaceToDepth", None)]
        )
        return convolve(g, g.emit(op, x, blocksize=2, mode=mode))
    if kind == 6:
        other = convolve(g, x, sides=[1, 3], channels=channels)
        return convolve(g, g.emit("Concat", *g.sample([x, other], 2), axis=g.slip(1, 0, 2, -1)))
    if kind == 7:  # ConvNeXt's block
        y = g.emit("Transpose", x, perm=[0, *range(2, x.rank), 1])
        y = g.emit("LayerNormalization", y, g.weight(channels), epsilon=0.01)
        y = tail(g, g.emit("MatMul", y, g.weight(channels, channels, scale=0.2)), (channels,))
        return g.emit(
            "Add", x, g.emit("Transpose", y, perm=[0, -1 % x.rank, *range(1, x.rank - 1)])
        )
    if kind == 8:
        return convolve(g, g.choice([cut_and_join, reduction, pad_or_tile, binary])(g))
    if kind == 9:
        return g.emit(
            "PRelu", x, g.weight(*g.slip((channels,) + (1,) * (x.rank - 2), x.shape[-1:]))
        )
    attributes = window(g, x, (1, 2, 3, 4))
    w = g.weight(channels, 5, *attributes["kernel_shape"], scale=0.2)
    if any(2 * max(attributes["pads"]) >= d for d in x.shape[2:]):
        raise Unfit
    return tail(
        g, g.emit("ConvTranspose", x, w, g.weight(5), **attributes), (5,) + (1,) * (x.rank - 2)
    )


# ---- Quantised and narrow. Scales are powers of two, so that no sum rounds and ties are ties. ----


def requantize(g, x):
    if not x.exact:
        raise Unfit
    zero = g.choice([np.uint8(128), np.uint8(0), np.uint8(101), np.int8(0), np.int8(-7)])
    scale = 2.0 ** -g.randint(2, 5)
    codes = g.emit("QuantizeLinear", x, scale, zero)
    return g.emit(
        "DequantizeLinear", codes, g.slip(scale, scale * 2), g.slip(zero, zero // 2)
    ), scale


def coded_weight(g, shape, axis):
    """The weight, and its scale."""
    dtype, low, high = g.choice([(np.int8, -128, 128), (np.int8, -128, 128), (np.uint8, 0, 256)])
    each = shape[axis : axis + 1] if g.chance(0.5) else ()
    scale = 2.0 ** -g.rng.integers(8, 10, each)
    zero = np.asarray((low + high) // 2 + g.rng.integers(0, g.choice([1, 1, 9]), each), dtype)
    codes = g.rng.integers(low, high, shape, dtype)
    return g.emit("DequantizeLinear", codes, scale, zero, axis=axis), scale


def quantised_layer(g, x, x_scale):
    if x.rank > 2 and g.chance(0.7):
        attributes, group = window(g, x, (1, 1, 3)), g.choice([1, 1, x.shape[1]])
        channels = x.shape[1] if group > 1 else g.choice([x.shape[1], 5, 16])
        shape = channels, x.shape[1] // group, *attributes["kernel_shape"]
        w, scale = coded_weight(g, shape, g.slip(0, 1))
        op, attributes = "Conv", {"group": group, **attributes}
    else:
        channels = g.choice([1, 7, 40])
        w, scale = coded_weight(g, (x.shape[-1], channels), g.slip(1, 0))
        op, attributes = "Gemm" if x.rank == 2 and g.chance(0.5) else "MatMul", {}
    if scale.size not in (1, channels):  # the scales lie along another axis
        scale = np.array(2.0**-8)
    codes = g.rng.integers(-999, 999, channels, np.int32)
    bias = g.emit("DequantizeLinear", codes, scale * g.slip(x_scale, x_scale * 2), axis=0)
    if op == "MatMul":
        return g.either_order("Add", g.emit(op, x, w), bias)
    return g.emit(op, x, w, g.choice([None, bias]), **attributes)


@move
def quantised(g):
    x = image(g) if g.chance(0.6) else ranked(g, 2, 3)
    x, scale = requantize(g, x if x.exact else g.input(x.array))
    for _ in range(g.randint(1, 3)):
        kind = g.randrange(7)
        if kind == 0:
            y = g.emit("MaxPool", x, **window(g, x))
        elif kind == 1:
            y = g.emit(g.choice(["Add", "Mul"]), x, requantize(g, g.input(g.partner(x).array))[0])
        elif kind == 2:
            y = g.emit("Concat", x, requantize(g, x)[0], axis=g.axis(x))
        else:
            y = quantised_layer(g, x, scale)
            y = g.emit("Clip", y, 0.0, g.choice([None, 6.0])) if g.chance(0.3) else y
            y = g.emit("Relu", y) if g.chance(0.3) else y
        x, scale = requantize(g, y._replace(exact=True))
    return x


@move
def dynamically_quantised(g):
    x = g.input(ranked(g, 2, 3).array)
    codes, scale, zero = g.emit("DynamicQuantizeLinear", x, outputs=3)
    n = g.choice([1, 7, 40])
    w = g.rng.integers(-2, 3, (x.shape[-1], n), np.int8)
    sums = g.emit("MatMulInteger", codes, w, zero, g.choice([None, np.int8(0), np.int8(1)]))
    factor = g.either_order("Mul", scale, g.weight(*g.choice([(), (n,)]), scale=0.2))
    return tail(g, g.either_order("Mul", g.emit("Cast", sums, to=1), factor), (n,))


@move
def narrow_weights(g):
    x = ranked(g, 1, 2, 3)
    k, n = x.shape[-1], g.choice([3, 40, 70])
    if g.chance(0.5):
        w = g.emit("Cast", g.random_array((k, n), 0.2).astype(np.float16), to=1)
    elif g.chance(0.5):
        w, _ = coded_weight(g, (k, n), g.slip(1, 0))
    else:
        block = g.choice([2, 16, 32])
        codes = g.rng.integers(-8, 8, (k, n)).astype(g.choice([ml_dtypes.int4, np.int8]))
        scale = g.random_array((-(-k // block), n), 0.05)
        w = g.emit("DequantizeLinear", codes, scale, axis=0, block_size=block)
    if k and g.chance(0.2):
        return g.emit("Gather", w, g.ints(g.rng.integers(-k, k, 3)))
    return tail(g, g.emit("MatMul", x, w), (n,))


@move
def half_precision(g):
    x = g.emit("Cast", ranked(g, 2, 3, 4), to=10)
    g.tolerance = 0.01
    for _ in range(g.randint(1, 3)):
        n, kind = x.shape[-1], g.randrange(5)
        w = g.random_array((n, n) if kind == 0 else n, 1 / math.sqrt(n + 1)).astype(np.float16)
        if kind < 2:
            x = g.emit("MatMul" if kind == 0 else g.choice(["Add", "Mul"]), x, w)
        elif kind == 2:
            x = g.emit("Concat", g.emit("Neg", x), x, axis=g.axis(x))
        else:
            x = g.emit(g.choice(["Softmax", "Tanh", "Relu", "Transpose"]), x)
    return g.emit("Cast", x, to=1)
