"""The operations that the lines of a trace call."""

import enum
import functools
import weakref
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import torch

from thunder._torch.operators import OpOverload, OpOverloadPacket, qualified_name
from thunder._torch.tensors import TensorBase
from thunder._torch.trees import tree_leaves, tree_map_only
from thunder.backend.language.bound import BoundSymbol
from thunder.backend.language.gradients import call_with_gradient_of, wants_gradients
from thunder.backend.language.proxies import (
    Proxy,
    TensorProxy,
    as_proxies,
    call_on_proxies,
    example_of,
    leaves_of,
)
from thunder.backend.language.scope import expanding, get_tracectx

_Function = Callable[..., Any]

_TORCH_NAMES_OF_OPERATORS = {"truediv": "div", "floordiv": "floor_divide", "mod": "remainder"}
_PREFIXES_OF_NAMESPACES = {"aten": "torch", "thunder": "prims"}

_by_own_id: "weakref.WeakValueDictionary[Hashable, Symbol]" = weakref.WeakValueDictionary()


class OpTags(enum.Enum):
    """Only `DONT_DCE` has an effect: such an operator runs even if nothing uses its results."""

    SHAPE_OP = enum.auto()
    REDUCTION_OP = enum.auto()
    RANDOM_OP = enum.auto()
    MATMUL_OP = enum.auto()
    DEVICE_SYNC_OP = enum.auto()
    DONT_DCE = enum.auto()
    IN_PLACE = enum.auto()
    AUTO_REGISTERED = enum.auto()
    DONT_RECOMPUTE_IN_BACKWARD = enum.auto()


def id_of(operation: Any) -> Hashable:
    """`torch.<name>` or `prims.<name>` however that is spelled; anything else is its own id."""
    if isinstance(operation, Symbol):
        return operation.library_id or operation
    if isinstance(operation, str | enum.Enum) and (symbol := _by_own_id.get(operation)):
        return symbol
    if isinstance(operation, str):
        return f"{'prims' if 'prims.' in operation else 'torch'}.{operation.rpartition('.')[2]}"
    if isinstance(operation, enum.Enum):
        name = operation.name.lower()
        return f"{'torch' if name in ('convolution', 'linear', 'matmul') else 'prims'}.{name}"
    if isinstance(operation, OpOverload | OpOverloadPacket):
        namespace, name = qualified_name(operation).split("::")
        return f"{_PREFIXES_OF_NAMESPACES.get(namespace, 'torch.ops.' + namespace)}.{name}"
    module = getattr(operation, "__module__", None) or ""
    name = getattr(operation, "__name__", "")
    if module.startswith("thunder.backend.language.prims"):
        return f"prims.{name}"
    is_method = getattr(operation, "__objclass__", None) is TensorBase
    if is_method or module.partition(".")[0] in ("torch", "_operator"):
        return f"torch.{_TORCH_NAMES_OF_OPERATORS.get(name, name)}"
    return operation  # type: ignore[no-any-return]


def _is_of_a_library(symbol_id: Hashable) -> bool:
    if isinstance(symbol_id, enum.Enum):
        return type(symbol_id).__name__ == "PrimIDs"
    return isinstance(symbol_id, str) and symbol_id.startswith(("torch.", "prims."))


