"""The symbol for a function that a program calls."""

import functools
import operator
import re
from typing import Any

import torch

from thunder._torch.operators import OpOverload, OpOverloadPacket
from thunder.backend.language import ltorch, prims
from thunder.backend.language.proxies import TensorProxy, leaves_of
from thunder.backend.language.spellings import TorchSymbol
from thunder.backend.language.symbol import Symbol, id_of

_IN_PLACE = {
    "iadd": "add_",
    "isub": "sub_",
    "imul": "mul_",
    "itruediv": "div_",
    "ifloordiv": "floor_divide_",
    "imod": "remainder_",
    "ipow": "pow_",
}
_NAMESPACES = {
    "torch": torch,
    "torch.nn.functional": torch.nn.functional,
    "torch.Tensor": torch.Tensor,
    "operator": operator,
}


def _spelling(function: Any, name: str) -> str:
    if isinstance(function, OpOverload | OpOverloadPacket):
        return f"torch.ops.{function}"
    paths = (path for path, held in _NAMESPACES.items() if getattr(held, name, None) is function)
    return next((f"{path}.{name}" for path in paths), "getattr" if function is getattr else "")


def _own_symbol(function: Any, symbol_id: Any) -> Symbol:
    name = re.sub(r"\W|^(?=\d)", "_", getattr(function, "__name__", "call").partition(".")[0])
    symbol = Symbol(name or "call", id=symbol_id, fn=function)
    symbol.spelling = _spelling(function, name)
    return symbol


@functools.cache
def _on_numbers(function: Any) -> Symbol:
    return _own_symbol(function, f"operator.{function.__name__}")


def symbol_for(function: Any, args: Any, kwargs: Any) -> Symbol:
    """That of `thunder.torch` or `thunder.prims`, if the call means the same with that.

    Otherwise the symbol calls `function`, and is still equal to the one of its name.
    """
    if isinstance(function, Symbol):
        return function
    if not isinstance(found := id_of(function), str):
        return _own_symbol(function, None)
    namespace, _, name = found.rpartition(".")
    if namespace == "prims" and isinstance(prim := getattr(prims, name, None), Symbol):
        return prim
    is_pythons = getattr(function, "__module__", None) == "_operator"
    if is_pythons and not any(isinstance(x, TensorProxy | torch.Tensor) for x in leaves_of(args)):
        return _on_numbers(function)
    symbol = getattr(ltorch, _IN_PLACE.get(name, name), None) if namespace == "torch" else None
    if not isinstance(symbol, TorchSymbol):
        return _own_symbol(function, found)
    is_a_spelling = is_pythons or any(function is each for each in symbol.spellings)
    if is_a_spelling and symbol.means(function, args, kwargs):
        return symbol
    return _own_symbol(function, symbol.id)
