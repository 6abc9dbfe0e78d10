"""The element-wise kernels of each element type, against numpy or the reference kernels."""

import ml_dtypes
import numpy as np
import pytest
from onnx import helper

from support import Const, check, isas, one_node, plan_steps, randn, run

INTEGERS = [np.uint8, np.int8, np.uint16, np.int16, np.uint32, np.int32, np.uint64, np.int64]
FLOATS = [np.float16, np.float32, np.float64]
SPECIAL = [np.nan, np.inf, -np.inf, 0, -0.0, 0.5, -1.5, 2.5, 300, 7e4, -3e9, 1e19, 1 + 2.0**-11]
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def values(dtype, seed=0, count=333):
    """Ordinary ones, and then those at the type's edges, in a different order for each seed."""
    rng = np.random.default_rng(seed)
    if dtype in INTEGERS:
        info = np.iinfo(dtype)
        edges = np.array([info.min, info.max, info.max - 1, 0, 1], dtype)
        edges = np.concatenate([edges, rng.integers(info.min, info.max, 5, dtype)])
    else:
        edges = np.array(SPECIAL).astype(dtype)
    ordinary = rng.integers(-9, 70, count) / (1 if dtype in INTEGERS else 4)
    mixed = np.concatenate([edges.repeat(9), np.full(40, -1).astype(dtype)])
    return np.concatenate(
        [
            ordinary.astype(np.int64 if dtype in INTEGERS else float).astype(dtype),
            rng.permutation(mixed),
        ]
    )


def check_exactly(op, inputs, expected=None, **attributes):
    model, feed = one_node(op, inputs, **attributes)
    expected = run(model, feed, optimize=0) if expected is None else expected
    check(model, feed, expected, tolerance=0)


@pytest.mark.parametrize("dtype", [*INTEGERS, np.float64])
def test_arithmetic_and_comparisons(dtype):
    a, b = values(dtype, 1), values(dtype, 2)
    functions = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Max": np.maximum}
    functions |= {"Min": np.minimum, "Equal": np.equal, "Less": np.less, "Greater": np.greater}
    functions |= {"LessOrEqual": np.less_equal, "GreaterOrEqual": np.greater_equal}
    for op, function in functions.items():
        check_exactly(op, [a, b], function(a, b))
    check_exactly("Div", [a, b])
    check_exactly("Clip", [a, dtype(2), dtype(9)], a.clip(2, 9))
    check_exactly("Clip", [a, dtype(2)])
    check_exactly("Abs", [a], np.abs(a))
    check_exactly("Sign", [a], np.sign(a))
    if a.dtype.kind != "u":
        check_exactly("Neg", [a], -a)
        check_exactly("Relu", [a], np.maximum(a, 0))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_bits_and_remainders(dtype):
    a, b = values(dtype, 1), values(dtype, 2)
    check_exactly("BitwiseAnd", [a, b], a & b)
    check_exactly("BitwiseOr", [a, b], a | b)
    check_exactly("BitwiseXor", [a, b], a ^ b)
    check_exactly("BitwiseNot", [a], ~a)
    check_exactly("BitShift", [a, b], a << b, direction="LEFT")
    check_exactly("BitShift", [a, b], a >> b, direction="RIGHT")
    check_exactly("Mod", [a, b], a % b)
    check_exactly("Mod", [a, b], np.fmod(a, b), fmod=1)


@pytest.mark.parametrize("dtype", FLOATS)
def test_steps_and_tests(dtype):
    x = values(dtype)
    check_exactly("Sign", [x], np.sign(x))
    check_exactly("IsNaN", [x], np.isnan(x))
    check_exactly("IsInf", [x], np.isinf(x))
    check_exactly("IsInf", [x], np.isposinf(x), detect_negative=0)
    check_exactly("IsInf", [x], np.isneginf(x), detect_positive=0)
    check_exactly("ThresholdedRelu", [x], np.where(x > 2.5, x, 0), alpha=2.5)
    check_exactly("Shrink", [x], lambd=1.5, bias=0.25)
    check_exactly("LeakyRelu", [x], np.where(x < 0, x / 4, x), alpha=0.25)
    check_exactly("PRelu", [x, x[:1]], np.where(x < 0, x * x[0], x))


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float64])
@pytest.mark.parametrize("exponent", [np.int64(2), np.int32(3), np.float32(2)])
def test_powers_of_mixed_types(dtype, exponent):
    check_exactly("Pow", [values(dtype), Const(exponent)])


def test_booleans():
    a, b = randn(333, seed=1) > 0, randn(333, seed=2) > 0
    check_exactly("Xor", [a, b], a ^ b)
    check_exactly("Equal", [a, b], a == b)


@pytest.mark.parametrize("dtype", [np.int16, np.float64])
@pytest.mark.parametrize(
    "shapes",
    [((9000, 3), (3,)), ((700, 1, 2), (1, 90, 2)), ((400, 70), (400, 1)), ((40, 1300), (1300,))],
    ids=str,
)
def test_broadcasting(dtype, shapes):
    a, b = ((randn(*shape) * 100).astype(dtype) for shape in shapes)
    check(*one_node("Sub", [a, b]), a - b, tolerance=0, threads=2)
    check(*one_node("Where", [b > 0, b, a]), np.where(b > 0, b, a), tolerance=0)


CASTABLE = [*INTEGERS, *FLOATS, ml_dtypes.bfloat16, bool]


@pytest.mark.parametrize("source", CASTABLE)
def test_every_cast_gives_what_the_reference_does(source):
    x = values(source, count=1300)
    for target in CASTABLE:
        model, feed = one_node("Cast", [x], to=helper.np_dtype_to_tensor_dtype(np.dtype(target)))
        (expected,) = run(model, feed, optimize=0)
        for isa in isas():
            (y,) = run(model, feed, isa=isa)
            assert np.all((y == expected) | (y != y) & (expected != expected)), (target, isa)


@pytest.mark.parametrize(("op", "dtype"), [("Tanh", np.float64), ("Abs", np.int16)])
def test_these_leave_the_reference_kernel(op, dtype):
    (step,) = plan_steps(one_node(op, [values(dtype)])[0])
    assert step["kernel"] == "elementwise_typed"


@pytest.mark.parametrize("dtype", [np.int16, np.uint16, np.int8, ml_dtypes.int4])
@pytest.mark.parametrize(
    ("shape", "attributes"),
    [
        ((), {}),
        ((6,), {"axis": 0}),
        ((500,), {"axis": 1}),
        ((6, 5), {"axis": 1, "block_size": 100}),
        ((2, 500), {"axis": 0, "block_size": 3}),
    ],
)
def test_quantising_and_back(dtype, shape, attributes):
    x = np.resize(values(np.float32), (6, 500))
    scale, zero = np.abs(randn(*shape)).round() / 4 + 0.5, np.abs(randn(*shape)).astype(dtype)
    parameters = [Const(np.float32(scale)), Const(zero)]
    check_exactly("QuantizeLinear", [x, *parameters], **attributes)
    (quantised,) = run(*one_node("QuantizeLinear", [x, *parameters], **attributes))
    check_exactly("DequantizeLinear", [quantised, *parameters], **attributes)
    check_exactly("DequantizeLinear", [quantised, parameters[0]], **attributes)
    check_exactly(
        "DequantizeLinear", [np.resize(values(np.int32), x.shape), parameters[0]], **attributes
    )
