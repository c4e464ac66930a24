"""Peaks and highest-density regions, read from the points that a Profile has sampled."""

from functools import lru_cache, partial
from itertools import pairwise
from typing import NamedTuple

import sympy as sp

from bayes_sym.errors import AmbiguousMode
from bayes_sym.numeric.precision import Real, mp
from bayes_sym.numeric.profile import Profile
from bayes_sym.numeric.roots import Axis, bracketed, rising_root, summit
from bayes_sym.numeric.survey import Survey

Outline = list[tuple[Real, Real]]  # (coordinate, height), in order


class Stretch(NamedTuple):
    """Part of an axis. An infinite coordinate is that end of the axis."""

    axis: Axis
    a: Real
    b: Real


def outline(shape: Survey, axis: Axis) -> Outline:
    """Heights along an axis, dense where the mass is, with level neighbours left out."""
    if shape.weighted:
        heights = {u: g / axis.point(u)[1] for u, g in shape.samples[axis].items()}
    else:
        between = (u for a, b in pairwise(shape.edges[axis]) for u in mp.linspace(a, b, 12))
        heights = {u: shape.sample(axis, u) for u in between} | shape.samples[axis]
    faint = mp.ldexp(min(shape.height(axis, u) for u, _ in shape.peaks[axis]), -300)
    for side, end in ((-1, axis.low), (1, axis.high)):
        # A peak may lie where there is no mass, as for a wide log-normal.
        for k in range(4, 15 if end in (0, sp.oo, -sp.oo) else 9):
            u = mp.mpf(side * 2**k)
            heights[u] = shape.height(axis, u)
            if heights[u] <= faint:
                break
    points: Outline = []
    noise = mp.ldexp(1, 8 - shape.bits)
    for u in sorted(u for u in heights if mp.isfinite(heights[u])):
        if not points or abs(heights[u] - points[-1][1]) > noise * heights[u]:
            points.append((u, heights[u]))
    return points


def turns(points: Outline, sign: int = 1) -> list[tuple[Real, Real, Real]]:
    """Three coordinates round each maximum of an outline, or with sign -1, each minimum."""
    return [
        (a, b, c)
        for (a, fa), (b, fb), (c, fc) in zip(points, points[1:], points[2:], strict=False)
        if sign * fa < sign * fb > sign * fc
    ]


def _sharpened(shape: Survey, axis: Axis) -> Outline:
    points, height = outline(shape, axis), partial(shape.height, axis)
    tops = [summit(height, *turn, 1e-15)[0] for turn in turns(points)]
    dips = [summit(lambda u: 1 / (height(u) or 1), *t, 1e-9)[0] for t in turns(points, -1)]
    return sorted(points + [(u, height(u)) for u in tops + dips])


@lru_cache(maxsize=64)
def _trend(shape: Survey, axis: Axis, u: Real, height: Real) -> int:
    """Is the function at u plainly above this height, or below it?"""
    change = shape.height(axis, u) / height - 1 if height else 0
    return int(mp.sign(change)) if abs(change) > 1e-9 else 0


def _above(shape: Survey, axis: Axis, points: Outline, level: Real) -> list[Stretch]:
    def excess(u: Real) -> Real:
        return mp.log(shape.height(axis, u) / level)

    def beyond(side: int) -> Real:
        """The crossing past the last sample, where the density is a power of the distance."""
        u, height = points[0 if side < 0 else -1]
        trend = _trend(shape, axis, side * max(2 * abs(u), 16), height)
        if not trend or (height > level) == (trend > 0):
            return None
        return rising_root(lambda v: side * trend * excess(v), u, abs(u), abs(u) * tolerance)

    tolerance = mp.ldexp(1, -shape.bits - 4)
    edges = [
        bracketed(excess, a, b, (b - a) * tolerance)
        for (a, fa), (b, fb) in pairwise(points)
        if (fa > level) != (fb > level)
    ]
    first, last = beyond(-1), beyond(1)
    edges = [edge for edge in (first, *edges, last) if edge is not None]
    if (points[0][1] > level) == (first is None):
        edges.insert(0, mp.ninf)
    if len(edges) % 2:
        edges.append(mp.inf)
    return [Stretch(axis, a, b) for a, b in zip(edges[::2], edges[1::2], strict=True)]


def _finds_a_bump(shape: Survey, axis: Axis, points: Outline, log_level: Real) -> bool:
    """Sample a shoulder near the level more closely, since a slight bump on it cuts the region."""
    near = [
        (a, b)
        for (a, fa), (b, fb) in pairwise(points)
        if all(f and abs(mp.log(f) - log_level) < 0.02 for f in (fa, fb))
    ]
    for a, b in near[:40]:
        for u in mp.linspace(a, b, 8):
            shape.sample(axis, u)
    return bool(near) and len(turns(outline(shape, axis))) > len(turns(points))


def highest_region(mass: Profile, shape: Survey, share: Real) -> list[tuple[Stretch, Stretch]]:
    """The pieces of {shape > c} that hold this share: the first and last stretch of each."""
    outlines = {axis: _sharpened(shape, axis) for axis in shape.axes}

    def region(log_level: Real) -> list[Stretch]:
        level = mp.exp(log_level)
        return [s for axis in shape.axes for s in _above(shape, axis, outlines[axis], level)]

    def shortfall(log_level: Real) -> Real:
        return share - mp.fsum(mass.mass(*s, mass.total) for s in region(log_level)) / mass.total

    heaviest = max(mass.panels, key=lambda panel: panel.value).axis
    known = mass.samples[heaviest]
    start = mp.log(shape.height(heaviest, max(known, key=known.__getitem__)))
    log_level = rising_root(shortfall, start - 0.5, mp.one, mp.ldexp(1, -shape.bits))
    if bumpy := [a for a in shape.axes if _finds_a_bump(shape, a, outlines[a], log_level)]:
        outlines |= {axis: _sharpened(shape, axis) for axis in bumpy}
        log_level = rising_root(shortfall, log_level, mp.mpf(0.01), mp.ldexp(1, -shape.bits))
    if abs(shortfall(log_level)) > mp.ldexp(1, -shape.bits // 2):
        raise AmbiguousMode(
            f"the density of {shape.x.name} is flat at the height that bounds this region, so many "
            "regions qualify. Use interval() for equal tails."
        )
    pieces: list[tuple[Stretch, Stretch]] = []
    for stretch in region(log_level):
        last = pieces[-1][1] if pieces else None
        if last and mp.isinf(last.b) and mp.isinf(stretch.a) and last.axis.high == stretch.axis.low:
            pieces[-1] = (pieces[-1][0], stretch)
        else:
            pieces.append((stretch, stretch))
    return pieces
