"""Data in every form give the same answer, and bad data are refused with their place."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sympy as sp
from scipy import special, stats

import bayes_sym as bs

COIN = bs.Model("q ~ Uniform(0, 1); y[i] ~ Bernoulli(q) for i in 1..n")
NORMAL = bs.Model("mu ~ Flat(); v ~ Density(1/v, 0, oo); y[i] ~ Normal(mu, var=v) for i in 1..n")
FLIPS = [1, 1, 0, 1, 0]


@pytest.mark.parametrize(
    "given",
    [
        "y = [1, 1, 0, 1, 0]",
        "sum(y) = 3, n = 5",
        "mean(y) = 0.6; n = 5",
        {"y": tuple(FLIPS)},
        *(
            {"y": np.array(FLIPS, dtype=kind)}
            for kind in (bool, np.uint8, np.int64, np.float16, np.float32, object)
        ),
        {"y": pd.Series(FLIPS, index=range(5, 10), dtype="Int64")},
        {"y": pl.Series(FLIPS).cast(pl.Boolean)},
        pd.DataFrame({"y": FLIPS, "unused": list("abcde")}),
        pl.DataFrame({"y": FLIPS}),
        [{sp.Symbol("y"): FLIPS}, "n = 5"],
    ],
)
def test_forms_of_data(given):
    assert dict(COIN.posterior("q", given).params) == {"a": 4, "b": 3}


@pytest.mark.parametrize("length", [5, 20_000])
@pytest.mark.parametrize(
    ("bad", "error"),
    [
        (np.nan, bs.ModelError),
        (None, bs.ModelError),
        (np.inf, bs.BayesSymError),
        (2, bs.ImpossibleObservation),
        (0.5, bs.ImpossibleObservation),
    ],
)
def test_a_bad_value_is_named(length, bad, error):
    data = [1, 0, 1, bad] + [0] * (length - 4)
    for form in (list, pd.Series):
        with pytest.raises(error, match=r"y\[4\]"):
            COIN.posterior("q", {"y": form(data)})


@pytest.mark.parametrize(
    ("given", "error", "words"),
    [
        ("y = [1, 0], n = 3", bs.ModelError, "2 values, but n is 3"),
        ("yy = [1, 0]", bs.ModelError, "Did you mean y"),
        ("y = 1", bs.ModelError, "needs a list"),
        ("sum(y) = 6, n = 5", bs.ImpossibleObservation, "no data"),
        ({"y": [[1, 0], [1]]}, bs.ModelError, r"y\[2\]"),
    ],
)
def test_bad_givens(given, error, words):
    with pytest.raises(error, match=words):
        COIN.posterior("q", given)


def test_no_data_leave_the_prior():
    assert COIN.posterior("q", {"y": []}).mean() == sp.S.Half


def test_floats_are_read_by_their_shortest_decimal():
    assert NORMAL.expect("mu", {"y": np.array([0.1, 0.2, 0.6], dtype=np.float32)}) == sp.Rational(
        3, 10
    )


def test_long_data_far_from_zero_are_centred():
    y = 1e9 + np.random.default_rng(0).normal(size=50_000)
    posterior = NORMAL.posterior("v", {"y": y})
    assert float(posterior.params["scale"]) == pytest.approx(
        len(y) * (y - 1e9).var() / 2, rel=1e-11
    )


def test_the_evidence_of_long_counts():
    y = np.random.default_rng(0).poisson(3, 30_000)
    model = bs.Model("r ~ Exponential(1); y[i] ~ Poisson(r) for i in 1..n")
    truth = (
        special.gammaln(1 + y.sum())
        - (1 + y.sum()) * np.log(1 + len(y))
        - special.gammaln(y + 1).sum()
    )
    assert float(model.log_evidence({"y": y})) == pytest.approx(truth, rel=1e-12)


def test_summaries_give_the_t_interval():
    general = NORMAL.posterior("mu", "y")
    for posterior in (
        NORMAL.posterior("mu", "mean(y) = 3, sd(y) = 2, n = 10"),
        general.subs({"mean(y)": 3, "var(y)": 4}, n=10),
    ):
        assert [float(end) for end in posterior.interval(0.9)] == pytest.approx(
            stats.t.interval(0.9, 9, 3, 2 / np.sqrt(10))
        )


@pytest.mark.parametrize(
    "prior",
    [
        "Beta(2, 3)",
        "Truncated(Normal(0.5, sd=1), 0, 1)",
        "Mixture([0.5, 0.5], [PointMass(0.5), Beta(1, 1)])",
    ],
)
def test_a_posterior_is_the_next_prior(prior):
    first = bs.Model(f"q ~ {prior}; k ~ Binomial(n, q)")
    yesterday, both = first.posterior("q", "k = 2, n = 5"), first.expect("q", "k = 6, n = 11")
    for today in (
        bs.Model("q ~ old; k ~ Binomial(6, q)", old=yesterday),
        bs.Model("k ~ Binomial(6, q)", q=yesterday),
    ):
        assert float(today.expect("q", "k = 4")) == pytest.approx(float(both), rel=1e-14)


def test_a_prior_that_still_holds_the_new_datas_name_is_refused():
    yesterday = bs.Model("q ~ Beta(1, 1); k ~ Binomial(5, q)").posterior("q", "k")
    with pytest.raises(bs.ModelError, match="subs"):
        bs.Model("q ~ old; k ~ Binomial(6, q)", old=yesterday)


def test_a_model_from_symbols_answers_in_them():
    a, b, rate = sp.symbols("a b rate", positive=True)
    n, k, y = sp.symbols("n k y", integer=True)
    model = bs.Model(
        {rate: bs.Gamma(a, rate=b), k: bs.Poisson(rate), y: bs.IID(bs.Poisson(rate), n)}
    )
    assert model.posterior(rate, k).mean() == (a + k) / (b + 1)
    assert model.expect(rate, {y: [1, 4]}) == (a + 5) / (b + 2)
    assert model.prob(k < 1) == b**a / (b + 1) ** a


def test_subs_checks_the_conditions():
    posterior = bs.Model("lambda ~ Gamma(a, rate=1); k ~ Poisson(lambda)").posterior("lambda", "k")
    assert pickle.loads(pickle.dumps(posterior)).subs(a=1, k=3).mean() == 2
    for values, error in (
        ({"a": -1}, bs.ModelError),
        ({"k": 1.5}, bs.ImpossibleObservation),
        ({"lambda_": 1}, bs.ModelError),
        ({"b": 1}, bs.ModelError),
    ):
        with pytest.raises(error):
            posterior.subs(**values)


def test_data_with_no_path_to_the_target_draw_a_warning():
    model = bs.Model("theta ~ Beta(1, 1); k ~ Binomial(5, thetaa)")
    with pytest.warns(bs.UnusedDataWarning, match="Did you mean theta"):
        model.posterior("theta", "k = 2")


def test_a_formula_is_nan_where_the_posterior_is_improper():
    mean = bs.Model("q ~ Density(1/(q*(1 - q)), 0, 1); k ~ Binomial(5, q)").expect("q", "k")
    assert (mean.subs("k", 2), mean.subs("k", 0)) == (sp.Rational(2, 5), sp.nan)


def test_a_total_of_counts_is_whole_but_a_mean_may_be_rounded():
    counts = bs.Model("r ~ Gamma(1, rate=1); y[i] ~ Poisson(r) for i in 1..n")
    assert float(counts.expect("r", "mean(y) = 2.33, n = 3")) == pytest.approx(2, abs=0.01)
    with pytest.raises(bs.ImpossibleObservation, match="sum"):
        counts.posterior("r", "sum(y) = 2.5, n = 3")


def test_the_density_of_a_plate_at_a_point():
    model = bs.Model("mu ~ Normal(0, sd=2); y[i] ~ Normal(mu, sd=1) for i in 1..n")
    truth = stats.multivariate_normal.pdf([1, 2], cov=4 + np.eye(2))
    assert float(model.ask("f(y = [1, 2])")) == pytest.approx(truth)


def test_counts_in_order_of_frequency_are_not_read_by_position():
    model = bs.Model("p ~ Dirichlet([1, 1, 1]); c ~ Multinomial(n, p)")
    counts = pd.Series([0, 1, 1, 1, 2, 2]).value_counts()
    with pytest.raises(bs.ModelError, match="sort_index"):
        model.posterior("p", {"c": counts})
    assert list(9 * model.posterior("p", {"c": counts.sort_index()}).mean()) == [2, 4, 3]


SLOPE = "b ~ Normal(0, var=v); v ~ InverseGamma(2, 1); y[i] ~ Normal(b*x[i], var=v) for i in 1..n"


@pytest.mark.parametrize(
    "given",
    [
        "x = [1, 1, 2, 2, 3], sum(x*y) = 19, sum(y^2) = 18",
        "n = 5, sum(x^2) = 19, sum(x*y) = 19, sum(y^2) = 18",
        "x = [1, 1, 1], sum(x*y) = 9, sum(y) = 4, sum(y^2) = 100",
    ],
)
def test_sums_that_no_data_have_against_a_column_are_impossible(given):
    with pytest.raises(bs.ImpossibleObservation):
        bs.Model(SLOPE).expect("v", given)


def test_sums_against_a_column_give_the_least_squares_slope():
    model = bs.Model("a ~ Flat(); b ~ Flat(); y[i] ~ Normal(a + b*x[i], sd=1) for i in 1..n")
    assert model.expect("b", "x = [0, 1, 3], sum(y) = 4, sum(x*y) = 9") == sp.Rational(11, 14)


@pytest.mark.parametrize("size", [1e-170, 1e305])
def test_long_data_whose_squares_leave_float64_are_refused(size):
    model = bs.Model("v ~ Jeffreys(); y[i] ~ Normal(0, var=v) for i in 1..n")
    with pytest.raises(bs.TooComplex, match="Rescale"):
        model.expect("v", {"y": np.full(20001, size)})


def test_a_letter_x_for_times_is_refused():
    with pytest.raises(bs.ModelError, match="multiplication"):
        bs.Model("d ~ Bernoulli(1x10^-3)")
