"""What programs and their traces are made of."""

import importlib
from types import ModuleType


def __getattr__(name: str) -> ModuleType:
    """Prims are imported on first use, because that registers a hundred operators."""
    if name != "prims":
        raise AttributeError(f"module 'thunder.core' has no attribute {name!r}")
    return importlib.import_module("thunder.core.prims")
