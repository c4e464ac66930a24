"""Quantiles and tails of the standard Gamma, Beta and t, of which the other families are made.

Large shapes take a series, and small ones a few steps on the distribution function. SciPy's
inverses serve for a handful of rows, and only if the distribution function confirms them.
"""

from typing import Any, Self

import numpy as np
from scipy import special

from bayes_sym.arrays import expansion
from bayes_sym.arrays.functions import (
    LARGEST_SHAPE,
    Array,
    beta_cdf,
    everywhere,
    gamma_cdf,
    gamma_sf,
    log_beta,
)

FEW_ROWS = 200
_MOST_STEPS = 16


def normal_quantile(p: Array, q: Array) -> Array:
    return np.copysign(special.ndtri(np.minimum(p, q)), p - q)


def _inverse_series(e: Array, k1: Array, k2: Array, k3: Array, k4: Array) -> Array:
    """The step that raises a function by e times its slope; the k are derivatives of log slope."""
    square = k1 * k1
    fifth = (square * (24 * square - 46 * k2) + 11 * k1 * k3 + 7 * k2 * k2 - k4) / 120
    fourth = (k1 * (7 * k2 - 6 * square) - k3) / 24
    return e * (1 + e * (e * ((2 * square - k2) / 6 + e * (fourth + e * fifth)) - k1 / 2))


class Standard:
    """Rows of a standard distribution. Subclasses say what differs between the families.

    A point is a pair (x, y), and steps are taken in log(x/y): y is 1 - x, or for the Gamma 1.
    """

    def __init__(self, *shapes: Array) -> None:
        self.shapes = shapes
        self._last: tuple[Array, tuple[Array, ...]] | None = None

    def moments(self) -> tuple[Array, Array | None, Array | None]:
        """The s, u and r of the expansion."""
        raise NotImplementedError

    def from_series(self, y: Array) -> Array:
        """The result at which the expansion's y, times s, has this value."""
        raise NotImplementedError

    def by_scipy(self, tail: Array, upper: bool) -> tuple[Array, Array]:
        """SciPy's quantile, and the tail that SciPy finds beyond it."""
        raise NotImplementedError

    def stepped(self, tail: Array, upper: bool) -> Array:
        raise NotImplementedError

    def subset(self, rows: Array) -> Self:
        return type(self)(*(shape[rows] if np.ndim(shape) else shape for shape in self.shapes))

    def quantile(self, p: Array, q: Array) -> Array:
        """The point with p below it and q above; nan where that takes a table."""
        both = np.broadcast(p, *self.shapes)
        if both.size <= FEW_ROWS and (everywhere(p <= q) or everywhere(p > q)):
            upper = everywhere(p > q)
            tail = q if upper else p
            found, check = self.by_scipy(tail, upper)
            a, b = self.shapes[0], self.shapes[-1]
            miss, allowed = abs(check - tail), 2e-13 * tail
            if everywhere(
                (miss < allowed)
                & (miss < allowed * a)
                & (miss < allowed * b)
                & ((a <= LARGEST_SHAPE) | (b <= LARGEST_SHAPE))
            ):
                return found
        if both.ndim != 1:
            p, q, *shapes = (np.broadcast_to(a, both.shape).ravel() for a in (p, q, *self.shapes))
            return type(self)(*shapes)._of_rows(p, q, both.size).reshape(both.shape)[()]
        return self._of_rows(p, q, both.size)

    def _of_rows(self, p: Array, q: Array, size: int) -> Array:
        tail, way = np.minimum(p, q), np.where(p > q, 1.0, -1.0)
        z = -special.ndtri(tail)
        if self._last is None or not np.array_equal(self._last[0], z):  # both ends share this
            s, u, r = self.moments()
            holds = np.broadcast_to(expansion.converges(s, z) & (tail > 0), size)
            odd, even = expansion.halves(u, r, z) if holds.any() else (np.nan, np.nan)
            self._last = z, (s * odd, s * even, holds)
        odd, even, holds = self._last[1]
        found = self.from_series(even + way * odd) + np.zeros(size)
        for upper in (False, True):
            rows = np.flatnonzero(~holds & ((way > 0) == upper))
            if len(rows):
                found[rows] = self.subset(rows)._once_each(tail[rows] if tail.ndim else tail, upper)
        return found

    def _once_each(self, tail: Array, upper: bool) -> Array:
        """Small shapes are mostly small counts, of which there are few."""
        key = self.shapes[0] + np.pi * self.shapes[-1]
        if np.ndim(tail) or not np.ndim(key) or len(np.unique(key[:512])) > 0.9 * len(key[:512]):
            return self.stepped(tail, upper)
        _, firsts, places = np.unique(key, return_index=True, return_inverse=True)
        distinct = self.subset(firsts)
        pairs = zip(distinct.subset(places).shapes, self.shapes, strict=True)
        if all(np.array_equal(*pair) for pair in pairs):
            return distinct.stepped(tail, upper)[places]
        return self.stepped(tail, upper)


