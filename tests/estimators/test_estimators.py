"""Estimators against theorems, simulation and the books."""

import random

import numpy as np
import pytest
import sympy as sp
from matplotlib.figure import Figure
from scipy import stats

import bayes_sym as bs

COIN = bs.Model("p ~ Beta(a, b); k ~ Binomial(n, p)")
NORMAL = bs.Model("mu ~ Normal(m, sd=s); y[i] ~ Normal(mu, sd=sigma) for i in 1..n")
SIGNAL = bs.Model("T ~ Categorical({1: p, 2: q, 3: 1 - p - q}); W ~ Normal(0, sd=sigma); X = T + W")
a, b, n, p, k, m, s, sigma, X = sp.symbols("a b n p k m s sigma X")


def random_model(seed):
    """Three hypotheses seen through counts or through noise, and a simulation of them."""
    rng, draws = random.Random(seed), np.random.default_rng(seed)
    first, second = rng.choice([0.1, 0.3, 0.45]), rng.choice([0.1, 0.2, 0.5])
    truth = draws.choice([1, 2, 3], 40_000, p=[first, second, 1 - first - second])
    text, data = [
        ("Binomial(5, t/4)", draws.binomial(5, truth / 4)),
        ("Poisson(2*t)", draws.poisson(2 * truth)),
        ("Normal(t, sd=0.8)", draws.normal(truth, 0.8)),
        ("Normal(0, sd=t)", draws.normal(0, truth)),
        ("Exponential(t)", draws.exponential(1 / truth)),
        ("Uniform(0, t)", draws.uniform(0, truth)),
    ][seed % 6]
    return (
        bs.Model(f"t ~ Categorical([{first}, {second}, 1 - {first} - {second}]); x ~ {text}"),
        truth,
        data,
    )


def assert_simulated(value, losses):
    assert abs(float(value) - losses.mean()) <= 5 * losses.std() / np.sqrt(len(losses)) + 1e-12


@pytest.mark.parametrize("seed", range(6))
def test_map_and_lms_are_best_and_match_simulation(seed):
    model, truth, data = random_model(seed)
    rules = {
        rule: model.estimator("t", "x", rule)
        for rule in ("map", "lms", "llms", "1 if x < 1.5 else 3", "2")
    }
    errors = {
        name: float(rules[name].error_probability()) for name in ("map", "1 if x < 1.5 else 3", "2")
    }
    squares = {name: float(rule.mse()) for name, rule in rules.items()}
    assert errors["map"] <= min(errors.values()) + 1e-14
    assert squares["lms"] <= min(squares.values()) + 1e-14
    assert_simulated(errors["map"], rules["map"].compile()(x=data) != truth)
    assert_simulated(squares["lms"], (rules["lms"].compile()(x=data) - truth) ** 2)
    # The overall error, totalled over the truth and over the data.
    by_truth = sum(model.prob(f"t == {t}") * rules["map"].risk().subs("t", t) for t in (1, 2, 3))
    assert float(by_truth) == pytest.approx(squares["map"], rel=1e-12)
    assert_simulated(errors["map"], rules["map"].compile("conditional_error_probability")(x=data))


def test_the_coin_for_any_n():
    coin = bs.Model("p ~ Uniform(0, 1); k ~ Binomial(n, p)")
    assert sp.cancel(coin.estimator("p", "k", "lms").mse() - 1 / (6 * (n + 2))) == 0
    assert coin.estimator("p", "k", "map").mse() == 1 / (6 * n)


def test_regions_with_symbols_never_chosen_and_in_two_pieces():
    threshold = (
        SIGNAL.estimator("T", "X", "map")
        .regions()[1]
        .subs({p: 0.3, "q": 0.4, sigma: 0.5})
        .as_set()
        .sup
    )
    assert float(threshold) == pytest.approx(1.5 + 0.25 * np.log(0.75))
    assert SIGNAL.estimator("T", "X, p = 0.45, q = 0.1, sigma = 2", "map").regions() == {
        1: X <= 2,
        2: sp.false,
        3: X > 2,
    }
    wide = (
        bs.Model("t ~ DiscreteUniform(1, 2); X ~ Normal(0, sd=t)")
        .estimator("t", "X", "map")
        .regions()[2]
        .as_set()
    )
    assert [float(piece.inf) for piece in wide.args] == pytest.approx(
        [-np.inf, np.sqrt(8 * np.log(2) / 3)]
    )


