"""The symbolic sizes of a compiled graph's traces."""

import functools
import re
import weakref
from collections.abc import Mapping
from typing import Any

import sympy
import torch
from torch.fx.experimental.symbolic_shapes import ShapeEnv, constrain_range

from thunder._torch.fakes import FakeTensorMode
from thunder._torch.sizes import PythonPrinter, shape_env_of

_SYMBOL = re.compile(r"\b[sn]\d+\b")
FUNCTIONS = {"max": torch.sym_max, "min": torch.sym_min}

_by_shape_env: "weakref.WeakValueDictionary[int, Symbols]" = weakref.WeakValueDictionary()


class Symbols:
    """Those of one graph, as numbers that PyTorch can compute with.

    They have no values. So a call that would have to assume something of one raises.
    """

    def __init__(self, hints: Mapping[str, int | None]) -> None:
        self._hints = hints
        self._numbers: dict[str, torch.SymInt] = {}
        # By the symbols that PyTorch has made for them.
        self.names: dict[sympy.Symbol, str] = {}

    @functools.cached_property
    def fake_mode(self) -> Any:
        shape_env = ShapeEnv()
        _by_shape_env[id(shape_env)] = self
        return FakeTensorMode(shape_env=shape_env)

    def evaluate(self, expression: str) -> Any:
        numbers = {name: self._number(name) for name in _SYMBOL.findall(expression)}
        return eval(expression, dict(FUNCTIONS), numbers)

    def _number(self, name: str) -> torch.SymInt:
        if name not in self._numbers:
            shape_env = self.fake_mode.shape_env
            with shape_env.ignore_fresh_unbacked_symbols():
                number = self._numbers[name] = shape_env.create_unbacked_symint()
            self.names[number.node.expr] = name
            if name.startswith("s"):
                # Dynamo compiles again for a size of 0 or 1.
                constrain_range(number, min=2 if (self._hints.get(name) or 0) >= 2 else 0)
        return self._numbers[name]


def _arithmetic(form: str) -> Any:
    return lambda size, other: Size(form.format(size, other), size.symbols)


class Size(str):
    """An expression such as `4*s0`. Arithmetic gives another."""

    __slots__ = ("symbols",)
    symbols: Symbols

    def __new__(cls, expression: str, symbols: Symbols) -> "Size":
        size = super().__new__(cls, expression)
        size.symbols = symbols
        return size

    __add__, __radd__ = _arithmetic("{0} + {1}"), _arithmetic("{1} + {0}")
    __sub__, __rsub__ = _arithmetic("{0} - ({1})"), _arithmetic("{1} - ({0})")
    __mul__, __rmul__ = _arithmetic("({0})*({1})"), _arithmetic("({1})*({0})")
    __floordiv__, __mod__ = _arithmetic("({0}) // ({1})"), _arithmetic("({0}) % ({1})")

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


def spelled(number: torch.SymInt | torch.SymFloat | torch.SymBool) -> str:
    return str(PythonPrinter().doprint(number.node.expr))


def as_number(size: Any) -> Any:
    return size.symbols.evaluate(size) if isinstance(size, Size) else size


def as_size(number: Any) -> Any:
    """The reverse. A number over Dynamo's symbols stays as it is."""
    if not isinstance(number, torch.SymInt):
        return number
    if (symbols := _by_shape_env.get(id(shape_env_of(number)))) is None:
        return number
    named = {symbol: sympy.Symbol(name, integer=True) for symbol, name in symbols.names.items()}
    expression = number.node.expr.xreplace(named)
    if expression.is_Integer:
        return int(expression)
    is_known = expression.free_symbols <= set(named.values())
    return Size(PythonPrinter().doprint(expression), symbols) if is_known else number
