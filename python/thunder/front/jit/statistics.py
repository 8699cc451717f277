"""What the calls of a compiled function have done."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import perf_counter_ns
from typing import Any

import torch
from torch.fx import Graph, GraphModule

from thunder._torch.guards import Guard
from thunder.backend.capture.inputs import variable_names
from thunder.backend.compile_options import CompileOptions
from thunder.backend.graphs import CompiledGraph, stages
from thunder.backend.restoring import StoredGraph
from thunder.backend.traces.prologue import Prologue
from thunder.backend.traces.trace import StageTrace, TraceCtx
from thunder.backend.uncompiled.calls import graphs_run
from thunder.front.entry_point import GraphCompiler
from thunder.front.jit.options import CompileData
from thunder.front.repro.record import GraphRecord
from thunder.front.repro.reporter import Reporter


@dataclass(frozen=True)
class StoredSubgraph:
    graph: StoredGraph
    prologue: Prologue
    record: GraphRecord
    queries: dict[str, list[str]]


class Subgraph:
    """A compiled graph of Dynamo's. Its traces are made when they are first read."""

    def __init__(
        self, module: GraphModule, inputs: Sequence[Any], data: CompileData, options: CompileOptions
    ) -> None:
        compiler = GraphCompiler(module, data.executors_list, options)
        with (
            options.ledger.timed("aot_autograd"),
            torch.set_grad_enabled(torch.is_grad_enabled() and not data.disable_torch_autograd),
        ):
            # Users read the backward traces before they call `backward`.
            self.call: Callable[..., Any] = compiler.compile(module, inputs, lazy_backward=False)
        self.prologue = Prologue(module, variable_names(module))
        self._adopt(compiler)

    def _adopt(self, compiler: GraphCompiler) -> None:
        self.record = compiler.reporter.record
        self.forward = compiler.forward
        self.traces = _traces_of(self.forward)
        self._compiler = compiler
        self._traces_by_graph = functools.cache(_traces_of)

    def stored(self, module: GraphModule) -> StoredSubgraph:
        """`module` is the graph that was compiled. It may raise `NotStorable`."""
        graph = StoredGraph.of(self._compiler, module)
        queries = self.forward.options.queries if self.forward else {}
        return StoredSubgraph(graph, self.prologue, self.record.for_another_process(), queries)

    @property
    def backward(self) -> CompiledGraph | None:
        """The one compiled last. A loss that leaves out some results gets a smaller one."""
        return self._compiler.backward

    @property
    def backward_traces(self) -> list[TraceCtx]:
        return self._traces_by_graph(self.backward)


class RestoredSubgraph(Subgraph):
    """One that another process has traced. `guards` are those of its frame."""

    def __init__(
        self,
        stored: StoredSubgraph,
        guards: list[Guard],
        data: CompileData,
        options: CompileOptions,
    ) -> None:
        for name, descriptions in stored.queries.items():
            for description in descriptions:
                options.query(name, description)
        compiler = GraphCompiler(GraphModule({}, Graph()), data.executors_list, options)
        compiler.reporter = Reporter(stored.record, (), data.executors_list, options)
        with options.active():
            self.call = functools.partial(self._first_call, stored.graph.compiled(compiler))
        self.prologue = stored.prologue
        self.prologue.show_guards(guards)
        self._adopt(compiler)

    def _first_call(self, call: Callable[..., Any], *args: Any) -> Any:
        self.call = call
        self.record.note_values(args)
        return call(*args)


def _traces_of(graph: CompiledGraph | None) -> list[TraceCtx]:
    return [StageTrace(graph, stage) for stage in stages()] if graph else []


class CallRecord:
    """One call: the graphs that ran, and the nanoseconds that its steps took."""

    def __init__(self) -> None:
        self.subgraphs: dict[Subgraph, None] = {}
        self.is_miss = False
        self.lookup = self.construction = self.prologue = self.computation = 0
        self._waiting_since = perf_counter_ns()

    def compile(self, build: Callable[[], Subgraph]) -> Subgraph:
        start = perf_counter_ns()
        self.lookup = self.lookup or start - self._waiting_since
        subgraph = build()
        self._waiting_since = perf_counter_ns()
        self.construction += self._waiting_since - start
        return subgraph

    def run(self, subgraph: Subgraph, args: Sequence[Any]) -> Any:
        start = perf_counter_ns()
        if not self.subgraphs:
            self.prologue = start - self._waiting_since
            self.lookup = self.lookup or self.prologue
        self.subgraphs[subgraph] = None
        graphs_run[0] += 1
        try:
            return subgraph.call(*args)
        finally:
            self.computation += perf_counter_ns() - start


class CompileStats:
    """Counts over all calls. What is named `last_` is about the latest one."""

    def __init__(self, options: CompileOptions) -> None:
        self.options = options
        self.calls = 0
        self.cache_misses = 0
        self.last_call = CallRecord()

    def start_call(self) -> CallRecord:
        self.calls += 1
        self.last_call = call = CallRecord()
        return call

    def count_miss(self, call: CallRecord) -> None:
        call.is_miss = True
        self.cache_misses += 1

    @property
    def cache_hits(self) -> int:
        return self.calls - self.cache_misses

    @property
    def seconds(self) -> dict[str, float]:
        """Those of each phase, summed over all compilations."""
        return dict(self.options.ledger.seconds)

    @property
    def uncached(self) -> list[str]:
        """What the next process has to do again, each with the reason."""
        return list(self.options.ledger.uncached)

    @property
    def last_traces(self) -> list[TraceCtx]:
        return [trace for subgraph in self.last_call.subgraphs for trace in subgraph.traces]

    @property
    def last_backward_traces(self) -> list[TraceCtx]:
        subgraphs = self.last_call.subgraphs
        return [trace for subgraph in subgraphs for trace in subgraph.backward_traces]

    @property
    def last_prologue_traces(self) -> list[TraceCtx]:
        return [subgraph.prologue for subgraph in self.last_call.subgraphs]

    @property
    def last_compile_reasons(self) -> dict[str, list[str]]:
        """The options that the latest compilation asked for, each with what it was wanted for."""
        return self.options.queries

    @property
    def auto_registered_torch_operators(self) -> set[str]:
        graphs = (subgraph.forward for subgraph in self.last_call.subgraphs)
        return {name for graph in graphs if graph for name in graph.auto_registered_names()}

    def last_cache_lookup_time(self) -> int:
        """Until a graph is found, or on a miss until Dynamo has captured one."""
        return self.last_call.lookup

    def last_trace_construction_time(self) -> int:
        return self.last_call.construction

    def last_prologue_execution_time(self) -> int:
        """Until the first graph starts, from the start of the call or the end of compilation."""
        return self.last_call.prologue

    def last_computation_execution_time(self) -> int:
        return self.last_call.computation
