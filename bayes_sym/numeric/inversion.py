"""Many quantiles at once, for draws, from a Profile whose heights only many digits can give.

The density is interpolated on each panel, so their cost does not grow with their number. Each is
right to about 1e-11 in probability.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev

from bayes_sym.numeric.logarithms import Array
from bayes_sym.numeric.precision import Real, check_time, exclusive, mp
from bayes_sym.numeric.profile import Profile
from bayes_sym.numeric.roots import Axis

_DEGREE = 20
_NEGLIGIBLE = 1e-12  # of the whole mass
_HALVINGS = 52  # of a piece, which leave a float's digits


class _Piece(NamedTuple):
    """`mass` is the share of the whole up to a point of (-1, 1), which stands for (a, b)."""

    axis: Axis
    a: Real
    b: Real
    mass: Chebyshev


def _pieces(shape: Profile, axis: Axis, a: Real, b: Real) -> Iterator[_Piece]:
    check_time()
    middle, half = (a + b) / 2, (b - a) / 2

    def heights(ts: Array) -> Array:
        return [
            float(shape.sample(axis, middle + half * float(t)) * half / shape.total) for t in ts
        ]

    density = Chebyshev.interpolate(lambda ts: np.array(heights(ts)), _DEGREE)
    if np.abs(density.coef[-3:]).max() < _NEGLIGIBLE:
        yield _Piece(axis, a, b, density.integ(lbnd=-1))
    else:
        yield from _pieces(shape, axis, a, middle)
        yield from _pieces(shape, axis, middle, b)


def _stretches(shape: Profile) -> Iterator[tuple[Axis, Real, Real]]:
    """The panels that matter, in order, with an endless one cut into ever longer parts."""
    for panel in shape.panels:
        axis, step, edges = panel.axis, panel.step, [panel.a, panel.b]
        if abs(panel.value) < _NEGLIGIBLE * abs(shape.total):
            continue
        if step:
            edges = [panel.edge]
            while (
                len(edges) < 2
                or abs(shape.sample(axis, edges[-1]) * step / shape.total) > _NEGLIGIBLE
            ):
                edges, step = [*edges, edges[-1] + step], 2 * step
        yield from ((axis, a, b) for a, b in pairwise(sorted(edges)))


@exclusive
def quantiles(shape: Profile, shares: Array) -> Array:
    """The points with these shares of the mass below them."""
    found = np.empty(len(shares))
    with shape.working():
        pieces = [piece for stretch in _stretches(shape) for piece in _pieces(shape, *stretch)]
        edges = np.cumsum([0.0, *(max(piece.mass(1), 0) for piece in pieces)])
        wanted = shares * edges[-1]
        owners = np.searchsorted(edges, wanted).clip(1, len(pieces)) - 1
        for k in np.unique(owners):
            check_time()
            (axis, a, b, mass), rows = pieces[k], np.flatnonzero(owners == k)
            ts = np.zeros(len(rows))
            for halving in range(1, _HALVINGS):
                ts += np.where(mass(ts) < wanted[rows] - edges[k], 1, -1) / 2**halving
            found[rows] = [
                float(axis.point(a + (b - a) * (mp.one + t) / 2)[0]) for t in ts.tolist()
            ]
    return found
