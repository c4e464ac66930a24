"""Arithmetic and SymPy's functions on Arb balls, at Arb's current precision.

A ball is a midpoint and a radius that holds the true value. Arb answers nan both outside a domain
and where it merely needs more bits, and makes no use of an infinity. Here the first raises
NotReal, the second is a ball that is not finite, and an exact infinity behaves as a limit.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf
from time import monotonic

import sympy as sp
from flint import acb, arb, ctx
from mpmath import libmp

from bayes_sym.numeric.precision import Real, check_time, mp

ZERO, ONE, INF, UNKNOWN = arb(0), arb(1), arb.pos_inf(), arb.nan()
MINUS_INF = arb.neg_inf()
_QUICK_BITS = 1024  # up to here one call of Arb is over in a moment
_FAR_TAIL = 1000
_GROWTH = 8  # how much longer a special function may take for twice the bits


class NotReal(Exception):
    """The value is certainly not a real number."""


def from_real(x: Real) -> arb:
    """An mpf, exactly."""
    sign, mantissa, exponent, _ = x._mpf_
    if mantissa:
        return arb((-int(mantissa) if sign else int(mantissa), int(exponent)))
    if mp.isnan(x):
        raise NotReal
    return INF if x > 0 else MINUS_INF if x < 0 else ZERO


def to_real(x: arb) -> Real:
    """The midpoint, exactly."""
    if not x.is_finite():
        return mp.inf if x == INF else mp.ninf if x == MINUS_INF else mp.nan
    mantissa, exponent = x.mid().man_exp()
    whole = libmp.MPZ(abs(int(mantissa)))
    return mp.make_mpf((int(mantissa < 0), whole, int(exponent), whole.bit_length()))


def estimate(x: Real, bits: int) -> arb:
    """The ball of an mpf that is good to this many bits."""
    middle = from_real(x)
    return arb(middle, abs(middle) * arb((1, -bits))) if middle.is_finite() else middle


def around_zero(bound: arb) -> arb:
    return arb(0, bound.abs_upper())


def is_infinite(x: arb) -> bool:
    return x.is_exact() and not x.is_finite() and not x.is_nan()


def is_unknown(x: arb) -> bool:
    return not x.is_finite() and not is_infinite(x)


def size(x: arb) -> int:
    """About the binary logarithm of the midpoint; 0 for zero or an infinity."""
    if not x.is_finite():
        return 0
    mantissa, exponent = x.mid().man_exp()
    return int(exponent) + mantissa.bit_length()


def signs(x: arb) -> frozenset[int]:
    """The signs of the numbers in a ball."""
    ruled_out = {-1: x >= 0, 0: x > 0 or x < 0, 1: x <= 0}
    return frozenset(sign for sign, is_out in ruled_out.items() if not is_out)


def infinite_sum(values: Sequence[arb]) -> arb:
    """A sum that Arb found not to be finite."""
    ends = [value for value in values if not value.is_finite()]
    if any(map(is_unknown, ends)):
        return UNKNOWN
    if any(end != ends[0] for end in ends):
        raise NotReal
    return ends[0]


def infinite_product(values: Sequence[arb]) -> arb:
    """A product that Arb found not to be finite."""
    if any(map(is_unknown, values)):
        return UNKNOWN
    if any(value.is_zero() for value in values):
        raise NotReal
    if any(0 in value for value in values):
        return UNKNOWN
    return MINUS_INF if sum(value < 0 for value in values) % 2 else INF


def whole_power(base: arb, n: int) -> arb:
    found = base**n
    if found.is_finite():
        return found
    if is_infinite(base):
        return ZERO if n < 0 else base if n % 2 else INF
    if base.is_zero():
        return INF
    return around_zero(base.abs_upper() ** n) if n > 0 and base.is_finite() else UNKNOWN


def power(base: arb, exponent: arb) -> arb:
    if is_unknown(base) or is_unknown(exponent):
        return UNKNOWN
    if exponent.is_zero() or base == 1:
        return ONE
    if base.is_zero() or is_infinite(base) or is_infinite(exponent):
        if 0 in exponent or 1 in abs(base) and base.is_finite():
            return UNKNOWN
        return INF if (is_infinite(base) or abs(base) > 1) == (exponent > 0) else ZERO
    if base < 0 and not exponent.contains_integer():
        raise NotReal
    return base**exponent


def rehearsed(function: Callable[..., arb], *values: arb) -> arb:
    """Nothing can interrupt Arb, so a call that may be long is first timed with fewer bits."""
    bits = ctx.prec
    for halvings in range((bits // _QUICK_BITS).bit_length(), 0, -1):
        start = monotonic()
        with ctx.workprec(bits >> halvings):
            function(*(+value for value in values))
        check_time(_GROWTH * (monotonic() - start))
    return function(*values)


@dataclass(frozen=True)
class Function:
    """A function whose last argument is the point. It is real from `low` to `high`.

    `ends` gives its limits there, and `has_pole` says where else it is infinite.
    """

    compute: Callable[..., arb]
    ends: tuple[Callable[[], arb] | None, Callable[[], arb] | None] = (None, None)
    low: float = -inf
    high: float = inf
    has_pole: Callable[[arb], bool] = lambda x: False

    def __call__(self, *values: arb) -> arb:
        found = self.compute(*values) if all(map(arb.is_finite, values)) else UNKNOWN
        if found.is_finite() or any(map(is_unknown, values)):
            return found
        x = values[-1]
        for end, limit in zip((self.low, self.high), self.ends, strict=True):
            if x == end and limit:
                return limit()
        if x < self.low or x > self.high or not all(v.is_finite() for v in values):
            raise NotReal
        return INF if self.has_pole(x) else found if is_infinite(found) else UNKNOWN


def _is_pole_of_gamma(x: arb) -> bool:
    return x.is_integer() and x <= 0


def _real(z: acb) -> arb:
    if not z.is_finite():
        return UNKNOWN
    if 0 not in z.imag:
        raise NotReal
    return z.real


def _polygamma(order: arb, x: arb) -> arb:
    if is_infinite(x):
        return ZERO if order > 0 else INF
    if _is_pole_of_gamma(x):
        return INF
    return x.digamma() if order.is_zero() else _real(acb(x).polygamma(acb(order)))


def _erfc(x: arb) -> arb:
    """Arb bounds the slope with only 30 bits, which far out swamps the value itself."""
    return x.lower().erfc().union(x.upper().erfc()) if x > _FAR_TAIL else x.erfc()


def _zeta(s: arb, a: arb = ONE) -> arb:
    if s == 1:
        return INF
    if is_infinite(a):
        return ZERO if s > 1 else UNKNOWN
    return s.zeta(a) if a > 0 else _real(acb(s).zeta(acb(a)))


def _harmonic(n: arb, s: arb = ONE) -> arb:
    if is_infinite(n):
        return _zeta(s) if s > 1 else INF if s <= 1 else UNKNOWN
    if n.is_zero():
        return ZERO
    return (n + 1).digamma() + arb.const_euler() if s == 1 else _zeta(s) - _zeta(s, n + 1)


def _beta(a: arb, b: arb) -> arb:
    if a > 0 and b > 0:
        return ZERO if INF in (a, b) else (a.lgamma() + b.lgamma() - (a + b).lgamma()).exp()
    if (_is_pole_of_gamma(a) or _is_pole_of_gamma(b)) and not _is_pole_of_gamma(a + b):
        return INF
    if a.is_zero() or b.is_zero():
        return INF
    return a.gamma() * b.gamma() * (a + b).rgamma()


def _binomial(n: arb, k: arb) -> arb:
    if not _is_pole_of_gamma(n + 1):
        return (n + 1).gamma() * (k + 1).rgamma() * (n - k + 1).rgamma()
    if not k.is_integer():
        return UNKNOWN if k.contains_integer() else INF
    return ZERO if k < 0 else k.cos_pi() * _binomial(k - n - 1, k)


def _extreme(sign: int) -> Callable[..., arb]:
    def extreme(best: arb, *others: arb) -> arb:
        for other in others:
            low, high = (best, other) if sign > 0 else (other, best)
            if low <= high:
                best = other
            elif not low >= high:
                best = best.max(other) if sign > 0 else best.min(other)
        return best

    return extreme


def _absolute(x: arb) -> arb:
    return INF if is_infinite(x) else abs(x)


def _zero() -> arb:
    return ZERO


def _up() -> arb:
    return INF


def _down() -> arb:
    return MINUS_INF


def _quarter_turn(sign: int) -> Callable[[], arb]:
    return lambda: sign * arb.pi() / 2


_TO_ONE = (lambda: -ONE, lambda: ONE)
_TO_QUARTER_TURN = (_quarter_turn(-1), _quarter_turn(1))

ELEMENTARY: dict[type, Callable[..., arb]] = {
    sp.exp: Function(arb.exp, (_zero, _up)),
    sp.log: Function(arb.log, (_down, _up), low=0),
    sp.Abs: _absolute,
    sp.Max: _extreme(1),
    sp.Min: _extreme(-1),
    sp.re: lambda x: x,
    sp.sin: Function(arb.sin),
    sp.cos: Function(arb.cos),
    sp.tan: Function(arb.tan),
    sp.cot: Function(arb.cot, has_pole=arb.is_zero),
    sp.sec: Function(arb.sec),
    sp.csc: Function(arb.csc, has_pole=arb.is_zero),
    sp.sinc: Function(arb.sinc, (_zero, _zero)),
    sp.asin: Function(arb.asin, low=-1, high=1),
    sp.acos: Function(arb.acos, low=-1, high=1),
    sp.atan: Function(arb.atan, _TO_QUARTER_TURN),
    sp.acot: Function(lambda x: arb.pi() / 2 if x == 0 else (1 / x).atan(), (_zero, _zero)),
    sp.atan2: Function(arb.atan2),
    sp.sinh: Function(arb.sinh, (_down, _up)),
    sp.cosh: Function(arb.cosh, (_up, _up)),
    sp.tanh: Function(arb.tanh, _TO_ONE),
    sp.coth: Function(arb.coth, _TO_ONE, has_pole=arb.is_zero),
    sp.sech: Function(arb.sech, (_zero, _zero)),
    sp.csch: Function(arb.csch, (_zero, _zero), has_pole=arb.is_zero),
    sp.asinh: Function(arb.asinh, (_down, _up)),
    sp.acosh: Function(arb.acosh, (None, _up), low=1),
    sp.atanh: Function(arb.atanh, (_down, _up), low=-1, high=1),
}

expm1 = Function(arb.expm1, (lambda: -ONE, _up))
log1p = Function(arb.log1p, (_down, _up), low=-1)
gamma = Function(arb.gamma, (None, _up), has_pole=_is_pole_of_gamma)
erfc = Function(_erfc, (lambda: arb(2), _zero))
tricomi = Function(lambda a, b, z: z.hypgeom_u(a, b), low=0)

SPECIAL: dict[type, Callable[..., arb]] = {
    sp.gamma: gamma,
    sp.factorial: lambda n: gamma(n if is_infinite(n) else n + 1),
    sp.loggamma: Function(arb.lgamma, (_up, _up), low=0),
    sp.binomial: _binomial,
    sp.beta: _beta,
    sp.polygamma: _polygamma,
    sp.harmonic: _harmonic,
    sp.zeta: _zeta,
    sp.erf: Function(arb.erf, _TO_ONE),
    sp.erfc: erfc,
    sp.erfi: Function(arb.erfi, (_down, _up)),
    sp.erfinv: Function(arb.erfinv, (_down, _up), low=-1, high=1),
    sp.erfcinv: Function(arb.erfcinv, (_up, _down), low=0, high=2),
    sp.Ei: Function(lambda x: MINUS_INF if x == 0 else x.ei(), (_zero, _up)),
    sp.Si: Function(arb.si, _TO_QUARTER_TURN),
    sp.Ci: Function(arb.ci, (_down, _zero), low=0),
    sp.li: Function(arb.li, (_zero, _up), low=0),
    sp.expint: Function(lambda s, x: x.expint(s), (_up, _zero), low=0),
    sp.uppergamma: Function(lambda s, x: x.gamma_upper(s), (_up, _zero), low=0),
    sp.lowergamma: Function(lambda s, x: s.gamma() - x.gamma_upper(s), low=0),
    sp.besseli: Function(lambda n, x: x.bessel_i(n), (_up, _up), low=0),
    sp.besselk: Function(lambda n, x: x.bessel_k(n), (_up, _zero), low=0),
    sp.besselj: Function(lambda n, x: x.bessel_j(n), (_up, _zero), low=0),
    sp.bessely: Function(lambda n, x: x.bessel_y(n), (_down, _zero), low=0),
    sp.polylog: Function(lambda s, x: x.polylog(s), (None, _up), high=1),
    sp.LambertW: Function(lambda x, k=ZERO: _real(acb(x).lambertw(int(k.fmpz())))),
}


def hypergeometric(expr: sp.hyper) -> Callable[..., arb]:
    """The function of the parameters and the point that `expr` stands for."""
    shape = len(expr.ap), len(expr.bq)
    if shape == (1, 1):
        return Function(lambda a, b, z: z.hypgeom_1f1(a, b))
    if shape != (2, 1):
        return Function(lambda *v: v[-1].hypgeom([*v[: shape[0]]], [*v[shape[0] : -1]]))
    # Arb takes a limit where one of these is whole, and cannot see that from rounded parameters.
    (a, b), (c,) = expr.ap, expr.bq
    gaps = {"ab": a - b, "ac": a - c, "bc": b - c, "abc": a + b - c}
    whole = {name: bool(gap.is_Integer) for name, gap in gaps.items()}

    def gauss(a: arb, b: arb, c: arb, z: arb) -> arb:
        found = z.hypgeom_2f1(a, b, c, **whole)
        if found.is_finite() or not z < 1:
            return found
        # Arb gives up where b and c are large and close. Euler's transformation makes b small.
        turned = z.hypgeom_2f1(c - a, c - b, c, ab=whole["ab"], abc=whole["abc"])
        return (1 - z) ** (c - a - b) * turned

    return Function(gauss, (None, _up), high=1)
