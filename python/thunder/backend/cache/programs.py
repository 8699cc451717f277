"""Compiled programs, by the IR and the pipeline that made them."""

import os
import shutil
from collections.abc import Callable

from thunder.backend.cache.keys import machine_key
from thunder.backend.cache.settings import flushes_denormals
from thunder.backend.cache.store import current_store
from thunder.backend.compile_options import CompileOptions
from thunder.backend.gpu import cuda_package_roots

# Where libdevice and ptxas are sought.
_TOOLKIT_VARIABLES = ("THUNDER_CUDA_PATH", "CUDA_HOME", "CUDA_PATH")


def _toolkit() -> list[str]:
    tools = [shutil.which(name) or "" for name in ("nvcc", "ptxas")]
    packages = map(str, cuda_package_roots())
    return [*tools, *packages, *(os.environ.get(name, "") for name in _TOOLKIT_VARIABLES)]


def cached_program(source: str, build: Callable[[], tuple[bytes, bool]]) -> bytes:
    """`source` holds the IR and its pipeline. `build` gives a program, and whether to keep it."""
    store = current_store()
    toolkit = _toolkit() if "gpu-arch" in source else []
    # Constants are folded with this thread's arithmetic.
    key = store and machine_key("program", source, str(flushes_denormals()), *toolkit)
    if not store or not key:
        return build()[0]
    with CompileOptions.current().ledger.timed("cache"):
        if (program := next(store.entries(key), None)) is not None:
            return program
    program, stands_alone = build()
    if stands_alone:
        store.put(key, program)
    else:
        reason = "a program is compiled at each start, because Python runs one of its regions"
        CompileOptions.current().ledger.note_uncached(reason)
    return program
