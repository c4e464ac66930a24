"""The MLE, the BIC and comparisons do not depend on how a model is spelled."""

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from scipy import stats

import bayes_sym as bs

FLIPS = "y[i] ~ Bernoulli({p}) for i in 1..n"


@pytest.mark.parametrize(
    ("law", "given"),
    [
        (FLIPS, {"y": [1] * 6 + [0] * 4}),
        (FLIPS, "sum(y) = 6, n = 10"),
        (FLIPS, "mean(y) = 0.6, n = 10"),
        (FLIPS + "; s = sum(y)", "s = 6, n = 10"),
        (FLIPS, [", ".join(f"y[{i}] = {int(i <= 6)}" for i in range(1, 11)), "n = 12"]),
        ("k ~ Binomial(10, {p})", "k = 6"),
        ("k ~ Binomial(10, {p}); f = k/10", "f = 0.6"),
        ("k[j] ~ Binomial(m[j], {p}) for j in 1..J", "k = [1, 5], m = [3, 7]"),
        ("j ~ Binomial(4, {p}); k ~ Binomial(6, {p}); z = j + k", "z = 6"),
        ("c ~ Multinomial(10, [{p}, 1 - {p}])", "c = [6, 4]"),
        ("c[i] ~ Multinomial(5, [{p}, 1 - {p}]) for i in 1..n", "c = [[2, 3], [4, 1]]"),
    ],
)
def test_six_heads_in_ten(law, given):
    free, fair = bs.Model("t ~ Beta(2, 3); " + law.format(p="t")), bs.Model(law.format(p="1/2"))
    want = np.log(10) - 2 * (6 * np.log(1.2) + 4 * np.log(0.8))
    assert float(free.bic(given) - fair.bic(given)) == pytest.approx(want)
    assert free.mle("t", given) == sp.Rational(3, 5)


@pytest.mark.parametrize(
    "pair",
    [
        (
            ("w ~ Dirichlet([1, 1, 1]); c ~ Multinomial(4, w)", "c = [1, 1, 2]"),
            ("p ~ Flat(); q ~ Flat(); a ~ Binomial(4, p); b ~ Binomial(4 - a, q)", "a = 1, b = 1"),
        ),
        (
            (
                "t[j] ~ Beta(1, 1) for j in 1..2; k[j] ~ Binomial(9, t[j]) for j in 1..2",
                "k = [1, 7]",
            ),
            (
                "a ~ Beta(1, 1); b ~ Beta(1, 1); x ~ Binomial(9, a); y ~ Binomial(9, b)",
                "x = 1, y = 7",
            ),
        ),
        (
            ("m ~ Flat(); v ~ Flat(); y[i] ~ Normal(m, var=v) for i in 1..n", "y = [1, 2, 3]"),
            (
                "m ~ Flat(); s ~ Flat(); y[i] ~ Normal(m, sd=s) for i in 1..3",
                "sum(y) = 6, sum(y^2) = 14",
            ),
        ),
        (
            ("T ~ Normal(0, sd=3); W ~ Normal(0, sd=1); X = T + W", "X = 1"),
            ("T ~ Normal(0, sd=3); X ~ Normal(T, sd=1)", "X = 1"),
        ),
        (
            ("t ~ Mixture([0.5, 0.5], [Beta(1, 2), Beta(3, 1)]); k ~ Binomial(4, t)", "k = 1"),
            ("t ~ Uniform(0, 1); k ~ Binomial(4, t)", "k = 1"),
        ),
        (
            (
                "w ~ Beta(1, 1); z[i] ~ Bernoulli(w) for i in 1..2\n"
                "y[i] ~ Normal(3*z[i], sd=1) for i in 1..2",
                "y = [0, 2]",
            ),
            (
                "w ~ Beta(1, 1); a ~ Bernoulli(w); b ~ Bernoulli(w)\n"
                "x ~ Normal(3*a, sd=1); y ~ Normal(3*b, sd=1)",
                "x = 0, y = 2",
            ),
        ),
        (
            ("t ~ PointMass(1/2); k ~ Binomial(4, t)", "k = 1"),
            ("k ~ Binomial(4, 1/2)", "k = 1"),
        ),
    ],
)
def test_equal_models_have_one_bic(pair):
    first, second = (float(bs.Model(text).bic(given)) for text, given in pair)
    assert first == pytest.approx(second)


def test_the_bic_has_a_value_where_every_flip_is_tails():
    formula = bs.Model("t ~ Beta(1, 1); k ~ Binomial(n, t)").bic("k")
    assert formula.subs({"n": 5, "k": 0}) == sp.log(5)


@pytest.mark.parametrize("spread", ["sd=s", "var=s^2"])
def test_the_mle_of_an_sd(spread):
    model = bs.Model(f"mu ~ Flat(); s ~ Flat(); x[i] ~ Normal(mu, {spread}) for i in 1..N")
    assert model.verify("MLE[s | x] = sqrt(sum((x - mean(x))^2)/N)").status == "proved"


