"""DFT and STFT against numpy."""

import numpy as np
import pytest

from support import Const, check, make_model, node, one_node, randn, run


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


def exported_angle(x, length, turn=np.pi, **changes):
    """PyTorch's atan2 of a spectrum. `changes` gives some results' nodes other inputs."""
    nodes = [
        node("STFT", "x step window", "spectrum"),
        node("Gather", "spectrum first", "real", axis=3),
        node("Gather", "spectrum second", "imaginary", axis=3),
        node("Div", "imaginary real", "ratio"),
        node("Atan", "ratio", "angle"),
        node("Greater", "imaginary zero", "above"),
        node("Add", "angle pi", "more"),
        node("Sub", "angle pi", "less"),
        node("Where", changes.get("turned", "above more less"), "turned"),
        node("Less", changes.get("left", "real zero"), "left"),
        node("Where", changes.get("y", "left turned angle"), "y"),
    ]
    constants = {"step": length, "window": np.ones(length, np.float32), "first": 0, "second": 1}
    constants |= {"zero": np.float32(0), "pi": np.float32(turn)}
    return make_model(nodes, {"x": x}, constants=constants)


@pytest.mark.parametrize(("length", "at_zero"), [(20, np.pi), (16, -np.pi)])
def test_exported_angle_of_a_real_bin(length, at_zero):
    """The first bin has no imaginary part. As written, the graph gives -pi there if the real part
    is negative; so does ONNX Runtime, but only where its transform leaves no rounding error."""
    x = randn(1, 3 * length, 1) - 3
    expected = np.angle(np.fft.rfft(x.reshape(1, 3, length))).astype(np.float32)
    expected[expected == np.float32(np.pi)] = at_zero
    assert (expected[..., 0] == np.float32(at_zero)).all()
    check(exported_angle(x, length), {"x": x}, expected)


@pytest.mark.parametrize(
    ("changes", "first_bin"),
    [
        ({"turn": 100}, -100),
        ({"turned": "above more zero"}, 0),
        ({"left": "real pi"}, -np.pi),
        ({"y": "left turned zero"}, -np.pi),
    ],
)
def test_what_only_resembles_atan2_runs_as_written(changes, first_bin):
    x = randn(1, 60, 1) - 3
    for level in (0, 1):
        (y,) = run(exported_angle(x, 20, **changes), {"x": x}, optimize=level)
        assert (y[..., 0] == np.float32(first_bin)).all()
