"""Calls that only Python can make: higher-order ops, and operators with opaque arguments."""

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any

from torch.fx.node import map_aggregate

from thunder.importer.values import Size, Value

Path = tuple[int, ...]

_COMPUTED: Any = object()


def _result_paths(example: object, path: Path = ()) -> Iterator[Path]:
    if isinstance(example, list | tuple):
        for index, item in enumerate(example):
            yield from _result_paths(item, (*path, index))
    elif example is not None:
        yield path


class Callback:
    """Takes the computed arguments flat, and gives those results that have an example, flat.

    Everything else that the function needs, subgraphs included, stays here in Python.
    """

    def __init__(self, function: Callable[..., Any], arguments: Any, example: object) -> None:
        self.function = function
        self._arguments = map_aggregate(
            arguments, lambda leaf: _COMPUTED if isinstance(leaf, Value | Size) else leaf
        )
        self._result_paths = list(_result_paths(example))

    def __call__(self, *computed: Any) -> list[Any]:
        supply = iter(computed)
        args, kwargs = map_aggregate(
            self._arguments, lambda leaf: next(supply) if leaf is _COMPUTED else leaf
        )
        result = self.function(*args, **kwargs)
        return [functools.reduce(operator.getitem, path, result) for path in self._result_paths]


def computed_arguments(arguments: Any) -> list[Value | Size]:
    """In the order in which a callback takes them."""
    found: list[Any] = []
    map_aggregate(arguments, found.append)
    return [leaf for leaf in found if isinstance(leaf, Value | Size)]