class Gamma(Standard):
    def moments(self) -> tuple[Array, Array | None, Array | None]:
        s = 1 / np.sqrt(self.shapes[0])
        return s, s, None

    def from_series(self, y: Array) -> Array:
        return self.shapes[0] * (1 + y)

    def by_scipy(self, tail: Array, upper: bool) -> tuple[Array, Array]:
        (a,) = self.shapes
        x = special.gammainccinv(a, tail) if upper else special.gammaincinv(a, tail)
        return x, special.gammaincc(a, x) if upper else special.gammainc(a, x)

    def stepped(self, tail: Array, upper: bool) -> Array:
        return _stepped(tail, upper, self.shapes[0], None)[0]


class Beta(Standard):
    def moments(self) -> tuple[Array, Array | None, Array | None]:
        a, b = self.shapes
        s, r = np.sqrt(1 / a + 1 / b), 1 / (a + b)
        return s, s * (b - a) * r, r

    def from_series(self, y: Array) -> Array:
        a, b = self.shapes
        return a / (a + b) * (1 + b / (a + b) * y)

    def by_scipy(self, tail: Array, upper: bool) -> tuple[Array, Array]:
        a, b = self.shapes
        if not upper:
            x = special.betaincinv(a, b, tail)
            return x, special.betainc(a, b, x)
        x = special.betainccinv(a, b, tail)
        return x, special.betainc(b, a, 1 - x) if everywhere(x > 0.05) else special.betaincc(
            a, b, x
        )

    def stepped(self, tail: Array, upper: bool) -> Array:
        return _stepped(tail, upper, *self.shapes)[0]


class Student(Standard):
    """t = sqrt(df) (x - y) / (2 sqrt(x y)), where x has the Beta distribution of df/2 and df/2."""

    def moments(self) -> tuple[Array, Array | None, Array | None]:
        return 2 / np.sqrt(self.shapes[0]), None, 1 / self.shapes[0]

    def from_series(self, y: Array) -> Array:
        return y * np.sqrt(self.shapes[0] / (4 - y * y))

    def by_scipy(self, tail: Array, upper: bool) -> tuple[Array, Array]:
        t = special.stdtrit(self.shapes[0], tail)
        return -t if upper else t, special.stdtr(self.shapes[0], t)

    def stepped(self, tail: Array, upper: bool) -> Array:
        (df,) = self.shapes
        x, y = _stepped(tail, False, df / 2, df / 2)
        return np.sqrt(df / 4) * (y - x if upper else x - y) / np.sqrt(x * y)

    def quantile(self, p: Array, q: Array) -> Array:
        tail = np.minimum(p, q)
        if self._lower is None or not np.array_equal(self._lower[0], tail):
            self._lower = tail, super().quantile(tail, np.maximum(p, q))
        return self._lower[1] * np.sign(q - p)

    _lower: tuple[Array, Array] | None = None


def _start(tail: Array, upper: bool, a: Array, b: Array | None, log_norm: Array) -> Array:
    """A first log(x/y): from the power law at an end if that is near, else from the normal."""
    z, r = special.ndtri(tail) * (-1 if upper else 1), 0.0 if b is None else 1 / (a + b)
    s = np.sqrt(1 / a + (0.0 if b is None else 1 / b))
    u, square = s if b is None else s * (b - a) * r, z * z
    bends = u * u * z * (5 * square + 19) / 72 + (2 * r - u * u) * z * (square + 3) / 24
    found = np.log(a if b is None else a / b) + s * (z - u * (square + 2) / 6 + bends)
    found = np.where(s < 2, found, np.log(np.maximum(a, 1) if b is None else a / b))
    logs = (np.log1p(-tail), np.log(tail))
    for way, own, other, log in ((1, a, b, logs[not upper]), (-1, b, a, logs[upper])):
        if own is not None:
            power = (log + np.log(own) + log_norm) / own
            lean = np.exp(power) * (1.0 if other is None else own + other) / (own + 1)
            found = np.where(lean < 0.2, way * (power + lean * (1 + lean / 2)), found)
    return found


