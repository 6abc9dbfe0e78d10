"""Libraries in C++ that call ONNX Runtime's C library. Python only drives them."""

import importlib.util
import json
from pathlib import Path

import numpy as np

from bench.clients import models
from bench.clients.jobs import LINES, NEW_TOKENS, PROMPT, RATE, Job, Result, speech


def _package_file(package: str, name: str) -> str:
    """Without importing the package, which would start a second runtime."""
    spec = importlib.util.find_spec(package)
    assert spec and spec.origin
    return str(Path(spec.origin).parent / name)


def sherpa_voice() -> Job:
    import sherpa_onnx as sherpa

    folder = models.sherpa_piper()
    vits = sherpa.OfflineTtsVitsModelConfig(
        model=str(folder / "voice.onnx"),
        tokens=str(folder / "tokens.txt"),
        noise_scale=0,
        noise_scale_w=0,
    )
    voice = sherpa.OfflineTts(sherpa.OfflineTtsConfig(sherpa.OfflineTtsModelConfig(vits=vits)))
    config = sherpa.GenerationConfig()
    config.phoneme_codepoints = json.loads((folder / "phonemes.json").read_text())
    return lambda: {"audio": np.array(voice.generate(". ".join(LINES), config).samples)}


def sherpa_detector() -> Job:
    import sherpa_onnx as sherpa

    config = sherpa.VadModelConfig(sample_rate=RATE)
    config.silero_vad.model = _package_file("silero_vad", "data/silero_vad.onnx")
    detector = sherpa.VoiceActivityDetector(config, buffer_size_in_seconds=30)
    audio = speech()

    def job() -> Result:
        detector.reset()
        for piece in np.array_split(audio, 24):
            detector.accept_waveform(piece)
        detector.flush()
        spans = []
        while not detector.empty():
            spans.append((detector.front.start, len(detector.front.samples)))
            detector.pop()
        return {"spans": np.array(spans)}

    return job


def genai() -> Job:
    import onnxruntime_genai as og

    model = og.Model(str(models.genai_smollm2()))
    prompt = og.Tokenizer(model).encode(PROMPT)

    def job() -> Result:
        options = og.GeneratorParams(model)
        options.set_search_options(do_sample=False, max_length=len(prompt) + NEW_TOKENS)
        generator = og.Generator(model, options)
        generator.append_tokens(prompt)
        while not generator.is_done():
            generator.generate_next_token()
        return {"tokens": np.array(generator.get_sequence(0))}

    return job


CLIENTS = [sherpa_voice, sherpa_detector, genai]
