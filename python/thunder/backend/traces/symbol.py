"""The statements of a compiled graph's trace, as objects."""

import functools
import math
import operator
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import torch

from thunder.backend.extend import Executor, get_executor
from thunder.backend.extend.symbol import by_operator_name
from thunder.backend.language import ltorch, prims
from thunder.backend.language.bound import BoundSymbol as BoundSymbol
from thunder.backend.language.proxies import (
    FloatProxy,
    IntegerProxy,
    NumberProxy,
    SizeProxy,
    TensorProxy,
)
from thunder.backend.language.proxies import Proxy as Proxy
from thunder.backend.language.proxies import ValueProxy as ValueProxy
from thunder.backend.language.sizes import Size, Symbols
from thunder.backend.language.symbol import Symbol as Symbol
from thunder.backend.traces import control
from thunder.backend.traces.arguments import read_arguments
from thunder.backend.traces.regions import Region
from thunder.backend.traces.stage import StagedGraph

# One entry of the printer's JSON.
Statement = Mapping[str, Any]

# What the lines of any trace may name.
MODULES = {
    "control": control,
    "ltorch": ltorch,
    "math": math,
    "operator": operator,
    "prims": prims,
    "torch": torch,
}
_STRUCTURAL = ("python_del", "python_return", "unpack_trivial")
_CALLEE = re.compile(r"(?:^|= )([\w.]+)\(")


