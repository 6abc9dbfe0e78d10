"""The clients' models. Where the published one is not on the hub, the weights are seeded."""

import contextlib
import json
import shutil
import tempfile
import wave
from collections.abc import Callable
from pathlib import Path

from bench import decoders
from bench.clients.jobs import LINES
from bench.models import MODELS_DIR

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def _folder(fill: Callable[[Path], None]) -> Callable[[], Path]:
    """Gives the folder, filled if it is missing. An interrupted attempt leaves nothing behind."""

    def fetch() -> Path:
        path = MODELS_DIR / "clients" / fill.__name__
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                (partial := Path(scratch, path.name)).mkdir()
                fill(partial)
                partial.rename(path)
        return path

    return fetch


def piper_files() -> list[str]:
    from huggingface_hub import hf_hub_download

    name = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    return [hf_hub_download("rhasspy/piper-voices", name + end) for end in ("", ".json")]


@_folder
def sherpa_piper(folder: Path) -> None:
    """sherpa-onnx reads from the model's metadata what Piper keeps in a file beside it. It has no
    phonemiser, so Piper's spells the lines."""
    import onnx
    from piper import PiperVoice

    network, settings = piper_files()
    model, config = onnx.load(network), json.loads(Path(settings).read_text())
    facts = {"model_type": "vits", "comment": "piper", "language": "English", "has_espeak": 1}
    facts |= {"voice": config["espeak"]["voice"], "n_speakers": config["num_speakers"]}
    facts |= {"sample_rate": config["audio"]["sample_rate"]}
    onnx.helper.set_model_props(model, {key: str(value) for key, value in facts.items()})
    onnx.save(model, folder / "voice.onnx")
    tokens = (f"{phoneme} {ids[0]}\n" for phoneme, ids in config["phoneme_id_map"].items())
    (folder / "tokens.txt").write_text("".join(tokens))
    sentences = PiperVoice.load(network, settings).phonemize(". ".join(LINES))
    (folder / "phonemes.json").write_text(json.dumps([list(map(ord, s)) for s in sentences]))


@_folder
def recording(folder: Path) -> None:
    from piper import PiperVoice, SynthesisConfig

    without_noise = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    with wave.open(str(folder / "lines.wav"), "wb") as file:
        PiperVoice.load(*piper_files()).synthesize_wav(". ".join(LINES), file, without_noise)


def _optimum_export(repository: str, task: str, folder: Path) -> None:
    from optimum.exporters.onnx import main_export

    main_export(repository, folder, task, do_validation=False, library_name="transformers")


@_folder
def distilgpt2(folder: Path) -> None:
    _optimum_export("distilbert/distilgpt2", "text-generation-with-past", folder)


@_folder
def whisper_tiny(folder: Path) -> None:
    _optimum_export("openai/whisper-tiny", "automatic-speech-recognition-with-past", folder)


@_folder
def sentence_minilm(folder: Path) -> None:
    from sentence_transformers import SentenceTransformer

    SentenceTransformer(MINILM, backend="onnx", model_kwargs={"export": True}).save(str(folder))


@_folder
def flat_minilm(folder: Path) -> None:
    """fastembed wants the network beside the tokenizer."""
    from huggingface_hub import hf_hub_download

    settings = "config", "tokenizer", "tokenizer_config", "special_tokens_map"
    for name in "onnx/model.onnx", *(f"{name}.json" for name in settings):
        shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", name), folder / Path(name).name)


@_folder
def genai_smollm2(folder: Path) -> None:
    """genai's own builder needs a newer transformers than optimum-onnx allows."""
    from huggingface_hub import hf_hub_download

    for name in "config.json", "tokenizer.json", "tokenizer_config.json":
        shutil.copyfile(hf_hub_download(decoders.REPOSITORY, name), folder / name)
    (folder / "model.onnx").hardlink_to(decoders.fetch("smollm2-fused"))
    config = json.loads((folder / "config.json").read_text())
    sizes = "hidden_size", "num_attention_heads", "num_key_value_heads", "num_hidden_layers"
    decoder = {key: config[key] for key in sizes}
    decoder |= {"filename": "model.onnx", "head_size": decoders.SIZE}
    tokens = "vocab_size", "bos_token_id", "eos_token_id", "pad_token_id"
    model = {key: config[key] for key in tokens} | {"type": "llama", "decoder": decoder}
    model["context_length"] = config["max_position_embeddings"]
    settings = {"model": model, "search": {"past_present_share_buffer": True}}
    (folder / "genai_config.json").write_text(json.dumps(settings))


@_folder
def face_pack(folder: Path) -> None:
    from torchvision.models import resnet18

    from bench.clients import networks

    networks.write(networks.FaceDetector, (640, 640), -1, 1, folder / "detection.onnx")
    networks.write(
        lambda: resnet18(num_classes=512), (112, 112), -1, 1, folder / "recognition.onnx"
    )


@_folder
def layout(folder: Path) -> None:
    from bench.clients import networks

    networks.write(networks.LayoutDetector, (1024, 768), 0, 255, folder / "model.onnx")


@_folder
def yolo(folder: Path) -> None:
    import torch
    from ultralytics import YOLO

    from bench.export import imitate_training

    torch.manual_seed(0)
    model = YOLO("yolo11n.yaml")
    with torch.no_grad(), contextlib.chdir(folder):
        imitate_training(model.model.eval(), (torch.zeros(1, 3, 640, 640),), mean=0.5, spread=0.25)
        model.export(format="onnx", simplify=False)
