"""Summaries of one-unknown posteriors that leave the beaten path, against brute force."""

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy import stats

import bayes_sym as bs
from bayes_sym.calculus import worker


def test_a_variance_that_diverges_through_a_censored_shape():
    # P(y > c) vanishes like t, so 1/t^2 leaves a pole at 0.
    model = bs.Model("t ~ Lomax(2, 5); y ~ Gamma(t, rate=2)")
    assert model.posterior("1/t", "y > 0.3").variance() is sp.oo


@pytest.mark.parametrize("y", range(4))
@pytest.mark.parametrize(
    ("prior", "law"),
    [("Geometric(1/3)", stats.geom(1 / 3)), ("DiscreteUniform(1, 9)", stats.randint(1, 10))],
)
def test_a_formula_for_the_number_of_trials_holds_at_every_count(prior, law, y):
    mean = bs.Model(f"t ~ {prior}; y ~ Binomial(t, 0.3)").expect("t", "y")
    t = np.arange(300)
    truth = np.average(t, weights=law.pmf(t) * stats.binom.pmf(y, t, 0.3))
    assert float(mean.subs("y", y)) == pytest.approx(truth)


def test_thinning_a_geometric_count_closes_for_any_chances():
    p, q = sp.symbols("p q")
    mean = bs.Model("t ~ Geometric(q); y ~ Binomial(t, p)").expect("t", "y").subs("y", 3)
    miss = (1 - p) * (1 - q)  # t - y is negative binomial
    assert sp.simplify(mean - 3 - 4 * miss / (1 - miss)) == 0


def test_a_rounded_reading_has_sheppards_correction():
    posterior = bs.Model("t ~ Flat(); y ~ Normal(t, sd=s)").posterior("t", "floor(y) = k")
    assert posterior.mean() == sp.Symbol("k") + sp.S.Half
    assert posterior.variance() == sp.Symbol("s") ** 2 + sp.Rational(1, 12)


def test_a_characteristic_function():
    a, b = sp.symbols("a b")
    assert bs.Model("t ~ Exponential(a)").expect("cos(b*t)") == a**2 / (a**2 + b**2)


def test_a_square_of_a_bounded_unknown():
    prior = bs.Model("t ~ Beta(3.5, 8)").prior("(t - 0.4)^2")
    ((_, high),) = prior.hpd(0.3)
    for end in (prior.quantile(0.3), high):
        radius = float(end) ** 0.5
        assert np.diff(stats.beta.cdf([0.4 - radius, 0.4 + radius], 3.5, 8)) == pytest.approx(0.3)


def test_the_region_of_a_function_that_squeezes_a_heavy_tail():
    (start, first), (second, stop) = bs.Model("t ~ Cauchy(0, 3)").prior("expit(t)").hpd(0.5)
    assert (start, stop) == (0, 1)
    edge = stats.logistic.cdf(stats.cauchy.ppf(0.25, scale=3))
    assert [float(first), float(second)] == pytest.approx([edge, 1 - edge])


def test_a_quantile_of_a_falling_function_is_the_least_value_at_a_step():
    assert bs.Model("t ~ DiscreteUniform(1, 4)").prior("1/t").median() == sp.Rational(1, 3)
    spike = bs.Model("t ~ Mixture([0.4, 0.6], [PointMass(0.5), HalfCauchy(2)])").prior("exp(-t)")
    assert float(spike.quantile(0.3)) == pytest.approx(np.exp(-2))


@pytest.mark.parametrize("target", ["sqrt(t)", "log(t)"])
def test_a_mode_whose_density_overflows_far_from_it(target):
    model = bs.Model("t ~ InverseGamma(4, 8); y ~ Truncated(Poisson(t), 1, oo)")
    t = np.linspace(0.5, 4, 350_001)
    z, slope = (np.sqrt(t), t**-0.5) if target == "sqrt(t)" else (np.log(t), 1 / t)
    heights = stats.invgamma.pdf(t, 4, scale=8) * stats.poisson.pmf(2, t) / -np.expm1(-t) / slope
    posterior = model.posterior(target, "y")
    for mode in (posterior.subs(y=2).mode(), posterior.compile()(y=2).mode()):
        assert float(mode) == pytest.approx(z[heights.argmax()], abs=1e-4)


def test_a_compiled_mode_is_not_drawn_to_an_underflow():
    model = bs.Model("t ~ Gamma(7, rate=2); y ~ Truncated(Poisson(t), 1, oo)")
    z = np.linspace(1, 3, 200_001)
    heights = z**17 * np.exp(-3 * z**2) / -np.expm1(-(z**2))
    mode = model.posterior("sqrt(t)", "y").compile()(y=2).mode()
    assert mode == pytest.approx(z[heights.argmax()], abs=1e-4)


