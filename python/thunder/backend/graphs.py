"""Compiled graphs, and the ways to look at them."""

import contextlib
import functools
import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch

from thunder import _C
from thunder._torch.boxing import mark_as_boxed
from thunder.backend import gpu
from thunder.backend.cache.programs import cached_program
from thunder.backend.compile_options import CompileOptions, get_compile_option, loss_chunks
from thunder.backend.extend import Executor, FusionExecutor, region_callbacks, resolve_executors
from thunder.backend.extend.declarations import pipeline_names, with_declarations
from thunder.backend.progress import showing_progress
from thunder.backend.traces.auto_registered import is_auto_registered
from thunder.backend.traces.stage import IMPORTED, SCHEDULED
from thunder.backend.traces.stage import Stage as Stage
from thunder.backend.traces.stage import stages as stages
from thunder.backend.transforming import apply_fusion_executors, apply_transforms
from thunder.backend.tuning.kernels import kernels_of, schedules_option
from thunder.backend.tuning.search import Tuning
from thunder.backend.tuning.tuner import (
    as_given,
    budget_of,
    describe_winners,
    given_schedules,
    tune,
    tuned_schedules,
)
from thunder.backend.uncompiled.subgraphs import with_warnings
from thunder.importer import ImportedGraph, syntax
from thunder.importer.saved import SavedTensor

STORE_INPUTS = "nv_store_fusion_inputs"

_PRINT_VARIABLE = "THUNDER_PRINT_TRACES"

# Not per thread, because backward may be compiled on one of autograd's.
_recordings: dict[object, list["CompiledGraph"]] = {}


