"""graft and its peers behind one interface, each set up as its makers advise for low latency."""

import importlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from bench.models import Feed

Run = Callable[[], Any]
"""Runs a loaded model on its feed, and gives the outputs in order."""

Infer = Callable[[Feed], Any]
"""The same, on any feed."""

PEERS = ("onnxruntime", "openvino")


def _graft(path: Path, feed: Feed | None, threads: int, **options: Any) -> Infer:
    import graft

    return graft.load(path, threads=threads, **options).run


def _onnxruntime(path: Path, feed: Feed | None, threads: int) -> Infer:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    return partial(session.run, None)


def _openvino(path: Path, feed: Feed | None, threads: int, precision: str = "f32") -> Infer:
    import openvino

    core = openvino.Core()
    model = core.read_model(path)
    if feed:
        model.reshape({name: list(value.shape) for name, value in feed.items()})
    settings = {
        "INFERENCE_PRECISION_HINT": precision,
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    return lambda inputs: request.infer(inputs, share_inputs=True, share_outputs=True).to_tuple()


_LOADERS: dict[str, Callable[..., Infer]] = {
    "graft": _graft,
    "onnxruntime": _onnxruntime,
    "openvino": _openvino,
}


def load_open(runtime: str, path: Path, threads: int, feed: Feed | None = None) -> Infer:
    """`runtime` is a name, perhaps with options: "graft:isa=avx2", "openvino:precision=bf16".

    With a `feed`, the model may serve its shapes alone.
    """
    name, *options = runtime.split(":")
    return _LOADERS[name](path, feed, threads, **dict(pair.split("=", 1) for pair in options))


def load(runtime: str, path: Path, feed: Feed, threads: int) -> Run:
    return partial(load_open(runtime, path, threads, feed), feed)


def version(runtime: str) -> str:
    return str(importlib.import_module(runtime.split(":")[0]).__version__)
