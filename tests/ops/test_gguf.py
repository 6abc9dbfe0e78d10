"""DequantizePacked against the Python package of GGUF's makers."""

import gguf
import numpy as np
import pytest

from support import one_node, run

FORMATS = "q4_0 q4_1 q5_0 q5_1 q8_0 q2_k q3_k q4_k q5_k q6_k tq1_0 tq2_0 iq4_nl iq4_xs mxfp4 nvfp4"


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", FORMATS.split())
def test_random_blocks(name):
    kind = gguf.GGMLQuantizationType[name.upper()]
    elements, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = np.random.default_rng(0).integers(0, 256, (50, 2 * size), np.uint8)
    attributes = {"format": f"gguf:{name}", "shape": [50, 2 * elements]}
    (y,) = run(*one_node("DequantizePacked", [blocks.ravel()], opset=29, **attributes))
    np.testing.assert_array_equal(y, gguf.dequantize(blocks, kind), strict=True)
