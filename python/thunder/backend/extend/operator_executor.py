"""An executor that holds a user's kernels."""

import itertools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch
from torch.fx import GraphModule

from thunder.backend.extend.executor import Executor
from thunder.backend.extend.pinning import Implementation, id_of, pin_calls, stand_in_for
from thunder.backend.extend.registry import register_executor
from thunder.backend.extend.symbol import Symbol
from thunder.backend.language import symbol as symbols

_Function = Callable[..., Any]


def _claimable_id(operation: object) -> Hashable:
    """Raises for what no node of a graph could ever match."""
    from thunder.backend.language import ltorch
    from thunder.backend.language.prims.library import IN_ATEN

    found = id_of(operation)
    namespace, _, name = str(found).partition(".")
    if namespace == "prims" and name not in IN_ATEN:
        raise ValueError(
            f"{found} is traced as the PyTorch function that it calls; claim that instead"
        )
    if isinstance(operation, str) and namespace == "torch":
        is_known = hasattr(ltorch, name) or hasattr(torch.Tensor, name)
    else:
        is_known = isinstance(found, str | symbols.Symbol)
    if not is_known:
        raise ValueError(
            "only an operation of thunder.torch or torch, a prim or a registered operator can be "
            f"implemented; got {operation!r}"
        )
    return found


class OperatorExecutor(Executor):
    def __init__(self, name: str, *, version: object = None) -> None:
        super().__init__(name, version=version)
        self._symbols: list[Symbol] = []
        self._replacements: dict[Hashable, Symbol] = {}

    def register_operator(
        self,
        name: str,
        *,
        like: _Function | None = None,
        meta: _Function | None = None,
        tags: Sequence[object] | None = None,
        module: object = None,
        fn: _Function | None = None,
        replaces: _Function | tuple[_Function, ...] | None = None,
        bind_postprocess: Callable[[Any], object] | None = None,
        python_printer: Callable[..., object] | None = None,
    ) -> Symbol:
        """Makes the kernel `fn`, or else `module.<name>`, callable from compiled code.

        `meta` maps proxies of the arguments to proxies of the results. `like` instead is a function
        that computes the same with PyTorch, and gives the gradient too.
        """
        if (meta is None) == (like is None):
            raise AssertionError(f"{name} needs exactly one of `meta` and `like`")
        if python_printer is not None:
            raise ValueError(f"{name} runs as `fn`, and not as text that a python_printer gives")
        if not (name.isidentifier() and name.isascii()):
            raise ValueError(f"an operator's name must be an ASCII identifier; got {name!r}")
        kernel = fn or getattr(module, name, None)
        if not callable(kernel):
            raise ValueError(f"{name} needs a callable `fn`, or a `module` that has {name!r}")
        symbol = Symbol(name, self, kernel, meta=meta, like=like, tags=tags or ())
        symbol.bind_postprocess = bind_postprocess
        self._symbols.append(symbol)
        self.opmap[name] = symbol
        for replaced in (replaces,) if callable(replaces) else replaces or ():
            if not isinstance(id_of(replaced), str | symbols.Symbol):
                replaced = stand_in_for(replaced)
                vars(replaced)["symbol"] = symbol
            self._replacements[id_of(replaced)] = symbol
        return symbol

    def register_implementation(
        self,
        sym_or_id: object,
        op: _Function | None = None,
        *,
        checker: _Function | None = None,
        execution_transform: _Function | None = None,
        grad_transform: _Function | None = None,
    ) -> None:
        """Claims the calls of an operation that `checker` accepts. A later claim overwrites it."""
        claimed = _claimable_id(sym_or_id)
        forward = execution_transform or op
        if not (forward or grad_transform or isinstance(claimed, Symbol)):
            raise ValueError(f"{claimed} needs an `op`, `execution_transform` or `grad_transform`")
        self.implmap[claimed] = Implementation(forward, checker, grad_transform)

    def pin(self, dynamo_graph: GraphModule) -> None:
        pin_calls(dynamo_graph, self.implementation_of)

    def declaration(self) -> dict[str, object]:
        return {"operators": [symbol.operator_name for symbol in self._symbols]}

    def implementation_of(self, call: Hashable) -> Implementation | None:
        if (symbol := self._replacements.get(call)) is None:
            return self.implmap.get(call)
        own = self.implmap.get(symbol, Implementation(None))
        return Implementation(own.execution_transform or symbol, own.checker, own.grad_transform)


class TemporaryExecutor(OperatorExecutor):
    """One with a name of its own, for operators that a single function needs."""

    _numbers = itertools.count()

    def __init__(self) -> None:
        super().__init__(f"temporary{next(self._numbers)}")


class StatefulExecutor(OperatorExecutor):
    def register_stateful_operator(
        self, name: str, state_class: Callable[[], _Function], *, meta: _Function
    ) -> symbols.Symbol:
        """Each place that calls the symbol gets a `state_class()` of its own as its kernel."""

        def with_new_state(*args: Any, **kwargs: Any) -> Any:
            tags = [symbols.OpTags.DONT_DCE]
            operator = self.register_operator(name, meta=meta, fn=state_class(), tags=tags)
            return operator(*args, **kwargs)

        return symbols.Symbol(name, self, meta=with_new_state)


def single_op_executor(
    exc_name: str,
    op_name: str,
    fn: _Function,
    meta: _Function,
    *,
    version: object = None,
    replaces: _Function | None = None,
    tags: Sequence[object] | None = None,
    checker: _Function | None = None,
    execution_transform: _Function | None = None,
    grad_transform: _Function | None = None,
) -> OperatorExecutor:
    """Registers an executor whose one operator takes the calls of `replaces`, by default `fn`."""
    executor = OperatorExecutor(exc_name, version=version)
    symbol = executor.register_operator(
        op_name, meta=meta, fn=fn, replaces=replaces or fn, tags=tags
    )
    executor.register_implementation(
        symbol,
        checker=checker,
        execution_transform=execution_transform,
        grad_transform=grad_transform,
    )
    return register_executor(executor)
