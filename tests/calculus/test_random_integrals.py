"""Random products in constants of any sign, summed or integrated by the rules and by brute force.

For many seeds, run this file with the first seed and one past the last.
"""

import random
import sys
import warnings
from collections import Counter
from functools import partial

import numpy as np
import pytest
import sympy as sp
from scipy import integrate

from bayes_sym.algebra.constraints import above, at_least, within
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.terms import Term
from bayes_sym.calculus import rules
from bayes_sym.numeric.evaluate import evaluate
from bayes_sym.numeric.precision import as_one_call

x, a, h, s = sp.symbols("x a h s")
HALF, oo = sp.S.Half, sp.oo
VALUES = {a: [-2, -HALF, 0, 1], h: [0, 1, 3], s: [HALF, 1, 2]}
SLOPES = [1, -1, 2, a, -a, h, -h, s, -s]
LINES = [lambda c, d: c * x + d, lambda c, d: c * x + d, lambda c, d: c * x**2 + d]
# None of these has a pole.
MILD = [
    lambda u: u,
    lambda u: u,
    lambda u: u**2,
    lambda u: u**3,
    sp.Abs,
    lambda u: sp.Max(u, 0),
    lambda u: 1 / (1 + u**2),
    lambda u: sp.sqrt(sp.Abs(u)),
    lambda u: sp.log(1 + sp.Abs(u)),
    lambda u: sp.exp(-sp.Abs(u)),
    lambda u: sp.Abs(u) ** s,
    lambda u: (s + sp.Abs(u)) ** -3,
    lambda u: sp.Min(u, a),
    lambda u: 1 / (1 + sp.exp(u)),
    sp.sign,
    sp.cos,
    sp.sin,
]
FALLING = [
    sp.exp(-s * sp.Abs(x)),
    sp.exp(-((x - a) ** 2) / s),
    sp.exp(-sp.Abs(x - a)),
    sp.exp(-(x**2)),
]
ON_A_RANGE = [
    sp.S.One,
    sp.S.One,
    sp.exp(a * x),
    sp.exp(-h * x),
    2**x,
    sp.exp(-a * x**2),
    sp.exp(-1 / sp.Abs(x)),
]
RANGES = [
    (0, 1),
    (-1, 0),
    (-2, 3),
    (a, 2),
    (-s, s),
    (0, oo),
    (-oo, 0),
    (-oo, oo),
    (a, oo),
    (-oo, h),
]


def problem(seed):
    rng = random.Random(seed)
    low, high = map(sp.S, rng.choice(RANGES))

    def line():
        return rng.choice(LINES)(rng.choice(SLOPES), rng.choice([0, 1, -1, a, -h, s]))

    body = rng.choice(FALLING if oo in (-low, high) else FALLING + ON_A_RANGE * 2)
    body *= sp.Mul(*(rng.choice(MILD)(line()) for _ in range(rng.choice([1, 1, 2]))))
    is_sum = rng.random() < 0.25 and not body.has(sp.exp(-1 / sp.Abs(x)))
    cut = (rng.choice([above, at_least])(line()),) * (rng.random() < 0.3)
    points = [{c: sp.S(rng.choice(own)) for c, own in VALUES.items()} for _ in range(3)]
    return body, low, high, cut, is_sum, points


def brute_force(body, low, high, cut, is_sum):
    inside = sp.And(*(c.relation() for c in cut))
    f = sp.lambdify(x, sp.Piecewise((body, inside), (0, True)), "numpy")
    low, high = max(float(low), -120), min(float(high), 120)
    if is_sum:
        return float(np.sum([f(k) for k in np.arange(np.ceil(low), np.floor(high) + 1)]))
    grid = [t for t in np.arange(-8, 8.1, 0.25) if low < t < high]
    return integrate.quad(f, low, high, points=grid, limit=800, epsabs=1e-9)[0]


def outcome(seed):
    body, low, high, cut, is_sum, points = problem(seed)
    facts = Facts([at_least(h), above(s), above(2 - a)], [x] * is_sum, [x])
    term = Term.of(body, (*within(x, low, high), *cut))
    found = as_one_call(lambda: rules.eliminate(term, x, facts, closed_only=True))
    if found is None:
        return "open"
    for at in points:
        parts = (t.put(at) for t in found[0] if all(c.put(at).gap.is_real for c in t.region))
        got = as_one_call(lambda: sum(float(evaluate(t.value)) for t in parts if t))  # noqa: B023
        ends = (end.subs(at) for end in (low, high))
        with warnings.catch_warnings(action="ignore"):
            truth = brute_force(body.subs(at), *ends, [c.put(at) for c in cut], is_sum)
        assert got == pytest.approx(truth, rel=1e-5, abs=1e-6), (body, low, high, cut, is_sum, at)
    return "closed"


def test_closed_forms_match_brute_force(monkeypatch):
    monkeypatch.setattr(rules, "INTEGRAL_RULES", rules.INTEGRAL_RULES[:-1])  # less SymPy's
    assert Counter(map(outcome, range(60)))["closed"] > 15


SINGULAR = [x, x**2, 1 / x, x**-2, x**-3, 1 / (1 + x), (x - 1) ** -2, 1 / (1 + x**2), x**s, x**-s]
SINGULAR += [(1 + x) ** a, sp.log(x), sp.log(1 + x), x**2 - a, sp.exp(-x), sp.exp(a * x), 2**-x]
SINGULAR += [sp.exp(c * x**n) for c in (1, -1, a) for n in (-3, -2, -1, 2, 3)]


def mirrored(seed):
    """An integral that may diverge, and that of its mirror image, at some constants."""
    rng = random.Random(seed)
    body, ends = sp.Mul(*rng.sample(SINGULAR, 2)), rng.choice([(0, 1), (0, oo), (1, oo), (0, s)])
    at, found = {c: sp.S(rng.choice(own)) for c, own in VALUES.items()}, []
    for side in (1, -1):
        low, high = (side * sp.S(end) for end in ends[::side])
        term = Term.of(body.subs(x, side * x), within(x, low, high, ">"))
        terms, _ = rules.eliminate(term, x, Facts([above(s)], (), [x]))
        parts = (t.put(at) for t in terms if all(c.put(at).gap.is_real for c in t.region))
        found.append(sum(float(evaluate(t.value, 30)) for t in parts if t))
    assert found[0] == pytest.approx(found[1], rel=1e-6, abs=1e-9, nan_ok=True), (body, ends, at)


def test_a_mirror_image_has_the_same_integral(monkeypatch):
    monkeypatch.setattr(rules, "INTEGRAL_RULES", rules.INTEGRAL_RULES[:-1])
    for seed in range(20):
        as_one_call(partial(mirrored, seed))


if __name__ == "__main__":
    print(Counter(map(outcome, range(*map(int, sys.argv[1:])))))
