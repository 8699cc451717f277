"""The stages of compilation, and what a trace needs of the graph that it shows."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from thunder import _C
from thunder.backend.extend import Executor

IMPORTED = "import"
SCHEDULED = "schedule"


def stages() -> list[str]:
    """The stages of compilation, from the graph as it was captured to the graph as it runs."""
    return [IMPORTED, *_C.stages()]


@dataclass(frozen=True)
class Stage:
    """A graph that has been compiled up to some stage, and what its trace says besides."""

    module: _C.Module
    provenance: str
    vjps: tuple[str, ...]
    footer: str = ""

    def python(self, depth: int) -> str:
        return self.module.trace(self.provenance, depth, self.vjps) + self.footer

    def statements(self) -> list[dict[str, Any]]:
        return list(json.loads(self.module.trace(vjps=self.vjps, as_json=True)))


class StagedGraph(Protocol):
    """A `CompiledGraph`, which is built on traces because it shows them to transforms."""

    name: str
    is_backward: bool
    trains: bool
    # The positions of the saved tensors among forward's results or backward's inputs, in one order.
    saved_positions: Sequence[int]
    executors: tuple[Executor, ...]
    callbacks: dict[str, Callable[..., Any]]
    last_inputs: dict[str, tuple[Any, ...]]
    notes: dict[str, dict[object, str]]

    def stage(self, stage: str | None = None, *more: str) -> Stage: ...

    def compile_part(self, name: str, text: str, executors: Sequence[Executor]) -> _C.Program: ...
