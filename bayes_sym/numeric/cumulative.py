"""Distribution functions and quantiles on balls.

The normal's are Arb's. The others are worked out at the midpoints, and their radius comes from a
bound on how much the function magnifies a relative error, in its arguments or in its own steps.
"""

from collections.abc import Callable, Sequence
from functools import partial

from flint import arb, ctx

from bayes_sym.numeric import balls, tails
from bayes_sym.numeric.balls import INF, MINUS_INF, ONE, UNKNOWN, ZERO, NotReal, size
from bayes_sym.numeric.precision import Real, check_bits, mp

_MARGIN = 8  # bits beyond each bound
_SPARE = 12  # bits that the routines work with beyond those of their arguments


def _estimated(compute: Callable[..., Real], values: Sequence[arb], lost: int) -> arb:
    bits = min(ctx.prec + lost, *(value.rel_accuracy_bits() for value in values))
    if bits - lost < 2 * _MARGIN:
        return UNKNOWN
    check_bits(bits)
    with mp.workprec(bits + _SPARE):
        found = compute(*(+balls.to_real(value) for value in values))
    return balls.estimate(found, bits - lost - _MARGIN)


def _large(*values: arb) -> int:
    """The bits of the largest value."""
    return max(0, *map(size, values))


def _logs(*values: arb) -> int:
    """The bits of the sum of the logarithms' sizes."""
    return sum(abs(size(value)) for value in values).bit_length()


def _roughly(log_bound: arb, is_near_tail: bool, is_far_tail: bool) -> arb:
    """A probability from Chernoff's bound on the smaller tail, which needs few bits."""
    if not (log_bound < 0 and (is_near_tail or is_far_tail)):
        return ZERO.union(ONE)
    tail = balls.around_zero(log_bound.upper().exp())
    return tail if is_near_tail else 1 - tail


def _are_positive(*values: arb) -> bool:
    """False if that is in doubt."""
    if any(value <= 0 or value == INF for value in values):
        raise NotReal
    return all(value > 0 for value in values)


def normal_cdf(x: arb) -> arb:
    if balls.is_infinite(x):
        return ONE if x > 0 else ZERO
    return balls.erfc(-x / arb(2).sqrt()) / 2


def beta_cdf(x: arb, y: arb, a: arb, b: arb) -> arb:
    """I_x(a, b), where y = 1 - x."""
    # A shape of 0 arises at the edge of a discrete family's support.
    if (a == 0) != (b == 0) and not (x < 0 or y < 0):
        return ONE if a == 0 else ZERO
    if x <= 0 or y <= 0:
        return ZERO if x <= 0 else ONE
    if not (x > 0 and y > 0):
        return ZERO.union(ONE)
    if (a == INF) != (b == INF):
        return ONE if b == INF else ZERO
    if not _are_positive(a, b):
        return UNKNOWN
    found = _estimated(tails.beta_cdf, (x, y, a, b), _large(a, b) + _logs(x, y, a, b))
    if found.is_finite():
        return found
    log_bound = a * (x * (a + b) / a).log() + b * (y * (a + b) / b).log()
    return _roughly(log_bound, x * b < y * a, x * b > y * a)


def gamma_tail(x: arb, a: arb, upper: bool) -> arb:
    """P(a, x), or with `upper`, Q(a, x)."""
    if (x == INF and a < INF) or (a == 0 and x >= 0):
        return arb(int(not upper))
    if x <= 0 or (a == INF and x < INF):
        return arb(int(upper))
    if not _are_positive(x, a):
        return UNKNOWN
    found = _estimated(partial(tails.gamma_tail, upper=upper), (x, a), _large(x, a) + _logs(x, a))
    if found.is_finite():
        return found
    sides = (x > a, x < a) if upper else (x < a, x > a)
    return _roughly(a * (x / a).log() + a - x, *sides)


def student_cdf(x: arb, df: arb) -> arb:
    if balls.is_infinite(x) or df == INF:
        return normal_cdf(x)
    if not _are_positive(df):
        return UNKNOWN
    if 0 in x:
        return arb(0.5, x.abs_upper())  # the density is below 1
    tail = beta_cdf(df / (df + x * x), x * x / (df + x * x), df / 2, arb(0.5)) / 2
    return tail if x < 0 else 1 - tail


def _quantile(
    compute: Callable[..., Real], ends: tuple[arb, arb], shares: Sequence[arb], *shapes: arb
) -> arb:
    """`shares` start with the mass below and the mass above."""
    p, q = shares[:2]
    if p == 0 or q == 0:
        return ends[q == 0]
    if not _are_positive(p, q, *shapes):
        return UNKNOWN
    # With a small shape a the quantile is p^(1/a), and a large one costs the search its bits.
    lost = _logs(p, q) + _large(*shapes) + _large(*(1 / shape for shape in shapes))
    return _estimated(compute, (*shares, *shapes), lost)


def beta_quantile(p: arb, q: arb, a: arb, b: arb) -> arb:
    return _quantile(tails.beta_quantile, (ZERO, ONE), (p, q), a, b)


def gamma_quantile(p: arb, q: arb, a: arb) -> arb:
    return _quantile(tails.gamma_quantile, (ZERO, INF), (p, q), a)


def student_quantile(p: arb, q: arb, offset: arb, df: arb) -> arb:
    """`offset` is p - 1/2."""
    if offset.is_zero():
        return ZERO
    return _quantile(tails.student_quantile, (MINUS_INF, INF), (p, q, offset), df)


def normal_quantile(p: arb, q: arb, offset: arb) -> arb:
    """`offset` is p - 1/2."""
    if p == 0 or q == 0:
        return INF if q == 0 else MINUS_INF
    if not _are_positive(p, q):
        return UNKNOWN
    if abs(offset) < 0.25:
        return arb(2).sqrt() * (2 * offset).erfinv()
    return arb(2).sqrt() * ((2 * q).erfcinv() if offset > 0 else -(2 * p).erfcinv())
