"""Values for every symbol of some expressions, with data along each plate."""

import random
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra import atoms
from bayes_sym.algebra.atoms import Element, Index, Pick, Statistic
from bayes_sym.algebra.constraints import Constraint, at_least
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.witnesses import Spread, Values, narrowed, tied_to, witness
from bayes_sym.numeric.build import power
from bayes_sym.numeric.special import Indicator
from bayes_sym.numeric.substitution import extreme, put, rebuilt

_MAX_ROWS = 5  # different rows of data; a longer plate repeats them
_MAX_INDEXED = 100  # rows that are visited one by one, because a formula uses their index
_MAX_LENGTH = 2_000_000


class Undefined(Exception):
    """An expression has no value at a sample."""


def _place(symbol: Expr) -> tuple[Expr, int] | None:
    """(the element of y, 3) for the symbol y[3]."""
    name, _, place = symbol.name.rstrip("]").partition("[")
    return (Element(name), int(place)) if place.isdigit() else None


@dataclass(frozen=True)
class Sample:
    """The data of a plate of any length are `rows`, repeated in turn."""

    values: Values
    rows: tuple[Values, ...] = ()
    lengths: Mapping[Expr, Expr] = field(default_factory=dict)
    thorough: bool = field(default=False, compare=False)  # compare here as far as balls can go

    def _row(self, k: int) -> Values:
        return self.rows[k % len(self.rows)] if self.rows else {}

    def _statistic(self, statistic: Statistic) -> Expr:
        body, n = statistic.body, self.at(statistic.length)
        indices = body.atoms(Index)
        if not n.is_Integer or n < 0 or n > (_MAX_INDEXED if indices else _MAX_LENGTH):
            raise Undefined
        period = int(n) if indices else min(int(n), len(self.rows) or 1)
        counted = []
        for k in range(period):
            values = self.values | self._row(k) | dict.fromkeys(indices, S(k + 1))
            counted.append((replace(self, values=values).at(body), S(len(range(k, n, period)))))
        if isinstance(statistic, atoms.Product):
            return sp.Mul(*(power(value, count) for value, count in counted))
        total = sp.Add(*(value * count for value, count in counted))
        if isinstance(statistic, atoms.Total):
            return total
        if not counted:
            raise Undefined
        if isinstance(statistic, atoms.Mean):
            return total / n
        kind = sp.Max if isinstance(statistic, atoms.Largest) else sp.Min
        return extreme(kind, *(value for value, _ in counted))

    def _entry(self, element: Expr, place: Expr) -> Expr:
        if not (place.is_Integer and 1 <= place <= self.at(self.lengths[element])):
            raise Undefined
        return self._row(int(place) - 1)[element]

    def _unchecked(self, expr: sp.Basic) -> sp.Basic:
        if expr.is_Symbol:
            if (place := _place(expr)) and place[0] in self.lengths:
                return self._entry(place[0], S(place[1]))
            return self.values.get(expr, expr)
        if isinstance(expr, Statistic):
            return self._statistic(expr)
        if isinstance(expr, Pick) and (element := Element(str(expr.args[0]))) in self.lengths:
            return self._entry(element, self.at(expr.args[1]))
        if isinstance(expr, sp.Piecewise):
            for value, when in expr.args:
                if (holds := self.at(when)) is sp.true:
                    return self.at(value)
                if holds is not sp.false:  # it depends on a variable of integration
                    return self._inside(expr)
            raise Undefined
        if expr.is_Mul and any(isinstance(a, Indicator) and self.at(a) == 0 for a in expr.args):
            return S.Zero
        if getattr(expr, "bound_symbols", None):
            inner = {x: v for x, v in self.values.items() if x not in expr.bound_symbols}
            return replace(self, values=inner)._inside(expr)
        return rebuilt(expr, [self.at(arg) for arg in expr.args]) if expr.args else expr

    def _inside(self, expr: sp.Basic) -> sp.Basic:
        """With the values put in, where some symbols stay and so no branch can be chosen."""
        parts = {part for part in expr.atoms(Statistic, sp.Symbol) if not atoms.varies(part)}
        return put(expr, {part: self.at(part) for part in parts})

    def at(self, expr: sp.Basic) -> Any:
        """The exact value. If any part divides by zero, it raises Undefined."""
        value = self._unchecked(expr)
        if value is sp.nan or value is sp.zoo:
            raise Undefined
        return value

    def by_name(self) -> dict[str, Any]:
        """Each value under its name, and each plate's data as a list."""
        found: dict[str, Any] = {
            str(x): value for x, value in self.values.items() if not isinstance(x, Index)
        }
        for element, length in self.lengths.items():
            found[element.name] = [self._row(k)[element] for k in range(self.at(length))]
        return dict(sorted(found.items()))


