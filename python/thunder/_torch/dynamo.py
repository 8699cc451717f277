"""Dynamo: how to start it, its settings, its errors, and what it is doing now."""

import functools
import inspect
import threading
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

import torch
from torch._C._dynamo.eval_frame import set_code_exec_strategy
from torch._dynamo import config, eval_frame, exc, lookup_backend, optimize
from torch._dynamo.decorators import mark_static, maybe_mark_dynamic
from torch._dynamo.eval_frame import OptimizedModule, innermost_fn
from torch._dynamo.exc import BackendCompilerFailed, TorchDynamoException
from torch._dynamo.graph_bytecode_inputs import get_external_object_by_index
from torch._dynamo.source import ConstantSource
from torch._dynamo.symbolic_convert import TensorifyState
from torch._dynamo.types import FrameAction, FrameExecStrategy, GuardFail
from torch._dynamo.utils import get_current_node, graph_break_reasons
from torch._guards import CompileContext, Source, TracingContext

from thunder._torch.release import RELEASE

dynamo_config: Any = config

# By its index in Dynamo's table of the running call's streams and events.
stream_at: Callable[[int], Any] = get_external_object_by_index

# Keywords that keep our entries from counting against a plain `torch.compile`'s limit.
ISOLATION: dict[str, Any] = dict.fromkeys(
    {"isolate_recompiles"}.intersection(inspect.signature(torch.compile).parameters), True
)

# Dynamo acts on these when a backend raises them.
SIGNALS = (exc.RestartAnalysis, exc.SkipFrame, *exc.exceptions_allowed_to_be_fallback)


def quick_patch(settings: Any, **values: Any) -> Callable[[], Callable[[], None]]:
    """A function that gives `settings` these values, and returns one that restores them.

    It is much faster than `settings.patch`.
    """
    if RELEASE >= (2, 13):
        return settings._make_closure_patcher(**values)  # type: ignore[no-any-return]
    return functools.partial(_patch_for_all_threads, [(settings, *item) for item in values.items()])


# For each setting that is patched: how many calls hold it, and how to restore it.
_holds: dict[tuple[Any, str, Any], tuple[int, Callable[[], None]]] = {}
_holds_lock = threading.RLock()


def _patch_for_all_threads(changes: list[tuple[Any, str, Any]]) -> Callable[[], None]:
    """Threads share their settings in PyTorch 2.11, so only the last to leave may restore one."""

    def release() -> None:
        with _holds_lock:
            for change in changes:
                count, restore = _holds.pop(change)
                if count > 1:
                    _holds[change] = count - 1, restore
                else:
                    restore()

    with _holds_lock:
        for change in changes:
            settings, name, value = change
            count, restore = _holds.get(change, (0, None))
            restore = restore or settings._make_closure_patcher(**{name: value})()
            _holds[change] = count + 1, restore
    return release


def _count_fullgraph_calls(set_override: Callable[[Any], Any], none: Any) -> Callable[[Any], Any]:
    """In PyTorch 2.11, a call with `fullgraph` stops all threads from compiling inner frames.

    If calls overlap, the last would restore that state for good. So only the last lifts it.
    """
    leave, calls = object(), 0

    @functools.wraps(set_override)
    def counted(override: Any) -> Any:
        nonlocal calls
        with _holds_lock:
            if override is none:
                return set_override(none)
            calls += -1 if override is leave else 1
            if override is not leave or not calls:
                set_override(none if override is leave else override)
        return leave

    return counted


if RELEASE < (2, 13):
    _names = vars(eval_frame)
    _names["set_eval_frame_override"] = _count_fullgraph_calls(
        _names["set_eval_frame_override"], _names["_EvalFrameOverride"].NONE
    )


def current_stance() -> Any:
    """What `torch.compiler.set_stance` was given."""
    return eval_frame._stance


def look_again(code: CodeType) -> None:
    set_code_exec_strategy(code, FrameExecStrategy(FrameAction.DEFAULT, FrameAction.DEFAULT))


def try_again(fn: Callable[..., Any]) -> None:
    """Once Dynamo has skipped a function, it does so for every backend, and without a word."""
    for function in (fn, inspect.unwrap(fn)):
        if isinstance(code := getattr(function, "__code__", None), CodeType):
            look_again(code)


def retrace_with_values_of(floats: list[str]) -> None:
    """Has Dynamo start again with constants for these symbols, unless it has done so."""
    if not all(map(TensorifyState.should_specialize, floats)):
        for name in floats:
            TensorifyState.specialize(name)
        raise exc.TensorifyScalarRestartAnalysis


def orders_streams(node: torch.fx.Node) -> bool:
    """PyTorch 2.11 calls methods of a stream or an event, where later releases have operators."""
    if isinstance(node.target, torch._ops.OpOverload | torch._ops.OpOverloadPacket):
        return str(node.target).startswith("streams.")
    examples = (operand.meta.get("example_value") for operand in node.all_input_nodes)
    return any(isinstance(example, torch.Stream | torch.Event) for example in examples)


def unlist_backend(backend: object) -> None:
    """Dynamo lists every backend for ever, in order to reset it."""
    for key, listed in list(eval_frame.cached_backends.items()):
        if getattr(listed, "compiler_fn", listed) is backend:
            eval_frame.cached_backends.pop(key, None)


def wrapper_in(compiled: Any) -> FunctionType | None:
    """The function that turns Dynamo on, in what `torch.compile` gave. None if it is disabled."""
    if isinstance(compiled, OptimizedModule):
        # A lazy module has moved it aside.
        compiled = vars(compiled).get("_forward", compiled.forward)
    is_wrapper = isinstance(compiled, FunctionType) and hasattr(
        compiled, "_torchdynamo_orig_callable"
    )
    return compiled if is_wrapper else None


def source_of(placeholder: torch.fx.Node) -> Source | None:
    """How the input is found from the frame. Dynamo forgets that once the graph is compiled."""
    argument = placeholder.meta.get("grapharg")
    return argument.source if argument else None


def is_boxed_float(placeholder: torch.fx.Node) -> bool:
    """Whether the input is a float that becomes a tensor only on its way into the graph."""
    argument = placeholder.meta.get("grapharg")
    return bool(argument and argument.pass_arg_as_tensor)


def checkpoint_context_of(body: torch.fx.GraphModule) -> Any:
    """The `context_fn` that was given to `checkpoint` with this body, or None."""
    return body.meta.get("_checkpoint_context_fn")


def add_buffer(module: torch.fx.GraphModule, name: str, tensor: torch.Tensor) -> None:
    """AOTAutograd makes it an input, and asks where Dynamo has found it."""
    module.register_buffer(name, tensor)
    if (sources := getattr(module, "_param_name_to_source", None)) is not None:
        sources[name] = ConstantSource(name)