def test_a_table_of_costs():
    model = bs.Model(
        'h ~ Categorical({"well": 0.9, "ill": 0.1}); k ~ Poisson(2 if h == "well" else 5)'
    )
    rule = model.estimator("h", "k", loss={("ill", "well"): 10, ("well", "ill"): 1})
    counts = np.arange(60)
    costs = 0.9 * stats.poisson.pmf(counts, 2), stats.poisson.pmf(counts, 5)
    assert list(rule.compile()(k=counts)) == list(np.where(costs[0] < costs[1], "ill", "well"))
    assert float(rule.expected_loss()) == pytest.approx(np.minimum(*costs).sum())


def test_losses_as_formulas():
    given = "y = [1, 2], m = 0, s = 1, sigma = 1"
    linear = NORMAL.estimator("mu", given, loss="3*max(mu - estimate, 0) + max(estimate - mu, 0)")
    assert float(linear.expr) == pytest.approx(stats.norm.ppf(0.75, 1, np.sqrt(1 / 3)))
    assert NORMAL.estimator("mu", given, loss="absolute").expr == 1
    assert NORMAL.estimator(
        "mu", given, loss="exp(estimate - mu) - (estimate - mu)"
    ).expr == 1 - sp.Rational(1, 6)


def test_errors_over_a_plate():
    assert sp.cancel(NORMAL.estimator("mu", "y", "lms").mse() - 1 / (1 / s**2 + n / sigma**2)) == 0
    spread = bs.Model("mu ~ Flat(); v ~ Flat(); y[i] ~ Normal(mu, var=v) for i in 1..n")
    assert spread.estimator("v", "y", "mle").bias() == -sp.Symbol("v") / n
    ends = bs.Model("t ~ Flat(); y[i] ~ Uniform(0, t) for i in 1..n")
    assert sp.cancel(ends.estimator("t", "y", "mle").bias() + sp.Symbol("t") / (n + 1)) == 0


def test_refusals():
    flat = bs.Model("mu ~ Flat(); x ~ Normal(mu, sd=1)").estimator("mu", "x", "map")
    assert flat.risk() == 1
    with pytest.raises(bs.ImproperPrior):
        flat.mse()
    with pytest.raises(bs.ModelError, match="continuous"):
        flat.error_probability()
    with pytest.raises(bs.ModelError, match="not observed"):
        COIN.estimator("p", "k", "p/2")
    with pytest.raises(bs.ModelError, match="Did you mean median"):
        COIN.estimator("p", "k", "medain")


def test_shrinkage():
    assert COIN.posterior("p", "k").shrinkage("mode").weight == n / (a + b + n - 2)
    assert (
        sp.cancel(NORMAL.posterior("mu", "y").shrinkage().weight - n / (n + sigma**2 / s**2)) == 0
    )
    with pytest.raises(bs.ModelError, match="weighted average"):
        bs.Model("t ~ Gamma(a, rate=b); x ~ Exponential(t)").posterior("t", "x").shrinkage()


def test_normal_approximations():
    posterior = COIN.posterior("p", "k")
    for at in ("mle", "limit"):
        assert sp.cancel(posterior.normal_approximation(at).variance() - k * (n - k) / n**3) == 0
    assert posterior.normal_approximation().subs(a=2, b=2, n=8, k=2).variance() == sp.Rational(
        21, 1000
    )
    with pytest.raises(bs.ModelError, match="edge"):
        posterior.subs(a=1, b=1, n=8, k=0).normal_approximation()


