"""The tensors that a training step's forward hands to its backward, as `thunder.core.vjp_utils`."""

from collections.abc import Sequence
from typing import Any

from thunder.backend.language.proxies import leaves_of
from thunder.backend.traces.trace import TraceCtx, TraceTag


def _handed_over(trace: TraceCtx) -> tuple[list[Any], Sequence[int]]:
    if trace.graph is None:
        raise ValueError(
            "nothing is saved before differentiation; use transform_trace_post_optimization"
        )
    is_backward = TraceTag.BACKWARD in trace.tags
    values = list(trace.args) if is_backward else leaves_of(trace.bound_symbols[-1].args)
    return values, trace.graph.saved_positions


def get_saved_for_backward_tensors(trace: TraceCtx) -> tuple[Any, ...]:
    """Among a forward's results or a backward's inputs. Both have them in the same order."""
    values, positions = _handed_over(trace)
    return tuple(values[at] for at in positions)


def set_saved_for_backward_tensors(trace: TraceCtx, saved: Sequence[Any]) -> None:
    """Has a forward return these in their place, or a backward take them."""
    values, positions = _handed_over(trace)
    if len(saved) != len(positions):
        raise ValueError(f"the step saves {len(positions)} tensors; got {len(saved)}")
    for at, proxy in zip(positions, saved, strict=True):
        values[at] = proxy
    if TraceTag.BACKWARD in trace.tags:
        trace.args = values
    else:
        trace.bound_symbols[-1] = trace.bound_symbols[-1].from_bsym(args=(tuple(values),))
