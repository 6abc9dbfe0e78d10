"""docs/operators.md lists exactly what ONNX Runtime's CPU provider has and graft lacks."""

import re

from onnxruntime.capi._pybind_state import get_all_opkernel_def

from command import ROOT, call_json


def test_the_list_of_missing_operators_is_true():
    kernels = [k for k in get_all_opkernel_def() if k.provider == "CPUExecutionProvider"]
    theirs = {(kernel.domain or "ai.onnx", kernel.op_name) for kernel in kernels}
    ours = {(op["domain"], op["operator"]) for op in call_json("ops")["operators"]}
    assert len(theirs & ours) > 280

    section = (ROOT / "docs/operators.md").read_text().split("\n## What ONNX Runtime has")[1]
    rows = re.findall(r"^\| ([\w.]+) \| ([\w, ]+) \| \w.+ \|$", section, re.MULTILINE)[1:]
    assert {(domain, op) for domain, ops in rows for op in ops.split(", ")} == theirs - ours
