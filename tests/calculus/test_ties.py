"""A maximum is reported if it is the only one, and refused if it is not."""

from itertools import product

import numpy as np
import pytest
import sympy as sp
from sympy import Rational as R

import bayes_sym as bs
from bayes_sym.calculus.quadratic import Quadratic, maximiser

LASSO = (
    "X: Matrix(n, p); beta[j] ~ Laplace(0, 1) for j in 1..p;"
    " y ~ MultivariateNormal(X @ beta, Identity(n))"
)
RATES = "a ~ Uniform(0, 5); b ~ Uniform(0, 5); c ~ Uniform(0, 5); "
THINNED = "p ~ Beta(1, 1); q ~ Beta(1, 1); k ~ Binomial(5, p*q)"
INFLATED = (
    "w ~ Beta(1, 1); q ~ Beta(1, 1);"
    " y[i] ~ Mixture([w, 1 - w], [PointMass(0), Binomial(3, q)]) for i in 1..n"
)
SPREAD = "a ~ Flat(); b ~ Flat(0, oo); y[i] ~ Laplace(a, b) for i in 1..n"


@pytest.mark.parametrize(
    ("design", "y", "want"),
    [
        ([[1, 1]], [5], None),
        ([[1, 1], [1, 1], [2, 2]], [2, 3, 5], None),
        ([[2, 0, 1], [0, 2, 1]], [5, 5], None),  # the last column is the mean of the others
        ([[2, 0, 1], [0, 2, 1]], [5, R(1, 2)], [R(9, 4), 0, 0]),  # all three pulls are 1
        ([[1, 1]], [1], [0, 0]),
        ([[1, 2, 3]], [5], [0, 0, R(14, 9)]),
        ([[1, 2], [1, 2], [2, 4]], [2, 3, 5], [0, R(29, 24)]),
    ],
)
def test_lasso_with_dependent_columns(design, y, want):
    model, data = bs.Model(LASSO), {"X": design, "y": y}
    exact = model.posterior("beta", data)
    compiled = model.posterior("beta", "y").compile()(X=design, y=[*map(float, y)])
    if want is None:
        for dist in (exact, compiled):
            with pytest.raises(bs.AmbiguousMode):
                dist.mode()
    else:
        assert list(exact.mode()) == want
        assert compiled.mode() == pytest.approx([*map(float, want)])


def corners(precision, shift):
    """The solutions that each pattern of signs gives. A set of them has at least two corners."""
    found = set()
    for signs in map(np.array, product((-1, 0, 1), repeat=len(shift))):
        used, x = signs != 0, np.zeros(len(shift))
        x[used] = np.linalg.pinv(precision[np.ix_(used, used)]) @ (shift - signs)[used]
        pulls = shift - precision @ x
        if np.allclose(pulls[used], signs[used]) and max(*abs(pulls) - 1, *-x * signs) < 1e-9:
            found.add(tuple(x.round(8)))
    return found


def test_lasso_is_refused_just_where_brute_force_finds_two_solutions():
    rng, ties = np.random.default_rng(0), 0
    for _ in range(60):
        design, y = rng.integers(-2, 3, (2, 4)), rng.integers(-6, 7, 2)
        precision, shift = design.T @ design, design.T @ y
        want, *others = corners(precision, shift)
        form = Quadratic(sp.Matrix(precision), sp.Matrix(shift), [sp.S.One] * 4, sp.S.Zero)
        if not others:
            assert [*map(float, maximiser(form))] == pytest.approx(want, abs=1e-7)
        else:
            ties += 1
            with pytest.raises(bs.AmbiguousMode):
                maximiser(form)
    assert ties


@pytest.mark.parametrize(
    ("text", "target", "given"),
    [
        (RATES + "k ~ Poisson(a*b)", "a", "k = 0"),
        (RATES + "k ~ Poisson(a*b)", "b", "k = 0"),
        (RATES + "k ~ Poisson(a*(b + c))", "a", "k = 0"),
        (RATES + "k ~ Poisson(a*(b - 2)**2)", "a", "k = 0"),
        (THINNED, "p", "k = 0"),
        (INFLATED, "w", "y = [0, 0]"),
        (SPREAD, "a", "y = [1, 2, 4, 9]"),
    ],
)
def test_mle_that_ties(text, target, given):
    with pytest.raises(bs.AmbiguousMode):
        bs.Model(text).mle(target, given)


@pytest.mark.parametrize(
    ("text", "target", "given", "want"),
    [
        (RATES + "k ~ Poisson(a*b)", "a*b", "k = 0", 0),
        (RATES + "k ~ Poisson(a*(b + 1))", "a", "k = 0", 0),
        (RATES + "k ~ Poisson(a*(b - 7)**2)", "a", "k = 0", 0),
        (SPREAD, "b", "y = [1, 2, 4, 9]", R(5, 2)),
    ],
)
def test_mle_that_is_the_same_at_every_tie(text, target, given, want):
    assert bs.Model(text).mle(target, given) == want


@pytest.mark.parametrize("k", [0, 2])
def test_a_ridge_has_no_bic(k):
    with pytest.raises(bs.AmbiguousMode, match="ridge"):
        bs.Model(THINNED).bic({"k": k})


def test_a_flat_top_has_a_bic():
    want = 2 * np.log(4) + 8 * (np.log(5) + 1)
    assert float(bs.Model(SPREAD).bic("y = [1, 2, 4, 9]")) == pytest.approx(want)


def test_counts_with_little_spread_go_to_the_poisson_limit():
    model = bs.Model(
        "r ~ Gamma(1, rate=1); p ~ Beta(1, 1); y[i] ~ NegativeBinomial(r, p) for i in 1..n"
    )
    assert [model.mle(x, "y = [1, 2, 3]") for x in "rp"] == [sp.oo, 1]
    with pytest.raises(bs.ModelError, match="no finite maximum"):
        model.bic("y = [1, 2, 3]")


def test_a_funnel_has_a_mode_only_if_its_neck_is_a_point():
    rest = "t ~ Exponential(1); th ~ Normal(mu, sd=t); y ~ Normal(th, sd=1)"
    assert list(bs.Model(rest).posterior(["th", "t"], "y = 3, mu = 1").mode()) == [1, 0]
    with pytest.raises(bs.TooComplex, match="whole line"):
        bs.Model("mu ~ Flat(); " + rest).posterior(["th", "mu", "t"], "y = 3").mode()
