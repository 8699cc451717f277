"""Compiles a model ahead of time."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from thunder import _C, draws
from thunder import gpu as gpus
from thunder.core.compile_data import check_choice
from thunder.core.modes import TUNING_MODES
from thunder.extend import Executor, resolve_executors
from thunder.importer import import_graph
from thunder.progress import showing_progress
from thunder.saved import structure
from thunder.saved.capture import Captured, capture, without_accidents
from thunder.saved.program import ExportedProgram
from thunder.saved.variants import unit_size_examples
from thunder.tuning.kernels import kernels_of, schedules_option
from thunder.tuning.search import Tuning
from thunder.tuning.tuner import budget_of, describe_winners, tune, tuned_schedules


def _executor_names(executors: Sequence[Executor | str] | None) -> list[str]:
    resolved = resolve_executors(executors)
    for executor in resolved:
        if type(executor) is not Executor:
            raise _C.CompileError(
                f"cannot export with the executor {executor.name!r}, whose regions are Python "
                "callbacks; pass `executors=` without it"
            )
    return [executor.name for executor in resolved if executor.name in _C.executors()]


def _refuse_callbacks(module: _C.Module) -> None:
    places = [
        f"{op.target!r}" + (f" ({op.file}:{op.line})" if op.file else "")
        for op in module.operations()
        if op.name == "thunder.callback"
    ]
    if places:
        raise _C.CompileError(
            f"cannot export a program that calls back into Python: {', '.join(places)}"
        )


def _check_target(cpu: str | None, gpu: str | None, threads: int | None) -> None:
    if cpu is not None and not re.fullmatch(r"[\w.-]+", cpu):
        raise ValueError(f"cpu must be LLVM's name of one, such as 'x86-64-v3'; got {cpu!r}")
    if gpu is not None and not re.fullmatch(r"sm_\d+", gpu):
        raise ValueError(f"gpu must be an architecture such as 'sm_90'; got {gpu!r}")
    if threads is not None and not (isinstance(threads, int) and 1 <= threads <= 1024):
        raise ValueError(f"threads must be an int from 1 to 1024; got {threads!r}")


class _Target(NamedTuple):
    executors: Sequence[str]
    settings: str
    gpu: str | None
    # For tuning each program; None for no tuning.
    budget: float | None


def _tuning_budget(mode: str | None, seconds: float | None, *, is_here: bool) -> float | None:
    check_choice("mode", mode, (None, "default", *TUNING_MODES))
    if mode not in TUNING_MODES:
        if seconds is not None:
            raise ValueError("autotune_seconds needs mode='max-autotune'")
        return None
    if not is_here:
        raise ValueError(
            f"mode={mode!r} times kernels on this machine with PyTorch's threads, so it cannot go "
            "with `cpu`, `gpu` or another number of `threads`"
        )
    return budget_of(seconds)


def _compile(module: _C.Module, text: str, target: _Target) -> list[Tuning]:
    executors, gpu_settings = target.executors, ""
    if target.gpu:
        gpus.expose_cuda_packages()
        gpu_settings = draws.with_option(f"gpu-arch={target.gpu}", text, ())
        if not gpus.cuda_devices(text):
            module.run("func.func(thunder-retarget)")
    elif gpus.cuda_devices(text):
        executors, gpu_settings = gpus.configure(text, executors)
    settings = f"{target.settings} {gpu_settings}"
    options = f"executors={','.join(executors)} {settings}"
    tunings = []
    if target.budget is not None:
        scheduled = _C.Module(text, "computation")
        scheduled.run(f"thunder-pipeline{{{options} candidates=true until=schedule}}")
        tunings = tune("computation", kernels_of(scheduled, settings), target.budget, {})
    with showing_progress("exporting"):
        module.run(f"thunder-pipeline{{{options} {schedules_option(tuned_schedules(tunings))}}}")
    return tunings


class _Built(NamedTuple):
    module: _C.Module
    # By their positions among the program's inputs.
    weights: dict[int, torch.Tensor]
    call: dict[str, Any]
    tunings: list[Tuning]


def _build(captured: Captured, target: _Target) -> _Built:
    imported = import_graph(captured.module, "computation", captured.names, captured.conditions)
    module = _C.Module(imported.text, "computation")
    _refuse_callbacks(module)
    tunings = _compile(module, imported.text, target)
    nodes = enumerate(captured.module.graph.find_nodes(op="placeholder"))
    weights = {
        at: captured.weights[node.name] for at, node in nodes if node.name in captured.weights
    }
    call = {
        "positional": captured.positional,
        "constants": captured.constants,
        "literals": sorted(imported.literal_outputs.items()),
        "results": structure.describe(captured.results),
    }
    return _Built(module, weights, call, tunings)


def export(
    model: Callable[..., Any],
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
    cpu: str | None = None,
    gpu: str | None = None,
    threads: int | None = None,
    executors: Sequence[Executor | str] | None = None,
    mode: str | None = None,
    autotune_seconds: float | None = None,
) -> ExportedProgram:
    """Compiles a module or function for inference, as one program that can be saved.

    `args`, `kwargs` and `dynamic_shapes` are those of `torch.export.export`. `cpu` and `gpu` name
    a machine other than this one, and `threads` is the number to tune for. With
    `mode="max-autotune"` the program keeps the schedules that are fastest on this machine.
    """
    if not isinstance(args, tuple | list):
        raise TypeError(f"args must be a tuple of example inputs; got a {type(args).__name__}")
    _check_target(cpu, gpu, threads)
    names = _executor_names(executors)
    settings = f"threads={threads or torch.get_num_threads()}" + (f" cpu={cpu}" if cpu else "")
    is_here = not (cpu or gpu) and threads in (None, torch.get_num_threads())
    target = _Target(names, settings, gpu, _tuning_budget(mode, autotune_seconds, is_here=is_here))
    examples = without_accidents((tuple(args), dict(kwargs or {})))
    with showing_progress("exporting"):
        general = capture(model, examples[0], examples[1], dynamic_shapes)
    main = _build(general, target)
    variants = []
    for (unit_args, unit_kwargs), shapes in unit_size_examples(general, examples):
        try:
            with showing_progress("exporting"):
                captured = capture(model, unit_args, unit_kwargs, shapes)
            variant = _build(captured, target)
        except Exception:
            # As for `x[1]`: the model has no graph at this size, which is then refused.
            continue
        if variant.call == main.call:
            variants.append((variant.module.program(), variant.weights))
    paths = list(
        structure.leaves_by_path(dict(zip(general.positional, args, strict=False)) | examples[1])
    )
    trace = main.module.trace(depth=1) + describe_winners(main.tunings)
    metadata = {"python": main.call | {"order": paths}, "trace": trace}
    saved = _C.SavedProgram(main.module.program(), main.weights, json.dumps(metadata), variants)
    return ExportedProgram(saved)
