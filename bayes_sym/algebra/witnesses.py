"""Points that satisfy the facts: plain ones, corners, and very large and very small values."""

import random
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from math import inf
from typing import NamedTuple, TypeAlias

import sympy as sp
from sympy import Expr

from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.rational import coefficients, factor_list
from bayes_sym.numeric.evaluate import signs_of

Values: TypeAlias = dict[Expr, Expr]


class Spread(NamedTuple):
    """How far from an end of its range, or from 0, a value is put."""

    steps: tuple[Fraction, ...]

    @staticmethod
    def of(text: str) -> "Spread":
        return Spread(tuple(map(Fraction, text.split())))


MILD = Spread.of("1 2 3 1/2 5 3/2 1/3 7 4 7/10")
GENERIC = Spread.of("2 3 5 6 9 11 3/7 9/11 13/10 17/7 23/6")  # where coincidences are rare
CORNERS = Spread.of("0 0 0 1 1 2 1/2 1/10")
EXTREMES = Spread.of("0 1 1/1000003 1/1009 1/13 13 61 977 20011 1000003")


def _factors_in(gap: Expr, x: Expr) -> list[list[Expr]] | None:
    """The coefficients of each factor that may vanish, if all are at most quadratic in x."""
    factors = (f for f, n in factor_list(gap, True)[1] if n > 0 and x in f.free_symbols)
    lines = [line for f in factors for line in [coefficients(f, x, 2) or []]]
    return lines if lines and all(lines) else None


def can_solve(gap: Expr, facts: Facts) -> bool:
    """Do witnesses lie all over gap = 0? Else they meet it only by luck, at plain values."""
    symbols = gap.free_symbols
    smooth = symbols - facts.integers if len(symbols) > 1 else symbols
    is_linear = any(len(coefficients(gap, x) or ()) == 2 for x in symbols)
    return is_linear or any(_factors_in(gap, x) for x in smooth)


def _roots(line: list[Expr]) -> list[Expr]:
    if len(line) == 2:
        return [-line[0] / line[1]]
    c, b, a = line
    square = sp.expand(b**2 - 4 * a * c)
    return (
        [] if signs_of(square) == {-1} else [(s * sp.sqrt(square) - b) / (2 * a) for s in (1, -1)]
    )


def _options(x: Expr, facts: Facts, spread: Spread) -> list[Expr]:
    for constraint in facts.constraints:
        if (fixed := constraint.assignment()) and fixed[0] == x:
            return [fixed[1]] if fixed[1].is_Integer or not facts.is_integer(x) else []
    for gap, op in facts.constraints:
        if op == "==" and gap.free_symbols == {x} and (lines := _factors_in(gap, x)):
            roots = (root for line in lines for root in _roots(line))
            return [root for root in roots if root.is_Integer or not facts.is_integer(x)]
    span, whole = facts.range(x), facts.is_integer(x)
    low, high = (end if abs(end) == inf else Fraction(end) for end in (span.low, span.high))
    values: list[Fraction | float]
    if low == -inf and high == inf:
        values = [sign * step for step in spread.steps for sign in (1, -1)]
    elif low == -inf or high == inf:
        values = [high - step if low == -inf else low + step for step in spread.steps]
    elif whole:
        values = [v for step in spread.steps for v in (low + step, high - step)] + [low, high]
    else:
        inward = [(high - low) * step / (1 + step) for step in spread.steps]
        values = [v for step in inward for v in (low + step, high - step)]
    numbers = (sp.Rational(*v.as_integer_ratio()) for v in values if low <= v <= high)
    return [v for v in numbers if v.is_Integer or not whole]


def narrowed(facts: Facts, values: Mapping[Expr, Expr]) -> Facts | None:
    """What is left of the facts with these values put in; None if they break one."""
    left = [(c := constraint.put(values), c.truth()) for constraint in facts.constraints]
    if any(truth is False for _, truth in left):
        return None
    return Facts((c for c, truth in left if truth is None), facts.integers)


def witness(
    symbols: Sequence[Expr], facts: Facts, spread: Spread, rng: random.Random
) -> Values | None:
    """One try at a point. The symbols take values in a random order, each in the range left."""
    point: Values = {}
    for x in rng.sample(symbols, len(symbols)):
        options = _options(x, facts, spread)
        for value in rng.sample(options, len(options)):
            if (rest := narrowed(facts, {x: value})) is not None:
                break
        else:
            return None
        point[x], facts = value, rest
    return point


def tied_to(symbols: Iterable[Expr], facts: Facts) -> tuple[list[Expr], Facts]:
    """These symbols and all that constraints tie to them, with the facts about those."""
    wanted = set(symbols)
    groups = [c.gap.free_symbols for c in facts.constraints]
    while more := {s for group in groups if group & wanted for s in group} - wanted:
        wanted |= more
    own = (c for c in facts.constraints if c.gap.free_symbols <= wanted)
    return sorted(wanted, key=lambda s: (str(s), type(s).__name__)), Facts(own, facts.integers)


def witnesses(
    symbols: Iterable[Expr], facts: Facts, count: int, mild: bool = False
) -> list[Values]:
    """Up to `count` different points, the same on every run. Mild ones are near 1 in size."""
    (order, facts), rng = tied_to(symbols, facts), random.Random(0)
    spreads = [MILD] if mild else [MILD, CORNERS, EXTREMES]
    found: list[Values] = []
    for turn in range(4 * count):
        point = witness(order, facts, spreads[turn % len(spreads)], rng)
        if point is not None and point not in found:
            found.append(point)
        if len(found) == count:
            break
    return found
