"""Puts copies of a template's nodes where a graph calls it."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor
from torch.fx import Node
from torch.fx.node import map_arg

from thunder._torch.nested import making_fakes
from thunder._torch.tensors import storage_key
from thunder.backend.blocks.template import Half

# Autograd's numbers tie a gradient to its operator. Each copy gets a range of its own.
_NUMBERS_PER_COPY = 1 << 32


class Examples:
    """The example values of one copy. Later steps tell views apart by their storages."""

    def __init__(self, fake_mode: Any) -> None:
        self._fake_mode = fake_mode
        # By the key of a storage in the template, a tensor on the storage that stands for it.
        self._bases: dict[int, Tensor] = {}

    def bind(self, nodes: Sequence[Node], values: Sequence[Any]) -> None:
        for node, value in zip(nodes, values, strict=True):
            if isinstance(value, Tensor):
                self._bases.setdefault(storage_key(node.meta["val"]), value)

    def of(self, nodes: Sequence[Node]) -> list[Any]:
        def own(value: Any) -> Any:
            if isinstance(value, tuple | list):
                return type(value)(map(own, value))
            if not isinstance(value, Tensor):
                return value
            made = fake_like(value, self._bases.get(key := storage_key(value)))
            self._bases.setdefault(key, made)
            return made

        with making_fakes(self._fake_mode) as fake_like:
            return [own(node.meta.get("val")) for node in nodes]


class Copy:
    """Of one template's forward, and then maybe of its backward."""

    def __init__(self, fake_mode: Any, number: int) -> None:
        self._examples, self._number = Examples(fake_mode), number
        self._copies: dict[Node, Node] = {}

    def replace(self, call: Node, inputs: Sequence[Node], half: Half) -> None:
        """`call` gives a list of tensors, which its users take apart."""
        self._copies |= zip(half.inputs, inputs, strict=True)
        # A size that tracing has fixed comes as a number.
        self._examples.bind(half.inputs, map_arg(list(inputs), lambda node: node.meta["val"]))
        self._examples.bind(half.outputs, call.meta["val"][: len(half.outputs)])
        with call.graph.inserting_before(call):
            for node, example in zip(half.nodes, self._examples.of(half.nodes), strict=True):
                self._copies[node] = self._copied(node, example, call)
        for item in list(call.users):
            if (at := item.args[1]) < len(half.outputs):  # type: ignore[operator]
                item.replace_all_uses_with(self._copies[half.outputs[at]])  # type: ignore[index]

    def _copied(self, node: Node, example: Any, call: Node) -> Node:
        copy = call.graph.node_copy(node, self._copies.__getitem__)
        if node.op == "get_attr":
            copy.target = f"_block{self._number}{node.target}"
            constant = getattr(node.graph.owning_module, str(node.target))
            setattr(call.graph.owning_module, copy.target, constant)
        if "val" in node.meta:
            copy.meta["val"] = example
        if "seq_nr" in node.meta:
            copy.meta["seq_nr"] += self._number * _NUMBERS_PER_COPY
        if tag := call.meta.get("partitioner_tag"):
            copy.meta["partitioner_tag"] = tag
        return copy
