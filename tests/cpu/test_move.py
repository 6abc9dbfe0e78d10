"""The operators that move elements, against numpy, at sizes that reach every copy loop."""

import numpy as np
import pytest

from support import Const, check, one_node

WIDTHS = [np.uint8, np.int16, np.float32, np.int64]


def values(shape, dtype=np.float32):
    return np.random.default_rng(list(shape)).integers(0, 30000, shape).astype(dtype)


def ints(*numbers):
    return Const(np.array(numbers, np.int64))


def expect(op, inputs, expected, **attributes):
    outputs = len(expected) if isinstance(expected, list) else 1
    check(*one_node(op, inputs, outputs, **attributes), expected, tolerance=0)


@pytest.mark.parametrize("dtype", WIDTHS)
def test_transposed_planes(dtype):
    for short in (2, 3, 4, 5, 8, 17, 67):
        for long in (7, 33, 259):
            for shape in ((2, short, long), (2, long, short)):
                x = values(shape, dtype)
                expect("Transpose", [x], x.transpose(0, 2, 1), perm=[0, 2, 1])


@pytest.mark.parametrize("row", [3, 5, 7, 9, 16, 17, 31, 32, 33, 63, 64, 65, 200, 1025, 17000])
def test_rows_of_every_length(row):
    x, indices = values((3, 4, row), np.uint8), np.array([2, -1, 0, 2])
    expect("Transpose", [x], x.transpose(1, 0, 2), perm=[1, 0, 2])
    expect("Gather", [x, indices], x[:, indices], axis=1)
    scattered = x.copy()
    scattered[[2, 0]] = x[:2] + 1
    expect("ScatterND", [x, np.array([[2], [0]]), x[:2] + 1], scattered)


@pytest.mark.parametrize("seed", range(40))
def test_random_layouts(seed):
    rng = np.random.default_rng(seed)
    rank = int(rng.integers(1, 5))
    shape = rng.choice([1, 2, 3, 5, 18, 37] + [150] * (rank < 3), rank)
    x = values(shape, WIDTHS[seed % 4])

    perm = rng.permutation(rank).tolist()
    expect("Transpose", [x], x.transpose(perm), perm=perm)

    steps = rng.choice([1, 1, 2, -1, -2, 3], rank)
    starts = np.where(steps > 0, 1, -1) * rng.integers(0, 2, rank) - (steps < 0)
    starts, ends = np.maximum(starts, -shape), np.sign(steps) * 1000
    window = tuple(map(slice, starts, ends, steps))
    expect("Slice", [x, ints(*starts), ints(*ends), None, ints(*steps)], x[window])

    repeats = rng.integers(1, 3, rank)
    expect("Tile", [x, ints(*repeats)], np.tile(x, repeats))

    thin = x[tuple(slice(1 if cut else None) for cut in rng.integers(0, 2, rank))].copy()
    expect("Expand", [thin, ints(2, *shape)], np.broadcast_to(thin, (2, *shape)))

    axis = int(rng.integers(rank))
    parts = [p.copy() for p in np.split(x, np.sort(rng.integers(0, shape[axis] + 1, 2)), axis)]
    expect("Concat", parts, x, axis=axis)
    expect("Split", [x, ints(*(p.shape[axis] for p in parts))], parts, axis=axis)

    pads = np.maximum(rng.integers(-1, 7, (2, rank)), -((shape - 1) // 2))
    crops = np.maximum(-pads, 0)
    kept = x[tuple(map(slice, crops[0], shape - crops[1]))]
    for mode in ("constant", "edge", "reflect", "wrap"):
        padded = np.pad(kept, np.maximum(pads, 0).T, mode)
        expect("Pad", [x, ints(*pads.flat)], padded, mode=mode)

    indices = rng.integers(-shape[axis], shape[axis], shape).astype([np.int32, np.int64][seed % 2])
    expect("GatherElements", [x, indices], np.take_along_axis(x, indices, axis), axis=axis)
    sums, where = x.copy(), list(np.indices(shape))
    where[axis] = indices
    np.add.at(sums, tuple(where), x)
    expect("ScatterElements", [x, indices, x], sums, axis=axis, reduction="add")


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int32])
@pytest.mark.parametrize(
    ("k", "length"), [(1, 333), (7, 333), (333, 333), (16, 128), (1, 21), (3, 3)]
)
def test_top_k_breaks_ties_by_index(dtype, k, length):
    x = (values((2, length, 3)) % 101 - 50).astype(dtype)
    if dtype != np.int32:
        x[0, ::90] = np.nan
    keys = np.nan_to_num(x.astype(np.float64), nan=np.inf)
    for largest in (0, 1):
        order = np.argsort(-keys if largest else keys, axis=1, kind="stable")[:, :k]
        expected = [np.take_along_axis(x, order, 1), order]
        expect("TopK", [x, ints(k)], expected, axis=1, largest=largest)


@pytest.mark.parametrize("block", [2, 3, 4])
def test_blocks(block):
    x = values((2, 2 * block * block, 3 * block, 11 * block))
    for mode in ("DCR", "CRD"):
        check(*one_node("DepthToSpace", [x], blocksize=block, mode=mode), tolerance=0)
    check(*one_node("SpaceToDepth", [x], blocksize=block), tolerance=0)


def test_threads_share_large_moves():
    x, indices = values((3, 131, 301)), values((3, 131, 301), np.int64) % 131
    for op, inputs, attributes in [
        ("Transpose", [x], {"perm": [2, 0, 1]}),
        ("Concat", [x, x], {"axis": 0}),
        ("Gather", [x, indices[0, 0]], {"axis": 1}),
        ("GatherElements", [x, indices], {"axis": 1}),
        ("GatherND", [x, indices[:, :, :2].copy()], {"batch_dims": 1}),
        ("Pad", [x, ints(0, 1, 2, 0, 3, 4)], {"mode": "reflect"}),
        ("Trilu", [x], {}),
        ("Hardmax", [x], {}),
    ]:
        check(*one_node(op, inputs, **attributes), tolerance=0, threads=2)
