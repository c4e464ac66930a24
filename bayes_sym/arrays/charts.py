"""Coordinates t about an anchor, in which a density has no ends and exponential tails."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from bayes_sym.arrays.functions import Array, near_log, weighted

_FAR = 600.0  # exp overflows soon after


class Place(NamedTuple):
    """x - anchor; a function for x; and the change in the log density in t, leaving `rest` out."""

    step: Array
    x: Callable[[], Array]
    log: Array


class Line(NamedTuple):
    """The whole line: x = anchor + scale sinh(t)."""

    anchor: Array
    scale: Array

    @property
    def way(self) -> Array:
        """1 if x rises with t, and otherwise -1."""
        return np.float64(1)

    @property
    def pace(self) -> Array:
        """|dx/dt| at the anchor."""
        return self.scale

    def at(self, t: Array) -> Place:
        step = self.scale * np.sinh(t)
        return Place(step, lambda: self.anchor + step, np.log(np.cosh(t)))

    def offset(self, x: Array) -> Array:
        return np.arcsinh((x - self.anchor) / self.scale)

    def log_powers(self, x: Array) -> Array:
        """The log of the powers at the ends, relative to the anchor's."""
        return 0.0


class Gap(NamedTuple):
    """A half line or an interval: t is the log, or the logit, of the distance from the nearer end.

    `near` and `far` are the anchor's distances from `end` and `other`, and `share` is
    near/(near + far). The density's powers there are `power` and `other_power`; `weight` and
    `both_weights` include the 1 that each end adds to the density in t.
    """

    anchor: Array
    way: Array
    end: Array
    other: Array
    near: Array
    far: Array
    share: Array
    power: Array
    other_power: Array
    weight: Array
    both_weights: Array

    @property
    def pace(self) -> Array:
        return self.near * (1 - self.share)

    def at(self, t: Array) -> Place:
        log, bend = self.weight * t, 0.0
        if self.share.any():
            beyond = t.max(initial=0.0) > _FAR
            step = np.expm1(np.minimum(t, _FAR) if beyond else t)
            spent = self.share * step
            bend = np.log1p(spent) + np.maximum(t - _FAR, 0) if beyond else np.log1p(spent)
            spent += 1
            step /= spent
            log -= self.both_weights * bend
        else:
            step = np.expm1(t)
        step *= self.way * self.pace

        def x() -> Array:
            from_end = self.end + self.way * self.near * np.exp(t - bend)
            found = np.where(t < -1, from_end, self.anchor + step)
            if not self.share.any():
                return found
            return np.where(bend > 1, self.other - self.way * self.far * np.exp(-bend), found)

        return Place(step, x, log)

    def _logs(self, x: Array) -> tuple[Array, Array]:
        """The logs of the distances of x from the two ends, relative to the anchor's."""
        step = self.way * (x - self.anchor)
        gap = self.way * (x - self.end)
        near = near_log(np.where(gap > 0, step / self.near, -1.0), np.log(gap) - np.log(self.near))
        if not self.share.any():
            return near, 0.0
        return near, near_log(-step / self.far, np.log(self.way * (self.other - x) / self.far))

    def offset(self, x: Array) -> Array:
        near, far = self._logs(x)
        return near - far

    def log_powers(self, x: Array) -> Array:
        near, far = self._logs(x)
        return weighted(self.power, near) + weighted(self.other_power, far)


Chart: TypeAlias = Line | Gap


def place_of(x: Array, anchor: Array) -> Place:
    return Place(x - anchor, lambda: x, 0.0)


def plain(
    u: Array, low: Array, high: Array, bounded: tuple[bool, bool]
) -> tuple[Array, Array, Array]:
    """x and its distances from the ends, at u = log(x - low) - log(high - x) or its finite part."""
    if not any(bounded):
        return u, np.inf, np.inf
    if not all(bounded):
        gap = np.exp(u if bounded[0] else -u)
        return (low + gap, gap, np.inf) if bounded[0] else (high - gap, np.inf, gap)
    above, below = (high - low) / (1 + np.exp(-u)), (high - low) / (1 + np.exp(u))
    return np.where(u < 0, low + above, high - below), above, below


def unplain(x: Array, low: Array, high: Array, bounded: tuple[bool, bool]) -> Array:
    if not any(bounded):
        return x
    return (np.log(x - low) if bounded[0] else 0.0) - (np.log(high - x) if bounded[1] else 0.0)
