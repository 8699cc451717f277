"""What Dynamo's tracer holds in place of Python's values, as of PyTorch 2.16."""

import contextlib
import dataclasses
import dis
import functools
from collections.abc import Callable, Iterator
from typing import Any, NoReturn
from unittest import mock

from torch import Tensor
from torch._dynamo.exc import RestartAnalysis, Unsupported
from torch._dynamo.side_effects import SideEffects
from torch._dynamo.source import DictGetItemSource, NNModuleSource
from torch._dynamo.symbolic_convert import InliningInstructionTranslator, InstructionTranslatorBase
from torch._dynamo.utils import get_fake_value, set_example_value
from torch._dynamo.variables import (
    ConstantVariable,
    ConstDictVariable,
    LazyVariableTracker,
    ListVariable,
    SymNodeVariable,
    TensorVariable,
    TupleVariable,
    UnspecializedNNModuleVariable,
    UserDefinedObjectVariable,
    UserFunctionVariable,
    UserMethodVariable,
    VariableTracker,
)
from torch._dynamo.variables.base import AttributeMutationNew, MutationType, ValueMutationNew
from torch._dynamo.variables.builder import handle_traced_output
from torch._guards import ChainedSource, Source
from torch.fx import Node, Proxy

Variable = Any

_COMPARING = {"IS_OP", "COMPARE_OP", "CONTAINS_OP", "BINARY_SUBSCR", "BINARY_OP"} & {*dis.opmap}


def is_made_by_frame(variable: Variable) -> bool:
    """Unlike an object that was there before the call."""
    return isinstance(variable.mutation_type, ValueMutationNew | AttributeMutationNew)


def value_of(variable: Variable) -> object:
    """The object that it stands for, if there is one. Asking adds no guard."""
    return vars(variable).get("value") if variable.is_realized() else variable.peek_value()


def is_tensor(variable: Variable) -> bool:
    return issubclass(type(variable), TensorVariable) or isinstance(value_of(variable), Tensor)


def is_dictionary(variable: Variable) -> bool:
    return issubclass(type(variable), ConstDictVariable) or isinstance(value_of(variable), dict)


def node_of(variable: Variable) -> Node | None:
    return variable.proxy.node if issubclass(type(variable), TensorVariable) else None


def bare(source: Any) -> Any:
    while isinstance(source, NNModuleSource):
        source = source.base
    return source


def mover(old: Source, new: Source) -> Callable[[Any], Any]:
    """Gives for a source under `old` the one under `new`, and for any other value that value."""

    @functools.cache
    def move(source: Source) -> Source:
        if source == old:
            return new
        if not isinstance(source, ChainedSource):
            return source
        parts = {field.name: getattr(source, field.name) for field in dataclasses.fields(source)}
        moved: dict[str, Any] = {
            name: move(part) for name, part in parts.items() if isinstance(part, Source)
        }
        is_same = all(part == parts[name] for name, part in moved.items())
        return source if is_same else dataclasses.replace(source, **moved)

    return lambda value: move(value) if isinstance(value, Source) else value


def variable_at(tracer: Any, source: Source) -> Variable:
    """As if the traced code had read it, so with its guards."""
    value = tracer.output.resolve_source_value(source)
    return VariableTracker.build(tracer, value, source).realize()


def variable_of(tracer: Any, node: Node) -> Variable:
    proxy, example = Proxy(node, tracer.output.current_tracer), node.meta["example_value"]
    if not hasattr(example, "shape"):
        return SymNodeVariable(proxy, example)
    return handle_traced_output(example, tracer, proxy, {}, None, TensorVariable)


def start_again(tracer: Any, reason: str) -> NoReturn:
    tracer.speculation_log.clear()
    raise RestartAnalysis(restart_reason=reason)


@contextlib.contextmanager
def observed(
    *,
    call: Callable[..., None],
    reads: Callable[[Variable, Variable], None],
    compares: Callable[[str, Variable, Variable], None],
    makes: Callable[[MutationType], None],
    changes: Callable[[Variable], None],
) -> Iterator[None]:
    """Tells what the bytecode does. `call` replaces Dynamo's method, which it gets first."""
    base: Any = InstructionTranslatorBase
    plain_call, load = base.call_function, base._load_attr
    make, allow = MutationType.__init__, SideEffects.check_allowed_side_effect

    def call_function(*args: Any) -> None:
        call(plain_call, *args)

    def load_attribute(tracer: Any, name: str) -> None:
        owner = tracer.stack[-1]
        value = None
        try:
            load(tracer, name)
            value = tracer.stack[-1]
        finally:
            reads(owner.unwrap(), value)

    def comparing(handler: Callable[..., None]) -> Callable[..., None]:
        def handle(tracer: Any, instruction: Any) -> None:
            compares(instruction.opname, tracer.stack[-2].unwrap(), tracer.stack[-1].unwrap())
            handler(tracer, instruction)

        return handle

    inliner: Any = InliningInstructionTranslator
    handlers = list(inliner.dispatch_table)
    for code in map(dis.opmap.__getitem__, _COMPARING):
        handlers[code] = comparing(handlers[code])

    def make_mutable(self: MutationType, *args: Any) -> None:
        make(self, *args)
        makes(self)

    def allow_change(self: SideEffects, variable: Variable) -> bool:
        changes(variable.realize())
        return allow(self, variable)

    with (
        mock.patch.object(base, "call_function", call_function),
        mock.patch.object(base, "_load_attr", load_attribute),
        mock.patch.object(inliner, "dispatch_table", handlers),
        mock.patch.object(MutationType, "__init__", make_mutable),
        mock.patch.object(SideEffects, "check_allowed_side_effect", allow_change),
    ):
        yield
