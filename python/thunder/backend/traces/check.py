"""What makes a trace well-formed."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from thunder._torch.dynamo import SIGNALS
from thunder.backend.language.bound import BoundSymbol, are_same
from thunder.backend.language.proxies import (
    Proxy,
    TensorProxy,
    is_variable,
    leaves_of,
    number_type,
    proxy_of,
)
from thunder.backend.language.sizes import as_number
from thunder.backend.language.symbol import Symbol
from thunder.backend.traces.trace import StageTrace, TraceCtx
from thunder.importer.symbols import expression_of


class TraceError(ValueError):
    """A trace is ill-formed. The message has the line, and the transform if one made it."""


def ill_formed(problem: str, author: object, lines: Sequence[Any] = (), at: int = -1) -> TraceError:
    """`at` is the position among `lines` of the one that has the problem."""
    subject = f"the trace that {author!r} made" if author else "the trace"
    message = f"{subject} is ill-formed: {problem}"
    if not lines:
        return TraceError(message)
    bsym = lines[at]
    can_print = isinstance(bsym, BoundSymbol) and isinstance(bsym.sym, Symbol)
    return TraceError(
        f"{message}\n  line {at % len(lines)}: {bsym.line if can_print else type(bsym)}"
    )


def describe(proxy: Any) -> str:
    if isinstance(proxy, TensorProxy):
        return proxy.type_string()
    return (number_type(proxy) or (object if isinstance(proxy, Proxy) else type(proxy))).__name__


def is_same_size(a: Any, b: Any) -> bool:
    """It adds no guard, so sizes that only happen to be equal are not."""
    return str(a) == str(b) or expression_of(as_number(a)) == expression_of(as_number(b))


def is_same_type(a: Any, b: Any) -> bool:
    """Of two proxies, whatever their strides."""
    if not (isinstance(a, TensorProxy) and isinstance(b, TensorProxy)):
        return describe(a) == describe(b)
    is_alike = (a.dtype, a.device, a.ndim) == (b.dtype, b.device, b.ndim)
    return is_alike and all(map(is_same_size, a.shape, b.shape))


def check_lines(trace: TraceCtx, author: object = None, *, minds_dels: bool = True) -> None:
    lines = trace.bound_symbols
    if not isinstance(lines, Sequence):
        raise ill_formed(f"its bound_symbols are a {type(lines).__name__}, not a list", author)

    def fail(problem: str, at: int) -> TraceError:
        return ill_formed(problem, author, lines, at)

    for at, bsym in enumerate(lines):
        if not isinstance(bsym, BoundSymbol):
            raise fail("this is no BoundSymbol", at)
        if not isinstance(bsym.sym, Symbol):
            raise fail(f"its sym is {bsym.sym!r}, which is no Symbol", at)
    if not all(isinstance(proxy, Proxy) for proxy in trace.args):
        raise ill_formed("each of its inputs must be a proxy", author)
    defined = {proxy.name for proxy in trace.args}
    deleted: set[str] = set()
    for at, bsym in enumerate(lines):
        read = {proxy.name for proxy in bsym.flat_proxy_args}
        if bsym.sym.name == "unpack_trivial" or (bsym.sym.name == "python_del" and not minds_dels):
            continue
        # The compiler's own lines have nameless operands, which they show as numbers.
        if missing := sorted(map(str, read - defined - {""})):
            raise fail(f"{missing[0]} is read, but no line before defines it", at)
        if gone := sorted(read & deleted):
            raise fail(f"{gone[0]} is read after it has been deleted", at)
        if bsym.sym.name == "python_del":
            deleted |= read
        if bsym.sym.name == "python_return" and at != len(lines) - 1:
            raise fail("further lines follow its return", at)
        for proxy in bsym.flat_proxy_outs:
            if not str(proxy.name).isidentifier():
                raise fail(f"{proxy.name!r} is no name for a variable", at)
            if proxy.name in defined and proxy.name not in read:
                raise fail(f"{proxy.name} is defined for the second time", at)
            defined.add(proxy.name)
    if not lines:
        raise ill_formed("it has no lines, not even a return", author)
    if lines[-1].sym.name != "python_return":
        raise fail("it does not end with a return", len(lines) - 1)


def check_trace(trace: TraceCtx) -> None:
    """Raises `TraceError` unless each variable is defined once before its uses, and it returns."""
    if not isinstance(trace, TraceCtx):
        raise TypeError(f"check_trace takes a trace; got {type(trace)}")
    check_lines(trace)


def accept(result: object, given: TraceCtx, author: object) -> TraceCtx:
    """Checks what a transform or an executor has made of `given`, and notes who made each line."""
    if not isinstance(result, TraceCtx):
        raise TraceError(f"{author!r} must return a trace; got {type(result).__name__}")
    if result.view not in (None, given.view):
        raise TraceError(f"{author!r} returned the trace of another graph or stage")
    if isinstance(result, StageTrace):
        return result.editable()
    if not result.is_edited:
        return result
    check_lines(result, author, minds_dels=False)
    if len(result.args) != len(given.args):
        raise ill_formed(f"it has {len(result.args)} inputs in place of {len(given.args)}", author)
    for at, bsym in enumerate(result.bound_symbols):
        if bsym.is_frozen:
            bsym = result.bound_symbols[at] = bsym.from_bsym()
        if bsym.author is None and not bsym.is_unchanged:
            bsym.author = author
    return result


def has_changed(trace: TraceCtx, before: Sequence[BoundSymbol]) -> bool:
    """`before` are copies of the lines that a transform was given."""
    now, then = (
        [(x.sym, x.args, x.kwargs, x.output, x.new_globals, x.has_new_members) for x in each]
        for each in (trace.bound_symbols, before)
    )
    return not are_same(now, then)


class Reading:
    """Goes through an edited trace, and blames a problem on the one who caused it."""

    def __init__(self, trace: TraceCtx, latest: object) -> None:
        self.lines = trace.bound_symbols
        self._latest = latest
        self._at = -1
        # Who has made each variable what it is.
        self._authors: dict[str | None, object] = {}

    def __iter__(self) -> Iterator[BoundSymbol]:
        """The lines that compute. Afterwards, a problem is that of the return."""
        for at, bsym in enumerate(self.lines):
            self._at = at
            if bsym.sym.name not in ("python_del", "python_return", "unpack_trivial"):
                yield bsym
            if author := self._author(bsym):
                self._authors |= {proxy.name: author for proxy in bsym.flat_proxy_outs}

    def _author(self, bsym: BoundSymbol) -> object:
        inherited = (self._authors.get(proxy.name) for proxy in bsym.flat_proxy_args)
        return bsym.author or next(filter(None, inherited), None)

    def error(self, problem: str) -> TraceError:
        author = self._author(self.lines[self._at]) or self._latest
        return ill_formed(problem, author, self.lines, self._at)

    @contextlib.contextmanager
    def calling(self) -> Iterator[None]:
        try:
            yield
        except (TraceError, *SIGNALS):
            raise
        except Exception as error:
            raise self.error(f"a call raises {type(error).__name__}: {error}") from error

    def new_callable(self, bsym: BoundSymbol) -> Callable[..., Any] | None:
        """What a captured or compiled line is to call now, by its `_call_ctx`."""
        for name, function in bsym.new_globals.items():
            if name not in (bsym.sym.name, bsym.sym.spelling) or not callable(function):
                raise self.error(
                    f"its _call_ctx can only get a function under the name that it calls; got a "
                    f"{type(function).__name__} under {name!r}"
                )
        return next(iter(bsym.new_globals.values()), None)

    def results(self, bsym: BoundSymbol, given: Any, *, is_exact: bool) -> list[tuple[int, Proxy]]:
        """Pairs the positions among the leaves of what a call gives with the line's variables.

        With `is_exact`, their types must be as the line declares.
        """
        declared, leaves = bsym.flat_outs, leaves_of(given)
        if bsym.flat_proxy_outs and len(declared) != len(leaves):
            raise self.error(f"the call gives {len(leaves)} results, not {len(declared)}")
        pairs = [(at, proxy) for at, proxy in enumerate(declared) if is_variable(proxy)]
        for at, proxy in pairs if is_exact else ():
            if not is_same_type(found := proxy_of(leaves[at]), proxy):
                raise self.error(f"the call gives {describe(found)}, not {describe(proxy)}")
        return pairs


def declares_results(bsym: BoundSymbol) -> bool:
    """Whether the one who made the line has said what it gives."""
    return not bsym.is_inferred and (bsym.origin is None or bsym.sym is not bsym.origin.sym)
