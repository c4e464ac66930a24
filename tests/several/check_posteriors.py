"""Probabilities, moments, marginals, joints and the evidence, against the oracles."""

from fractions import Fraction
from itertools import accumulate

import sympy as sp

import bayes_sym as bs
from several.formulas import in_fractions

DIGITS = 8


def same(got, want, asked):
    is_open = got.has(sp.Sum) and abs(got.evalf(30) - sp.Rational(want)) < 1e-25
    assert is_open or got == sp.Rational(want), f"{asked} is {want}, not {got}"


def near(got, want, asked):
    value = got.evalf(DIGITS)
    assert want.agrees(value), f"{asked} is {want}, not {value}"


def means_and_chances(case, rng):
    model, formula, event = bs.Model(case.text), case.formula(rng), case.event(rng)
    same(model.expect(formula, case.given_text), case.expect(formula), f"E[{formula}]")
    same(model.prob(event, case.given_text), case.expect(event), f"P({event})")
    if any(not isinstance(condition, str) for condition in case.given):
        want = sum(weight for _, weight in case.where(case.given))
        same(model.evidence(case.given_text), want, "the evidence")


def marginal(case, rng):
    target = rng.choice([case.formula(rng), case.statistic(rng), rng.choice(case.unknowns)])
    found, masses = bs.Model(case.text).posterior(target, case.given_text), case.masses(target)
    mean, value = case.expect(target), rng.choice(list(masses))
    same(found.mean(), mean, f"E[{target}]")
    same(found.variance(), case.expect(f"({target})^2") - mean**2, f"Var[{target}]")
    below = dict(zip(masses, accumulate(masses.values()), strict=True))
    same(found.pmf(sp.Rational(value)), masses[value], f"P({target} = {value})")
    same(found.cdf(sp.Rational(value)), below[value], f"P({target} <= {value})")
    share = rng.choice([Fraction(1, 2), Fraction(1, 10), below[value]])
    want = min(v for v in below if below[v] >= share)
    same(found.quantile(sp.Rational(share)), want, f"the quantile {share} of {target}")


def joint(case, rng):
    a, b = rng.sample(case.unknowns + case.derived, 2)
    found = bs.Model(case.text).posterior([a, b], case.given_text)
    want = case.expect(f"{a}*{b}") - case.expect(a) * case.expect(b)
    same(found.covariance()[0, 1], want, f"Cov[{a}, {b}]")
    point, mass = rng.choice(list(case.masses(a, b).items()))
    same(found.pmf(list(map(sp.Rational, point))), mass, f"P([{a}, {b}] = {point})")


def formula_in_the_data(case, rng):
    """Symbols first, then values: put into the distribution, and into the bare formula."""
    seen, target = case.statistic(rng), case.formula(rng)
    found = bs.Model(case.text).posterior(target, seen)
    value = in_fractions(seen, rng.choice(case.rows)[0])
    want, asked = case.expect(target, [(seen, value)]), f"E[{target} | {seen} = {value}]"
    same(found.subs({seen: sp.Rational(value)}).mean(), want, f"by subs, {asked}")
    same(found.mean().subs(seen, sp.Rational(value)), want, f"by its formula, {asked}")


def means_and_chances_on_a_grid(case, rng):
    model, formula, event = bs.Model(case.text), case.formula(rng), case.event(rng)
    near(model.expect(formula, case.given_text), case.expect(formula), f"E[{formula}]")
    if rng.random() < 0.5:
        near(model.prob(event, case.given_text), case.expect(event), f"P({event})")
    else:
        near(model.evidence(case.given_text), case.evidence(), "the evidence")


def marginal_on_a_grid(case, rng):
    if len(case.unknowns) > 2:
        return
    target = rng.choice(case.unknowns)
    found, mean = bs.Model(case.text).posterior(target, case.given_text), case.expect(target).value
    if rng.random() < 0.5:
        near(found.variance(), case.expect(f"({target} - {mean})^2"), f"Var[{target}]")
    else:
        at = round(mean, 2)
        near(found.cdf(at), case.expect(f"{target} <= {at}"), f"P({target} <= {at})")


def existence(case, rng):
    try:
        mean = bs.Model(case.text).expect(case.target, case.given_text)
    except bs.UndefinedMoment:
        mean = sp.nan
    if case.is_finite:
        assert not (mean.is_Atom and not mean.is_finite), f"E[{case.target}] is finite, not {mean}"
    else:
        want = sp.nan if case.is_signed else sp.oo
        assert mean.evalf(3) == want, f"E[{case.target}] is {want}, not {mean}"


CHECKS = {
    "networks": [means_and_chances, marginal, joint, formula_in_the_data],
    "continuous": [means_and_chances_on_a_grid, marginal_on_a_grid],
    "tails": [existence],
}
