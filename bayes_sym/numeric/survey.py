"""Find every peak of a function of one variable, however narrow or far from the origin.

The range is cut at kinks and poles, and each segment is stretched onto an Axis. Peaks are sought
on a wide grid, near the centres that the formula shows, and in each component of a mixture.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import pairwise

import sympy as sp
from sympy import Expr

from bayes_sym.errors import TooComplex
from bayes_sym.numeric import landmarks
from bayes_sym.numeric.evaluate import distinct, evaluate, function_of, rational
from bayes_sym.numeric.precision import Real, mp
from bayes_sym.numeric.roots import Axis, bracketed, summit

_MAX_COMPONENTS = 60
_MAX_CENTRES = 40
_FARTHEST_PEAK = 2**11
_DEAD_BITS = 2**24


def _distances(reach: int) -> list[Real]:
    """Points ever more widely spaced, out past every scale in the formula."""
    found, u = [], 0
    while u < reach:
        found.append(mp.mpf(u))
        u = u + 1 if u < 4 else round(1.5 * u)
    return found


def sign_changes(expr: Expr, x: Expr, axis: Axis) -> list[Expr]:
    """Where `expr` changes sign on an axis, to the working precision."""
    if expr.xreplace({x: sp.Dummy(real=True)}).is_nonnegative:
        return []
    f = function_of(expr, x)

    def g(u: Real) -> Real:
        return f(axis.point(u)[0], 20)

    reach = 24 + 2 * landmarks.scale_bits(expr)
    distances = [*_distances(reach), *(mp.mpf(k) / 16 for k in range(80))]
    us = sorted({side * u for u in distances for side in (-1, 1)})
    signs = [(u, value) for u in us if (value := g(u))]
    return [
        rational(axis.point(bracketed(g, a, b, mp.ldexp(1, 12 - mp.prec)))[0])
        for (a, before), (b, after) in pairwise(signs)
        if before * after < 0
    ]


def _peaks(g: Callable[[Real], Real], points: Iterable[Real]) -> list[tuple[Real, Real]]:
    """(place, width) of each local maximum of g that the points bracket."""
    us = sorted(set(points))
    while g(us[0]) > g(us[1]) * 1.001 and us[0] > -_FARTHEST_PEAK:
        us.insert(0, 2 * us[0])
    while g(us[-1]) > g(us[-2]) * 1.001 and us[-1] < _FARTHEST_PEAK:
        us.append(2 * us[-1])
    triples = zip(us, us[1:], us[2:], strict=False)
    return [summit(g, a, b, c, 0.4) for a, b, c in triples if g(a) * (1 + 1e-15) < g(b) >= g(c)]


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
        self.samples: dict[Axis, dict[Real, Real]] = {}
        self._dead: dict[tuple[Axis, bool], Real] = {}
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
        return self._f(place, self.bits + 10) * (jacobian if weighted else 1)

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
        whole = Axis(low, high)
        return distinct(
            zero
            for switch in landmarks.switches(self.expr, self.x)
            for zero in landmarks.zeros(switch, self.x) or sign_changes(switch, self.x, whole)
            if evaluate(zero - low) > 0 and evaluate(high - zero) > 0
        )

    def _living(self, axis: Axis, side: int, marks: list[Real]) -> Iterator[Real]:
        """The grid on one side, up to where the function has died away past every mark."""
        top, farthest = mp.zero, max(side * u for u in (mp.zero, *marks))
        for u in _distances(self._reach):
            value, faint = self._at(axis, side * u, self.weighted), _DEAD_BITS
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

        marks = [u for u in map(axis.coordinate, centres) if mp.isfinite(u)]
        points = [*self._living(axis, -1, marks), *self._living(axis, 1, marks), *marks]
        faint = mp.ldexp(max(map(g, points)), -2 * self.bits)
        marks = [u for u in marks if g(u) > faint]
        if len(marks) <= _MAX_CENTRES:  # a spike on a slope is a peak only among close neighbours
            points += [
                u + mp.ldexp(side, -5 * j) for u in marks for side in (-1, 1) for j in (1, 2, 3, 5)
            ]
        peaks = _peaks(g, points)
        parts = landmarks.summands(self.expr, self.x)
        for part in parts if 1 < len(parts) <= _MAX_COMPONENTS else ():
            peaks += [
                (u, width)
                for u, width in _peaks(self._size_of(part, axis), points)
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
