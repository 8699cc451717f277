"""Takes an edited trace of a compiled graph back through the importer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from thunder._torch.trees import tree_leaves
from thunder.backend.extend import Executor
from thunder.backend.extend.symbol import Symbol as Operator
from thunder.backend.language.bound import BoundSymbol, are_same
from thunder.backend.language.proxies import (
    Proxy,
    TensorProxy,
    example_of,
    inferring,
    is_variable,
    leaves_of,
    map_leaves,
    number_type,
    proxy_of,
)
from thunder.backend.language.symbol import Symbol, id_of
from thunder.backend.traces.check import Reading, declares_results, describe, is_same_type
from thunder.backend.traces.trace import StageTrace, TraceCtx
from thunder.importer.edits import EditImporter


@dataclass
class _Variable:
    meaning: Any
    # What it really is, whatever the line that reads it says.
    type: Proxy
    example: Any = None


class _InsertedCall:
    """Gives the results that its line has variables for, as a list."""

    def __init__(self, bsym: BoundSymbol, function: Callable[..., Any]) -> None:
        self.symbol: Symbol = bsym.sym
        self.__name__ = bsym.sym.name
        self._function = function
        self._is_kept = list(map(is_variable, bsym.flat_outs))

    def __call__(self, *args: Any, **kwargs: Any) -> list[Any]:
        results = tree_leaves(self._function(*args, **kwargs))
        if not any(self._is_kept):
            return []
        if len(results) != len(self._is_kept):
            raise RuntimeError(
                f"{self.__name__} gave {len(results)} results; its line has {len(self._is_kept)}"
            )
        return [result for result, is_kept in zip(results, self._is_kept, strict=True) if is_kept]


def _swaps(bsym: BoundSymbol) -> dict[str, Proxy] | None:
    """If it is a line of the compiler's but for its variables, the operands by their old names."""
    origin = bsym.origin
    if not origin or not isinstance(origin.source, Mapping) or bsym.sym is not origin.sym:
        return None
    swaps: dict[str, Proxy] = {}

    def fits(new: Any, old: Any) -> bool:
        if is_variable(new) and is_variable(old):
            return bool(swaps.setdefault(old.name, new).name == new.name)
        return are_same(new, old)

    if len(bsym.flat_proxy_outs) != len(origin.flat_proxy_outs):
        return None
    return swaps if are_same((bsym.args, bsym.kwargs), (origin.args, origin.kwargs), fits) else None


