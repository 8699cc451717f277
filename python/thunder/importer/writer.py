"""Writes the text of one function, op by op."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeGuard

import torch
from torch.fx import Node

from thunder.importer import syntax
from thunder.importer.locations import Locations
from thunder.importer.symbols import Symbols, expression_of
from thunder.importer.types import Types, is_ragged_size
from thunder.importer.values import Size, Value, leaves


@dataclass
class ModuleText:
    """What a graph and its subgraphs share."""

    type_aliases: dict[str, str] = field(default_factory=dict)
    device_types: set[str] = field(default_factory=set)
    locations: Locations = field(default_factory=Locations)
    # A subgraph stands before its callers.
    functions: list[str] = field(default_factory=list)
    callbacks: dict[str, Callable[..., list[Any]]] = field(default_factory=dict)

    def __str__(self) -> str:
        types = [f"{alias} = {text}" for text, alias in self.type_aliases.items()]
        return "\n".join([*types, *self.locations.definitions(), *self.functions])


def is_integer(example: object) -> TypeGuard[int | torch.SymInt]:
    return isinstance(example, int | torch.SymInt) and not (
        isinstance(example, bool) or is_ragged_size(example)
    )


# Hears of a node's op with its operands and results, and gives attributes for it.
Tagger = Callable[[Node, Sequence[Value], Sequence[Value]], list[str]]


class FunctionWriter:
    def __init__(self, module: ModuleText, tag: Tagger | None = None) -> None:
        self.parameters: list[Value] = []
        self.outputs: Sequence[Value] = ()
        self._tag = tag
        self.symbols = Symbols()
        self.types = Types(self.symbols, module.type_aliases, module.device_types)
        self._module = module
        self._parameter_texts: list[str] = []
        self._body: list[str] = []
        self._value_count = 0

    def new_value(self, type_text: str, example: object = None) -> Value:
        self._value_count += 1
        return Value(f"%{self._value_count}", type_text, example)

    def known_size(self, number: int | torch.SymInt) -> Size | None:
        spelled = self.symbols.spell(expression_of(number))
        return Size(str(spelled)) if spelled else None

    def add_parameter(self, value: Value, name: str) -> None:
        self.parameters.append(value)
        attributes = f"{{thunder.name = {syntax.string(name)}}}"
        self._parameter_texts.append(f"{value.name}: {value.type} {attributes} loc(unknown)")

    def attributes(
        self, node: Node, operands: Sequence[Value], results: Sequence[Value], *own: str
    ) -> str:
        every = [*own, *(self._tag(node, operands, results) if self._tag else ())]
        return f" {{{', '.join(every)}}}" if every else ""

    def define(self, value: Value, op: str, node: Node | None = None) -> Value:
        """Writes an op that has one result and no operands."""
        place = self._module.locations.of(node) if node else "loc(unknown)"
        self._body.append(f"  {value.name} = {op} {place}")
        return value

    def arguments(
        self, args: Sequence[Any], kwargs: Mapping[str, Any], operands: list[Value]
    ) -> str:
        """Appends the SSA values among them to `operands`."""

        def spell(argument: object) -> str:
            if isinstance(argument, Value):
                operands.append(argument)
                return argument.name
            if isinstance(argument, Size):
                return f"size<{argument.expression}>"
            if isinstance(argument, torch.SymInt) and (known := self.known_size(argument)):
                return spell(known)
            if isinstance(argument, list | tuple):
                return f"[{', '.join(map(spell, argument))}]"
            return syntax.literal(argument)

        return ", ".join([*map(spell, args), *(f"{k} = {spell(v)}" for k, v in kwargs.items())])

    def results(self, example: object) -> tuple[list[Value], Any, str]:
        """A call's SSA results, its meaning, and its effect if they give a symbol its value.

        A `Size` in the example stands for an integer that is known already.
        """
        values: list[Value] = []

        def declare(item: object) -> Any:
            if isinstance(item, list | tuple):
                return [declare(inner) for inner in item]
            if item is None:
                values.append(self.new_value("none"))
                return None
            if is_integer(item):
                item = Size(str(self.symbols.bind(item, is_size=False)))
            if isinstance(item, Size):
                values.append(self.new_value(item.type))
                return item
            values.append(self.new_value(self.types.of(item), item))
            return values[-1]

        symbols_before = self.symbols.count
        self.types.bind_plain_symbols(t for t in leaves(example) if isinstance(t, torch.Tensor))
        meaning = declare(example)
        return values, meaning, " binds" if self.symbols.count > symbols_before else ""

    def region(self, parameters: Sequence[Value], fill: Callable[[], Value | list[Value]]) -> str:
        """The text of a region, whose ops `fill` writes. It yields what that gives."""
        outer, self._body = self._body, []
        try:
            results = list(leaves(fill()))
            typed = ", ".join(f"{value.name}: {value.type} loc(unknown)" for value in parameters)
            yielded = " : ".join(
                ", ".join(each) for each in zip(*((x.name, x.type) for x in results), strict=True)
            )
            end = f"  thunder.yield {yielded} loc(unknown)"
            return "\n  ".join(["{", f"^bb0({typed}):", *self._body, end, "}"])
        finally:
            self._body = outer

    def write(
        self,
        node: Node,
        call: str,
        operands: Sequence[Value],
        results: Sequence[Value],
        regions: str = "",
        attributes: Sequence[str] = (),
    ) -> None:
        call += self.attributes(node, operands, results, *attributes)
        targets = ", ".join([value.name for value in results]) + " = " if results else ""
        self._body.append(
            f"  {targets}{call} : ({', '.join([value.type for value in operands])}) -> "
            f"({', '.join([value.type for value in results])}){regions} "
            f"{self._module.locations.of(node)}"
        )

    def finish(self, symbol: str, outputs: Sequence[Value], attributes: Sequence[str]) -> None:
        """`symbol` is the function's name with its `@`, after its visibility if it has one."""
        self.outputs = outputs
        names = ", ".join(value.name for value in outputs)
        types = ", ".join(value.type for value in outputs)
        if hints := ", ".join(f"{name} = {hint}" for name, hint in self.symbols.hints.items()):
            attributes = [f"thunder.hints = {{{hints}}}", *attributes]
        listed = f" attributes {{{', '.join(attributes)}}}" if attributes else ""
        lines = [
            f"func.func {symbol}({', '.join(self._parameter_texts)}) -> ({types}){listed} {{",
            *self._body,
            f"  return {names} : {types} loc(unknown)" if outputs else "  return loc(unknown)",
            "} loc(unknown)\n",
        ]
        self._module.functions.append("\n".join(lines))
