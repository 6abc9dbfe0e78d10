"""Batch inference over Parquet files with Ray Data.

    python ray_batch.py MODEL INPUT_FOLDER OUTPUT_FOLDER

A column named after an input of the model feeds it. Each row comes out with its other columns and
a new one for each output. The model is compiled once and every worker maps that file, so the
workers of one machine share one copy of the weights.
"""

import argparse
import os
import site
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import graft

Batch = dict[str, Any]

BATCH_ROWS = 64
BLOCK_ROWS = 256  # what a worker takes at a time, and so the most that one of its tasks loses


class Predictor:
    """One worker. Ray starts another in place of one that dies, and repeats its batches."""

    def __init__(self, compiled: Path) -> None:
        self.model = graft.load(compiled, threads=1)

    def __call__(self, batch: Batch) -> Batch:
        feed = {info.name: np.stack(batch.pop(info.name)) for info in self.model.inputs}
        names = [info.name for info in self.model.outputs]
        return batch | dict(zip(names, self.model.run(feed), strict=True))


def predict(
    model: Path, source: Path, target: Path, workers: int, predictor: type = Predictor
) -> None:
    """On a cluster, all three paths must be on storage that every machine sees."""
    import ray.data

    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        compiled = Path(folder).resolve() / "model.graft"
        graft.compile(model, compiled)
        blocks = ray.data.read_parquet(str(source)).repartition(
            target_num_rows_per_block=BLOCK_ROWS
        )
        rows = blocks.map_batches(
            predictor,
            fn_constructor_args=[compiled],
            batch_size=BATCH_ROWS,
            compute=ray.data.ActorPoolStrategy(size=workers),
        )
        rows.write_parquet(str(target))


@contextmanager
def local_ray(workers: int) -> Iterator[None]:
    """A Ray instance that talks over loopback only. Enter it before Ray is first imported."""
    with tempfile.TemporaryDirectory() as home:
        # Even with usage statistics off, Ray asks the clouds' metadata servers where it is running,
        # unless it finds this file.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        settings = {
            "HOME": home,
            "PYTHONUSERBASE": site.getuserbase(),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system: keep to 127.0.0.1
        }
        with mock.patch.dict(os.environ, settings):
            import ray

            # The spare CPU reads and writes.
            with ray.init("local", num_cpus=workers + 1, include_dashboard=False):
                yield


def main() -> None:
    parser = argparse.ArgumentParser(description="Batch inference over Parquet files.")
    for name in ("model", "source", "target"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--address", help="of a running cluster; by default, start a local Ray")
    options = parser.parse_args()
    if options.address:
        import ray

        connection = ray.init(options.address)
    else:
        connection = local_ray(options.workers)
    with connection:
        predict(options.model, options.source.resolve(), options.target.resolve(), options.workers)


if __name__ == "__main__":
    main()
