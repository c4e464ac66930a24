"""The data along one plate: their statistics, and the places where a condition fails."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra import atoms
from bayes_sym.algebra.atoms import Element, Index, Statistic
from bayes_sym.algebra.constraints import Constraint
from bayes_sym.algebra.data import EXACT_LENGTH, Column
from bayes_sym.algebra.powers import Powers, powers_of
from bayes_sym.algebra.ranges import POSITIVE
from bayes_sym.errors import ModelError, TooComplex
from bayes_sym.numeric.build import EXACT_BITS, power
from bayes_sym.numeric.evaluate import Evaluated, evaluate
from bayes_sym.numeric.held import Held
from bayes_sym.numeric.precision import Real
from bayes_sym.numeric.substitution import extreme, put, rebuilt

if TYPE_CHECKING:
    from bayes_sym.algebra.long_columns import LongColumn, LongRows

MAX_IRREDUCIBLE = 3000  # distinct observations that no statistic summarises

_TESTS = {">": "greater", ">=": "greater_equal", "==": "equal", "!=": "not_equal"}


class LazyProduct(Evaluated, sp.AtomicExpr):
    """A product of factorials of long data. Only the evidence needs it, so it waits until then."""

    is_commutative = True
    is_number = False
    known_range = POSITIVE

    def __new__(cls, table: "Table", body: Expr) -> Any:
        node = sp.AtomicExpr.__new__(cls)
        node.table, node.body = table, body
        return node

    def __getnewargs__(self) -> tuple[object, ...]:
        return self.table, self.body

    def _hashable_content(self) -> tuple[object, ...]:
        return id(self.table), self.body

    def value(self) -> Expr:
        return sp.exp(self.table.long_statistic(atoms.Total, sp.log(self.body)))

    def digits_at(self, values: object, prec: int) -> Real:
        return evaluate(self.value(), prec)

    def _sympystr(self, printer: Any) -> str:
        return f"prod({printer._print(self.body)})"


def _gathered(kind: type, counted: Sequence[tuple[Expr, int]]) -> Expr:
    if kind is atoms.Largest or kind is atoms.Smallest:
        return extreme(sp.Max if kind is atoms.Largest else sp.Min, *(v for v, _ in counted))
    if kind is atoms.Product:
        factors = [power(value, S(k)) for value, k in counted]
        bits = sum(k * (v.p * v.q).bit_length() if v.is_Rational else 100 for v, k in counted)
        long = bits > EXACT_BITS // 4 and all(v.is_number and v != 0 for v, _ in counted)
        return Held(sp.Mul(*factors, evaluate=False)) if long else sp.Mul(*factors)
    if (
        all(v.is_Rational for v, _ in counted)
        and math.lcm(*(v.q for v, _ in counted)).bit_length() > EXACT_BITS // 4
    ):
        return Held(sp.Add(*(k * value for value, k in counted), evaluate=False))
    result = sp.Add(*(k * value for value, k in counted))
    return Held(result) if len(result.args) > 12 and result.is_number else result


class Table:
    """Columns of equal length, by name. `places` are the rows' indices in the whole plate."""

    def __init__(self, columns: Mapping[str, Column], places: Sequence[int]) -> None:
        self.columns, self.places, self.n = columns, places, len(places)
        self._known: dict[Expr, Expr] = {}
        self._long: dict[Element, LongColumn] = {}

    def covers(self, expr: sp.Basic) -> bool:
        return all(isinstance(e, Index) or e.name in self.columns for e in expr.atoms(Element))

    def _is_long(self, expr: Expr) -> bool:
        columns = [self.columns[e.name] for e in expr.atoms(Element) if not isinstance(e, Index)]
        return any(column.is_long for column in columns) or (not columns and self.n > EXACT_LENGTH)

    def row(self, expr: sp.Basic, k: int) -> dict[Expr, Expr]:
        return {
            e: S(self.places[k] + 1) if isinstance(e, Index) else self.columns[e.name][k]
            for e in expr.atoms(Element)
        }

    def _counted(self, expr: Expr) -> list[tuple[Expr, int]]:
        """The distinct values of an elementwise expression, each with its count."""
        elements = list(expr.atoms(Element))
        lists = [
            [S(k + 1) for k in self.places] if isinstance(e, Index) else self.columns[e.name]
            for e in elements
        ]
        counts = Counter(zip(*lists, strict=True)) if elements else {(): self.n}
        if len(counts) > MAX_IRREDUCIBLE and expr.free_symbols - set(elements):
            raise TooComplex(
                f"these data have no sufficient statistic, and more than {MAX_IRREDUCIBLE:,} "
                "distinct values. Round them, or use fewer."
            )
        return [(put(expr, dict(zip(elements, row, strict=True))), k) for row, k in counts.items()]

    @cached_property
    def _scaled(self) -> dict[str, tuple[list[int], int]]:
        """Each rational column as whole numbers over one denominator."""
        found = {}
        for name, column in self.columns.items():
            if not column.is_long and all(
                getattr(item, "is_Rational", False) for item in column.items
            ):
                scale = math.lcm(*(item.q for item in column.items))
                found[name] = [item.p * (scale // item.q) for item in column.items], scale
        return found

    def _polynomial(self, expr: Expr) -> tuple[list[int], int] | None:
        """A polynomial's values in Python's integers, which are a hundred times quicker."""
        if expr.is_Rational:
            return [expr.p] * self.n, expr.q
        if isinstance(expr, Element):
            return (
                ([k + 1 for k in self.places], 1)
                if isinstance(expr, Index)
                else self._scaled.get(expr.name)
            )
        whole_power = expr.is_Pow and expr.exp.is_Integer and 0 < expr.exp <= 8
        args = (
            [expr.base] * expr.exp
            if whole_power
            else expr.args
            if expr.is_Add or expr.is_Mul
            else []
        )
        parts = [part for arg in args if (part := self._polynomial(arg))]
        if not parts or len(parts) < len(args):
            return None
        if not expr.is_Add:
            return list(map(math.prod, zip(*(v for v, _ in parts), strict=True))), math.prod(
                q for _, q in parts
            )
        scale = math.lcm(*(q for _, q in parts))
        return (
            list(
                map(
                    sum,
                    zip(*([v * (scale // q) for v in values] for values, q in parts), strict=True),
                )
            ),
            scale,
        )

    def _long_rows(self, expr: Expr) -> "LongRows":
        import numpy as np

        from bayes_sym.algebra.long_columns import LongColumn, LongRows

        elements = sorted(expr.atoms(Element), key=str)
        for e in elements:
            if e not in self._long:
                is_index = isinstance(e, Index)
                self._long[e] = LongColumn(
                    np.asarray(self.places) + 1 if is_index else self.columns[e.name].array()
                )
        return LongRows({e: self._long[e] for e in elements})

    def long_statistic(self, kind: type, body: Expr) -> Expr:
        if kind is atoms.Product:
            lazy = isinstance(body, sp.factorial | sp.binomial)
            return (
                LazyProduct(self, body)
                if lazy
                else sp.exp(self.long_statistic(atoms.Total, sp.log(body)))
            )
        rows = self._long_rows(body)
        if kind is atoms.Total:
            value = rows.total(body)
        else:
            place = rows.place_of_extreme(body, kind is atoms.Largest)
            value = None if place is None else put(body, self.row(body, place))
        if value is None:
            k = self.first_failure(Constraint(body, "finite"))
            raise ModelError(
                f"{body} is missing or infinite at place {(k or 0) + 1}. Remove that observation."
            )
        return value

    def _statistic(self, kind: type[Statistic], body: Expr) -> Expr:
        for e in body.atoms(Element):
            if e.name in self.columns and len(self.columns[e.name].shape) > 1:
                raise ModelError(
                    f"{kind.word}(...) runs over a plate, but {e.name} is a matrix. Write out its"
                    " entries."
                )
        if kind is atoms.Mean:
            return self.value(atoms.Total(body, S(self.n))) / self.n
        if (
            self._is_long(body)
            and body.free_symbols
            and body.free_symbols <= body.atoms(Element)
            and not body.has(atoms.Label)
        ):
            return self.long_statistic(kind, body)
        if kind is not atoms.Product and (found := self._polynomial(body)):
            gather: Any = sum if kind is atoms.Total else max if kind is atoms.Largest else min
            return sp.Rational(
                gather(found[0]),
                found[1],
            )
        return _gathered(kind, self._counted(body))

    def value(self, expr: Expr) -> Expr:
        """`expr` with the value of each statistic that these columns decide."""
        if not expr.args:
            return expr
        if expr not in self._known:
            new = (
                put(expr, {s: self.value(s) for s in outermost(expr)})
                if not isinstance(expr, Statistic)
                else rebuilt(expr, [self.value(expr.body), expr.length])
            )
            decided = isinstance(new, Statistic) and new.length == self.n and self.covers(new.body)
            self._known[expr] = self._statistic(type(new), new.body) if decided else new
        return self._known[expr]

    def evaluated(self, powers: Powers) -> Powers:
        """Factors with the data put in. A product that holds a symbol gives one factor a value."""
        found = []
        for base, exponent in powers:
            exponent = self.value(exponent)
            if (
                isinstance(base, atoms.Product)
                and self.covers(base)
                and base.body.free_symbols - base.atoms(Element)
            ):
                found += [
                    p for v, k in self._counted(base.body) for p in powers_of(v, k * exponent)
                ]
            else:
                found.append((self.value(base), exponent))
        return tuple(found)

    def truths(self, constraint: Constraint) -> Any:
        """Whether a constraint on the columns holds, row by row."""
        gap, op = constraint
        if not self._is_long(gap):
            found = self._polynomial(gap)
            values = (
                map(S, found[0]) if found else (put(gap, self.row(gap, k)) for k in range(self.n))
            )
            known: dict[Expr, bool] = {}
            return [
                (
                    known[v]
                    if v in known
                    else known.setdefault(v, Constraint(v, op).truth() is not False)
                )
                for v in values
            ]
        import numpy as np

        test = np.isfinite if op == "finite" else lambda chunk: getattr(np, _TESTS[op])(chunk, 0)
        return np.concatenate([test(chunk) for chunk in self._long_rows(gap).values(gap)])

    def first_failure(self, constraint: Constraint) -> int | None:
        truths = self.truths(constraint)
        if isinstance(truths, list):
            return None if all(truths) else truths.index(False)
        return None if truths.all() else int(truths.argmin())

    def subset(self, rows: Sequence[int]) -> "Table":
        columns = {
            name: Column(
                name, column.items[rows] if column.is_long else tuple(column.items[k] for k in rows)
            )
            for name, column in self.columns.items()
        }
        return Table(columns, [self.places[k] for k in rows])


def outermost(expr: sp.Basic) -> Iterator[Expr]:
    if isinstance(expr, Statistic):
        yield expr
    else:
        for arg in expr.args:
            yield from outermost(arg)
