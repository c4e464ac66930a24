"""Rules that integrate by parts."""

import sympy as sp
from sympy import S

from bayes_sym.algebra.atoms import mentions
from bayes_sym.algebra.constraints import Constraint, equal
from bayes_sym.algebra.rational import coefficients
from bayes_sym.algebra.steps import Step
from bayes_sym.algebra.terms import Term
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus.expansion_rules import (
    MAX_EXPANDED,
    degree,
    expanded_about,
    polynomial_features,
)
from bayes_sym.calculus.integrand import Close, Integrand, summed
from bayes_sym.numeric import special
from bayes_sym.numeric.precision import infinite


def by_parts(p: Integrand, close: Close) -> Step | None:
    """A polynomial times a normal or t kernel K. Each power of z = x - m drops by two.

    (z^(j-1) D K)' = (A_j z^j + (j - 1) s z^(j-2)) K, with D = 1 = s for the normal, z^2 + s for t.
    """
    features = polynomial_features(p, MAX_EXPANDED)
    others = [f for f in p.kernel.features if f not in features]
    if (
        not features
        or len(others) != 1
        or others[0].kind not in ("square", "quadratic")
        or not p.converges
    ):
        return None
    kind, (centre, *spread), w = others[0]
    series = expanded_about(features, p.x, centre)
    if series is None:
        return None
    z, s, boundary = p.x - centre, spread[0] if spread else S.One, S.Zero
    for j in range(len(series) - 1, 0, -1):
        lead = 2 * w if kind == "square" else j + 1 + 2 * w
        if not p.outer.nonzero(lead):
            return None
        boundary += series[j] / lead * z ** (j - 1)
        if j > 1:
            series[j - 2] -= series[j] * (j - 1) * s / lead
    step = close(p.part(p.without(list(features))))
    if step is None:
        return None
    weight = tidy(series[0], p.outer)
    terms = [term.scaled([(weight, S.One)]) for term in step.after if weight != 0]
    base, exponent = others[0].power(p.x)
    edge = Term((*p.kernel.constant, (boundary, S.One), (base, exponent + len(spread))))
    terms += _at_ends(p, edge)
    return p.step("parts", "integrate by parts", terms, substeps=[step])


def against_exponential(p: Integrand, close: Close) -> Step | None:
    """A polynomial q times e^(w x), whose antiderivative is e^(w x) (q/w - q'/w^2 + ...)."""
    features, w = polynomial_features(p, 12), p.kernel.weight("monomial", S.One)
    if not (features and len(features) + 1 == len(p.kernel.features) and p.converges and w != 0):
        return None
    q = Term(tuple(f.power(p.x) for f in features)).value
    series = sp.Add(
        *(q.diff(p.x, k) * (-1) ** k / w ** (k + 1) for k in range(degree(features) + 1))
    )
    edge = Term((*p.kernel.constant, (series, S.One), (S.Exp1, w * p.x)))
    terms = [
        t.on(region)
        for t in _at_ends(p, edge)
        if (region := p.outer.undecided([Constraint(w, "!=")])) is not None
    ]
    if p.outer.undecided([equal(w)]) is not None:
        flat = close(p.part(p.without(p.kernel.of("monomial"))))
        if flat is None:
            return None
        terms += [term.on([equal(w)]) for term in flat.after]
    return p.step("parts", "integrate by parts", terms)


def against_wave(p: Integrand, close: Close) -> Step | None:
    """A polynomial q times e^(w x) times f, the sine or cosine of b x + c."""
    features, w = polynomial_features(p, 12), p.kernel.weight("monomial", S.One)
    rest = [f for f in p.kernel.features if f not in features and f[:2] != ("monomial", (1,))]
    if len(rest) != 1 or rest[0].kind != "other" or rest[0].weight != 1 or not p.converges:
        return None
    (wave,) = rest[0].shape
    line = coefficients(wave.args[0], p.x) if isinstance(wave, sp.sin | sp.cos) else None
    if not (line and p.outer.positive(norm := w**2 + line[1] ** 2)):
        return None
    if any(infinite(end) and not p.outer.positive(-w * sp.sign(end)) for end in (p.low, p.high)):
        return None  # only the exponential makes the antiderivative vanish there
    q = expanded_about(features, p.x, S.Zero) if degree(features) <= 12 else None
    if q is None:
        return None
    # The antiderivative is e^(w x) (A f + B f'), with A and B found from their highest powers down.
    angle, b = wave.args[0], line[1]
    turned = sp.cos(angle) if isinstance(wave, sp.sin) else -sp.sin(angle)
    first = second = series = S.Zero
    for k in reversed(range(len(q))):
        own, other = q[k] - (k + 1) * first, -(k + 1) * second
        first, second = (
            tidy(top / norm, p.outer) for top in (w * own + b * other, w * other - b * own)
        )
        series += (first * wave + second * turned) * p.x**k
    edge = Term((*p.kernel.constant, (series, S.One), (S.Exp1, w * p.x)))
    return p.step("parts", "integrate by parts", _at_ends(p, edge))


def against_tail(p: Integrand, close: Close) -> Step | None:
    """x^w F(x) between finite ends, by parts: a distribution function F has a kernel for slope."""
    rest = [f for f in p.kernel.features if f[:2] != ("rise", (0,))]
    w = p.kernel.weight("rise", S.Zero) + 1
    if len(rest) != 1 or rest[0].kind != "other" or rest[0].weight != 1:
        return None
    (tail,) = rest[0].shape
    if not isinstance(tail, special.Cumulative) or infinite(p.low) or infinite(p.high):
        return None
    line = coefficients(tail.args[0], p.x)
    if not (line and p.outer.positive(w)) or any(mentions(arg, (p.x,)) for arg in tail.args[1:]):
        return None
    primitive = (*p.kernel.constant, (p.x, w), (w, -S.One))
    part = p.part([*primitive, (-line[1], S.One), (tail.slope(), S.One)])
    step = summed(p, [part], close, "parts", "integrate by parts")
    edge = Term((*primitive, (tail, S.One)))
    if step is None or any(term.region for term in step.after):
        return None
    return p.step("parts", step.reason, [*_at_ends(p, edge), *step.after], substeps=step.substeps)


def _at_ends(p: Integrand, antiderivative: Term) -> list[Term]:
    """Upper end less lower end, for an antiderivative that vanishes at infinity."""
    ends = ((end, sign) for end, sign in ((p.high, S.One), (p.low, -S.One)) if not infinite(end))
    return [
        term.scaled([(sign, S.One)])
        for end, sign in ends
        if (term := antiderivative.put({p.x: end}))
    ]