@pytest.mark.parametrize("truth", [0.02, 0.3, 0.5])
def test_coverage_is_summed_exactly(truth):
    counts = np.arange(21)
    low, high = stats.beta.interval(0.9, counts + 0.5, 20.5 - counts)
    expected = stats.binom.pmf(counts, 20, truth)[(low <= truth) & (truth <= high)].sum()
    at = {p: sp.Rational(str(truth)), n: 20, a: sp.S.Half, b: sp.S.Half}
    for given in ("k", "k, n = 20, a = 1/2, b = 1/2"):
        assert float(COIN.coverage("p", given, 0.9).subs(at)) == pytest.approx(expected, rel=1e-12)


def test_every_derivation_checks_and_every_figure_draws():
    coin, signal = "k, a = 2, b = 3, n = 6", "X, p = 0.2, q = 0.5, sigma = 0.5"
    posterior = COIN.posterior("p", "k = 4, a = 2, b = 3, n = 6")
    cases = [
        (COIN.estimator("p", coin, "lms"), ["mse", "risk", "bias", "conditional_mse"]),
        (COIN.estimator("p", coin, "llms"), []),
        (
            SIGNAL.estimator("T", signal, "map"),
            ["error_probability", "conditional_error_probability"],
        ),
        (COIN.credible("p", coin), []),
        (posterior.shrinkage(), []),
        (posterior.normal_approximation(), []),
    ]
    for item, measures in cases:
        for derivation in (item.derivation(), *map(item.derivation, measures)):
            assert derivation.check()
            assert r"\begin{align*}" in derivation.latex()
        assert item.plot(Figure().subplots()).lines


@pytest.mark.parametrize("prior", ["Cauchy(0, 1)", "StudentT(2)"])
def test_an_error_is_finite_though_the_prior_has_no_variance(prior):
    model = bs.Model(f"t ~ {prior}; x ~ Normal(t, sd=2); y[i] ~ Normal(t, sd=1) for i in 1..n")
    assert model.estimator("t", "x", "x").mse() == 4
    assert model.estimator("t", "y", "mle").mse() == 1 / n
    assert model.estimator("t", "x", "x/2").mse() == sp.oo


def test_two_variances():
    model = bs.Model("h ~ Bernoulli(1/2); X ~ Normal(0, sd=2 if h == 1 else 1)")
    edge = np.sqrt(8 * np.log(2) / 3)
    truth = 0.5 + stats.norm.cdf(edge / 2) - stats.norm.cdf(edge)
    assert float(model.estimator("h", "X", "map").error_probability()) == pytest.approx(truth)


def test_an_error_that_closes_only_with_the_parameter_first():
    error = bs.Model("t ~ Gamma(a, rate=b); y ~ Exponential(t)").estimator("t", "y", "lms").mse()
    assert sp.cancel(error - a * (a + 1) / (b**2 * (a + 2))) == 0


def test_estimates_with_no_data():
    model = bs.Model("Theta ~ Categorical({1: 0.1, 2: 0.6, 3: 0.3})")
    rule = model.estimator("Theta", None, "map")
    assert (rule.expr, rule.conditional_error_probability()) == (2, sp.Rational(2, 5))
    assert model.estimator("Theta", None, "lms").expr == sp.Rational(11, 5)


def test_the_figure_of_a_uniform_inside_a_uniform():
    rule = bs.Model("T ~ Uniform(0, 1); X ~ Uniform(0, T)").estimator("T", "X", "lms")
    x, estimate = rule.plot(Figure().subplots()).lines[0].get_data()
    assert estimate == pytest.approx((x - 1) / np.log(x))


def test_many_hypotheses():
    rule = bs.Model("T ~ DiscreteUniform(1, 12); X ~ Normal(T, sd=s)").estimator("T", "X", "map")
    truth = 2 * 11 / 12 * stats.norm.cdf(-1)
    assert float(rule.error_probability().subs(s, sp.S.Half)) == pytest.approx(truth)
