"""Common ways to make one trace from another."""

import enum
from collections.abc import Callable, Sequence
from typing import Any

from thunder.backend.language import prims
from thunder.backend.language.bound import BoundSymbol
from thunder.backend.language.proxies import Variable
from thunder.backend.language.scope import tracectx
from thunder.backend.traces.check import ill_formed
from thunder.backend.traces.effects import may_have_effect
from thunder.backend.traces.trace import TraceCtx, from_trace


class VISIT_TYPE(enum.Enum):
    """Where the calls go that a visitor has made."""

    INSERT_AFTER = enum.auto()
    INSERT_BEFORE = enum.auto()
    REPLACE = enum.auto()
    NO_OP = enum.auto()


def _recorded(trace: TraceCtx, calls: Callable[[], Any]) -> tuple[Any, list[BoundSymbol]]:
    lines: list[BoundSymbol] = []
    trace.push_scope(lines)
    try:
        with tracectx(trace):
            return calls(), lines
    finally:
        trace.pop_scope()


def _in_place_of(old: BoundSymbol, lines: list[BoundSymbol]) -> list[BoundSymbol]:
    """The last line that has as many results gives those of `old`, unless others do."""
    wanted = old.flat_variableified_proxy_outs
    if any(set(wanted) & set(bsym.flat_variableified_proxy_outs) for bsym in lines):
        return lines
    last = next((x for x in reversed(lines) if len(x.flat_proxy_outs) == len(wanted)), None)
    pairs = zip(last.flat_proxy_outs, old.flat_proxy_outs, strict=True) if last else ()
    swaps = {Variable(new): new.replace_name(proxy.name) for new, proxy in pairs}
    return [bsym.from_bsym_swap_proxies(swaps) for bsym in lines]


def visitor_transform(
    trace_from: TraceCtx,
    visit: Callable[[BoundSymbol], VISIT_TYPE],
    *,
    provenance: str | None = None,
) -> TraceCtx:
    """A new trace, in which the calls that `visit` makes stand before, after or for each line."""
    trace = from_trace(trace_from)
    for at, bsym in enumerate(trace_from.bound_symbols):
        kind, new = _recorded(trace, lambda: visit(bsym))  # noqa: B023
        if not isinstance(kind, VISIT_TYPE):
            problem = f"the visitor must return a VISIT_TYPE; got {kind!r}"
            raise ill_formed(problem, visit, trace_from.bound_symbols, at)
        if kind is VISIT_TYPE.REPLACE:
            trace.bound_symbols += _in_place_of(bsym, new)
            continue
        trace.bound_symbols += new if kind is VISIT_TYPE.INSERT_BEFORE else []
        trace.bound_symbols.append(bsym.from_bsym())
        trace.bound_symbols += new if kind is VISIT_TYPE.INSERT_AFTER else []
    if provenance:
        trace.set_provenance(provenance)
    return trace


def insert_inplace(trc: TraceCtx, idx: int, fn: Callable[[], Any]) -> None:
    """Puts the calls that `fn` makes before the line at `idx`."""
    trc.bound_symbols[idx:idx] = _recorded(trc, fn)[1]


def replace_inplace(trc: TraceCtx, idx: int, fn: Callable[[BoundSymbol], Any]) -> None:
    """Puts the calls that `fn` makes of the line at `idx` in its place."""
    old, at = trc.bound_symbols[idx], idx % len(trc.bound_symbols)
    trc.bound_symbols[at : at + 1] = _in_place_of(old, _recorded(trc, lambda: fn(old))[1])


def _with_lines(trace: TraceCtx, lines: Sequence[BoundSymbol], provenance: str) -> TraceCtx:
    made = from_trace(trace)
    made.bound_symbols = [bsym.from_bsym() for bsym in lines]
    made.set_provenance(provenance)
    return made


def dce(trace: TraceCtx, *, also: Callable[[BoundSymbol], bool] = lambda _: False) -> TraceCtx:
    """A new trace without the lines whose results nothing needs, and without `del`s.

    A line that may have an effect stays, unless `also` says that it has none.
    """
    needed: set[Variable] = set()
    kept = []
    for bsym in reversed(trace.bound_symbols):
        is_used = not needed.isdisjoint(bsym.flat_variableified_proxy_outs)
        if bsym.sym != prims.python_del and (
            is_used
            or bsym.sym == prims.unpack_trivial
            or (not also(bsym) and may_have_effect(bsym))
        ):
            kept.append(bsym)
            needed.update(bsym.flat_variableified_proxy_args)
    return _with_lines(trace, kept[::-1], "dce")


def del_last_used(trace: TraceCtx, *, clear_mutable_collections: bool = False) -> TraceCtx:
    """A new trace with a `del` after each last use. The compiler places its own anyway."""
    seen: set[Variable] = set()
    lines = []
    for bsym in reversed([x for x in trace.bound_symbols if x.sym != prims.python_del]):
        named = (*bsym.flat_variableified_proxy_args, *bsym.flat_variableified_proxy_outs)
        last = [each.proxy for each in dict.fromkeys(named) if each not in seen and each.proxy.name]
        seen.update(named)
        if last and bsym.sym not in (prims.python_return, prims.unpack_trivial):
            lines.append(prims.python_del.bind(*last, output=None))
        lines.append(bsym)
    return _with_lines(trace, lines[::-1], "del_last_used")
