"""The highest-density interval of one peak, by sliding the interval with equal tails.

The ends move until the density is the same at both, and the mass that one end gives up the other
takes in. Those masses are short integrals of the kernel, so no normalising constant is needed.
"""

import numpy as np

from bayes_sym.arrays.charts import place_of
from bayes_sym.arrays.functions import Array, kept
from bayes_sym.arrays.lump import lobatto
from bayes_sym.arrays.peaks import Terrain, pick

_NODES, _RULES = lobatto(12)
_BLOCK = 1024
_MOST_STEPS = 7


def _log_density(terrain: Terrain, peak: Array, step: Array, rows: Array) -> Array:
    place = place_of(peak, peak)._replace(step=step, x=lambda: peak + step)
    log = terrain.change(peak, place, rows) if terrain.shape.has_rest else 0.0
    ends = zip(terrain.shape.bounded, (terrain.low, terrain.high), ("@rise", "@fall"), strict=True)
    for is_finite, end, power in ends:
        if is_finite:
            own = np.log1p(step * (1 / (peak - pick(end, rows))))
            own *= pick(terrain.values[power], rows)
            log = own + log
    return log


def _strips(terrain: Terrain, peak: Array, start: Array, move: Array, rows: Array) -> Array:
    """For both ends: the mean density on the way, two last coefficients, and the final log."""
    found = np.empty((4, *move.shape))
    for k in range(0, len(rows), _BLOCK):
        own = slice(k, k + _BLOCK)
        logs = _log_density(
            terrain, peak[own], start[:, own] + move[:, own] * _NODES[..., None], rows[own]
        )
        found[3, :, own] = logs[-1]
        found[:3, :, own] = (_RULES @ np.exp(logs).reshape(len(_NODES), -1)).reshape(3, 2, -1)
    return found


def slid(terrain: Terrain, ends: Array) -> Array:
    """Both ends of each row's interval; nan where the peak is at an end or too lopsided."""
    peaks = terrain.places(terrain.shape.turn)[0]
    inside = (terrain.low < peaks) & (peaks < terrain.high) & (terrain.slopes(peaks, None)[1] < 0)
    rows, found = np.flatnonzero(inside), np.full(ends.shape, np.nan)
    peak, start = peaks[rows], ends[:, rows] - peaks[rows]
    move = np.zeros(start.shape)
    mean, rough, logs = 0.0, 0.0, _log_density(terrain, peak, start, rows)
    for _ in range(_MOST_STEPS):
        (first, second), heights = terrain.slopes(peak + (start + move), rows), np.exp(logs)
        gained, gap = (mean * move)[1] - (mean * move)[0], logs[1] - logs[0]
        step = np.zeros(move.shape)
        for _ in range(3):  # Halley's step, with the slopes taken at the middle of the last guess
            slope, weight = (
                first + second * step / 2,
                heights * (1 + step * (first / 2 + step * (first**2 + second) / 6)),
            )
            step = (gained * slope[::-1] - gap * weight[::-1]) / (
                weight[0] * slope[1] - weight[1] * slope[0]
            )
            step = np.clip(
                step,
                *(
                    0.8 * (pick(end, rows) - peak - start - move)
                    for end in (terrain.low, terrain.high)
                ),
            )
        move = move + step
        size = (np.abs(step) * (np.abs(first) + np.sqrt(np.abs(second)))).max(0)
        sound = (
            (size < 3e-5) & (np.max(rough + 0 * move, 0) < 1e-8) & (first[0] > 0) & (first[1] < 0)
        )
        found[:, rows] = kept(sound, peak + (start + move))
        going = np.flatnonzero(size >= 3e-5)
        if not len(going):
            break
        rows, peak, start, move = rows[going], peak[going], start[:, going], move[:, going]
        mean, c1, c2, logs = _strips(terrain, peak, start, move, rows)
        rough = (np.abs(c1) + np.abs(c2)) / mean
    return found
