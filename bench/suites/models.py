"""Whole float32 models, at batch 1 unless their name says otherwise."""

import argparse

from bench import contest, models


def add_arguments(parser: argparse.ArgumentParser) -> None:
    groups = ", ".join(models.GROUPS)
    parser.add_argument(
        "models",
        nargs="*",
        default=["main", "minilm-xenova", "resnet50-hf-script"],
        help=f"names from bench/models.py, or the groups {groups} and all",
    )
    contest.add_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    chosen = models.select(arguments.models)
    contest.run((contest.Case(m.name, m.fetch(), m.feed()) for m in chosen), arguments)
