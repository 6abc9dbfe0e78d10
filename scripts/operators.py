"""Writes the tables of docs/operators.md from the registry: `operators.py [COMMAND]`."""

import itertools
import json
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "operators.md"
MARK = "<!-- scripts/operators.py writes the rest of this page. -->\n"

# What ONNX Runtime's CPU provider has in com.microsoft and graft lacks, by reason.
MISSING = {
    "AttnLSTM, WordConvEmbedding": "No public converter writes them.",
    "BifurcationDetector": "It serves one research decoder; no public converter writes it.",
    "GatherPacked": "Its formats are those of ggml; DequantizePacked and Gather do the same.",
    "MatMulFpQ4": "Its weights are in a private layout, and MatMulNBits has replaced it.",
    "MaxpoolWithMask": "Its schema says that it is for internal use, and defines no meaning.",
    "SparseToDenseMatMul": "graft has no sparse tensors at run time.",
}


def excuses() -> Iterator[str]:
    listed = tomllib.loads((ROOT / "tests/onnx/backend_excused.toml").read_text())
    yield "| Cases | Reason |\n|---|---|"
    for excuse in listed["excuse"]:
        cases = ", ".join(f"`{case.removeprefix('test_')}`" for case in excuse["cases"])
        yield f"| {cases} | {excuse['reason']} |"


def tables(operators: list[dict[str, Any]]) -> Iterator[str]:
    for domain, rows in itertools.groupby(operators, lambda row: row["domain"]):
        yield f"\n## {domain}\n\n| Operator | Opsets | IR |\n|---|---|---|"
        for row in rows:
            versions = ", ".join(map(str, row["versions"]))
            lowered = ", ".join(name or "-" for name, _ in itertools.groupby(row["ir_operators"]))
            yield f"| {row['operator']} | {versions} | {lowered} |"


def missing() -> Iterator[str]:
    yield "\n## What ONNX Runtime has and graft lacks\n"
    yield "Of its CPU provider, in 1.32. [Some forms](microsoft.md) of others are refused too.\n"
    yield "| Domain | Operators | Reason |\n|---|---|---|"
    for names, reason in MISSING.items():
        yield f"| com.microsoft | {names} | {reason} |"


def page(command: Path) -> str:
    registry = json.loads(subprocess.check_output([command, "ops", "--json"]))
    return (
        "\n".join(
            [
                PAGE.read_text().split(MARK)[0] + MARK,
                *excuses(),
                *tables(registry["operators"]),
                *missing(),
            ]
        )
        + "\n"
    )


if __name__ == "__main__":
    PAGE.write_text(page(Path(sys.argv[1]) if sys.argv[1:] else ROOT / "build" / "graft"))
