"""What Dynamo has made of a frame, as another process can install it. For PyTorch 2.16."""

import builtins
import enum
import importlib
import inspect
import itertools
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any, cast

import torch
from torch._dynamo import config, convert_frame, trace_rules, types, utils
from torch._dynamo.resume_execution import ContinueExecutionCache
from torch._functorch._aot_autograd import utils as aot_utils
from torch._guards import CompileContext, Guard

from thunder._torch.autograd import dual_level
from thunder._torch.conversions import Conversion
from thunder._torch.modes import count_function_modes, is_transformed
from thunder._torch.stored_guards import Differs, NotStorable, StoredGuards, Witness

_GRAPH, _RESUME = "__compiled_fn", "__resume_at"
_CONSTANTS = (
    *(type(None), type(...), bool, int, float, complex, str, bytes, range, slice),
    *(torch.device, torch.dtype, torch.layout, torch.memory_format, torch.Size),
)
_NAMED = (type, enum.Enum, FunctionType, ModuleType)
_numbers = itertools.count()


def state_of_process() -> str:
    """What the guards that read no value of the frame expect, and what Dynamo folds unguarded."""
    unusual = {
        "a TorchFunctionMode or a default device is set": count_function_modes(),
        "it runs under a transform of torch.func": is_transformed() or dual_level() >= 0,
        "its nodes are annotated": torch.fx.traceback._get_current_annotation(),
        "saved tensors have hooks": aot_utils.top_saved_tensors_hooks(),
        "Dynamo has bytecode hooks": convert_frame._bytecode_hooks,
        "graph breaks are errors, or nested": utils._get_error_on_graph_break()
        or config.nested_graph_breaks,
        "Dynamo's precompilation is on": config.caching_precompile,
        "the process is one of a group": torch.distributed.is_available()
        and torch.distributed.is_initialized(),
        "PyTorch's caches are disabled": torch.compiler.config.force_disable_caches,
    }
    if reason := next((reason for reason, holds in unusual.items() if holds), None):
        raise NotStorable(reason)
    gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()
    names = [torch.cuda.get_device_name(gpu) for gpu in gpus]
    state: Any = convert_frame.initial_global_state
    return repr((state.__getstate__(), torch.cuda.is_available(), names, sys.flags.optimize))


def treatment_of(function: object) -> tuple[bool, bool]:
    """What `allow_in_graph`, `substitute_in_graph` and `disallow_in_graph` have said of it."""
    return trace_rules.is_callable_allowed(function), trace_rules.is_callable_disallowed(function)


def traced_code(traced: Any) -> list[CodeType]:
    """That of the frame, and of all that Dynamo has inlined."""
    return list(traced.tracer_output.output_graph.tracing_context.traced_code)


def _module(name: str) -> Any:
    """Tracing may have imported it. But a program that no longer uses a package is spared it."""
    if name.partition(".")[0] not in sys.modules:
        raise Differs(f"the module {name}")
    return sys.modules.get(name) or importlib.import_module(name)


def _check_constant(value: object) -> None:
    """A copy must do as well as the constant itself, or pickle must store only its name."""
    if isinstance(value, CodeType):
        value = value.co_consts
    if type(value) in (tuple, frozenset):
        for each in cast(Iterable[object], value):
            _check_constant(each)
    elif type(value) not in _CONSTANTS and not isinstance(value, _NAMED):
        raise NotStorable(f"Dynamo's code for it holds on to a {type(value).__name__}")


def _resumption(function: Any, conversion: Conversion) -> tuple[Any, ...]:
    """`function` runs the rest of the frame, or makes such a function from its closure."""
    parts = [cell.cell_contents for cell in function.__closure__ or ()]
    for rest, recipe in conversion.resumptions:
        if any(rest is each for each in (function.__code__, *parts)):
            _check_constant(rest)
            return recipe
    raise NotStorable("it has a graph break in a function that it calls")


def _resuming(conversion: Conversion, recipe: tuple[Any, ...]) -> Callable[..., Any]:
    rest, scope = ContinueExecutionCache.lookup(conversion.code, *recipe), conversion.global_scope
    if rest.co_freevars:
        return partial(FunctionType, rest, scope, None, None)
    return FunctionType(rest, scope)


