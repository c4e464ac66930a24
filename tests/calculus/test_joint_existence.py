"""Means and posteriors in several variables: when they exist, and their digits along ridges."""

import mpmath
import pytest
import sympy as sp

import bayes_sym as bs

PARTS = bs.Model("""
    x ~ Normal(0, sd=1); y ~ Normal(0, sd=1); c ~ Cauchy(0, 1); u ~ Uniform(0, 1)
    v ~ InverseGamma(a, 1); s ~ DiscreteUniform(-1, 1); g ~ Geometric(1/2)
""")
EFFECT = """delta ~ Cauchy(0, 1); s ~ Density(1/s, 0, oo)
    y[i] ~ Normal(delta*s, sd=s) for i in 1..n"""
LOGISTIC = "a ~ Flat(); b ~ Flat(); y[i] ~ Bernoulli(expit(a + b*x[i])) for i in 1..n"
STUDENT = "m ~ Flat(); s ~ Density(1/s, 0, oo); y[i] ~ StudentT(3, m, scale=s) for i in 1..n"
RATES = "; y[j] ~ BetaBinomial(10, a, b) for j in 1..3"


@pytest.mark.parametrize(
    "target",
    ["x/y", "x/u", "x*c", "s*c", "s/u", "s*2^g", "x*exp(y^2)", "x + x/y", "x*y/(x^2 + y^2)^2"],
)
def test_a_mean_needs_a_finite_absolute_mean(target):
    with pytest.raises(bs.UndefinedMoment):
        PARTS.expect(target)


def test_a_mean_keeps_the_condition_of_its_absolute_mean():
    mean = PARTS.expect("x*sqrt(v)")
    assert (mean.subs("a", 1), mean.subs("a", sp.Rational(1, 2))) == (0, sp.nan)


@pytest.mark.parametrize("target", ["1/(x^2 + y^2)", "1/((x - 1)^2 + (y - 2)^2)", "exp(x*y)"])
def test_a_mean_that_diverges_one_way(target):
    assert PARTS.expect(target) == sp.oo


@pytest.mark.parametrize(
    "text, given",
    [
        ("a ~ Flat(0, oo); b ~ Flat(0, oo)" + RATES, "y = [1, 4, 6]"),
        (LOGISTIC, "x = [0, 1, 2, 3], y = [0, 0, 1, 1]"),
        (LOGISTIC, "x = [0, 1, 1, 3], y = [0, 0, 1, 1]"),
        ("a ~ Flat(); b ~ Flat(); y[i] ~ Cauchy(a + b, 1) for i in 1..n", "y = [1000, 1001, 1003]"),
        (STUDENT, "y = [1, 1, 1, 1, 2]"),
        (EFFECT, "y = [1, 1]"),
        ("N ~ Mass(1, 1, oo); p ~ Density(exp(p^2), 0, 1); k ~ Binomial(N, p)", "k = 3"),
    ],
)
def test_a_ridge_of_infinite_mass_is_improper(text, given):
    with pytest.raises(bs.ImproperPosterior):
        bs.Model(text).posterior(text.split()[0], given)


def test_a_proper_posterior_on_a_ridge_may_have_no_mean():
    prior = "a ~ Flat(0, oo); b ~ Density((a + b)^(-5/2), 0, oo, normalize=False)"
    assert bs.Model(prior + RATES).expect("a", "y = [1, 4, 6]") == sp.oo
    with pytest.raises(bs.UndefinedMoment):  # with two data the tails are a Cauchy's
        bs.Model(STUDENT).expect("m", "y = [1, 2]")


def test_mass_along_a_thinning_ridge_is_counted():
    # Integrating over s leaves Phi(delta) times the Cauchy density, whose total is 1/2.
    want = mpmath.quad(lambda d: 2 * mpmath.ncdf(d) / (mpmath.pi * (1 + d**2)), [0, 1, mpmath.inf])
    got = bs.Model(EFFECT).prob("delta > 0", "y = [1]").evalf(8)
    assert float(got) == pytest.approx(float(want), rel=1e-7)


def test_peaks_far_apart_are_both_counted():
    model = bs.Model("""a ~ Cauchy(0, 1); b ~ Cauchy(0, 1)
        y ~ Normal(a^2 + b^2/1000000, sd=1); z ~ Normal(a*b, sd=1)""")
    # The model is the same at (-a, -b).
    assert float(model.prob("a > 0", "y = 900, z = 30").evalf(6)) == pytest.approx(0.5, rel=1e-5)
    assert float(model.expect("a^2", "y = 900, z = 30").evalf(6)) == pytest.approx(900, rel=1e-4)


def test_a_log_with_a_slow_power_has_a_mean():
    got = bs.Model("x ~ Gamma(1/1000, rate=1)").expect("log(x + x^2)")
    rest = mpmath.quad(lambda x: mpmath.log1p(x) * x**-0.999 * mpmath.exp(-x), [0, 1, mpmath.inf])
    want = mpmath.digamma(0.001) + rest / mpmath.gamma(0.001)
    assert float(got.evalf(10)) == pytest.approx(float(want), rel=1e-9)


def test_being_proper_is_not_claimed_before_the_data_are_known():
    with pytest.raises(bs.TooComplex, match="cannot be decided"):
        bs.Model(LOGISTIC).posterior("a", "y").is_proper  # noqa: B018


@pytest.mark.parametrize(
    "text, target, values, want",
    [
        ("r ~ Gamma(a, rate=1); x ~ Exponential(r)", "x - 1/r", {"a": 1}, sp.nan),
        ("r ~ Gamma(a, rate=1); x ~ Exponential(r)", "x - 1/r", {"a": 2}, 0),
        ("x ~ Pareto(1, a); y ~ Pareto(1, b)", "x - y", {"a": 1, "b": 1}, sp.nan),
        ("x ~ Pareto(1, a); y ~ Pareto(1, b)", "x - y", {"a": 1, "b": 2}, sp.oo),
        ("x ~ Pareto(1, a); y ~ Pareto(1, b)", "x - y", {"a": 3, "b": 2}, -sp.S.Half),
        ("x ~ StudentT(nu); z ~ Exponential(1)", "x + z", {"nu": 1}, sp.nan),
    ],
)
def test_infinite_terms_of_a_formula_do_not_cancel(text, target, values, want):
    assert bs.Model(text).expect(target).subs(values) == want
