"""The digits and the sign of a number, and of a function at a point.

Digits are right or there are none. Zero is returned only where it is exact or algebra shows it.
"""

from collections.abc import Iterable
from functools import cmp_to_key
from itertools import pairwise
from math import prod
from time import monotonic
from typing import Any

import sympy as sp
from flint import arb
from sympy import Expr
from sympy.core.evalf import evalf_table

from bayes_sym.errors import TooComplex
from bayes_sym.numeric import balls
from bayes_sym.numeric.balls import NotReal
from bayes_sym.numeric.enclosure import HOLDS as HOLDS
from bayes_sym.numeric.enclosure import build
from bayes_sym.numeric.enclosure import holds as holds
from bayes_sym.numeric.precision import Indistinct, Real, as_one_call, check_time, exclusive, mp
from bayes_sym.numeric.sharpening import GUARD, SIGN_BITS, sharp
from bayes_sym.numeric.sharpening import rational as rational

_ANY_SIGN = frozenset((-1, 0, 1))
_STARTED = "bayes_sym started"  # the key of our clock among the options of SymPy's evalf


class Sampled:
    """`expr` as f(x, ..., prec), on numbers of the private context.

    A search must go on past a point where the value cannot be told from zero, so there it gets 0.
    `doubt` bounds the error of the last value if that has fewer bits than were asked, and is 0
    otherwise.
    """

    def __init__(self, expr: Expr, *variables: Expr) -> None:
        self._expr, self._variables, self._node = expr, variables, build(expr, variables)
        self.doubt: Real = mp.zero

    def __call__(self, *args: Any) -> Real:
        check_time()
        *places, prec = args
        self.doubt = mp.zero
        try:
            point = tuple(map(balls.from_real, places))
            value = sharp(self._expr, self._variables, self._node, point, prec)
        except NotReal:
            return mp.nan
        if value.rel_accuracy_bits() < prec and value.is_finite():
            self.doubt = 2 * balls.to_real(value.rad())
            if 0 in value:
                return mp.zero
        return balls.to_real(value)


def function_of(expr: Expr, *variables: Expr) -> Sampled:
    return Sampled(expr, *variables)


@exclusive
def _enclosure(number: Expr, prec: int) -> arb:
    return sharp(number, (), build(number), (), prec)


def ball(number: Expr, prec: int = 53) -> arb:
    """A ball round a number, of `prec` bits if they can be had; nan if it is not real."""
    try:
        return _enclosure(number, prec)
    except NotReal:
        return balls.UNKNOWN


@exclusive
def evaluate(expr: Expr, prec: int = 53) -> Real:
    """A number to `prec` bits; nan if it is not real. Indistinct if it cannot be told from 0."""
    try:
        value = _enclosure(expr, prec)
    except NotReal:
        return mp.nan
    if value.rel_accuracy_bits() >= prec:
        with mp.workprec(prec + GUARD):
            return +balls.to_real(value)
    if value.is_finite() and 0 in value:
        raise Indistinct(balls.to_real(value.abs_upper()), expr)
    raise TooComplex(
        "a number here is too large, too near a pole or too ill-conditioned to give the digits "
        "asked. Ask for fewer, or use milder values."
    )


def rounded(x: Real, room: Real) -> Expr:
    """A number of few digits within a thousandth of `room` of x."""
    scale = sp.S(10) ** (4 - int(mp.floor(mp.log10(room))))
    return (rational(x) * scale + sp.S.Half) // 1 / scale


def _signs_from_form(number: Expr) -> frozenset[int]:
    """For what lies beyond every precision, such as exp(-exp(10^6))."""
    if isinstance(number, sp.exp) and ball(number.args[0], 1).is_finite():
        return frozenset((1,))
    if number.is_Mul:
        found = frozenset((1,))
        for signs in map(signs_of, number.args):
            found = frozenset(prod((s, t)) for s in found for t in signs)
        return found
    if number.is_Add and len(shared := frozenset().union(*map(signs_of, number.args))) == 1:
        return shared
    return _ANY_SIGN


def signs_of(number: Expr) -> frozenset[int]:
    """The signs that a number may have: one if it is known, and none if it is not real."""
    if number.is_Rational:
        return frozenset((int(number.p > 0) - int(number.p < 0),))
    try:
        signs = balls.signs(_enclosure(number, SIGN_BITS))
    except NotReal:
        return frozenset()
    return signs if len(signs) == 1 else signs & _signs_from_form(number)


def sign_of(number: Expr) -> int | None:
    """-1, 0 or 1; None if the number is not real. Indistinct if its sign is not known."""
    signs = signs_of(number)
    if len(signs) > 1:
        raise Indistinct(abs(evaluate(number, SIGN_BITS)), number)
    return next(iter(signs), None)


def _order(a: Expr, b: Expr) -> int:
    return sum(signs_of(a - b))


def ascending(numbers: Iterable[Expr]) -> list[Expr]:
    """Numbers in order. Two that cannot be told apart keep their places."""
    return sorted(numbers, key=cmp_to_key(_order))


def distinct(numbers: Iterable[Expr]) -> list[Expr]:
    """Numbers in order, with only the plainest of those that cannot be told apart."""
    found = ascending(sorted(set(numbers), key=sp.default_sort_key))
    return found[:1] + [b for a, b in pairwise(found) if _order(b, a)]


def _within_evalf(node: Expr, prec: int, options: dict[str, Any]) -> tuple[Any, ...]:
    """A node's part in SymPy's evalf, whose options last as long as the call and so hold its clock.

    SymPy's quick product drops its sign beside an infinity, so that goes the slow way.
    """
    spent = monotonic() - options.setdefault(_STARTED, monotonic())
    node = node.subs(options["subs"]) if "subs" in options else node
    value = mp.nan if node.free_symbols else as_one_call(lambda: evaluate(node, prec), spent)
    if not mp.isfinite(value):
        raise NotImplementedError
    return (value._mpf_, None, prec, None) if value else (None,) * 4


class Evaluated:
    """Gives a SymPy node its `evalf`, through this evaluator."""

    __slots__ = ()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        evalf_table[cls] = _within_evalf

    @exclusive
    def _eval_evalf(self: Any, prec: int) -> Expr | None:
        if self.free_symbols:
            return None
        value = evaluate(self, prec)
        return sp.Float._new(value._mpf_, prec) if mp.isfinite(value) else rational(value)
