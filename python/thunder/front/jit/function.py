"""`thunder.jit`: Dynamo with a cache of its own for each compiled function."""

import functools
import sys
import warnings
from collections import deque
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import torch
from torch.fx import GraphModule

from thunder._torch.dynamo import (
    ISOLATION,
    BackendCompilerFailed,
    GuardFail,
    dynamo_config,
    optimize,
    quick_patch,
    try_again,
)
from thunder._torch.guards import Guard
from thunder._torch.sizes import shape_config
from thunder.backend.capture.lifetime import compile_with_own_entries
from thunder.backend.compile_options import CAPTURE_OPTIONS, reuses_blocks
from thunder.backend.uncompiled.calls import explain_call
from thunder.backend.uncompiled.notices import Notices, running_notices
from thunder.front.jit.hooks import SEES_HOOKS, guard_global_hooks
from thunder.front.jit.layers.hook import unlike_layers
from thunder.front.jit.logits import returns_logits, without_training_logits
from thunder.front.jit.options import CACHE_OPTIONS, CompileData
from thunder.front.jit.statistics import (
    CallRecord,
    CompileStats,
    RestoredSubgraph,
    StoredSubgraph,
    Subgraph,
)
from thunder.front.jit.warm import WarmStarts
from thunder.front.repro.files import Folder
from thunder.front.repro.record import GraphRecord

_running_call: ContextVar[CallRecord] = ContextVar("running_call")

# Dynamo counts the entries of a function over all that compile it, and then turns eager.
NO_LIMITS = {"recompile_limit": sys.maxsize, "accumulated_recompile_limit": sys.maxsize}
CAPTURE_SETTINGS = {
    # Otherwise one call without tensor work would leave the function eager for good.
    "allow_empty_graphs": True,
    # Otherwise the code after `item` or `nonzero` would be compiled again for each value or size.
    "capture_scalar_outputs": True,
    "capture_dynamic_output_shape_ops": True,
}
_SETTINGS = {**NO_LIMITS, **CAPTURE_SETTINGS, **SEES_HOOKS}
# Dynamo sets those of sizes too, but PyTorch 2.11 fails to restore them after calls from threads.
_patch_for_symbols = quick_patch(dynamo_config, **_SETTINGS, assume_static_by_default=False)
_patch_for_constants = quick_patch(
    dynamo_config, **_SETTINGS, assume_static_by_default=True, automatic_dynamic_shapes=False
)
# Otherwise sizes that are equal in the first call would share a symbol, and have to stay equal.
separate_symbols = quick_patch(shape_config, use_duck_shape=False)
# Hugging Face's layers set a context variable and restore it, which Dynamo refuses in a checkpoint.
_patch_for_transformers = quick_patch(
    dynamo_config, skip_fwd_side_effects_in_bwd_under_checkpoint=True
)


def patch_for(model: object) -> Callable[[], Callable[[], None]] | None:
    """What gives Dynamo the settings that this model needs, and returns what restores them."""
    modules = model.modules() if isinstance(model, torch.nn.Module) else ()
    is_theirs = any(type(each).__module__.startswith("transformers.") for each in modules)
    return _patch_for_transformers if is_theirs else None


def _run_logged(subgraph: Subgraph, *args: Any) -> Any:
    return _running_call.get().run(subgraph, args)


