"""The range of an expression, from its form and the ranges of its parts."""

from collections.abc import Hashable
from fractions import Fraction
from math import inf
from typing import TYPE_CHECKING

import sympy as sp
from sympy import Expr

from bayes_sym.algebra import atoms
from bayes_sym.algebra.ranges import (
    NONNEGATIVE,
    POSITIVE,
    UNIT,
    Bound,
    Range,
    point,
    quadratic_floor,
)
from bayes_sym.algebra.rational import coefficients
from bayes_sym.numeric import special
from bayes_sym.numeric.evaluate import evaluate, rational
from bayes_sym.numeric.held import LargeGamma, LargePower
from bayes_sym.numeric.precision import Indistinct, mp

if TYPE_CHECKING:
    from bayes_sym.algebra.facts import Facts

_POSITIVE_ON_POSITIVES = (sp.gamma, sp.beta, LargeGamma, sp.besselk, special.Tricomi)
_ODD_AND_RISING = (sp.atan, sp.erf, sp.sinh, sp.tanh, sp.asinh)
CHOICES = (sp.Max, sp.Min, sp.Abs)


def exact_bound(number: Expr) -> Bound:
    return int(number.p) if number.q == 1 else Fraction(number.p, number.q)


def linear(expr: Expr) -> tuple[dict[Hashable, Bound], Bound]:
    form: dict[Hashable, Bound] = {}
    constant: Bound = 0
    for part in sp.Add.make_args(expr):
        if part.is_Rational:
            constant = exact_bound(part)
        else:
            coefficient, atom = part.as_coeff_Mul(rational=True)
            form[atom] = exact_bound(coefficient)
    return form, constant


def _quadratic(expr: Expr) -> dict[tuple[Hashable, Hashable], Bound] | None:
    """Each product of two symbols with its rational coefficient, if `expr` is a quadratic."""
    form: dict[tuple[Hashable, Hashable], Bound] = {}
    for part in expr.args:
        coefficient, rest = part.as_coeff_Mul(rational=True)
        factors = (
            [rest.base] * 2
            if rest.is_Pow and rest.exp == 2
            else [*sp.Mul.make_args(rest), sp.S.One]
        )
        lines: list[dict[Expr, Bound]] = [{**own, None: c} for own, c in map(linear, factors[:2])]
        if factors[2:] not in ([], [1]) or any(
            x is not None and not x.is_Symbol for line in lines for x in line
        ):
            return None
        for x, a in lines[0].items():
            for y, b in lines[1].items():
                form[x, y] = form.get((x, y), 0) + exact_bound(coefficient) * a * b
    return form


def _enclosure(number: Expr) -> Range:
    if number.has(sp.Integral, sp.Sum):
        return Range()
    try:
        value = evaluate(number, 50)
    except Indistinct:
        return Range()
    if not value or mp.isnan(value):
        return Range() if value else point(0)
    if mp.isinf(value) or abs(mp.mag(value)) > 1000:
        found = Range(2**999, inf) if abs(value) > 1 else Range(0, Fraction(1, 2**999))
    else:
        middle = exact_bound(rational(abs(value)))
        found = Range(middle * Fraction(2**46 - 1, 2**46), middle * Fraction(2**46 + 1, 2**46))
    return found if value > 0 else found.negated()


def is_linear(expr: Expr) -> bool:
    return not any(a.is_Mul or a.is_Pow for a in (p.as_coeff_Mul()[1] for p in expr.args))


def _of_sum(facts: "Facts", expr: Expr, deep: bool) -> Range:
    found = point(0)
    for part in expr.args:
        found = found.plus(facts.range(part, deep))
    if not deep or len(found.signs()) == 1:
        return found
    if not is_linear(expr) and (form := _quadratic(expr)):
        high = -quadratic_floor({pair: -c for pair, c in form.items()})
        found = found.meet(Range(quadratic_floor(form), high, False, False))
        found = found.meet(_between_ends(facts, expr))
    for part in expr.args:
        atom = part.as_coeff_Mul()[1]
        if isinstance(atom, CHOICES) and len(expr.args) < 6:
            options = (atom.args[0], -atom.args[0]) if isinstance(atom, sp.Abs) else atom.args
            ranges = [facts.range(expr.xreplace({atom: one}), True) for one in options]
            for other in ranges[1:]:
                ranges[0] = ranges[0].hull(other)
            return found.meet(ranges[0])
        if isinstance(atom, atoms.Total):
            # A bound that holds for every element holds for their mean.
            n = atom.length
            each = sp.Add(*(_per_element(other, n) for other in expr.args if other.has(n)))
            rest = sp.Add(*(other for other in expr.args if not other.has(n)))
            if not each.has(atoms.Total):
                total = facts.range(n, True).times(facts.range(each, True))
                return found.meet(total.plus(facts.range(rest, True)))
        if isinstance(atom, atoms.Mean | atoms.Largest | atoms.Smallest):
            rest = expr - part
            if not rest.has(atoms.Element):
                return found.meet(facts.range(rest + part / atom * atom.body, True))
    return found


