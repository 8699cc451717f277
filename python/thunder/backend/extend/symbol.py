"""A user's kernel as an operator that compiled code can call."""

import itertools
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import torch

from thunder._torch.fakes import active_fake_mode
from thunder._torch.operators import keep_in_order
from thunder._torch.tensors import storage_key
from thunder._torch.trees import tree_flatten, tree_leaves, tree_map, tree_unflatten
from thunder.backend.language import symbol
from thunder.backend.language.gradients import call_with_gradient_of, called_once, wants_gradients
from thunder.backend.language.proxies import (
    NUMBER_DTYPES,
    Proxy,
    TensorProxy,
    as_proxies,
    call_on_proxies,
    example_of,
    number_type,
    unknown_number,
)
from thunder.backend.language.scope import get_tracectx

if TYPE_CHECKING:
    from thunder.backend.extend.executor import Executor

_SCHEMA_TYPES: dict[str, tuple[type, ...]] = {
    "Tensor": (torch.Tensor,),
    "Tensor?": (type(None),),
    "bool": (bool,),
    "SymInt": (int, torch.SymInt),
    "Scalar": (float, complex, torch.SymFloat),
    "str": (str,),
    "ScalarType": (torch.dtype,),
    "Device": (torch.device,),
}

# Each symbol has a namespace, so that names need not be unique and can be registered again.
_namespaces = (f"thunder_user{number}" for number in itertools.count())
by_operator_name: "weakref.WeakValueDictionary[str, Symbol]" = weakref.WeakValueDictionary()


def _schema_type(argument: object) -> str:
    if isinstance(argument, list | tuple):
        kinds = {_schema_type(item) for item in argument} or {"SymInt"}
        for general, special in (("Tensor?", "Tensor"), ("Scalar", "SymInt")):
            kinds = kinds - {special} if general in kinds else kinds
        if len(kinds) == 1:
            return f"{kinds.pop()}[]"
    for name, types in _SCHEMA_TYPES.items():
        if isinstance(argument, types):
            return name
    raise TypeError(
        "an operator takes tensors, numbers, strings, dtypes, devices, None "
        f"and lists of one of these; got {argument!r}"
    )


def _parameters(args: Sequence[object], kwargs: Mapping[str, object]) -> str:
    positional = [f"{_schema_type(value)} arg{i}" for i, value in enumerate(args)]
    named = [f"{_schema_type(value)} {name}" for name, value in kwargs.items()]
    return ", ".join(positional + (["*", *named] if named else []))


def _tensors(nested: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(nested) if isinstance(leaf, torch.Tensor)]


def _as_operator(
    function: Callable[..., Any], numbers: Sequence[type | None], name: str
) -> Callable[..., Any]:
    """An operator returns only tensors, each with a storage of its own.

    `numbers` has the type of each result that is a number. Such a one goes as a tensor too.
    """

    def kernel(*args: Any, **kwargs: Any) -> Any:
        taken = {storage_key(tensor) for tensor in _tensors((args, kwargs))}
        given = [x for x in tree_leaves(function(*args, **kwargs)) if x is not None]
        if not numbers:
            return None
        if [number_type(x) is None for x in given] != [kind is None for kind in numbers]:
            wanted = ", ".join((kind or torch.Tensor).__name__ for kind in numbers)
            got = ", ".join(type(x).__name__ for x in given)
            raise TypeError(f"{name} returned ({got}), and its meta says ({wanted})")
        results = []
        for result, kind in zip(given, numbers, strict=True):
            if kind:
                result = _boxed(result, kind, name)
            storage = storage_key(result)
            results.append(result.clone() if storage in taken else result)
            taken.add(storage)
        return results[0] if len(results) == 1 else tuple(results)

    return kernel


def _boxed(number: Any, kind: type, name: str) -> torch.Tensor:
    if active_fake_mode():
        return torch.empty((), dtype=NUMBER_DTYPES[kind], device="cpu")
    if kind is not float and kind(number) != number:
        raise TypeError(f"{name} returned {number!r}, and its meta says {kind.__name__}")
    return torch.scalar_tensor(number, dtype=NUMBER_DTYPES[kind], device="cpu")


def _declared(leaf: Any) -> Any:
    return example_of(TensorProxy(like=leaf)) if isinstance(leaf, TensorProxy) else leaf


