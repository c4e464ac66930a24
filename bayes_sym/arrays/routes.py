"""Ways to compute a summary in floats. Each gives nan where it cannot, for the next to try."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np

from bayes_sym.arrays.formula import CHUNK, Formula
from bayes_sym.arrays.functions import Array, kept
from bayes_sym.arrays.lines import Program
from bayes_sym.arrays.listing import TIE, Listing
from bayes_sym.arrays.lump import Reach
from bayes_sym.arrays.measure import Measure
from bayes_sym.arrays.peaks import Terrain, pick
from bayes_sym.arrays.regions import Relief
from bayes_sym.arrays.rows import Index, Rows, Values, each
from bayes_sym.arrays.sliding import slid
from bayes_sym.arrays.tables import Tables

# Takes some rows and their results, each an array with those rows along its first axis.
Store: TypeAlias = Callable[[Index, Sequence[Array]], None]

_BLOCK = 2**17  # rows whose constants are held at once


class Route(Protocol):
    names: set[str]

    @property
    def programs(self) -> list[Program]: ...

    def run(
        self, rows: Rows, index: Array | None, store: Store, kept_tables: dict[Any, Any]
    ) -> None:
        """Work on the rows of `index`, or on all. Tables that all rows share may be kept."""


class ByFormula:
    """Closed forms, in floats."""

    def __init__(self, formula: Formula, limit: float) -> None:
        self.formula, self.limit, self.names = formula, limit, formula.names
        self.programs = [formula.program]
        # Threads pay only for special functions. Other steps are so short that they would
        # mostly wait for the interpreter's lock.
        self.threaded = any(
            word in formula.program.source
            for word in (
                "log_integral",
                "_cdf(",
                "_tail(",
                "gamma_lower",
                "gamma_upper",
                "quantile(",
            )
        )

    def run(
        self, rows: Rows, index: Array | None, store: Store, kept_tables: dict[Any, Any]
    ) -> None:
        def work(part: Index) -> None:
            store(part, self.formula.floats(rows.take(part), self.limit))

        each(work, rows.chunks(CHUNK, index), self.threaded)


class ByDigits(ByFormula):
    """The same closed forms at whatever precision a row needs."""

    def run(
        self, rows: Rows, index: Array | None, store: Store, kept_tables: dict[Any, Any]
    ) -> None:
        for group in rows.distinct(np.arange(rows.size) if index is None else index):
            row, count = rows.exactly(group[0]), len(self.formula.expressions)
            store(group, [self.formula.exactly(place, row) for place in range(count)])


def tails_asked(values: Values) -> list[tuple[Array, Array]]:
    """The shares below and above each quantile that is asked for."""
    if "@tail" in values:
        return [(values["@tail"], 1 - values["@tail"]), (1 - values["@tail"], values["@tail"])]
    return [(values["@below"], values["@above"])]


class BySearch:
    """Quantiles on the integers, by bisection on closed forms for the two tails."""

    def __init__(self, tails: Formula, start: Formula, limit: float) -> None:
        self.tails, self.start, self.limit = tails, start, limit
        self.names = (tails.names | start.names) - {"@x"}
        self.programs = [tails.program]

    def _search(self, values: Values, below: Array, above: Array, size: int) -> Array:
        def excess(k: Array) -> Array:
            lower, upper = self.tails.floats(values | {"@x": k}, self.limit)
            return np.where(below <= above, lower / below - 1, 1 - upper / above)

        start, step = (
            np.nan_to_num(v, posinf=0, neginf=0) for v in self.start.floats(values, np.inf)
        )
        start, step = np.rint(start + np.zeros(size)), np.ceil(step) + 1
        low, high = np.full(size, -np.inf), np.full(size, np.inf)
        sound, k = np.minimum(below, above) > np.zeros(size), start
        for _ in range(120):
            miss = excess(k)
            sound &= np.abs(miss) > TIE
            low, high = np.where(miss < 0, k, low), np.where(miss < 0, high, k)
            if not np.any(sound & (high - low > 1)):
                break
            k = np.where(
                np.isinf(high),
                low + step,
                np.where(np.isinf(low), high - step, np.ceil((low + high) / 2)),
            )
            step = 2 * step
        return kept(sound & (high - low == 1), high)

    def run(
        self, rows: Rows, index: Array | None, store: Store, kept_tables: dict[Any, Any]
    ) -> None:
        def work(part: Index) -> None:
            values, size = rows.take(part), len(rows.numbered(part))
            store(part, [self._search(values, *tails, size) for tails in tails_asked(values)])

        each(work, rows.chunks(CHUNK // 4, index), threaded=True)


class BySliding:
    """Highest-density intervals of one peak, from a closed form for those with equal tails."""

    def __init__(self, tables: Tables, interval: Formula) -> None:
        self.shape, self.interval = tables.shapes[0], interval
        self.names = tables.names | interval.names
        self.programs = [interval.program, *self.shape.programs]

    def run(
        self, rows: Rows, index: Array | None, store: Store, kept_tables: dict[Any, Any]
    ) -> None:
        def work(part: Index) -> None:
            values, size = rows.take(part), len(rows.numbered(part))
            terrain = Terrain.of(self.shape, values, size)
            ends = [end + np.zeros(size) for end in self.interval.floats(values)]
            store(part, list(slid(terrain, np.array(ends))))

        each(work, rows.chunks(CHUNK, index))


class ByTable:
    """From the tabulated density."""

    def __init__(self, tables: Tables, summary: str, reach: Reach, chunk: int) -> None:
        self.tables, self.summary, self.reach, self.chunk = tables, summary, reach, chunk
        self.names = tables.names
        self.programs = [tables.masses] * (len(tables.masses.inputs) > 0)
        self.programs += [program for shape in tables.shapes for program in shape.programs]

    def _ask(self, table: Measure | Listing, values: Values, rows: Array) -> list[Array]:
        found = self._summary(table, values, rows)
        if isinstance(table, Listing) or self.summary in ("mean", "variance"):
            return found
        if self.summary == "hpd":
            ends = found[0].reshape(len(rows), -1).T
            return [kept(table.is_quiet(ends, rows).all(0)[:, None, None], found[0])]
        return [kept(table.is_quiet(values.get("@x", own) + 0 * rows, rows), own) for own in found]

    def _summary(self, table: Measure | Listing, values: Values, rows: Array) -> list[Array]:
        summary, zeros = self.summary, np.zeros(len(rows))
        if summary in ("quantile", "interval"):
            return [table.quantile(p + zeros, q + zeros, rows) for p, q in tails_asked(values)]
        if "@x" in values:
            return [getattr(table, summary)(values["@x"] + zeros, rows)]
        owner: Any = table
        if isinstance(table, Measure) and summary == "mode" and len(table.atoms):
            owner = Listing(table.atoms, table.log_shares[len(table.lumps) :], 0)
        elif isinstance(table, Measure) and summary in ("mode", "hpd"):
            owner = Relief(table)
        if summary == "hpd":
            return [owner.region(values["@level"] + zeros, 2 * values["@tail"] + zeros)]
        return [getattr(owner, summary)()]

    def run(
        self, rows: Rows, index: Array | None, store: Store, kept_tables: dict[Any, Any]
    ) -> None:
        tables = self.tables
        if self.summary != "hpd" and tables.names.isdisjoint(rows.varying):
            if self.reach not in kept_tables:
                shared = Rows(rows.shared, rows.plates)
                results = [formula.over(shared) for formula in tables.formulas]
                with np.errstate(all="ignore"):
                    kept_tables[self.reach] = tables.build(shared.shared, results, 1, self.reach)

            def ask(part: Index) -> None:
                owners = np.zeros(len(rows.numbered(part)), int)
                store(part, self._ask(kept_tables[self.reach], rows.take(part), owners))

            each(ask, rows.chunks(CHUNK // 2, index))
            return
        for block in rows.chunks(_BLOCK, index):
            self._run_block(rows.subset(block), rows.numbered(block), store)

    def _run_block(self, rows: Rows, numbers: Array, store: Store) -> None:
        constants = [formula.over(rows) for formula in self.tables.formulas]

        def work(part: slice) -> None:
            values, size = rows.take(part), len(rows.numbered(part))
            results = [[pick(column, part) for column in own] for own in constants]
            table = self.tables.build(values, results, size, self.reach)
            own = numbers[part] if rows.shape else numbers
            store(own, self._ask(table, values, np.arange(size)))

        each(work, rows.chunks(self.chunk))
