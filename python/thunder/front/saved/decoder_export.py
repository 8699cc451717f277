"""Compiles a causal language model ahead of time, for generating text."""

import json
from collections.abc import Iterable
from typing import Any

import torch
from torch.export import Dim

from thunder import _C
from thunder._torch.modules import without_torch_compile
from thunder._torch.release import RELEASE
from thunder.front.jit.stand_in import model_of
from thunder.front.saved.decoder import Decoder, as_ids, as_integer
from thunder.front.saved.exporting import export
from thunder.front.saved.program import Decoding, assemble

# Kernels are scheduled for these sizes, and run at any.
_EXAMPLE_TOKENS = 96
_EXAMPLE_ROWS = 160


def _check_model(model: Any) -> None:
    can_generate = isinstance(model, torch.nn.Module) and hasattr(model, "generate")
    if not (can_generate and hasattr(model, "config")) or model.config.is_encoder_decoder:
        raise TypeError(
            "export_decoder takes a causal language model of Hugging Face's, such as "
            f"AutoModelForCausalLM gives; got a {type(model).__name__}"
        )
    if model.training:
        raise ValueError("the model is in training mode; call `model.eval()` first")


def _decoding(
    model: Any, context_length: int | None, stop_tokens: Iterable[int] | None
) -> Decoding:
    positions = getattr(model.config.get_text_config(), "max_position_embeddings", None)
    if context_length is None and positions is None:
        raise ValueError("the model's config has no max_position_embeddings; give context_length")
    length = as_integer("context_length", positions if context_length is None else context_length)
    if length < 1:
        raise ValueError(f"context_length must be at least 1, and is {length}")
    if length > (positions or length):
        raise ValueError(f"context_length is {length}, and the model has {positions} positions")

    vocabulary = model.get_input_embeddings().num_embeddings
    if stop_tokens is None:
        ends = model.generation_config.eos_token_id
        ends = [ends] if isinstance(ends, int) else ends or []
        # A small configuration may keep a default that its vocabulary lacks.
        stop_tokens = [end for end in ends if 0 <= end < vocabulary]
    stops = as_ids("stop_tokens", stop_tokens)
    if outside := [stop for stop in stops if not 0 <= stop < vocabulary]:
        raise ValueError(
            f"the stop token {outside[0]} is out of range: the vocabulary has {vocabulary} tokens"
        )
    return length, vocabulary, stops


def export_decoder(
    model: torch.nn.Module,
    *,
    context_length: int | None = None,
    stop_tokens: Iterable[int] | None = None,
    **options: Any,
) -> Decoder:
    """Compiles a Hugging Face causal language model, quantized or not, for prompts and decoding.

    A session holds up to `context_length` tokens, by default as many as the model has positions.
    `stop_tokens` end a generation, and are by default the model's `eos_token_id`. `options` are
    the keywords of `thunder.export` that say how to compile, such as `cpu` and `keep_sources`.
    """
    plain = model_of(without_torch_compile(model))
    _check_model(plain)
    decoding = _decoding(plain, context_length, stop_tokens)
    from thunder.front.saved.decoder_step import DecoderStep

    step = DecoderStep(plain)
    ids = torch.zeros(1, _EXAMPLE_TOKENS, dtype=torch.int64, device=plain.device)
    cache = step.empty_cache(_EXAMPLE_ROWS)
    # A single token gets a program of its own, which is the one that decodes.
    tokens, rows = Dim("tokens", min=1), Dim("rows", min=2)
    if RELEASE < (2, 13):
        # It cannot prove `min(rows, 2 * rows) == rows`, which a named size must.
        rows = Dim.DYNAMIC(min=2)
    shapes = ({1: tokens}, None, [{0: rows}] * len(cache))
    saved = export(
        step, (ids, ids.new_zeros(()), cache), {}, dynamic_shapes=shapes, **options
    )._saved
    if len(saved.programs()) == 1:
        raise _C.CompileError(
            f"cannot export {type(plain).__name__} as a decoder. "
            + " ".join(json.loads(saved.metadata)["python"]["untraced"])
        )
    return Decoder(assemble(saved.programs(), saved.weights(), saved.metadata, decoding))
