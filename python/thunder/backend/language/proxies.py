"""What is known of a tensor or a number while compiling."""

import contextlib
import copy
import functools
import inspect
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch

from thunder._torch.fakes import (
    FakeTensor,
    FakeTensorMode,
    detect_fake_mode,
    unlogged_errors,
    unset_fake_temporarily,
)
from thunder._torch.modes import enable_python_dispatcher
from thunder._torch.trees import tree_leaves, tree_map, tree_map_only
from thunder.backend.language.devices import Device, DeviceLike, to_torch_device
from thunder.backend.language.scope import get_tracectx, is_tracing, tracectx
from thunder.backend.language.sizes import Size, as_number, as_size

SYMBOLIC_NUMBERS = (torch.SymInt, torch.SymFloat, torch.SymBool)


def _forward(function: Callable[..., Any]) -> Any:
    return lambda *operands: call_on_proxies(function, operands, {})


def _both_ways(function: Callable[..., Any]) -> tuple[Any, Any]:
    return _forward(function), lambda right, left: call_on_proxies(function, (left, right), {})


def _in_place(function: Callable[..., Any]) -> Any:
    """Outside of tracing nothing may be written, so Python is left to make a new value."""
    return lambda *pair: call_on_proxies(function, pair, {}) if is_tracing() else NotImplemented


def _are_compared_by_value(left: object, right: object) -> bool:
    """While tracing, `==` is an operation. Elsewhere it tells whether two are one variable."""
    operands = (TensorProxy, NumberProxy, torch.Tensor, complex)
    return is_tracing() and all(
        not isinstance(x, SizeProxy) and (isinstance(x, operands) or number_type(x))
        for x in (left, right)
    )


class Proxy:
    """A variable of a trace. Two that have one name are the same variable."""

    stem = "o"

    def __init__(self, name: str | None = None, *, value: Any = None) -> None:
        trace = get_tracectx()
        self.name = name or (trace.make_name(self.stem) if trace else None)
        # What PyTorch computes with in its place, if that is known.
        self.value = value

    def replace_name(self, name: str | None = None) -> Self:
        other = copy.copy(self)
        Proxy.__init__(other, name, value=self.value)
        return other

    def _is(self, other: object) -> bool:
        return self is other

    def __eq__(self, other: object) -> Any:
        if _are_compared_by_value(self, other):
            return call_on_proxies(operator.eq, (self, other), {})
        return self._is(other) or NotImplemented

    def __ne__(self, other: object) -> Any:
        if _are_compared_by_value(self, other):
            return call_on_proxies(operator.ne, (self, other), {})
        return False if self._is(other) else NotImplemented

    def __hash__(self) -> int:
        return object.__hash__(self)

    def __bool__(self) -> bool:
        if _are_compared_by_value(self, 0):
            raise TypeError(
                f"the value of {self.name or 'a proxy'} is not known while tracing. Use "
                "torch.where to choose by it, `is None` for a missing argument, or `.name` to "
                "compare variables"
            )
        return True

    __add__, __radd__ = _both_ways(operator.add)
    __sub__, __rsub__ = _both_ways(operator.sub)
    __mul__, __rmul__ = _both_ways(operator.mul)
    __truediv__, __rtruediv__ = _both_ways(operator.truediv)
    __floordiv__, __rfloordiv__ = _both_ways(operator.floordiv)
    __mod__, __rmod__ = _both_ways(operator.mod)
    __pow__, __rpow__ = _both_ways(operator.pow)
    __matmul__, __rmatmul__ = _both_ways(operator.matmul)
    __and__, __rand__ = _both_ways(operator.and_)
    __or__, __ror__ = _both_ways(operator.or_)
    __xor__, __rxor__ = _both_ways(operator.xor)
    __lshift__, __rlshift__ = _both_ways(operator.lshift)
    __rshift__, __rrshift__ = _both_ways(operator.rshift)
    __neg__, __invert__ = _forward(operator.neg), _forward(operator.invert)
    __abs__ = _forward(operator.abs)
    __lt__, __le__ = _forward(operator.lt), _forward(operator.le)
    __gt__, __ge__ = _forward(operator.gt), _forward(operator.ge)


class ValueProxy(Proxy):
    """A variable that holds no tensor."""

    def _is(self, other: object) -> bool:
        return self is other or (
            isinstance(other, ValueProxy) and self.name is not None and self.name == other.name
        )

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(name={self.name!r})"


AnyProxy = ValueProxy


class NumberProxy(ValueProxy):
    """A number that is known only when the program runs."""

    python_type: type = float

    def __init__(
        self, name: str | None = None, value: Any = None, *, python_type: type | None = None
    ) -> None:
        self.python_type = python_type or self.python_type
        self.stem = self.python_type.__name__[0]
        super().__init__(name, value=value)


class IntegerProxy(NumberProxy):
    python_type = int


class FloatProxy(NumberProxy):
    python_type = float


class SizeProxy(IntegerProxy):
    """An argument that a line spells out, such as `4*s0`. It needs no line that defines it."""


