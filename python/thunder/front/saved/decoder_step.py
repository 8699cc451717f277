"""One step of a Hugging Face language model, as a function of tensors alone.

It needs `transformers`, so it is imported only when it is used.
"""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import cache_utils

from thunder import _C

# Each keeps keys and values and nothing else, or nothing at all.
_ATTENTION_LAYERS = ("DynamicLayer", "DynamicSlidingWindowLayer", "DummyLayer")


def cache_keyword(model: Any) -> str:
    """Transformers has renamed it."""
    return "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"


class _LentLayer(cache_utils.StaticLayer):  # type: ignore[misc]
    """A layer's cache in tensors of `[tokens, heads, depth]`, which end with the step's tokens.

    With the tokens outermost, the rows in use are contiguous, however many more a session has.
    """

    def __init__(self, rows: Sequence[Tensor], start: Tensor, length: int) -> None:
        super().__init__(max_cache_len=length)
        self.rows, self.cumulative_length, self.is_initialized = rows, start, True

    def update(self, key_states: Tensor, value_states: Tensor, *_: Any, **__: Any) -> Any:
        start = self.cumulative_length
        positions = torch.arange(key_states.size(2), device=start.device) + start
        for rows, states in zip(self.rows, (key_states, value_states), strict=True):
            rows.index_copy_(0, positions, states[0].transpose(0, 1))
        self.keys, self.values = (rows.transpose(0, 1)[None] for rows in self.rows)
        return self.keys, self.values


class DecoderStep(torch.nn.Module):
    """Writes the cache's rows for `ids`, from row `start` on, and gives the next token's logits."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self._accepted = frozenset(inspect.signature(model.forward).parameters)
        self._keyword = cache_keyword(model)
        if self._keyword not in self._accepted:
            raise self._refusal("its `forward` takes no cache of keys and values")
        self._rows = self._probe()

    def _refusal(self, cause: str) -> _C.CompileError:
        return _C.CompileError(f"cannot export {type(self.model).__name__} as a decoder: {cause}")

    def _logits(
        self, ids: Tensor, start: Tensor | int, length: int, cache: cache_utils.Cache
    ) -> Tensor:
        # Without the first two, some models make tensors whose sizes depend on `start`.
        optional = {
            "position_ids": torch.arange(ids.size(1), device=ids.device)[None] + start,
            "attention_mask": ids.new_ones(1, length),
            "logits_to_keep": 1,
        }
        keywords = {name: value for name, value in optional.items() if name in self._accepted}
        keywords[self._keyword] = cache
        output = self.model(input_ids=ids, use_cache=True, return_dict=True, **keywords)
        logits: Tensor = output.logits
        return logits[0, -1].float()

    @torch.no_grad()
    def _probe(self) -> list[list[Tensor]]:
        """What each layer stores for one token. Running the model is surer than its config."""
        cache = cache_utils.DynamicCache(config=self.model.config)
        if others := {type(layer).__name__ for layer in cache.layers} - {*_ATTENTION_LAYERS}:
            raise self._refusal(f"its cache holds more than keys and values, in a {min(others)}")
        self._logits(torch.zeros(1, 1, dtype=torch.int64, device=self.model.device), 0, 1, cache)
        stored = [
            (getattr(each, "keys", None), getattr(each, "values", None)) for each in cache.layers
        ]
        rows = [[part[0, :, 0] for part in pair if part is not None] for pair in stored]
        if not any(rows):
            raise self._refusal("it stores nothing in its cache")
        return rows

    def empty_cache(self, length: int) -> list[Tensor]:
        return [row.new_zeros(length, *row.shape) for rows in self._rows for row in rows]

    def forward(self, ids: Tensor, start: Tensor, cache: list[Tensor]) -> Tensor:
        tensors, length = iter(cache), cache[0].size(0)
        # The trace for a single token gives each size a symbol, and this makes them one again.
        if any(rows.size(0) != length for rows in cache):
            raise ValueError("the cache's tensors must have equally many rows")
        layers: list[Any] = [
            _LentLayer([next(tensors) for _ in rows], start, length) for rows in self._rows
        ]
        return self._logits(ids, start, length, cache_utils.Cache(layers=layers))
