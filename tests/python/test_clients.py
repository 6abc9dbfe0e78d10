"""Libraries that call ONNX Runtime give the same results, unmodified, under `graft exec`."""

import numpy as np
import pytest

from bench.clients import CLIENTS, Client

LIGHT = ["magika", "faster_whisper"]


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=() if name in LIGHT else pytest.mark.heavy) for name in CLIENTS],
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
