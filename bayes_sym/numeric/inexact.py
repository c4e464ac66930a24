"""Numbers that were computed in float64, and the digits of an answer that is made from them."""

import math
from collections.abc import Mapping
from fractions import Fraction
from types import MappingProxyType
from typing import Any

import sympy as sp
from mpmath import libmp
from sympy import Expr

from bayes_sym.errors import TooComplex
from bayes_sym.numeric.evaluate import evaluate
from bayes_sym.numeric.held import Held
from bayes_sym.numeric.precision import Indistinct, Real, mp
from bayes_sym.numeric.sharpening import rational
from bayes_sym.numeric.substitution import put, rebuilt

EPSILON = 2.0**-53  # the relative error of one rounding
_MOST_DIGITS = 15
_BITS = 64  # enough to see a change of one rounding


class Inexact(Held):
    """Inexact(value, error): two rationals. The truth is within `error` of `value`.

    No algebra merges it into a rational, so an answer still shows what it was made from.
    """

    @staticmethod
    def of(value: float, error: float) -> Expr:
        """`error` is what was lost before the last rounding."""
        error += EPSILON * abs(value)
        if not error:
            return sp.S.Zero
        return Inexact(*(sp.Rational(Fraction(x)) for x in (value, error)), evaluate=False)

    def _sympystr(self, printer: Any) -> str:
        return str(as_float(self))


def _estimate(number: Expr) -> tuple[Real, Real]:
    """Its value, and how far the errors of its inexact parts can move it."""

    def at(values: Mapping[Expr, Expr]) -> Real:
        try:
            return evaluate(put(number, values), _BITS)
        except Indistinct:
            return mp.zero

    parts = number.atoms(Inexact)
    centre = {part: Held(part.args[0]) for part in parts}
    value = at(centre)
    moved = (at(centre | {part: Held(part.args[0] + part.args[1])}) for part in parts)
    return value, sum(abs(other - value) for other in moved) if mp.isfinite(value) else mp.zero


def _is_lost(value: Real, error: Real) -> bool:
    return not error * 10 <= abs(value)


def _is_only_small(number: Expr) -> bool:
    """Is it a difference that cancels, as the mean of centred data is? Its size is then known."""
    if isinstance(number, Inexact) or not number.has(Inexact):
        return True
    if number.is_Add or number.is_Mul or (number.is_Pow and number.exp.is_positive):
        return all(map(_is_only_small, number.args))
    return not _is_lost(*_estimate(number.base if number.is_Pow else number))


def is_within_error(number: Expr) -> bool:
    """Could it be zero, for all that its inexact parts tell?"""
    value, error = _estimate(number)
    return bool(abs(value) <= error)


def as_float(number: Expr) -> Expr:
    """A formula of inexact numbers as a Float whose precision is the digits that hold."""
    value, error = _estimate(number)
    if not mp.isfinite(value):
        return rational(value)
    if not error:
        digits = _MOST_DIGITS
    elif not _is_lost(value, error):
        digits = min(math.floor(mp.log10(abs(value) / error)), _MOST_DIGITS)
    elif _is_only_small(number):
        digits = 1
    else:
        raise TooComplex(
            "data this long are summarised in float64, and here that leaves no digit. Subtract a"
            " round number from them, round them to six decimals, or remove a column that repeats"
            " others."
        )
    # The error is a bound, so the bits past it are kept as guard bits: float() is the best guess.
    found = Expr.__new__(sp.Float)
    found._mpf_, found._prec = libmp.mpf_pos(value._mpf_, 53, "n"), libmp.dps_to_prec(digits)
    return found


def _floated(expr: sp.Basic) -> sp.Basic:
    if not expr.has(Inexact):
        return expr
    if isinstance(expr, Expr) and expr.is_number:
        return as_float(expr)
    if expr.is_Add or expr.is_Mul:  # its numbers may cancel, so they are rounded together
        number = expr.func(*(arg for arg in expr.args if arg.is_number))
        return expr.func(_floated(number), *(_floated(a) for a in expr.args if not a.is_number))
    return rebuilt(expr, [_floated(arg) for arg in expr.args])


def floated(answer: Any) -> Any:
    """An answer of any shape, with a Float for each number that float64 had a part in."""
    if isinstance(answer, sp.MatrixBase):
        return answer.applyfunc(_floated) if answer.has(Inexact) else answer
    if isinstance(answer, MappingProxyType):
        return MappingProxyType({key: floated(value) for key, value in answer.items()})
    if type(answer) in (list, tuple):
        return type(answer)(map(floated, answer))
    return _floated(answer) if isinstance(answer, sp.Basic) else answer
