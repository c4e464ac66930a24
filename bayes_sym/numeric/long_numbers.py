"""Exact numbers with more digits than Python will turn into text. They print their first few."""

import sys
from math import log2
from typing import Any

import sympy as sp
from mpmath import libmp
from sympy import Expr
from sympy.core.evalf import evalf_table

_SHOWN_DIGITS = 20
_LEAST_LIMIT_BITS = 2000  # Python's limit cannot be set below 640 digits


def is_unprintable(number: sp.Basic) -> bool:
    """Is it a fraction or a whole number past `sys.get_int_max_str_digits()`?"""
    if (
        not number.is_Rational
        or (longest := max(abs(number.p), number.q)) >> _LEAST_LIMIT_BITS == 0
    ):
        return False
    limit = sys.get_int_max_str_digits()
    return bool(limit and longest.bit_length() > limit * log2(10) - 1 and longest >= 10**limit)


def leading_digits(number: Expr) -> tuple[str, int]:
    """A rational's first digits, and the power of ten that they are to be multiplied by."""
    value = libmp.from_rational(number.p, number.q, 4 * _SHOWN_DIGITS + 20)
    text = libmp.to_str(value, _SHOWN_DIGITS, strip_zeros=False, min_fixed=-5, max_fixed=8)
    mantissa, _, power = text.partition("e")
    return mantissa, int(power or 0)


def abridged_text(number: Expr) -> str:
    mantissa, power = leading_digits(number)
    return f"{mantissa}...e{power}" if power else f"{mantissa}..."


def abridged_latex(number: Expr) -> str:
    mantissa, power = leading_digits(number)
    return rf"{mantissa}\ldots \times 10^{{{power}}}" if power else rf"{mantissa}\ldots"


class _Abridged:
    """It is equal to the plain number in every way but its printing."""

    __slots__ = ()

    def __hash__(self: Any) -> int:
        return hash(_plain(self))

    def _sympystr(self: Any, printer: Any) -> str:
        return abridged_text(self) if is_unprintable(self) else str(printer._print(_plain(self)))

    def _latex(self: Any, printer: Any) -> str:
        return abridged_latex(self) if is_unprintable(self) else str(printer._print(_plain(self)))

    def _pretty(self, printer: Any) -> Any:
        return printer._print(self._sympystr(sp.StrPrinter()))


class LongFraction(_Abridged, sp.Rational):
    __slots__ = ()


class LongInteger(_Abridged, sp.Integer):
    __slots__ = ()


evalf_table.update({LongFraction: evalf_table[sp.Rational], LongInteger: evalf_table[sp.Integer]})


def _plain(number: Expr) -> Expr:
    return sp.Rational.from_coprime_ints(number.p, number.q)


def abridged(number: Expr) -> Expr:
    """The same rational, which prints however long it is."""
    if not is_unprintable(number):
        return number
    if number.q == 1:
        return LongInteger(number.p)
    return LongFraction.from_coprime_ints(number.p, number.q)
