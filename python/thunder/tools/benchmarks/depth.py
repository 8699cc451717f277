"""Times the first call of a published model, or of Llamas of several depths, in new processes."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from typing import Any

import torch

import thunder
from thunder.backend.measuring.timer import seconds

_SIZES = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 4, "vocab_size": 512}
_TOKENS = {"max_new_tokens": 6, "min_new_tokens": 6, "do_sample": False}


def _model(name: str) -> Any:
    import transformers

    torch.manual_seed(0)
    if not name.isdigit():
        return transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    config = transformers.LlamaConfig(num_hidden_layers=int(name), num_key_value_heads=2, **_SIZES)
    return transformers.LlamaForCausalLM(config)


def _generating(model: Any, backend: str) -> Callable[[], None]:
    ids = torch.arange(9)[None]
    want = model.eval().generate(ids, **_TOKENS)

    def generate() -> None:
        if backend == "inductor":
            # With symbols from the start it compiles two graphs, and not three.
            model.forward = torch.compile(model.forward, dynamic=True)
        compiled = thunder.compile(model) if backend == "thunder" else model
        torch.testing.assert_close(compiled.generate(ids, **_TOKENS), want)

    return generate


def _training(model: Any, backend: str) -> Callable[[], None]:
    ids = torch.arange(32).view(2, 16)
    compiled = torch.compile(model.train(), backend=backend)
    return lambda: compiled(ids, labels=ids, use_cache=False).loss.backward()


_TASKS = {"generate": _generating, "train": _training}


def _in_a_new_process(task: str, name: str, backend: str, caches: str) -> float:
    folders = {
        each: f"{caches}/{each}" for each in ("THUNDER_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR")
    }
    command = [sys.executable, "-m", "thunder.benchmarks.depth", task, name, "--here", backend]
    result = subprocess.run(command, env=os.environ | folders, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(result.stderr)
    return float(result.stdout.split()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m thunder.benchmarks.depth", description=__doc__)
    parser.add_argument("task", choices=_TASKS)
    parser.add_argument("models", nargs="+", help="numbers of layers, or Hugging Face's names")
    backends = ["thunder", "inductor"]
    parser.add_argument("--backends", nargs="+", choices=backends, default=backends)
    parser.add_argument("--here", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.here:
        return print(seconds(_TASKS[options.task](_model(options.models[0]), options.here)))
    for name in options.models:
        for backend in options.backends:
            with tempfile.TemporaryDirectory() as caches:
                cold, warm = (_in_a_new_process(options.task, name, backend, caches) for _ in "cw")
            print(f"{name}, {backend}: {cold:.1f} s with empty caches, {warm:.1f} s with full ones")
    return None


if __name__ == "__main__":
    main()
