"""The decoding loops give ONNX Runtime's tokens, around small decoders of each kind."""

import json

import numpy as np
import pytest
from onnx import TensorProto, helper

import graft
from small_decoders import EOS, MS, PAD, START, WIDTH, WORDS, decoder, encoder, gpt
from support import Const, check, inspect, one_node, randn, run, run_ort


def i32(*values):
    return np.int32(values)


def f32(value):
    return np.float32([value])


def search(op, inputs, outputs=1, **attributes):
    attributes = {"eos_token_id": EOS, "pad_token_id": PAD} | attributes
    if "Beam" in op:  # ONNX Runtime needs these optional inputs
        inputs = inputs + [None] * (7 - len(inputs))
        for index, default in (2, i32(0)), (5, f32(1)), (6, f32(1)):
            inputs[index] = default if inputs[index] is None else inputs[index]
    return one_node(op, inputs, outputs, **attributes, **MS)


PROMPTS = np.int32([[0, 0, 5, 9], [7, 2, 11, 4], [0, 6, 6, 20]])
ALLOWED = np.int32(np.arange(WORDS) % 5 != 2)
FIRST = np.int32(randn(len(PROMPTS), WORDS) > -0.5)


@pytest.mark.parametrize(("beams", "returned"), [(1, 1), (4, 2)])
@pytest.mark.parametrize("early", [0, 1])
@pytest.mark.parametrize("penalty", [0.5, 1, 2])
def test_beams(beams, returned, early, penalty):
    inputs = [PROMPTS, i32(20), None, i32(beams), i32(returned), f32(penalty)]
    check(*search("BeamSearch", inputs, 2, decoder=gpt(), early_stopping=early), threads=2)


def test_beams_with_penalties_and_masks():
    inputs = [PROMPTS, Const(i32(14)), i32(9), i32(3), i32(3), f32(1), f32(1.5), ALLOWED, FIRST]
    inputs += [np.int32(PROMPTS % 3 != 0)]
    check(
        *search("BeamSearch", inputs, 2, decoder=gpt(), init_decoder=gpt(), no_repeat_ngram_size=2)
    )


def test_the_scores_of_every_step():
    model, feed = search(
        "BeamSearch", [PROMPTS, i32(7), None, i32(1), i32(1)], 3, decoder=gpt(), eos_token_id=99
    )
    model.graph.output[2].type.tensor_type.elem_type = TensorProto.FLOAT
    check(model, feed)


def check_to_the_end(model, feed):
    """Once all sequences have ended, ONNX Runtime leaves the rest of its output unwritten."""
    (tokens,) = run_ort(model, feed)
    made = tokens[:, PROMPTS.shape[1] :]
    made[:, np.logical_or.accumulate((made == PAD).all(0))] = PAD
    check(model, feed, tokens)


@pytest.mark.parametrize("rest", [[], [i32(9), f32(1.5), ALLOWED, FIRST, np.ones_like(PROMPTS)]])
def test_greedy(rest):
    check_to_the_end(
        *search(
            "GreedySearch", [PROMPTS, i32(30), *rest], decoder=gpt(), no_repeat_ngram_size=len(rest)
        )
    )


@pytest.mark.parametrize("seed", [None, i32(7)])
@pytest.mark.parametrize(
    "attributes",
    [
        {"top_p": 1.0},
        {"top_p": 0.6, "temperature": 2.0},
        {"top_p": 0.1, "min_tokens_to_keep": 3},
        {"top_p": 0.7, "custom": 1},
    ],
)
def test_sampling(seed, attributes):
    check_to_the_end(
        *search("Sampling", [PROMPTS, i32(16), *[None] * 6, seed], decoder=gpt(), **attributes)
    )


