"""Plugins from outside, built away from the checkout against an installed graft."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

import graft
from command import BUILD, ROOT, call, fault, save
from support import assert_close, check, inspect, load, one_node, randn, run

EXAMPLES = ROOT / "examples" / "plugins"
NEGATE = """
static graft_status expand(const graft_node *node, graft_builder *b) {
    return graft_yield(b, 0, GRAFT_APPLY(b, "Neg", graft_data(b, 0)));
}
"""


class Site:
    """A folder that has the examples' sources and, under prefix/, an installed graft."""

    def __init__(self, folder):
        self.folder = folder
        shutil.copytree(EXAMPLES, folder, dirs_exist_ok=True)
        subprocess.run(
            ["cmake", "--install", BUILD, "--prefix", folder / "prefix"],
            check=True,
            capture_output=True,
        )
        (pc,) = folder.glob("prefix/**/graft.pc")
        self.environment = os.environ | {"PKG_CONFIG_PATH": str(pc.parent)}

    def shell(self, line, *arguments):
        words = ["sh", "-ec", line, "sh", *arguments]
        result = subprocess.run(
            words, cwd=self.folder, env=self.environment, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def build(self, name, source=None):
        if source:
            (self.folder / f"{name}.c").write_text("#include <graft/plugin.h>\n" + source)
        self.shell('cc -shared -fPIC "$1.c" -o "lib$1.so" $(pkg-config --cflags graft)', name)
        return self.folder / f"lib{name}.so"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return Site(tmp_path_factory.mktemp("site"))


@pytest.fixture(scope="module", params=["pkg-config", "find_package"])
def examples(request, site):
    if request.param == "pkg-config":
        return [site.build("scaled_tanh"), site.build("keep_rows")]
    site.shell('cmake -B made -G Ninja -DCMAKE_PREFIX_PATH="$PWD/prefix"; ninja -C made')
    return [site.folder / "made" / name for name in ("libscaled_tanh.so", "libkeep_rows.so")]


def test_the_examples_are_short_and_the_guide_quotes_them():
    sources = [path.read_text() for path in EXAMPLES.glob("*.c")]
    assert [text.count("\n") < 60 for text in sources] == [True, True]
    quotes = re.findall(r"```c\n(.*?)```", (ROOT / "docs" / "plugins.md").read_text(), re.DOTALL)
    assert quotes
    for quote in quotes:
        assert any(quote in text for text in sources), quote


def test_expansion(examples):
    x = randn(3, 37)
    model, feed = one_node("ScaledTanh", [x], domain="example", alpha=2.0, beta=0.5)
    check(model, feed, 2 * np.tanh(x / 2), plugins=examples)
    with pytest.raises(graft.Error, match="no plugin for example::1::ScaledTanh"):
        load(model)


def test_a_kernel_whose_shape_depends_on_the_data(examples):
    model, _ = one_node("KeepRows", [randn(1, 1)], domain="example", dynamic=True, threshold=0.5)
    loaded = load(model, threads=3, plugins=examples)
    for x in (randn(5000, 7), randn(3, 2), -np.ones((4, 2), np.float32), randn(0, 3), randn(2, 0)):
        assert_close(loaded.run({"x0": x}), [x[x.sum(1, np.float64) > 0.5]], 0)
    with pytest.raises(graft.Error, match=r"\(KeepRows\): x has rank 1, not 2"):
        run(*one_node("KeepRows", [randn(3)], domain="example"), plugins=examples)


def test_the_installed_command_loads_them(site, examples, tmp_path):
    x = randn(9, 4)
    model, _ = one_node("KeepRows", [x], domain="example")
    model.graph.node.insert(0, helper.make_node("ScaledTanh", ["x0"], ["t"], domain="example"))
    model.graph.node[1].input[0] = "t"
    np.save(tmp_path / "x.npy", x)
    line = 'prefix/bin/graft run "$1" -i "$2/x.npy" -o "$2" --plugin "$3" --plugin "$4"'
    site.shell(line, save(tmp_path, model), tmp_path, *examples)
    assert_close(np.load(tmp_path / "output_0.npy"), np.tanh(x)[np.tanh(x).sum(1) > 0])


@pytest.mark.parametrize("case", ["string_concat", "image_decoder_decode_png_rgb"])
def test_the_installed_command_finds_the_bundled_plugins(site, case):
    folder = Path(onnx.__file__).parent / "backend/test/data/node" / f"test_{case}"
    assert "1 passed" in site.shell('prefix/bin/graft test "$1"', folder)


def test_a_static_link_hands_over_a_table(site, tmp_path):
    flags = "pkg-config --static --cflags --libs graft | sed s/-lgraft/-l:libgraft.a/"
    site.shell(f'cc "$1" -o host $({flags})', ROOT / "tests/data/static_host.c")
    model, _ = one_node("Square", [randn(2)], domain="test")
    clash, result, refusal = site.shell('./host "$1"', save(tmp_path, model)).splitlines()
    assert "the key 'test::1::Square' is already registered" in clash
    assert result == "9 16"
    assert "no plugin for test::1::Square" in refusal


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("absent", None, "No such file or directory"),
        ("no_entry", "int unrelated;", "does not export graft_plugin_entry"),
        (
            "newer",
            "#undef GRAFT_PLUGIN_INTERFACE\n#define GRAFT_PLUGIN_INTERFACE 99\n"
            "GRAFT_EXPORT_LIBRARY(NULL, NULL)",
            "built for plugin interface version 99",
        ),
        (
            "clash",
            'static const graft_plugin p[] = {{"a::1::B", "Abs"}, {"a::1::B", "Neg"}, {0}};'
            "GRAFT_EXPORT_LIBRARY(p, NULL)",
            "the key 'a::1::B' is already registered",
        ),
    ],
)
def test_each_fault_has_its_message(site, name, source, message):
    library = site.build(name, source) if source else site.folder / name
    text = fault("ops", "--plugin", library)
    assert str(library) in text
    assert message in text


