"""Chains, hierarchies, regression, model choice and sampling."""

import sys

import numpy as np
import pytest
import sympy as sp
from scipy import stats
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Lasso, Ridge

import bayes_sym as bs

DATA = "X: Matrix(n, p); y ~ MultivariateNormal(X @ beta, sigma^2*Identity(n))"
RIDGE = bs.Model(f"{DATA}; beta[j] ~ Normal(0, var=sigma^2/lambda) for j in 1..p")
LASSO = bs.Model(f"{DATA}; beta[j] ~ Laplace(0, sigma/lambda) for j in 1..p")
DESIGN, RESPONSE = load_diabetes(return_X_y=True)


def floats(matrix):
    return np.array(matrix, dtype=float).squeeze()


def test_the_ridge_map_is_the_textbook_formula():
    n, p, penalty = sp.symbols("n p lambda")
    X, y = sp.MatrixSymbol("X", n, p), sp.MatrixSymbol("y", n, 1)
    assert (
        RIDGE.posterior("beta", "y").mode() == (X.T * X + penalty * sp.Identity(p)).inv() * X.T * y
    )


def test_ridge_and_lasso_match_scikit_learn():
    values = {"X": DESIGN, "y": RESPONSE, "lambda": 0.5, "sigma": 100}
    ridge = Ridge(0.5, fit_intercept=False).fit(DESIGN, RESPONSE).coef_
    lasso = (
        Lasso(50 / len(DESIGN), fit_intercept=False, tol=1e-14, max_iter=10**6)
        .fit(DESIGN, RESPONSE)
        .coef_
    )
    assert 0 in lasso
    for model, truth in ((RIDGE, ridge), (LASSO, lasso)):
        assert floats(model.posterior("beta", values).mode()) == pytest.approx(
            truth, rel=1e-8, abs=0
        )
        assert model.posterior("beta", "y").compile()(values).mode() == pytest.approx(
            truth, rel=1e-8, abs=0
        )


def test_each_prior_shows_its_penalty():
    assert str(RIDGE.penalty("beta")) == "lambda*sum(beta**2)"
    assert str(LASSO.penalty("beta")) == "2*lambda*sigma*sum(Abs(beta))"
    slip = bs.Model(f"{DATA}; beta ~ MultivariateNormal(0, Identity(p)/(lambda*sigma^2))")
    assert (
        slip.penalty("beta").as_independent(sp.MatrixSymbol, sp.MatMul)[0]
        == sp.Symbol("lambda") * sp.Symbol("sigma") ** 4
    )


@pytest.mark.parametrize("rows", [8, 200, 4000])
def test_the_g_prior_with_unknown_noise(rows):
    """Entry by entry, in exact matrices and in floats, against the formulas in NumPy."""
    rng, g = np.random.default_rng(rows), 7
    X, new = rng.normal(size=(rows, 3)).round(2), np.array([1, 2, -1])
    y = (X @ [1, 0, -2] + rng.normal(size=rows)).round(2)
    model = bs.Model(
        """X: Matrix(n, p); x0: Vector(p); v ~ InverseGamma(2, 3)
        beta ~ MultivariateNormal(0, g*v*inv(X.T @ X))
        y ~ MultivariateNormal(X @ beta, v*Identity(n)); z ~ Normal(x0 @ beta, var=v)""",
        g=g, X=X, x0=new,
    )  # fmt: skip
    shape = g / (g + 1) * np.linalg.inv(X.T @ X)
    mean = shape @ X.T @ y
    noise = (6 + y @ y - y @ X @ mean) / (2 + rows)
    beta, z = model.posterior("beta", {"y": y}), model.posterior("z", {"y": y})
    assert (beta.family, z.family) == ("MultivariateT", "StudentT")
    assert floats(beta.mean()) == pytest.approx(mean)
    assert floats(beta.covariance()) == pytest.approx(noise * shape)
    assert float(z.variance()) == pytest.approx(noise * (1 + new @ shape @ new))
    if rows <= 200:
        marginal = stats.multivariate_t(
            shape=1.5 * (np.eye(rows) + (g + 1) * X @ shape @ X.T), df=4
        )
        assert float(model.log_evidence({"y": y})) == pytest.approx(marginal.logpdf(y))


