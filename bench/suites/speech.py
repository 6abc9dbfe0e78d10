"""Published speech models, unedited. Each is checked against ONNX Runtime before it is timed."""

import argparse
import importlib
import json
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bench import contest, report, timing
from bench.models import Feed

Audio = NDArray[np.float32]
Open = Callable[[str | bytes], Any]  # makes an InferenceSession
Job = Callable[[], Any]

# "The quick brown fox jumps over the lazy dog, and then it runs back to the forest."
PHONEMES = (
    "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ, ænd ðˈɛn ɪt ɹˈʌnz bˈæk tə ðə fˈɔːɹɪst."  # noqa: RUF001
)
PIPER = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
KOKORO, WHISPER = "onnx-community/Kokoro-82M-v1.0-ONNX", "Xenova/whisper-tiny"
PIPER_RATE, WHISPER_RATE = 22050, 16000
KOKORO_HOP, KOKORO_BINS = 5, 11  # of its STFT
PROMPT = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
MOST_TOKENS = 64


def _download(repository: str, filename: str) -> str:
    from huggingface_hub import hf_hub_download

    return str(hf_hub_download(repository, filename))


def _read_json(repository: str, filename: str) -> Any:
    return json.loads(Path(_download(repository, filename)).read_text(encoding="utf-8"))


def _opener(runtime: str, threads: int) -> Open:
    module = importlib.import_module("graft.onnxruntime" if runtime == "graft" else runtime)
    options = module.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    return lambda path: module.InferenceSession(path, options, ["CPUExecutionProvider"])


def piper_feed() -> Feed:
    """With both noise scales at zero."""
    table = _read_json(PIPER[0], PIPER[1] + ".json")["phoneme_id_map"]
    ids = [table[symbol][0] for symbol in "_".join(f"^{PHONEMES}$")]
    scales = np.array([0, 1, 0], np.float32)
    return {"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": scales}


def kokoro_feed() -> Feed:
    table = _read_json(KOKORO, "tokenizer.json")["model"]["vocab"]
    return {
        "input_ids": np.array([[table[symbol] for symbol in f"${PHONEMES}$"]]),
        "style": np.random.default_rng(0).normal(0, 0.1, (1, 256)).astype(np.float32),
        "speed": np.ones(1, np.float32),
    }


@cache
def whisper_feed() -> Feed:
    """The sentence as Piper speaks it on ONNX Runtime."""
    from transformers import WhisperFeatureExtractor

    audio = piper(_opener("onnxruntime", 1))()
    length = len(audio) * WHISPER_RATE // PIPER_RATE
    resampled = np.fft.irfft(np.fft.rfft(audio), length) * length / len(audio)
    features = WhisperFeatureExtractor()(resampled, sampling_rate=WHISPER_RATE, return_tensors="np")
    return {"input_features": features["input_features"]}


def piper(open_session: Open) -> Job:
    session, feed = open_session(_download(*PIPER)), piper_feed()
    return lambda: session.run(None, feed)[0].ravel()


def kokoro(open_session: Open) -> Job:
    session, feed = open_session(_download(KOKORO, "onnx/model.onnx")), kokoro_feed()
    return lambda: session.run(None, feed)[0].ravel()


def whisper_encoder(open_session: Open) -> Job:
    session, feed = open_session(_download(WHISPER, "onnx/encoder_model.onnx")), whisper_feed()
    return lambda: session.run(["last_hidden_state"], feed)[0]


def whisper_decoder(open_session: Open) -> Job:
    """Greedy decoding, with the key-value cache, of what the same runtime's encoder gives."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(_download(WHISPER, "tokenizer.json"))
    *prompt, end = map(tokenizer.token_to_id, [*PROMPT, "<|endoftext|>"])
    encoded = whisper_encoder(open_session)()
    session = open_session(_download(WHISPER, "onnx/decoder_model_merged.onnx"))
    empty = {
        past.name: np.zeros((1, past.shape[1], 0, past.shape[3]), np.float32)
        for past in session.get_inputs()
        if past.name.startswith("past_key_values")
    }
    outputs = ["logits", *(name.replace("past_key_values", "present") for name in empty)]

    def job() -> str:
        feed = {**empty, "encoder_hidden_states": encoded}
        tokens: list[int] = []
        while len(tokens) < MOST_TOKENS and end not in tokens:
            feed["input_ids"] = np.array([tokens[-1:] or prompt])
            feed["use_cache_branch"] = np.array([bool(tokens)])
            logits, *presents = session.run(outputs, feed)
            for name, present in zip(empty, presents, strict=True):
                if not tokens or ".decoder." in name:  # the encoder's part is given only once
                    feed[name] = present
            tokens.append(int(logits[0, -1].argmax()))
        return str(tokenizer.decode(tokens)).strip()

    return job


class Verdict(NamedTuple):
    agrees: bool
    text: str


def same_values(got: Audio, wanted: Audio) -> Verdict:
    error = contest.relative_error([got], [wanted])
    return Verdict(error <= 1e-3, f"{got.size} values, off by {error:.1e} of the largest")


def same_text(got: str, wanted: str) -> Verdict:
    return Verdict(got == wanted != "", f"{got!r}" + ("" if got == wanted else f", not {wanted!r}"))


def _cut_at_stft(path: str) -> bytes:
    """The model with its STFT's result as a further output, and read from the input "given"."""
    import onnx

    model = onnx.load(path)
    (stft,) = (node for node in model.graph.node if node.op_type == "STFT")
    for node in model.graph.node:
        node.input[:] = ["given" if name == stft.output[0] else name for name in node.input]
    for side, name in (model.graph.input, "given"), (model.graph.output, stft.output[0]):
        side.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None] * 4))
    return bytes(model.SerializeToString())