class Symbol(symbol.Symbol):
    """What `register_operator` returns. Outside a compiled function it just calls the kernel."""

    fn: Callable[..., Any]

    def __init__(
        self,
        name: str,
        executor: "Executor",
        fn: Callable[..., Any],
        *,
        meta: Callable[..., Any] | None,
        like: Callable[..., Any] | None,
        tags: Sequence[object],
    ) -> None:
        super().__init__(name, executor, meta=meta, tags=tags, fn=fn)
        self.like = like
        self._library = torch.library.Library(next(_namespaces), "DEF")
        self.operator_name = f"{self._library.ns}::{name}"
        self._overloads: dict[object, Callable[..., Any]] = {}
        by_operator_name[self.operator_name] = self
        torch.compiler.allow_in_graph(self)

    def callee(self, args: Any, kwargs: Any) -> Callable[..., Any]:
        return self

    def run(self, *args: Any, **kwargs: Any) -> Any:
        if not active_fake_mode():
            return self.fn(*args, **kwargs)
        if wants_gradients((args, kwargs)) and _tensors(self._examples(*args, **kwargs)):
            return call_with_gradient_of(self._reference, self._trace, args, kwargs)
        return called_once(lambda: self._trace(*args, **kwargs))

    def infer(self, *args: Any, **kwargs: Any) -> Any:
        """Unlike a trace of `run`, it takes any object."""

        def results(*args: Any, **kwargs: Any) -> Any:
            return tree_map(_when_run, self._examples(*args, **kwargs))

        if wants_gradients((args, kwargs)):
            return call_with_gradient_of(results, results, args, kwargs)
        return results(*args, **kwargs)

    def _call_on_proxies(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        is_traced = get_tracectx() is None and all(
            x.value is not None for x in tree_leaves((args, kwargs)) if isinstance(x, Proxy)
        )
        return call_on_proxies(self, args, kwargs, self.run if is_traced else self.infer)

    def _reference(self, *args: Any, **kwargs: Any) -> Any:
        results = self.like and self.like(*args, **kwargs)
        if self.like is None or any(isinstance(x, Proxy) for x in tree_leaves(results)):
            raise RuntimeError(
                f"{self.name} has no gradient: register it with a `like` that computes with "
                f"PyTorch, or list {self.executor.name!r} and give it a `grad_transform`"
            )
        return results

    def _examples(self, *args: Any, **kwargs: Any) -> Any:
        """Tensors of the types that the kernel will return, and numbers or their proxies."""
        if self.like:
            return tree_map(_declared, self.like(*args, **kwargs))
        assert self.meta
        return tree_map(_declared, self.meta(*as_proxies(args), **as_proxies(kwargs)))

    def _trace(self, *args: Any, **kwargs: Any) -> Any:
        """Calls the overload for these kinds of arguments, which is defined on first use."""
        # The examples stay in the graph as dead code, which is removed.
        examples, structure = tree_flatten(self._examples(*args, **kwargs))
        given = [example for example in examples if example is not None]
        if not all(isinstance(x, torch.Tensor) or number_type(x) for x in given):
            raise TypeError(
                f"the meta of {self.name} must return tensor proxies, numbers or None; "
                f"got {examples}"
            )
        key = _parameters(args, kwargs), tuple(map(number_type, given))
        if key not in self._overloads:
            self._overloads[key] = self._define(*key)
        results = iter(tree_leaves(self._overloads[key](*args, **kwargs)))
        tensors: list[Any] = [x if x is None else next(results) for x in examples]
        pairs = zip(tensors, examples, strict=True)
        return tree_unflatten([x.item() if number_type(it) else x for x, it in pairs], structure)

    def _define(self, parameters: str, numbers: Sequence[type | None]) -> Any:
        overload = f"v{len(self._overloads)}"
        name = f"{self.name}.{overload}"
        returns = "Tensor" if len(numbers) == 1 else f"({', '.join(['Tensor'] * len(numbers))})"
        self._library.define(f"{name}({parameters}) -> {returns}")
        kernel, fake = (_as_operator(f, numbers, self.name) for f in (self.fn, self._examples))
        self._library.impl(name, kernel, "CompositeExplicitAutograd")
        operator = getattr(getattr(getattr(torch.ops, self._library.ns), self.name), overload)
        torch.library.register_fake(operator, fake, lib=self._library)
        if not numbers or symbol.OpTags.DONT_DCE in self.tags:
            keep_in_order(self._library, operator)
        return operator


def _when_run(example: Any) -> Any:
    """A meta tells only the type of a number."""
    return unknown_number(kind) if (kind := number_type(example)) else example
