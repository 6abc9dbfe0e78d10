"""SmolLM2-135M beside ONNX Runtime and, in 4 bits, llama.cpp: reading prompts, and greedy decoding.

Each runtime keeps its cache in the best way that it offers: graft with own_cache, and ONNX Runtime
for GroupQueryAttention in buffers of a fixed size, through IOBinding. graft and llama.cpp compute
the last token's logits alone, which ONNX Runtime cannot be asked for.
"""

import argparse
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from bench import contest, decoders, llama, prose, report, timing
from bench.decoders import PAST, PRESENT
from bench.models import Feed

TURN = 8  # tokens that a contender makes before the next has its turn


class Form(NamedTuple):
    ours: str
    bits: float  # for each of graft's weights, with the scales
    theirs: str = ""  # ONNX Runtime's file, if that is another
    precision: str = "f32"


FORMS = {
    **{name: Form(name, 32) for name in ("smollm2-fused", *decoders.EXPORTED)},
    **{name: Form(name, 5) for name in decoders.QUANTISED},
    "smollm2-int4": Form("smollm2-fused", 4.5, "smollm2-q4-int8", "int4"),
}


class Decoder(Protocol):
    def restart(self) -> None: ...

    def read(self, tokens: list[int]) -> Any:
        """Runs the next tokens, keeps the cache, and gives the logits of the last."""


class _OnnxDecoder:
    """With a past that is the present of the step before."""

    def __init__(self, run: Any, inputs: list[str]) -> None:
        self.run, self.with_positions = run, "position_ids" in inputs
        self.restart()

    def restart(self) -> None:
        self.past, self.total = decoders.empty_past(0), 0

    def step(self, feed: Feed) -> Any:
        logits, *present = self.run(feed | self.past)
        self.past = dict(zip(PAST, present, strict=True))
        return logits

    def read(self, tokens: list[int]) -> Any:
        self.total += len(tokens)
        feed = {
            "input_ids": np.array([tokens]),
            "attention_mask": np.ones((1, self.total), np.int64),
        }
        if self.with_positions:
            feed["position_ids"] = np.arange(self.total - len(tokens), self.total)[None]
        return self.step(feed)[0, -1]


class _BoundDecoder(_OnnxDecoder):
    """ONNX Runtime, with one buffer for a past and its present."""

    def __init__(self, session: Any, room: int) -> None:
        from onnxruntime import OrtValue

        super().__init__(session.run_with_iobinding, [])
        self.binding, self.wrap = session.io_binding(), OrtValue.ortvalue_from_numpy
        self.buffers = decoders.empty_past(room)
        self.logits = np.zeros((1, room, session.get_outputs()[0].shape[-1]), np.float32)
        for old, new in zip(PAST, PRESENT, strict=True):
            buffer = self.wrap(self.buffers[old])
            self.binding.bind_ortvalue_input(old, buffer)
            self.binding.bind_ortvalue_output(new, buffer)

    def step(self, feed: Feed) -> Any:
        for name, value in feed.items():
            self.binding.bind_cpu_input(name, value)
        logits = self.logits[:, : feed["input_ids"].size]
        self.binding.bind_ortvalue_output("logits", self.wrap(logits))
        self.run(self.binding)
        return logits


def _graft(form: Form, threads: int, name: str) -> Decoder:
    import graft

    options = {"precision": form.precision, "own_cache": "1", "output_slices": "logits[:,-1:]"}
    options |= dict(pair.split("=", 1) for pair in name.split(":")[1:])
    model = graft.load(decoders.fetch(form.ours), threads=threads, **options)
    return _OnnxDecoder(model.run, [info.name for info in model.inputs])


def _onnxruntime(path: Path, threads: int, room: int) -> Decoder:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    if path.stem not in decoders.EXPORTED:
        return _BoundDecoder(session, room)
    return _OnnxDecoder(partial(session.run, None), [info.name for info in session.get_inputs()])


def _open(name: str, form: Form, threads: int, room: int) -> Decoder:
    if name == "onnxruntime":
        return _onnxruntime(decoders.fetch(form.theirs or form.ours), threads, room)
    if name == "llama_cpp":
        return llama.Decoder(decoders.fetch(decoders.GGUF), threads, room)
    return _graft(form, threads, name)


def _time_prompt(
    contenders: dict[str, Decoder], prompt: list[int], seconds: float
) -> dict[str, timing.Timing]:
    def read(decoder: Decoder) -> None:
        decoder.restart()
        decoder.read(prompt)

    return timing.interleave({name: partial(read, d) for name, d in contenders.items()}, seconds)


