"""Joint distributions: their modes, their densities, and what they refuse."""

from contextlib import suppress

import numpy as np
import pytest
import sympy as sp
from scipy import optimize, stats
from sympy import Rational as R

import bayes_sym as bs

PAIR = "x ~ Normal(0, sd=1); y ~ Normal(0, sd=1)"
SQUARE = "x ~ Uniform(0, 1); y ~ Uniform(0, 1)"
TRIANGLES = "x ~ Mixture([0.5, 0.5], [Triangular(0, 1, 3), Triangular(1, 2, 6)])"
SPIKE = "x ~ Mixture([0.1, 0.9], [PointMass(3), Normal(0, sd=0.01)]); y ~ Bernoulli(0.3)"
NORMAL = "mu ~ Flat(); v ~ Density(1/v, 0, oo); y[i] ~ Normal(mu, var=v) for i in 1..n"
RIDGE = """X: Matrix(n, p); beta ~ MultivariateNormal(0, Identity(p))
    y ~ MultivariateNormal(X @ beta, Identity(n))"""
DATA = {"X": [[1, k % 5] for k in range(40)], "y": [k % 3 for k in range(40)]}


def modes(text, target="x, y", given=None):
    return [list(mode) for mode in bs.Model(text).posterior(target, given).modes()]


@pytest.mark.parametrize(
    "text, target, given, want",
    [
        # The triangles add up to 1/3 at 1, and to 11/30 at 2.
        (f"{TRIANGLES}; y ~ Normal(0, sd=1)", "x, y", None, [[2, 0]]),
        (f"{TRIANGLES}; y ~ Normal(x, sd=1)", "x, y", None, [[2, 2]]),
        ("a ~ DiscreteUniform(1, 3); d ~ Bernoulli(0.1)", "floor((a + d)/2), a", None, [[1, 2]]),
        ("x ~ Poisson(6); y ~ Binomial(x, 1/2)", "x, y", None, [[4, 2], [5, 2], [5, 3], [6, 3]]),
        ("w ~ Multinomial(4, [1/3, 1/3, 1/3])", "w", None, [[1, 1, 2], [1, 2, 1], [2, 1, 1]]),
        (PAIR, "x, y", "x + y > 1", [[R(1, 2), R(1, 2)]]),
        (PAIR, "x, y", "x*y > 1", [[-1, -1], [1, 1]]),
        (PAIR, "x, y", "x + 2*y = 1", [[R(1, 5), R(2, 5)]]),
        (PAIR, "max(x, 0), y, y/2", None, [[0, 0, 0]]),
        ("y ~ Gamma(2, rate=1); x ~ Uniform(0, y)", "x, y", None, [[0, 0]]),
        ("w ~ Dirichlet([2, 3, 4])", "w[3], w[1]", None, [[R(1, 2), R(1, 6)]]),
        ("w ~ Dirichlet([1, 1, 4])", "w", None, [[0, 0, 1]]),
        ("w ~ Dirichlet([1/2, 1/2, 1/2])", "w", None, [[0, 0, 1], [0, 1, 0], [1, 0, 0]]),
        (SPIKE, "x, y", None, [[3, 0]]),
        # Along x + y = 1 the density is -x times a mixture, so what varies is negative.
        (
            "x ~ Mixture([1/4, 3/4], [Normal(-1, sd=1), Uniform(-1, 2)]); y ~ Triangular(1, 2, 4)",
            "x, y",
            "x + y < 1",
            [[-1, 2]],
        ),
        # The best x given y is a root of a quadratic, whose formula is 0/0 at the best y.
        (
            "x ~ Gamma(4, rate=4); y ~ Laplace(0, 1); w ~ Normal(x*y, sd=1)",
            "x, y",
            "w = 0",
            [[R(3, 4), 0]],
        ),
        # Where h = 1 the density is flat, but it is not highest there.
        ("h ~ Bernoulli(1/2); x ~ Beta(2 - h, 2 - h)", "h, x", None, [[0, R(1, 2)]]),
        (
            "x ~ Flat(); y ~ Density(1/y, 0, oo); w[i] ~ Laplace(x, y) for i in 1..n",
            "x, y",
            "w = [1, 2, 6]",
            [[2, R(5, 4)]],
        ),
    ],
)
def test_exact_modes(text, target, given, want):
    assert modes(text, target, given) == want


def test_a_narrow_peak_under_a_wide_one_is_found():
    text = (
        "h ~ Bernoulli(0.01); x ~ Normal(17*h, sd=10 - 9.99*h); y ~ Normal(3*x*h, sd=10 - 9.99*h)"
    )
    assert np.array(modes(text), float) == pytest.approx(np.array([[17, 51]]))


def test_peaks_that_tie_are_all_found():
    # At x = y the slope of -x^2 - 2 (x^2 - 2)^2 vanishes where x^2 = 7/4.
    found = modes(f"{PAIR}; w ~ Normal(x*y, sd=1/2)", given="w = 2")
    root = sp.sqrt(7) / 2
    for mode, want in zip(found, (-root, root), strict=True):
        assert all(abs(value.evalf(30) - want) < 1e-28 for value in mode)


def test_a_mode_with_no_formula_on_an_edge():
    text = f"{SQUARE}; k[i] ~ Bernoulli(expit(x + y*t[i])) for i in 1..n"
    t, k = np.arange(-2, 3), [0, 1, 0, 1, 1]
    want = optimize.brentq(lambda x: np.sum(k - stats.logistic.cdf(x + t)), 0, 1)
    ((x, y),) = modes(text, given={"k": k, "t": t})
    assert (float(x), y) == (pytest.approx(want), 1)


