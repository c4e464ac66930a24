"""What the facts entail is checked at points that satisfy them."""

import random
from itertools import chain

import pytest
import sympy as sp

from bayes_sym.algebra.constraints import Constraint, above, at_least
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.powers import product
from bayes_sym.algebra.tidy import tidy

a, b, n, k, p, x = sp.symbols("a b n k p x")
FACTS = Facts([above(a), above(b), at_least(k), at_least(n, k), above(p), above(1, p)], [n, k])


def points(rng):
    for _ in range(6):
        whole = rng.choice([0, 1, 4])
        values = (
            rng.choice([sp.Rational(1, 7), 1, 5]),
            rng.choice([sp.Rational(2, 3), 9]),
            whole + rng.choice([0, 1, 6]),
            whole,
        )
        yield dict(
            zip(
                (a, b, n, k, p, x),
                map(sp.S, (*values, sp.Rational(rng.randint(1, 9), 10), rng.randint(-3, 3))),
                strict=True,
            )
        )


def formula(rng, depth):
    if not depth:
        return rng.choice([a, b, n, k, p, x, n - k, 1 - p, sp.S.One, sp.S(2)])
    u, v = formula(rng, depth - 1), formula(rng, rng.randrange(depth))
    positive = rng.choice([a, p, b + k, 1 - p])
    return rng.choice(
        [
            u + v,
            u - v,
            u * v,
            u / positive,
            u**2,
            u * positive**k,
            u * sp.exp(v / 9),
            sp.Abs(u),
            sp.Max(u, v),
            u * sp.log(positive),
            u * sp.gamma(positive + 1) / sp.gamma(positive),
            sp.sqrt(u**2),
        ]
    )


@pytest.mark.parametrize("seed", range(8))
def test_signs_and_tidy_forms_hold_at_points(seed):
    rng = random.Random(seed)
    for _ in range(25):
        expr = formula(rng, 3)
        signs, neat = FACTS.signs(expr), tidy(expr, FACTS, True)
        for point in points(rng):
            value = expr.xreplace(point).evalf(30, chop=1e-25)
            assert sp.sign(value) in map(sp.S, signs) or abs(value) < 1e-20, (expr, point)
            assert abs(neat.xreplace(point).evalf(30) - value) <= 1e-20 * (1 + abs(value)), (
                expr,
                neat,
            )


@pytest.mark.parametrize(
    ("gap", "op", "truth"),
    [
        (b + n - k, ">", True),
        (n, ">=", True),
        (n, ">", None),
        (k - n - 1, ">=", False),
        (1 - p**2, ">", True),
        (1 - sp.exp(-a), ">", True),
        (sp.Max(a, x) - x, ">=", True),
        (x**2 - 2 * x + 3, ">", True),
    ],
)
def test_entailment(gap, op, truth):
    assert FACTS.entails(Constraint(gap, op)) is truth


def test_gamma_functions_cancel():
    assert tidy(sp.binomial(n, k) * sp.beta(k + 1, n - k + 1), FACTS) == 1 / (n + 1)
    assert tidy(sp.beta(a + 1, b) / sp.beta(a, b), FACTS) == a / (a + b)


@pytest.mark.parametrize("count", range(1, 6))
def test_a_product_is_the_one_that_sympy_would_build(count):
    rng, (u, v) = random.Random(count), sp.symbols("u v")
    bases = [u, v, 1 - u, u + v, sp.gamma(u), sp.beta(u, v), sp.E, sp.Rational(2, 3), sp.log(u)]
    bases += [u * v, 2 * sp.pi * u, 1 / u, u**2, u**2 / v, sp.Max(u, v), sp.sqrt(2), sp.sqrt(u + v)]
    exponents = [sp.S.One, sp.S.NegativeOne, sp.S.Half, sp.S(2), v, u - 1, -u * v]
    for _ in range(100):
        pairs = [(rng.choice(bases), rng.choice(exponents)) for _ in range(count)]
        factors = (sp.Mul.make_args(base**exponent) for base, exponent in pairs)
        assert product(pairs) == sp.Mul(*chain.from_iterable(factors))


def test_a_coefficient_that_is_also_a_base_is_kept():
    u, v = sp.symbols("u v")
    total = (2 * 2**u * v + 3) * sp.exp(v) / (v + 1)
    for expr in (total, sp.expand(total * (v + 1)) / (v + 1)):
        assert sp.simplify(tidy(expr, Facts()) - expr) == 0
