"""One line of a trace."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

from thunder.backend.language.literals import literal
from thunder.backend.language.proxies import (
    SYMBOLIC_NUMBERS,
    Proxy,
    TensorProxy,
    Variable,
    is_variable,
    leaves_of,
    map_leaves,
    variableify,
)
from thunder.backend.language.scope import get_tracectx
from thunder.backend.language.sizes import Size, spelled

_names_outside_traces = (f"v{number}" for number in itertools.count())


def refuse_edit(*_args: object, **_kwargs: object) -> NoReturn:
    raise TypeError(
        "this trace is a read-only view of what has been compiled. To change what runs, give "
        "thunder.jit a thunder.Transform, whose hooks get traces that can be edited"
    )


def spell(value: Any, name_of: Callable[[Any], str]) -> str:
    """`name_of` names what has no literal."""

    def other(leaf: Any) -> str:
        leaf = (
            getattr(leaf, "plain", leaf)
            if isinstance(leaf, (int, str, *SYMBOLIC_NUMBERS))
            else leaf
        )
        if isinstance(leaf, Proxy):
            return str(leaf.name)
        if isinstance(leaf, SYMBOLIC_NUMBERS):
            return spelled(leaf)
        if isinstance(leaf, Size) or type(leaf) is int:
            return str(leaf)
        return literal(tuple(leaf), other) if isinstance(leaf, tuple) else name_of(leaf)

    return literal(value, other)


def _target(output: Any) -> str:
    if isinstance(output, list | tuple):
        return f"({', '.join(map(_target, output))}{',' if len(output) == 1 else ''})"
    return str(output.name) if is_variable(output) else "_"


def _is_same(a: Any, b: Any) -> bool:
    if isinstance(a, Proxy) and isinstance(b, Proxy):
        return a.name == b.name
    return a is b or (type(a) is type(b) and type(a) in (int, str, Size) and a == b)


def are_same(a: Any, b: Any, is_same: Callable[[Any, Any], bool] = _is_same) -> bool:
    """Whether two nests of arguments have one structure and the same leaves."""
    ours, theirs = leaves_of(a), leaves_of(b)
    blank = [map_leaves(lambda _: None, nest) for nest in (a, b)]
    return bool(blank[0] == blank[1]) and all(map(is_same, ours, theirs))


class BoundSymbol:
    """A call of `sym`. `subsymbols` are a region's members, or an operation's decomposition."""

    # The line that this one was copied from, as that was captured or compiled.
    origin: "BoundSymbol | None" = None
    # Of such a line: the node of Dynamo's graph, or the printer's statement.
    source: Any = None
    # The transform in whose trace it first stood as it is now.
    author: object = None
    # Whether PyTorch has told its results, and not the one who bound it.
    is_inferred = False
    is_frozen = False
    # What its results take, by name. A result that shares an operand's storage is left out.
    allocated_bytes: Mapping[str, int] = {}
    # What the runtime calls this line, if it computes: a region's label or an operator's target.
    step = ""
    # The operands whose memory its results take over.
    overwritten: tuple[str, ...] = ()
    # The members of its origin, if their variables have been swapped since.
    renamed_members: "Sequence[BoundSymbol] | None" = None

    def __init__(
        self,
        sym: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        output: Any = None,
        subsymbols: Sequence["BoundSymbol"] = (),
        *,
        header: str | Sequence[str] = "",
        _call_ctx: Mapping[str, Any] | None = None,
    ) -> None:
        self.sym = sym
        self.args: tuple[Any, ...] = tuple(args)
        self.kwargs: dict[str, Any] = dict(kwargs or {})
        self.output = output
        self.subsymbols: Sequence[BoundSymbol] = subsymbols
        # A comment above the line.
        self.header = header
        # The globals that the line needs, besides modules.
        self._call_ctx: dict[str, Any] = dict(_call_ctx or {})
        for proxy in self.flat_proxy_outs:
            if proxy.name is None:
                trace = get_tracectx()
                proxy.name = trace.make_name(proxy.stem) if trace else next(_names_outside_traces)
        if postprocess := getattr(sym, "bind_postprocess", None):
            postprocess(self)

    def __setattr__(self, name: str, value: Any) -> None:
        if self.is_frozen:
            refuse_edit()
        super().__setattr__(name, value)

    @property
    def flat_args(self) -> list[Any]:
        return leaves_of((self.args, self.kwargs))

    @property
    def flat_outs(self) -> list[Any]:
        return [] if self.output is None else leaves_of(self.output)

    @property
    def flat_proxy_args(self) -> tuple[Any, ...]:
        return tuple(filter(is_variable, self.flat_args))

    @property
    def flat_proxy_outs(self) -> tuple[Any, ...]:
        return tuple(filter(is_variable, self.flat_outs))

    @property
    def flat_variableified_proxy_args(self) -> tuple[Variable, ...]:
        return tuple(map(Variable, self.flat_proxy_args))

    @property
    def flat_variableified_proxy_outs(self) -> tuple[Variable, ...]:
        return tuple(map(Variable, self.flat_proxy_outs))

    @property
    def new_globals(self) -> dict[str, Any]:
        """What has been put into the `_call_ctx` of a line that was captured or compiled."""
        if self.origin is None or self.sym is not self.origin.sym:
            return {}
        before = self.origin._call_ctx
        return {name: x for name, x in self._call_ctx.items() if x is not before.get(name)}

    @property
    def has_new_members(self) -> bool:
        """Whether the `subsymbols` of such a line have been edited."""
        if self.origin is None or self.sym is not self.origin.sym:
            return False
        now, before = self.subsymbols, self.renamed_members or self.origin.subsymbols
        return now is not before and not (
            len(now) == len(before) and all(map(_is_copy, now, before))
        )

    @property
    def is_unchanged(self) -> bool:
        """Whether it is still what was captured or compiled."""
        if (origin := self.origin) is None:
            return False
        return _is_copy(self, origin)

    def from_bsym(self, **changes: Any) -> "BoundSymbol":
        """A copy that can be edited, with other keywords of this class."""
        fields = {name: getattr(self, name) for name in ("sym", "output", "header")}
        fields["args"], fields["kwargs"] = map_leaves(lambda leaf: leaf, (self.args, self.kwargs))
        if changes.get("sym", self.sym) is self.sym:
            fields |= {"subsymbols": self.subsymbols, "_call_ctx": self._call_ctx}
        copy = BoundSymbol(**fields | changes)
        copy.origin, copy.renamed_members = self.origin, self.renamed_members
        if not changes:
            copy.author, copy.is_inferred = self.author, self.is_inferred
            copy.allocated_bytes, copy.step = self.allocated_bytes, self.step
            copy.overwritten = self.overwritten
        return copy

    def from_bsym_swap_proxies(
        self,
        swap_map: Mapping[Any, Any],
        skip_inputs: bool = False,
        skip_output: bool = False,
        skip_subsymbols: bool = False,
    ) -> "BoundSymbol":
        """A copy with other variables. The keys are proxies, or their `Variable`s."""
        swaps = {variableify(old): new for old, new in swap_map.items()}

        def swap(leaf: Any) -> Any:
            seen: set[object] = set()
            while isinstance(leaf, Proxy) and Variable(leaf) in swaps.keys() - seen:
                seen.add(Variable(leaf))
                leaf = swaps[Variable(leaf)]
            return leaf

        copy = self.from_bsym()
        if not skip_inputs:
            copy.args, copy.kwargs = map_leaves(swap, (copy.args, copy.kwargs))
        if not skip_output:
            copy.output = map_leaves(swap, copy.output)
        if are_same((copy.args, copy.kwargs, copy.output), (self.args, self.kwargs, self.output)):
            return copy
        copy.author = None
        if not skip_subsymbols:
            copy.subsymbols = [
                member.from_bsym_swap_proxies(swaps, skip_inputs, skip_output)
                for member in self.subsymbols
            ]
            if self.origin and not self.has_new_members:
                copy.renamed_members = [member.from_bsym() for member in copy.subsymbols]
        return copy

    @property
    def line(self) -> str:
        return self.spelled(lambda value: getattr(value, "__name__", type(value).__name__))

    def spelled(self, name_of: Callable[[Any], str]) -> str:
        """`name_of` names what no import gives, such as a user's operator or a tensor."""
        if self.origin and isinstance(self.origin.source, Mapping) and self.is_unchanged:
            return str(self.origin.source["line"])
        outputs = self.flat_proxy_outs
        if self.sym.name == "unpack_trivial" and outputs:
            return f"# {_note(outputs[0])}"
        if self.sym.name == "python_del":
            return f"del {', '.join(str(proxy.name) for proxy in self.flat_proxy_args)}"
        if self.sym.name == "python_return":
            return f"return {spell(self.args[0] if len(self.args) == 1 else self.args, name_of)}"
        arguments = [spell(argument, name_of) for argument in self.args]
        named = all(key.isidentifier() for key in self.kwargs)
        arguments += [f"{key}={spell(x, name_of)}" for key, x in self.kwargs.items() if named]
        arguments += [] if named else [f"**{spell(self.kwargs, name_of)}"]
        callee = self.sym.spelling or name_of(self._call_ctx.get(self.sym.name, self.sym))
        callee = next(map(name_of, self.new_globals.values()), callee)
        call = f"{callee}({', '.join(arguments)})"
        if not outputs:
            return call
        is_single = isinstance(self.output, Proxy)
        return f"{_target(self.output)} = {call}" + (
            f"  # {_note(outputs[0])}" if is_single else ""
        )

    def __repr__(self) -> str:
        beneath = (line for member in self.subsymbols for line in repr(member).split("\n"))
        comments = (f"  {line}" if line.startswith(" ") else f"  # {line}" for line in beneath)
        return "\n".join([self.line, *comments])


def _is_copy(bsym: object, original: BoundSymbol) -> bool:
    if bsym is original or not isinstance(bsym, BoundSymbol):
        return bsym is original
    if bsym.sym is not original.sym or bsym.new_globals or bsym.has_new_members:
        return False
    now, before = ((each.args, each.kwargs, each.output) for each in (bsym, original))
    return are_same(now, before)


def _note(proxy: Proxy) -> str:
    if isinstance(proxy, TensorProxy):
        return f'{proxy.name}: "{proxy.type_string()}"'
    return f'{proxy.name}: "{getattr(proxy, "python_type", object).__name__}"'
