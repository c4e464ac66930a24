"""Quantiles and highest-density regions: by formula, by inverting the CDF, or as a root node."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import combinations, groupby

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import size
from bayes_sym.algebra.constraints import within
from bayes_sym.algebra.terms import Term
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus.maximum import climb, continuous_mode
from bayes_sym.calculus.outcomes import lowest
from bayes_sym.calculus.peaks import disjoint
from bayes_sym.calculus.rules import eliminate
from bayes_sym.calculus.solving import roots
from bayes_sym.distribution.marginal import Marginal
from bayes_sym.errors import TooComplex
from bayes_sym.numeric.evaluate import ascending, evaluate, rounded, sign_of
from bayes_sym.numeric.landmarks import divergence
from bayes_sym.numeric.nodes import Preimage, Quantile, RegionEnd, bind, region_of
from bayes_sym.numeric.precision import Real, infinite, mp
from bayes_sym.numeric.profile import profile
from bayes_sym.numeric.series import on_integers
from bayes_sym.numeric.special import Between, PhiInverse
from bayes_sym.numeric.substitution import put

_BITS = 160  # masses that agree to about this many bits are equal
_MAX_LISTED = 3000
_MAX_WALKED = 400
_MAX_REGION = 200_000


def monotone_base(m: Marginal) -> tuple[Marginal, int] | None:
    """The one unknown that the target is a monotone function of, and which way."""
    unknowns = m.target.free_symbols & set(m.joint.unknowns)
    if (
        m.is_variable
        or len(unknowns) != 1
        or m.target.has(sp.Piecewise, sp.Abs, sp.floor, sp.Max, sp.Min, sp.sign)
    ):
        return None
    (x,) = unknowns
    known = m.joint.known()
    poles = [
        p.base for p in m.target.atoms(sp.Pow) if p.base.has(x) and not known.nonnegative(p.exp)
    ]
    signs = known.signs(m.target.diff(x)) - {0}
    if len(signs) != 1 or any({-1, 1} <= known.signs(pole) for pole in poles):
        return None
    return Marginal(replace(m.solution, target=x, name=x, stated=None)), max(signs)


def _inverted(m: Marginal, p: Expr, low: Expr, high: Expr) -> Expr | None:
    """Solve F(t) = p on one stretch, where t can be isolated."""
    if any(term.value.has(sp.Integral) or size(term.value, 80) >= 80 for term in m.constant):
        return None
    t = sp.Dummy("t")
    facts = m.facts.given((*within(t, low, high, ">"), *within(p, S.Zero, S.One, ">")))
    for upper in (high is sp.oo, high is not sp.oo):
        tail = m.tail(t, upper, facts)
        # In a far tail, undoing a difference of distribution functions would lose every digit.
        if size(tail, 80) < 80 and not tail.has(Between, sp.Integral, sp.Piecewise, sp.hyper):
            found = roots(tail - (1 - p if upper else p), t, facts) or []
            if len(found) == 1 and not found[0][0].has(sp.nan, sp.zoo):
                return tidy(found[0][0], facts)
    return None


def _rough(m: Marginal, p: Expr) -> tuple[Expr, ...]:
    """A first guess at a quantile and its error, from the mean and variance if they are at hand."""
    if m.symbols or not p.is_number:
        return ()
    try:
        first, second = (evaluate(m.joint.expect(sp.expand(m.target**k)), 40) for k in (1, 2))
    except TooComplex:
        return ()
    if not (mp.isfinite(second) and second > first**2):
        return ()
    spread = mp.sqrt(second - first**2)
    return rounded(first + spread * evaluate(PhiInverse(p)), spread), rounded(spread, spread)


def _has_false_pole(m: Marginal) -> bool:
    """Are there poles that cancel between terms? Quadrature beside one takes endless digits."""
    return len(m.spans) > 1 and any(
        m.symbols or divergence(term.value, m.x, low, high, end is high)
        for term, low, high in m.spans
        for base, exponent in term.powers
        for end in (low, high)
        if exponent.is_Integer and exponent < 0 and base.is_Add and put(base, {m.x: end}) == 0
    )


def _is_in_a_valley(m: Marginal, p: Expr) -> bool:
    """Is p just the weight of some components? Quadrature cannot place a point between them."""
    if m.symbols or m.atoms or not (p.is_number and 1 < len(m.terms) <= 6 and m.is_variable):
        return False
    totals = [eliminate(term, m.x, m.facts, closed_only=True) for term in m.terms]
    if None in totals:
        return False
    weights = [mp.fsum(evaluate(term.value, 80) for term in own[0]) for own in totals if own]
    goal = evaluate(p, 80) * mp.fsum(weights)
    sums = (own for k in range(1, len(weights)) for own in combinations(weights, k))
    return any(abs(mp.fsum(own) - goal) < 1e-12 * goal for own in sums)


def _of_density(m: Marginal, p: Expr, share: Expr) -> Expr:
    """`share` is the part of the density's own mass that lies below the quantile."""
    low, high = m.ends
    density = m.whole_density()
    if density.has(sp.Integral, Preimage) or _has_false_pole(m) or _is_in_a_valley(m, p):
        t = sp.Dummy(m.x.name)
        upper = bool(p.is_number and p > S.Half)
        tail = m.tail(t, upper, m.facts.given(within(t, low, high, ">")))
        return Preimage(
            *bind(-tail if upper else tail, t), low, high, p - 1 if upper else p, *_rough(m, p)
        )
    stretches = [(low, high)] if len(m.spans) == 1 and not m.atoms else []
    if not stretches and not m.symbols and p.is_number and len(m.spans) <= 12:
        parts = disjoint(m.spans, False)
        if len(parts) == len(m.spans) and not m.atoms:
            for _, a, b in parts:
                order = 1 if b == high else sign_of(m.tail(b, False) - p)
                if order == 0:
                    return b
                if order == 1:
                    stretches = [(a, b)]
                    break
    found = _inverted(m, p, *stretches[0]) if stretches else None
    return Quantile(*bind(density, m.x), low, high, share) if found is None else found


