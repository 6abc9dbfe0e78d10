"""Quantising in one step: the speed and the error of precision=int8 and int4, on real inputs."""

import argparse
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench import contest, decoders, models, prose, report, runtimes, timing
from bench.models import Feed
from bench.suites import quantised

INT8 = "graft:precision=int8"
ENCODERS = {
    "minilm-xenova": "sentence-transformers/all-MiniLM-L6-v2",
    "bert-base-script": "google-bert/bert-base-uncased",
}
TEXTS, CROPS, WINDOWS, WINDOW = 48, 32, 8, 512


def _print_times(
    name: str, calls: dict[str, Any], arguments: argparse.Namespace, threads: int
) -> None:
    """The first call is ours, and each other's time is also given over that."""
    timings = timing.interleave(calls, arguments.seconds).values()
    times = [t.min_ms if arguments.min else t.median_ms for t in timings]
    cells = [f"{report.figure(t)} ({t / times[0]:.2f}x)" for t in times]
    print(report.table_line(f"{name}, {threads}", cells), flush=True)


def _encoders(arguments: argparse.Namespace) -> None:
    """Each text runs alone, and its embedding is the mean of its tokens' last states."""
    from transformers import AutoTokenizer

    import graft

    def embed(model: Any, feeds: list[Feed]) -> Any:
        means = np.array([model.run(feed)[0][0].mean(0) for feed in feeds])
        return means / np.linalg.norm(means, axis=1, keepdims=True)

    for name, repository in ENCODERS.items():
        tokenise = partial(AutoTokenizer.from_pretrained(repository), return_tensors="np")
        feeds = [dict(tokenise(text, truncation=True)) for text in prose.paragraphs(TEXTS)]
        path = models.MODELS[name].fetch()
        ours, exact = (embed(graft.load(path, precision=p), feeds) for p in ("int8", "f32"))
        cosines = (ours * exact).sum(1)
        print(f"\n{name}: cosine to float32: mean {cosines.mean():.4f}, least {cosines.min():.4f}")
        print(report.table_head("ms for 128 tokens", ["int8", "float32", "onnxruntime"]))
        feed = dict(tokenise(" ".join(prose.paragraphs(9)), truncation=True, max_length=128))
        for threads in map(int, arguments.threads):
            calls = {
                c: runtimes.load(c, path, feed, threads) for c in (INT8, "graft", "onnxruntime")
            }
            _print_times(name, calls, arguments, threads)


def _photographs(count: int, seed: int) -> list[Feed]:
    """Crops of the three photographs that scikit-learn and matplotlib come with."""
    from matplotlib import cbook
    from PIL import Image
    from sklearn.datasets import load_sample_images

    photographs = [Image.fromarray(pixels) for pixels in load_sample_images().images]
    photographs.append(Image.open(cbook.get_sample_data("grace_hopper.jpg")))
    rng, feeds = np.random.default_rng(seed), []
    for photograph in (photographs[i % len(photographs)] for i in range(count)):
        side = int(rng.integers(160, min(photograph.size)))
        x, y = (int(rng.integers(size - side)) for size in photograph.size)
        pixels = np.asarray(photograph.crop((x, y, x + side, y + side)).resize((224, 224))) / 255
        pixels = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        feeds.append({"input": np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32)})
    return feeds


def _resnet(arguments: argparse.Namespace) -> None:
    """Both tools calibrate on the same crops, and are judged on others."""
    import onnxruntime

    import graft

    model, samples = models.MODELS["resnet50-hf-script"], _photographs(CROPS // 2, seed=1)
    write = partial(quantised.static_int8, feeds=samples)
    theirs = quantised.Form("resnet50-qdq-photographs", model.name, write).fetch()
    with tempfile.TemporaryDirectory() as folder:
        for index, feed in enumerate(samples):
            np.save(f"{folder}/{index}.npy", feed["input"])
        ours = Path(folder) / "calibrated.graft"
        command = ["compile", str(model.fetch()), "-o", str(ours), "--calibrate", folder]
        subprocess.run([models.ROOT / "build" / "graft", *command], check=True)
        feeds = _photographs(CROPS, seed=2)
        runs = [graft.load(path).run for path in (model.path, ours, theirs)]
        runs.append(partial(onnxruntime.InferenceSession(theirs).run, None))
        exact, *logits = (np.concatenate([run(feed)[0] for feed in feeds]) for run in runs)
        print(report.table_head("ResNet-50", ["calibrated", "QDQ file", "in onnxruntime"]))
        centred = np.linalg.norm(exact - exact.mean(1, keepdims=True))
        errors = [f"{np.linalg.norm(y - exact) / centred:.4f}" for y in logits]
        print(report.table_line("error of the logits", errors))
        same = [f"{(y.argmax(1) == exact.argmax(1)).sum()} of {CROPS}" for y in logits]
        print(report.table_line("same class", same))
        for threads in map(int, arguments.threads):
            pairs = [("graft", ours), ("graft", theirs), ("onnxruntime", theirs)]
            calls = {str(pair): runtimes.load(*pair, feeds[0], threads) for pair in pairs}
            _print_times("ms", calls, arguments, threads)


def _perplexity(path: Path, **options: Any) -> float:
    import graft

    model, losses = graft.load(path, **options), []
    for ids in np.reshape(prose.tokens(decoders.REPOSITORY, WINDOWS * WINDOW), (WINDOWS, WINDOW)):
        feed = {"input_ids": ids[None], "attention_mask": np.ones((1, WINDOW), np.int64)}
        logits = model.run(feed | decoders.empty_past(0))[0][0, :-1]
        logits -= logits.max(1, keepdims=True)
        losses.append(np.log(np.exp(logits).sum(1)) - logits[np.arange(WINDOW - 1), ids[1:]])
    return float(np.exp(np.mean(losses)))


def _decoder(_arguments: argparse.Namespace) -> None:
    print(report.table_head("SmolLM2-135M", ["perplexity"]))
    rows = [(p, "smollm2-fused", p) for p in ("f32", "int8", "int4")]
    for name, form, precision in [*rows, ("ONNX Runtime's 4 bits", "smollm2-q4", "f32")]:
        figure = _perplexity(decoders.fetch(form), precision=precision)
        print(report.table_line(name, [f"{figure:.2f}"]), flush=True)


PARTS: dict[str, Callable[[argparse.Namespace], None]] = {
    "encoders": _encoders,
    "resnet": _resnet,
    "perplexity": _decoder,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("parts", nargs="*", help=f"default: {', '.join(PARTS)}")
    contest.add_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    if unknown := set(arguments.parts) - set(PARTS):
        raise SystemExit(f"no part {', '.join(unknown)}; choose from {', '.join(PARTS)}")
    print(f"{report.processor()}. Rows of times end with the number of threads.")
    for part in arguments.parts or PARTS:
        PARTS[part](arguments)