def _time_decoding(
    contenders: dict[str, Decoder], prompt: list[int], count: int
) -> tuple[dict[str, timing.Timing], int]:
    """The timings, and for how many tokens the first two contenders agree."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    tokens = {}
    for name, decoder in contenders.items():
        decoder.restart()
        tokens[name] = [int(decoder.read(prompt).argmax())]
    for made in range(1, count, TURN):
        for name, decoder in contenders.items():
            timing.settle()
            for _ in range(min(TURN, count - made)):
                before = time.perf_counter()
                tokens[name].append(int(decoder.read(tokens[name][-1:]).argmax()))
                times[name].append(1e3 * (time.perf_counter() - before))
    timings = {n: timing.Timing(statistics.median(t), min(t), len(t)) for n, t in times.items()}
    same = [len(set(choices[:2])) == 1 for choices in zip(*tokens.values(), strict=True)]
    return timings, [*same, False].index(False)


def _bytes_for_a_token(form: Form, context: int) -> int:
    """The weights and the cache, which has float16 under the precision int4."""
    cached = 2 * decoders.LAYERS * decoders.HEADS * decoders.SIZE * context
    return int(decoders.WEIGHTS * form.bits / 8) + cached * (4 if form.precision == "f32" else 2)


def _streaming_ms(size: int, threads: int) -> float:
    """The time that numpy takes to find the greatest of so many bytes."""
    parts = np.array_split(np.ones(size // 4, np.int32), threads)
    with ThreadPoolExecutor(threads) as pool:
        read = {"read": lambda: list(pool.map(np.max, parts))}
        return timing.interleave(read, 0.3)["read"].median_ms


def _measure(
    name: str, threads: int, arguments: argparse.Namespace, results: report.Results
) -> bool:
    """Prints the rows of one form. Gives whether graft's tokens are the first peer's."""
    form, agrees = FORMS[name], True
    room = max([*arguments.prompts, *(c + arguments.tokens for c in arguments.contexts)])
    text = prose.tokens(decoders.REPOSITORY, room)
    names = [n for n in results.contenders if n != "llama_cpp" or form.bits < 8]
    contenders = {n: _open(n, form, threads, room) for n in names}

    def show(what: str, timings: dict[str, timing.Timing], *more: str) -> None:
        results.rows.append(report.Row(f"{name}, {what}", threads, timings))
        cells = "".join(f" {cell:>{report.CELL_WIDTH}} |" for cell in more)
        print(results.table_row(results.rows[-1]) + cells, flush=True)

    for length in arguments.prompts:
        show(f"prompt of {length}", _time_prompt(contenders, text[:length], arguments.seconds))
    for length in arguments.contexts:
        timings, same = _time_decoding(contenders, text[:length], arguments.tokens)
        size = _bytes_for_a_token(form, length + arguments.tokens // 2)
        times = timings[arguments.graft].median_ms, _streaming_ms(size, threads)
        rates = (report.figure(size / ms / 1e6) for ms in times)
        show(f"token after {length}", timings, str(same), *rates)
        agrees &= same == arguments.tokens
    return agrees


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def lengths(text: str) -> list[int]:
        return [int(word) for word in text.split(",") if word]

    add = parser.add_argument
    add("forms", nargs="*", help=f"default: {', '.join(FORMS)}")
    add("--prompts", type=lengths, default="512,2048", help="to read; default: %(default)s")
    add("--contexts", type=lengths, default="32,1500", help="to go on from; default: %(default)s")
    add("--tokens", type=int, default=64, help="to generate; default: %(default)s")
    contest.add_arguments(parser)
    parser.set_defaults(peers=["onnxruntime", "llama_cpp"])


def run(arguments: argparse.Namespace) -> None:
    forms = arguments.forms or list(FORMS)
    if unknown := set(forms) - set(FORMS):
        sys.exit(f"no form {', '.join(unknown)}; choose from {', '.join(FORMS)}")
    contenders = [arguments.graft, *arguments.peers]
    results = report.Results(contenders, "min_ms" if arguments.min else "median_ms")
    print(results.heading())
    astray = set()
    for threads in map(int, arguments.threads):
        columns = [*contenders, "speed-up", "same tokens", "GB/s", "streaming GB/s"]
        print(report.table_head(f"threads: {threads}", columns))
        for name in forms:
            if not _measure(name, threads, arguments, results) and FORMS[name].bits == 32:
                astray.add(name)
    if arguments.json:
        results.write_json(arguments.json)
    if arguments.chart:
        results.draw(arguments.chart)
    if astray:
        sys.exit(f"graft's tokens differ from its peer's for {', '.join(sorted(astray))}")
