"""Turns a model into one graph of the kind that Dynamo and AOTAutograd give."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sympy
import torch
from torch.export.graph_signature import ConstantArgument, InputKind
from torch.fx import GraphModule, Node

from thunder import _C
from thunder._torch import trees
from thunder._torch.fakes import disable_inference_mode_for_fake_prop
from thunder._torch.tensors import is_traceable_wrapper_subclass
from thunder.front.saved.conditions import conditions_of
from thunder.front.saved.examples import Examples
from thunder.front.saved.functional import Functional, functionalize
from thunder.front.saved.root import Root
from thunder.front.saved.storages import overlap, view_id
from thunder.front.saved.subclasses import unwrap
from thunder.front.saved.writes import Assignment, add_writes, refuse_lost_sharing
from thunder.importer.types import is_plain_tensor


@dataclass
class Captured:
    module: GraphModule
    results: trees.TreeSpec
    # By the name of a placeholder.
    names: dict[str, str] = field(default_factory=dict)
    weights: dict[str, torch.Tensor] = field(default_factory=dict)
    # What tracing assumed, by its text.
    conditions: dict[str, sympy.Basic] = field(default_factory=dict)
    # The traced value of each constant, by its path.
    constants: dict[str, str] = field(default_factory=dict)
    # What tracing had for each leaf of the arguments.
    inputs: list[Any] = field(default_factory=list)

    def outputs(self) -> list[Any]:
        return trees.tree_leaves(self.module.graph.output_node().args)


def _symbolic_sizes(nodes: Sequence[Node], names: Mapping[str, str]) -> Iterator[tuple[Any, str]]:
    for node in nodes:
        example, name = node.meta.get("val"), names[node.name]
        if isinstance(example, torch.Tensor):
            for dim, size in enumerate(example.shape):
                if isinstance(size, torch.SymInt) and size.node.expr.free_symbols:
                    yield size.node, f"{name}.size({dim})"


def _add_symbols(found: Captured, ranges: Mapping[sympy.Expr, Any]) -> None:
    """Gives each symbol of the inputs' sizes an int input, as Dynamo does, and its conditions."""
    graph, names = found.module.graph, found.names
    nodes = graph.find_nodes(op="placeholder")
    sizes = sorted(_symbolic_sizes(nodes, names), key=lambda size: not size[0].expr.is_Symbol)
    symbols: dict[sympy.Symbol, str] = {}
    shape_env = None
    for size, name in sizes:
        shape_env = size.shape_env
        for symbol in sorted(size.expr.free_symbols - symbols.keys(), key=str):
            symbols[symbol] = name
            if size.expr.is_polynomial(symbol) and not size.expr.is_Symbol:
                symbols[symbol] = f"({sympy.solve(size.expr - sympy.Symbol(name), symbol)[-1]})"
            with graph.inserting_before(nodes[0]):
                added = graph.placeholder(f"size_of_{symbol}")
            added.meta["val"] = shape_env.create_symintnode(symbol, hint=None)
            names[added.name] = str(symbol)
    for node in nodes:
        if isinstance(number := node.meta.get("val"), torch.SymInt):
            shape_env = number.node.shape_env
            if number.node.expr.is_Symbol:
                symbols.setdefault(number.node.expr, names[node.name])
    if shape_env:
        found.conditions = conditions_of(shape_env, ranges, symbols)


def _sort_inputs(exported: torch.export.ExportedProgram, examples: Examples) -> Captured:
    """Finds the weights, and folds the constants into the graph."""
    found = Captured(exported.graph_module, exported.call_spec.out_spec.children()[0])
    given = zip(examples.paths(), examples.leaves, strict=True)
    stored = {**exported.constants, **exported.state_dict}
    nodes = exported.graph.find_nodes(op="placeholder")
    for node, spec in zip(nodes, exported.graph_signature.input_specs, strict=True):
        if spec.kind is InputKind.USER_INPUT:
            path, value = next(given)
            found.names[node.name] = path
            found.inputs.append(traced := node.meta.get("val"))
            is_fixed = isinstance(traced, torch.SymInt) and traced.node.expr.is_Integer
            if isinstance(spec.arg, ConstantArgument) or isinstance(traced, int) or is_fixed:
                found.constants[path] = repr(value)
                node.replace_all_uses_with(value)
                exported.graph.erase_node(node)
            continue
        name = found.names[node.name] = (spec.target or node.name).removeprefix("model.")
        weight = stored.get(spec.target or "")
        if node.users and is_traceable_wrapper_subclass(weight):
            for inner, path, tensor in unwrap(node, weight):
                found.names[inner.name], found.weights[inner.name] = f"{name}.{path}", tensor
        elif is_plain_tensor(weight):
            found.weights[node.name] = weight.detach()
        elif node.users:
            raise _C.CompileError(f"cannot export {name!r}: it is not a plain tensor")
        else:
            exported.graph.erase_node(node)
    return found


def _write_state(
    found: Captured, functional: Functional, assigned: Mapping[str, torch.Tensor], root: Root
) -> None:
    inputs = functional.module.graph.find_nodes(op="placeholder")
    state = {node: found.weights[node.target] for node in inputs if node.target in found.weights}
    for node in functional.written.keys() & state.keys():
        if any(overlap(state[node], shared) for shared in root.shared_before):
            raise refuse_lost_sharing(found.names[str(node.target)])
    by_view = {view_id(weight): node for node, weight in state.items()}
    count = found.results.num_leaves
    assignments = []
    for (name, tensor), value in zip(assigned.items(), functional.results[count:], strict=True):
        if destination := by_view.get(view_id(tensor)):
            assignments.append(Assignment(name, destination, value))
        elif any(overlap(tensor, weight) for weight in state.values()):
            raise _C.CompileError(f"cannot export {name!r}: it is assigned, and shares its memory")
    add_writes(
        functional._replace(results=functional.results[:count]), assignments, state, found.names
    )

    found.module = functional.module
    found.names = {node.name: found.names[str(node.target)] for node in inputs}
    found.weights = {node.name: weight for node, weight in state.items() if node.users}
    for node in state:
        if not node.users:
            found.module.graph.erase_node(node)


def capture(root: Root, examples: Examples) -> Captured:
    # In inference mode, composite operators would be dissolved beneath autocast.
    with torch.inference_mode(False), disable_inference_mode_for_fake_prop(), torch.no_grad():
        exported, assigned = root.trace(examples)
        found = _sort_inputs(exported, examples)
        functional = functionalize(found.module, found.weights, found.names, assigned.values())
        _write_state(found, functional, assigned, root)
    _add_symbols(found, exported.range_constraints)
    return found
