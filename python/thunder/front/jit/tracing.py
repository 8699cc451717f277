"""How Dynamo traces the frames of a jitted function."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from thunder._torch.release import RELEASE
from thunder._torch.tracer import around_each_frame
from thunder.front.jit.varying import symbols_for_what_varies


@dataclass
class Tracing:
    is_dynamic: bool
    stamps_layers: bool
    unlike_layers: set[type] = field(default_factory=set)


running_tracing: ContextVar[Tracing | None] = ContextVar("running_tracing", default=None)


@contextlib.contextmanager
def _surround(tracer: Any) -> Iterator[None]:
    tracing = running_tracing.get()
    with contextlib.ExitStack() as stack:
        if tracing and tracing.is_dynamic:
            stack.enter_context(symbols_for_what_varies())
        # Earlier releases guard a layer's number as soon as it is read.
        if tracing and tracing.stamps_layers and RELEASE >= (2, 16):
            from thunder.front.jit.layers.watcher import Watcher

            stack.enter_context(Watcher(tracer, tracing.unlike_layers).watching())
        yield


around_each_frame(_surround)
