"""Finds the runs of nodes, in a graph of Dynamo's, that are worth tracing apart."""

import operator
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import torch
from torch.fx import Graph, Node

from thunder._torch.fakes import FakeTensor
from thunder._torch.modes import enter_autocast, exit_autocast, set_grad_enabled
from thunder._torch.nested import HigherOrderOperator, writes_so_far
from thunder._torch.tensors import has_storage, storage_key
from thunder._torch.trees import tree_leaves
from thunder.backend.blocks.signature import spelled

# Below these, tracing a block apart costs more than it saves.
_FEWEST_NODES, _FEWEST_REPEATS, _FEWEST_NODES_ALONE = 8, 3, 24
# How many later occurrences of a node are tried as the start of the next repeat.
_MOST_PERIODS = 24
_HARMLESS = ("assert", "check", "constrain", "log_api_usage")
_OF_GRADIENTS = ("hook", "grad", "backward")
_KNOWN_SWITCHES = (enter_autocast, exit_autocast, set_grad_enabled, operator.setitem)


@dataclass(eq=False)
class Block:
    nodes: list[Node]
    inputs: list[Node]
    # The tensors that the rest of the graph reads, or takes sizes of.
    outputs: list[Node]
    # The sizes that the rest of the graph reads. It computes them again.
    sizes: set[Node]
    # Equal for blocks that do the same.
    structure: Hashable
    # Whether the graph writes to a tensor at the block's edge.
    meets_writes: bool
    # The outputs that are written to or returned, so that it matters what they are views of.
    exposed: set[int]


def _example(node: Node) -> Any:
    return node.meta.get("example_value")


def _storages(node: Node) -> set[int]:
    tensors = (leaf for leaf in tree_leaves(_example(node)) if isinstance(leaf, torch.Tensor))
    return {storage_key(tensor) for tensor in tensors if has_storage(tensor)}


def _is_size(value: object) -> bool:
    return isinstance(value, int | torch.SymInt | torch.Size)


def _is_plain(value: object) -> bool:
    if isinstance(value, tuple | list):
        return all(map(_is_plain, value))
    if not isinstance(value, FakeTensor):
        return value is None or isinstance(value, int | torch.SymInt)
    is_dense = value.layout is torch.strided and not value.is_nested
    return is_dense and not (value.is_conj() or value.is_neg())


def _changes_how_others_run(node: Node) -> bool:
    """As `sdpa_kernel` and `vmap` do. A float may be baked in by any operator that reads it."""
    if isinstance(_example(node), torch.SymFloat):
        return True
    # These need all of a tensor's gradient, of which a block would keep its own part.
    if node.meta.get("has_backward_hook") or _name_of(node).endswith(_OF_GRADIENTS):
        return True
    if not node.op.startswith("call") or node.target in _KNOWN_SWITCHES:
        return False
    is_check = any(word in str(node.target) for word in _HARMLESS)
    is_of_tensors = any(isinstance(_example(each), torch.Tensor) for each in node.all_input_nodes)
    return _example(node) is None and not (is_check or is_of_tensors or _is_arithmetic(node))


def _name_of(node: Node) -> str:
    return getattr(node.target, "__name__", str(node.target))


def _is_arithmetic(node: Node) -> bool:
    return getattr(node.target, "__module__", "") == "_operator"


def _repeats(tokens: Sequence[int]) -> Iterator[range]:
    """Each repeat of every run in which a sequence follows itself."""
    places: dict[int, list[int]] = defaultdict(list)
    for at, token in enumerate(tokens):
        places[token].append(at)
    start = 0
    while start < len(tokens):
        places[tokens[start]] = later = [at for at in places[tokens[start]] if at > start]
        covered, best = 0, 0
        for period in (at - start for at in later[:_MOST_PERIODS]):
            first, end = tokens[start : start + period], start + period
            while period >= _FEWEST_NODES and tokens[end : end + period] == first:
                end += period
            if end - start >= _FEWEST_REPEATS * period and end - start > covered:
                covered, best = end - start, period
        yield from (range(at, at + best) for at in range(start, start + covered, best or 1))
        start += covered or 1


