"""What Dynamo did for one call of a layer: nodes, guards, and calls that leave the layer."""

import functools
import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.fx import Node

from thunder._torch import variables as dynamo
from thunder._torch.variables import Variable
from thunder.backend.blocks.signature import signature, spelled
from thunder.front.jit.layers.outline import Outline
from thunder.front.jit.layers.values import Box, Description, Unrepeatable, Values, is_plain_tensor

_OF_TENSORS = ("TENSOR_MATCH", "DUPLICATE_INPUT")
_SETTINGS_OF_GUARDS = (int, str, type(None), dynamo.Source)


@dataclass
class Operation:
    op: str
    target: Any
    arguments: object
    operands: list[Description]
    result: object
    node: Node = field(compare=False)


@dataclass
class Errand:
    """A call of an argument's method, such as `cache.update`. It is traced for every layer."""

    function: object
    owner: Description
    arguments: list[Description]
    keywords: dict[str, Description]
    method: Variable = field(compare=False)
    result: Description | None = None


@dataclass
class Record:
    """Two are equal if the layers did the same, each with its own tensors."""

    outline: Outline = field(compare=False)
    root: Any = field(compare=False)
    steps: list[Operation | Errand] = field(default_factory=list)
    result: Description | None = None
    # By their paths from the layer: its tensors' sources and signatures, and what steps call them.
    tensors: dict[str, tuple[Box, object, Description]] = field(default_factory=dict)
    nodes: list[Node] = field(default_factory=list, compare=False)
    # The places of the parts and the nodes that all layers with this record had in common.
    shared_parts: set[int] = field(default_factory=set, compare=False)
    shared_nodes: set[int] = field(default_factory=set, compare=False)
    guards: list[Any] = field(default_factory=list, compare=False)
    ordered_keys: list[Any] = field(default_factory=list, compare=False)

    def note_shared(self, others: Sequence["Record"]) -> None:
        """Code may reach these in other ways too, which only a layer with its own would show."""
        parts = ([*each.outline.parts] for each in others)
        self.shared_parts = _alike_at([*self.outline.parts], parts)
        self.shared_nodes = _alike_at(self.nodes, (each.nodes for each in others))

    def has_shared_parts(self, outline: Outline) -> bool:
        return self.shared_parts <= _alike_at([*self.outline.parts], [[*outline.parts]])

    def has_shared_nodes(self, nodes: Sequence[Node]) -> bool:
        return all(nodes[at] is self.nodes[at] for at in self.shared_nodes if at < len(nodes))

    def fits(self, outline: Outline) -> bool:
        if outline.facts != self.outline.facts:
            return False
        labels = outline.labels_unlike(self.outline)
        endings = tuple(ending for name in labels for ending in (f".{name}", f"[{name!r}]"))
        values = (guard for guard in self.guards if guard.create_fn_name() != "TYPE_MATCH")
        return not endings or not any(end in guard.name for guard in values for end in endings)


def _alike_at(ours: Sequence[object], others: Iterable[Sequence[object]]) -> set[int]:
    places = enumerate(zip(ours, *others, strict=True))
    return {at for at, (first, *rest) in places if all(first == each for each in rest)}


