"""Solved constraints against the constraints themselves, at points that include ties and zeros."""

import random
from itertools import product

import pytest
import sympy as sp

from bayes_sym.algebra.constraints import Constraint, above
from bayes_sym.algebra.facts import Facts
from bayes_sym.calculus.solving import isolate_all
from bayes_sym.errors import TooComplex
from bayes_sym.numeric.substitution import put

x, a, s = sp.symbols("x a s")
WEIGHTS = [a, -a, s, a * s, s * (1 - 2 * s), a - 1, a / s, a**2, s - a, sp.S(2), sp.S(-1)]
SHAPES = [x, x, x, x**2, x**3, (x - a) ** 2, sp.exp(x), sp.exp(a * x), sp.floor(x), x / (1 + x**2)]
HALF = sp.S.Half
POINTS = list(product([-2, -HALF, 0, 1, 3], [-1, 0, HALF, 1], [HALF, 1, 2]))


def holds(region, point):
    """A region's later constraints may have no value where an earlier one fails."""
    gaps = [put(c.gap, point) for c in region]
    return all(
        gap.is_real and c._replace(gap=gap).truth() for c, gap in zip(region, gaps, strict=True)
    )


@pytest.mark.parametrize("seed", range(40))
def test_the_solved_regions_cover_the_constraints_exactly_once(seed):
    rng = random.Random(seed)
    weight = rng.choice(WEIGHTS)

    def constraint():
        own = rng.choice([weight, -weight, rng.choice(WEIGHTS)])
        gap = own * rng.choice(SHAPES) + rng.choice([0, 1, -1, *WEIGHTS])
        return Constraint(rng.choice([1, s, a]) * gap, rng.choice([">", ">=", ">=", "==", "!="]))

    region = tuple(constraint() for _ in range(rng.choice([1, 2, 2])))
    solved = isolate_all([region], x, Facts([above(s)]))
    for values in POINTS:
        point = dict(zip((x, a, s), map(sp.S, values), strict=True))
        try:
            count = sum(holds(own, point) for own in solved)
        except TooComplex:  # a tie that algebra does not show
            continue
        assert count == holds(region, point), (region, point, solved)