@pytest.mark.parametrize(
    ("prior", "x", "want"),
    [
        ("t ~ Mixture([0.5, 0.5], [PointMass(0), Normal(0, sd=2)])", 1, 1),
        ("t ~ Mixture([0.5, 0.5], [PointMass(0), Uniform(1, 3)])", 2, 2),
        ("t ~ Mixture([0.5, 0.5], [PointMass(0), Uniform(1, 3)])", 0.25, 0),
        ("t ~ Mixture([0.5, 0.5], [Uniform(0, 1.9), Uniform(1, 3)])", 2, 2),
        ("a ~ Uniform(0, 1); t ~ Uniform(0, a)", 3, 1),
    ],
)
def test_only_the_support_of_the_prior_counts(prior, x, want):
    assert bs.Model(f"{prior}; x ~ Normal(t, sd=1)").mle("t", {"x": x}) == want


def test_discrete_noise_is_summed_out():
    model = bs.Model("S ~ Poisson(2); W ~ Poisson(2.5); X = S + W")
    assert model.mle("S", "X = 7") == 5  # the likeliest background is 2


def test_a_model_that_rules_the_data_out():
    models = {
        name: bs.Model(f"k ~ {law}")
        for name, law in {
            "two": "Binomial(2, 1/2)",
            "any": "Poisson(1)",
            "one": "Bernoulli(1/2)",
        }.items()
    }
    table = bs.compare(models, "k = 3")
    assert [row.bayes_factor for row in table.values()] == [1, sp.oo, None]
    assert table.bayes_factor("any", "two") == sp.oo
    with pytest.raises(bs.ImpossibleObservation):
        table.bayes_factor("one", "two")


def test_a_derived_reading_is_compared_as_the_density_that_it_is():
    noisy = bs.Model("T ~ Normal(0, sd=1); W ~ Normal(0, sd=1); X = T + W")
    models = {"noisy": noisy, "plain": bs.Model("X ~ Normal(0, sd=1)")}
    table = bs.compare(models, "X = 1", prior=pd.Series({"plain": 0.25, "noisy": 0.75}))
    first, second = 3 * stats.norm.pdf(1, scale=np.sqrt(2)), stats.norm.pdf(1)
    assert float(table["noisy"].posterior) == pytest.approx(first / (first + second))
    with pytest.raises(bs.ModelError, match="density"):
        bs.compare({"noisy": noisy, "counts": bs.Model("X ~ Poisson(1)")}, "X = 1")


def test_a_mass_beside_a_density_is_no_density():
    models = {
        law: bs.Model(f"x ~ Normal(0, sd=1); k ~ {law}(1)") for law in ("Poisson", "Exponential")
    }
    with pytest.raises(bs.ModelError, match="gives k a probability"):
        bs.compare(models, "x = 0, k = 1")


@pytest.mark.parametrize(
    "other",
    ["y[i] ~ Normal(0, sd=1) for i in 1..n", "y ~ MultivariateNormal([0, 0, 0], Identity(3))"],
)
def test_data_on_an_atom_are_not_weighed_against_a_density(other):
    spike = "y[i] ~ Mixture([0.5, 0.5], [PointMass(0), Normal(0, sd=1)]) for i in 1..n"
    models = {"spike": bs.Model(spike), "other": bs.Model(other)}
    with pytest.raises(bs.ModelError, match="cannot be compared"):
        bs.compare(models, "y = [0, 0, 1]")
    assert float(bs.compare(models, "y = [2, 3, 1]")["spike"].posterior) == pytest.approx(1 / 9)


def test_a_rate_has_its_mle_though_the_change_point_has_a_flat_top():
    model = bs.Model(
        "a ~ Exponential(1); b ~ Exponential(1); t ~ Uniform(1, 6);"
        " y[i] ~ Poisson(a if i < t else b) for i in 1..n"
    )
    assert model.mle("a", "y = [6, 5, 7, 0, 1, 0]") == 6


def test_a_target_with_one_value_at_two_maxima_has_an_mle():
    model = bs.Model(
        "a ~ Flat(); b ~ Flat();"
        " y[i] ~ Mixture([1/2, 1/2], [Normal(a, sd=1), Normal(b, sd=1)]) for i in 1..n"
    )
    assert float(model.mle("max(a, b)", "y = [-10, -11, 10, 13]")) == pytest.approx(11.5)


def test_a_comparison_in_symbolic_data_knows_each_support():
    dice = {faces: bs.Model(f"k ~ DiscreteUniform(1, {faces})") for faces in ("6", "12")}
    row = bs.compare(dice, "k")["12"]
    assert [row.posterior.subs("k", k) for k in (3, 9)] == [sp.Rational(1, 3), 1]
    assert row.bayes_factor.subs("k", 9) == sp.oo


def test_a_comparison_in_a_symbolic_bound_knows_where_the_data_are_impossible():
    models = {"a": bs.Model("y ~ Uniform(0, a)"), "b": bs.Model("y ~ Uniform(0, 3)")}
    posterior = bs.compare(models, "y = 2")["b"].posterior
    assert [posterior.subs("a", a) for a in (1, 3)] == [1, sp.Rational(1, 2)]
