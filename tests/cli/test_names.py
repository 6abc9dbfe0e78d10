"""Options that list tensors, whose names hold the lists' own separators."""

import numpy as np
import pytest

import graft
from command import call, save
from support import assert_close, load, make_model, node, randn

NAMES = ["a", "b", "a;b", "c;d;e", "f,g", "h|i", "j:0;k:1", "l\\", "m\\;n", ";o", "p;", "q;r\\"]
INPUTS = ["x", "x;y", "u|v:0", "w;z,1"]
X = randn(2)


@pytest.fixture
def path(tmp_path):
    """The tensor NAMES[i] is the sum of the inputs, plus i."""
    nodes = [node("Sum", INPUTS, "sum")]
    nodes += [node("Add", ["sum", f"n{i}"], [name]) for i, name in enumerate(NAMES)]
    numbers = {f"n{i}": np.float32(i) for i in range(len(NAMES))}
    return save(tmp_path, make_model(nodes, dict.fromkeys(INPUTS, X), "a", numbers, dynamic=True))


def outputs(path, **options):
    return [info.name for info in load(path, **options).outputs]


def test_a_list_names_any_tensors(path):
    results = load(path, outputs=NAMES).run(dict.fromkeys(INPUTS, X))
    assert_close(results, [4 * X + i for i in range(len(NAMES))])


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("a;b", ["a", "b"]),
        ("l\\;a;;f,g;h|i;", ["l\\", "a", "f,g", "h|i"]),
        (["b;a"], ["b", "a"]),
        ("a\\;b;a", ["a;b", "a"]),
        ("c;d;e;j:0;k:1;b", ["c;d;e", "j:0;k:1", "b"]),
    ],
)
def test_plain_splitting_comes_first(path, text, names):
    assert outputs(path, outputs=text) == names


def test_an_unknown_name_is_quoted_whole(path):
    with pytest.raises(graft.Error, match="'no;such'"):
        load(path, outputs=["no;such"])


def test_shapes_and_types(path):
    model = load(
        path,
        input_shape={"x;y": [2], "u|v:0": [2]},
        input_types="float16;w;z,1:float64",
        outputs=["a;b", "a"],
        output_types={"a;b": "int32"},
        prepare_shapes=[dict.fromkeys(INPUTS, (2,)), "x:1;w;z,1:1;u|v:0:2"],
    )
    assert [info.shape for info in model.inputs] == [[None], [2], [2], [None]]
    assert [info.type for info in model.inputs] == ["tensor(float16)"] * 3 + ["tensor(double)"]
    assert [info.type for info in model.outputs] == ["tensor(int32)", "tensor(float)"]


def test_the_command(path, tmp_path):
    np.savez(tmp_path / "in.npz", *[X] * len(INPUTS))
    shown = call("run", path, "-i", tmp_path / "in.npz", "--tensors", "f,g,c*,a\\;b").stdout
    assert all(name in shown for name in ("f,g", "c;d;e", "a;b"))
    target = tmp_path / "model.graft"
    shapes = ["--input_shape=x:-1;x\\;y:-1;u|v:0:-1;w\\;z,1:-1", "--dynamic_batch_size=1,2"]
    call("compile", path, "-o", target, "--out_nodes=a\\;b;h|i", *shapes)
    assert outputs(target) == ["a;b", "h|i"]


@pytest.mark.parametrize(
    "pattern, names",
    [
        ("[ab]", ["a", "b"]),
        ("[a-c]?[!d]", ["a;b"]),
        ("*d*e", ["c;d;e"]),
        ("?\\\\*n", ["m\\;n"]),
        ("[^]a-z]*", [";o"]),
    ],
)
def test_shell_patterns(path, tmp_path, pattern, names):
    np.savez(tmp_path / "in.npz", *[X] * len(INPUTS))
    shown = call("run", path, "-i", tmp_path / "in.npz", "--tensors", pattern).stdout
    assert [line.split(": float")[0] for line in shown.splitlines() if ": float" in line] == names
