"""A Hugging Face language model's perplexity on a text, compiled in bf16 and with int4 weights."""

import argparse
import math
from collections.abc import Callable
from typing import Any

import torch

from thunder.front.recipes.builtin import compile as compile_model
from thunder.tools.benchmarks import pretrained


@torch.no_grad()
def perplexity(model: Any, windows: torch.Tensor) -> float:
    losses = [model(each[None], labels=each[None], use_cache=False).loss for each in windows]
    return math.exp(torch.stack(losses).mean())


def _run(_options: argparse.Namespace, load: Callable[..., Any], windows: torch.Tensor) -> None:
    print(f"{windows.size(0)} windows of {windows.size(1)} tokens")
    for label, plugins in (("bf16", None), ("int4", "quantize-int4")):
        compiled = compile_model(load(torch.bfloat16).eval(), "default", plugins)
        print(f"{label}: {perplexity(compiled, windows):.2f}", flush=True)


if __name__ == "__main__":
    pretrained.run(pretrained.parser_for("perplexity", __doc__, 512), _run)
