"""Poles, the conditions that a rule needs, and the constants that data fix."""

import pytest
import sympy as sp

import bayes_sym as bs
from bayes_sym.errors import ImpossibleObservation, ModelError, TooComplex, UndefinedMoment
from bayes_sym.numeric.nodes import Quadrature

k, n, x, y = sp.symbols("k n x y")
PAIR = "a ~ Flat(); b ~ Flat(); x ~ Normal(a, sd=1); y ~ Normal(b, sd=1)"


@pytest.mark.parametrize(
    ("model", "target", "given"),
    [(PAIR, "a/b", "x, y"), ("T ~ Normal(0, sd=1); X ~ Normal(T, sd=1)", "1/T", "X")],
)
def test_a_normal_divisor_leaves_no_bias_and_an_infinite_risk(model, target, given):
    rule = bs.Model(model).estimator(target, given, "mle")
    assert rule.risk() == sp.oo
    with pytest.raises(UndefinedMoment):
        rule.bias()


def test_a_pole_that_the_density_tames_leaves_a_bias():
    model = bs.Model("r ~ Gamma(1, rate=1); x ~ Gamma(3, rate=r)")
    rule = model.estimator("r", "x", "3/x")  # E[1/x] = r/2 and E[1/x^2] = r^2/2
    assert (rule.bias().subs("r", 2), rule.risk().subs("r", 2)) == (1, 10)


@pytest.mark.parametrize("pole", [0, 1])
def test_a_double_integral_across_a_far_pole_has_no_digits(pole):
    inner = Quadrature((x / (y - pole) - 1) ** 2 * sp.exp(-(x**2) / 2), (x, -sp.oo, sp.oo))
    whole = Quadrature(sp.exp(-((y - 10) ** 2) / 2) * inner, (y, -sp.oo, sp.oo))
    try:
        assert whole.evalf(8) == sp.oo
    except TooComplex as error:
        assert "is finite cannot be decided" in str(error)


def test_counts_fix_their_number_of_trials():
    model = bs.Model("w ~ Dirichlet([1, 2, 3]); k ~ Multinomial(n, w)")
    assert model.evidence("k = [0, 1, 3]") == sp.Rational(4 * 2 * 3 * 4 * 5, 6 * 7 * 8 * 9)
    with pytest.raises(ImpossibleObservation):
        model.evidence("k = [0, 1, 3], n = 5")


def test_a_chain_takes_its_length_from_its_data():
    chain = bs.Model(
        "rho ~ Uniform(-1, 1); x[1] ~ Normal(0, sd=1)\n"
        "x[i] ~ Normal(rho*x[i-1], sd=1) for i in 2..n"
    )
    assert chain.mle("rho", "x = [2, 1, 1]") == sp.Rational(2 + 1, 4 + 1)


def test_the_information_about_a_vector_is_refused():
    model = bs.Model("X: Matrix(n, p); b ~ Flat(); y ~ MultivariateNormal(X@b, Identity(n))")
    with pytest.raises(ModelError, match="several entries"):
        model.fisher_information("b", "y, X = [[1, 0], [1, 1]]")


def test_a_weighted_loss_may_leave_only_an_end():
    coin = bs.Model("p ~ Uniform(0, 1); k ~ Binomial(n, p)")
    loss = "(p - estimate)^2/(p*(1 - p))"
    rule = coin.estimator("p", "k", loss=loss)
    assert (rule.expr, rule.risk()) == (k / n, 1 / n)
    assert [coin.estimator("p", f"k = {j}, n = 3", loss=loss).expr for j in (0, 3)] == [0, 1]


def test_an_error_carries_the_conditions_of_its_rule():
    model = bs.Model("mu ~ Flat(); v ~ Density(1/v, 0, oo); y[i] ~ Normal(mu, var=v) for i in 1..n")
    bias = model.estimator("v", "y", "lms").bias().subs("v", 1)
    assert [bias.subs(n, size) for size in (1, 2, 3, 5)] == [sp.nan, sp.oo, sp.oo, 1]


def test_data_that_leave_the_posterior_improper_leave_its_mean_no_bias():
    model = bs.Model("l ~ Density(1/l, 0, oo); k ~ Poisson(l)")
    with pytest.raises(UndefinedMoment):
        model.estimator("l", "k", "lms").bias()
    assert model.estimator("l", "k", "mle").bias() == 0


def test_the_likeliest_of_many_hypotheses_at_the_data():
    model = bs.Model("N ~ DiscreteUniform(1, 20); k ~ Hypergeometric(N + 4, 4, 4)")
    best = max(range(1, 21), key=lambda j: sp.binomial(j, 2) / sp.binomial(j + 4, 4))
    assert model.estimator("N", "k = 2", "map").expr == best


def test_the_bias_of_an_mle_does_not_assume_a_proper_posterior():
    model = bs.Model("l ~ Density(1/l^3, 0, oo); y[i] ~ Exponential(rate=l) for i in 1..n")
    bias = model.estimator("l", "y", "mle").bias().subs("l", 1)  # E[n/sum(y)] = n l/(n - 1)
    assert [bias.subs(n, size) for size in (1, 2)] == [sp.oo, 1]


def test_a_rule_may_take_the_maximum_of_an_observed_maximum():
    model = bs.Model("a ~ Bernoulli(1/2); b ~ DiscreteUniform(0, 2)")
    # The rule is 2 if b is, and 1 otherwise; its squared error averages 5/2 and 1/2 there.
    assert model.estimator("a", "max(a, b)", "max(max(a, b), 1)").mse() == sp.Rational(7, 6)
