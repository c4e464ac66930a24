"""The peaks of a log density along one axis, for many points on the other axes at once.

A log leads to its peak from afar, so a scan and a zoom find a ridge however thin it is.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from sympy import Expr

from bayes_sym.numeric import landmarks
from bayes_sym.numeric.logarithms import Array
from bayes_sym.numeric.precision import check_time, mp

FARTHEST_LINE = 150  # beyond exp of this, a variable's powers overflow
_ZOOM = np.linspace(0, 1, 7)  # on each side of the best point
_MAX_PEAKS = 4
_MAX_MARKS = 40
_FLAT = 0.3  # a peak is resolved when its neighbours' logs are this near
_CHUNK = 1 << 16


class Heights(NamedTuple):
    """Logs at some points. `crest` has, for each, the point of all the axes where it is highest."""

    log: Array
    resolved: Array
    crest: Array


# Points are columns. The last entry of each is how far, in logs, its scans are to reach.
Surface: TypeAlias = Callable[[Array], Heights]


@dataclass(frozen=True)
class Axis:
    """A whole line is taken as it is. Any other range has been stretched by a log already."""

    is_line: bool
    marks: Array

    def place(self, t: Array) -> Array:
        return np.sinh(np.clip(t, -FARTHEST_LINE, FARTHEST_LINE)) if self.is_line else t

    def scan(self, reach: Array, count: int) -> Array:
        """Closer together near 0, and off the round numbers, where a formula may be 0/0."""
        spread = np.sinh(np.outer(np.arcsinh(reach / 4), np.linspace(-1, 1, count))) * 4 + 0.01
        between = (self.marks[1:] + self.marks[:-1]) / 2  # or two spikes would pass for a plateau
        marks = np.tile(np.concatenate([self.marks, between]), (len(reach), 1))
        return np.sort(np.hstack([self.place(spread), marks]), axis=1)


def axes_of(expr: Expr, us: Sequence[Expr], lines: Sequence[bool]) -> list[Axis]:
    with mp.workprec(60):
        marks = [[float(c) for c in landmarks.centres(expr, u)] for u in us]
    return [
        Axis(is_line, np.unique(own[:: 1 + len(own) // _MAX_MARKS]))
        for is_line, own in zip(lines, marks, strict=True)
    ]


def surface_of(signed: Callable[[Array], tuple[Array, Array]], sign: int = 0) -> Surface:
    """The size of a function, or of its part with this sign."""

    def heights(points: Array) -> Heights:
        logs, signs = signed(points[:-1])
        wanted = (logs < np.inf) & (signs * sign >= 0)
        return Heights(np.where(wanted, logs, -np.inf), logs < np.inf, points[:-1].T)

    return heights


def spread_along(points: Array, k: int, x: Array) -> Array:
    """Each point once for each value, in its row of x, of coordinate k."""
    check_time()
    spread = np.repeat(points.astype(x.dtype), x.shape[1], axis=1)
    spread[k] = x.ravel()
    return spread


def in_chunks(points: Array, width: int) -> list[Array]:
    return np.array_split(points, 1 + points.shape[-1] * width // _CHUNK, axis=-1)


def log_masses(x: Array, y: Array) -> Array:
    """Between neighbours in each sorted row, with the log heights y joined by straight lines."""
    high, drop = np.maximum(y[:, 1:], y[:, :-1]), np.abs(np.diff(y, axis=1))
    drop = np.clip(np.nan_to_num(drop), 1e-9, 1e3)
    parts = high + np.log(np.diff(x, axis=1) * -np.expm1(-drop) / drop)
    return np.where(np.isnan(parts), -np.inf, parts)


def log_total(logs: Array) -> Array:
    top = np.nan_to_num(logs.max(axis=1), neginf=0)
    return top + np.log(np.exp(logs - top[:, None]).sum(axis=1))


def _is_flat(y: Array, best: Array) -> Array:
    """Are the next two points on one side about as high as the best? The other may be a jump."""
    rows, last = np.arange(len(y)), y.shape[1] - 1
    floor = y[rows, best] - _FLAT - 1e-12 * np.abs(y[rows, best])
    found = np.zeros(len(y), bool)
    for side in (-1, 1):
        near, far = (y[rows, np.clip(best + k * side, 0, last)] for k in (1, 2))
        found |= (abs(best + 2 * side - last / 2) <= last / 2) & (np.minimum(near, far) > floor)
    return found


class Samples(NamedTuple):
    """For each point, sorted places along the axis with their log heights, and its highest."""

    x: Array
    y: Array
    top: Heights


def sampled(
    f: Surface, axis: Axis, k: int, points: Array, count: int, blunt: bool = False
) -> Samples:
    """A scan of coordinate k, and ever closer looks at its highest peaks.

    With `blunt` the other peaks are cut off, since a spike would seem as wide as the scan's step.
    """

    def at(rows: Array, x: Array) -> Heights:
        found = f(spread_along(points[:, rows], k, x))
        return Heights(*(part.reshape(*x.shape, *part.shape[1:]) for part in found))

    every = np.arange(points.shape[1])
    x = axis.scan(points[-1], count)
    scan = at(every, x)
    y = scan.log
    walls = np.pad(y, ((0, 0), (1, 1)), constant_values=-np.inf)
    peaks = np.where((y > walls[:, :-2]) & (y >= walls[:, 2:]), y, -np.inf)
    order = np.argsort(-peaks, axis=1)[:, :_MAX_PEAKS]
    rows, ranks = np.nonzero(np.take_along_axis(peaks, order, 1) > -np.inf)
    if blunt:
        is_lesser = peaks > -np.inf
        is_lesser[rows, order[rows, ranks]] = False
        y = np.where(is_lesser, np.maximum(walls[:, :-2], walls[:, 2:]), y)
    shape = (len(every), ranks.max(initial=0) + 1)
    empty = np.repeat(scan.resolved.all(axis=1, keepdims=True), shape[1], axis=1)
    tops = Heights(np.full(shape, -np.inf), empty, np.zeros((*shape, len(points) - 1)))
    xs, ys, best, x = [x], [y], order[rows, ranks], x[rows]
    going = np.ones(len(rows), bool)
    while going.any():
        own = np.flatnonzero(going)
        low, centre, high = (x[own, np.clip(best[own] + j, 0, x.shape[1] - 1)] for j in (-1, 0, 1))
        rows, ranks = rows[own], ranks[own]
        # The best point stays, since it may be a spike.
        left, right = np.outer(low - centre, _ZOOM[::-1]), np.outer(high - centre, _ZOOM[1:])
        x = centre[:, None] + np.hstack([left, right])
        near = at(rows, x)
        best, own = near.log.argmax(axis=1), np.arange(len(rows))
        flat = _is_flat(near.log, best)
        for store, part in zip(tops, near, strict=True):
            store[rows, ranks] = part[own, best]
        tops.resolved[rows, ranks] = flat & near.resolved.all(axis=1)
        going = ~flat & (high - low > np.maximum(256 * np.spacing(np.abs(centre)), 1e-80))
        for kept, new in ((xs, x), (ys, near.log)):
            block = np.empty((*shape, x.shape[1]))
            block[:] = kept[0][:, :1, None]
            block[rows, ranks] = new
            kept.append(block.reshape(len(every), -1))
    x, y, highest = np.hstack(xs), np.hstack(ys), tops.log.argmax(axis=1)
    order = np.argsort(x, axis=1)
    top = Heights(*(part[every, highest] for part in tops))
    return Samples(np.take_along_axis(x, order, 1), np.take_along_axis(y, order, 1), top)


def across(f: Surface, axis: Axis, k: int, count: int) -> Surface:
    """The integral over coordinate k, to a tenth or so."""

    def integral(points: Array) -> Heights:
        parts = []
        for chunk in in_chunks(points, count):
            x, y, top = sampled(f, axis, k, chunk, count, blunt=True)
            parts.append(top._replace(log=log_total(log_masses(x, y))))
        return Heights(*map(np.concatenate, zip(*parts, strict=True)))

    return integral


def scan_size(dimensions: int) -> int:
    return 97 if dimensions == 2 else 33
