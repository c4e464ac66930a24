"""Many climbs at once, in floats, up a log density on the whole of space.

Each climb takes Newton steps in axes of its own, which it fits to the curvature as it goes. So
the differences that stand for derivatives keep their digits at any scale.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayes_sym.numeric.logarithms import Array
from bayes_sym.numeric.precision import check_time

Log = Callable[[Array], Array]  # of points in columns

_STEPS = 120
_PROBE = 1e-2  # the step of a difference, in axes along which the curvature is about 1
_STRETCH = 16.0  # the most that an axis grows or shrinks in one step
_LENGTHS = 4.0 ** np.array([1, 0.5, 0, -0.5, -1, -2, -3, -5])  # tried along each Newton step
_GAIN = 1e-10  # a step that gains less has arrived
_UNFITTED = 0.4  # of such a step counts while the axes are still shrinking
_PATIENCE = 5  # such steps, in which the axes can still settle


class Ends(NamedTuple):
    """Where climbs ended, one to a row, with their heights and their axes."""

    places: Array
    heights: Array
    axes: Array


def heights_at(log: Log, points: Array) -> Array:
    """For points along the last axis. Where the log has no value, there is nothing."""
    found = log(points.reshape(-1, points.shape[-1]).T).reshape(points.shape[:-1])
    return np.nan_to_num(found, nan=-np.inf, posinf=-np.inf, neginf=-np.inf)


def _derivatives(log: Log, places: Array, heights: Array, axes: Array) -> tuple[Array, Array]:
    """The gradient and minus the Hessian, in each climb's axes."""
    d = places.shape[1]
    i, j = np.triu_indices(d, 1)
    moves = _PROBE * np.hstack([np.eye(d), np.eye(d)[:, i] + np.eye(d)[:, j]])
    offsets = (axes @ moves).transpose(0, 2, 1)
    ahead, behind = (heights_at(log, places[:, None] + side * offsets) for side in (1, -1))
    drops = (2 * heights[:, None] - ahead - behind) / _PROBE**2
    bend = drops[:, :d, None] * np.eye(d)
    bend[:, i, j] = bend[:, j, i] = (drops[:, d:] - drops[:, i] - drops[:, j]) / 2
    return (ahead - behind)[:, :d] / (2 * _PROBE), bend


def climbed(log: Log, starts: Array, walled: Array) -> Ends:
    """A `walled` coordinate is the log of the distance to an edge, so the log levels off in it."""
    places, (count, d) = starts.astype(float), starts.shape
    heights, axes = heights_at(log, places), np.tile(np.eye(d), (count, 1, 1))
    idle = np.where(np.isfinite(heights), 0.0, _PATIENCE)
    for _ in range(_STEPS):
        if not len(rows := np.flatnonzero(idle < _PATIENCE)):
            break
        check_time()
        with np.errstate(all="ignore"):
            own = axes[rows]
            slope, bend = _derivatives(log, places[rows], heights[rows], own)
            lost = ~(np.isfinite(slope).all(1) & np.isfinite(bend).all((1, 2)))
            slope[lost], bend[lost] = 0, _STRETCH**2 * np.eye(d)
            curvatures, turn = np.linalg.eigh(bend)
            scale = np.maximum(abs(curvatures), _STRETCH**-2) ** -0.5
            step = (own @ turn @ (scale**2 * (slope[:, None] @ turn)[:, 0])[..., None])[..., 0]
            # A long step would strand the climb on the level ground beside an edge.
            step /= np.maximum(1, abs(step * walled).max(1, keepdims=True))
            trials = places[rows, None] + _LENGTHS[:, None] * step[:, None]
            reached = heights_at(log, trials)
            choice = np.arange(len(rows)), reached.argmax(1)
            gain = reached[choice] - heights[rows]
            own = own @ turn * np.maximum(scale, 1 / _STRETCH)[:, None]
            axes[rows] = own / np.maximum(1, abs(own * walled[:, None]).max(1, keepdims=True) / 4)
        places[rows[gain > 0]], heights[rows[gain > 0]] = (
            values[choice][gain > 0] for values in (trials, reached)
        )
        is_fitted = scale.min(1) > 1 / _STRETCH
        idle[rows] = np.where(gain > _GAIN, 0, idle[rows] + np.where(is_fitted, 1, _UNFITTED))
    return Ends(places, heights, axes)
