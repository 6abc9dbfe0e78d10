"""DFT and STFT against numpy."""

import numpy as np
import pytest

from support import Const, check, one_node, randn


def parts(z):
    return np.stack([z.real, z.imag], -1)


@pytest.mark.parametrize("n", [1, 2, 3, 8, 30, 37, 74, 77, 400, 961, 1009])
def test_dft_of_any_length(n):
    x = randn(2, 50, 3, 2, dtype=np.float64)
    z = x[..., 0] + 1j * x[..., 1]
    for signal, attributes, expected in [
        (x, {}, parts(np.fft.fft(z, n, 1))),
        (x, {"inverse": 1}, parts(np.fft.ifft(z, n, 1))),
        (x[..., :1], {}, parts(np.fft.fft(z.real, n, 1))),
        (x[..., :1], {"onesided": 1}, parts(np.fft.rfft(z.real, n, 1))),
        (x, {"onesided": 1, "inverse": 1}, np.fft.irfft(z, n, 1)[..., None]),
    ]:
        model, feed = one_node("DFT", [signal, Const(np.int64(n)), np.int64(1)], **attributes)
        check(model, feed, expected, tolerance=1e-13)


@pytest.mark.parametrize("width", [1, 2])
def test_stft(width):
    x, window = randn(2, 4000, width), randn(400)
    z = x.astype(np.float64) @ np.array([1, 1j][:width])
    frames = np.lib.stride_tricks.sliding_window_view(z, 400, 1)[:, ::160] * window
    expected = parts(np.fft.fft(frames)[..., : 201 if width == 1 else 400]).astype(np.float32)
    inputs = [x, Const(np.int64(160)), window]
    check(*one_node("STFT", inputs, onesided=2 - width, dynamic=True), expected, threads=2)
