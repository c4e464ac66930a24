"""A distribution's atoms and stretches, compiled, and the tables that they make of rows."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import mentions
from bayes_sym.algebra.constraints import Region, boolean
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.powers import Powers, collected, product
from bayes_sym.arrays.charts import place_of
from bayes_sym.arrays.formula import LOOSE, STRICT, Formula
from bayes_sym.arrays.functions import EPS, Array, kept
from bayes_sym.arrays.listing import Listing
from bayes_sym.arrays.lump import Lump, Reach
from bayes_sym.arrays.measure import Measure
from bayes_sym.arrays.peaks import Terrain
from bayes_sym.arrays.rows import Values
from bayes_sym.arrays.shapes import Shape, Stretch, logs_of
from bayes_sym.numeric.precision import exclusive
from bayes_sym.numeric.substitution import conditional

_MOST_LISTED = 2**22  # values in all rows together
_LONG_TAIL = 8192  # values of a heavy tail that are listed before the rest is integrated
_SHORT_RANGE = 400  # up to this many values are listed whole, with no search for their peak


class Part(NamedTuple):
    """A stretch, or an atom with its weight, and where among the parameters it is present."""

    what: Stretch | tuple[Expr, Powers]
    region: Region
    dimension: int


class _Window(NamedTuple):
    values: Array
    logs: Array
    errors: Array
    is_cut: bool
    unlisted: Array
    limit: Array


def _bulk(lump: Lump) -> Array:
    """The first and last integers that hold mass. Between them the formula is a like density."""
    first, last = lump.extent()
    ends = np.array([lump.low + 0 * first, lump.high + 0 * first])
    inner = np.clip([np.floor(first) - 1, np.ceil(last) + 1], *ends)
    # A spike at an end has less mass as a density than on the integers.
    spikes = lump.log_pdf(ends, None) > np.log(lump.reach.floor) - 30
    return np.where(spikes & np.isfinite(ends), ends, inner) + 0 * lump.total


def _past(lump: Lump, last: Array) -> Array:
    """The log of the sum past `last` over the term there, by Euler-Maclaurin where that serves."""
    rows, middle = np.arange(lump.size), last + 0.5
    (slope, bend), tail = lump.terrain.slopes(middle, None), lump.tails(middle, rows)[1]
    whole = tail + np.exp(lump.log_pdf(middle, None)) * slope / 24
    is_gentle = (slope < 0) & (slope > -2e-3) & (np.abs(bend) < 4e-6) & (lump.high - last > 1e12)
    return kept(is_gentle & (lump.chart.anchor < last), np.log(whole) - lump.log_pdf(last, None))


def _vouched(logs: Array, errors: Array, floor: float = 0) -> Array:
    """Log weights, one a line; nan if their errors could change their ratios."""
    matter = logs + errors * EPS > logs.max(0) + max(np.log(floor) - 3, -750)
    return kept((matter.sum(0) < 2) | ~(matter & ~(errors <= LOOSE)).any(0), logs)


class Tables:
    """Turns rows of parameters into a Measure, or for a discrete distribution a Listing."""

    @exclusive
    def __init__(self, parts: Sequence[Part], facts: Facts, discrete: bool) -> None:
        parts = sorted(parts, key=lambda part: not isinstance(part.what, Stretch))
        self.discrete, self.is_unit = discrete, len(parts) == 1
        self.dimensions = np.array([[part.dimension] for part in parts])
        # What multiplies every part cancels, and with it most of the rounding error.
        weights = [collected(part.what[-1], facts) for part in parts]
        x = next((part.what.kernel.x for part in parts if isinstance(part.what, Stretch)), None)
        shared = [pair for pair in weights[0] if all(pair in other for other in weights)]
        shared = [pair for pair in shared if not any(mentions(part, (x,)) for part in pair)]
        weights = [tuple(pair for pair in own if pair not in shared) for own in weights]
        self.shapes, values, masses, presence = [], [], [], []
        for (what, region, _), weight in zip(parts, weights, strict=True):
            presence.append(conditional([(S.One, boolean(region)), (S.Zero, sp.true)]))
            if isinstance(what, Stretch):
                stretch = what._replace(powers=weight)
                self.shapes.append(Shape(stretch, facts.given(region), discrete))
            else:
                values.append(what[0])
                masses.append(product(weight))
        self.masses = logs_of(masses, facts)
        self.formulas = [Formula(presence, facts, "presence"), Formula(values, facts, "atoms")]
        self.formulas += [shape.constants for shape in self.shapes]
        programs = [p for s in self.shapes for p in (s.change, s.height, s.turn, s.landmarks)]
        self.names = {n for p in (self.masses, *programs) for n in p.inputs if n[0] != "@"}
        self.names |= {name for formula in self.formulas for name in formula.names}

    def build(
        self, values: Values, results: Sequence[Sequence[Array]], size: int, reach: Reach
    ) -> Measure | Listing:
        """`results` are those of `formulas` on these values, which hold `size` rows."""

        def stacked(items: Iterable[Array]) -> Array:
            return np.reshape([np.broadcast_to(item, size) for item in items], (-1, size))

        terrains = [
            Terrain(shape, values | dict(zip(shape.keys, own, strict=True)), size)
            for shape, own in zip(self.shapes, results[2:], strict=True)
        ]
        presence, atoms, masses = *map(stacked, results[:2]), self.masses(values)
        logs, errors = (stacked(pair[k] for pair in masses) for k in (0, 1))
        present, count = presence == 1, len(terrains)
        present[:count] &= stacked(t.low >= t.high + self.discrete for t in terrains) == 0
        present[count:] &= logs != -np.inf
        # Any mass outweighs a density.
        present &= self.dimensions == np.where(present, self.dimensions, np.inf).min(0)
        doubt, weights = 0 * presence.sum(0), [(np.where(present[count:], logs, -np.inf), errors)]
        if self.discrete or not terrains:
            windows = [self._window(*pair, reach) for pair in zip(terrains, present, strict=False)]
            places = np.concatenate([atoms, *(window.values for window in windows)])
            weights += [(window.logs, window.errors) for window in windows]
            logs, errors = map(np.concatenate, zip(*weights, strict=True))
            floor = reach.floor * any(window.is_cut for window in windows)
            unlisted, limit = (
                (windows[0].unlisted, windows[0].limit) if windows else (-np.inf, np.inf)
            )
            lows, highs = (
                np.concatenate([atoms, stacked(getattr(t, end) for t in terrains)])
                for end in ("low", "high")
            )
            return Listing(
                places,
                _vouched(logs, errors, floor) + doubt,
                floor,
                unlisted,
                limit,
                (lows.min(0), highs.max(0)),
            )
        lumps = [Lump(terrain, own, reach) for terrain, own in zip(terrains, present, strict=False)]
        if self.is_unit:
            return Measure(lumps, atoms, kept(present, (doubt + 0 * lumps[0].total)[None]))
        logs, errors = map(stacked, zip(*map(Lump.log_weight, lumps), strict=True))
        weights.insert(0, (np.where(present[:count], logs, -np.inf), errors))
        logs, errors = map(np.concatenate, zip(*weights, strict=True))
        logs = _vouched(logs, errors) + doubt
        logs -= logs.max(0)
        return Measure(lumps, atoms, logs - np.log(np.exp(logs).sum(0)))

    def _window(self, terrain: Terrain, alive: Array, reach: Reach) -> _Window:
        """The integers that hold the mass of one stretch."""
        zeros = np.zeros(terrain.size)
        low, high = terrain.low + zeros, terrain.high + zeros
        is_long = alive & (high - low > _SHORT_RANGE)
        room, limit, excess = (
            _MOST_LISTED // (terrain.size * terrain.width),
            np.inf + zeros,
            -np.inf + zeros,
        )
        if is_cut := bool(is_long.any()):
            lump = Lump(terrain, is_long, reach._replace(floor=reach.floor / 1e3))
            low, high = np.where(is_long, _bulk(lump), [low, high])
            if self.is_unit and not reach.order:
                last = low + min(room, _LONG_TAIL) - 1
                excess = _past(lump, last)
                is_heavy = is_long & (high > last + _LONG_TAIL) & np.isfinite(excess)
                limit, excess = (
                    np.where(is_heavy, last, np.inf),
                    np.where(is_heavy, excess, -np.inf),
                )
                high = np.minimum(high, limit)
        fits = alive & (high - low < room)
        steps = np.arange(1 + np.where(fits, high - low, 0).max())[:, None]
        k = np.where(fits, low, 0.0) + steps
        x = np.minimum(k, high)
        log, error = terrain.height(x)
        if not np.all(error[np.isfinite(log)] < STRICT):
            anchor = x[np.argmax(np.nan_to_num(log, nan=-np.inf), 0), np.arange(terrain.size)]
            place = place_of(x, anchor)
            log = terrain.change(anchor, place, None) + 0 * x
            # This bound adds the worst cases of many log Gammas, and overstates by ten or more.
            error = terrain.change(anchor, place, None, noise=True) / 16
            if not self.is_unit:
                base, base_error = terrain.height(anchor)
                log, error = log + base, error + base_error
        unlisted = np.where(limit < np.inf, log[-1] + excess, -np.inf)
        log = np.where(alive, kept(fits, np.where(k <= high, log, -np.inf)), -np.inf)
        return _Window(k, log, error + 0 * k, is_cut, unlisted, limit)
