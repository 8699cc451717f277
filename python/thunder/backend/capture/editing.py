"""Dynamo's graph as a trace of the calls that the user wrote, and an edited one as the graph."""

import contextlib
import functools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.fx import Proxy as NodeProxy
from torch.fx.node import map_arg

from thunder._torch.dynamo import add_buffer
from thunder._torch.fakes import FakeTensor, FakeTensorMode, detect_fake_mode
from thunder._torch.fx import attribute_at
from thunder._torch.modes import enter_autocast, exit_autocast, set_grad_enabled
from thunder.backend.language import prims
from thunder.backend.language.bound import BoundSymbol
from thunder.backend.language.devices import Device
from thunder.backend.language.proxies import (
    SYMBOLIC_NUMBERS,
    Proxy,
    example_of,
    inferring,
    is_variable,
    leaves_of,
    map_leaves,
    proxy_of,
)
from thunder.backend.language.scope import tracectx
from thunder.backend.language.sizes import FUNCTIONS, spelled
from thunder.backend.language.spellings import TorchSymbol
from thunder.backend.language.symbol import Symbol
from thunder.backend.traces.calls import symbol_for
from thunder.backend.traces.check import Reading, declares_results, describe, is_same_type
from thunder.backend.traces.trace import TraceCtx

_EXAMPLE = "example_value"
# What a new node takes from the one that it replaces or follows.
_PLACE = ("stack_trace", "nn_module_stack", "custom")


def _plain(nested: Any) -> Any:
    """FX's lists and dictionaries cannot be changed."""
    if isinstance(nested, list):
        return list(map(_plain, nested))
    if isinstance(nested, dict):
        return {key: _plain(item) for key, item in nested.items()}
    return tuple(map(_plain, nested)) if isinstance(nested, tuple) else nested


def _paths(nested: object) -> list[tuple[object, ...]]:
    """The subscripts that lead to each leaf."""
    if not isinstance(nested, dict | list | tuple):
        return [()]
    items = nested.items() if isinstance(nested, dict) else enumerate(nested)
    return [(key, *path) for key, item in items for path in _paths(item)]


def _frozen(bsym: BoundSymbol, node: Node) -> BoundSymbol:
    bsym.origin, bsym.source = bsym, node
    bsym.is_frozen = True
    return bsym


