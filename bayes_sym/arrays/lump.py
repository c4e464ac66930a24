"""The mass of one shape in many rows, tabulated in panels that march outwards from its peak.

Each row has two rays, one towards lower x and one towards higher. A panel is kept if the last
Legendre coefficients of the density on it are small, and the next is sized by them.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from scipy import special

from bayes_sym.arrays.charts import Chart, place_of, plain
from bayes_sym.arrays.formula import LOOSE
from bayes_sym.arrays.functions import EPS, Array, kept
from bayes_sym.arrays.peaks import Terrain, pick
from bayes_sym.arrays.solving import solve


def lobatto(count: int) -> tuple[Array, Array]:
    """Nodes on [0, 1], ends included, and the map from values to the mean and last coefficients."""
    inner = special.roots_jacobi(count - 2, 1, 1)[0]
    nodes = np.concatenate([[-1.0], inner, [1.0]])
    weights = 1 / (count * (count - 1) * special.eval_legendre(count - 1, nodes) ** 2)
    last = np.linalg.inv(legendre.legvander(nodes, count - 1))[-2:]
    return (nodes[:, None] + 1) / 2, np.vstack([weights, last])


NODES, _RULES = lobatto(24)
_PROBES = np.outer([-1, 1], 1.5 ** np.arange(2, 15)).reshape(-1, 1)
_FAR = np.array([[[-100.0], [100.0]], [[-200.0], [200.0]]])
_BLOCK = 1400  # panels evaluated together, so that their nodes stay in cache
_FIRST_WIDTH = 4.2
_MOST_PANELS = 150  # and about one more for each unit of the log of the floor
_TOLERANCE = 1e-13
_NOISE = 4 * EPS


class Reach(NamedTuple):
    """Tails down to `floor` keep their relative accuracy, as do moments up to `order`."""

    floor: float = 1e-3
    order: int = 0


class Lump:
    """`beyond[ray, k]` is the mass past `edges[ray, k]`. Rows that failed have a nan `total`."""

    def __init__(self, terrain: Terrain, alive: Array, reach: Reach) -> None:
        self.terrain, self.reach, self.size = terrain, reach, terrain.size
        self.low, self.high, self.shape = terrain.low, terrain.high, terrain.shape
        # Heights are raised so that a tail of 1e-300 is not summed from subnormal numbers.
        self.lift = 200.0 if reach.floor < 1e-250 else 0.0
        stops = self._anchor(terrain.candidates())
        self._march(np.broadcast_to(alive, self.size) & np.isfinite(self.chart.anchor), stops)
        if reach.order:  # the march weighed the tails, so the mass is taken again
            self._sums = self._power_sums()
            self.total = self._sums[0]

    def _chart(self, rows: Array | None) -> Chart:
        return type(self.chart)(*(pick(field, rows) for field in self.chart))

    def _log_height(self, t: Array, rows: Array | None, tilted: bool = False) -> Array:
        chart = self._chart(rows)
        step, _, log = place = chart.at(t)
        if self.shape.has_rest:
            log += self.terrain.change(chart.anchor, place, rows)
        if tilted and self.reach.order:
            log += self.reach.order * np.log(
                np.hypot(1, step / (4 * chart.pace * pick(self.width, rows)))
            )
        return log + self.lift if self.lift else log

    def _is_above(self, t: Array, log: float) -> Array:
        """Is the density above this level, by more than the rounding noise that far points have?"""
        noise = self.terrain.change(self.chart.anchor, self.chart.at(t), None, noise=True)
        return (
            self._log_height(t, None, True) - _NOISE * np.nan_to_num(noise, posinf=0)
            > log + self.lift
        )

    def _anchor(self, candidates: Array) -> Array:
        """Anchor at the highest candidate. Returns the others that matter, as distances by ray."""
        terrain, everyone = self.terrain, np.arange(self.size)
        if terrain.has_one_peak:
            self.chart, self.width = terrain.chart(candidates[0])
            return np.empty((0, 2 * self.size))
        x, above, below = plain(candidates, self.low, self.high, self.shape.bounded)
        rough, error = terrain.height(x)
        rough = rough - _NOISE * error
        for side, gap in zip(self.shape.bounded, (above, below), strict=True):
            rough = rough + np.log(gap) if side else rough
        best = np.argmax(np.where(np.isfinite(rough), rough, -np.inf), 0)
        self.chart, self.width = terrain.chart(candidates[best, everyone])
        t = self.chart.offset(x)
        # The margin allows for a peak that is far lower than the anchor's, and far wider.
        matters = self._is_above(t, np.log(self.reach.floor) - 50)
        t = np.where(matters & np.isfinite(t), t, 0.0)
        # A low, wide shelf is no peak, yet it may hold mass or make a moment diverge.
        probes = _PROBES + np.zeros(self.size)
        probes *= self._is_above(probes, np.log(self.reach.floor) - 30)
        t = np.concatenate([t, [probes.min(0), probes.max(0)]]) * self.chart.way
        return np.concatenate([-t, t], 1)

    def _rays(self, rays: Array) -> tuple[Array, Array]:
        """The row of each ray, and the sign of t along it."""
        upper = rays >= self.size
        rows = rays - self.size * upper
        return rows, (2.0 * upper - 1) * pick(self.chart.way, rows)

    def _panels(self, start: Array, width: Array, rays: Array, tilted: bool = False) -> Array:
        """For each panel: its mean height, two last coefficients, and two heights at either end."""
        rows, way = self._rays(rays)
        start, width, found = start * way, width * way, np.empty((7, len(rays)))
        count = max(1, _BLOCK // self.terrain.width)
        for k in range(0, len(rays), count):
            own = slice(k, k + count)
            heights = np.exp(self._log_height(start[own] + width[own] * NODES, rows[own], tilted))
            found[:3, own], found[3:5, own], found[5:, own] = (
                _RULES @ heights,
                heights[:2],
                heights[-2:],
            )
        return found

    def _march(self, alive: Array, stops: Array) -> None:
        count, floor = 2 * self.size, self.reach.floor
        rays, sound = np.flatnonzero(np.tile(alive, 2)), np.zeros(count, bool)
        edges, masses, remainder = [np.zeros(count)], list[Array](), np.zeros(count)
        width, so_far = _FIRST_WIDTH * np.tile(self.width, 2)[rays], np.zeros(len(rays))
        # Gauss rules are far better than the coefficients suggest, except across a kink.
        sharpness = 1.0 if self.shape.is_rough else 1.55
        while len(rays) and len(masses) < _MOST_PANELS - np.log(floor) + len(stops):
            start, last = edges[-1][rays], True
            if len(stops):
                ahead = stops[:, rays] - start
                ahead = np.where(ahead > 1e-3 * width, ahead, np.inf).min(0)
                width = np.minimum(width, ahead)
                last = stops[:, rays].max(0) <= start + 1.001 * width
            mean, c1, c2, _, _, before, end = self._panels(start, width, rays, True)
            mass = mean * width
            allowed = _TOLERANCE * np.maximum(1, floor * so_far / mass)
            excess = (np.abs(c1) + np.abs(c2)) / mean / allowed ** (1 / sharpness)
            excess = np.where(mean == 0, 0.0, np.where(np.isfinite(mean), excess, np.inf))
            good = excess <= 1
            mass = np.where(good, mass, 0.0)
            so_far = so_far + mass
            edges.append(edges[-1].copy())
            masses.append(np.zeros(count))
            edges[-1][rays], masses[-1][rays] = start + width * good, mass
            left = np.where(end > 0, end * width * NODES[1] / np.log(before / end), 0.0)
            done = good & last & (left >= 0) & (left <= 0.3 * _TOLERANCE * floor * so_far)
            sound[rays], remainder[rays] = done, np.where(done, left, 0.0)
            factor = np.clip(0.9 * excess ** (-1 / 12), np.where(good, 1.0, 0.1), 3.0)
            width = np.maximum(width * factor, np.where(good, 0.3 * start, 0.0))
            going = np.flatnonzero(~done & (width > 1e-9 * start))
            rays, width, so_far = rays[going], width[going], so_far[going]
        self.edges = np.array(edges).T.copy()
        self.beyond = np.cumsum([remainder, *masses[::-1]], 0)[::-1].T.copy()
        sound = sound[: self.size] & sound[self.size :] & self._is_quiet()
        self.total = np.where(
            sound, self.beyond[: self.size, 0] + self.beyond[self.size :, 0], np.nan
        )

    def _is_quiet(self) -> Array:
        """Is the log density free of rounding noise where its mass is?"""
        if not self.shape.noise.inputs:
            return True
        place = self.chart.at(np.array([[-1.0], [1.0]]) * self.width)
        noise = self.terrain.change(self.chart.anchor, place, None, noise=True)
        return np.all(noise + 0 * place.step <= 2 * LOOSE, 0)

    def log_weight(self) -> tuple[Array, Array]:
        """The log of the whole mass, with the shape's constant, and a bound on its error."""
        log, error = self.terrain.height(self.chart.anchor)
        inside = np.isfinite(log) & (self.low < self.chart.anchor) & (self.chart.anchor < self.high)
        return kept(inside, log + np.log(self.total * self.chart.pace) - self.lift), error

    def log_pdf(self, x: Array, rows: Array | None) -> Array:
        chart = self._chart(rows)
        log = chart.log_powers(x) + self.terrain.change(
            chart.anchor, place_of(x, chart.anchor), rows
        )
        log = log + (self.lift - np.log(pick(self.total, rows) * chart.pace))
        return np.where((x < pick(self.low, rows)) | (x > pick(self.high, rows)), -np.inf, log)

    def tails(self, x: Array, rows: Array) -> tuple[Array, Array]:
        """The shares of the mass below x and above it."""
        chart, total = self._chart(rows), self.total[rows]
        t = chart.offset(np.clip(x, pick(self.low, rows), pick(self.high, rows))) * chart.way
        rays, distance = rows + self.size * (t > 0), np.abs(t)
        edges = self.edges[rays]
        place = np.minimum((edges <= distance[:, None]).sum(1), edges.shape[1] - 1)
        width = self.edges[rays, place] - distance
        outer, inside = np.where(np.isnan(t), np.nan, 0.0), np.flatnonzero(width > 0)
        part = width[inside] * self._panels(distance[inside], width[inside], rays[inside])[0]
        outer[inside] = self.beyond[rays[inside], place[inside]] + part
        other = rows + self.size * (t <= 0)
        inner = self.beyond[other, 0] + (self.beyond[rays, 0] - outer)
        return np.where(t > 0, inner, outer) / total, np.where(t > 0, outer, inner) / total

    def _bracket(self, below: Array, above: Array, rows: Array) -> tuple[Array, ...]:
        """A quantile's ray and the mass past it, its panel's edges and mass past, and a guess."""
        total = self.total[rows]
        upper = np.where(
            below < above,
            below * total > self.beyond[rows, 0],
            above * total < self.beyond[rows + self.size, 0],
        )
        rays, goal = rows + self.size * upper, np.where(upper, above, below) * total
        place = np.clip((self.beyond[rays] > goal[:, None]).sum(1), 1, self.edges.shape[1] - 1)
        (near, far), (more, less) = (
            (a[rays, place - 1], a[rays, place]) for a in (self.edges, self.beyond)
        )
        # Against the normal score of its mass, the distance is nearly a straight line.
        z = special.ndtri(np.maximum(np.array([more, goal, less]) / total, 1e-320))
        return rays, goal, near, far, less, near + (far - near) * (z[0] - z[1]) / (z[0] - z[2])

    def point(self, distance: Array, rays: Array) -> Array:
        rows, way = self._rays(rays)
        return self._chart(rows).at(distance * way).x()

    def guess(self, below: Array, above: Array, rows: Array) -> Array:
        """A quantile to about a tenth of the width."""
        rays, *_, distance = self._bracket(below, above, rows)
        return self.point(distance, rays)

    def quantile(self, below: Array, above: Array, rows: Array) -> Array:
        rays, goal, near, far, less, start = self._bracket(below, above, rows)

        def step(distance: Array, own: Array) -> tuple[Array, Array, Array]:
            width = far[own] - distance
            mean, _, _, height, after, _, _ = self._panels(distance, width, rays[own])
            mass = less[own] + mean * width
            miss, rate = np.log(mass / goal[own]), height / mass
            bend = rate + np.log(after / height) / (width * NODES[1])
            move = miss / rate / np.clip(1 + miss / rate * bend / 2, 0.5, 2)
            move = np.where(width > 0, move, miss / rate)
            # In a deep valley between two peaks, floats cannot place a quantile.
            sharp = rate * (1 + distance) > 1e-6
            settled = (np.abs(miss) < 2e-6) & (np.abs(move * bend) < 2e-6) | (np.abs(miss) < 1e-15)
            return -miss, np.where(settled & ~sharp, np.nan, distance + move), settled

        return self.point(solve(step, near, far + 0 * goal, start), rays)

    def extent(self) -> tuple[Array, Array]:
        """The lowest and the highest x in the table."""
        ends = self.point(self.edges[:, -1], np.arange(2 * self.size))
        return ends[: self.size], ends[self.size :]

    def grid(self) -> Array:
        """Points on which the density is resolved, one a line."""
        edges = np.sort(np.where(np.diff(self.edges, prepend=-1.0) > 0, self.edges, np.inf), 1).T
        edges = np.minimum(edges[: np.isfinite(edges).sum(0).max() + 1], self.edges[:, -1])
        distances = (
            edges[:-1, None] + np.diff(edges, axis=0)[:, None] * np.linspace(0, 1, 17)[:, None]
        )
        x = self.point(distances.reshape(-1, 2 * self.size), np.arange(2 * self.size))
        return np.concatenate([x[:, : self.size], x[:, self.size :]])

    def _power_sums(self) -> Array:
        """The integrals of the density times 1, x - anchor and its square."""
        sums = np.zeros((3, 2 * self.size))
        for start, end in zip(self.edges.T[:-1], self.edges.T[1:], strict=True):
            rays = np.flatnonzero(end > start)
            (rows, way), width = self._rays(rays), end[rays] - start[rays]
            t = way * (start[rays] + width * NODES)
            terms, step = width * np.exp(self._log_height(t, rows)), self._chart(rows).at(t).step
            for order in range(3):
                sums[order, rays] += np.einsum("k,kr->r", _RULES[0], terms)
                terms = terms * step
        # A tail that is too faint for the march to follow may still make a moment infinite.
        near, far = (self._log_height(t + np.zeros(self.size), None, True) for t in _FAR)
        is_heavy = (np.isfinite(far) & (far > near - 1e-3)).any(0)
        return kept(~is_heavy, sums[:, : self.size] + sums[:, self.size :] + 0 * self.total)

    def moments(self) -> tuple[Array, Array]:
        """The mean and the variance, as far as the reach's order goes."""
        mass, first, second = self._sums
        shift, square = first / mass, second / mass
        mean, variance = self.chart.anchor + shift, square - shift**2
        return mean, kept(variance > 1e-4 * square, variance)
