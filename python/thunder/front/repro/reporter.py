"""Saves a graph unasked: when Thunder fails on it, or as it compiles if the user wants them all."""

import contextlib
import functools
import inspect
import itertools
import os
import tempfile
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.fx import GraphModule

from thunder import _C
from thunder._torch.aot_wrappers import WRAPPERS_MODULE
from thunder._torch.dynamo import SIGNALS
from thunder.backend.compile_options import CompileOptions, check_choice
from thunder.backend.extend import Executor
from thunder.backend.graphs import CompiledGraph
from thunder.front.repro.files import Folder
from thunder.front.repro.record import GraphRecord, settings_of

_OPTIONS = {
    "repro_dir": "The folder for the reproducers that are saved unasked, or False for none.",
    "repro_inputs": "Keep a copy of each graph's first inputs, for its reproducer.",
    "repro_save": "Save a reproducer or a benchmark of every graph as it compiles.",
}
_WORDS = {"0": False, "off": False, "false": False, "1": True, "on": True, "true": True}

_WRAPPERS = (WRAPPERS_MODULE, "thunder.backend.capture.direct")
# Programs that probe for a batch size act on the last two.
_NOT_FAILURES = (*SIGNALS, MemoryError, torch.OutOfMemoryError)
# What a program calls in Python that eager would not.
_EXTENSIONS = (
    "thunder.backend.extend.",
    "thunder.backend.executors.",
    "thunder.front.transforms.",
    "thunder.tools.dev_utils.",
)

_graph_numbers = itertools.count()


def _setting(options: CompileOptions, name: str) -> Any:
    """The compile option, or else the variable of the environment."""
    if name in options.values and (value := options.query(name, _OPTIONS[name])) is not None:
        return value
    text = os.environ.get(f"THUNDER_{name.upper()}", "")
    return _WORDS.get(text.lower(), text or None)


def needs_inputs(options: CompileOptions) -> bool:
    """Whether a graph's inputs are read as it compiles."""
    return bool(_setting(options, "repro_save") or _setting(options, "repro_inputs"))


@functools.cache
def _default_folder() -> str:
    return tempfile.mkdtemp(prefix="thunder_repro_")


def _modules_in(error: BaseException) -> list[str]:
    frames = traceback.walk_tb(error.__traceback__)
    return [str(frame.f_globals.get("__name__")) for frame, _ in frames]


def _arguments_of_running_graph() -> Sequence[Any] | None:
    """A program frees its inputs as it goes, but the outermost wrapper still has them."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_globals.get("__name__") in _WRAPPERS and "runtime_args" in frame.f_locals:
            return tuple(frame.f_locals["runtime_args"])
    return None


def _append(error: BaseException, text: str) -> None:
    """To the message where that is plain text, because Dynamo's wrapping drops notes."""
    if error.args == (str(error),) and not isinstance(error, IndexError):
        error.args = (f"{error}\n{text}",)
    else:
        error.add_note(text)


