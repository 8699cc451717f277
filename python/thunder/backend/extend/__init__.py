"""Executors: how to find them, order them and add your own."""

from collections.abc import Callable, Iterable
from typing import Any

from thunder import _C
from thunder.backend.extend.executor import Executor
from thunder.backend.extend.fusion_executor import FUEL_LEVEL, FusionExecutor
from thunder.backend.extend.operator_executor import (
    OperatorExecutor,
    StatefulExecutor,
    TemporaryExecutor,
    single_op_executor,
)
from thunder.backend.extend.registry import (
    add_always_executor,
    add_default_executor,
    add_executor_lists,
    deregister_executor,
    get_all_executors,
    get_always_executors,
    get_default_executors,
    get_executor,
    register_executor,
    remove_always_executor,
    remove_default_executor,
    resolve_executors,
    set_always_executors,
    set_default_executors,
)

__all__ = [
    "FUEL_LEVEL",
    "Executor",
    "FusionExecutor",
    "OperatorExecutor",
    "StatefulExecutor",
    "TemporaryExecutor",
    "add_always_executor",
    "add_default_executor",
    "add_executor_lists",
    "deregister_executor",
    "get_all_executors",
    "get_always_executors",
    "get_default_executors",
    "get_executor",
    "region_callbacks",
    "register_executor",
    "remove_always_executor",
    "remove_default_executor",
    "resolve_executors",
    "set_always_executors",
    "set_default_executors",
    "single_op_executor",
]


def region_callbacks(
    executors: Iterable[Executor], module: _C.Module
) -> dict[str, Callable[..., Any]]:
    """What runs each region of a compiled module that has no generated code, by label."""
    return {
        label: callback
        for executor in executors
        for label, callback in executor.region_callbacks(module).items()
    }
