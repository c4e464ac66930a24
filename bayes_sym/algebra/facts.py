"""What is known about the symbols, and what follows from it.

Symbols are plain, so SymPy assumes nothing. Any subexpression that is not a sum is an atom here:
its range follows from its form, and sums of atoms are bounded by linear elimination.
"""

from collections.abc import Hashable, Iterable
from fractions import Fraction
from functools import cached_property
from math import ceil, floor, inf

import sympy as sp
from sympy import Expr

from bayes_sym.algebra import atoms
from bayes_sym.algebra.constraints import Constraint, Region
from bayes_sym.algebra.ranges import (
    NONNEGATIVE,
    POSITIVE,
    UNIT,
    Bound,
    Range,
    Row,
    point,
    projected,
    quadratic_floor,
)
from bayes_sym.algebra.rational import coefficients, factor_list
from bayes_sym.numeric import special
from bayes_sym.numeric.evaluate import HOLDS, evaluate, rational, sign_of
from bayes_sym.numeric.held import LargeGamma, LargePower
from bayes_sym.numeric.precision import check_time, mp

_ANY = frozenset((-1, 0, 1))
_POSITIVE_ON_POSITIVES = (sp.gamma, sp.beta, LargeGamma, sp.besselk, special.Tricomi)
_ODD_AND_RISING = (sp.atan, sp.erf, sp.sinh, sp.tanh, sp.asinh)
_CHOICES = (sp.Max, sp.Min, sp.Abs)


def _exact(number: Expr) -> Bound:
    return int(number.p) if number.q == 1 else Fraction(number.p, number.q)


def _linear(expr: Expr) -> tuple[dict[Hashable, Bound], Bound]:
    form: dict[Hashable, Bound] = {}
    constant: Bound = 0
    for part in sp.Add.make_args(expr):
        if part.is_Rational:
            constant = _exact(part)
        else:
            coefficient, atom = part.as_coeff_Mul(rational=True)
            form[atom] = _exact(coefficient)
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
        lines: list[dict[Expr, Bound]] = [{**own, None: c} for own, c in map(_linear, factors[:2])]
        if factors[2:] not in ([], [1]) or any(
            x is not None and not x.is_Symbol for line in lines for x in line
        ):
            return None
        for x, a in lines[0].items():
            for y, b in lines[1].items():
                form[x, y] = form.get((x, y), 0) + _exact(coefficient) * a * b
    return form


def _row(gap: Expr, strict: bool) -> Row:
    return Row(*_linear(gap), strict)


def _enclosure(number: Expr) -> Range:
    if number.has(sp.Integral, sp.Sum):
        return Range()
    value = evaluate(number, 50)
    if not value or mp.isnan(value):
        return Range() if value else point(0)
    if mp.isinf(value) or abs(mp.mag(value)) > 1000:
        found = Range(2**999, inf) if abs(value) > 1 else Range(0, Fraction(1, 2**999))
    else:
        middle = _exact(rational(abs(value)))
        found = Range(middle * Fraction(2**46 - 1, 2**46), middle * Fraction(2**46 + 1, 2**46))
    return found if value > 0 else found.negated()


