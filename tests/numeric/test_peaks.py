"""No mode is lost when a sharp likelihood's mean turns or oscillates."""

import numpy as np
import pytest
from scipy import stats

import bayes_sym as bs


@pytest.mark.parametrize(
    ("text", "given", "grid", "log_density"),
    [
        (
            "t ~ Uniform(0, 24); y ~ Normal(100*(exp(-t/5) - exp(-t)), sd=0.1)",
            40,
            (0, 24),
            lambda t: stats.norm.logpdf(40, 100 * (np.exp(-t / 5) - np.exp(-t)), 0.1),
        ),
        (
            "t ~ Uniform(0, 10); y ~ Normal(t*exp(-t), sd=0.000001)",
            0.3678,
            (0.9, 1.1),
            lambda t: stats.norm.logpdf(0.3678, t * np.exp(-t), 1e-6),
        ),
        (
            "t ~ Uniform(0, 10); y ~ Binomial(10^6, t*exp(-t))",
            300_000,
            (0.1, 3),
            lambda t: stats.binom.logpmf(300_000, 10**6, t * np.exp(-t)),
        ),
        (
            "t ~ Uniform(0, 30); y ~ Normal(sin(t), sd=0.01)",
            0.5,
            (0, 30),
            lambda t: stats.norm.logpdf(0.5, np.sin(t), 0.01),
        ),
        (
            "t ~ Normal(20, sd=5); y ~ VonMises(t, 2000)",
            1,
            (-30, 70),
            lambda t: stats.norm.logpdf(t, 20, 5) + 2000 * np.cos(1 - t),
        ),
        (
            "t ~ Exponential(2); y ~ Normal(t*sin(t), sd=0.5)",
            90,
            (0, 200),
            lambda t: -2 * t + stats.norm.logpdf(90, t * np.sin(t), 0.5),
        ),
        (
            "t ~ DiscreteUniform(0, 20000); y ~ Normal(sin(t/1000), sd=0.01)",
            0.5,
            (0, 20_000),
            lambda t: stats.norm.logpdf(0.5, np.sin(t / 1000), 0.01),
        ),
    ],
)
def test_the_mean_of_many_modes(text, given, grid, log_density):
    t = np.linspace(*grid, 1_000_001)
    logs = log_density(t)
    truth = np.average(t, weights=np.exp(logs - logs.max()))
    posterior = bs.Model(text).posterior("t", "y")
    assert float(posterior.subs(y=given).mean()) == pytest.approx(truth)
    assert posterior.compile()(y=given).mean() == pytest.approx(truth)


def test_twin_modes_tie():
    posterior = bs.Model("t ~ Uniform(0, 10); y ~ Normal(t*exp(-t), sd=0.01)").posterior(
        "t", "y = 0.3"
    )
    low, high = np.array(posterior.modes(), float)
    assert low < 1 < high
    assert [low * np.exp(-low), high * np.exp(-high)] == pytest.approx([0.3, 0.3])


def test_an_endless_oscillation_is_refused():
    with pytest.raises(bs.TooComplex, match="oscillates"):
        float(bs.Model("t ~ Uniform(0, 1); y ~ Normal(sin(1/t), sd=0.1)").expect("t", "y = 0.5"))


def test_a_quantile_in_the_valley_between_two_components():
    prior = bs.Model("t ~ Mixture([0.5, 0.5], [Normal(0, sd=1), Normal(100, sd=3)])").prior("t")
    assert float(prior.median()) == pytest.approx(25, rel=1e-14)  # as far out in each tail


def test_twin_spikes_on_a_floor_of_outliers():
    signal = "Normal(exp(-1000*(t - 637.3)^2) + t/10000, sd=0.01)"
    model = bs.Model(
        f"t ~ Uniform(0, 1000); y ~ Mixture([0.9, 0.1], [{signal}, Normal(0, sd=0.3)])"
    )
    t = np.array(model.posterior("t", "y = 0.9").modes(), float)
    assert np.exp(-1000 * (t - 637.3) ** 2) + t / 10_000 == pytest.approx([0.9, 0.9])


def test_the_modes_of_a_remainder_are_all_listed_or_refused():
    model = bs.Model("t ~ DiscreteUniform(1, m); y ~ Normal(t - 10*floor(t/10), sd=1)")
    assert model.posterior("t", "y = 3, m = 300").modes() == list(range(3, 300, 10))
    with pytest.raises(bs.TooComplex, match="Narrow"):
        model.posterior("t", "y = 3, m = 100000").modes()