class PrintedLine(BoundSymbol):
    """It cannot be changed. Its arguments are read from its text when they are asked for."""

    is_frozen = True
    header = ""

    def __init__(self, symbols: Symbols, **fields: Any) -> None:
        vars(self).update(fields, origin=self, _symbols=symbols)

    _symbols: Symbols
    flat_proxy_args: tuple[Any, ...] = ()
    flat_proxy_outs: tuple[Any, ...] = ()

    @property
    def line(self) -> str:
        return str(self.source["line"])

    @property
    def args(self) -> tuple[Any, ...]:  # type: ignore[override]
        """Proxies and constants. A symbolic size is a `ValueProxy` named by its expression."""
        return self._arguments[0]

    @property
    def kwargs(self) -> dict[str, Any]:  # type: ignore[override]
        return dict(self._arguments[1])

    @property
    def output(self) -> Proxy | tuple[Proxy, ...] | None:
        outputs = self.flat_proxy_outs
        return outputs[0] if len(outputs) == 1 and not self.sym.is_fusion else outputs or None

    def bind(self, operands: Sequence[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """`args` and `kwargs`, with `operands` in the places of `flat_proxy_args`."""
        variables: dict[str, Any] = {}
        for proxy, operand in zip(self.flat_proxy_args, operands, strict=False):
            variables[str(proxy.name)] = operand
            if isinstance(proxy, TensorProxy) and isinstance(operand, torch.Tensor):
                sizes = zip(proxy.shape, operand.shape, strict=False)
                variables |= {str(name): size for name, size in sizes if str(name).isidentifier()}
        if self.source["kind"] in ("constant", "value"):
            return (), {}
        return read_arguments(self.line, variables, self._size)

    def _size(self, expression: str) -> SizeProxy:
        return SizeProxy(expression, Size(expression, self._symbols))

    @functools.cached_property
    def _arguments(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return self.bind(self.flat_proxy_args)


def _id_of(statement: Statement) -> Hashable:
    """A member of `PrimIDs`, a string such as `"torch.mul"`, or a region's or kernel's name."""
    namespace, is_operator, overloaded = statement.get("target", "").partition("::")
    name = overloaded.partition(".")[0] if is_operator else statement["name"]
    if statement["kind"] == "prim" or namespace == "thunder" or name in _STRUCTURAL:
        member = name.removeprefix("python_").removesuffix("_prim").upper()
        return prims.PrimIDs.__members__.get(member, f"prims.{name}")
    return f"torch.{name}" if namespace == "aten" else str(statement["name"])


def _call_by_spelling(spelling: str, *args: Any, **kwargs: Any) -> Any:
    module, _, path = spelling.partition(".")
    return operator.attrgetter(path)(MODULES[module])(*args, **kwargs)


class SymbolReader:
    """Makes the bound symbols of one trace, which share their proxies."""

    def __init__(self, graph: StagedGraph, symbols: Symbols | None = None) -> None:
        self._graph = graph
        self._executors = {executor.name: executor for executor in graph.executors}
        self._symbols = symbols or Symbols({})
        self._proxies: dict[str, Proxy] = {}

    def read(self, statement: Statement, enclosing: Executor | None = None) -> BoundSymbol:
        name = statement.get("executor")
        executor = (self._executors.get(name) or get_executor(name)) if name else enclosing
        is_fusion = statement["kind"] == "region" and name != "torch"
        allocated = [] if statement.get("aliases") else statement["outputs"]
        call_ctx = self._globals(statement, executor)
        return PrintedLine(
            self._symbols,
            source=statement,
            sym=self._symbol(statement, executor, is_fusion, call_ctx),
            flat_proxy_args=tuple(map(self._proxy, statement["inputs"])),
            flat_proxy_outs=tuple(map(self._proxy, statement["outputs"])),
            subsymbols=tuple(self.read(inner, executor) for inner in statement.get("members", ())),
            allocated_bytes={out["name"]: int(out["bytes"]) for out in allocated if "bytes" in out},
            _call_ctx=call_ctx,
            step=statement["name"] if is_fusion else statement.get("target", ""),
            overwritten=tuple(
                statement["inputs"][at]["name"] for at in statement.get("overwrites", ()) if at >= 0
            ),
        )

    def _symbol(
        self,
        statement: Statement,
        executor: Executor | None,
        is_fusion: bool,
        call_ctx: Mapping[str, Any],
    ) -> Symbol:
        kind, target = statement["kind"], statement.get("target", "")
        # A user's operator is that very object, whether it is called through PyTorch or directly.
        inserted = getattr(self._graph.callbacks.get(target), "function", None)
        own = by_operator_name.get(target.partition(".")[0]) or getattr(inserted, "symbol", None)
        if isinstance(own, Symbol):
            return own
        name = re.sub(r"\W|^(?=\d)|^$", "_", statement["name"])
        symbol = Symbol(name, executor, is_fusion, kind == "prim", target, id=_id_of(statement))
        callee = _CALLEE.search(statement["line"]) if kind in ("call", "prim") else None
        if callee and callee[1].partition(".")[0] in MODULES and "." in callee[1]:
            symbol.spelling, symbol.fn = callee[1], functools.partial(_call_by_spelling, callee[1])
        elif call_ctx and kind != "constant":
            [(symbol.spelling, symbol.fn)] = call_ctx.items()
        return symbol

    def _proxy(self, variable: Mapping[str, Any]) -> Proxy:
        name = variable["name"]
        if name not in self._proxies:
            self._proxies[name] = self._new_proxy(variable)
        return self._proxies[name]

    def _new_proxy(self, variable: Mapping[str, Any]) -> Proxy:
        def size(spelled: int | str) -> int | Size:
            return Size(spelled, self._symbols) if isinstance(spelled, str) else spelled

        name, kind = variable["name"], variable["type"]
        proxy: Proxy
        if "shape" in variable:
            dtype = getattr(torch, variable["dtype"].removeprefix("torch."))
            shape = list(map(size, variable["shape"]))
            proxy = TensorProxy(name, shape=shape, device=variable["device"], dtype=dtype)
            proxy.strides = tuple(map(size, variable["strides"]))
        elif "value" in variable:
            proxy = IntegerProxy(name, size(variable["value"]))
        elif kind in ("!thunder.float", "!thunder.bool"):
            proxy = FloatProxy(name) if "float" in kind else NumberProxy(name, python_type=bool)
        else:
            proxy = ValueProxy(name)
        proxy.name = name
        return proxy

    def _globals(self, statement: Statement, executor: Executor | None) -> dict[str, Any]:
        if (name := statement.get("global")) is None:
            return {}
        kind, callbacks = statement["kind"], self._graph.callbacks
        if kind == "call":
            operator_path = statement["target"].partition(".")[0].replace("::", ".")
            return {name: operator.attrgetter(operator_path)(torch.ops)}
        if kind == "callback":
            callback = callbacks[statement["target"]]
            return {name: _unlisted(callback) if len(statement["outputs"]) == 1 else callback}
        if name in callbacks:
            return {name: callbacks[name]}
        region = Region(statement, self._graph, executor)
        return {name: region()[0] if kind == "constant" else region}


def _unlisted(callback: Callable[..., list[Any]]) -> Callable[..., Any]:
    return lambda *args: callback(*args)[0]
