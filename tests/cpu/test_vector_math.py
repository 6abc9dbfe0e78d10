"""The error bounds that src/cpu/vec/vec_math.h states, on every instruction set."""

import math

import numpy as np
import pytest

from support import isas, one_node, run

SPECIAL = [0, -0.0, np.inf, -np.inf, np.nan, 88.7, 88.8, -87, -104]
EVERY_EXPONENT = np.arange(0, 2**32, 65521, dtype=np.uint32).view(np.float32)
X = np.concatenate([EVERY_EXPONENT, np.linspace(-12, 12, 50001), SPECIAL], dtype=np.float32)
FLUSHED = 2e-38


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softplus(x):
    return np.logaddexp(x, 0)


def gelu(x):
    return x * np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2


def gelu_tanh(x):
    return x * sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))


def errors(op, function, **attributes):
    """The absolute errors on each instruction set, and the exact sizes. The rest must be equal."""
    model, feed = one_node(op, [X], **attributes)
    with np.errstate(all="ignore"):
        exact = function(X.astype(np.float64))
        rounded = exact.astype(np.float32)
    finite = np.isfinite(rounded)
    for isa in isas():
        (y,) = run(model, feed, isa=isa)
        np.testing.assert_array_equal(y[~finite], rounded[~finite], isa)
        yield X[finite], np.abs(y[finite] - exact[finite]), np.abs(exact[finite])


@pytest.mark.parametrize(
    ("op", "function", "relative", "absolute"),
    [
        ("Exp", np.exp, 4e-7, FLUSHED),
        ("Sigmoid", sigmoid, 4e-7, FLUSHED),
        ("Softplus", softplus, 4e-7, FLUSHED),
        ("Elu", lambda x: np.where(x > 0, x, np.expm1(x)), 4e-7, FLUSHED),
        ("Log", np.log, 5e-7, 0),
        ("Tanh", np.tanh, 5e-7, FLUSHED),
        ("Erf", np.vectorize(math.erf), 5e-7, FLUSHED),
        ("Mish", lambda x: x * np.tanh(softplus(x)), 6e-7, 100 * FLUSHED),
        ("Sin", np.sin, 3e-7, 2e-10),
        ("Cos", np.cos, 3e-7, 2e-10),
        ("Round", np.rint, 0, 0),
        ("Floor", np.floor, 0, 0),
        ("Ceil", np.ceil, 0, 0),
    ],
)
def test_relative_error(op, function, relative, absolute):
    for _, error, size in errors(op, function):
        assert np.all(error <= np.maximum(relative * size, absolute))


@pytest.mark.parametrize(("approximate", "function"), [("none", gelu), ("tanh", gelu_tanh)])
def test_gelu(approximate, function):
    for x, error, size in errors("Gelu", function, approximate=approximate):
        assert np.all(error <= 4e-7 * np.abs(x) + FLUSHED)
        assert np.all((error <= 2e-3 * size + FLUSHED)[x > -5.5])


def test_swish():
    for x, error, size in errors("Swish", lambda x: x * sigmoid(x), opset=24):
        assert np.all(error <= 4e-7 * np.abs(x) + FLUSHED)
        assert np.all(error <= 1e-5 * size + 100 * FLUSHED)


@pytest.mark.parametrize(("op", "low"), [("Tanh", -1), ("Erf", -1), ("Sigmoid", 0)])
def test_limits_are_reached_and_never_passed(op, low):
    model, feed = one_node(op, [X[~np.isnan(X)]])
    for isa in isas():
        (y,) = run(model, feed, isa=isa)
        assert (y.min(), y.max()) == (low, 1)
        assert set(y[np.abs(feed["x0"]) > 100]) == {low, 1}


RARER = {"Asin": np.arcsin, "Acos": np.arccos, "Atan": np.arctan, "Tan": np.tan, "Sinh": np.sinh}
RARER |= {"Cosh": np.cosh, "Asinh": np.arcsinh, "Acosh": np.arccosh, "Atanh": np.arctanh}
RARER |= {"Expm1": np.expm1, "Log1p": np.log1p, "Softsign": lambda x: x / (1 + np.abs(x))}
RARER |= {"Celu": lambda x: np.where(x > 0, x, np.expm1(x))}


@pytest.mark.parametrize("op", RARER)
def test_the_rarer_functions(op):
    for _, error, size in errors(op, RARER[op], opset=29):
        assert np.all(error <= np.maximum(4e-7 * size, 2e-45))


DOUBLES = RARER | {"Exp": np.exp, "Log": np.log, "Sin": np.sin, "Cos": np.cos, "Tanh": np.tanh}
DOUBLES |= {"Sigmoid": sigmoid, "Softplus": softplus, "Elu": RARER["Celu"], "Sqrt": np.sqrt}
DOUBLES |= {"Floor": np.floor, "Ceil": np.ceil, "Round": np.rint}


@pytest.mark.parametrize("op", DOUBLES)
def test_float64(op):
    every_exponent = (np.arange(20011, dtype=np.uint64) * (2**64 // 20011)).view(np.float64)
    ranges = [np.linspace(-bound, bound, 4001) for bound in (1, 12, 750, 6e5)]
    x = np.concatenate([every_exponent, *ranges, np.pi / 2 * np.arange(999), SPECIAL])
    with np.errstate(all="ignore"):
        exact = DOUBLES[op](x)
    for isa in isas():
        (y,) = run(*one_node(op, [x], opset=29), isa=isa)
        np.testing.assert_allclose(y, exact, rtol=1e-15, atol=1e-323, err_msg=isa)
        assert np.all(np.signbit(y) == np.signbit(exact), where=exact == 0) or "lu" in op


def test_power_is_right_to_the_last_place():
    exponents = np.float32([0, 1, -3, 4, 2.2, -0.7, 31, 2**24, 1e30, np.inf, -np.inf, np.nan])
    bases = np.concatenate([X[~np.isnan(X)][::37], np.float32([*SPECIAL, 1, -1])])[:, None]
    with np.errstate(all="ignore"):
        exact = (bases.astype(np.float64) ** exponents).astype(np.float32)
    for isa in isas():
        (y,) = run(*one_node("Pow", [bases, exponents]), isa=isa)
        np.testing.assert_allclose(y, exact, rtol=1.2e-7, atol=2e-45, err_msg=isa)
