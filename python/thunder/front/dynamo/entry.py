"""`thunderfx`: `torch.compile` with a `ThunderCompiler`."""

import dataclasses
import inspect
from collections.abc import Callable
from typing import Any

import torch

from thunder.backend.transform import overriding, warn_of_module_transforms
from thunder.front.dynamo.compiled_module import compile_module
from thunder.front.dynamo.compiled_object import ThunderFXCompiledObject, capture
from thunder.front.dynamo.compiler import ThunderCompiler
from thunder.front.jit.module import ThunderModule
from thunder.front.jit.options import CACHE_OPTIONS, cache_option_of


def split_keywords(keywords: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those for `torch.compile`, where a cache mode may imply `dynamic`, and those for Thunder."""
    known = inspect.signature(torch.compile).parameters
    for_torch = {name: value for name, value in keywords.items() if name in known}
    ours = {name: value for name, value in keywords.items() if name not in known}
    if (cache := (ours | (for_torch.get("options") or {})).get("cache")) is not None:
        ours["cache"] = mode = cache_option_of(cache, for_torch.get("dynamic"))
        if mode in (CACHE_OPTIONS.CONSTANT_VALUES, CACHE_OPTIONS.SYMBOLIC_VALUES):
            for_torch["dynamic"] = mode is CACHE_OPTIONS.SYMBOLIC_VALUES
    return for_torch, ours


def thunderfx(fn: Callable[..., Any], /, **kwargs: Any) -> ThunderFXCompiledObject:
    """`torch.compile` with a `ThunderCompiler`. Each keyword goes to the one that knows it."""
    if "backend" in kwargs:
        raise ValueError("thunderfx is its own backend; use torch.compile to choose another")
    if not callable(fn):
        raise TypeError(f"only a callable can be compiled; got {type(fn)}")
    for_torch, ours = split_keywords(kwargs)
    backend = ThunderCompiler.for_thunderfx(ours)
    if not isinstance(fn, torch.nn.Module):
        warn_of_module_transforms(backend._data.transforms)
        return ThunderFXCompiledObject(backend, capture(fn, backend, for_torch), fn, for_torch)
    for transform in overriding(backend._data.transforms, "around_call"):
        raise ValueError(
            f"{type(transform).__name__} wraps a module's calls, which needs thunder.jit"
        )
    if backend._data.transforms:
        ThunderModule.apply_transforms(ThunderModule(dataclasses.replace(backend._data, fn=fn)))
    return compile_module(fn, backend, for_torch)
