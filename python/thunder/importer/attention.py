"""The score and mask functions of `flex_attention`, as regions of its callback."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node

from thunder.importer import syntax
from thunder.importer.types import is_plain_tensor
from thunder.importer.values import Value, evaluate
from thunder.importer.writer import FunctionWriter

_ARGUMENTS = 9


def _for_wide_scores(function: GraphModule) -> Graph:
    """It was traced for scores of the query's dtype, but eager gives it at least f32."""
    score = function.graph.find_nodes(op="placeholder")[0].meta["val"]
    if score.dtype.itemsize >= torch.float32.itemsize:
        return function.graph
    graph: Graph = GraphModule(function, copy.deepcopy(function.graph)).graph
    first = graph.find_nodes(op="placeholder")[0]
    first.meta["val"] = evaluate(graph, torch.Tensor.float, [first], {})
    for node in graph.nodes:
        if node.op == "call_function":
            node.meta["val"] = evaluate(graph, node.target, node.args, node.kwargs)
    return graph


def attention_regions(
    out: FunctionWriter,
    node: Node,
    args: Sequence[Any],
    operands: Sequence[Value],
    inline: Callable[[Graph, Sequence[Any]], Any],
) -> str:
    """`args` are the meanings of the call's arguments. Empty if no kernel could run the call."""
    if len(args) != _ARGUMENTS:
        return ""
    query, _, _, score_mod, (*_, mask_mod), scale, _, of_score, of_mask = args
    on_cpu = is_plain_tensor(query.example) and query.example.is_cpu
    if not (on_cpu and isinstance(score_mod, GraphModule) and isinstance(mask_mod, GraphModule)):
        return ""

    def region(graph: Graph, captured: Sequence[Any], *, is_score: bool) -> str:
        examples = [each.meta["val"] for each in graph.find_nodes(op="placeholder")]
        examples = examples[: len(examples) - len(captured)]
        scalars = [out.new_value(out.types.of(each), each) for each in examples]
        copies = [out.new_value(each.type, each.example) for each in operands]
        inner = {each.name: own for each, own in zip(operands, copies, strict=True)}

        def within(argument: Any) -> Any:
            return inner[argument.name] if isinstance(argument, Value) else argument

        def fill() -> Value:
            given = [*scalars, *map(within, captured)]
            if is_score:
                factors: list[Value] = []
                spelled = out.arguments([scalars[0], within(scale)], {}, factors)
                given[0] = out.new_value(scalars[0].type, examples[0])
                out.write(node, f"thunder.aten.mul.Tensor({spelled})", factors, given[:1])
            result = inline(graph, given)
            example = result.example if isinstance(result, Value) else None
            is_scalar = is_plain_tensor(example) and example.ndim == 0
            if not (is_scalar and (is_score or result.example.dtype == torch.bool)):
                raise syntax.UnspellableError(result)
            return result  # type: ignore[no-any-return]

        return out.region([*scalars, *copies], fill)

    try:
        score = region(_for_wide_scores(score_mod), of_score, is_score=True)
        return f" score {score} mask {region(mask_mod.graph, of_mask, is_score=False)}"
    except syntax.UnspellableError:
        return ""
