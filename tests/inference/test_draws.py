"""Draws of a whole model: exact ones against brute force, and how NUTS is stopped."""

import _thread
import threading

import numpy as np
import pytest
from scipy import stats

import bayes_sym as bs

PAIR = "x ~ Normal(0, sd=1); y ~ Normal(0, sd=1)"
RIDGE = """X: Matrix(n, p); beta ~ MultivariateNormal(0, Identity(p))
    y ~ MultivariateNormal(X @ beta, Identity(n))"""
X, Y = np.random.default_rng(0).normal(size=(40, 2)).round(1), np.arange(40) % 3 - 1
SPREAD = np.linalg.inv(X.T @ X + np.eye(2))
CENTRE = SPREAD @ X.T @ Y
OPEN = "a ~ Beta(2, 2); b ~ Beta(2, 2); k ~ Binomial(5, expit(a*b))"


def drawn(text, given=None):
    found = bs.Model(text).sample(given, draws=1000, rng=0, progress=False)
    return {name: array.reshape(4000, *array.shape[2:]) for name, array in found.items()}


def agrees(values, mean):
    return abs(values.mean() - mean) < 4.5 * values.std() / len(values) ** 0.5


def test_a_conditional_whose_terms_have_both_signs():
    a, b = np.meshgrid(*[(np.arange(600) + 0.5) / 600] * 2)
    weights = stats.beta.pdf(a, 3, 2) * stats.beta.pdf(b, 3, 3) * stats.binom.pmf(1, 3, a * b)
    weights *= np.sign(a - b) + 1
    found = drawn("a ~ Beta(3, 2); b ~ Beta(3, 3); l ~ Binomial(3, a*b)", "l = 1, b < a")
    assert (found["b"] < found["a"]).all()
    assert agrees(found["a"], np.average(a, weights=weights))
    assert agrees(found["b"], np.average(b, weights=weights))


def test_an_observed_atom_outranks_a_density():
    found = drawn("h ~ Bernoulli(1/2); x ~ Normal(0, sd=1); y = h*x", "y = 0")
    assert not found["h"].any()
    assert agrees(found["x"] ** 2, 1)


def test_a_jump_at_an_atom_is_judged_exactly():
    found = drawn(
        "t ~ Categorical({1/3: 1/2, 1/49: 1/2}); z = floor(49*t); u = 1 if t >= 1/3 else 0"
    )
    assert {*zip(found["z"], found["u"], strict=True)} == {(16, 1), (1, 0)}


@pytest.mark.parametrize(
    "chain",
    [
        "x[1] ~ Normal(0, sd=1); x[i] ~ Normal(x[i - 1] + 5, sd=1) for i in 2..3",
        "x[3] ~ Normal(10, sd=1); x[2] ~ Normal(x[3] - 5, sd=1); x[1] ~ Normal(x[2] - 5, sd=1)",
    ],
)
def test_elements_declared_apart_come_once_and_in_order(chain):
    assert drawn(chain)["x"].mean(axis=0) == pytest.approx([0, 5, 10], abs=0.15)


def test_a_large_regression_under_an_event():
    beta = drawn(RIDGE, [{"X": X, "y": Y}, "beta[1] > 0.2"])["beta"]
    sd = SPREAD[0, 0] ** 0.5
    first = stats.truncnorm((0.2 - CENTRE[0]) / sd, np.inf, CENTRE[0], sd).mean()
    assert agrees(beta[:, 0], first)
    assert agrees(beta[:, 1], CENTRE[1] + SPREAD[0, 1] / sd**2 * (first - CENTRE[0]))


def test_predictions_are_drawn_with_their_coefficients():
    found = drawn(f"{RIDGE}; d = beta[1] - beta[2]; new ~ Normal(d, sd=0.01)", {"X": X, "y": Y})
    assert found["d"] == pytest.approx(found["beta"] @ [1, -1])
    assert agrees((found["new"] - found["d"]) ** 2, 1e-4)


def test_a_joint_draws_labels_as_text():
    model = bs.Model('h ~ Categorical({"a": 0.4, "b": 0.6}); k ~ Bernoulli(1 if h == "a" else 0)')
    assert set(map(tuple, model.posterior(["h", "k"]).sample(50, rng=0))) == {("a", 1), ("b", 0)}


def test_nuts_refuses_an_event_that_cannot_be_solved():
    pytest.importorskip("nutpie")
    with pytest.raises(bs.TooComplex, match="cannot be solved"):
        drawn(OPEN, "k = 4, a + exp(a*b)/9 < b + 1/2")


def test_nuts_refuses_draws_that_miss_a_peak():
    pytest.importorskip("nutpie")
    model = bs.Model("""a ~ Normal(20, sd=30); b ~ Cauchy(0, 1); y ~ Cauchy(b*a/100, 1)
        w ~ Normal((a - 20)^2 + atan(b), sd=10)""")  # a is near 0 or near 40
    with pytest.raises(bs.TooComplex, match="no chain reached"):
        model.sample("y = 0, w = 400", draws=20, rng=0, progress=False)


def test_nuts_stops_at_the_time_limit_and_at_an_interrupt(monkeypatch):
    nutpie, model = pytest.importorskip("nutpie"), bs.Model(OPEN)
    start, stops = nutpie.sample, [_thread.interrupt_main]

    def started(*args, **options):
        sampler = start(*args, **options)
        for stop in stops:
            threading.Timer(0.2, stop).start()
        return sampler

    monkeypatch.setattr(nutpie, "sample", started)
    with pytest.raises(KeyboardInterrupt):
        model.sample("k = 4", draws=10**6, progress=False)
    stops.clear()
    bs.set_time_limit(1.5)
    try:
        with pytest.raises(bs.TooComplex, match="limit"):
            model.sample("k = 4", draws=10**6, progress=False)
    finally:
        bs.set_time_limit(60)


def test_a_switch_that_turns_a_density_off_leaves_an_atom():
    model = bs.Model("h ~ Bernoulli(1/4); x ~ Normal(0, sd=1); y = h*exp(x)")
    assert model.evidence("y = 0") == model.prior("y").pmf(0) == 1 - model.expect("h")
