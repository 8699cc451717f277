"""Callbacks that see the real values of each region and operator."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from thunder.backend.graphs import CompiledGraph, stages
from thunder.backend.traces.symbol import BoundSymbol, PrintedLine
from thunder.backend.traces.trace import StageTrace
from thunder.backend.transform import Transform
from thunder.front.add_transform import add_transform

_Callback = Callable[..., str | None]


def _steps(bsyms: Iterable[BoundSymbol]) -> Iterator[BoundSymbol]:
    """The lines that the runtime runs one by one. A `_vjp` only groups some for the reader."""
    for bsym in bsyms:
        if bsym.step:
            yield bsym
        elif bsym.subsymbols:
            yield from _steps(bsym.subsymbols)


class _Observer:
    """Finds the line of the trace for each step that the runtime reports."""

    def __init__(self, graph: CompiledGraph, pre: _Callback | None, post: _Callback | None) -> None:
        self._pre, self._post = pre, post
        self._notes = graph.notes
        self._lines: defaultdict[str, list[BoundSymbol]] = defaultdict(list)
        for bsym in _steps(StageTrace(graph, stages()[-1]).bound_symbols):
            self._lines[bsym.step].append(bsym)

    def __call__(
        self, name: str, occurrence: int, operands: list[Any], results: list[Any] | None
    ) -> None:
        callback = self._pre if results is None else self._post
        if callback is None or occurrence >= len(self._lines[name]):
            return
        bsym = self._lines[name][occurrence]
        assert isinstance(bsym, PrintedLine)
        args, kwargs = bsym.bind(operands)
        if results is not None:
            is_single = len(results) == 1 and not bsym.sym.is_fusion
            args = (results[0] if is_single else tuple(results) or None, *args)
        note = callback(bsym, *args, **kwargs)
        if not isinstance(note, str | None):
            raise TypeError(f"a debug callback must return a str or None; got {type(note)}")
        self._notes.setdefault(bsym.line, {})[self, results is None] = note or ""


class DebugTransform(Transform):
    """Calls `pre_callback(bsym, *args, **kw)` and `post_callback(bsym, output, *args, **kw)`.

    What they return becomes a comment above that line of the final trace.
    """

    def __init__(
        self, *, pre_callback: _Callback | None = None, post_callback: _Callback | None = None
    ) -> None:
        for callback in (pre_callback, post_callback):
            if not (callback is None or callable(callback)):
                raise TypeError(f"a debug callback must be callable; got {callback!r}")
        self.pre_callback = pre_callback
        self.post_callback = post_callback

    def runtime_options(self, graph: CompiledGraph) -> dict[str, Any]:
        return {"observers": [_Observer(graph, self.pre_callback, self.post_callback)]}


def debug_execution_trace(
    jitted: Callable[..., Any],
    pre_callback: _Callback | None = None,
    post_callback: _Callback | None = None,
) -> Any:
    """A new jitted function that has a `DebugTransform` too."""
    if pre_callback is None and post_callback is None:
        raise RuntimeError("debug_execution_trace needs a pre_callback, a post_callback or both")
    transform = DebugTransform(pre_callback=pre_callback, post_callback=post_callback)
    return add_transform(jitted, transform=transform)
