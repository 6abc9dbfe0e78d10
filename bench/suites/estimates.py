"""The inner loops of the multiplies, as llvm-mca models them on cores that are not at hand.

These are estimates: the model knows a core's units and latencies, but no caches. "Busy" is the
share of the loop's cycles that its multiplies would take by themselves. A spill is a vector that
goes to or from the stack.
"""

import argparse
import functools
import re
import subprocess
from typing import NamedTuple

from bench import report
from bench.models import ROOT

ROUNDS = 200
N1, V2, ALDER_LAKE = "neoverse-n1", "neoverse-v2", "alderlake"
EXTENDS = {"dotprod": "neon", "i8mm": "neon", "avx_vnni": "avx2"}


class Loop(NamedTuple):
    source: str  # under src/cpu/kernels
    function: str
    build: str  # an instruction set or an extension
    multiply: str
    cores: tuple[str, ...]


LOOPS = [
    Loop("gemm/gemm", "gemm_f32_6x4", "neon", "fmla", (N1, V2)),
    Loop("quant/int8", "gemm_i8_6x4", "dotprod", "sdot", (N1, V2)),
    Loop("quant/int8", "gemm_i8_6x4", "i8mm", "usmmla", (V2,)),
    Loop("gemm/gemm_rounded", "gemm_i8_q4_4", "dotprod", "sdot", (N1, V2)),
    Loop("gemm/gemm_rounded", "gemm_i8_q4_1", "dotprod", "sdot", (N1, V2)),
    Loop("gemm/gemm_bf16", "gemm_bf16_8", "neon", "bfdot", (V2,)),
    Loop("gemm/gemm", "gemm_f32_6x2", "avx2", "vfmadd", (ALDER_LAKE,)),
    Loop("quant/int8", "gemm_i8_6x2", "avx_vnni", "vpdpbusd", (ALDER_LAKE,)),
    Loop("gemm/gemm_rounded", "gemm_i8_q4_4", "avx_vnni", "vpdpbusd", (ALDER_LAKE,)),
    Loop("gemm/gemm_rounded", "gemm_i8_q4_1", "avx_vnni", "vpdpbusd", (ALDER_LAKE,)),
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--show", action="store_true", help="print the loops too")


@functools.cache
def assembly(source: str, build: str) -> str:
    isa = EXTENDS.get(build, build)
    words = ["aarch64-linux-gnu-gcc"]
    if isa == "avx2":
        words = ["x86_64-linux-gnu-gcc", "-mavx2", "-mfma", "-mf16c"]
    words += [f"-DGRAFT_ISA={build}", f"-DGRAFT_ISA_{isa.upper()}"]
    if build in EXTENDS:
        words += ["-DGRAFT_DOT", f"-DGRAFT_DOT_{build.upper()}"]
    words += ["-O2", "-fPIC", "-ffp-contract=off", "-Iinclude", "-Isrc", "-S", "-o-"]
    return subprocess.check_output([*words, f"src/cpu/kernels/{source}.isa.c"], cwd=ROOT, text=True)


def inner_loop(loop: Loop) -> list[str]:
    """Of the function's loops that hold no other, the one with most multiplies."""
    text = assembly(loop.source, loop.build).split(f"\ngraft_{loop.function}_{loop.build}:")[1]
    lines = [line.strip() for line in text.split(".cfi_endproc")[0].splitlines() if line.strip()]
    labels: dict[str, int] = {}
    bodies = []
    for at, line in enumerate(lines):
        if line.endswith(":"):
            labels[line[:-1]] = at
        elif (target := line.split()[-1]) in labels:
            bodies.append(lines[labels[target] : at + 1])
            labels.clear()
    body = max(bodies, key=lambda lines: sum(loop.multiply in line for line in lines))
    return [line for line in body if line[0] not in ".#/"]


def cycles(lines: list[str], core: str) -> float:
    triple = "x86_64" if core == ALDER_LAKE else "aarch64"
    words = ["llvm-mca-19", f"-mtriple={triple}", f"-mcpu={core}", f"-iterations={ROUNDS}"]
    text = subprocess.check_output(words, input="\n".join(lines), text=True)
    return int(re.findall(r"Total Cycles: +(\d+)", text)[0]) / ROUNDS


def without_waits(multiply: str) -> list[str]:
    """The instruction on twelve sums, or twenty-four, none of which waits for another."""
    if "%ymm" in multiply:
        return [re.sub(r"%ymm.*", f"%ymm15, %ymm14, %ymm{i}", multiply) for i in range(12)]
    rest = re.sub(r", v\d+", ", v31", multiply)
    return [re.sub(r"v\d+", f"v{i}", rest, count=1) for i in range(24)]


def run(arguments: argparse.Namespace) -> None:
    subprocess.run([ROOT / "scripts" / "install-packages", "estimates"], check=True)
    print(report.table_head("kernel", ["build", "core", "multiplies", "cycles", "busy", "spills"]))
    for loop in LOOPS:
        lines = inner_loop(loop)
        multiplies = [line for line in lines if loop.multiply in line]
        spills = sum(
            bool(re.search(r"\b[qd]\d+, \[sp|\(%r[sb]p\).*ymm|ymm.*\(%rsp\)", x)) for x in lines
        )
        alone = without_waits(multiplies[0])
        for core in loop.cores:
            taken = cycles(lines, core)
            busy = cycles(alone, core) / len(alone) * len(multiplies) / taken
            cells = [loop.build, core, len(multiplies), f"{taken:.1f}", f"{busy:.0%}", spills]
            print(report.table_line(loop.function, [str(cell) for cell in cells]), flush=True)
        if arguments.show:
            print(*lines, sep="\n")
