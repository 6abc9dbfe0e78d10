"""Products without packed float32 weights, against numpy."""

import numpy as np
import pytest

from support import Const, check, one_node, randn

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def values(shape, dtype, seed):
    """Whole numbers, whose sums are exact. Integers wrap, and floats get a NaN and an infinity."""
    x = np.round(randn(*shape, seed=seed) * 9).astype(np.int64).astype(dtype)
    if x.dtype.kind != "f":
        x.flat[0] = np.iinfo(dtype).max
    elif x.size > 50:
        x.flat[[3, -2]] = np.nan, np.inf
    return x


def product(a, b):
    """Without BLAS, which may pass over zeros."""
    b = b[:, None] if (is_vector := b.ndim == 1) else b
    y = (a[..., None] * b[..., None, :, :]).sum(-2, a.dtype)
    return y[..., 0] if is_vector else y


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64, np.uint32])
@pytest.mark.parametrize(
    "shapes",
    [
        ((401, 19), (19, 77)),
        ((3, 1, 7, 33), (2, 33, 5)),
        ((2, 45), (45, 1003)),
        ((3, 2, 45), (3, 45, 70)),
        ((777, 37), (37,)),
        ((1001, 3), (3, 3)),
        ((301, 2), (2, 4)),
        ((301, 4), (4, 2)),
    ],
    ids=str,
)
def test_matmul(shapes, dtype):
    a, b = values(shapes[0], dtype, 1), values(shapes[1], dtype, 2)
    check(*one_node("MatMul", [a, b]), product(a, b), 0, threads=2)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("m", "k", "n"), [(4, 70, 131), (29, 21, 45), (5, 1, 9), (83, 20, 1), (99, 3, 3)]
)
@pytest.mark.parametrize(("trans_a", "trans_b"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_gemm(trans_a, trans_b, m, k, n, dtype):
    a, b, c = values((m, k), dtype, 1), values((k, n), dtype, 2), values((n,), dtype, 3)
    left, right = a.T.copy() if trans_a else a, b.T.copy() if trans_b else b
    for given in right, Const(right):
        model, feed = one_node(
            "Gemm", [left, given, Const(c)], transA=trans_a, transB=trans_b, alpha=2.0
        )
        check(model, feed, 2 * product(a, b) + c, 0, threads=2)


@pytest.mark.parametrize("op", ["LayerNormalization", "RMSNormalization"])
def test_normalising_float64(op):
    x, scale = values((9, 5, 77), np.float64, 1), randn(5, 77, dtype=np.float64)
    centred = x - x.mean((1, 2), keepdims=True) if op[0] == "L" else x
    y = centred / np.sqrt((centred**2).mean((1, 2), keepdims=True) + 0.25) * scale
    check(*one_node(op, [x, Const(scale)], axis=1, epsilon=0.25, opset=23), y, 1e-14)