@functools.cache
def _callable_kind(kind: type) -> Any:
    return type(kind.__name__, (kind,), {"__call__": lambda number: number.plain})


def _also_callable(number: Any) -> Any:
    parts = (number.node,) if isinstance(number, torch.SymInt) else (number,)
    kind: type = type(number)
    both = _callable_kind(kind)(*parts, *([number.symbols] if kind is Size else []))
    both.plain = number
    return both


class TensorProxy(Proxy):
    """A tensor without its elements. What is not given is taken from `like`.

    PyTorch's functions, methods and operators take it, and give proxies.
    """

    stem = "t"
    # None is contiguous.
    strides: Sequence[Any] | None = None

    def __init__(
        self,
        name: str | None = None,
        *,
        like: "TensorProxy | torch.Tensor | None" = None,
        shape: Sequence[Any] | None = None,
        device: DeviceLike | None = None,
        dtype: torch.dtype | None = None,
        requires_grad: bool | None = None,
    ) -> None:
        if like is not None:
            shape = like.shape if shape is None else shape
            device = device or like.device
            dtype = dtype or like.dtype
            requires_grad = like.requires_grad if requires_grad is None else requires_grad
        if shape is None or device is None or dtype is None:
            raise TypeError("a TensorProxy needs `like`, or all of `shape`, `device` and `dtype`")
        super().__init__(name)
        sizes = (getattr(size, "plain", size) for size in shape)
        self.shape: tuple[Any, ...] = tuple(map(as_size, sizes))
        self.device: Device = Device(device)
        self.dtype: torch.dtype = dtype
        self.requires_grad: bool = bool(requires_grad)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def dim(self) -> int:
        return self.ndim

    def size(self, dim: int | None = None) -> Any:
        return self.shape if dim is None else self.shape[dim]

    @property
    def numel(self) -> Any:
        """A number, which may also be called as a tensor's method is."""
        return _also_callable(functools.reduce(operator.mul, self.shape) if self.shape else 1)

    def replace(self, name: str | None = None, **changes: Any) -> "TensorProxy":
        """The same variable, unless it gets another `name`, with other keywords of this class."""
        return TensorProxy(name or self.name, like=self, **changes)

    def type_string(self) -> str:
        dtype = str(self.dtype).removeprefix("torch.")
        for long, short in (("float", "f"), ("uint", "ui"), ("int", "i"), ("complex", "c")):
            dtype = dtype.replace(long, short)
        sizes = ", ".join(map(str, self.shape))
        return f"{self.device} {'b8' if dtype == 'bool' else dtype}[{sizes}]"

    @classmethod
    def __torch_function__(cls, func: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return call_on_proxies(func, tuple(args), dict(kwargs or {}))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(torch.Tensor, name):
            raise AttributeError(f"a TensorProxy has no attribute {name!r}")
        if inspect.isdatadescriptor(member := getattr(torch.Tensor, name)):
            return call_on_proxies(getattr, (self, name), {})
        return lambda *args, **kwargs: call_on_proxies(member, (self, *args), kwargs)

    __iadd__, __isub__ = _in_place(operator.iadd), _in_place(operator.isub)
    __imul__, __itruediv__ = _in_place(operator.imul), _in_place(operator.itruediv)
    __ifloordiv__, __imod__ = _in_place(operator.ifloordiv), _in_place(operator.imod)
    __ipow__, __ixor__ = _in_place(operator.ipow), _in_place(operator.ixor)
    __iand__, __ior__ = _in_place(operator.iand), _in_place(operator.ior)
    __ilshift__, __irshift__ = _in_place(operator.ilshift), _in_place(operator.irshift)
    __getitem__, __setitem__ = _forward(operator.getitem), _forward(operator.setitem)
    __iter__ = None

    def __repr__(self) -> str:
        facts = f"shape={self.shape}, dtype={self.dtype}, device={self.device}"
        return f"<TensorProxy(name={self.name!r}, {facts})>"


@dataclass(frozen=True, eq=False)
class Variable:
    """A proxy as a key, which is equal for proxies of one name."""

    proxy: Proxy

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Variable) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> object:
        return self.proxy.name or id(self.proxy)


def variableify(value: Any) -> Any:
    return Variable(value) if isinstance(value, Proxy) else value


def unvariableify(value: Any) -> Any:
    return value.proxy if isinstance(value, Variable) else value


def leaves_of(nested: Any) -> list[Any]:
    """Those in slices too."""
    found: list[Any] = []
    map_leaves(found.append, nested)
    return found


def map_leaves(function: Callable[[Any], Any], nested: Any) -> Any:
    def apply(leaf: Any) -> Any:
        if isinstance(leaf, slice):
            return slice(*map(function, (leaf.start, leaf.stop, leaf.step)))
        return tuple(map(function, leaf)) if isinstance(leaf, torch.Size) else function(leaf)

    return tree_map(apply, nested)


