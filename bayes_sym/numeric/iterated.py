"""Integrals in several variables, one variable at a time, by Gauss rules between the crests.

It is slower than one grid about a peak, but follows ridges, kinks and peaks that lie far apart.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from bayes_sym.numeric import crests
from bayes_sym.numeric.crests import Axis, Surface
from bayes_sym.numeric.gauss import gauss_rule
from bayes_sym.numeric.logarithms import Array
from bayes_sym.numeric.precision import mp

_NODES = 20
_JOINED = 4  # stretches between samples that make one panel
_MAX_HALVINGS = 45  # a panel that is still rough then holds a pole
_MAX_PANELS = 400  # for each integral at once; noise makes more
_SIZE_TOLERANCE = 1e-3  # of the integral of the absolute value, which need only be finite
_SPARE = 1e-3  # what is left out has less than this share of the error allowed


class Unsettled(Exception):
    """The rule does not converge."""


class Integrals(NamedTuple):
    """Each is exp(log) times `value`; and of the absolute value, exp(log) times `size`."""

    log: Array
    value: Array
    size: Array


@cache
def _rule(kind: type) -> tuple[Array, Array, Array]:
    """Nodes and weights on (0, 1), and what gives the last two Legendre coefficients."""
    digits = [[mp.nstr(x, 25) for x in part] for part in gauss_rule(_NODES, 90)[:2]]
    rule: Array = np.array(digits, dtype=kind)
    nodes, weights = rule
    last = np.polynomial.legendre.legvander(nodes, _NODES - 1)[:, -2:]
    return (1 + nodes) / 2, weights / 2, last * weights[:, None] / 2


def _panels(x: Array, masses: Array, floor: Array) -> tuple[Array, Array, Array]:
    """(row, low, high) of each panel that has mass. The samples lie closest about the peaks."""
    new = np.diff(x, axis=1) > 0
    live = new & (masses > floor[:, None])
    rows, places = np.nonzero(new)
    live = live[rows, places]
    same = np.diff(rows) == 0
    live[1:] |= live[:-1] & same
    live[:-1] |= live[1:] & same
    count = np.arange(len(rows))
    opens = live & ~np.concatenate([[False], live[:-1] & same])
    starts = live & ((count - np.maximum.accumulate(np.where(opens, count, 0))) % _JOINED == 0)
    stops = live & np.concatenate([starts[1:] | ~live[1:], [True]])
    return rows[starts], x[rows[starts], places[starts]], x[rows[stops], places[stops] + 1]


@dataclass(frozen=True)
class Iterated:
    """`signed` gives the log and the sign of the integrand. `kind` is the type of its floats."""

    signed: Callable[[Array], tuple[Array, Array]]
    axes: Sequence[Axis]
    kind: type
    tolerance: float

    def _rough(self, k: int) -> Surface:
        """With the variables after k integrated out."""
        found = crests.surface_of(self.signed)
        for j in reversed(range(k + 1, len(self.axes))):
            found = crests.across(found, self.axes[j], j, crests.scan_size(len(self.axes)))
        return found

    def _values(self, k: int, points: Array, floor: Array) -> Integrals:
        """The integrals over the variables from k on. `floor` is the log of an error allowed."""
        if k == len(self.axes):
            logs, signs = self.signed(points[:-1])
            return Integrals(logs, np.broadcast_to(signs, logs.shape), np.ones(len(logs)))
        width = 4 * crests.scan_size(len(self.axes))
        chunks = zip(crests.in_chunks(points, width), crests.in_chunks(floor, width), strict=True)
        parts = [self._along(k, *chunk) for chunk in chunks]
        return Integrals(*map(np.concatenate, zip(*parts, strict=True)))

    def _along(self, k: int, points: Array, floor: Array) -> Integrals:
        count = crests.scan_size(len(self.axes))
        x, y, _ = crests.sampled(self._rough(k), self.axes[k], k, points.astype(float), count)
        masses = crests.log_masses(x, y)
        scale = np.nan_to_num(crests.log_total(masses), neginf=0)
        floor = np.maximum(floor, scale + np.log(self.tolerance))
        rows, low, high = _panels(x, masses, floor + np.log(_SPARE))
        low, high = low.astype(self.kind), high.astype(self.kind)
        nodes, weights, tail = _rule(self.kind)
        totals: Array = np.zeros((2, len(scale)), self.kind)
        for _ in range(_MAX_HALVINGS):
            if not len(rows):
                return Integrals(scale, *totals)
            if np.bincount(rows).max() > _MAX_PANELS:
                break
            width = high - low
            spread = crests.spread_along(points[:, rows], k, low[:, None] + np.outer(width, nodes))
            allowed = np.repeat(floor[rows] - np.log(16 * width.astype(float)), _NODES)
            inner = self._values(k + 1, spread, allowed)
            logs = inner.log.reshape(-1, _NODES) - scale[rows, None]
            heights = np.where(
                logs == -np.inf, 0, np.exp(logs) * np.reshape(inner[1:], (2, -1, _NODES))
            )
            errors = np.abs(heights @ tail).sum(axis=2) * width
            bar = np.exp(floor - scale)[rows]
            # A nan passes neither test.
            done = (errors[0] <= bar) & (errors[1] <= np.maximum(bar, _SIZE_TOLERANCE))
            for total, part in zip(totals, heights, strict=True):
                np.add.at(total, rows[done], part[done] @ weights * width[done])
            rows, low, high = rows[~done], low[~done], high[~done]
            middle = (low + high) / 2
            rows, low, high = np.tile(rows, 2), np.hstack([low, middle]), np.hstack([middle, high])
        raise Unsettled

    def whole(self, reach: float) -> Integrals:
        """Over the box that reaches this far in logs."""
        point = np.zeros((len(self.axes) + 1, 1))
        point[-1] = reach
        with np.errstate(all="ignore"):
            return Integrals(*(part[0] for part in self._along(0, point, np.array([-np.inf]))))
