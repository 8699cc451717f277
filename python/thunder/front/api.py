"""The entry points at the top level of the package, and the questions about what they compiled."""

import inspect
from collections.abc import Callable
from typing import Any

import torch

from thunder._torch.trees import tree_leaves
from thunder.backend.traces.trace import TraceCtx
from thunder.backend.transform import Transform, warn_of_module_transforms
from thunder.front.jit.function import jit_function
from thunder.front.jit.module import ThunderModule
from thunder.front.jit.options import CACHE_OPTIONS, CompileData, parse_settings
from thunder.front.jit.statistics import CompileStats


def jit(fn: Callable[..., Any], /, **settings: Any) -> Any:
    """Compiles `fn` when it is first called. A module gives a `ThunderModule`.

    `settings` are `executors`, `transforms`, `cache`, `fullgraph`, `dynamic`,
    `disable_torch_autograd` and any options.
    """
    data = parse_settings(fn, **settings)
    if isinstance(fn, torch.nn.Module):
        return ThunderModule.apply_transforms(ThunderModule(data))
    if not inspect.ismethod(fn):
        warn_of_module_transforms(data.transforms)
    return jit_function(data)


def grad(fn: Callable[..., Any], /) -> Callable[..., list[torch.Tensor]]:
    """A compiled function that gives gradients, for cotangents that are all ones.

    They are those of the arguments that require one, and then those of a module's parameters.
    """
    jitted = fn if compile_data(fn) else jit(fn)

    def gradients(*args: Any, **kwargs: Any) -> list[torch.Tensor]:
        state = list(jitted.parameters()) if isinstance(jitted, torch.nn.Module) else []
        inputs = _requiring_grad((args, kwargs, state))
        with torch.enable_grad():
            outputs = _requiring_grad(jitted(*args, **kwargs))
        if not inputs or not outputs:
            raise ValueError("grad needs an output that depends on an input which requires grad")
        ones = [torch.ones_like(output) for output in outputs]
        return list(torch.autograd.grad(outputs, inputs, ones, materialize_grads=True))

    vars(gradients).update(_lc_cd=compile_data(jitted), _lc_cs=compile_stats(jitted))
    return gradients


def _requiring_grad(nested: object) -> list[torch.Tensor]:
    return [x for x in tree_leaves(nested) if isinstance(x, torch.Tensor) and x.requires_grad]


def compile_data(fn: object) -> CompileData | None:
    return getattr(fn, "_lc_cd", None)


def compile_stats(fn: object) -> CompileStats | None:
    return getattr(fn, "_lc_cs", None)


def _not_compiled(fn: object) -> TypeError:
    return TypeError(f"{fn} doesn't seem to be a thunder compiled function.")


def _stats(fn: object) -> CompileStats:
    if (stats := compile_stats(fn)) is None:
        raise _not_compiled(fn)
    return stats


def _stats_after_a_call(fn: object) -> CompileStats:
    if (stats := _stats(fn)).calls == 0:
        raise TypeError(f"{fn} doesn't seem to have been called yet.")
    return stats


def last_traces(fn: object) -> list[TraceCtx]:
    """Every stage of each forward graph that the latest call ran, graph after graph."""
    return _stats_after_a_call(fn).last_traces


def last_backward_traces(fn: object) -> list[TraceCtx]:
    return _stats_after_a_call(fn).last_backward_traces


def last_prologue_traces(fn: object) -> list[TraceCtx]:
    """The inputs and the guards of each graph that the latest call ran."""
    return _stats_after_a_call(fn).last_prologue_traces


def list_transforms(fn: object) -> list[Transform]:
    if (data := compile_data(fn)) is None:
        raise _not_compiled(fn)
    return list(data.transforms)


def get_auto_registered_torch_op_names(fn: object, /) -> set[str]:
    """The operators of the latest call that have no decomposition, as the user spelled them."""
    return _stats_after_a_call(fn).auto_registered_torch_operators


def cache_hits(fn: object) -> int:
    return _stats(fn).cache_hits


def cache_misses(fn: object) -> int:
    return _stats(fn).cache_misses


def cache_option(fn: object) -> CACHE_OPTIONS:
    if (data := compile_data(fn)) is None:
        raise _not_compiled(fn)
    return data.cache_option


def last_compile_options(fn: object, /) -> None:
    """Prints which of the given options the latest compilation asked for."""
    print(_stats(fn).options.report())
