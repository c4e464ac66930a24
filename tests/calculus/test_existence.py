"""Moments and totals that are infinite or undefined for a reason that the ends do not show."""

import pytest
import sympy as sp

import bayes_sym as bs


@pytest.mark.parametrize(
    ("prior", "formula"),
    [
        ("Uniform(0, 1)", "1/(t^2 - 1/4)^2"),
        ("Uniform(0, 1)", "1/sin(4*t - 1)^2"),
        ("Normal(3, sd=0.1)", "1/(t^2 - 2)^2"),
        ("Normal(3, sd=0.1)", "1/(t - cos(t))^2"),
        ("Normal(3, sd=0.1)", "1/(1 - cos(t))"),
        ("Uniform(-1, 2)", "1/(1 - cos(t))"),
        ("Binomial(10, 1/2)", "1/(t - 5)^2"),
        ("Binomial(10, 1/2)", "t/(10 - t)"),
        ("Poisson(3)", "1/(t - 1)^2"),
    ],
)
def test_a_pole_inside_the_support_makes_a_mean_infinite(prior, formula):
    assert bs.Model(f"t ~ {prior}").expect(formula) is sp.oo


@pytest.mark.parametrize(
    ("prior", "formula"),
    [
        ("Uniform(0, 1)", "1/(t^2 - 1/4)"),
        ("Normal(3, sd=0.1)", "sin(t)/cos(t)"),
        ("Geometric(1/2)", "(-2)^t"),
        ("Exponential(1)", "exp(2*t)*sin(t)"),
        ("HalfCauchy(1)", "t*sin(t/10)"),
        ("Uniform(0, 1)", "sin(1/t)/t"),
        ("Pareto(1, 1)", "t*sin(log(t)/300)"),
    ],
)
def test_infinities_of_both_signs_leave_no_mean(prior, formula):
    with pytest.raises(bs.UndefinedMoment):
        bs.Model(f"t ~ {prior}").expect(formula)


def test_a_mild_pole_is_integrated():
    mean = bs.Model("t ~ Uniform(0, 1)").expect("1/sqrt(abs(t^2 - 1/2))")
    assert float(mean) == pytest.approx(float(sp.pi / 2 + sp.acosh(sp.sqrt(2))))


@pytest.mark.parametrize(
    "prior",
    [
        "Density(1/abs(t^5 + t - 1), 0, 1)",
        "Density(exp(t*sin(t)), 0, oo)",
        "Mass(2^(-t)/(t - 5)^2, 0, oo)",
        "Mass((1 + (-1)^t)/t + 1/t^2, 1, oo)",
        "Mass(1/t if floor(t/2) == t/2 else 1/t^3, 1, oo)",
    ],
)
def test_improper(prior):
    assert not bs.Model(f"t ~ {prior}").prior("t").is_proper


def test_a_heavy_component_counts_only_while_it_has_weight():
    prior = bs.Model("t ~ Mixture([w, 1 - w], [Pareto(1, 1), Uniform(0, 1)])").prior("t")
    assert [prior.mean().subs("w", w) for w in (0, 1)] == [sp.S.Half, sp.oo]
    assert list(prior.compile()(w=[0, 0.5]).mean()) == [0.5, sp.oo]


def test_a_faint_heavy_tail_makes_a_compiled_mean_infinite():
    model = bs.Model("t ~ Lomax(7, 7); y ~ Normal(t*exp(1 - t), sd=0.02)")
    assert model.posterior("1/t", "y").compile()(y=0.4).mean() == sp.oo
