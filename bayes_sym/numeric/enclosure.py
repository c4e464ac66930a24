"""An expression as a tree of closures, each of which gives a ball that holds its value.

A closure takes the values of the variables, and works at Arb's current precision. `sharp` raises
that until the ball is as narrow as was asked. A ball that holds zero stays one, unless algebra
shows the value to be zero.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial, reduce
from math import prod
from operator import itemgetter
from typing import Any, TypeAlias

import sympy as sp
from flint import arb, ctx
from mpmath import libmp
from sympy import Expr
from sympy.core.logic import fuzzy_and, fuzzy_not, fuzzy_or
from sympy.core.relational import Relational

from bayes_sym.errors import TooComplex
from bayes_sym.numeric import balls
from bayes_sym.numeric.balls import INF, ONE, UNKNOWN, ZERO, NotReal
from bayes_sym.numeric.precision import Indistinct, check_bits, check_time, mp

Point: TypeAlias = tuple[arb, ...]
Node: TypeAlias = Callable[[Point], arb]
Variables: TypeAlias = tuple[Expr, ...]
ZeroTest: TypeAlias = Callable[[Expr, Mapping[Expr, Expr]], bool]

HOLDS = {"==": (0,), "!=": (-1, 1), "<": (-1,), "<=": (-1, 0), ">": (1,), ">=": (0, 1)}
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
_LEAST_SEARCH_BITS = 16
_LOST = 8  # a ball with fewer good bits cannot say how many more it needs
_OVERFLOW_BITS = 5000  # at a point, exp of an argument this long is 0 or infinity

_CONSTANTS: dict[Expr, Callable[[], arb]] = {
    sp.pi: arb.pi,
    sp.E: arb.const_e,
    sp.EulerGamma: arb.const_euler,
    sp.Catalan: arb.const_catalan,
    sp.GoldenRatio: lambda: (1 + arb(5).sqrt()) / 2,
    sp.oo: lambda: INF,
    sp.zoo: lambda: INF,
    -sp.oo: lambda: balls.MINUS_INF,
}


class _Algebra:
    """What no precision can do. It is built on this layer, and so is handed down to it."""

    vanishes: ZeroTest
    factored: Callable[[Expr], Expr]


def take_algebra(vanishes: ZeroTest, factored: Callable[[Expr], Expr]) -> None:
    """`vanishes(expr, values)` is true only of a zero, and `factored` respells a sum."""
    _Algebra.vanishes, _Algebra.factored = vanishes, factored


def rational(x: Any) -> Expr:
    """The exact value of an mpf."""
    if not mp.isfinite(x):
        return sp.nan if mp.isnan(x) else sp.oo * int(mp.sign(x))
    return sp.Rational(*libmp.to_rational(x._mpf_))


def _exactly(variables: Variables, point: Point) -> dict[Expr, Expr]:
    return {v: rational(balls.to_real(x)) for v, x in zip(variables, point, strict=True)}


def _reach(point: Point) -> int:
    """How many bits the variables themselves span: 1 - x needs that many for x near 1."""
    return sum(abs(balls.size(x)) + x.bits() for x in point)


@lru_cache(maxsize=20_000)
def _is_searched(expr: sp.Basic) -> bool:
    """Does it hold an integral, a sum or a root, so that each retry is a whole search?"""
    return hasattr(expr, "digits_at") or any(map(_is_searched, expr.args))


def is_multiple(expr: Expr) -> bool:
    """Does it hold an integral in several variables?"""
    integrals = expr.atoms(sp.Integral)
    return any(len(q.limits) > 1 or q.function.has(sp.Integral) for q in integrals)


def longest_number(expr: sp.Basic) -> int:
    """The bits of the longest fraction in `expr`: a result may be as small as one of those."""
    numbers = expr.atoms(sp.Rational)
    return max((max(n.p.bit_length(), n.q.bit_length()) for n in numbers), default=0)


def _is_special(kind: type) -> bool:
    return kind in balls.SPECIAL or hasattr(kind, "compute") or issubclass(kind, sp.hyper)


@lru_cache(maxsize=1024)
def _allowance(expr: Expr, at_points: bool) -> int:
    kinds = {type(function) for function in expr.atoms(sp.Function)}
    if any(getattr(kind, "is_iterated", False) for kind in kinds):
        bits = _ITERATED_BITS
    elif at_points or any(map(_is_special, kinds)):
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
        and _Algebra.vanishes(expr, _exactly(variables, point))
    )


def sharp(
    expr: Expr, variables: Variables, node: Node, point: Point, wanted: int, bits: int = 0
) -> arb:
    """The value of the node of `expr` to `wanted` bits, or else the best ball that is allowed.

    The first try has `bits` of working precision, if that is given.
    """
    before, is_asked, is_searched = ctx.prec, False, _is_searched(expr)
    bits = bits or wanted + GUARD + _SEARCH_GUARD * (is_searched and not hasattr(expr, "digits_at"))
    try:
        while True:
            ctx.prec = bits
            value = node(point)
            good = value.rel_accuracy_bits()
            if good >= wanted:
                return value
            check_time()
            if is_searched and good < SIGN_BITS and value.is_finite():
                value, good = balls.around_zero(2 * value), 0  # its radius is only an estimate
            if is_searched and is_multiple(expr):  # it would not reach twice the digits
                most = wanted + GUARD
            elif is_searched:
                most = 2 * wanted + GUARD + _INTEGRAL_BITS + min(longest_number(expr), _SHORT_POINT)
            else:
                most = wanted + _allowance(expr, bool(point)) + _reach(point)
            is_last = bits >= most and (good < _LOST or bits >= most + wanted)
            # At points, heavy cancellation is common and a true zero is rare.
            is_due = is_last or not point and (is_searched or bits > wanted + _ALGEBRA_BITS)
            if is_due and not is_asked and value.is_finite() and 0 in value:
                is_asked = True
                if vanishes(expr, variables, point):
                    return ZERO
            if is_last:
                return value
            if good >= _LOST:
                bits += wanted - good + (_SEARCH_GUARD if is_searched else _LOST)
            else:
                bits = min(bits * (2 if is_searched else 4), most)
    finally:
        ctx.prec = before


def _remembered(expr: Expr, node: Node) -> Node:
    """A constant, which is worked out again only for more bits."""
    best, serves = UNKNOWN, 0

    def constant(point: Point) -> arb:
        nonlocal best, serves
        if serves < ctx.prec:
            found = node(())
            good, tried = found.rel_accuracy_bits(), ctx.prec
            if good < _LOST and _tries_again(expr):
                tried += _allowance(expr, False)
            elif good < 0 and hasattr(expr, "digits_at"):  # the search has doubled its bits
                tried *= 2
            best, serves = found, max(tried, good)
        return best

    return constant


def _tries_again(expr: Expr) -> bool:
    """May it lose everything, as 1 - x does near 1? Then it alone pays for the extra bits."""
    return bool((expr.is_Add or isinstance(expr, sp.log)) and not _is_searched(expr))


def _retried(expr: Expr, variables: Variables, node: Node) -> Node:
    def retried(point: Point) -> arb:
        value = node(point)
        if value.rel_accuracy_bits() >= _LOST:
            return value
        value = sharp(expr, variables, node, point, ctx.prec, 2 * ctx.prec)
        if expr.is_Add and not point and value.rel_accuracy_bits() < _LOST:
            parts = sp.Mul.make_args(_Algebra.factored(expr))
            if sum(not part.is_Rational for part in parts) > 1:
                return _product([build(part, ()) for part in parts])(())
        return value

    return retried


def _apart(expr: Expr, variables: Variables) -> Node:
    """A part that finds its own precision, so that a slower neighbour is not asked for more."""
    node = build(expr, variables)
    return lambda point: sharp(expr, variables, node, point, ctx.prec)


def _hoisted(expr: Expr) -> Node:
    """A constant inside a function, which is asked for slightly more bits again and again."""
    node, best, serves = build(expr, ()), UNKNOWN, 0
    if _is_searched(expr):
        return lambda point: node(())

    def constant(point: Point) -> arb:
        nonlocal best, serves
        if serves < ctx.prec:
            wanted = ctx.prec | 31
            best, serves = sharp(expr, (), node, (), wanted), wanted
        return best

    return constant


def _sum(parts: Sequence[Node]) -> Node:
    def node(point: Point) -> arb:
        values = [part(point) for part in parts]
        total = sum(values, ZERO)
        return total if total.is_finite() else balls.infinite_sum(values)

    return node


def _product(parts: Sequence[Node]) -> Node:
    def node(point: Point) -> arb:
        values = [part(point) for part in parts]
        total: arb = prod(values, start=ONE)
        return total if total.is_finite() else balls.infinite_product(values)

    return node


def _overflowed(x: arb) -> arb:
    if balls.size(x) < _OVERFLOW_BITS or 0 in x:
        return x
    return INF if x > 0 else balls.MINUS_INF


def _call(function: Callable[..., arb], parts: Sequence[Node]) -> Node:
    def node(point: Point) -> arb:
        values = [part(point) for part in parts]
        found = function(*values)
        if point and found.rel_accuracy_bits() < 0:
            limits = [*map(_overflowed, values)]
            if any(map(balls.is_infinite, limits)):
                with suppress(NotReal):
                    return function(*limits)
        return found

    return node


def _signs(expr: Expr, variables: Variables) -> Callable[[Point], frozenset[int]]:
    node = build(expr, variables)

    def signs(point: Point) -> frozenset[int]:
        try:
            return balls.signs(sharp(expr, variables, node, point, SIGN_BITS))
        except NotReal:
            return frozenset()

    return signs


def _hull(values: Sequence[arb]) -> arb:
    """A ball round each of the values that an undecided condition leaves possible."""
    if not values:
        raise NotReal
    return reduce(arb.union, values)


def _step(gap: Expr, variables: Variables, heights: Mapping[int, int]) -> Node:
    signs = _signs(gap, variables)
    return lambda point: _hull([*map(arb, {heights[sign] for sign in signs(point)})])


def _whole_part(expr: Expr, variables: Variables) -> Node:
    argument, is_floor = build(expr.args[0], variables), isinstance(expr, sp.floor)

    def node(point: Point) -> arb:
        x = argument(point)
        if not x.is_finite():
            return x
        if x.is_exact() or (whole := x.unique_fmpz()) is None:
            return x.floor() if is_floor else x.ceil()
        n = int(whole)
        heights = {-1: n - is_floor, 0: n, 1: n + (not is_floor)}
        return _step(expr.args[0] - n, variables, heights)(point)

    return node


def _test(condition: sp.Basic, variables: Variables) -> Callable[[Point], bool | None]:
    """Whether a condition holds at a point; None if that is not known."""
    if isinstance(condition, Relational):
        signs, allowed = _signs(condition.lhs - condition.rhs, variables), HOLDS[condition.rel_op]
        return lambda point: holds(signs(point), allowed)
    if not condition.args:
        return lambda point: bool(condition)
    if not isinstance(condition, sp.And | sp.Or | sp.Not):
        return _test(condition.to_nnf(simplify=False), variables)
    tests = [_test(part, variables) for part in condition.args]
    joined = {sp.And: fuzzy_and, sp.Or: fuzzy_or}.get(type(condition))
    if joined is None:
        return lambda point: fuzzy_not(tests[0](point))
    return lambda point: joined(test(point) for test in tests)


def holds(signs: frozenset[int], allowed: Sequence[int]) -> bool | None:
    """Is a number with one of these signs allowed? One that is not real, with none, is not."""
    return False if signs.isdisjoint(allowed) else signs.issubset(allowed) or None


def _piecewise(expr: sp.Piecewise, variables: Variables) -> Node:
    branches = [(_test(when, variables), build(value, variables)) for value, when in expr.args]

    def node(point: Point) -> arb:
        possible = []
        for test, value in branches:
            truth = test(point)
            if truth is not False:
                try:
                    possible.append(value(point))
                except NotReal:
                    if truth and not possible:
                        raise
                    return UNKNOWN
            if truth:
                return _hull(possible)
        return UNKNOWN if possible else _hull(possible)

    return node


def _searched(expr: Any, variables: Variables) -> Node:
    """An integral, a sum or a root. Its radius is estimated by the search, not proved."""

    def node(point: Point) -> arb:
        check_bits(bits := max(ctx.prec - GUARD, _LEAST_SEARCH_BITS))
        try:
            with mp.workprec(bits + 10):
                return balls.estimate(expr.digits_at(_exactly(variables, point), bits), bits + 2)
        except Indistinct as doubt:
            if doubt.number is not None:  # it is about some part, and bounds nothing here
                raise
            if vanishes(expr, variables, point):
                return ZERO
            return balls.around_zero(balls.from_real(doubt.bound))

    return node


def _without_cancelling(total: Expr, variables: Variables) -> Node | None:
    """c - c F through F's complement, and c e^t - c through expm1, which keep a tail's digits."""
    number, parts = total.as_coeff_add()
    for part in parts if number else ():
        coefficient, function = part.as_coeff_Mul()
        others = [other for other in parts if other is not part]
        if coefficient == -number and hasattr(function, "complement"):
            return build(sp.Add(number * function.complement(), *others), variables)
        if coefficient == -number and isinstance(function, sp.exp) and not others:
            rest = _call(balls.expm1, [build(function.args[0], variables)])
            return _product([build(coefficient, variables), rest])
    return None


def _log_of_chance(chance: Node, complement: Node) -> Node:
    def node(point: Point) -> arb:
        value = chance(point)
        return balls.log1p(-complement(point)) if value > 0.5 else balls.ELEMENTARY[sp.log](value)

    return node


def _compound(expr: Expr, variables: Variables) -> Node:
    if isinstance(expr, sp.Piecewise):
        return _piecewise(expr, variables)
    if hasattr(expr, "digits_at"):
        return _searched(expr, variables)
    if hasattr(expr, "spelled_out"):
        return build(expr.spelled_out(), variables)
    if isinstance(expr, sp.floor | sp.ceiling):
        return _whole_part(expr, variables)
    if isinstance(expr, sp.sign):
        return _step(expr.args[0], variables, {-1: -1, 0: 0, 1: 1})
    if hasattr(expr, "jumps_at_zero"):
        return _step(expr.args[0], variables, {-1: 0, 0: int(not expr.args[1]), 1: 1})
    if expr.is_Add and (safer := _without_cancelling(expr, variables)):
        return safer
    if isinstance(expr, sp.log) and expr.args[0].as_coeff_Add()[0] == 1:
        return _call(balls.log1p, [build(expr.args[0] - 1, variables)])
    if isinstance(expr, sp.log) and hasattr(expr.args[0], "complement"):
        return _log_of_chance(
            *(build(f, variables) for f in (expr.args[0], expr.args[0].complement()))
        )
    is_hyper = isinstance(expr, sp.hyper)
    args = (*expr.ap, *expr.bq, expr.argument) if is_hyper else getattr(expr, "operands", expr.args)
    is_mixed = _is_searched(expr)
    parts = [(_apart if is_mixed and not _is_searched(a) else build)(a, variables) for a in args]
    if expr.is_Add:
        return _sum(parts)
    if expr.is_Mul:
        return _product(parts)
    if expr.is_Pow or hasattr(expr, "is_held_power"):
        if expr.args[1].is_Integer:
            base, n = parts[0], int(expr.args[1])
            return lambda point: balls.whole_power(base(point), n)
        return _call(balls.power, parts)
    kind = type(expr)
    if kind in balls.ELEMENTARY:
        return _call(balls.ELEMENTARY[kind], parts)
    if not _is_special(kind):
        raise TooComplex(f"{expr} has no numerical value. Give a value to each constant in it.")
    function = balls.hypergeometric(expr) if is_hyper else balls.SPECIAL.get(kind) or expr.compute
    is_iterated = getattr(kind, "is_iterated", False)
    return _call(function if is_iterated else partial(balls.rehearsed, function), parts)


def _not_real(point: Point) -> arb:
    raise NotReal


@lru_cache(maxsize=20_000)
def build(expr: Expr, variables: Variables = ()) -> Node:
    """The closure that encloses `expr` at a point, given in the order of `variables`."""
    if expr in variables:
        return itemgetter(variables.index(expr))
    if expr is sp.nan or expr is sp.I:
        return _not_real
    if expr.is_Float or (expr.is_Rational and expr.q.bit_count() == 1):
        exact = (
            balls.from_real(mp.make_mpf(expr._mpf_))
            if expr.is_Float
            else arb((expr.p, 1 - expr.q.bit_length()))
        )
        return lambda point: exact
    if variables and expr.free_symbols.isdisjoint(variables):
        return _hoisted(expr)
    if expr.is_Rational:
        top, bottom = arb(expr.p), arb(expr.q)
        return lambda point: top / bottom
    if expr in _CONSTANTS:
        return lambda point: _CONSTANTS[expr]()
    node = _compound(expr, variables)
    if _tries_again(expr):
        node = _retried(expr, variables, node)
    return node if variables else _remembered(expr, node)
