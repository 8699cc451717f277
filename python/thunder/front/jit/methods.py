"""The methods of a stand-in: each of the model's, with the `self` that it needs.

While Dynamo traces, `self` is always the stand-in. Dynamo does not know that two objects can
share a `__dict__`, and would miss in one what is written to the other.
"""

import functools
import inspect
import sys
from collections.abc import Callable, Generator
from contextvars import ContextVar
from types import FrameType, MethodType
from typing import Any

from torch import nn
from torch.compiler import is_dynamo_compiling

from thunder._torch.dynamo import CompileContext
from thunder.backend.uncompiled.calls import graphs_run, ids_of_state, start_of, tensors_in
from thunder.front.jit.roles import Role

_Function = Callable[..., Any]

_ITEMS = ("__getitem__", "__iter__")

_in_method: ContextVar[bool] = ContextVar("in_method", default=False)
# Whether a stand-in gives out its children as stand-ins too.
compiles_children: ContextVar[bool] = ContextVar("compiles_children", default=False)


def is_code_of(stand_in: object, frame: FrameType) -> bool:
    """Whether the frame is one of the model's own methods."""
    return frame.f_locals.get("self") is stand_in


def _stands_in(module: object) -> bool:
    """A method that was read from a stand-in may be put on the model."""
    return "_thunder" in vars(type(module))


def on_the_model(name: str, function: _Function) -> _Function:
    """For methods that may keep `self`, as a hook does, or ask for its exact type."""

    @functools.wraps(function)
    def call(stand_in: Any, /, *args: Any, **kwargs: Any) -> Any:
        if is_dynamo_compiling() or not _stands_in(stand_in):
            return function(stand_in, *args, **kwargs)
        model = stand_in._thunder.model
        result = getattr(type(model), name)(model, *args, **kwargs)
        if compiles_children.get() and name in _ITEMS and result is not model:
            child = stand_in._thunder.child
            return child(result) if name == "__getitem__" else map(child, result)
        return stand_in if result is model else result

    return call


def _watched(name: str, function: _Function) -> _Function:
    """Warns if a call takes or makes tensors, and no compiled graph runs meanwhile."""

    def check(stand_in: Any, runs_before: int, values: object) -> None:
        model, notices = stand_in._thunder.model, stand_in._thunder.notices
        if graphs_run[0] != runs_before or name in notices.given:
            return
        if (seen := set(map(id, tensors_in(values)))) and seen - ids_of_state(model):
            cause = f"it reaches no compiled forward; thunder.jit(model.{name}) compiles it"
            notices.give(name, f"{type(model).__name__}.{name}", cause, start_of(function))

    def checked_at_end(stand_in: Any, items: Any, given: object) -> Generator[Any, Any, Any]:
        runs_before = graphs_run[0]
        result = yield from items
        check(stand_in, runs_before, given)
        return result

    @functools.wraps(function)
    def call(stand_in: Any, /, *args: Any, **kwargs: Any) -> Any:
        if is_dynamo_compiling() or _in_method.get() or not _stands_in(stand_in):
            return function(stand_in, *args, **kwargs)
        runs_before = graphs_run[0]
        token = _in_method.set(True)
        try:
            result = function(stand_in, *args, **kwargs)
        finally:
            _in_method.reset(token)
        if inspect.isgenerator(result):
            return checked_at_end(stand_in, result, (args, kwargs))
        check(stand_in, runs_before, (args, kwargs, result))
        return result

    return call


def _as_step(function: _Function) -> _Function:
    def run(stand_in: Any, /, *args: Any, **kwargs: Any) -> Any:
        token = compiles_children.set(True)
        try:
            return function(stand_in, *args, **kwargs)
        finally:
            compiles_children.reset(token)

    @functools.wraps(function)
    def call(stand_in: Any, /, *args: Any, **kwargs: Any) -> Any:
        if is_dynamo_compiling() or not _stands_in(stand_in):
            return function(stand_in, *args, **kwargs)
        around = stand_in._thunder.around
        return (
            around()(run, stand_in, *args, **kwargs) if around else run(stand_in, *args, **kwargs)
        )

    return call


