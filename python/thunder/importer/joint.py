"""Imports a graph that holds forward and backward, and notes which node became which op."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torch.fx import Graph, Node

from thunder._torch.fakes import unset_fake_temporarily
from thunder.importer.graph import ImportedGraph, Importer
from thunder.importer.symbols import Integer
from thunder.importer.values import Value
from thunder.importer.writer import ModuleText


@dataclass(frozen=True)
class WrittenOp:
    node: Node
    operands: Sequence[Value]
    results: Sequence[Value]


@dataclass(frozen=True)
class ImportedJoint:
    imported: ImportedGraph
    inputs: Sequence[Value]
    # By their `thunder.node`. The last is the `return`.
    ops: Sequence[WrittenOp]
    meanings: Mapping[Node, Any]
    numbers: Mapping[str, Integer]


def import_joint(graph: Graph, policy_of: Callable[[Node], str | None]) -> ImportedJoint:
    ops: list[WrittenOp] = []

    def tag(node: Node, operands: Sequence[Value], results: Sequence[Value]) -> list[str]:
        if node.graph is not graph:
            return []
        ops.append(WrittenOp(node, operands, results))
        policy = policy_of(node)
        return [
            f"thunder.node = {len(ops) - 1}",
            *([f'thunder.policy = "{policy}"'] * bool(policy)),
        ]

    text = ModuleText()
    importer = Importer(text, {}, tag=tag)
    with unset_fake_temporarily():
        importer.import_graph(graph, "joint", {}, ())
    out = importer.out
    ops.append(WrittenOp(graph.output_node(), out.outputs, ()))
    imported = ImportedGraph(str(text), {}, {}, "cuda" in text.device_types)
    return ImportedJoint(imported, out.parameters, ops, importer.meanings, out.symbols.numbers)