class Recorder:
    def __init__(self, values: Values, outline: Outline) -> None:
        self.values, self.record = values, Record(outline, values.root, nodes=values.nodes)
        self._output = values.tracer.output
        self._before = self._untracked_state()
        self._arguments = [(node, _layout_of(node)) for node in values.nodes]
        self._labels: list[Any] = []
        self.skip_nodes()

    def _untracked_state(self) -> tuple[int, ...]:
        """What tracing leaves behind other than nodes, guards and changed objects."""
        output, effects = self._output, self._output.side_effects
        left = output.random_calls, output.backward_state, output.root_tx.debug_locals
        return tuple(map(len, (*left, effects.tensor_hooks, effects.save_for_backward)))

    def skip_nodes(self) -> None:
        self._last = next(iter(reversed(self._output.graph.nodes)), None)

    def _new_nodes(self) -> Iterator[Node]:
        for node in reversed(self._output.graph.nodes):
            if node is self._last or node.op == "placeholder":
                return
            yield node

    def take_nodes(self) -> None:
        for node in reversed(list(self._new_nodes())):
            has_example = "example_value" in node.meta or node.target is operator.setitem
            if not node.op.startswith("call_") or not has_example:
                raise Unrepeatable(f"its graph has {node.target}")
            if node.meta.get("unbacked_bindings"):
                raise Unrepeatable("a size depends on data")
            operands: list[Node] = []
            arguments = spelled(node, operands.append)
            described = list(map(self.values.operand, operands))
            step = Operation(node.op, node.target, arguments, described, _signature_of(node), node)
            self.record.steps.append(step)
            self.values.number(node)
        self.skip_nodes()

    def hand_over(self, variable: Variable) -> tuple[Description, Variable]:
        """An errand's argument. A label goes as a copy, so that only other uses leave a guard."""
        is_label = not variable.is_realized() and type(variable.peek_value()) in (int, str)
        if is_label and variable.source and (path := self.values.path_of(variable.source)):
            self._labels.append(variable.source)
            copy = dynamo.ConstantVariable.create(variable.peek_value())
            return ("label", (path, Box(variable.source))), copy
        return self.values.describe(variable), variable

    def guard_labels(self) -> None:
        for source in self._labels:
            dynamo.variable_at(self.values.tracer, source)

    def finish(self, result: Variable) -> Record:
        self.take_nodes()
        if self._untracked_state() != self._before:
            raise Unrepeatable("it draws Python's random numbers, logs or registers a hook")
        if any(signature(_layout_of(node)) != signature(was) for node, was in self._arguments):
            raise Unrepeatable("it changes an argument's sizes or history")
        self.record.result = self.values.describe(result)
        for guard in list(self._output.guards):
            if path := self.values.path_of(guard.originating_source) or self._other_path(guard):
                self._take_guard(guard, path)
        ordered = self._output.guard_on_key_order
        self.record.ordered_keys = [source for source in ordered if self.values.path_of(source)]
        self._check_tensors()
        return self.record

    def _other_path(self, guard: Any) -> str | None:
        other = twin_of(guard)
        return other and self.values.path_of(other)

    def _take_guard(self, guard: Any, path: str) -> None:
        if guard.create_fn_name() in _OF_TENSORS:
            source = guard.originating_source
            source = source if self.values.path_of(source) else twin_of(guard)
            if dynamo.bare(source) == self.values.root:
                # That the layer is in a second place too says nothing of what it does.
                return
            if isinstance(self._output.resolve_source_value(source), torch.Tensor):
                variable = dynamo.variable_at(self.values.tracer, source)
                if not is_plain_tensor(variable):
                    raise Unrepeatable("it has a tensor subclass")
                node = variable.proxy.node
                called = self.values.operand(node)
                self.record.tensors[path] = Box(source), _signature_of(node), called
                return
        if not all(isinstance(each, _SETTINGS_OF_GUARDS) for each in _settings_of(guard).values()):
            raise Unrepeatable(f"Dynamo guards it with {guard.create_fn_name()}")
        self.record.guards.append(guard)

    def _check_tensors(self) -> None:
        for step in self.record.steps:
            for kind, path in step.operands if isinstance(step, Operation) else ():
                if kind == "own" and path not in self.record.tensors:
                    raise Unrepeatable(f"{path} is a number that may change")


def _settings_of(guard: Any) -> dict[str, Any]:
    return guard.create_fn.keywords if isinstance(guard.create_fn, functools.partial) else {}


def twin_of(guard: Any) -> Any:
    """The second source, if the guard says that two lead to one object."""
    return _settings_of(guard).get("source_b")


def _signature_of(node: Node) -> object:
    return signature(node.meta.get("example_value"))


def _layout_of(node: Node) -> tuple[object, ...]:
    """With its symbols, some of which tracing may yet find to be equal."""
    value = node.meta["example_value"]
    if not isinstance(value, torch.Tensor) or value.layout is not torch.strided or value.is_nested:
        return ()
    return value.shape, value.stride(), value.storage_offset(), value.requires_grad
