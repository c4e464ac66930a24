"""Prove an equation case by case: in every branch of either side that the facts leave possible."""

from collections.abc import Iterator
from typing import NamedTuple

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Element, Statistic, mentions, size
from bayes_sym.algebra.comparison import Equation
from bayes_sym.algebra.constraints import Constraint, Region, equal
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.identity import identical
from bayes_sym.algebra.rational import coefficients
from bayes_sym.algebra.terms import Term
from bayes_sym.algebra.witnesses import GENERIC, narrowed
from bayes_sym.calculus.cases import split
from bayes_sym.errors import BayesSymError
from bayes_sym.numeric.substitution import put
from bayes_sym.verify.signs import Restater

_FEW = 16  # values of a whole number that are tried one by one
_MAX_DEPTH = 4


class Case(NamedTuple):
    """A region where both sides are defined, and each is one formula."""

    region: Region
    proved: bool


def _is_empty(facts: Facts, region: Region) -> bool:
    for constraint in region:
        others = Facts((c for c in facts.constraints if c != constraint), facts.integers)
        if others.entails(constraint) is False:
            return True
    return False


def equalities(facts: Facts) -> Iterator[Expr]:
    """The gaps that must be zero."""
    for gap, op in facts.constraints:
        if op == "==" or (op == ">=" and facts.entails(Constraint(-gap, ">="))):
            yield gap


def _solved(gap: Expr, facts: Facts) -> dict[Expr, Expr] | None:
    """One symbol or statistic in terms of the others, from gap = 0."""
    unknowns = [x for x in (*gap.free_symbols, *gap.atoms(Statistic)) if not isinstance(x, Element)]
    for x in sorted(unknowns, key=lambda x: (facts.is_integer(x), str(x))):
        line = coefficients(gap, x)
        if line and len(line) == 2 and facts.nonzero(line[1]):
            return {x: -line[0] / line[1]}
    return None


def _with(equation: Equation, values: dict[Expr, Expr], depth: int) -> bool:
    facts = narrowed(equation.facts, values)
    if facts is None or any(
        v.is_Rational and v.q > 1 for x, v in values.items() if facts.is_integer(x)
    ):
        return True
    left, right = put(equation.left, values), put(equation.right, values)
    return _holds(Equation(left, right, facts, equation.dense), depth + 1)


def _holds(equation: Equation, depth: int = 0) -> bool:
    left, right, facts = equation.left, equation.right, equation.facts
    if any(side is sp.nan or side is sp.zoo for side in (left, right)):
        return True
    if identical(left, right, facts):
        return True
    if depth > _MAX_DEPTH:
        return False
    for gap in equalities(facts):
        if any(coefficients(gap, x) and facts.nonzero(gap.diff(x)) for x in equation.dense):
            return True  # a single point carries no density
        if values := _solved(gap, facts):
            return _with(equation, values, depth)
    for x in sorted(facts.integers, key=str):
        span = facts.range(x)
        used = mentions(left, (x,)) or mentions(right, (x,))
        if used and not isinstance(x, Element) and span.high - span.low < _FEW:
            each = range(int(span.low), int(span.high) + 1)
            return all(_with(equation, {x: S(k)}, depth) for k in each)
    return False


def _branches(equation: Equation) -> list[tuple[Expr, Expr, Region]]:
    # A term's equations are carried through `split` untouched, even where they are zero.
    both = Term(equations=((equation.left, 0), (equation.right, 0)))
    found = []
    for term in split(both, None, equation.facts):
        (left, _), (right, _) = term.equations
        if not (left is sp.nan or right is sp.nan):
            found.append((left, right, term.region))
    return found


def _shorter(region: Region, plain: Region) -> Region:
    pairs = zip(region, plain, strict=True)
    return tuple(min(pair, key=lambda c: size(c.gap)) for pair in pairs)


def cases(equation: Equation) -> list[Case]:
    """The cases of an equation, less those shown to be empty. If all are proved, so is it."""
    if equation.is_rounded:  # rounded numbers prove nothing, even where they are equal
        return [Case((), False)]
    try:
        found, restater = [], Restater(equation.facts)
        for left, right, region in _branches(equation):
            plain = tuple(map(restater.restated, region))
            facts = equation.facts.given((*region, *plain))
            if not _is_empty(facts, (*region, *plain)):
                found.append(
                    Case(
                        _shorter(region, plain),
                        _holds(Equation(left, right, facts, equation.dense)),
                    )
                )
        return found
    except BayesSymError:  # too many cases, or a number that cannot be computed
        return [Case((), False)]


def is_proved(equation: Equation) -> bool:
    """Is it proved in every case, of which there is at least one?"""
    found = cases(equation)
    return bool(found) and all(case.proved for case in found)


def holds_somewhere(equation: Equation) -> bool:
    """Is there a point where both sides are defined and equal? Else a proof may be of nothing."""
    sampler = equation.sampler()
    drawn = (sampler.draw(GENERIC) for _ in range(8))
    return any(sample and equation.holds_at(sample) for sample in drawn)


def edges(region: Region) -> list[Region]:
    """The parts of a region's boundary that belong to it."""
    return [(*region, equal(c.gap)) for c in region if c.op == ">="]
