"""From one graph of Dynamo's, through AOTAutograd, to the programs that run it."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Generic, Protocol, TypeVar

import torch
from torch.fx import GraphModule

from thunder import _C
from thunder._torch.aot import (
    aot_autograd,
    aot_config,
    donate_no_buffers,
    drop_unsafe_replays,
    exact_views_for_custom_ops,
    linalg_errors_kept,
    min_cut_rematerialization_partition,
    sizes_from_data,
    traced_metadata,
    views_of_inputs,
)
from thunder._torch.aot_wrappers import (
    PlainConvention,
    inference_call,
    plain_convention,
    training_call,
)
from thunder._torch.descriptors import TangentAOTInput
from thunder._torch.dynamo import TracingContext
from thunder.backend.blocks.calls import Blocks, JointUntraceable, join_blocks
from thunder.backend.cache.guards import guard_settings
from thunder.backend.cache.tracing import GraphCode, Traced, cacheable, tracing_cache
from thunder.backend.capture import (
    direct,
    double_backward,
    mutation,
    streams,
    training,
    uninitialized,
    varying,  # noqa: F401  (it must be in place before Dynamo traces a frame for us)
)
from thunder.backend.capture.attention import attention_priority, guard_sizes_of_attention
from thunder.backend.capture.input_views import view_inputs_themselves
from thunder.backend.capture.inputs import InputNames
from thunder.backend.capture.layouts import eager_layouts
from thunder.backend.capture.node import Node, extended_nodes
from thunder.backend.capture.overlap import guard_storage_sharing
from thunder.backend.capture.pruning import inputs_read, pruned
from thunder.backend.capture.results import saving_copies_of_results
from thunder.backend.capture.seeds import BackwardPrograms
from thunder.backend.capture.transforming import apply_source_transforms
from thunder.backend.compile_options import (
    CompileOptions,
    loss_chunks,
    memory_budget,
    reuses_blocks,
)
from thunder.backend.extend import Executor
from thunder.backend.graphs import CompiledGraph
from thunder.backend.progress import showing_progress
from thunder.backend.uncompiled.subgraphs import warn_of_python_subgraphs
from thunder.importer import import_graph
from thunder.importer.saved import saved_positions, saved_tensors_of

_AOT_SETTINGS: dict[str, object] = {
    # Eager's backward runs outside autocast, so an f32 island in forward gets f32 gradients.
    "backward_pass_autocast": "off",
    # Backward is imported at once, so that both graphs can be cached together.
    "force_non_lazy_backward_lowering": True,
    # Otherwise a checkpointed region on a GPU draws from new generators, and so not as in eager.
    "graphsafe_rng_functionalization": False,
}
_NAMES = {False: "computation", True: "backward_fn"}


class Reporter(Protocol):
    """Hears of one graph's failures. The layer above says what becomes of them."""

    def compiling(self) -> AbstractContextManager[None]:
        """Surrounds all the work on the graph."""

    def compile(self, graph: CompiledGraph) -> _C.Program:
        """Compiles forward or backward, and watches the program as it runs."""


_ReporterT = TypeVar("_ReporterT", bound=Reporter)