def _sound_distance(got: Audio, wanted: Audio) -> float:
    """The mean difference of two spectrograms, in decibels."""
    frames = np.lib.stride_tricks.sliding_window_view(np.stack([got, wanted]), 1024, -1)[:, ::256]
    levels = 20 * np.log10(np.abs(np.fft.rfft(frames * np.hanning(1024))) + 1e-5)
    return float(np.abs(levels[0] - levels[1]).mean())


def same_sound(got: Audio, wanted: Audio) -> Verdict:
    """Kokoro takes the angles of an STFT whose bins are mostly rounding errors, so the last bit of
    an input moves all its audio. That movement is the measure for the whole model. The halves on
    either side of the STFT are stable, and are compared by value."""
    if got.shape != wanted.shape:
        return Verdict(False, f"{got.size} samples, not {wanted.size}")
    path, feed = _download(KOKORO, "onnx/model.onnx"), kokoro_feed()
    nudged = feed | {"style": np.nextafter(feed["style"], np.float32(1))}
    (moved,) = _opener("onnxruntime", 0)(path).run(None, nudged)
    distance, own = _sound_distance(got, wanted), _sound_distance(moved.ravel(), wanted)

    cut = _cut_at_stft(path)
    graft, peer = (_opener(runtime, 0)(cut) for runtime in ("graft", "onnxruntime"))
    frames = wanted.size // KOKORO_HOP + 1
    _, feed["given"] = peer.run(None, feed | {"given": np.ones((1, frames, KOKORO_BINS, 2), "f")})
    pairs = zip(graft.run(None, feed), peer.run(None, feed), strict=True)
    audio, spectrum = (contest.relative_error([a], [b]) for a, b in pairs)
    return Verdict(
        distance <= 2 * own and audio <= 1e-3 and spectrum <= 0.05,  # of phases near 30,000
        f"{got.size} samples, {distance:.2f} dB away, where the style's last bits move ONNX Runtime"
        f" by {own:.2f} dB; the STFT is off by {spectrum:.1e} of the largest value, and the audio"
        f" from a given STFT by {audio:.1e}",
    )


MODELS: dict[str, tuple[Callable[[Open], Job], Callable[[Any, Any], Verdict]]] = {
    "whisper-encoder": (whisper_encoder, same_values),
    "whisper-decoder": (whisper_decoder, same_text),
    "piper": (piper, same_values),
    "kokoro": (kokoro, same_sound),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("models", nargs="*", default=list(MODELS), help=", ".join(MODELS))
    add("-t", "--threads", default="1,2", help="default: %(default)s")
    add("-s", "--seconds", type=float, default=3, help="for each contender")


def run(arguments: argparse.Namespace) -> None:
    results = report.Results(["graft", "onnxruntime"])
    verdicts: dict[str, Verdict] = {}
    print(results.heading())
    for threads in map(int, arguments.threads.split(",")):
        print(results.table_head(threads))
        for name in arguments.models:
            make_job, compare = MODELS[name]
            jobs = {runtime: make_job(_opener(runtime, threads)) for runtime in results.contenders}
            verdicts[name] = compare(jobs["graft"](), jobs["onnxruntime"]())
            if not verdicts[name].agrees:
                sys.exit(f"{name} differs from ONNX Runtime: {verdicts[name].text}")
            row = report.Row(name, threads, timing.interleave(jobs, arguments.seconds))
            print(results.table_row(row), flush=True)
    print()
    for name, verdict in verdicts.items():
        print(f"{name}: {verdict.text}")
