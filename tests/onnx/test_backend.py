"""ONNX's own backend cases, through `graft test` and through `graft run --format pb`."""

import json

import numpy as np
import onnx
import pytest

from backend_cases import ALL_CASES, CASES, EXCUSED, load_value
from command import call

SHARDS = 4

every_shard = pytest.mark.parametrize("shard", range(SHARDS))
both_levels = pytest.mark.parametrize("level", ["-O1", "-O0"])


def test_only_the_listed_cases_are_excused():
    assert (len(ALL_CASES), len(EXCUSED), len(CASES)) == (1818, 30, 1818 - 30)


@both_levels
@every_shard
def test_graft_test(shard, level):
    cases = CASES[shard::SHARDS]
    result = call("test", level, "--threads", 1, *cases)
    assert result.stdout == f"{len(cases)} passed, 0 failed\n"


def assert_matches(got, want, tolerance):
    assert type(got) is type(want)
    if isinstance(want, list):
        for got_item, want_item in zip(got, want, strict=True):
            assert_matches(got_item, want_item, tolerance)
    elif want is not None:
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        if "float" in want.dtype.name or want.dtype.kind == "c":
            np.testing.assert_allclose(got.astype(complex), want.astype(complex), **tolerance)
        else:
            np.testing.assert_array_equal(got, want)


def check_run(case, level, out):
    tolerance = {"rtol": 1e-3, "atol": 1e-7}
    if (case / "data.json").exists():
        data = json.loads((case / "data.json").read_text())
        tolerance = {key: data.get(key, default) for key, default in tolerance.items()}
    model = case / "model.onnx"
    for data_set in case.glob("test_data_set_*"):
        count = len(list(data_set.glob("input_*.pb")))
        inputs = [f"--input={data_set}/input_{i}.pb" for i in range(count)]
        call("run", model, *inputs, level, "--threads", 1, "--format", "pb", "-o", out)
        for i, declared in enumerate(onnx.load(model).graph.output):
            got, want = (
                load_value(folder / f"output_{i}.pb", declared) for folder in (out, data_set)
            )
            (out / f"output_{i}.pb").unlink()
            assert_matches(got, want, tolerance)


@both_levels
@every_shard
def test_graft_run(shard, level, tmp_path):
    failures = []
    for case in CASES[shard::SHARDS]:
        try:
            check_run(case, level, tmp_path)
        except AssertionError as error:
            failures.append(f"{case.name}: {' '.join(str(error).split())[:300]}")
    assert not failures, "\n".join(failures)
