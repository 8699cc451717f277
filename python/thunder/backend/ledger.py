"""Where the time of compiling has gone, and why the disk cache could not save it."""

import contextlib
import logging
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from time import perf_counter

PHASES = ("dynamo", "guards", "aot_autograd", "import", "codegen", "cache")

log = logging.getLogger("thunder.cache")
_said: set[str] = set()


@dataclass
class Span:
    """Its phase may change while it runs, as when tracing turns out to be loading."""

    phase: str
    inner_seconds: float = 0.0


class _Running(threading.local):
    span: Span | None = None


_running = _Running()


class Ledger:
    """That of one compiled function."""

    def __init__(self) -> None:
        self.seconds = dict.fromkeys(PHASES, 0.0)
        self.uncached: list[str] = []

    @contextlib.contextmanager
    def timed(self, phase: str) -> Iterator[Span]:
        """A phase within this one counts only for itself."""
        outer, span, start = _running.span, Span(phase), perf_counter()
        _running.span = span
        try:
            yield span
        finally:
            took = perf_counter() - start
            self.seconds[span.phase] += took - span.inner_seconds
            _running.span = outer
            if outer:
                outer.inner_seconds += took

    def note_uncached(self, reason: str, level: int = logging.WARNING) -> None:
        """A log line, since a warning would stop those who make errors of them over a delay."""
        if reason not in self.uncached:
            self.uncached.append(reason)
        if reason not in _said:
            _said.add(reason)
            log.log(level, "Thunder's disk cache: %s", reason)
