"""Prims as operators of PyTorch's dispatcher, which reach the compiler whole."""

from collections.abc import Callable
from typing import Any

import torch

from thunder._torch.modes import is_transformed
from thunder.backend.language.gradients import derived_gradients

_library = torch.library.Library("thunder", "DEF")

# The same prims spelled in ATen operators, for compilers that do not know ours.
IN_ATEN: dict[str, Callable[..., Any]] = {}


def _save_inputs(ctx: Any, inputs: tuple[Any, ...], output: object) -> None:
    ctx.save_for_backward(*(x for x in inputs if isinstance(x, torch.Tensor)))
    ctx.trailing = [x for x in inputs if not isinstance(x, torch.Tensor)]


def _named(name: str, front: Callable[..., Any], run: Callable[..., Any]) -> Callable[..., Any]:
    def checked(*args: Any, **kwargs: Any) -> Any:
        return front(run, *args, **kwargs)

    def prim(*args: Any, **kwargs: Any) -> Any:
        # A node of Dynamo's graph cannot give a plain number, so that case is traced.
        if args and not any(isinstance(argument, torch.Tensor) for argument in args):
            return front(run, *args, **kwargs)
        return checked(*args, **kwargs)

    prim.__name__ = prim.__qualname__ = checked.__name__ = name
    # Tracing the checks would be slow, and would guard on all that they read.
    torch.compiler.allow_in_graph(checked)
    return prim


def define_prim(
    name: str, parameters: str, kernel: Callable[..., torch.Tensor], front: Callable[..., Any]
) -> Callable[..., Any]:
    """`kernel` says what the prim means, and so gives its result's type and its gradient too.

    The prim calls `front(operator, *args)`, which checks the arguments and passes them on.
    """

    def backward(ctx: Any, cotangent: torch.Tensor) -> tuple[Any, ...]:
        return tuple(derived_gradients(kernel, [*ctx.saved_tensors, *ctx.trailing], [cotangent]))

    _library.define(f"{name}({parameters}) -> Tensor")
    _library.impl(name, kernel, "CompositeExplicitAutograd")
    operator = getattr(torch.ops.thunder, name).default
    torch.library.register_fake(operator, kernel, lib=_library)
    torch.library.register_autograd(operator, backward, setup_context=_save_inputs, lib=_library)
    _library.impl(name, kernel, "FuncTorchBatchedDecomposition")
    IN_ATEN[name] = _named(name, front, kernel)

    def run(*args: Any, **kwargs: Any) -> Any:
        # `torch.func` cannot use the gradient that is registered above.
        return (kernel if is_transformed() else operator)(*args, **kwargs)

    return _named(name, front, run)
