"""graft in a process with a small stack or another locale. server.c has the threads."""

import os
import resource
import subprocess
import sys

import numpy as np
import pytest
from onnx import TensorProto, helper

from backend_cases import CASES
from command import DEMO, call, save
from support import load, make_model, node, randn

MAX_DEPTH = 32  # the default of the option


def on_a_small_stack(*arguments):
    """The limit holds for the main thread, and is the default of the pool's."""

    def limit():
        resource.setrlimit(resource.RLIMIT_STACK, (256 << 10, 256 << 10))

    return call(*arguments, "--threads", 2, preexec_fn=limit).stdout


@pytest.mark.parametrize("level", ["-O1", "-O0"])
def test_every_operator_runs_on_a_small_stack(level):
    for cases in (CASES[i : i + 400] for i in range(0, len(CASES), 400)):
        assert on_a_small_stack("test", level, *cases) == f"{len(cases)} passed, 0 failed\n"


def test_the_deepest_nesting_compiles_and_runs_on_a_small_stack(tmp_path):
    def graph(inner):
        output = helper.make_tensor_value_info(inner.output[0], TensorProto.FLOAT, None)
        return helper.make_graph([inner], "branch", [], [output])

    inner = node("MatMul", "x w", "product")
    for depth in range(MAX_DEPTH - 1):  # protobuf's own limit allows no more
        other = graph(node("Neg", "x", f"negative{depth}"))
        inner = node("If", "go", f"y{depth}", then_branch=graph(inner), else_branch=other)
    feed, weight = {"x": randn(200, 200), "go": np.array(True)}, randn(200, 200, seed=1)
    path = save(tmp_path, make_model([inner], feed, constants={"w": weight}))
    np.savez(tmp_path / "feed.npz", **feed)
    on_a_small_stack("compile", path, "-o", tmp_path / "model.graft")
    for model in (path, tmp_path / "model.graft"):
        on_a_small_stack("run", model, "-i", tmp_path / "feed.npz", "-o", tmp_path)
        np.testing.assert_allclose(
            np.load(tmp_path / "output_0.npy"), feed["x"] @ weight, atol=1e-3
        )


def test_a_long_chain_runs_on_a_small_stack(tmp_path):
    ops = ["Neg", "Transpose", "Softmax", "Identity"] * 2500
    nodes = [node(op, f"x{i}", f"x{i + 1}") for i, op in enumerate(ops)]
    model = make_model(nodes, {"x0": randn(3, 3)})
    np.save(tmp_path / "x.npy", randn(3, 3))
    on_a_small_stack("run", save(tmp_path, model), "-i", tmp_path / "x.npy", "-o", tmp_path)
    np.testing.assert_array_equal(
        np.load(tmp_path / "output_0.npy"), load(model).run({"x0": randn(3, 3)})[0]
    )


def test_a_convolutional_network_runs_on_a_small_stack():
    picture = ["-i", DEMO / "circle.png", "--top", 1, "--labels", DEMO / "labels.txt"]
    assert "circle" in on_a_small_stack("run", DEMO / "shapes.onnx", *picture)


IN_GERMAN = """
import locale, sys, graft, numpy
locale.setlocale(locale.LC_ALL, "de_DE.ISO-8859-1")
assert locale.str(1.5) == "1,5"
number, text = graft.load(sys.argv[1]).run({"x": numpy.array(["1.25"], object)})
print(number[0], text[0], locale.str(1.5))
"""


def test_a_locale_with_decimal_commas_changes_nothing_and_is_kept(tmp_path):
    subprocess.run(
        ["localedef", "-i", "de_DE", tmp_path / "de_DE.ISO-8859-1", "-f", "ISO-8859-1"], check=True
    )
    nodes = [
        node("Cast", "x", "number", to=TensorProto.FLOAT),
        node("Cast", "number", "text", to=TensorProto.STRING),
    ]
    path = save(tmp_path, make_model(nodes, {"x": np.array(["1"], object)}, "number text"))
    environment = os.environ | {"LOCPATH": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", IN_GERMAN, path], env=environment)
    assert printed.split() == [b"1.25", b"1.25", b"1,5"]
