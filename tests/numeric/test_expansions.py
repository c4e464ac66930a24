"""SymPy's limit, series and diff on our functions: right, or its own refusal."""

from contextlib import suppress

import pytest
import sympy as sp
from sympy import Rational, S, exp, log, oo, pi, sqrt

import bayes_sym as bs
from bayes_sym.numeric.nodes import Quadrature
from bayes_sym.numeric.special import (
    BetaCDF,
    BetaQuantile,
    Between,
    GammaCDF,
    GammaQuantile,
    GammaSF,
    Indicator,
    Phi,
    PhiInverse,
    StudentCDF,
    StudentQuantile,
    Tricomi,
    hyper,
)

x, t = sp.symbols("x t")


def test_the_far_tail_of_a_normal():
    model = bs.Model("z ~ Normal(0, sd=1)")
    assert sp.limit(model.ask("E[z | z > x]") / x, x, oo) == 1
    assert sp.limit(model.ask("Var[z | z > x]") * x**2, x, oo) == 1
    assert sp.limit(model.ask("E[z | z > 1, z < x]"), x, 1) == 1


def test_the_series_of_a_posterior_probability():
    chance = bs.Model("mu ~ Normal(0, sd=1); x ~ Normal(mu, sd=1)").ask("P(mu > 0 | x)")
    assert sp.series(chance, x, 0, 6).coeff(x, 3) == -1 / (24 * sqrt(pi))


@pytest.mark.parametrize(
    ("formula", "to", "way", "value"),
    [
        (log(Phi(-x)) / x**2, oo, "-", -S.Half),
        (Phi(-x - 1 / x) / Phi(-x), oo, "-", exp(-1)),
        (Phi(1 / x), 0, "-", 0),
        (GammaCDF(x, 3) / x**3, 0, "+", Rational(1, 6)),
        (GammaCDF(x, 3) / x**3, 0, "-", 0),
        (GammaSF(x, 3) * exp(x) / x**2, oo, "-", S.Half),
        ((1 - BetaCDF(x, 2, 3)) / (1 - x) ** 3, 1, "-", 4),
        (StudentCDF(-x, 3) * x**3, oo, "-", 2 * sqrt(3) / pi),
        (PhiInverse(x) / (x - S.Half), S.Half, "+", sqrt(2 * pi)),
        (Tricomi(2, Rational(1, 3), x) * x**2, oo, "-", 1),
        (Indicator(x, 1), 0, "+", 1),
        (Indicator(x, 0), 0, "-", 0),
    ],
)
def test_limits(formula, to, way, value):
    assert sp.limit(formula, x, to, way) == value


@pytest.mark.parametrize(
    ("formula", "to", "value"),
    [
        (GammaCDF(x, x), oo, S.Half),
        (GammaQuantile(S.Half, x) / x, oo, 1),
        (hyper([2], [5], x) * exp(-x) * x**3, oo, 24),
        (Quadrature(x * exp(-x * t), (t, 0, oo)), 0, 1),
    ],
)
def test_a_limit_that_is_not_known_is_refused(formula, to, value):
    with suppress(NotImplementedError):
        found = sp.limit(formula, x, to)
        assert found == value or isinstance(found, sp.Limit)


@pytest.mark.parametrize(
    ("formula", "centre"),
    [
        (Phi(x), 1),
        (Phi(sqrt(x)), 0),
        (log(Phi(x)), 0),
        (Between(Phi(x + 1), Phi(x)), 0),
        (GammaCDF(x, Rational(5, 2)), 0),
        (BetaCDF(x, Rational(3, 2), Rational(7, 2)), 0),
        (StudentCDF(1 / x, 3), 0),
        (PhiInverse(x), S.Half),
        (StudentQuantile(x, 4), Rational(3, 4)),
        (BetaQuantile(x, 2, 3), Rational(1, 3)),
        (Tricomi(2, Rational(1, 3), 1 / x), 0),
        (hyper([2], [5], x), 1),
    ],
)
def test_a_series_misses_by_its_order(formula, centre):
    step = Rational(1, 10**8)
    miss = formula - sp.series(formula, x, centre, 4).removeO()
    assert abs(miss.subs(x, centre + step).evalf(5)) < 1000 * step**4


def test_a_jump_that_moves_is_not_lost_from_a_derivative():
    slope = Quadrature(sp.Piecewise((t, t < x), (0, True)), (t, 0, 1)).diff(x)
    assert isinstance(slope, sp.Derivative)


def test_a_chance_that_may_be_certain_keeps_its_distribution_function():
    model = bs.Model("a ~ DiscreteUniform(0, 2); y[i] ~ Binomial(2, 1/(a + 1)) for i in 1..2")
    chances = [Rational(1, a + 1) for a in range(3)]
    truth = sum(2 - (1 - p) ** 4 - (1 - p**2) ** 2 for p in chances) / 3
    assert model.ask("E[max(y)]") == truth
