"""The shape of the tree and of the library that it builds."""

import os
import re
import subprocess
import sys

import pytest

from command import BUILD, ROOT

SOURCES = ROOT / "src"
# Each includes only itself and those before it.
LAYERS = ["base", "cpu/vec", "cpu/kernels", "ir", "ops", "onnx", "passes", "cpu/ops", "cpu/passes"]
LAYERS += ["runtime", "store", "api"]
PUBLIC_ONLY = ["include", "python", "plugins", "standin", "examples"]


def layer_of(path):
    return next((layer for layer in LAYERS if path.is_relative_to(SOURCES / layer)), None)


def layers_included_by(folder):
    """Pairs of a file and the folder of src/ from which it includes a header."""
    for path in folder.rglob("*.[ch]"):
        for name in re.findall(r'^#\s*include\s*["<]([^">]+)', path.read_text(), re.M):
            for header in ((base / name).resolve() for base in (path.parent, SOURCES)):
                if header.exists() and header.is_relative_to(SOURCES):
                    yield path.relative_to(ROOT), layer_of(header)


def test_every_folder_has_its_place():
    assert {layer_of(path) for path in SOURCES.rglob("*.*")} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_folder_includes_only_those_above_it(layer):
    allowed = LAYERS[: LAYERS.index(layer) + 1]
    found = list(layers_included_by(SOURCES / layer))
    assert found
    assert [pair for pair in found if pair[1] not in allowed] == []


@pytest.mark.parametrize("folder", PUBLIC_ONLY)
def test_outside_code_sees_the_public_headers_only(folder):
    assert list(layers_included_by(ROOT / folder)) == []


def sources_outside(folder):
    return [path for path in SOURCES.rglob("*.[ch]") if not path.is_relative_to(SOURCES / folder)]


def test_only_one_folder_calls_the_operating_system():
    standard = (
        "assert ctype errno float inttypes limits math stdarg stdatomic stdbool stddef stdint"
    )
    allowed = {
        *standard.split(),
        "stdalign",
        "stdio",
        "stdlib",
        "string",
        "strings",
        "graft/graft",
        "graft/plugin",
    }
    allowed |= {"pb", "pb_decode", "pb_encode", "xxhash", "immintrin", "arm_neon"}
    for path in sources_outside("base/os"):
        assert set(re.findall(r"#include <(.*)\.h>", path.read_text())) <= allowed, path


def test_only_one_folder_names_vector_intrinsics():
    for path in set(sources_outside("cpu/vec")) & set(sources_outside("base/os")):
        assert not re.search(r"\b(_mm\d*_|__m\d|v\w+q_[fsu]\d+\b)", path.read_text()), path


def test_the_library_exports_the_public_functions_and_no_more():
    headers = "".join(path.read_text() for path in (ROOT / "include" / "graft").iterdir())
    declared = set(re.findall(r"^(?!typedef)\w[\w *]*\b(graft_\w+)\(", headers, re.M))
    symbols = subprocess.check_output(["nm", "-Dj", "--defined-only", BUILD / "libgraft.so"])
    assert set(symbols.decode().split()) == declared - {"graft_plugin_entry"}


def test_the_stripped_library_is_small(tmp_path):
    subprocess.run(["strip", "-o", tmp_path / "stripped", BUILD / "libgraft.so"], check=True)
    assert (tmp_path / "stripped").stat().st_size < 3_500_000


def test_whatever_starts_onnx_runtime_turns_its_telemetry_off():
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
    others = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
    program = "import bench, os; print(os.environ['ORT_DISABLE_TELEMETRY'])"
    assert subprocess.check_output([sys.executable, "-c", program], env=others) == b"1\n"
    for folder in "examples", "scripts", "python":
        for path in (ROOT / folder).rglob("*.py"):
            text = path.read_text()
            starts = re.search(r"^\s*(import|from) onnxruntime\b", text, re.M)
            assert not starts or "ORT_DISABLE_TELEMETRY" in text, path


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *ROOT.glob("docs/*.md")], ids=lambda p: p.name
)
def test_the_links_of_the_manual_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in anchors(path), f"{target}#{anchor}"