class Cache:
    """The compiled versions of one function, or of one module's methods."""

    def __init__(self, data: CompileData) -> None:
        self.data = data
        self._options = data.new_options()
        self.stats = CompileStats(self._options)
        self.notices = Notices()
        self.warm_starts = WarmStarts(data, self._options, self._restore)
        self.warn_of_inlining = _inlining_warner(_name_of(data.fn))
        self._records: list[GraphRecord] = []
        self._failed_guards: deque[GuardFail] = deque(maxlen=1)
        self._has_warned_of_recompiles = False
        self._is_dynamic = data.is_dynamic
        self._unlike_layers: set[type] | None = set() if reuses_blocks(self._options) else None
        self._patch_for_model = patch_for(getattr(data.fn, "__self__", data.fn))

    def jit(self, fn: Callable[..., Any]) -> Callable[..., Any]:
        """A function that carries its settings and statistics, for `thunder.compile_stats`."""
        captured = self._capture(fn)
        warn_of_inlining = self.warn_of_inlining
        # A module's `forward` that a user has wrapped and put back calls the earlier one.
        speaks = fn is self.data.fn

        def jitted(*args: Any, **kwargs: Any) -> Any:
            nonlocal captured
            if torch.compiler.is_dynamo_compiling():
                if speaks:
                    warn_of_inlining()
                return fn(*args, **kwargs)
            record = self.stats.start_call()
            if self.stats.calls == 1:
                self._count_miss(record)
                try_again(fn)
            elif self.data.cache_option is CACHE_OPTIONS.NO_CACHING:
                self._count_miss(record)
                self._records.clear()
                captured = self._capture(fn)
            result = self._call(captured, record, args, kwargs)
            if not record.subgraphs and not self._options.values.get("disable"):
                explain_call(fn, (args, kwargs), result, self.notices)
            return result

        functools.update_wrapper(jitted, fn, updated=())
        vars(jitted).update(_lc_cd=self.data, _lc_cs=self.stats)
        vars(jitted)["save_reproducer_to_folder"] = self.save_reproducer_to_folder
        return jitted

    def _call(
        self, captured: Callable[..., Any], record: CallRecord, args: Any, kwargs: Any
    ) -> Any:
        call_token, notices_token = _running_call.set(record), running_notices.set(self.notices)
        layers_token = unlike_layers.set(self._unlike_layers)
        restore_dynamo = _patch_for_symbols() if self._is_dynamic else _patch_for_constants()
        restore_symbols = separate_symbols() if self._is_dynamic else None
        restore_for_model = self._patch_for_model and self._patch_for_model()
        try:
            result = captured(*args, **kwargs)
        except BackendCompilerFailed as failure:
            raise failure.inner_exception from None
        finally:
            if restore_for_model:
                restore_for_model()
            if restore_symbols:
                restore_symbols()
            restore_dynamo()
            unlike_layers.reset(layers_token)
            running_notices.reset(notices_token)
            _running_call.reset(call_token)
        if record.is_miss:
            self._options.warn_of_unused()
            self._warn_of_recompiles()
        return result

    def save_reproducer_to_folder(
        self,
        reproducer_folder: Folder,
        use_pytest_benchmark: bool = False,
        serialize_inputs: bool = False,
    ) -> list[Path]:
        """Writes `graph<g>_thunder_0_repro.py`, or `_benchmark.py`, for each graph so far."""
        from thunder.front.repro.script import save_graph

        if not self._records:
            raise TypeError(f"{_name_of(self.data.fn)} has not compiled a graph yet")
        how = {"as_benchmark": use_pytest_benchmark, "serialize_inputs": serialize_inputs}
        return [
            save_graph(record, reproducer_folder, f"graph{number}_thunder_0", notes="", **how)
            for number, record in enumerate(self._records)
        ]

    def _capture(self, fn: Callable[..., Any]) -> Callable[..., Any]:
        if not returns_logits(self._options):
            fn = without_training_logits(fn, self.data.fn)
        optimizer = functools.partial(
            optimize,
            nopython=bool(self._options.values.get("fullgraph")),
            disable=bool(self._options.values.get("disable")),
            dynamic=self._is_dynamic,
            guard_fail_fn=self._failed_guards.append,
            **ISOLATION,
        )
        # Dynamo tells entries apart by their backends, and this makes a new one for each capture.
        return compile_with_own_entries(self._compile, lambda new: optimizer(new)(fn))

    def _compile(self, module: GraphModule, inputs: Sequence[Any]) -> Callable[..., Any]:
        record = _running_call.get()
        self._count_miss(record)
        self.warm_starts.forget_graph()
        if not any(node.op.startswith("call_") for node in module.graph.nodes):
            return module.forward
        guard_global_hooks(module)
        build = functools.partial(Subgraph, module, inputs, self.data, self._options)
        return self._logged(
            self.warm_starts.compiled(module, inputs, lambda: record.compile(build))
        )

    def _restore(self, stored: StoredSubgraph, guards: list[Guard]) -> Callable[..., Any]:
        record = _running_call.get()
        self._count_miss(record)
        build = functools.partial(RestoredSubgraph, stored, guards, self.data, self._options)
        return self._logged(record.compile(build))

    def _logged(self, subgraph: Subgraph) -> Callable[..., Any]:
        self._records.append(subgraph.record)
        return functools.partial(_run_logged, subgraph)

    def _count_miss(self, record: CallRecord) -> None:
        if not record.is_miss:
            self.stats.count_miss(record)
            self._options.queries.clear()
            returns_logits(self._options)
            for name in CAPTURE_OPTIONS.keys() & self._options.values:
                self._options.query(name, CAPTURE_OPTIONS[name])

    def _warn_of_recompiles(self) -> None:
        limit = dynamo_config.recompile_limit
        is_expected = self.data.cache_option is CACHE_OPTIONS.NO_CACHING
        if self.stats.cache_misses > limit and not (is_expected or self._has_warned_of_recompiles):
            self._has_warned_of_recompiles = True
            reason = self._failed_guards[0].reason if self._failed_guards else "unknown"
            warnings.warn(
                f"{_name_of(self.data.fn)} has passed Dynamo's recompile limit of {limit}, and "
                'Thunder goes on compiling it. With cache="symbolic values", sizes and numbers '
                f"may vary. One guard that failed: {reason}",
                stacklevel=4,
            )


def _name_of(fn: object) -> str:
    return getattr(fn, "__name__", type(fn).__name__)


def _inlining_warner(name: str) -> Callable[[], None]:
    has_warned = False

    # Dynamo runs such a function while it traces, where a plain warning would break the graph.
    @torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
    def warn_of_inlining() -> None:
        nonlocal has_warned
        if not has_warned:
            has_warned = True
            warnings.warn(
                f"{name} is called from compiled code, so it is compiled as part of that, "
                "without its own settings",
                stacklevel=1,
            )

    return warn_of_inlining  # type: ignore[no-any-return]


def jit_function(data: CompileData) -> Callable[..., Any]:
    return Cache(data).jit(data.fn)
