"""Where a formula in the unknowns has no value: 0/0, the root of a negative, a missing key."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Statistic, mentions
from bayes_sym.algebra.constraints import Constraint, Region, above, equal
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.terms import Term, Terms
from bayes_sym.calculus.cases import split
from bayes_sym.calculus.solving import is_rarely_zero
from bayes_sym.numeric.nodes import Opaque
from bayes_sym.numeric.precision import infinite
from bayes_sym.numeric.substitution import put

ZERO_OVER_ZERO = "it divides 0 by 0"


def _parts(expr: sp.Basic, facts: Facts) -> Iterator[Expr]:
    if expr.args and not isinstance(expr, Statistic | Opaque) and mentions(expr, facts.unknowns):
        yield expr
        for arg in expr.args:
            yield from _parts(arg, facts)


class _Quotient(NamedTuple):
    whole: Expr
    top: Expr
    divisor: Expr


def _quotients(expr: Expr, facts: Facts) -> Iterator[_Quotient]:
    """Each whose divisor may be 0 with a mass of its own."""
    for part in _parts(expr, facts):
        for factor in sp.Mul.make_args(part):
            if factor.is_Pow and factor.exp.is_Number and factor.exp < 0:
                divisor = factor.base
                if mentions(divisor, facts.unknowns) and not is_rarely_zero(divisor, facts):
                    others = (f for f in sp.Mul.make_args(part) if f is not factor)
                    yield _Quotient(part, sp.Mul(*others), divisor)


def gaps(formula: Expr, facts: Facts) -> Iterator[tuple[str, Region]]:
    """Each region where the formula may have no value, with the reason."""
    if not formula.has(sp.Piecewise, sp.Pow, sp.log):
        return
    whole = Term(points=((S.Zero, formula),))
    for case in split(whole, facts.unknowns, facts) if formula.has(sp.Piecewise) else [whole]:
        value, known = case.points[0][1], facts.given(case.region)
        if value.has(sp.nan):
            yield "the key of a lookup takes a value that its table lacks", case.region
        for _, top, divisor in _quotients(value, known):
            if not known.nonzero(top):
                yield ZERO_OVER_ZERO, (*case.region, equal(divisor), equal(top))
        for part in _parts(value, known):
            is_root = part.is_Pow and part.exp.is_Rational and not part.exp.is_Integer
            if (is_root or isinstance(part, sp.log)) and not known.nonnegative(part.args[0]):
                yield f"{part} is not real", (*case.region, above(-part.args[0]))


def _at_pole(constraint: Constraint, quotient: _Quotient) -> Iterator[Region]:
    """Where the constraint holds though its divisor is 0: c/0 is infinite, and 0/0 is nothing."""
    gap, op = constraint
    for sign in (1, -1):
        limit = put(gap, {quotient.whole: sign * sp.oo})
        limit = next((term for term in sp.Add.make_args(limit) if infinite(term)), limit)
        if not limit.has(sp.nan, sp.zoo):
            yield equal(quotient.divisor), above(sign * quotient.top), Constraint(limit, op)


def _ways(constraint: Constraint, facts: Facts) -> list[Region]:
    for quotient in _quotients(constraint.gap, facts):
        clear = Constraint(quotient.divisor, "!=")
        if clear not in facts.constraints:
            ways = [(clear, *way) for way in _ways(constraint, facts.given([clear]))]
            return [*ways, *_at_pole(constraint, quotient)]
    return [(constraint,)]


def where_defined(terms: Terms, facts: Facts) -> list[Term]:
    """Conditions and equations, with the cases in which they divide by 0 settled."""
    found = []
    for term in terms:
        sides = [gap for gap, _ in (*term.region, *term.equations)]
        if not any(True for side in sides for _ in _quotients(side, facts)):
            found.append(term)
            continue
        # A conditional may keep its own divisor from 0.
        is_guarded = any(side.has(sp.Piecewise) for side in sides)
        for case in split(term, facts.unknowns, facts) if is_guarded else [term]:
            known = facts.given(c for c in case.region if c.gap.is_polynomial())
            divisors = (q.divisor for gap, _ in case.equations for q in _quotients(gap, known))
            bare = replace(case, region=tuple(Constraint(d, "!=") for d in divisors))
            for ways in product(*(_ways(c, known) for c in case.region)):
                region = tuple(c for way in ways for c in way if c.truth() is not True)
                found += [] if any(c.truth() is False for c in region) else [bare.on(region)]
    return found
