"""Compiles a model ahead of time."""

import json
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from thunder import _C
from thunder.backend import draws
from thunder.backend import gpu as gpus
from thunder.backend.compile_options import check_choice
from thunder.backend.extend import Executor, resolve_executors
from thunder.backend.progress import showing_progress
from thunder.backend.tuning.kernels import kernels_of, schedules_option
from thunder.backend.tuning.search import Tuning
from thunder.backend.tuning.tuner import budget_of, describe_winners, tune, tuned_schedules
from thunder.front.modes import TUNING_MODES
from thunder.front.saved import structure
from thunder.front.saved.capture import Captured, capture
from thunder.front.saved.examples import Examples, examples_for
from thunder.front.saved.functional import addresses_storage, graphs_of
from thunder.front.saved.program import ExportedProgram, assemble
from thunder.front.saved.root import Root
from thunder.front.saved.storages import Weights, storage_id
from thunder.front.saved.torch_programs import as_model
from thunder.front.saved.variants import SmallSizes
from thunder.importer import import_graph


def _executor_names(executors: Sequence[Executor | str] | None) -> list[str]:
    resolved = resolve_executors(executors)
    for executor in resolved:
        if type(executor) is not Executor:
            raise _C.CompileError(
                f"cannot export with the executor {executor.name!r}, whose regions are Python "
                "callbacks; pass `executors=` without it"
            )
    return [executor.name for executor in resolved if executor.name in _C.executors()]


def _refuse_callbacks(module: _C.Module, but: str | None = None) -> None:
    places = [
        f"{op.target!r}" + (f" ({op.file}:{op.line})" if op.file else "")
        for op in module.operations()
        if op.name == "thunder.callback" and op.target.rstrip("0123456789") != but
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
    keeps_sources: bool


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
    on_cuda = bool(gpus.cuda_devices(module))
    if gpus.is_emulated() and (target.gpu or on_cuda):
        raise _C.CompileError(
            "cannot export for a GPU while THUNDER_EMULATE_GPU=1, under which the GPU's kernels "
            "are compiled for the emulator; unset it"
        )
    if target.gpu:
        gpus.expose_cuda_packages()
        gpu_settings = draws.with_option(f"gpu-arch={target.gpu}", module, ())
        if not on_cuda:
            module.run("func.func(thunder-retarget)")
    elif on_cuda or gpus.is_emulated():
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
    weights: Weights
    # The positions of the weights whose storages it may read outside them.
    read_beyond: list[int]
    literals: dict[int, Any]
    tunings: list[Tuning]


def _build(captured: Captured, target: _Target, computed: Collection[int]) -> _Built:
    nodes = [node for graph in graphs_of(captured.module) for node in graph.nodes]
    if not target.keeps_sources:
        for node in nodes:
            node.meta.pop("stack_trace", None)
    imported = import_graph(
        captured.module, "computation", captured.names, captured.conditions, computed
    )
    module = _C.Module(imported.text, "computation")
    # A kernel may yet replace `flex_attention`.
    _refuse_callbacks(module, but="flex_attention")
    tunings = _compile(module, imported.text, target)
    _refuse_callbacks(module)
    inputs = captured.module.graph.find_nodes(op="placeholder")
    weights = {
        at: captured.weights[node.name]
        for at, node in enumerate(inputs)
        if node.name in captured.weights
    }
    addressed = {storage_id(n.args[0].meta.get("val")) for n in nodes if addresses_storage(n)}
    read_beyond = [at for at in weights if storage_id(inputs[at].meta["val"]) in addressed]
    return _Built(module, weights, read_beyond, imported.literal_outputs, tunings)


def _build_all(
    examples: Examples, general: Captured, small: SmallSizes, target: _Target
) -> _C.SavedProgram:
    computed = small.varying_outputs()
    main = _build(general, target, computed)
    variants = []
    for sizes, captured in small.traced.items():
        try:
            variants.append(_build(captured, target, computed))
        except _C.CompileError as error:
            small.give_up(sizes, error, is_models=False)
    call = {
        "positional": examples.positional_names(),
        "constants": general.constants,
        "literals": sorted(main.literals.items()),
        "results": structure.describe(general.results),
        "order": examples.paths(),
        "read_beyond": [built.read_beyond for built in (main, *variants)],
        "untraced": small.causes(with_messages=target.keeps_sources),
    }
    metadata = {
        "python": call,
        "trace": main.module.trace(depth=1) + describe_winners(main.tunings),
    }
    programs = [built.module.program() for built in (main, *variants)]
    return assemble(programs, [built.weights for built in (main, *variants)], json.dumps(metadata))


def export(
    model: Callable[..., Any] | torch.export.ExportedProgram,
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
    keep_sources: bool = True,
) -> ExportedProgram:
    """Compiles a module, a function or what `torch.export` made, as one program for inference.

    `args`, `kwargs` and `dynamic_shapes` are those of `torch.export.export`. `cpu` and `gpu` name
    a machine other than this one, and `threads` is the number to tune for. With
    `mode="max-autotune"` the program keeps the schedules that are fastest on this machine.
    `keep_sources=False` leaves out the paths and the lines of the model's source.
    """
    if not isinstance(args, tuple | list):
        raise TypeError(f"args must be a tuple of example inputs; got a {type(args).__name__}")
    _check_target(cpu, gpu, threads)
    names = _executor_names(executors)
    settings = f"threads={threads or torch.get_num_threads()}" + (f" cpu={cpu}" if cpu else "")
    is_here = not (cpu or gpu) and threads in (None, torch.get_num_threads())
    budget = _tuning_budget(mode, autotune_seconds, is_here=is_here)
    target = _Target(names, settings, gpu, budget, keep_sources)
    with showing_progress("exporting"), torch.inference_mode(False):
        if isinstance(model, torch.export.ExportedProgram):
            module, examples = as_model(model, args, kwargs or {}, dynamic_shapes)
            root = Root(module)
        else:
            root = Root(model)
            examples = examples_for(root.forward, args, kwargs or {}, dynamic_shapes)
        general = capture(root, examples)
        small = SmallSizes(root, examples, general)
    return ExportedProgram(_build_all(examples, general, small, target))
