"""Traces: those that can be edited, and the read-only views of a compiled graph's stages."""

import enum
import functools
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.fx.experimental.proxy_tensor import make_fx

from thunder import _C
from thunder._torch.fakes import FakeTensorMode
from thunder.backend.language import prims
from thunder.backend.language.bound import BoundSymbol, refuse_edit
from thunder.backend.language.proxies import Proxy, inferring, is_variable, map_leaves
from thunder.backend.language.scope import get_tracectx as get_tracectx
from thunder.backend.language.scope import tracectx as tracectx
from thunder.backend.language.sizes import Symbols
from thunder.backend.traces.calls import symbol_for
from thunder.backend.traces.printing import RESERVED, Printer, comments
from thunder.backend.traces.stage import Stage, StagedGraph, stages
from thunder.backend.traces.symbol import SymbolReader
from thunder.importer import import_graph

_DECORATOR = re.compile(r"^@.*\n", re.MULTILINE)


@dataclass(frozen=True)
class TraceProvenance:
    """What made a trace, for its first line."""

    pss: str

    def __repr__(self) -> str:
        return "\n".join(comments(f"Constructed by {self.pss}"))


class TraceTag(enum.Enum):
    # The forward of a training step, which also returns what it saves.
    AUGMENTED_FORWARD = enum.auto()
    BACKWARD = enum.auto()


def all_lines(lines: Iterable[BoundSymbol]) -> Iterator[BoundSymbol]:
    for bsym in lines:
        yield bsym
        yield from all_lines(bsym.subsymbols)


class Names(set[str]):
    def __init__(self, taken: Iterable[str]) -> None:
        super().__init__([*RESERVED, *taken])
        self._numbers = itertools.count()

    def new(self, stem: str) -> str:
        self.add(name := next(x for n in self._numbers if (x := f"{stem}{n}") not in self))
        return name


