"""Fine-tunes a Hugging Face language model under bf16 autocast, compiled and in eager."""

import argparse
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch

from thunder.front.recipes.builtin import compile as compile_model
from thunder.tools.benchmarks import pretrained

_LEARNING_RATE = 3e-5


def _train(model: Any, windows: torch.Tensor, steps: int) -> Iterator[tuple[float, float]]:
    """Each step's loss, and the seconds of its forward and backward."""
    optimizer = torch.optim.AdamW(model.train().parameters(), _LEARNING_RATE, fused=True)
    for step in range(steps):
        tokens, start = windows[step % len(windows)][None].clone(), time.perf_counter()
        with torch.autocast("cpu", torch.bfloat16):
            loss = model(tokens, labels=tokens, use_cache=False).loss
        loss.backward()
        yield loss.item(), time.perf_counter() - start
        optimizer.step()
        optimizer.zero_grad()


def _run(options: argparse.Namespace, load: Callable[..., Any], windows: torch.Tensor) -> None:
    if options.steps < 1:
        raise ValueError("--steps must be at least 1")
    compiled = compile_model(load(torch.float32), "default", training_logits=False)
    runs = (_train(model, windows, options.steps) for model in (load(torch.float32), compiled))
    eager, ours = zip(*zip(*runs, strict=True), strict=True)
    print("| Step | Eager's loss | Thunder's |\n|---|---|---|")
    for step in sorted({*range(0, options.steps, 10), options.steps - 1}):
        print(f"| {step + 1} | {eager[step][0]:.4f} | {ours[step][0]:.4f} |")
    gaps = [abs(one[0] / other[0] - 1) for one, other in zip(ours, eager, strict=True)]
    mean = statistics.mean(gaps)
    print(f"\nThe losses differ by {mean:.2%} on average, and {max(gaps):.2%} at most.")
    theirs, own = (statistics.median(each[1] for each in run) for run in (eager, ours))
    print(f"Forward and backward take {theirs:.2f} s in eager, and {own:.2f} s compiled.")


if __name__ == "__main__":
    _parser = pretrained.parser_for("finetuning", __doc__, 128)
    _parser.add_argument("--steps", type=int, default=50)
    pretrained.run(_parser, _run)
