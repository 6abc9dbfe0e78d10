"""Libraries that import onnxruntime."""

import json
import pickle
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bench.clients import models
from bench.clients.jobs import (
    LINES,
    NEW_TOKENS,
    PASSAGES,
    PROMPT,
    RATE,
    Job,
    Result,
    picture,
    speech,
)
from bench.models import ROOT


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

    audio = speech()
    options = vad.VadOptions(min_silence_duration_ms=300)
    return lambda: {
        "spans": _spans(vad.get_speech_timestamps(audio, options)),
        "probabilities": vad.get_vad_model()(audio.copy()),
    }


def silero_vad() -> Job:
    import silero_vad
    import torch

    model = silero_vad.load_silero_vad(onnx=True)
    audio = torch.from_numpy(speech())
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
    from piper import PiperVoice, SynthesisConfig

    voice = PiperVoice.load(*models.piper_files())
    without_noise = SynthesisConfig(noise_scale=0, noise_w_scale=0)

    def job() -> Result:
        chunks = voice.synthesize(". ".join(LINES), without_noise)
        return {"audio": np.concatenate([chunk.audio_float_array for chunk in chunks])}

    return job


def optimum_onnx() -> Job:
    from optimum.onnxruntime import ORTModelForCausalLM
    from transformers import AutoTokenizer

    model = ORTModelForCausalLM.from_pretrained(models.distilgpt2(), use_io_binding=True)
    prompt = AutoTokenizer.from_pretrained(models.distilgpt2())(PROMPT, return_tensors="pt")
    settings = {"max_new_tokens": NEW_TOKENS, "pad_token_id": model.config.eos_token_id}

    def job() -> Result:
        made = model.generate(
            **prompt, **settings, output_logits=True, return_dict_in_generate=True
        )
        return {"tokens": made.sequences.numpy(), "last logits": made.logits[-1].numpy()}

    return job


def sentence_transformers() -> Job:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(str(models.sentence_minilm()), backend="onnx")
    return lambda: {"embeddings": model.encode(PASSAGES)}


def fastembed() -> Job:
    from fastembed import TextEmbedding

    model = TextEmbedding(models.MINILM, specific_model_path=str(models.flat_minilm()))
    return lambda: {"embeddings": np.array(list(model.embed(PASSAGES)))}


def onnx_asr() -> Job:
    import onnx_asr

    model = onnx_asr.load_model("whisper", models.whisper_tiny())
    recording = models.recording() / "lines.wav"
    return lambda: {"words": np.array(model.recognize(recording).split())}


def insightface() -> Job:
    from insightface.app import FaceAnalysis

    client = FaceAnalysis(str(models.face_pack()))
    client.prepare(ctx_id=-1, det_size=(640, 640))
    for model in client.models.values():  # as a pool of workers would receive them
        model.session = pickle.loads(pickle.dumps(model.session))
    image = picture(640, 640)

    def job() -> Result:
        faces = client.get(image, max_num=4)
        found = {key: np.array([f[key] for f in faces]) for key in ("bbox", "kps", "det_score")}
        # A face is cut out by its landmarks and rounded to bytes, which magnifies their last bits.
        return found | {"embedding": client.models["recognition"].get_feat(image[:112, :112])}

    return job


def ultralytics() -> Job:
    from ultralytics import YOLO

    model = YOLO(models.yolo() / "yolo11n.onnx", task="detect")
    image = picture(640, 640)

    def job() -> Result:
        boxes = model(image, conf=1e-4, max_det=10, verbose=False)[0].boxes.numpy()
        return {"boxes": boxes.xyxy, "scores": boxes.conf, "classes": boxes.cls.astype(int)}

    return job


def unstructured() -> Job:
    from PIL import Image
    from unstructured_inference.models import base, yolox

    settings = {"model_path": str(models.layout() / "model.onnx")}
    settings |= {"label_map": yolox.YOLOX_LABEL_MAP}
    base.register_new_model({"seeded": settings}, yolox.UnstructuredYoloXModel)
    model, page = base.get_model("seeded"), picture(1024, 768)

    def job() -> Result:
        found = model.predict(Image.fromarray(page))
        return {
            "boxes": found.element_coords,
            "scores": found.element_probs,
            "classes": found.element_class_ids,
        }

    return job


CLIENTS = [
    *(magika, faster_whisper, silero_vad, rapidocr, piper_tts, optimum_onnx),
    *(sentence_transformers, fastembed, onnx_asr, insightface, ultralytics, unstructured),
]
