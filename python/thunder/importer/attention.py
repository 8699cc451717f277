"""The score and mask functions of `flex_attention`, as regions of its callback."""

import copy
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node

from thunder.importer import syntax
from thunder.importer.types import is_plain_tensor
from thunder.importer.values import Value, evaluate
from thunder.importer.writer import FunctionWriter

_ARGUMENTS = 9
_POSITIONS = 4


def _as_eager_calls_it(function: GraphModule, scalars: int) -> Graph:
    """It was traced for i32 positions and the query's dtype. Eager gives i64, and at least f32."""

    def widened(x: torch.Tensor) -> torch.Tensor:
        least = torch.float32 if x.is_floating_point() else torch.int64
        return x.to(torch.promote_types(x.dtype, least))

    graph: Graph = GraphModule(function, copy.deepcopy(function.graph)).graph
    for node in graph.find_nodes(op="placeholder")[:scalars]:
        node.meta["val"] = evaluate(graph, widened, [node], {})
    for node in graph.find_nodes(op="get_attr"):
        constant = operator.attrgetter(str(node.target))(function)
        if is_plain_tensor(constant) and constant.ndim == 0:
            # A kernel can hold a number, where a tensor would have to be its operand.
            keywords: dict[str, Any] = {"dtype": constant.dtype, "device": constant.device}
            with graph.inserting_before(node):
                make = torch.ops.aten.scalar_tensor.default
                node.replace_all_uses_with(graph.call_function(make, (constant.item(),), keywords))
            graph.erase_node(node)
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

    def region(function: GraphModule, captured: Sequence[Any], *, is_score: bool) -> str:
        count = _POSITIONS + is_score
        graph = _as_eager_calls_it(function, count)
        examples = [each.meta["val"] for each in graph.find_nodes(op="placeholder")[:count]]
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
        score = region(score_mod, of_score, is_score=True)
        return f" score {score} mask {region(mask_mod, of_mask, is_score=False)}"
    except syntax.UnspellableError:
        return ""
