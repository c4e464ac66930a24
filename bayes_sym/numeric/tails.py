"""The incomplete beta and gamma ratios and their inverses, at any shape and any precision.

mpmath's own raise from shapes of a few thousand, and Arb's take seconds or give no digits there. A
continued fraction or series serves where it converges quickly. That leaves the bulk of a large
shape, which is smooth and is integrated. Every argument is positive and finite.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import count, islice

from bayes_sym.numeric.gauss import gauss_rule
from bayes_sym.numeric.precision import Real, mp
from bayes_sym.numeric.roots import rising_root

_LARGE = 2000  # from this shape on, a few standard deviations stay far from the ends


class _Fixed:
    """Fixed-point numbers in Python's integers, which are ten times quicker than mpmath's."""

    def __init__(self, *numbers: Real) -> None:
        self.bits = mp.prec + 30 + max(abs(mp.mag(x)) for x in numbers)
        self.one = 1 << self.bits

    def __call__(self, x: Real) -> int:
        return int(mp.ldexp(x, self.bits))

    def fraction(self, first: int, terms: Iterator[tuple[int, int]], limit: int | None) -> Real:
        """1/(first + a1/(b1 + a2/(b2 + ...))) by Lentz's method; None after `limit` terms."""
        bits, eps = self.bits, 1 << (self.bits - mp.prec - 4)
        value = c = first or 1
        d, settled = 0, 0  # d is kept as its reciprocal
        for a, b in islice(terms, limit):
            d, c = (b + (a << bits) // d if d else b) or 1, b + (a << bits) // c or 1
            value = value * c // d
            settled = settled + 1 if abs(c - d) << bits < eps * abs(d) else 0
            if settled == 2:
                return 1 / mp.ldexp(value, -bits)
        return None


def _outward(log_ratio: Callable[[Real], Real], step: Real) -> Real:
    """The integral of exp(log_ratio(t)) from 0 in the direction of `step`, until it has died."""
    nodes, weights, _ = gauss_rule(8 * (mp.prec // 36 + 1), mp.prec)
    total = mp.zero
    for k in count():
        values = (mp.exp(log_ratio(step * (k + (1 + node) / 2))) for node in nodes)
        part = mp.fdot(weights, values) * abs(step) / 2
        total += part
        if part < mp.ldexp(total, -mp.prec):
            break
    return total


def _complement(part: Callable[[], Real]) -> Real:
    """1 - part(), with the bits that the subtraction loses."""
    extra = 10
    while True:
        with mp.extraprec(extra):
            rest = 1 - part()
        if rest > 0 and -mp.mag(rest) < extra:
            return rest
        extra = 2 * extra + 20


@lru_cache(maxsize=64)
def _beta(a: Real, b: Real, words: int) -> Real:
    with mp.workprec(64 * words + 64):
        return mp.beta(a, b)


def _beta_below(x: Real, y: Real, a: Real, b: Real) -> Real:
    fixed = _Fixed(a, b)
    z, p, q, one = fixed(x), fixed(a), fixed(b), fixed.one

    def terms() -> Iterator[tuple[int, int]]:
        for m in count(0, one):
            yield -(p + m) * (p + q + m) * z // ((p + 2 * m) * (p + 2 * m + one)), one
            yield (m + one) * (q - m - one) * z // ((p + 2 * m + one) * (p + 2 * m + 2 * one)), one

    front = mp.exp(a * mp.log(x) + b * mp.log(y)) / _beta(a, b, mp.prec // 64)
    fraction = fixed.fraction(one, terms(), 12 * mp.prec if min(a, b) > _LARGE else None)
    if fraction is not None:
        return front * fraction / a
    spread = mp.sqrt(1 / a + 1 / b)  # of the log odds
    return front * _outward(lambda t: a * t - (a + b) * mp.log(y + x * mp.exp(t)), -3 * spread)


def beta_cdf(x: Real, y: Real, a: Real, b: Real) -> Real:
    """I_x(a, b), where y = 1 - x is given to full precision too."""
    if x * (b + 1) < y * (a + 1):
        return _beta_below(x, y, a, b)
    return _complement(lambda: _beta_below(y, x, b, a))


def _gamma_near_tail(x: Real, a: Real, upper: bool) -> Real:
    """P(a, x) for an x left of the mean, or with `upper`, Q(a, x) for one right of it."""
    front = mp.exp(a * mp.log(x) - x - mp.loggamma(a))
    limit, fixed = 12 * mp.prec if a > _LARGE else None, _Fixed(a)
    z, p, one = fixed(x), fixed(a), fixed.one
    if not upper:
        terms = (
            (-(p + k // 2 * one) * z // one if k % 2 else k // 2 * z, p + k * one) for k in count(1)
        )
        fraction = fixed.fraction(p, terms, limit)
    else:
        terms = ((k * (p - k * one), z + (2 * k + 1) * one - p) for k in count(1))
        fraction = fixed.fraction(z + one - p, terms, limit)
    if fraction is None:
        fraction = _outward(lambda t: a * t - x * mp.expm1(t), (3 if upper else -3) / mp.sqrt(a))
    return front * fraction


def gamma_tail(x: Real, a: Real, upper: bool) -> Real:
    """P(a, x), or with `upper`, Q(a, x)."""
    if mp.mag(a) + (abs(mp.mag(x)) + 1).bit_length() < -mp.prec:  # the first term in a is exact
        return a * mp.e1(x) if upper else mp.one
    # The lower fraction's first denominator vanishes at a + 1, so it stops short of that.
    if (x >= a + 0.5) == upper:
        return _gamma_near_tail(x, a, upper)
    return _complement(lambda: _gamma_near_tail(x, a, not upper))


def _inverse(tail: Callable[[Real, bool], Real], p: Real, q: Real, start: Real, step: Real) -> Real:
    """The coordinate with mass p below and q above, solved in the smaller tail's logarithm."""
    upper = q < p
    goal = mp.log(min(p, q))
    tolerance = mp.ldexp(min(step, 1), 12 - mp.prec)
    with mp.extraprec(30):
        sign = -1 if upper else 1
        return rising_root(lambda u: sign * (mp.log(tail(u, upper)) - goal), start, step, tolerance)


def beta_quantile(p: Real, q: Real, a: Real, b: Real) -> Real:
    """The x with I_x(a, b) = p = 1 - q."""

    def tail(u: Real, upper: bool) -> Real:
        x, y = 1 / (1 + mp.exp(-u)), 1 / (1 + mp.exp(u))
        return beta_cdf(y, x, b, a) if upper else beta_cdf(x, y, a, b)

    return 1 / (1 + mp.exp(-_inverse(tail, p, q, mp.log(a / b), 2 * mp.sqrt(1 / a + 1 / b))))


def gamma_quantile(p: Real, q: Real, a: Real) -> Real:
    """The x with P(a, x) = p = 1 - q."""

    def tail(u: Real, upper: bool) -> Real:
        return gamma_tail(mp.exp(u), a, upper)

    return mp.exp(_inverse(tail, p, q, mp.log(a), min(2 / mp.sqrt(a), 2)))


def student_quantile(p: Real, q: Real, offset: Real, df: Real) -> Real:
    """The quantile of Student's t with mass p below and q above, where offset = p - 1/2."""

    def tail(u: Real, upper: bool) -> Real:
        square = mp.exp(-2 * u)
        return beta_cdf(df / (df + square), square / (df + square), df / 2, mp.mpf(0.5)) / 2

    with mp.extraprec(max(0, -mp.mag(offset))):
        small = 0.5 - abs(offset) if abs(offset) < 0.25 else min(p, q)
        return mp.sign(offset) * mp.exp(-_inverse(tail, small, 1 - small, mp.zero, mp.one))
