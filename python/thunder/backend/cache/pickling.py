"""Pickles bytecode by its value, and operators and modules by their names."""

import io
import pickle
import pkgutil
import types
from typing import Any

import torch

from thunder._torch.operators import HigherOrderOperator, OpOverload, OpOverloadPacket
from thunder._torch.stored_guards import NotStorable

_CODE_FIELDS = """
    co_argcount co_posonlyargcount co_kwonlyargcount co_nlocals co_stacksize co_flags co_code
    co_firstlineno co_consts co_names co_varnames co_freevars co_cellvars co_filename co_name
    co_qualname co_linetable co_exceptiontable
"""


def _code_from(fields: dict[str, Any]) -> types.CodeType:
    return _code_from.__code__.replace(**fields)


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.CodeType):
            return _code_from, ({name: getattr(value, name) for name in _CODE_FIELDS.split()},)
        if isinstance(value, OpOverload | OpOverloadPacket):
            return pkgutil.resolve_name, (f"torch:ops.{value}",)
        if isinstance(value, HigherOrderOperator):
            return pkgutil.resolve_name, (f"torch:ops.higher_order.{value.name()}",)
        if isinstance(value, types.ModuleType):
            return pkgutil.resolve_name, (value.__name__,)
        if isinstance(value, torch.Tensor):
            raise NotStorable("it holds a constant tensor")
        return NotImplemented


def pickled(value: object) -> bytes:
    buffer = io.BytesIO()
    try:
        _Pickler(buffer, pickle.HIGHEST_PROTOCOL).dump(value)
    except (pickle.PicklingError, AttributeError, TypeError, RecursionError) as error:
        raise NotStorable(f"it holds what cannot be stored ({error})") from None
    return buffer.getvalue()
