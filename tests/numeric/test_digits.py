"""Integrals, sums, roots and special functions against identities and mpmath."""

from concurrent.futures import ThreadPoolExecutor

import mpmath
import pytest
import sympy as sp
from reference import assert_close
from sympy import Rational, exp, log, oo, pi, sqrt

import bayes_sym as bs
from bayes_sym.numeric import build, special
from bayes_sym.numeric.evaluate import function_of
from bayes_sym.numeric.nodes import Apex, Quadrature, Quantile, Series
from bayes_sym.numeric.precision import mp

x, y = sp.symbols("x y")
TINY = Rational(1, 10**300)


@pytest.mark.parametrize(
    ("integrand", "low", "high", "value"),
    [
        (x**300 * (1 - x) ** 700, 0, 1, sp.factorial(300) * sp.factorial(700) / sp.factorial(1001)),
        (
            (x * (1 - x)) ** Rational(-999, 1000),
            0,
            1,
            sp.beta(Rational(1, 1000), Rational(1, 1000)),
        ),
        (exp(-(10**12) * (x - 10**9) ** 2), -oo, oo, sqrt(pi) / 10**6),
        (
            exp(-(x**2)) + exp(-(10**16) * (x - Rational(7, 3)) ** 2),
            -oo,
            oo,
            sqrt(pi) * (1 + Rational(1, 10**8)),
        ),
        (1 / (Rational(1, 10**12) + (x - 5) ** 2), -oo, oo, pi * 10**6),
        (exp(-abs(x - 1)) * x, -oo, oo, 2),
        (x ** Rational(-101, 100), 1, oo, 100),
        (log(x) ** 2 * exp(-x), 0, oo, sp.EulerGamma**2 + pi**2 / 6),
        (1 / x, 1, oo, oo),
        (1 / (x * log(x)), 2, oo, oo),
    ],
)
def test_integrals(integrand, low, high, value):
    got = Quadrature(integrand, (x, low, high)).evalf(33)
    assert_close(got, sp.S(value).evalf(40) if value is not oo else oo, 30)


def test_an_odd_integrand_gives_zero():
    assert Quadrature(x * exp(-(x**4)), (x, -oo, oo)).evalf(10) == 0


def test_two_variables():
    inner = Quadrature(exp(-(x**2) - 100 * (y - 3 * x) ** 2), (y, -oo, oo))
    assert_close(Quadrature(inner, (x, -oo, oo)), (pi / 10).evalf(30), 12)


def test_three_variables():
    z = sp.Symbol("z")
    inner = Quadrature(Quadrature(x * y * z * exp(-x - x * y - z), (z, 0, oo)) * x**2, (y, 0, oo))
    assert_close(Quadrature(inner, (x, 0, oo)), 1, 7)


@pytest.mark.parametrize(
    ("term", "low", "high", "value"),
    [
        (1 / x**2, 1, oo, pi**2 / 6),
        (1 / (x * (x + 1)), 1, 10**12, 1 - Rational(1, 10**12 + 1)),
        (sp.Integer(10**6) ** x / sp.gamma(x + 1), 0, oo, exp(10**6)),
    ],
)
def test_sums(term, low, high, value):
    assert_close(Series(term, (x, low, high)), value.evalf(30))


def test_a_quantile_far_in_the_tail():
    assert_close(Quantile(exp(-x), x, 0, oo, 1 - TINY), (300 * log(10)).evalf(30))


def test_a_peak_without_a_derivative():
    assert_close(Apex(x**3 * exp(-2 * x), x, 1, 2), Rational(3, 2))


@pytest.mark.parametrize(
    ("a", "b", "at"), [(0.001, 3, 0.2), (2.5, 0.01, 0.999), (300, 700, 0.25), (3000, 2500, 0.54)]
)
def test_incomplete_beta_against_mpmath(a, b, at):
    a, b, at = (Rational(str(v)) for v in (a, b, at))
    with mpmath.workdps(60):
        front = mpmath.mpf(at) ** a * mpmath.mpf(1 - at) ** b / (a * mpmath.beta(a, b))
        truth = sp.Float(front * mpmath.hyp2f1(a + b, 1, a + 1, at, maxterms=10**6), 50)
    assert_close(special.BetaCDF(at, a, b), truth, 40)


