"""Describes the objects that a frame's guards and tracing have seen, for another process.

Code is described as it was loaded, so an edit of its file and a patch in memory both show.
Dynamo leaves some methods and closures unguarded, so a class or a function includes them.
"""

import enum
import functools
import marshal
import re
import sys
import types
from typing import Any

import torch

from thunder._torch.operators import HigherOrderOperator, OpOverload, OpOverloadPacket
from thunder._torch.stored_frames import treatment_of
from thunder._torch.stored_guards import NotStorable
from thunder.backend.cache.store import digest

_SPELLED = frozenset(
    (
        *(type(None), type(...), type(NotImplemented), bool, int, float, complex, str, bytes),
        *(range, torch.dtype, torch.device, torch.layout, torch.memory_format, torch.Size),
        *(torch.DispatchKeySet, torch.finfo, torch.iinfo),
    )
)
_OPERATORS = (OpOverload, OpOverloadPacket, HigherOrderOperator)
_NATIVE = (
    types.BuiltinFunctionType,
    types.ClassMethodDescriptorType,
    types.GetSetDescriptorType,
    types.MemberDescriptorType,
    types.MethodDescriptorType,
    types.WrapperDescriptorType,
)
_CACHED_FUNCTION = type(functools.cache(print))
_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8
# Python fills these in when they are first needed.
_LAZY_MEMBERS = ("__annotations__", "__slotnames__", "_value2member_map_")
# How far containers are followed from a class, a closure or an instance.
_DEPTH = 3


def code_digest(code: types.CodeType) -> str:
    # Later versions of the format depend on reference counts.
    return digest(marshal.dumps(code, 2))


def is_spelled(value: Any) -> bool:
    """Whether its text says all about it."""
    return all(map(is_spelled, value)) if type(value) in (tuple, list) else type(value) in _SPELLED


def _name_of(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def _is_plain_python(kind: type) -> bool:
    """Whether an instance has no state but its `__dict__`."""
    return all(
        base.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) == _HEAP_TYPE
        and not vars(base).get("__slots__")
        and "pybind" not in type(base).__name__
        for base in kind.__mro__[:-1]
    )


