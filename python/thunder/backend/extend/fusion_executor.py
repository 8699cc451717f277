"""An executor that turns runs of a graph's operations into functions of the user's."""

import enum
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from thunder.backend.extend.executor import Executor
from thunder.backend.extend.pinning import Implementation
from thunder.backend.language.bound import BoundSymbol
from thunder.backend.language.proxies import Proxy, SizeProxy, Variable, unvariableify
from thunder.backend.language.symbol import Symbol, id_of
from thunder.backend.language.utils import OrderedSet, ProxyDict, producers_and_consumers

_Function = Callable[..., Any]


class FUEL_LEVEL(enum.Enum):
    UNLIMITED = enum.auto()


class Region:
    """Some lines, with the variables that they take from other lines and those that others read."""

    def __init__(
        self,
        producers: ProxyDict,
        consumers: ProxyDict,
        bound_symbols: Sequence[BoundSymbol],
        trace: Any = None,
    ) -> None:
        self.bound_symbols = list(bound_symbols)
        self._trace = trace
        members = set(map(id, bound_symbols))
        made = OrderedSet(x for bsym in bound_symbols for x in bsym.flat_variableified_proxy_outs)
        read = (x for bsym in bound_symbols for x in bsym.flat_variableified_proxy_args)
        self.inputs = OrderedSet(variable for variable in read if variable not in made)
        self.outputs = OrderedSet(
            x for x in made if not members.issuperset(map(id, consumers.get(x, ())))
        )

    def as_trace(self, name: str = "region") -> Any:
        """A trace from its inputs to a tuple of its outputs."""
        if self._trace is None:
            raise ValueError("this region was made without the trace that it is a part of")
        inputs, outputs = (tuple(x.proxy for x in each) for each in (self.inputs, self.outputs))
        return self._trace.part(name, inputs, self.bound_symbols, outputs)


@dataclass
class Node:
    """Lines that have been grouped so far."""

    group_bsyms: list[BoundSymbol]


def fuse_bound_symbols(
    trace: Any, merge_func: Callable[[Node, Node], bool]
) -> list[list[BoundSymbol]]:
    """The trace's lines in groups. Each joins the group before it if `merge_func` says so."""
    groups: list[Node] = []
    for node in (Node([bsym]) for bsym in trace.bound_symbols):
        if groups and merge_func(groups[-1], node):
            groups[-1].group_bsyms += node.group_bsyms
        else:
            groups.append(node)
    return [group.group_bsyms for group in groups]


class FusionExecutor(Executor):
    """A subclass says what it supports and defines `fuse`, or else it replaces `fusion_pass`."""

    def __init__(self, name: str, *, version: object = None) -> None:
        super().__init__(name, version=version)
        self._fuel: int | FUEL_LEVEL = FUEL_LEVEL.UNLIMITED

    def register_supported(self, sym_or_id: object, checker: _Function | None = None) -> None:
        """`checker` gets the arguments of each call, with proxies for tensors."""
        if not isinstance(found := id_of(sym_or_id), str | Symbol):
            raise ValueError(
                "only an operation of thunder.torch or torch, a prim or a registered operator can "
                f"be supported; got {sym_or_id!r}"
            )
        self.implmap[found] = Implementation(None, checker)

    def can_fuse(self, bsym: BoundSymbol) -> bool:
        """Whether it supports the line, or all that the line decomposes into."""
        # A region's function would have no value for a symbolic size.
        if any(isinstance(argument, SizeProxy) for argument in bsym.flat_args):
            return False
        supported = self.implmap.get(id_of(bsym.sym))
        if supported and supported.accepts(bsym.args, bsym.kwargs):
            return True
        members = () if bsym.sym.is_fusion else bsym.subsymbols
        return bool(members) and all(map(self.can_fuse, members))

    can_execute = can_fuse

    def get_fuel(self, amount: int = 1, /) -> bool:
        """Whether there is so much left, which is then used up. Each region takes one."""
        if isinstance(self._fuel, FUEL_LEVEL):
            return True
        has_enough = self._fuel >= amount
        self._fuel -= amount * has_enough
        return has_enough

    def set_fuel(self, value: int | FUEL_LEVEL) -> None:
        if not isinstance(value, FUEL_LEVEL) and not (isinstance(value, int) and value >= 0):
            raise ValueError(f"fuel is a count of regions or FUEL_LEVEL.UNLIMITED; got {value!r}")
        self._fuel = value

    def fusion_pass(self, trace: Any) -> Any:
        """Gets each forward and backward graph as it was imported. It fuses the longest runs."""
        fused, lines = trace.without_lines(), trace.bound_symbols
        producers, consumers = producers_and_consumers(lines)
        counter = itertools.count()
        for is_ours, group in itertools.groupby(lines, self.can_fuse):
            region = Region(producers, consumers, list(group), trace)
            if is_ours and region.outputs and self.get_fuel():
                fused.bound_symbols.append(self.fuse(region, next(counter)))
            else:
                fused.bound_symbols += region.bound_symbols
        fused.set_provenance(f"the fusion of {self.name}")
        return fused

    def fuse(self, region: Region, fusion_counter: int) -> BoundSymbol:
        """The line that takes the region's place, as `register_temporary_operation` makes it."""
        raise NotImplementedError(f"{type(self).__name__} must define `fuse` or `fusion_pass`")

    def register_temporary_operation(
        self,
        name: str,
        fn: _Function,
        *,
        inputs: Iterable[Proxy | Variable],
        outputs: Iterable[Proxy | Variable],
        bsyms: Iterable[BoundSymbol],
    ) -> BoundSymbol:
        """A line that calls `fn` on real tensors, and has `bsyms` as its members."""
        symbol = Symbol(name, self, is_fusion=True, fn=fn)
        results = tuple(map(unvariableify, outputs))
        operands = map(unvariableify, inputs)
        return symbol.bind(*operands, output=results, subsymbols=bsyms, _call_ctx={name: fn})

    def declaration(self) -> dict[str, object]:
        """Its regions are made before the compiler's executors claim, so it is left nothing."""
        return {"operators": []}
