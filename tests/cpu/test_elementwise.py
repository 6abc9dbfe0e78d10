"""The fast element-wise kernels, against numpy."""

import ml_dtypes
import numpy as np
import pytest
from onnx import helper

from support import check, one_node, randn

BROADCASTS = [
    ((70001,), (70001,)),
    ((3, 37), ()),
    ((), (3, 37)),
    ((300, 131), (131,)),
    ((300, 1), (300, 131)),
    ((2, 5, 7, 7), (5, 1, 1)),
    ((2, 900, 3), (3,)),
    ((2, 9000), (2, 1)),
    ((3, 1, 5, 1), (1, 4, 1, 35)),
]
BINARY = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Max": np.maximum,
    "Min": np.minimum,
    "Equal": np.equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
}


def numbers(shape, dtype, seed):
    """Few distinct values, so that many pairs are equal."""
    return np.asarray(np.random.default_rng(seed).integers(-3, 4, shape)).astype(dtype)


@pytest.mark.parametrize("shapes", BROADCASTS, ids=str)
def test_broadcasting(shapes):
    a, b = randn(*shapes[0], seed=1), randn(*shapes[1], seed=2)
    check(*one_node("Div", [a, b]), a / b, tolerance=0, threads=2)
    check(*one_node("Less", [a, b]), a < b, threads=2)
    check(*one_node("Where", [a > 0, a, b]), np.where(a > 0, a, b), tolerance=0)
    check(*one_node("Where", [b > 0, a, b]), np.where(b > 0, a, b), tolerance=0)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int32, np.int64])
@pytest.mark.parametrize("op", BINARY)
def test_binary(op, dtype):
    a, b = numbers((3, 1), dtype, 1), numbers((3, 77), dtype, 2)
    check(*one_node(op, [a, b]), BINARY[op](a, b), tolerance=0)


@pytest.mark.parametrize("exponent", [1, 2, 3, -1, 0.5, -0.5, 0, 2.5])
def test_power(exponent):
    x, exponent = np.abs(randn(3, 37)) + 0.1, np.float32(exponent)
    check(*one_node("Pow", [x, exponent]), x**exponent, tolerance=1e-6)


def test_logic():
    a, b = randn(5, 77) > 0, randn(77) > 0
    check(*one_node("And", [a, b]), a & b)
    check(*one_node("Or", [a, b]), a | b)
    check(*one_node("Not", [a]), ~a)
    check(*one_node("IsNaN", [np.where(a, np.float32("nan"), np.float32("inf"))]), a)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float16, np.int32, np.int64, np.float64])
def test_where(dtype):
    inputs = [randn(77) > 0, numbers((2, 77), dtype, 1), numbers((), dtype, 2)]
    check(*one_node("Where", inputs), np.where(*inputs), tolerance=0)


def check_cast(x, dtype):
    with np.errstate(all="ignore"):
        expected = x.astype(dtype)
    to = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    check(*one_node("Cast", [x], to=to), expected, tolerance=0)


@pytest.mark.parametrize("source", [bool, np.uint8, np.int8, np.int32, np.int64, np.float32])
def test_cast(source):
    x = (np.abs(randn(101)) * 30 - 0.9).astype(source)
    for target in (bool, np.uint8, np.int32, np.int64, np.float32):
        check_cast(x, target)


def test_cast_past_32_bits():
    check_cast(randn(101) * np.float32(2e9), np.int64)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.filterwarnings("ignore:invalid value")  # numpy, on signalling NaNs
def test_cast_16_bit_floats(dtype):
    check_cast(np.arange(2**16, dtype=np.uint16).view(dtype), np.float32)
    check_cast(np.arange(0, 2**32, 2**15 + 2**12, dtype=np.uint32).view(np.float32), dtype)
