"""One test for every family's record, against SciPy and against its own density."""

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import bayes_sym as bs
from bayes_sym.families import FAMILIES
from bayes_sym.families.record import POSITIVE, REAL

# Our arguments, and the same distribution as SciPy's documentation parameterises it.
MEMBERS = {
    "Uniform": ({"low": -1, "high": 2.5}, stats.uniform(-1, 3.5)),
    "Beta": ({"a": 2.5, "b": 4}, stats.beta(2.5, 4)),
    "Normal": ({"mean": 1, "sd": 2}, stats.norm(1, 2)),
    "Exponential": ({"rate": 4}, stats.expon(scale=0.25)),
    "Gamma": ({"shape": 2.5, "rate": 2}, stats.gamma(2.5, scale=0.5)),
    "ChiSquared": ({"df": 5}, stats.chi2(5)),
    "InverseGamma": ({"shape": 4.5, "scale": 2}, stats.invgamma(4.5, scale=2)),
    "ScaledInverseChiSquared": ({"df": 7, "s2": 2}, stats.invgamma(3.5, scale=7)),
    "Cauchy": ({"loc": 1, "scale": 2}, stats.cauchy(1, 2)),
    "StudentT": ({"df": 4.5, "loc": 1, "scale": 2}, stats.t(4.5, 1, 2)),
    "Pareto": ({"minimum": 2, "shape": 3.5}, stats.pareto(3.5, scale=2)),
    "Lomax": ({"shape": 3.5, "scale": 2}, stats.lomax(3.5, scale=2)),
    "BetaPrime": ({"a": 2.5, "b": 4, "scale": 3}, stats.betaprime(2.5, 4, scale=3)),
    "LogNormal": ({"mu": 0.5, "sigma": 0.75}, stats.lognorm(0.75, scale=np.exp(0.5))),
    "HalfNormal": ({"sd": 2}, stats.halfnorm(scale=2)),
    "HalfCauchy": ({"scale": 2}, stats.halfcauchy(scale=2)),
    "Rayleigh": ({"sigma": 2}, stats.rayleigh(scale=2)),
    "Weibull": ({"shape": 1.5, "scale": 2}, stats.weibull_min(1.5, scale=2)),
    "Laplace": ({"loc": 1, "scale": 2}, stats.laplace(1, 2)),
    "Logistic": ({"loc": 1, "scale": 2}, stats.logistic(1, 2)),
    "Triangular": ({"low": 1, "mode": 2, "high": 5}, stats.triang(0.25, 1, 4)),
    "VonMises": ({"mu": 0, "kappa": 2}, stats.vonmises_line(2)),
    "Bernoulli": ({"p": 0.3}, stats.bernoulli(0.3)),
    "DiscreteUniform": ({"low": 2, "high": 8}, stats.randint(2, 9)),
    "Binomial": ({"n": 40, "p": 0.3}, stats.binom(40, 0.3)),
    "Poisson": ({"rate": 3.5}, stats.poisson(3.5)),
    "Geometric": ({"p": 0.3}, stats.geom(0.3)),
    "NegativeBinomial": ({"r": 2.5, "p": 0.4}, stats.nbinom(2.5, 0.4)),
    "BetaBinomial": ({"n": 9, "a": 2, "b": 3.5}, stats.betabinom(9, 2, 3.5)),
    "BetaNegativeBinomial": ({"r": 3, "a": 5, "b": 2.5}, stats.betanbinom(3, 5, 2.5)),
    "Hypergeometric": ({"total": 20, "marked": 12, "draws": 11}, stats.hypergeom(20, 12, 11)),
}
VECTORS = [
    (bs.Dirichlet([2, 3, 4]), stats.dirichlet([2, 3, 4]), [0.2, 0.3, 0.5]),
    (bs.Multinomial(5, [0.2, 0.3, 0.5]), stats.multinomial(5, [0.2, 0.3, 0.5]), [1, 1, 3]),
    (bs.DirichletMultinomial(5, [2, 3, 4]), stats.dirichlet_multinomial([2, 3, 4], 5), [1, 1, 3]),
    (
        bs.MultivariateNormal([1, 2], [[2, 1], [1, 3]]),
        stats.multivariate_normal([1, 2], [[2, 1], [1, 3]]),
        [0.5, 1],
    ),
    (
        bs.MultivariateT(5, [1, 2], [[2, 1], [1, 3]]),
        stats.multivariate_t([1, 2], [[2, 1], [1, 3]], df=5),
        [0.5, 1],
    ),
    (bs.Wishart(6, [[2, 1], [1, 3]]), stats.wishart(6, [[2, 1], [1, 3]]), [[4, 1], [1, 2]]),
    (
        bs.InverseWishart(6, [[2, 1], [1, 3]]),
        stats.invwishart(6, [[2, 1], [1, 3]]),
        [[4, 1], [1, 2]],
    ),
]


def height(frozen, x):
    return (
        frozen.pmf(x)
        if hasattr(frozen, "pmf") and not hasattr(getattr(frozen, "dist", None), "pdf")
        else frozen.pdf(x)
    )