class _Lowering:
    def __init__(
        self, view: StageTrace, compiled: str, reading: Reading, executors: Sequence[Executor]
    ) -> None:
        self._view, self._reading, self._executors = view, reading, executors
        self.out = EditImporter(compiled, view.symbols.names, view.graph.callbacks)
        self.variables: dict[str | None, _Variable] = {}
        self._labels = {bsym.sym.name for bsym in view.bound_symbols if bsym.sym.is_fusion}

    def add_inputs(self, inputs: Sequence[Proxy]) -> None:
        unpacking = self._view.bound_symbols[: len(inputs)]
        for proxy, line in zip(inputs, unpacking, strict=True):
            kind, [variable] = line.output, line.source["outputs"]
            type_text = variable["type"]
            if not is_same_type(proxy, kind):
                with inferring(self._view.fake_mode):
                    kind = TensorProxy(like=proxy) if isinstance(proxy, TensorProxy) else proxy
                    type_text = self.out.type_of(example_of(kind))
            value = self.out.parameter(str(proxy.name), type_text)
            self.variables[proxy.name] = _Variable(value, kind)

    def add(self, bsym: BoundSymbol) -> None:
        if replacement := self._reading.new_callable(bsym):
            symbol = Symbol(f"edited_{bsym.sym.name}", fn=replacement)
            self._add_python(bsym.from_bsym(sym=symbol), replacement)
            return
        if bsym.has_new_members:
            self._add_members(bsym)
            return
        if self._keep(bsym):
            return
        is_compilers = bool(bsym.origin and bsym.sym is bsym.origin.sym)
        if is_compilers and bsym.sym.is_fusion:
            raise self._reading.error("a region keeps its arguments, but for other variables")
        if function := None if is_compilers else bsym._call_ctx.get(bsym.sym.name):
            self._add_python(bsym, function)
        elif isinstance(bsym.sym, Operator) or (bsym.sym.is_fusion and bsym.sym.fn):
            self._add_python(bsym, bsym.sym.fn)
        else:
            self._add_traced(bsym)

    def _variable(self, proxy: Proxy) -> _Variable:
        if proxy.name not in self.variables:
            raise self._reading.error(f"a member reads {proxy.name}, which its region does not get")
        return self.variables[proxy.name]

    def _add_members(self, bsym: BoundSymbol) -> None:
        outer = self.variables
        self.variables = {proxy.name: self._variable(proxy) for proxy in bsym.flat_proxy_args}
        for member in bsym.subsymbols:
            if not isinstance(member, BoundSymbol):
                raise self._reading.error(f"a member is a {type(member).__name__}")
            for proxy in member.from_bsym().flat_proxy_args:
                self._variable(proxy)
            self.add(member)
        if lost := [x.name for x in bsym.flat_proxy_outs if x.name not in self.variables]:
            raise self._reading.error(f"none of its members gives {lost[0]}")
        self.variables = outer | {x.name: self.variables[x.name] for x in bsym.flat_proxy_outs}

    def _keep(self, bsym: BoundSymbol) -> bool:
        if (swaps := _swaps(bsym)) is None or (origin := bsym.origin) is None:
            return False
        if "number" not in origin.source:
            return self._keep_members(bsym, swaps)
        operands = []
        for old in origin.flat_proxy_args:
            new = self._variable(swaps[old.name]) if old.name in swaps else None
            if new and not is_same_type(new.type, old):
                if not bsym.sym.is_fusion and bsym.sym.fn:
                    return False
                given = swaps[old.name].name
                raise self._reading.error(f"{given} is {describe(new.type)}, not {describe(old)}")
            operands.append(new.meaning if new else None)
        types = [variable["type"] for variable in origin.source["outputs"]]
        values = self.out.keep(origin.source["number"], operands, types)
        for new, old, value in zip(
            bsym.flat_proxy_outs, origin.flat_proxy_outs, values, strict=True
        ):
            self.variables[new.name] = _Variable(value, old)
        return True

    def _keep_members(self, bsym: BoundSymbol, swaps: Mapping[str, Proxy]) -> bool:
        """Of a `_vjp`, which only groups lines for the reader."""
        origin = bsym.origin
        if not (
            origin and origin.subsymbols and all("number" in x.source for x in origin.subsymbols)
        ):
            return False
        outer = self.variables
        self.variables = {name: self._variable(proxy) for name, proxy in swaps.items()}
        for member in origin.subsymbols:
            self.add(member)
        pairs = zip(bsym.flat_proxy_outs, origin.flat_proxy_outs, strict=True)
        self.variables = outer | {new.name: self.variables[old.name] for new, old in pairs}
        return True

    def _example(self, leaf: Any) -> Any:
        if not is_variable(leaf):
            return example_of(leaf)
        variable = self._variable(leaf)
        if variable.example is None:
            variable.example = example_of(variable.type)
            self.out.stands_for(variable.example, variable.meaning)
        return variable.example

    def _meaning(self, leaf: Any) -> Any:
        if is_variable(leaf):
            return self._variable(leaf).meaning
        return self.out.meaning_of(example_of(leaf)) if number_type(leaf) else leaf

    def _add_python(self, bsym: BoundSymbol, function: Callable[..., Any]) -> None:
        call = _InsertedCall(bsym, function)
        with self._reading.calling(), inferring(self._view.fake_mode):
            arguments = map_leaves(self._meaning, (bsym.args, bsym.kwargs))
            if isinstance(bsym.sym, Operator) and bsym.flat_proxy_outs:
                args, kwargs = map_leaves(self._example, (bsym.args, bsym.kwargs))
                given = leaves_of(results := bsym.sym.infer(*args, **kwargs))
                pairs = self._reading.results(bsym, results, is_exact=declares_results(bsym))
                examples = [given[at] for at, _ in pairs]
            else:
                examples = [example_of(_declared(proxy)) for proxy in bsym.flat_proxy_outs]
        if bsym.sym.is_fusion and self._is_a_region(bsym):
            self._add_region(bsym, call, arguments)
            return
        meanings = self.out.callback(call, arguments, examples)
        for proxy, meaning, example in zip(bsym.flat_proxy_outs, meanings, examples, strict=True):
            self.variables[proxy.name] = _Variable(meaning, proxy_of(example), example)

    def _is_a_region(self, bsym: BoundSymbol) -> bool:
        """Whether its members can stay beneath it, for those who read a later trace."""
        origins = [
            member.origin if _swaps(member) is not None else None for member in bsym.subsymbols
        ]
        return (
            bsym.sym.executor in self._executors
            and bool(origins)
            and all(x and "number" in x.source and not x.sym.is_fusion for x in origins)
        )

    def _add_region(self, bsym: BoundSymbol, call: _InsertedCall, arguments: Any) -> None:
        if (label := bsym.sym.name) in self._labels or label in self.out.callbacks:
            raise self._reading.error(f"another region is named {label}")
        outer = self.variables
        kinds: list[Proxy] = []

        def fill(parameters: Mapping[str, Any]) -> list[Any]:
            given = {proxy.name: outer[proxy.name] for proxy in bsym.flat_proxy_args}
            self.variables = {
                name: _Variable(parameters[each.meaning.name], each.type)
                for name, each in given.items()
            }
            for member in bsym.subsymbols:
                self.add(member)
            results = list(map(self._variable, bsym.flat_proxy_outs))
            kinds.extend(result.type for result in results)
            return [result.meaning for result in results]

        values = self.out.region(label, bsym.sym.executor.name, call, arguments, fill)
        pairs = zip(bsym.flat_proxy_outs, values, kinds, strict=True)
        self.variables = outer | {x.name: _Variable(value, kind) for x, value, kind in pairs}

    def _add_traced(self, bsym: BoundSymbol) -> None:
        with self._reading.calling(), inferring(self._view.fake_mode) as fake, torch.no_grad():
            args, kwargs = map_leaves(self._example, (bsym.args, bsym.kwargs))
            for real in (x for x in bsym.flat_args if isinstance(x, torch.Tensor)):
                self.out.stands_for(fake(real), self.out.meaning_of(real))
            args, kwargs = map_leaves(fake, (args, kwargs))
            offers = (each.implementation_of(id_of(bsym.sym)) for each in self._executors)
            claim = next((each for each in offers if each and each.accepts(args, kwargs)), None)
            with self.out.operators():
                results = (
                    claim.run(bsym.sym.run, args, kwargs)
                    if claim
                    else bsym.sym.run(*args, **kwargs)
                )
            given = leaves_of(results)
            for at, proxy in self._reading.results(bsym, results, is_exact=declares_results(bsym)):
                meaning = self.out.meaning_of(given[at])
                self.variables[proxy.name] = _Variable(meaning, proxy_of(given[at]), given[at])


