"""Whether an integral of numbers is infinite, from how fast its integrand falls or rises.

Each function gives the signs of the infinities that it finds, so none means a finite integral.
"""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from math import lcm

import sympy as sp
from sympy import Expr

from bayes_sym.numeric import landmarks
from bayes_sym.numeric.evaluate import evaluate, function_of, signs_of
from bayes_sym.numeric.precision import Real, exclusive, mp
from bayes_sym.numeric.roots import Axis
from bayes_sym.numeric.scan import zeros_within
from bayes_sym.numeric.special import Cumulative, Indicator
from bayes_sym.numeric.substitution import put

_SLOW = 2**16  # a rise over twice the distance that a power of the log could explain
_FARTHEST = 2**13  # beside an end other than 0, each unit of distance costs a bit
_NEIGHBOURS = (*range(1, 6), *(0.37 * k for k in range(1, 7)))
_NUDGES = tuple(k * 2.0**-30 for k in range(12))  # far out, each moves a wave by many periods
_TINY = 1e-3
_PHASES = range(1, 6)
_FAST = 2**40  # radians along the axis; the nudges then reach every phase


def _is_positive(part: Expr, positive: Sequence[Expr]) -> bool:
    """By its form, wherever it is real and not 0."""
    if part.is_number:
        return signs_of(part) == {1}
    if part.is_Add or part.is_Mul:
        return all(_is_positive(arg, positive) for arg in part.args)
    if part.is_Pow:
        return not part.exp.is_odd or _is_positive(part.base, positive)
    return part in positive or isinstance(part, sp.exp | sp.Abs | Cumulative | Indicator)


def levelled(expr: Expr, positive: Sequence[Expr]) -> Expr:
    """With weight 1 for each tiny term of a positive sum, which changes no verdict.

    A mixture's weight of exp(-500) would otherwise take over only beyond every scale that is seen.
    """

    def level(term: Expr) -> Expr:
        weight, rest = term.as_independent(*expr.free_symbols, as_Add=False)
        return rest if weight.has(sp.exp) and abs(evaluate(weight, 10)) < _TINY else term

    def factor(part: Expr) -> Expr:
        base, power = part.as_base_exp()
        if not (base.is_Add and power.is_number and _is_positive(base, positive)):
            return part
        return sp.Add(*map(level, base.args)) ** power if base.has(sp.exp) else part

    parts = sp.Mul.make_args(expr)
    found = [part if part.is_number else factor(part) for part in parts]
    return expr if tuple(found) == parts else sp.Mul(*found)


def _flickers(expr: Expr, x: Expr) -> bool:
    """May it differ wildly between neighbouring points, as sin(x) and (-1)^x do?"""
    steps = [f for f in expr.atoms(sp.floor, sp.ceiling) if f.has(x)]
    signs = [p for p in expr.atoms(sp.Pow) if p.exp.has(x) and p.base.is_Number and p.base < 0]
    return bool(steps or signs or landmarks.waves(expr, x))


def _in_each_phase(expr: Expr, x: Expr, axis: Axis, far: int) -> list[Expr]:
    """The formula, and its forms at other phases of each wave that creeps, as sin(log(x)) does."""

    def creeps(angle: Expr) -> bool:
        with mp.workprec(80):
            a, b, c = (function_of(angle, x)(axis.point(mp.mpf(far << k))[0], 64) for k in range(3))
            return bool(2.0**-40 < abs(b - a) < min(_FAST, 1.1 * abs(c - b)))

    slow = [w for w in expr.atoms(sp.sin, sp.cos) if w.free_symbols == {x} and creeps(w.args[0])]
    turned = (put(expr, {w: w.func(w.args[0] + k) for w in slow}) for k in _PHASES if slow)
    return [expr, *turned]