def _stepped(tail: Array, upper: bool, a: Array, b: Array | None) -> tuple[Array, Array]:
    """The Beta quantile as (x, 1 - x), or with no b the Gamma's, by fifth-order steps.

    The log of either tail is concave in log(x/y), so Newton's steps converge from any start.
    """
    log_norm = special.gammaln(a) if b is None else log_beta(a, b)
    odds = np.exp(np.atleast_1d(_start(tail, upper, a, b, log_norm)))
    found, rows = np.full(len(odds), np.nan), np.arange(len(odds))
    for _ in range(_MOST_STEPS):
        if b is None:
            x, beyond = odds, (gamma_sf if upper else gamma_cdf)(odds, a)
            log, slope, bend, skew, flat = a * np.log(x) - x, a - x, x, 1.0, 1.0
        else:
            # The distribution function sees one of x and y, so the other is made to match it.
            seen = (1.0 if upper else odds) / (1 + odds)
            x, y = (1 - seen, seen) if upper else (seen, 1 - seen)
            odds, beyond = x / y, beta_cdf(seen, *((b, a) if upper else (a, b)))
            powers = (b, a) if upper else (a, b)
            log = powers[0] * np.log(seen) + powers[1] * np.log1p(-seen)
            slope, bend, skew, flat = a * y - b * x, (a + b) * x * y, y - x, 1 - 6 * x * y
        rate = np.exp(log - log_norm) / (-beyond if upper else beyond)
        k1 = slope - rate
        k2 = -bend - rate * k1
        k3 = -bend * skew - rate * (k1 * k1 + k2)
        k4 = -bend * flat - rate * (k1 * (k1 * k1 + 3 * k2) + k3)
        plain = np.log(tail / beyond) / rate
        size = np.abs(plain) * (1 + np.abs(k1) + np.sqrt(np.abs(k2)))
        move = np.where(size < 1, _inverse_series(plain, k1, k2, k3, k4), np.clip(plain, -3, 3))
        odds = odds * np.exp(move)
        found[rows] = np.where((size < 8e-3) & (np.abs(rate) > 1e-3), odds, np.nan)
        going = np.flatnonzero(size >= 8e-3)
        if not len(going):
            break
        state: list[Array] = [rows, odds, tail, a, b, log_norm]
        rows, odds, tail, a, b, log_norm = (v[going] if np.ndim(v) else v for v in state)
    found = np.where(found > 1e-300, found, np.nan)
    return (found, 1.0) if b is None else (found / (1 + found), 1 / (1 + found))


def _with_large(found: Array, family: Standard, offset: Array, way: int) -> Array:
    """SciPy's tails, and the series' for shapes too large for it. `offset` is y times s."""
    is_large = np.minimum(family.shapes[0], family.shapes[-1]) > LARGEST_SHAPE
    if not np.any(is_large):
        return found
    found = np.array(found)
    rows = np.isnan(found) & is_large & ~np.isnan(offset)
    offset, *shapes = (np.broadcast_to(v, rows.shape)[rows] for v in (offset, *family.shapes))
    s, u, r = type(family)(*shapes).moments()
    tail = special.ndtr(way * expansion.score(u, r, np.clip(offset / s, -36, 36)))
    found[rows] = np.where((way * offset / s > -36) & (tail > 1e-290), tail, np.nan)
    return found[()]


def beta_tail(x: Array, a: Array, b: Array) -> Array:
    return _with_large(beta_cdf(x, a, b), Beta(a, b), (x / a - (1 - x) / b) * (a + b), 1)


def gamma_lower(x: Array, a: Array) -> Array:
    return _with_large(gamma_cdf(x, a), Gamma(a), (x - a) / a, 1)


def gamma_upper(x: Array, a: Array) -> Array:
    return _with_large(gamma_sf(x, a), Gamma(a), (x - a) / a, -1)


NAMESPACE: dict[str, Any] = {
    own.__name__: own
    for own in (normal_quantile, beta_tail, gamma_lower, gamma_upper, Beta, Gamma, Student)
}
