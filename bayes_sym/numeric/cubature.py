"""Integrals in two or three variables, by the trapezoid rule about the peak.

The variables are stretched onto the whole line, whitened by the curvature at the peak, and spread
by a sinh. There the rule converges geometrically, so halving the step shows the error. A density
for which it does not is integrated one variable at a time.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from scipy.ndimage import binary_erosion
from scipy.optimize import minimize
from sympy import Expr

from bayes_sym.errors import TooComplex
from bayes_sym.numeric.divergence import levelled
from bayes_sym.numeric.evaluate import evaluate, function_of
from bayes_sym.numeric.iterated import Iterated, Unsettled
from bayes_sym.numeric.logarithms import Array, log_function
from bayes_sym.numeric.precision import Indistinct, Real, check_time, infinite, mp
from bayes_sym.numeric.ridges import Box
from bayes_sym.numeric.substitution import put

MAX_DIMENSIONS = 3
MAX_POINTS = {2: 500_000, 3: 30_000_000}
MAX_EXACT_POINTS = 150_000  # beyond the digits of a long double, each point takes mpmath
GUARD_BITS = 7  # that SymPy adds to the digits asked
_LEAST_BITS = 20
_BITS_STEP, _FLOAT_BITS = 4, 36  # near requests share a result, while more bits cost little
_CHUNK = 1 << 15
_SIZE_TOLERANCE = 1e-2  # of the integral of the absolute value, which need only be finite

Limits = Sequence[tuple[Expr, Expr, Expr]]  # innermost first


def on_whole_lines(limits: Limits) -> tuple[list[Expr], dict[Expr, Expr], list[Expr]]:
    """New variables over the whole line, the old ones in them, and the Jacobian's factors."""
    us, jacobian = [], []
    values: dict[Expr, Expr] = {}
    for x, low, high in reversed(limits):
        low, high, u = put(low, values), put(high, values), sp.Dummy("u")
        if infinite(low) and infinite(high):
            values[x] = u
        elif infinite(low) or infinite(high):
            values[x] = high - sp.exp(u) if infinite(low) else low + sp.exp(u)
            jacobian.append(sp.exp(u))
        else:
            values[x] = low + (high - low) / (1 + sp.exp(-u))
            jacobian += [high - low, 1 / (1 + sp.exp(-u)), 1 / (1 + sp.exp(u))]
        us.append(u)
    return us, values, jacobian


def summits(
    log: Callable[[Array], Array], d: int, scales: Sequence[float]
) -> list[tuple[float, Array]]:
    """(height, place) of the local maxima reached from a spread of starts, the highest first."""
    rng = np.random.default_rng(0)
    marks = np.array([0.0, *scales, *np.log(np.abs([s for s in scales if s]))])
    starts = np.hstack(
        [rng.choice(marks, (d, 600)), *(rng.normal(size=(d, 200)) * s for s in (0.05, 1, 8))]
    )
    heights = np.nan_to_num(log(starts), nan=-np.inf, posinf=-np.inf)

    def depth(u: Array) -> float:
        return float(np.nan_to_num(-log(u[:, None])[0], nan=1e300, posinf=1e300))

    found: list[tuple[float, Array]] = []
    for k in np.argsort(-heights)[[0, 1, 6, 30, 150]]:
        u = starts[:, k]
        for method in ("BFGS", "Nelder-Mead", "BFGS") if np.isfinite(heights[k]) else ():
            with np.errstate(all="ignore"):
                u = minimize(depth, u, method=method, options={"maxiter": 60 * d}).x
        found += [(-depth(u), u)] if np.isfinite(heights[k]) else []
    return sorted(found, key=lambda pair: -pair[0])


