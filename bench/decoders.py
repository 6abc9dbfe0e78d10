"""SmolLM2-135M-Instruct as ONNX files, in the forms in which decoders are published.

`python -m bench.decoders [NAME]...` makes those that build/models does not hold yet.
"""

import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench import llama
from bench.models import MODELS_DIR, Feed

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
LAYERS, HEADS, SIZE = 30, 3, 64  # of the cache
WEIGHTS = 134_479_872  # in the matrices


def _network() -> Any:
    import torch
    from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM.from_pretrained(REPOSITORY, dtype=torch.float32).eval()


def cache_names(prefix: str, layers: int) -> list[str]:
    return [f"{prefix}.{i}.{part}" for i in range(layers) for part in ("key", "value")]


PAST, PRESENT = (cache_names(prefix, LAYERS) for prefix in ("past_key_values", "present"))


def empty_past(length: int, size: int = SIZE) -> Feed:
    return {name: np.full((1, HEADS, length, size), 0, np.float32) for name in PAST}


def _export(path: Path, dynamo: bool) -> None:
    """Standard operators alone, with a cache that grows by Concat."""
    import torch
    from transformers import DynamicCache

    class Step(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.network = _network()

        def forward(self, ids: Any, mask: Any, positions: Any, past: list[Any]) -> Any:
            cache = DynamicCache(zip(past[::2], past[1::2], strict=True))
            logits = self.network(ids, mask, positions, cache).logits
            return logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))

    step = Step().eval()
    config = step.network.config
    layers = config.num_hidden_layers
    past = [
        torch.zeros(2, config.num_key_value_heads, 5, config.head_dim) for _ in 2 * [*range(layers)]
    ]
    ids, mask, positions = (torch.ones(2, n, dtype=torch.int64) for n in (3, 8, 3))
    inputs = [
        "input_ids",
        "attention_mask",
        "position_ids",
        *cache_names("past_key_values", layers),
    ]
    axes = [{0: "batch", 1: name} for name in ("length", "total", "length")]
    past_axes = [{0: "batch", 2: "past"}] * len(past)
    with torch.no_grad():
        torch.onnx.export(
            step,
            (ids, mask, positions, past),
            path,
            input_names=inputs,
            output_names=["logits", *cache_names("present", layers)],
            dynamo=dynamo,
            opset_version=18 if dynamo else 17,
            external_data=False,
            dynamic_shapes=[*axes, past_axes] if dynamo else None,
            dynamic_axes=None if dynamo else dict(zip(inputs, axes + past_axes, strict=True)),
        )


