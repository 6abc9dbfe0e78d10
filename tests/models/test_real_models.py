"""A published model, unedited, against ONNX Runtime."""

import pytest

from bench import models
from support import assert_close, load, run_ort

pytestmark = pytest.mark.download
MINILM = models.MODELS["minilm-xenova"]


@pytest.mark.parametrize("threads", [1, 2])
def test_minilm_at_many_shapes_through_one_model(threads):
    model = load(MINILM.fetch(), threads=threads)
    for batch, length in [(1, 128), (1, 1), (3, 17), (2, 65), (1, 128)]:
        feed = MINILM.at("minilm", models.tokens(length, batch)).feed(seed=length)
        feed["attention_mask"][1:, length // 2 :] = 0  # padding, as a tokenizer leaves it
        assert_close(model.run(feed), run_ort(MINILM.path, feed), 1e-3, f"{batch}x{length} output")