def _imports(output: Any) -> dict[str, str]:
    scope, imports = output.global_scope, dict(output.import_sources)
    imports |= {name: "torch" for name in output.installed_globals if scope[name] is torch}
    if any(scope[alias] is not sys.modules.get(name) for alias, name in imports.items()):
        raise NotStorable("it uses a module that has been replaced")
    return imports


@dataclass(frozen=True)
class StoredFrame:
    bytecode: CodeType
    guards: StoredGuards
    # The globals that Dynamo has added: modules, the builtins, the graph and what follows it.
    imports: dict[str, str]
    builtins_name: str
    graph_name: str
    resumptions: dict[str, tuple[Any, ...]]

    @staticmethod
    def of(conversion: Conversion, traced: Any, witness: Witness) -> "StoredFrame":
        """`traced` is Dynamo's output for a frame whose guards have been built."""
        output, scope = traced.tracer_output.output_graph, conversion.global_scope
        added, imports = output.installed_globals, _imports(output)
        builtins_name = output.name_of_builtins_dict_key_in_fglobals
        graph = next((name for name in added if name.startswith(_GRAPH)), "")
        rests = {it: _resumption(scope[it], conversion) for it in added if it.startswith(_RESUME)}
        if others := added - {builtins_name, graph, *imports, *rests}:
            kind = type(scope[min(others)]).__name__
            raise NotStorable(f"Dynamo's code for it holds on to a {kind}")
        if scope[builtins_name] is not vars(builtins):
            raise NotStorable("it has builtins of its own")
        is_wrapped = output.torch_function_subclass_inlined or output.shape_env.specializations
        if is_wrapped or not graph or not isinstance(inspect.unwrap(scope[graph]), partial):
            raise NotStorable("Dynamo has dropped or wrapped its graph")
        if late := {name.partition(".")[0] for name in imports.values()} - conversion.modules:
            raise NotStorable(f"it is the first to import {min(late)}; import that beforehand")
        _check_constant(traced.bytecode)
        guards = StoredGuards.of(output, witness, list(conversion.aliases))
        return StoredFrame(traced.bytecode, guards, imports, builtins_name, graph, rests)

    def values_in(self, conversion: Conversion, witness: Witness) -> Any:
        """What `guarded` needs. It raises unless the frame is like the stored one."""
        scope = conversion.global_scope
        for alias, name in self.imports.items():
            if scope.setdefault(alias, module := _module(name)) is not module:
                raise Differs(f"the module {name}")
        for name in (self.builtins_name, *self.imports):
            # If another entry has a global of this name, that would take it away when it goes.
            utils.CleanupHook.disown(scope, name)
        scope[self.builtins_name] = vars(builtins)
        return self.guards.values_in(conversion.local_scope, scope, witness)

    def guarded(
        self, conversion: Conversion, values: Any, more: Iterable[Guard]
    ) -> tuple[Any, list[Guard]]:
        """The guard manager and its guards. It raises if the frame fails them."""
        scopes = conversion.local_scope, conversion.global_scope
        on_failure = conversion.hooks.guard_fail_fn
        manager, guards = self.guards.built(
            conversion.code, scopes, values, more, guard_fail_fn=on_failure
        )
        if not manager.check(conversion.local_scope):
            raise Differs(manager.check_verbose(conversion.local_scope).verbose_code_parts)
        return manager, guards

    def installed(self, conversion: Conversion, manager: Any, graph: Callable[..., Any]) -> Any:
        """What Dynamo would have returned for the frame."""
        added = {name: _resuming(conversion, recipe) for name, recipe in self.resumptions.items()}
        added[self.graph_name] = torch.compiler.disable(graph)
        # This process may have given their names to others.
        renamed = {name: f"{name}_stored_{next(_numbers)}" for name in added}
        names = tuple(renamed.get(name, name) for name in self.bytecode.co_names)
        code = self.bytecode.replace(co_names=names)
        utils.CleanupManager.instance[code] = [
            utils.CleanupHook.create(conversion.global_scope, renamed[name], function)
            for name, function in added.items()
        ]
        utils.orig_code_map[code] = conversion.code
        convert_frame.output_codes.add(code)
        number: Any = CompileContext.current_compile_id()
        region = f"Torch-Compiled Region: {number}"
        return types.wrap_guarded_code(types.GuardedCode(code, manager, number, region))
