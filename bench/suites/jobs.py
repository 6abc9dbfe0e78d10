"""Whole jobs on real text of mixed lengths: embedding and reranking, as libraries batch them."""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bench import models, report, runtimes, timing
from bench.models import Export, Feed, Model
from bench.prose import paragraphs

BATCH, LONGEST = 32, 256
QUERY = "how is an exception handled"
RERANKER = Model("reranker", Export("reranker-hf", open_axes=("batch", "length")), models.tokens())


class Job(NamedTuple):
    name: str
    path: Path
    batches: list[Feed]
    options: str = ""  # graft's


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", help="parts of the names of jobs; default: all")
    parser.add_argument("-t", "--threads", default="1,2", help="default: %(default)s")
    parser.add_argument("-n", "--texts", type=int, default=128, help="default: %(default)s")
    parser.add_argument("-s", "--seconds", type=float, default=2, help="for each contender")


def _batches(texts: list[Any], length: int | None = None) -> list[Feed]:
    """Each is padded to its longest text, or to `length`. Both models have this vocabulary."""
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json"))
    tokenizer.enable_truncation(LONGEST)
    tokenizer.enable_padding(length=length)
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    batches = (tokenizer.encode_batch(texts[i : i + BATCH]) for i in range(0, len(texts), BATCH))
    return [
        {name: np.array([getattr(text, field) for text in batch]) for name, field in fields.items()}
        for batch in batches
    ]


def _jobs(count: int) -> Iterator[Job]:
    texts, skip = paragraphs(count), ":skip_padding=1"
    embedder = models.MODELS["minilm-xenova"].fetch()
    yield Job("embed, as they arrive", embedder, _batches(texts), skip)
    yield Job("embed, the same in int8", embedder, _batches(texts), skip + ":precision=int8")
    yield Job("embed, sorted", embedder, _batches(sorted(texts, key=len)), skip)
    yield Job("embed, one query in 128", embedder, _batches([QUERY], 128), skip)
    yield Job("rerank, by default", RERANKER.fetch(), _batches([(QUERY, text) for text in texts]))


def _unpadded(batches: list[Feed]) -> list[Feed]:
    return [
        {name: x[[row], : batch["attention_mask"][row].sum()] for name, x in batch.items()}
        for batch in batches
        for row in range(len(batch["attention_mask"]))
    ]


def _whole(runtime: str, job: Job, batches: list[Feed], threads: int) -> Callable[[], list[Any]]:
    run = runtimes.load_open(runtime, job.path, threads)
    return lambda: [run(batch)[0] for batch in batches]


def _agreement(job: Job, ours: list[Any], theirs: list[Any]) -> float:
    """The mean cosine of the pooled embeddings, or the cosine of all the scores."""

    def pooled(outputs: list[Any]) -> Any:
        if outputs[0].ndim < 3:
            return np.concatenate(outputs).T
        masks = (batch["attention_mask"][..., None] for batch in job.batches)
        return np.concatenate([(y * mask).sum(1) for y, mask in zip(outputs, masks, strict=True)])

    a, b = pooled(ours), pooled(theirs)
    return float(np.mean((a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)))


def run(arguments: argparse.Namespace) -> None:
    print(f"{report.processor()}; median times in ms")
    jobs = [j for j in _jobs(arguments.texts) if any(n in j.name for n in arguments.names or [""])]
    columns = ["padding", "graft", "each alone", *runtimes.PEERS, "speed-up", "cosine"]
    for threads in map(int, arguments.threads.split(",")):
        print(report.table_head(f"threads: {threads}", columns))
        for job in jobs:
            calls = {
                "graft": _whole("graft" + job.options, job, job.batches, threads),
                "alone": _whole("graft" + job.options, job, _unpadded(job.batches), threads),
            } | {peer: _whole(peer, job, job.batches, threads) for peer in runtimes.PEERS}
            cosine = _agreement(job, calls["graft"](), calls["onnxruntime"]())
            times = [t.median_ms for t in timing.interleave(calls, arguments.seconds).values()]
            live = np.concatenate([batch["attention_mask"].ravel() for batch in job.batches]).mean()
            speedup = report.figure(min(times[2:]) / times[0], "x")
            cells = [f"{1 - live:.0%}", *map(report.figure, times), speedup, f"{cosine:.5f}"]
            print(report.table_line(job.name, cells), flush=True)