def _fuse(path: Path) -> None:
    """ONNX Runtime's operators, arranged as its model builder for generative models does."""
    import onnx
    from onnx import TensorProto, helper, numpy_helper

    network = _network()
    config = network.config
    state = {name: value.numpy() for name, value in network.state_dict().items()}
    layers, size = config.num_hidden_layers, config.head_dim
    nodes: list[Any] = []
    constants: list[Any] = []

    def constant(value: Any) -> str:
        constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(constants)}"))
        return str(constants[-1].name)

    def emit(op: str, *inputs: str, more: tuple[str, ...] = (), **attributes: Any) -> str:
        name = f"{op}{len(nodes)}"
        domain = "com.microsoft" if op.startswith(("Skip", "Group")) else ""
        nodes.append(helper.make_node(op, inputs, [name, *more], name, domain=domain, **attributes))
        return name

    def project(x: str, *names: str) -> str:
        return emit("MatMul", x, constant(np.concatenate([state[f"{n}.weight"] for n in names]).T))

    def normalize(x: str, skip: str, name: str) -> tuple[str, str]:
        scale, epsilon = constant(state[f"{name}.weight"]), config.rms_norm_eps
        if not skip:
            return emit("SimplifiedLayerNormalization", x, scale, epsilon=epsilon), x
        more = ("", "", f"{name}.sum")
        y = emit("SkipSimplifiedLayerNormalization", skip, x, scale, more=more, epsilon=epsilon)
        return y, more[2]

    one = constant([1])
    lengths = emit("Sub", emit("ReduceSum", "attention_mask", one), one)
    total = emit("Gather", emit("Shape", "attention_mask"), constant(1))
    lengths, total = (emit("Cast", x, to=TensorProto.INT32) for x in (lengths, total))
    rates = network.model.rotary_emb.inv_freq.numpy()
    angles = np.arange(config.max_position_embeddings, dtype=np.float32)[:, None] * rates
    tables = constant(np.cos(angles)), constant(np.sin(angles))
    past, present = cache_names("past_key_values", layers), cache_names("present", layers)

    x, skip = emit("Gather", constant(state["model.embed_tokens.weight"]), "input_ids"), ""
    for i in range(layers):
        layer, pair = f"model.layers.{i}", slice(2 * i, 2 * i + 2)
        x, skip = normalize(x, skip, f"{layer}.input_layernorm")
        x = emit(
            "GroupQueryAttention",
            *(project(x, *(f"{layer}.self_attn.{n}_proj" for n in "qkv")), "", ""),
            *(*past[pair], lengths, total, *tables),
            more=tuple(present[pair]),
            num_heads=config.num_attention_heads,
            kv_num_heads=config.num_key_value_heads,
            do_rotary=1,
        )
        x = project(x, f"{layer}.self_attn.o_proj")
        x, skip = normalize(x, skip, f"{layer}.post_attention_layernorm")
        gate, up = (project(x, f"{layer}.mlp.{n}_proj") for n in ("gate", "up"))
        x = emit("Mul", emit("Mul", gate, emit("Sigmoid", gate)), up)
        x = project(x, f"{layer}.mlp.down_proj")
    project(normalize(x, skip, "model.norm")[0], "lm_head")
    nodes[-1].output[0] = "logits"

    def declare(names: list[str], *shape: Any, kind: int = TensorProto.FLOAT) -> list[Any]:
        return [helper.make_tensor_value_info(name, kind, shape) for name in names]

    heads = config.num_key_value_heads
    inputs = declare(["input_ids"], "batch", "length", kind=TensorProto.INT64)
    inputs += declare(["attention_mask"], "batch", "total", kind=TensorProto.INT64)
    inputs += declare(past, "batch", heads, "past", size)
    outputs = declare(["logits"], "batch", "length", config.vocab_size)
    outputs += declare(present, "batch", heads, "total", size)
    graph = helper.make_graph(nodes, "decoder", inputs, outputs, constants)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)


def _quantise(path: Path, accuracy_level: int | None) -> None:
    """The fused form with 4-bit weights. At level 4 the products may round their inputs to int8."""
    import onnx
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantiser = MatMulNBitsQuantizer(
        onnx.load(fetch("smollm2-fused")),
        block_size=32,
        is_symmetric=True,
        accuracy_level=accuracy_level,
    )
    quantiser.process()
    onnx.save(quantiser.model.model, path)


QUANTISED = {
    "smollm2-q4": partial(_quantise, accuracy_level=None),
    "smollm2-q4-int8": partial(_quantise, accuracy_level=4),
}
EXPORTED = {
    "smollm2-script": partial(_export, dynamo=False),
    "smollm2-dynamo": partial(_export, dynamo=True),
}
FORMS: dict[str, Callable[[Path], None]] = {"smollm2-fused": _fuse, **EXPORTED, **QUANTISED}

GGUF = "smollm2-q4_0"


def _write_gguf(path: Path) -> None:
    llama.write_gguf(_network(), path)


def fetch(name: str) -> Path:
    """Makes the file if it is missing. An interrupted attempt leaves nothing behind."""
    path = MODELS_DIR / f"{name}.{'gguf' if name == GGUF else 'onnx'}"
    if not path.exists():
        print(f"making {path.name}", file=sys.stderr, flush=True)
        MODELS_DIR.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=MODELS_DIR) as folder:
            (_write_gguf if name == GGUF else FORMS[name])(Path(folder) / path.name)
            (Path(folder) / path.name).rename(path)
    return path


if __name__ == "__main__":
    for chosen in sys.argv[1:] or FORMS:
        fetch(chosen)
