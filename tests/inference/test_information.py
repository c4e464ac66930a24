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
        ("t ~ Flat(); x ~ Weibull(t, 1)", "x", ((1 - sp.EulerGamma) ** 2 + sp.pi**2 / 6) / t**2),
    ],
)
def test_information(text, given, book):
    gap = bs.Model(text).fisher_information("t", given) - book
    assert abs(gap.subs({t: sp.Rational(7, 5), n: 6, c: 2}).evalf(20)) < 1e-15


def test_an_insufficient_extreme_is_refused():
    with pytest.raises(bs.TooComplex, match="not sufficient"):
        bs.Model(SPREAD).fisher_information("t", "max(x)")


def test_a_likelihood_that_is_highest_where_its_support_starts():
    model = bs.Model("t ~ Flat(0, oo); y[i] ~ Uniform(t, 2*t) for i in 1..n")
    assert str(model.mle("t", "y")) == "max(y)/2"
