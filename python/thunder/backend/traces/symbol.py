"""The statements of a trace, as objects."""

import functools
import operator
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from thunder._torch.trees import tree_leaves
from thunder.backend.extend import Executor, get_executor
from thunder.backend.language.proxies import TensorProxy
from thunder.backend.traces.arguments import read_arguments
from thunder.backend.traces.regions import Region
from thunder.backend.traces.stage import StagedGraph

# One entry of the printer's JSON.
Statement = Mapping[str, Any]

_STRUCTURAL = ("python_del", "python_return", "unpack_trivial")


@dataclass(frozen=True)
class ValueProxy:
    """A variable that holds no tensor, such as a size."""

    name: str


Proxy = TensorProxy | ValueProxy


@dataclass(frozen=True)
class Symbol:
    name: str
    executor: Executor | None
    is_fusion: bool
    is_prim: bool
    # The schema's name, such as "aten::mul.Tensor", of an operator that has one.
    target: str = ""

    @property
    def id(self) -> Hashable:
        """A member of `PrimIDs`, a string such as `"torch.mul"`, or a region's or kernel's name."""
        namespace, is_operator, overloaded = self.target.partition("::")
        name = overloaded.partition(".")[0] if is_operator else self.name
        if self.is_prim or namespace == "thunder" or name in _STRUCTURAL:
            from thunder.backend.language.prims import PrimIDs

            member = name.removeprefix("python_").removesuffix("_prim").upper()
            return PrimIDs.__members__.get(member, f"prims.{name}")
        return f"torch.{name}" if namespace == "aten" else self.name


@dataclass(frozen=True, eq=False, repr=False)
class BoundSymbol:
    """One line of a trace. `subsymbols` are a region's members, or an operation's decomposition."""

    sym: Symbol
    line: str
    flat_proxy_args: tuple[Proxy, ...]
    flat_proxy_outs: tuple[Proxy, ...]
    subsymbols: tuple["BoundSymbol", ...]
    # What its results take, by name. A result that shares an operand's storage is left out.
    allocated_bytes: dict[str, int]
    # The globals that the line needs, besides modules.
    _call_ctx: dict[str, Any] = field(default_factory=dict)
    # What the runtime calls this line, if it computes: a region's label or an operator's target.
    step: str = ""
    # The operands whose memory its results take over.
    overwritten: tuple[str, ...] = ()

    @property
    def args(self) -> tuple[Any, ...]:
        """Proxies and constants. A symbolic size is a `ValueProxy` named by its expression."""
        return self._arguments[0]

    @property
    def kwargs(self) -> dict[str, Any]:
        return self._arguments[1]

    @property
    def flat_args(self) -> list[Any]:
        return tree_leaves(self._arguments)

    @property
    def flat_outs(self) -> list[Proxy]:
        return list(self.flat_proxy_outs)

    def bind(self, operands: Sequence[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """`args` and `kwargs`, with `operands` in the places of `flat_proxy_args`."""
        variables: dict[str, Any] = {}
        for proxy, operand in zip(self.flat_proxy_args, operands, strict=False):
            variables[str(proxy.name)] = operand
            if isinstance(proxy, TensorProxy) and isinstance(operand, torch.Tensor):
                sizes = zip(proxy.shape, operand.shape, strict=False)
                variables |= {name: size for name, size in sizes if str(name).isidentifier()}
        return read_arguments(self.line, variables, ValueProxy)

    @functools.cached_property
    def _arguments(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return self.bind(self.flat_proxy_args)

    @property
    def output(self) -> Proxy | tuple[Proxy, ...] | None:
        outputs = self.flat_proxy_outs
        return outputs[0] if len(outputs) == 1 and not self.sym.is_fusion else outputs or None

    def __repr__(self) -> str:
        beneath = (line for member in self.subsymbols for line in repr(member).split("\n"))
        comments = (f"  {line}" if line.startswith(" ") else f"  # {line}" for line in beneath)
        return "\n".join([self.line, *comments])


class SymbolReader:
    """Makes the bound symbols of one trace, which share their proxies."""

    def __init__(self, graph: StagedGraph) -> None:
        self._graph = graph
        self._executors = {executor.name: executor for executor in graph.executors}
        self._proxies: dict[str, Proxy] = {}

    def read(self, statement: Statement, enclosing: Executor | None = None) -> BoundSymbol:
        name = statement.get("executor")
        executor = (self._executors.get(name) or get_executor(name)) if name else enclosing
        kind = statement["kind"]
        is_fusion = kind == "region" and name != "torch"
        target = statement.get("target", "")
        allocated = [] if statement.get("aliases") else statement["outputs"]
        return BoundSymbol(
            sym=Symbol(statement["name"], executor, is_fusion, kind == "prim", target),
            line=statement["line"],
            flat_proxy_args=tuple(map(self._proxy, statement["inputs"])),
            flat_proxy_outs=tuple(map(self._proxy, statement["outputs"])),
            subsymbols=tuple(self.read(inner, executor) for inner in statement.get("members", ())),
            allocated_bytes={out["name"]: int(out["bytes"]) for out in allocated if "bytes" in out},
            _call_ctx=self._globals(statement, executor),
            step=statement["name"] if is_fusion else target,
            overwritten=tuple(
                statement["inputs"][at]["name"] for at in statement.get("overwrites", ()) if at >= 0
            ),
        )

    def _proxy(self, variable: Mapping[str, Any]) -> Proxy:
        name = variable["name"]
        if name not in self._proxies:
            self._proxies[name] = _new_proxy(variable)
        return self._proxies[name]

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


def _new_proxy(variable: Mapping[str, Any]) -> Proxy:
    if "shape" not in variable:
        return ValueProxy(variable["name"])
    dtype = getattr(torch, variable["dtype"].removeprefix("torch."))
    return TensorProxy(
        variable["name"], shape=variable["shape"], device=variable["device"], dtype=dtype
    )


def _unlisted(callback: Callable[..., list[Any]]) -> Callable[..., Any]:
    return lambda *args: callback(*args)[0]
