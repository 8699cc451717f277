"""Trains a randomly initialised LitGPT model on random tokens, and reports its speed."""

import argparse
import contextlib
import functools
import json
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

import thunder
from thunder._torch.cuda import memory_snapshot
from thunder.front.distributed import skip_data_parallel_grad_sync
from thunder.front.dynamo import thunderfx
from thunder.front.transforms import CUDAGraphTransform, Float8Training
from thunder.tools.benchmarks import litgpt_ranks, litgpt_training

_DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16}
# Lightning Thunder's flags that have no counterpart, with what to do instead.
_LACKING = {
    "fp8_shard_intermediate_activation": "use --checkpoint_activations",
    "fsdp_bucket_params": "use --bucketing_mode",
    "use_hf": "python -m thunder.benchmarks has Hugging Face's models",
}
# The label, key and format of each printed line.
_LINES = (
    ("Model name", "model_name", "{}"),
    ("Seq Length", "seq_len", "{}"),
    ("Micro BS", "micro_batch_size", "{}"),
    ("Global BS", "global_batch_size", "{}"),
    ("Number of Layers", "n_layers", "{}"),
    ("Number of parameters", "n_parameters", "{:,}"),
    ("Device", "device", "{}"),
    ("Dtype", "dtype", "{}"),
    ("Distributed Mode", "distributed_mode", "{}"),
    ("Compiler", "compiler", "{}"),
    ("First iter time", "first_iter_time", "{:.2f} ms"),
    ("Average iter time", "average_iter_time", "{:.2f} ms"),
    ("Memory used", "memory_used_GB", "{:.2f} GB"),
    ("Saved for backward size", "saved_for_backward_size_MiB", "{:.2f} MiB"),
    ("Tokens/s", "tokens_per_sec", "{:.2f}"),
    ("Tokens/s/GPU", "tokens_per_sec_per_gpu", "{:.2f}"),
    ("TFLOP/s", "model_tflop_per_sec", "{:.4f}"),
)


def _boolean(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"expected True or False; got {text!r}")
    return text.lower() == "true"


