"""`examine`: whether a function compiles, and what keeps it from being one fused graph."""

import dataclasses
import operator
import traceback
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from thunder._torch.dynamo import graph_break_reasons, innermost_fn
from thunder._torch.modules import without_torch_compile
from thunder._torch.skips import forget_errors
from thunder.backend.uncompiled import UncompiledWarning
from thunder.front.api import compile_data
from thunder.front.dynamo import ThunderFXCompiledObject
from thunder.front.jit.function import jit_function
from thunder.front.jit.module import ThunderModule
from thunder.front.jit.options import CompileData, parse_settings
from thunder.front.jit.statistics import CompileStats
from thunder.tools.examine.step_memory import step_memory


class _CallCollector(TorchFunctionMode):
    def __init__(self) -> None:
        self.functions: set[object] = set()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # Reading an attribute such as `x.shape` is no operation.
        if getattr(func, "__name__", "") != "__get__":
            self.functions.add(func)
        return func(*args, **(kwargs or {}))


def examine(fn: Any, *args: Any, show_call_stack: bool | int = False, **kwargs: Any) -> None:
    """Runs `fn` eagerly and then compiled, and prints a report.

    `show_call_stack` adds the stack of each graph break: all of it, or that many frames.
    """
    if not callable(fn):
        print(f"examine: expected `fn` to be a callable instead received {type(fn)}.")
        return
    data = _data_of(fn)
    fn = data.fn
    try:
        with _CallCollector() as collector:
            fn(*args, **kwargs)
    except Exception as error:
        print("Failed to run the unmodified function. Check that it runs without Thunder.")
        print(f"The code failed with exception - {error}")
        return
    if count := len(collector.functions):
        # Any operator with a schema can run, and any other call is only a graph break.
        print(f"Found {count} distinct operations, of which {count} (100.0%) are supported")
    else:
        print("Found no operations")

    # PyTorch 2.11 would skip such code again without a word.
    forget_errors()
    earlier_breaks = len(graph_break_reasons)
    # Not through `jit`, whose transforms would change a module a second time.
    jitted = ThunderModule(data) if isinstance(fn, torch.nn.Module) else jit_function(data)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UncompiledWarning)
        stats = _run_compiled(jitted, args, kwargs)
    uncompiled = []
    for each in caught:
        if each.category is UncompiledWarning:
            uncompiled.append(str(each.message))
        else:
            warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
    _print_auto_registered(stats)
    _print_graph_breaks(graph_break_reasons[earlier_breaks:], show_call_stack)
    _print_unfused(stats)
    if any(subgraph.backward for subgraph in stats.last_call.subgraphs):
        print(step_memory(jitted))
    if uncompiled:
        print(f"Left uncompiled: {len(uncompiled)}", *uncompiled, sep="\n  ")
    if not stats.last_call.subgraphs:
        print("Nothing was compiled: the whole function ran in eager PyTorch")
    elif uncompiled:
        print("The function runs, but only a part of it was compiled")
    else:
        print("The function appears to be working as expected")


def _data_of(fn: Any) -> CompileData:
    """A function that is compiled already brings its settings, and is examined as it was before."""
    if isinstance(fn, ThunderFXCompiledObject):
        return dataclasses.replace(fn._backend._data, fn=fn._original)
    if data := compile_data(fn):
        return data
    return parse_settings(
        without_torch_compile(fn) if isinstance(fn, torch.nn.Module) else innermost_fn(fn)
    )


def _run_compiled(jitted: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> CompileStats:
    stats: CompileStats = jitted._lc_cs
    try:
        jitted(*args, **kwargs)
    except Exception:
        step = "running the compiled" if stats.last_call.subgraphs else "compiling the"
        print(f"Encountered an error while {step} function")
        print("Please file an issue with the function and this error.")
        raise
    return stats


def _print_auto_registered(stats: CompileStats) -> None:
    names = sorted(stats.auto_registered_torch_operators)
    if names:
        print(f"Note {len(names)} operators are automatically registered: ")
    for name in names:
        try:
            function: Callable[..., Any] = operator.attrgetter(name.removeprefix("torch."))(torch)
        except AttributeError:
            print(name)
            continue
        module = getattr(function, "__module__", None)
        print(getattr(function, "__qualname__", name) + (f" of {module}" if module else ""))


def _print_graph_breaks(breaks: Sequence[Any], show_call_stack: bool | int) -> None:
    # Dynamo meets a break inside a called function once for each frame above it.
    stacks: dict[str, Any] = {}
    for graph_break in breaks:
        stack = graph_break.user_stack
        place = f"{stack[-1].filename}:{stack[-1].lineno}: " if stack else ""
        stacks.setdefault(place + graph_break.reason.strip().partition("\n")[0], stack)
    if stacks:
        print(f"Graph breaks: {len(stacks)}")
    for summary, stack in stacks.items():
        print(f"  {summary}")
        if show_call_stack:
            frames = stack if show_call_stack is True else stack[-show_call_stack:]
            print("  used in\n" + "".join(traceback.format_list(frames)), end="")


def _print_unfused(stats: CompileStats) -> None:
    lines = Counter(
        f"{op.target}{' in backward' if graph is subgraph.backward else ''}"
        f"{f' at {op.file}:{op.line}' if op.file else ''}: {op.unfused}"
        for subgraph in stats.last_call.subgraphs
        for graph in (subgraph.forward, subgraph.backward)
        if graph
        for op in graph.operations()
        # An op without a target is a view, which needs no kernel.
        if op.unfused and op.target
    )
    if lines:
        print(f"Operations left unfused: {lines.total()}")
    for line, count in lines.items():
        print(f"  {line}" + (f" ({count} times)" if count > 1 else ""))
