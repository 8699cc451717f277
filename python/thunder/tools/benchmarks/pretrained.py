"""A published language model, and a text for the benchmarks that judge a model's quality."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

import thunder

WEIGHTS = ("float32", "bfloat16", "int8", "int4")

# It gets the options, a function that loads the model in a dtype, and the text's tokens in rows.
Benchmark = Callable[[argparse.Namespace, Callable[[torch.dtype], Any], torch.Tensor], None]


def load_language_model(name: str, weights: str) -> Any:
    """For inference, with one of `WEIGHTS`. What stays unquantized is in bf16."""
    import transformers

    hub: Any = transformers
    dtype = torch.float32 if weights == "float32" else torch.bfloat16
    model = hub.AutoModelForCausalLM.from_pretrained(name, dtype=dtype).eval()
    if weights == "int8":
        from torchao.quantization import Int8WeightOnlyConfig, quantize_

        quantize_(model, Int8WeightOnlyConfig(set_inductor_config=False))
    elif weights == "int4":
        thunder.compile(model, plugins="quantize-int4")
    return model


def parser_for(module: str, description: str | None, window: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"python -m thunder.benchmarks.{module}", None, description)
    parser.add_argument("model", help="its name on the hub, or its folder")
    parser.add_argument("text", type=Path, help="a file in UTF-8")
    parser.add_argument(
        "--window", type=int, default=window, help="the tokens that are read at once"
    )
    return parser


def run(parser: argparse.ArgumentParser, benchmark: Benchmark) -> None:
    options = parser.parse_args()
    try:
        text = options.text.read_text("utf-8")
        import transformers

        hub: Any = transformers
        tokens = hub.AutoTokenizer.from_pretrained(options.model)(text).input_ids
        if not 2 <= options.window <= len(tokens):
            raise ValueError(f"--window must be from 2 to the {len(tokens)} tokens of the text")
        benchmark(
            options,
            lambda dtype: hub.AutoModelForCausalLM.from_pretrained(options.model, dtype=dtype),
            torch.tensor(tokens).unfold(0, options.window, options.window),
        )
    except UnicodeDecodeError as error:
        sys.exit(f"{parser.prog}: {options.text} is not UTF-8: {error}")
    except (ImportError, OSError, ValueError) as error:
        sys.exit(f"{parser.prog}: {error}")