def _at_least(least: int) -> Callable[[str], int]:
    def integer(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be at least {least}; got {text}")
        return int(text)

    return integer


def _make_parser() -> argparse.ArgumentParser:
    name = "python -m thunder.benchmarks.benchmark_litgpt"
    parser = argparse.ArgumentParser(prog=name, description=__doc__)
    add = parser.add_argument
    add("--model_name", default="Llama-2-7b-hf", help="a name that litgpt.Config knows")
    add("--n_layers", type=_at_least(1), help="default: the model's own")
    add("--block_size", type=_at_least(1), help="tokens in a sequence; default: the model's own")
    add(
        "--compile",
        default="eager",
        help="eager, inductor, or words with `thunder` among them, such as dynamo+thunder; "
        "further words are jit, inductor, inductor_cat and cudagraph",
    )
    add("--micro_batch_size", type=_at_least(1), default=1)
    add("--global_batch_size", type=_at_least(1), help="a multiple of it accumulates gradients")
    add("--max_iters", type=_at_least(1), default=45)
    add("--warmup_iters", type=_at_least(0), default=25, help="how many of those are not timed")
    add("--device", choices=["cpu", "cuda"], help="default: cuda if there is a GPU")
    add("--dtype", choices=list(_DTYPES), help="default: bf16 on a GPU, and f32 on a CPU")
    modes = ["none", "ddp", "fsdp", "fsdp2"]
    add("--distributed_mode", choices=modes, default="none", help="fsdp and fsdp2 are the same")
    add("--shard_mode", choices=["zero2", "zero3"], default="zero2")
    add("--bucketing_mode", choices=["none", "layer", "block"], default="none")
    add("--sharding_size", type=_at_least(1), help="the processes that share one replica")
    add("--ddp_bucket_size", type=_at_least(0), default=256, help="in megabytes")
    precisions = ["none", "fp8-default-te", "fp8-default-te-wo_layernorm"]
    add("--low_precision_mode", choices=precisions, default="none", help='each is the plugin "fp8"')
    add("--profiler_start", type=_at_least(0), default=15, help="the first iteration for Nsight")
    add("--profiler_stop", type=_at_least(0), default=15, help="and the last")
    add("--save_dynamo_repro", type=Path, metavar="DIR", help="write a reproducer of each graph")
    add("--json_path", type=Path, metavar="FILE", help="write the figures as JSON")
    for flag, meaning in (
        ("dynamic", "compile for symbolic sizes"),
        ("checkpoint_activations", "recompute each layer in backward"),
        ("skip_data_sync", "reduce the gradients only in an iteration's last micro-batch"),
        ("use_torchao_fp8_linear", 'multiply in float8, as the plugin "fp8" does'),
        ("use_torchao_fp8_allgather", "have fsdp gather the weights in float8"),
        ("use_torchao_fp8_precompute_scale_for_fsdp", "and find all their scales at once"),
        ("use_sdpa", "call scaled_dot_product_attention, as LitGPT's models do anyway"),
        ("nsys_enabled", "mark the iterations that Nsight Systems is to record, on a GPU"),
        ("dump_memory_snapshot", "write memory_snapshot_<rank>.pickle, on a GPU"),
        ("dump_thunder_traces", "print the final traces"),
        ("return_metrics_as_json", "print the figures as JSON, unless --json_path takes them"),
    ):
        add(f"--{flag}", type=_boolean, nargs="?", const=True, default=False, help=meaning)
    for flag in _LACKING:
        add(f"--{flag}", nargs="?", const="True", default="False", help=argparse.SUPPRESS)
    return parser


def _complete(options: argparse.Namespace) -> None:
    """Fills in the defaults, and raises `ValueError` for what would fail after a long run."""
    options.device = options.device or ("cuda" if torch.cuda.is_available() else "cpu")
    options.dtype = options.dtype or ("bf16" if options.device == "cuda" else "f32")
    options.ranks = litgpt_ranks.count_ranks(options)
    at_once = options.micro_batch_size * options.ranks
    options.global_batch_size = options.global_batch_size or at_once
    for flag, advice in _LACKING.items():
        if getattr(options, flag).lower() not in ("false", "none"):
            raise ValueError(f"Thunder has no --{flag}; {advice}")
    options.in_float8 = options.use_torchao_fp8_linear or options.low_precision_mode != "none"
    if options.use_torchao_fp8_allgather and not (
        options.in_float8 and "fsdp" in options.distributed_mode
    ):
        raise ValueError("--use_torchao_fp8_allgather needs --use_torchao_fp8_linear and fsdp")
    if options.use_torchao_fp8_precompute_scale_for_fsdp and not options.use_torchao_fp8_allgather:
        raise ValueError(
            "--use_torchao_fp8_precompute_scale_for_fsdp needs --use_torchao_fp8_allgather"
        )
    if options.device != "cuda" and (options.nsys_enabled or options.dump_memory_snapshot):
        raise ValueError("--nsys_enabled and --dump_memory_snapshot need a GPU")
    if options.device == "cuda" and not torch.cuda.is_available():
        raise ValueError("--device cuda needs a GPU, and PyTorch finds none")
    if options.max_iters <= options.warmup_iters:
        raise ValueError(f"--max_iters must exceed --warmup_iters, which is {options.warmup_iters}")
    if options.global_batch_size % at_once:
        raise ValueError(
            "--global_batch_size must be a multiple of --micro_batch_size times the processes"
        )
    if "transformerengine" in options.compile:
        raise ValueError("Thunder has no executor for Transformer Engine; use --low_precision_mode")
    if "thunder" not in options.compile:
        if options.compile not in ("eager", "inductor"):
            raise ValueError(
                f"--compile must be eager or inductor, or contain thunder; got {options.compile!r}"
            )
        if options.save_dynamo_repro or options.dump_thunder_traces:
            raise ValueError(
                "only Thunder has reproducers and traces; use --compile dynamo+thunder"
            )
    if options.save_dynamo_repro:
        _prepare_folder(options.save_dynamo_repro)
    if path := options.json_path:
        _prepare_folder(path.parent)
        if os.path.lexists(path) and not _holds_our_figures(path):
            raise ValueError(f"{path} is not a file of this benchmark's, so it is left as it is")


def _prepare_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise ValueError(f"cannot write to the folder {folder}: {error.strerror}") from None


def _holds_our_figures(path: Path) -> bool:
    """An empty file counts, since it has nothing to lose."""
    try:
        if not path.is_file():
            return False
        text = path.read_bytes()
        return not text or json.loads(text).get("average_iter_time") is not None
    except (OSError, ValueError, AttributeError, RecursionError):
        return False


def _compile(model: torch.nn.Module, how: str, dynamic: bool, *more: thunder.Transform) -> Any:
    if how == "eager":
        return model
    if how == "inductor":
        return torch.compile(model, dynamic=dynamic)
    first = (
        ["torchcompile_cat"] if "inductor_cat" in how else ["torchcompile"] * ("inductor" in how)
    )
    settings = {
        "executors": [*first, *thunder.get_default_executors()],
        "transforms": [CUDAGraphTransform(), *more] if "cudagraph" in how else more,
    }
    if "jit" in how:
        return thunder.jit(model, cache="symbolic values" if dynamic else None, **settings)
    return thunderfx(model, dynamic=dynamic, **settings)


def _float8(gathers: bool) -> Float8Training:
    # Made first, since it says how to install torchao.
    plain = Float8Training()
    from torchao.float8 import Float8LinearConfig

    return (
        Float8Training(Float8LinearConfig(enable_fsdp_float8_all_gather=True)) if gathers else plain
    )


def _after_step(options: argparse.Namespace, model: torch.nn.Module) -> None:
    if options.use_torchao_fp8_precompute_scale_for_fsdp:
        from torchao.float8 import precompute_float8_dynamic_scale_for_fsdp

        precompute_float8_dynamic_scale_for_fsdp(model)


def _prepared(model: torch.nn.Module, options: argparse.Namespace) -> tuple[Any, Any]:
    """The compiled model, and the context in which it reduces no gradients."""
    if options.in_float8:
        _float8(options.use_torchao_fp8_allgather).convert(model)
    how = options.compile, options.dynamic
    if options.distributed_mode == "none":
        return _compile(model, *how), contextlib.nullcontext
    if "jit" in options.compile:
        transform = litgpt_ranks.transform_for(options)
        return _compile(model, *how, transform), skip_data_parallel_grad_sync
    module, no_sync = litgpt_ranks.wrapped(model, options)
    return _compile(module, *how), no_sync


def _measure(
    options: argparse.Namespace, model: Any, compiled: Any, no_sync: Any
) -> dict[str, Any]:
    run = litgpt_training.train(
        model,
        compiled,
        micro_batch_size=options.micro_batch_size,
        micro_batches=options.global_batch_size // options.micro_batch_size // options.ranks,
        iterations=options.max_iters,
        accumulating=no_sync if options.skip_data_sync else contextlib.nullcontext,
        profiled=range(options.profiler_start, options.profiler_stop + 1)
        if options.nsys_enabled
        else (),
        after_step=functools.partial(_after_step, options),
    )
    timed = run.seconds[options.warmup_iters :]
    seconds = sum(timed) / len(timed)
    tokens_per_second = options.global_batch_size * model.config.block_size / seconds
    flop_per_second = litgpt_training.flop_per_token(model) * tokens_per_second
    shown = ("model_name", "micro_batch_size", "global_batch_size", "device", "dtype")
    return {
        **{name: getattr(options, name) for name in (*shown, "distributed_mode")},
        "compiler": options.compile,
        "seq_len": model.config.block_size,
        "n_layers": model.config.n_layer,
        "n_parameters": sum(parameter.numel() for parameter in model.parameters()),
        "first_iter_time": 1000 * run.seconds[0],
        "average_iter_time": 1000 * seconds,
        "memory_used_GB": run.peak_bytes / 1e9,
        "saved_for_backward_size_MiB": run.saved_bytes / 2**20,
        "tokens_per_sec": tokens_per_second,
        "tokens_per_sec_per_gpu": tokens_per_second / options.ranks,
        "model_flop_per_sec": flop_per_second,
        "model_tflop_per_sec": flop_per_second / 1e12,
        "losses": run.losses,
    }


def main(argv: Sequence[str] | None = None) -> int:
    parser = _make_parser()
    options = parser.parse_args(argv)
    with contextlib.ExitStack() as stack:
        try:
            _complete(options)
            rank = stack.enter_context(litgpt_ranks.process_group(options))
            model = litgpt_training.make_model(
                options.model_name,
                layers=options.n_layers,
                block_size=options.block_size,
                device=options.device,
                dtype=_DTYPES[options.dtype],
                checkpoints=options.checkpoint_activations,
                shards=litgpt_ranks.count_shards(options),
            )
            compiled, no_sync = _prepared(model, options)
        except (ValueError, ImportError, MemoryError) as error:
            parser.exit(2, f"{parser.prog}: {error}\n")
        if options.dump_memory_snapshot:
            stack.enter_context(memory_snapshot(f"memory_snapshot_{rank}.pickle"))
        with thunder.record_graphs() as graphs:
            figures = _measure(options, model, compiled, no_sync)
    if rank == 0:
        _present(options, figures, graphs, compiled)
    return 0


def _present(
    options: argparse.Namespace, figures: dict[str, Any], graphs: Sequence[Any], compiled: Any
) -> None:
    if options.dump_thunder_traces:
        print(*(graph.trace(depth=1) for graph in graphs), sep="\n")
    for label, key, form in _LINES:
        print(f"{label}: {form.format(figures[key])}")
    if options.json_path:
        options.json_path.write_text(json.dumps(figures, indent=2) + "\n", encoding="utf-8")
    elif options.return_metrics_as_json:
        print(json.dumps(figures))
    if options.save_dynamo_repro:
        compiled.save_reproducer_to_folder(options.save_dynamo_repro)


if __name__ == "__main__":
    sys.exit(main())