class Reporter:
    """Watches one graph of Dynamo's, at no cost to a call that succeeds."""

    def __init__(
        self,
        module: GraphModule | GraphRecord,
        inputs: Sequence[Any],
        executors: Sequence[Executor],
        options: CompileOptions,
    ) -> None:
        self._folder: Folder | bool | None = _setting(options, "repro_dir")
        if not isinstance(self._folder, str | os.PathLike | bool | None):
            raise ValueError(f"repro_dir must be a path or False; got {self._folder!r}")
        self._keeps_inputs = _setting(options, "repro_inputs") or False
        check_choice("repro_inputs", self._keeps_inputs, (True, False))
        kind = _setting(options, "repro_save") or False
        check_choice("repro_save", kind, ("repro", "benchmark", True, False))

        settings = settings_of(executors, options)
        if isinstance(module, GraphRecord):
            self.record = module.with_settings(settings)
        else:
            self.record = GraphRecord(module, inputs, settings, keep_inputs=self._keeps_inputs)
        self._name = f"graph{next(_graph_numbers)}"
        self._compiling: CompiledGraph | None = None
        # By the kind of error, so that a program that goes on calling fills no disk.
        self._reports: dict[type, str] = {}
        if kind and self._folder is not False:
            self._save_unfailed(as_benchmark=kind == "benchmark")

    @contextlib.contextmanager
    def compiling(self) -> Iterator[None]:
        """An error of PyTorch's own tracing, which may be the user's, passes as it is."""
        try:
            yield
        except Exception as error:
            ours = {name for name in _modules_in(error) if name.startswith("thunder.")}
            if not ours.issubset({__name__, "thunder.backend.compiler"}):
                self._report(error, "compiled", self._compiling)
            raise

    def compile(self, graph: CompiledGraph) -> _C.Program:
        self._compiling = graph
        try:
            program = graph.compile()
        finally:
            # On another machine, a script that tuned again might not meet the kernel that failed.
            if chosen := {each.key: each.schedule for each in graph.tuning if each.key}:
                settings = self.record.settings
                settings["schedules"] = {**(settings.get("schedules") or {}), **chosen}
        self._compiling = None
        program._on_error = functools.partial(self._report_run, graph)
        return program

    def _report_run(self, graph: CompiledGraph, error: BaseException, is_internal: bool) -> None:
        """What an operator or a kernel's own check raises, eager raises too."""
        if is_internal or any(name.startswith(_EXTENSIONS) for name in _modules_in(error)):
            values = None if graph.is_backward else _arguments_of_running_graph()
            self._report(error, "ran", graph, values)

    def _report(
        self,
        error: BaseException,
        when: str,
        graph: CompiledGraph | None,
        values: Sequence[Any] | None = None,
    ) -> None:
        is_failure = isinstance(error, Exception) and not isinstance(error, _NOT_FAILURES)
        if not is_failure or self._folder is False or hasattr(error, "_thunder_reported"):
            return
        if type(error) not in self._reports:
            try:
                paths = self._save_failure(error, when, graph, values)
                text = f"Thunder saved a reproducer: {paths[0]}"
                if paths[-1].suffix == ".mlir":
                    text += f"\nand the IR, for thunder-opt --run-reproducer: {paths[-1]}"
            except Exception as second:
                text = f"Thunder could not save a reproducer: {second}"
            self._reports[type(error)] = text
        vars(error)["_thunder_reported"] = True
        _append(error, self._reports[type(error)])

    def _save_failure(
        self,
        error: BaseException,
        when: str,
        graph: CompiledGraph | None,
        values: Sequence[Any] | None,
    ) -> list[Path]:
        from thunder.front.repro.script import Reproducer

        record = self.record.with_settings(self.record.settings)
        if values is not None:
            # After a fault, a GPU can no longer be read.
            with contextlib.suppress(RuntimeError, ValueError):
                record.note_values(values)
        beside = {}
        # An executor that cannot describe itself leaves no IR.
        with contextlib.suppress(Exception):
            beside = {".mlir": graph.reproducer()} if graph else {}
        subject = "Its backward" if graph and graph.is_backward else "It"
        notes = f"{subject} failed as it {when}:\n{type(error).__name__}: {error}"
        script = Reproducer(record, self._name, notes, serialize_inputs=self._keeps_inputs)
        return script.save(self._chosen(), f"{self._name}_failure", replace=False, beside=beside)

    def _save_unfailed(self, *, as_benchmark: bool) -> None:
        from thunder.front.repro.script import save_graph

        save_graph(
            self.record,
            self._chosen(Path("thunder_repros")),
            self._name,
            as_benchmark=as_benchmark,
            serialize_inputs=self._keeps_inputs,
            replace=False,
        )

    def _chosen(self, default: Path | None = None) -> Folder:
        if isinstance(self._folder, str | os.PathLike):
            return self._folder
        return default or _default_folder()
