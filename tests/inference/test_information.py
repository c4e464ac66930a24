"""The Fisher information counts what is observed, and no more."""

import pytest
import sympy as sp

import bayes_sym as bs

t, n, c = sp.symbols("t n c")
NORMAL = "t ~ Flat(); x ~ Normal(t, sd=1)"
SPREAD = "t ~ Flat(); x[i] ~ Normal(0, var=t) for i in 1..n"
WAITS = "t ~ Flat(); x[i] ~ Exponential(t) for i in 1..n"


@pytest.mark.parametrize(
    ("text", "given", "book"),
    [
        (NORMAL, "x > 0, t = 0", 2 / sp.pi),
        (NORMAL, "x, x > 0", 1),
        (NORMAL, "2*x", 1),
        (SPREAD, "mean(x)", 1 / (2 * t**2)),
        (SPREAD, "sum(x^2)", n / (2 * t**2)),
        ("t ~ Flat(); x ~ Logistic(t, c)", "x", 1 / (3 * c**2)),
        (WAITS, "x[i] > c", n * c**2 / (sp.exp(c * t) - 1)),
        ("t ~ Flat(); W ~ Laplace(0, c); U = t + W; X = 2*U", "X", 1 / c**2),
        ("t ~ Flat(); s ~ Flat(); x ~ Normal(t, sd=s)", "x, s = 2", sp.Rational(1, 4)),
        ("t ~ Flat(); k ~ Poisson(t); f = sqrt(k)", "f", 1 / t),
        ("t ~ Flat(); u ~ Normal(t, sd=1); y[i] ~ Normal(u, sd=1) for i in 1..n", "y", n / (n + 1)),
        (
            "t ~ Flat(); x[i] ~ Normal(0, sd=c) for i in 1..n\n"
            "y[i] ~ Normal(t*x[i], sd=1) for i in 1..n",
            "x, y",
            n * c**2,
        ),
        ("t ~ Flat(); x ~ Weibull(t, 1)", "x", ((1 - sp.EulerGamma) ** 2 + sp.pi**2 / 6) / t**2),
    ],
)
def test_information(text, given, book):
    gap = bs.Model(text).fisher_information("t", given) - book
    assert abs(gap.subs({t: sp.Rational(7, 5), n: 6, c: 2}).evalf(20)) < 1e-15


def test_a_sum_over_groups_keeps_only_its_own_information():
    model = bs.Model("""t ~ Uniform(0, 1); h[j] ~ Bernoulli(t) for j in 1..2; g = [1, 1, 2]
        y[i] ~ Bernoulli(h[g[i]]/2) for i in 1..3""")
    flip = (1 + c) / 2  # the generating function of one fair flip
    masses = sp.Poly((1 - t + t * flip**2) * (1 - t + t * flip), c).coeffs()
    want = sum(mass.diff(t) ** 2 / mass for mass in masses)
    assert sp.cancel(model.fisher_information("t", "sum(y)") - want) == 0


def test_an_insufficient_extreme_is_refused():
    with pytest.raises(bs.TooComplex, match="not sufficient"):
        bs.Model(SPREAD).fisher_information("t", "max(x)")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("t ~ Flat(); W ~ Uniform(0, 1); x = t + W", "support"),
        ("t ~ Poisson(3); x ~ Binomial(t, 1/2)", "discrete"),
    ],
)
def test_what_has_no_derivative_is_refused(text, words):
    with pytest.raises(bs.ModelError, match=words):
        bs.Model(text).fisher_information("t", "x")


def test_a_likelihood_that_is_highest_where_its_support_starts():
    model = bs.Model("t ~ Flat(0, oo); y[i] ~ Uniform(t, 2*t) for i in 1..n")
    assert str(model.mle("t", "y")) == "max(y)/2"
