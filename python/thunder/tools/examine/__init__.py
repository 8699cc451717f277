"""Ways to find out how well a program compiles."""

from collections.abc import Callable
from typing import Any

from thunder.backend.traces.symbol import BoundSymbol
from thunder.backend.traces.trace import TraceCtx
from thunder.tools.examine.memory_calculation import get_alloc_memory
from thunder.tools.examine.picture import make_trace_dot
from thunder.tools.examine.report import examine
from thunder.tools.examine.step_memory import StepMemory, step_memory

__all__ = [
    "StepMemory",
    "examine",
    "get_alloc_memory",
    "get_fusion_symbols",
    "get_fusions",
    "make_trace_dot",
    "step_memory",
]


def get_fusion_symbols(
    trace: TraceCtx, warn_if_fusions_unavailable: bool = True
) -> list[BoundSymbol]:
    """The lines that run regions. There is never a warning, since every machine has a fuser."""
    return [bsym for bsym in trace.bound_symbols_with_subgraphs if bsym.sym.is_fusion]


def get_fusions(
    trace: TraceCtx, warn_if_fusions_unavailable: bool = True
) -> list[tuple[str, Callable[..., Any]]]:
    """The name and the callable of each region."""
    return [item for bsym in get_fusion_symbols(trace) for item in bsym._call_ctx.items()]
