"""Cuts Dynamo's graph around what the dialect cannot express: operators that hold subgraphs."""

import operator
from collections.abc import Sequence

import torch
from torch.fx import Graph, GraphModule, Node

from thunder.capture.parts import extract, has_effect, in_parts
from thunder.dynamo.utils import SplitReason, SplitReasonType

THUNDER_PREFIX = "thunder_"
_INDUCTOR_PREFIX = "inductor_"

# AOTAutograd dissolves the other operators with subgraphs, such as checkpoints.
_CONTROL_FLOW = ("associative_scan", "cond", "flex_attention", "map_impl", "scan", "while_loop")


def _is_control_flow(node: Node) -> bool:
    target = node.target
    return isinstance(target, torch._ops.HigherOrderOperator) and target.name() in _CONTROL_FLOW


def _prefix_of_part(node: Node) -> str:
    is_result = node.target is operator.getitem and isinstance(node.args[0], Node)
    is_refused = _is_control_flow(node.all_input_nodes[0] if is_result else node)
    return _INDUCTOR_PREFIX if is_refused else THUNDER_PREFIX


def _whole(module: GraphModule, calls: Sequence[Node]) -> GraphModule:
    """A graph whose one submodule has the inputs and the outputs of `module`."""
    graph = Graph()
    placeholders = module.graph.find_nodes(op="placeholder")
    inputs = tuple(graph.placeholder(node.name) for node in placeholders)
    graph.output(graph.call_module(name := f"{THUNDER_PREFIX}0", inputs))
    part = extract(module, placeholders, calls, module.graph.output_node().args[0])
    return GraphModule({name: part}, graph)


def split(module: GraphModule) -> tuple[GraphModule, list[SplitReason]]:
    """A graph of calls to submodules, and why there are others than `thunder_0`.

    A graph with side effects stays whole, because its parts would be compiled without knowing of
    them. Its control flow then runs in Python.
    """
    calls = [node for node in module.graph.nodes if node.op.startswith("call_")]
    refused = [node for node in calls if _is_control_flow(node)]
    if not refused or any(map(has_effect, module.graph.nodes)):
        return _whole(module, calls), []
    reasons = [
        SplitReason(
            SplitReasonType.UNSUPPORTED_NODE,
            f"node with name: {node.name} and target: {node.target} holds subgraphs, "
            "which Thunder would run uncompiled",
        )
        for node in refused
    ]
    return in_parts(module, _prefix_of_part), reasons
