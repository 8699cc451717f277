"""Has Dynamo stamp the repeated layers in the frames of a jitted function."""

import contextlib
from contextvars import ContextVar
from typing import Any

from thunder._torch.release import RELEASE
from thunder._torch.tracer import around_each_frame, backend_of
from thunder.backend.uncompiled.frames import is_watched

# The classes of layers for which a stamp has failed, or None if nothing is to be stamped.
unlike_layers: ContextVar[set[type] | None] = ContextVar("unlike_layers", default=None)


def _surround(tracer: Any) -> contextlib.AbstractContextManager[None]:
    refused = unlike_layers.get()
    # Earlier releases guard a layer's number as soon as it is read.
    if refused is None or RELEASE < (2, 16) or not is_watched(backend_of(tracer)):
        return contextlib.nullcontext()
    from thunder.front.jit.layers.watcher import Watcher

    return Watcher(tracer, refused).watching()


around_each_frame(_surround)
