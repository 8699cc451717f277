"""Splits a training graph into forward and backward where the compiler's passes say."""

import json
import operator
import warnings
from collections.abc import Container, Iterable, Sequence
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node
from torch.utils.checkpoint import CheckpointPolicy

from thunder._torch.aot import (
    aot_config,
    min_cut_rematerialization_partition,
    must_be_in_backward,
    saving_what,
)
from thunder.backend.capture.mirror import Mirror, is_seed
from thunder.backend.compile_options import CompileOptions, memory_budget
from thunder.backend.extend import Executor, get_default_executors
from thunder.backend.graphs import CompiledGraph
from thunder.importer.joint import import_joint
from thunder.importer.values import leaves

aten = torch.ops.aten
# For those who hand it to AOTAutograd beside `partition_for_fusion`, which needs none.
DECOMPOSITIONS: dict[Any, Any] = {}

_POLICIES = {
    CheckpointPolicy.MUST_SAVE: "save",
    CheckpointPolicy.MUST_RECOMPUTE: "recompute",
    CheckpointPolicy.PREFER_RECOMPUTE: "recompute",
}
_NUMBERS = (torch.SymInt, torch.SymFloat, torch.SymBool, int, float)


def _only_in_backward(graph: Graph) -> set[Node]:
    found: set[Node] = set()
    for node in graph.nodes:
        if is_seed(node) or must_be_in_backward(node) or not found.isdisjoint(node.all_input_nodes):
            found.add(node)
    return found - {graph.output_node()}


def _handed_over(
    graph: Graph, gradients: Iterable[Node], marks: Mirror, in_forward: Container[Node]
) -> list[Node]:
    """What backward reads and does not compute. The IR has no ops for arithmetic on sizes."""
    pinned = _only_in_backward(graph)

    def is_computed(node: Node) -> bool:
        example = node.meta.get("val")
        if node in pinned or node.op == "get_attr" or isinstance(example, torch.device):
            return True
        if node.op == "placeholder" or node in marks.saved:
            return False
        if isinstance(example, _NUMBERS):
            others = (
                x for x in node.all_input_nodes if not isinstance(x.meta.get("val"), _NUMBERS)
            )
            return all(x not in in_forward and is_computed(x) for x in others)
        if node.meta.get("recompute") is CheckpointPolicy.MUST_SAVE:
            return isinstance(example, tuple | list)
        is_item = node.target is operator.getitem
        return (node.all_input_nodes[0] if is_item else node) in marks.in_backward

    pending = [*pinned, *gradients]
    seen, saved = set(pending), set()
    while pending:
        if not is_computed(node := pending.pop()):
            saved.add(node)
            continue
        pending += (source for source in node.all_input_nodes if source not in seen)
        seen.update(node.all_input_nodes)
    return [node for node in graph.nodes if node in saved]


def partition_for_fusion(
    joint: GraphModule,
    inputs: Any,
    *,
    num_fwd_outputs: int,
    executors: Sequence[Executor] | None = None,
    **settings: Any,
) -> tuple[GraphModule, GraphModule]:
    options = CompileOptions.current()
    if aot_config.aggressive_recomputation:
        message = "Thunder ignores aggressive_recomputation; its option memory_budget does that"
        warnings.warn(message, stacklevel=1)

    def choose(
        graph: Graph, in_forward: Container[Node], kept: Container[Node], budget: float
    ) -> list[Node]:
        pinned = _only_in_backward(graph)

        def policy_of(node: Node) -> str | None:
            if node in pinned:
                return "backward"
            if node in in_forward or node.meta.get("partitioner_tag") == "is_forward":
                return _POLICIES.get(node.meta.get("recompute"))  # type: ignore[arg-type]
            return "gradient"

        imported = import_joint(graph, policy_of)
        placeholders = list(enumerate(graph.find_nodes(op="placeholder")))
        own = memory_budget(options)
        chosen = {
            "seeds": ",".join(str(at) for at, node in placeholders if is_seed(node)),
            "kept": ",".join(str(at) for at, node in placeholders if node in kept),
            "budget": str(float(budget if own is None else own)),
        }
        spelled = " ".join(f"{name}={value}" for name, value in chosen.items() if value)
        whole = CompiledGraph(
            "joint", imported.imported, executors or get_default_executors(), options
        )
        module = whole.module("import")
        mirror = Mirror(graph, imported, json.loads(module.joint_graph()))
        module.run(
            f"func.func(thunder-skip-aliases),{whole.pipeline('claim')},"
            f"func.func(thunder-retype-saved,thunder-choose-saved{{{spelled}}})"
        )
        mirror.follow(json.loads(module.joint_graph()))
        graph.eliminate_dead_code()
        gradients = list(leaves(graph.output_node().args[0]))[num_fwd_outputs:]
        return _handed_over(graph, filter(None, gradients), mirror, in_forward)

    with saving_what(choose):
        return min_cut_rematerialization_partition(
            joint, inputs, num_fwd_outputs=num_fwd_outputs, **settings
        )
