"""Root search in coordinates that stretch the ends of a range out to infinity."""

from collections.abc import Callable
from dataclasses import dataclass

import sympy as sp
from sympy import Expr

from bayes_sym.errors import TooComplex
from bayes_sym.numeric.evaluate import evaluate
from bayes_sym.numeric.precision import Real, mp

_CLOSEST_BITS = 2**21  # no point lies nearer than 2^-this to a non-zero end
_FARTHEST = 2**60


def _beside(end: Expr, offset: Real) -> Real:
    """end + offset, with all the bits that it takes to get the offset back."""
    if end == 0:
        return offset
    extra = max(0, mp.mag(evaluate(end, 10)) - mp.mag(offset))
    if extra > _CLOSEST_BITS:
        raise TooComplex(
            f"the density is too singular at {end}. Shift the variable to put it at 0."
        )
    return mp.fadd(evaluate(end, mp.prec + extra), offset, exact=True)


@dataclass(frozen=True)
class Axis:
    """The range (low, high) as the whole line: a logit, a log or an inverse sinh.

    A power-law end becomes an exponential tail, which Gauss rules integrate well.
    """

    low: Expr
    high: Expr

    def point(self, u: Real) -> tuple[Real, Real]:
        """x and dx/du."""
        if self.low is -sp.oo and self.high is sp.oo:
            return mp.sinh(u), mp.cosh(u)
        if self.high is sp.oo:
            step = mp.exp(u)
            return _beside(self.low, step), step
        if self.low is -sp.oo:
            step = mp.exp(-u)
            return _beside(self.high, -step), step
        odds = mp.exp(-abs(u))
        step = evaluate(self.high - self.low, mp.prec) * odds / (1 + odds)
        x = _beside(self.low, step) if u < 0 else _beside(self.high, -step)
        return x, step / (1 + odds)

    def coordinate(self, x: Real) -> Real:
        """The u of a point; infinite at or past an end."""
        if self.low is -sp.oo and self.high is sp.oo:
            return mp.asinh(x)
        bits = mp.prec + x._mpf_[3]
        above = mp.one if self.low is -sp.oo else x - evaluate(self.low, bits)
        below = mp.one if self.high is sp.oo else evaluate(self.high, bits) - x
        if above <= 0 or below <= 0:
            return mp.ninf if above <= 0 else mp.inf
        return mp.log(above / below)


def bracketed(f: Callable[[Real], Real], a: Real, b: Real, tolerance: Real) -> Real:
    """The sign change of f between a and b, by Chandrupatla's method.

    Inverse quadratic interpolation where that is safe, and bisection elsewhere.
    """
    fa, fb = f(a), f(b)
    if not fa or not fb or (fa > 0) == (fb > 0):
        return a if abs(fa) <= abs(fb) else b
    t = mp.mpf(0.5)
    for _ in range(4 * mp.prec + 200):
        x = a + t * (b - a)
        fx = f(x)
        if mp.isnan(fx):
            break
        if (fx > 0) == (fa > 0):
            c, fc = a, fa
        else:
            c, fc, b, fb = b, fb, a, fa
        a, fa = x, fx
        tolerance = max(tolerance, 4 * mp.eps * abs(a))  # no finer than the numbers are
        if not fa or abs(b - a) <= 2 * tolerance:
            return a if abs(fa) <= abs(fb) else b
        t = mp.mpf(0.5)
        if mp.isfinite(fa + fb + fc):
            xi, phi = (a - b) / (c - b), (fa - fb) / (fc - fb)
            if phi**2 < xi and (1 - phi) ** 2 < 1 - xi:
                t = fa / (fb - fa) * fc / (fb - fc)
                t += (c - a) / (b - a) * fa / (fc - fa) * fb / (fc - fb)
        margin = tolerance / abs(b - a)
        t = min(max(t, margin), 1 - margin)
    raise TooComplex("a root search did not settle. Check that the density is continuous there.")


def rising_root(f: Callable[[Real], Real], start: Real, step: Real, tolerance: Real) -> Real:
    """The root of an increasing function on the whole line, searched outward from `start`."""
    known: dict[Real, Real] = {}

    def once(u: Real) -> Real:
        if u not in known:
            known[u] = f(u)
        return known[u]

    direction = -1 if once(start) > 0 else 1
    while direction * once(start + direction * step) < 0:
        start, step = start + direction * step, 2 * step
        if step > _FARTHEST:
            raise TooComplex("a root lies too far out to be written down. Ask for a milder tail.")
    return bracketed(once, start, start + direction * step, tolerance)


def summit(f: Callable[[Real], Real], a: Real, b: Real, c: Real, drop: float) -> tuple[Real, Real]:
    """(place, width) of the maximum that a < b < c bracket, by golden section.

    It stops when f at both ends of the bracket is within the fraction `drop` of the top.
    """
    fa, fb, fc = f(a), f(b), f(c)
    for _ in range(2 * mp.prec):
        if min(fa, fc) >= fb * (1 - mp.mpf(drop)):
            break
        if c - b > b - a:
            a, c, fa, fc = c, a, fc, fa
        x = b + (a - b) * 0.382
        fx = f(x)
        if fx > fb:
            c, fc, b, fb = b, fb, x, fx
        else:
            a, fa = x, fx
        if a > c:
            a, c, fa, fc = c, a, fc, fa
    return b, c - a
