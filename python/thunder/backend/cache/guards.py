"""Guards on the settings that a trace bakes in and Dynamo does not watch.

Each costs a few microseconds a call, so a graph gets only those that its operators read.
"""

import functools
import re

from torch.fx import GraphModule

from thunder._torch.dynamo import TracingContext
from thunder._torch.guards import guard_on
from thunder._torch.settings import (
    ATTENTION,
    LIBRARIES,
    Reader,
    fills_uninitialized_memory,
    readers,
)
from thunder.backend.cache.opaque import calls_users_code
from thunder.backend.cache.settings import einsum_path
from thunder.importer.control import nodes_within

# By a name for the user: the operators that read it, and how to read it.
_WATCHED: dict[str, tuple[str, list[Reader]]] = {
    "attention backends": ("attention|sdpa", readers(ATTENTION)),
    "enabled libraries": (
        r"conv(\d|_t|ol)|(batch|instance)_norm|lstm|gru|rnn|ctc_loss|grid",
        readers(LIBRARIES),
    ),
    "opt_einsum": ("einsum", [einsum_path]),
    "fill_uninitialized_memory": ("empty|resize", [fills_uninitialized_memory]),
}


def _read(name: str) -> list[object]:
    return [read() for read in _WATCHED[name][1]]


def _is_unchanged(name: str, traced: list[object], _locals: object) -> bool:
    return _read(name) == traced


def guard_settings(dynamo_graph: GraphModule) -> None:
    """Makes Dynamo compile again when one of them differs from what it is now."""
    if not TracingContext.try_get():
        return
    calls = [node for node in nodes_within(dynamo_graph) if node.op.startswith("call")]
    called = " ".join({str(getattr(node.target, "__name__", node.target)) for node in calls})
    may_read_any = any(map(calls_users_code, calls))
    for name, (operators, _) in _WATCHED.items():
        if may_read_any or re.search(operators, called):
            check = functools.partial(_is_unchanged, name, _read(name))
            guard_on(check, f"PyTorch's settings changed: {name}")