def _weigher(m: Marginal) -> Callable[[Expr], Real]:
    """The unnormalised mass of a value."""
    stretches = [(on_integers(term.value, m.x, _BITS), *ends) for term, *ends in m.spans]

    def weight(value: Expr) -> Real:
        own = (f(int(value)) for f, a, b in stretches if value.is_Integer and a <= value <= b)
        return mp.fsum([*own, *(evaluate(term.value, _BITS) for term in m.atoms.get(value, ()))])

    return weight


def masses(m: Marginal) -> Iterator[tuple[Expr, Real]] | None:
    """Each value in order with its unnormalised mass, if the list is short."""
    if any(not high - low < _MAX_LISTED for _, low, high in m.spans):
        return None
    values = [*m.atoms, *(S(k) for _, low, high in m.spans for k in range(low, high + 1))]
    order, weight = values if m.has_labels else ascending(set(values)), _weigher(m)
    return ((value, weight(value)) for value in dict.fromkeys(order))


def _whole_weight(m: Marginal) -> Real:
    return mp.fsum(evaluate(term.value, _BITS) for term in lowest(m.constant))


def _of_masses(m: Marginal, p: Expr) -> Expr:
    slack = 1 - mp.ldexp(1, 20 - _BITS)
    if (listed := masses(m)) is not None:
        table = [pair for pair in listed if pair[1]]
        left = evaluate(p, _BITS) * mp.fsum(mass for _, mass in table) * slack
        return next(value for value, mass in table if (left := left - mass) <= 0)
    if not m.law and m.ends[0].is_Integer and evaluate(1 - p) > 1e-20:
        # Each tail of an unnamed law is a derivation, which costs as much as many masses.
        left, weight = evaluate(p, _BITS) * _whole_weight(m) * slack, _weigher(m)
        for k in range(m.ends[0], m.ends[0] + _MAX_WALKED):
            if (left := left - weight(S(k))) <= 0:
                return S(k)
    # The tail of an endless sum closes more often than its start does.
    upper = bool(p > (S.Half if m.law or m.ends[1].is_finite else S.One / 1000))
    goal = 1 - p if upper else p

    def reached(k: int) -> bool:
        bits = 100 + k.bit_length()  # neighbours far out differ only in the last of these
        with mp.workprec(bits):
            excess = evaluate(m.tail(S(k), upper), bits) / evaluate(goal, bits) - 1
            return bool((-excess if upper else excess) >= -mp.ldexp(1, 10 - bits))

    low, high = m.ends
    centre = m.law and m.law.formula("mean")
    start = (
        int(evaluate(centre))
        if centre and centre.is_finite
        else int(next((e for e in (low, high) if e.is_finite), 0))
    )
    side, step = -1 if reached(start) else 1, 1
    while reached(start + side * step) == (side < 0):
        start, step = start + side * step, 2 * step if step < 2**20 else step**2
        if step > 2**3000:
            raise TooComplex(
                "this quantile is too far out to be written down. Ask for a milder tail."
            )
    a, b = sorted((start, start + side * step))
    while b - a > 1:
        middle = (a + b) // 2
        a, b = (a, middle) if reached(middle) else (middle, b)
    return S(b)