class TraceCtx:
    """A list of lines that prints as Python. `TraceCtx(graph, stage)` is a read-only view."""

    # The view that this trace was made from, or is.
    view: "StageTrace | None" = None
    # The trace that it was made from, whose names it keeps clear of.
    _parent: "TraceCtx | None" = None
    _provenance: TraceProvenance | None = None
    _inputs: tuple[Any, ...] | None = None

    def __new__(cls, graph: object = None, stage: object = None, *_: object, **__: object) -> Any:
        return super().__new__(StageTrace if stage is not None and cls is TraceCtx else cls)

    def __init__(
        self, fn: object = None, *, name: str = "computation", fake_mode: Any = None
    ) -> None:
        """Nothing is taken from `fn`: set `args`, or start with the lines that unpack them."""
        self.name = name
        self.tags: set[TraceTag] = set()
        self.scopes: list[list[BoundSymbol]] = []
        if fake_mode is not None:
            self.fake_mode = fake_mode

    @functools.cached_property
    def bound_symbols(self) -> list[BoundSymbol]:
        """An `unpack_trivial` for each input, the operations, and last a `python_return`."""
        return [bsym.from_bsym() for bsym in self.view.bound_symbols] if self.view else []

    @functools.cached_property
    def fake_mode(self) -> Any:
        """In which PyTorch tells the results of new lines."""
        return self._parent.fake_mode if self._parent else FakeTensorMode()

    @property
    def graph(self) -> Any:
        """The `CompiledGraph`. There is none yet for a trace before differentiation."""
        return self.view.graph if self.view else None

    @property
    def stage(self) -> str | None:
        return self.view.stage if self.view else None

    @property
    def subgraphs(self) -> dict[str, list[BoundSymbol]]:
        """The bound symbols of each function that a `cond`, `while_loop` or `invoke` calls."""
        return self.view.subgraphs if self.view else {}

    @property
    def bound_symbols_with_subgraphs(self) -> list[BoundSymbol]:
        return [bsym for part in (*self.subgraphs.values(), self.bound_symbols) for bsym in part]

    @property
    def args(self) -> tuple[Any, ...]:
        """What its `unpack_trivial`s give. If some are left out, the inputs that it began with."""
        unpacked = tuple(bsym.output for bsym in self.bound_symbols if _unpacks(bsym))
        given = self._inputs
        if given is None:
            given = self.view.args if self.view and self.view is not self else ()
        return unpacked if len(unpacked) >= len(given) else given

    @args.setter
    def args(self, inputs: Sequence[Any]) -> None:
        self._inputs = tuple(inputs)
        if any(map(_unpacks, self.bound_symbols)):
            rest = [bsym for bsym in self.bound_symbols if not _unpacks(bsym)]
            self.bound_symbols[:] = [*(prims.unpack_trivial.bind(output=x) for x in inputs), *rest]

    @property
    def output(self) -> Any:
        """What it returns. That of a compiled graph has no `None` for a missing gradient."""
        if not self.bound_symbols or (last := self.bound_symbols[-1]).sym.name != "python_return":
            return None
        if self.view:
            return last.flat_proxy_args
        return last.args[0] if len(last.args) == 1 else last.args

    @property
    def is_edited(self) -> bool:
        """Whether it differs from the view that it was made from, if there is one."""
        if self.view is None:
            return True
        if self.view is self or "bound_symbols" not in vars(self):
            return False
        return differs(self.bound_symbols, self.view.bound_symbols)

    def get_provenance(self) -> TraceProvenance | None:
        return self._provenance

    def set_provenance(self, provenance: TraceProvenance | str) -> None:
        is_text = not isinstance(provenance, TraceProvenance)
        self._provenance = TraceProvenance(str(provenance)) if is_text else provenance  # type: ignore[assignment]

    @functools.cached_property
    def names(self) -> Names:
        """Those that are taken. Traces that were made from one another share them."""
        if self._parent:
            return self._parent.names
        lines = all_lines(self.bound_symbols)
        return Names(str(proxy.name) for bsym in lines for proxy in bsym.flat_proxy_outs)

    def make_name(self, stem: str = "t") -> str:
        return self.names.new(stem)

    def add_bound_symbol(self, bsym: BoundSymbol) -> None:
        self.peek_scope().append(bsym)

    def peek_scope(self) -> list[BoundSymbol]:
        """The list to which new lines are added."""
        return self.scopes[-1] if self.scopes else self.bound_symbols

    def push_scope(self, scope: list[BoundSymbol]) -> None:
        self.scopes.append(scope)

    def pop_scope(self) -> list[BoundSymbol]:
        return self.scopes.pop()

    def record(
        self, callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any], infer: Callable[[], Any]
    ) -> Any:
        self.push_scope([])
        try:
            output = infer()
        finally:
            members = self.pop_scope()
        with tracectx(None):
            symbol = symbol_for(callee, args, kwargs)
        bsym = BoundSymbol(symbol, args, kwargs, output, members)
        given = set(bsym.flat_variableified_proxy_args)
        if not given.isdisjoint(bsym.flat_variableified_proxy_outs):
            bsym.output = map_leaves(lambda x: x.replace_name() if is_variable(x) else x, output)
        bsym.is_inferred = True
        self.add_bound_symbol(bsym)
        return bsym.output

    def part(
        self, name: str, inputs: Sequence[Proxy], lines: Iterable[BoundSymbol], outputs: Any
    ) -> "TraceCtx":
        """Some of its lines as a trace of their own."""
        part = self.without_lines()
        part.name, part._inputs = name, tuple(inputs)
        unpacking = (prims.unpack_trivial.bind(output=proxy) for proxy in inputs)
        part.bound_symbols = [*unpacking, *lines, prims.python_return.bind(outputs, output=None)]
        return part

    def without_lines(self) -> "TraceCtx":
        made = self.editable()
        made._inputs, made.bound_symbols = self.args, []
        return made

    def editable(self) -> "TraceCtx":
        """A copy, whose lines are copies too."""
        made = TraceCtx(name=self.name)
        made.view, made._parent, made.tags = self.view, self, set(self.tags)
        if self.view is not self:
            made._inputs = self._inputs
            made.bound_symbols = [bsym.from_bsym() for bsym in self.bound_symbols]
        return made

    def python(self, *, print_depth: int = 1, include_decorators: bool = True) -> str:
        """`print_depth` is how many levels of operations to show, or -1 for all."""
        if self.view and not self._provenance and not self._reads_differently():
            return self.view.python(print_depth=print_depth, include_decorators=include_decorators)
        imports, function = self._printer().function(
            self.name, self.args, self.bound_symbols, print_depth
        )
        if self.view and include_decorators:
            imports.append("from thunder.executors.torchex import no_autocast")
            function[:0] = "@torch.no_grad()", "@no_autocast"
        header = [repr(self._provenance)] if self._provenance else []
        return "\n".join([*header, *imports, "", *function, ""])

    def mlir(self, *, locations: bool = False) -> str:
        """As text that `thunder-opt` reads. What is not compiled yet is imported for inference."""
        if self.view and not self.is_edited:
            return self.view.mlir(locations=locations)
        function = self.python_callable()
        with inferring(self.fake_mode) as fake, torch.no_grad():
            traced = make_fx(lambda *inputs: function(*inputs))(*map_leaves(fake, self.args))
        names = zip(traced.graph.find_nodes(op="placeholder"), self.args, strict=False)
        imported = import_graph(traced, self.name, {node.name: x.name for node, x in names})
        return _C.Module(imported.text, self.name).mlir(locations)

    def python_ctx(self) -> dict[str, Any]:
        """The globals of the printed program: modules, regions, callbacks and constants."""
        namespace = self._execute()
        del namespace["__builtins__"], namespace[self.name]
        return namespace

    def python_callable(self) -> Callable[..., Any]:
        """The printed program, which takes the trace's flat inputs."""
        function: Callable[..., Any] = self._execute()[self.name]
        return function

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(str(self), encoding="utf-8")

    def __repr__(self) -> str:
        return self.python(print_depth=-1)

    def _reads_differently(self) -> bool:
        has_lines = "bound_symbols" in vars(self)
        return self.is_edited or (has_lines and any(bsym.header for bsym in self.bound_symbols))

    def _printer(self) -> Printer:
        lines = all_lines(self.bound_symbols)
        return Printer({self.name, *(str(x.name) for bsym in lines for x in bsym.flat_proxy_outs)})

    def _execute(self) -> dict[str, Any]:
        printer = self._printer()
        printer.function(self.name, self.args, self.bound_symbols, 1)
        namespace = (self.view._execute() if self.view else {}) | printer.objects
        exec(compile(self.python(), f"<trace of {self.name}>", "exec"), namespace)
        return namespace


