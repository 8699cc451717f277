"""A module that is another module in all but its `forward`.

Each stand-in has a class of its own, derived from the model's, and the very same `__dict__`. So
Python's protocols, attributes and hooks are the model's, and a method that calls `self(...)`
reaches the compiled `forward`. The model itself is never changed.
"""

import functools
import inspect
import types
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Self

import torch
from torch import nn
from torch.compiler import is_dynamo_compiling

from thunder._torch.dynamo import OptimizedModule
from thunder._torch.modules import (
    CALL_METHODS,
    ModuleWithOwnReplica,
    hooked_forward,
    printed_name,
    replica_of,
)
from thunder.backend.uncompiled.notices import Notices
from thunder.front.jit.methods import (
    Forward,
    Method,
    Shared,
    borrowed,
    compiles_children,
    is_borrowed,
    is_torchs,
    on_the_model,
    unbound,
)
from thunder.front.jit.roles import is_metric, role_of

_Function = Callable[..., Any]

# These must see the stand-in as `self`: the way to `forward`, and the walks that yield `self`.
_INHERITED = {
    "__del__",
    "__getattribute__",
    "__init__",
    *CALL_METHODS,
    "get_submodule",
    "modules",
    "named_modules",
}
_MODULE_API = {*dir(nn.Module), *dir(nn.modules.lazy.LazyModuleMixin)}

_set_class = vars(object)["__class__"].__set__
_set_dict = vars(nn.Module)["__dict__"].__set__

# The binding whose `around` the running call has come through.
_wrapping: ContextVar[object] = ContextVar("wrapping", default=None)


@dataclass(eq=False)
class Binding:
    """All that a stand-in has of its own."""

    model: nn.Module
    compile: Callable[[_Function], _Function]
    notices: Notices
    warn_of_inlining: Callable[[], None]
    # By the name of the model's method: that method, and what it was compiled to.
    entries: dict[str, tuple[_Function, _Function]] = field(default_factory=dict)
    handed_out: weakref.WeakSet[_Function] = field(default_factory=weakref.WeakSet)
    # Gives what each call goes through, if a transform wraps the calls.
    around: Callable[[], _Function] | None = None
    # The compiled `forward`, and what calls it through `around`.
    wrapped: tuple[_Function, _Function] | None = None
    # The stand-ins of the children that a method has called, by their ids.
    children: dict[int, "StandIn"] = field(default_factory=dict)

    def child(self, module: Any) -> Any:
        """A stand-in for a submodule, which is compiled with the same settings."""
        if not isinstance(module, nn.Module) or isinstance(module, _COMPILED) or is_metric(module):
            return module
        if id(module) not in self.children:
            child = self.children[id(module)] = _Child._blank(module)
            child._bind(Binding(module, self.compile, self.notices, lambda: None))
        return self.children[id(module)]

    def compiled(self, name: str) -> _Function:
        """Follows the model, whose method may be replaced at any time."""
        current = getattr(self.model, name)
        entry = self.entries.get(name)
        if entry is None or entry[0] != current:
            entry = self.entries[name] = current, self.compile(current)
            self.handed_out.add(entry[1])
        return entry[1]

    def call_wrapped(self, call: _Function, /, *args: Any, **kwargs: Any) -> Any:
        assert self.around
        token = _wrapping.set(self)
        try:
            return self.around()(call, *args, **kwargs)
        finally:
            _wrapping.reset(token)

    def forward(self) -> _Function:
        """A call of it goes through `around` once, whether it comes from `__call__` or not."""
        compiled = self.compiled("forward")
        if not self.around:
            return compiled
        if self.wrapped is None or self.wrapped[0] is not compiled:

            @functools.wraps(compiled)
            def forward(*args: Any, **kwargs: Any) -> Any:
                if is_dynamo_compiling() or _wrapping.get() is self:
                    return compiled(*args, **kwargs)
                return self.call_wrapped(compiled, *args, **kwargs)

            forward.__wrapped__ = self.entries["forward"][0]
            self.wrapped = compiled, forward
            self.handed_out.add(forward)
        return self.wrapped[1]


def model_of(module: Any) -> Any:
    return module._thunder.model if isinstance(module, StandIn) else module