def quantile(m: Marginal, p: Expr) -> Expr | None:
    """The smallest x with F(x) >= p; None if that takes numbers."""
    if m.law and (formula := m.law.formula("quantile", p)) is not None and p not in (0, 1):
        return tidy(formula, m.facts)
    base = monotone_base(m)
    if base and p not in (0, 1):
        own, way = base
        if way < 0 and (own.discrete or own.atoms):  # a tie at a step goes to the other side
            mirrored = Marginal(replace(own.solution, target=-own.x))
            inner = None if (found := _plain_quantile(mirrored, p)) is None else -found
        else:
            inner = quantile(own, p if way > 0 else 1 - p)
        return inner if inner is None else put(m.target, {own.x: inner})
    return _plain_quantile(m, p)


def _plain_quantile(m: Marginal, p: Expr) -> Expr | None:
    if p in (0, 1):
        return m.ends[int(p)]
    if m.has_density and not m.atoms:
        return _of_density(m, p, p)
    if m.symbols or p.free_symbols:
        return None
    if m.is_scattered:
        raise TooComplex(
            f"{m.solution.name} has endlessly many atoms off the integers. Ask for the quantile of"
            " a whole-numbered formula."
        )
    with mp.workprec(_BITS):
        if not m.has_density:
            return _of_masses(m, p)
    below = S.Zero
    for value in ascending(m.atoms):
        reached = m.tail(value, False)
        if sign_of(reached - m.mass(value) - p) != -1:
            break
        if sign_of(reached - p) != -1:
            return value
        below += m.mass(value)
    return _of_density(m, p, (p - below) / (1 - sp.Add(*map(m.mass, m.atoms))))


def _likeliest(m: Marginal, level: Expr) -> list[tuple[Expr, Expr]]:
    """The fewest likeliest values that reach the level, with all that tie with the last."""
    listed = masses(m)
    if listed is None:
        low, high = (_of_masses(m, p) for p in ((1 - level) / 10**6, 1 - (1 - level) / 10**6))
        if high - low > _MAX_REGION:
            raise TooComplex(f"the region spans more than {_MAX_REGION:,} values. Use interval().")
        weight, whole = _weigher(m), _whole_weight(m)
        table = [(S(k), weight(S(k))) for k in range(low, high + 1)]
    else:
        table = list(listed)
        whole = mp.fsum(mass for _, mass in table)
    slack = 1 - mp.ldexp(1, 20 - _BITS)
    left = evaluate(level, _BITS) * whole * slack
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
    slope = tidy(way * m.target.diff(base.x), m.joint.known())
    if not m.joint.known().positive(slope):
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
        with mp.workprec(_BITS):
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
