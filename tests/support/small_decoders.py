"""Graphs of one layer for the decoding loops of ONNX Runtime's domain: GPT, T5 and Whisper."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from support import node, randn

WORDS, HEADS, SIZE, WIDTH = 24, 2, 8, 16
PAD, EOS, START = 0, 3, 1
MS = {"domain": "com.microsoft"}
HEADED = {"num_heads": HEADS, **MS}
WEIGHTS = {
    "words": randn(WORDS, WIDTH),
    "places": randn(40, WIDTH),
    "qkv": randn(WIDTH, 3 * WIDTH) / 3,
    "bias": randn(3 * WIDTH),
    "to_keys": randn(WIDTH, WIDTH, seed=1) / 3,
    "head": randn(WIDTH, WORDS) / 4,
    "head_bias": np.float32([{EOS: 1.5, PAD: -9}.get(word, 0) for word in range(WORDS)]),
    "in_heads": np.int64([0, 0, HEADS, SIZE]),
}
CACHE = ["batch", HEADS, "past", SIZE]
CROSS = ["batch", HEADS, "frames", SIZE]
LOGITS = {"logits": ["batch", "tokens", WORDS]}


def graph(nodes, ints, floats, outputs, more_ints=None):
    def declare(values, kind):
        return [helper.make_tensor_value_info(name, kind, dims) for name, dims in values.items()]

    used = {name for n in nodes for name in n.input}
    inputs = declare(ints, TensorProto.INT32) + declare(floats, TensorProto.FLOAT)
    return helper.make_graph(
        nodes,
        "part",
        inputs + declare(more_ints or {}, TensorProto.INT32),
        declare(outputs, TensorProto.FLOAT),
        [numpy_helper.from_array(value, name) for name, value in WEIGHTS.items() if name in used],
    )


def head(x):
    return [
        node("Add", [x, "x"], "mixed"),
        node("MatMul", "mixed head", "raw"),
        node("Add", "raw head_bias", "logits"),
    ]


def gpt():
    nodes = [
        node("Gather", "words input_ids", "word"),
        node("Gather", "places position_ids", "place"),
        node("Add", "word place", "x"),
        node(
            "Attention",
            "x qkv bias attention_mask past_0",
            "y present_0",
            unidirectional=1,
            **HEADED,
        ),
        *head("y"),
    ]
    ints = {name: ["batch", "tokens"] for name in ("input_ids", "position_ids")}
    ints["attention_mask"] = ["batch", "total"]
    present = {"present_0": [2, "batch", HEADS, "total", SIZE]}
    return graph(nodes, ints, {"past_0": [2, *CACHE]}, LOGITS | present)


def layer(ids, past, mask, fixed=False):
    cross = "present" if not past else "past"
    across = ["y", f"{cross}_key_cross_0", f"{cross}_value_cross_0", "", mask]
    caches = ["past_key_self_0", "past_value_self_0"] if past else []
    present = "y present_key_self_0 present_value_self_0"
    if fixed:
        rest = ["past_sequence_length", "beam_width", "cache_indirection"]
        inputs = ["x", "k", "x", "", "", *caches, *rest]
        own = node(
            "DecoderMaskedMultiHeadAttention",
            inputs,
            present,
            past_present_share_buffer=1,
            **HEADED,
        )
    else:
        own = node(
            "MultiHeadAttention",
            ["x", "k", "x", "", "", "", *caches],
            present,
            unidirectional=1,
            **HEADED,
        )
    return [
        node("Gather", ["words", ids], "x"),
        node("MatMul", "x to_keys", "k"),
        own,
        node("MultiHeadAttention", across, "z", **HEADED),
        node("Add", "y z", "both"),
        *head("both"),
    ]


def caches(tense, kind, dims):
    return {f"{tense}_{part}_{kind}_0": dims for part in ("key", "value")}


def encoder(speech, decodes=True):
    nodes = [
        node("Transpose", "encoder_input_ids", "encoder_hidden_states", perm=[0, 2, 1])
        if speech
        else node("Gather", "words encoder_input_ids", "encoder_hidden_states"),
        node("Reshape", "encoder_hidden_states in_heads", "split"),
        node("Transpose", "split", "present_key_cross_0", perm=[0, 2, 1, 3]),
        node("Neg", "present_key_cross_0", "present_value_cross_0"),
    ]
    outputs = caches("present", "cross", CROSS)
    prompt = {"decoder_input_ids": ["batch", "tokens"]} if decodes else {}
    if decodes:
        nodes += layer("decoder_input_ids", False, "" if speech else "encoder_attention_mask")
        hidden = {"encoder_hidden_states": ["batch", "frames", WIDTH]}
        outputs = (
            LOGITS | hidden | caches("present", "self", ["batch", HEADS, "tokens", SIZE]) | outputs
        )
    if speech:
        return graph(nodes, {}, {"encoder_input_ids": ["batch", WIDTH, "frames"]}, outputs, prompt)
    ints = {name: ["batch", "frames"] for name in ("encoder_input_ids", "encoder_attention_mask")}
    return graph(nodes, ints | prompt, {}, outputs)


def decoder(speech, hidden=False, fixed=False, tokens=1):
    ints = {"input_ids": ["batch", tokens]}
    ints |= {} if speech else {"encoder_attention_mask": ["batch", "frames"]}
    floats = {"encoder_hidden_states": ["batch", "frames", WIDTH]} if hidden else {}
    floats |= caches("past", "self", CACHE) | caches("past", "cross", CROSS)
    rest = {"past_sequence_length": [1], "beam_width": [1]}
    rest["cache_indirection"] = ["samples", "beams", "past"]
    outputs = LOGITS | caches("present", "self", ["batch", HEADS, "total", SIZE])
    nodes = layer("input_ids", True, "" if speech else "encoder_attention_mask", fixed)
    return graph(nodes, ints, floats, outputs, rest if fixed else None)
