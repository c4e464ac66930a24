"""Compiled summaries against the exact ones, which mpmath works out by other methods."""

import mpmath
import numpy as np
import pytest
import sympy as sp
from reference import SUMMARIES, exact, given_of, leaves, problems
from scipy import stats

import bayes_sym as bs
from bayes_sym.arrays.functions import LARGEST_SHAPE
from bayes_sym.arrays.inverses import FEW_ROWS
from bayes_sym.distribution.batch import Batch
from bayes_sym.families import FAMILIES

TOPICS = ("conjugate", "discrete", "extremes", "one-parameter", "objective-priors", "non-conjugate")
TOPICS += ("model-choice", "multi-parameter", "regression")


def is_numeric(check):
    figures = leaves(exact([check.get("value", "none"), check.get("args", [])]))
    is_scalar = check["query"] in ("interval", "hpd") or not isinstance(check.get("value"), list)
    return (
        check["query"] in SUMMARIES and is_scalar and not any(isinstance(f, str) for f in figures)
    )


@pytest.mark.parametrize(
    "problem",
    [p for p in problems(*TOPICS) if any(map(is_numeric, p["checks"]))],
    ids=lambda problem: problem["id"],
)
def test_reference_problems(problem):
    model, evaluators = bs.Model(problem["model"]), {}
    for check in filter(is_numeric, problem["checks"]):
        key = str((check["target"], check["given"]))
        if key not in evaluators:
            evaluators[key] = model.posterior(check["target"], given_of(check) or None).compile()
        batch = evaluators[key]({name: float(v) for name, v in exact(check.get("at", {})).items()})
        found = np.ravel(getattr(batch, check["query"])(*map(float, exact(check.get("args", [])))))
        wanted = np.array([float(value) for value in leaves(exact(check["value"]))])
        digits = check.get("compiled_digits", min(11, check.get("digits", 20) - 3))
        assert found.shape == wanted.shape
        for own, value in zip(found, wanted, strict=True):
            assert own == pytest.approx(value, rel=10.0**-digits, abs=0 if value else 1e-12), check


@pytest.fixture
def in_floats(monkeypatch):
    """Exact arithmetic is the reference here, so the evaluator may not fall back on it."""

    def refuse(batch, rows, place, summary):
        pytest.fail(f"{summary} of {rows.exactly(place)} was left to exact arithmetic")

    monkeypatch.setattr(Batch, "_ask_exactly", refuse)


def assert_agree(distribution, values, calls, rel=1e-11):
    """Each (method, arguments...) in every row of `values`."""
    batch = distribution.compile()(values)
    count = len(next(iter(values.values())))
    rows = [distribution.subs({name: v[k] for name, v in values.items()}) for k in range(count)]
    for method, *args in calls:
        args = [arg(batch) if callable(arg) else np.full(count, arg) for arg in args]
        found = getattr(batch, method)(*args)
        found = np.stack(found, -1) if method == "interval" else found
        for k, row in enumerate(rows):
            result = getattr(row, method)(*(arg[k] for arg in args))
            wanted = [float(part.evalf(17)) for part in sp.flatten([result])]
            own = np.ravel(found[k])
            assert own[~np.isnan(own)] == pytest.approx(wanted, rel=rel, abs=1e-300), (method, k)


def assert_is_highest(batch, level, discrete):
    """One piece that holds the level, with no higher density outside than inside."""
    low, high = batch.hpd(level)[:, 0].T
    mass = batch.cdf(high) - batch.cdf(low - discrete)
    if discrete:
        least = np.minimum(batch.pdf(low), batch.pdf(high))
        assert np.all((mass >= level) & (mass - least < level))
        assert np.all(least > np.maximum(batch.pdf(low - 1), batch.pdf(high + 1)))
    else:
        np.testing.assert_allclose(mass, level, rtol=1e-11)
        np.testing.assert_allclose(batch.pdf(low), batch.pdf(high), rtol=1e-11)


