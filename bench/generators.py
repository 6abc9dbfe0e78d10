"""Models that generate tokens with ONNX Runtime's own operators, arranged as its tools do it."""

import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from bench.decoders import cache_names
from bench.models import MODELS_DIR

MICROSOFT = (
    "Attention",
    "BiasGelu",
    "Gelu",
    "Group",
    "Multi",
    "MatMulN",
    "MoE",
    "QMoE",
    "Skip",
    "Whisper",
)


class Builder:
    def __init__(self, name: str) -> None:
        self.name = name
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def constant(self, value: Any) -> str:
        name = f"{self.name}.c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def emit(self, op: str, *inputs: Any, to: str = "", more: Any = (), **attributes: Any) -> str:
        """An input is a name or a constant. Gives the first output, which `to` may name."""
        name = to or f"{self.name}.{op}{len(self.nodes)}"
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        domain = "com.microsoft" if op.startswith(MICROSOFT) else ""
        self.nodes.append(helper.make_node(op, names, [name, *more], domain=domain, **attributes))
        return name

    def cast(self, x: str) -> str:
        self.nodes.append(helper.make_node("Cast", [x], [f"{x}.int32"], to=TensorProto.INT32))
        return f"{x}.int32"

    def graph(self, inputs: list[Any], outputs: list[Any]) -> Any:
        return helper.make_graph(self.nodes, self.name, inputs, outputs, self.constants)


def declare(names: list[str], *shape: Any, kind: int = TensorProto.FLOAT) -> list[Any]:
    return [helper.make_tensor_value_info(name, kind, shape) for name in names]


# ---- A mixture of experts, with seeded weights ----

LAYERS, WIDTH, INNER, EXPERTS, CHOSEN, WORDS = 3, 1024, 512, 32, 8, 8192
HEADS, SHARED_HEADS, SIZE, BLOCK = 16, 8, 64, 32
PAST, PRESENT = (cache_names(prefix, LAYERS) for prefix in ("past_key_values", "present"))


