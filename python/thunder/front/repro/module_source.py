"""Writes Dynamo's graph as a module that eager PyTorch runs, and that Dynamo captures again."""

import keyword
import operator
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node
from torch.fx.graph import magic_methods
from torch.fx.node import map_aggregate

from thunder._torch.dynamo import checkpoint_context_of
from thunder._torch.fx import attribute_at
from thunder._torch.operators import HigherOrderOperator
from thunder.front.repro.inputs import Input
from thunder.front.repro.spelling import Speller
from thunder.front.repro.text import block, literal

_GLOBALS = ("objects", "operator", "replay", "self")


@dataclass(frozen=True)
class GraphCopy:
    """A graph without its example values, safe from the compilers that rewrite the original."""

    graph: Graph
    attributes: Mapping[str, Any]
    # What chooses the values that a checkpoint saves.
    context_fn: Any

    @staticmethod
    def of(module: GraphModule) -> "GraphCopy":
        graph = Graph()
        copies: dict[Node, Node] = {}
        attributes: dict[str, Any] = {}
        for node in module.graph.nodes:
            args, kwargs = torch.fx.map_arg((node.args, node.kwargs), copies.__getitem__)
            copies[node] = graph.create_node(node.op, node.target, args, kwargs, node.name)
            if node.op in ("get_attr", "call_module") and node.target not in attributes:
                value = attribute_at(module, node.target)
                is_graph = isinstance(value, GraphModule)
                attributes[node.target] = GraphCopy.of(value) if is_graph else value
        return GraphCopy(graph, attributes, checkpoint_context_of(module))

    def __reduce__(self) -> tuple[Any, ...]:
        """As a flat list, since pickle would recurse from each node to the next."""
        nodes = [
            (it.op, it.target, *torch.fx.map_arg((it.args, it.kwargs), _named), it.name)
            for it in self.graph.nodes
        ]
        return _from_nodes, (nodes, self.attributes, self.context_fn)

    def calls(self) -> list[Node]:
        return [node for node in self.graph.nodes if node.op.startswith("call_")]


@dataclass(frozen=True)
class _Named:
    name: str


def _named(node: Node) -> Any:
    return _Named(node.name)


def _from_nodes(nodes: list[Any], attributes: Mapping[str, Any], context_fn: Any) -> GraphCopy:
    graph = Graph()
    made: dict[str, Node] = {}
    for op, target, *arguments, name in nodes:
        args, kwargs = map_aggregate(
            arguments, lambda each: made[each.name] if isinstance(each, _Named) else each
        )
        made[name] = graph.create_node(op, target, args, kwargs, name)
    return GraphCopy(graph, attributes, context_fn)


def _is_name(text: object) -> bool:
    return isinstance(text, str) and text.isidentifier() and not keyword.iskeyword(text)


