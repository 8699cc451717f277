"""The time and peak memory of a training step of a Llama whose logits outweigh all else."""

import argparse
import functools
import sys
from typing import Any

import torch

from thunder.backend.measuring.timer import seconds
from thunder.front.recipes.builtin import compile as compile_model
from thunder.tools.benchmarks.measure import make_step, peak_bytes_of
from thunder.tools.benchmarks.models import llama

_ROUNDS = 3


def _loss(model: Any, tokens: torch.Tensor) -> Any:
    return model(tokens, labels=tokens).loss


def _run(vocabulary: int, length: int) -> None:
    torch.manual_seed(0)
    model, tokens = llama(4, vocabulary).train(), torch.randint(vocabulary, (1, length))
    weights = list(model.parameters())
    # Inductor, too, gets a graph that does not return the logits.
    losses = {
        "inductor": torch.compile(functools.partial(_loss, model), dynamic=False),
        **{
            name: functools.partial(
                _loss, compile_model(model, "default", training_logits=False, loss_chunks=chunks)
            )
            for name, chunks in (("thunder, whole", 1), ("thunder", None))
        },
    }
    steps = {
        name: make_step(loss, [tokens], weights, torch.ones(())) for name, loss in losses.items()
    }
    values = {name: step()[0].item() for name, step in steps.items()}
    rounds = [{name: seconds(step) for name, step in steps.items()} for _ in range(_ROUNDS)]
    gradients = sum(weight.nbytes for weight in weights)
    print(f"The gradients take {gradients / 1e6:.0f} MB.\n")
    print(
        "| Compiler | Loss | Seconds | Peak, MB | Beyond the gradients, MB |\n|---|---|---|---|---|"
    )
    for name, step in steps.items():
        median, peak = sorted(each[name] for each in rounds)[_ROUNDS // 2], peak_bytes_of(step)
        sizes = f"{peak / 1e6:.0f} | {(peak - gradients) / 1e6:.0f}"
        print(f"| {name} | {values[name]:.5f} | {median:.2f} | {sizes} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser("python -m thunder.benchmarks.vocabulary", None, __doc__)
    parser.add_argument("--words", type=int, default=128256, help="the size of the vocabulary")
    parser.add_argument("--tokens", type=int, default=2048)
    options = parser.parse_args()
    if min(options.words, options.tokens) < 3:
        parser.error("--words and --tokens must be at least 3")
    try:
        _run(options.words, options.tokens)
    except ImportError as error:
        sys.exit(f"thunder.benchmarks.vocabulary: {error}")


if __name__ == "__main__":
    main()
