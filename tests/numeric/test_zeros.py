"""Zero comes from algebra, a tiny number keeps its digits, and an unknown sign stays unknown."""

import mpmath
import pytest
import sympy as sp
from reference import assert_close
from sympy import Rational, S, atan, exp, log, oo, pi, sqrt

import bayes_sym as bs
from bayes_sym.algebra.constraints import Constraint
from bayes_sym.algebra.facts import Facts
from bayes_sym.numeric.evaluate import evaluate, sign_of, signs_of
from bayes_sym.numeric.held import Held
from bayes_sym.numeric.nodes import Quadrature, Quantile, Root, Series
from bayes_sym.numeric.special import BetaCDF, BetaQuantile, GammaSF, Indicator, Phi, PhiInverse
from bayes_sym.numeric.substitution import absolute, compare, extreme

x = sp.Symbol("x")
THIRD = Rational(1, 3)
UNPROVED = sp.sin(2) - 2 * sp.sin(1) * sp.cos(1)  # zero, by an identity that the algebra lacks


@pytest.mark.parametrize(
    "zero",
    [
        log(6) - log(2) - log(3),
        Phi(THIRD) + Phi(-THIRD) - 1,
        sp.gamma(1 + THIRD, evaluate=False) - sp.gamma(THIRD) / 3,
        sqrt(3 + 2 * sqrt(2)) - 1 - sqrt(2),
        4 * atan(Rational(1, 5)) - atan(Rational(1, 239)) - pi / 4,
        atan(2) + atan(3) - 3 * pi / 4,
        sp.sin(1) ** 2 + sp.cos(1) ** 2 - 1,
        GammaSF(2, 3) - 5 * exp(-2),
        BetaCDF(BetaQuantile(THIRD, 2, 5), 2, 5) - THIRD,
        Quadrature((x - 3) * exp(-((x - 3) ** 4)), (x, -oo, oo)),
        Quadrature(exp(-(x**4)), (x, -oo, oo)) - 2 * Quadrature(exp(-(x**4)), (x, 0, oo)),
        Series(x * exp(-(x**2)), (x, -oo, oo)),
        Quantile(exp(-(x**4)), x, -oo, oo, S.Half),
        Root(x + sp.sin(x), x, -1, 2),
    ],
    ids=str,
)
def test_algebra_shows_a_zero(zero):
    assert sign_of(zero) == 0
    assert evaluate(zero) == 0


def test_a_step_exactly_at_its_edge():
    ratio = log(8) / log(2)
    steps = [f(ratio, evaluate=False) for f in (sp.floor, sp.ceiling)]
    assert [evaluate(step) for step in steps] == [3, 3]


@pytest.mark.parametrize("power", [2200, 10**7])
def test_a_tiny_probability_is_not_zero(power):
    model = bs.Model("x ~ Exponential(1)")
    assert_close(model.prob(f"x < exp(-{power})"), exp(-power).evalf(30))
    assert model.verify(f"P(x < exp(-{power})) = 0").status == "refuted"


def test_a_mean_that_is_nearly_zero_by_symmetry():
    model = bs.Model("t ~ Density(exp(-t^4), -1, 1); y ~ Normal(t, sd=1)")
    with mpmath.workdps(30):
        top, bottom = (
            mpmath.quad(lambda t, k=k: t**k * mpmath.exp(-(t**4) - t**2 / 2), [0, 1])
            for k in (2, 0)
        )
    assert model.expect("t", "y = 0").evalf() == 0
    assert float(model.expect("t", "y = 1e-50")) * 1e50 == pytest.approx(float(top / bottom))


def test_an_unknown_sign_gives_no_digits_and_decides_nothing():
    assert signs_of(UNPROVED) == {-1, 0, 1}
    for call in (Held(UNPROVED).evalf, lambda: sign_of(UNPROVED), Constraint(UNPROVED, "==").truth):
        with pytest.raises(bs.TooComplex, match="too near 0"):
            call()
    assert Facts().entails(Constraint(UNPROVED, ">=")) is None
    assert compare(">", UNPROVED, S.Zero) not in (sp.true, sp.false)
    assert isinstance(Indicator(UNPROVED, 0), Indicator)


