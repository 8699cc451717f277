"""What a node stands for: one of these, a Python constant, or a nested list of them."""

import operator
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from torch._guards import detect_fake_mode
from torch.fx import Node
from torch.fx.node import map_arg


@dataclass(slots=True)
class Value:
    """An SSA value."""

    name: str
    type: str
    example: object = None


@dataclass(slots=True)
class Size:
    """An integer that the graph's symbols determine. It needs no SSA value."""

    expression: str

    @property
    def type(self) -> str:
        return f"!thunder.int<{self.expression}>"


def leaves(nested: object) -> Iterator[Any]:
    if isinstance(nested, list | tuple):
        for item in nested:
            yield from leaves(item)
    else:
        yield nested


def example_of(node: Node) -> Any:
    """The value that tracing recorded. Higher-order ops may have none, so it is reconstructed."""
    if "val" in node.meta:
        return node.meta["val"]
    if node.op == "get_attr":
        return operator.attrgetter(str(node.target))(node.graph.owning_module)
    if not node.users or not callable(node.target):
        return None
    if all(user.target is operator.getitem for user in node.users):
        items = {user.args[1]: user for user in node.users}
        if all("val" in user.meta for user in items.values()):
            count = 1 + max(index for index in items if isinstance(index, int))
            return [items[i].meta["val"] if i in items else None for i in range(count)]
    args, kwargs = map_arg(node.args, example_of), map_arg(node.kwargs, example_of)
    with detect_fake_mode([other.meta.get("val") for other in node.graph.nodes]) or nullcontext():
        return node.target(*args, **kwargs)
