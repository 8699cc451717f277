"""The values of one call of a layer, described so that another call can have its own."""

from collections.abc import Hashable
from typing import Any

import torch
from torch.fx import Node

from thunder._torch import variables as dynamo
from thunder._torch.variables import Variable
from thunder.backend.blocks.signature import signature

# A kind, and what tells values of that kind apart.
Description = tuple[str, Any]

_SEQUENCES = {dynamo.TupleVariable: "tuple", dynamo.ListVariable: "list"}
_IN_GRAPH = (dynamo.TensorVariable, dynamo.SymNodeVariable)
_AS_THEY_ARE = (dynamo.UserFunctionVariable, dynamo.UnspecializedNNModuleVariable)


class Unrepeatable(Exception):
    """This call of a layer does something that no record can repeat."""


class Values:
    """Numbers the nodes that belong to the call, in the order in which it meets them."""

    def __init__(self, tracer: Any, root: Any) -> None:
        self.tracer, self.root = tracer, root
        self.nodes: list[Node] = []
        self.numbers: dict[Node, int] = {}
        self.variables: dict[Node, Variable] = {}
        # Among the arguments: objects with state of their own, such as a cache.
        self.objects: list[Variable] = []
        self.containers: list[Variable] = []

    def number(self, node: Node) -> None:
        self.numbers[node] = len(self.nodes)
        self.nodes.append(node)

    def path_of(self, source: Any) -> str | None:
        """How it is reached from the layer, if it is."""
        name, root = source.name, self.root.name
        return name.replace(root, "layer") if root in name else None

    def operand(self, node: Node) -> Description:
        if node in self.numbers:
            return "number", self.numbers[node]
        argument = node.meta.get("grapharg")
        if argument and argument.source and (path := self.path_of(argument.source)):
            return "own", path
        return "outer", node

    def describe(self, variable: Variable, *, arrives: bool = False) -> Description:
        """The nodes in a value that `arrives` from outside the layer's code get numbers."""
        try:
            variable = variable.realize()
        except dynamo.Unsupported as error:
            # That is no graph break as long as the layer leaves it alone.
            raise Unrepeatable("Dynamo cannot read one of its arguments") from error
        kind = type(variable)
        if issubclass(kind, dynamo.ConstantVariable):
            return "constant", (type(variable.value), repr(variable.value), Box(variable.value))
        if kind in _IN_GRAPH:
            return self._describe_node(variable, arrives=arrives)
        if kind in _SEQUENCES:
            self.containers.append(variable)
            items = tuple(self.describe(item, arrives=arrives) for item in variable.items)
            return _SEQUENCES[kind], items
        if kind is dynamo.ConstDictVariable:
            self.containers.append(variable)
            variable.install_dict_keys_match_guard()
            pairs = ((key.vt, item) for key, item in variable.items.items())
            return "dict", tuple(
                (self.describe(key), self.describe(item, arrives=arrives)) for key, item in pairs
            )
        if kind is dynamo.UserDefinedObjectVariable and arrives:
            self.objects.append(variable)
        elif kind not in _AS_THEY_ARE and not any(variable is known for known in self.objects):
            raise Unrepeatable(f"it takes or gives a {variable.python_type_name()}")
        return "same", (id(variable), Box(variable))

    def _describe_node(self, variable: Variable, *, arrives: bool) -> Description:
        if self.tracer.output.side_effects.store_attr_mutations.get(variable):
            raise Unrepeatable("a tensor has been given attributes")
        node = variable.proxy.node
        self.variables[node] = variable
        if arrives and node not in self.numbers:
            self.number(node)
            return "new", signature(node.meta["example_value"])
        return self.operand(node)

    def node_for(self, description: Description, own: dict[str, Node]) -> Node:
        kind, which = description
        if kind == "number":
            return self.nodes[which]
        return own[which] if kind == "own" else which

    def build(self, description: Description, own: dict[str, Node]) -> Variable:
        kind, which = description
        mutable = {"mutation_type": dynamo.ValueMutationNew()}
        if kind == "constant":
            return dynamo.ConstantVariable.create(which[-1].content)
        if kind == "same":
            return which[-1].content
        if kind == "tuple":
            return dynamo.TupleVariable([self.build(item, own) for item in which])
        if kind == "list":
            return dynamo.ListVariable([self.build(item, own) for item in which], **mutable)
        if kind == "dict":
            items = {self.build(key, own): self.build(item, own) for key, item in which}
            return dynamo.ConstDictVariable(items, **mutable)
        node = self.node_for(description, own)
        if node not in self.variables:
            self.variables[node] = dynamo.variable_of(self.tracer, node)
        return self.variables[node]


class Box:
    """Carries something through a description, and is left out when two are compared."""

    def __init__(self, content: Any) -> None:
        self.content = content

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Box)

    def __hash__(self) -> int:
        return 0


def is_plain_tensor(variable: Variable) -> bool:
    kinds: tuple[Hashable, ...] = (torch.Tensor, torch.nn.Parameter)
    return type(variable) is dynamo.TensorVariable and variable.class_type in kinds
