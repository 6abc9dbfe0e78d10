"""The operators that both graft and ONNX Runtime have, and the cases for them."""

import json
import subprocess
from pathlib import Path

from bench.sweep import table
from bench.sweep.cases import Case, sample

# The first four run a whole decoder. ONNX Runtime runs the last only on a cache bound in place.
UNTIMED = {
    ("com.microsoft", op)
    for op in ("BeamSearch", "GreedySearch", "Sampling", "WhisperBeamSearch", "SparseAttention")
}


def shared_operators(command: Path) -> set[tuple[str, str]]:
    """Domains and names: those that `graft ops` lists, if ONNX Runtime has a kernel for the CPU."""
    from onnxruntime.capi._pybind_state import get_all_opkernel_def

    listed = json.loads(subprocess.check_output([command, "ops", "--json"]))["operators"]
    ours = {("" if op["domain"] == "ai.onnx" else op["domain"], op["operator"]) for op in listed}
    kernels = [k for k in get_all_opkernel_def() if k.provider == "CPUExecutionProvider"]
    return (ours & {(kernel.domain, kernel.op_name) for kernel in kernels}) - UNTIMED


def all_cases(command: Path) -> list[Case]:
    """The table's, and then samples for the operators that it lacks."""
    cases = [case for section in table.SECTIONS for row in section() for case in row]
    missing = shared_operators(command) - {(case.domain, case.op) for case in cases}
    return cases + [case for operator in sorted(missing) for case in sample(*operator)]
