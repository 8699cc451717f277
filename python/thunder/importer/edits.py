"""Writes an edited trace as the function that `thunder-apply-edit` reads."""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import sympy
import torch
from torch.fx import Graph, Node
from torch.fx.node import map_aggregate

from thunder._torch.fakes import FakeTensor, unset_fake_temporarily
from thunder._torch.modes import TorchDispatchMode
from thunder.importer import syntax
from thunder.importer.callbacks import Callback, computed_arguments
from thunder.importer.graph import Importer
from thunder.importer.values import Value, leaves
from thunder.importer.writer import ModuleText, is_integer

_COMPUTED = (torch.Tensor, torch.SymFloat, torch.SymBool)
_SYMBOL = re.compile(r"\b[sn](\d+)\b")
_MODULE = re.compile(r"^module\b.*\{$", re.MULTILINE)


def _key(example: Any) -> Hashable:
    """PyTorch wraps a symbolic number anew each time that it hands it on."""
    return id(example) if isinstance(example, torch.Tensor) else example.node.expr


class _Importing(TorchDispatchMode):
    def __init__(self, write: Callable[..., None]) -> None:
        super().__init__()
        self._write = write

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        if func.namespace != "prim":
            self._write(func, args, kwargs or {}, result)
        return result


class EditImporter(Importer):
    """`compiled` is the MLIR of the graph. `symbols` grows as PyTorch's get names among its own."""

    def __init__(
        self, compiled: str, symbols: Mapping[sympy.Symbol, str], callbacks: Mapping[str, Any]
    ) -> None:
        super().__init__(ModuleText(callbacks=dict(callbacks)), {})
        self._compiled = compiled
        self._names_of_symbols = symbols
        self.out.symbols.count = 1 + max(map(int, _SYMBOL.findall(compiled)), default=-1)
        self._graph = Graph()
        self._node: Node = self._graph.placeholder("edit")
        # Each holds its example, which keeps the key from being used again.
        self._by_example: dict[Hashable, Value] = {}

    @property
    def callbacks(self) -> dict[str, Callable[..., list[Any]]]:
        return self._module.callbacks

    def type_of(self, example: Any) -> str:
        self.out.symbols.adopt(self._names_of_symbols)
        return self.out.types.of(example)

    def parameter(self, name: str, type_text: str) -> Value:
        self.out.add_parameter(value := self.out.new_value(type_text), name)
        return value

    def as_value(self, meaning: Any) -> Value:
        return self._as_value(self._graph, meaning)

    def keep(self, number: int, operands: Sequence[Any], types: Sequence[str]) -> list[Value]:
        """A line of the graph. An operand is None if the trace shows it as a number."""
        values: list[Value] = []
        given = [None if operand is None else self.as_value(operand) for operand in operands]
        arguments = self.out.arguments([number, *given], {}, values)
        results = [self.out.new_value(each) for each in types]
        self.out.write(self._node, f'thunder.call "thunder::line"({arguments})', values, results)
        return results

    def stands_for(self, example: Any, meaning: Any) -> None:
        """Tells the calls that follow which value an example is."""
        if isinstance(example, _COMPUTED) and isinstance(meaning, Value):
            meaning.example = example
            self._by_example[_key(example)] = meaning

    def meaning_of(self, nested: Any) -> Any:
        self.out.symbols.adopt(self._names_of_symbols)

        def meaning(leaf: Any) -> Any:
            if isinstance(leaf, torch.SymInt):
                return self.out.known_size(leaf) or leaf
            if not isinstance(leaf, _COMPUTED):
                return leaf
            return self._by_example.get(_key(leaf)) or self._from_outside(leaf)

        return map_aggregate(nested, meaning)

    def _from_outside(self, tensor: Any) -> Any:
        """The program holds a real tensor, so that it sees what is later written to it."""
        if isinstance(tensor, FakeTensor) and tensor.constant is None:
            raise ValueError("a tensor is none of the trace's variables")
        real: Any = tensor.constant if isinstance(tensor, FakeTensor) else tensor

        def constant() -> list[torch.Tensor]:
            return [real]

        [value] = self.callback(constant, ((), {}), [real])
        self.stands_for(tensor, value)
        return value

    def operators(self) -> TorchDispatchMode:
        """While it is active, each of ATen's operators that runs on examples is written."""

        def write(op: Any, args: Any, kwargs: Any, result: Any) -> None:
            operands, named = self.meaning_of((args, kwargs))
            if not is_integer(result) or not self.out.known_size(result):
                self._note(result, self._import_operator(self._node, op, operands, named, result))

        return _Importing(write)

    def callback(self, function: Callable[..., Any], arguments: Any, examples: list[Any]) -> Any:
        """`function` gives a list. `arguments` are the meanings of its `args` and `kwargs`."""
        self.out.symbols.adopt(self._names_of_symbols)
        with unset_fake_temporarily():
            meanings = self._import_callback(self._node, function, arguments, examples)
        self._note(examples, meanings)
        return meanings

    def _note(self, examples: Any, meanings: Any) -> None:
        for example, meaning in zip(leaves(examples), leaves(meanings), strict=False):
            self.stands_for(example, meaning)

    def region(
        self,
        label: str,
        executor: str,
        function: Callable[..., Any],
        arguments: Any,
        fill: Callable[[dict[str, Value]], list[Value]],
    ) -> list[Value]:
        """`fill` gets its parameters by the names of its operands, and writes its members."""
        operands = [self.as_value(each) for each in computed_arguments(arguments)]
        parameters = [self.out.new_value(operand.type) for operand in operands]
        yielded: list[Value] = []

        def members() -> list[Value]:
            yielded.extend(fill({x.name: y for x, y in zip(operands, parameters, strict=True)}))
            return yielded

        body = self.out.region(parameters, members)
        results = [self.out.new_value(value.type) for value in yielded]
        self.callbacks[label] = Callback(function, arguments, results)
        names = ", ".join(operand.name for operand in operands)
        call = f"thunder.region {syntax.string(label)} on {syntax.string(executor)}({names})"
        self.out.write(self._node, call, operands, results, f" {body}")
        return results

    def finish(self, graph_name: str, results: Sequence[Any]) -> str:
        """The graph's module with the edit in it."""
        values = [self.as_value(result) for result in results]
        self.out.finish("private @edit", values, [f"thunder.edits = @{graph_name}"])
        functions, self._module.functions = "\n".join(self._module.functions), []
        edited = _MODULE.sub(lambda opening: f"{opening[0]}\n{functions}", self._compiled, 1)
        return f"{self._module}\n{edited}"
