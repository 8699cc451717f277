"""Tokens a second of a saved decoder, perhaps beside llama.cpp, and the time to start."""

import argparse
import functools
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import torch

import thunder
from thunder.backend.measuring.timer import seconds
from thunder.front.saved.decoder import Session
from thunder.tools.benchmarks.pretrained import WEIGHTS, load_language_model

# It gives the seconds for a prompt, and for so many tokens after it.
Contender = Callable[[Sequence[int], int], tuple[float, float]]


def _time_session(session: Session, prompt: Sequence[int], count: int) -> tuple[float, float]:
    session.reset()
    tokens = session.generate(prompt, max_tokens=count + 1, stop_tokens=())
    return seconds(lambda: next(tokens)), seconds(lambda: list(tokens))


def _first_token_seconds(path: Path, prompt: Sequence[int]) -> float:
    command = ["thunder-run", "--generate", "--max-tokens=1", str(path), ",".join(map(str, prompt))]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        process.stdout.read(1)
        took = time.perf_counter() - start
        process.communicate()
    if process.returncode != 0:
        raise ValueError(f"thunder-run has failed on {path}")
    return took


def _peers(options: argparse.Namespace, weights: str, path: Path) -> list[Contender]:
    import transformers

    from thunder.tools.benchmarks.llama_cpp_peer import Peer, write_model

    if not path.exists():
        write_model(transformers.AutoConfig.from_pretrained(options.model), weights, path)
    length = options.prompt + options.tokens
    return [Peer(path, length, flash_attention=is_on).time for is_on in (False, True)]


def _measure(options: argparse.Namespace, weights: str, folder: Path) -> str:
    stem = f"{Path(options.model).resolve().name}-{weights}"
    if not (path := folder / f"{stem}.thunder").exists():
        thunder.export_decoder(load_language_model(options.model, weights)).save(path)
    decoder = thunder.load_decoder(path)
    if options.prompt + options.tokens > decoder.context_length:
        raise ValueError(f"--prompt and --tokens exceed the cache of {decoder.context_length}")
    prompt = [at % decoder.vocabulary_size for at in range(100, 100 + options.prompt)]
    contenders: list[Contender] = [functools.partial(_time_session, decoder.session())]
    if options.llama_cpp:
        contenders += _peers(options, weights, folder / f"{stem}.gguf")
    # They take turns, and the first round warms up.
    rounds = [
        [run(prompt, options.tokens) for run in contenders] for _ in range(options.rounds + 1)
    ]
    cells = []
    for phase, (label, count) in enumerate(
        (("reads", options.prompt), ("decodes", options.tokens))
    ):
        ours, *peers = (
            count / statistics.median(times[phase] for times in own)
            for own in zip(*rounds[1:], strict=True)
        )
        beside = f" (llama.cpp {max(peers):.1f}: {ours / max(peers):.2f}x)" if peers else ""
        cells.append(f"{label} {ours:.1f} tokens/s{beside}")
    start = statistics.median(_first_token_seconds(path, prompt) for _ in range(options.rounds))
    return f"{weights}: {', '.join(cells)}, first token of a new process after {start:.2f} s"


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m thunder.benchmarks.decoding", None, __doc__)
    parser.add_argument("model", help="its name on the hub, or its folder")
    parser.add_argument("weights", nargs="+", choices=WEIGHTS)
    parser.add_argument("--prompt", type=int, default=16, help="its tokens (default: 16)")
    parser.add_argument("--tokens", type=int, default=64, help="to decode (default: 64)")
    parser.add_argument("--rounds", type=int, default=5, help="for the median (default: 5)")
    parser.add_argument(
        "--llama-cpp",
        action="store_true",
        help="compare with it; needs gguf, and llama-cpp-python built for this processor",
    )
    parser.add_argument("--folder", type=Path, help="keeps the models' files for the next run")
    options = parser.parse_args(argv)
    if min(options.prompt, options.tokens, options.rounds) < 1:
        parser.error("--prompt, --tokens and --rounds must be at least 1")
    print(f"{options.model}, on {torch.get_num_threads()} threads")
    try:
        with tempfile.TemporaryDirectory() as temporary:
            (folder := options.folder or Path(temporary)).mkdir(parents=True, exist_ok=True)
            for weights in options.weights:
                print(_measure(options, weights, folder), flush=True)
    except (ImportError, OSError, ValueError) as error:
        sys.exit(f"{parser.prog}: {error}")


if __name__ == "__main__":
    main()
