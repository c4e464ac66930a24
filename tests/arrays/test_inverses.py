"""Standard quantiles on both sides of each switch between methods, against many-digit values."""

import numpy as np
import pytest
import sympy as sp

from bayes_sym.algebra.data import exact
from bayes_sym.arrays import expansion, inverses
from bayes_sym.arrays.functions import LARGEST_SHAPE
from bayes_sym.numeric.special import (
    BetaCDF,
    BetaQuantile,
    GammaCDF,
    GammaQuantile,
    GammaSF,
    StudentQuantile,
)

NODES = {"Beta": BetaQuantile, "Gamma": GammaQuantile, "Student": StudentQuantile}


def shapes_of(name, s):
    """Shapes whose width in the expansion is s."""
    return {"Beta": (1.25 / s**2, 5 / s**2), "Gamma": (1 / s**2,), "Student": (4 / s**2,)}[name]


def widest(z):
    widths = np.geomspace(1e-3, 1, 4000)
    return widths[expansion.converges(widths, z)][-1]


@pytest.mark.parametrize("name", NODES)
@pytest.mark.parametrize(("tail", "z"), [(0.4, 0.26), (0.025, 1.96), (1e-9, 6.0), (1e-90, 20.1)])
@pytest.mark.parametrize("rows", [inverses.FEW_ROWS, inverses.FEW_ROWS + 1])
def test_series_steps_and_scipy_meet(name, tail, z, rows):
    for factor, upper in ((0.999, False), (0.999, True), (1.05, False), (1.05, True), (4, False)):
        shapes = shapes_of(name, factor * widest(z))
        p, q = (1 - tail, tail) if upper else (tail, 1 - tail)
        with np.errstate(all="ignore"):
            found = getattr(inverses, name)(*(np.full(rows, s) for s in shapes)).quantile(p, q)
        share = 1 - exact(tail, "p") if upper else exact(tail, "p")
        wanted = NODES[name](share, *(exact(s, "shape") for s in shapes)).evalf(18)
        np.testing.assert_allclose(found, float(wanted), rtol=2e-13)


def test_the_expansion_begins_as_cornish_and_fisher_wrote_it():
    """For the Gamma: x = a + sqrt(a) z + (z^2 - 1)/3 + (z^3 - 7 z)/(36 sqrt(a)) + ..."""
    z = sp.Symbol("z")
    for order, wanted in enumerate([z, (z**2 - 1) / 3, (z**3 - 7 * z) / 36]):
        coefficients = [float(c) for c in sp.Poly(wanted, z).all_coeffs()[::-1]]
        np.testing.assert_allclose(expansion._terms()[order, 0, : order + 2], coefficients)


def test_repeated_small_counts_and_a_probability_for_each_row():
    rng = np.random.default_rng(1)
    a, b = rng.integers(1, 4, 1000) * 1.0, np.ones(1000)
    for p in (0.3, rng.random(1000)):
        with np.errstate(all="ignore"):
            found = inverses.Beta(a, b).quantile(p, 1 - p)
        np.testing.assert_allclose(found, p ** (1 / a), rtol=1e-13)


@pytest.mark.parametrize("a", [LARGEST_SHAPE, LARGEST_SHAPE + 1, 1e8])
@pytest.mark.parametrize("z", [-30, -5, 0, 2])
def test_tails_on_both_sides_of_the_largest_shape_that_scipy_is_trusted_with(a, z):
    count = np.rint(a + z * np.sqrt(a))
    x = np.rint(count / (4 * a) * 2**40) / 2**40
    point, shape = sp.Integer(count), sp.Integer(a)
    found = [f(count, a) for f in (inverses.gamma_lower, inverses.gamma_upper)]
    wanted = [float(node(point, shape).evalf(18)) for node in (GammaCDF, GammaSF)]
    np.testing.assert_allclose(found, wanted, rtol=3e-12)
    wanted = float(BetaCDF(sp.Rational(x), shape, 3 * shape).evalf(18))
    assert inverses.beta_tail(x, a, 3 * a) == pytest.approx(wanted, rel=2e-10, abs=0)
