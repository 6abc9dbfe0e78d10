"""Reductions, running totals and Softmax in each element type and layout, against numpy."""

import numpy as np
import pytest

from support import Const, check, one_node, randn

TYPES = [np.float32, np.float64, np.int64, np.int32, np.uint8, np.int8]
# Along axis 1: long rows, short rows, many columns, few columns, and few short columns.
SHAPES = [(5, 4500), (7, 67), (3, 139), (301, 3), (2, 300, 277), (2, 700, 3), (70, 5, 2), (3, 1, 4)]
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def values(shape, dtype):
    """Whole numbers, so that many are equal. Floats also get a NaN and infinities."""
    x = np.round(randn(*shape) * 20).astype(np.int64).astype(dtype)
    if x.dtype.kind == "f":
        x.flat[[1, x.size // 2, -2]] = np.nan, np.inf, -np.inf
    return x


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_reductions(shape, dtype):
    x = values(shape, dtype)
    signs = np.sign(x) + (x == 0).astype(dtype)
    wide = x.astype(np.float64)
    for op, data, expected in [
        ("ReduceSum", x, x.sum(1, dtype)),
        ("ReduceMax", x, x.max(1)),
        ("ReduceMin", x, x.min(1)),
        ("ReduceL1", x, np.abs(x).sum(1, dtype)),
        ("ReduceSumSquare", x, (x * x).sum(1, dtype)),
        ("ReduceMean", x, wide.mean(1).astype(dtype)),
        ("ReduceProd", signs, signs.prod(1, dtype)),
    ]:
        model, feed = one_node(op, [data, Const([1])], keepdims=0)
        check(model, feed, expected, 1e-6, threads=2 if op == "ReduceSum" else 1)
    check(*one_node("ArgMax", [x], axis=1, keepdims=0), x.argmax(1))
    last = shape[1] - 1 - x[:, ::-1].argmin(1)
    check(*one_node("ArgMin", [x], axis=1, keepdims=0, select_last_index=1), last)


def test_what_is_wider_than_the_type_on_the_way():
    large = np.full((3, 100), 2**31 - 1, np.int32)
    check(*one_node("ReduceMean", [large, Const([1])]), large[:, :1])
    check(*one_node("ReduceL2", [large // 16, Const([1])]), large[:, :1] // 16 * 10)
    factors = np.tile(np.float32([2.0**100, 2.0**-100]), (2, 64))[:, :8].copy()
    check(*one_node("ReduceProd", [factors, Const([1])]), np.ones((2, 1), np.float32))
    flags = randn(40, 100) > 2.5
    check(*one_node("ReduceMax", [flags, Const([1])]), flags.any(1, keepdims=True))
    check(*one_node("ReduceMin", [~flags, Const([1])]), ~flags.any(1, keepdims=True))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64, np.int32, np.int8])
@pytest.mark.parametrize(("exclusive", "reverse"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_running_totals(dtype, exclusive, reverse):
    order = slice(None, None, -1 if reverse else 1)
    for shape in [*SHAPES, (1, 9, 1100)]:
        x = values(shape, dtype)
        for op, function, data in ("CumSum", np.add, x), ("CumProd", np.multiply, np.sign(x)):
            terms = data[:, order]
            if exclusive:
                terms = np.insert(terms[:, :-1], 0, function.identity, axis=1)
            expected = function.accumulate(terms, 1, dtype)[:, order]
            model, feed = one_node(
                op, [data, np.array(1)], opset=26, exclusive=exclusive, reverse=reverse
            )
            check(model, feed, expected, 0, threads=2 if op == "CumSum" else 1)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-6), (np.float64, 1e-14)])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_softmax_and_its_kin(shape, dtype, tolerance):
    x = values(shape, dtype) / 4
    wide = x.astype(np.float64)
    shifted = wide - wide.max(1, keepdims=True)
    logarithm = shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
    check(*one_node("Softmax", [x], axis=1), np.exp(logarithm).astype(dtype), tolerance, threads=2)
    check(*one_node("LogSoftmax", [x], axis=1), logarithm.astype(dtype), tolerance)
    total = np.log(np.exp(wide).sum(1, keepdims=True)).astype(dtype)
    check(*one_node("ReduceLogSumExp", [x, Const([1])]), total, tolerance)


@pytest.mark.parametrize("dtype", [np.float64, np.int64, np.int32, np.uint8])
@pytest.mark.parametrize("largest", [0, 1])
def test_top_k(dtype, largest):
    x = values((3, 1500), dtype)
    keys = np.nan_to_num(x.astype(np.float64), nan=2e9, posinf=1e9, neginf=-1e9)
    order = np.argsort(-keys if largest else keys, kind="stable")[:, :7]
    model, feed = one_node("TopK", [x, Const([7])], outputs=2, largest=largest)
    check(model, feed, [np.take_along_axis(x, order, 1), order], 0)