def test_a_kalman_chain():
    y = np.sin(np.arange(40)).round(2)
    mean, variance = 0, 0
    for reading in y:
        gain = (variance + 1) / (variance + 5)
        mean, variance = mean + gain * (reading - mean), (1 - gain) * (variance + 1)
    model = bs.Model("""x[1] ~ Normal(0, sd=1); x[i] ~ Normal(x[i - 1], sd=1) for i in 2..n
        y[i] ~ Normal(x[i], sd=2) for i in 1..n""")
    last = model.posterior("x[40]", {"y": y})
    assert (float(last.mean()), float(last.variance())) == pytest.approx((mean, variance))
    assert len(model.posterior("x", {"y": y[:3]}).mean()) == 3


def test_a_hidden_markov_chain():
    y, belief = np.arange(30) % 3 == 0, np.array([0.5, 0.5])
    for k, seen in enumerate(y):
        belief = belief @ [[0.8, 0.2], [0.1, 0.9]] if k else belief
        belief *= [0.3, 0.8] if seen else [0.7, 0.2]
    model = bs.Model(
        """x[1] ~ Bernoulli(0.5); x[i] ~ Bernoulli(0.9 if x[i - 1] == 1 else 0.2) for i in 2..n
        y[i] ~ Bernoulli(0.8 if x[i] == 1 else 0.3) for i in 1..n"""
    )
    assert float(model.prob("x[30] == 1", {"y": y})) == pytest.approx(belief[1] / belief.sum())


def test_one_group_of_a_large_hierarchy():
    y, s = np.sin(np.arange(300)).round(2), 1 + np.arange(300) % 3
    weights = 1 / (4 + s**2)
    pooled, pull = weights @ y / weights.sum(), s[4] ** 2 * weights[4]
    model = bs.Model(
        "mu ~ Flat(); t[j] ~ Normal(mu, sd=2) for j in 1..J; y[j] ~ Normal(t[j], sd=s[j]) for j in"
        " 1..J"
    )
    group = model.posterior("t[5]", {"y": y, "s": s})
    assert float(group.mean()) == pytest.approx(pull * pooled + (1 - pull) * y[4])
    assert float(group.variance()) == pytest.approx(4 * pull + pull**2 / weights.sum())


def test_an_index_outside_its_plate():
    model = bs.Model(
        "m[k] ~ Normal(0, sd=3) for k in 1..2; y[i] ~ Normal(m[g[i]], sd=1) for i in 1..n"
    )
    assert model.expect("m[1]", "y = [1, 2], g = [1, 2]") == sp.Rational(9, 10)
    with pytest.raises(bs.ModelError, match=r"m\[3\]"):
        model.posterior("m[1]", "y = [1, 2], g = [1, 3]")


def test_separated_logistic_data_are_improper():
    model = bs.Model("a ~ Flat(); b ~ Flat(); y[i] ~ Bernoulli(expit(a + b*x[i])) for i in 1..n")
    with pytest.raises(bs.ImproperPosterior):
        model.posterior("b", "x = [-1, 0, 1, 2], y = [0, 0, 1, 1]")


def test_a_model_that_would_explode_is_refused():
    names = [f"x{k}" for k in range(30)]
    text = "; ".join(f"{name} ~ Bernoulli(0.5)" for name in names)
    pairs = "; ".join(
        f"{a}{b} ~ Bernoulli(0.9 if {a} == {b} else 0.2)" for a in names for b in names if a < b
    )
    with pytest.raises(bs.TooComplex):
        bs.Model(f"{text}; {pairs}").prob(
            "x0 == 1", {a + b: 1 for a in names for b in names if a < b}
        )


def test_compare():
    models = {
        "fair": bs.Model("k ~ Binomial(n, 1/2)"),
        "biased": bs.Model("q ~ Beta(a, a); k ~ Binomial(n, q)"),
    }
    table, fair = (
        bs.compare(models, "k = 115, n = 200, a = 1", prior=[0.2, 0.8]),
        stats.binom.pmf(115, 200, 0.5),
    )
    assert float(table.bayes_factor("fair", "biased")) == pytest.approx(201 * fair)
    assert float(table["fair"].posterior) == pytest.approx(0.2 * fair / (0.2 * fair + 0.8 / 201))
    fit = -2 * stats.binom.logpmf(115, 200, 0.575)
    assert float(table["biased"].bic) == pytest.approx(np.log(200) + fit)
    assert "biased" in repr(table)


