"""What the tests of int8 models share."""

import numpy as np

from support import Const

f32, i8, u8, i32 = np.float32, np.int8, np.uint8, np.int32


def codes(dtype, *shape, seed=0):
    """Integers from the whole range of the type."""
    limits = np.iinfo(dtype)
    rng = np.random.default_rng([seed, *shape])
    return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def scales(*shape, size=0.02):
    return np.asarray(size * np.random.default_rng(shape).uniform(0.5, 1.5, shape), f32)


def constants(*values):
    return [None if value is None else Const(value) for value in values]


def assert_within_a_step(actual, expected, part=0.02):
    """For results whose rounding may go either way: `part` of them may differ, by 1."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    difference = np.abs(actual.astype(int) - expected)
    assert difference.max() <= 1
    assert difference.mean() <= part
