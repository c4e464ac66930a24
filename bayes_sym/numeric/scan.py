"""The points at which to look at a function, so that no turn of it falls between two of them."""

from collections.abc import Iterable
from functools import cache
from itertools import pairwise

import sympy as sp
from sympy import Expr

from bayes_sym.errors import TooComplex
from bayes_sym.numeric import build, landmarks
from bayes_sym.numeric.evaluate import function_of, rational, signs_of
from bayes_sym.numeric.precision import Real, mp
from bayes_sym.numeric.roots import Axis, bracketed
from bayes_sym.numeric.substitution import absolute, put

MAX_PERIODS = 1000
_PER_PERIOD = 12


def distances(reach: int) -> list[Real]:
    """Points ever more widely spaced, out past every scale in the formula."""
    found, u = [], 0
    while u < reach:
        found.append(mp.mpf(u))
        u = u + 1 if u < 4 else round(1.5 * u)
    return found


def grid(reach: int) -> list[Real]:
    """The same on both sides."""
    return [side * u for u in distances(reach) for side in (-1, 1)]


def middle(steps: int) -> list[Real]:
    """Evenly spaced points where an axis is least stretched, with this many to a unit."""
    return [mp.mpf(k) / steps for k in range(-5 * steps, 5 * steps + 1)]


def _envelope(expr: Expr, x: Expr) -> Expr:
    """`expr` less its factors with a wave in them, which are taken to be bounded."""
    if not landmarks.waves(expr, x):
        return absolute(expr)
    if expr.is_Add or expr.is_Mul:
        return expr.func(*(_envelope(arg, x) for arg in expr.args))
    if isinstance(expr, sp.Piecewise):
        return sp.Add(*(_envelope(value, x) for value, _ in expr.args))
    parts = sp.Add.make_args(expr.args[0]) if isinstance(expr, sp.exp) else ()
    return build.exp(sp.Add(*(part for part in parts if not landmarks.waves(part, x))))


def _lit(expr: Expr, x: Expr, axis: Axis, us: list[Real], bits: int, top: Real) -> list[Real]:
    """The stretch of `us` where `expr` is within this many bits of its value at `top`."""
    f = function_of(expr, x)

    @cache
    def size(u: Real) -> Real:
        place, step = axis.point(u)
        value = f(place, 30) * step
        return mp.log(value, 2) if mp.isfinite(value) else mp.ninf

    faint = (max(map(size, us)) if top is None else size(top)) - bits
    inside = [k for k, u in enumerate(us) if size(u) >= faint]
    ends = ((inside[0], max(inside[0] - 1, 0)), (inside[-1], min(inside[-1] + 1, len(us) - 1)))
    first, last = (bracketed(lambda u: size(u) - faint, us[j], us[k], 1e-15) for j, k in ends)
    return [first, *(u for u in us if first < u < last), last]


def through_waves(
    expr: Expr, x: Expr, axis: Axis, points: Iterable[Real], bits: int, top: Real = None
) -> list[Real]:
    """A dozen points to each period of each wave, until the rest of `expr` is `bits` bits down.

    That is measured from the place `top`, or else from where the rest is highest.
    """
    angles = [function_of(wave.args[0], x) for wave in landmarks.waves(expr, x)]
    if not angles:
        return []

    def phases(u: Real) -> list[Real]:
        return [angle(axis.point(u)[0], mp.prec) for angle in angles]

    us = sorted({*points, *middle(4), *[top] * (top is not None)})
    if not (axis.low.is_finite and axis.high.is_finite):
        us = _lit(_envelope(expr, x), x, axis, us, bits, top)
    pending, found = list(pairwise((u, phases(u)) for u in us)), list[Real]()
    while pending:
        (a, before), (b, after) = ends = pending.pop()
        periods = max(abs(p - q) for p, q in zip(before, after, strict=True)) / (2 * mp.pi)
        if periods > MAX_PERIODS or len(found) > 2 * _PER_PERIOD * MAX_PERIODS:
            raise TooComplex(
                f"the density of {x.name} oscillates or jumps more than {MAX_PERIODS:,} times. "
                "Narrow its range, or use a prior with lighter tails."
            )
        if periods * _PER_PERIOD > 1:
            found.append(u := (a + b) / 2)
            pending += [(ends[0], inner := (u, phases(u))), (inner, ends[1])]
    return us + found


def sign_changes(
    expr: Expr, x: Expr, axis: Axis, points: Iterable[Real] = (), marks: Iterable[Real] = ()
) -> list[Expr]:
    """Where `expr` changes sign on an axis, or between these points of it and the marks."""
    if expr.xreplace({x: sp.Dummy(real=True)}).is_nonnegative:
        return []
    f = function_of(expr, x)

    def g(u: Real) -> Real:
        return f(axis.point(u)[0], 20)

    points = points or grid(24 + 2 * landmarks.scale_bits(expr)) + middle(16)
    us = sorted({*points, *marks})
    signs = [(u, value) for u in us if (value := g(u))]
    return [
        rational(axis.point(bracketed(g, a, b, mp.ldexp(1, 12 - mp.prec)))[0])
        for (a, before), (b, after) in pairwise(signs)
        if before * after < 0
    ]


def zeros_within(
    expr: Expr, x: Expr, low: Expr, high: Expr, points: Iterable[Real] = ()
) -> list[Expr]:
    """The zeros strictly between two ends: exact where they can be solved for, or are short."""

    def snapped(zero: Expr) -> Expr:
        short = zero.limit_denominator(10**6)
        return short if abs(short - zero) < 1e-20 and put(expr, {x: short}) == 0 else zero

    found = landmarks.zeros(expr, x) or map(snapped, sign_changes(expr, x, Axis(low, high), points))
    return [zero for zero in found if signs_of(zero - low) == signs_of(high - zero) == {1}]
