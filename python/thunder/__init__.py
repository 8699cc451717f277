"""A compiler for PyTorch programs: `thunder.jit(fn)` or `torch.compile(fn, backend="thunder")`."""

import importlib
import sys
from typing import Any

from thunder import _paths
from thunder_mlir import installation

installation.check_alone()
# Loads the libraries that the extension links. The name `torch` here is a submodule's.
_runtime = installation.runtime_for(importlib.import_module("torch").__version__)
if _runtime != installation.PACKAGE:
    __path__.append(str(_runtime))
sys.meta_path.insert(0, _paths.Finder)

# Everything is imported on first use, so that the backend loads no more than it needs.
_SUBMODULES = [
    "clang",
    "core",
    "dev_utils",
    "devices",
    "distributed",
    "dtypes",
    "dynamo",
    "examine",
    "executors",
    "extend",
    "plugins",
    "recipes",
    "torch",
    "transforms",
]
_NAMES_BY_MODULE = {
    "_C": "CompileError",
    "front.api": "cache_hits cache_misses cache_option compile_data compile_stats"
    " get_auto_registered_torch_op_names grad jit last_backward_traces last_compile_options"
    " last_prologue_traces last_traces list_transforms",
    "core": "prims",
    "front.jit.module": "ThunderModule",
    "front.jit.options": "CACHE_OPTIONS DebugOptions",
    "backend.language.proxies": "TensorProxy",
    "front.recipes.base": "Plugin Recipe",
    "backend.transform": "Transform",
    "backend.traces.check": "TraceError",
    "backend.traces.trace": "TraceCtx",
    "backend.traces.tracing": "trace",
    "backend.uncompiled": "UncompiledWarning",
    "backend.language.dtypes": "bfloat16 bool8 complex32 complex64 complex128 float8_e4m3fn"
    " float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float16 float32 float64 int8 int16 int32 int64"
    " uint8",
    "backend.executors": "apex_executor cudnn_executor nvfuser_executor pytorch_executor"
    " sdpa_executor torchcompile_cat_executor",
    "backend.extend": "Executor add_default_executor add_executor_lists get_all_executors"
    " get_always_executors get_default_executors get_executor resolve_executors",
    "backend.graphs": "CompiledGraph record_graphs stages",
    "tools.repro.minifier": "minify",
    "front.recipes.builtin": "compile",
    "front.saved.decoder": "Decoder load_decoder",
    "front.saved.decoder_export": "export_decoder",
    "front.saved.exporting": "export",
    "front.saved.program": "ExportedProgram load",
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()}

__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("thunder-mlir")
    if name not in _MODULE_OF:
        return _paths.forwarded(__name__, name)
    globals()[name] = value = getattr(importlib.import_module(f"thunder.{_MODULE_OF[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_SUBMODULES, *_MODULE_OF})
