"""A trace that has been captured or edited, as Python. The compiler prints the others."""

import keyword
import re
from collections.abc import Iterator, Sequence
from typing import Any

from torch.fx import Node

from thunder.backend.language.bound import BoundSymbol
from thunder.backend.language.proxies import IntegerProxy, Proxy, TensorProxy
from thunder.backend.language.sizes import as_size
from thunder.backend.traces.symbol import MODULES
from thunder.importer.locations import last_frame

_IMPORTS = {
    "math": "import math",
    "operator": "import operator",
    "thunder": "import thunder",
    "control": "import thunder.core.control as control",
    "prims": "import thunder.core.prims as prims",
    "ltorch": "import thunder.torch as ltorch",
    "torch": "import torch",
}
RESERVED = frozenset(
    [
        *MODULES,
        *keyword.kwlist,
        "_",
        "complex",
        "float",
        "getattr",
        "max",
        "min",
        "slice",
        "thunder",
    ]
)


def comments(text: str) -> list[str]:
    return [f"# {line}".replace("\0", r"\0") for line in text.splitlines()]


def _as_they_run(lines: Sequence[BoundSymbol]) -> Iterator[BoundSymbol]:
    """A region whose members were edited is no longer the function that was compiled."""
    for bsym in lines:
        is_dissolved = bsym.has_new_members and not bsym.new_globals
        yield from _as_they_run(bsym.subsymbols) if is_dissolved else [bsym]


class Printer:
    """`objects` gets the globals that the text needs, besides modules."""

    def __init__(self, taken: set[str]) -> None:
        self.objects: dict[str, Any] = {}
        self._taken = taken | RESERVED
        self._bound: set[str] = set()
        self._place: object = None

    def function(
        self, name: str, inputs: Sequence[Proxy], lines: Sequence[BoundSymbol], depth: int
    ) -> tuple[list[str], list[str]]:
        """The imports, and the function."""
        lines = list(_as_they_run(lines))
        self._bound = {str(proxy.name) for proxy in inputs}
        for bsym in lines:
            if bsym.origin:
                self.objects |= bsym.origin._call_ctx
        body = [text for proxy in inputs for text in self._bindings(proxy)]
        first = next((at for at, x in enumerate(lines) if x.sym.name != "unpack_trivial"), 0)
        body[:0] = (bsym.line for bsym in lines[:first])
        for bsym in lines[first:]:
            body += self._comments_above(bsym)
            body.append(bsym.spelled(self._name_of))
            body += (f"  {text}" for text in self._members(bsym, depth - 1))
            body += (text for proxy in bsym.flat_proxy_outs for text in self._bindings(proxy))
        code = "\n".join(text for text in body if not text.lstrip().startswith("#"))
        used = {"thunder", "torch", *re.findall(r"\b(\w+)\.", code)}
        head = f"def {name}({', '.join(str(proxy.name) for proxy in inputs)}):"
        indented = (f"  {text}" if text else "" for text in (body if code else [*body, "pass"]))
        return [line for module, line in _IMPORTS.items() if module in used], [head, *indented]

    def _name_of(self, value: Any) -> str:
        if known := next((name for name, held in self.objects.items() if held is value), None):
            return known
        stem = name = re.sub(r"\W|^(?=\d)", "_", getattr(value, "__name__", None) or "constant")
        count = 0
        while name in self._taken or name in self.objects:
            name = f"{stem}_{(count := count + 1)}"
        self.objects[name] = value
        return name

    def _comments_above(self, bsym: BoundSymbol) -> Iterator[str]:
        node = bsym.origin.source if bsym.origin else None
        place = last_frame(node.stack_trace or "") if isinstance(node, Node) else None
        if place and place != self._place:
            self._place = place
            yield ""
            yield from comments(f"{place[0]}:{place[1]}: \t{place[2]}")
        yield from comments(bsym.header if isinstance(bsym.header, str) else "\n".join(bsym.header))

    def _members(self, bsym: BoundSymbol, depth: int) -> Iterator[str]:
        for member in bsym.subsymbols if depth else ():
            yield from comments(member.line)
            yield from (f"  {text}" for text in self._members(member, depth - 1))

    def _bindings(self, proxy: Proxy) -> Iterator[str]:
        """Gives their values to the symbols that first appear in this variable's type."""
        found: list[tuple[Any, str]] = []
        if isinstance(proxy, TensorProxy):
            for method, sizes in (("size", proxy.shape), ("stride", proxy.strides or ())):
                found += ((size, f"{proxy.name}.{method}({at})") for at, size in enumerate(sizes))
        elif isinstance(proxy, IntegerProxy):
            found.append((as_size(proxy.value), str(proxy.name)))
        for size, source in found:
            if size is not None and str(size).isidentifier() and str(size) not in self._bound:
                self._bound.add(str(size))
                yield f"{size} = {source}"
