"""Formulas that are 0, or have no value, with a probability of their own."""

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import bayes_sym as bs

SPIKE = "Mixture([1/2, 1/2], [PointMass(0), Normal({}, sd=1)])"
MODEL = bs.Model(f"""
    a ~ {SPIKE.format(1)}; b ~ {SPIKE.format(0)}; x ~ Normal(0, sd=1); y ~ Normal(0, sd=1)
    k ~ Poisson(2); j ~ Poisson(3); u ~ Uniform(0, 1); v ~ Uniform(0, 1)
""")


@pytest.mark.parametrize(
    "event, want",
    [
        ("b*x = 0", "1/2"),
        ("b*x <= 0", "3/4"),
        ("max(x, 0)*y = 0", "1/2"),
        ("max(x, 0)*max(y, 0) = 0", "3/4"),
        ("abs(x)*y = x*y", "1/2"),
    ],
)
def test_a_product_keeps_its_atom_at_zero(event, want):
    assert MODEL.prob(event) == sp.Rational(want)


def test_an_atom_of_a_sum_outranks_its_density():
    assert MODEL.posterior("a", "a + b = 0").family == "PointMass"


def test_a_ratio_of_counts_compares_as_floats_do():
    k, j = np.mgrid[:60, :60]
    weights = stats.poisson.pmf(k, 2) * stats.poisson.pmf(j, 3)
    with np.errstate(all="ignore"):
        ratio = k / j
    for event, holds in {"k/j < 1": ratio < 1, "k/j > 1": ratio > 1, "k/j = 0": ratio == 0}.items():
        assert float(MODEL.prob(event)) == pytest.approx(weights[holds].sum())
    want = np.average(j[ratio == 2], weights=weights[ratio == 2])
    assert float(MODEL.expect("j", "k/j = 2")) == pytest.approx(want)


@pytest.mark.parametrize("target", ["k/(k + j)", "sqrt(u - v)", "log(u - v)"])
def test_a_target_needs_a_value_wherever_there_is_mass(target):
    with pytest.raises(bs.ModelError, match="has no value"):
        MODEL.expect(target)


def test_an_event_may_rule_out_where_a_target_has_no_value():
    assert MODEL.expect("sqrt(u - v)", "u > v") == sp.Rational(8, 15)


def test_a_weight_of_zero_leaves_the_other_term():
    model = bs.Model("x ~ Normal(0, sd=1); w ~ Normal(0, sd=1); y = a*x + b*w")
    for density in (model.evidence("y = 1"), model.prior("y").pdf(1)):
        assert float(density.subs({"a": 2, "b": 0})) == pytest.approx(stats.norm.pdf(1, scale=2))


@pytest.mark.parametrize(
    "event, want", [("x/b > 1", "3/8"), ("abs(x/b) > 1", "3/4"), ("u/max(x, 0) > 0", "1")]
)
def test_a_ratio_is_infinite_where_its_divisor_has_an_atom_at_zero(event, want):
    assert MODEL.prob(event) == sp.Rational(want)


def test_a_given_zero_is_no_divisor():
    with pytest.raises(bs.ModelError, match="divides by 0"):
        MODEL.prob("x/b > 1", "b = 0")


def test_an_open_sum_holds_where_a_chance_is_one():
    chance = bs.Model("a ~ Binomial(n, p); b ~ Binomial(m, s)").prob("a = b")
    assert float(chance.subs({"n": 2, "m": 3, "p": 1, "s": sp.S.Half})) == pytest.approx(3 / 8)


def test_a_covariance_needs_finite_means():
    with pytest.raises(bs.UndefinedMoment):
        bs.Model("y ~ Gamma(1/2, rate=1)").ask("Cov[1/y, y]")
