"""Nested containers of arguments and results, as `thunder.core.pytree`."""

from collections.abc import Iterable
from typing import Any

from thunder._torch import trees

tree_flatten = trees.tree_flatten
tree_map = trees.tree_map
tree_unflatten = trees.tree_unflatten


def tree_iter(nested: Any) -> Iterable[Any]:
    return iter(trees.tree_leaves(nested))
