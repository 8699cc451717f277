"""The paths by which users import modules, which differ from where the layers keep them.

Such a path gives the very same module object as the real one, and `python -m` takes it. The build
writes a stub at each, for type checkers.
"""

import dis
import functools
import importlib
import importlib.util
import sys
import traceback
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType
from typing import Any

from thunder._missing import ADVICE, advice_for

# Both sides leave out "thunder.". A package's row covers the submodules that have none.
# These are in the manual or in Lightning Thunder, and traces and reproducers spell them.
PUBLIC = {
    "benchmarks": "tools.benchmarks",
    "clang": "backend.language.clang",
    "core.compile_data": "backend.compile_options",
    "core.control": "backend.traces.control",
    "core.devices": "backend.language.devices",
    "core.dtypes": "backend.language.dtypes",
    "core.module": "front.jit.module",
    "core.options": "front.jit.options",
    "core.prims": "backend.language.prims",
    "core.proxies": "backend.language.proxies",
    "core.pytree": "backend.language.pytree",
    "core.recipe": "front.recipes.base",
    "core.symbol": "backend.traces.symbol",
    "core.trace": "backend.traces.trace",
    "core.transform_common": "backend.transform",
    "core.transforms": "front.add_transform",
    "core.utils": "backend.language.utils",
    "core.vjp_utils": "backend.traces.saved",
    "demo": "tools.demo",
    "dev_utils": "tools.dev_utils",
    "devices": "backend.language.devices",
    "distributed": "front.distributed",
    "dtypes": "backend.language.dtypes",
    "dynamo": "front.dynamo",
    "dynamo.benchmark_utils": "tools.reports.benchmark_utils",
    "dynamo.compiler_graph_benchmark": "tools.reports.compiler_graph_benchmark",
    "dynamo.report": "tools.reports.report",
    "examine": "tools.examine",
    "executors": "backend.executors",
    "executors.data_dependent_partition": "backend.extend.fusion_executor",
    "executors.passes": "backend.traces.rewriting",
    "executors.utils": "backend.extend.fusion_executor",
    "extend": "backend.extend",
    "gpu_check": "tools.gpu_check",
    "plugins": "front.recipes.plugins",
    "recipes.base": "front.recipes.builtin",
    "recipes.hf_transformers": "front.recipes.builtin",
    "recipes": "front.recipes.builtin",
    "repro.replay": "tools.repro.replay",
    "torch": "backend.language.ltorch",
    "transforms": "front.transforms",
    "transforms.extraction_only_prologue_transform": "front.transforms.prologues",
    "transforms.prune_prologue_checks": "front.transforms.prologues",
}
# Where a release had the other modules. Scripts and pickles may name them.
_FORMER = {
    "api": "front.api",
    "benchmarks.clock": "backend.measuring.timer",
    "cache": "backend.cache",
    "capture": "backend.capture",
    "core.arguments": "backend.traces.arguments",
    "core.auto_registered": "backend.traces.auto_registered",
    "core.gradients": "backend.language.gradients",
    "core.jit": "front.jit.function",
    "core.regions": "backend.traces.regions",
    "core.statistics": "front.jit.statistics",
    "dynamo.graph_report": "tools.reports.graph_report",
    "gpu": "backend.gpu",
    "graphs": "backend.graphs",
    "import_tool": "tools.import_tool",
    "progress": "backend.progress",
    "repro": "front.repro",
    "repro.capturing": "tools.repro.capturing",
    "repro.comparison": "tools.repro.comparison",
    "repro.minifier": "tools.repro.minifier",
    "repro.shrinking": "tools.repro.shrinking",
    "saved": "front.saved",
}
# Functions and classes that have left their module, and the module that has them now.
MOVED_NAMES = {
    "backend.GraphCompiler": "front.entry_point",
    "backend.thunder_backend": "front.entry_point",
    "backend.transforms_for_mode": "front.modes",
    "core.transform_common.apply_transforms": "backend.transforming",
    "core.transform_common.dce": "backend.traces.rewriting",
    "capture.direct.plain_convention": "_torch.aot_wrappers",
    "capture.mutation.exact_views_for_custom_ops": "_torch.aot",
    "dynamo.compiler.ThunderFXCompiledObject": "front.dynamo",
    "dynamo.compiler.thunderfx": "front.dynamo",
    "dynamo.report.thunderfx_benchmark_report": "tools.reports.benchmark_report",
    "dynamo.report.thunderfx_benchmark_report_from_splits": "tools.reports.benchmark_report",
    "repro.script.LoadedGraph": "tools.repro.loading",
    "repro.script.load": "tools.repro.loading",
    "saved.capture.without_accidents": "front.saved.examples",
}

