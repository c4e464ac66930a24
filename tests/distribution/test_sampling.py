"""Draws, and distributions handed to SciPy."""

import pickle

import numpy as np
import pytest
from scipy import special, stats

import bayes_sym as bs

CUT = bs.Truncated(bs.Exponential(1), 2, 3)


def cut_cdf(x):
    return np.expm1(2 - x) / np.expm1(-1)


def test_named_and_unnamed_draws_follow_their_distributions():
    assert stats.kstest(bs.Beta(2, 1).sample(5000, rng=1), lambda x: x**2).pvalue > 0.01
    assert stats.kstest(CUT.sample(5000, rng=1), cut_cdf).pvalue > 0.01


def test_sizes_and_seeds():
    assert CUT.sample((2, 3), rng=1).shape == (2, 3)
    assert np.ndim(CUT.sample(rng=1)) == 0
    np.testing.assert_array_equal(CUT.sample(4, rng=7), CUT.sample(4, np.random.default_rng(7)))


@pytest.mark.parametrize(
    ("text", "target", "value", "share"),
    [
        ('x ~ Categorical({"a": 0.2, "b": 0.8})', "x", "a", 0.2),
        ("x ~ Mixture([0.3, 0.7], [PointMass(1), Normal(0, sd=1)])", "x", 1, 0.3),
        ("x ~ Truncated(Poisson(1), 1, oo)", "x", 1, 1 / (np.e - 1)),
        ("x ~ Poisson(1)", "x/2", 0.5, 1 / np.e),
    ],
)
def test_atoms_are_drawn_as_often_as_they_should_be(text, target, value, share):
    draws = bs.Model(text).prior(target).sample(4000, rng=3)
    assert stats.binomtest(int(np.sum(draws == value)), 4000, share).pvalue > 0.01


def test_counts_beyond_the_machines_integers_are_drawn():
    assert 1e22 < bs.Geometric(1e-25).sample(rng=0) < 1e26


def test_compiled_rows_are_drawn_together():
    draws = bs.Model("x ~ Gamma(a, rate=1)").prior("x").compile()(a=[1, 50]).sample(3000, rng=2)
    assert draws.shape == (3000, 2)
    assert stats.kstest(draws[:, 1], stats.gamma(50).cdf).pvalue > 0.01


def test_a_named_family_is_scipys_own():
    frozen = bs.Gamma(3, rate=2).to_scipy()
    assert (frozen.dist.name, frozen.mean()) == ("gamma", 1.5)


def test_a_named_family_has_our_accuracy_and_scipys_conventions():
    frozen = pickle.loads(pickle.dumps(bs.Beta(1000, 34234).to_scipy()))
    ends = [frozen.ppf(0.975), frozen.isf(0.025), frozen.interval(0.95)[1]]
    assert special.betainc(1000, 34234, ends) == pytest.approx(0.975)
    assert frozen.kwds == {"a": 1000, "b": 34234}
    shares, points = [[-1, 0, 0.3], [1, np.nan, 0.999]], [-np.inf, -1, 0, 2, 2.5, np.inf, np.nan]
    for ours, theirs in [(bs.Poisson(2), stats.poisson(2)), (bs.Gamma(3, rate=1), stats.gamma(3))]:
        frozen = ours.to_scipy()
        assert isinstance(frozen, type(theirs))
        for name in ("ppf", "isf", "cdf", "sf", "logcdf", "logsf"):
            at = shares if name in ("ppf", "isf") else points
            np.testing.assert_allclose(getattr(frozen, name)(at), getattr(theirs, name)(at))
        np.testing.assert_allclose(frozen.stats("mvs"), theirs.stats("mvs"))
        np.testing.assert_allclose(frozen.interval([0.5, 1]), theirs.interval([0.5, 1]))
    assert np.isnan(bs.Cauchy(0, 1).to_scipy().mean())


def test_any_other_density_is_frozen_too():
    frozen, x = CUT.to_scipy(), np.array([2.25, 2.5])
    assert frozen.support() == (2, 3)
    np.testing.assert_allclose([frozen.cdf(x), frozen.sf(x)], [cut_cdf(x), 1 - cut_cdf(x)])
    np.testing.assert_allclose([frozen.ppf(cut_cdf(x)), frozen.isf(1 - cut_cdf(x))], [x, x])
    np.testing.assert_allclose(frozen.logpdf(x), 2 - x - np.log1p(-1 / np.e))
    assert frozen.mean() == pytest.approx(3 - 1 / (np.e - 1))
    assert stats.kstest(frozen.rvs(2000, random_state=1), cut_cdf).pvalue > 0.01
    wrapped = bs.VonMises(3, 2).to_scipy()
    assert (wrapped.cdf(-np.pi), wrapped.cdf(np.pi)) == (0, 1)


def test_any_other_mass_function_is_frozen_too():
    table = bs.Model("x ~ Categorical({1: 0.25, 2.5: 0.75})").prior("x").to_scipy()
    assert (table.pmf(2.5), table.mean()) == pytest.approx((0.75, 2.125))
    steep = bs.Model("x ~ Categorical({1/3: 0.7, 1: 0.1, 2: 0.2 - 1e-30, 3: 1e-30})").prior("x")
    frozen = steep.to_scipy()
    assert (frozen.cdf(1 / 3), frozen.sf(2), frozen.ppf(0.8)) == (0.7, 1e-30, 1)
    counts = bs.Truncated(bs.Poisson(1), 1, np.inf).to_scipy()
    assert counts.pmf([0, 2]) == pytest.approx([0, 0.5 / (np.e - 1)])
    assert (counts.median(), counts.mean()) == pytest.approx((1, np.e / (np.e - 1)))


def test_what_cannot_be_drawn_or_frozen_says_why():
    with pytest.raises(bs.TooComplex, match="Give values to a"):
        bs.Model("x ~ Beta(a, 1)").prior("x").sample(3)
    with pytest.raises(bs.ImproperPrior):
        bs.Model("x ~ Flat()").prior("x").sample(3)
    with pytest.raises(bs.ModelError, match="labels"):
        bs.Model('x ~ Categorical({"a": 0.2, "b": 0.8})').prior("x").to_scipy()