@pytest.mark.parametrize("name", list(FAMILIES))
def test_scalar_family_agrees_with_scipy(name):
    arguments, frozen = MEMBERS[name]
    ours = getattr(bs, name)(**arguments)
    assert ours.family == name
    for p in (0.03, 0.41, 0.96):
        x = frozen.ppf(p)
        assert float(ours.quantile(p)) == pytest.approx(x, rel=1e-9)
        assert float(ours.pdf(x)) == pytest.approx(height(frozen, x), rel=1e-10)
        assert float(ours.cdf(x)) == pytest.approx(frozen.cdf(x), rel=1e-10)
        assert float(ours.sf(x)) == pytest.approx(frozen.sf(x), rel=1e-10, abs=1e-15)
        assert height(ours.to_scipy(), x) == pytest.approx(height(frozen, x), rel=1e-10)
    if name == "Cauchy":
        with pytest.raises(bs.UndefinedMoment):
            ours.mean()
    else:
        assert float(ours.mean()) == pytest.approx(frozen.mean(), rel=1e-9, abs=1e-12)
        assert float(ours.variance()) == pytest.approx(frozen.var(), rel=1e-7)
    if np.isfinite(low := frozen.support()[0]):
        assert ours.pdf(low - 1) == 0


@pytest.mark.parametrize(("ours", "frozen", "x"), VECTORS, ids=lambda item: type(item).__name__)
def test_vector_family_agrees_with_scipy(ours, frozen, x):
    assert float(ours.pdf(x)) == pytest.approx(height(frozen, x), rel=1e-11)
    mean = (
        frozen.loc
        if ours.family == "MultivariateT"
        else frozen.mean
        if ours.family == "MultivariateNormal"
        else frozen.mean()
    )
    assert np.array(ours.mean(), dtype=float).ravel() == pytest.approx(np.ravel(mean))
    draws = ours.sample(4000, rng=0)
    assert np.all(abs(draws.mean(axis=0) - mean) < 5 * draws.std(axis=0) / np.sqrt(4000))


@pytest.mark.usefixtures("registry")
def test_a_new_likelihood_finds_its_conjugate_update():
    def density(x, v):
        return sp.sqrt(2 / sp.pi) * x**2 * sp.exp(-(x**2) / (2 * v)) / v ** sp.Rational(3, 2)

    bs.register(bs.Family("Maxwell", {"v": POSITIVE}, lambda v: (0, sp.oo), density))
    model = bs.Model("v ~ InverseGamma(a, b); y[i] ~ Maxwell(v) for i in 1..n")
    posterior, (a, b) = model.posterior("v", {"y": [1, 2]}), sp.symbols("a b")
    assert posterior.family == "InverseGamma"
    assert dict(posterior.params) == {"shape": a + 3, "scale": b + sp.Rational(5, 2)}


@pytest.mark.usefixtures("registry")
def test_a_new_prior_is_recognised_in_its_posterior():
    def density(x, p, a, b):
        return (
            (a / b) ** (p / 2)
            * x ** (p - 1)
            * sp.exp(-(a * x + b / x) / 2)
            / (2 * sp.besselk(p, sp.sqrt(a * b)))
        )

    bs.register(
        bs.Family("GIG", {"p": REAL, "a": POSITIVE, "b": POSITIVE}, lambda *_: (0, sp.oo), density)
    )
    posterior = bs.Model("r ~ GIG(p, a, b); k ~ Poisson(r)").posterior("r", "k")
    p, a, b, k = sp.symbols("p a b k")
    assert (posterior.family, dict(posterior.params)) == ("GIG", {"p": p + k, "a": a + 2, "b": b})


TWO_PARAMETERS = [
    "Beta",
    "Gamma",
    "InverseGamma",
    "Normal",
    "LogNormal",
    "Uniform",
    "Weibull",
    "Laplace",
    "Logistic",
    "Pareto",
    "BetaPrime",
    "ScaledInverseChiSquared",
]


@pytest.mark.parametrize("name", [*TWO_PARAMETERS, "NegativeBinomial"])
def test_matching_a_mean_and_an_sd(name):
    mean, sd = (3, 2) if name == "NegativeBinomial" else (0.4, 0.1)
    found = getattr(bs, name).matching(mean=mean, sd=sd)
    assert (float(found.mean()), float(found.std())) == pytest.approx((mean, sd), rel=1e-14)


@pytest.mark.parametrize("name", [*TWO_PARAMETERS, "Cauchy"])
def test_matching_two_quantiles(name):
    frozen = getattr(bs, name).matching(quantiles={0.5: 0.3, 0.9: 0.5}).to_scipy()
    assert frozen.ppf([0.5, 0.9]) == pytest.approx([0.3, 0.5], rel=1e-9)


@pytest.mark.parametrize(
    "beliefs", [{"mean": 0.5, "sd": 0.6}, {"quantiles": {0.5: 0.6, 0.9: 0.3}}, {"mean": 0.5}]
)
def test_beliefs_that_no_member_has(beliefs):
    with pytest.raises(bs.ModelError):
        bs.Beta.matching(**beliefs)
