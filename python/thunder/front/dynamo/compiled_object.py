"""What `thunderfx` makes of a function."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import torch

from thunder._torch.dynamo import dynamo_config, quick_patch
from thunder.backend.capture.lifetime import compile_with_own_entries
from thunder.backend.traces.trace import TraceCtx
from thunder.backend.uncompiled.calls import explain_call, graphs_run
from thunder.backend.uncompiled.notices import Notices, running_notices
from thunder.front.api import last_backward_traces, last_traces
from thunder.front.dynamo.compiler import ThunderCompiler
from thunder.front.jit.function import patch_for, separate_symbols
from thunder.front.jit.hooks import SEES_HOOKS
from thunder.front.jit.options import CACHE_OPTIONS

_Function = Callable[..., Any]

_patch_dynamo = quick_patch(dynamo_config, **SEES_HOOKS)


class _Caller:
    """Calls what `torch.compile` has made, and sees to it that nothing is left out in silence."""

    def __init__(self, fn: object, *, is_disabled: bool) -> None:
        self._patch_for_model = patch_for(fn)
        self.notices = Notices()
        self._is_disabled = is_disabled

    def entry(self, compiled: _Function, fn: Any) -> _Function:
        return functools.update_wrapper(functools.partial(self, compiled, fn), compiled, updated=())

    def __call__(self, compiled: _Function, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_dynamo_compiling():
            return compiled(*args, **kwargs)
        runs_before, token = graphs_run[0], running_notices.set(self.notices)
        restore_dynamo, restore_symbols = _patch_dynamo(), separate_symbols()
        restore_for_model = self._patch_for_model and self._patch_for_model()
        try:
            result = compiled(*args, **kwargs)
        finally:
            if restore_for_model:
                restore_for_model()
            restore_symbols()
            restore_dynamo()
            running_notices.reset(token)
        if graphs_run[0] == runs_before and not self._is_disabled:
            explain_call(fn, (args, kwargs), result, self.notices)
        return result


class ThunderFXCompiledObject:
    """What `thunderfx` gives. Other attributes are those of the result of `torch.compile`."""

    def __init__(
        self,
        backend: ThunderCompiler,
        compiled: _Function,
        original: Any = None,
        torch_options: dict[str, Any] | None = None,
    ) -> None:
        self._original = original
        self._backend = backend
        self._func = compiled
        self._torch_options = torch_options or {}
        self._caller = _Caller(original, is_disabled=bool(self._torch_options.get("disable")))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_dynamo_compiling():
            return self._func(*args, **kwargs)
        fn = self._func if self._original is None else self._original
        if self._backend._data.cache_option is CACHE_OPTIONS.NO_CACHING:
            self._replace(capture(fn, self._backend, self._torch_options))
        return self._caller(self._func, fn, *args, **kwargs)

    def _replace(self, compiled: _Function) -> None:
        self._func = compiled

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._func, name)

    @property
    def save_reproducer_to_folder(self) -> _Function:
        return self._backend.save_reproducer_to_folder

    @property
    def last_traces(self) -> list[TraceCtx]:
        """The final forward trace of each Thunder submodule that has run."""
        return self._final_traces(last_traces)

    @property
    def last_backward_traces(self) -> list[TraceCtx]:
        return self._final_traces(last_backward_traces)

    def _final_traces(self, traces_of: Callable[[object], list[TraceCtx]]) -> list[TraceCtx]:
        infos = self._backend.subgraph_infos
        if not infos:
            warnings.warn("there are no traces until the function has been called", stacklevel=3)
        functions: list[Any] = [fn for info in infos for fn in info.thunder_compiled_fns]
        return [trace for fn in functions if fn._lc_cs.calls for trace in traces_of(fn)[-1:]]


def capture(fn: Any, backend: ThunderCompiler, options: dict[str, Any]) -> _Function:
    return compile_with_own_entries(backend, lambda own: torch.compile(fn, backend=own, **options))
