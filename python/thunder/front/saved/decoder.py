"""Generates tokens from a saved language model. The runtime does all the work."""

import functools
import operator
import os
import warnings
from collections.abc import Iterable
from typing import Any

import torch

from thunder import _C
from thunder.front.saved.program import ExportedProgram, open_saved


def as_integer(name: str, value: Any) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an int; got {value!r:.40}")
    if not -(2**63) <= (number := operator.index(value)) < 2**63:
        raise ValueError(f"{name} is out of range: {number} does not fit 64 bits")
    return number


def as_ids(name: str, ids: Any) -> list[int]:
    """A tensor or an array may have the shape `[1, n]`, as a tokenizer gives it."""
    if hasattr(ids, "tolist"):
        ids = ids[0].tolist() if ids.ndim == 2 and len(ids) == 1 else ids.tolist()
    if isinstance(ids, str | bytes) or not isinstance(ids, Iterable):
        raise TypeError(f"{name} must be a sequence of token ids; got {ids!r:.40}")
    return [as_integer(f"each id in {name}", each) for each in ids]


class Generation:
    """An iterator over new tokens. The model runs as each is asked for."""

    def __init__(self, stream: _C.Generation, limit: int) -> None:
        self._stream, self._limit = stream, limit

    @property
    def stop_reason(self) -> str | None:
        """`"stop_token"`, `"max_tokens"` or `"cache_full"`, once the last token has been given."""
        return self._stream.stop_reason()

    def __iter__(self) -> "Generation":
        return self

    def __next__(self) -> int:
        if (token := self._stream.next()) is None:
            raise StopIteration
        if self.stop_reason == "cache_full":
            warnings.warn(
                f"generation stopped at the cache's length of {self._limit} tokens", stacklevel=2
            )
        return token


class Session:
    """One sequence of tokens, with its own cache. A call that is refused leaves it as it was."""

    def __init__(self, session: _C.Session, limit: int) -> None:
        self._session, self._limit = session, limit

    @property
    def tokens(self) -> list[int]:
        """All prompts and generated tokens so far."""
        return self._session.tokens()

    def generate(
        self,
        prompt: Iterable[int] = (),
        *,
        max_tokens: int | None = None,
        stop_tokens: Iterable[int] | None = None,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
    ) -> Generation:
        """Appends `prompt`, and then each token that the result gives.

        It is greedy unless `temperature`, `top_k` or `top_p` is given. Without a `seed`, sampling
        draws one from PyTorch's generator.
        """
        if temperature is None:
            temperature = 0.0 if top_k is None and top_p is None else 1.0
        if seed is None:
            seed = int(torch.randint(2**62, (), device="cpu")) if temperature else 0
        if not (isinstance(seed, int) and 0 <= seed < 2**64):
            raise ValueError(f"seed must be an int from 0 to 2**64 - 1; got {seed!r}")
        stream = self._session.generate(
            as_ids("prompt", prompt),
            None if max_tokens is None else as_integer("max_tokens", max_tokens),
            None if stop_tokens is None else as_ids("stop_tokens", stop_tokens),
            float(temperature),
            None if top_k is None else as_integer("top_k", top_k),
            1.0 if top_p is None else float(top_p),
            seed,
        )
        return Generation(stream, self._limit)

    def feed(self, prompt: Iterable[int] = ()) -> torch.Tensor:
        """Appends `prompt`, and gives the logits of the token after it."""
        logits: torch.Tensor = self._session.feed(as_ids("prompt", prompt))
        return logits

    def reset(self, keep: int = 0) -> None:
        """Forgets all but the first `keep` tokens."""
        self._session.reset(as_integer("keep", keep))


class Decoder:
    """A compiled language model. Its sessions share its weights."""

    def __init__(self, saved: _C.SavedProgram) -> None:
        if (decoding := saved.decoding()) is None:
            raise ValueError("the program is not a decoder; thunder.export_decoder makes one")
        self._saved, self._decoding = saved, decoding

    @functools.cached_property
    def _loaded(self) -> _C.Decoder:
        """Made when first needed, since a decoder for another machine can only be saved."""
        return _C.Decoder(self._saved)

    @property
    def context_length(self) -> int:
        return self._decoding[0]

    @property
    def vocabulary_size(self) -> int:
        return self._decoding[1]

    @property
    def stop_tokens(self) -> list[int]:
        return list(self._decoding[2])

    def session(self) -> Session:
        return Session(_C.Session(self._loaded), self.context_length)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Replaces `path` only once the new file is whole."""
        ExportedProgram(self._saved).save(path)

    def trace(self) -> str:
        """What runs for a prompt, as Python."""
        return ExportedProgram(self._saved).trace()


def load_decoder(
    path: str | os.PathLike[str], *, check_weights: bool = True, mmap: bool = False
) -> Decoder:
    """Opens a saved decoder, as `thunder.load` does a program. Trust it as an executable."""
    decoder = Decoder(open_saved(path, check_weights, mmap))
    # Whether this machine can run it shows now, and not at the first session.
    _ = decoder._loaded
    return decoder
