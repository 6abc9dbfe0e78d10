"""The precisions int8 and int4, calibration, and the layers that are kept in float32."""

import numpy as np
import pytest

import graft
from command import call, call_json, fault, save
from support import assert_close, isas, load, make_model, node, node_types, plan_steps, randn, run


def product(k, n, rows=(2, 7), weights=None):
    x, w = randn(*rows, k), randn(k, n) if weights is None else weights
    model = make_model([node("MatMul", "x w", "y", name="layer")], {"x": x}, constants={"w": w})
    return model, x, w


def relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize(("k", "n"), [(32, 16), (77, 83), (384, 200)])
def test_int8_keeps_its_bound_and_its_bits_everywhere(k, n):
    model, x, w = product(k, n)
    x *= 10.0 ** np.arange(-6, 8).reshape(2, 7, 1)
    x_step = (x.max(-1, keepdims=True).clip(0) - x.min(-1, keepdims=True).clip(None, 0)) / 255
    w_step = np.abs(w).max(0) / 127
    bound = x_step / 2 * (np.abs(w) + w_step / 2).sum(0) + np.abs(x).sum(-1)[..., None] * w_step / 2
    plain = run(model, {"x": x}, precision="int8", disable_passes="pack_integer")[0]
    results = [run(model, {"x": x}, precision="int8", isa=i, threads=2)[0] for i in isas()]
    assert (np.abs(results[0] - x.astype(float) @ w) <= bound).all()
    assert relative_error(results[0] / x_step, x @ w / x_step) < 0.012
    assert_close(results[0] / x_step, plain / x_step)
    assert all(np.array_equal(result, results[0]) for result in results)
    assert node_types(model, "optimized", "--precision", "int8") == [
        "QuantizeRows",
        "PackedMatMulInteger",
    ]


@pytest.mark.parametrize("precision", ["int8", "int4"])
@pytest.mark.parametrize("poison", [np.nan, np.inf, -np.inf, 3e38, 1e4])
@pytest.mark.parametrize("rows", [7, 40])
def test_rows_are_independent(precision, poison, rows):
    model, x, _ = product(64, 48, (2, rows))
    x[1, 1] = 0
    for isa in isas():
        spoilt = x.copy()
        spoilt[0, 3, 5] = poison
        before, after = (run(model, {"x": v}, precision=precision, isa=isa)[0] for v in (x, spoilt))
        assert np.isfinite(poison) or not np.isfinite(after[0, 3]).any()
        assert not before[1, 1].any()
        after[0, 3] = before[0, 3]
        assert_close(after, before, 1e-6)


@pytest.mark.parametrize("precision", ["int8", "int4"])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_layer_with_all_that_follows_it(precision, dtype):
    nodes = [
        node("Gemm", "x a bias", "h", transB=1),
        node("Gelu", "h", "g"),
        node("MatMul", "g b", "p"),
        node("MatMul", "x c", "q"),
        node("Add", "p q", "y"),
    ]
    shapes = {"a": (96, 64), "bias": (96,), "b": (96, 40), "c": (64, 40)}
    constants = {name: (randn(*shape) / 8).astype(dtype) for name, shape in shapes.items()}
    feed = {"x": randn(29, 64, dtype=dtype)}
    model = make_model(nodes, feed, constants=constants, shapes={"x": ["rows", 64]})
    exact = run(model, feed)[0].astype(float)
    for isa in isas():
        error = relative_error(run(model, feed, precision=precision, isa=isa)[0], exact)
        assert 1e-3 < error < {"int8": 0.02, "int4": 0.13}[precision]
    if precision == "int8":
        assert node_types(model, "optimized", "--precision", "int8").count("QuantizeRows") == 2


