"""Greedy decoding with SmolLM2-135M, beside ONNX Runtime: the time for each token after the prompt.

Each runtime keeps its cache in the best way that it offers. For GroupQueryAttention that is one
buffer of fixed size for past and present; ONNX Runtime gets it through IOBinding.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from bench import contest, decoders, report, timing
from bench.models import Feed

PEER = "onnxruntime"
# "Once upon a time, in a small village by the sea, there lived"
PROMPT = [6403, 1980, 253, 655, 28, 281, 253, 1165, 6560, 411, 260, 3426, 28, 665, 4161]
LAYERS, HEADS, SIZE = 30, 3, 64
PAST, PRESENT = (decoders.cache_names(prefix, LAYERS) for prefix in ("past_key_values", "present"))
TURN = 8  # tokens that a contender makes before the next has its turn

Step = Callable[[Feed], Any]
"""Runs the next tokens, keeps the cache, and gives the logits."""


def _past(length: int) -> Feed:
    return {name: np.full((1, HEADS, length, SIZE), 0, np.float32) for name in PAST}


def _graft(path: Path, threads: int, options: dict[str, str]) -> Callable[[int, bool], Step]:
    import graft

    model = graft.load(path, threads=threads, **options)

    def start(room: int, shared: bool) -> Step:
        buffers = _past(room)
        past = dict(buffers) if shared else _past(0)
        out = dict(zip(PRESENT, buffers.values(), strict=True))

        def step(feed: Feed) -> Any:
            logits, *present = model.run(feed | past, out=out)
            past.update(zip(PAST, present, strict=True))
            return logits

        return step

    return start


def _onnxruntime(path: Path, threads: int) -> Callable[[int, bool], Step]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    wrap = onnxruntime.OrtValue.ortvalue_from_numpy

    def start(room: int, shared: bool) -> Step:
        past = _past(room if shared else 0)
        binding = session.io_binding()

        def growing(feed: Feed) -> Any:
            logits, *present = session.run(None, feed | past)
            past.update(zip(PAST, present, strict=True))
            return logits

        def sharing(feed: Feed) -> Any:
            for name, value in feed.items():
                binding.bind_cpu_input(name, value)
            logits = np.empty((*feed["input_ids"].shape, vocabulary), np.float32)
            binding.bind_ortvalue_output("logits", wrap(logits))
            session.run_with_iobinding(binding)
            return logits

        if not shared:
            return growing
        for old, new in zip(PAST, PRESENT, strict=True):
            buffer = onnxruntime.OrtValue.ortvalue_from_shape_and_type(past[old].shape, np.float32)
            buffer.update_inplace(past[old])
            binding.bind_ortvalue_input(old, buffer)
            binding.bind_ortvalue_output(new, buffer)
        return sharing

    vocabulary = session.get_outputs()[0].shape[-1]
    return start


def _generate(step: Step, prompt: list[int], with_positions: bool) -> Iterator[int]:
    ids, total = prompt, len(prompt)
    while True:
        feed = {"input_ids": np.array([ids]), "attention_mask": np.ones((1, total), np.int64)}
        if with_positions:
            feed["position_ids"] = np.arange(total - len(ids), total)[None]
        ids, total = [int(step(feed)[0, -1].argmax())], total + 1
        yield ids[0]


def measure(form: str, threads: int, arguments: argparse.Namespace) -> tuple[report.Row, int]:
    """The timings, and for how many tokens the two runtimes agree."""
    path, shared = decoders.fetch(form), form not in decoders.EXPORTED
    options = dict(pair.split("=", 1) for pair in arguments.graft.split(":")[1:])
    starts = {arguments.graft: _graft(path, threads, options), PEER: _onnxruntime(path, threads)}
    prompt = np.resize(PROMPT, arguments.prompt).tolist()
    times: dict[str, list[float]] = {name: [] for name in starts}
    end = time.perf_counter() + arguments.seconds * len(starts)
    while not times[PEER] or time.perf_counter() < end:
        room = len(prompt) + arguments.tokens
        streams = {
            n: _generate(start(room, shared), prompt, not shared) for n, start in starts.items()
        }
        tokens = {name: [next(stream)] for name, stream in streams.items()}
        for made in range(1, arguments.tokens, TURN):
            for name, stream in streams.items():
                timing.settle()
                for _ in range(min(TURN, arguments.tokens - made)):
                    before = time.perf_counter()
                    tokens[name].append(next(stream))
                    times[name].append(1e3 * (time.perf_counter() - before))
    timings = {n: timing.Timing(statistics.median(t), min(t), len(t)) for n, t in times.items()}
    same = [ours == theirs for ours, theirs in zip(*tokens.values(), strict=True)]
    return report.Row(form, threads, timings), [*same, False].index(False)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("forms", nargs="*", help=f"default: {', '.join(decoders.FORMS)}")
    add("--prompt", type=int, default=len(PROMPT), help="its tokens; default: %(default)s")
    add("--tokens", type=int, default=64, help="to generate; default: %(default)s")
    contest.add_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    forms = arguments.forms or list(decoders.FORMS)
    if unknown := set(forms) - set(decoders.FORMS):
        sys.exit(f"no form {', '.join(unknown)}; choose from {', '.join(decoders.FORMS)}")
    for form in forms:
        decoders.fetch(form)
    results = report.Results([arguments.graft, PEER], "min_ms" if arguments.min else "median_ms")
    print(results.heading())
    astray = set()
    for threads in map(int, arguments.threads):
        print(
            report.table_head(
                f"threads: {threads}", [*results.contenders, "speed-up", "same tokens"]
            )
        )
        for form in forms:
            row, same = measure(form, threads, arguments)
            results.rows.append(row)
            print(f"{results.table_row(row)} {same:>{report.CELL_WIDTH}} |", flush=True)
            if same < arguments.tokens and form not in decoders.QUANTISED:
                astray.add(form)
    if arguments.json:
        results.write_json(arguments.json)
    if arguments.chart:
        results.draw(arguments.chart)
    if astray:
        sys.exit(f"graft's tokens differ from ONNX Runtime's for {', '.join(sorted(astray))}")
