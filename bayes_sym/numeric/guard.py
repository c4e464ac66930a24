"""Make an answer safe in SymPy's hands.

Its evalf gives up on heavy cancellation without a word, and its printers fail on a long number.
"""

from functools import lru_cache
from itertools import groupby, islice
from math import inf
from typing import Any

import sympy as sp
from sympy import Expr
from sympy.logic.boolalg import Boolean

from bayes_sym.errors import TooComplex
from bayes_sym.numeric.balls import size
from bayes_sym.numeric.evaluate import Evaluated, ball, evaluate, signs_of
from bayes_sym.numeric.held import Held
from bayes_sym.numeric.long_numbers import abridged, is_unprintable
from bayes_sym.numeric.nodes import Opaque
from bayes_sym.numeric.precision import check_time, mp
from bayes_sym.numeric.sharpening import is_multiple
from bayes_sym.numeric.substitution import compare, conditional, joined, put, rebuilt

_SAFE_LOSS = 150  # bits; evalf recovers about twice as many
_MAX_NODES = 1500
_LONGEST_RUN = 3
_MAX_EXPONENT_BITS = 1000  # SymPy works with as many more bits, and nothing can stop it
_TRIAL_DIGITS = (2, 18)  # with few, SymPy takes the log of a number near 1 for 0


def _lost(total: Expr) -> float:
    """How many bits a sum cancels."""
    parts = [ball(part, 10) for part in total.args]
    if any(part.is_finite() and 0 in part for part in parts):  # alone it would have no digit
        return inf
    if all(part >= 0 for part in parts) or all(part <= 0 for part in parts):
        return 0
    if not (whole := ball(total, 10)).is_finite():
        return 0
    return inf if 0 in whole else max(map(size, parts)) - size(whole)


def _is_long(expr: Expr) -> bool:
    """SymPy's evalf and sign tests take time that grows far faster than a formula's length."""
    return next(islice(sp.preorder_traversal(expr), _MAX_NODES, None), None) is not None


def _may_magnify(expr: Expr) -> bool:
    """SymPy allows for what an exponential or a whole power loses, and a root loses nothing."""
    if expr.is_Pow:
        return not (expr.exp.is_Integer or (expr.exp.is_Rational and abs(expr.exp) < 2))
    return bool(expr.is_Function and not isinstance(expr, sp.exp))


@lru_cache(maxsize=1024)
def _is_ill_conditioned(function: Expr) -> bool:
    """SymPy gives a function's argument, or a power's base, only a few spare bits."""
    try:
        ours = evaluate(function, 4 * max(_TRIAL_DIGITS))
    except TooComplex:  # then only our own evalf can be trusted to raise
        check_time()
        return True

    def is_right(digits: int) -> bool:
        theirs = function.evalf(digits)
        miss = abs(mp.make_mpf(theirs._mpf_) - ours) if theirs.is_Float else mp.inf
        return bool(miss * 10**digits <= abs(ours))

    return bool(mp.isfinite(ours)) and not all(map(is_right, _TRIAL_DIGITS))


def _evaluable(expr: Expr, lost: float = 0) -> Expr:
    """`lost` is what the sums round this part cancel."""
    if expr.is_Atom or isinstance(expr, Evaluated | Boolean):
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
        if _may_magnify(expr) and _is_ill_conditioned(expr):
            return Held(expr)
    return rebuilt(expr, [_evaluable(arg, lost) for arg in expr.args])


def _printable(expr: sp.Basic) -> sp.Basic:
    if is_unprintable(expr):
        return Held(expr)
    if not expr.args or (isinstance(expr, Held) and expr.args[0].is_Rational):
        return expr
    return rebuilt(expr, [*map(_printable, expr.args)])


def _with_runs_joined(cases: Expr) -> Expr:
    """SymPy's subs joins neighbouring cases of one value itself, in exponential time."""
    branches = []
    for value, run in groupby(cases.args, lambda pair: pair.args[0]):
        whens = [pair.args[1] for pair in run]
        is_long = len(whens) > _LONGEST_RUN
        branches += [(value, when) for when in ([joined(sp.Or, whens)] if is_long else whens)]
    return conditional(branches) if len(branches) < len(cases.args) else cases


def fit_for_subs(answer: Any) -> Any:
    """With 1/a > 0 as a > 0: SymPy's subs raises at a = 0, even in a case that is not reached."""
    if not (isinstance(answer, sp.Basic) and answer.has(sp.Piecewise)):
        return answer
    answer, plain = _with_runs_joined(answer) if answer.is_Piecewise else answer, {}
    for test in answer.atoms(sp.Lt, sp.Le, sp.Gt, sp.Ge):
        factors = (f.as_base_exp() for f in sp.Mul.make_args(test.lhs) if test.rhs == 0)
        turned = {b**e: b**-e for b, e in factors if e.is_Integer and e < 0}
        if turned:
            lhs = sp.Mul(*(turned.get(f, f) for f in sp.Mul.make_args(test.lhs)))
            plain[test] = compare(test.rel_op, lhs, test.rhs)
    return put(answer, plain) if plain else answer


@lru_cache(maxsize=256)
def _finished(expr: sp.Basic) -> sp.Basic:
    expr = _evaluable(expr)
    return abridged(expr) if expr.is_Rational else _printable(expr)


def dependable(answer: Any) -> Any:
    """An answer, with each part that SymPy would get wrong held for our own code."""
    if isinstance(answer, sp.MatrixBase):
        return answer.applyfunc(lambda entry: _printable(_evaluable(entry)))
    return _finished(answer) if isinstance(answer, sp.Basic) else answer
