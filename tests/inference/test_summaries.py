"""Formulas of the data that are observed in place of the data."""

import pickle

import pytest
import sympy as sp

import bayes_sym as bs

FLIPS = bs.Model("p ~ Beta(2, 3); y[i] ~ Bernoulli(p) for i in 1..n")
PAIR = bs.Model("a ~ Normal(0, sd=1); b ~ Normal(0, sd=1)")
HEIGHTS = bs.Model("mu ~ Normal(0, sd=1); y[i] ~ Normal(mu, sd=1) for i in 1..n")


@pytest.mark.parametrize(
    "summary, value", [("sum(y)", 3), ("mean(y)", sp.Rational(3, 10)), ("sum(y) + 1", 4)]
)
def test_a_summary_with_no_value_stands_for_itself(summary, value):
    post = FLIPS.posterior("p", summary)
    assert post.family == "Beta"
    assert post.mean().subs({summary: value, "n": 10}) == sp.Rational(5, 15)
    assert post.subs({summary: value, "n": 10}).mean() == sp.Rational(5, 15)


def test_a_summary_keeps_its_name_when_the_plate_is_written_out():
    assert FLIPS.expect("y[1]", "sum(y), n = 3").subs("sum(y)", 2) == sp.Rational(2, 3)


def test_an_observed_sum_prints_in_brackets():
    mean = PAIR.expect("a", "a + b")
    assert (str(mean), bs.latex(mean)) == ("(a + b)/2", r"\frac{a + b}{2}")
    assert pickle.loads(pickle.dumps(mean)) == mean


def test_data_tell_no_more_than_the_summary_that_was_observed():
    model = bs.Model("t ~ Pareto(1, 2); y[i] ~ Uniform(0, t) for i in 1..2")
    # The smaller of two has the density 2 (t - m)/t^2, so at m = 1 the kernel is (t - 1)/t^5.
    assert model.posterior("t", "min(y)").subs(y=[1, 5]).mean() == 2
    with pytest.raises(bs.ModelError, match="only a \\+ b is observed"):
        PAIR.posterior("a", "a + b").subs(a=1)


@pytest.mark.parametrize(
    "given", ["mean(y) = 1, sum(y) = 5, n = 2", "mean(y) = 1, max(y) = 0, n = 3"]
)
def test_summaries_that_disagree_are_impossible(given):
    with pytest.raises(bs.ImpossibleObservation):
        HEIGHTS.expect("mu", given)


def test_a_summary_does_not_hide_a_support_that_differs_by_hypothesis():
    model = bs.Model("h ~ Bernoulli(1/2); y[i] ~ Uniform(0, 2 if h == 1 else 1) for i in 1..2")
    # Triangular densities at 3/2: 1/2 on (0, 2), and 3/8 on (0, 4).
    assert model.prob("h = 1", "sum(y) = 3/2") == sp.Rational(3, 7)


def test_an_element_with_a_free_index_is_not_the_prior():
    model = bs.Model("t[j] ~ Beta(1, 1) for j in 1..J; k[j] ~ Binomial(10, t[j]) for j in 1..J")
    assert model.ask("E[t[j] | k = [1, 9]]").subs("j", 2) == sp.Rational(5, 6)
    with pytest.raises((bs.ModelError, bs.TooComplex)):
        model.posterior("t[j]", "k")


def test_the_largest_element_bounds_the_other_summaries():
    model = bs.Model("t ~ Uniform(0, 10); y[i] ~ Uniform(0, t) for i in 1..n")
    with pytest.raises(bs.ImpossibleObservation):
        model.evidence("max(y) = 4, min(y) = 2, n = 1")
    with pytest.raises(bs.ImpossibleObservation):
        model.expect("t", "max(y) = 4, mean(y) = 0.1, n = 10")


def test_the_sum_of_no_data_says_nothing():
    assert FLIPS.expect("p", "sum(y) = 0, n = 0") == sp.Rational(2, 5)


@pytest.mark.parametrize("rows", [2, 40])
def test_one_component_of_a_derived_vector(rows):
    model = bs.Model("X: Matrix(n, 2); b ~ MultivariateNormal(0, Identity(2)); eta = X @ b")
    design = {"X": [[1, k + 1] for k in range(rows)]}
    assert list(model.expect("b", [design, "eta[1] = 6"])) == [3, 3]


def test_a_query_inside_a_query_is_refused():
    with pytest.raises(bs.ModelError, match="inside another"):
        PAIR.ask("E[(a - E[a])^2]")


@pytest.mark.parametrize("n", [3, 8, 30])
def test_an_event_on_one_element_of_a_censored_plate(n):
    model = bs.Model(f"""r ~ Gamma(2, rate=1); w ~ Exponential(r)
        y[i] ~ Exponential(r) for i in 1..{n}""")
    assert model.expect("r", "y[i] > 1, y[1] > 20, w = 1") == sp.Rational(3, 1 + (n - 1) + 20 + 1)


@pytest.mark.parametrize("n", [3, 8])
def test_one_element_must_suit_the_family_that_it_feeds(n):
    model = bs.Model(f"""t[j] ~ Normal(0, sd=1) for j in 1..{n}; k ~ Poisson(t[1])
        y[j] ~ Normal(t[j], sd=1) for j in 1..{n}""")
    with pytest.raises(bs.ModelError, match="need not be"):
        model.expect("k", {"y": [1] * n})
