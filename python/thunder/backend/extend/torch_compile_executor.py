"""Executors that hand their regions to `torch.compile`."""

import functools
import inspect
import json
import types
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import torch

from thunder import _C
from thunder.backend.compile_options import check_choice, get_compile_option
from thunder.backend.extend.executor import Executor
from thunder.backend.language.autocast import no_autocast
from thunder.backend.language.symbol import Symbol, id_of

_MODES = ("default", "lite", "max-autotune", "max-autotune-no-cudagraphs", "reduce-overhead")

_OPTIONS = {
    "backend": "The backend of torch.compile for each TorchCompile region, or the name of a mode.",
    "dynamic": "Whether torch.compile makes the sizes in each TorchCompile region symbolic.",
    "fullgraph": "Whether torch.compile must capture each TorchCompile region as one graph.",
    "mode": "The mode of torch.compile for each TorchCompile region.",
    "options": "The options that torch.compile passes to its backend for each TorchCompile region.",
}


def _check(settings: Mapping[str, Any]) -> None:
    check_choice("torch_compile_fullgraph", settings["fullgraph"], (True, False))
    check_choice("torch_compile_dynamic", settings.get("dynamic"), (True, False, None))
    backend = settings.get("backend", "inductor")
    if not callable(backend):
        backends = torch.compiler.list_backends(exclude_tags=())
        check_choice("torch_compile_backend", backend, (*backends, *_MODES))
    if backend == "inductor":
        check_choice("torch_compile_mode", settings.get("mode", "default"), _MODES)
    if not isinstance(settings.get("options", {}), dict):
        raise ValueError(f"torch_compile_options must be a dict; got {settings['options']!r}")
    if "mode" in settings and "options" in settings:
        raise ValueError(f"torch.compile takes a mode or options, not both; got {settings}")


def compile_settings(default_mode: str | None) -> dict[str, Any]:
    """The keywords for `torch.compile`, from the options of the running compilation."""
    given = {key: get_compile_option(f"torch_compile_{key}", why) for key, why in _OPTIONS.items()}
    if given["backend"] in _MODES:
        mode = given.pop("backend")
        if given["mode"] not in (None, mode):
            raise ValueError(f"two modes were given for torch.compile: {mode}, {given['mode']}")
        given["mode"] = mode
    given["mode"] = given["mode"] or default_mode
    settings = {"fullgraph": True} | {key: v for key, v in given.items() if v is not None}
    _check(settings)
    return settings


class CompiledRegion:
    """A function under `torch.compile`, which got `options` as its keywords."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self.options = options
        self._run = torch.no_grad()(no_autocast(torch.compile(function, **options)))

    def __call__(self, *inputs: Any) -> Any:
        return self._run(*inputs)


@functools.cache
def prims_in_aten() -> types.ModuleType:
    """`thunder.prims` in a form that other compilers can see into, and so fuse."""
    from thunder.backend.language import prims
    from thunder.backend.language.prims.library import IN_ATEN

    module = types.ModuleType("prims")
    functions = {name: x.fn for name, x in vars(prims).items() if isinstance(x, Symbol)}
    vars(module).update(functions | IN_ATEN)
    return module


def function_of(region: Mapping[str, Any]) -> Any:
    """A plain function with a code object of its own, which is what Dynamo needs."""
    namespace: dict[str, Any] = {}
    exec(_C.Module(region["graph"]).trace(depth=1), namespace)
    namespace["ltorch"] = torch.ops.aten
    if "prims" in namespace:
        namespace["prims"] = prims_in_aten()
    for member in region["members"]:
        if "global" in member:
            library, name = member["target"].partition(".")[0].split("::")
            namespace[member["global"]] = getattr(getattr(torch.ops, library), name)
    return inspect.unwrap(namespace[region["name"]])


def _operator_names(operations: Iterable[object]) -> list[str]:
    names = [str(id_of(operation)).rpartition(".")[2] for operation in operations]
    return [f"{library}::{name}" for name in names for library in ("aten", "prims", "thunder")]


class TorchCompileExecutor(Executor):
    """Makes a region of each run of `supported_ops`, by default all, that has a `required_ops`."""

    def __init__(
        self,
        name: str,
        required_ops: Iterable[object] | None = None,
        *,
        mode: str | None = None,
        supported_ops: Iterable[object] | None = None,
    ) -> None:
        super().__init__(name, version=torch.__version__)
        self.mode = mode
        lists = {"required": required_ops, "operators": supported_ops}
        self._lists = {key: _operator_names(ops) for key, ops in lists.items() if ops is not None}

    def declaration(self) -> dict[str, object]:
        return {"region": "TorchCompile", "options": compile_settings(self.mode), **self._lists}

    def region_callbacks(self, module: _C.Module) -> dict[str, Callable[..., Any]]:
        return {
            statement["name"]: CompiledRegion(function_of(statement), compile_settings(self.mode))
            for outer in json.loads(module.trace(depth=2, as_json=True))
            for statement in (outer["members"] if outer["kind"] == "subgraph" else [outer])
            if statement["kind"] == "region" and statement["executor"] == self.name
        }


_CHEAP = (
    *("add", "convert_element_type", "div", "erf", "mul", "neg", "sum", "_to_copy"),
    *("clone", "constant_pad_nd", "full", "scalar_tensor", "slice_backward"),
    *("expand", "permute", "slice", "split", "split_with_sizes", "squeeze", "t", "transpose"),
    *("unsqueeze", "_unsafe_view", "view"),
)
_CROSS_ENTROPY = (
    "_log_softmax",
    "_log_softmax_backward_data",
    "nll_loss_backward",
    "nll_loss_forward",
)

torch_compile_ex = TorchCompileExecutor("torchcompile")
torch_compile_cat_ex = TorchCompileExecutor(
    "torchcompile_cat", ["cat"], supported_ops=["cat", *_CHEAP]
)
torch_compile_xentropy_ex = TorchCompileExecutor(
    "torchcompile_xentropy", _CROSS_ENTROPY, supported_ops=[*_CROSS_ENTROPY, *_CHEAP]
)
