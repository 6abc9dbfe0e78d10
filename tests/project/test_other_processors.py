"""Kernels for processors that may not be at hand."""

import subprocess

from command import ROOT

KERNELS = ROOT / "src" / "cpu" / "kernels"
ARM = ["aarch64-linux-gnu-gcc", "-Wall", "-Wextra", "-Wshadow", "-Werror", "-D_GNU_SOURCE"]
ARM += ["-Iinclude", "-Isrc", "-DGRAFT_ISA=neon", "-DGRAFT_ISA_NEON"]
WITH_DOT = [path for path in KERNELS.rglob("*.isa.c") if "vec_dot.h" in path.read_text()]


def test_the_arm_kernels_compile(tmp_path):
    """Unoptimised, and assembled only where they hold assembly, which takes seconds."""
    header = tmp_path / "neon.h"
    header.write_text("#include <arm_neon.h>\n")
    subprocess.run([*ARM, header], cwd=ROOT, check=True)  # precompiles it
    command = [*ARM, "-include", header]
    subprocess.run([*command, "-fsyntax-only", *KERNELS.rglob("*.isa.c")], cwd=ROOT, check=True)
    assert WITH_DOT
    for path in WITH_DOT:
        for extension in ["DOTPROD", "I8MM"][: 1 + ("I8MM" in path.read_text())]:
            words = ["-DGRAFT_DOT", f"-DGRAFT_DOT_{extension}", "-c", "-o", tmp_path / "o", path]
            subprocess.run([*command, *words], cwd=ROOT, check=True)