def _function_of(node: Node, module: GraphModule) -> Any:
    if node.op == "call_module":
        return attribute_at(module, str(node.target))
    if node.op == "call_function":
        return node.target
    if callable(method := getattr(torch.Tensor, str(node.target), None)):
        return method

    def call_method(receiver: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(receiver, str(node.target))(*args, **kwargs)

    call_method.__name__ = str(node.target)
    return call_method


def captured_trace(module: GraphModule, names: Sequence[str]) -> TraceCtx:
    """Its lines cannot be changed, but those of its `editable` can."""
    examples = (leaf for node in module.graph.nodes for leaf in leaves_of(node.meta.get(_EXAMPLE)))
    fake = next((leaf for leaf in examples if isinstance(leaf, FakeTensor)), None)
    mode = fake.fake_mode if fake is not None else detect_fake_mode() or FakeTensorMode()
    trace, meanings, inputs = TraceCtx(fake_mode=mode), dict[Node, Any](), iter(names)
    trace.names.update(names)

    def variable(leaf: Any) -> Any:
        return proxy_of(leaf) if isinstance(leaf, (torch.Tensor, *SYMBOLIC_NUMBERS)) else leaf

    for node in module.graph.nodes:
        args, kwargs = _plain(map_arg((node.args, node.kwargs), meanings.__getitem__))
        example = node.meta.get(_EXAMPLE)
        if node.op == "get_attr":
            meanings[node] = attribute_at(module, str(node.target))
            continue
        if (
            node.target is operator.getitem
            and isinstance(args[0], list | tuple)
            and isinstance(args[1], int)
        ):
            meanings[node] = args[0][args[1]]
            continue
        if node.op == "placeholder":
            symbol, args, output = prims.unpack_trivial, (), proxy_of(example, next(inputs))
        elif node.op == "output":
            symbol, output = prims.python_return, None
        else:
            symbol = symbol_for(_function_of(node, module), args, kwargs)
            with tracectx(trace):
                output = _plain(map_leaves(variable, example))
                if node.users and not isinstance(output, Proxy | list | tuple):
                    output = proxy_of(example)
        meanings[node] = output
        trace.bound_symbols.append(_frozen(BoundSymbol(symbol, args, kwargs, output), node))
    return trace


def _is_called_as_written(bsym: BoundSymbol, origin: BoundSymbol) -> bool:
    """The user's spelling, such as `x + y`, may not take all that the line's symbol does."""
    has_same_form = (
        len(bsym.args) == len(origin.args) and bsym.kwargs.keys() == origin.kwargs.keys()
    )
    return bsym.sym is origin.sym and (has_same_form or not isinstance(bsym.sym, TorchSymbol))


class _Modes:
    """Follows the lines that switch gradients or autocast, so that results get their real types."""

    def __init__(self) -> None:
        self._entered: list[contextlib.ExitStack] = []

    @contextlib.contextmanager
    def restored(self) -> Iterator[None]:
        with torch.set_grad_enabled(torch.is_grad_enabled()):
            try:
                yield
            finally:
                while self._entered:
                    self._entered.pop().close()

    def follow(self, target: Any, args: Sequence[Any]) -> bool:
        if target is set_grad_enabled:
            set_grad_enabled(*args)
        elif target is enter_autocast:
            self._entered.append(stack := contextlib.ExitStack())
            stack.enter_context(torch.autocast(*args))
        elif target is exit_autocast and self._entered:
            self._entered.pop().close()
        return target in (set_grad_enabled, enter_autocast, exit_autocast)


class _Writer:
    def __init__(self, module: GraphModule, captured: TraceCtx, reading: Reading) -> None:
        self._module, self._graph, self._reading = module, module.graph, reading
        self._mode = captured.fake_mode
        self._modes = _Modes()
        # By the names of variables.
        self._nodes: dict[str | None, Node] = {}
        # By the symbols that they give a value.
        self._numbers: dict[str, Node] = {}
        attributes = self._graph.find_nodes(op="get_attr")
        self._attributes = {id(attribute_at(module, node.target)): node for node in attributes}
        self._place: dict[str, Any] = {}

    def write(self, inputs: Sequence[Proxy]) -> Any:
        """Adds the nodes of the lines, and gives those of the results."""
        for proxy, node in zip(inputs, self._graph.find_nodes(op="placeholder"), strict=True):
            self._define(proxy, node)
        with self._modes.restored(), self._graph.inserting_before(self._graph.output_node()):
            for bsym in self._reading:
                self._add(bsym)
            return list(map(self._argument, leaves_of(self._reading.lines[-1].args)))

    def _define(self, proxy: Proxy, node: Node) -> None:
        self._nodes[proxy.name] = node
        if isinstance(example := node.meta.get(_EXAMPLE), SYMBOLIC_NUMBERS):
            self._numbers.setdefault(spelled(example), node)

    def _example(self, leaf: Any) -> Any:
        return self._nodes[leaf.name].meta.get(_EXAMPLE) if is_variable(leaf) else leaf

    def _argument(self, leaf: Any) -> Any:
        if is_variable(leaf):
            return self._nodes[leaf.name]
        if isinstance(leaf, (int, Device, *SYMBOLIC_NUMBERS)):
            leaf = example_of(leaf)
        if isinstance(leaf, SYMBOLIC_NUMBERS):
            numbers = {name: NodeProxy(node) for name, node in self._numbers.items()}
            with self._reading.calling():
                number = eval(spelled(leaf), {**FUNCTIONS, "math": math}, numbers)
            return getattr(number, "node", number)
        if known := self._attributes.get(id(leaf)):
            return self._graph.node_copy(known)
        if isinstance(leaf, FakeTensor):
            raise self._reading.error("an argument is a proxy's value, and not the proxy")
        if isinstance(leaf, torch.Tensor):
            name = f"edit_constant{len(self._attributes)}"
            add_buffer(self._module, name, leaf)
            node = self._attributes[id(leaf)] = self._graph.get_attr(name)
            return node
        return leaf

    def _add(self, bsym: BoundSymbol) -> None:
        origin = bsym.origin if bsym.origin and isinstance(bsym.origin.source, Node) else None
        examples = map_leaves(self._example, (bsym.args, bsym.kwargs))
        args, kwargs = map_leaves(self._argument, (bsym.args, bsym.kwargs))
        if origin:
            self._place = {key: x for key, x in origin.source.meta.items() if key in _PLACE}
        replacement = self._reading.new_callable(bsym)
        if bsym.has_new_members and not replacement:
            raise self._reading.error("a captured call has no members; put them in its place")
        if origin and not replacement and _is_called_as_written(bsym, origin):
            node = self._graph.create_node(origin.source.op, origin.source.target, args, kwargs)
            node.meta = dict(origin.source.meta)
            infer = _function_of(node, self._module)
            infer = infer.infer if isinstance(infer, Symbol) else infer
        else:
            callee: Any = replacement or bsym._call_ctx.get(bsym.sym.name)
            callee = callee or bsym.sym.callee(bsym.args, bsym.kwargs)
            node = self._call(callee, args, kwargs)
            node.meta = self._place | {"source_fn_stack": [(node.name, callee)]}
            infer = bsym.sym.infer if callee is bsym.sym else callee
        is_as_declared = all(
            is_same_type(proxy, proxy_of(self._example(proxy))) for proxy in bsym.flat_proxy_args
        )
        is_known = is_as_declared and bsym.is_unchanged
        if not self._modes.follow(node.target, examples[0]) and not is_known:
            with self._reading.calling(), inferring(self._mode) as fake:
                examples = map_leaves(fake, examples)
                node.meta[_EXAMPLE] = infer(*examples[0], **examples[1])
        self._define_results(bsym, node, is_exact=is_as_declared and declares_results(bsym))

    def _call(self, callee: Any, args: Any, kwargs: Any) -> Node:
        if getattr(torch.Tensor, name := getattr(callee, "__name__", ""), None) is callee:
            return self._graph.call_method(name, args, kwargs)
        return self._graph.call_function(callee, args, kwargs)

    def _define_results(self, bsym: BoundSymbol, node: Node, *, is_exact: bool) -> None:
        example = node.meta.get(_EXAMPLE)
        paths = _paths(example)

        @functools.cache
        def item(path: tuple[Any, ...]) -> Node:
            if not path:
                return node
            whole = item(path[:-1])
            part = self._graph.call_function(operator.getitem, (whole, path[-1]))
            part.meta = self._place | {_EXAMPLE: whole.meta[_EXAMPLE][path[-1]]}
            return part

        for at, proxy in self._reading.results(bsym, example, is_exact=is_exact):
            self._define(proxy, item(paths[at]))


def write_back(
    module: GraphModule, captured: TraceCtx, edited: TraceCtx, latest: object, *, is_body: bool
) -> None:
    """Gives `module` the nodes of `edited`. A body's caller relies on the types of its results."""
    reading = Reading(edited, latest)
    for new, old in zip(edited.args, captured.args, strict=True):
        if not is_same_type(new, old):
            raise reading.error(f"its input {new.name} is {describe(old)}, not {describe(new)}")
    graph = module.graph
    before = [node for node in graph.nodes if node.op not in ("placeholder", "output")]
    results = _Writer(module, captured, reading).write(edited.args)
    wanted = leaves_of(captured.bound_symbols[-1].args)
    if len(results) != len(wanted):
        raise reading.error(f"it returns {len(results)} values in place of {len(wanted)}")
    for result, old in zip(results, wanted, strict=True):
        new = proxy_of(result.meta.get(_EXAMPLE) if isinstance(result, Node) else result)
        if isinstance(old, Proxy) and not (
            is_same_type(new, old) if is_body else type(new) is type(old)
        ):
            raise reading.error(f"it returns {describe(new)} in place of {describe(old)}")
    supply = iter(results)
    graph.output_node().args = map_leaves(lambda _: next(supply), captured.bound_symbols[-1].args)
    for node in reversed(before):
        graph.erase_node(node)
    module.recompile()