def _mixture(quantised: bool, accuracy_level: int = 0) -> Any:
    """The quantised form has 4-bit weights in blocks, in QMoE and MatMulNBits."""
    b, rng = Builder("mixture"), np.random.default_rng(0)
    blocks = {"block_size": BLOCK, "accuracy_level": accuracy_level}

    def floats(*shape: int) -> Any:
        return (rng.random(shape, np.float32) - 0.5) * np.float32((12 / shape[-1]) ** 0.5)

    def weights(*shape: int) -> list[Any]:
        if not quantised:
            return [floats(*shape)]
        *rows, k = shape
        low, high = rng.integers(1, 16, (2, *rows, k // 2), np.uint8)
        return [low | high << 4, abs(floats(*rows, k // BLOCK)) / np.float32(20)]

    def project(x: str, n: int, to: str = "") -> str:
        if not quantised:
            return b.emit("MatMul", x, floats(n, WIDTH).T, to=to)
        codes, scales = weights(n, WIDTH)
        codes = codes.reshape(n, -1, BLOCK // 2)
        return b.emit("MatMulNBits", x, codes, scales, to=to, K=WIDTH, N=n, bits=4, **blocks)

    def normalize(x: str, skip: str) -> tuple[str, str]:
        total = f"sum{len(b.nodes)}"
        return b.emit(
            "SkipSimplifiedLayerNormalization", skip, x, ones, more=("", "", total)
        ), total

    ones, one = np.ones(WIDTH, np.float32), np.array([1])
    lengths = b.cast(b.emit("Sub", b.emit("ReduceSum", "attention_mask", one), one))
    total = b.cast(b.emit("Gather", b.emit("Shape", "attention_mask"), np.array(1)))
    angles = np.arange(2048)[:, None] / 10000 ** (np.arange(0, SIZE, 2) / SIZE)
    tables = [b.constant(f(angles).astype(np.float32)) for f in (np.cos, np.sin)]
    skip = b.emit("Gather", floats(WORDS, WIDTH) * 32, "input_ids")
    x = b.emit("SimplifiedLayerNormalization", skip, ones)
    for i in range(0, 2 * LAYERS, 2):
        x = project(x, (HEADS + 2 * SHARED_HEADS) * SIZE)
        inputs = [x, "", "", *PAST[i : i + 2], lengths, total, *tables]
        heads: Any = {"num_heads": HEADS, "kv_num_heads": SHARED_HEADS, "do_rotary": 1}
        x = b.emit("GroupQueryAttention", *inputs, more=PRESENT[i : i + 2], **heads)
        x, skip = normalize(project(x, WIDTH), skip)
        router = b.emit("Flatten", b.emit("MatMul", x, floats(EXPERTS, WIDTH).T), axis=2)
        experts = [*weights(EXPERTS, 2 * INNER, WIDTH), "", *weights(EXPERTS, WIDTH, INNER)]
        options: Any = {"activation_type": "swiglu", "swiglu_fusion": 1} | (
            blocks if quantised else {}
        )
        x = b.emit(
            "QMoE" if quantised else "MoE",
            x,
            router,
            *experts,
            k=CHOSEN,
            normalize_routing_weights=1,
            **options,
        )
        x, skip = normalize(x, skip)
    project(x, WORDS, "logits")
    inputs = declare(["input_ids"], "batch", "length", kind=TensorProto.INT64)
    inputs += declare(["attention_mask"], "batch", "total", kind=TensorProto.INT64)
    outputs = declare(["logits"], "batch", "length", WORDS)
    return b.graph(
        inputs + declare(PAST, "batch", SHARED_HEADS, "past", SIZE),
        outputs + declare(PRESENT, "batch", SHARED_HEADS, "total", SIZE),
    )


# ---- Whisper-tiny with its beam search inside ----


class WhisperPart(Builder):
    def __init__(self, name: str, network: Any) -> None:
        super().__init__(name)
        self.config = network.config
        self.state = {key: value.numpy() for key, value in network.model.state_dict().items()}

    def affine(self, layer: str) -> list[Any]:
        return [self.state[f"{layer}.weight"], self.state[f"{layer}.bias"]]

    def project(self, x: str, layer: str) -> str:
        return self.emit("MatMul", x, self.state[f"{layer}.weight"].T)

    def add_projection(self, skip: str, x: str, layer: str) -> str:
        return self.emit(
            "Add", skip, self.emit("Add", self.project(x, layer), self.affine(layer)[1])
        )

    def attend(self, x: str, layer: str, source: Any = None, past: Any = (), **rest: Any) -> str:
        """The keys and values come from x, from another `source`, or ready from a pair of them."""
        normal = self.emit("LayerNormalization", x, *self.affine(f"{layer}_layer_norm"))
        q, v = (self.affine(f"{layer}.{part}_proj")[1] for part in "qv")
        pair = (
            source
            if isinstance(source, list)
            else [self.project(source or normal, f"{layer}.{part}_proj") for part in "kv"]
        )
        inputs = [self.project(normal, f"{layer}.q_proj"), *pair, np.concatenate([q, 0 * q, v])]
        heads = self.config.decoder_attention_heads
        y = self.emit("MultiHeadAttention", *inputs, "", "", *past, num_heads=heads, **rest)
        return self.add_projection(x, y, f"{layer}.out_proj")

    def feed_forward(self, x: str, layer: str) -> str:
        y = self.emit("LayerNormalization", x, *self.affine(f"{layer}.final_layer_norm"))
        y = self.emit("BiasGelu", self.project(y, f"{layer}.fc1"), self.affine(f"{layer}.fc1")[1])
        return self.add_projection(x, y, f"{layer}.fc2")

    def encode(self, x: str) -> str:
        for stride in (1, 2):
            weights = self.affine(f"encoder.conv{stride}")
            x = self.emit("Gelu", self.emit("Conv", x, *weights, pads=[1, 1], strides=[stride]))
        x = self.emit("Transpose", x, perm=[0, 2, 1])
        x = self.emit("Add", x, self.state["encoder.embed_positions.weight"])
        for layer in (f"encoder.layers.{i}" for i in range(self.config.encoder_layers)):
            x = self.feed_forward(self.attend(x, f"{layer}.self_attn"), layer)
        return self.emit(
            "LayerNormalization", x, *self.affine("encoder.layer_norm"), to="encoder_hidden_states"
        )

    def caches(self, tense: str, kind: str, layer: int | None = None) -> list[str]:
        layers = range(self.config.decoder_layers) if layer is None else [layer]
        return [f"{tense}_{part}_{kind}_{i}" for i in layers for part in ("key", "value")]

    def decode(self, ids: str, encoded: str = "") -> None:
        """The first tokens, given what is `encoded`; or else one more."""
        start = np.array([0]) if encoded else self.emit("Shape", "past_key_self_0", start=2, end=3)
        end = self.emit("Add", start, self.emit("Shape", ids, start=1))
        words = self.state["decoder.embed_tokens.weight"]
        places = self.emit("Slice", self.state["decoder.embed_positions.weight"], start, end)
        x = self.emit("Add", self.emit("Gather", words, ids), places)
        for i in range(self.config.decoder_layers):
            layer, past = f"decoder.layers.{i}", [] if encoded else self.caches("past", "self", i)
            x = self.attend(
                x,
                f"{layer}.self_attn",
                past=past,
                more=self.caches("present", "self", i),
                unidirectional=1,
            )
            across = self.caches("present" if encoded else "past", "cross", i)
            x = self.attend(
                x, f"{layer}.encoder_attn", encoded or across, more=across if encoded else ()
            )
            x = self.feed_forward(x, layer)
        x = self.emit("LayerNormalization", x, *self.affine("decoder.layer_norm"))
        self.emit("MatMul", x, words.T, to="logits")

    def declare_caches(self, tense: str, kind: str) -> list[Any]:
        heads = self.config.decoder_attention_heads
        length = self.config.max_source_positions if kind == "cross" else tense
        return declare(
            self.caches(tense, kind), "batch", heads, length, self.config.d_model // heads
        )


def _whisper() -> Any:
    from transformers import WhisperForConditionalGeneration

    network = WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
    config, int32 = network.config, TensorProto.INT32
    features = ["batch", config.num_mel_bins, 2 * config.max_source_positions]
    logits = declare(["logits"], "batch", "length", config.vocab_size)
    first, later = WhisperPart("encoder", network), WhisperPart("decoder", network)
    first.decode("decoder_input_ids", first.encode("encoder_input_ids"))
    later.decode("input_ids")
    encoder = first.graph(
        declare(["encoder_input_ids"], *features)
        + declare(["decoder_input_ids"], "batch", "length", kind=int32),
        logits
        + declare(["encoder_hidden_states"], "batch", "frames", config.d_model)
        + first.declare_caches("present", "self")
        + first.declare_caches("present", "cross"),
    )
    decoder = later.graph(
        declare(["input_ids"], "batch", 1, kind=int32)
        + later.declare_caches("past", "self")
        + later.declare_caches("past", "cross"),
        logits + later.declare_caches("present", "self"),
    )
    counts = ["max_length", "min_length", "num_beams", "num_return_sequences"]
    penalties = ["length_penalty", "repetition_penalty"]
    tokens = {f"{name}_token_id": config.eos_token_id for name in ("eos", "pad")}
    tokens["decoder_start_token_id"] = config.decoder_start_token_id
    b = Builder("whisper")
    b.emit(
        "WhisperBeamSearch",
        "input_features",
        *counts,
        *penalties,
        to="sequences",
        encoder=encoder,
        decoder=decoder,
        model_type=2,
        early_stopping=1,
        **tokens,
    )
    return b.graph(
        declare(["input_features"], *features)
        + declare(counts, 1, kind=int32)
        + declare(penalties, 1),
        declare(["sequences"], "batch", "returned", "most", kind=int32),
    )


FORMS: dict[str, Callable[[], Any]] = {
    "experts": partial(_mixture, False),
    "experts-q4": partial(_mixture, True),
    "experts-q4-int8": partial(_mixture, True, 4),
    "whisper-search": _whisper,
}


def fetch(name: str) -> Path:
    """Makes the file if it is missing. An interrupted attempt leaves nothing behind."""
    path = MODELS_DIR / f"{name}.onnx"
    if not path.exists():
        print(f"making {path.name}", file=sys.stderr, flush=True)
        MODELS_DIR.mkdir(parents=True, exist_ok=True)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(FORMS[name](), opset_imports=opsets, ir_version=10)
        with tempfile.TemporaryDirectory(dir=MODELS_DIR) as folder:
            onnx.save(model, Path(folder) / path.name)
            (Path(folder) / path.name).rename(path)
    return path
