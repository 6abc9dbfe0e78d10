"""ONNX's own test runner drives graft.backend through cases with every kind of value."""

import unittest
import warnings

from onnx.backend.test import BackendTest

from graft import backend


def test_the_runner_can_drive_the_backend():
    with warnings.catch_warnings(action="ignore"):
        runner = BackendTest(backend, __name__)
    runner.include("^test_(add|sequence_model|optional|equal_string|cast_FLOAT_to).*_cpu$")
    result = unittest.TestResult()
    runner.test_suite.run(result)
    assert result.failures + result.errors == []
    assert result.testsRun - len(result.skipped) > 30
