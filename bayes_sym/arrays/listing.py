"""A discrete distribution in many rows as a list of its values and their masses."""

import numpy as np

from bayes_sym.arrays.functions import Array, kept
from bayes_sym.arrays.regions import as_pieces

TIE = 1e-10  # masses this close are left to exact arithmetic


class Listing:
    """`values` and `logs` have a line for each value. Every method gives nan where in doubt.

    A tail below `floor` may be missing from the list. `unlisted` is the log of the mass of a long
    tail, which lies past `limit`. There is no mass at all outside `ends`.
    """

    def __init__(
        self,
        values: Array,
        logs: Array,
        floor: float,
        unlisted: Array = -np.inf,
        limit: Array = np.inf,
        ends: Array = (-np.inf, np.inf),
    ) -> None:
        self.low, self.high = (end + np.zeros(logs.shape[1]) for end in ends)
        self.size, self.floor = logs.shape[1], floor
        values = np.broadcast_to(values, logs.shape)
        if not (values[1:] > values[:-1]).all():
            order = np.argsort(values, 0, kind="stable")
            values, logs = (np.take_along_axis(a, order, 0) for a in (values, logs))
            for k in np.flatnonzero((values[1:] == values[:-1]).any(1)):
                same = values[k + 1] == values[k]
                logs[k + 1] = np.where(same, np.logaddexp(logs[k], logs[k + 1]), logs[k + 1])
                logs[k] = np.where(same, -np.inf, logs[k])
        top = logs.max(0) + 0 * np.where(logs > -np.inf, values, 0.0).sum(0)
        logs, rest = logs - top, np.exp(unlisted - top)
        whole = np.exp(logs).sum(0) + rest
        self.values, self.logs = values, logs - np.log(whole)
        self.rest, self.limit = rest / whole, limit + np.zeros(self.size)
        self.masses = np.exp(self.logs)
        self.sound = ~np.isnan(self.masses).any(0)

    def _count(self, table: Array, x: Array, rows: Array) -> Array:
        """How many of the lines of a rising table are at most x."""
        if self.size == 1:
            return np.searchsorted(table[:, 0], x, "right")
        return (table[:, rows] <= x).sum(0)

    def _tails(self) -> tuple[Array, Array]:
        """The mass before each line, and from it on."""
        none = np.zeros((1, self.size))
        below, above = np.cumsum(self.masses, 0), np.cumsum(self.masses[::-1], 0)[::-1]
        return np.concatenate([none, below]), np.concatenate([above, none]) + self.rest

    def _vouched(self, value: Array, size: Array, rows: Array) -> Array:
        return kept(self.sound[rows] & ((size >= self.floor) | (self.floor < 1e-300)), value)

    def logpdf(self, x: Array, rows: Array) -> Array:
        place = self._count(self.values, x, rows) - 1
        listed = self.values[place, rows] == x
        found = np.where(listed, self.logs[place, rows], -np.inf)
        # Only lists of integers are cut short.
        is_nil = (x < self.low[rows]) | (x > self.high[rows]) | (x - np.floor(x) > 0)
        return kept(
            self.sound[rows] & ~np.isnan(x) & (is_nil | (found >= np.log(self.floor))), found
        )

    def pdf(self, x: Array, rows: Array) -> Array:
        found = np.exp(self.logpdf(x, rows))
        underflows = self.sound[rows] & (0 < self.floor < 1e-300) & (x <= self.limit[rows])
        return np.where(np.isnan(found) & underflows, 0.0, found)

    def _tail(self, x: Array, rows: Array, upper: bool) -> Array:
        found = np.minimum(self._tails()[upper][self._count(self.values, x, rows), rows], 1.0)
        outside = x >= self.high[rows] if upper else x < self.low[rows]
        return self._vouched(kept(x <= self.limit[rows], found), found + outside, rows)

    def cdf(self, x: Array, rows: Array) -> Array:
        return self._tail(x, rows, False)

    def sf(self, x: Array, rows: Array) -> Array:
        return self._tail(x, rows, True)

    def _moments(self) -> tuple[Array, Array]:
        centre = self.values[np.argmax(self.masses, 0), np.arange(self.size)]
        steps = np.where(self.masses > 0, self.values - centre, 0.0)
        shift = (self.masses * steps).sum(0)
        return centre + shift, (self.masses * (steps - shift) ** 2).sum(0)

    def mean(self) -> Array:
        return self._moments()[0]

    def variance(self) -> Array:
        variance = self._moments()[1]
        return self._vouched(variance, variance, np.arange(self.size))

    def mode(self) -> Array:
        rivals = (self.logs > self.logs.max(0) - TIE).sum(0) + (self.rest > self.masses.max(0))
        return kept(rivals == 1, self.values[np.argmax(self.logs, 0), np.arange(self.size)])

    def quantile(self, below: Array, above: Array, rows: Array) -> Array:
        lower, upper = self._tails()
        places = [
            np.where(
                below <= above,
                self._count(lower[1:], below * (1 + margin), rows),
                self._count(-upper[1:], -above * (1 - margin), rows),
            )
            for margin in (-TIE, TIE)
        ]
        found = self.values[np.minimum(places[0], len(self.values) - 1), rows]
        goal = np.minimum(below, above)
        is_clear = (places[0] == places[1]) & (goal > 0) & (found < self.limit[rows])
        return self._vouched(kept(is_clear, found), goal, rows)

    def region(self, level: Array, outside: Array) -> Array:
        """The fewest likeliest values that reach the level, as runs of neighbours."""
        rising, everyone = np.sort(self.masses, 0), np.arange(self.size)
        left_out = np.cumsum(rising, 0) + self.rest
        counts = [(left_out <= outside * (1 + margin)).sum(0) for margin in (-TIE, TIE)]
        bar = rising[np.minimum(counts[0], len(rising) - 1), everyone]
        close = ((self.masses < bar) & (self.masses > bar * (1 - TIE))).any(0)
        gaps = (self.masses == 0) & (np.cumsum(self.masses, 0) > 0) & (self._tails()[1][1:] > 0)
        gaps &= self.values <= self.limit
        sound = (counts[0] == counts[1]) & ~close & ~gaps.any(0) & (outside >= self.floor)
        sound &= self.sound & ~((self.masses >= bar) & (self.values >= self.limit)).any(0)
        inside = np.pad((self.masses >= bar) & sound, ((1, 1), (0, 0)))
        firsts, lasts = inside[1:-1] & ~inside[:-2], inside[1:-1] & ~inside[2:]
        return as_pieces(
            np.concatenate([np.where(side, self.values, np.nan) for side in (firsts, lasts)])
        )
