"""The operators suite of bench/ leaves no operator out."""

import sys
from collections import defaultdict

import onnxruntime

from command import ROOT
from support import BUILD

sys.path.insert(0, str(ROOT))
from bench.sweep import registry


def opens(case):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    try:
        onnxruntime.InferenceSession(case.build()[0], options)
    except Exception:
        return False
    return True


def test_every_operator_that_onnx_runtime_also_has_has_a_case():
    cases = defaultdict(list)
    for case in registry.all_cases(BUILD / "graft"):
        cases[case.domain, case.op].append(case)
    shared = registry.shared_operators(BUILD / "graft")
    assert len(shared) > 200
    missing = sorted(operator for operator in shared if not any(map(opens, cases[operator])))
    assert not missing, "add rows for these to bench/sweep/table.py"