def _declared(proxy: Any) -> Any:
    if isinstance(proxy, TensorProxy):
        return TensorProxy(like=proxy)
    kind = number_type(proxy)
    return type(proxy)(python_type=kind) if kind else Proxy(value=object())


@dataclass(frozen=True)
class Edit:
    # The graph's module, with the function for `thunder-apply-edit`.
    text: str
    callbacks: Mapping[str, Callable[..., list[Any]]]
    # The saved tensors whose types it changes, by their numbers among all saved ones.
    retyped: Mapping[int, Any]


def lowered(trace: TraceCtx, view: StageTrace, compiled: str, latest: object) -> Edit:
    """`compiled` is MLIR that has the lines of `view`. `latest` made the last change to `trace`."""
    reading, graph = Reading(trace, latest), view.graph
    lowering = _Lowering(view, compiled, reading, graph.executors)
    lowering.add_inputs(trace.args)
    for bsym in reading:
        lowering.add(bsym)

    returned, wanted = (leaves_of(each.bound_symbols[-1].args) for each in (trace, view))
    if len(returned) != len(wanted):
        raise reading.error(f"it returns {len(returned)} values in place of {len(wanted)}")
    if list(map(is_variable, returned)) != list(map(is_variable, wanted)):
        raise reading.error("it must return a variable where the graph does, and None elsewhere")
    results = [lowering.variables[x.name].type if is_variable(x) else x for x in returned]
    retyped = {}
    for kind, news, olds in (("input", trace.args, view.args), ("result", results, wanted)):
        saved = list(graph.saved_positions) if graph.is_backward == (kind == "input") else []
        for at, (new, old) in enumerate(zip(news, olds, strict=True)):
            if is_same_type(new, old):
                continue
            if at not in saved or not isinstance(new, TensorProxy):
                raise reading.error(f"its {kind} {at} is {describe(new)}, not {describe(old)}")
            retyped[saved.index(at)] = new
    meanings = [lowering.variables[x.name].meaning for x in returned if is_variable(x)]
    return Edit(lowering.out.finish(graph.name, meanings), lowering.out.callbacks, retyped)