def _turns_late(expr: Expr, size: Callable[[int], Real], far: int) -> bool:
    """x^0.001 log(x) grows until log(1/x) is 1,000, and only then falls.

    Its log is c + k log(u) - s u, whose bend over u, 2u and 4u doubles with u unless s is 0.
    """
    orders = (p.exp.as_coeff_Add()[0] for p in expr.atoms(sp.Pow) if p.base.free_symbols)
    fineness = lcm(*(order.q for order in orders if order.is_Rational))
    if 16 * fineness < abs(far):
        return False
    far *= max(1, min(fineness, _FARTHEST // abs(far)))
    sizes = [size(far << k) for k in range(4)]
    if not all(0 < s < mp.inf for s in sizes):
        return not sizes[-1]
    near, farther = (mp.log(sizes[k] * sizes[k + 2] / sizes[k + 1] ** 2) for k in (0, 1))
    return bool(farther < 1.5 * near < -(2.0**-40))


@lru_cache(maxsize=256)
@exclusive
def at_end(expr: Expr, x: Expr, low: Expr, high: Expr, upper: bool) -> frozenset[int]:
    """On the Axis a convergent end decays faster than 1/|u|.

    The decay is read off far beyond every scale in the formula, where one term is left.
    """
    expr = levelled(expr, [x] * bool(low.is_Number and low >= 0))
    axis, flickers = Axis(low, high), _flickers(expr, x)
    far = (128 + 4 * landmarks.scale_bits(expr, low, high)) * (1 if upper else -1)
    shifts = _NEIGHBOURS if flickers and (high if upper else low).is_infinite else ()
    forms = [function_of(form, x) for form in _in_each_phase(expr, x, axis, far)]

    @cache
    def values(u: int) -> list[Real]:
        points = [axis.point(mp.mpf(u) + nudge) for nudge in (_NUDGES if flickers else (0,))]
        points += [(mp.fadd(points[0][0], k, exact=True), points[0][1]) for k in shifts]
        found = (f(place, 64) * jacobian for f in forms for place, jacobian in points)
        return [value for value in found if not mp.isnan(value)]

    def size(u: int) -> Real:
        return max(map(abs, values(u)), default=mp.zero)

    with mp.workprec(80):
        if mp.isinf(last := size(2 * far)):
            far //= 8  # a normal tail below the fraction bar counts as 0 that far out
            last = size(2 * far)
        ratio = last / near if last and (near := size(far)) else mp.inf if last else mp.zero
        # A slow power of x squares its ratio over twice the distance; a power of log x repeats it.
        if ratio < 0.49 or (ratio < 1 - mp.ldexp(1, -50) and size(4 * far) / last <= ratio**1.5):
            return frozenset()
        if ratio < _SLOW and _turns_late(expr, size, far):
            return frozenset()
        large = (v for v in values(2 * far) if abs(v) >= min(last, 1) / 2**64)
        return frozenset(int(mp.sign(v)) for v in large)


@lru_cache(maxsize=256)
@exclusive
def inside(expr: Expr, x: Expr, low: Expr, high: Expr) -> frozenset[int]:
    """At the poles between the ends, where a divisor vanishes."""
    f, signs = function_of(expr, x), set()
    with mp.workprec(400):
        for divisor in landmarks.switches(expr, x, poles_only=True):
            # A wave may touch 0 at a turn without changing sign, as 1 - cos(x) does.
            turning = [divisor.diff(x)] if landmarks.waves(divisor, x) else []
            slopes = [slope for slope in turning if not slope.has(sp.Derivative, sp.Subs)]
            for zero in (z for g in (divisor, *slopes) for z in zeros_within(g, x, low, high)):
                place = evaluate(zero, mp.prec)
                for step in (mp.ldexp(side * (abs(place) or 1), -120) for side in (-1, 1)):
                    near, nearer = (f(place + d, 64) * abs(d) for d in (step, step / 2**120))
                    if nearer and abs(nearer) >= abs(near) * (1 - 1e-12):
                        signs.add(int(mp.sign(nearer)))
    return frozenset(signs)
