"""What Dynamo has made of a frame, as another process can install it. For PyTorch 2.16."""

import builtins
import importlib
import inspect
import itertools
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from types import CodeType
from typing import Any

import torch
from torch._dynamo import config, convert_frame, trace_rules, types, utils
from torch._functorch._aot_autograd import utils as aot_utils
from torch._guards import CompileContext, Guard

from thunder._torch.autograd import dual_level
from thunder._torch.conversions import Conversion
from thunder._torch.modes import count_function_modes, is_transformed
from thunder._torch.stored_guards import Differs, NotStorable, StoredGuards, Witness

_GRAPH = "__compiled_fn"
_numbers = itertools.count()


def state_of_process() -> str:
    """What the guards that read no value of the frame expect, and what Dynamo folds unguarded."""
    unusual = {
        "a TorchFunctionMode or a default device is set": count_function_modes(),
        "it runs under a transform of torch.func": is_transformed() or dual_level() >= 0,
        "its nodes are annotated": torch.fx.traceback._get_current_annotation(),
        "saved tensors have hooks": aot_utils.top_saved_tensors_hooks(),
        "Dynamo has bytecode hooks": convert_frame._bytecode_hooks,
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


@dataclass(frozen=True)
class StoredFrame:
    bytecode: CodeType
    guards: StoredGuards
    # The globals that Dynamo has added: modules by their aliases, the builtins and the graph.
    imports: dict[str, str]
    builtins_name: str
    graph_name: str

    @staticmethod
    def of(traced: Any, witness: Witness) -> "StoredFrame":
        """`traced` is Dynamo's output for a frame whose guards have been built."""
        output = traced.tracer_output.output_graph
        builtins_name = output.name_of_builtins_dict_key_in_fglobals
        graphs = [name for name in output.installed_globals if name.startswith(_GRAPH)]
        imports = dict(output.import_sources)
        imports |= {
            it: "torch" for it in output.installed_globals if output.global_scope[it] is torch
        }
        if others := output.installed_globals - {builtins_name, *graphs[:1], *imports}:
            if any(name.startswith("__resume_at") for name in others):
                raise NotStorable("it has a graph break")
            name = min(others).lstrip("_").rstrip("_c0123456789") or "an object"
            raise NotStorable(f"Dynamo's code for it holds on to {name}")
        if output.global_scope[builtins_name] is not vars(builtins):
            raise NotStorable("it has builtins of its own")
        if not graphs or not isinstance(inspect.unwrap(output.global_scope[graphs[0]]), partial):
            raise NotStorable("Dynamo has dropped its graph")
        if output.torch_function_subclass_inlined or output.shape_env.specializations:
            raise NotStorable("Dynamo wraps its graph")
        if any(
            output.global_scope[it] is not sys.modules.get(name) for it, name in imports.items()
        ):
            raise NotStorable("it uses a module that has been replaced")
        guards = StoredGuards.of(output, witness)
        return StoredFrame(traced.bytecode, guards, imports, builtins_name, graphs[0])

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
        name = f"{_GRAPH}_stored_{next(_numbers)}"
        names = [name if each == self.graph_name else each for each in self.bytecode.co_names]
        code = self.bytecode.replace(co_names=tuple(names))
        scope, disabled = conversion.global_scope, torch.compiler.disable(graph)
        utils.CleanupManager.instance[code] = [utils.CleanupHook.create(scope, name, disabled)]
        utils.orig_code_map[code] = conversion.code
        convert_frame.output_codes.add(code)
        number: Any = CompileContext.current_compile_id()
        region = f"Torch-Compiled Region: {number}"
        return types.wrap_guarded_code(types.GuardedCode(code, manager, number, region))