class Fingerprints:
    """For one frame at one moment. The same questions in the same order get the same answers."""

    def __init__(self) -> None:
        # Each is kept, so that no other object gets its id.
        self._identities: dict[int, tuple[object, str]] = {}
        self._definitions: dict[int, tuple[object, str]] = {}
        self._codes: set[types.CodeType] = set()

    def has_seen(self, code: types.CodeType) -> bool:
        return code in self._codes

    def addresses(self) -> list[int]:
        """Those that tracing may have folded: none, unless it has seen `id`."""
        # Dynamo names a global after the address of `torch`.
        return list(self._identities.keys() - {id(torch)}) if id(id) in self._identities else []

    def value(self, value: Any) -> object:
        kind = type(value)
        if kind in _SPELLED:
            return repr(value)
        if kind in (tuple, list):
            return kind.__name__, [self.value(each) for each in value]
        if kind in (set, frozenset):
            return kind.__name__, sorted(repr(self.value(each)) for each in value)
        if kind is slice:
            return "slice", self.value((value.start, value.stop, value.step))
        return self.identity(value)

    def identity(self, value: object) -> str:
        """Objects that look alike differ by their numbers, as they do for `is`."""
        if (known := self._identities.get(id(value))) is None:
            text = f"{len(self._identities)} {self._whole(value)}"
            known = self._identities[id(value)] = value, text
        return known[1]

    def _whole(self, value: Any) -> str:
        if (text := self._known_kind(value, _DEPTH)) is not None:
            return text
        if not _is_plain_python(type(value)):
            raise NotStorable(f"it depends on which {type(value).__name__} it is given")
        state = self._part(getattr(value, "__dict__", None), _DEPTH)
        return digest(self._definition(type(value)), state)

    def _known_kind(self, value: Any, depth: int) -> str | None:
        kind = type(value)
        if kind in _SPELLED:
            return repr(value)
        if kind is types.FunctionType or issubclass(kind, type):
            return self._definition(value)
        if kind is types.CodeType:
            return self._code(value)
        if issubclass(kind, types.ModuleType):
            name = vars(value).get("__name__", "")
            return f"module {name}" if sys.modules.get(name) is value else None
        if issubclass(kind, _OPERATORS):
            return f"{kind.__name__} {value}"
        if issubclass(kind, _NATIVE):
            owner = getattr(value, "__self__", None)
            # Those of pybind11 belong to a capsule, or to a record of its own.
            is_free = re.search("PyCapsule|pybind", type(owner).__name__)
            if not (is_free or isinstance(owner, type | types.ModuleType | None)):
                return None
            return f"native {getattr(value, '__module__', '')} {value.__qualname__}"
        if kind is re.Pattern:
            return f"pattern {value.pattern!r} {value.flags}"
        if (parts := _parts_of(value)) is not None:
            return f"{kind.__name__}({', '.join(self._part(each, depth) for each in parts)})"
        if issubclass(kind, enum.Enum) or hasattr(kind, "__members__"):
            member = f"{value.name} {self._part(value.value, depth - 1)}"
            return f"{self._definition(kind)} {member}"
        return None

    def _part(self, value: Any, depth: int) -> str:
        """What Dynamo reads of any other object, it guards."""
        kind = type(value)
        if issubclass(kind, type):
            return _name_of(value)
        if depth > 0 and kind in (tuple, list, set, frozenset, dict):
            items = value.items() if kind is dict else value
            parts = [self._part(each, depth - (kind is not dict)) for each in items]
            return f"{kind.__name__}{parts if kind in (tuple, list) else sorted(parts)}"
        return self._known_kind(value, depth) or _name_of(kind)

    def _definition(self, value: Any) -> str:
        """Of a class or a function."""
        if id(value) not in self._definitions:
            # It may lead back to itself.
            self._definitions[id(value)] = value, value.__qualname__
            parts = self._of_class(value) if isinstance(value, type) else self._of_function(value)
            self._definitions[id(value)] = value, digest(*parts)
        return self._definitions[id(value)][1]

    def _of_class(self, kind: type) -> list[str]:
        if kind.__flags__ & _IMMUTABLE_TYPE:
            return [_name_of(kind)]
        members = sorted((str(name), member) for name, member in vars(kind).items())
        return [
            _name_of(kind),
            *map(self._definition, (type(kind), *kind.__bases__)),
            *(
                f"{name} {self._part(x, _DEPTH)}"
                for name, x in members
                if name not in _LAZY_MEMBERS
            ),
        ]

    def _of_function(self, function: types.FunctionType) -> list[str]:
        cells = [_content(cell) for cell in function.__closure__ or ()]
        # Dynamo's wrappers note addresses.
        marks = {name: x for name, x in vars(function).items() if not name.endswith("_id")}
        parts = function.__defaults__, function.__kwdefaults__, cells, marks
        return [
            self._code(function.__code__),
            f"{function.__globals__.get('__name__')} {function.__name__} {treatment_of(function)}",
            *(self._part(each, _DEPTH) for each in parts),
        ]

    def _code(self, code: types.CodeType) -> str:
        pending = [code]
        while pending:
            self._codes.add(each := pending.pop())
            pending += (x for x in each.co_consts if type(x) is types.CodeType)
        return code_digest(code)


def _content(cell: types.CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return None


def _parts_of(value: Any) -> tuple[object, ...] | None:
    """What a wrapper of functions consists of."""
    kind = type(value)
    if kind in (staticmethod, classmethod):
        return (value.__func__,)
    if issubclass(kind, property):
        return value.fget, value.fset, value.fdel
    if kind is functools.cached_property:
        return (value.func,)
    if kind in (functools.partial, functools.partialmethod):
        return value.func, value.args, value.keywords
    if kind is types.MethodType:
        return value.__func__, value.__self__
    if kind is _CACHED_FUNCTION:
        return (value.__wrapped__,)
    return None
