"""Libraries that call onnxruntime give the same results, unmodified, on graft."""

import numpy as np
import pytest

from bench.clients import Client

HEAVY = ["silero_vad", "rapidocr", "piper_tts"]


@pytest.mark.parametrize(
    "name",
    ["magika", "faster_whisper", *(pytest.param(name, marks=pytest.mark.heavy) for name in HEAVY)],
)
def test_same_results(name):
    with Client(name, "onnxruntime") as peer:
        expected = peer.work()
    with Client(name, "graft") as graft:
        results = [graft.work(), graft.work()]
    for result in results:
        for key, want in expected.items():
            assert want.size > 0, f"the job gives the client no {key} to find"
            if want.dtype.kind == "f":
                tolerance = 1e-3 * np.abs(want).max()
                np.testing.assert_allclose(result[key], want, 0, tolerance, err_msg=key)
            else:
                np.testing.assert_array_equal(result[key], want, key)