class CompiledGraph:
    """One forward graph, or the backward graph of `forward`.

    Only its text is kept: a stage, by default the last, is compiled again when asked for.
    """

    def __init__(
        self,
        name: str,
        imported: ImportedGraph,
        executors: Sequence[Executor],
        options: CompileOptions | None = None,
        forward: "CompiledGraph | None" = None,
    ) -> None:
        self.name = name
        names, self._gpu_settings = gpu.configure(
            imported.text, [executor.name for executor in executors], imported.may_use_cuda
        )
        self.executors = tuple(executor for executor in executors if executor.name in names)
        self.options = options or CompileOptions()
        # What the program calls in Python, by name.
        self.callbacks = dict(imported.callbacks)
        # The latest arguments of each region, by label, if the user asks to store them.
        self.last_inputs: dict[str, tuple[Any, ...]] = {}
        # The positions of the inputs that stay at one address, such as parameters.
        self.static_inputs: Sequence[int] = ()
        # Whether it is the forward or the backward of a training step.
        self.trains = False
        # Of a backward graph: its inputs that come from forward.
        self.saved: Sequence[SavedTensor] = ()
        self.saved_positions: Sequence[int] = ()
        self.edits: dict[str, str] = {}
        self.retyped: Mapping[int, Any] = {}
        # Comments for lines of the final trace, each under a key of its author's.
        self.notes: dict[str, dict[object, str]] = {}
        # What `max_autotune` has made of each kernel.
        self.tuning: list[Tuning] = []
        self.is_backward = forward is not None
        self._imported = imported
        self.forward = forward
        self._threads = torch.get_num_threads()

    def compile(self) -> _C.Program:
        self.edits, self.retyped = {}, {}
        with self.options.active():
            apply_fusion_executors(self)
            self._tune()
            asked = apply_transforms(self)
        if (stage := os.environ.get(_PRINT_VARIABLE, "")) not in ("", "0"):
            print(self.trace(None if stage == "1" else stage), file=sys.stderr)
        observers: dict[str, Callable[..., list[Any]]] = {}

        def build() -> tuple[bytes, bool]:
            module = self.module()
            regions = region_callbacks(self.executors, module)
            self.callbacks |= regions
            if stores_inputs:
                observers.update(self._input_observers(module))
            return module.program(), not regions

        with self.options.active(), showing_progress(f"compiling {self.name}"):
            stores_inputs = get_compile_option(
                STORE_INPUTS, "Keep the latest inputs of each fusion."
            )
            code = build()[0] if stores_inputs else cached_program(self.reproducer(), build)
        callbacks = with_warnings(self.callbacks) | observers
        program = _C.load(code, callbacks, self._imported.literal_outputs, **asked)
        mark_as_boxed(program)
        for recording in list(_recordings.values()):
            recording.append(self)
        return program

    def compile_part(self, name: str, text: str, executors: Sequence[Executor]) -> _C.Program:
        """The IR of one of its regions as a program, with its options but not its transforms."""
        options = CompileOptions({**self.options.values, STORE_INPUTS: False})
        imported = ImportedGraph(text, {}, {})
        plain = [each for each in executors if not isinstance(each, FusionExecutor)]
        return CompiledGraph(name, imported, resolve_executors(plain), options).compile()

    def stage(self, stage: str | None = None, *more: str) -> Stage:
        stage = stage or stages()[-1]
        start = time.perf_counter()
        module = self.module(stage, *more)
        took = f"{stage} (took {1000 * (time.perf_counter() - start):.0f} milliseconds)"
        vjps = self.forward.auto_registered_names() if self.forward else ()
        is_scheduled = stages().index(stage) >= stages().index(SCHEDULED)
        footer = describe_winners(self.tuning) if is_scheduled else ""
        return Stage(module, "" if stage == IMPORTED else took, tuple(vjps), footer)

    def trace(self, stage: str | None = None, *, depth: int = -1) -> str:
        """The stage as Python. `depth=1` leaves out what operations and regions consist of."""
        return self.stage(stage).python(depth)

    def mlir(self, stage: str | None = None, *, locations: bool = False) -> str:
        """The stage as text that `thunder-opt` reads."""
        return self.module(stage).mlir(locations)

    def plans(self, label: str = "") -> str:
        """The loop nest and schedule of each kernel, or of the one with that label."""
        return self.module(SCHEDULED).plans(label)

    def reproducer(self) -> str:
        """The imported text and the pipeline, as `thunder-opt --run-reproducer` reads them."""
        with self.options.active():
            text = self._source(stages()[-1])
            pipeline = syntax.string(f"builtin.module({self.pipeline(stages()[-1])})")
        settings = f"pipeline: {pipeline}, disable_threading: true, verify_each: true"
        return f"{text}\n{{-# external_resources: {{ mlir_reproducer: {{ {settings} }} }} #-}}\n"

    def operations(self, stage: str | None = None) -> list[_C.Operation]:
        """Every op of the stage, those in regions included, with its executor and source line."""
        return self.module(stage).operations()

    def auto_registered_names(self) -> set[str]:
        """The operators that have no decomposition, as the user spelled them."""
        return {op.spelling for op in self.operations(IMPORTED) if is_auto_registered(op)}

    def __repr__(self) -> str:
        return f"<CompiledGraph {self.name} for {', '.join(ex.name for ex in self.executors)}>"

    def _tune(self) -> None:
        query = self.options.query
        given = given_schedules(query("schedules", "Kernels' schedules, by their keys."))
        searches = query("max_autotune", "Time each kernel's candidate schedules.")
        if not (given or searches):
            return
        self.tuning = []
        with showing_progress(f"compiling {self.name}"):
            scheduled = self.module(SCHEDULED, "candidates=true")
        kernels = kernels_of(scheduled, f"threads={self._threads} {self._gpu_settings}")
        if searches:
            budget = budget_of(query("autotune_seconds", "The budget for tuning one graph."))
            self.tuning = tune(self.name, kernels, budget, given)
        else:
            self.tuning = as_given(kernels, given)

    def module(self, stage: str | None = None, *more: str) -> _C.Module:
        stage = stage or stages()[-1]
        if stage not in stages():
            raise ValueError(f"unknown stage {stage!r}; the stages are {', '.join(stages())}")
        with self.options.active():
            module = _C.Module(self._source(stage), self.name)
            if stage != IMPORTED:
                module.run(self.pipeline(stage, *more))
        return module

    def _source(self, stage: str) -> str:
        """The text that `stage` is compiled from. An edit shows from the next stage on."""
        edited = [each for each in stages()[: stages().index(stage)] if each in self.edits]
        if edited:
            return self.edits[edited[-1]]
        return with_declarations(self._imported.text, self.executors)

    def pipeline(self, stage: str, *more: str) -> str:
        executors = ",".join(pipeline_names(self.executors)) or "torch"
        settings = f"executors={executors} threads={self._threads} until={stage}"
        freezes = get_compile_option("freeze", "Compute once what depends only on the weights.")
        if freezes and self.static_inputs and not self.is_backward:
            settings += f" frozen={','.join(map(str, self.static_inputs))}"
        if released := ",".join(str(each.position) for each in self.saved if not each.is_input):
            settings += f" released={released}"
        # A training step's losses have been through this before it was split.
        if chunks := 1 if self.trains else loss_chunks(self.options):
            settings += f" loss-chunks={chunks}"
        for option in filter(None, (schedules_option(tuned_schedules(self.tuning)), *more)):
            settings += f" {option}"
        return f"thunder-pipeline{{{settings} {self._gpu_settings}}}"

    def _input_observers(self, module: _C.Module) -> dict[str, Callable[..., list[Any]]]:
        """Has the program store each fusion's inputs, and gives the callbacks for that."""
        last_inputs = self.last_inputs

        def store(label: str, *inputs: Any) -> list[Any]:
            last_inputs[label] = inputs
            return []

        module.observe_launches()
        labels = (op.label for op in module.operations() if op.label)
        return {f"before {label}": functools.partial(store, label) for label in labels}


@contextlib.contextmanager
def record_graphs() -> Iterator[list[CompiledGraph]]:
    """Collects the graphs that any thread compiles meanwhile.

    A backward graph is usually compiled when it first runs.
    """
    key = object()
    _recordings[key] = []
    try:
        yield _recordings[key]
    finally:
        del _recordings[key]
