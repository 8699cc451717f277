"""`thunder.trace`: the calls of a function as a trace, with nothing compiled."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.overrides import TorchFunctionMode

from thunder._torch.fakes import FakeTensorMode
from thunder._torch.trees import tree_map
from thunder.backend.language import prims
from thunder.backend.language.proxies import (
    Proxy,
    call_on_proxies,
    inferring,
    proxy_of,
)
from thunder.backend.language.scope import get_tracectx, tracectx
from thunder.backend.traces.trace import TraceCtx


class _Recording(TorchFunctionMode):
    """Also sees the calls that have no proxy among their arguments, such as `torch.ones`."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if get_tracectx() is None:
            return func(*args, **kwargs or {})
        return call_on_proxies(func, tuple(args), dict(kwargs or {}))


def _parameter_names(fn: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = inspect.signature(getattr(fn, "forward", fn)).parameters.values()
    except (TypeError, ValueError):
        return ["arg"] * count
    names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    return [*names, *["arg"] * count][:count]


def _trace(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> TraceCtx:
    trace = TraceCtx(fake_mode=FakeTensorMode(shape_env=ShapeEnv()))

    def as_input(stem: str, leaf: Any) -> Any:
        if not isinstance(leaf, torch.Tensor | Proxy):
            return leaf
        name = trace.make_name(stem) if stem in trace.names else stem
        trace.names.add(name)
        if isinstance(leaf, Proxy):
            proxy = leaf.replace_name(name)
        else:
            with inferring(trace.fake_mode) as fake:
                proxy = proxy_of(fake(leaf), name)
        trace.bound_symbols.append(prims.unpack_trivial.bind(output=proxy))
        return proxy

    named = [*zip(_parameter_names(fn, len(args)), args, strict=True), *kwargs.items()]
    given = [tree_map(functools.partial(as_input, name), value) for name, value in named]
    with tracectx(trace), _Recording():
        result = fn(*given[: len(args)], **dict(zip(kwargs, given[len(args) :], strict=True)))
    trace.bound_symbols.append(prims.python_return.bind(result, output=None))
    return trace


def trace(fn: Callable[..., Any] | None = None, /, *args: Any, **kwargs: Any) -> Any:
    """`trace(fn, *args)`, or `trace()(fn, *args)`, runs `fn` on proxies and gives its calls.

    The trace's inputs are the tensors among the arguments. Other tensors, such as a module's
    parameters, are its globals, and numbers are written into it.
    """
    if fn is None:
        return _trace
    if not callable(fn):
        raise TypeError(f"only a callable can be traced; got {type(fn)}")
    return _trace(fn, *args, **kwargs)