class _Function:
    """The body of one graph. The graphs that it holds go into `helpers`, as functions."""

    def __init__(self, copy: GraphCopy, spell: Speller, helpers: dict[str, str]) -> None:
        self._copy = copy
        self._spell = spell
        self._helpers = helpers
        self._attributes = {target: self._attribute(target) for target in copy.attributes}
        self.names: dict[Node, str] = {}
        taken = {*_GLOBALS, *helpers}
        for node in copy.graph.nodes:
            if node.op == "get_attr":
                self.names[node] = self._attributes[node.target]
                continue
            name = node.name
            # A variable must not hide a module that the code names.
            while name in taken or name in sys.modules:
                name += "_"
            taken.add(name)
            self.names[node] = name
        self.placeholders = list(copy.graph.find_nodes(op="placeholder"))

    def statements(self, known: Mapping[Node, str]) -> list[str]:
        """`known` has the expressions for some nodes. Values are dropped as FX drops them."""
        calls = self._copy.calls()
        output = self._copy.graph.output_node()
        last_users = {used: node for node in [*calls, output] for used in node.all_input_nodes}
        lines = []
        for node in calls:
            expression = known.get(node) or self._call(node)
            lines.append(f"{self.names[node]} = {expression}" if node.users else expression)
            dead = [
                self.names[used]
                for used in node.all_input_nodes
                if last_users[used] is node and used.op.startswith("call_")
            ]
            lines[-1] += f"; del {', '.join(dead)}" if dead else ""
        return [*lines, f"return {self._value(output.args[0])}"]

    def _attribute(self, target: str) -> str:
        value = self._copy.attributes[target]
        if not isinstance(value, GraphCopy):
            return self._spell(value)
        inner = _Function(value, self._spell, self._helpers)
        name = re.sub(r"\W", "_", f"subgraph{len(self._helpers)}_{target}", flags=re.ASCII)
        parameters = ", ".join(inner.names[node] for node in inner.placeholders)
        self._helpers[name] = block(f"def {name}({parameters}):", inner.statements({}))
        return name

    def _value(self, value: Any) -> str:
        return literal(value, lambda x: self.names[x] if isinstance(x, Node) else self._spell(x))

    def _operand(self, value: Any) -> str:
        spelled = self._value(value)
        return f"({spelled})" if spelled.startswith("-") else spelled

    def _arguments(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> str:
        named = (
            f"{name}={self._value(value)}" if _is_name(name) else f"**{self._value({name: value})}"
            for name, value in kwargs.items()
        )
        return ", ".join([*map(self._value, args), *named])

    def _call(self, node: Node) -> str:
        target: Any = node.target
        args, kwargs = node.args, node.kwargs
        if node.op == "call_module":
            return f"{self._attributes[target]}({self._arguments(args, kwargs)})"
        if node.op == "call_method":
            return f"{self._member(args[0], target)}({self._arguments(args[1:], kwargs)})"
        # Dynamo captures the statement, but not the function.
        if target is operator.setitem and not node.users:
            return "{}[{}] = {}".format(*map(self._value, args))
        if target is getattr and len(args) == 2:
            return self._member(*args)
        if getattr(target, "__module__", None) == "_operator" and target.__name__ in magic_methods:
            return magic_methods[target.__name__].format(*map(self._operand, args))
        if isinstance(target, HigherOrderOperator):
            return self._higher_order_call(target.name(), args, dict(kwargs))
        return f"{self._spell(target)}({self._arguments(args, kwargs)})"

    def _member(self, owner: Any, name: Any) -> str:
        if isinstance(owner, Node) and _is_name(name):
            return f"{self.names[owner]}.{name}"
        return f"getattr({self._value(owner)}, {self._value(name)})"

    def _higher_order_call(self, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> str:
        """Some of these operators take only graph modules, so their public forms stand here."""
        if name == "tag_activation_checkpoint":
            self._spell.modules.add("torch.utils.checkpoint")
            if context_fn := self._copy.attributes[args[0].target].context_fn:
                kwargs["context_fn"] = context_fn
            return f"torch.utils.checkpoint.checkpoint({self._arguments(args, kwargs)})"
        if name == "autograd_function_apply":
            constant = kwargs.get("non_differentiable_idx") or ()
            arguments = self._arguments([*args[:2], tuple(constant), *args[2:]], {})
            return f"replay.TracedFunction.apply({arguments})"
        if name == "invoke_subgraph":
            return f"{self._value(args[0])}({self._arguments(args[2:], kwargs)})"
        return f"torch.ops.higher_order.{name}({self._arguments(args, kwargs)})"


def module_source(copy: GraphCopy, inputs: Sequence[Input], spell: Speller) -> str:
    """`DynamoModule`, which takes the inputs that are no size or stride of another."""
    helpers: dict[str, str] = {}
    function = _Function(copy, spell, helpers)
    parameters, sizes = ["self"], []
    unboxed: dict[Node, str] = {}
    for node, described in zip(function.placeholders, inputs, strict=True):
        name = function.names[node]
        if described.measures is None:
            parameters.append(name)
        elif node.users:
            position, method, dim = described.measures
            tensor = function.names[function.placeholders[position]]
            sizes.append(f"{name} = {tensor}.{method}({dim})")
        if described.is_boxed_float:
            unboxed |= dict.fromkeys(node.users, name)
    forward = block(f"def forward({', '.join(parameters)}):", sizes + function.statements(unboxed))
    module = block("class DynamoModule(torch.nn.Module):", [forward])
    return "\n\n\n".join([*helpers.values(), module])
