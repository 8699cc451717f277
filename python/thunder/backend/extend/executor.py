"""What all executors have in common."""

import re
from collections.abc import Callable, Hashable
from typing import Any

from torch.fx import GraphModule

from thunder import _C


class Executor:
    """Something that runs operations. This class itself stands for one that is built in."""

    def __init__(self, name: str, *, version: object = None) -> None:
        if not isinstance(name, str) or not re.fullmatch(r"[\w.-]+", name):
            raise ValueError(f"an executor's name has letters, digits and `_.-`; got {name!r}")
        self.name = name
        self.version = version
        self.implmap: dict[Hashable, Any] = {}
        self.opmap: dict[str, Any] = {}

    def pin(self, dynamo_graph: GraphModule) -> None:
        """Keeps AOTAutograd from dissolving the calls that this executor wants whole."""

    def implementation_of(self, call: Hashable) -> Any:
        """The `Implementation` with which it takes the calls of this id, or None."""
        return None

    def declaration(self) -> dict[str, object] | None:
        """What it claims, in the fields of `DeclaredExecutor.h`. None if it is built in."""
        return None

    def region_callbacks(self, module: _C.Module) -> dict[str, Callable[..., Any]]:
        """What runs each of its regions in a compiled module, by label."""
        return {}

    def __deepcopy__(self, memo: object) -> "Executor":
        """An executor is its name. Lightning, for one, copies the options of `torch.compile`."""
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Executor) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"thunder.extend.{type(self).__name__}({self.name!r})"
