"""Moments and totals that are infinite or undefined for a reason that the ends do not show."""

import mpmath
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


def test_an_integral_that_would_diverge_only_on_an_empty_region_is_finite():
    model = bs.Model("a ~ Exponential(1); b ~ Exponential(1); y[i] ~ Lomax(a, b) for i in 1..n")

    def over_a(b):  # a Gamma integral
        rate = 1 + mpmath.log((1 + 1 / b) * (1 + 2 / b))
        return 2 * mpmath.exp(-b) / ((b + 1) * (b + 2) * rate**3)

    expected = float(mpmath.quad(over_a, [0, 1, mpmath.inf]))
    assert float(model.evidence("y = [1, 2]")) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("law", ["Exponential(1)", "Poisson(2)"])
@pytest.mark.parametrize(
    "rate, is_finite",
    [("2*b*exp(-b)", True), ("3*b*exp(-b)", False), ("b/10^6 + log(1 + b)/1000", False)],
)
def test_a_mean_is_infinite_just_if_the_rate_reaches_one(law, rate, is_finite):
    mean = bs.Model(f"a ~ Exponential(1); b ~ {law}").expect(f"exp(a*({rate}))")
    assert bool(mean.evalf(6) < sp.oo) == is_finite


OUTLIERS = "y[i] ~ Mixture([1/2, 1/2], [Normal(0, sd=1), Normal(mu, sd=s)]) for i in 1..n"
FAR = "y = [0, 1, 18, 19, 20, 21, 22, 23, 19.5]"


@pytest.mark.parametrize("centre", ["mu = 20", "mu ~ Flat()"])
def test_a_mixture_with_a_tiny_floor_leaves_a_flat_prior_improper(centre):
    with pytest.raises(bs.ImproperPosterior):
        bs.Model(f"{centre}; s ~ Flat(0, oo); {OUTLIERS}").posterior("s", FAR)


def test_it_leaves_a_proper_prior_proper_and_an_infinite_mean_infinite():
    model = bs.Model(f"mu ~ Normal(0, sd=10); s ~ HalfCauchy(1); {OUTLIERS}")
    assert model.posterior("s", FAR).is_proper
    assert model.expect("s", FAR).evalf(6) == sp.oo


def test_an_error_is_infinite_for_the_shapes_with_no_variance():
    model = bs.Model("t ~ Pareto(1, a); y[i] ~ Uniform(0, t) for i in 1..n")
    assert model.estimator("t", "y", "lms").mse().subs({"n": 2, "a": 2}) == sp.oo


def test_a_kernel_that_rises_is_no_weibull():
    mean = bs.Model("x ~ Weibull(2, scale=1)").expect("exp(c*x^2)")  # x^2 is exponential
    assert [mean.subs("c", c) for c in (sp.Rational(1, 2), 2)] == [2, sp.oo]


def test_a_bounded_ratio_has_moments():
    model = bs.Model("t ~ Uniform(0, 1); x ~ Uniform(-t, t)")  # x/t is Uniform(-1, 1)
    assert (model.ask("E[x/t]"), model.ask("Var[x/t]")) == (0, sp.Rational(1, 3))


def test_an_essential_zero_is_finite_from_the_left():
    chance = bs.Model("a ~ Uniform(-1, 3/2); b ~ Exponential(1)").prob("a*b <= -1/2")
    expected = mpmath.quad(lambda a: mpmath.exp(1 / (2 * a)), [-1, 0]) * 2 / 5
    assert float(chance) == pytest.approx(float(expected))