@pytest.mark.parametrize(
    ("prior", "law"),
    [
        ("Geometric(1/7)", stats.geom(1 / 7)),
        ("DiscreteUniform(1, 30)", stats.randint(1, 31)),
        ("DiscreteUniform(1, 3000)", stats.randint(1, 3001)),
    ],
)
def test_a_long_polynomial_in_a_count(prior, law):
    model = bs.Model(f"t ~ {prior}; y[i] ~ Poisson(t/2 + 1) for i in 1..n")
    t = np.arange(400)
    weights = law.pmf(t) * stats.poisson.pmf([[3], [1], [3]], t / 2 + 1).prod(0)
    variance = model.posterior("abs(t - 3)", "y = [3, 1, 3]").variance()
    assert float(variance) == pytest.approx(np.cov(abs(t - 3), aweights=weights, ddof=0))


def test_the_integrator_is_waited_for_once_for_all_moments_and_once_for_all_tails(monkeypatch):
    asked = []
    monkeypatch.setattr(worker, "integrate_in_time", lambda *question: asked.append(question))
    posterior = bs.Model("t ~ Density(exp(-3*t)*erf(t + 1), 0, oo)").prior("t")
    assert 0 < posterior.variance() < posterior.mean()
    assert posterior.cdf(1) < posterior.cdf(2) < posterior.cdf(3)
    assert len(asked) == 2


@pytest.mark.parametrize("n", [1, 2, 3])
def test_a_log_moment_holds_where_its_power_integrates_to_a_log(n):
    model = bs.Model("t ~ Uniform(1, 3); y[i] ~ Uniform(0, t) for i in 1..n")
    t = np.linspace(1.25, 3, 200_001)[1::2]
    mean = model.posterior("log(t)", "y").compile()(y=[1.25] * n).mean()
    assert mean == pytest.approx(np.average(np.log(t), weights=t**-n))


def test_the_median_of_a_symmetric_convolution():
    assert float(bs.Model("x ~ Cauchy(0, 1); w ~ Normal(0, sd=1)").prior("x + w").median()) == 0


@pytest.mark.parametrize(
    "prior", ["Cauchy(0, 1)", "Mixture([0.3, 0.7], [Cauchy(0, 1), Uniform(0, 1)])"]
)
def test_an_infinite_mean_keeps_its_sign_when_data_are_put_in(prior):
    mean = bs.Model(f"t ~ {prior}; y ~ Binomial(6, expit(t))").expect("3 - 2*t", "y")
    assert [mean.subs("y", y).evalf() for y in (0, 6)] == [sp.oo, -sp.oo]


def test_a_compiled_mode_at_a_kink_beside_all_the_data():
    model = bs.Model("t ~ StudentT(4, -2, scale=1.5); y[i] ~ Laplace(t, 1) for i in 1..n")
    # The prior's log slope never passes 0.84, and the likelihood's is 2 up to the data.
    assert model.posterior("t", "y").compile()(y=[1.25, 1.25]).mode() == pytest.approx(1.25)


@pytest.mark.parametrize("y", [[1, 2, 3], [-1, 2, 3], [-1, -2, -3]])
def test_a_compiled_count_of_a_condition_that_all_the_data_meet(y):
    model = bs.Model(
        "k ~ Poisson(1 + sum(1 if y > 0 else 0)); y[i] ~ Normal(0, sd=1) for i in 1..n"
    )
    assert model.posterior("k", "y").compile()(y=y).mean() == 1 + np.sum(np.array(y) > 0)


@pytest.mark.parametrize(
    ("text", "target", "given"),
    [
        ("t ~ LogNormal(0.25, sigma=0.5); y ~ Laplace(1, t)", "t", "y > 0.3"),
        ("t ~ Rayleigh(2.5); y ~ Normal(1, sd=t)", "1/t", "floor(y) = 0"),
    ],
)
def test_a_compiled_mode_is_not_drawn_to_rounding_noise(text, target, given):
    z = np.linspace(0.1, 2, 190_001)
    if target == "t":
        heights = stats.lognorm.pdf(z, 0.5, scale=np.exp(0.25)) * stats.laplace.sf(0.3, 1, z)
    else:
        heights = stats.rayleigh.pdf(1 / z, scale=2.5) * (stats.norm.cdf(z) - 0.5) / z**2
    mode = bs.Model(text).posterior(target, given).compile()().mode()
    assert mode == pytest.approx(z[heights.argmax()], abs=1e-4)


@pytest.mark.parametrize("y", range(6))
def test_a_variance_formula_on_both_sides_of_a_truncation(y):
    model = bs.Model("t ~ Truncated(Geometric(0.25), 2, 12); y ~ Binomial(t, 0.3)")
    t = np.arange(2, 13)
    truth = np.cov(t, aweights=0.75**t * stats.binom.pmf(y, t, 0.3), ddof=0)
    assert float(model.posterior("t", "y").variance().subs("y", y)) == pytest.approx(truth)


def test_a_plate_of_rounded_readings():
    model = bs.Model("t ~ Normal(0, sd=10); y[i] ~ Normal(t, sd=0.3) for i in 1..n")
    t, rows = np.linspace(7, 12, 5001), np.array([[9, 9, 10], [8, 9, 9]])
    chances = np.diff(stats.norm.cdf([rows[..., None], rows[..., None] + 1], t, 0.3), axis=0)[0]
    means = [np.average(t, weights=w) for w in chances.prod(1) * stats.norm.pdf(t, 0, 10)]
    for given in ("floor(y) = [9, 9, 10]", "floor(y[i]) = [9, 9, 10]", {"floor(y)": rows[0]}):
        assert float(model.expect("t", given)) == pytest.approx(means[0])
    evaluator = model.posterior("t", "floor(y)").compile()
    assert evaluator({"floor(y)": rows}).mean() == pytest.approx(means)


