"""The several functions that PyTorch has under one name, and which of them takes a call."""

import functools
import inspect
import operator
import re
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from thunder._torch.modes import disable_dispatch_modes
from thunder._torch.operators import OpOverloadPacket, fits_schema, schema_of
from thunder.backend.language.proxies import NumberProxy, TensorProxy
from thunder.backend.language.symbol import LibrarySymbol

_Function = Callable[..., Any]

_NAMESPACES = (torch.ops.aten, torch.nn.functional, torch.special, torch, torch.Tensor, operator)
# A value of each kind of argument that decides between them. Subclasses come first.
_STAND_INS: dict[str, Any] = {
    "bool": True,
    "int": 1,
    "float": 1.0,
    "complex": 1j,
    "str": "",
    "dtype": torch.float32,
    "device": torch.device("cpu"),
    "layout": torch.strided,
    "memory_format": torch.contiguous_format,
}
_NOT_NUMBERS = re.compile("bool|Layout|MemoryFormat|ScalarType")
_SYMBOLIC = {"SymBool": "bool", "SymInt": "int", "SymFloat": "float", "Size": "int"}


@functools.cache
def spellings_of(name: str) -> tuple[_Function, ...]:
    """ATen's operator comes first."""
    found = (getattr(namespace, name, None) for namespace in _NAMESPACES)
    return tuple(function for function in found if callable(function))


def _kind(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return tuple([_kind(item) for item in value])
    if isinstance(value, torch.Tensor | TensorProxy):
        return "Tensor"
    return (value.python_type if isinstance(value, NumberProxy) else type(value)).__name__


def _stand_in(kind: Any) -> Any:
    if isinstance(kind, tuple):
        return list(map(_stand_in, kind))
    if kind == "Tensor":
        return torch.empty(1, device="meta")
    return _STAND_INS.get(_SYMBOLIC.get(kind, kind))


def _matching_parameters(packet: Any, args: Any, kwargs: Any) -> list[str] | None:
    for schema in (schema_of(getattr(packet, overload)) for overload in packet.overloads()):
        if fits_schema(schema, args, kwargs):
            pairs = zip(args, schema.arguments, strict=False)
            # ATen would take the size in `view(x, 6)` for the number of a dtype.
            if any(type(x) is int and _NOT_NUMBERS.search(str(p.real_type)) for x, p in pairs):
                return None
            return [parameter.name for parameter in schema.arguments]
    return None


class _Parsed(Exception):
    pass


class _StopOnceParsed(TorchFunctionMode):
    def __torch_function__(self, *_args: Any, **_kwargs: Any) -> Any:
        raise _Parsed


def _takes(function: _Function, args: Any, kwargs: Any) -> bool:
    if isinstance(function, OpOverloadPacket):
        return _matching_parameters(function, args, kwargs) is not None
    try:
        with _StopOnceParsed():
            function(*args, **kwargs)
    except Exception as error:
        return not isinstance(error, TypeError)
    return True


def _stand_ins(kinds: Any, keywords: Any) -> tuple[list[Any], dict[str, Any]]:
    return _stand_in(kinds), {key: _stand_in(kind) for key, kind in keywords}


@functools.cache
def _first_that_takes(name: str, kinds: Any, keywords: Any) -> int:
    with disable_dispatch_modes():
        arguments = _stand_ins(kinds, keywords)
        return next((at for at, f in enumerate(spellings_of(name)) if _takes(f, *arguments)), 0)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _choice(name: str, kinds: Any, keywords: Any) -> int:
    return _first_that_takes(name, kinds, keywords)


def _kinds(args: Any, kwargs: Any) -> tuple[Any, Any]:
    return _kind(args), tuple([(key, _kind(value)) for key, value in kwargs.items()])


class TorchSymbol(LibrarySymbol):
    """It takes the arguments of ATen's operator, or else those of PyTorch's function or method."""

    def __init__(self, name: str) -> None:
        self.spellings = spellings_of(name)
        super().__init__(name, id=f"torch.{name}", fn=self.spellings[0])
        self.spelling = f"ltorch.{name}"

    def callee(self, args: Any, kwargs: Any) -> _Function:
        function: _Function = self.spellings[_choice(self.name, *_kinds(args, kwargs))]
        return function

    def means(self, function: _Function, args: Any, kwargs: Any) -> bool:
        """Whether this call of the symbol is that of `function`, which is one of its spellings."""
        callee = self.callee(args, kwargs)
        if callee is function:
            return True
        if not isinstance(callee, OpOverloadPacket):
            return not inspect.isfunction(callee) and not inspect.isfunction(function)
        with disable_dispatch_modes():
            theirs = _matching_parameters(callee, *_stand_ins(*_kinds(args, kwargs)))
        if theirs is None:
            return False
        if inspect.isfunction(function):
            ours = list(inspect.signature(function).parameters)
            return ours[1 : len(args)] == theirs[1 : len(args)]
        return not inspect.ismethoddescriptor(function) or theirs[0] == "self"

    def __getattr__(self, name: str) -> Any:
        """Such as an overload."""
        if name.startswith("__") or "spellings" not in vars(self):
            raise AttributeError(name)
        return getattr(self.spellings[0], name)