@pytest.mark.parametrize("size", [1e-7, 1, 1e7])
def test_int4_errs_less_than_rounding_to_the_nearest(size):
    w = randn(96, 70) * np.float32(size)
    model, *_ = product(96, 70, rows=(96,), weights=w)
    blocks = w.reshape(3, 32, 70)
    scales = np.take_along_axis(blocks, np.abs(blocks).argmax(1)[:, None], 1) / -8
    nearest = ((blocks / scales).round().clip(-8, 7) * scales).reshape(w.shape)
    for isa in isas():
        (seen,) = run(model, {"x": np.eye(96, dtype=np.float32)}, precision="int4", isa=isa)
        assert 0.05 < relative_error(seen, w) < relative_error(nearest, w)


@pytest.mark.parametrize("n", [16, 70, 130])
def test_int4_on_many_rows_is_near_its_result_on_few(n):
    nodes = [node("Gemm", "x w bias", "p"), node("Add", "p skip", "s"), node("Relu", "s", "y")]
    feed = {"x": randn(100, 96), "skip": randn(100, n)}
    constants = {"w": randn(96, n) * 10.0 ** np.float32(np.arange(n) % 3), "bias": randn(n)}
    model = make_model(nodes, feed, constants=constants, shapes={"x": ["m", 96], "skip": ["m", n]})
    size = np.abs(constants["w"]).max(0)
    for isa in isas():
        one, two = (run(model, feed, precision="int4", isa=isa, threads=t)[0] for t in (1, 2))
        parts = ({k: v[i : i + 25] for k, v in feed.items()} for i in range(0, 100, 25))
        few = [run(model, part, precision="int4", isa=isa)[0] for part in parts]
        assert relative_error(one / size, np.concatenate(few) / size) < 0.015
        assert np.array_equal(one, two)


@pytest.mark.parametrize("precision", ["int8", "int4"])
def test_what_stays_in_float32(precision):
    model, x, w = product(64, 48)
    assert_close(run(model, {"x": x}, precision=precision, keep_float="layer")[0], x @ w)
    with pytest.raises(graft.Error, match="no node 'lair'"):
        load(model, precision=precision, keep_float="layer;lair")
    w[3, 4] = np.inf
    model, x, w = product(64, 48, weights=w)
    assert_close(run(model, {"x": x}, precision=precision)[0], x @ w)


# ---- Calibration ----


def residual_network():
    def conv(x, w, y, **attributes):
        return node("Conv", [x, w, "bias"], y, name=y, **attributes)

    nodes = [
        conv("x;1:0", "stem", "first", pads=[1] * 4),
        node("Relu", "first", "a"),
        node("MaxPool", "a", "b", kernel_shape=[2, 2], strides=[2, 2]),
        conv("b", "depthwise", "second", pads=[1] * 4, group=16),
        node("Relu", "second", "c"),
        conv("c", "pointwise", "third"),
        node("Add", "third b", "d"),
        node("Relu", "d", "e"),
        conv("e", "pointwise", "y"),
    ]
    shapes = {"stem": (16, 3, 3, 3), "depthwise": (16, 1, 3, 3), "pointwise": (16, 16, 1, 1)}
    constants = {name: randn(*shape) / 4 for name, shape in (shapes | {"bias": (16,)}).items()}
    return make_model(nodes, {"x;1:0": randn(1, 3, 12, 12)}, constants=constants)


@pytest.fixture
def samples(tmp_path):
    (tmp_path / "samples").mkdir()
    (tmp_path / "samples" / "notes.txt").write_text("no sample")
    for seed in range(12):
        np.save(tmp_path / "samples" / f"{seed}.npy", randn(1, 3, 12, 12, seed=seed))
    return tmp_path / "samples"


