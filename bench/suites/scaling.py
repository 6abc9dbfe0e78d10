"""How the time and memory of loading grow with the number of nodes, in graphs of four forms."""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import onnx
from onnx import helper

from bench import report
from bench.models import ROOT

Nodes = list[onnx.NodeProto]
CYCLE = ("Softmax", "Transpose", "Tanh", "Neg")


def chain(count: int) -> Nodes:
    """Each node reads the one before it."""
    return [helper.make_node(CYCLE[i % 4], [f"x{i}"], [f"x{i + 1}"]) for i in range(count)]


def _branches(count: int) -> Nodes:
    return [helper.make_node("Elu", ["x0"], [f"b{i}"], alpha=1 + i / count) for i in range(count)]


def wide(count: int) -> Nodes:
    """All read the input, and one node reads them all, so all are alive at once."""
    branches = _branches(count - 1)
    return [*branches, helper.make_node("Concat", [b.output[0] for b in branches], ["y"], axis=1)]


def comb(count: int) -> Nodes:
    """Half read the input, and the other half fold those in one at a time."""
    teeth = range(count // 2)
    spine = [helper.make_node("MatMul", [f"x{i}", f"b{i}"], [f"x{i + 1}"]) for i in teeth]
    return _branches(len(teeth)) + spine


def fan(count: int) -> Nodes:
    """All read the input, and each is an output."""
    return _branches(count)


FORMS: dict[str, Callable[[int], Nodes]] = {"chain": chain, "wide": wide, "comb": comb, "fan": fan}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("counts", nargs="*", type=int, default=[10_000, 100_000])
    parser.add_argument("-r", "--rounds", type=int, default=3, help="default: %(default)s")


def _save(nodes: Nodes, path: Path) -> None:
    source = helper.make_tensor_value_info("x0", onnx.TensorProto.FLOAT, [4, 4])
    read = {name for node in nodes for name in node.input}
    results = [
        helper.make_empty_tensor_value_info(n.output[0]) for n in nodes if n.output[0] not in read
    ]
    graph = helper.make_graph(nodes, "scaling", [source], results)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]), path)


def _load(path: Path) -> tuple[float, float]:
    words = ["bench", str(path), "--threads", "1", "--seconds", "0.01", "--json"]
    figures = json.loads(subprocess.check_output([str(ROOT / "build" / "graft"), *words]))
    return figures["load_ms"], figures["peak_rss_bytes"]


def run(arguments: argparse.Namespace) -> None:
    print(f"{report.processor()}; from opening to ready to run, the best of {arguments.rounds}")
    print(report.table_head("graph", ["load, ms", "us a node", "peak, MB", "kB a node"]))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        for name, form in FORMS.items():
            for count in arguments.counts:
                _save(form(count), path)
                ms, peak = min(_load(path) for _ in range(arguments.rounds))
                figures = (ms, 1e3 * ms / count, peak / 1e6, peak / 1e3 / count)
                cells = [report.figure(value) for value in figures]
                print(report.table_line(f"{name}, {count:,} nodes", cells), flush=True)
