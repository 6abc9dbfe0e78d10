"""What was written against one release keeps working, and keeps its meaning, in the next."""

import shutil
import subprocess

import numpy as np
import pytest
from onnx import helper

import graft
from command import BUILD, ROOT, save
from support import assert_close, check, load, make_model, node, node_types, one_node, randn, run

FIRST = ROOT / "tests" / "data" / "release-0.1.0"
TODAY = ROOT / "include"

# An IR operator that adds 100 to its first input, whatever it is called.
HUNDRED = """
static graft_status infer(graft_call *c) {
    return graft_declare_output(c, 0, c->in[0].dtype, c->in[0].shape);
}
static graft_status kernel(graft_call *c) {
    for (size_t i = 0; i < graft_tensor_count(c->out); i++)
        graft_store(c->out, i, graft_load(c->in, i) + 100);
    return GRAFT_OK;
}
#define HUNDRED(name) {name, \\
    GRAFT_PORTS({"x", GRAFT_FLOAT}, {"z", GRAFT_FLOAT | GRAFT_MAY_OMIT}), \\
    GRAFT_PORTS({"y", GRAFT_FLOAT}), NULL, infer, kernel}
"""


def build(source, headers=FIRST, compiler=("cc",)):
    library = source.with_name(f"lib{source.stem}.so")
    subprocess.run(
        [*compiler, "-shared", "-fPIC", "-I", headers, source, "-o", library], check=True
    )
    return library


def plugin(folder, name, rows, ops="", code=""):
    """Builds a plugin as one would have for release 0.1.0."""
    source = folder / f"{name}.c"
    source.write_text(f"""#include <graft/plugin.h>\n{HUNDRED}{code}
        static const graft_op ops[] = {{{ops}{"," if ops else ""} {{0}}}};
        static const graft_plugin rows[] = {{{rows}, {{0}}}};
        GRAFT_EXPORT_LIBRARY(rows, ops)""")
    return build(source)


def example(folder, name):
    shutil.copy(FIRST / f"{name}.c", folder)
    return build(folder / f"{name}.c")


def test_a_program_and_two_plugins_built_for_the_first_release(tmp_path):
    program = tmp_path / "program"
    link = [f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lgraft"]
    subprocess.run(["cc", "-I", FIRST, FIRST / "program.c", "-o", program, *link], check=True)
    x = np.float32([[1, 2], [-3, -4], [0.5, 0]])
    nodes = [
        node("ScaledTanh", "x", "t", domain="example", alpha=2.0, beta=0.5),
        node("KeepRows", "t", "y", domain="example", threshold=-1.0),
    ]
    model = make_model(nodes, {"x": x}, shapes={"x": ["rows", 2]})
    helper.set_model_props(model, {"a": "b"})
    plugins = [example(tmp_path, name) for name in ("scaled_tanh", "keep_rows")]
    words = [program, save(tmp_path, model), tmp_path / "model.graft", *plugins]
    described, metadata, *results = subprocess.check_output(words, text=True).splitlines()
    assert (described, metadata) == ("1 x tensor(float) float32 4 2 rows 2 -> 1 y", "a=b")
    expected = np.float32([16, *(2 * np.tanh(x[::2] / 2)).ravel()])
    np.testing.assert_allclose(np.float32([r.split() for r in results]), [expected] * 3, 1e-6)


def test_every_pass_of_the_first_release_can_be_disabled(tmp_path):
    names = (FIRST / "passes.txt").read_text().split()
    model, feed = one_node("Relu", [randn(3)])
    graft.compile(save(tmp_path, model), tmp_path / "model.graft", disable_passes=names)
    assert_close(run(tmp_path / "model.graft", feed), [np.maximum(feed["x0"], 0)], 0)


def test_a_row_shadows_the_built_in_rows_from_its_version_on(tmp_path):
    x = randn(2, 3)

    def at(opset, library):
        return run(*one_node("ReduceSum", [x], opset=opset), plugins=library)[0]

    unaware = plugin(tmp_path, "unaware", '{"ai.onnx::1::ReduceSum", "Neg"}')
    assert_close([at(11, unaware), at(18, unaware)], [-x, -x])
    aware = plugin(tmp_path, "aware", '{"ai.onnx::1::ReduceSum", "Neg", .override = true}')
    assert_close([at(1, aware), at(18, aware)], [-x, x.sum(keepdims=True)])


def test_a_row_shadows_a_bundled_one_and_leaves_the_rest(tmp_path):
    rows = '{"ai.onnx::20::StringSplit", "StringConcat"}'
    library = plugin(tmp_path, "text", rows, 'HUNDRED("StringConcat")')
    feed = {"x": randn(2), "s": np.array(["a"], object)}
    nodes = [node("StringSplit", "x", "y"), node("StringConcat", "s s", "t")]
    model = make_model(nodes, feed, "s")
    model.graph.ClearField("output")
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, "yt"))
    check(model, feed, [feed["x"] + 100, np.array(["aa"], object)], plugins=library)


