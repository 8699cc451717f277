"""llama.cpp as a peer for decoding. It needs the packages `gguf` and `llama-cpp-python`."""

import ctypes
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import torch

from thunder.backend.measuring.timer import seconds

_FILE_TYPES = {
    "float32": llama_cpp.LLAMA_FTYPE_ALL_F32,
    "bfloat16": llama_cpp.LLAMA_FTYPE_MOSTLY_BF16,
    "int8": llama_cpp.LLAMA_FTYPE_MOSTLY_Q8_0,
    "int4": llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0,
}


def _shapes(config: Any) -> dict[str, tuple[int, ...]]:
    width, inner = config.hidden_size, config.intermediate_size
    queries = config.num_attention_heads * config.head_dim
    keys = config.num_key_value_heads * config.head_dim
    layer = {
        "attn_norm": (width,),
        "attn_q": (queries, width),
        "attn_k": (keys, width),
        "attn_v": (keys, width),
        "attn_output": (width, queries),
        "ffn_norm": (width,),
        "ffn_gate": (inner, width),
        "ffn_up": (inner, width),
        "ffn_down": (width, inner),
    }
    shapes = {"token_embd": (config.vocab_size, width), "output_norm": (width,)}
    if not config.tie_word_embeddings:
        shapes["output"] = shapes["token_embd"]
    for number in range(config.num_hidden_layers):
        shapes |= {f"blk.{number}.{name}": shape for name, shape in layer.items()}
    return shapes


def _write_floats(config: Any, path: Path) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_key_length(config.head_dim)
    writer.add_value_length(config.head_dim)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("none")
    for name, shape in _shapes(config).items():
        writer.add_tensor(f"{name}.weight", (torch.randn(shape) * 0.02).numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_model(config: Any, weights: str, path: Path) -> None:
    """A model of the same shapes, with random weights."""
    if config.model_type != "llama":
        raise ValueError(f"the peer is set up for Llama's architecture, not {config.model_type!r}")
    settings = llama_cpp.llama_model_quantize_default_params()
    settings.ftype = _FILE_TYPES[weights]
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        floats, quantized = Path(folder, "floats.gguf"), Path(folder, "quantized.gguf")
        _write_floats(config, floats)
        if llama_cpp.llama_model_quantize(bytes(floats), bytes(quantized), ctypes.byref(settings)):
            raise ValueError(f"llama.cpp cannot make {weights} weights for this model")
        quantized.rename(path)


class Peer:
    """It is given each token, and so spends no time on choosing one."""

    def __init__(self, path: Path, length: int, *, flash_attention: bool) -> None:
        threads = torch.get_num_threads()
        self._model = llama_cpp.Llama(
            str(path),
            n_ctx=length,
            n_threads=threads,
            n_threads_batch=threads,
            flash_attn=flash_attention,
            use_mmap=False,
            verbose=False,
        )

    def time(self, prompt: Sequence[int], count: int) -> tuple[float, float]:
        """The seconds for the prompt, and for so many tokens after it."""
        self._model.reset()
        reading = seconds(lambda: self._model.eval(prompt))
        token = llama_cpp.llama_token(prompt[-1])
        batch = llama_cpp.llama_batch_get_one(ctypes.pointer(token), 1)

        # `eval` would add the binding's own work to each token.
        def step() -> None:
            if llama_cpp.llama_decode(self._model.ctx, batch) != 0:
                raise ValueError("llama.cpp has failed to decode")

        return reading, count * seconds(step, count)
