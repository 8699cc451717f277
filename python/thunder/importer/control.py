"""Which higher-order ops become calls of subgraphs, and with what."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torch.fx import Graph, GraphModule, Node

from thunder._torch.operators import HigherOrderOperator
from thunder.importer.mutations import mutation_body
from thunder.importer.syntax import UnspellableError
from thunder.importer.values import examples_of


@dataclass(frozen=True)
class Control:
    op: str
    # By the stems of their names.
    bodies: dict[str, Graph]
    # What the subgraphs get, as nodes and constants.
    operands: Sequence[Any]
    predicate: Sequence[Any] = ()
    attributes: Sequence[str] = ()
    # Whether the subgraph writes only to tensors of its own.
    writes_to_copies: bool = False
    aliases: bool = True


def name_of(target: object) -> str | None:
    """That of a higher-order op. Those that a PyTorch version lacks then need no mention."""
    return target.name() if isinstance(target, HigherOrderOperator) else None


def nodes_within(module: GraphModule) -> Iterator[Node]:
    """Those of subgraphs too: checkpointed regions, branches, hooks and `autograd.Function`s."""
    for part in module.modules():
        if isinstance(part, GraphModule):
            yield from part.graph.nodes


def _graph(argument: Any) -> Graph:
    module = examples_of(argument)
    if not isinstance(module, GraphModule):
        raise UnspellableError(module)
    return module.graph


def control_of(
    target: object,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    example: Any,
    meta: Mapping[str, Any],
) -> Control | None:
    """`meta` says where the call stands in the user's program."""
    match name_of(target), args:
        case "invoke_subgraph", [body, _, *operands]:
            return Control("invoke", {"subgraph": _graph(body)}, operands)
        case "cond", [predicate, if_true, if_false, operands]:
            bodies = {"if_true": _graph(if_true), "if_false": _graph(if_false)}
            return Control("cond", bodies, operands, [predicate])
        case "while_loop" | "while_loop_stack_output" as name, [test, step, carried, others]:
            bodies = {"loop_test": _graph(test), "loop_step": _graph(step)}
            stacks = [] if name == "while_loop" else ["stacks"]
            return Control("while_loop", bodies, [*carried, *others], attributes=stacks)
        case "auto_functionalized" | "auto_functionalized_v2", [op]:
            body, operands, copies = mutation_body(op, kwargs, example, meta)
            listed = [f"copies = array<i64: {', '.join(map(str, copies))}>"] if copies else []
            aliases = name_of(op) is not None
            return Control("invoke", {"mutation": body}, operands, (), listed, True, aliases)
    return None
