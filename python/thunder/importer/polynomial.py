"""Integer polynomials, multiplied out: the dialect's size expressions have no parentheses."""

from __future__ import annotations

from collections.abc import Iterable

Factors = tuple[str, ...]


class Polynomial:
    __slots__ = ("_terms",)

    def __init__(self, terms: Iterable[tuple[Factors, int]]) -> None:
        merged: dict[Factors, int] = {}
        for factors, coefficient in terms:
            merged[factors] = merged.get(factors, 0) + coefficient
        self._terms = sorted(term for term in merged.items() if term[1] != 0)

    @staticmethod
    def constant(number: int) -> Polynomial:
        return Polynomial([((), number)])

    @staticmethod
    def atom(text: str) -> Polynomial:
        """A symbol, or a call such as `max(s0, 1)`."""
        return Polynomial([((text,), 1)])

    def __add__(self, other: Polynomial) -> Polynomial:
        return Polynomial(self._terms + other._terms)

    def __mul__(self, other: Polynomial) -> Polynomial:
        return Polynomial(
            (tuple(sorted(left + right)), a * b)
            for left, a in self._terms
            for right, b in other._terms
        )

    def __str__(self) -> str:
        terms = (
            "*".join(factors if coefficient == 1 and factors else (str(coefficient), *factors))
            for factors, coefficient in self._terms
        )
        return " + ".join(terms) or "0"