def whitening(log: Callable[[Array], Array], peak: Array) -> Array | None:
    """Axes along which the log falls by about 1/2 in a unit step; None if it does not fall."""
    d, top = len(peak), log(peak[:, None])[0]
    axes, steps = np.eye(d), 2.0 ** np.arange(-60, 40)
    for _ in range(4):
        for j in range(d):
            drops = [
                top - log(peak[:, None] + side * np.outer(axes[:, j], steps)) for side in (1, -1)
            ]
            steep = ~(drops[0] + drops[1] < 1)
            if not steep.any():
                return None
            axes[:, j] *= steps[steep.argmax()] * 0.7
        corners = [
            peak[:, None, None] + 0.3 * (a * axes[:, :, None] + b * axes[:, None, :])
            for a in (1, -1)
            for b in (1, -1)
        ]
        pp, pm, mp_, mm = (log(corner.reshape(d, -1)).reshape(d, d) for corner in corners)
        values, vectors = np.linalg.eigh(
            np.nan_to_num(-(pp - pm - mp_ + mm) / 0.36, posinf=1e6, neginf=-1e6)
        )
        axes = axes @ vectors / np.sqrt(np.maximum(values, 1e-4))
    return axes


class _Estimate(NamedTuple):
    """An integral, that of the absolute value, and a bound on the error of the first."""

    value: Real
    size: Real
    error: Real

    def holds(self, bits: int) -> bool:
        return bool(self.error < mp.ldexp(abs(self.value), -bits))

    def cancels(self, bits: int) -> bool:
        return bool(abs(self.value) + self.error < mp.ldexp(self.size, 4 - bits))


def _exactly(value: Any) -> Real:
    """A long double as an mpf."""
    return mp.mpf(float(value)) + float(value - float(value))


