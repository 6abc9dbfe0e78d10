"""Start-up and memory: ONNX Runtime on the ONNX file, and graft on that and on its compiled form.

Each figure comes from a new process, with the file in the page cache and the runtime already
imported. Memory is the rise of that process's peak resident set.
"""

import argparse
import json
import multiprocessing
import re
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench import models, report, runtimes, timing
from bench.models import ROOT, Feed

COMMAND = ROOT / "build" / "graft"
MB = 1e6


class Start(NamedTuple):
    open_ms: float
    first_result_ms: float
    peak_mb: float


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", nargs="*", default=["resnet50", "minilm-xenova", "bert-base"])
    parser.add_argument("-t", "--threads", type=int, default=2, help="default: %(default)s")
    parser.add_argument("-r", "--rounds", type=int, default=5, help="default: %(default)s")
    parser.add_argument("-g", "--graft", default="graft", help="as in graft:winograd=0")


def _megabytes(file: str, field: str) -> float:
    return int(re.findall(rf"^{field}:\s*(\d+) kB", Path(file).read_text(), re.M)[0]) * 1024 / MB


def _start(runtime: str, path: Path, feed: Feed, threads: int) -> Start:
    runtimes.version(runtime)  # imports it
    before, begin = _megabytes("/proc/self/status", "VmRSS"), time.perf_counter()
    call = runtimes.load(runtime, path, feed, threads)
    opened = time.perf_counter()
    call()
    answered = time.perf_counter()
    call()
    peak = _megabytes("/proc/self/status", "VmHWM") - before
    return Start(1e3 * (opened - begin), 1e3 * (answered - begin), peak)


def _start_anew(runtime: str, path: Path, feed: Feed, threads: int) -> Start:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_start, runtime, path, feed, threads).result()


def _shapes(feed: Feed) -> str:
    return ";".join(f"{name}:{','.join(map(str, value.shape))}" for name, value in feed.items())


def _arena_excess(path: Path, feed: Feed) -> float:
    """The arena's size over that of the largest set of tensors alive at once."""
    words = ["inspect", str(path), "--stage", "plan", "--json", "--input-shape", _shapes(feed)]
    plan = json.loads(subprocess.check_output([str(COMMAND), *words]))
    return float(plan["arena_bytes"] / plan["live_bytes"])


def _shared_footprint(path: Path, feed: Feed, count: int = 4) -> float:
    """The memory that several processes on one file take together, shared pages counted once."""
    words = [
        "bench",
        str(path),
        "--threads",
        "1",
        "--seconds",
        "60",
        "--input-shape",
        _shapes(feed),
    ]
    processes = [subprocess.Popen([str(COMMAND), *words]) for _ in range(count)]
    try:
        time.sleep(3)
        return sum(_megabytes(f"/proc/{p.pid}/smaps_rollup", "Pss") for p in processes)
    finally:
        for process in processes:
            process.kill()
            process.wait()


def _measure(model: models.Model, compiled: Path, arguments: argparse.Namespace) -> None:
    import graft

    path, feed, threads = model.fetch(), model.feed(), arguments.threads
    graft.compile(path, compiled, **dict(o.split("=") for o in arguments.graft.split(":")[1:]))
    contenders = {
        "ONNX Runtime": ("onnxruntime", path),
        "graft, .onnx": (arguments.graft, path),
        "graft, .graft": (arguments.graft, compiled),
    }
    starts: dict[str, list[Start]] = {name: [] for name in contenders}
    for _ in range(arguments.rounds):
        for name, (runtime, file) in contenders.items():
            starts[name].append(_start_anew(runtime, file, feed, threads))
    calls = {name: runtimes.load(*pair, feed, threads) for name, pair in contenders.items()}
    if not all(map(np.array_equal, calls["graft, .onnx"](), calls["graft, .graft"]())):
        raise SystemExit(f"{model.name}: the compiled model gives other bits")
    speeds = timing.interleave(calls, 1.5)

    title = f"{model.name}, {path.stat().st_size / MB:.0f} MB"
    print(report.table_head(title, ["open, ms", "sooner", "1st result, ms", "run, ms", "peak, MB"]))
    medians = {
        name: Start(*map(statistics.median, zip(*s, strict=True))) for name, s in starts.items()
    }
    for name, start in medians.items():
        sooner = report.figure(medians["ONNX Runtime"].open_ms / start.open_ms, "x")
        rest = (start.first_result_ms, speeds[name].median_ms, start.peak_mb)
        print(
            report.table_line(
                name, [report.figure(start.open_ms), sooner, *map(report.figure, rest)]
            )
        )
    print(
        f"\nThe arena is {_arena_excess(compiled, feed):.3f} of the tensors alive at once."
        f" Four processes on the compiled file take {_shared_footprint(compiled, feed):.0f} MB.",
        flush=True,
    )


def run(arguments: argparse.Namespace) -> None:
    peer = runtimes.version("onnxruntime")
    print(f"{report.processor()}, {arguments.threads} threads, ONNX Runtime {peer}")
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as folder:
        for model in models.select(arguments.models):
            _measure(model, Path(folder) / "model.graft", arguments)