MODULES = PUBLIC | _FORMER
_PREFIX = "thunder."
# Its modules are in several layers, so that no folder stands for it.
_CORE = "thunder.core"


def _translated(name: str, table: dict[str, str]) -> str:
    path = name.removeprefix(_PREFIX) if name.startswith(_PREFIX) else ""
    head = path
    while head and head not in table:
        head = head.rpartition(".")[0]
    return _PREFIX + table[head] + path.removeprefix(head) if head else name


def real_path(name: str) -> str:
    """Where a module is kept."""
    return _translated(name, MODULES)


def public_path(name: str) -> str:
    """How to spell a module, or a name in it, in what a user reads or keeps."""
    return _translated(name, {real: public for public, real in PUBLIC.items()})


def forwarded(module: str, name: str) -> Any:
    """An attribute that `module` has only by the tables above."""
    path = f"{module}.{name}"
    if holder := MOVED_NAMES.get(path.removeprefix(_PREFIX)):
        return getattr(importlib.import_module(_PREFIX + holder), name)
    if path.removeprefix(_PREFIX) in MODULES or path == _CORE:
        return importlib.import_module(path)
    if not (advice := advice_for(path)):
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    # `from module import name` would drop the text of an `AttributeError`.
    frames = traceback.walk_stack(sys._getframe(1))
    caller = next(frame for frame, _ in frames if frame.f_code.co_name != "__getattr__")
    is_import = dis.opname[caller.f_code.co_code[caller.f_lasti]] == "IMPORT_FROM"
    raise (ImportError if is_import else AttributeError)(advice)


def forward_names(module: str) -> None:
    """Has an imported module give what has moved out of it."""
    if any(_PREFIX + path.rpartition(".")[0] == module for path in MODULES | MOVED_NAMES | ADVICE):
        vars(sys.modules[module])["__getattr__"] = functools.partial(forwarded, module)


class _Alias:
    """Loads a module under a second name. Without `real`, it is a package with nothing in it."""

    def __init__(self, real: ModuleSpec | None) -> None:
        self._real = real

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        module = ModuleType(spec.name)
        if self._real:
            # Another thread may get this stand-in before `exec_module` has replaced it.
            real = importlib.import_module(self._real.name)
            vars(module)["__getattr__"] = functools.partial(getattr, real)
        return module

    def exec_module(self, module: ModuleType) -> None:
        if self._real:
            sys.modules[module.__name__] = sys.modules[self._real.name]
        forward_names(module.__name__)
        # `from package import submodule` would reach these by their real paths.
        for holder in {_PREFIX + path.rpartition(".")[0] for path in MOVED_NAMES}:
            if self._real and holder.rpartition(".")[0] == module.__name__:
                importlib.import_module(holder)

    def get_code(self, name: str) -> CodeType | None:
        """For `python -m`."""
        real: Any = self._real
        return real and real.loader.get_code(real.name)  # type: ignore[no-any-return]


class Finder:
    """Goes first in `sys.meta_path`: Python's own would load a package's submodule twice."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name == _CORE:
            return importlib.util.spec_from_loader(name, _Alias(None), is_package=True)  # type: ignore[arg-type]
        if advice := advice_for(name):
            raise ModuleNotFoundError(advice)
        if real_path(name) == name or not (real := importlib.util.find_spec(real_path(name))):
            return None
        spec = ModuleSpec(name, _Alias(real), origin=real.origin)  # type: ignore[arg-type]
        spec.submodule_search_locations = real.submodule_search_locations
        spec.has_location = real.has_location
        return spec
