"""A deadline is met inside a kernel, and leaves the runner whole."""

import time

import numpy as np
import pytest

import graft
from support import Const, assert_close, load, one_node, randn


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def weights(*shape, dtype=np.float32):
    return Const(ones(*shape, dtype=dtype))


def codes(*shape):
    return ones(*shape, dtype=np.uint8)


def n_bits(rows, size):
    inputs = [ones(rows, size), Const(codes(size, size // 32, 16)), weights(size * size // 32)]
    attributes = {"K": size, "N": size, "bits": 4, "block_size": 32, "domain": "com.microsoft"}
    return one_node("MatMulNBits", inputs, **attributes)


LONG = {  # one step each, of seconds at the least on the scalar kernels
    "MatMul": lambda: one_node("MatMul", [ones(3072, 3072), ones(3072, 3072)]),
    "packed MatMul": lambda: one_node("MatMul", [ones(4096, 3072), weights(3072, 3072)]),
    "batched MatMul": lambda: one_node("MatMul", [ones(64, 1, 96, 2048), ones(32, 2048, 96)]),
    "float64 MatMul": lambda: one_node("MatMul", [ones(2048, 2048, dtype=np.float64)] * 2),
    "MatMulInteger": lambda: one_node(
        "MatMulInteger", [codes(4096, 4096), Const(codes(4096, 4096))]
    ),
    "MatMulNBits": lambda: n_bits(4096, 3072),
    "Conv": lambda: one_node("Conv", [ones(1, 64, 256, 256), weights(64, 64, 16, 16)]),
    "3x3 Conv": lambda: one_node("Conv", [ones(1, 512, 160, 160), weights(512, 512, 3, 3)]),
    "1x7 Conv": lambda: one_node("Conv", [ones(1, 512, 160, 160), weights(512, 512, 1, 7)]),
    "depthwise": lambda: one_node(
        "Conv", [ones(1, 16, 800, 800), weights(16, 1, 60, 60)], group=16
    ),
    "ConvTranspose": lambda: one_node(
        "ConvTranspose", [ones(1, 64, 200, 200), weights(64, 64, 16, 16)]
    ),
    "ConvInteger": lambda: one_node(
        "ConvInteger", [codes(1, 64, 256, 256), Const(codes(64, 64, 24, 24))]
    ),
    "MaxPool": lambda: one_node("MaxPool", [ones(1, 16, 600, 600)], kernel_shape=[200, 200]),
    "Attention": lambda: one_node("Attention", [ones(1, 1, 32768, 32)] * 3, opset=23),
    "LSTM": lambda: one_node(
        "LSTM", [ones(8192, 4, 8), weights(1, 2048, 8), weights(1, 2048, 512)], hidden_size=512
    ),
}


@pytest.mark.parametrize("options", [{"optimize": 0}, {"threads": 1}, {"threads": 2}], ids=str)
@pytest.mark.parametrize("name", LONG)
def test_a_long_kernel_stops(name, options):
    model, feed = LONG[name]()
    loaded = load(model, isa="scalar", **options)
    start = time.process_time()  # which a busy machine does not stretch
    with pytest.raises(graft.CancelledError):
        loaded.run(feed, timeout=0.05)
    assert time.process_time() - start < 1


def test_the_next_run_is_right():
    x, w = randn(1024, 1024), randn(1024, 1024, seed=1)
    model, feed = one_node("MatMul", [x, Const(w)])
    loaded = load(model, threads=2)
    with pytest.raises(graft.CancelledError):
        loaded.run(feed, timeout=1e-4)
    assert_close(loaded.run(feed), [x @ w], 1e-4)
