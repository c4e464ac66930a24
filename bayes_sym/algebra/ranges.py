"""Interval arithmetic with open and closed ends, and bounds on a linear form under linear rows."""

from collections.abc import Hashable, Sequence
from fractions import Fraction
from math import inf, isinf
from typing import NamedTuple, TypeAlias

Bound: TypeAlias = int | Fraction | float  # a float only for infinity
_MAX_ROWS = 80


def _infinite(x: Bound) -> bool:
    return isinstance(x, float) and isinf(x)


def _add(a: Bound, b: Bound) -> Bound:
    return a if _infinite(a) else b if _infinite(b) else a + b


def _times(a: Bound, b: Bound) -> Bound:
    if not (a and b):
        return 0
    return (inf if (a > 0) == (b > 0) else -inf) if _infinite(a) or _infinite(b) else a * b


class Range(NamedTuple):
    """The values that an expression may take."""

    low: Bound = -inf
    high: Bound = inf
    low_open: bool = True
    high_open: bool = True

    def signs(self) -> frozenset[int]:
        zero = (self.low < 0 or (self.low == 0 and not self.low_open)) and (
            self.high > 0 or (self.high == 0 and not self.high_open)
        )
        return frozenset(s for s, can in ((-1, self.low < 0), (0, zero), (1, self.high > 0)) if can)

    def plus(self, other: "Range") -> "Range":
        return Range(
            _add(self.low, other.low),
            _add(self.high, other.high),
            self.low_open or other.low_open,
            self.high_open or other.high_open,
        )

    def times(self, other: "Range") -> "Range":
        corners = [
            (_times(a, b), (p or q) and bool(a or p) and bool(b or q))
            for a, p in ((self.low, self.low_open), (self.high, self.high_open))
            for b, q in ((other.low, other.low_open), (other.high, other.high_open))
        ]
        low, low_open = min(corners)
        high, high_closed = max((value, not is_open) for value, is_open in corners)
        return Range(low, high, low_open, not high_closed)

    def meet(self, other: "Range") -> "Range":
        low, low_open = max((self.low, self.low_open), (other.low, other.low_open))
        high, closed = min((self.high, not self.high_open), (other.high, not other.high_open))
        return Range(low, high, low_open, not closed)

    def hull(self, other: "Range") -> "Range":
        low, low_open = min((self.low, self.low_open), (other.low, other.low_open))
        high, closed = max((self.high, not self.high_open), (other.high, not other.high_open))
        return Range(low, high, low_open, not closed)

    def between(self, first: "Range", last: "Range") -> "Range":
        """The values of a line over this range, from those that it has at the two ends."""

        def least(a: Range, b: Range) -> tuple[Bound, bool]:
            if a.low == b.low:  # inside, the bound is reached only if it is at both ends
                skips = (a.low_open or self.low_open) and (b.low_open or self.high_open)
                return a.low, skips and (a.low_open or b.low_open)
            return min((a.low, a.low_open or self.low_open), (b.low, b.low_open or self.high_open))

        low, low_open = least(first, last)
        high, high_open = least(first.negated(), last.negated())
        return Range(low, -high, low_open, high_open)

    def negated(self) -> "Range":
        return Range(-self.high, -self.low, self.high_open, self.low_open)

    def magnitude(self) -> "Range":
        return (
            self.hull(self.negated()).meet(NONNEGATIVE)
            if self.low < 0 < self.high
            else (self if self.low >= 0 else self.negated())
        )

    def reciprocal(self) -> "Range":
        """1/x wherever that is defined."""
        if self.low < 0:
            return self.negated().reciprocal().negated() if self.high <= 0 else Range()
        if self.high <= 0:
            return Range()
        low = 0 if _infinite(self.high) else 1 / Fraction(self.high)
        high = 1 / Fraction(self.low) if self.low else inf
        return Range(low, high, self.high_open, self.low_open or not self.low)


def quadratic_floor(form: dict[tuple[Hashable, Hashable], Bound]) -> Bound:
    """The least value of a quadratic, by completing squares. The key None stands for 1."""
    names = list(dict.fromkeys(x for pair in form for x in pair if x is not None))
    keys = [*names, None]
    matrix = [[Fraction(form.get((a, b), 0) + form.get((b, a), 0)) / 2 for b in keys] for a in keys]
    for _ in names:
        (pivot, *column), rest = matrix[0], [row[1:] for row in matrix[1:]]
        if pivot < 0 or (pivot == 0 and any(column)):
            return -inf
        matrix = [
            [v - (a * b / pivot if pivot else 0) for v, b in zip(row, column, strict=True)]
            for row, a in zip(rest, column, strict=True)
        ]
    return matrix[0][0]


def point(value: Bound) -> Range:
    return Range(value, value, False, False)


NONNEGATIVE = Range(0, inf, False, True)
POSITIVE = Range(0, inf, True, True)
UNIT = Range(0, 1, False, False)


class Row(NamedTuple):
    """constant + sum of coefficient * atom >= 0, or > 0 if strict."""

    coefficients: dict[Hashable, Bound]
    constant: Bound
    strict: bool


def _combined(lower: Row, upper: Row, atom: Hashable) -> Row:
    a, b = -upper.coefficients[atom], lower.coefficients[atom]
    sums = {
        key: a * lower.coefficients.get(key, 0) + b * upper.coefficients.get(key, 0)
        for key in lower.coefficients | upper.coefficients
    }
    constant = a * lower.constant + b * upper.constant
    return Row({k: c for k, c in sums.items() if c}, constant, lower.strict or upper.strict)


def projected(form: dict[Hashable, Bound], constant: Bound, given: Sequence[Row]) -> Range:
    """The range of a linear form, by Fourier-Motzkin elimination. Dropping rows only widens it."""
    rows = [
        Row({**form, None: -1}, constant, False),
        Row({**{atom: -c for atom, c in form.items()}, None: 1}, -constant, False),
        *given,
    ]
    for atom in dict.fromkeys(
        a for row in reversed(rows) for a in row.coefficients if a is not None
    ):
        lower = [row for row in rows if row.coefficients.get(atom, 0) > 0]
        upper = [row for row in rows if row.coefficients.get(atom, 0) < 0]
        rows = [row for row in rows if atom not in row.coefficients]
        rows = ([_combined(a, b, atom) for a in lower for b in upper] + rows)[:_MAX_ROWS]
    found = Range()
    for row in rows:
        if c := row.coefficients.get(None):
            edge = -Fraction(row.constant) / c
            side = Range(edge, inf, row.strict) if c > 0 else Range(-inf, edge, True, row.strict)
            found = found.meet(side)
    return found
