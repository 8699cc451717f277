"""Shows Dynamo's graph to the user's transforms, before it is differentiated."""

from collections.abc import Iterator, Sequence

from torch.fx import GraphModule, Node

from thunder._torch.fx import attribute_at
from thunder.backend.capture.editing import captured_trace, write_back
from thunder.backend.capture.inputs import variable_names
from thunder.backend.extend import Executor
from thunder.backend.traces.check import TraceError, accept, has_changed
from thunder.backend.traces.prologue import Prologue
from thunder.backend.traces.trace import TraceCtx, differs
from thunder.backend.transform import Transform, overriding


def _bodies(module: GraphModule) -> Iterator[GraphModule]:
    """Those of checkpoints, branches and loops.

    An `autograd.Function` is left out, since its backward would no longer fit an edited forward.
    """
    for node in module.graph.find_nodes(op="get_attr"):
        body = attribute_at(module, node.target)
        if isinstance(body, GraphModule) and not any(map(_applies_a_function, node.users)):
            yield body
            yield from _bodies(body)


def _applies_a_function(node: Node) -> bool:
    return getattr(node.target, "__name__", "") == "autograd_function_apply"


def _check_the_rest(transform: Transform, traces: object, prologue: TraceCtx | None) -> object:
    """Gives the computation among the three traces."""
    if not isinstance(traces, list | tuple) or len(traces) != 3:
        raise TraceError(
            f"{transform!r} must return a prologue, a computation and an epilogue; "
            f"got {type(traces).__name__}"
        )
    returned, computation, epilogue = traces
    is_kept = returned is None or returned is prologue
    if not is_kept and isinstance(returned, TraceCtx) and prologue:
        is_kept = not differs(returned.bound_symbols, prologue.bound_symbols)
    if not is_kept or epilogue is not None:
        raise TraceError(
            f"{transform!r} changes the {'epilogue' if is_kept else 'prologue'}, whose work is "
            "Dynamo's. To change a module's parameters, do so in transform_module"
        )
    return computation


def apply_source_transforms(
    module: GraphModule, transforms: Sequence[Transform], executors: Sequence[Executor]
) -> None:
    """Changes `module` into what the transforms make of its trace and of those of its bodies."""
    if not (editors := overriding(transforms, "transform_traces_pre_prologue")):
        return
    for part in dict.fromkeys([module, *_bodies(module)]):
        names = variable_names(part)
        prologue = Prologue(part, names) if part is module else None
        captured = captured_trace(part, names)
        trace, latest = captured.editable(), None
        for transform in editors:
            before = [bsym.from_bsym() for bsym in trace.bound_symbols]
            traces = transform.transform_traces_pre_prologue(
                prologue, trace, None, executors_list=tuple(executors)
            )
            trace = accept(_check_the_rest(transform, traces, prologue), captured, transform)
            latest = transform if has_changed(trace, before) else latest
        if differs(trace.bound_symbols, captured.bound_symbols):
            write_back(part, captured, trace, latest, is_body=part is not module)
