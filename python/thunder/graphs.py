"""Compiled graphs, and the ways to look at them."""

import contextlib
import os
import sys
import time
from collections.abc import Iterator, Sequence

import torch

from thunder import _C, gpu
from thunder.core.compile_data import CompileOptions
from thunder.importer import ImportedGraph

_IMPORTED = "import"
_PRINT_VARIABLE = "THUNDER_PRINT_TRACES"

# Not per thread, because backward may be compiled on one of autograd's.
_recordings: dict[object, list["CompiledGraph"]] = {}


def stages() -> list[str]:
    """The stages of compilation, from the graph as it was captured to the graph as it runs."""
    return [_IMPORTED, *_C.stages()]


class CompiledGraph:
    """One forward or backward graph.

    Only the imported text is kept: a stage, by default the last, is compiled again when asked for.
    """

    def __init__(
        self,
        name: str,
        imported: ImportedGraph,
        executors: Sequence[str],
        options: CompileOptions | None = None,
    ) -> None:
        self.name = name
        self.executors, self._gpu_settings = gpu.configure(imported.text, executors)
        self.options = options or CompileOptions()
        self._imported = imported
        self._threads = torch.get_num_threads()

    def compile(self) -> _C.Program:
        if (stage := os.environ.get(_PRINT_VARIABLE, "")) not in ("", "0"):
            print(self.trace(None if stage == "1" else stage), file=sys.stderr)
        with self.options.active():
            module = self._module()
            callbacks = self._imported.callbacks
        program = _C.load(module.program(), callbacks, self._imported.literal_outputs)
        # On the instance, because AOTAutograd's wrappers copy only `__dict__`.
        program._boxed_call = True
        for recording in list(_recordings.values()):
            recording.append(self)
        return program

    def trace(self, stage: str | None = None, *, depth: int = -1) -> str:
        """The stage as Python. `depth=1` leaves out what operations and regions consist of."""
        stage = stage or stages()[-1]
        start = time.perf_counter()
        module = self._module(stage)
        took = f"{stage} (took {1000 * (time.perf_counter() - start):.0f} milliseconds)"
        return module.trace("" if stage == _IMPORTED else took, depth)

    def mlir(self, stage: str | None = None, *, locations: bool = False) -> str:
        """The stage as text that `thunder-opt` reads."""
        return self._module(stage).mlir(locations)

    def operations(self, stage: str | None = None) -> list[_C.Operation]:
        """Every op of the stage, those in regions included, with its executor and source line."""
        return self._module(stage).operations()

    def __repr__(self) -> str:
        return f"<CompiledGraph {self.name} for {', '.join(self.executors) or 'torch'}>"

    def _module(self, stage: str | None = None) -> _C.Module:
        stage = stage or stages()[-1]
        if stage not in stages():
            raise ValueError(f"unknown stage {stage!r}; the stages are {', '.join(stages())}")
        module = _C.Module(self._imported.text, self.name)
        if stage != _IMPORTED:
            executors = ",".join(self.executors) or "torch"
            settings = f"executors={executors} threads={self._threads} until={stage}"
            with self.options.active():
                module.run(f"thunder-pipeline{{{settings} {self._gpu_settings}}}")
        return module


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
