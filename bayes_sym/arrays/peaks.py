"""Where the mass of a shape lies: its highest peak, which anchors a chart, and its other peaks."""

import numpy as np

from bayes_sym.arrays.charts import Chart, Gap, Line, Place, place_of, plain, unplain
from bayes_sym.arrays.functions import Array
from bayes_sym.arrays.lines import Program
from bayes_sym.arrays.rows import Values
from bayes_sym.arrays.shapes import Shape
from bayes_sym.arrays.solving import solve

_STEPS = np.concatenate([np.arange(0.25, 6, 0.5), 6 * 1.3 ** np.arange(0.5, 18.5)])
_SCAN = np.concatenate([-_STEPS[::-1], _STEPS])[:, None]  # logs of distances, out to 600
_RUNGS = np.outer([-1, 1], 1.9 ** -np.arange(1, 24)).ravel()
_MOST_LANDMARKS = 256
LINE_SCALE = 8  # the chart of the line is straight for about this many standard deviations


def pick(array: Array, rows: Array | None) -> Array:
    """Some rows of an array, unless its one row serves for all."""
    return array if rows is None or not array.ndim or len(array) == 1 else array[rows]


class Terrain:
    """A shape with the values of its parameters in `size` rows."""

    def __init__(self, shape: Shape, values: Values, size: int) -> None:
        self.shape, self.size = shape, size
        self.values = {
            name: np.atleast_2d(value) if name in shape.plates else value
            for name, value in values.items()
            if name != "@x"
        }
        self.low, self.high = values["@low"], values["@high"]
        self.width = max(
            (self.values[name].shape[-1] for name in shape.plates if name in values), default=1
        )

    @classmethod
    def of(cls, shape: Shape, values: Values, size: int) -> "Terrain":
        """With the shape's constants in floats, which leaves nan in a row where they cancel."""
        constants = map(np.asarray, shape.constants.floats(values))
        return cls(shape, values | dict(zip(shape.keys, constants, strict=True)), size)

    def inputs(self, names: tuple[str, ...], rows: Array | None) -> Values:
        return {name: pick(self.values[name], rows) for name in names if name in self.values}

    def change(self, anchor: Array, place: Place, rows: Array | None, noise: bool = False) -> Array:
        """The change in the log of the shape's `rest`; with `noise`, the bound on its error."""
        program = self.shape.noise if noise else self.shape.change
        own = {"@anchor": anchor, "@step": place.step, "@x": place.x}
        return program(self.inputs(program.inputs, rows) | own)

    def height(self, x: Array) -> tuple[Array, Array]:
        """The log of the whole term at x, and a bound on its error."""
        ((log, error),) = self.shape.height(self.values | {"@x": x})
        return log + 0 * x, error + 0 * x

    def rest_slopes(self, x: Array, rows: Array | None) -> tuple[Array, Array]:
        program = self.shape.slopes
        if program is None:  # differences are good enough to steer by, though not to give a mode
            gap = np.minimum(x - pick(self.low, rows), pick(self.high, rows) - x)
            step = 1e-4 * np.minimum(gap, 1 + np.abs(x))
            down, up = (self.change(x, place_of(x + way * step, x), rows) for way in (-1, 1))
            return (up - down) / (2 * step), (up + down) / step**2
        first, second = program(self.inputs(program.inputs, rows) | {"@x": x})
        return first, second

    def _slopes(self, u: Array, rows: Array | None) -> tuple[Array, Array]:
        """The first two derivatives of the log of the density in u."""
        bounded, own = (
            self.shape.bounded,
            self.inputs(("@low", "@high", "@rise+1", "@fall+1"), rows),
        )
        low, high, rise, fall = own.values()
        x, above, below = plain(u, low, high, bounded)
        first, second = self.rest_slopes(x, rows)
        if not any(bounded):
            return first + 0 * u, second + 0 * u
        if all(bounded):
            p, q, pace = above / (high - low), below / (high - low), above / (high - low) * below
        else:
            p, q, pace = (0.0, 1.0, above) if bounded[0] else (1.0, 0.0, below)
        bend = pace * ((q - p) * first + pace * second) - (rise + fall) * p * q
        return rise * q - fall * p + pace * first, bend

    def _summit(self, low: Array, high: Array, start: Array, owners: Array | None) -> Array:
        def step(u: Array, rows: Array) -> tuple[Array, Array, Array]:
            first, second = self._slopes(u, rows if owners is None else owners[rows])
            move = np.where(second < 0, -first / second, np.copysign(np.inf, first))
            settled = (second < 0) & (move * first < 1e-3)
            if any(self.shape.bounded):
                settled &= np.abs(move) < 0.1
                longest = 2 + np.abs(u)
                move = np.clip(move, -longest, longest)
            return -first, u + move, settled

        return solve(step, low, high, start)

    def places(self, program: Program) -> Array:
        """The places that a program lists, one a line."""
        found = [np.moveaxis(np.atleast_2d(place), -1, 0) for place in program(self.values)]
        spread = [np.broadcast_to(place, (len(place), self.size)) for place in found]
        return np.concatenate([np.empty((0, self.size)), *spread])

    def chart(self, u: Array, rows: Array | None = None) -> tuple[Chart, Array]:
        """The chart that is anchored at u, and the density's width in it."""
        bounded, names = (
            self.shape.bounded,
            ("@low", "@high", "@rise", "@fall", "@rise+1", "@fall+1"),
        )
        low, high, rise, fall, rise_weight, fall_weight = self.inputs(names, rows).values()
        curvature = -self._slopes(u, rows)[1]
        curvature = np.where((curvature > 0) & (curvature < np.inf), curvature, 1.0)
        if not any(bounded):
            return Line(u, LINE_SCALE / np.sqrt(curvature)), np.full(len(u), 0.96 / LINE_SCALE)
        x, above, below = plain(u, low, high, bounded)
        # The distances are those of x as rounded, unless it was rounded on to an end.
        above, below = np.where(x > low, x - low, above), np.where(x < high, high - x, below)
        rising = above <= below

        def sides(a: Array, b: Array) -> tuple[Array, Array]:
            return np.where(rising, a, b), np.where(rising, b, a)

        near, far = sides(above, below)
        weights = sides(rise_weight, fall_weight)[0], rise_weight + fall_weight
        way, ends = np.where(rising, 1.0, -1.0), sides(low, high)
        chart = Gap(x, way, *ends, near, far, near / (near + far), *sides(rise, fall), *weights)
        return chart, 1 / np.sqrt(curvature + 1)

    def _only_peak(self) -> Array | None:
        """The one peak, if the slope's form shows that there is no other."""
        shape, low, high = self.shape, self.low, self.high
        if not shape.has_rest and all(shape.bounded):
            return np.broadcast_to(
                np.log(self.values["@rise+1"] / self.values["@fall+1"]), self.size
            )
        if not shape.turns_once:
            return None
        turn = self.places(shape.turn)[0]
        inside = (low < turn) & (turn < high)
        if np.any(inside & (self.slopes(turn, None)[1] > 0)):
            return None
        if not any(shape.bounded):
            return turn
        return self._summit(
            -700.0, 700.0, np.where(inside, unplain(turn, low, high, shape.bounded), 0.0), None
        )

    def slopes(self, x: Array, rows: Array | None) -> tuple[Array, Array]:
        """The first two derivatives of the log density in x."""
        first, second = self.rest_slopes(x, rows)
        for side, end, power in zip(
            self.shape.bounded, ("@low", "@high"), ("@rise", "@fall"), strict=True
        ):
            if side:
                weight = pick(self.values[power], rows)
                gap = x - np.where(weight == 0, np.inf, pick(self.values[end], rows))
                own = weight / gap
                first, second = first + own, second - own / gap
        return first, second

    def candidates(self) -> Array:
        """Values of u, one a line and padded with nan, that include every peak."""
        only = self._only_peak()
        self.has_one_peak = only is not None
        if only is not None:
            return only[None]
        bounded = self.shape.bounded
        marks = np.sort(unplain(self.places(self.shape.landmarks), self.low, self.high, bounded), 0)
        marks = np.where(np.isfinite(marks), marks, np.nan)[:: 1 + len(marks) // _MOST_LANDMARKS]
        marks = marks[~np.isnan(marks).all(1)]
        scan = _SCAN if any(bounded) else np.sinh(_SCAN / 2)
        grid = np.concatenate([np.broadcast_to(scan, (len(scan), self.size)), marks])
        peaks, lost = self._bracketed(grid)
        if self.shape.is_tangled:  # two peaks may share a bracket, and be parted by a closer look
            scale = 1.0 if any(bounded) else 1 + np.abs(peaks)
            rungs = (peaks + scale * _RUNGS[:, None, None]).reshape(-1, self.size)
            peaks, lost = self._bracketed(np.concatenate([grid, rungs]))
        found = np.concatenate([peaks, marks])
        # A peak that was bracketed but not found may hold any share of the mass.
        found[:, lost] = np.nan
        return found

    def _bracketed(self, grid: Array) -> tuple[Array, Array]:
        """The peaks that a grid brackets, one a line, and the rows in which one was not found."""
        grid = np.sort(grid, 0)
        first = np.concatenate([self._slopes(part, None)[0] for part in np.array_split(grid, 8)])
        places, owners = np.nonzero((first[:-1] > 0) & (first[1:] <= 0))
        low, high = grid[places, owners], grid[places + 1, owners]
        peaks = np.full(grid.shape, np.nan)
        peaks[places, owners] = self._summit(low, high, low / 2 + high / 2, owners)
        count = np.bincount(owners, minlength=1).max()
        lost = owners[np.isnan(peaks[places, owners])]
        return np.sort(peaks, 0)[: max(count, 1)], lost
