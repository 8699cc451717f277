"""A Hugging Face language model's perplexity on a text, compiled in bf16 and with int4 weights."""

import argparse
import math
import sys
from pathlib import Path
from typing import Any

import torch

from thunder.front.recipes.builtin import compile as compile_model


@torch.no_grad()
def perplexity(model: Any, windows: torch.Tensor) -> float:
    losses = [model(each[None], labels=each[None], use_cache=False).loss for each in windows]
    return math.exp(torch.stack(losses).mean())


def _run(name: str, text: Path, length: int) -> None:
    import transformers

    hub: Any = transformers
    tokens = hub.AutoTokenizer.from_pretrained(name)(text.read_text("utf-8")).input_ids
    if not 2 <= length <= len(tokens):
        raise ValueError(f"--window must be from 2 to the {len(tokens)} tokens of the text")
    windows = torch.tensor(tokens).unfold(0, length, length)
    print(f"{len(windows)} windows of {length} tokens")
    for label, plugins in (("bf16", None), ("int4", "quantize-int4")):
        model = hub.AutoModelForCausalLM.from_pretrained(name, dtype=torch.bfloat16).eval()
        compiled = compile_model(model, "default", plugins)
        print(f"{label}: {perplexity(compiled, windows):.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser("python -m thunder.benchmarks.perplexity", None, __doc__)
    parser.add_argument("model", help="its name on the hub, or its folder")
    parser.add_argument("text", type=Path, help="a file in UTF-8")
    parser.add_argument("--window", type=int, default=512, help="the tokens that are read at once")
    options = parser.parse_args()
    try:
        _run(options.model, options.text, options.window)
    except (ImportError, OSError, ValueError) as error:
        sys.exit(f"thunder.benchmarks.perplexity: {error}")


if __name__ == "__main__":
    main()
