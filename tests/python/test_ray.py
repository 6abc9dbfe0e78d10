"""examples/ray_batch.py on a local Ray instance, with a worker killed on the way."""

import os
import signal

import numpy as np
import pytest

import graft
from command import DEMO
from examples import ray_batch

pytestmark = pytest.mark.heavy
FILES, ROWS_PER_FILE, FATAL_ROW = 8, 100, 470


def test_every_row_comes_out_once(tmp_path):
    import pyarrow as pa
    from pyarrow import parquet

    images = np.random.default_rng(0).random((FILES * ROWS_PER_FILE, 1, 24, 24), np.float32)
    source, target, killed = tmp_path / "in", tmp_path / "out", tmp_path / "killed"
    source.mkdir()
    for rows in np.arange(len(images)).reshape(FILES, -1):
        table = pa.table(
            {"row": rows, "image": pa.FixedShapeTensorArray.from_numpy_ndarray(images[rows])}
        )
        parquet.write_table(table, source / f"{rows[0]}.parquet")

    class DiesOnce(ray_batch.Predictor):
        def __call__(self, batch):
            if FATAL_ROW in batch["row"] and not killed.exists():
                killed.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return super().__call__(batch)

    with ray_batch.local_ray(workers=2):
        ray_batch.predict(DEMO / "shapes.onnx", source, target, 2, DiesOnce)

    assert killed.exists()
    results = parquet.read_table(target).sort_by("row").to_pydict()
    assert results["row"] == list(range(len(images)))
    (expected,) = graft.load(DEMO / "shapes.onnx", threads=1).run({"image": images})
    np.testing.assert_allclose(np.stack(results["probabilities"]), expected, rtol=0, atol=1e-5)
