"""Cuts Dynamo's graph around what the dialect cannot express: operators that hold subgraphs."""

import itertools
import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node

from thunder.dynamo.utils import SplitReason, SplitReasonType

THUNDER_PREFIX = "thunder_"
_INDUCTOR_PREFIX = "inductor_"

# AOTAutograd dissolves the other operators with subgraphs, such as checkpoints.
_CONTROL_FLOW = ("associative_scan", "cond", "flex_attention", "map_impl", "scan", "while_loop")


def _is_control_flow(node: Node) -> bool:
    target = node.target
    return isinstance(target, torch._ops.HigherOrderOperator) and target.name() in _CONTROL_FLOW


def _has_effect(node: Node) -> bool:
    """A call without a value is there for what it changes, such as grad mode or autocast."""
    example = node.meta.get("example_value")
    if isinstance(example, torch.Tensor):
        return not example.is_inference() and example._version > 0
    return example is None and node.op.startswith("call_")


def _goes_to_inductor(node: Node) -> bool:
    is_result = node.target is operator.getitem and isinstance(node.args[0], Node)
    return _is_control_flow(node.all_input_nodes[0] if is_result else node)


def _extract(
    root: GraphModule, inputs: Sequence[Node], run: Sequence[Node], output: Any
) -> GraphModule:
    graph = Graph()
    copies: dict[Node, Node] = {}

    def copy_of(node: Node) -> Node:
        if node not in copies:  # An attribute, which each part fetches for itself.
            copies[node] = graph.node_copy(node)
        return copies[node]

    for node in inputs:
        copies[node] = graph.placeholder(node.name)
        copies[node].meta["example_value"] = node.meta.get("example_value")
    for node in run:
        copies[node] = graph.node_copy(node, copy_of)
    graph.output(torch.fx.map_arg(output, copy_of))
    return GraphModule(root, graph)


def _whole(module: GraphModule, calls: Sequence[Node]) -> GraphModule:
    """A graph whose one submodule has the inputs and the outputs of `module`."""
    graph = Graph()
    placeholders = module.graph.find_nodes(op="placeholder")
    inputs = tuple(graph.placeholder(node.name) for node in placeholders)
    graph.output(graph.call_module(name := f"{THUNDER_PREFIX}0", inputs))
    part = _extract(module, placeholders, calls, module.graph.output_node().args[0])
    return GraphModule({name: part}, graph)


def _in_parts(module: GraphModule, calls: Sequence[Node]) -> GraphModule:
    """A graph that has a submodule for each run of calls with one compiler."""
    graph = Graph()
    placeholders = module.graph.find_nodes(op="placeholder")
    values = {node: graph.placeholder(node.name) for node in placeholders}
    # A tensor's size may be an expression over symbols that only these inputs bind.
    sizes = [n for n in placeholders if isinstance(n.meta.get("example_value"), torch.SymInt)]
    parts: dict[str, GraphModule] = {}
    for is_refused, group in itertools.groupby(calls, _goes_to_inductor):
        run = list(group)
        members = set(run)
        used = (operand for node in run for operand in node.all_input_nodes if operand in values)
        inputs = list(dict.fromkeys([*sizes, *used]))
        outputs = tuple(node for node in run if not members.issuperset(node.users))
        name = f"{_INDUCTOR_PREFIX if is_refused else THUNDER_PREFIX}{len(parts)}"
        parts[name] = _extract(module, inputs, run, outputs)
        call = graph.call_module(name, tuple(values[node] for node in inputs))
        for position, node in enumerate(outputs):
            values[node] = graph.call_function(operator.getitem, (call, position))
    graph.output(torch.fx.map_arg(module.graph.output_node().args[0], values.__getitem__))
    return GraphModule(parts, graph)


def split(module: GraphModule) -> tuple[GraphModule, list[SplitReason]]:
    """A graph of calls to submodules, and why there are others than `thunder_0`.

    A graph with side effects stays whole, because its parts would be compiled without knowing of
    them. Its control flow then runs in Python.
    """
    calls = [node for node in module.graph.nodes if node.op.startswith("call_")]
    refused = [node for node in calls if _is_control_flow(node)]
    if not refused or any(map(_has_effect, module.graph.nodes)):
        return _whole(module, calls), []
    reasons = [
        SplitReason(
            SplitReasonType.UNSUPPORTED_NODE,
            f"node with name: {node.name} and target: {node.target} holds subgraphs, "
            "which Thunder would run uncompiled",
        )
        for node in refused
    ]
    return _in_parts(module, calls), reasons
