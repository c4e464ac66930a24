"""Exact expressions over arrays: in floats where the error bound allows, and exactly elsewhere."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra import atoms
from bayes_sym.algebra.constraints import Constraint
from bayes_sym.algebra.data import EXACT_LENGTH, exact
from bayes_sym.algebra.facts import Facts
from bayes_sym.arrays.functions import Array, everywhere, kept
from bayes_sym.arrays.lines import Lines, Program, Unsupported
from bayes_sym.arrays.rows import Rows, Values, as_float, each
from bayes_sym.arrays.writer import Writer
from bayes_sym.errors import ModelError
from bayes_sym.numeric.evaluate import evaluate
from bayes_sym.numeric.held import Special
from bayes_sym.numeric.precision import exclusive, mp
from bayes_sym.numeric.substitution import extreme, put

# Limits on a bound for the relative error, in roundings. Errors are mostly a tenth of the bound.
STRICT = 2.0**14  # 2e-12
LOOSE = 2.0**21  # 2e-10
CHUNK = 24_000
_LOG_OF_LARGEST = 700  # past this an exponential overflows, or loses digits on its way to 0
_ORDINARY = 1e30  # products of a few numbers within this range neither overflow nor underflow


def names_of(expressions: Iterable[sp.Basic]) -> set[str]:
    symbols = {s for expr in expressions for s in expr.free_symbols}
    return {s.name for s in symbols if not isinstance(s, atoms.Index)}


def require(names: Iterable[str], rows: Rows) -> None:
    if missing := [name for name in names if name not in rows.shared and name not in rows.varying]:
        raise ModelError(f"this needs a value for {', '.join(sorted(missing))}. Give it by name.")


def _statistic(node: atoms.Statistic, row: Mapping[str, Any], facts: Facts) -> Expr:
    length = at_row(node.length, row, facts)
    if (
        length > EXACT_LENGTH
        and names_of([node]) <= row.keys()
        and not isinstance(node, atoms.Product)
    ):
        return exact(Formula([node], facts).floats(dict(row), np.inf)[0], str(node))
    body = at_row(node.body, row, facts)
    items = [
        put(
            body,
            {
                e: S(k + 1) if isinstance(e, atoms.Index) else exact(row[e.name][k], e.name)
                for e in body.atoms(atoms.Element)
            },
        )
        for k in range(length)
    ]
    if isinstance(node, atoms.Largest | atoms.Smallest):
        return extreme(sp.Max if isinstance(node, atoms.Largest) else sp.Min, *items)
    if isinstance(node, atoms.Product):
        return sp.Mul(*items)
    return sp.Add(*items) / (length if isinstance(node, atoms.Mean) else 1)


@exclusive
def at_row(expr: sp.Basic, row: Mapping[str, Any], facts: Facts) -> sp.Basic:
    """An expression with one row's values and data put in exactly."""
    scalars = [s for s in expr.free_symbols if not isinstance(s, atoms.Element)]
    values = {s: exact(row[s.name], s.name) for s in scalars if s.name in row}
    for node in expr.atoms(atoms.Statistic):
        if names_of([*node.atoms(atoms.Element), node.length]) <= row.keys():
            values[node] = _statistic(node, row, facts)
    return put(expr, values)


class _Watch:
    """Notes whether NumPy met an overflow or an underflow."""

    tripped = False

    def __call__(self, kind: str, flag: int) -> None:
        self.tripped = True