class Sampler:
    """Draws samples that satisfy the facts, the same ones on every run."""

    def __init__(self, exprs: Iterable[sp.Basic], facts: Facts) -> None:
        exprs = list(exprs)
        symbols, facts = tied_to({s for e in exprs for s in e.free_symbols}, facts)
        gaps = [c.gap for c in facts.constraints]
        statistics = {s for e in (*exprs, *gaps) for s in e.atoms(Statistic)}
        self.lengths = {
            e: s.length for s in statistics for e in s.body.atoms(Element) - s.body.atoms(Index)
        }
        sizes = {s.length for s in statistics if s.length.is_Symbol}
        self.facts = facts.declaring(sizes).given(at_least(n) for n in sorted(sizes, key=str))
        self.symbols = [
            s
            for s in symbols
            if not ((place := _place(s)) and place[0] in self.lengths)
            and not (type(s) is sp.Symbol and Element(s.name) in self.lengths)
        ]
        # The data come before the symbols that only their statistics constrain.
        early = {x for s in statistics for x in s.free_symbols}
        early |= {x for gap in gaps if atoms.varies(gap) for x in gap.free_symbols}
        self._early = [s for s in self.symbols if s in early]
        self._late = [s for s in self.symbols if s not in early]
        self._elements = [s for s in self.symbols if s in self.lengths]
        usable = set(self.symbols)
        self._plain = Facts(
            (
                c
                for c in self.facts.constraints
                if not c.gap.has(Statistic) and c.gap.free_symbols <= usable
            ),
            self.facts.integers,
        )
        self._rng = random.Random(0)

    def _rows(self, first: Values, spread: Spread) -> tuple[Values, ...]:
        if not self._elements:
            return ()
        facts = narrowed(self._plain, {x: v for x, v in first.items() if x not in self.lengths})
        assert facts is not None
        count = self._rng.choice([0, 1, 2, _MAX_ROWS - 1, _MAX_ROWS - 1])
        more = (witness(self._elements, facts, spread, self._rng) for _ in range(count))
        return ({e: first[e] for e in self._elements}, *filter(None, more))

    def _left(self, sample: Sample) -> Facts | None:
        """The facts that the sample leaves open; None if it breaks one."""
        try:
            left = [Constraint(sample.at(c.gap), c.op) for c in self.facts.constraints]
            if any(sample.at(n) > _MAX_LENGTH for n in self.lengths.values()):
                return None
        except Undefined:
            return None
        return narrowed(Facts(left, self.facts.integers), {})

    def allows(self, sample: Sample) -> bool:
        """Does it satisfy the facts, in every row?"""
        whole = all(v.is_Integer for x, v in sample.values.items() if x in self.facts.integers)
        return whole and all(
            self._left(replace(sample, values=sample.values | row)) is not None
            for row in sample.rows or ({},)
        )

    def draw(self, spread: Spread) -> Sample | None:
        """One try at a sample."""
        first = witness(self._early, self._plain, spread, self._rng)
        if first is None:
            return None
        sample = Sample(first, self._rows(first, spread), self.lengths)
        facts = self._left(sample)
        rest = None if facts is None else witness(self._late, facts, spread, self._rng)
        return None if rest is None else replace(sample, values=first | rest)