class _Finder:
    def __init__(self, graph: Graph) -> None:
        self._storages = {node: _storages(node) for node in graph.nodes}
        tensors = (node for node in graph.nodes if isinstance(_example(node), FakeTensor))
        self._written = self._all(node for node in tensors if writes_so_far(_example(node)))
        self._written_inputs = self._written & self._all(graph.find_nodes(op="placeholder"))
        self._returned = self._all(graph.output_node().all_input_nodes)

    def _all(self, nodes: Any) -> set[int]:
        return {storage for node in nodes for storage in self._storages[node]}

    def stays_outside(self, node: Node) -> bool:
        if node.op not in ("call_function", "call_method") or node.meta.get("unbacked_bindings"):
            return True
        if isinstance(node.target, HigherOrderOperator):
            return True
        if _example(node) is None and node.target is not operator.setitem:
            return True
        operands = node.all_input_nodes
        if any(_example(each) is None for each in operands):
            return True
        is_plain = all(_is_plain(_example(each)) for each in (node, *operands))
        return not is_plain or bool(self._written_inputs & self._all((node, *operands)))

    def block(self, nodes: list[Node]) -> Block | None:
        places = {node: at for at, node in enumerate(nodes)}
        inputs: dict[Node, int] = {}

        def place_of(operand: Node) -> int:
            return (
                places[operand] if operand in places else ~inputs.setdefault(operand, len(inputs))
            )

        wiring = tuple(spelled(node, place_of) for node in nodes)
        outputs: list[Node] = []
        sizes: set[Node] = set()
        for node in reversed(nodes):
            if all(user in places and user not in sizes for user in node.users):
                continue
            if _is_size(_example(node)):
                sizes.add(node)
            elif isinstance(_example(node), torch.Tensor):
                outputs.insert(0, node)
            else:
                return None
        calls = tuple(map(_call_of, nodes))
        structure = calls, wiring, tuple(places[node] for node in outputs)
        meets_writes = bool(self._written & self._all((*inputs, *outputs)))
        watched = self._written | self._returned
        exposed = {at for at, node in enumerate(outputs) if watched & self._storages[node]}
        return Block(nodes, list(inputs), outputs, sizes, structure, meets_writes, exposed)


def _call_of(node: Node) -> Hashable:
    target = node.target if isinstance(node.target, str) else id(node.target)
    line = (node.meta.get("stack_trace") or "").rpartition("  File ")[2]
    return target, line, repr(node.meta.get("custom"))


def _pieces(nodes: Sequence[Node], finder: _Finder) -> Iterator[list[Node]]:
    piece: list[Node] = []
    for node in nodes:
        if finder.stays_outside(node):
            yield piece
            piece = []
        else:
            piece.append(node)
    yield piece


def _blocks_in(runs: Iterable[Sequence[Node]], finder: _Finder, fewest: int) -> list[Block]:
    pieces = (piece for run in runs for piece in _pieces(run, finder))
    found = (finder.block(piece) for piece in pieces if len(piece) >= fewest)
    return [block for block in found if block and block.outputs]


def _repeated(nodes: Sequence[Node], finder: _Finder) -> list[Block]:
    numbers: dict[Hashable, int] = {}
    tokens = [numbers.setdefault(_call_of(node), len(numbers)) for node in nodes]
    runs = (nodes[at.start : at.stop] for at in _repeats(tokens))
    blocks = _blocks_in(runs, finder, _FEWEST_NODES)
    counts = Counter(block.structure for block in blocks)
    return [block for block in blocks if counts[block.structure] > 1]


def find_blocks(graph: Graph) -> list[Block]:
    """The repeats. Without gradients, what lies between them too, which then takes one pass."""
    nodes = [node for node in graph.nodes if node.op.startswith("call")]
    if len(nodes) < _FEWEST_NODES * _FEWEST_REPEATS or any(map(_changes_how_others_run, nodes)):
        return []
    finder = _Finder(graph)
    blocks = _repeated(nodes, finder)
    results = tree_leaves(list(map(_example, nodes)))
    if any(isinstance(each, torch.Tensor) and each.requires_grad for each in results):
        return blocks
    taken = {node for block in blocks for node in block.nodes}
    rest = (list(run) for is_taken, run in groupby(nodes, taken.__contains__) if not is_taken)
    return blocks + _blocks_in(rest, finder, _FEWEST_NODES_ALONE)
