"""Whole jobs of libraries that call onnxruntime, on the threads that each chooses for itself."""

import argparse

from bench import report, timing
from bench.clients import CLIENTS, Client


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("clients", nargs="*", default=list(CLIENTS), help=", ".join(CLIENTS))
    parser.add_argument("-s", "--seconds", type=float, default=3, help="for each contender")


def _measure(name: str, seconds: float) -> report.Row:
    with Client(name, "onnxruntime") as peer, Client(name, "graft") as graft:

        def settle() -> None:
            graft.settle()
            peer.settle()

        graft.work()
        peer.work()
        calls = {"graft": graft.work, "onnxruntime": peer.work}
        return report.Row(name, 0, timing.interleave(calls, seconds, settle))


def run(arguments: argparse.Namespace) -> None:
    results = report.Results(["graft", "onnxruntime"])
    print(results.heading())
    print(report.table_head("client", [*results.contenders, "speed-up"]))
    for name in arguments.clients:
        print(results.table_row(_measure(name, arguments.seconds)), flush=True)