def test_what_does_not_hang_on_an_unknown_sign_still_has_digits():
    assert evaluate(1 + absolute(UNPROVED)) == 1
    assert evaluate(extreme(sp.Max, 2 + UNPROVED, S(2))) == 2


def test_a_sign_beyond_every_precision_is_read_from_the_form():
    assert sign_of(-3 * exp(-exp(10**6))) == -1


@pytest.mark.parametrize(("kind", "high"), [(Quadrature, 1), (Series, 5), (Series, 10**4)])
def test_terms_that_cancel_beyond_every_precision_give_no_zero(kind, high):
    with pytest.raises(bs.TooComplex, match="cancel"):
        kind(sp.cosh(x * exp(-(10**5))) - 1, (x, 0, high)).evalf()


@pytest.mark.parametrize("number", [PhiInverse(2), BetaQuantile(-1, 2, 3), log(1 - pi)])
def test_what_is_not_real_has_no_sign(number):
    assert sign_of(number) is None


def test_a_normal_tail_at_a_far_and_inexact_point():
    z = 10**9 * log(3)
    assert_close(Held(Phi(-z) * z * exp(z**2 / 2)), (1 / sqrt(2 * pi)).evalf(20), 15)


def test_a_tiny_hurwitz_zeta():
    s, a = Rational(665, 3), 40_000
    step = sp.zeta(s, a, evaluate=False) - sp.zeta(s, a + 1, evaluate=False)
    assert_close(Held(step), (sp.Float(a, 40) ** -s), 25)


@pytest.mark.parametrize(
    ("text", "target", "given"),
    [
        ("t ~ Normal(2, sd=1); y ~ Cauchy(t, 1)", "t - 2", "y = 2"),
        ("t ~ LogNormal(0, sigma=1); y ~ Cauchy(log(t), 1)", "log(t)", "y = 0"),
        ("a ~ Cauchy(0, 1); b ~ Cauchy(0, 1); y ~ Normal(a + b, sd=1)", "atan(a)", "y = 0"),
        (
            "a ~ Cauchy(0, 1); b ~ Cauchy(0, 1); y ~ Normal(a + b, sd=1)",
            "atan(a) - atan(b)",
            "y = 1",
        ),
    ],
)
def test_a_mean_that_is_zero_by_symmetry(text, target, given):
    assert bs.Model(text).expect(target, given).evalf(6) == 0


@pytest.mark.parametrize("law", ["Beta(2.5, 3)", "Gamma(2.5, rate=1)"])
def test_the_median_difference_of_twins(law):
    assert bs.Model(f"a ~ {law}; b ~ {law}").prior("a - b").median() == 0


def test_a_chance_that_is_within_a_hair_of_one():
    evidence = bs.Model("y ~ Bernoulli(expit(c))").evidence({"c": 10**9, "y": 0})
    assert_close(evidence, exp(-(10**9)).evalf(30))


def test_a_distribution_function_may_be_zero_below_its_support():
    facts = Facts([Constraint(x, ">=")], [x])
    assert not facts.positive(BetaCDF(S.Half, 3 - x, x))
    assert not facts.positive(GammaSF(2, x))
    assert facts.positive(GammaSF(2, x + 1))


def test_a_floor_just_below_a_whole_number():
    assert bs.Model("x ~ Normal(floor(Phi(c)), sd=1)").expect("x", {"c": 40}) == 0


def test_a_few_digits_of_a_log_near_one():
    assert float(bs.Exponential(1).quantile(1e-13).evalf(3)) * 1e13 == pytest.approx(1, rel=1e-3)


def test_a_large_power_that_is_a_fraction():
    with mpmath.workdps(50):
        truth = sp.Float(mpmath.log(2) ** (mpmath.mpf(10**9) / 7), 40)
    assert_close(bs.Weibull(shape=Rational(7, 10**9), scale=1).median().evalf(15), truth, 14)


def test_a_large_power_that_is_not_whole():
    with mpmath.workdps(50):
        truth = sp.Float(mpmath.erf(1) ** (10**11 * mpmath.pi), 40)
    assert_close(bs.Model("x ~ Normal(erf(1)^(10^11*pi), sd=1)").expect("x").evalf(15), truth, 14)
