"""A distribution in many rows as weighted lumps and atoms, and its summaries in floats."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from bayes_sym.arrays.charts import place_of
from bayes_sym.arrays.functions import EPS, Array, kept
from bayes_sym.arrays.lump import Lump
from bayes_sym.arrays.peaks import pick
from bayes_sym.arrays.solving import solve

_NOISE = 2.0**24  # roundings in the log density at one point, as a bound: 2e-9


class Measure:
    """Every method gives nan where it cannot vouch for a row.

    A method that takes points takes `rows` too, the row of each point. `log_shares` has a line
    for each lump and then for each atom.
    """

    def __init__(self, lumps: Sequence[Lump], atoms: Array, log_shares: Array) -> None:
        self.lumps, self.atoms, self.log_shares = lumps, atoms, log_shares
        self.size, self.floor = log_shares.shape[1], lumps[0].reach.floor
        self.shares = np.exp(log_shares)
        self.masses = self.shares[len(lumps) :]
        self.is_single = len(log_shares) == 1
        present = log_shares[: len(lumps)] > -np.inf
        self.lows = np.where(present, [lump.low + np.zeros(self.size) for lump in lumps], np.nan)
        self.highs = np.where(present, [lump.high + np.zeros(self.size) for lump in lumps], np.nan)

    def _weighted(self, k: int, value: Array, rows: Array | None) -> Array:
        """A lump's value times its share. Where the lump is absent its values are nonsense."""
        share = pick(self.shares[k], rows)
        return np.where(share == 0, 0.0, share * value)

    def _log_parts(self, x: Array, rows: Array | None) -> list[Array]:
        parts = []
        for k, lump in enumerate(self.lumps):
            share = pick(self.log_shares[k], rows)
            # Where two pieces meet, the point belongs to the right-hand one.
            ceded = (x == pick(lump.high, rows)) & pick((self.lows == lump.high).any(0), rows)
            parts.append(
                np.where(ceded | (share == -np.inf), -np.inf, share + lump.log_pdf(x, rows))
            )
        return parts

    def log_density(self, x: Array, rows: Array | None) -> Array:
        """The log density, leaving the atoms aside."""
        if self.is_single:
            return self.lumps[0].log_pdf(x, rows) + pick(self.log_shares[0], rows)
        parts = self._log_parts(x, rows)
        top = reduce(np.maximum, parts)
        return np.where(np.isinf(top), top, top + np.log(sum(np.exp(part - top) for part in parts)))

    def slopes(self, x: Array, rows: Array | None) -> tuple[Array, Array]:
        """The first two derivatives of `log_density`."""
        if len(self.lumps) == 1:
            first, second = self.lumps[0].terrain.slopes(x, rows)
            return first + 0 * x, second + 0 * x
        parts = self._log_parts(x, rows)
        top = reduce(np.maximum, parts)
        whole = first = second = 0.0
        for lump, part in zip(self.lumps, parts, strict=True):
            (slope, bend), share = lump.terrain.slopes(x, rows), np.exp(part - top)
            whole = whole + share
            first = first + np.where(share > 0, share * slope, 0.0)
            second = second + np.where(share > 0, share * (bend + slope**2), 0.0)
        return first / whole, second / whole - (first / whole) ** 2

    def is_quiet(self, x: Array, rows: Array | None) -> Array:
        """Is the density at x free of rounding noise? A polynomial may cancel far from its peak."""
        noisy = [(k, lump) for k, lump in enumerate(self.lumps) if lump.shape.noise.inputs]
        found, parts = np.ones(np.shape(x), bool), None
        for k, lump in noisy:
            anchor = pick(lump.chart.anchor, rows)
            noise = lump.terrain.change(anchor, place_of(x, anchor), rows, noise=True)
            inside = (pick(self.lows[k], rows) < x) & (x < pick(self.highs[k], rows))
            if np.any(loud := inside & ~(noise <= _NOISE)):
                parts = parts or self._log_parts(x, rows)
                is_slight = noise < 1e-12 / EPS * np.abs(parts[k])
                is_minor = parts[k] + noise * EPS < reduce(np.maximum, parts) - 40
                found &= ~loud | is_minor | (is_slight & (parts[k] < -750))
        return found

    def logpdf(self, x: Array, rows: Array) -> Array:
        found = self.log_density(x, rows)
        if len(self.atoms):
            hits = np.where(
                self.atoms[:, rows] == x, self.log_shares[len(self.lumps) :, rows], -np.inf
            )
            mass = np.logaddexp.reduce(hits, 0)
            found = np.where(mass == -np.inf, found, mass)
        # Away from the ends an infinite log is an overflow.
        ends = (x <= self.lows[:, rows]) | (x >= self.highs[:, rows]) | np.isnan(self.lows[:, rows])
        return kept(np.isfinite(found) | ends.all(0), found)

    def pdf(self, x: Array, rows: Array) -> Array:
        return np.exp(self.logpdf(x, rows))

    def tails(self, x: Array, rows: Array, atoms: bool = True) -> tuple[Array, Array]:
        """P(X <= x) and P(X > x). Below the floor they are accurate only to a share of it."""
        below = above = 0.0
        for k, lump in enumerate(self.lumps):
            own = [self._weighted(k, tail, rows) for tail in lump.tails(x, rows)]
            below, above = below + own[0], above + own[1]
        for value, mass in zip(self.atoms, self.masses, strict=True) if atoms else ():
            below, above = (
                below + mass[rows] * (value[rows] <= x),
                above + mass[rows] * (value[rows] > x),
            )
        return below, above

    def _tail(self, x: Array, rows: Array, upper: bool) -> Array:
        found = np.minimum(self.tails(x, rows)[upper], 1.0)
        ends = np.concatenate([self.lows, self.highs, self.atoms])[:, rows]
        outside = x >= np.fmax.reduce(ends) if upper else x <= np.fmin.reduce(ends)
        return kept((found >= self.floor) | outside | (self.floor < 1e-300), found)

    def cdf(self, x: Array, rows: Array) -> Array:
        return self._tail(x, rows, False)

    def sf(self, x: Array, rows: Array) -> Array:
        return self._tail(x, rows, True)

    def _moments(self) -> tuple[Array, Array]:
        parts = [lump.moments() for lump in self.lumps] + [(value, 0.0) for value in self.atoms]
        mean = sum(self._weighted(k, own, None) for k, (own, _) in enumerate(parts))
        spreads = [
            self._weighted(k, v + (own - mean) ** 2, None) for k, (own, v) in enumerate(parts)
        ]
        # A lump of a share that underflows may still have no mean.
        failed = [
            np.isnan(own) & (log > -np.inf)
            for (own, _), log in zip(parts, self.log_shares, strict=True)
        ]
        sound = ~np.any(np.broadcast_arrays(*failed), 0)
        variance = sum(spreads)
        if not self.is_single:  # the parts' means are rounded to their own size
            variance = kept(variance > (1e-5 * mean) ** 2, variance)
        return kept(sound, mean), kept(sound, variance)

    def mean(self) -> Array:
        return self._moments()[0]

    def variance(self) -> Array:
        return self._moments()[1]

    def extent(self) -> tuple[Array, Array]:
        ends = np.array([lump.extent() for lump in self.lumps]) + 0 * np.sign(self.lows)[:, None]
        ends = np.concatenate([*ends, np.where(self.masses > 0, self.atoms, np.nan)])
        return np.fmin.reduce(ends), np.fmax.reduce(ends)

    def guess(self, below: Array, above: Array, rows: Array) -> Array:
        """A quantile as it would be if the parts did not overlap."""
        if self.is_single:
            return self.lumps[0].guess(below, above, rows)
        centres = np.array([*(lump.chart.anchor for lump in self.lumps), *self.atoms])[:, rows]
        found, shares = np.full(len(rows), np.nan), self.shares[:, rows]
        for k, lump in enumerate(self.lumps):
            before = (shares * (centres < centres[k])).sum(0)
            after = (shares * (centres > centres[k])).sum(0)
            p, q = below - before, above - after
            own = np.flatnonzero((p > 0) & (q > 0) & (shares[k] > 0))
            found[own] = lump.guess(p[own] / (p + q)[own], q[own] / (p + q)[own], rows[own])
        return found

    def quantile(self, below: Array, above: Array, rows: Array) -> Array:
        """The point with these shares of the mass below it and above it."""
        goal, way = np.minimum(below, above), np.where(below <= above, 1.0, -1.0)
        if self.is_single:
            return kept(
                goal >= self.floor,
                self.lumps[0].quantile(below, above, rows) + self.log_shares[0, rows],
            )
        width = np.fmin.reduce([lump.chart.pace * lump.width for lump in self.lumps])[rows]
        low, high = (end[rows] for end in self.extent())
        joints = np.concatenate([self.lows, self.highs, self.atoms])[:, rows]

        def step(x: Array, own: Array) -> tuple[Array, Array, Array]:
            tail = np.where(way[own] > 0, *self.tails(x, rows[own]))
            miss, rate = (
                way[own] * np.log(tail / goal[own]),
                np.exp(self.log_density(x, rows[own])) / tail,
            )
            plain = -miss / rate
            bend = self.slopes(x, rows[own])[0] - way[own] * rate
            move = plain / np.clip(1 + plain * bend / 2, 0.5, 2)
            smooth = np.fmin.reduce(np.abs(joints[:, own] - x)) > 1e4 * np.abs(move)
            near = (np.abs(miss) < 1e-5) & (np.abs(move) < 1e-5 * width[own]) & smooth
            settled = near | (np.abs(miss) < 1e-14) | (np.abs(move) < 4 * EPS * np.abs(x))
            sharp = rate * (np.abs(x) + width[own]) > 1e-5
            return miss, np.where(settled & ~sharp, np.nan, x + move), settled

        found = np.full(len(rows), np.nan)
        free = goal >= self.floor
        for value, mass in zip(self.atoms[:, rows], self.masses[:, rows], strict=True):
            lower, upper = self.tails(value, rows)
            past = np.where(way > 0, lower - below, above - upper)
            margin = 1e-11 * goal
            found = np.where((past > margin) & (past < mass - margin), value, found)
            free &= ~((past >= -margin) & (past <= mass + margin))
        smooth = solve(step, kept(free, low), high, self.guess(below, above, rows))
        return np.where(free, smooth, kept(goal >= self.floor, found))
