"""A compiled distribution at rows of values, with the summaries of `Distribution` in float64."""

import threading
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from bayes_sym.algebra.data import exact
from bayes_sym.arrays.formula import LOOSE, Conditions, Formula, require
from bayes_sym.arrays.function import Arguments, decoded, foreign_labels
from bayes_sym.arrays.functions import Array, everywhere
from bayes_sym.arrays.rows import Index, Rows, as_float, as_numbers
from bayes_sym.distribution.plan import Plan
from bayes_sym.distribution.scalar import Distribution, probability
from bayes_sym.errors import BayesSymError, ModelError
from bayes_sym.numeric.inversion import quantiles
from bayes_sym.numeric.nodes import bind
from bayes_sym.numeric.precision import exclusive
from bayes_sym.numeric.profile import profile

_FEW_DRAWS = 3  # up to so many, an exact quantile for each costs less than a table
_DRAW_BITS = 40


class Setting(NamedTuple):
    """What calls with the same keys share. `names` gives each key's name in the rows."""

    distribution: Distribution
    names: Mapping[Any, str]
    plan: Plan
    arguments: Arguments
    conditions: Conditions


def _complement(p: Array) -> Array:
    """1 - p, for p read by its shortest decimal: 1 - 0.999999999999 is 1e-12, not 0.99998e-12."""
    if everywhere(p < 0.999):
        return 1 - p
    found, close = np.array(1 - p), np.asarray(p >= 0.999)
    values, places = np.unique(np.asarray(p)[close], return_inverse=True)
    found[close] = np.array([float(1 - Decimal(str(value))) for value in values])[places]
    return found[()]


def _shares(value: Any, what: str, closed: bool = False) -> Array:
    p = value if type(value) is float else np.asarray(as_numbers(value, what, {}), float)[()]
    holds = (p >= 0) & (p <= 1) if closed else (p > 0) & (p < 1)
    if not everywhere(holds):
        probability(np.ravel(value)[np.argmin(holds)], what, closed)
    return p


class _Results:
    """A summary's arrays, filled route by route. `open` lists the rows that still hold nan."""

    def __init__(self, size: int, summary: str) -> None:
        self.is_region, self.size = summary == "hpd", size
        count = 2 if summary == "interval" else 1
        self.arrays: list[Array] = (
            [np.full((size, 1, 2), np.nan)]
            if self.is_region
            else [np.empty(size) for _ in range(count)]
        )
        self.open: list[Array] = []
        self.is_fresh, self._lock = True, threading.Lock()

    def store(self, index: Index, found: Sequence[Array]) -> None:
        if self.is_region:
            pieces = (
                found[0]
                if len(found) == 1
                else np.stack(np.broadcast_arrays(*found), -1).reshape(-1, 1, 2)
            )
            with self._lock:
                if (more := pieces.shape[1] - self.arrays[0].shape[1]) > 0:
                    self.arrays[0] = np.pad(
                        self.arrays[0], ((0, 0), (0, more), (0, 0)), constant_values=np.nan
                    )
                self.arrays[0][index, : pieces.shape[1]] = pieces
                parts = [self.arrays[0][index, 0, k] for k in (0, 1)]
        else:
            parts = []
            for array, value in zip(self.arrays, found, strict=True):
                if not self.is_fresh:  # one end of an interval may be known already
                    value = np.where(np.isnan(array[index]), value, array[index])
                array[index] = value
                parts.append(array[index])
        if any(np.isnan(part.min()) for part in parts):
            numbers = np.arange(*index.indices(self.size)) if isinstance(index, slice) else index
            self.open.append(numbers[np.isnan(parts).any(0)])

    def take_open(self) -> Array:
        found = np.sort(np.concatenate([np.empty(0, int), *self.open]))
        self.open, self.is_fresh = [], False
        return found