def is_variable(value: object) -> bool:
    return isinstance(value, Proxy) and not isinstance(value, SizeProxy)


def number_type(value: object) -> type | None:
    """Python's type for a number, symbolic or not, or for a proxy of one."""
    if isinstance(value, NumberProxy):
        return value.python_type
    kinds = ((bool, torch.SymBool), (int, torch.SymInt, Size), (float, torch.SymFloat))
    return next((alike[0] for alike in kinds if isinstance(value, alike)), None)


def proxy_of(value: Any, name: str | None = None) -> Proxy:
    proxy: Proxy
    if isinstance(value, torch.Tensor):
        # A nested tensor has no shape.
        shape = () if value.is_nested and value.layout is torch.strided else None
        proxy = TensorProxy(name, like=value, shape=shape)
    elif kind := number_type(value):
        proxy = {int: IntegerProxy, float: FloatProxy}.get(kind, NumberProxy)(
            name, python_type=kind
        )
    else:
        proxy = ValueProxy(name)
    proxy.value = value
    return proxy


def as_proxies(nested: Any) -> Any:
    """`nested` with a proxy in place of each tensor."""
    return tree_map_only(torch.Tensor, proxy_of, nested)


def example_of(leaf: Any) -> Any:
    """What PyTorch computes with in place of an argument. A fake mode has to be active."""
    if isinstance(leaf, Device):
        return to_torch_device(leaf)
    if not isinstance(leaf, Proxy):
        return as_number(getattr(leaf, "plain", leaf) if number_type(leaf) else leaf)
    if isinstance(leaf, TensorProxy) and leaf.value is None:
        sizes, device = list(map(as_number, leaf.shape)), to_torch_device(leaf.device)
        if leaf.strides is None:
            return torch.empty(sizes, dtype=leaf.dtype, device=device)
        strides = list(map(as_number, leaf.strides))
        return torch.empty_strided(sizes, strides, dtype=leaf.dtype, device=device)
    if isinstance(leaf, NumberProxy) and leaf.value is None:
        return unknown_number(leaf.python_type)
    return as_number(leaf.value)


NUMBER_DTYPES = {bool: torch.bool, int: torch.int64, float: torch.float64}


def unknown_number(kind: type) -> Any:
    return torch.empty((), dtype=NUMBER_DTYPES[kind], device="cpu").item()


def fake_mode_for(leaves: Sequence[Any]) -> Any:
    for leaf in leaves:
        value = leaf.value if isinstance(leaf, Proxy) else leaf
        if isinstance(value, FakeTensor):
            return value.fake_mode
        for size in leaf.shape if isinstance(leaf, TensorProxy) else [value]:
            if isinstance(size, Size):
                return size.symbols.fake_mode
    trace = get_tracectx()
    return trace.fake_mode if trace else detect_fake_mode() or FakeTensorMode()


@contextlib.contextmanager
def inferring(mode: Any) -> Iterator[Callable[[Any], Any]]:
    """PyTorch's calls then only tell what they would give. It yields what makes arguments fake."""

    def fake(leaf: Any) -> Any:
        example = example_of(leaf)
        if not isinstance(example, torch.Tensor) or mode.is_our_fake(example):
            return example
        with unset_fake_temporarily():
            return mode.from_tensor(example, static_shapes=True)

    shapes = mode.shape_env
    unbound = shapes.ignore_fresh_unbacked_symbols() if shapes else contextlib.nullcontext()
    with tracectx(None), mode, enable_python_dispatcher(), unbound, unlogged_errors():
        yield fake


def proxies_for(results: Any, *, with_numbers: bool) -> Any:
    kinds = (torch.Tensor, *SYMBOLIC_NUMBERS) if with_numbers else torch.Tensor
    return tree_map(lambda x: proxy_of(x) if isinstance(x, kinds) else x, results)


_ABOUT_METADATA = ("getattr", "numel", "size", "storage_offset", "stride")


def call_on_proxies(
    callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any], run: Any = None
) -> Any:
    """Gives proxies for the results of `run`, by default `callee`, and records that in a trace."""
    run, trace, leaves = run or callee, get_tracectx(), leaves_of((args, kwargs))
    if trace is None and all(x.value is not None for x in leaves if isinstance(x, TensorProxy)):
        # A meta function computes with the tensors that are being traced.
        values = map_leaves(example_of, (args, kwargs))
        return proxies_for(run(*values[0], **values[1]), with_numbers=False)
    with inferring(fake_mode_for(leaves)) as fake:
        values = map_leaves(fake, (args, kwargs))
        results = run(*values[0], **values[1])
    is_query = getattr(callee, "__name__", "") in _ABOUT_METADATA
    computes = (torch.Tensor, *(() if is_query else (*SYMBOLIC_NUMBERS, type(None))))
    if not any(isinstance(result, computes) for result in tree_leaves(results)):
        return map_leaves(as_size, results)
    outputs = proxies_for(results, with_numbers=True)
    return trace.record(callee, args, kwargs, lambda: outputs) if trace else outputs
