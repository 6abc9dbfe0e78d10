"""Whole generations: a mixture of experts, and Whisper with its search inside."""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench import generators, report, runtimes, timing
from bench.runtimes import Infer
from bench.suites.speech import whisper_feed

PROMPT, TOKENS = 64, 32


def decode(infer: Infer) -> list[int]:
    """Greedy tokens after a seeded prompt, with a cache that grows."""
    ids = np.random.default_rng(0).integers(0, generators.WORDS, PROMPT).tolist()
    empty = np.zeros((1, generators.SHARED_HEADS, 0, generators.SIZE), np.float32)
    past = [empty] * len(generators.PAST)
    for total in range(PROMPT, PROMPT + TOKENS):
        feed = {"input_ids": np.array([ids[past[0].shape[2] :]])}
        feed["attention_mask"] = np.ones((1, total), np.int64)
        logits, *past = infer(feed | dict(zip(generators.PAST, past, strict=True)))
        ids.append(int(logits[0, -1].argmax()))
    return list(ids[PROMPT:])


def transcribe(infer: Infer, beams: int) -> list[int]:
    counts = {"max_length": 64, "min_length": 0, "num_beams": beams, "num_return_sequences": 1}
    feed: dict[str, Any] = {name: np.array([count], np.int32) for name, count in counts.items()}
    feed |= {name: np.ones(1, np.float32) for name in ("length_penalty", "repetition_penalty")}
    return list(infer(feed | whisper_feed())[0].ravel())


# The model, the job, and whether rounding to 8 bits may part the runtimes' tokens.
JOBS: dict[str, tuple[str, Callable[[Infer], list[int]], bool]] = {
    "experts": ("experts", decode, False),
    "experts-q4": ("experts-q4", decode, False),
    "experts-q4-int8": ("experts-q4-int8", decode, True),
    "whisper-1-beam": ("whisper-search", partial(transcribe, beams=1), False),
    "whisper-5-beams": ("whisper-search", partial(transcribe, beams=5), False),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("jobs", nargs="*", default=list(JOBS), help=", ".join(JOBS))
    add("-t", "--threads", default="1,2", help="default: %(default)s")
    add("-s", "--seconds", type=float, default=4, help="for each contender")
    add("--whisper", type=Path, metavar="FILE", help="one from ONNX Runtime's own converter")


def run(arguments: argparse.Namespace) -> None:
    results = report.Results(["graft", "onnxruntime"])
    print(results.heading())
    for threads in map(int, arguments.threads.split(",")):
        columns = [*results.contenders, "speed-up", "same tokens"]
        print(report.table_head(f"threads: {threads}", columns))
        for name in arguments.jobs:
            form, job, rounds = JOBS[name]
            path = ("whisper" in form and arguments.whisper) or generators.fetch(form)
            jobs: dict[str, Callable[[], Any]] = {
                runtime: partial(job, runtimes.load_open(runtime, path, threads))
                for runtime in results.contenders
            }
            same = [a == b for a, b in zip(*(call() for call in jobs.values()), strict=True)]
            agreed = f"{[*same, False].index(False)} of {len(same)}"
            row = report.Row(name, threads, timing.interleave(jobs, arguments.seconds))
            print(f"{results.table_row(row)} {agreed:>{report.CELL_WIDTH}} |", flush=True)
            if not all(same) and not rounds:
                sys.exit(f"graft's tokens differ from ONNX Runtime's for {name}")
