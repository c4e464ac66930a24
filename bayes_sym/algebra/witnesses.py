"""Points that satisfy the facts: simple ones first, then corners and extremes."""

import random
from collections.abc import Iterable, Iterator
from fractions import Fraction
from math import inf

import sympy as sp
from sympy import Expr

from bayes_sym.algebra.constraints import Constraint
from bayes_sym.algebra.facts import Facts

_MILD = [Fraction(text) for text in ("1", "2", "3", "1/2", "5", "3/2", "1/3", "7", "4", "7/10")]
_WILD = [Fraction(text) for text in ("0", "1/10", "1/1000", "13", "60", "977", "20011", "1000003")]


def _options(x: Expr, facts: Facts, steps: list[Fraction]) -> list[Expr]:
    span, whole = facts.range(x), facts.is_integer(x)
    low, high = span.low, span.high
    if low == -inf and high == inf:
        values = [sign * step for step in steps for sign in (1, -1)]
    elif low == -inf or high == inf:
        values = [Fraction(high) - s if low == -inf else Fraction(low) + s for s in steps]
    elif whole:
        values = [v for s in steps for v in (Fraction(low) + s, Fraction(high) - s)] + [
            Fraction(low),
            Fraction(high),
        ]
    else:
        a, b = Fraction(low), Fraction(high)
        values = [v for s in steps for v in (a + (b - a) / (1 + s), b - (b - a) / (1 + s))]
    numbers = (sp.Rational(v.numerator, v.denominator) for v in dict.fromkeys(values))
    return [v for v in numbers if (v.is_Integer or not whole) and low <= Fraction(v.p, v.q) <= high]


def _one(
    symbols: list[Expr],
    facts: Facts,
    steps: list[Fraction],
    rng: random.Random,
    reach: int,
    hints: Iterable[Constraint],
) -> dict[Expr, Expr] | None:
    point: dict[Expr, Expr] = {}
    known = facts.given(hints)
    for x in symbols:
        options = _options(x, known, steps)[:reach]
        rng.shuffle(options)
        for value in options:
            left = [c.put({x: value}) for c in known.constraints]
            if not any(c.truth() is False for c in left):
                break
        else:
            return None
        point[x] = value
        known = Facts((c for c in left if c.truth() is None), known.integers)
    return point


def stream(
    symbols: Iterable[Expr], facts: Facts, mild: bool, hints: Iterable[Constraint] = ()
) -> Iterator[dict[Expr, Expr] | None]:
    """Endless tries at a point, the same on every run. None is a try that failed."""
    wanted = set(symbols)
    for _ in range(3):
        wanted |= {
            s for c in facts.constraints if c.gap.free_symbols & wanted for s in c.gap.free_symbols
        }
    order, rng, hints = sorted(wanted, key=sp.default_sort_key), random.Random(0), tuple(hints)
    related = Facts((c for c in facts.constraints if c.gap.free_symbols <= wanted), facts.integers)
    tries = 0
    while True:
        tries += 1
        steps = _MILD if mild else [Fraction(0), *_MILD] if tries < 20 else _WILD + _MILD[:4]
        yield _one(order, related, steps, rng, 100 if mild or tries > 12 else 1 + tries // 2, hints)
        rng.shuffle(order)


def witnesses(
    symbols: Iterable[Expr], facts: Facts, count: int, mild: bool = False
) -> list[dict[Expr, Expr]]:
    """Up to `count` different points. Mild ones stay off the edges, and near 1 in size."""
    found: list[dict[Expr, Expr]] = []
    for _, point in zip(range(4 * count), stream(symbols, facts, mild), strict=False):
        if point is not None and point not in found:
            found.append(point)
        if len(found) == count:
            break
    return found
