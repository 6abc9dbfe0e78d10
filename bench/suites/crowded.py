"""Whole models while another process takes half of the last core.

One thread runs on a free core, so two threads can be up to 1.5 times as fast as that. The load
comes in pulses so short that the core just seems slow, or with `--steady` in the system's own time
slices, for which a thread loses its core outright.
"""

import argparse
import multiprocessing
import os
import time

from bench.suites import models

PULSE_SECONDS = 1e-4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    models.add_arguments(parser)
    parser.add_argument("--steady", action="store_true", help="the load never sleeps")


def compete(steady: bool) -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    while True:
        end = time.perf_counter() + PULSE_SECONDS
        while time.perf_counter() < end:
            pass
        if not steady:
            time.sleep(PULSE_SECONDS / 2)  # and as much again of the timer's slack


def run(arguments: argparse.Namespace) -> None:
    load = multiprocessing.Process(target=compete, args=(arguments.steady,), daemon=True)
    load.start()
    try:
        models.run(arguments)
    finally:
        load.terminate()
