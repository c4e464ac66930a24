"""Roots of many rising functions at once, by any local step held inside a bracket."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from bayes_sym.arrays.functions import Array

# (points, their row numbers) -> (residuals, proposed points, whether each proposal is final)
Step: TypeAlias = Callable[[Array, Array], tuple[Array, Array, Array]]

_TRUSTED_STEPS = 10
_MOST_STEPS = 260


def _ordinal(x: Array) -> Array:
    return np.copysign(np.abs(x).view(np.int64), x)


def _between(low: Array, high: Array, by_count: bool) -> Array:
    """The midpoint; or the float with as many floats on either side, which bridges any scale."""
    if not by_count:
        return low / 2 + high / 2
    middle = (_ordinal(low) + _ordinal(high)) / 2
    found = np.copysign(np.abs(middle).astype(np.int64).view(float), middle)
    return np.where((low < found) & (found < high), found, low / 2 + high / 2)


def solve(step: Step, low: Array, high: Array, start: Array) -> Array:
    """Each row's root between `low` and `high`; nan where a residual is nan."""
    low, high, start = np.broadcast_arrays(low, high, start)
    found = np.full(len(start), np.nan)
    rows = np.flatnonzero(low <= high)
    low, high, x = low[rows], high[rows], start[rows]
    x = np.where((low <= x) & (x <= high), x, _between(low, high, False))
    for count in range(_MOST_STEPS):
        if not len(rows):
            break
        residual, proposal, settled = step(x, rows)
        if settled.all():
            found[rows] = np.clip(proposal, low, high)
            break
        low, high = np.where(residual < 0, x, low), np.where(residual < 0, high, x)
        middle = _between(low, high, count > 3 and count % 4 == 3)
        closed = (middle <= low) | (middle >= high) | (residual == 0)
        failed = np.isnan(residual)
        found[rows] = np.where(
            settled, np.clip(proposal, low, high), np.where(closed & ~failed, x, np.nan)
        )
        inside = (low < proposal) & (proposal < high) & (count < _TRUSTED_STEPS or count % 2 == 0)
        going = np.flatnonzero(~(settled | closed | failed))
        x, low, high, rows = (
            a[going] for a in (np.where(inside, proposal, middle), low, high, rows)
        )
    return found