def test_a_formula_of_vectors_is_observed_as_a_list():
    law = "MultivariateNormal([0, 0], [[1, 0], [0, 1]])"
    model = bs.Model(f"x ~ {law}; w ~ {law}")
    assert list(model.posterior("x", "x + w = [1, 2]").mean()) == [sp.S.Half, 1]
    with pytest.raises(bs.ModelError, match="list of values"):
        model.posterior("x", "x + w = 1")
    with pytest.raises(bs.ModelError, match="one value"):
        model.posterior("x", "x[1] + w[1] = [1, 2]")


@pytest.mark.parametrize(
    ("text", "logpdf"),
    [
        ("Laplace(t, 1)", stats.laplace.logpdf),
        ("Weibull(t, 7)", lambda y, t: stats.weibull_min.logpdf(y, t, scale=7)),
    ],
)
def test_a_plate_that_no_statistic_summarises(text, logpdf):
    y = np.random.default_rng(0).logistic(7, 0.7, 60).round(2)
    posterior = bs.Model(f"t ~ HalfNormal(sd=100); y[i] ~ {text} for i in 1..n").posterior(
        "t", {"y": y}
    )
    t = np.linspace(1, 13, 120_001)
    weights = np.exp(logpdf(y[:, None], t).sum(0) - t**2 / 2e4)
    assert float(posterior.std()) ** 2 == pytest.approx(np.cov(t, aweights=weights, ddof=0))


def test_a_vague_normal_prior_on_an_exponent():
    posterior = bs.Model("t ~ HalfNormal(sd=10^9); y ~ Pareto(3, t)").posterior("t", "y = 7.3")
    assert float(posterior.mean()) == pytest.approx(2 / np.log(7.3 / 3))  # Gamma(2, log(y/3))


def test_an_exposure_of_zero_leaves_a_spike_and_slab_as_it_was():
    model = bs.Model("r ~ Mixture([0.5, 0.5], [PointMass(0), Exponential(1)]); k ~ Poisson(r*t)")
    assert model.posterior("r", "k").compile()(t=0, k=0).mean() == 0.5


def test_a_symbol_that_names_a_summary_takes_a_value():
    model = bs.Model("t ~ Pareto(1, 2); y[i] ~ Uniform(0, t) for i in 1..n")
    assert model.posterior("t", "max(y) = m").subs(m=3, n=2).mean() == 4  # Pareto(3, 4)


def test_no_element_of_a_plate_is_taken_for_a_new_variable():
    model = bs.Model("m ~ Flat(); y[i] ~ Logistic(m, 1) for i in 1..2")
    assert model.posterior("m", "y").compile()(y=[1, 4]).mean() == pytest.approx(2.5)


def test_a_median_of_thirty_digits_is_exact():
    median = int(bs.Model("N ~ Mass(N^(-1.01), 1, oo)").prior("N").median())
    with mpmath.workdps(50):
        s = mpmath.mpf(101) / 100
        assert mpmath.zeta(s, median + 1) <= mpmath.zeta(s) / 2 < mpmath.zeta(s, median)


def test_draws_at_a_size_that_numpy_refuses():
    draws = bs.Hypergeometric(2 * 10**9, 10**9, 100).sample(400, rng=1)
    assert abs(draws.mean() - 50) < 1


def test_atoms_that_meet_add_up():
    prior = bs.Model("t ~ Mixture([0.3, 0.3, 0.4], [PointMass(a), PointMass(1), PointMass(5)])")
    assert [prior.ask("MAP[t]").subs("a", a) for a in (1, 2)] == [1, 5]
    assert prior.prior("t").pmf(1).subs("a", 1) == sp.Rational(3, 5)


def test_a_power_of_zero_is_one():
    assert bs.Model("t ~ Uniform(0, 1)").prior("t^c").cdf(1).subs("c", 0) == 1


def test_the_top_step_of_a_staircase_is_the_mode():
    model = bs.Model("t ~ Uniform(0, 200); y ~ Normal(floor(t/7), sd=0.3)")
    assert model.posterior("t", "y = 20.1").modes() == [sp.Interval(140, 147)]


def test_a_censored_logistic_plate_has_its_tail_as_a_factor():
    model = bs.Model("t ~ Normal(0, sd=2); z[j] ~ Logistic(t, 1) for j in 1..2")
    t = np.linspace(-20, 20, 4001)
    weights = stats.norm.pdf(t, 0, 2) * stats.logistic.sf(0.3, t) ** 2
    assert float(model.expect("t", "z[j] > 0.3")) == pytest.approx(np.average(t, weights=weights))
    with pytest.raises(bs.ModelError, match=r"min\(z\)"):
        model.prob("z[j] > 0.3")
