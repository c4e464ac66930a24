"""The numbers behind a figure: where a distribution's mass lies, and its heights there."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from math import isfinite
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from bayes_sym.distribution.scalar import Distribution
from bayes_sym.numeric.evaluate import function_of
from bayes_sym.numeric.precision import Real, exclusive, mp

Floats = NDArray[np.float64]
Window = tuple[float, float]

_TAIL = sp.Rational(1, 1000)
_REACH = 5  # interquartile ranges beyond the quartiles, so that a heavy tail cannot hide the bulk
_POINTS = 240
_BITS = 40


class Curve:
    """A scalar distribution whose constants are all numbers."""

    @exclusive
    def __init__(self, dist: Distribution) -> None:
        self.dist, self.m = dist, dist.marginal
        self.m.require_numbers("a plot")

    @cached_property
    def is_listed(self) -> bool:
        """Has it only atoms, and are they all known by value?"""
        return bool(self.m.atoms) and not self.m.spans

    @exclusive
    def ends(self) -> Window:
        low, high = self.m.ends
        return float(low), float(high)

    def window(self, tail: Any = _TAIL) -> Window:
        """All but the far tails. An end of the support that is near is shown too."""
        shares = (tail, sp.Rational(1, 4), sp.Rational(3, 4), 1 - tail)
        low, lower, upper, high = (float(self.dist.quantile(p).evalf(17)) for p in shares)
        if upper > lower:
            low = max(low, lower - _REACH * (upper - lower))
            high = min(high, upper + _REACH * (upper - lower))
        atoms = [float(value) for value in self.m.atoms if not self.m.discrete]
        low, high = min([low, *atoms]), max([high, *atoms])
        first, last = self.ends()
        near = (high - low) / 2
        return first if low - first <= near else low, last if last - high <= near else high

    @exclusive
    def exact_heights(self, points: Iterable[float]) -> list[Real]:
        """Kept in mpmath, where a ratio of two tiny densities does not underflow."""
        f = function_of(self.m.pdf(self.m.x), self.m.x)
        return [f(mp.mpf(float(x)), _BITS) for x in points]

    def heights(self, points: Iterable[float]) -> Floats:
        return np.array([float(h) for h in self.exact_heights(points)])

    @exclusive
    def masses(self) -> dict[sp.Expr, float]:
        return {value: float(self.m.pdf(value)) for value in self.m.atoms}

    @exclusive
    def corners(self) -> list[float]:
        return [x for span in self.m.spans for end in span[1:] if isfinite(x := float(end))]


def covering(windows: Sequence[Window]) -> Window:
    return min(low for low, _ in windows), max(high for _, high in windows)


def with_prior(own: Window, prior: Window) -> Window:
    """The posterior's window, widened towards the prior's as far as leaves it visible."""
    room = 1.5 * (own[1] - own[0])
    return covering([own, (max(prior[0], own[0] - room), min(prior[1], own[1] + room))])


def grid(window: Window, curves: Sequence[Curve], bulks: Sequence[Window] = ()) -> Floats:
    """Points across the window, closer in each bulk, and either side of every corner."""
    low, high = window
    if all(curve.m.discrete for curve in curves):
        return np.unique(np.round(np.linspace(np.ceil(low), np.floor(high), 2 * _POINTS)))
    gap = 1e-7 * (high - low)
    corners = [x + side * gap for curve in curves for x in curve.corners() for side in (-1, 1)]
    points = np.concatenate([np.linspace(*w, _POINTS) for w in (window, *bulks)] + [corners])
    # At an atom the height would be a mass, and at a corner it may be infinite.
    exact = [x for c in curves for x in (*c.corners(), *map(float, c.m.atoms))]
    points = points[~np.isin(points, exact)]
    return np.unique(points[(low <= points) & (points <= high)])


@exclusive
def likelihood(posterior: Curve, prior: Curve, points: Floats) -> Floats:
    """Posterior over prior, with its highest value 1. It has no value where the prior is 0."""
    pairs = zip(posterior.exact_heights(points), prior.exact_heights(points), strict=True)
    ratios = [after / before if before > 0 else mp.nan for after, before in pairs]
    top = max((r for r in ratios if mp.isfinite(r)), default=0) or 1
    return np.array([float(r / top) for r in ratios])


def ceiling(points: Floats, heights: Floats) -> float:
    """The top of the axis: the highest point, unless the density is infinite there."""
    finite = np.where(np.isfinite(heights), heights, 0)
    spread = np.interp(np.linspace(points[0], points[-1], _POINTS)[2:-2], points, finite)
    peak = int(finite.argmax())
    beside = finite[max(peak - 1, 0) : peak + 2]
    is_pole = np.sort(beside)[-2] < 0.5 * finite[peak] if len(beside) > 1 else False
    return float(spread.max() if is_pole and spread.max() > 0 else finite[peak])
