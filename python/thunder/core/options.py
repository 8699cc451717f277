"""The settings of `jit` and `ThunderCompiler`, checked before anything is compiled."""

import enum
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from thunder.core.compile_data import CompileOptions, check_choice
from thunder.core.modes import with_mode
from thunder.core.transform_common import Transform, resolve_transforms
from thunder.extend import Executor, resolve_executors

_REMOVED_OPTIONS = ("early_transforms", "use_cudagraphs")


class CACHE_OPTIONS(enum.Enum):
    NO_CACHING = "no caching"
    SAME_INPUT = "same input"
    CONSTANT_VALUES = "constant values"
    SYMBOLIC_VALUES = "symbolic values"


@dataclass
class DebugOptions:
    """Accepted for Lightning Thunder's scripts. MLIR verifies every stage whatever these say."""

    check_traces: bool = False
    record_interpreter_history: bool = False
    show_interpreter_progress: bool = False


@dataclass(frozen=True)
class CompileData:
    """What is compiled, and how."""

    fn: Callable[..., Any]
    executors_list: tuple[Executor, ...]
    cache_option: CACHE_OPTIONS
    disable_torch_autograd: bool
    debug_options: DebugOptions
    compile_options: dict[str, Any]
    transforms: tuple[Transform, ...] = ()


def _cache_option(cache: object) -> CACHE_OPTIONS:
    if isinstance(cache, CACHE_OPTIONS):
        return cache
    if cache is None:
        return CACHE_OPTIONS.CONSTANT_VALUES
    mode = cache.lower() if isinstance(cache, str) else cache
    check_choice("cache", mode, tuple(option.value for option in CACHE_OPTIONS))
    return CACHE_OPTIONS(mode)


def parse_settings(
    fn: Callable[..., Any],
    /,
    *,
    langctx: object = None,
    executors: Sequence[Executor | str] | None = None,
    sharp_edges: str | None = None,
    cache: CACHE_OPTIONS | str | None = None,
    disable_torch_autograd: bool = False,
    transforms: Sequence[Transform] | None = None,
    debug_options: DebugOptions | None = None,
    **options: Any,
) -> CompileData:
    """`langctx` and `sharp_edges` steer Lightning Thunder's interpreter, so they have no effect."""
    if not callable(fn):
        raise TypeError(f"only a callable can be compiled; got {type(fn)}")
    for name in _REMOVED_OPTIONS:
        if name in options:
            raise RuntimeError(f"the option {name!r} has been removed")
    if "executors_list" in options:
        warnings.warn("'executors_list' is an old name for 'executors'", stacklevel=3)
        listed = options.pop("executors_list")
        executors = listed if executors is None else executors
    if sharp_edges is not None:
        check_choice("sharp_edges", str(sharp_edges).lower(), ("allow", "warn", "error"))
    if not isinstance(debug_options, DebugOptions | None):
        raise TypeError(f"debug_options must be a thunder.DebugOptions; got {debug_options!r}")
    options, transforms = with_mode(None, options, resolve_transforms(transforms))
    return CompileData(
        fn=fn,
        executors_list=resolve_executors(executors),
        cache_option=_cache_option(cache),
        disable_torch_autograd=bool(disable_torch_autograd),
        debug_options=debug_options or DebugOptions(),
        compile_options=CompileOptions(options).values,
        transforms=transforms,
    )
