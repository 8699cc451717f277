"""The trace to which calls on proxies are added."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, Protocol


class Recorder(Protocol):
    """A `TraceCtx`."""

    @property
    def fake_mode(self) -> Any: ...

    def make_name(self, stem: str = "t") -> str: ...

    def record(
        self, callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any], infer: Callable[[], Any]
    ) -> Any:
        """Adds a line, whose result `infer` gives. What that records are the line's members."""


_recorder: ContextVar[Recorder | None] = ContextVar("recorder", default=None)


def get_tracectx() -> Any:
    return _recorder.get()


@contextlib.contextmanager
def tracectx(trace: Recorder | None) -> Iterator[None]:
    """Meanwhile, each call of a symbol or of PyTorch on proxies adds a line to `trace`."""
    token = _recorder.set(trace)
    try:
        yield
    finally:
        _recorder.reset(token)


_is_expanding: ContextVar[bool] = ContextVar("is_expanding", default=False)


@contextlib.contextmanager
def expanding() -> Iterator[None]:
    """Meanwhile a symbol's meta computes its results, though no trace may be recording."""
    token = _is_expanding.set(True)
    try:
        yield
    finally:
        _is_expanding.reset(token)


def is_tracing() -> bool:
    """Whether operations on proxies become part of a program."""
    return get_tracectx() is not None or _is_expanding.get()