class Batch:
    """One distribution for each row. Results have the rows' shape, broadcast with any argument.

    >>> import bayes_sym as bs
    >>> wait = bs.Model("t ~ Exponential(r)").prior("t").compile()(r=[1, 2])
    >>> wait.median().round(4)
    array([0.6931, 0.3466])
    >>> wait.hpd(0.5).shape
    (2, 1, 2)
    """

    def __init__(self, setting: Setting, rows: Rows) -> None:
        self._setting, self._rows, self.shape = setting, rows, rows.shape
        self._tables: dict[Any, Any] = {}
        self._exact: dict[bytes, Distribution] = {}
        self._special: Array = None  # rows that only the exact engine can judge
        doubtful = setting.conditions.doubtful(rows)
        if len(doubtful) or rows.labels:
            self._judge(np.asarray(doubtful, int))

    def _judge(self, doubtful: Array) -> None:
        rows, special = self._rows, np.zeros(self._rows.size, bool)
        special[foreign_labels(rows, self._setting.plan.labels)] = True
        for group in rows.distinct(np.union1d(doubtful, np.flatnonzero(special))):
            if special[group[0]] or self._setting.conditions.broken(rows.exactly(group[0])):
                self._ask_exactly(rows, group[0], None)
                special[group] = True
        self._special = special.reshape(rows.shape) if special.any() else None

    @exclusive
    def _ask_exactly(self, rows: Rows, place: int, summary: str | None) -> list[Array]:
        """One row, derived again with its numbers."""
        row, names = rows.exactly(place), self._setting.names
        key = b"".join(np.asarray(row[name]).tobytes() for name in names.values())
        try:
            if key not in self._exact:
                values = {key: row[name] for key, name in names.items()}
                self._exact = {key: self._setting.distribution.subs(values)}
            if summary is None:
                return []
            args = [row[name] for name in ("@x", "@below", "@level") if name in row]
            if row.get("@above", 1) < 1e-3:
                args = [1 - exact(row["@above"], "p")]
            found = getattr(self._exact[key], summary)(*args)
        except BayesSymError as error:
            raise type(error)(f"{rows.where(place)}{error}") from None
        parts = sp.flatten([found]) if isinstance(found, tuple | list) else [found]
        require({s.name for part in parts for s in part.free_symbols}, Rows({}))
        numbers = [as_float(part) for part in parts]
        return [np.reshape(numbers, (1, -1, 2))] if summary == "hpd" else numbers

    def _answer(
        self, summary: str, points: Mapping[str, Array] | None = None, drawing: bool = False
    ) -> list[Array]:
        plan = self._setting.plan
        rows = self._rows.plus(points) if points else self._rows
        x = rows.varying.get("@x", rows.shared.get("@x"))
        if x is not None and x.size and np.isnan(x.min()):
            place = rows.where(int(np.argmax(np.isnan(x))))
            raise ModelError(f"{place}x is missing. Remove that point or give it a value.")
        is_plain = not rows.shape and self._special is None and not rows.labels
        if is_plain and (found := plan.at_once(summary, rows.shared)) is not None:
            return found
        if summary not in ("pdf", "logpdf"):
            self._require_proper(summary)
        results, index, special = _Results(rows.size, summary), None, np.empty(0, int)
        if self._special is not None or rows.labels:
            own = np.broadcast_to(False if self._special is None else self._special, rows.shape)
            special = np.union1d(np.flatnonzero(own), foreign_labels(rows, plan.labels))
            index = np.setdiff1d(np.arange(rows.size), special)
        given = {*rows.shared, *rows.varying}
        for route in plan.routes(summary) if rows.size > len(special) else ():
            if route.names <= given:
                route.run(rows, index, results.store, self._tables)
                if not len(index := results.take_open()):
                    break
        results.is_fresh = True
        left = np.arange(rows.size) if index is None else np.union1d(index, special)
        if drawing and len(left) > _FEW_DRAWS and (found := self._drawn(rows, left)) is not None:
            results.store(left, found)
            left = left[:0]
        for group in rows.distinct(left) if len(left) else ():
            results.store(group, self._ask_exactly(rows, group[0], summary))
        return [array.reshape(rows.shape + array.shape[1:])[()] for array in results.arrays]

    @exclusive
    def _drawn(self, rows: Rows, places: Array) -> list[Array] | None:
        """Draws that no route in floats could vouch for, from one exact density for them all."""
        if self.shape:
            return None
        row = rows.exactly(places[0])
        m = self._setting.distribution.subs(
            {k: row[n] for k, n in self._setting.names.items()}
        ).marginal
        if m.atoms or not m.has_density:
            return None
        shape = profile(*bind(m.whole_density(), m.x), *m.ends, _DRAW_BITS)
        return [quantiles(shape, rows.take(places)["@below"])]

    @exclusive
    def _require_proper(self, summary: str) -> None:
        """Raise the exact interface's error for an improper prior, or for the mean of labels."""
        distribution = self._setting.distribution
        if summary != "mode" and (
            self._setting.plan.labels or not distribution.source.solution.proper
        ):
            distribution._proper(summary, numeric=summary != "hpd")

    def _with_labels(self, found: Array) -> Array:
        plan = self._setting.plan
        is_label = plan.labels and plan.m.has_labels
        return decoded(found, plan.labels) if is_label else found

    def pdf(self, x: Any) -> Array:
        """The density at x, or the mass if x is an atom."""
        return self._answer("pdf", {"@x": x})[0]

    pmf = pdf

    def logpdf(self, x: Any) -> Array:
        return self._answer("logpdf", {"@x": x})[0]

    def cdf(self, x: Any) -> Array:
        """P(X <= x)."""
        return self._answer("cdf", {"@x": x})[0]

    def sf(self, x: Any) -> Array:
        """P(X > x), computed in its own tail."""
        return self._answer("sf", {"@x": x})[0]

    def mean(self) -> Array:
        return self._answer("mean")[0]

    def variance(self) -> Array:
        return self._answer("variance")[0]

    def std(self) -> Array:
        """A row whose variance is beyond float64's range is answered exactly."""
        found, rows = np.sqrt(np.ravel(self.variance())), self._rows
        is_tiny, is_endless = found < 1e-150, found == np.inf
        if is_tiny.any() or is_endless.any():  # the width tells those from a true 0 or infinity
            low, high = map(np.ravel, self.interval(1 - 1e-9))
            far = np.flatnonzero(is_tiny & (high > low) | is_endless & (high > low + 1e40))
            for group in rows.distinct(far) if len(far) else ():
                found[group] = self._ask_exactly(rows, group[0], "std")[0]
        return found.reshape(rows.shape)[()]

    def covariance(self) -> Array:
        return np.asarray(self.variance())[..., None, None]

    def mode(self) -> Array:
        """The maximum a posteriori estimate. A row with a tie raises AmbiguousMode."""
        return self._with_labels(self._answer("mode")[0])

    def quantile(self, p: Any) -> Array:
        """The smallest x with F(x) >= p."""
        share = _shares(p, "a quantile's probability", closed=True)
        return self._answer("quantile", {"@below": share, "@above": _complement(share)})[0]

    def upper_quantile(self, p: Any) -> Array:
        """The quantile at 1 - p, for tails too small to subtract from 1."""
        share = _shares(p, "a quantile's probability", closed=True)
        return self._answer("quantile", {"@below": _complement(share), "@above": share})[0]

    def median(self) -> Array:
        return self.quantile(0.5)

    def _at_level(self, summary: str, level: Any) -> list[Array]:
        share = _shares(level, "the level")
        return self._answer(summary, {"@level": share, "@tail": _complement(share) / 2})

    def interval(self, level: Any = 0.95) -> tuple[Array, Array]:
        """The lower and the upper ends of the credible intervals with equal tails."""
        low, high = self._at_level("interval", level)
        return low, high

    def hpd(self, level: Any = 0.95) -> Array:
        """The highest-density regions, of shape (..., pieces, 2), padded with nan."""
        return self._with_labels(self._at_level("hpd", level)[0])

    @property
    def family(self) -> str | None:
        return self._setting.distribution.family

    @property
    @exclusive
    def params(self) -> dict[Any, Array]:
        """The family's parameters by name; for a Categorical, each value's probability."""
        m, rows = self._setting.plan.m, self._rows
        if not m.law:
            return {value: self.pdf(value) for value in m.atoms} if self.family else {}
        found = Formula(m.law.args, m.facts).over(rows, LOOSE)
        return {
            name: own.reshape(rows.shape)[()] for name, own in zip(m.law.params, found, strict=True)
        }

    def sample(self, size: Any = (), rng: Any = None) -> Array:
        """Draws of shape `size` + the rows' shape, by inverting the distribution function."""
        m, generator = self._setting.plan.m, np.random.default_rng(rng)
        shape = (*np.broadcast_shapes(() if size is None else size), *self.shape)
        shares = (generator.integers(2**52, size=shape) + 0.5) / 2**52
        if not (self._setting.plan.labels and m.has_labels):
            return self._answer("quantile", {"@below": shares, "@above": 1 - shares}, True)[0]
        reached = np.cumsum([self.pdf(value) for value in m.atoms], 0)
        places = sum((shares > edge for edge in reached[:-1]), np.zeros(shape, int))
        return self._with_labels(np.array([as_float(value) for value in m.atoms])[places])
