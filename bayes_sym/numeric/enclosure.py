"""An expression as a tree of closures, each of which gives a ball that holds its value.

A closure takes the values of the variables, and works at Arb's current precision.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial, reduce
from math import prod
from operator import itemgetter
from typing import Any

import sympy as sp
from flint import arb, ctx
from sympy import Expr
from sympy.core.logic import fuzzy_and, fuzzy_not, fuzzy_or
from sympy.core.relational import Relational

from bayes_sym.errors import TooComplex
from bayes_sym.numeric import balls
from bayes_sym.numeric.balls import INF, ONE, UNKNOWN, ZERO, NotReal
from bayes_sym.numeric.precision import Indistinct, check_bits, mp
from bayes_sym.numeric.sharpening import (
    GUARD,
    LOST,
    SIGN_BITS,
    Algebra,
    Node,
    Point,
    Variables,
    allowance,
    exact_values,
    is_searched,
    is_special,
    sharp,
    vanishes,
)

HOLDS = {"==": (0,), "!=": (-1, 1), "<": (-1,), "<=": (-1, 0), ">": (1,), ">=": (0, 1)}
_LEAST_SEARCH_BITS = 16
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


def _remembered(expr: Expr, node: Node) -> Node:
    """A constant, which is worked out again only for more bits."""
    best, serves = UNKNOWN, 0

    def constant(point: Point) -> arb:
        nonlocal best, serves
        if serves < ctx.prec:
            found = node(())
            good, tried = found.rel_accuracy_bits(), ctx.prec
            if good < LOST and _tries_again(expr):
                tried += allowance(expr, False)
            elif good < 0 and hasattr(expr, "digits_at"):  # the search has doubled its bits
                tried *= 2
            best, serves = found, max(tried, good)
        return best

    return constant


def _tries_again(expr: Expr) -> bool:
    """May it lose everything, as 1 - x does near 1? Then it alone pays for the extra bits."""
    return bool((expr.is_Add or isinstance(expr, sp.log)) and not is_searched(expr))


def _retried(expr: Expr, variables: Variables, node: Node) -> Node:
    def retried(point: Point) -> arb:
        value = node(point)
        if value.rel_accuracy_bits() >= LOST:
            return value
        value = sharp(expr, variables, node, point, ctx.prec, 2 * ctx.prec)
        if expr.is_Add and not point and value.rel_accuracy_bits() < LOST:
            parts = sp.Mul.make_args(Algebra.factored(expr))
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
    if is_searched(expr):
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
                return balls.estimate(
                    expr.digits_at(exact_values(variables, point), bits), bits + 2
                )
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
    is_mixed = is_searched(expr)
    parts = [(_apart if is_mixed and not is_searched(a) else build)(a, variables) for a in args]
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
    if not is_special(kind):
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
