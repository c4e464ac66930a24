"""The posterior of a function of one unknown, by a fixed fine quadrature in NumPy."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize

_POWERS = 4.0 ** np.arange(-50, 51)
_CUTS = np.unique(
    [*_POWERS, *-_POWERS, *(1 - _POWERS[44:50]), *np.arange(-12, 12, 0.25), *range(-60, 61, 3)]
    + [*np.arange(0, 1, 1 / 64)]
)
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(64)
# Nodes that crowd to a panel's ends make a square root there smooth.
_SHARES = np.sin(np.pi * (_NODES + 1) / 4) ** 2
_SLOPES = np.sin(np.pi * (_NODES + 1) / 2) * np.pi / 4 * _WEIGHTS


def _finite(f, t):
    with np.errstate(all="ignore"):
        return np.nan_to_num(f(np.asarray(t, float)), posinf=0, neginf=0)


def _cuts(low, high, kinks):
    return np.unique(np.clip([*_CUTS, *kinks, low, high], max(low, _CUTS[0]), min(high, _CUTS[-1])))


def integral(f, low, high, kinks=()):
    """Infinite, or nan, where f falls too slowly towards an end."""
    if not low < high:
        return 0.0
    cuts = _cuts(low, high, kinks)
    widths = np.diff(cuts)[:, None]
    total = np.sum(_finite(f, cuts[:-1, None] + widths * _SHARES) * widths * _SLOPES)
    for end, inward in ((low, 1), (high, -1)):
        steps = np.array([1e6, 1e12] if np.isinf(end) else [1e-7, 1e-14])
        near, nearer = steps * _finite(
            f, -inward * steps if np.isinf(end) else end + inward * steps
        )
        if abs(nearer) > 0.5 * abs(near) > 0:
            with np.errstate(invalid="ignore"):
                total += np.inf * nearer
    return total


@dataclass
class Prior:
    """A density between two ends, and atoms as (values, masses)."""

    text: str
    pdf: object = np.zeros_like
    low: float = np.inf
    high: float = -np.inf
    kinks: tuple = ()
    atoms: tuple = (np.empty(0), np.empty(0))
    proper: bool = True

    def density(self, t):
        return np.where((self.low <= t) & (t <= self.high), _finite(self.pdf, t), 0)


@dataclass
class Likelihood:
    """`data` is the value of y, where that is all that is given."""

    text: str
    given: str
    at: object
    kinks: list
    data: object = None


class Posterior:
    """Of g(t)."""

    def __init__(self, prior, likelihood, g):
        self.prior, self.likelihood, self.g = prior, likelihood, g
        self.kinks = (*prior.kinks, *likelihood.kinks, 0.4)
        self.values, masses = prior.atoms
        self.masses = masses * _finite(likelihood.at, self.values)
        self.grid = _cuts(prior.low, prior.high, self.kinks) if prior.low < prior.high else []
        self.evidence = self.total(np.ones_like)

    def weight(self, t):
        return self.prior.density(t) * _finite(self.likelihood.at, t)

    def total(self, h, kinks=()):
        ends = self.prior.low, self.prior.high
        smooth = integral(lambda t: self.weight(t) * h(t), *ends, (*self.kinks, *kinks))
        return smooth + self.masses @ _finite(h, self.values)

    def moment(self, k, about=0):
        return self.total(lambda t: (self.g(t) - about) ** k) / self.evidence

    def solutions(self, c):
        """Where g passes c."""

        def excess(t):
            with np.errstate(all="ignore"):
                return np.clip(self.g(np.float64(t)) - c, -1e99, 1e99)

        places = np.flatnonzero(np.diff(excess(self.grid) > 0)) if np.isfinite(c) else []
        return [
            optimize.brentq(excess, *self.grid[k : k + 2], (), 1e-300, maxiter=999) for k in places
        ]

    def cdf(self, c):
        return self.total(lambda t: 1.0 * (self.g(t) <= c), self.solutions(c)) / self.evidence

    def mass(self, c):
        return self.masses @ (self.g(self.values) == c) / self.evidence

    def pdf(self, c):
        """By the change of variable, with a numerical derivative."""
        t = np.array(self.solutions(c))
        step = 1e-6 * np.minimum(abs(t), np.maximum(abs(1 - t), 1e-3)) + 1e-12 * (abs(t) < 1e-9)
        slopes = abs(_finite(self.g, t + step) - _finite(self.g, t - step)) / (2 * step)
        return np.sum(self.weight(t) / np.maximum(slopes, 1e-300)) / self.evidence