def test_ir_operators_with_built_in_names_are_their_librarys_alone(tmp_path):
    names = ["Mul", "Relu", "Identity", "CastLike"]
    code = """static graft_status expand(const graft_node *node, graft_builder *b) {
        graft_value x = GRAFT_APPLY(b, "Identity", graft_data(b, 0));
        return graft_yield(b, 0, GRAFT_APPLY(b, "Add", x, graft_const_like(b, x, 1)));
    }"""
    rows = '{"test::1::A", "Mul"}, {"test::1::B", "Relu"}, {"test::1::C", .expand = expand}'
    library = plugin(tmp_path, "names", rows, ",".join(f'HUNDRED("{n}")' for n in names), code)
    nodes = [
        node("A", "x x", "a", domain="test"),
        node("Mul", "x x", "square"),  # which must not be merged with the node above
        node("MatMul", "x w", "product"),
        node("B", "product", "b", domain="test"),  # which must not be fused
        node("C", "x", "c", domain="test"),
        node("ScaledTanh", "x", "tanh", domain="example"),  # another plugin's expansion
        node("Mean", "x square", "mean"),  # a built-in one
        node("Einsum", "x x", "einsum", equation="ij,ij->ij"),  # a pass that makes a Mul
    ]
    x, w = randn(4, 4), randn(4, 4, seed=1)
    model = make_model(nodes, {"x": x}, "a square b c tanh mean einsum", {"w": w})
    expected = [x + 100, x * x, x @ w + 100, x + 101, np.tanh(x), (x + x * x) / 2, x * x]
    plugins = [library, example(tmp_path, "scaled_tanh")]
    check(model, {"x": x}, expected, plugins=plugins)
    graft.compile(save(tmp_path, model), tmp_path / "model.graft", plugins=plugins)
    assert_close(run(tmp_path / "model.graft", {"x": x}, plugins=plugins[::-1]), expected)
    assert "plugin::Relu" in node_types(model, "optimized", *(f"--plugin={p}" for p in plugins))


def test_one_plugin_may_use_the_operator_of_another_but_not_define_it_again(tmp_path):
    first = plugin(tmp_path, "first", '{"test::1::A", "Hundred"}', 'HUNDRED("Hundred")')
    user = plugin(tmp_path, "user", '{"test::1::B", "Hundred"}')
    twin = plugin(tmp_path, "twin", '{"test::1::B", "Hundred"}', 'HUNDRED("Hundred")')
    model, feed = one_node("B", [randn(3)], domain="test")
    check(model, feed, feed["x0"] + 100, plugins=[first, user])
    with pytest.raises(graft.Error, match="the IR operator 'Hundred' is already registered"):
        load(model, plugins=[first, twin])


@pytest.mark.filterwarnings("ignore:.*compiled again")
def test_a_compiled_file_never_falls_back_on_a_built_in_operator(tmp_path):
    library = plugin(tmp_path, "relu", '{"ai.onnx::1::Relu", "Relu"}', 'HUNDRED("Relu")')
    model, feed = one_node("Relu", [randn(3)])
    compiled = tmp_path / "model.graft"
    graft.compile(save(tmp_path, model), compiled, plugins=library)
    for options in {}, {"isa": "scalar"}:  # as prepared, and compiled again from the source
        assert_close(run(compiled, feed, plugins=library, **options), [feed["x0"] + 100])
    with pytest.raises(graft.UnsupportedError, match="compiled with a plugin for Relu"):
        load(compiled)


def test_ports_and_fields_may_have_other_sizes(tmp_path):
    header = (TODAY / "graft" / "plugin.h").read_text()
    for name in "graft_port", "graft_field", "graft_op", "graft_plugin":
        assert f"}} {name};" in header
        header = header.replace(f"}} {name};", f"double more[3]; }} {name};")
    shutil.copytree(TODAY / "graft", tmp_path / "graft")
    (tmp_path / "graft" / "plugin.h").write_text(header)
    shutil.copy(FIRST / "keep_rows.c", tmp_path)
    x = randn(20, 3)
    model, feed = one_node("KeepRows", [x], domain="example", threshold=0.5)
    check(model, feed, x[x.sum(1) > 0.5], plugins=build(tmp_path / "keep_rows.c", tmp_path))


@pytest.mark.parametrize("standard", ["c++11", "c++20"])
def test_a_plugin_in_cxx(tmp_path, standard):
    shutil.copy(ROOT / "tests" / "data" / "affine.cpp", tmp_path)
    compiler = ["c++", f"-std={standard}", "-Wall", "-pedantic", "-Werror", "-fvisibility=hidden"]
    library = build(tmp_path / "affine.cpp", TODAY, compiler)
    x = randn(2, 3)
    model, feed = one_node("FlatAffine", [x], domain="test", scale=3.0)
    check(model, feed, -(3 * x + 1).ravel(), plugins=library)
