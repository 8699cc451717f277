"""Dynamo's guards, as a trace."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import GraphModule

from thunder._torch.dynamo import source_of
from thunder._torch.guards import Guard, guards_so_far, spelled_checks
from thunder.backend.language import prims
from thunder.backend.language.bound import BoundSymbol, refuse_edit
from thunder.backend.language.proxies import Proxy, TensorProxy, ValueProxy
from thunder.backend.language.symbol import Symbol
from thunder.backend.traces.trace import ReadOnlyLines, TraceCtx

_unpack = Symbol("unpack")
_check_tensor = Symbol("check_tensor_shape_and_metadata")
_guard = Symbol("guard")


def _sizes(sizes: Sequence[Any]) -> tuple[int | str, ...]:
    return tuple(size if isinstance(size, int) else str(size) for size in sizes)


def _described(name: str, example: object) -> Proxy:
    """It holds nothing of Dynamo's."""
    if not isinstance(example, torch.Tensor) or example.is_nested:
        return ValueProxy(name)
    proxy = TensorProxy(name, like=example, shape=_sizes(example.shape))
    proxy.strides = _sizes(example.stride()) if example.layout is torch.strided else None
    return proxy


class Prologue(TraceCtx):
    """How a graph's inputs are found from the frame's locals `L` and globals `G`, and its guards.

    It is made while Dynamo compiles the graph, and shows the guards as they are when it is read.
    """

    def __init__(self, module: GraphModule, names: Sequence[str]) -> None:
        inputs = [
            (_described(name, node.meta.get("example_value")), source_of(node))
            for name, node in zip(names, module.graph.find_nodes(op="placeholder"), strict=True)
        ]
        sources = [(proxy, source.name if source else "") for proxy, source in inputs]
        vars(self).update(name="prologue", tags=frozenset(), _sources=sources)
        guards = guards_so_far()
        for guard in guards:
            # PyTorch deadlocks if it frees such a stack while it frees the code of another.
            guard.stack = None
        vars(self).update(_guards=guards, _inputs=(ValueProxy("L"), ValueProxy("G")))

    def __getstate__(self) -> dict[str, Any]:
        """Without the guards, which are built anew where it is loaded."""
        return {name: vars(self)[name] for name in ("name", "tags", "_sources", "_inputs")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _guards=[])

    def show_guards(self, guards: Sequence[Guard]) -> None:
        vars(self).update(_guards=guards)

    _sources: list[tuple[Proxy, str]]
    _guards: Any

    __setattr__ = set_provenance = add_bound_symbol = push_scope = refuse_edit

    @functools.cached_property
    def bound_symbols(self) -> list[BoundSymbol]:
        lines = [_unpack.bind(source, output=proxy) for proxy, source in self._sources]
        for proxy, _ in self._sources:
            if isinstance(proxy, TensorProxy):
                facts = proxy.shape, str(proxy.device), proxy.dtype, proxy.requires_grad
                lines.append(_check_tensor.bind(proxy, *facts, strides=proxy.strides, output=None))
        lines += (_guard.bind(check, output=None) for check in spelled_checks(self._guards))
        lines.append(prims.python_return.bind(tuple(x for x, _ in self._sources), output=None))
        for bsym in lines:
            bsym.origin = bsym
            bsym.is_frozen = True
        return ReadOnlyLines(lines)

    def python_callable(self) -> Callable[..., Any]:
        raise TypeError("a prologue only shows the guards, which Dynamo checks; it cannot be run")
