"""Make an answer safe in SymPy's hands.

Its evalf gives up on heavy cancellation without a word, and its printers fail on a long number.
"""

from functools import lru_cache
from itertools import islice
from math import inf
from typing import Any

import sympy as sp
from sympy import Expr
from sympy.logic.boolalg import Boolean

from bayes_sym.numeric.balls import size
from bayes_sym.numeric.enclosure import is_multiple
from bayes_sym.numeric.evaluate import Evaluated, ball, evaluate, signs_of
from bayes_sym.numeric.held import Held
from bayes_sym.numeric.long_numbers import abridged, is_unprintable
from bayes_sym.numeric.nodes import Opaque
from bayes_sym.numeric.precision import Indistinct, mp
from bayes_sym.numeric.substitution import rebuilt

_SAFE_LOSS = 150  # bits; evalf recovers about twice as many
_MAX_NODES = 1500
_MAX_EXPONENT_BITS = 1000  # SymPy works with as many more bits, and nothing can stop it
_TRIAL_DIGITS, _TOLERANCE = 18, 1e-18


def _lost(total: Expr) -> float:
    """How many bits a sum cancels."""
    parts = [ball(part, 10) for part in total.args]
    if all(part >= 0 for part in parts) or all(part <= 0 for part in parts):
        return 0
    if not (whole := ball(total, 10)).is_finite():
        return 0
    return inf if 0 in whole else max(map(size, parts)) - size(whole)


def _is_long(expr: Expr) -> bool:
    """SymPy's evalf and sign tests take time that grows far faster than a formula's length."""
    return next(islice(sp.preorder_traversal(expr), _MAX_NODES, None), None) is not None


@lru_cache(maxsize=1024)
def _is_ill_conditioned(function: Expr) -> bool:
    """SymPy gives a function's argument, or a power's base, only a few spare bits."""
    try:
        ours, theirs = evaluate(function, 70), function.evalf(_TRIAL_DIGITS)
    except Indistinct:
        return True
    return bool(
        mp.isfinite(ours)
        and not (
            theirs.is_Float and abs(mp.make_mpf(theirs._mpf_) - ours) <= abs(ours) * _TOLERANCE
        )
    )


def _evaluable(expr: Expr, lost: float = 0) -> Expr:
    """`lost` is what the sums round this part cancel."""
    if isinstance(expr, Evaluated | Boolean) or expr.is_Atom:
        return expr
    if isinstance(expr, sp.Piecewise) and not expr.free_symbols:  # on a tie that is not decided
        return Held(expr)
    is_number = isinstance(expr, Expr) and expr.is_number
    if is_number and expr.has(Opaque):
        # To try it now would take a quadrature, and several variables spare no guard bits.
        if expr.is_Add or expr.is_Function or is_multiple(expr):
            return Held(expr)
    elif is_number:
        if _is_long(expr):
            return Held(expr)
        if expr.is_Add and (lost := lost + _lost(expr)) > _SAFE_LOSS:
            return sp.S.Zero if signs_of(expr) == {0} else Held(expr)
        if isinstance(expr, sp.exp) and size(ball(expr.args[0], 1)) > _MAX_EXPONENT_BITS:
            return Held(expr)
        is_call = expr.is_Function and not isinstance(expr, sp.exp)
        if (is_call or expr.is_Pow and not expr.exp.is_Rational) and _is_ill_conditioned(expr):
            return Held(expr)
    return rebuilt(expr, [_evaluable(arg, lost) for arg in expr.args])


def _printable(expr: sp.Basic) -> sp.Basic:
    if is_unprintable(expr):
        return Held(expr)
    if isinstance(expr, Held) and expr.args[0].is_Rational:
        return expr
    return rebuilt(expr, [*map(_printable, expr.args)])


def dependable(answer: Any) -> Any:
    """An answer, with each part that SymPy would get wrong held for our own code."""
    if isinstance(answer, sp.MatrixBase):
        return answer.applyfunc(lambda entry: _printable(_evaluable(entry)))
    if not isinstance(answer, sp.Basic):
        return answer
    answer = _evaluable(answer)
    return abridged(answer) if answer.is_Rational else _printable(answer)