SHAPES = [0.001, 0.7, 8.0, 9.0, LARGEST_SHAPE, LARGEST_SHAPE + 1, 1e9]
ARGUMENTS = {
    "Uniform": [(-2, 3)],
    "Beta": [(s, t) for s, t in zip(SHAPES, [2.5, 1e9, 300, 1e4, 1e5, 1e5, 3e8], strict=True)],
    "Normal": [(1e9, 0.25), (-3, 1e-6)],
    "Exponential": [(0.001,), (1e9,)],
    "Gamma": [(s, 2) for s in SHAPES],
    "ChiSquared": [(0.5,), (1e9,)],
    "InverseGamma": [(s, 3) for s in (0.7, 9, 1e9)],
    "ScaledInverseChiSquared": [(3, 2), (1e9, 2)],
    "Cauchy": [(5, 0.001)],
    "StudentT": [(s, 0, 2) for s in (0.05, 3, 33, 36, LARGEST_SHAPE + 1, 1e9)],
    "Pareto": [(2, 0.05), (2, 1e4)],
    "Lomax": [(0.05, 2), (1e9, 2)],
    "BetaPrime": [(0.3, 4, 2), (40, 0.7, 1), (1e9, 1e8, 1)],
    "LogNormal": [(1, 0.001), (0, 6)],
    "HalfNormal": [(0.001,)],
    "HalfCauchy": [(1e9,)],
    "Rayleigh": [(0.001,)],
    "Weibull": [(0.1, 2), (1000, 2)],
    "Laplace": [(5, 0.25)],
    "Logistic": [(5, 0.25)],
    "Triangular": [(1, 1, 3), (1, 1.5, 3)],
    "VonMises": [(1, 4), (-2, 1e6)],
    "Bernoulli": [(0.9,)],
    "DiscreteUniform": [(-3, 93)],
    "Binomial": [(7, 0.3), (10**9, 1e-8), (3000, 0.31)],
    "Poisson": [(0.001,), (777.7,)],
    "Geometric": [(0.3,), (0.02,)],
    "NegativeBinomial": [(0.001, 0.2), (1e5, 0.999)],
    "BetaBinomial": [(30, 0.5, 0.7), (400, 1e9, 3e9), (401, 3, 40)],
    "BetaNegativeBinomial": [(3, 40, 25.5)],
    "Hypergeometric": [(50, 20, 9), (10**9, 10**6, 5000)],
}


@pytest.mark.parametrize("name", [name for name in FAMILIES if name in ARGUMENTS])
def test_each_family_from_small_shapes_to_large(name, in_floats):
    family = FAMILIES[name]
    spelled = ", ".join(f"{parameter}={parameter}" for parameter in family.parameters)
    distribution = bs.Model(f"x ~ {name}({spelled})").prior("x")
    values = dict(zip(family.parameters, zip(*ARGUMENTS[name], strict=True), strict=True))
    rng = np.random.default_rng(sum(name.encode()))
    p, level = rng.uniform(0.55, 0.9), rng.uniform(0.8, 0.99)

    def point(batch):
        return batch.quantile(p)

    # At shapes of 1e9 the last bit of x moves a tail by 1e-11.
    calls = [("cdf", point), ("pdf", point)] + [("sf", point)] * bool(family.sf)
    assert_agree(distribution, values, calls, 1e-6 if name == "Normal" else 1e-10)
    assert_agree(distribution, values, [("quantile", 1 - p), ("interval", level)])
    if name in ("VonMises", "BetaNegativeBinomial"):  # their exact regions take seconds
        assert_is_highest(distribution.compile()(values), level, family.discrete)
    else:
        assert_agree(distribution, values, [("hpd", level)])
    many = distribution.compile()({key: np.repeat(v, FEW_ROWS + 1) for key, v in values.items()})
    few = distribution.compile()(values)
    for method in ("interval", "hpd"):
        own, wanted = (np.array(getattr(batch, method)(level)) for batch in (many, few))
        own = own[:, :: FEW_ROWS + 1] if method == "interval" else own[:: FEW_ROWS + 1]
        np.testing.assert_allclose(own, wanted, rtol=1e-11)


def test_no_family_is_left_out():
    from bayes_sym.families.continuous import CONTINUOUS
    from bayes_sym.families.discrete import DISCRETE

    assert set(ARGUMENTS) == {family.name for family in (*CONTINUOUS, *DISCRETE)}


