"""Stores the frames of a compiled function, and finds them again in place of Dynamo's tracing."""

import logging
import os
import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from torch.fx import GraphModule

from thunder._torch import conversions
from thunder._torch.autograd import dual_level
from thunder._torch.conversions import Conversion
from thunder._torch.guards import Guard, check_guard, owner_guard
from thunder._torch.modules import global_hook_ids
from thunder._torch.stored_guards import NotStorable
from thunder.backend.cache.frames import found_frame, frame_key, store_frame
from thunder.backend.cache.pickling import pickled
from thunder.backend.cache.store import Store, current_store
from thunder.backend.cache.tracing import why_not_cached
from thunder.backend.capture.lifetime import owner_of
from thunder.backend.compile_options import CompileOptions
from thunder.backend.extend import Executor, get_default_executors
from thunder.backend.transform import overriding
from thunder.front.jit.options import CompileData
from thunder.front.jit.statistics import StoredSubgraph, Subgraph
from thunder.front.repro.reporter import needs_inputs

# It is given the frame's graph and guards.
Restore = Callable[[StoredSubgraph, list[Guard]], Callable[..., Any]]


def _has_no_tangents(_locals: object) -> bool:
    return dual_level() < 0


def _described_option(name: str, value: object) -> str:
    if isinstance(value, dict):
        return repr([(key, _described_option(name, each)) for key, each in value.items()])
    if isinstance(value, int | float | str | os.PathLike | None):
        return repr(value)
    raise NotStorable(f"the option {name!r} is a {type(value).__name__}")


def _described_settings(data: CompileData, options: CompileOptions) -> str:
    """Other transforms than these run again on the stored graph."""
    if editors := overriding(options.transforms, "transform_traces_pre_prologue"):
        raise NotStorable(f"{type(editors[0]).__name__} edits its graph")
    for executor in data.executors_list:
        if type(executor).pin is not Executor.pin:
            raise NotStorable(f"the executor {executor.name} takes calls from its graph")
    if options.values.get("double_backward"):
        raise NotStorable("double_backward traces its graph again")
    if global_hook_ids():
        raise NotStorable("all modules have a hook")
    if needs_inputs(options):
        raise NotStorable("its reproducers are saved as it compiles")
    executors = [(each.name, each.declaration()) for each in data.executors_list]
    values = sorted((name, _described_option(name, x)) for name, x in options.values.items())
    defaults = [each.name for each in get_default_executors()]
    return repr((executors, defaults, values, data.cache_option, data.disable_torch_autograd))


@dataclass
class _Tracing:
    """A frame that is stored once its guards are built."""

    store: Store
    key: str
    # Or why it cannot be stored.
    graph: tuple[Subgraph, GraphModule] | str | None = None


def _stored(graph: tuple[Subgraph, GraphModule] | str) -> bytes:
    if isinstance(graph, str):
        raise NotStorable(graph)
    subgraph, module = graph
    return pickled(subgraph.stored(module))


class WarmStarts:
    """Those of one compiled function. Dynamo's lock lets one frame in at a time."""

    def __init__(self, data: CompileData, options: CompileOptions, restore: Restore) -> None:
        self._data, self._options, self._restore = data, options, restore
        self._tracing: _Tracing | None = None

    def forget_graph(self) -> None:
        """Dynamo may start a frame again, and arrive at a graph that computes nothing."""
        if self._tracing:
            self._tracing.graph = None

    def compiled(
        self, module: GraphModule, inputs: Sequence[Any], build: Callable[[], Subgraph]
    ) -> Subgraph:
        """Notes the graph of the frame that is traced."""
        tracing = self._tracing
        reason = tracing and why_not_cached(module, inputs)
        subgraph = build()
        if tracing:
            tracing.graph = "its graph is not cached" if reason else (subgraph, module)
        return subgraph

    def convert(self, owner: Callable[[], object], frame: Conversion, trace: Any) -> Any:
        ledger, tracing = self._options.ledger, None
        with ledger.timed("cache"), conversions.without_full_collections():
            if (store := current_store()) and (key := self._key(frame)):
                more = [
                    owner_guard(owner, "the compiled function"),
                    check_guard(_has_no_tangents, "no dual level is open"),
                ]
                if found := found_frame(store, key, frame, more):
                    entry, manager, guards = found
                    frame.explain()
                    graph = self._restore(pickle.loads(entry.graph), guards)
                    return entry.frame.installed(frame, manager, graph)
                tracing = _Tracing(store, key)
        outer, self._tracing = self._tracing, tracing
        try:
            with ledger.timed("dynamo"):
                return trace()
        finally:
            self._tracing = outer

    def guard(self, frame: Conversion, traced: Any, build: Callable[[], Any]) -> Any:
        with self._options.ledger.timed("guards"):
            guards = build()
        # A frame without a graph is quick to trace.
        if (tracing := self._tracing) and tracing.graph:
            with self._options.ledger.timed("cache"):
                try:
                    store_frame(tracing.store, tracing.key, frame, traced, _stored(tracing.graph))
                except Exception as error:
                    self._note(frame, error)
        return guards

    def _key(self, frame: Conversion) -> str | None:
        if not conversions.CAN_STORE_FRAMES:
            reason = "Dynamo traces at each start, because only PyTorch 2.16 can skip it"
            self._options.ledger.note_uncached(reason, logging.INFO)
            return None
        try:
            settings = _described_settings(self._data, self._options)
            return frame_key(frame, settings, has_sizes=not self._data.is_dynamic)
        except Exception as error:
            self._note(frame, error)
            return None

    def _note(self, frame: Conversion, error: Exception) -> None:
        """Describing the user's objects may fail in any way, which must only cost time."""
        cause = error if isinstance(error, NotStorable) else f"storing it raised {error!r}"
        reason = f"Dynamo traces {frame.code.co_qualname} at each start, because {cause}"
        self._options.ledger.note_uncached(reason)


@dataclass(frozen=True)
class _Listener:
    starts: WarmStarts
    owner: Callable[[], object]

    def convert(self, conversion: Conversion, trace: Callable[[], Any]) -> Any:
        return self.starts.convert(self.owner, conversion, trace)

    def guard(self, conversion: Conversion, traced: Any, build: Callable[[], Any]) -> Any:
        return self.starts.guard(conversion, traced, build)


def _listener_of(backend: object) -> _Listener | None:
    owner = owner_of(backend)
    cache = owner and getattr(owner().backend, "__self__", None)
    starts = getattr(cache, "warm_starts", None)
    return _Listener(starts, owner) if owner and isinstance(starts, WarmStarts) else None


conversions.listen(_listener_of)