class GraphCompiler(Generic[_ReporterT]):
    """Compiles one graph of Dynamo's, as the forward and backward that AOTAutograd derives."""

    def __init__(
        self,
        dynamo_graph: GraphModule,
        executors: Sequence[Executor],
        options: CompileOptions,
        new_reporter: Callable[
            [GraphModule, Sequence[Any], Sequence[Executor], CompileOptions], _ReporterT
        ],
    ) -> None:
        self.forward: CompiledGraph | None = None
        self.backward: CompiledGraph | None = None
        # What a warm start needs of the tracing.
        self.traced_forward: Traced | None = None
        self.cache_entry: Callable[[], Any] | None = None
        self._names = InputNames(dynamo_graph)
        self._executors = executors
        self._options = options
        self._new_reporter = new_reporter
        self._codes: list[GraphCode] = []
        # The placeholders of parameters and buffers, which backward knows by the same names.
        self._static_names: set[str] = set()

    def compile(
        self, module: GraphModule, inputs: Sequence[Any], *, lazy_backward: bool
    ) -> Callable[..., Any]:
        """With `lazy_backward`, a backward graph may wait to be compiled until it first runs."""
        self.reporter = self._new_reporter(module, inputs, self._executors, self._options)
        with self.reporter.compiling(), self._options.active():
            apply_source_transforms(module, self._options.transforms, self._executors)
        return self._compile_transformed(module, inputs, lazy_backward=lazy_backward)

    def _compile_transformed(
        self, module: GraphModule, inputs: Sequence[Any], *, lazy_backward: bool
    ) -> Callable[..., Any]:
        guard_settings(module)
        if streams.are_used(module):
            return streams.honoured(module, self._compile_part)
        warn_of_python_subgraphs(module)
        guard_sizes_of_attention(module)
        trains_fused = (
            any(executor.name in ("cpu", "nvvm") for executor in self._executors)
            and torch.is_grad_enabled()
            and any(isinstance(value, torch.Tensor) and value.requires_grad for value in inputs)
        )
        is_twice_differentiable = self._options.query("double_backward", "Differentiate gradients.")
        if (budget := memory_budget(self._options)) is not None and not trains_fused:
            aot_settings = _AOT_SETTINGS | {"activation_memory_budget": float(budget)}
        else:
            aot_settings = _AOT_SETTINGS
        lazy_backward &= not aot_config.force_non_lazy_backward_lowering
        priority = attention_priority(module, [executor.name for executor in self._executors])
        views = exact_views_for_custom_ops()
        with self.reporter.compiling(), self._options.active():
            with (
                aot_config.patch(aot_settings),
                priority,
                views,
                sizes_from_data(),
                linalg_errors_kept(),
                showing_progress("tracing a graph"),
            ):
                for executor in self._executors:
                    executor.pin(module)
                settings = f"{trains_fused and self._settings_of_split()} {self._names}"
                with (
                    tracing_cache(module, inputs, settings) as found,
                    eager_layouts(module),
                    extended_nodes(lambda: bool(self._convention(found, inputs))) as nodes,
                ):
                    compiled = self._trace(module, inputs, trains_fused=trains_fused)
            convention = self._convention(found, inputs)
            codes = {code.traced.is_backward: code for code in (*found, *self._codes)}
            self._codes.clear()
            forward, backward = codes.get(False), codes.get(True)
            self.build_all(codes.values(), lazy_backward=lazy_backward)
        self.cache_entry = getattr(compiled, "serialize", None)
        if mutates := any(code.traced.mutates_inputs for code in codes.values()):
            guard_storage_sharing(module)
        run = convention and forward and direct_call(convention, forward, nodes, compiled)
        entry = direct.entry_point(module, run or compiled, convention if run else None)
        if is_twice_differentiable and backward:
            entry = double_backward.differentiable(module, entry, mutates, self._compile_other)
        # `aot_compile` asks for it.
        entry.serialize = self.cache_entry  # type: ignore[attr-defined]
        return entry

    def build_all(self, codes: Iterable[GraphCode], *, lazy_backward: bool = False) -> None:
        """Gives a traced forward graph, and its backward graph if any, their programs."""
        for code in sorted(codes, key=lambda code: code.traced.is_backward):
            if not code.traced.is_backward:
                self.traced_forward = code.traced
                code.run = self._build(code.traced)
                continue
            code.run = programs = self._backward_programs(code.traced)
            if not lazy_backward:
                programs.program()

    def _settings_of_split(self) -> object:
        executors = [(each.name, each.declaration()) for each in self._executors]
        return executors, memory_budget(self._options), loss_chunks(self._options)

    def _for_derived(
        self, module: GraphModule, inputs: Sequence[Any]
    ) -> "GraphCompiler[_ReporterT]":
        """For a graph that is made from this one, which the transforms have seen already."""
        compiler = GraphCompiler(module, self._executors, self._options, self._new_reporter)
        compiler.reporter = self._new_reporter(module, inputs, self._executors, self._options)
        return compiler

    def _compile_other(self, module: GraphModule, inputs: Sequence[Any]) -> Callable[..., Any]:
        compiler = self._for_derived(module, inputs)
        return compiler._compile_transformed(module, inputs, lazy_backward=True)

    def _convention(
        self, found: Sequence[GraphCode], inputs: Sequence[Any]
    ) -> PlainConvention | None:
        """None if the graph needs AOTAutograd's wrappers."""
        forwards = [code.traced for code in (*found, *self._codes) if not code.traced.is_backward]
        context = TracingContext.try_get()
        if (
            not forwards
            or any(isinstance(value, list | tuple | dict) for value in inputs)
            # DDP's splitting calls each part once with fake tensors.
            or (context and context.fakify_first_call)
        ):
            return None
        return forwards[-1].convention

    def _compile_part(self, part: GraphModule, inputs: Sequence[Any]) -> Callable[..., Any]:
        compiler = self._for_derived(part, inputs)
        compiled = compiler._compile_transformed(part, inputs, lazy_backward=False)
        self.forward, self.backward = compiler.forward, compiler.backward
        return compiled

    def _trace(
        self, module: GraphModule, inputs: Sequence[Any], *, trains_fused: bool
    ) -> Callable[..., Any]:
        import_forward = functools.partial(self._import_forward, input_count=len(inputs))
        partition: mutation.Partition = min_cut_rematerialization_partition
        if trains_fused:
            partition = functools.partial(training.partition_for_fusion, executors=self._executors)
        split = mutation.saving_inputs_before_writes(saving_copies_of_results(partition))

        def join_and_split(joint: GraphModule, *args: Any, **kwargs: Any) -> Any:
            join_blocks(joint)
            return split(joint, *args, **kwargs)

        trace: Callable[..., Callable[..., Any]] = aot_autograd(
            fw_compiler=cacheable(functools.partial(import_forward, trains=True)),
            inference_compiler=cacheable(functools.partial(import_forward, trains=False)),
            bw_compiler=cacheable(self._import_backward),
            decompositions=uninitialized.decompositions(),
            partition_fn=join_and_split,
            keep_inference_input_mutations=True,
        )
        if reuses_blocks(self._options):
            with contextlib.suppress(JointUntraceable), Blocks(module).traced_once():
                return trace(module, inputs)
        return trace(module, inputs)

    def _import_forward(
        self, module: GraphModule, _inputs: Sequence[Any], *, input_count: int, trains: bool
    ) -> GraphCode:
        join_blocks(module)
        mutates, convention = False, None
        if metadata := traced_metadata():
            mutates = any(info.mutates_data for info in metadata.input_info)
            convention = plain_convention(module, metadata, input_count, trains=trains)
            # We overwrite only what nobody else holds.
            donate_no_buffers(metadata)
            drop_unsafe_replays(metadata)
            if aliases := views_of_inputs(metadata):
                view_inputs_themselves(module, aliases)
            static = set(metadata.static_input_indices)
            inputs = enumerate(module.graph.find_nodes(op="placeholder"))
            self._static_names = {node.name for index, node in inputs if index in static}
        return self._import(
            module, is_backward=False, mutates=mutates, convention=convention, trains=trains
        )

    def _import_backward(self, module: GraphModule, _inputs: Sequence[Any]) -> GraphCode:
        with self.reporter.compiling():
            return self._import(module, is_backward=True, mutates=False)

    def _import(
        self,
        module: GraphModule,
        *,
        is_backward: bool,
        mutates: bool,
        convention: PlainConvention | None = None,
        trains: bool = True,
    ) -> GraphCode:
        with self._options.ledger.timed("import"):
            imported = import_graph(module, _NAMES[is_backward], self._names.of(module))
        inputs = list(enumerate(module.graph.find_nodes(op="placeholder")))
        static = tuple(at for at, node in inputs if node.name in self._static_names)
        seeds = tuple(at for at, node in inputs if type(node.meta.get("desc")) is TangentAOTInput)
        saved = saved_tensors_of(module) if is_backward else ()
        handed_over = saved_positions(module, is_backward=is_backward) if trains else ()
        facts = static, mutates, convention, seeds, saved, trains, handed_over
        code = GraphCode(Traced(imported, is_backward, *facts))
        if is_backward:
            # If importing fails now, AOTAutograd asks again when backward runs.
            code.run = self._backward_programs(code.traced)
        self._codes.append(code)
        return code

    def _build(self, traced: Traced) -> _C.Program:
        forward = self.forward if traced.is_backward else None
        name = _NAMES[traced.is_backward]
        graph = CompiledGraph(name, traced.imported, self._executors, self._options, forward)
        graph.static_inputs, graph.saved = traced.static_inputs, traced.saved
        graph.trains, graph.saved_positions = traced.trains, traced.saved_positions
        if traced.is_backward:
            self.backward = graph
        else:
            self.forward = graph
        with self._options.ledger.timed("codegen"):
            return self.reporter.compile(graph)

    def _backward_programs(self, traced: Traced) -> BackwardPrograms:
        def build(absent: Sequence[int]) -> _C.Program:
            with self.reporter.compiling():
                imported = pruned(traced.imported, traced.seeds, absent)
                return self._build(dataclasses.replace(traced, imported=imported))

        read = functools.partial(inputs_read, traced.imported, traced.seeds)
        return BackwardPrograms(traced.seeds, build, read)


def direct_call(
    convention: PlainConvention,
    forward: GraphCode,
    nodes: Sequence[Node],
    wrapped: Callable[..., Any],
) -> Callable[..., Any] | None:
    if not convention.trains:
        return inference_call(forward)
    plain = (node for node in nodes if node.is_plain)
    return next((training_call(it.function, it.detached, wrapped) for it in plain), None)