class Facts:
    """A conjunction of constraints, with the symbols that are whole numbers and the unknowns."""

    def __init__(
        self,
        constraints: Iterable[Constraint] = (),
        integers: Iterable[Expr] = (),
        unknowns: Iterable[Expr] = (),
    ) -> None:
        self.constraints: Region = tuple(dict.fromkeys(constraints))
        self.integers, self.unknowns = frozenset(integers), frozenset(unknowns)
        self._ranges: dict[tuple[Expr, bool], Range] = {}
        self._signs: dict[Expr, frozenset[int]] = {}
        self._extended: dict[Region, Facts] = {}

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Facts, (self.constraints, self.integers, self.unknowns)

    def given(self, region: Iterable[Constraint]) -> "Facts":
        """These facts and the constraints of `region`."""
        new = tuple(c for c in region if c not in self.constraints)
        if not new:
            return self
        if new not in self._extended:
            self._extended[new] = Facts(self.constraints + new, self.integers, self.unknowns)
        return self._extended[new]

    def declaring(self, integers: Iterable[Expr] = (), unknowns: Iterable[Expr] = ()) -> "Facts":
        return Facts(self.constraints, self.integers.union(integers), self.unknowns.union(unknowns))

    def entails(self, constraint: Constraint) -> bool | None:
        """True if it must hold, False if it cannot, None if that is not known."""
        check_time()
        gap, allowed = constraint.gap, HOLDS[constraint.op]
        for deep in (False, True):
            signs = self.signs(gap) if deep or gap.is_number else self._range(gap, False).signs()
            if signs.issubset(allowed):
                return bool(signs)
            if signs.isdisjoint(allowed):
                return False
        return None

    def positive(self, expr: Expr) -> bool:
        return self.entails(Constraint(expr, ">")) is True

    def nonnegative(self, expr: Expr) -> bool:
        return self.entails(Constraint(expr, ">=")) is True

    def nonzero(self, expr: Expr) -> bool:
        return self.entails(Constraint(expr, "!=")) is True

    def undecided(self, region: Iterable[Constraint]) -> Region | None:
        """What `region` adds to these facts; None if it contradicts them."""
        kept: list[Constraint] = []
        for constraint in dict.fromkeys(region):
            truth = self.given(kept).entails(constraint)
            if truth is False:
                return None
            if truth is None:
                kept.append(constraint)
        return tuple(kept)

    def doubtful(self, region: Iterable[Constraint]) -> Region | None:
        """`undecided`, less what fails only on a null set of a continuous unknown."""
        left, continuous = self.undecided(region), self.unknowns - self.integers
        return left and tuple(
            c
            for c in left
            if not (c.op == ">" and atoms.mentions(c.gap, continuous) and self.nonnegative(c.gap))
        )

    def essential(self, region: Region) -> Region:
        """`region` without the constraints that its other constraints imply."""
        kept = list(region)
        for constraint in region:
            others = [c for c in kept if c != constraint]
            if self.given(others).entails(constraint):
                kept = others
        return tuple(kept)

    def plainer(self, constraint: Constraint) -> Region:
        """A product's sign as that of its factors: sigma^2/n > 0 is sigma != 0 and n > 0."""
        gap, op = constraint
        if op == "==" or not (gap.is_Mul or gap.is_Pow):
            return (constraint,)
        found, rest, strict = [], [], op != ">="
        for factor in sp.Mul.make_args(gap):
            base, n = factor.as_base_exp()
            if self.signs(factor) in ({1}, {-1}):
                rest.append(sp.Integer(max(self.signs(factor))))
            elif not n.is_Rational or (n > 0 and not strict and not n.is_odd):
                rest.append(factor)
            elif n.is_odd and op != "!=":
                rest.append(base)
                found += [Constraint(base, "!=")] * bool(n < 0 and not strict)
            else:
                found.append(Constraint(base, "!=" if n.is_Integer else ">"))
        last = Constraint(sp.Mul(*rest), op)
        if op == ">=" and Constraint(last.gap, "!=") in found:
            found.remove(Constraint(last.gap, "!="))
            last = Constraint(last.gap, ">")
        found.append(last)
        return tuple(c for c in found if c.truth() is None)

    def is_integer(self, expr: Expr) -> bool:
        if expr.is_Number or expr in self.integers or isinstance(expr, atoms.Index):
            return bool(expr.is_Integer or not expr.is_Number)
        if expr.is_Add or expr.is_Mul or isinstance(expr, (*_CHOICES, sp.binomial, sp.factorial)):
            return all(map(self.is_integer, expr.args))
        if expr.is_Pow:
            return bool(expr.exp.is_Integer and expr.exp > 0 and self.is_integer(expr.base))
        if isinstance(expr, atoms.Statistic):
            return not isinstance(expr, atoms.Mean) and self.is_integer(expr.body)
        if isinstance(expr, sp.Piecewise):
            return all(self.is_integer(value) for value, _ in expr.args)
        return isinstance(expr, sp.floor | sp.ceiling | sp.sign | special.Indicator)

    def signs(self, expr: Expr) -> frozenset[int]:
        """The signs that `expr` may have."""
        if expr not in self._signs:
            self._signs[expr] = _ANY
            self._signs[expr] = self._find_signs(expr)
        return self._signs[expr]

    def range(self, expr: Expr) -> Range:
        return self._range(expr, True)

    def _find_signs(self, expr: Expr) -> frozenset[int]:
        if expr.is_number:
            sign = sign_of(expr)
            return _ANY if sign is None else frozenset((sign,))
        if expr.has(atoms.Label) and not expr.free_symbols:
            return _ANY - {0}
        signs = self._range(expr, True).signs()
        if expr in self._excluded:
            signs -= {0}
        if len(signs) > 1 and (expr.is_Mul or (expr.is_Add and not self._is_linear(expr))):
            coefficient, factors = factor_list(expr)
            if factors != ((expr, 1),):
                found = {sign_of(coefficient) or 0}
                for factor, n in factors:
                    own = self.signs(factor) - ({0} if n < 0 else set())
                    found = {s * t ** abs(n) for s in found for t in own}
                signs &= found
        return signs

    @staticmethod
    def _is_linear(expr: Expr) -> bool:
        return not any(a.is_Mul or a.is_Pow for a in (p.as_coeff_Mul()[1] for p in expr.args))

    @cached_property
    def _excluded(self) -> set[Expr]:
        return {gap for c in self.constraints if c.op == "!=" for gap in (c.gap, -c.gap)}

    @cached_property
    def _rows(self) -> dict[Hashable, list[Row]]:
        """The linear rows that each atom occurs in."""
        rows: dict[Hashable, list[Row]] = {}
        for gap, op in self.constraints:
            if op == "!=":
                continue
            row = _row(gap, op == ">")
            if row.strict and self.is_integer(gap):
                row = Row(row.coefficients, row.constant - 1, False)
            for one in (row, _row(-gap, False)) if op == "==" else (row,):
                for atom in one.coefficients:
                    rows.setdefault(atom, []).append(one)
        return rows

    def _range(self, expr: Expr, deep: bool) -> Range:
        """A shallow range uses only rows in one atom; a deep one uses them all."""
        if expr.is_Rational:
            return point(_exact(expr))
        key = (expr, deep)
        if key not in self._ranges:
            self._ranges[key] = self._range(expr, False) if deep else Range()  # ends recursion
            found = self._ranges[key].meet(self._from_form(expr, deep))
            if not expr.is_number:
                found = found.meet(self._from_rows(expr, deep))
            if deep and self.is_integer(expr):
                found = self._whole(found, expr)
            self._ranges[key] = found
        return self._ranges[key]

    def _whole(self, found: Range, expr: Expr) -> Range:
        low, high = found.low, found.high
        if low != -inf:
            low = floor(low) + 1 if found.low_open else ceil(low)
            low += bool(self._excluded) and expr - low in self._excluded
        if high != inf:
            high = ceil(high) - 1 if found.high_open else floor(high)
            high -= bool(self._excluded) and expr - high in self._excluded
        return Range(low, high, low == -inf, high == inf)

    def _from_rows(self, expr: Expr, deep: bool) -> Range:
        form, constant = _linear(expr)
        if not deep:
            found = Range()
            for row in self._rows.get(expr, ()):
                if len(row.coefficients) == 1:
                    c = row.coefficients[expr]
                    edge = -row.constant * c if abs(c) == 1 else -Fraction(row.constant) / c
                    side = Range(edge, inf, row.strict)
                    found = found.meet(side if c > 0 else Range(-inf, edge, True, row.strict))
            return found
        seen = list(form)
        rows: list[Row] = []
        for atom in seen:
            for row in (*self._rows.get(atom, ()), *self._own_rows(atom)):
                if len(row.coefficients) > 1 and len(rows) < 24 and row not in rows:
                    rows.append(row)
                    seen += [other for other in row.coefficients if other not in seen]
        if not rows:
            return Range()
        for atom in seen:
            own = self._range(atom, bool(atom.args) and atom != expr)  # type: ignore[attr-defined]
            if own.low != -inf:
                rows.append(Row({atom: 1}, -own.low, own.low_open))
            if own.high != inf:
                rows.append(Row({atom: -1}, own.high, own.high_open))
        return projected(form, constant, rows)

    @staticmethod
    def _own_rows(atom: Expr) -> list[Row]:
        if isinstance(atom, sp.Max | sp.Min):
            sign = 1 if isinstance(atom, sp.Max) else -1
            return [_row(sign * (atom - arg), False) for arg in atom.args]
        if isinstance(atom, atoms.Largest | atoms.Smallest | atoms.Mean):
            low, mean, high = (
                kind(*atom.args) for kind in (atoms.Smallest, atoms.Mean, atoms.Largest)
            )
            return [_row(high - mean, False), _row(mean - low, False)]
        if isinstance(atom, sp.floor | sp.ceiling):
            gap = atom.args[0] - atom if isinstance(atom, sp.floor) else atom - atom.args[0]
            return [_row(gap, False), _row(1 - gap, True)]
        return []

    def _of_sum(self, expr: Expr, deep: bool) -> Range:
        found = point(0)
        for part in expr.args:
            found = found.plus(self._range(part, deep))
        if not deep or len(found.signs()) == 1:
            return found
        if not self._is_linear(expr) and (form := _quadratic(expr)):
            high = -quadratic_floor({pair: -c for pair, c in form.items()})
            found = found.meet(Range(quadratic_floor(form), high, False, False))
            found = found.meet(self._between_ends(expr))
        for part in expr.args:
            atom = part.as_coeff_Mul()[1]
            if isinstance(atom, _CHOICES) and len(expr.args) < 6:
                options = (atom.args[0], -atom.args[0]) if isinstance(atom, sp.Abs) else atom.args
                ranges = [self._range(expr.xreplace({atom: one}), True) for one in options]
                for other in ranges[1:]:
                    ranges[0] = ranges[0].hull(other)
                return found.meet(ranges[0])
            if isinstance(atom, atoms.Total):
                # A bound that holds for every element holds for their mean.
                n = atom.length
                each = sp.Add(*(self._per_element(other, n) for other in expr.args if other.has(n)))
                rest = sp.Add(*(other for other in expr.args if not other.has(n)))
                if not each.has(atoms.Total):
                    total = self._range(n, True).times(self._range(each, True))
                    return found.meet(total.plus(self._range(rest, True)))
            if isinstance(atom, atoms.Mean | atoms.Largest | atoms.Smallest):
                rest = expr - part
                if not rest.has(atoms.Element):
                    return found.meet(self._range(rest + part / atom * atom.body, True))
        return found

    def _between_ends(self, expr: Expr) -> Range:
        """A line in a bounded symbol lies between its values at that symbol's ends."""
        for x in sorted(expr.free_symbols, key=str) if len(expr.free_symbols) <= 3 else ():
            span = self._range(x, False)
            if -inf < span.low < span.high < inf and (line := coefficients(expr, x)):
                ends = (self._range(line[0] + line[1] * sp.S(end), True) for end in span[:2])
                return span.between(*ends)
        return Range()

    @staticmethod
    def _per_element(part: Expr, n: Expr) -> Expr:
        coefficient, atom = part.as_coeff_Mul()
        return coefficient * atom.body if isinstance(atom, atoms.Total) else part / n

    def _of_power(self, base: Range, exponent: Expr, deep: bool) -> Range:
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
        logs = base.plus(point(-1)).times(self._range(exponent, deep))
        return found.meet(self._about_one(logs))

    @staticmethod
    def _about_one(log: Range) -> Range:
        """Which side of 1 a number is on, from the sign of its logarithm."""
        low = Range(1, inf, log.low > 0 or log.low_open) if log.low >= 0 else Range()
        return (
            low.meet(Range(-inf, 1, True, log.high < 0 or log.high_open)) if log.high <= 0 else low
        )

    @staticmethod
    def _same_sign(found: Range) -> Range:
        return Facts._about_one(found).plus(point(-1))

    def _from_form(self, expr: Expr, deep: bool) -> Range:
        if expr.is_number:
            return _enclosure(expr)
        if not expr.args:
            return getattr(expr, "known_range", Range())
        if expr.is_Add:
            return self._of_sum(expr, deep)
        if hasattr(expr, "is_opaque"):
            return getattr(expr, "known_range", Range())
        if isinstance(expr, sp.Piecewise):
            found = self._range(expr.args[0][0], deep)
            for value, _ in expr.args[1:]:
                found = found if value is sp.nan else found.hull(self._range(value, deep))
            return found
        if not all(isinstance(arg, Expr) for arg in expr.args):
            return Range()
        first, *others = parts = [self._range(arg, deep) for arg in expr.args]
        if expr.is_Mul or isinstance(expr, atoms.Total):
            for other in others:
                first = first.times(other)
            return first
        if expr.is_Pow or isinstance(expr, LargePower):
            found = self._of_power(first, expr.args[1], deep)
            nonzero = expr.args[0] in self._excluded or expr.args[1].is_negative
            return found.meet(POSITIVE) if nonzero and found.low == 0 else found
        return self._of_function(expr, parts)

    def _of_function(self, expr: Expr, parts: list[Range]) -> Range:
        first = parts[0]
        if isinstance(expr, sp.exp):
            return POSITIVE.meet(self._about_one(first))
        if isinstance(expr, sp.log):
            return self._same_sign(first.plus(point(-1)))
        if isinstance(expr, sp.Abs):
            return first.magnitude().meet(POSITIVE if expr.args[0] in self._excluded else Range())
        if isinstance(expr, sp.Max | sp.Min):
            ups = parts if isinstance(expr, sp.Max) else [part.negated() for part in parts]
            low, low_open = max((p.low, p.low_open) for p in ups)
            high, closed = max((p.high, not p.high_open) for p in ups)
            found = Range(low, high, low_open, not closed)
            return found if isinstance(expr, sp.Max) else found.negated()
        if isinstance(expr, atoms.Product):
            return self._of_power(first, sp.Integer(5), False) if first.low >= 0 else Range()
        if isinstance(expr, atoms.Statistic):
            return first
        if isinstance(expr, sp.floor | sp.ceiling):
            return first.plus(
                Range(-1, 0, True, False) if isinstance(expr, sp.floor) else Range(0, 1, False)
            )
        if isinstance(expr, special.Phi | special.StudentCDF):
            return Range(0, 1)
        if isinstance(expr, special.Cumulative):
            return UNIT.meet(POSITIVE) if first.signs() == {1} or not expr.rising else UNIT
        if isinstance(expr, special.Between | special.Indicator):
            return UNIT
        if isinstance(expr, sp.sin | sp.cos | sp.sign):
            return Range(-1, 1, False, False)
        if isinstance(expr, _ODD_AND_RISING):
            return self._same_sign(first)
        if isinstance(expr, _POSITIVE_ON_POSITIVES) and all(p.signs() == {1} for p in parts):
            return POSITIVE
        if isinstance(expr, sp.factorial) and first.low >= 0:
            return POSITIVE
        if isinstance(expr, sp.binomial) and parts[1].low >= 0:
            return POSITIVE if self.nonnegative(expr.args[0] - expr.args[1]) else Range()
        return Range()
