"""Modes and highest-density regions of a measure, from the stretches on which it is monotone."""

import numpy as np
from scipy import special

from bayes_sym.arrays.functions import EPS, Array, kept
from bayes_sym.arrays.measure import Measure
from bayes_sym.arrays.solving import solve

_TIE = 1e-9  # log densities this close are left to exact arithmetic


class Relief:
    """`places` has each row's turning points and ends in order, the last repeated as padding.

    An end enters as the float next to it on either side, so that a jump is one more stretch.
    """

    def __init__(self, measure: Measure) -> None:
        self.measure, self.everyone = measure, np.arange(measure.size)
        self.ends = np.concatenate([measure.lows, measure.highs])
        self.ends[np.isinf(self.ends)] = np.nan
        self.gaps = self._gaps()
        beside = np.concatenate([self.ends - self.gaps, self.ends + self.gaps])
        low, high = np.fmin.reduce(measure.lows), np.fmax.reduce(measure.highs)
        beside = kept((low < beside) & (beside < high), beside)
        beside = kept(~np.isnan(measure.log_density(beside, None)), beside)
        extent = np.array(measure.extent())
        fixed = np.concatenate([beside, kept((low < extent) & (extent < high), extent)])
        places = np.sort(np.concatenate([fixed, self._turns(fixed, low, high)]), 0)
        places = places[: max(2, (~np.isnan(places)).sum(0).max())]
        self.places = np.fmax.accumulate(places, 0)
        self.heights = measure.log_density(self.places, None)
        is_known = (self.heights < np.inf) & measure.is_quiet(self.places, None)
        self.sound = is_known.all(0) & self._found_all
        self.top = self.heights.max(0)
        # The float next to an end has a finite density even if the end has not.
        self.points = self.snapped(self.places)
        self.steep = (self.points - self.places) * measure.slopes(self.places, None)[0] > 1e-6
        for lump, low, high in zip(measure.lumps, measure.lows, measure.highs, strict=True):
            for end, power in ((low, "@rise"), (high, "@fall")):
                is_pole = self.steep & (self.points == end) & (lump.terrain.values[power] < 0)
                self.heights[is_pole & (self.heights > -750)] = np.inf

    def _gaps(self) -> Array:
        """How near each end to go. Too near 0, a square in the formula underflows."""
        gaps = np.maximum(np.spacing(np.abs(self.ends)), 1e-300)
        inward = np.repeat([1, -1], len(self.measure.lows))[:, None]
        for wider in (1e-150, 1e-75, 1e-35):
            x = self.ends + inward * gaps
            is_lost = (self.ends == 0) & ~np.isfinite(self.measure.log_density(x, None))
            if not is_lost.any():
                break
            gaps = np.where(is_lost, wider, gaps)
        return gaps

    def _turns(self, fixed: Array, low: Array, high: Array) -> Array:
        measure, terrain = self.measure, self.measure.lumps[0].terrain
        self._found_all = np.ones(measure.size, bool)
        if len(measure.lumps) == 1 and terrain.shape.turns_once:
            turn = terrain.places(terrain.shape.turn)
            return kept((low < turn) & (turn < high), turn)
        grids = [
            lump.grid() + 0 * np.sign(own)
            for lump, own in zip(measure.lumps, measure.lows, strict=True)
        ]
        grid = np.concatenate([fixed, *grids])
        grid = np.sort(np.where((low < grid) & (grid < high), grid, np.nan), 0)
        slope = np.concatenate([measure.slopes(part, None)[0] for part in np.array_split(grid, 16)])
        rising = np.where(np.isnan(slope), np.nan, slope > 0)
        places, owners = np.nonzero(np.abs(np.diff(rising, axis=0)) == 1)
        way = 1 - 2 * rising[places, owners]
        is_estimated = not all(lump.shape.slopes for lump in measure.lumps)
        a, b = grid[places, owners], grid[places + 1, owners]

        def step(x: Array, own: Array) -> tuple[Array, Array, Array]:
            first, second = measure.slopes(x, owners[own])
            move = -first / second
            small = np.abs(move) < 1e-9 * np.minimum((b - a)[own], np.abs(x)) + 2 * EPS * np.abs(x)
            small |= is_estimated & (np.abs(move) < 1e-5 * (b - a)[own])
            return way[own] * first, x + move, small & (way[own] * second > 0)

        turns = np.full(grid.shape, np.nan)
        turns[places, owners] = found = solve(step, a, b, a / 2 + b / 2)
        self._found_all[owners[np.isnan(found)]] = False
        return np.sort(turns, 0)[: np.bincount(owners, minlength=1).max()]

    def snapped(self, x: Array) -> Array:
        """The floats next to an end, as that end."""
        for end, gap in zip(self.ends, self.gaps, strict=True):
            x = np.where(np.abs(x - end) <= 1.5 * gap, end, x)
        return x

    def mode(self) -> Array:
        places, best = self.points, np.argmax(self.heights, 0)
        mode, top = places[best, self.everyone], self.heights[best, self.everyone]
        rivals = (places != mode) & ((self.heights >= top - _TIE) | self.steep)
        return kept(self.sound & ~rivals.any(0) & ~self._is_flat(mode, top), mode)

    def _is_flat(self, mode: Array, top: Array) -> Array:
        """Where a peak has almost no curvature, as 1/(1 + x^4), rounding hides its place."""
        if len(self.measure.lumps) == 1 and self.measure.lumps[0].terrain.shape.turns_once:
            return np.zeros(len(mode), bool)
        first, second = self.measure.slopes(mode, None)
        room = np.where(self.places == mode, np.inf, np.abs(self.places - mode)).min(0)
        step = np.minimum(0.01 / np.sqrt(np.abs(second)), room / 2)
        fall = top - self.measure.log_density(mode + step, None)
        return (np.abs(first) * step < 1e-9) & (fall > 100 * np.abs(second) * step**2 + 1e-6)

    def _crossings(self, level: Array, rows: Array, known: Array) -> tuple[Array, ...]:
        """Where the log density passes `level`: the stretch, the row, the place and the slope."""
        inside = self.heights[:, rows] > level
        places, own = np.nonzero(inside[1:] != inside[:-1])
        owners, goal = rows[own], level[own]
        way = np.where(inside[places, own], -1.0, 1.0)
        a, b = self.places[places, owners], self.places[places + 1, owners]
        is_pole = self.heights[places + (way > 0), owners] == np.inf
        foot, slopes = np.where((way > 0) != is_pole, a, b), np.zeros(len(own))

        def step(x: Array, k: Array) -> tuple[Array, Array, Array]:
            miss = self.measure.log_density(x, owners[k]) - goal[k]
            slopes[k], bend = self.measure.slopes(x, owners[k])
            move, gap = -miss / slopes[k], x - foot[k]
            # A step in the log of the distance to the foot reaches an end at 1e-130 at once.
            ratio = move / gap
            ratio /= np.clip(
                np.nan_to_num(1 + (move * bend / slopes[k] + ratio) / 2, nan=1.0), 0.5, 2
            )
            proposal = np.where(
                ratio < -1, foot[k] + gap * np.exp(ratio), x + gap * np.expm1(ratio)
            )
            near = (
                (np.abs(miss) < 1e-5)
                & (np.abs(ratio) < 1e-5)
                & (np.abs(move * bend) < 1e-5 * np.abs(slopes[k]))
            )
            return way[k] * miss, proposal, near | (np.abs(move) < 2 * EPS * np.abs(x))

        is_jump = self.points[places, owners] == self.points[places + 1, owners]
        found = np.where(is_jump, a, solve(step, kept(~is_jump, a), b, known[places, owners]))
        known[places, owners] = found
        return places, own, found, way, np.where(is_jump, np.inf, slopes)

    def region(self, level: Array, outside: Array) -> Array:
        """The pieces that hold `level` and leave `outside`: (rows, pieces, 2), padded with nan."""
        measure, everyone = self.measure, self.everyone

        smooth = 1 - measure.masses.sum(0)
        tails = (outside / 2, 1 - outside / 2)
        starts = np.array([measure.guess(*tails, everyone), measure.guess(*tails[::-1], everyone)])
        known = np.where(self.heights[1:] > self.heights[:-1], *starts)
        noise = np.zeros(measure.size)

        def step(height: Array, rows: Array) -> tuple[Array, Array, Array]:
            _, own, x, way, slopes = self._crossings(height, rows, known)
            tail = np.where(way > 0, *measure.tails(x, rows[own], atoms=False))
            first, last = (self.heights[k, rows] > height for k in (0, -1))
            pieces = (np.bincount(own, minlength=len(rows)) + first + last) / 2
            left = np.bincount(own, tail, len(rows)) - (pieces - 1) * smooth[rows]
            density = np.exp(height)
            rate = density * np.bincount(own, 1 / np.abs(slopes), len(rows)) / left
            miss = np.log(np.maximum(left, 0) / outside[rows])
            grain = density * np.bincount(own, np.spacing(np.abs(x)), len(rows)) / left
            limit = 3e-13 * np.minimum(
                1, level[rows] / outside[rows]
            ) + 1e-15 * pieces / np.minimum(1, left * np.where(pieces > 1, 1, np.inf))
            settled = np.abs(miss) <= limit + 4 * grain
            noise[rows] = np.where(settled, 0.0, np.nan)
            return miss, np.where(settled, height, height - miss / rate), settled

        top = self.top
        ready = (
            self.sound & (outside < smooth - 1e-9) & (outside / 2 >= measure.floor) & (level > 1e-5)
        )
        start = measure.log_density(starts, None).mean(0)
        start = np.where(start < top, start, top - special.ndtri(outside / 2) ** 2 / 2)
        height = solve(step, kept(ready, np.minimum(start, top) - 3000), top, start) + noise
        found = self._pieces(height, known)
        # An atom is denser than any density, so one that reaches the level stands alone.
        for atom, mass in zip(measure.atoms, measure.masses, strict=True):
            alone = (mass > level + _TIE) & ((measure.masses > mass - _TIE).sum(0) == 1)
            found[alone, 0] = atom[alone, None]
        return found

    def _pieces(self, height: Array, known: Array) -> Array:
        inside = self.heights > height
        outer = kept(inside[[0, -1]], self.places[[0, -1]])
        ends = self.snapped(np.concatenate([outer, kept(inside[1:] != inside[:-1], known)]))
        for atom, mass in zip(self.measure.atoms, self.measure.masses, strict=True):
            apart = (
                ((ends < atom).sum(0) % 2 == 0)
                & ~(ends == atom).any(0)
                & (mass > 0)
                & (height > -np.inf)
            )
            ends = np.concatenate([ends, [kept(apart, atom)] * 2])
        return as_pieces(ends)


def as_pieces(ends: Array) -> Array:
    """Ends, one a line in any order and padded with nan, as (rows, pieces, 2)."""
    count = max(2, (~np.isnan(ends)).sum(0).max())
    return np.sort(ends, 0)[:count].T.reshape(ends.shape[1], -1, 2)
