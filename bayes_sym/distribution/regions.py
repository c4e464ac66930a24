"""Highest-density regions: a pair of quantiles, a list of likeliest values, or root nodes."""

from itertools import groupby

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.terms import Term
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus.maximum import climb, continuous_mode
from bayes_sym.distribution.marginal import Marginal
from bayes_sym.distribution.masses import BITS, masses, quantile_of_masses, weigher, whole_weight
from bayes_sym.distribution.quantiles import monotone_base, quantile
from bayes_sym.errors import TooComplex
from bayes_sym.numeric.evaluate import ascending, evaluate, sign_of
from bayes_sym.numeric.nodes import RegionEnd, bind, region_of
from bayes_sym.numeric.precision import infinite, mp
from bayes_sym.numeric.profile import profile
from bayes_sym.numeric.substitution import put

_MAX_REGION = 200_000


def _likeliest(m: Marginal, level: Expr) -> list[tuple[Expr, Expr]]:
    """The fewest likeliest values that reach the level, with all that tie with the last."""
    listed = masses(m)
    if listed is None:
        tail = (1 - level) / 10**6
        low, high = (quantile_of_masses(m, p) for p in (tail, 1 - tail))
        if high - low > _MAX_REGION:
            raise TooComplex(f"the region spans more than {_MAX_REGION:,} values. Use interval().")
        weight, whole = weigher(m), whole_weight(m)
        table = [(S(k), weight(S(k))) for k in range(low, high + 1)]
    else:
        table = list(listed)
        whole = mp.fsum(mass for _, mass in table)
    slack = 1 - mp.ldexp(1, 20 - BITS)
    left = evaluate(level, BITS) * whole * slack
    bar = next(
        mass
        for mass in sorted((mass for _, mass in table), reverse=True)
        if (left := left - mass) <= 0
    )
    runs = [
        [value for value, _ in run]
        for inside, run in groupby(table, lambda pair: pair[1] >= bar * slack)
        if inside
    ]
    return (
        [(v, v) for run in runs for v in run]
        if m.has_labels
        else [(run[0], run[-1]) for run in runs]
    )


def _by_shape(m: Marginal, level: Expr) -> list[tuple[Expr, Expr]] | None:
    """The region of a symmetric or monotone density is a pair of quantiles."""
    if len(m.spans) != 1 and not m.law:
        return None
    low, high = m.ends
    span = m.spans[0]._replace(
        term=Term(m.terms[0].powers) if len(m.spans) > 1 else m.spans[0].term, low=low, high=high
    )
    features = m.kernel(span).features
    central = (
        infinite(low)
        and infinite(high)
        and len(features) == 1
        and features[0].kind in ("square", "quadratic", "distance")
    )
    mode = continuous_mode(m.spans, m.x, m.facts)
    if central or not features:
        tails = ((1 - level) / 2, (1 + level) / 2)
    elif (
        len(m.spans) == 1
        and mode in (low, high)
        and not any(f.kind == "other" for f in features)
        and _is_monotone(m, mode == low)
    ):
        tails = (S.Zero, level) if mode == low else (1 - level, S.One)
    else:
        return None
    return [(quantile(m, tails[0]), quantile(m, tails[1]))]


def _is_monotone(m: Marginal, falling: bool) -> bool:
    found = climb(m.kernel(m.spans[0]), *m.ends, m.facts)
    sign = -1 if falling else 1
    return bool(
        found and m.facts.nonnegative(sign * found.start) and m.facts.nonnegative(sign * found.end)
    )


def _dense_pieces(m: Marginal, share: Expr) -> list[tuple[Expr, Expr]]:
    """A monotone function's region is sought in the unknown, whose tails are milder."""
    base, way = monotone_base(m) or (m, 0)
    known = m.joint.known()
    slope = tidy(way * m.target.diff(base.x), known)
    if not known.positive(slope):
        base, way, slope = m, 0, S.One
    kernel, x = bind(base.whole_density(), base.x)
    args, slope = (kernel, x, *base.ends), put(slope, {base.x: x})
    pieces = region_of(profile(*args, 96), share, slope)

    def end(k: int) -> Expr:
        axis, *us = pieces[k // 2][k % 2]
        inner = (axis.low, axis.high)[k % 2]
        if not mp.isinf(us[k % 2]):
            inner = RegionEnd(*args, share, k, *[slope] * slope.has(x))
        if way and inner == base.ends[k % 2]:
            return m.ends[(k + (way < 0)) % 2]
        return put(m.target, {base.x: inner}) if way else inner

    ends = [end(k) for k in range(2 * len(pieces))][:: way or 1]
    return list(zip(ends[::2], ends[1::2], strict=True))


def highest_density(m: Marginal, level: Expr) -> list[tuple[Expr, Expr]] | None:
    """The pieces of the highest-density region; None if that takes numbers."""
    if m.has_density and not m.atoms and (found := _by_shape(m, level)):
        return found
    if m.symbols or level.free_symbols:
        return None
    if not m.has_density:
        with mp.workprec(BITS):
            return _likeliest(m, level)
    points = sorted(m.atoms, key=lambda value: -evaluate(m.mass(value)))
    for count in range(1, len(points) + 1):  # an atom is denser than any density
        if sign_of(sp.Add(*map(m.mass, points[:count])) - level) != -1:
            return [(value, value) for value in ascending(points[:count])]
    held = sp.Add(*map(m.mass, points))
    share = (level - held) / (1 - held)
    pieces = _dense_pieces(m, share)
    apart = [
        (v, v) for v in points if not any(sign_of(v - a) != -1 != sign_of(b - v) for a, b in pieces)
    ]
    return sorted(pieces + apart, key=lambda piece: evaluate(piece[0]))