class _Integral:
    """`axes` are those of the grid, or None if the integrand has not just one clear peak."""

    def __init__(self, expr: Expr, limits: Limits) -> None:
        self.us, values, jacobian = on_whole_lines(limits)
        self.d, self.whole = len(limits), sp.Mul(*jacobian, put(expr, values))
        lines = [infinite(low) and infinite(high) for _, low, high in reversed(limits)]
        self.box = Box(self.whole, self.us, lines)
        self.log = self.box.signed
        # The x of a mean has zeros, and would split one peak in two.
        steady = [
            f
            for f in sp.Mul.make_args(expr)
            if not (
                f.is_polynomial(*values)
                and f.as_base_exp()[1] <= 2
                and any(values[x].is_Symbol for x in f.free_symbols)
            )
        ]
        self.bulk = sp.Mul(*jacobian, put(sp.Mul(*steady), values))
        self.numbers = sorted(
            {float(evaluate(-n)) for n in expr.atoms(sp.Rational) if 1e-100 < abs(n) < 1e100}
        )
        self.best: _Estimate | None = None
        self.bits = 0  # that `best` was found to

    @cached_property
    def grid(self) -> "_Grid | None":
        signed = log_function(self.bulk, self.us)[0]

        def bulk(u: Array) -> Array:
            return signed(u)[0]

        peaks = summits(bulk, self.d, [*self.numbers[:: 1 + len(self.numbers) // 40], 1.0])
        if not peaks or np.abs(peaks[0][1]).max() > 1e15:
            return None
        top, peak = peaks[0]
        with np.errstate(all="ignore"):
            axes = whitening(bulk, peak)
        if axes is None or not np.isfinite(axes).all() or not np.linalg.det(axes):
            return None
        for height, place in peaks:
            valley = bulk(np.linspace(place, peak, 50).T).min() < height - 5
            if (
                valley
                and height > top - 40
                and np.abs(np.linalg.solve(axes, place - peak)).max() > 30
            ):
                return None
        return _Grid(self, top, peak, axes)

    def iterated(self, bits: int) -> _Estimate | None:
        """Its tolerance is relative to the size, so it goes again if the value is much less."""
        tolerance, reach = 2.0 ** -(bits + 2), self.box.reach(2.0 ** -(bits + 10))
        while True:
            kind = np.longdouble if tolerance < 1e-13 and self.box.extended else np.float64
            if tolerance < np.finfo(kind).eps:
                return None
            try:
                log, value, size = Iterated(self.log, self.box.axes, kind, tolerance).whole(reach)
            except Unsettled:
                return None
            parts = (_exactly(value), _exactly(size), mp.mpf(tolerance))
            found = _Estimate(*(part * mp.exp(float(log)) for part in parts))
            if found.holds(bits) or found.cancels(bits):
                return found
            tolerance = min(tolerance / 4, 2.0 ** -(bits + 1) * float(abs(value)))


@dataclass(frozen=True)
class _Grid:
    integral: _Integral
    top: float
    peak: Array
    axes: Array

    @property
    def d(self) -> int:
        return len(self.peak)

    def points(self, t: Array) -> tuple[Array, Array]:
        """The points for these grid coordinates, and the logs of their weights."""
        return self.peak[:, None] + self.axes.astype(t.dtype) @ (2 * np.sinh(t / 2)), np.log(
            np.cosh(t / 2)
        ).sum(axis=0)

    def cells(self, depth: float) -> Array | None:
        """The cells of a unit grid that matter; None if the integrand does not die away."""
        reach = 8
        while reach <= (160 if self.d == 2 else 64):
            t = np.stack(
                np.meshgrid(*[np.arange(-reach, reach + 0.1, 0.5 if self.d == 2 else 1)] * self.d)
            ).reshape(self.d, -1)
            u, weights = self.points(t)
            logs = np.nan_to_num(self.integral.log(u)[0] + weights, nan=-np.inf)
            live = logs > logs[np.abs(t).max(axis=0) < 3].max() - depth
            if not live.any():
                return None
            if np.abs(t[:, live]).max() < reach - 1:
                near = np.stack(np.meshgrid(*[np.arange(-2, 2)] * self.d)).reshape(self.d, 1, -1)
                return np.unique(
                    (np.ceil(t[:, live])[:, :, None] + near).reshape(self.d, -1), axis=1
                )
            reach *= 2
        return None

    def added(self, cells: Array, level: int, values: Callable[[Array], Array]) -> Array:
        """By cell, the sum and the sum of sizes over the points that the step 2^-level adds."""
        steps = np.stack(np.meshgrid(*[np.arange(2**level)] * self.d)).reshape(self.d, -1)
        steps = steps[:, (steps % 2).any(axis=0) | (level == 0)] / 2**level
        found, many = [], max(1, _CHUNK // steps.shape[1])
        for start in range(0, cells.shape[1], many):
            check_time()
            t = (cells[:, start : start + many, None] + steps[:, None, :]).reshape(self.d, -1)
            heights = values(t).reshape(-1, steps.shape[1])
            found.append([heights.sum(axis=1), abs(heights).sum(axis=1)])
        return np.concatenate(found, axis=1)

    def in_floats(self, t: Array) -> Array:
        """The integrand in grid coordinates, over exp(top)."""
        u, weights = self.points(t)
        logs, signs = self.integral.log(u)
        return np.where(logs == -np.inf, 0, np.exp(logs - self.top + weights) * signs)

    def in_mpmath(self, t: Array) -> Array:
        f, values = function_of(self.integral.whole, *self.integral.us), []
        for column in t.T.tolist():
            spread = [2 * mp.sinh(c / 2) for c in column]
            u = [
                centre + mp.fdot(row, spread)
                for centre, row in zip(self.peak.tolist(), self.axes.tolist(), strict=True)
            ]
            values.append(f(*u, mp.prec) * mp.fprod(mp.cosh(c / 2) for c in column))
        return np.array(values, dtype=object) * mp.exp(-self.top)

    def _rule(self, bits: int) -> tuple[Callable[[Array], Array], Callable[[Any], Real], int]:
        """The cheapest arithmetic that has these bits, its numbers as mpfs, and its budget."""
        lost = max(2, np.log2(1 + abs(self.top)) - 3)
        if bits <= np.finfo(float).nmant - lost - 6:
            return self.in_floats, _exactly, MAX_POINTS[self.d]
        kind = np.longdouble if self.integral.box.extended else np.float64
        if bits <= np.finfo(kind).nmant - lost:
            return lambda t: self.in_floats(t.astype(kind)), _exactly, MAX_POINTS[self.d]
        return self.in_mpmath, mp.mpf, MAX_EXACT_POINTS

    def estimate(self, bits: int) -> _Estimate | None:
        cells = self.cells(0.7 * bits + 8)
        if cells is None:
            return None
        values, number, limit = self._rule(bits)
        volume = abs(mp.det(mp.matrix(self.axes.tolist()))) * mp.exp(self.top)
        rim, sums, found = _rim(cells), 0, []
        for level in count():
            if cells.shape[1] * 2 ** (level * self.d) > limit:
                break
            sums = sums + self.added(cells, level, values)
            parts = (sums[0].sum(), sums[1].sum(), sums[1][rim].sum())
            value, size, edge = (number(p) * volume / 2 ** (level * self.d) for p in parts)
            # Mass on the rim is a ridge that the coarse grid stepped over. A nan fails here too.
            if not edge < mp.ldexp(size, -bits):
                break
            found.append((value, size))
            if level < 2:
                continue
            before, last = (abs(found[k][0] - found[k - 1][0]) for k in (-2, -1))
            # Each halving shrinks the error by at least as much as the one before did.
            estimate = _Estimate(value, size, last * min(1, last / before if before else 1))
            is_finite = abs(size - found[-2][1]) < size * _SIZE_TOLERANCE
            if is_finite and (estimate.holds(bits) or estimate.cancels(bits)):
                return estimate
        return None


def _rim(cells: Array) -> Array:
    """Which cells have a side with no neighbour."""
    own = cells.astype(int)
    own -= own.min(axis=1, keepdims=True) - 1
    taken = np.zeros(own.max(axis=1) + 2, bool)
    taken[tuple(own)] = True
    return ~binary_erosion(taken)[tuple(own)]


@lru_cache(maxsize=128)
def _integral(expr: Expr, limits: Limits) -> _Integral:
    if len(limits) > MAX_DIMENSIONS:
        raise TooComplex(
            f"{len(limits)} unknowns have no closed form here, and quadrature takes"
            f" {MAX_DIMENSIONS}. Use model.sample()."
        )
    return _Integral(expr, limits)


def infinities(expr: Expr, limits: Limits) -> frozenset[int]:
    """The signs of the parts of the integral that are infinite."""
    positive = [x for x, low, _ in limits if low.is_Number and low >= 0]
    return _integral(levelled(expr, positive), tuple(limits)).box.infinities


def cubature(expr: Expr, limits: Limits, prec: int) -> Real:
    """The integral to `prec` bits, less the guard bits that SymPy adds; infinity if it diverges."""
    if signs := infinities(expr, limits):
        return mp.nan if len(signs) > 1 else mp.inf * min(signs)
    integral, bits = _integral(expr, tuple(limits)), max(prec - GUARD_BITS, _LEAST_BITS)
    bits += -bits % _BITS_STEP if bits < _FLOAT_BITS else 0
    with mp.workprec(bits + 30), np.errstate(all="ignore"):
        found = integral.best
        if bits > integral.bits:
            found = (integral.grid and integral.grid.estimate(bits)) or integral.iterated(bits)
        if found is None:
            raise TooComplex(
                f"this integral in {integral.d} variables cannot be had to {int(bits * 0.3)}"
                " digits. Ask evalf() for fewer, or use model.sample()."
            )
        if not found.holds(bits):
            raise Indistinct(abs(found.value) + found.error + mp.ldexp(found.size, -bits))
        integral.best, integral.bits = found, bits
        return found.value