def far(batch):
    return batch.quantile(1e-40)


EVERYTHING = [("mean",), ("variance",), ("mode",), ("quantile", 0.9), ("cdf", Batch.mean)]
MODELS = {
    "truncation": (
        "t ~ Uniform(0.25, 0.75); y ~ Binomial(n, t)",
        {"n": [10, 10**6, 10**9], "y": [3, 0, 4 * 10**8]},
        [("hpd", 0.9), ("logpdf", 0.5)],
    ),
    "mixture whose weight underflows": (
        "t ~ Mixture([0.5, 0.5], [Normal(0, sd=0.5), Normal(m, sd=1)]); y ~ Normal(t, sd=3)",
        {"m": [6, 1000], "y": [3, 1]},
        [("hpd", 0.9), ("cdf", far)],
    ),
    "spike and slab": (
        "t ~ Mixture([0.3, 0.7], [PointMass(0), Normal(0, sd=2)]); y ~ Normal(t, sd=1)",
        {"y": [0.5, 3]},
        [("pdf", 0), ("pdf", 1), ("quantile", 0.3)],
    ),
    "narrow peak far out": (
        "t ~ Cauchy(0, 1); y ~ Normal(t, sd=s)",
        {"y": [1e5], "s": [2**-7]},
        [],
    ),
    "peaks at the data": (
        "t ~ Flat(); y[i] ~ Cauchy(t, 0.01) for i in 1..n",
        {"y": [[-20, 1, 30]]},
        [("hpd", 0.95)],
    ),
    "kinks": (
        "t ~ Normal(0, sd=3); y[i] ~ Laplace(t, 1) for i in 1..n",
        {"y": [[0.5, 1, 3]]},
        [],
    ),
    "cancelling constants": (
        "t ~ Laplace(0, b); y ~ Normal(t, sd=9)",
        {"b": [0.5, 0.02], "y": [40, 4000]},
        [("logpdf", 0.25)],
    ),
    "long list": (
        "t ~ Poisson(m); y ~ Binomial(t, 0.3)",
        {"m": [4.5, 3001.5], "y": [2, 1000]},
        [("pdf", Batch.median), ("quantile", 1e-40)],
    ),
    "hypotheses": (
        "t ~ Categorical({1: 0.2, 2: 0.7, 5: 0.1}); y[i] ~ Normal(t, sd=s) for i in 1..n",
        {"s": [2, 0.5], "y": [[1, 4], [3.25, 3.5]]},
        [("pdf", 5), ("hpd", 0.9)],
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_distributions_with_no_name(name, in_floats):
    text, values, more = MODELS[name]
    assert_agree(bs.Model(text).posterior("t", "y"), values, [*EVERYTHING, *more], 1e-9)


def test_tails_on_both_sides_of_each_depth_of_table(in_floats):
    """The log of an exponential variable, whose distribution function is 1 - exp(-exp(x))."""
    batch = bs.Model("x ~ Density(exp(x - exp(x)), -oo, oo)").prior("x").compile()()
    tails = np.outer([1e-3, 1e-30, 1e-300], [0.9, 1.1]).ravel()
    lower, upper = np.log(-np.log1p(-tails)), np.log(-np.log(tails))
    np.testing.assert_allclose(batch.quantile(tails), lower, rtol=1e-13)
    np.testing.assert_allclose(batch.upper_quantile(tails), upper, rtol=1e-13)
    np.testing.assert_allclose([batch.cdf(lower), batch.sf(upper)], [tails, tails], rtol=2e-12)


def test_a_heavy_tail_on_the_integers(in_floats):
    """Masses 1/(k (k + 1)), so that P(X > k) = 1/(k + 1)."""
    batch = bs.Model("x ~ Mass(1/(x*(x + 1)), 1, oo)").prior("x").compile()()
    np.testing.assert_allclose(batch.sf([1, 9, 4999]), [0.5, 0.1, 2e-4], rtol=1e-12)
    assert batch.quantile([0.3, 0.9993]).tolist() == [1, 1428]
    assert (batch.mode(), batch.hpd(0.85).tolist()) == (1, [[1, 6]])


def test_a_density_that_is_itself_an_integral(in_floats):
    model = bs.Model("p ~ Beta(a, b); q ~ Beta(c, d)")
    found = model.prior("p - q").compile()(a=121, b=881, c=[81, 1.5], d=821).quantile(0.975)
    for c, gap in zip([81, 1.5], found, strict=True):
        above = stats.beta(c, 821).expect(
            lambda q, gap=gap: stats.beta.sf(q + gap, 121, 881), ub=0.2, epsabs=1e-14
        )
        assert above == pytest.approx(0.025, rel=1e-9)


def test_a_polynomial_density_that_cancels_near_its_end():
    """With p and q both Beta(3, 3), P(p - q > 1 - d) tends to 900 * 2! * 2! * d^6 / 6!."""
    batch = bs.Model("p ~ Beta(3, 3); q ~ Beta(3, 3)").prior("p - q").compile()()
    d = 2.0**-26
    assert batch.sf(1 - d) == pytest.approx(5 * d**6, rel=1e-6, abs=0)
    assert batch.pdf(1 - d) == pytest.approx(30 * d**5, rel=1e-6, abs=0)


def test_where_scipy_is_wrong_one_row_is_as_right_as_many(in_floats):
    coin = bs.Model("x ~ Beta(a, b)").prior("x").compile()
    wanted = float(bs.Beta(1000, 34234).quantile(0.975))
    assert round(wanted, 4) == 0.0301
    for a in (1000, [1000] * 3, [1000] * 3000):
        np.testing.assert_allclose(coin(a=a, b=34234).interval(0.95)[1], wanted, rtol=1e-13)


def test_a_tail_whose_point_underflows():
    """For tiny x, P(Gamma(a, rate=b) < x) is (b x)^a / Gamma(a + 1)."""
    batch = bs.Model("t ~ Gamma(0.001, rate=0.001)").prior("log(t)").compile()()
    z = np.array([-738.0, -745.0, -2000.0])
    want = np.exp(0.001 * (z + np.log(0.001))) / float(sp.gamma(1.001))
    np.testing.assert_allclose(batch.cdf(z), want, rtol=1e-12)


def test_a_quantile_beside_the_end_that_is_far_from_the_peak():
    found = bs.Triangular(0, 1, 1).compile()().quantile([1e-30, 1e-40])
    np.testing.assert_allclose(found, [1e-15, 1e-20], rtol=1e-10)


def test_a_peak_with_no_curvature_keeps_its_digits():
    post = bs.Model("t ~ Cauchy(0, 1); y ~ Cauchy(t, 1)").posterior("t", "y")  # even about y/2
    assert post.compile()(y=[2, 1.9]).mode() == pytest.approx([1, 0.95], rel=1e-9)


def test_an_sd_outlives_a_variance_beyond_float64():
    spreads = [1e170, 2.0, 1e-170]
    rows = bs.Model("x ~ Normal(0, sd=s)").prior("x").compile()(s=spreads)
    assert rows.std() == pytest.approx(spreads, rel=1e-12, abs=0)


def test_a_student_tail_past_the_root_of_the_largest_float():
    rows = bs.Model("x ~ StudentT(0.002)").prior("x").compile()()
    tail = mpmath.betainc(
        0.001, 0.5, 0, mpmath.mpf(0.002) / mpmath.mpf(1e155) ** 2, regularized=True
    )
    assert rows.cdf(1e155) == pytest.approx(1 - float(tail) / 2, rel=1e-9)


def test_scipy_does_not_average_over_a_density_without_its_atoms():
    mixed = bs.Model("x ~ Mixture([1/2, 1/2], [PointMass(1), Normal(2, sd=1)])").prior("x")
    with pytest.raises(bs.TooComplex, match="point masses"):
        mixed.to_scipy().expect()


def test_a_masked_row_in_a_list_is_missing():
    post = bs.Model("mu ~ Flat(); y[i] ~ Normal(mu, sd=1) for i in 1..n").posterior("mu", "y")
    rows = np.ma.masked_equal([[1, 2, -999.0], [3, 4, 5]], -999)
    with pytest.raises(bs.ModelError, match="missing"):
        post.compile()(y=list(rows)).mean()