class Symbol:
    """An operation. A call on proxies adds a line to the trace of `tracectx`, if there is one.

    `meta` maps proxies of the arguments to those of the results. If it computes them with other
    symbols or with PyTorch, that is what runs. If it only declares them, as `TensorProxy(like=x)`
    does, an executor has to implement the symbol.
    """

    # How a trace writes it, if the trace's imports are enough for that.
    spelling = ""
    # Sees each line that is made of it.
    bind_postprocess: Callable[[BoundSymbol], object] | None = None

    def __init__(
        self,
        name: str,
        executor: Any = None,
        is_fusion: bool = False,
        is_prim: bool = False,
        target: str = "",
        *,
        meta: _Function | None = None,
        id: Hashable = None,
        tags: Iterable[object] | None = None,
        fn: _Function | None = None,
    ) -> None:
        if callable(executor):  # Lightning Thunder's second parameter.
            meta, executor = executor, None
        if not (isinstance(name, str) and name.isidentifier()):
            raise ValueError(f"a symbol's name must be an identifier; got {name!r}")
        self.name = self.__name__ = name
        self.executor = executor
        self.is_fusion = is_fusion
        self.is_prim = is_prim
        # The schema's name, such as "aten::mul.Tensor", of an operator that has one.
        self.target = target
        self.meta = meta
        self.fn = fn
        self.id = name if id is None else id
        self.tags = tuple(tags or ())
        self.library_id = id_of(id) if meta is None and _is_of_a_library(id) else None
        if meta is not None:
            torch.compiler.allow_in_graph(self)
            if id is not None and not _is_of_a_library(id):
                _by_own_id[id] = self

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not torch.compiler.is_dynamo_compiling() and (
            get_tracectx() or any(isinstance(x, Proxy) for x in leaves_of((args, kwargs)))
        ):
            return self._call_on_proxies(args, kwargs)
        return self.run(*args, **kwargs)

    def bind(
        self,
        *args: Any,
        output: Any,
        subsymbols: Iterable[BoundSymbol] = (),
        _call_ctx: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> BoundSymbol:
        """A line that calls this symbol. It is added to no trace."""
        return BoundSymbol(self, args, kwargs, output, tuple(subsymbols), _call_ctx=_call_ctx)

    def callee(self, args: Any, kwargs: Any) -> _Function:
        """What a graph calls in its place."""
        return self if self.meta or not self.fn else self.fn

    def run(self, *args: Any, **kwargs: Any) -> Any:
        """Takes tensors, which are real or being traced."""
        if self.meta is None:
            if self.fn is None and self.callee(args, kwargs) is self:
                raise RuntimeError(f"{self.name} has no meta, so it can be bound but not called")
            return self.callee(args, kwargs)(*args, **kwargs)
        from thunder._torch.dynamo import get_current_node

        return self._expand(args, kwargs, may_declare=get_current_node() is not None)

    def infer(self, *args: Any, **kwargs: Any) -> Any:
        """As `run`, for fake tensors of which only the types matter."""
        return (
            self._expand(args, kwargs, may_declare=True) if self.meta else self.run(*args, **kwargs)
        )

    def _expand(self, args: Any, kwargs: Any, *, may_declare: bool) -> Any:
        assert self.meta
        with expanding():
            results = self.meta(*as_proxies(args), **as_proxies(kwargs))
        declares = any(isinstance(x, TensorProxy) and x.value is None for x in tree_leaves(results))
        if declares and not may_declare:
            raise RuntimeError(
                f"the meta of {self.name} only declares its results, so a listed executor has to "
                "implement it, with a grad_transform if it is to be differentiated"
            )

        def values(*_args: Any, **_kwargs: Any) -> Any:
            return tree_map_only(Proxy, example_of, results)

        if declares and wants_gradients((args, kwargs)):
            return call_with_gradient_of(values, values, args, kwargs)
        return values()

    def _call_on_proxies(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self.meta is None:
            return call_on_proxies(self, args, kwargs, self.infer)
        infer = functools.partial(self.meta, *args, **kwargs)
        return trace.record(self, args, kwargs, infer) if (trace := get_tracectx()) else infer()

    def __eq__(self, other: object) -> bool:
        """Symbols of one operation of PyTorch's, or of one prim, are equal whoever runs them."""
        if self.library_id:
            return callable(other) and id_of(other) == self.library_id
        if isinstance(other, Symbol) and self.is_fusion and other.is_fusion:
            return (self.name, self.executor) == (other.name, other.executor)
        return self is other

    def __hash__(self) -> int:
        return hash(self.library_id or self.name)

    def __repr__(self) -> str:
        return f"[Symbol name={self.name}]"


class LibrarySymbol(Symbol):
    """One of `thunder.torch` or `thunder.prims`, of which a process has a single object."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_library, (self.spelling.startswith("prims"), self.name)


def _from_library(is_prim: bool, name: str) -> Any:
    import importlib

    return getattr(importlib.import_module(f"thunder.{'core.prims' if is_prim else 'torch'}"), name)