@pytest.mark.filterwarnings("ignore:.*compiled again")
def test_calibration_holds_on_any_processor(tmp_path, samples):
    source, compiled = save(tmp_path, residual_network()), tmp_path / "model.graft"
    call("compile", source, "-o", compiled, "--calibrate", samples)
    types = [step["type"] for step in plan_steps(compiled) if step["type"] != "Transpose"]
    assert types == ["QuantizeLinear", "PackedConvInteger", "MaxPool", *["PackedConvInteger"] * 3]
    feed = {"x;1:0": randn(1, 3, 12, 12, seed=3)}
    results = [run(compiled, feed, isa=isa)[0] for isa in isas()]
    assert 1e-3 < relative_error(results[0], run(source, feed)[0]) < 0.03
    assert all(np.array_equal(result, results[0]) for result in results)
    call("compile", source, "-o", compiled, "--calibrate", samples, "--keep-float", "first;y")
    assert node_types(compiled).count("PackedConvInteger") == 2


@pytest.mark.parametrize(("groups", "spread"), [(1, 50), (16, 50), (4, 3)])
def test_calibration_evens_out_channels(tmp_path, samples, groups, spread):
    """Four groups cannot undo the gains, so they must get none."""
    sizes = np.where(np.arange(16) % 4, 1, spread).astype(np.float32)
    first = randn(16, 3, 3, 3) * sizes[:, None, None, None]
    second = randn(32, 16 // groups, 3, 3)
    second /= np.repeat(sizes.reshape(groups, -1), 32 // groups, 0)[..., None, None]
    nodes = [
        node("Conv", "x first", "a"),
        node("Relu", "a", "b"),
        node("Conv", "b second", "y", group=groups),
    ]
    feed = {"x": randn(1, 3, 12, 12, seed=3)}
    source = save(tmp_path, make_model(nodes, feed, constants={"first": first, "second": second}))
    call("compile", source, "-o", compiled := tmp_path / "model.graft", "--calibrate", samples)
    assert relative_error(run(compiled, feed)[0], run(source, feed)[0]) < 0.035


def test_calibration_names_what_is_wrong(tmp_path, samples):
    command = ["compile", save(tmp_path, residual_network()), "-o", tmp_path / "model.graft"]
    assert "holds no .npy" in fault(*command, "--calibrate", tmp_path)
    np.save(samples / "small.npy", randn(1, 3, 2, 2))
    assert "small.npy: input 'x;1:0': expected the shape" in fault(*command, "--calibrate", samples)
    call(*command, "--calibrate", samples, "--precision", "int4", status=2)
    with pytest.warns(UserWarning, match="--calibrate"):
        load(residual_network(), precision="int8")
    for ranges in ("a", "a:1", "a:2,1", "a:0,inf", ":0,1"):
        with pytest.raises(graft.Error, match="expected TENSOR:LEAST,GREATEST"):
            load(residual_network(), ranges=ranges)


def test_compare_finds_the_layer_that_meets_an_outlier(tmp_path, samples):
    spike = np.zeros(64, np.float32)
    spike[0] = 300
    deaf = randn(64, 64, seed=2) / 8
    deaf[0] = 0
    nodes = [
        node("MatMul", "x a", "h", name="sound"),
        node("Add", "h spike", "spiked"),
        node("MatMul", "spiked deaf", "g", name="harmed"),
        node("MatMul", "g a", "y"),
    ]
    constants = {"a": randn(64, 64) / 8, "spike": spike, "deaf": deaf}
    path = save(tmp_path, make_model(nodes, {"x": randn(9, 64)}, constants=constants))
    command = ["compare", path, "--precision", "int8"]
    report = call_json(*command, "--rtol", 0.05, status=1)
    assert len(report["layers"]) == 3
    assert report["layers"][0]["name"] == "harmed"
    assert report["layers"][0]["error"] > 10 * report["layers"][1]["error"]
    assert "--keep-float 'harmed'" in call(*command).stdout
    assert call_json(*command, "--rtol", 0.05, "--keep-float", "harmed")["outputs"][0]["error"] > 0
    path = save(tmp_path, residual_network())
    report = call_json("compare", path, "--calibrate", samples)
    assert {layer["name"] for layer in report["layers"]} == {"first", "second", "third", "y"}