def _unpacks(bsym: BoundSymbol) -> bool:
    return bool(bsym.sym.name == "unpack_trivial")


def differs(lines: Sequence[BoundSymbol], originals: Sequence[BoundSymbol]) -> bool:
    """Whether `lines` are anything but unchanged copies of `originals`."""
    return len(lines) != len(originals) or not all(
        isinstance(bsym, BoundSymbol) and bsym.origin is original.origin and bsym.is_unchanged
        for bsym, original in zip(lines, originals, strict=True)
    )


def from_trace(trace: TraceCtx) -> TraceCtx:
    """A trace with the same inputs and no lines yet."""
    return trace.without_lines()


class ReadOnlyLines(list[BoundSymbol]):
    append = extend = insert = pop = remove = clear = sort = reverse = refuse_edit
    __setitem__ = __delitem__ = __iadd__ = __imul__ = refuse_edit

    def __reduce_ex__(self, _protocol: object) -> tuple[Any, ...]:
        """A copy is the caller's own."""
        return list, (list(self),)


class StageTrace(TraceCtx):
    """The stage is compiled again when the trace is first read."""

    def __init__(self, graph: StagedGraph, stage: str, *options: str) -> None:
        """`options` are further ones of the pipeline."""
        tag = TraceTag.BACKWARD if graph.is_backward else TraceTag.AUGMENTED_FORWARD
        fields = {"_graph": graph, "_stage": stage, "_options": options, "name": graph.name}
        vars(self).update(fields, tags=frozenset([tag] if graph.trains else []))

    _graph: StagedGraph
    _stage: str
    _options: tuple[str, ...]

    __setattr__ = set_provenance = add_bound_symbol = push_scope = refuse_edit

    @property
    def view(self) -> "StageTrace":  # type: ignore[override]
        return self

    @property
    def graph(self) -> Any:
        return self._graph

    @property
    def stage(self) -> str:
        return self._stage

    @functools.cached_property
    def symbols(self) -> Symbols:
        return Symbols(self._statements[-1]["hints"])

    @functools.cached_property
    def fake_mode(self) -> Any:
        return self.symbols.fake_mode

    @functools.cached_property
    def bound_symbols(self) -> list[BoundSymbol]:
        own = (each for each in self._statements if each["kind"] != "subgraph")
        with tracectx(None):
            return ReadOnlyLines(map(SymbolReader(self.graph, self.symbols).read, own))

    @functools.cached_property
    def subgraphs(self) -> dict[str, list[BoundSymbol]]:
        with tracectx(None):
            return {
                each["name"]: ReadOnlyLines(map(SymbolReader(self.graph).read, each["members"]))
                for each in self._statements
                if each["kind"] == "subgraph"
            }

    def get_provenance(self) -> TraceProvenance | None:
        return TraceProvenance(text) if (text := self._compiled.provenance) else None

    def python(self, *, print_depth: int = 1, include_decorators: bool = True) -> str:
        text = self._compiled.python(print_depth)
        if self.graph.notes and self.stage == stages()[-1]:
            text = "\n".join(map(self._with_notes, text.split("\n")))
        return text if include_decorators else _DECORATOR.sub("", text)

    def mlir(self, *, locations: bool = False) -> str:
        return self._compiled.module.mlir(locations)

    @functools.cached_property
    def _compiled(self) -> Stage:
        return self._graph.stage(self.stage, *self._options)

    @functools.cached_property
    def _statements(self) -> list[dict[str, Any]]:
        return self._compiled.statements()

    def _with_notes(self, line: str) -> str:
        statement = line.lstrip(" #")
        indent = " " * (len(line) - len(line.lstrip()))
        notes = self.graph.notes.get(statement, {}).values()
        return "".join(f"{indent}{text}\n" for note in notes for text in comments(note)) + line

    def _execute(self) -> dict[str, Any]:
        namespace: dict[str, Any] = {}
        for bsym in self.bound_symbols_with_subgraphs:
            namespace.update(bsym._call_ctx)
        exec(compile(self.python(), f"<trace of {self.name}>", "exec"), namespace)
        return namespace