def _class_for(kind: type, model: nn.Module) -> type:
    theirs = type(model)
    # A subclass of ours keeps all that it defines, and we keep our special names.
    ours = {
        name
        for base in kind.__mro__[: kind.__mro__.index(nn.Module)]
        for name in vars(base)
        if name.startswith("_") or not base.__module__.startswith("thunder.")
    }
    members = {name: x for base in reversed(theirs.__mro__) for name, x in vars(base).items()}
    namespace: dict[str, Any] = {}
    for name, member in members.items():
        if name in ours or name in _INHERITED:
            continue
        if isinstance(member, classmethod):
            namespace[name] = staticmethod(getattr(theirs, name))
        elif isinstance(member, types.MemberDescriptorType):
            namespace[name] = Shared(name)
        elif inspect.isfunction(member):
            is_special = name.startswith("__")
            if name in _MODULE_API or (is_special and is_torchs(member)):
                namespace[name] = on_the_model(name, member)
            elif not is_special:
                namespace[name] = Method(name, member, role_of(theirs, name))
    for name, value in vars(model).items():
        if name not in ours and name not in _MODULE_API and (function := unbound(value, model)):
            namespace.setdefault(name, Method(name, function, role_of(theirs, name)))
    if "forward" not in ours:
        namespace["forward"] = Forward("forward", theirs.forward)
    namespace |= {"__module__": theirs.__module__, "__doc__": theirs.__doc__}
    namespace |= {"__slots__": ("_thunder",), "_thunder_bases": (kind, theirs)}
    # A class that had `__eq__` among these and no `__hash__` would be unhashable.
    namespace["__hash__"] = StandIn.__hash__ if members["__hash__"] else None
    bases = (kind,) if theirs is nn.Module else (kind, theirs)
    return types.new_class(kind.__name__, bases, exec_body=lambda body: body.update(namespace))


class StandIn(ModuleWithOwnReplica):
    _thunder: Binding
    _thunder_bases: tuple[Any, type]

    def __init_subclass__(cls, **_: Any) -> None:
        """Keeps the model's class from hearing of ours, since it may list its subclasses."""

    @classmethod
    def _blank(cls, model: nn.Module) -> Self:
        stand_in: Self = object.__new__(_class_for(cls, model))
        _set_dict(stand_in, vars(model))
        return stand_in

    def _bind(self, binding: Binding) -> None:
        object.__setattr__(self, "_thunder", binding)

    def _follow_class(self) -> None:
        """Parametrizations, lazy modules and FSDP give a module another class."""
        _set_class(self, _class_for(self._thunder_bases[0], self._thunder.model))

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return type(self._thunder.model)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Hooks run in Python, around the compiled `forward`."""
        if is_dynamo_compiling():
            self._thunder.warn_of_inlining()
            return super().__call__(*args, **kwargs)
        theirs = type(self._thunder.model)
        if theirs is not self._thunder_bases[1]:
            self._follow_class()
        # That of `torch.compile` only leads to a `forward`, whose own backend ours replaces.
        if theirs.__call__ in (nn.Module.__call__, OptimizedModule.__call__):
            call = hooked_forward(self)
        else:
            call = self._thunder.compiled("__call__")
        if self._thunder.around:
            return self._thunder.call_wrapped(call, *args, **kwargs)
        return call(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if is_dynamo_compiling():
            return super().__getattr__(name)
        if name == "_thunder":
            raise AttributeError(name)
        value = getattr(self._thunder.model, name)
        if compiles_children.get():
            if is_borrowed(value, self._thunder.model):
                return getattr(self._thunder.child(value.__self__), name)
            value = self._thunder.child(value)
        return borrowed(name, value, self) if is_borrowed(value, self._thunder.model) else value

    def __setattr__(self, name: str, value: Any) -> None:
        if is_dynamo_compiling():
            return super().__setattr__(name, value)
        model = self._thunder.model
        # A method that was read from here and is put back must not leave the model compiled.
        if name == "forward" and value in list(self._thunder.handed_out):
            value = value.__wrapped__
        elif function := unbound(value, self):
            value = types.MethodType(function, model)
        setattr(model, name, model_of(value) if isinstance(value, _Child) else value)
        if name == "__class__" or unbound(value, model):
            self._follow_class()
        return None

    def __delattr__(self, name: str) -> None:
        delattr(self._thunder.model, name)

    def __eq__(self, other: object) -> Any:
        """So that a table of modules has the same entry for both."""
        return self._thunder.model == model_of(other)

    def __ne__(self, other: object) -> Any:
        return self._thunder.model != model_of(other)

    def __hash__(self) -> int:
        return hash(self._thunder.model)

    def _thunder_replica(self) -> Any:
        cause = "DataParallel makes new replicas for each call; use DistributedDataParallel"
        self._thunder.notices.give(cause, printed_name(self), cause)
        return replica_of(self._thunder.model)


class _Child(StandIn):
    """What a method gets for a submodule, if that method calls its children itself."""

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._thunder.model.__reduce_ex__(protocol)


_COMPILED = (StandIn, OptimizedModule, torch.jit.ScriptModule)
