"""Small helpers for metas and transforms, as `thunder.core.utils`."""

from collections.abc import Callable, Iterable, Iterator, MutableMapping, MutableSet, Sequence
from typing import Any, TypeVar

from thunder.backend.language.bound import BoundSymbol
from thunder.backend.language.proxies import Proxy, TensorProxy, Variable, unvariableify

_T = TypeVar("_T")


def check(
    condition: object,
    message: Callable[[], str] | str,
    exception_type: type[Exception] = RuntimeError,
) -> None:
    if not condition:
        raise exception_type(message() if callable(message) else message)


def check_type(value: object, types: type | tuple[type, ...]) -> None:
    check(isinstance(value, types), lambda: f"{value!r} is no {types}", ValueError)


def same_shape(a: Sequence[Any], b: Sequence[Any]) -> bool:
    return tuple(a) == tuple(b)


def _check_same(name: str, values: Iterable[Any]) -> None:
    found = [getattr(x, name) for x in values if isinstance(x, TensorProxy)]
    check(all(x == found[0] for x in found), lambda: f"expected one {name}; got {found}")


def check_same_shape(*values: Any) -> None:
    _check_same("shape", values)


def check_same_dtype(*values: Any) -> None:
    _check_same("dtype", values)


def check_same_device(*values: Any) -> None:
    _check_same("device", values)


def canonicalize_dim(rank: int, dim: int) -> int:
    rank = max(rank, 1)
    check(-rank <= dim < rank, lambda: f"dimension {dim} is out of range for {rank}", IndexError)
    return dim % rank


def sequencify(value: Any) -> Sequence[Any]:
    return () if value is None else value if isinstance(value, list | tuple) else (value,)


def safe_zip(*sequences: Iterable[Any]) -> list[tuple[Any, ...]]:
    return list(zip(*sequences, strict=True))


def safe_map(function: Callable[..., _T], *sequences: Iterable[Any]) -> list[_T]:
    return [function(*items) for items in safe_zip(*sequences)]


class OrderedSet(MutableSet[_T]):
    def __init__(self, items: Iterable[_T] = ()) -> None:
        self._items = dict.fromkeys(items)

    def __contains__(self, item: object) -> bool:
        return item in self._items

    def __iter__(self) -> Iterator[_T]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def add(self, value: _T) -> None:
        self._items[value] = None

    def discard(self, value: _T) -> None:
        self._items.pop(value, None)


class ProxyDict(MutableMapping[Any, Any]):
    """Its keys are proxies, or their variables, and count by name."""

    def __init__(self) -> None:
        self._items: dict[Variable, Any] = {}

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, Proxy | Variable):
            raise KeyError(key)
        return self._items[Variable(unvariableify(key))]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._items[Variable(unvariableify(key))] = value

    def __delitem__(self, key: Any) -> None:
        del self._items[Variable(unvariableify(key))]

    def __iter__(self) -> Iterator[Proxy]:
        return (key.proxy for key in self._items)

    def __len__(self) -> int:
        return len(self._items)


def _lines(trace_or_bsyms: Any) -> Sequence[BoundSymbol]:
    return getattr(trace_or_bsyms, "bound_symbols", trace_or_bsyms)  # type: ignore[no-any-return]


def producers(trace_or_bsyms: Any) -> ProxyDict:
    """The line that defines each variable."""
    found = ProxyDict()
    for bsym in _lines(trace_or_bsyms):
        for output in bsym.flat_proxy_outs:
            found.setdefault(output, bsym)
    return found


def consumers(trace_or_bsyms: Any) -> ProxyDict:
    """The lines that read each variable. A `del` does not read."""
    found = ProxyDict()
    for bsym in _lines(trace_or_bsyms):
        if bsym.sym.name != "python_del":
            for variable in dict.fromkeys(bsym.flat_variableified_proxy_args):
                found.setdefault(variable, []).append(bsym)
    return found


def producers_and_consumers(trace_or_bsyms: Any) -> tuple[ProxyDict, ProxyDict]:
    return producers(trace_or_bsyms), consumers(trace_or_bsyms)