def _between_ends(facts: "Facts", expr: Expr) -> Range:
    """A line in a bounded symbol lies between its values at that symbol's ends."""
    for x in sorted(expr.free_symbols, key=str) if len(expr.free_symbols) <= 3 else ():
        span = facts.range(x, False)
        if -inf < span.low < span.high < inf and (line := coefficients(expr, x)):
            ends = (facts.range(line[0] + line[1] * sp.S(end), True) for end in span[:2])
            return span.between(*ends)
    return Range()


def _per_element(part: Expr, n: Expr) -> Expr:
    coefficient, atom = part.as_coeff_Mul()
    return coefficient * atom.body if isinstance(atom, atoms.Total) else part / n


def _of_power(facts: "Facts", base: Range, exponent: Expr, deep: bool) -> Range:
    if exponent.is_Integer:
        base = base if exponent > 0 else base.reciprocal()
        if exponent % 2 == 0:
            base = base.magnitude()
        if abs(exponent) <= 4:
            found = base
            for _ in range(abs(int(exponent)) - 1):
                found = found.times(base)
            return found
        if base.low < 0:
            return Range()
        exponent = abs(exponent)
    elif base.low < 0 and not (exponent.is_Rational and exponent.q % 2 == 0):
        return Range()
    found = NONNEGATIVE if 0 in base.signs() else POSITIVE
    logs = base.plus(point(-1)).times(facts.range(exponent, deep))
    return found.meet(_about_one(logs))


def _about_one(log: Range) -> Range:
    """Which side of 1 a number is on, from the sign of its logarithm."""
    low = Range(1, inf, log.low > 0 or log.low_open) if log.low >= 0 else Range()
    return low.meet(Range(-inf, 1, True, log.high < 0 or log.high_open)) if log.high <= 0 else low


def _same_sign(found: Range) -> Range:
    return _about_one(found).plus(point(-1))


def from_form(facts: "Facts", expr: Expr, deep: bool) -> Range:
    if expr.is_number:
        return _enclosure(expr)
    if not expr.args:
        return getattr(expr, "known_range", Range())
    if expr.is_Add:
        return _of_sum(facts, expr, deep)
    if hasattr(expr, "is_opaque"):
        return getattr(expr, "known_range", Range())
    if isinstance(expr, sp.Piecewise):
        found = facts.range(expr.args[0][0], deep)
        for value, _ in expr.args[1:]:
            found = found if value is sp.nan else found.hull(facts.range(value, deep))
        return found
    if not all(isinstance(arg, Expr) for arg in expr.args):
        return Range()
    first, *others = parts = [facts.range(arg, deep) for arg in expr.args]
    if expr.is_Mul or isinstance(expr, atoms.Total):
        for other in others:
            first = first.times(other)
        return first
    if expr.is_Pow or isinstance(expr, LargePower):
        found = _of_power(facts, first, expr.args[1], deep)
        nonzero = expr.args[0] in facts.excluded or expr.args[1].is_negative
        return found.meet(POSITIVE) if nonzero and found.low == 0 else found
    return _of_function(facts, expr, parts)


def _of_function(facts: "Facts", expr: Expr, parts: list[Range]) -> Range:
    first = parts[0]
    if isinstance(expr, sp.exp):
        return POSITIVE.meet(_about_one(first))
    if isinstance(expr, sp.log):
        return _same_sign(first.plus(point(-1)))
    if isinstance(expr, sp.Abs):
        return first.magnitude().meet(POSITIVE if expr.args[0] in facts.excluded else Range())
    if isinstance(expr, sp.Max | sp.Min):
        ups = parts if isinstance(expr, sp.Max) else [part.negated() for part in parts]
        low, low_open = max((p.low, p.low_open) for p in ups)
        high, closed = max((p.high, not p.high_open) for p in ups)
        found = Range(low, high, low_open, not closed)
        return found if isinstance(expr, sp.Max) else found.negated()
    if isinstance(expr, atoms.Product):
        return _of_power(facts, first, sp.Integer(5), False) if first.low >= 0 else Range()
    if isinstance(expr, atoms.Statistic):
        return first
    if isinstance(expr, sp.floor | sp.ceiling):
        return first.plus(
            Range(-1, 0, True, False) if isinstance(expr, sp.floor) else Range(0, 1, False)
        )
    if isinstance(expr, special.Phi | special.StudentCDF):
        return Range(0, 1)
    if isinstance(expr, special.Cumulative):
        # A last shape of 0, as below a discrete family's support, leaves no mass.
        has_mass = isinstance(expr, special.GammaCDF) or parts[-1].signs() == {1}
        is_inside = first.signs() == {1} or not expr.rising
        return UNIT.meet(POSITIVE) if has_mass and is_inside else UNIT
    if isinstance(expr, special.Between | special.Indicator):
        return UNIT
    if isinstance(expr, sp.sin | sp.cos | sp.sign):
        return Range(-1, 1, False, False)
    if isinstance(expr, _ODD_AND_RISING):
        return _same_sign(first)
    if isinstance(expr, _POSITIVE_ON_POSITIVES) and all(p.signs() == {1} for p in parts):
        return POSITIVE
    if isinstance(expr, sp.factorial) and first.low >= 0:
        return POSITIVE
    if isinstance(expr, sp.binomial) and parts[1].low >= 0:
        return POSITIVE if facts.nonnegative(expr.args[0] - expr.args[1]) else Range()
    return Range()