def test_a_node_takes_the_newest_row_at_or_below_its_opset(site):
    rows = """static const graft_plugin p[] = {
        {"test::5::Op", .expand = expand}, {"test::2::Op", "Abs"},
        {"ai.onnx::1::Relu", .expand = expand, .override = true}, {0}};
        GRAFT_EXPORT_LIBRARY(p, NULL)"""
    library, x = site.build("rows", NEGATE + rows), randn(5)

    def at(version):
        return run(*one_node("Op", [x], opset={"test": version}, domain="test"), plugins=library)

    assert_close([at(v)[0] for v in (2, 4, 5, 9)], [abs(x), abs(x), -x, -x], 0)
    with pytest.raises(graft.Error, match="no plugin for test::1::Op"):
        at(1)
    assert_close(run(*one_node("Relu", [x]), plugins=library), [-x], 0)
    assert_close(run(*one_node("Relu", [x])), [np.maximum(x, 0)], 0)


def test_formats_and_text_to_float(site):
    source = """
        static graft_status parse(const graft_onnx_node *src, graft_node *dst) {
            float alpha;
            const char *text = graft_onnx_string(src, "text", "");
            GRAFT_REQUIRE(graft_onnx_ctx(src), graft_parse_float(text, &alpha), "bad text");
            graft_set_float(dst, "alpha", alpha);
            graft_set_input_format(dst, 0, GRAFT_NHWC);
            graft_set_output_format(dst, graft_onnx_int(src, "port", 0), GRAFT_NCHW);
            return GRAFT_OK;
        }
        static const graft_plugin p[] = {{"test::1::Op", "Elu", parse}, {0}};
        GRAFT_EXPORT_LIBRARY(p, NULL)"""
    library = site.build("formats", source)

    def model(**attributes):
        return one_node("Op", [randn(1, 2, 3, 4)], domain="test", name="it", **attributes)[0]

    graph = inspect(model(text="-2.5e-1"), "lowered", "--plugin", library)
    assert graph["nodes"][0]["attrs"] == {"alpha": -0.25}
    formats = {name: (v["format"], v["origin_format"]) for name, v in graph["values"].items()}
    assert formats == {"x0": ("NHWC", "NHWC"), "y0": ("NCHW", "NCHW")}
    for text in ("", "1.5x", "1,5", "1e39"):
        with pytest.raises(graft.Error, match=r"node 'it' \(Op\): bad text"):
            load(model(text=text), plugins=library)
    with pytest.raises(graft.Error, match="there is no output 1"):
        load(model(text="1", port=1), plugins=library)


def test_the_values_inside_an_expansion_have_names(examples):
    model, _ = one_node("ScaledTanh", [randn(3)], domain="example")
    nodes = inspect(model, "lowered", "--plugin", examples[0])["nodes"]
    made = [name for n in nodes for name in n["outputs"]]
    assert len({n["name"] for n in nodes}) == len(set(made)) == len(nodes) == 5
    assert {name for n in nodes for name in n["inputs"]} == {"x0", *made} - {"y0"}
    assert {n["original_type"] for n in nodes} == {"example::1::ScaledTanh"}


def test_a_model_cannot_name_a_library(site, tmp_path):
    library = site.build("keep_rows")
    model, _ = one_node("KeepRows", [randn(2, 2)], domain="example", library=str(library))
    helper.set_model_props(model, {"plugin": str(library), "bundled_plugins": str(site.folder)})
    path = save(tmp_path, model)
    shutil.copy(library, tmp_path / "libexample.so")
    assert "no plugin for example::1::KeepRows" in fault("inspect", path)

    compiled = tmp_path / "compiled.graft"
    call("compile", path, "-o", compiled, "--plugin", library)
    assert "KeepRows" in fault("inspect", compiled)
    assert "KeepRows" in call("inspect", compiled, "--plugin", library).stdout

    model, _ = one_node("KeepRows", [randn(2, 2)], domain=str(library))
    assert "no plugin for" in fault("inspect", save(tmp_path, model))