@pytest.mark.parametrize(
    ("other", "error"),
    [
        ("m ~ Flat(); k ~ Poisson(m)", bs.ImproperPrior),
        ("j ~ Poisson(k)", bs.ModelError),
        ("k ~ Normal(3, sd=1)", bs.ModelError),
    ],
)
def test_meaningless_comparisons_are_refused(other, error):
    with pytest.raises(error):
        bs.compare({"counts": bs.Model("k ~ Poisson(3)"), "other": bs.Model(other)}, "k = 2")


def assert_mean(draws, truth, independent=4000):
    assert abs(draws.mean() - float(truth)) < 5 * draws.std() / np.sqrt(independent)


def test_closed_models_are_drawn_exactly():
    model = bs.Model(
        """h ~ Categorical({"open": 0.3, "fair": 0.7})
        t ~ Beta(2, 3) if h == "open" else PointMass(0.5)
        k ~ Binomial(10, t); j ~ Binomial(5, t)"""
    )
    draws = model.sample("k = 2", rng=1)
    assert not draws.sampled
    assert_mean(draws["h"] == draws.labels.index("fair"), model.prob('h == "fair"', "k = 2"))
    assert_mean(draws["t"] * draws["j"], model.expect("t*j", "k = 2"))
    assert np.array_equal(draws["t"], model.sample("k = 2", rng=1)["t"])


HIERARCHY = bs.Model(
    """a ~ Exponential(1); b ~ Exponential(1); t[j] ~ Beta(a, b) for j in 1..J
    y[j] ~ Binomial(n[j], t[j]) for j in 1..J""",
    y=[1, 3, 2, 5], n=[10, 10, 8, 9],
)  # fmt: skip


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_nuts_agrees_with_quadrature():
    pytest.importorskip("nutpie", reason="the mcmc extra is not installed")
    import arviz

    draws = HIERARCHY.sample(rng=3, progress=False)
    assert draws.sampled == ("a", "b")
    assert draws.r_hat < 1.01
    assert draws.divergences == 0
    sizes = arviz.ess(draws)
    assert_mean(draws["a"], HIERARCHY.expect("a").evalf(6), float(sizes["a"]))
    assert_mean(draws["t"][..., 0], HIERARCHY.expect("t[1]").evalf(6), float(sizes["t"][0]))


def test_without_the_extra_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "arviz", None)
    with pytest.raises(bs.BayesSymError, match=r'pip install "\.\[mcmc\]"'):
        HIERARCHY.sample()


def test_the_lighthouse():
    y = np.array([1, 2, 2.5, 4, 7])
    model = bs.Model("a ~ Uniform(-10, 10); b ~ Uniform(0, 10); y[i] ~ Cauchy(a, b) for i in 1..n")
    a, b = np.meshgrid(np.arange(-10, 10, 0.02) + 0.01, np.arange(0, 10, 0.02) + 0.01)
    weights = np.prod([b / (b**2 + (a - flash) ** 2) for flash in y], axis=0)
    truth = np.average(a, weights=weights)
    assert float(model.expect("a", {"y": y})) == pytest.approx(truth, rel=1e-5)


def test_the_median_odds_ratio():
    model = bs.Model("p ~ Beta(4, 8); q ~ Beta(8, 6); z = p*(1 - q)/(q*(1 - p))")
    median = float(model.prior("z").median())
    share = stats.beta(8, 6).expect(
        lambda q: stats.beta.cdf(median * q / (1 - q + median * q), 4, 8)
    )
    assert share == pytest.approx(0.5)
    # The formula is 0/0 at z = 1, which must not pass for an atom.
    z = model.prior("z")
    assert float(z.pdf(1)) == pytest.approx(float(z.pdf(1 + 1e-9)))
    assert float(z.mode()) < median


def test_the_sum_of_ten_dice():
    dice = bs.Model("x[i] ~ DiscreteUniform(1, 6) for i in 1..10; s = sum(x)")
    ways = (np.polynomial.Polynomial([0, 1, 1, 1, 1, 1, 1]) ** 10).coef[40]
    assert dice.prob("s = 40") == sp.Rational(int(ways), 6**10)
    assert dice.expect("x[1]", "s = 40") == 4


def test_one_element_given_a_named_summary():
    model = bs.Model("m ~ Normal(0, sd=1); x[i] ~ Normal(m, sd=1) for i in 1..n; xbar = mean(x)")
    assert model.expect("x[1]", "xbar = 6, n = 10") == 6
