"""A large float32 multiply, as a share of the rate of multiply-adds in registers.

`graft bench --report` times the one and then the other, and is run many times for a short while.
Winograd's inner product, which winograd=0 turns off, can pass 100%: it also uses the adders.
"""

import argparse
import re
import statistics
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench import report
from bench.models import ROOT

SIZE, ROUNDS = 1024, 15


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--isa", default="", help="as in avx2; default: the best present")


def _write_model(path: Path) -> None:
    weights = np.random.default_rng(0).standard_normal((SIZE, SIZE), np.float32)
    x, y = ([helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, weights.shape)] for n in "xy")
    product = helper.make_node("MatMul", ["x", "w"], ["y"])
    graph = helper.make_graph([product], "peak", x, y, [numpy_helper.from_array(weights, "w")])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]), path)


def _rates(model: Path, isa: str, winograd: int) -> tuple[float, float]:
    """The multiply's median and the peak, in GFLOP/s."""
    page = model.with_suffix(".html")
    words = ["bench", str(model), "--threads=1", "--seconds=0.2", f"--report={page}"]
    words += [f"--set=isa={isa}", f"--set=winograd={winograd}"]
    subprocess.run([str(ROOT / "build" / "graft"), *words], check=True, stdout=subprocess.DEVNULL)
    found = dict(re.findall(r'"(median_ms|peak_gflops)":([^,}]+)', page.read_text()))
    return 2 * SIZE**3 / float(found["median_ms"]) / 1e6, float(found["peak_gflops"])


def run(arguments: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "multiply.onnx"
        _write_model(model)
        rounds = [[_rates(model, arguments.isa, on) for on in (0, 1)] for _ in range(ROUNDS)]
    print(report.table_head("medians", ["GFLOP/s", "peak", "share"]))
    for on, turns in enumerate(zip(*rounds, strict=True)):
        rate, peak, share = map(
            statistics.median, zip(*((r, p, r / p) for r, p in turns), strict=True)
        )
        print(report.table_line(f"winograd={on}", [f"{rate:.0f}", f"{peak:.0f}", f"{share:.0%}"]))
