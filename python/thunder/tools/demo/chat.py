"""Chats with a Hugging Face model, which runs as a saved decoder on Thunder's runtime."""

import itertools
import operator
import select
import sys
import time
from collections.abc import Iterator
from typing import Any

import torch

import thunder
from thunder.backend.measuring.timer import timed
from thunder.front.saved.decoder import Decoder
from thunder.tools.benchmarks.pretrained import load_language_model
from thunder.tools.demo import generation

_RESET = "/reset"


class Chat:
    """A model with no chat template goes on with the text of all turns."""

    def __init__(self, decoder: Decoder, tokenizer: Any, most_tokens: int) -> None:
        self._session, self._tokenizer = decoder.session(), tokenizer
        self._most_tokens = most_tokens
        self.messages: list[dict[str, str]] = []

    def _ids_of(self, messages: list[dict[str, str]]) -> list[int]:
        if not self._tokenizer.chat_template:
            return list(self._tokenizer("".join(each["content"] for each in messages)).input_ids)
        encoded = self._tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_dict=True
        )
        return list(encoded["input_ids"])

    def answer(self, text: str) -> tuple[list[int], list[int]]:
        """Prints it as it comes. Gives the ids of the conversation before it, and its own."""
        from transformers import TextStreamer

        messages = [*self.messages, {"role": "user", "content": text}]
        ids = self._ids_of(messages)
        # A template may spell earlier turns anew, so the cache is good only as far as they agree.
        agreements = map(operator.eq, ids, self._session.tokens)
        kept = sum(itertools.takewhile(bool, agreements))
        self._session.reset(kept)
        streamer: Any = TextStreamer(self._tokenizer, skip_special_tokens=True)
        tokens, arrivals, start = [], [], time.perf_counter()
        for token in self._session.generate(ids[kept:], max_tokens=self._most_tokens):
            tokens.append(token)
            arrivals.append(time.perf_counter())
            streamer.put(torch.tensor([token]))
        streamer.end()
        rates = f"{len(ids) - kept} tokens read in {arrivals[0] - start:.2f} s"
        if steps := len(tokens) - 1:
            rates += f", then {steps} at {steps / (arrivals[-1] - arrivals[0]):.1f} tokens a second"
        print(f"[{rates}]")
        reply = self._tokenizer.decode(tokens, skip_special_tokens=True)
        self.messages = [*messages, {"role": "assistant", "content": reply}]
        return ids, tokens


@torch.no_grad()
def _eagers_tokens(model: Any, ids: list[int], count: int) -> list[int]:
    """`generate` would add what the model's settings ask for, such as a penalty for repeats."""
    from transformers import DynamicCache

    from thunder.front.saved.decoder_step import cache_keyword

    cache, tokens = DynamicCache(config=model.config), list(ids)
    keywords = {cache_keyword(model): cache}
    for _ in range(count):
        new = torch.tensor([tokens[cache.get_seq_length() :]])
        tokens.append(int(model(new, **keywords).logits[0, -1].argmax()))
    return tokens[len(ids) :]


def _further_turns() -> Iterator[str]:
    """What is typed at a terminal or has been piped in. An idle pipe is not waited for."""
    try:
        if not (sys.stdin.isatty() or select.select([sys.stdin], [], [], 0)[0]):
            return
    except (AttributeError, OSError, ValueError):
        return
    if sys.stdin.isatty():
        print(f"Go on; {_RESET} starts anew, and Ctrl-D ends.")
    while True:
        try:
            line = input("> " if sys.stdin.isatty() else "").strip()
        except EOFError:
            return
        if line:
            if not sys.stdin.isatty():
                print(f"> {line}")
            yield line


def run(name: str, prompt: str, most_tokens: int, weights: str = "float32") -> bool:
    """Whether each turn was answered, and in f32 the first with eager's greedy tokens."""
    try:
        from transformers import AutoTokenizer

        tokenizer = AutoTokenizer.from_pretrained(name)
        model = load_language_model(name, weights)
    except (ImportError, OSError, ValueError) as error:
        raise SystemExit(f"cannot load the model {name!r}: {error}") from error
    print(f"Compiling {name} with {weights} weights", flush=True)
    try:
        decoder, took = timed(lambda: thunder.export_decoder(model))
    except (RuntimeError, ValueError, thunder.CompileError) as error:
        if weights != "float32":
            raise SystemExit(str(error)) from error
        print(f"{error}\nSo there is no chat, and `generate` runs on torch.compile instead.")
        return generation.run(name, prompt, most_tokens)
    print(f"That took {took:.0f} s.\n> {prompt}")

    chat = Chat(decoder, tokenizer, most_tokens)
    try:
        ids, tokens = chat.answer(prompt)
    except ValueError as error:
        raise SystemExit(str(error)) from error
    expected, took = timed(lambda: _eagers_tokens(model, ids, len(tokens)))
    # With fewer bits, two logits are often equal but for rounding.
    is_fine = tokens == expected or weights != "float32"
    verdict = "equal" if tokens == expected else "not all equal" if is_fine else "DIFFERENT"
    print(
        f"The {len(tokens)} new tokens are {verdict}. Tokens per second: "
        f"{len(tokens) / took:.1f} in eager, with its reading."
    )
    for line in _further_turns():
        try:
            if line == _RESET:
                chat.messages = []
            else:
                chat.answer(line)
        except ValueError as error:
            print(f"{error}; {_RESET} starts anew", file=sys.stderr)
            is_fine = False
    return is_fine
