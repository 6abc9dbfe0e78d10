"""What a length that MiniLM has not seen costs, over the same length when it comes again."""

import argparse
import random
import statistics
import time

from bench import models, report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-t", "--threads", type=int, default=1, help="default: %(default)s")


def run(arguments: argparse.Namespace) -> None:
    import graft

    minilm = models.MODELS["minilm-xenova"]
    model = graft.load(minilm.fetch(), threads=arguments.threads)

    def seconds(length: int) -> float:
        feed = minilm.at("minilm", models.tokens(length)).feed()
        start = time.perf_counter()
        model.run(feed)
        return time.perf_counter() - start

    lengths = random.Random(0).sample(range(64, 129), 65)
    ratio = statistics.median(seconds(length) / seconds(length) for length in lengths)
    print(f"{report.processor()}: a new length takes {ratio:.3f} of the time of a repeated one")
