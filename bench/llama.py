"""llama.cpp as a peer: a GGUF file of a Llama network, and its C interface through ctypes."""

import ctypes
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np


def write_gguf(network: Any, path: Path) -> None:
    """Every matrix is Q4_0, at 4.5 bits a weight. The file has no tokeniser."""
    import gguf

    config = network.config
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, parameter in network.named_parameters():  # tied weights come once
        value, kind = parameter.detach().numpy(), None
        if name.endswith(("q_proj.weight", "k_proj.weight")):  # it rotates neighbours, not halves
            halves = value.reshape(-1, 2, config.head_dim // 2, config.hidden_size)
            value = halves.swapaxes(1, 2).reshape(value.shape)
        if value.ndim == 2:
            kind = gguf.GGMLQuantizationType.Q4_0
            value = gguf.quantize(value, kind)
        writer.add_tensor(f"{names[name.removesuffix('.weight')]}.weight", value, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@cache
def _library() -> Any:
    import llama_cpp
    from llama_cpp import _logger

    _logger.set_verbose(False)
    llama_cpp.llama_backend_init()
    return llama_cpp


class Decoder:
    """One sequence, with llama.cpp's defaults for all but the threads and the room."""

    def __init__(self, path: Path, threads: int, room: int) -> None:
        self.c = c = _library()
        self.model = c.llama_model_load_from_file(bytes(path), c.llama_model_default_params())
        settings = c.llama_context_default_params()
        settings.n_ctx = settings.n_batch = room
        settings.n_threads = settings.n_threads_batch = threads
        self.context = c.llama_init_from_model(self.model, settings)
        self.words = c.llama_vocab_n_tokens(c.llama_model_get_vocab(self.model))

    def restart(self) -> None:
        self.c.llama_memory_clear(self.c.llama_get_memory(self.context), False)

    def read(self, tokens: list[int]) -> Any:
        """Gives the logits of the last token."""
        ids = (ctypes.c_int32 * len(tokens))(*tokens)
        if self.c.llama_decode(self.context, self.c.llama_batch_get_one(ids, len(tokens))):
            raise RuntimeError("llama.cpp could not decode")
        return np.ctypeslib.as_array(self.c.llama_get_logits_ith(self.context, -1), [self.words])

    def __del__(self) -> None:
        self.c.llama_free(self.context)
        self.c.llama_model_free(self.model)
