"""Makes Dynamo's cache entries, and the programs in them, die with the function that they serve."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any

from torch.fx import GraphModule

from thunder._torch.dynamo import unlist_backend, wrapper_in
from thunder._torch.guards import drop_entry_with
from thunder.backend.uncompiled.frames import watched

_Function = Callable[..., Any]


class _Owner:
    def __init__(self, backend: _Function) -> None:
        self.backend = backend


def _itself(backend: _Function) -> _Function:
    return backend


@watched
class _WeakBackend:
    def __init__(self, owner: _Owner) -> None:
        self.__name__ = "thunder"
        self._owner: Callable[[], Any] = weakref.ref(owner)

    def __call__(self, module: GraphModule, inputs: Sequence[Any], **settings: Any) -> Any:
        drop_entry_with(self._owner, "the compiled function")
        return self._owner().backend(module, inputs, **settings)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy of the compiled function would not have the owner."""
        return _itself, (self._owner().backend,)


def owner_of(backend: object) -> Callable[[], Any] | None:
    """For the `b` of `compile_with_own_entries`: gives the owner, whose `backend` it acts as."""
    return backend._owner if isinstance(backend, _WeakBackend) else None


def compile_with_own_entries(
    backend: _Function, capture: Callable[[_Function], _Function]
) -> _Function:
    """Gives `capture(b)`, for a `b` that acts as `backend` for as long as the result lives.

    Otherwise the entries live as long as the code that they belong to, and the backend for ever.
    """
    owner = _Owner(backend)
    weak = _WeakBackend(owner)
    compiled = capture(weak)
    unlist_backend(weak)
    # A module's `forward` may outlive the module.
    if wrapper := wrapper_in(compiled):
        vars(wrapper)["_thunder_owner"] = owner
    else:
        weak._owner = lambda: owner
    return compiled
