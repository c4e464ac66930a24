"""Integrals in two or three variables, by the trapezoid rule about the peak.

The variables are stretched onto the whole line, whitened by the curvature at the peak, and spread
by a sinh. There the rule converges geometrically, so halving the step shows the error.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from scipy.optimize import minimize
from sympy import Expr

from bayes_sym.errors import TooComplex
from bayes_sym.numeric.evaluate import evaluate, function_of
from bayes_sym.numeric.gauss import gauss_rule
from bayes_sym.numeric.logarithms import Array, log_function
from bayes_sym.numeric.precision import Real, check_time, infinite, mp
from bayes_sym.numeric.substitution import put

MAX_DIMENSIONS = 3
MAX_POINTS = 30_000_000
MAX_EXACT_POINTS = 150_000  # beyond the digits of a long double, each point takes mpmath
_EVEN_POINTS = 500_000  # if an even grid in two variables needs more, it is refined locally
GUARD_BITS = 10
_CHUNK = 1 << 15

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


class _Grid:
    def __init__(self, expr: Expr, limits: Limits) -> None:
        self.us, values, jacobian = on_whole_lines(limits)
        self.d, factors = len(limits), sp.Mul.make_args(expr)
        self.whole = sp.Mul(*jacobian, put(expr, values))
        self.log, self.extended = log_function(self.whole, self.us)
        # The x of a mean has zeros, and would split one peak in two.
        steady = [
            f
            for f in factors
            if not (
                f.is_polynomial(*values)
                and f.as_base_exp()[1] <= 2
                and any(values[x].is_Symbol for x in f.free_symbols)
            )
        ]
        bulk = log_function(sp.Mul(*jacobian, put(sp.Mul(*steady), values)), self.us)[0]
        self.bulk: Callable[[Any], Any] = lambda u: bulk(u)[0]
        numbers = sorted(
            {float(evaluate(-n)) for n in expr.atoms(sp.Rational) if 1e-100 < abs(n) < 1e100}
        )
        peaks = summits(self.bulk, self.d, [*numbers[:: 1 + len(numbers) // 40], 1.0])
        self.peak = peaks[0][1] if peaks else np.zeros(self.d)
        self.axes: Any = (
            whitening(self.bulk, self.peak) if peaks and np.abs(self.peak).max() < 1e15 else None
        )
        self.top = peaks[0][0] if peaks else 0.0
        for height, place in () if self.axes is None else peaks:
            valley = self.bulk(np.linspace(place, self.peak, 50).T).min() < height - 5
            if (
                valley
                and height > self.top - 40
                and np.abs(np.linalg.solve(np.asarray(self.axes), place - self.peak)).max() > 30
            ):
                raise TooComplex(
                    "the density has several peaks far apart, which quadrature would miss. Order"
                    " the parameters in the prior, or use model.sample()."
                )

    def points(self, t: Array) -> tuple[Array, Array]:
        """The points for these grid coordinates, and the logs of their weights."""
        assert self.axes is not None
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
            live = (
                self.log(u)[0] + weights
                > max(self.log(self.points(t[:, np.abs(t).max(axis=0) < 3])[0])[0]) - depth
            )
            if np.abs(t[:, live]).max() < reach - 1:
                near = np.stack(np.meshgrid(*[np.arange(-2, 2)] * self.d)).reshape(self.d, 1, -1)
                return np.unique(
                    (np.ceil(t[:, live])[:, :, None] + near).reshape(self.d, -1), axis=1
                )
            reach *= 2
        return None

    def added(
        self, cells: Array, level: int, values: Callable[[Array], tuple[Any, Any]]
    ) -> tuple[Any, Any]:
        """The sum, and the sum of sizes, over the points that the step 2^-level adds."""
        steps = np.stack(np.meshgrid(*[np.arange(2**level)] * self.d)).reshape(self.d, -1)
        steps = steps[:, (steps % 2).any(axis=0) | (level == 0)] / 2**level
        total, size, count = 0, 0, max(1, _CHUNK // steps.shape[1])
        for start in range(0, cells.shape[1], count):
            check_time()
            part, magnitude = values(
                (cells[:, start : start + count, None] + steps[:, None, :]).reshape(self.d, -1)
            )
            total, size = total + part, size + magnitude
        return total, size

    def heights(self, t: Array) -> Array:
        """The integrand in grid coordinates, over exp(top)."""
        u, weights = self.points(t)
        logs, signs = self.log(u)
        return np.nan_to_num(np.exp(logs - self.top + weights)) * signs

    def unscaled(self, value: Any) -> Real:
        return (mp.mpf(float(value)) + float(value - float(value))) * mp.exp(self.top)

    def in_floats(self, t: Array) -> tuple[Real, Real]:
        values = self.heights(t.astype(np.longdouble) if self.extended else t)
        return self.unscaled(values.sum()), self.unscaled(abs(values).sum())

    def in_mpmath(self, t: Array) -> tuple[Real, Real]:
        assert self.axes is not None
        f, values = function_of(self.whole, *self.us), []
        for column in t.T.tolist():
            spread = [2 * mp.sinh(c / 2) for c in column]
            u = [
                centre + mp.fdot(row, spread)
                for centre, row in zip(self.peak.tolist(), self.axes.tolist(), strict=True)
            ]
            values.append(f(*u, mp.prec) * mp.fprod(mp.cosh(c / 2) for c in column))
        return mp.fsum(values), mp.fsum(values, absolute=True)


def _subdivided(grid: _Grid, cells: Array, tolerance: Real) -> Real | None:
    """Gauss rules on squares, each quartered until that changes nothing.

    A narrow ridge, such as each Cauchy observation makes at small scales, stalls an even grid.
    """
    nodes, weights = (
        np.array([mp.nstr(x, 25) for x in part], dtype=np.longdouble)
        for part in gauss_rule(10, 90)[:2]
    )
    unit = np.stack(np.meshgrid(*[(1 + nodes) / 2] * 2)).reshape(2, 1, -1)
    shares, corners = np.outer(weights, weights).ravel() / 4, np.array([[0, 0, 1, 1], [0, 1, 0, 1]])

    def integrals(origins: Array, side: float, long: bool) -> Array:
        found, kind = [], np.longdouble if long and grid.extended else np.float64
        for chunk in np.array_split(origins, 1 + origins.shape[1] * shares.size // _CHUNK, axis=1):
            check_time()
            t = (chunk[:, :, None] + (side * unit).astype(kind)).reshape(2, -1)
            found.append(grid.heights(t).reshape(-1, shares.size) @ shares.astype(kind))
        return np.concatenate(found) * side**2

    bar, side, budget = float(tolerance / mp.exp(grid.top)), 1.0, 4 * MAX_POINTS
    whole, total = integrals(cells, side, True), np.longdouble(0)
    while len(whole):
        side, budget = side / 2, budget - 4 * len(whole) * shares.size
        if budget < 0:
            return None
        cells = cells[:, :, None] + side * corners[:, None, :]
        # Long doubles are ten times slower, and the small squares do not need their digits.
        long = abs(whole).max() * 1e-14 * (1 + abs(grid.top)) > bar
        parts = integrals(cells.reshape(2, -1), side, long).reshape(-1, 4)
        rough = abs(parts.sum(axis=1) - whole) > bar
        total += parts[~rough].sum()
        cells, whole = cells[:, rough].reshape(2, -1), parts[rough].ravel()
    return grid.unscaled(total)


_grid = lru_cache(maxsize=16)(_Grid)
_best: dict[_Grid, tuple[int, Real]] = {}


def _remembered(grid: _Grid, bits: int, value: Real) -> Real:
    if len(_best) > 64:
        _best.clear()
    _best[grid] = (bits, value)
    return value


def cubature(expr: Expr, limits: Limits, prec: int) -> Real:
    """The integral to `prec` bits, less the guard bits that SymPy adds; infinity if it diverges."""
    if len(limits) > MAX_DIMENSIONS:
        raise TooComplex(
            f"{len(limits)} unknowns have no closed form here, and quadrature takes"
            f" {MAX_DIMENSIONS}. Use model.sample()."
        )
    grid, bits = _grid(expr, tuple(limits)), max(prec - GUARD_BITS, 12)
    if _best.get(grid, (0,))[0] >= bits:
        return _best[grid][1]
    cells = None if grid.axes is None else grid.cells(0.7 * bits + 8)
    if cells is None or grid.axes is None:
        return mp.inf
    available = np.finfo(np.longdouble if grid.extended else float).nmant - max(
        2, np.log2(1 + abs(grid.top)) - 3
    )
    values, limit = (
        (grid.in_floats, MAX_POINTS) if bits <= available else (grid.in_mpmath, MAX_EXACT_POINTS)
    )
    with mp.workprec(bits + 30):
        volume = abs(mp.det(mp.matrix(grid.axes.tolist())))
        estimates: list[Real] = []
        total = size = mp.zero
        for level in range(12):
            points = cells.shape[1] * 2 ** (level * grid.d)
            if grid.d == 2 and bits <= available and level > 3 and points > _EVEN_POINTS:
                tolerance = mp.ldexp(abs(estimates[-1]) / volume, -bits)
                if (found := _subdivided(grid, cells, tolerance)) is None:
                    break
                return _remembered(grid, bits, found * volume)
            if points > limit:
                break
            part, magnitude = grid.added(cells, level, values)
            total, size = total + part, size + magnitude
            estimates.append(total * volume / 2 ** (level * grid.d))
            if level < 2:
                continue
            scale = size * volume / 2 ** (level * grid.d)
            before, last = (abs(estimates[k] - estimates[k - 1]) / scale for k in (-2, -1))
            # Each halving shrinks the error by at least as much as the one before did.
            error = last * min(1, last / before if before else 1)
            if abs(total) < size * mp.ldexp(1, 4 - bits) and error < mp.ldexp(1, -bits):
                return mp.zero
            if error * size < abs(total) * mp.ldexp(1, -bits):
                return _remembered(grid, bits, estimates[-1])
    raise TooComplex(
        f"this integral in {grid.d} variables cannot be had to {int(bits * 0.3)} digits. Ask"
        " evalf() for fewer, or use model.sample()."
    )
