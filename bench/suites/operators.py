"""Every operator that ONNX Runtime also has, one node at a time. The cases are in bench/sweep."""

import argparse
import re
import statistics
import sys
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bench import report, timing
from bench.models import ROOT
from bench.sweep.cases import Case
from bench.sweep.registry import all_cases

LEAST_SPEEDUP, BRIEF_MS = 0.9, 0.02  # a case is slow below the first, unless it is that brief


class Result(NamedTuple):
    name: str
    graft_ms: float
    peer_ms: float

    @property
    def speedup(self) -> float:
        return self.peer_ms / self.graft_ms

    def __str__(self) -> str:
        times = f"{1e3 * self.graft_ms:10.1f} {1e3 * self.peer_ms:10.1f}"
        return f"{times} {self.speedup:8.2f}x  {self.name}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("pattern", nargs="?", default="", help="a regular expression, as in '^Reduce.* f64'")
    add("-t", "--threads", type=int, default=1, help="default: %(default)s")
    add("-s", "--seconds", type=float, default=0.01, help="for each runtime; default: %(default)s")
    add("-w", "--worst", type=int, default=20, help="cases to list; default: %(default)s")
    add("--isa", help="graft's instruction set")


def agree(actual: Any, expected: Any, comparable: bool) -> bool:
    """Floats to a hundredth of the largest, for 16-bit and quantised ones; bytes to one step."""
    if isinstance(expected, dict):
        return bool(actual == expected)
    if isinstance(expected, list):
        pairs = zip(actual, expected, strict=False)
        return len(actual) == len(expected) and all(agree(*pair, comparable) for pair in pairs)
    if actual.shape != expected.shape or not comparable:
        return bool(actual.shape == expected.shape)
    if expected.dtype.kind not in "fiu":
        return np.array_equal(actual, expected)
    is_float = expected.dtype.kind == "f"
    slack = np.abs(expected).max(initial=0) / 100 if is_float else expected.itemsize == 1
    return bool(np.abs(actual.astype(float) - expected).max(initial=0) <= slack)


def measure(case: Case, arguments: argparse.Namespace) -> Result | None:
    """None if ONNX Runtime lacks the case's types."""
    import onnxruntime
    from onnxruntime.capi import onnxruntime_pybind11_state as errors

    import graft

    model, feed = case.build()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = arguments.threads
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    except (errors.NotImplemented, errors.InvalidGraph):
        return None
    isa = {"isa": arguments.isa} if arguments.isa else {}
    ours = partial(graft.load(model, threads=arguments.threads, **isa).run, feed)
    theirs = partial(session.run, None, feed)
    if not agree(list(ours()), theirs(), case.comparable):
        print(f"{case.name}: the outputs differ", file=sys.stderr)
    between = timing.settle if arguments.threads > 1 else lambda: None
    times = timing.interleave({"graft": ours, "peer": theirs}, arguments.seconds, between)
    return Result(case.name, times["graft"].min_ms, times["peer"].min_ms)


def summarise(results: Sequence[Result], worst: int) -> None:
    lengthy = sorted((r for r in results if r.graft_ms > BRIEF_MS), key=lambda r: r.speedup)
    print(f"\nThe worst of those over {1e3 * BRIEF_MS:g} us:", *lengthy[:worst], sep="\n")
    mean = statistics.geometric_mean(r.speedup for r in results)
    slow = sum(r.speedup < LEAST_SPEEDUP for r in lengthy)
    print(f"\n{len(results)} cases: geometric mean {mean:.2f}x, {slow} under {LEAST_SPEEDUP}x")


def run(arguments: argparse.Namespace) -> None:
    cases = [c for c in all_cases(ROOT / "build" / "graft") if re.search(arguments.pattern, c.name)]
    print(f"{report.processor()}; best times in us")
    print(f"{'graft':>10} {'peer':>10} {'speed-up':>9}")
    results, failed = [], False
    for case in cases:
        try:
            result = measure(case, arguments)
        except Exception as failure:  # each runtime has exceptions of its own
            print(f"{case.name}: {failure}", file=sys.stderr)
            failed = True
            continue
        if result:
            results.append(result)
            print(result, flush=True)
    if not results:
        sys.exit("no case ran")
    summarise(results, arguments.worst)
    sys.exit(failed)