@pytest.mark.parametrize("shape", [Rational(1, 1000), 3, 2500, 10**9])
@pytest.mark.parametrize("p", [TINY, Rational(2, 5), 1 - Rational(1, 10**30)])
def test_gamma_quantile_inverts_the_tail(shape, p):
    point = special.GammaQuantile(p, shape)
    tail = special.GammaCDF if p < Rational(1, 2) else special.GammaSF
    assert_close(tail(point, shape), min(p, 1 - p))


def test_results_that_sympy_alone_would_get_wrong():
    assert_close(bs.Exponential(2).cdf(TINY), 2 * TINY)
    assert_close(bs.Exponential(2).quantile(TINY), TINY / 2)
    assert_close(bs.Cauchy(0, 1).quantile(TINY), (-1 / (pi * TINY)).evalf(30))


def test_threads_get_right_digits_and_leave_mpmath_alone():
    def digits(k):
        posterior = bs.Model(f"t ~ Gamma({k}, rate=1); k ~ Poisson(t)").posterior("t", "k = 2")
        return posterior.cdf(3).evalf(20 + 5 * k)

    with mpmath.workdps(17), ThreadPoolExecutor(4) as pool:
        found = list(pool.map(digits, range(1, 13)))
        assert mpmath.mp.dps == 17
    for k, got in enumerate(found, 1):
        truth = 1 - exp(-6) * sum(sp.Integer(6) ** j / sp.factorial(j) for j in range(k + 2))
        assert abs(got / truth.evalf(100) - 1) < Rational(1, 10 ** (18 + 5 * k))


@pytest.mark.parametrize("digits", [20, 50, 200, 100_000])
def test_a_gamma_tail_at_a_tiny_shape(digits):
    a = build.power(sp.Integer(10), sp.Integer(-digits))
    assert_close(special.GammaSF(Rational(3, 5), a) / a, sp.expint(1, Rational(3, 5)).evalf(), 14)


@pytest.mark.parametrize("bits", range(50, 130, 8))
def test_a_gamma_tail_where_its_two_methods_meet(bits):
    assert_close(special.GammaCDF(2, 1 + Rational(1, 2**bits)), (1 - exp(-2)).evalf(20), 14)


def test_a_shape_of_zero_puts_all_the_mass_at_one_end():
    assert special.BetaCDF(Rational(1, 3), 0, 2) == 1 - special.BetaCDF(Rational(1, 3), 2, 0) == 1


@pytest.mark.parametrize(
    ("integrand", "value"),
    [
        (1 / sqrt(x + TINY), 2),
        (1 + x ** Rational(1, 7) / 10**12, 1 + Rational(7, 8 * 10**12)),
        (1 + x ** Rational(-9, 10) / 10**20, 1 + Rational(1, 10**19)),
        (exp(-1 / (10**15 * x)), sp.expint(2, Rational(1, 10**15))),
    ],
)
def test_an_end_that_is_nearly_smooth(integrand, value):
    assert_close(Quadrature(integrand, (x, 0, 1)).evalf(33), sp.S(value).evalf(40), 30)


@pytest.mark.parametrize("bits", [40, 100, 400])
def test_a_gamma_tail_just_short_of_the_shape_plus_one(bits):
    value = exp(-5) * sum(Rational(5**k, sp.factorial(k)) for k in range(4))
    assert_close(special.GammaSF(5 - Rational(1, 2**bits), 4), value.evalf(20), 10)


@pytest.mark.parametrize("f", [log(x), x ** Rational(1, 3), special.BetaCDF(x, Rational(5, 2), 3)])
def test_a_long_number_just_above_a_quarter(f):
    near = mp.fadd(0.25, mp.ldexp(1, -400), exact=True)
    assert float(function_of(f, x)(near, 60)) == pytest.approx(float(f.subs(x, Rational(1, 4))))


@pytest.mark.parametrize(
    ("a", "b", "c", "z"), [(709, 9300, 9300.625, 0.875), (-2.25, 37550, 37550.75, 0.3125)]
)
def test_a_hypergeometric_function_with_large_parameters_against_its_series(a, b, c, z):
    with mpmath.workdps(40):
        total = term = mpmath.mpf(1)
        for k in range(12_000):
            term = term * (a + k) * (b + k) / (c + k) / (k + 1) * z
            total += term
    a, b, c, z = map(Rational, (a, b, c, z))
    assert_close(special.hyper([a, b], [c], z), sp.Float(total, 40))
