"""Shows a graph's traces to the user's fusion executors and transforms as it compiles."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Protocol

from thunder import _C
from thunder.backend.compile_options import CompileOptions
from thunder.backend.extend import FusionExecutor
from thunder.backend.traces.check import accept, describe, has_changed, ill_formed
from thunder.backend.traces.lowering import lowered
from thunder.backend.traces.stage import IMPORTED, SCHEDULED, StagedGraph, stages
from thunder.backend.traces.trace import StageTrace, TraceCtx
from thunder.backend.transform import overriding

# Who edits a trace, and how.
_Editor = tuple[object, Callable[[TraceCtx], object]]


class _TransformedGraph(StagedGraph, Protocol):
    options: CompileOptions
    # The MLIR from which the stages after an edit are compiled, by the stage that was edited.
    edits: dict[str, str]
    # The saved tensors whose types an edit has changed.
    retyped: Mapping[int, Any]

    @property
    def forward(self) -> "_TransformedGraph | None": ...

    def mlir(self, stage: str | None = None, *, locations: bool = False) -> str: ...


def _edit(
    graph: _TransformedGraph, view: StageTrace, stage: str, editors: Sequence[_Editor]
) -> None:
    """The lines of `view` are the ops of `stage`."""
    trace, latest = view.editable(), None
    for author, edit in editors:
        before = [bsym.from_bsym() for bsym in trace.bound_symbols] if latest else None
        trace = accept(edit(trace), view, author)
        if has_changed(trace, before) if before else trace.is_edited:
            latest = author
    if not trace.is_edited:
        return
    made = lowered(trace, view, graph.mlir(stage, locations=True), latest)
    try:
        module = _C.Module(made.text, graph.name)
        module.run("thunder-apply-edit")
    except _C.CompileError as error:
        raise ill_formed(str(error), latest) from None
    graph.edits[stage] = module.mlir(True)
    graph.callbacks |= made.callbacks
    graph.retyped = {**graph.retyped, **made.retyped}


def apply_fusion_executors(graph: _TransformedGraph) -> None:
    fusers = [each for each in graph.executors if isinstance(each, FusionExecutor)]
    if fusers:
        editors = [(fuser, fuser.fusion_pass) for fuser in fusers]
        _edit(graph, StageTrace(graph, IMPORTED), IMPORTED, editors)


def apply_transforms(graph: _TransformedGraph) -> dict[str, Any]:
    """Lets its transforms edit the graph, and gives what they ask of the runtime."""
    editors: list[_Editor] = [
        (each, partial(each.transform_trace_post_optimization, executors_list=graph.executors))
        for each in overriding(graph.options.transforms, "transform_trace_post_optimization")
    ]
    if editors:
        # A GPU's launches are bundled after they are scheduled, and only then.
        _edit(graph, StageTrace(graph, stages()[-1], "bundle=false"), SCHEDULED, editors)
        _check_saved(graph, [author for author, _ in editors])
    options: dict[str, Any] = {}
    for transform in graph.options.transforms:
        for name, value in transform.runtime_options(graph).items():
            options[name] = options.get(name, []) + value if isinstance(value, list) else value
    return options


def _check_saved(backward: _TransformedGraph, authors: list[object]) -> None:
    """The two graphs have symbols of their own, so the runtime compares symbolic sizes."""
    if not (forward := backward.forward):
        return

    def facts(proxy: Any) -> object:
        sizes = [size if isinstance(size, int) else None for size in proxy.shape] if proxy else None
        return proxy and (proxy.dtype, proxy.device, sizes)

    for number in sorted({*forward.retyped, *backward.retyped}):
        given, taken = forward.retyped.get(number), backward.retyped.get(number)
        if facts(given) != facts(taken):
            was, becomes = (describe(x) if x else "it was compiled" for x in (given, taken))
            problem = (
                f"forward saves its tensor {number} as {was}, and backward takes it as {becomes}"
            )
            raise ill_formed(problem, authors[0] if len(authors) == 1 else authors)
