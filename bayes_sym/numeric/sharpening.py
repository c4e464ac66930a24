"""How much precision a ball is given.

`sharp` raises the precision until the ball is as narrow as was asked. A ball that holds zero stays
one, unless algebra shows the value to be zero.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, TypeAlias

import sympy as sp
from flint import arb, ctx
from mpmath import libmp
from sympy import Expr

from bayes_sym.numeric import balls
from bayes_sym.numeric.balls import ZERO
from bayes_sym.numeric.precision import check_time, mp

Point: TypeAlias = tuple[arb, ...]
Node: TypeAlias = Callable[[Point], arb]
Variables: TypeAlias = tuple[Expr, ...]
ZeroTest: TypeAlias = Callable[[Expr, Mapping[Expr, Expr]], bool]

GUARD = 32  # bits of working precision beyond those asked
SIGN_BITS = 12
_SEARCH_GUARD = 2  # a search is slow, so it gets only these, and only as a part of a formula

# How many more bits than were asked a value may be given, by its slowest kind of part.
_ELEMENTARY_BITS = 2**17
_SPECIAL_BITS = 2**13
_ITERATED_BITS = 3000  # continued fractions and roots, which run in Python
_INTEGRAL_BITS = 60

_ALGEBRA_BITS = 300  # a number that cancels this much is more likely zero than small
_SHORT_POINT = 2000  # bits, of a point that algebra can be asked about
_TAME_BITS = 10  # SymPy finds the sign of log(1 + exp(-x)) with x bits of precision
LOST = 8  # a ball with fewer good bits cannot say how many more it needs


class Algebra:
    """What no precision can do. It is built on this layer, and so is handed down to it."""

    vanishes: ZeroTest
    factored: Callable[[Expr], Expr]


def take_algebra(vanishes: ZeroTest, factored: Callable[[Expr], Expr]) -> None:
    """`vanishes(expr, values)` is true only of a zero, and `factored` respells a sum."""
    Algebra.vanishes, Algebra.factored = vanishes, factored


def rational(x: Any) -> Expr:
    """The exact value of an mpf."""
    if not mp.isfinite(x):
        return sp.nan if mp.isnan(x) else sp.oo * int(mp.sign(x))
    return sp.Rational(*libmp.to_rational(x._mpf_))


def exact_values(variables: Variables, point: Point) -> dict[Expr, Expr]:
    return {v: rational(balls.to_real(x)) for v, x in zip(variables, point, strict=True)}


def _reach(point: Point) -> int:
    """How many bits the variables themselves span: 1 - x needs that many for x near 1."""
    return sum(abs(balls.size(x)) + x.bits() for x in point)


@lru_cache(maxsize=20_000)
def is_searched(expr: sp.Basic) -> bool:
    """Does it hold an integral, a sum or a root, so that each retry is a whole search?"""
    return hasattr(expr, "digits_at") or any(map(is_searched, expr.args))


def is_multiple(expr: Expr) -> bool:
    """Does it hold an integral in several variables?"""
    integrals = expr.atoms(sp.Integral)
    return any(len(q.limits) > 1 or q.function.has(sp.Integral) for q in integrals)


def longest_number(expr: sp.Basic) -> int:
    """The bits of the longest fraction in `expr`: a result may be as small as one of those."""
    numbers = expr.atoms(sp.Rational)
    return max((max(n.p.bit_length(), n.q.bit_length()) for n in numbers), default=0)


def is_special(kind: type) -> bool:
    return kind in balls.SPECIAL or hasattr(kind, "compute") or issubclass(kind, sp.hyper)


@lru_cache(maxsize=1024)
def allowance(expr: Expr, at_points: bool) -> int:
    kinds = {type(function) for function in expr.atoms(sp.Function)}
    if any(getattr(kind, "is_iterated", False) for kind in kinds):
        bits = _ITERATED_BITS
    elif at_points or any(map(is_special, kinds)):
        bits = _SPECIAL_BITS
    else:
        bits = _ELEMENTARY_BITS
    return bits + 4 * longest_number(expr)


def vanishes(expr: Expr, variables: Variables = (), point: Point = ()) -> bool:
    """Does algebra show that `expr` is zero at this point?"""
    is_wild = any(balls.size(x) > _TAME_BITS for x in point) and expr.has(sp.exp)
    return (
        not is_wild
        and _reach(point) < _SHORT_POINT
        and Algebra.vanishes(expr, exact_values(variables, point))
    )


def sharp(
    expr: Expr, variables: Variables, node: Node, point: Point, wanted: int, bits: int = 0
) -> arb:
    """The value of the node of `expr` to `wanted` bits, or else the best ball that is allowed.

    The first try has `bits` of working precision, if that is given.
    """
    before, is_asked, searched = ctx.prec, False, is_searched(expr)
    bits = bits or wanted + GUARD + _SEARCH_GUARD * (searched and not hasattr(expr, "digits_at"))
    try:
        while True:
            ctx.prec = bits
            value = node(point)
            good = value.rel_accuracy_bits()
            if good >= wanted:
                return value
            check_time()
            if searched and good < SIGN_BITS and value.is_finite():
                value, good = balls.around_zero(2 * value), 0  # its radius is only an estimate
            if searched and is_multiple(expr):  # it would not reach twice the digits
                most = wanted + GUARD
            elif searched:
                most = 2 * wanted + GUARD + _INTEGRAL_BITS + min(longest_number(expr), _SHORT_POINT)
            else:
                most = wanted + allowance(expr, bool(point)) + _reach(point)
            is_last = bits >= most and (good < LOST or bits >= most + wanted)
            # At points, heavy cancellation is common and a true zero is rare.
            is_due = is_last or not point and (searched or bits > wanted + _ALGEBRA_BITS)
            if is_due and not is_asked and value.is_finite() and 0 in value:
                is_asked = True
                if vanishes(expr, variables, point):
                    return ZERO
            if is_last:
                return value
            if good >= LOST:
                bits += wanted - good + (_SEARCH_GUARD if searched else LOST)
            else:
                bits = min(bits * (2 if searched else 4), most)
    finally:
        ctx.prec = before
