"""Find every peak of a function of one variable, however narrow or far from the origin.

The range is cut at kinks and poles, and each segment is stretched onto an Axis. Peaks are sought
on a wide grid, near the centres that the formula shows, and in each component of a mixture.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Container, Iterable, Iterator
from functools import cache
from itertools import pairwise

import sympy as sp
from sympy import Expr

from bayes_sym.errors import TooComplex
from bayes_sym.numeric import landmarks, scan
from bayes_sym.numeric.evaluate import distinct, evaluate, function_of
from bayes_sym.numeric.precision import Real, mp
from bayes_sym.numeric.roots import Axis, summit

_MAX_COMPONENTS = 60
_MAX_CENTRES = 40
_FARTHEST_PEAK = 2**11
_RUNG = 1.4  # the ratio of distances at which a peak's twin, as of x^2 = 1, cannot slip through


def _extended(g: Callable[[Real], Real], points: Iterable[Real]) -> list[Real]:
    """The points, and more beyond an end where g is still rising."""
    us = sorted(set(points))
    while g(us[0]) > g(us[1]) * 1.001 and us[0] > -_FARTHEST_PEAK:
        us.insert(0, 2 * us[0])
    while g(us[-1]) > g(us[-2]) * 1.001 and us[-1] < _FARTHEST_PEAK:
        us.append(2 * us[-1])
    return us


def _peaks(
    g: Callable[[Real], Real], points: Iterable[Real], known: Container[Real] = ()
) -> list[tuple[Real, Real]]:
    """(place, width) of each local maximum of g that the points bracket, but for those known."""
    us = sorted(set(points))
    return [
        summit(g, a, b, c, 0.4)
        for a, b, c in zip(us, us[1:], us[2:], strict=False)
        if b not in known and g(a) * (1 + 1e-15) < g(b) >= g(c)
    ]


def _with_twins(g: Callable[[Real], Real], points: list[Real]) -> list[tuple[Real, Real]]:
    """The peaks, and those that shared a bracket with one: each is looked round at every scale."""
    peaks, seen = dict[Real, Real](), sorted(set(points))
    while new := _peaks(g, seen, peaks):
        rungs, places = [], sorted([*peaks, *(u for u, _ in new)])
        peaks.update(new)
        for u, width in new:
            k = bisect_left(places, u)
            for side in (-1, 1) if 0 < width < 1 else ():
                room = min(4, abs(places[k + side] - u) if 0 <= k + side < len(places) else 4)
                steps = range(int(mp.log(max(room / width, 1), _RUNG)) + 1)
                rungs += [u + side * width * _RUNG**j for j in steps]
        # Nothing nearer than its width may stand beside a peak, or it could pass for another.
        kept = {*seen, *(u for u in rungs if seen[0] < u < seen[-1])}
        seen = sorted(kept)
        for u, width in peaks.items():
            kept.difference_update(
                seen[bisect_right(seen, u - width) : bisect_left(seen, u + width)]
            )
        seen = sorted({*kept, *peaks, *(u + s * w for u, w in peaks.items() for s in (-1, 1))})
        if not rungs:
            break
    return list(peaks.items())


def _ladders(peaks: list[tuple[Real, Real]]) -> list[Real]:
    """Each peak, and points at growing distances from it."""
    edges = set()
    for k, (u, width) in enumerate(peaks):
        edges.add(u)
        for side in (-1, 1):
            inner = 0 <= k + side < len(peaks)
            room = abs(peaks[k + side][0] - u) * 0.6 if inner else 5 * width
            distance = min(2 * width, 4)
            while distance < room:
                edges.add(u + side * distance)
                distance *= 2.5
    return sorted(edges)


class Survey:
    """The peaks of `expr` on (low, high); if `weighted`, those of its mass along each Axis.

    `peaks` holds each one's place and width, and `edges` the points between which none hides.
    Use the methods inside `with working()`.
    """

    def __init__(
        self,
        expr: Expr,
        x: Expr,
        low: Expr,
        high: Expr,
        bits: int,
        weighted: bool,
        axes: list[Axis] | None = None,
    ) -> None:
        self.expr, self.x, self.bits, self.weighted = expr, x, bits, weighted
        self._f = function_of(expr, x)
        scale = landmarks.scale_bits(expr, low, high)
        self.precision = bits + 40 + min(2 * scale, 400)
        self._reach = 24 + 2 * scale
        self._dead_bits = 2 ** min(30 + 4 * scale, 200)  # deeper than any valley between peaks
        self.samples: dict[Axis, dict[Real, Real]] = {}
        self._dead: dict[tuple[Axis, bool], Real] = {}  # past these, the function counts as 0
        self.floor = mp.zero  # a smaller share of the mass than this may have been left out
        self.doubt = mp.zero  # the largest error of a sample that could not be given its digits
        with self.working():
            self.axes = axes or [
                Axis(*ends) for ends in pairwise([low, *self._cuts(low, high), high])
            ]
            centres = landmarks.centres(expr, x)
            self.peaks = {axis: self._find_peaks(axis, centres) for axis in self.axes}
            self.edges = {axis: _ladders(peaks) for axis, peaks in self.peaks.items()}

    def working(self) -> Real:
        """The context manager that sets this survey's precision."""
        return mp.workprec(self.precision)

    def height(self, axis: Axis, u: Real) -> Real:
        """The function at the point u of an axis."""
        return self._at(axis, u, False)

    def _at(self, axis: Axis, u: Real, weighted: bool) -> Real:
        if abs(u) > self._dead.get((axis, u > 0), mp.inf):
            return mp.zero
        place, jacobian = axis.point(u)
        value, weight = self._f(place, self.bits + 10), jacobian if weighted else 1
        if self._f.doubt and weighted == self.weighted:
            self.doubt = max(self.doubt, self._f.doubt * weight)
        return value * weight

    def sample(self, axis: Axis, u: Real) -> Real:
        """The same, times dx/du if weighted, and remembered."""
        known = self.samples.setdefault(axis, {})
        value = known.get(u)
        if value is None:
            value = known[u] = self._at(axis, u, self.weighted)
            if not mp.isfinite(value):
                raise TooComplex(
                    f"the function has no finite real value at {self.x.name} = "
                    f"{mp.nstr(axis.point(u)[0], 6)}. Restrict the range to where it is defined."
                )
        return value

    def _cuts(self, low: Expr, high: Expr) -> list[Expr]:
        whole, switches = Axis(low, high), landmarks.switches(self.expr, self.x)
        waving = [switch for switch in switches if landmarks.waves(switch, self.x)]
        guide = sp.Mul(self.expr, *waving, evaluate=False)
        points = (
            scan.through_waves(guide, self.x, whole, scan.grid(self._reach), 2 * self.bits)
            if waving
            else []
        )
        return distinct(
            zero for own in switches for zero in scan.zeros_within(own, self.x, low, high, points)
        )

    def _living(self, axis: Axis, side: int, marks: list[Real]) -> Iterator[Real]:
        """The grid on one side, up to where the function has died away past every mark."""
        top, farthest = mp.zero, max([5, *(side * u for u in marks)])
        last, last_size = mp.zero, mp.inf
        for u in scan.distances(self._reach):
            doubt = self.doubt
            value, faint = self._at(axis, side * u, self.weighted), self._dead_bits
            if self._f.doubt and last > farthest and last_size < mp.ldexp(top, -2 * self.bits):
                # It had died away before its formula began to cancel beyond every precision.
                self._dead[axis, side > 0], self.doubt = last, doubt
                self.floor = max(self.floor, mp.ldexp(last_size / top, self.bits))
                return
            last, last_size = u, abs(value)
            for _ in range(8):  # far out, a factor may overflow while the product vanishes
                if u > farthest and not mp.isfinite(value):
                    u, faint = 0.95 * u, 2 * self.bits
                    value = self._at(axis, side * u, self.weighted)
            yield side * u
            if mp.isfinite(value):
                top, self.samples.setdefault(axis, {})[side * u] = max(top, abs(value)), value
            if u > farthest and abs(value) < mp.ldexp(top, -faint):
                self._dead[axis, side > 0] = u
                return

    def _find_peaks(self, axis: Axis, centres: list[Real]) -> list[tuple[Real, Real]]:
        def g(u: Real) -> Real:
            return abs(self.sample(axis, u))

        def waves(top: Real) -> list[Real]:
            return scan.through_waves(self.expr, self.x, axis, points, 2 * self.bits, top)

        marks = [u for u in map(axis.coordinate, centres) if mp.isfinite(u)]
        points = [*self._living(axis, -1, marks), *self._living(axis, 1, marks), *marks]
        points += scan.middle(4) if landmarks.is_tangled(self.expr, self.x) else []
        if not (dense := waves(None)):
            return self._peaks_among(axis, g, _extended(g, points), marks, [])
        while True:  # the data may pull the mass to where the prior is faint
            peaks = self._peaks_among(axis, g, dense, marks, dense)
            wider = waves(max((u for u, _ in peaks), key=g))
            if len(wider) < 1.2 * len(dense):
                break
            dense = wider
        if min(dense) > min(points) or max(dense) < max(points):
            self.floor = mp.ldexp(1, -self.bits)
        return peaks

    def _peaks_among(
        self,
        axis: Axis,
        g: Callable[[Real], Real],
        points: list[Real],
        marks: list[Real],
        dense: list[Real],
    ) -> list[tuple[Real, Real]]:
        for residual in landmarks.residuals(self.expr, self.x)[:_MAX_CENTRES]:
            places = scan.sign_changes(residual, self.x, axis, dense, marks)
            marks = marks + [axis.coordinate(evaluate(place, mp.prec)) for place in places]
        first, last = min(points), max(points)
        marks = [u for u in marks if first <= u <= last]
        points = points + marks
        faint = mp.ldexp(max(map(g, points)), -2 * self.bits)
        marks = [u for u in marks if g(u) > faint]
        if len(marks) <= _MAX_CENTRES:  # a spike on a slope is a peak only among close neighbours
            points += [
                u + mp.ldexp(side, -5 * j) for u in marks for side in (-1, 1) for j in (1, 2, 3, 5)
            ]
        peaks = _with_twins(g, points)
        parts = landmarks.summands(self.expr, self.x)
        for part in parts if 1 < len(parts) <= _MAX_COMPONENTS else ():
            size = self._size_of(part, axis)
            peaks += [
                (u, width)
                for u, width in _peaks(size, points if dense else _extended(size, points))
                if abs(u) < self._reach
                and not any(abs(u - v) < 2 * w < 8 * width for v, w in peaks)
            ]
        return sorted(peaks) or [(mp.zero, mp.one)]

    def _size_of(self, part: Expr, axis: Axis) -> Callable[[Real], Real]:
        f = function_of(part, self.x)

        @cache
        def size(u: Real) -> Real:
            place, jacobian = axis.point(u)
            value = abs(f(place, 60)) * (jacobian if self.weighted else 1)
            return value if mp.isfinite(value) else mp.zero

        return size
