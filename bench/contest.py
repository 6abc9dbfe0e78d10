"""What the suites that time ONNX files share: their options, the check of outputs, the timing."""

import argparse
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bench import report, runtimes, timing
from bench.models import Feed


class Case(NamedTuple):
    name: str
    path: Path
    feed: Feed
    tolerance: float = 1e-3  # of the largest output value


def _names(text: str) -> list[str]:
    return [name for name in text.split(",") if name]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-t", "--threads", type=_names, default="1,2", help="default: %(default)s")
    add(
        "-p",
        "--peers",
        type=_names,
        default=",".join(runtimes.PEERS),
        help="default: %(default)s; graft with options is a peer too, as in graft:winograd=0",
    )
    add("-g", "--graft", default="graft", help="graft's own options, as in graft:isa=avx2")
    add("-s", "--seconds", type=float, default=2, help="for each contender; default: %(default)s")
    add("--min", action="store_true", help="compare the best times, not the medians")
    add("--json", type=Path, metavar="FILE", help="write the results")
    add("--chart", type=Path, metavar="FILE", help="draw them, as .svg or .png")


def relative_error(actual: Sequence[Any], expected: Sequence[Any]) -> float:
    """The largest difference in any output, as a part of that output's largest value."""
    errors = [0.0]
    for got, wanted in zip(actual, expected, strict=True):
        if got.shape != wanted.shape:
            return np.inf
        difference = np.abs(got.astype(np.float64) - wanted).max(initial=0)
        errors.append(difference and difference / np.abs(wanted.astype(np.float64)).max())
    return float(np.max(errors))


def measure(case: Case, contenders: Sequence[str], threads: int, seconds: float) -> report.Row:
    """Times the contenders whose outputs agree with ONNX Runtime's. The first is graft."""
    row = report.Row(case.name, threads)
    expected = runtimes.load("onnxruntime", case.path, case.feed, 1)()
    calls = {}
    for name in contenders:
        try:
            call = runtimes.load(name, case.path, case.feed, threads)
            error = relative_error(call(), expected)
        except Exception as failure:  # each runtime has exceptions of its own
            row.failures[name] = " ".join(str(failure).split())
            continue
        if error <= case.tolerance:
            calls[name] = call
        else:
            row.failures[name] = f"its outputs are off by {error:.1e} of the largest value"
    row.timings = timing.interleave(calls, seconds)
    return row


def run(cases: Iterable[Case], arguments: argparse.Namespace) -> None:
    """Prints a table for each number of threads. Exits with 1 if graft failed on any case."""
    cases = list(cases)
    contenders = [arguments.graft, *arguments.peers]
    results = report.Results(contenders, "min_ms" if arguments.min else "median_ms")
    print(results.heading())
    for threads in map(int, arguments.threads):
        print(results.table_head(threads))
        for case in cases:
            row = measure(case, contenders, threads, arguments.seconds)
            results.rows.append(row)
            print(results.table_row(row), flush=True)
            for name, reason in row.failures.items():
                print(f"{case.name}: {name}: {reason}", file=sys.stderr)
        print(results.table_foot(threads))
    if arguments.json:
        results.write_json(arguments.json)
    if arguments.chart:
        results.draw(arguments.chart)
    if any(arguments.graft in row.failures for row in results.rows):
        sys.exit(1)
