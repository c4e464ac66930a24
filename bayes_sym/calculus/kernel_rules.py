"""Rules that sum or integrate a kernel by recognising it, whole or on part of its range."""

from dataclasses import replace

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.powers import collected, inverted
from bayes_sym.algebra.steps import Step
from bayes_sym.algebra.terms import Term
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus.cases import switches
from bayes_sym.calculus.integrand import Close, Integrand
from bayes_sym.calculus.recognition import Match, recognise
from bayes_sym.families.record import Law
from bayes_sym.numeric.special import Between


def _share(law: Law, low: Expr, high: Expr) -> Expr:
    """The law's probability of a range, from whichever tail is exact."""
    before = low - 1 if law.family.discrete else low
    if low == law.support[0]:
        return law.formula("cdf", high)
    above = law.formula("sf", before)
    if high == law.support[1]:
        return above
    upper = law.formula("cdf", high)
    # An elementary distribution function is 1 minus something, and the ones should cancel.
    return (
        above - law.formula("sf", high)
        if upper.is_Add
        else Between(upper, law.formula("cdf", before))
    )


def _from_match(p: Integrand, match: Match) -> Step:
    powers = [*p.kernel.constant, *inverted(match.constant)]
    facts = p.outer.given(match.conditions)
    # The law's arguments are tidy. A (1 - p) that is spelled otherwise would not cancel theirs.
    powers = [
        (tidy(b, facts) if b.is_Add and switches(Term.of(b), None) else b, n) for b, n in powers
    ]
    name, verb = match.law.family.name, "mass function sums" if p.discrete else "density integrates"
    article = "an" if name[0] in "AEIO" else "a"
    reason = f"{article} {name} {verb} to 1"
    if not match.whole:
        powers.append((tidy(_share(match.law, p.low, p.high), facts), S.One))
        reason = f"part of {article} {name} kernel"
    terms = p.provided([Term(collected(powers, facts))], match.conditions)
    return replace(p.step("recognise" if match.whole else "truncate", reason, terms), law=match.law)


def certain_kernel(p: Integrand, close: Close) -> Step | None:
    """A family's kernel on its whole support, with parameters known to be valid."""
    match = recognise(p.kernel, p.low, p.high, p.outer)
    return _from_match(p, match) if match and not match.conditions else None


def truncated_kernel(p: Integrand, close: Close) -> Step | None:
    """A family's kernel on part of its support: a difference of its distribution function."""
    match = recognise(p.kernel, p.low, p.high, p.outer, whole=False)
    return _from_match(p, match) if match and not match.conditions else None


def doubtful_kernel(p: Integrand, close: Close) -> Step | None:
    """A family's kernel for some values of the constants, and a node for the others."""
    if p.depth:
        return None
    match = recognise(p.kernel, p.low, p.high, p.outer) or recognise(
        p.kernel, p.low, p.high, p.outer, whole=False
    )
    return _from_match(p, match) if match else None


def moments(p: Integrand, close: Close) -> Step | None:
    """A line or a quadratic times a kernel: the family's mean and variance."""
    lines = [f for f in p.kernel.of("rise", "fall") if f.weight in (1, 2)]
    if not p.converges or not 0 < sum(f.weight for f in lines) <= 2:
        return None
    rest = p.part(p.without(lines))
    match = recognise(rest.kernel, p.low, p.high, p.outer)
    if (
        match is None
        or match.conditions
        or not (match.law.family.mean and match.law.family.variance)
    ):
        return None
    mean, value = match.law.formula("mean"), S.One
    for line in lines:
        value *= line.power(mean)[0] ** line.weight
    if sum(f.weight for f in lines) == 2:
        falls = sum(f.weight for f in lines if f.kind == "fall")
        value += (-1) ** falls * match.law.formula("variance")
    value = tidy(value, p.outer)
    if value.has(sp.oo, sp.nan):
        return None
    terms = [term.scaled([(value, S.One)]) for term in _from_match(rest, match).after]
    return p.step(
        "moments", f"moments of the {match.law.family.name} family", terms if value != 0 else []
    )
