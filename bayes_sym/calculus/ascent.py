"""The peaks of a smooth term that has no formula: found in floats, refined by Newton's method."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import mentions
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.terms import Term
from bayes_sym.calculus.candidates import rough
from bayes_sym.calculus.cases import switches
from bayes_sym.calculus.climbing import Ends, Log, climbed, heights_at
from bayes_sym.calculus.maximum import log_slope
from bayes_sym.calculus.rules import pieces
from bayes_sym.errors import TooComplex
from bayes_sym.numeric import landmarks
from bayes_sym.numeric.cubature import on_whole_lines
from bayes_sym.numeric.evaluate import evaluate, function_of, rational, sign_of, signs_of
from bayes_sym.numeric.logarithms import Array, log_function
from bayes_sym.numeric.nodes import Bound, Opaque
from bayes_sym.numeric.precision import Real, infinite, mp, to_relative
from bayes_sym.numeric.substitution import put

MAX_VARIABLES = 20
_ROUND = 64  # bits; near requests share one refinement
_FEW_PEAKS = 4  # more tied peaks are listed only if each was reached by _SURE climbs
_SURE = 3
_SIMPLE = 1000  # the largest denominator of a peak that is tried as a fraction
_SCOUTS = 4000  # points from which the starts are chosen
_CLIMBS = (6, 2400, 96)  # at least, over the squared dimension, and at most
_MORE_ROUNDS = 3  # of climbs, once a second peak has shown itself
_MAX_COMPONENTS = 24  # of mixtures, that are each climbed alone
_LEVEL = 1e-6  # log heights this close may tie, and exact arithmetic decides
_BEYOND = 30.0  # in the log of the distance to an edge


def _no_peak() -> TooComplex:
    return TooComplex(
        "the maximum is not a smooth peak: it may lie on a ridge or at infinity. Use a proper"
        " prior, or the mean."
    )


def _is_curved(hessian: Any, bits: int) -> bool:
    """On a ridge the last pivot is no more than the error of the differences."""
    lower = mp.cholesky(-(hessian + hessian.T) / 2)
    return all(lower[k, k] ** 2 > mp.ldexp(-hessian[k, k], -bits + 4) for k in range(hessian.rows))


@lru_cache(maxsize=32)
def _newton(
    gradient: tuple[Expr, ...], variables: tuple[Expr, ...], start: tuple[Expr, ...], bits: int
) -> Any:
    """The peak near `start`; None if there is none with a curvature in every direction."""
    slopes = [function_of(slope, *variables) for slope in gradient]
    with mp.workprec(2 * bits + 60):
        x = mp.matrix([evaluate(value, 60) for value in start])

        def at(point: Any) -> Any:
            return mp.matrix([slope(*point, mp.prec) for slope in slopes])

        for _ in range(40):
            here, h = at(x), mp.ldexp(mp.norm(x) or 1, -bits - 20)
            hessian = mp.matrix(
                [list((at(x + h * mp.eye(len(x))[:, k]) - here) / h) for k in range(len(x))]
            )
            try:
                step = mp.cholesky_solve(-(hessian + hessian.T) / 2, here)
            except (ValueError, ZeroDivisionError):
                break
            x += step
            if mp.norm(step) <= mp.ldexp(mp.norm(x), -bits) or mp.norm(step) < mp.ldexp(
                1, -3 * bits
            ):
                return x if _is_curved(hessian, bits) else None
    return None


class Summit(Opaque):
    """Summit(gradient, variables, start, k): coordinate k of the peak that lies near `start`."""

    is_commutative = is_number = is_opaque = True
    free_symbols: set[Expr] = set()  # noqa: RUF012

    def digits(self, prec: int) -> Real:
        *tuples, k = self.args

        def compute(bits: int) -> tuple[Real, Real]:
            x = _newton(*map(tuple, tuples), -(-bits // _ROUND) * _ROUND)
            if x is None:
                raise _no_peak()
            return x[int(k)], mp.norm(x)

        return to_relative(compute, prec, "the joint mode")

    def zero_if(self) -> Expr | None:
        """At 0, its slope less those multiples of the other slopes that seem to make it up."""
        gradient, variables, start, k = self.args
        slopes = [put(slope, {variables[k]: S.Zero}) for slope in gradient]
        own, others = slopes.pop(k), [x for x in variables if x != variables[k]]
        at = dict(zip(variables, start, strict=True))
        bends = np.array(
            [[float(rough(put(s.diff(x), at))) for x in others] for s in (own, *slopes)]
        )
        if not np.isfinite(bends).all():
            return own
        weights = np.linalg.lstsq(bends[1:].T, bends[0])[0]
        pairs = zip(weights.tolist(), slopes, strict=True)
        return own - sp.Add(*(sp.Rational(w).limit_denominator(_SIMPLE) * s for w, s in pairs))

    def _sympystr(self, printer: Any) -> str:
        return f"argmax({self.args[1][self.args[3]]})"


class Box(NamedTuple):
    """A term on a product of ranges, and the original variables as formulas in its own."""

    term: Term
    limits: list[tuple[Expr, Expr, Expr]]
    values: dict[Expr, Expr]


def boxes(term: Term, variables: Sequence[Expr], facts: Facts) -> Iterator[Box]:
    """The term in pieces. A range that moves with other variables is mapped to a fixed one."""
    if not variables:
        yield Box(term, [], {})
        return
    *outer, x = variables
    if x in facts.integers or len(variables) > MAX_VARIABLES:
        raise TooComplex(
            f"a joint maximum with no formula is sought in at most {MAX_VARIABLES} continuous"
            " variables, and in discrete ones of short range. Fix or truncate some of them."
        )
    for bounds, low, high in pieces(Term(region=term.region), x, facts):
        rest, value = bounds.scaled(term.powers), x
        if mentions(low, outer) or mentions(high, outer):
            if infinite(low) or infinite(high):
                value, high = high - x if infinite(low) else low + x, sp.oo
            else:
                value, high = low + (high - low) * x, S.One
            low = S.Zero
        for box in boxes(rest, outer, facts):
            own = {x: put(value, box.values)}
            if moved := box.term.put({y: v for y, v in own.items() if y != v}):
                yield Box(moved, [(x, low, high), *box.limits], box.values | own)


class _Landscape:
    """A box's log density, with each variable stretched onto the whole line."""

    def __init__(self, box: Box) -> None:
        self.limits = box.limits[::-1]
        self.variables = [x for x, _, _ in self.limits]
        self.us, self.values, _ = on_whole_lines(box.limits)
        self.expr = put(box.term.value, self.values)
        self.log, self.rng = self._log_of(self.expr), np.random.default_rng(0)
        self.walled = np.array([not (infinite(a) and infinite(b)) for _, a, b in self.limits])
        numbers = [float(n) for n in self.expr.atoms(sp.Rational) if 1e-100 < abs(n) < 1e100]
        self.marks = [self._marks(k, sorted({1.0, *numbers})) for k in range(len(self.us))]
        least, scale, most = _CLIMBS
        self.count = int(np.clip(scale / len(self.us) ** 2, least, most))

    def _log_of(self, expr: Expr) -> Log:
        signed = log_function(expr, self.us)[0]
        return lambda u: signed(u)[0]

    def point(self, place: Array) -> dict[Expr, Expr]:
        """The variables' values at a place."""
        at = {u: rational(mp.mpf(v)) for u, v in zip(self.us, place.tolist(), strict=True)}
        return {x: rational(rough(put(value, at))) for x, value in self.values.items()}

    def _marks(self, k: int, numbers: list[float]) -> list[Array]:
        """Three pools of values for a coordinate: its centres, the formula's numbers, and noise."""
        centres = [float(c) for c in landmarks.centres(self.expr, self.us[k])]
        noise = self.rng.normal(size=(4, 200)) * np.array([[0.05], [1], [2], [8]])
        if self.walled[k]:
            noise[2] = self.rng.logistic(size=200)  # even, between two edges
            logs = np.log(np.abs(numbers))
            own = [*logs, *-logs, *logs / 2, -_BEYOND, _BEYOND]
        else:
            own = [*numbers, *np.negative(numbers)]
        return [np.array(centres or own), np.array([0.0, *own]), noise.ravel()]

    def starts(self, log: Log, count: int, known: Array | None = None) -> Array:
        """The highest of many scattered points, and as many more taken at random."""
        columns = []
        for k, pools in enumerate(self.marks):
            # Peaks of a symmetric model share their coordinates, in other orders.
            pools = pools if known is None else [*pools, known[:, k], known.ravel()]
            picks = [self.rng.choice(pool, _SCOUTS) for pool in pools]
            columns.append(np.choose(self.rng.integers(len(pools), size=_SCOUTS), picks))
        points: Array = np.stack(columns, axis=1)
        # A round number may be a saddle, from which no climb would start.
        points[::2] += 0.1 * self.rng.normal(size=points[::2].shape)
        points = np.unique(points, axis=0)
        heights = heights_at(log, points)
        order = np.argsort(-heights)[: np.isfinite(heights).sum()]
        return points[[*order[: count // 2], *self.rng.permutation(order)[: count // 2]]]

    def _components(self) -> list[Expr]:
        """Each summand of a mixture with the other factors: its peak may hide under the others."""
        factors = sp.Mul.make_args(self.expr)
        sums = [f for f in factors if f.is_Add and len(f.free_symbols) and f.has(sp.exp, sp.Pow)]
        rest = sp.Mul(*(f for f in factors if f not in sums))
        return [rest * part for f in sums for part in f.args if part.free_symbols]

    def ends(self) -> Ends:
        starts = [self.starts(self.log, self.count)]
        components = self._components()
        for component in components if len(components) <= _MAX_COMPONENTS else ():
            log = self._log_of(component)
            starts.append(climbed(log, self.starts(log, 4), self.walled).places)
        found = climbed(self.log, np.vstack(starts), self.walled)
        for _ in range(_MORE_ROUNDS):
            live = np.isfinite(found.heights)
            distinct = self.distinct(found, live)
            # Climbs that reach one point of an edge stop at many places on the way to it.
            inner = [own for own in distinct if self.is_inner(found.places[own[0]])]
            if not distinct or (len(inner) < 2 and np.ptp(found.heights[live]) < _LEVEL):
                break
            known = found.places[[group[0] for group in distinct]]
            more = climbed(self.log, self.starts(self.log, self.count, known), self.walled)
            found = Ends(*map(np.concatenate, zip(found, more, strict=True)))
        return found

    def is_inner(self, place: Array) -> bool:
        return bool(abs(place * self.walled).max() < _BEYOND / 5)

    def distinct(self, ends: Ends, chosen: Array) -> list[list[int]]:
        """The chosen climbs, grouped by where they ended, the highest first."""
        groups, left = [], np.flatnonzero(chosen)[np.argsort(-ends.heights[chosen])]
        while len(left):
            apart = (
                np.linalg.pinv(ends.axes[left[0]]) @ (ends.places[left] - ends.places[left[0]]).T
            )
            near = abs(apart).max(0) < 1e-2
            groups.append(left[near].tolist())
            left = left[~near]
        return groups

    def face(self, place: Array, height: float) -> tuple[Expr, Expr] | None:
        """A variable and an end of its range, towards which the log does not fall from here."""
        for k, (x, low, high) in enumerate(self.limits):
            sides = [(-1, low), (1, high)] if not infinite(low) else [(-1, high)]
            for side, end in sorted(sides, key=lambda pair: -pair[0] * place[k]):
                steps = side * np.outer([1, 3, _BEYOND / 3], np.eye(len(place))[k])
                level = heights_at(self.log, place + steps).min() > height - _LEVEL
                if not infinite(end) and (
                    level or side * place[k] > _BEYOND and self._rises(place, k)
                ):
                    return x, end
        return None

    def _rises(self, place: Array, k: int) -> bool:
        """Floats run out beside an upper edge, so the way there has to tell."""
        way = np.tile(place, (2, 1))
        way[:, k] = np.sign(place[k]) * np.array([_BEYOND / 3, _BEYOND / 2])
        far, near = heights_at(self.log, way)
        return bool(near >= far and not np.isfinite(heights_at(self.log, 2 * place)))


def basins(log: Expr, us: Sequence[Expr]) -> Ends:
    """The distinct peaks of a log density on the whole of space."""
    limits = [(u, -sp.oo, sp.oo) for u in reversed(us)]
    land = _Landscape(Box(Term(((S.Exp1, log),)), limits, {}))
    ends = land.ends()
    firsts = [group[0] for group in land.distinct(ends, np.isfinite(ends.heights))]
    return Ends(*(part[firsts] for part in ends))


def _refined(box: Box, start: dict[Expr, Expr]) -> dict[Expr, Expr]:
    """The peak near a point: as fractions if the gradient is exactly 0 there, else as nodes."""
    bound = {x: Bound(x.name) for x in start}
    gradient = [put(log_slope(box.term.parted([x])[1], x), bound) for x in start]
    parts = tuple(gradient), tuple(bound.values()), tuple(start.values())
    if (peak := _newton(*parts, _ROUND)) is None:
        raise _no_peak()
    near = dict(zip(start, map(rational, peak), strict=True))
    if not all(
        sign_of(near[x] - low) == 1 == sign_of(high - near[x]) for x, low, high in box.limits
    ):
        raise _no_peak()
    simple = {x: value.limit_denominator(_SIMPLE) for x, value in near.items()}
    if all(abs(simple[x] - near[x]) < 2.0 ** (8 - _ROUND) for x in start):
        at = {bound[x]: value for x, value in simple.items()}
        if all(signs_of(put(slope, at)) == {0} for slope in gradient):
            return simple
    return {x: Summit(*(sp.Tuple(*part) for part in parts), S(k)) for k, x in enumerate(start)}


class Found(NamedTuple):
    """The greatest log height seen in floats, and the peaks and the faces that reach it."""

    top: float
    places: list[dict[Expr, Expr]]
    faces: list[tuple[Expr, Expr]]
    is_ridge: bool = False  # or has more peaks than can be listed


def search(box: Box) -> Found:
    """For a smooth term whose constants are numbers."""
    variables = [x for x, _, _ in box.limits[::-1]]
    rough = box.term.value.atoms(Opaque, sp.floor, sp.ceiling)
    if switches(box.term, variables) or any(part.free_symbols for part in rough):
        raise TooComplex(
            f"the joint maximum in {', '.join(x.name for x in variables)} has no formula, and the"
            " density has an integral or a curved break in it. Add the other unknowns to the"
            " target, or ask for each marginal mode."
        )
    land = _Landscape(box)
    ends = land.ends()
    if not np.isfinite(top := float(ends.heights.max(initial=-np.inf))):
        raise _no_peak()
    tied = ends.heights > top - _LEVEL * (1 + _LEVEL * abs(top))
    faces = {k: land.face(ends.places[k], ends.heights[k]) for k in np.flatnonzero(tied)}
    tied[[k for k, face in faces.items() if face]] = False
    groups = land.distinct(ends, tied)
    # If one of many peaks was hardly reached, or if they come in waves, others were not reached.
    is_wavy = box.term.value.has(sp.sin, sp.cos, sp.tan)
    if len(groups) > _FEW_PEAKS and (is_wavy or min(map(len, groups)) < _SURE):
        # Those near an edge may all be on their way to one corner.
        if sum(land.is_inner(ends.places[own[0]]) for own in groups) <= _FEW_PEAKS:
            raise _no_peak()
        return Found(top, [], [], True)
    places = [_refined(box, land.point(ends.places[first])) for first, *_ in groups]
    return Found(top, places, list(dict.fromkeys(filter(None, faces.values()))))
