"""The bundled text and image plugins, and loading them on demand."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import graft
from support import check, load, one_node, randn, run


def texts(*values):
    return np.array(values, object)


def test_only_a_model_that_needs_a_plugin_loads_it(tmp_path):
    assert load(one_node("Relu", [randn(1)])[0], bundled_plugins=tmp_path)
    model, _ = one_node("StringConcat", [texts("a"), texts("b")])
    with pytest.raises(graft.Error, match="StringConcat needs the plugin"):
        load(model, bundled_plugins=tmp_path)
    with pytest.raises(graft.Error, match=r"no plugin for ai\.onnx::21::StringConcat"):
        load(model, bundled_plugins=None)


@pytest.mark.parametrize("attributes", [{}, {"maxsplit": 1}, {"delimiter": ", "}])
def test_split(attributes):
    check(*one_node("StringSplit", [texts("  a, b  c", "é, , ü, ", "x")], 2, **attributes))


def test_concat_broadcasts():
    check(*one_node("StringConcat", [texts(["a"], [""]), texts("x", "", "é")]))


def test_case_follows_unicode():
    model, feed = one_node(
        "StringNormalizer",
        [texts("ÉTÉ", "Дом", "ü")],
        stopwords=["été"],
        case_change_action="UPPER",
    )
    check(model, feed, texts("ДОМ", "Ü"))


def test_a_regular_expression_matches_the_whole_string():
    check(
        *one_node("RegexFullMatch", [texts("ab", "a", "ab\n", "", "é", "xab")], pattern="a|ab|.?")
    )
    with pytest.raises(graft.Error, match="the pattern is not valid"):
        run(*one_node("RegexFullMatch", [texts("a")], pattern="("))


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
def test_tfidf(mode):
    x = np.random.default_rng(0).choice(texts("a", "b", "c"), (3, 20))
    pool = {
        "pool_strings": list("abcaabcba"),
        "ngram_counts": [0, 2, 6],
        "ngram_indexes": [4, 0, 2, 1, 3],
    }
    lengths = {"min_gram_length": 1, "max_gram_length": 3, "max_skip_count": 2}
    check(
        *one_node("TfIdfVectorizer", [x], mode=mode, weights=[0.5, 2, 3, 4, 5], **pool, **lengths)
    )


@pytest.mark.parametrize("kind", ["bmp", "jpeg", "jpeg2k", "png", "pnm", "tiff", "webp"])
def test_an_image_cut_short_is_empty(kind, capfd):
    cases = Path(onnx.__file__).parent / "backend/test/data/node"
    tensor = onnx.load_tensor(
        cases / f"test_image_decoder_decode_{kind}_rgb/test_data_set_0/input_0.pb"
    )
    (image,) = run(*one_node("ImageDecoder", [numpy_helper.to_array(tensor)[:6]]))
    assert image.shape == (0, 0, 3)
    assert capfd.readouterr().err == ""
