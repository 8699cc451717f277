"""Hands calls in Dynamo's graph to users' executors, before AOTAutograd dissolves them."""

import functools
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import GraphModule, Node

from thunder._torch.operators import has_kernel_for, is_in_dispatcher
from thunder._torch.trees import tree_map_only
from thunder.backend.language.gradients import (
    call_grad_transform,
    call_with_gradient_of,
    wants_gradients,
)
from thunder.backend.language.proxies import as_proxies
from thunder.backend.language.symbol import id_of as id_of

_Function = Callable[..., Any]


@functools.cache
def stand_in_for(function: _Function) -> Any:
    """Makes Dynamo record a call of the result, where it would inline the Python function.

    While Dynamo looks for the results' types, the stand-in calls its attribute `symbol` instead,
    since `function` may be a kernel that needs real tensors.
    """
    from thunder._torch.dynamo import get_current_node

    def stand_in(*args: Any, **kwargs: Any) -> Any:
        return (vars(stand_in)["symbol"] if get_current_node() else function)(*args, **kwargs)

    stand_in.__name__ = function.__name__
    torch.compiler.allow_in_graph(stand_in)
    substitute = torch.compiler.substitute_in_graph(function, skip_signature_check=True)
    substitute(lambda *args, **kwargs: stand_in(*args, **kwargs))
    return stand_in


@dataclass(frozen=True)
class Implementation:
    """How one executor runs one operation."""

    execution_transform: _Function | None
    checker: _Function | None = None
    grad_transform: _Function | None = None

    def accepts(self, args: Any, kwargs: Any) -> bool:
        return self.checker is None or bool(self.checker(*as_proxies(args), **as_proxies(kwargs)))

    def run(self, original: _Function, args: Any, kwargs: Any) -> Any:
        forward = self.execution_transform or original
        if not wants_gradients((args, kwargs)):
            return forward(*args, **kwargs)
        if self.grad_transform:
            return call_grad_transform(self.grad_transform, args, kwargs)
        return call_with_gradient_of(original, forward, args, kwargs)


class _PinnedCall:
    """Takes a call's place. It asks its implementations in order, once AOTAutograd traces it."""

    def __init__(self, node: Node) -> None:
        is_method = isinstance(node.target, str)
        self._original: Any = getattr(torch.Tensor, str(node.target)) if is_method else node.target
        self._example = node.meta.get("example_value")
        self.__name__ = getattr(self._original, "__name__", "pinned")
        self.id = id_of(node.target)
        self.implementations: list[Implementation] = []

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        cast_args, cast_kwargs = self._autocast((args, kwargs))
        for implementation in self.implementations:
            if implementation.accepts(cast_args, cast_kwargs):
                return implementation.run(self._original, cast_args, cast_kwargs)
        return self._original(*args, **kwargs)

    def _autocast(self, arguments: Any) -> Any:
        """Autocast does not know users' operators, so this casts as it would for the original."""
        result = self._example
        if not isinstance(result, torch.Tensor) or not result.is_floating_point():
            return arguments
        device, operator = result.device.type, str(self.id).replace("torch.", "aten::")
        if not (
            torch.is_autocast_enabled(device)
            and operator.startswith("aten::")
            and is_in_dispatcher(operator)
            and has_kernel_for(operator, f"Autocast{device.upper()}")
        ):
            return arguments
        return tree_map_only(
            torch.Tensor, lambda x: x.to(result.dtype) if x.is_floating_point() else x, arguments
        )


def _calls(module: GraphModule) -> Iterator[Node]:
    """A user's kernel is a pure function, so calls that write to an argument are left out."""
    for node in module.graph.nodes:
        is_method = node.op == "call_method" and hasattr(torch.Tensor, node.target)
        writes = node.kwargs.get("inplace") or node.kwargs.get("out") is not None
        if (node.op == "call_function" or is_method) and not writes:
            yield node


def pin_calls(root: GraphModule, find: Callable[[Hashable], Implementation | None]) -> None:
    """Offers each call to the implementation for its id, after any that an earlier pin added."""
    # Checkpointing and other higher-order ops keep their bodies in nested modules.
    for module in [module for module in root.modules() if isinstance(module, GraphModule)]:
        for node in _calls(module):
            pinned = node.target if isinstance(node.target, _PinnedCall) else None
            if implementation := find(pinned.id if pinned else id_of(node.target)):
                pinned = pinned or _PinnedCall(node)
                pinned.implementations.append(implementation)
                node.op, node.target = "call_function", pinned
        module.recompile()
