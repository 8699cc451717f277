"""The inputs of Dynamo's graph, as the user knows them."""

import re

import torch
from torch.fx import GraphModule

from thunder._torch.descriptors import PlainAOTInput
from thunder._torch.dynamo import source_of
from thunder._torch.guards import Source
from thunder._torch.modules import CHILD_TABLE, STATE_TABLES
from thunder.backend.traces.printing import RESERVED

_PLUMBING = {CHILD_TABLE, "__self__"}
_ACCESSED = re.compile(r"\b[LG]\[.*")


def input_sources(module: GraphModule) -> list[Source | None]:
    """How each input is found from the frame. None if Dynamo did not make the graph."""
    placeholders = module.graph.find_nodes(op="placeholder")
    return [source_of(node) for node in placeholders]


def _name(source: Source | None) -> str | None:
    """`x` for `L['x']`, and `t_0_weight` for `L['self']._modules['0']._parameters['weight']`."""
    access = _ACCESSED.search(source.name) if source else None
    if not access:
        return None
    words = [word for word in re.findall(r"\w+", access[0])[1:] if word not in _PLUMBING]
    if STATE_TABLES.isdisjoint(words):
        return "_".join(words)
    return "_".join(["t", *(word for word in words[1:] if word not in STATE_TABLES)])


def variable_names(module: GraphModule) -> list[str]:
    """For a trace. A symbolic number is named after its symbol, which sizes are spelled with."""
    names: dict[str, None] = {}
    for node in module.graph.find_nodes(op="placeholder"):
        example = node.meta.get("example_value")
        symbol = str(example) if isinstance(example, torch.SymInt) else ""
        wanted = (symbol, _name(source_of(node)) or "", node.name)
        name = next(each for each in wanted if each.isidentifier())
        while name in names or name in RESERVED:
            name += "_"
        names[name] = None
    return list(names)


class InputNames:
    """Carries the names over to the placeholders of the graphs that AOTAutograd derives."""

    def __init__(self, dynamo_graph: GraphModule) -> None:
        self._names = [_name(source) for source in input_sources(dynamo_graph)]
        # AOTAutograd numbers the items of a list input one by one.
        placeholders = dynamo_graph.graph.find_nodes(op="placeholder")
        if any(isinstance(node.meta.get("example_value"), list) for node in placeholders):
            self._names = []

    def __repr__(self) -> str:
        return f"InputNames({self._names})"

    def of(self, module: GraphModule) -> dict[str, str]:
        names = {}
        for node in module.graph.find_nodes(op="placeholder"):
            origin = node.meta.get("desc")
            is_known = isinstance(origin, PlainAOTInput) and origin.idx < len(self._names)
            if is_known and (name := self._names[node.meta["desc"].idx]):
                names[node.name] = name
        return names
