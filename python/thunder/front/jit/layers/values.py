"""The values of one call of a layer, described so that another call can have its own."""

import functools
from collections.abc import Hashable
from typing import Any

import torch
from torch.fx import Node

from thunder._torch import variables as dynamo
from thunder._torch.variables import Variable
from thunder.backend.blocks.signature import signature

# A kind, and what tells values of that kind apart.
Description = tuple[str, Any]

_MUTABLE = (dynamo.ListVariable, dynamo.ConstDictVariable)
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
        # Lists and dictionaries, which are numbered as nodes are.
        self.containers: list[Variable] = []
        # The mutation types of what the layer's own code has made.
        self.made: dict[int, object] = {}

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
        if kind is dynamo.TupleVariable:
            return "tuple", tuple(self.describe(item, arrives=arrives) for item in variable.items)
        if kind in _MUTABLE:
            return self._describe_container(variable, arrives=arrives)
        if kind is dynamo.UserDefinedObjectVariable and arrives:
            self.objects.append(variable)
        elif kind not in _AS_THEY_ARE and not any(variable is known for known in self.objects):
            raise Unrepeatable(f"it takes or gives a {variable.python_type_name()}")
        return "same", (id(variable), Box(variable))

    def _describe_container(self, variable: Variable, *, arrives: bool) -> Description:
        number = next((at for at, each in enumerate(self.containers) if each is variable), None)
        if number is None:
            if not (arrives or id(variable.mutation_type) in self.made):
                raise Unrepeatable(f"it hands on a {variable.python_type_name()} from elsewhere")
            number = len(self.containers)
            self.containers.append(variable)
        elif not arrives:
            return "container", number
        describe = functools.partial(self.describe, arrives=arrives)
        if type(variable) is dynamo.ListVariable:
            return "list", (number, tuple(map(describe, variable.items)))
        variable.install_dict_keys_match_guard()
        pairs = variable.items.items()
        return "dict", (number, tuple((self.describe(k.vt), describe(item)) for k, item in pairs))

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
        if kind == "constant":
            return dynamo.ConstantVariable.create(which[-1].content)
        if kind == "same":
            return which[-1].content
        if kind == "tuple":
            return dynamo.TupleVariable([self.build(item, own) for item in which])
        if kind == "container":
            return self.containers[which]
        if kind in ("list", "dict"):
            return self._build_container(kind, *which, own=own)
        node = self.node_for(description, own)
        if node not in self.variables:
            self.variables[node] = dynamo.variable_of(self.tracer, node)
        return self.variables[node]

    def _build_container(
        self, kind: str, number: int, items: Any, *, own: dict[str, Node]
    ) -> Variable:
        # Its number comes before those of its items.
        self.containers.append(None)
        mutable = {"mutation_type": dynamo.ValueMutationNew()}
        made: Variable
        if kind == "list":
            made = dynamo.ListVariable([self.build(item, own) for item in items], **mutable)
        else:
            pairs = {self.build(key, own): self.build(item, own) for key, item in items}
            made = dynamo.ConstDictVariable(pairs, **mutable)
        self.containers[number] = made
        return made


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
