"""Quantiles of Beta and Gamma distributions as a series about the normal, with no CDF at all.

In the logit or the log of x, divided by its width s, the log density has the slope -y with

    dy/dw = 1 + u y - r y^2,        u = s (b - a)/(a + b),  r = 1/(a + b),  s^2 = 1/a + 1/b,

where the Gamma is the limit of large b, and y is linear in x. The quantile at the normal score z
obeys y = z h - h' and y' h = 1 + u y - r y^2, with h = dz/dw. Matching powers of u and r gives
polynomials in z: the Cornish-Fisher expansion, to any order.
"""

from functools import cache

import numpy as np
from numpy.polynomial import polynomial

from bayes_sym.arrays.functions import Array

_ORDER = 29
_TOLERANCE = 4e-15
_SCORES = np.linspace(0, 39, 313)


def _times(a: Array, b: Array) -> Array:
    """The product of two polynomials in z and r, by one convolution of their padded rows."""
    height, width = np.add(a.shape, b.shape) - 1
    flat = [np.pad(own, ((0, 0), (0, width - own.shape[1]))).ravel() for own in (a, b)]
    return np.convolve(flat[0], flat[1])[: height * width].reshape(height, width)


@cache
def _terms() -> Array:
    """terms[k, j, n] is the coefficient in y of u^(k - 2j) r^j z^n."""
    ys, hs = np.zeros((2, _ORDER + 1, _ORDER // 2 + 1, _ORDER + 4))
    ys[0, 0, 1] = hs[0, 0, 0] = 1

    def used(series: Array, k: int) -> Array:
        return series[k, : k // 2 + 1, : k + 2]

    for k in range(1, _ORDER + 1):
        right = ys[k - 1].copy()
        products = [(1, used(ys, i), used(ys, k - 2 - i)) for i in range(k - 1)]
        products += [
            (0, polynomial.polyder(used(ys, i), axis=1), used(hs, k - i)) for i in range(1, k)
        ]
        for shift, a, b in products:
            own = _times(a, b)
            right[shift : shift + len(own), : own.shape[1]] -= own
        for n in range(k, -1, -1):  # 2 h + z h' - h'' = right
            hs[k, :, n] = right[:, n] / (n + 2) + (n + 1) * hs[k, :, n + 2]
        ys[k, :, 1:] = hs[k, :, :-1]
        ys[k, :, :-1] -= polynomial.polyder(hs[k], axis=1)
    return ys


@cache
def _widest() -> Array:
    """At each of the scores, the largest s at which the last terms are below the tolerance."""
    skews, found = np.linspace(0, 1, 21)[:, None], np.inf
    for k in range(_ORDER - 3, _ORDER + 1):
        j = np.arange(k // 2 + 1)
        weights = skews ** (k - 2 * j) * ((1 - skews**2) / 4) ** j
        size = np.abs(weights @ polynomial.polyval(_SCORES, _terms()[k, j].T)).max(0)
        found = np.minimum(found, (_TOLERANCE / (size + 1e-300)) ** (1 / (k + 1)))
    return np.minimum.accumulate(found)


def converges(s: Array, z: Array) -> Array:
    """Is the series good to a few roundings at this width and this score, which is not negative?"""
    return s <= _widest()[np.searchsorted(_SCORES[:-1], z)]


def _horner(coefficients: list[Array], x: Array) -> Array:
    found = coefficients[-1] + 0 * x
    for coefficient in coefficients[-2::-1]:
        found *= x
        found += coefficient
    return found


def halves(u: Array | None, r: Array | None, z: Array, order: int = _ORDER) -> tuple[Array, Array]:
    """The parts of y that are odd and even in z. None stands for a u or an r that is zero."""
    terms, found = _terms(), []
    square = None if u is None else u * u
    at_z = None if np.ndim(z) else terms @ z ** np.arange(terms.shape[-1])

    def coefficient(k: int, j: int) -> Array:
        if at_z is not None:
            return at_z[k, j]
        odd = (k + 1) % 2
        return _horner(list(terms[k, j, odd : k + 2 : 2]), z * z) * z**odd

    for parity in (0,) if u is None else (0, 1):
        by_r = []
        for j in range(1 if r is None else (order - parity) // 2 + 1):
            orders = range(2 * j + parity, order + 1, 2)
            own = [coefficient(k, j) for k in (orders[:1] if u is None else orders)]
            by_r.append(own[0] if u is None else _horner(own, square))
        found.append(by_r[0] if r is None else _horner(by_r, r))
    return found[0], 0.0 if u is None else u * found[1]


def score(u: Array, r: Array | None, y: Array) -> Array:
    """The z at which the series has the value y, for widths below 0.01 and y within 36."""
    z, pace = y, (1 + u * y - (0 if r is None else r * y * y)) ** (-2 / 3)
    for _ in range(9):
        move = pace * (y - sum(halves(u, r, z, 17)))
        z = z + move
        if np.all(np.abs(move) < 1e-13):
            break
    return z
