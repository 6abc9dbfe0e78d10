"""What real exporters write, and what has broken other runtimes."""

import re
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

from backend_cases import DATA
from support import check, load, make_model, node, randn, run, run_ort

TEXT = re.sub(r"(?m)^#.*\n", "", Path(__file__).with_name("wild_models.txt").read_text())
MODELS = {paragraph.split()[1]: paragraph for paragraph in re.split(r"\n\n+", TEXT.strip())}
SIZES = [{"N": 3, "H": 4, "W": 5}, {"N": 1, "H": 7, "W": 6}]


def made_up(info, sizes, rng):
    kind = info.type.tensor_type
    shape = [
        d.dim_value
        if d.HasField("dim_value") and d.dim_value >= 0
        else sizes.get(d.dim_param, rng.integers(2, 9))
        for d in kind.shape.dim
    ]
    dtype = helper.tensor_dtype_to_np_dtype(kind.elem_type)
    values = rng.standard_normal(shape) if dtype.kind == "f" else rng.integers(0, 3, shape)
    return np.asarray(values).astype(dtype)


@pytest.mark.parametrize("name", MODELS)
def test_matches_onnx_runtime(name):
    opset, text = MODELS[name].split(" ", 1)
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : {opset}]> {text}')
    rng = np.random.default_rng(0)
    for sizes in SIZES:
        check(model, {info.name: made_up(info, sizes, rng) for info in model.graph.input})


def test_odd_names_stay_distinct():
    names = ["a/b:0", "a_b_0", "A/B:0", "int", "0", " ", "%s%n", "é\n", "x" * 5000, "x" * 5001]
    nodes = [node("Add", [a, names[0]], [b]) for a, b in pairwise(names)]
    feed = {names[0]: randn(3)}
    check(make_model(nodes, feed, names[1:]), feed)


@pytest.mark.parametrize("ir_version", [3, 8])
def test_initializers_among_the_inputs(ir_version):
    values = {"w": randn(3, seed=1), "x": randn(3), "b": randn(3, seed=2)}
    nodes = [node("Mul", "x w", "p"), node("Add", "p b", "y")]
    model = make_model(nodes, values, constants={k: values[k] for k in "wb"}, opset=8)
    model.ir_version = ir_version
    x, w, b = (values[k] for k in "xwb")
    assert [i.name for i in load(model).inputs] == ["x"]
    check(model, {"x": x}, x * w + b)
    check(model, {"x": x, "b": w}, x * w + w)


def test_constant_fill_as_old_pytorch_starts_a_recurrence():
    nodes = [node("Shape", "x", "s"), node("ConstantFill", "s", "y", input_as_shape=1, value=2.0)]
    feed = {"x": randn(2, 3)}
    check(make_model(nodes, feed, opset=8), feed, np.full((2, 3), 2, np.float32))


@pytest.mark.parametrize("path", sorted((DATA / "light").glob("*.onnx")), ids=lambda p: p.stem)
def test_light_models(path):
    """Their weights are constant, and so is their last softmax: its input tells more."""
    model = onnx.load(path)
    last = model.graph.node[-1]
    if last.op_type == "Softmax":
        model.graph.output.append(helper.make_empty_tensor_value_info(last.input[0]))
    compiled = load(model)
    (image,) = compiled.inputs
    count = np.prod(image.shape)
    feed = {image.name: (np.arange(count).reshape(image.shape) / count).astype(np.float32)}
    outputs = compiled.run(feed)
    stored = onnx.numpy_helper.to_array(
        onnx.load_tensor(path.with_name(f"{path.stem}_output_0.pb"))
    )
    np.testing.assert_allclose(outputs[0], stored, rtol=2e-3, atol=1e-7)
    np.testing.assert_allclose(outputs[-1], run_ort(model, feed)[-1], rtol=1e-3)


def test_weights_past_four_gigabytes(tmp_path):
    """One tensor is larger than that, and another starts beyond it. The file is sparse."""
    rows, width = 2**20 + 1, 1024
    row, bias = randn(width), randn(width, seed=1)
    with open(tmp_path / "weights", "wb") as file:
        file.seek((rows - 1) * row.nbytes)
        file.write(row.tobytes() + bias.tobytes())
    feed = {"i": np.int64([-1, 0, rows - 1])}
    model = make_model([node("Gather", "table i", "g"), node("Add", "g bias", "y")], feed)
    for name, dims, offset in ("table", [rows, width], 0), ("bias", [width], rows * row.nbytes):
        tensor = model.graph.initializer.add(name=name, dims=dims, data_type=1, data_location=1)
        place = {"location": "weights", "offset": offset, "length": 4 * np.prod(dims)}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    for level in (0, 1):
        (y,) = run(tmp_path / "model.onnx", feed, optimize=level, keep_mapped=True)
        np.testing.assert_array_equal(y, [row + bias, bias, row + bias])
