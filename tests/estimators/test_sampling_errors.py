"""Errors over data that are fractional, derived, tied or unlike, against books and enumeration."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import bayes_sym as bs

p, n, v, r, a, b, t, T = sp.symbols("p n v r a b t T")
SHARE = bs.Model("p ~ Uniform(0, 1); k ~ Binomial(n, p); f = k/n")
FLIPS = bs.Model("p ~ Uniform(0, 1); y[i] ~ Bernoulli(p) for i in 1..n")
DICE = bs.Model("a ~ DiscreteUniform(1, n); b ~ DiscreteUniform(1, n); z = a + b")
TEST = bs.Model("""h ~ Categorical({"well": 0.5, "ill": 0.5})
    r ~ Bernoulli(0.9 if h == "ill" else 0.2)""")


def equal(got, want):
    return sp.cancel(got - want) == 0


@pytest.mark.parametrize(
    ("model", "seen", "share"),
    [
        (SHARE, "f", "f"),
        (SHARE, "k/n", "k/n"),
        (FLIPS, "mean(y)", "sum(y)/n"),
        (FLIPS, "sum(y)", "mean(y)"),
    ],
)
def test_a_proportion_is_as_good_as_its_count(model, seen, share):
    assert equal(model.estimator("p", seen, "lms").mse(), 1 / (6 * (n + 2)))
    assert equal(model.estimator("p", seen, share).risk(), p * (1 - p) / n)
    assert equal(model.fisher_information("p", seen), n / (p * (1 - p)))
    counts = np.arange(11)
    low, high = stats.beta.interval(0.9, counts + 1, 11 - counts)
    want = stats.binom.pmf(counts, 10, 0.3)[(low <= 0.3) & (high >= 0.3)].sum()
    assert float(model.coverage("p", f"{seen}, n = 10", 0.9).subs(p, 0.3)) == pytest.approx(want)


@pytest.mark.parametrize(
    "law",
    [
        "Categorical({0.5: p, 1.5: 1 - p})",
        'Categorical({"heads": p, "tails": 1 - p})',
        "Mixture([p, 1 - p], [PointMass(0), Exponential(1)])",
    ],
)
def test_one_flip_in_any_disguise(law):
    model = bs.Model(f"p ~ Uniform(0, 1); x ~ {law}")
    assert model.estimator("p", "x").mse() == sp.Rational(1, 18)
    assert equal(model.fisher_information("p", "x"), 1 / (p * (1 - p)))


def test_a_censored_reading_keeps_its_atom():
    model = bs.Model("T ~ Normal(0, sd=1); W ~ Normal(0, sd=1); X = max(0, T + W)")
    # Var(T) less the mean square of E[T | X], which is X/2, or -1/sqrt(pi) at 0.
    assert float(model.estimator("T", "X").mse()) == pytest.approx(3 / 4 - 1 / (2 * np.pi))
    assert float(model.fisher_information("T", "X").subs(T, 0)) == pytest.approx(0.5 + 1 / np.pi)


def test_guessing_a_die_from_the_sum():
    rule = DICE.estimator("a", "z, n = 6", "map")
    assert rule.error_probability() == sp.Rational(25, 36)  # one right guess for each of 11 sums
    assert [h for h, when in rule.regions().items() if when.subs("z", 9)] == [3]
    assert DICE.estimator("a", "z, n = 100", "map").error_probability() == 1 - sp.S(199) / 100**2
    mean = DICE.estimator("a", "z, n = 6", "lms")
    for truth in range(1, 7):
        errors = [Fraction(other - truth, 2) for other in range(1, 7)]
        assert mean.bias().subs(a, truth) == sum(errors) / 6
        assert mean.risk().subs(a, truth) == sum(e**2 for e in errors) / 6
    with pytest.raises(bs.ImpossibleObservation):
        DICE.estimator("a", "z = 13, n = 6", "map").expr  # noqa: B018


def test_counts_over_a_background():
    model = bs.Model("S ~ Poisson(2); W ~ Poisson(3); X = S + W")
    assert equal(model.estimator("S", "X").bias(), (6 - 3 * sp.Symbol("S")) / 5)
    assert model.estimator("S", "X = 4", "map").expr == 1  # 1 and 2 tie
    total, signal = np.ogrid[:60, :60]
    table = stats.poisson.pmf(signal, 2) * stats.poisson.pmf(total - signal, 3)
    want = (table * (table.round(14).argmax(axis=1)[:, None] - signal) ** 2).sum()
    assert float(model.estimator("S", "X", "map").mse()) == pytest.approx(want)


def test_what_lies_between_the_target_and_the_data_is_averaged():
    thinned = bs.Model("r ~ Flat(); N ~ Poisson(r); k ~ Binomial(N, 1/2)")
    assert thinned.estimator("r", "k", "2*k").risk() == 2 * r
    backwards = bs.Model("x ~ Normal(0, sd=1); t ~ Normal(x, sd=1)")
    assert backwards.estimator("t", "x").bias() == -t / 2


def test_the_linear_rule_weighs_each_element():
    model = bs.Model("T ~ Normal(0, sd=1); X[i] ~ Normal(T, sd=s[i]) for i in 1..n")
    assert model.estimator("T", {"X": [1, 5], "s": [1, 10]}, "llms").expr == sp.Rational(105, 201)
    rule = model.estimator("T", ["X", {"s": [1, 10]}], "llms")
    assert rule.mse() == sp.Rational(100, 201)
    assert rule.compile()(X=[1, 5]) == pytest.approx(105 / 201)
    exposed = bs.Model("r ~ Gamma(a, rate=b); y[i] ~ Poisson(r*t[i]) for i in 1..n")
    assert equal(exposed.estimator("r", "y", "llms").expr, exposed.expect("r", "y"))
    groups = bs.Model("""m ~ Normal(0, sd=1); t[j] ~ Normal(m, sd=1) for j in 1..3
        y[j] ~ Normal(t[j], sd=1) for j in 1..3""")
    given = "y = [1, 2, 7]"
    assert groups.estimator("t[1]", given, "llms").expr == groups.expect("t[1]", given)


def test_the_errors_of_a_sample_variance():
    model = bs.Model("mu ~ Flat(); v ~ Flat(); y[i] ~ Normal(mu, var=v) for i in 1..n")
    assert equal(model.estimator("v", "y", "mle").risk(), (2 * n - 1) * v**2 / n**2)
    unbiased = model.estimator("v", "y", "sum((y - mean(y))^2)/(n - 1)")
    assert equal(unbiased.risk(), 2 * v**2 / (n - 1))


def test_a_median_of_hypotheses_from_a_plate():
    model = bs.Model("a ~ DiscreteUniform(1, 3); y[i] ~ Bernoulli(a/4) for i in 1..2")
    want = Fraction(0)
    for y in product((0, 1), repeat=2):
        weights = {h: Fraction(h ** sum(y) * (4 - h) ** (2 - sum(y)), 48) for h in (1, 2, 3)}
        want += min(sum(w * abs(h - g) for h, w in weights.items()) for g in weights)
    assert model.estimator("a", "y", loss="absolute").expected_loss() == want


ACTIONS = {("ill", "treat"): 1, ("ill", "wait"): 5, ("well", "treat"): 1, ("well", "wait"): 0}


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: FLIPS.estimator("p", "sum(y)", "y[1]"), bs.ModelError, "not observed"),
        (lambda: FLIPS.estimator("p", "y", loss="-abs(estimate - p)"), bs.ModelError, "grow"),
        (lambda: SHARE.estimator("p", "k, n = 4", "1/k").mse(), bs.UndefinedMoment, "no value"),
        (lambda: DICE.estimator(["a", "b"], "z"), bs.ModelError, "several entries"),
        (lambda: TEST.estimator("h", "r", '"Ill" if r else "well"'), bs.ModelError, "mean ill"),
        (lambda: TEST.estimator("h", "r", "map", ACTIONS).risk(), bs.ModelError, "lacks"),
        (lambda: TEST.estimator("h", "r", loss=ACTIONS).error_probability(), bs.ModelError, "no v"),
    ],
)
def test_refusals(call, error, words):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.parametrize("target", ["b", "z - a", "abs(z - a)"])
def test_the_truth_is_fixed_however_the_target_is_spelled(target):
    model = bs.Model("a ~ Binomial(3, 1/3); b ~ DiscreteUniform(1, 2); z = a + b")
    bias = model.estimator(target, "z", "z/2").bias()
    assert [bias.subs("b", b) for b in (1, 2)] == [Fraction(1 + b, 2) - b for b in (1, 2)]


@pytest.mark.parametrize(
    "readings, data, values",
    [
        ("x ~ Normal(u*h, sd=1); y ~ Normal(w*h, sd=1)", "x, y", {"u": 0, "w": 0}),
        ("x ~ Normal(u*h, sd=s if h == 1 else 1)", "x", {"u": 0, "s": 1}),
        ("x ~ Cauchy(u*h, 1)", "x", {"u": 0}),
        ("x ~ Logistic(u*h, 1)", "x", {"u": 0}),
    ],
)
def test_hypotheses_that_constants_make_alike_are_guessed_half_the_time(readings, data, values):
    rule = bs.Model(f"h ~ Bernoulli(p); {readings}").estimator("h", data, "map")
    error = rule.error_probability().subs({**values, "p": sp.Rational(1, 2)})
    assert float(error) == pytest.approx(0.5)


def test_a_bias_has_its_value_at_the_ends_of_the_range():
    coin = bs.Model("t ~ Uniform(0, 1); k ~ Binomial(n, t)")
    bias = coin.estimator("t", "k", "1/(k + 1)").bias().subs("n", 2)
    assert [bias.subs("t", t) for t in (0, 1)] == [1, sp.Rational(1, 3) - 1]


def test_the_linear_rule_holds_for_the_constants_with_a_finite_variance():
    rule = bs.Model("x ~ Pareto(1, a); y ~ Normal(x, sd=1)").estimator("x", "y", "llms")
    assert float(rule.mse().subs("a", 3)) == pytest.approx(3 / 7)  # v/(v + 1), with v = 3/4
    assert rule.expr.subs("a", 2) is sp.nan
