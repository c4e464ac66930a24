"""One comparison with zero, and the passage between those and SymPy's Booleans."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import sympy as sp
from sympy import Expr
from sympy.core.relational import Relational
from sympy.logic.boolalg import BooleanFunction

from bayes_sym.algebra.atoms import Label
from bayes_sym.errors import ModelError
from bayes_sym.numeric.evaluate import HOLDS, sign_of
from bayes_sym.numeric.substitution import compare, joined, put

_OPPOSITE = {">": ">=", ">=": ">", "==": "!=", "!=": "=="}
_MIRRORED = {">": "<", ">=": "<=", "==": "==", "!=": "!="}


class Constraint(NamedTuple):
    """`gap op 0`, with op one of >, >=, == and !=. SymPy's relations are too slow to build."""

    gap: Expr
    op: str

    def negated(self) -> "Constraint":
        return Constraint(-self.gap if ">" in self.op else self.gap, _OPPOSITE[self.op])

    def put(self, values: Mapping[Expr, Expr]) -> "Constraint":
        gap = put(self.gap, values)
        return self if gap is self.gap else Constraint(gap, self.op)

    def truth(self) -> bool | None:
        """True or False if no symbol is left. Indistinct if the gap cannot be told from zero."""
        if self.gap.is_number:
            return sign_of(self.gap) in HOLDS[self.op]
        return self.op == "!=" if not self.gap.free_symbols and self.gap.has(Label) else None

    def assignment(self) -> tuple[Expr, Expr] | None:
        """(x, value) if this says that a symbol equals a number or a label."""
        if self.op != "==" or len(self.gap.free_symbols) != 1:
            return None
        (x,) = self.gap.free_symbols
        rest, own = self.gap.as_independent(x, as_Add=True)
        scale, symbol = own.as_coeff_Mul()
        return (x, -rest / scale) if symbol == x else None

    def relation(self) -> sp.Basic:
        """As a book writes it: k <= n, not n - k >= 0."""
        plus, minus = [], []
        scale = min(
            (abs(t.as_coeff_Mul()[0]) for t in sp.Add.make_args(self.gap) if t.free_symbols),
            default=1,
        )
        for part in (t / scale if scale != 1 else t for t in sp.Add.make_args(self.gap)):
            if part.as_coeff_Mul()[0].is_negative:
                minus.append(-part)
            else:
                plus.append(part)
        left, right = sp.Add(*plus), sp.Add(*minus)
        if not left.free_symbols:
            return compare(_MIRRORED[self.op], right, left)
        return compare(self.op, left, right)


Region: TypeAlias = tuple[Constraint, ...]  # a conjunction


def above(larger: Expr, smaller: Expr | int = 0) -> Constraint:
    return Constraint(larger - smaller if smaller != 0 else larger, ">")


def at_least(larger: Expr, smaller: Expr | int = 0) -> Constraint:
    return Constraint(larger - smaller if smaller != 0 else larger, ">=")


def equal(a: Expr, b: Expr | int = 0) -> Constraint:
    return Constraint(a - b, "==")


def within(x: Expr, low: Expr, high: Expr, op: str = ">=") -> Region:
    """low <= x <= high, leaving out an infinite end."""
    lows = low.args if isinstance(low, sp.Max) else () if low is sp.S.NegativeInfinity else (low,)
    highs = high.args if isinstance(high, sp.Min) else () if high is sp.S.Infinity else (high,)
    return (*(Constraint(x - a, op) for a in lows), *(Constraint(b - x, op) for b in highs))


def boolean(region: Iterable[Constraint]) -> sp.Basic:
    return joined(sp.And, [constraint.relation() for constraint in region])


def without_extremes(condition: sp.Basic) -> sp.Basic:
    """max(a, b) < c as a < c and b < c, so that independent variables stay apart."""
    if isinstance(condition, sp.And | sp.Or):
        return joined(type(condition), [*map(without_extremes, condition.args)])
    if isinstance(condition, Relational) and condition.rel_op not in ("==", "!="):
        op, small, large = condition.rel_op.replace(">", "<"), condition.lts, condition.gts
        lows = small.args if isinstance(small, sp.Max) else [small]
        highs = large.args if isinstance(large, sp.Min) else [large]
        if len(lows) + len(highs) > 2:
            return joined(sp.And, [compare(op, a, b) for a in lows for b in highs])
    return condition


def intersections(first: Iterable[Region], second: Sequence[Region]) -> list[Region]:
    """Each region of the first with each of the second, less those that plainly clash."""
    found = []
    for a in first:
        for b in second:
            if not (a and b and any(c.negated() in a for c in b)):
                found.append(a + tuple(c for c in b if c not in a))
    return found


def regions(condition: sp.Basic, holds: bool = True) -> list[Region]:
    """Disjoint regions whose union is where `condition` holds, or where it fails."""
    if isinstance(condition, Relational):
        op, gap = condition.rel_op, condition.lhs - condition.rhs
        single = Constraint(-gap, op.replace("<", ">")) if "<" in op else Constraint(gap, op)
        return [(single if holds else single.negated(),)]
    if isinstance(condition, sp.Not):
        return regions(condition.args[0], not holds)
    if condition is sp.true or condition is sp.false:
        return [()] if bool(condition) == holds else []
    if not isinstance(condition, sp.And | sp.Or):
        if not isinstance(condition, BooleanFunction):
            raise ModelError(f"{condition} is not a condition. Write a comparison, such as x > 0.")
        return regions(condition.to_nnf(simplify=False), holds)
    needs_all = isinstance(condition, sp.And) == holds
    found: list[Region] = []
    so_far: list[Region] = [()]
    for part in condition.args:
        if not needs_all:
            found += intersections(so_far, regions(part, holds))
        so_far = intersections(so_far, regions(part, holds == needs_all))
    return so_far if needs_all else found
