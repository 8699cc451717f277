"""Skips Dynamo for a frame that it has traced before.

The key only narrows the search. An entry is used if its guards hold for the frame at hand.
"""

import contextlib
import inspect
import itertools
import os
import pickle
import pkgutil
import sysconfig
import types
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from thunder._torch.conversions import ConstantCall, Conversion
from thunder._torch.guards import Guard
from thunder._torch.operators import (
    users_kernels_are_traced,
)
from thunder._torch.stored_frames import StoredFrame, state_of_process, traced_code
from thunder._torch.stored_guards import Differs, NotStorable
from thunder.backend.cache.fingerprints import Fingerprints, code_digest, is_spelled
from thunder.backend.cache.keys import machine_key
from thunder.backend.cache.pickling import pickled
from thunder.backend.cache.settings import described_settings
from thunder.backend.cache.store import Store
from thunder.backend.ledger import log

# Each may take a look at all the guards, and a function may have an entry for each of its calls.
_MOST_CANDIDATES = 8
_MOST_ARGUMENTS = 64
# The versions of PyTorch and Python, and Thunder's own files, are in every key.
_VERSIONED = (
    os.path.dirname(torch.__file__) + os.sep,
    os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep,
    "<frozen ",
)


def _outline(values: Sequence[Any], *, has_sizes: bool) -> Iterator[object]:
    """Enough of a frame's arguments to tell most of its entries apart."""
    pending = list(values)
    for value in pending:
        kind = type(value)
        yield kind.__name__
        # The frame may be the module's `__init__`.
        if issubclass(kind, torch.nn.Module) and "training" in vars(value):
            yield [
                tuple(each.shape) for each in torch.nn.Module.parameters(value) if _is_dense(each)
            ]
        elif _is_dense(value):
            yield value.dtype, [size if has_sizes else min(size, 2) for size in value.shape]
        elif kind in (bool, str) or (has_sizes and kind in (int, float)):
            yield value
        elif kind in (tuple, list, dict):
            items = value.values() if kind is dict else value
            pending += itertools.islice(items, max(_MOST_ARGUMENTS - len(pending), 0))
        elif kind is types.MethodType:
            pending.append(value.__self__)


def _is_dense(value: Any) -> bool:
    return type(value) in (torch.Tensor, torch.nn.Parameter) and not value.is_nested


def frame_key(conversion: Conversion, settings: str, *, has_sizes: bool) -> str | None:
    """`settings` describes those of the compiled function. It may raise `NotStorable`."""
    if (of_the_process := described_settings()) is None:
        raise NotStorable("one of PyTorch's settings holds code")
    if users_kernels_are_traced():
        raise NotStorable("an operator of ATen's has a kernel from torch.library")
    # No guard covers the methods of tensors.
    of_the_process += Fingerprints().identity(torch.Tensor)
    outline = list(_outline(list(conversion.local_scope.values()), has_sizes=has_sizes))
    place = code_digest(conversion.code), str(conversion.global_scope.get("__name__"))
    return machine_key("frame", *place, settings, of_the_process, state_of_process(), repr(outline))


def _repeatable(call: ConstantCall, prints: Fingerprints) -> tuple[str, Any, Any, object]:
    """Another process calls the function again, and compares the result."""
    function, args, kwargs, result = call
    name = f"{function.__module__}:{function.__qualname__}"
    with contextlib.suppress(ImportError, AttributeError, ValueError):
        is_found = inspect.unwrap(pkgutil.resolve_name(name)) is inspect.unwrap(function)
        if is_found and is_spelled((args, tuple(kwargs.values()), result)):
            return name, args, kwargs, prints.value(result)
    raise NotStorable(f"it assumes that {function.__name__} has a constant result")


def _check_is_watched(code: types.CodeType, prints: Fingerprints) -> None:
    name, library = code.co_filename, sysconfig.get_path("stdlib")
    is_pythons = name.startswith(library) and "-packages" not in name
    if not (prints.has_seen(code) or name.startswith(_VERSIONED) or is_pythons):
        raise NotStorable(f"no guard leads to {code.co_qualname}, which may be edited")


def _check_holds_no_address(content: bytes, addresses: Sequence[int]) -> None:
    """As a number or as text. Comparing ids is sound, since the guards compare identities."""
    for address in addresses:
        if str(address).encode() in content or pickle.encode_long(address) in content:
            raise NotStorable("it keeps the id of an object")


@dataclass(frozen=True)
class Entry:
    frame: StoredFrame
    constant_calls: list[tuple[str, Any, Any, object]]
    # What the caller needs to compile the frame's graph again.
    graph: bytes


def store_frame(store: Store, key: str, conversion: Conversion, traced: Any, graph: bytes) -> None:
    """`traced` is Dynamo's output. It may raise `NotStorable`."""
    prints = Fingerprints()
    frame = StoredFrame.of(conversion, traced, prints)
    calls = [_repeatable(call, prints) for call in conversion.constant_calls]
    prints.identity(conversion.code)
    for code in traced_code(traced):
        _check_is_watched(code, prints)
    content = pickled(Entry(frame, calls, graph))
    _check_holds_no_address(content, prints.addresses())
    store.put(key, content)


def found_frame(
    store: Store, key: str, conversion: Conversion, more: Sequence[Guard]
) -> tuple[Entry, Any, list[Guard]] | None:
    """An entry whose guards hold, and `more` too; then the manager of these, and their list."""
    for content in store.entries(key, most=_MOST_CANDIDATES):
        try:
            entry, prints = pickle.loads(content), Fingerprints()
            values = entry.frame.values_in(conversion, prints)
            for name, args, kwargs, result in entry.constant_calls:
                if prints.value(pkgutil.resolve_name(name)(*args, **kwargs)) != result:
                    raise Differs(f"the result of {name}")
            return entry, *entry.frame.guarded(conversion, values, more)
        # Reading another frame's attributes can raise anything, and only means that it differs.
        except Exception as error:
            log.debug("An entry for %s does not fit: %r", conversion.code.co_qualname, error)
    return None
