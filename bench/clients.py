"""Five libraries that call onnxruntime, each with a job to do, unmodified, on either runtime.

A client sets itself up and gives the job, whose result is a dict of arrays.
"""

import json
import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench import timing
from bench.models import ROOT

Result = dict[str, Any]
Job = Callable[[], Result]

RATE = 16000
LINES = ["Every operator is a plugin", "Invoice 2048 of 17 March", "graft runs ONNX models"]


def _speech(seconds: int = 12) -> NDArray[np.float32]:
    """Vowels at a wandering pitch, for two seconds in every four, over faint noise."""
    t = np.arange(seconds * RATE) / RATE
    pitch = 125 + 25 * np.sin(4.4 * t) + 8 * np.sin(17 * t)
    phase = 2 * np.pi * np.cumsum(pitch) / RATE
    formants = [500 + 220 * np.sin(19 * t), 1500 + 550 * np.sin(13 * t + 1), 2600]
    voice = sum(
        np.sin(k * phase) / k**0.7 / (1 + ((k * pitch - formant) / 90) ** 2)
        for k in range(1, 30)
        for formant in formants
    )
    envelope = (t % 4 < 2) * np.abs(np.sin(11 * t)) ** 0.7
    noise = np.random.default_rng(0).normal(0, 1e-3, t.size)
    return np.asarray(0.4 * voice * envelope + noise, np.float32)


def _spans(timestamps: list[dict[str, int]]) -> NDArray[np.int64]:
    return np.array([(span["start"], span["end"]) for span in timestamps])


def magika() -> Job:
    from magika import Magika

    client = Magika()
    files = ["LICENSE", "Makefile", "pyproject.toml", "examples/demo.c", "bench/models.py"]
    contents = [(ROOT / file).read_bytes() for file in files]
    contents.append(json.dumps({"lines": LINES * 9}).encode())

    def job() -> Result:
        results = [client.identify_bytes(content) for content in contents]
        return {
            "labels": np.array([str(result.output.label) for result in results]),
            "scores": np.array([result.score for result in results]),
        }

    return job


def faster_whisper() -> Job:
    from faster_whisper import vad

    audio = _speech()
    options = vad.VadOptions(min_silence_duration_ms=300)
    return lambda: {
        "spans": _spans(vad.get_speech_timestamps(audio, options)),
        "probabilities": vad.get_vad_model()(audio.copy()),
    }


def silero_vad() -> Job:
    import silero_vad
    import torch

    model = silero_vad.load_silero_vad(onnx=True)
    audio = torch.from_numpy(_speech())
    return lambda: {
        "spans": _spans(silero_vad.get_speech_timestamps(audio, model)),
        "probabilities at 8 kHz": model.audio_forward(audio[::2], RATE // 2).numpy(),
    }


def rapidocr() -> Job:
    import rapidocr
    from PIL import Image, ImageDraw

    page = Image.new("RGB", (640, 240), "white")
    for index, line in enumerate(LINES):
        ImageDraw.Draw(page).text((30, 30 + 65 * index), line, "black", font_size=36)
    # Named outright, the models in its package are used with no look at its download site.
    folder = Path(rapidocr.__file__).with_name("models")
    settings = {
        f"{stage}.model_path": str(next(folder.glob(f"*_{stage.lower()}_*.onnx")))
        for stage in ("Det", "Cls", "Rec")
    }
    client = rapidocr.RapidOCR(params=settings | {"Global.log_level": "error"})

    def job() -> Result:
        found = client(page)
        return {
            "text": np.array(found.txts),
            "scores": np.array(found.scores),
            "boxes": found.boxes,
        }

    return job


def piper_tts() -> Job:
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice, SynthesisConfig

    name = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    files = [hf_hub_download("rhasspy/piper-voices", name + end) for end in ("", ".json")]
    voice = PiperVoice.load(*files)
    without_noise = SynthesisConfig(noise_scale=0, noise_w_scale=0)

    def job() -> Result:
        chunks = voice.synthesize(". ".join(LINES), without_noise)
        return {"audio": np.concatenate([chunk.audio_float_array for chunk in chunks])}

    return job


CLIENTS = {f.__name__: f for f in (magika, faster_whisper, silero_vad, rapidocr, piper_tts)}
_job: Job  # of this process, when it serves a Client


def _start(client: str, runtime: str) -> None:
    global _job
    if runtime == "graft":
        import graft

        graft.replace_onnxruntime()
    _job = CLIENTS[client]()


def _work() -> Result:
    return _job()


class Client(ProcessPoolExecutor):
    """A client on "graft" or "onnxruntime". An import cannot be undone, so it has a process."""

    def __init__(self, client: str, runtime: str) -> None:
        super().__init__(1, multiprocessing.get_context("spawn"))
        self.submit(_start, client, runtime).result()

    def work(self) -> Result:
        return self.submit(_work).result()

    def settle(self) -> None:
        self.submit(timing.settle).result()
