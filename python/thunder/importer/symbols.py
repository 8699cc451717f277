"""The symbols of one graph, and SymPy's size expressions in terms of them."""

import functools
import operator
from collections.abc import Mapping, Sequence

import sympy
import torch

from thunder._torch.sizes import FloorDiv, Max, Min, Mod, PowByNatural, PythonMod, shape_env_of
from thunder.importer.divisibility import known_divisor
from thunder.importer.polynomial import Polynomial
from thunder.importer.syntax import fits_int64

_OPERATIONS = (
    (FloorDiv, "floordiv"),
    ((Mod, PythonMod, sympy.Mod), "mod"),
    ((Max, sympy.Max), "max"),
    ((Min, sympy.Min), "min"),
)

Integer = int | torch.SymInt


def expression_of(number: Integer) -> sympy.Expr:
    return number.node.expr if isinstance(number, torch.SymInt) else sympy.Integer(number)


def _call(name: str, left: Polynomial, right: Polynomial) -> Polynomial:
    return Polynomial.atom(f"{name}({left}, {right})")


class Symbols:
    """Knows which expressions have a value at the point that the importer has reached."""

    def __init__(self) -> None:
        self.count = 0
        self.hints: dict[str, int] = {}
        # What each symbol stands for.
        self.numbers: dict[str, Integer] = {}
        self._known: dict[sympy.Expr, Polynomial] = {}

    def spell(self, expression: sympy.Expr) -> Polynomial | None:
        """None if it has a symbol that is not bound, or an operation that the dialect lacks."""
        polynomial = self._known.get(expression) or self._translate(expression)
        if polynomial:
            self._known[expression] = polynomial
        return polynomial

    def spell_or_bind(self, number: Integer, *, is_size: bool) -> Polynomial:
        return self.spell(expression_of(number)) or self.bind(number, is_size=is_size)

    def adopt(self, names: Mapping[sympy.Symbol, str]) -> None:
        """Spells these as the symbols that the graph has already."""
        self._known |= {symbol: Polynomial.atom(name) for symbol, name in names.items()}

    def new_symbol(self, *, is_size: bool) -> Polynomial:
        self.count += 1
        return Polynomial.atom(f"{'s' if is_size else 'n'}{self.count - 1}")

    def bind(self, number: Integer, *, is_size: bool) -> Polynomial:
        """A new symbol, which the caller must put where it is a whole size, stride or int.

        If tracing only assumed the number to equal something known, the assertion that follows
        compares this symbol with that, and so really checks it.
        """
        expression, hint = expression_of(number), None
        if isinstance(number, torch.SymInt):
            hint = number.node.hint
            is_size = is_size or shape_env_of(number).bound_sympy(expression).lower >= 0
        symbol = self.new_symbol(is_size=is_size)
        self.numbers[str(symbol)] = number
        if hint is not None and fits_int64(int(hint)):
            self.hints[str(symbol)] = int(hint)
        if not self.spell(expression):
            self._known[expression] = symbol
        return symbol

    def spell_input(self, number: Integer) -> Polynomial:
        """Spells an int input. From then on a symbol is spelled as a multiple of its known divisor,
        so that the halves or groups of a size can be proved to add up."""
        spelled = self.spell_or_bind(number, is_size=False)
        if isinstance(number, torch.SymInt) and (divisor := known_divisor(number)) > 1:
            step = Polynomial.constant(divisor)
            self._known[expression_of(number)] = step * _call("floordiv", spelled, step)
        return spelled

    def spell_aside(self, expression: sympy.Expr) -> Polynomial | None:
        """Leaves no trace on how sizes are spelled later."""
        known = dict(self._known)
        spelled = self.spell(expression)
        self._known = known
        return spelled

    def unify_inputs(self, numbers: Sequence[Integer]) -> None:
        """Spells alike what the guards make equal, as the sizes in `x[::2] * y`."""
        symbolic = [number for number in numbers if isinstance(number, torch.SymInt)]
        given = {number.node.expr for number in symbolic}
        for guard in shape_env_of(symbolic[0]).guards if symbolic else ():
            if not isinstance(guard.expr, sympy.Eq):
                continue
            sides = sorted(
                map(shape_env_of(symbolic[0]).replace, guard.expr.args), key=sympy.count_ops
            )
            if all(side.free_symbols and side.free_symbols <= given for side in sides):
                is_defined = sides[0].is_Symbol and not sides[1].has(sides[0])
                replaced, kept = sides if is_defined else reversed(sides)
                if spelled := self.spell(kept):
                    self._known[replaced] = spelled

    def _translate(self, expression: sympy.Expr) -> Polynomial | None:
        if expression.is_Integer:
            return Polynomial.constant(int(expression)) if fits_int64(int(expression)) else None
        operands = []
        for argument in expression.args:
            if not (operand := self.spell(argument)):
                return None
            operands.append(operand)

        if expression.is_Add:
            return functools.reduce(operator.add, operands)
        if expression.is_Mul:
            return functools.reduce(operator.mul, operands)
        if isinstance(expression, sympy.Pow | PowByNatural):
            exponent = expression.args[1]
            is_product = exponent.is_Integer and 0 < exponent < 64
            return functools.reduce(operator.mul, operands[:1] * exponent) if is_product else None
        for kinds, name in _OPERATIONS:
            if isinstance(expression, kinds):
                return functools.reduce(functools.partial(_call, name), operands)
        return None