class Formula:
    """Some expressions, compiled together. With `log`, it gives their logs."""

    @exclusive
    def __init__(
        self,
        expressions: Sequence[Expr],
        facts: Facts,
        name: str = "formula",
        log: bool = False,
        hopeful: bool = False,
    ) -> None:
        self.facts, self.is_log, self.names = facts, log, names_of(expressions)
        self.expressions = [sp.log(e, evaluate=False) if log else e for e in expressions]
        lines, results = Lines(hopeful=hopeful), []
        writer = Writer(lines, facts)
        for expr in self.expressions:
            try:
                value = writer.value(expr)
                results.append(f"({value.code}, {value.slack}), ")
            except Unsupported:
                results.append("(nan, None), ")
        self.program: Program = lines.program(name, f"[{''.join(results)[:-2]}]")

    def floats(self, values: Values, limit: float = STRICT) -> list[Array]:
        """Each result, with nan where its error may be above the limit."""
        watch, found = _Watch(), []
        with np.errstate(all="ignore", over="call", under="call", call=watch):
            for value, slack in self.program(values):
                if slack is not None:
                    value = self._vouched(value, slack, limit)
                found.append(value)
        if watch.tripped:
            ordinary = self._is_ordinary(values)
            return [kept(ordinary, value) for value in found]
        return found

    def _vouched(self, value: Array, slack: Array, limit: float) -> Array:
        if self.is_log and everywhere(slack <= limit):
            return value
        size = np.maximum(abs(value), 1.0) if self.is_log else abs(value)
        holds = slack - limit * size <= 0  # not so if both are infinite
        return kept(holds | (value == -np.inf) if self.is_log else holds, value)

    def _is_ordinary(self, values: Values) -> Array:
        found, plates = True, {e.name for x in self.expressions for e in x.atoms(atoms.Element)}
        for name in self.program.inputs:
            size = np.abs(values[name])
            own = (size < _ORDINARY) & ((size > 1 / _ORDINARY) | (size == 0))
            found = found & (own.all(-1) if name in plates else own)
        for exponent in self._exponents.floats(values, np.inf) if self._exponents else ():
            found = found & ~(np.abs(exponent) > _LOG_OF_LARGEST)
        return found

    @cached_property
    def _exponents(self) -> "Formula | None":
        """The logs of the powers inside our functions. GammaCDF(exp(-800), 0.001) is far from 0."""
        nodes = (node for e in self.expressions for node in e.atoms(Special))
        powers = (p for node in nodes for p in node.atoms(sp.exp, sp.Pow) if not atoms.varies(p))
        logs = {p.exp * sp.log(p.base) for p in powers if not p.exp.is_Number}
        return Formula(sorted(logs, key=str), self.facts, "exponents") if logs else None

    @exclusive
    def exactly(self, place: int, row: Mapping[str, Any]) -> float:
        expr = self.expressions[place]
        if not self.is_log:
            return as_float(at_row(expr, row, self.facts))
        value = evaluate(at_row(expr.args[0], row, self.facts), 120)
        with mp.workprec(120):
            return float(mp.log(value)) if value >= 0 else np.nan

    def over(self, rows: Rows, limit: float = STRICT) -> list[Array]:
        """Each result for every row, flat. It is nan only where the expression has no value."""
        require(self.names, rows)
        results = [np.empty(rows.size) for _ in self.expressions]

        def work(index: slice) -> None:
            for result, value in zip(results, self.floats(rows.take(index), limit), strict=True):
                result[index] = value

        each(work, rows.chunks(CHUNK))
        for place, result in enumerate(results):
            for group in rows.distinct(np.flatnonzero(np.isnan(result))):
                result[group] = self.exactly(place, rows.exactly(group[0]))
        return results


class Conditions:
    """The facts that a row must satisfy, as far as they concern the given names."""

    @exclusive
    def __init__(self, facts: Facts, names: Iterable[str], plates: Iterable[str]) -> None:
        given, along, lines = set(names), set(plates), Lines()
        self.facts = Facts((), facts.integers)
        own = tuple(c for c in facts.constraints if names_of([c.gap]) <= given)
        self.constraints = self.facts.essential(own) if len(own) < 12 else own
        self.integers = [s for s in facts.integers if s.name in given]
        writer, whole = Writer(lines, self.facts), {s.name for s in self.integers}
        tests = []
        for name in sorted(given):
            code = lines.input(name)
            test = f"is_whole({code})" if name in whole else f"isfinite({code})"
            tests.append(f"every({test})" if name in along else test)
        for gap, op in self.constraints:
            try:
                if atoms.varies(gap):
                    tests.append(f"{writer.within(sp.Dummy()).sign_test(gap, op)[0]}.all(-1)")
                else:
                    tests.append(writer.sign_test(gap, op)[0])
            except Unsupported:
                tests.append("False")
        self.program = lines.program("conditions", f"[{', '.join(tests)}]")
        # Sums of counts need no cast to floats, where their products could overflow.
        terms = [
            part.as_coeff_Mul()[1] for gap, _ in self.constraints for part in sp.Add.make_args(gap)
        ]
        self._keep = np.int64 if all(term.is_Atom for term in terms) else None

    def doubtful(self, rows: Rows) -> Array:
        """The rows that break a condition, or come too close for floats to tell."""

        if not rows.shape:
            with np.errstate(all="ignore"):
                return () if all(self.program(rows.shared)) else np.zeros(1, int)

        def work(index: slice) -> Array:
            failed = [
                test for test in self.program(rows.take(index, self._keep)) if not everywhere(test)
            ]
            if not failed:
                return None
            numbers = rows.numbered(index)
            return numbers[~np.all(np.broadcast_arrays(numbers >= 0, *failed), axis=0)]

        found = [part for part in each(work, rows.chunks(CHUNK)) if part is not None]
        return np.concatenate(found) if found else ()

    @exclusive
    def broken(self, row: Mapping[str, Any]) -> str | None:
        """Words for the first condition that one row breaks, decided exactly."""
        for name, value in row.items():
            for item in np.ravel(value):
                if not isinstance(item, str) and not np.isfinite(item):
                    return f"{name} must be a finite number, but is {item}"
                if any(s.name == name for s in self.integers) and not exact(item, name).is_Integer:
                    return f"{name} must be a whole number, but is {item}"
        for constraint in self.constraints:
            gap = at_row(constraint.gap, row, self.facts)
            elements = [e for e in gap.atoms(atoms.Element) if e.name in row]
            for items in set(zip(*(row[e.name] for e in elements), strict=True)) or [()]:
                values = {e: exact(item, e.name) for e, item in zip(elements, items, strict=True)}
                if Constraint(put(gap, values), constraint.op).truth() is False:
                    return f"{constraint.relation()} must hold"
        return None
