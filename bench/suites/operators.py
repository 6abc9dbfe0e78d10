"""Single operators: reductions, NonZero, Multinomial and element-wise arithmetic."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper

from bench import contest

OPSET = 17


def add_arguments(parser: argparse.ArgumentParser) -> None:
    contest.add_arguments(parser)
    parser.set_defaults(peers=["onnxruntime"], seconds=0.5)


def _write(path: Path, op: str, inputs: list[NDArray[Any]], **attributes: Any) -> contest.Case:
    feed = {f"x{i}": x for i, x in enumerate(inputs)}
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feed.items()
    ]
    node = helper.make_node(op, list(feed), ["y"], **attributes)
    graph = helper.make_graph([node], op, declared, [helper.make_empty_tensor_value_info("y")])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=8)
    onnx.save(onnx.shape_inference.infer_shapes(model), path)
    # Two runtimes draw different samples, so only their shapes can be compared.
    return contest.Case(path.name, path, feed, np.finfo(float).max if op == "Multinomial" else 1e-4)


def _cases(folder: Path) -> Iterator[contest.Case]:
    rng = np.random.default_rng(0)

    def normal(*shape: int) -> NDArray[np.float32]:
        return rng.standard_normal(shape, np.float32)

    square, logits, image = normal(1024, 1024), normal(8, 50257), normal(1, 64, 56, 56)
    yield _write(folder / "sum-square-rows", "ReduceSumSquare", [square], axes=[1])
    yield _write(folder / "sum-square-columns", "ReduceSumSquare", [square], axes=[0])
    for percent in (1, 50):
        sparse = square * (rng.random(square.shape) < percent / 100)
        yield _write(folder / f"non-zero-{percent}%", "NonZero", [sparse])
    yield _write(folder / "multinomial", "Multinomial", [logits])
    yield _write(folder / "arg-max", "ArgMax", [logits], axis=1)
    yield _write(folder / "mean-pixels", "ReduceMean", [image], axes=[2, 3])
    yield _write(folder / "add", "Add", [image, normal(*image.shape)])
    yield _write(folder / "scale-channels", "Mul", [normal(1, 2048, 7, 7), normal(2048, 1, 1)])
    yield _write(folder / "scale-rgb", "Mul", [normal(1, 224, 224, 3), normal(3)])
    yield _write(folder / "where", "Where", [normal(56, 56) > 0, image, normal()])
    for op in ("Sigmoid", "Tanh", "Erf", "Sin"):
        yield _write(folder / op.lower(), op, [image])


def run(arguments: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        contest.run(_cases(Path(folder)), arguments)
