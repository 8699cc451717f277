"""The operators whose subgraphs Thunder cannot compile, so that Python runs them."""

import functools
import re
from collections.abc import Callable, Iterator, Mapping
from string import digits
from typing import Any

from torch.fx import GraphModule, Node

from thunder._torch.operators import HigherOrderOperator
from thunder.backend.uncompiled.notices import Notices, Place, running_notices

Callback = Callable[..., list[Any]]

_FLEX = "flex_attention"
_RUN_IN_PYTHON = ("associative_scan", "map_impl", "scan")
_FRAME = re.compile(r'File "(.*)", line (\d+)')


def runs_in_python(node: Node) -> bool:
    """As far as Dynamo's graph tells. On the CPU, the compiler decides about `flex_attention`."""
    if not isinstance(node.target, HigherOrderOperator):
        return False
    if node.target.name() == _FLEX:
        known = node.all_input_nodes[0].meta
        return not getattr(known.get("example_value", known.get("val")), "is_cpu", True)
    return node.target.name() in _RUN_IN_PYTHON


def with_warnings(callbacks: Mapping[str, Callback]) -> dict[str, Callback]:
    """Has those of `flex_attention` on the CPU warn, if the program calls them after all."""
    notices = running_notices.get() or Notices()

    def warn_and_call(name: str, query: Any, *rest: Any) -> list[Any]:
        if query.is_cpu:
            cause = "Python computes all its scores at once; the trace says why no kernel does"
            notices.give(name, _FLEX, cause)
        return callbacks[name](query, *rest)

    return {
        name: functools.partial(warn_and_call, name) if name.rstrip(digits) == _FLEX else callback
        for name, callback in callbacks.items()
    }


def _nodes(module: GraphModule) -> Iterator[Node]:
    for each in module.modules():
        yield from each.graph.nodes if isinstance(each, GraphModule) else ()


def warn_of_python_subgraphs(module: GraphModule) -> None:
    notices = running_notices.get() or Notices()
    for node in filter(runs_in_python, _nodes(module)):
        frames = reversed(_FRAME.findall(node.stack_trace or ""))
        places = [Place(file, int(line)) for file, line in frames]
        cause = "Thunder has no kernel for it, so Python runs it and its subgraphs"
        notices.give((node.target, *places), str(node.target), cause, places)
