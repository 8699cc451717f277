"""Does for a layer what a record says of another, without reading its bytecode."""

import functools
from collections.abc import Callable
from typing import Any

from torch.fx import Node
from torch.fx.node import map_arg

from thunder._torch import variables as dynamo
from thunder._torch.variables import Variable
from thunder.backend.blocks.signature import signature
from thunder.front.jit.layers.record import Errand, Operation, Record, twin_of
from thunder.front.jit.layers.values import Description, Unrepeatable, Values, is_plain_tensor

RunErrand = Callable[[Variable, list[Variable], dict[str, Variable]], Variable]

_SHARED_NOTES = ("stack_trace", "source_fn_stack", "custom")


class Stamp:
    def __init__(self, record: Record, values: Values) -> None:
        self._record, self._values, self._tracer = record, values, values.tracer
        self._move = dynamo.mover(record.root, values.root)
        self._own: dict[str, Node] = {}

    def is_possible(self) -> bool:
        is_alike = self._record.has_shared_nodes(self._values.nodes) and self._has_like_aliases()
        return is_alike and self._has_like_tensors()

    def _has_like_aliases(self) -> bool:
        def find(source: Any) -> object:
            return self._tracer.output.resolve_source_value(self._move(source))

        pairs = ((guard.originating_source, twin_of(guard)) for guard in self._record.guards)
        return all(find(one) is find(other) for one, other in pairs if other)

    def _has_like_tensors(self) -> bool:
        """Makes the layer's tensors inputs of the graph, as tracing it would."""
        for path, (source, expected, called) in self._record.tensors.items():
            variable = dynamo.variable_at(self._tracer, self._move(source.content))
            if not is_plain_tensor(variable):
                return False
            node = self._own[path] = variable.proxy.node
            self._values.variables[node] = variable
            if signature(node.meta["example_value"]) != expected:
                return False
            if called != ("own", path) and called != self._values.operand(node):
                return False
        return True

    def apply(self, run_errand: RunErrand) -> Variable:
        """If this raises, the frame has been traced in part."""
        for step in self._record.steps:
            if isinstance(step, Operation):
                self._add_node(step)
            else:
                self._run(step, run_errand)
        if not self._record.has_shared_nodes(self._values.nodes):
            raise Unrepeatable("a method gives this layer another tensor than all before it")
        for guard in self._record.guards:
            self._install(guard)
        self._tracer.output.guard_on_key_order.update(map(self._move, self._record.ordered_keys))
        assert self._record.result
        return self._build(self._record.result)

    def _build(self, description: Description) -> Variable:
        if description[0] == "label":
            return dynamo.variable_at(self._tracer, self._move(description[1][-1].content))
        return self._values.build(description, self._own)

    def _add_node(self, step: Operation) -> None:
        operands = (self._values.node_for(each, self._own) for each in step.operands)
        args, kwargs = map_arg((step.node.args, step.node.kwargs), lambda _: next(operands))
        name = step.node.name.rstrip("0123456789").removesuffix("_")
        node = self._tracer.output.create_node(step.op, step.target, args, kwargs, name)
        node.meta |= {key: step.node.meta[key] for key in _SHARED_NOTES if key in step.node.meta}
        example = dynamo.get_fake_value(node, self._tracer, allow_non_graph_fake=True)
        if "example_value" in step.node.meta:
            dynamo.set_example_value(node, example)
        self._values.number(node)

    def _run(self, errand: Errand, run_errand: RunErrand) -> None:
        arguments = list(map(self._build, errand.arguments))
        keywords = {name: self._build(each) for name, each in errand.keywords.items()}
        result = run_errand(errand.method, arguments, keywords)
        if self._values.describe(result, arrives=True) != errand.result:
            raise Unrepeatable("a method gives this layer something else than the ones before")

    def _install(self, guard: Any) -> None:
        check = guard.create_fn
        if isinstance(check, functools.partial):
            settings = {name: self._move(value) for name, value in check.keywords.items()}
            check = functools.partial(check.func, *check.args, **settings)
        made = self._move(guard.originating_source).make_guard(check)
        made.user_stack = guard.user_stack
        self._tracer.output.guards.add(made, collect_debug_stack=False)
