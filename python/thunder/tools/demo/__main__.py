"""Compiles a GPT with Thunder, and compares it with eager PyTorch."""

import argparse
import sys
from collections.abc import Sequence

from thunder.tools.benchmarks.pretrained import WEIGHTS
from thunder.tools.demo import chat, timing


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m thunder.demo", description=__doc__)
    parser.add_argument(
        "--model",
        metavar="NAME",
        help="chat with a Hugging Face causal language model, such as "
        "HuggingFaceTB/SmolLM2-135M-Instruct",
    )
    parser.add_argument(
        "--prompt", default="A compiler for neural networks should", help="the first turn"
    )
    parser.add_argument("--tokens", type=int, default=128, help="the most in an answer")
    parser.add_argument("--weights", choices=WEIGHTS, help="of the model (default: float32)")
    options = parser.parse_args(argv)
    if options.tokens < 1 or not options.prompt:
        parser.error("--tokens must be at least 1, and --prompt must not be empty")
    if options.model is None:
        if options.weights:
            parser.error("--weights needs --model")
        return 0 if timing.run() else 1
    weights = options.weights or "float32"
    return 0 if chat.run(options.model, options.prompt, options.tokens, weights) else 1


if __name__ == "__main__":
    sys.exit(main())