def is_torchs(function: object) -> bool:
    return str(getattr(function, "__module__", "")).startswith("torch.")


def is_borrowed(value: object, model: object) -> bool:
    """Whether this is another module's method, as a wrapper's `__getattr__` gives out."""
    if not isinstance(value, MethodType) or is_torchs(value):
        return False
    return isinstance(value.__self__, nn.Module) and value.__self__ is not model


def borrowed(name: str, method: MethodType, stand_in: object) -> MethodType:
    """Its `self` is not compiled, so all that can be done is to say so."""

    @functools.wraps(method.__func__)
    def call(_stand_in: object, /, *args: Any, **kwargs: Any) -> Any:
        return method(*args, **kwargs)

    return MethodType(_watched(name, call), stand_in)


def unbound(method: object, model: object) -> _Function | None:
    """If this is a function with the model as its first argument, the function."""
    if isinstance(method, MethodType) and method.__self__ is model:
        return method.__func__
    if isinstance(method, functools.partial) and method.args and method.args[0] is model:

        def call(module: Any, /, *args: Any, **kwargs: Any) -> Any:
            return method.func(module, *method.args[1:], *args, **method.keywords | kwargs)

        return call
    return None


class _Attribute:
    """Python asks a descriptor with `__set__` even if the `__dict__` has the name."""

    def __init__(self, name: str, function: Any) -> None:
        self.name = name
        self.function = function

    def __set__(self, stand_in: Any, value: Any) -> None:
        stand_in._thunder.model.__dict__[self.name] = value

    def is_read_by_dynamo(self, stand_in: Any) -> bool:
        """It builds a guard from what it reads here, but checks that against the `__dict__`."""
        return is_dynamo_compiling() or (
            self.name in stand_in.__dict__ and CompileContext.try_get() is not None
        )

    def traced(self, stand_in: Any) -> Any:
        """In PyTorch 2.11, the stand-in's `__dict__` leads back here, and `MethodType` fails."""
        if self.name in stand_in._thunder.model.__dict__:
            return stand_in._thunder.model.__dict__[self.name]
        return functools.partial(self.function, stand_in)


class Method(_Attribute):
    """One that the model adds to those of `nn.Module`, such as `generate`."""

    def __init__(self, name: str, function: Any, role: Role = Role.PLAIN) -> None:
        super().__init__(name, function)
        # PyTorch's own may write to `type(self)`, as a graph's `recompile` does.
        self._plain = on_the_model(name, function) if is_torchs(function) else function
        self._role = role
        self._watched = self._from_outside(self._plain)

    def _from_outside(self, function: _Function) -> _Function:
        if self._role is Role.HOOK:
            return function
        watched = _watched(self.name, _as_step(function) if self._role is Role.STEP else function)
        # Lightning unwraps a step once, to see whether the model overrides it.
        return functools.update_wrapper(watched, function)

    def __get__(self, stand_in: Any, _owner: object = None) -> Any:
        if stand_in is None:
            return self.function
        if self.is_read_by_dynamo(stand_in):
            return self.traced(stand_in)
        model = stand_in._thunder.model
        method = getattr(model, self.name)
        if (function := unbound(method, model)) is None:
            return method
        if function is not self.function:
            return MethodType(self._from_outside(function), stand_in)
        is_inner = _in_method.get() or is_code_of(stand_in, sys._getframe(1))
        return MethodType(self._plain if is_inner else self._watched, stand_in)


class Forward(_Attribute):
    def __get__(self, stand_in: Any, _owner: object = None) -> Any:
        if stand_in is None:
            return self.function
        if self.is_read_by_dynamo(stand_in):
            return self.traced(stand_in)
        return stand_in._thunder.forward()


class Shared:
    """A slot of the model, which the shared `__dict__` does not cover."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, stand_in: Any, _owner: object = None) -> Any:
        return self if stand_in is None else getattr(stand_in._thunder.model, self.name)
