"""True formulas are altered at random. Plain floats tell which mutants really differ."""

import itertools
import math
import random

import pytest
import sympy as sp

import bayes_sym as bs

COIN = "theta ~ Beta(a, b); k ~ Binomial(n, theta)"
SIGNAL = "mu ~ Normal(m, sd=t); x ~ Normal(mu, sd=s)"
COUNT = "r ~ Gamma(a, rate=b); k ~ Poisson(r*t); z ~ Poisson(r); assume t > 0"
ENDPOINT = "theta ~ Uniform(0, 1); x ~ Uniform(0, theta)"
GRID = {
    "a": (0.3, 2.7),
    "b": (0.6, 4.1),
    "k": (0, 2, 3),
    "n": (3, 7),
    "z": (0, 4),
    "m": (-1.3, 2.2),
    "s": (0.7, 1.9),
    "t": (0.4, 2.3),
    "x": (0.2, 0.65),
    "theta": (0.7, 0.85),
}
TRUE = [
    (COIN, "E[theta | k]", "(a + k)/(a + b + n)"),
    (COIN, "Var[theta | k]", "(a + k)*(b + n - k)/((a + b + n)**2*(a + b + n + 1))"),
    (
        COIN,
        "f(theta | k)",
        "theta**(a + k - 1)*(1 - theta)**(b + n - k - 1)"
        "*gamma(a + b + n)/(gamma(a + k)*gamma(b + n - k))",
    ),
    (SIGNAL, "E[mu | x]", "(m/t**2 + x/s**2)/(1/t**2 + 1/s**2)"),
    (SIGNAL, "f(x)", "exp(-(x - m)**2/(2*(s**2 + t**2)))/sqrt(2*pi*(s**2 + t**2))"),
    (COUNT, "P(z = 0 | k)", "((b + t)/(b + t + 1))**(a + k)"),
    (COUNT, "SD[r | k]", "sqrt(a + k)/(b + t)"),
    (ENDPOINT, "Var[theta | x]", "(x**2 - 1)/(2*log(x)) - ((1 - x)/log(x))**2"),
]
MUTANTS = 10


def mutated(expr, rng):
    """A sign, an exponent, two swapped symbols, or one more, at one place."""
    kind, symbols = rng.randrange(4), sorted(expr.free_symbols, key=str)
    if kind == 0 and len(symbols) > 1:
        x, y = rng.sample(symbols, 2)
        return expr.xreplace({x: y, y: x})
    if expr.args and rng.random() < 0.75:
        args, place = list(expr.args), rng.randrange(len(expr.args))
        return expr.func(*args[:place], mutated(args[place], rng), *args[place + 1 :])
    return [expr + 1, -expr, expr**2, expr + 1][kind]


def differs(one, other):
    """None if the two are never both real numbers on the grid."""
    symbols = sorted(one.free_symbols | other.free_symbols, key=str)
    both, results = sp.lambdify(symbols, [one, other], "math"), []
    for point in itertools.product(*(GRID[s.name] for s in symbols)):
        try:
            results.append(not math.isclose(*both(*point), rel_tol=1e-9))
        except (ArithmeticError, ValueError, TypeError):
            continue
    return any(results) if results else None


@pytest.mark.parametrize("text, query, formula", TRUE)
def test_every_mutant_that_differs_is_refuted(text, query, formula):
    model, truth, rng = bs.Model(text), sp.sympify(formula), random.Random(formula)
    assert model.verify(f"{query} = {formula}").status == "proved"
    tried = set()
    while len(tried) < MUTANTS:
        mutant = mutated(truth, rng)
        if mutant in tried or mutant.has(sp.zoo, sp.nan, sp.I) or not differs(truth, mutant):
            continue
        tried.add(mutant)
        verdict = model.verify(f"{query} = {mutant}", seconds=120)
        assert verdict.status == "refuted", verdict
        point = {sp.Symbol(name): value for name, value in verdict.counterexample.items()}
        assert abs(sp.N(truth.subs(point) - mutant.subs(point), 30)) > 0
