"""Lets a backend stand around Dynamo's work on each frame: to time it, to see it, or to skip it.

The functions of Dynamo's that are wrapped here act as before for every other backend.
"""

import contextlib
import functools
import importlib
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import CodeType
from typing import Any, Protocol

from torch._dynamo import convert_frame, eval_frame
from torch._dynamo.resume_execution import ContinueExecutionCache
from torch._dynamo.source import is_from_local_source
from torch._dynamo.variables.builder import VariableBuilder

from thunder._torch.release import IS_SUPPORTED, RELEASE

# Guards are stored by their kinds, which every release changes.
CAN_STORE_FRAMES = IS_SUPPORTED and RELEASE == (2, 16)

# A function that is marked with `assume_constant_result`, its arguments, and what it gave.
ConstantCall = tuple[Callable[..., Any], tuple[Any, ...], dict[str, Any], Any]


@dataclass
class Conversion:
    """One frame that Dynamo has found no entry for."""

    code: CodeType
    global_scope: dict[str, Any]
    local_scope: dict[str, Any]
    hooks: Any
    listener: "Listener"
    # Has Dynamo say why its earlier entries do not fit, as it does before it traces.
    explain: Callable[[], object]
    constant_calls: list[ConstantCall] = field(default_factory=list)
    # The code that resumes this frame after a graph break, and what Dynamo has made it from.
    resumptions: list[tuple[CodeType, tuple[Any, ...]]] = field(default_factory=list)
    # A local and a global source that led to one object. Dynamo has no guard for such a pair.
    aliases: dict[tuple[Any, Any], None] = field(default_factory=dict)
    # Those that were imported before the frame was traced.
    modules: set[str] = field(default_factory=lambda: set(sys.modules))


class Listener(Protocol):
    def convert(self, conversion: Conversion, trace: Callable[[], Any]) -> Any:
        """Gives the result of `trace`, or that of `StoredFrame.installed`."""

    def guard(self, conversion: Conversion, traced: Any, build: Callable[[], Any]) -> Any:
        """Gives the result of `build`, after which `traced` is fit for `StoredFrame.of`."""


class _Running(threading.local):
    conversion: Conversion | None = None


_running = _Running()


@contextlib.contextmanager
def _converting(conversion: Conversion | None) -> Iterator[None]:
    outer, _running.conversion = _running.conversion, conversion
    try:
        yield
    finally:
        _running.conversion = outer


def without_full_collections() -> contextlib.AbstractContextManager[object]:
    """As while Dynamo traces. Each would visit all of PyTorch's objects."""
    return vars(convert_frame).get("deferred_full_gc", contextlib.nullcontext)()  # type: ignore[no-any-return]


def listen(listener_of: Callable[[object], Listener | None]) -> None:
    """`listener_of` is given the backend."""
    compile_frame = convert_frame._compile
    build_guards = convert_frame.DynamoOutput.build_guards

    @functools.wraps(compile_frame)
    def convert(*args: Any, **kwargs: Any) -> Any:
        code, global_scope, local_scope, _, _, wrapped, _, _, _, hooks = args[:10]
        backend = eval_frame.innermost_backend(wrapped)
        listener = listener_of(getattr(backend, "compiler_fn", backend))
        frame = code, global_scope, local_scope, hooks

        def explain() -> None:
            if entries := args[12]:
                convert_frame.get_and_maybe_log_recompilation_reasons(entries, args[14], backend)

        conversion = Conversion(*frame, listener, explain) if listener else None
        with _converting(conversion):
            if not conversion:
                return compile_frame(*args, **kwargs)
            trace = functools.partial(compile_frame, *args, **kwargs)
            return conversion.listener.convert(conversion, trace)

    @functools.wraps(build_guards)
    def guard(traced: Any, *args: Any, **kwargs: Any) -> Any:
        build = functools.partial(build_guards, traced, *args, **kwargs)
        conversion = _running.conversion
        return conversion.listener.guard(conversion, traced, build) if conversion else build()

    vars(convert_frame)["_compile"] = convert
    convert_frame.DynamoOutput.build_guards = guard  # type: ignore[assignment]
    if CAN_STORE_FRAMES:
        resumptions: Any = ContinueExecutionCache
        resumptions.lookup = classmethod(_noting_resumptions(resumptions.lookup.__func__))
        builder: Any = VariableBuilder
        builder._reuse_tracked_variable = _noting_aliases(builder._reuse_tracked_variable)
        for name in ("functions", "nn_module"):
            names = vars(importlib.import_module(f"torch._dynamo.variables.{name}"))
            names["invoke_and_store_as_constant"] = _noting_constants(
                names["invoke_and_store_as_constant"]
            )


def _noting_resumptions(lookup: Callable[..., CodeType]) -> Callable[..., CodeType]:
    @functools.wraps(lookup)
    def look_up_and_note(cache: type, code: CodeType, *recipe: Any) -> CodeType:
        rest = lookup(cache, code, *recipe)
        if (conversion := _running.conversion) and code is conversion.code:
            conversion.resumptions.append((rest, recipe))
        return rest

    return look_up_and_note


def _noting_aliases(reuse: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(reuse)
    def reuse_and_note(builder: Any, value: object) -> Any:
        known, conversion = reuse(builder, value), _running.conversion
        first = None if known is None else known.source
        is_local = is_from_local_source
        if conversion and first and is_local(first) != is_local(builder.source):
            conversion.aliases[builder.source, first] = None
        return known

    return reuse_and_note


def _noting_constants(invoke: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(invoke)
    def invoke_and_note(translator: Any, function: Any, *rest: Any, **more: Any) -> Any:
        def call(*args: Any, **kwargs: Any) -> Any:
            result = function(*args, **kwargs)
            if conversion := _running.conversion:
                conversion.constant_calls.append((function, args, kwargs, result))
            return result

        return invoke(translator, call, *rest, **more)

    return invoke_and_note