@pytest.mark.parametrize(
    "text, given",
    [
        (SQUARE, None),
        (f"{SQUARE}; k ~ Binomial(4, x*y)", "k = 2"),
        ("x ~ Laplace(0, 1); y ~ Gamma(3, rate=1); w ~ Laplace(x, 1)", "w = -1"),
        (f"{PAIR}; w ~ Normal(x^2 + y^2, sd=0.3)", "w = 2"),
    ],
)
def test_a_flat_top_or_a_ridge_is_a_tie(text, given):
    joint = bs.Model(text).posterior("x, y", given)
    for method in (joint.mode, joint.modes):
        with pytest.raises(bs.AmbiguousMode):
            method()


def test_a_local_peak_of_an_unbounded_density_is_no_mode():
    text = """x ~ Normal(0, sd=5); y ~ Uniform(0, 5)
        w[i] ~ Mixture([1/2, 1/2], [Normal(x, sd=y), Normal(0, sd=3)]) for i in 1..n"""
    with pytest.raises(bs.TooComplex):
        modes(text, given="w = [-3, -2, 5]")


def test_components_on_a_curve_have_no_mode():
    with pytest.raises(bs.ModelError, match="curve"):
        modes(PAIR, "x, x^2")


def test_a_long_plateau_is_listed_whole_or_refused():
    assert bs.DiscreteUniform(1, 5001).modes() == list(range(1, 5002))
    with pytest.raises(bs.TooComplex, match="too many"):
        bs.DiscreteUniform(1, 10**9).modes()
    with pytest.raises(bs.AmbiguousMode):
        bs.DiscreteUniform(1, 10**9).mode()


def test_a_long_plateau_that_is_not_highest_is_no_tie():
    model = bs.Model("x ~ Mixture([1/2, 1/2], [DiscreteUniform(1, 10^7), PointMass(3)])")
    assert model.prior("x").modes() == [3]


def test_a_near_tie_is_no_tie():
    assert bs.Model("h ~ Bernoulli(1/2); y ~ Normal(h, sd=1)").ask("MAP[h | y = 1/2 + 10^-50]") == 1
    parts = ", ".join(f"Normal({mean}, sd=1)" for mean in (0, 20, 40))  # the middle has two tails
    assert float(bs.Model(f"x ~ Mixture([1/3, 1/3, 1/3], [{parts}])").prior("x").mode()) == 20


def test_at_an_atom_the_density_is_a_mass():
    joint = bs.Model(SPIKE).posterior("x, y")
    assert joint.pdf([3, 1]) == R(3, 100)
    assert float(joint.pdf([0, 1])) == pytest.approx(0.27 * stats.norm.pdf(0, scale=0.01))


def test_a_point_that_a_component_cannot_take():
    assert bs.Model("k ~ Poisson(1); j ~ Poisson(1)").posterior("k, j").pmf([0.5, 1]) == 0
    assert bs.Model("c ~ Multinomial(2, [1/2, 1/2])").posterior("c").pmf([0.5, 1.5]) == 0
    named = bs.Model('h ~ Categorical({"a": 0.4, "b": 0.6}); k ~ Bernoulli(0.3)').posterior("h, k")
    assert named.pmf(["a", 1]) == R(12, 100)
    with pytest.raises(bs.ModelError, match="Did you mean a"):
        named.pmf(["A", 1])
    with pytest.raises(bs.UndefinedMoment):
        named.cdf(["a", 1])


def test_the_cdf_of_a_large_regression_is_a_number():
    joint = bs.Model(RIDGE).posterior("beta", DATA)
    X = np.array(DATA["X"])
    spread = np.linalg.inv(X.T @ X + np.eye(2))
    want = stats.multivariate_normal(spread @ X.T @ DATA["y"], spread).cdf([1, 0.1])
    assert float(joint.cdf([1, 0.1])) == pytest.approx(want, abs=1e-4)


def test_printing_changes_no_moment():
    model = bs.Model("x ~ Gamma(a, rate=1); y ~ Gamma(b, rate=1)")
    fresh, printed = model.posterior("x/(x + y)"), model.posterior("x/(x + y)")
    repr(printed)
    a, b = sp.symbols("a b")
    assert fresh.variance() == printed.variance()
    assert sp.simplify(fresh.variance() - a * b / ((a + b) ** 2 * (a + b + 1))) == 0


@pytest.mark.parametrize(
    "text, target, given, point",
    [
        (NORMAL, "mu, v", "y = [1, 2, 6]", [3, 2]),
        ("x ~ Flat(); y ~ Flat()", "x, y", None, [0, 0]),
        ("x ~ MultivariateNormal([0, 1], [[1e-8, 0], [0, 1e8]])", "x", None, [0, 1]),
        ("L ~ Wishart(5, [[2, 1], [1, 2]])", "L", None, [[1, 0], [0, 1]]),
        (RIDGE, "beta", "y", [1, 2]),
    ],
)
def test_each_method_answers_or_raises_an_error_of_ours(text, target, given, point):
    joint = bs.Model(text).posterior(target, given)
    arguments = dict.fromkeys(["pdf", "pmf", "logpdf", "cdf", "sf"], (point,)) | {
        "quantile": (0.3,)
    }
    for name in set(dir(bs.Distribution)) - {"plot"}:
        with suppress(bs.BayesSymError):
            member = None if name.startswith("_") else getattr(joint, name)
            found = member(*arguments.get(name, ())) if callable(member) else member
            if name in ("cdf", "pdf"):
                assert found.is_number and found is not sp.nan
    for wrong in (lambda: joint["x"], lambda: joint.sample(-1), lambda: joint.sample(2, "a")):
        with pytest.raises(bs.BayesSymError):
            wrong()