@pytest.mark.parametrize("form", ["plain", "hidden states", "only encodes"])
@pytest.mark.parametrize(("batch", "beams"), [(3, 1), (3, 3), (1, 3)])
def test_encoder_and_decoder(form, batch, beams):
    graphs = {
        "encoder": encoder(False, form != "only encodes"),
        "decoder": decoder(False, form == "hidden states"),
    }
    inputs = [PROMPTS[:batch], i32(12), i32(4), i32(beams), i32(beams)]
    check(*search("BeamSearch", inputs, 2, model_type=1, decoder_start_token_id=START, **graphs))


def whisper(
    op="WhisperBeamSearch", prompt=None, timed=0, temperature=None, beams=3, batch=2, **form
):
    inputs = [
        randn(batch, WIDTH, 10),
        i32(16),
        i32(6),
        i32(beams),
        i32(1),
        *[None] * 5,
        prompt,
        i32(timed),
    ]
    attributes = {"encoder": encoder(True), "decoder": decoder(True, **form)}
    if op == "WhisperBeamSearch":
        inputs += [None, None, temperature]
        names = ["translate", "transcribe", "start_of_lm", "no_timestamps", "beginning_timestamp"]
        attributes |= {f"{name}_token_id": 4 + i for i, name in enumerate(names)}
    return search(op, inputs, 2, model_type=2, decoder_start_token_id=START, **attributes)


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"op": "BeamSearch", "hidden": True},
        {"prompt": np.int32([[1, 2, 5], [1, 4, 2]]), "temperature": f32(0.5)},
        {"batch": 1},
        {"batch": 1, "beams": 6, "hidden": True},
        {"timed": 1},
        {"timed": 1, "prompt": np.int32([[1, 8], [1, 2]])},
        {"fixed": True},
        {"fixed": True, "beams": 1, "prompt": np.int32([[1, 2, 5], [1, 4, 2]])},
        {"tokens": "tokens"},
    ],
    ids=lambda form: " ".join(form),
)
def test_whisper(form):
    # On a CPU, ONNX Runtime leaves the history of the beams uninitialised for caches of fixed size.
    check(*whisper(**form), run_ort(*whisper(**form | {"fixed": False})))


@pytest.mark.parametrize(
    ("inputs", "attributes", "message"),
    [
        ([i32(4), None, i32(2), i32(1)], {}, "'max_length' must be more than the prompt's"),
        ([i32(9), None, i32(0), i32(1)], {}, "'num_beams' must be 1 to"),
        ([i32(9), None, i32(2), i32(3)], {}, "'num_return_sequences' must be"),
        ([i32(9, 9), None, i32(2), i32(1)], {}, "input 1 must be one number"),
        ([i32(9), None, i32(2), i32(1), None, None, i32(1)], {}, "'vocab_mask' must have"),
        (
            [i32(9), None, i32(2), i32(1)],
            {"model_type": 1},
            "inputs must be int32 tokens|do not fit",
        ),
    ],
)
def test_refusals(inputs, attributes, message):
    with pytest.raises(graft.Error, match=message):
        run(*search("BeamSearch", [PROMPTS, *inputs], decoder=gpt(), **attributes))


def test_the_graphs_are_optimised():
    listing = json.dumps(inspect(whisper()[0]))
    assert "PackedMatMul" in listing
    assert '"broadcast_inputs": [0, 0, 0, 1, 1]' in listing  # the caches across the sequences


def test_the_chance_of_silence():
    model, feed = whisper()
    model.graph.node[0].output.extend(["", "", "silence"])
    model.graph.node[0].attribute.append(helper.make_attribute("no_speech_token_id", 2))
    model.graph.output.append(helper.make_empty_tensor_value_info("silence"))
    first = helper.make_model(encoder(True), opset_imports=model.opset_import, ir_version=10)
    prompt = np.full((2, 1), START, "int32")
    odds = np.exp(run_ort(first, {"encoder_input_ids": feed["x0"], "decoder_input_ids": prompt})[0])
    check(model, feed, [*run_ort(*whisper()), odds[:, 0, 2] / odds.sum((1, 2))])
