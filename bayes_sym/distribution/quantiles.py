"""Quantiles: by formula, by inverting the CDF, or as a root node."""

from dataclasses import replace
from itertools import combinations

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import size
from bayes_sym.algebra.constraints import within
from bayes_sym.algebra.tidy import tidy
from bayes_sym.algebra.zeros import vanishes
from bayes_sym.calculus import means
from bayes_sym.calculus.peaks import disjoint
from bayes_sym.calculus.rules import eliminate
from bayes_sym.calculus.solving import roots
from bayes_sym.distribution.marginal import Marginal
from bayes_sym.distribution.masses import BITS, quantile_of_masses
from bayes_sym.errors import TooComplex
from bayes_sym.numeric import divergence
from bayes_sym.numeric.balls import to_real
from bayes_sym.numeric.evaluate import ascending, ball, evaluate, rounded, sign_of, signs_of
from bayes_sym.numeric.nodes import Preimage, Quantile, bind
from bayes_sym.numeric.precision import mp
from bayes_sym.numeric.special import Between, PhiInverse
from bayes_sym.numeric.substitution import STEPS, put

_HAIR = sp.Rational(1, 2**60)


def monotone_base(m: Marginal) -> tuple[Marginal, int] | None:
    """The one unknown that the target is a monotone function of, and which way."""
    unknowns = m.target.free_symbols & set(m.joint.unknowns)
    if (
        m.target.is_Symbol
        or len(unknowns) != 1
        or m.target.has(sp.Piecewise, sp.Abs, *STEPS, sp.Max, sp.Min, sp.sign)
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
    return m.of(x), max(signs)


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
        moments = (means.expect(m.joint, sp.expand(m.target**k)) for k in (1, 2))
        first, second = (to_real(ball(moment, 40)) for moment in moments)
    except TooComplex:
        return ()
    if not (mp.isfinite(second) and second > first**2):
        return ()
    spread = mp.sqrt(second - first**2)
    return rounded(first + spread * evaluate(PhiInverse(p)), spread), rounded(spread, spread)


def _has_false_pole(m: Marginal) -> bool:
    """Are there poles that cancel between terms? Quadrature beside one takes endless digits."""
    return len(m.spans) > 1 and any(
        m.symbols or divergence.at_end(term.value, m.x, low, high, end is high)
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


def _is_centred(m: Marginal, density: Expr) -> bool:
    """Does algebra show that the median is 0? No search could."""
    if m.symbols or m.atoms or m.ends[0] != -m.ends[1]:
        return False
    if signs_of(put(density, {m.x: -_HAIR})) != {1}:  # in a gap, the median is its lower end
        return False
    is_even = vanishes(density - put(density, {m.x: -m.x}), {})
    return is_even or signs_of(m.tail(S.Zero, False) - S.Half) == {0}


def _of_density(m: Marginal, p: Expr, share: Expr) -> Expr:
    """`share` is the part of the density's own mass that lies below the quantile."""
    low, high = m.ends
    density = m.whole_density()
    if p == S.Half and _is_centred(m, density):
        return S.Zero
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


def quantile(m: Marginal, p: Expr) -> Expr | None:
    """The smallest x with F(x) >= p; None if that takes numbers."""
    if m.law and (formula := m.law.formula("quantile", p)) is not None and p not in (0, 1):
        return tidy(formula, m.facts)
    base = monotone_base(m)
    if base and p not in (0, 1):
        own, way = base
        if way < 0 and (own.discrete or own.atoms):  # a tie at a step goes to the other side
            mirrored = Marginal(replace(own.solution, target=-own.target))
            inner = None if (found := _plain_quantile(mirrored, p)) is None else -found
        else:
            inner = quantile(own, p if way > 0 else 1 - p)
        return inner if inner is None else put(m.target, {own.target: inner})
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
    with mp.workprec(BITS):
        if not m.has_density:
            return quantile_of_masses(m, p)
    below = S.Zero
    for value in ascending(m.atoms):
        reached = m.tail(value, False)
        if sign_of(reached - m.mass(value) - p) != -1:
            break
        if sign_of(reached - p) != -1:
            return value
        below += m.mass(value)
    return _of_density(m, p, (p - below) / (1 - sp.Add(*map(m.mass, m.atoms))))
