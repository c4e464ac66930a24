"""What is known about the symbols, and what follows from it.

Symbols are plain, so SymPy assumes nothing. Any subexpression that is not a sum is an atom here:
`bounds` reads its range off its form, and sums of atoms are bounded by linear elimination.
"""

from collections.abc import Hashable, Iterable
from fractions import Fraction
from functools import cached_property
from math import ceil, floor, inf

import sympy as sp
from sympy import Expr

from bayes_sym.algebra import atoms
from bayes_sym.algebra.bounds import CHOICES, exact_bound, from_form, is_linear, linear
from bayes_sym.algebra.constraints import Constraint, Region
from bayes_sym.algebra.ranges import (
    Range,
    Row,
    point,
    projected,
)
from bayes_sym.algebra.rational import factor_list
from bayes_sym.numeric import special
from bayes_sym.numeric.evaluate import HOLDS, sign_of, signs_of
from bayes_sym.numeric.precision import check_time

_ANY = frozenset((-1, 0, 1))


def _row(gap: Expr, strict: bool) -> Row:
    return Row(*linear(gap), strict)


class Facts:
    """A conjunction of constraints, with the symbols that are whole numbers and the unknowns.

    `atomic` are unknowns that may have atoms, whether or not they are whole.
    """

    def __init__(
        self,
        constraints: Iterable[Constraint] = (),
        integers: Iterable[Expr] = (),
        unknowns: Iterable[Expr] = (),
        atomic: Iterable[Expr] = (),
    ) -> None:
        self.constraints: Region = tuple(dict.fromkeys(constraints))
        self.integers, self.unknowns = frozenset(integers), frozenset(unknowns)
        self.atomic = frozenset(atomic)
        self._ranges: dict[tuple[Expr, bool], Range] = {}
        self._signs: dict[Expr, frozenset[int]] = {}
        self._extended: dict[Region, Facts] = {}

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Facts, (self.constraints, self.integers, self.unknowns, self.atomic)

    def given(self, region: Iterable[Constraint]) -> "Facts":
        """These facts and the constraints of `region`."""
        new = tuple(c for c in region if c not in self.constraints)
        if not new:
            return self
        if new not in self._extended:
            self._extended[new] = Facts(
                self.constraints + new, self.integers, self.unknowns, self.atomic
            )
        return self._extended[new]

    def declaring(
        self,
        integers: Iterable[Expr] = (),
        unknowns: Iterable[Expr] = (),
        atomic: Iterable[Expr] = (),
    ) -> "Facts":
        kinds = (self.integers.union(integers), self.unknowns.union(unknowns))
        return Facts(self.constraints, *kinds, self.atomic.union(atomic))

    @cached_property
    def continuous(self) -> frozenset[Expr]:
        """The unknowns that almost never take any one value."""
        return self.unknowns - self.integers - self.atomic

    def entails(self, constraint: Constraint) -> bool | None:
        """True if it must hold, False if it cannot, None if that is not known."""
        check_time()
        gap, allowed = constraint.gap, HOLDS[constraint.op]
        for deep in (False, True):
            signs = self.signs(gap) if deep or gap.is_number else self.range(gap, False).signs()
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
        left, continuous = self.undecided(region), self.continuous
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
        if expr.is_Add or expr.is_Mul or isinstance(expr, (*CHOICES, sp.binomial, sp.factorial)):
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

    def _find_signs(self, expr: Expr) -> frozenset[int]:
        if expr.is_number:
            return signs_of(expr) or _ANY
        if expr.has(atoms.Label) and not expr.free_symbols:
            return _ANY - {0}
        signs = self.range(expr, True).signs()
        if expr in self.excluded or (expr.is_Pow and self.nonzero(expr.base)):
            signs -= {0}
        if len(signs) > 1 and (expr.is_Mul or (expr.is_Add and not is_linear(expr))):
            coefficient, factors = factor_list(expr)
            if factors != ((expr, 1),):
                found = {sign_of(coefficient) or 0}
                for factor, n in factors:
                    own = self.signs(factor) - ({0} if n < 0 else set())
                    found = {s * t ** abs(n) for s in found for t in own}
                signs &= found
        return signs

    @cached_property
    def excluded(self) -> set[Expr]:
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

    def range(self, expr: Expr, deep: bool = True) -> Range:
        """A shallow range uses only rows in one atom; a deep one uses them all."""
        if expr.is_Rational:
            return point(exact_bound(expr))
        key = (expr, deep)
        if key not in self._ranges:
            self._ranges[key] = self.range(expr, False) if deep else Range()  # ends recursion
            found = self._ranges[key].meet(from_form(self, expr, deep))
            if not expr.is_number:
                found = found.meet(self._from_rows(expr, deep))
            if deep and self.is_integer(expr):
                found = self._whole(found, expr)
            self._ranges[key] = found
        return self._ranges[key]

    def closed_ends(self, x: Expr) -> list[Expr]:
        """The ends of a symbol's range that it may take."""
        own = self.range(x, deep=False)
        ends = ((own.low, own.low_open), (own.high, own.high_open))
        return [sp.S(end) for end, is_open in ends if not is_open and abs(end) != inf]

    def _whole(self, found: Range, expr: Expr) -> Range:
        low, high = found.low, found.high
        if low != -inf:
            low = floor(low) + 1 if found.low_open else ceil(low)
            low += bool(self.excluded) and expr - low in self.excluded
        if high != inf:
            high = ceil(high) - 1 if found.high_open else floor(high)
            high -= bool(self.excluded) and expr - high in self.excluded
        return Range(low, high, low == -inf, high == inf)

    def _from_rows(self, expr: Expr, deep: bool) -> Range:
        form, constant = linear(expr)
        if not deep:
            found = Range()
            atom, scale = next(iter(form.items())) if expr.is_Mul else (expr, 1)
            for row in self._rows.get(atom, ()):
                if len(row.coefficients) == 1:
                    c = row.coefficients[atom]
                    c = c if scale == 1 else Fraction(c) / scale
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
            own = self.range(atom, bool(atom.args) and atom != expr)  # type: ignore[attr-defined]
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
