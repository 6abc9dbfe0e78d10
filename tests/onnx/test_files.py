"""An open ONNX model does not depend on its file or its external data."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

import graft
from support import assert_close, load, make_model, node, randn, run

FEED = {"i": np.int64([3, 99]), "go": np.array(True)}
TABLE, WEIGHTS, BIAS = randn(100, 64), randn(64, 96), randn(96)
WORDS = np.array([f"word {i}" for i in range(100)], object)


def written(folder, external, overridable=False):
    """A model with each kind of data: packed, read as it is, shared, in a subgraph, and text."""
    branch = helper.make_graph(
        [node("Gather", "table i", "row")], "b", [], [helper.make_empty_tensor_value_info("row")]
    )
    labels = {"keys_int64s": [3, 99], "values_strings": ["three", "many"]}
    nodes = [
        node("Gather", "table i", "rows"),
        node("MatMul", "rows w", "product"),
        node("Add", "product bias", "y"),
        node("If", "go", "chosen", then_branch=branch, else_branch=branch),
        node("Gather", "words i", "text"),
        node("LabelEncoder", "i", "label", domain="ai.onnx.ml", **labels),
        node("Identity", "w", "same"),
    ]
    constants = {"table": TABLE, "w": WEIGHTS, "bias": BIAS, "words": WORDS}
    inputs = FEED | ({"bias": BIAS} if overridable else {})
    model = make_model(nodes, inputs, "y chosen text label same", constants)
    path = folder / "model.onnx"
    onnx.save(model, path, save_as_external_data=external, location="data", size_threshold=0)
    return path


def expected(bias=BIAS):
    rows = TABLE[FEED["i"]]
    return [rows @ WEIGHTS + bias, rows, WORDS[FEED["i"]], np.array(["three", "many"]), WEIGHTS]


def is_mapped(folder):
    return str(folder) in Path("/proc/self/maps").read_text()


@pytest.mark.parametrize("optimize", [0, 1])
@pytest.mark.parametrize("overridable", [False, True])
@pytest.mark.parametrize("external", [False, True])
def test_the_files_may_be_rewritten(tmp_path, external, overridable, optimize):
    model = load(written(tmp_path, external, overridable), optimize=optimize)
    assert not is_mapped(tmp_path)
    for file in tmp_path.iterdir():
        file.write_bytes(b"")
    assert_close(model.run(FEED), expected())
    if overridable:
        assert_close(model.run(FEED | {"bias": -BIAS}), expected(-BIAS))
        assert_close(model.run(FEED), expected())


def test_a_model_in_memory_lets_go_of_its_external_data(tmp_path):
    model = load(written(tmp_path, external=True).read_bytes(), data_folder=tmp_path)
    (tmp_path / "data").write_bytes(b"")
    assert_close(model.run(FEED), expected())


def test_keeping_the_mapping_is_an_option(tmp_path):
    model = load(written(tmp_path, external=True), keep_mapped=True)
    assert is_mapped(tmp_path)
    assert_close(model.run(FEED), expected())


def test_external_data_inside_a_compiled_model_in_memory_is_left_whole(tmp_path):
    graft.compile(written(tmp_path, external=True), tmp_path / "model.graft")
    compiled = (tmp_path / "model.graft").read_bytes()
    assert_close(run(compiled, FEED, winograd=0), expected())  # built again from the source
    assert compiled == (tmp_path / "model.graft").read_bytes()
