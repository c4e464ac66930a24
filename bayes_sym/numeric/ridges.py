"""Whether an integral in several variables is infinite, from its mass on the faces of a box.

The box grows on a log scale. Each face is searched for its crest, so a ridge is followed however
thin it gets, where a fixed grid would step over it. The integral is finite if the faces die away.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import lcm, log

import numpy as np
import sympy as sp
from sympy import Expr

from bayes_sym.errors import TooComplex
from bayes_sym.numeric import crests, landmarks
from bayes_sym.numeric.crests import FARTHEST_LINE
from bayes_sym.numeric.evaluate import evaluate, function_of
from bayes_sym.numeric.logarithms import Array, log_function
from bayes_sym.numeric.precision import Real, mp
from bayes_sym.numeric.scan import zeros_within

_MARGIN = 8  # how far, in logs, the box goes past every number in the formula
_LADDER = np.array([0.25, 0.5, 0.75, 1, 1.5, 2])  # a thin ridge is lost before the last of these
_STRETCHES = (1, 8, 64, 512, 4096)  # of the ladder, while the verdict is unclear
_DYING = -1.25  # over the last rung; a power of the log would have to be below -4
_LEVEL = -0.3  # the noise of a face's log mass
_GROWING = 5  # more than any power of the log that a density has
_SOARING = 1e5  # more than any power, so no log-normal turns it back
_NOISE = 0.05  # a log that floats get more wrong than this is not believed


@dataclass(frozen=True)
class _Scales:
    """From `start` on, one term of the formula is left, whose log is a line in the box's size.

    A slope that is not 0 is at least 1/`fineness`. A log-normal may rise until `turn`.
    """

    start: float
    fineness: int
    turn: float

    @staticmethod
    def of(expr: Expr) -> "_Scales":
        factors = [factor for factor in sp.Mul.make_args(expr) if factor.free_symbols]
        numbers = {n for f in factors for n in f.atoms(sp.Rational) if n != 0}
        powers = {p for f in factors for p in f.atoms(sp.Pow) if p.base.free_symbols}
        orders = [p.exp.as_coeff_Add()[0] for p in powers]
        orders += [
            part.as_coeff_Mul()[0]
            for f in factors
            for e in f.atoms(sp.exp)
            for part in sp.Add.make_args(e.args[0])
            if part.as_coeff_Mul()[1].is_Symbol
        ]
        spreads = [
            float(1 / abs(n))
            for f in factors
            if isinstance(f, sp.exp) and any(a.free_symbols for a in f.atoms(sp.log))
            for n in f.atoms(sp.Rational)
            if n != 0
        ]
        return _Scales(
            _MARGIN + max((abs(log(abs(n.p)) - log(n.q)) for n in numbers), default=0),
            lcm(*(n.q for n in orders if n.is_Rational)),
            8 * max(spreads, default=0),
        )

    def is_infinite(self, sizes: Array, masses: Array) -> bool | None:
        """From the log masses of one face at these sizes of the box. None if they do not tell."""
        if len(sizes) < 2:
            return None
        if masses[-1] == -np.inf or masses[-1] - masses[-2] < _DYING:
            return False
        first = np.searchsorted(sizes, sizes[-1] / 2 - 1e-9)
        rise, run = masses[-1] - masses[first], sizes[-1] - sizes[first]
        settled = max(self.start, 0 if rise > _SOARING else self.turn)
        if sizes[-1] < settled or masses[-1] - masses[-2] < _LEVEL:
            return None
        return True if rise > _GROWING or (rise > _LEVEL and run > 3 * self.fineness) else None


def _may_vanish(term: Expr) -> bool:
    """A number, an exponential, or a sum or product of those, has no zero."""
    if term.is_Add:
        return any(_may_vanish(part) or part.could_extract_minus_sign() for part in term.args)
    if term.is_Pow:
        return not term.exp.is_negative and _may_vanish(term.base)
    if term.is_Mul:
        return any(map(_may_vanish, term.args))
    return bool(term.free_symbols) and not isinstance(term, sp.exp)


def _walls(expr: Expr, u: Expr) -> set[float]:
    """Where a divisor in u alone vanishes, and so makes a pole all across the other variables."""
    divisors = landmarks.switches(expr, u, poles_only=True)
    own = (d for d in divisors if d.free_symbols == {u} and _may_vanish(d))
    return {float(evaluate(zero)) for d in own for zero in zeros_within(d, u, -sp.oo, sp.oo)}


class Box:
    """An integrand over all of space. `lines` are the variables that no log has stretched."""

    def __init__(self, expr: Expr, us: Sequence[Expr], lines: Sequence[bool]) -> None:
        self.signed, self.extended = log_function(expr, us)
        self.axes, self.scales = crests.axes_of(expr, us, lines), _Scales.of(expr)
        self._exact: Callable[..., Real] = function_of(expr, *us)
        self._has_poles = any(
            part.exp.is_negative and part.base.is_Add and all(map(_may_vanish, part.base.args))
            for part in expr.atoms(sp.Pow)
            if len(part.base.free_symbols) > 1
        )
        self._walls = [_walls(expr, u) for u in us]

    def _is_true(self, point: Array) -> bool:
        """Far out, a formula may cancel to noise in floats, and noise has crests too."""
        rough = self.signed(point[:, None])[0][0]
        with mp.workprec(60):
            try:
                exact = float(mp.log(abs(self._exact(*map(mp.mpf, point.tolist()), 20))))
            except TooComplex:
                return False
        return bool(abs(rough - exact) < _NOISE + 1e-9 * abs(exact))

    def _faces(self, k: int, places: Array, reach: Array, sign: int = 0) -> crests.Heights:
        """The log masses where variable k is at these places."""
        face, d = crests.surface_of(self.signed, sign), len(self.axes)
        for j in (j for j in range(d) if j != k):
            face = crests.across(face, self.axes[j], j, crests.scan_size(d))
        points = np.zeros((d + 1, len(places)))
        points[k], points[-1] = places, 1.5 * np.maximum(reach, self.scales.start)
        return face(points)

    def _outwards(
        self, k: int, sides: Sequence[int], sizes: Array, sign: int = 0
    ) -> crests.Heights:
        """The faces of boxes of these sizes, a row for each side."""
        axis, logs = self.axes[k], np.outer(sides, sizes).ravel()
        log, *rest = self._faces(k, axis.place(logs), np.abs(logs), sign)
        parts = (log + np.abs(logs) * axis.is_line, *rest)
        return crests.Heights(*(p.reshape(len(sides), len(sizes), *p.shape[1:]) for p in parts))

    def _at_poles(self, k: int, sign: int) -> Iterator[bool | None]:
        """A divisor such as x^2 + y^2 vanishes at a point inside, which is an end too."""
        sizes = self.scales.start * _LADDER
        centres = {0.0, *self.axes[k].marks} if self._has_poles else set()
        for centre, side in product(centres | self._walls[k], (-1, 1)):
            gaps = np.exp(-sizes) * max(1, abs(centre))
            found = self._faces(k, centre + side * gaps, sizes, sign)
            resolved = found.resolved & (gaps > 1e-12 * abs(centre))
            yield self._verdict(sizes, crests.Heights(found.log - sizes, resolved, found.crest))

    def _verdict(self, sizes: Array, faces: crests.Heights) -> bool | None:
        """From the faces up to the first that floats cannot resolve."""
        seen = faces.resolved
        kept = list(np.flatnonzero(seen & (np.cumsum(~seen & (np.cumsum(seen) > 0)) == 0)))
        if self.scales.is_infinite(sizes[kept], faces.log[kept]) is False:
            return False
        # Noise only adds mass, so it need be looked for only where the faces do not die away.
        while kept and not self._is_true(faces.crest[kept[-1]]):
            kept.pop()
        return self.scales.is_infinite(sizes[kept], faces.log[kept])

    def _diverges(self, sign: int) -> bool | None:
        verdicts: dict[tuple[int, int], bool | None] = {}
        for k, axis in enumerate(self.axes):
            sides = [-1, 1]
            for stretch in _STRETCHES:
                sides = [side for side in sides if verdicts.get((k, side)) is None]
                sizes = self.scales.start * stretch * _LADDER
                if not sides or (axis.is_line and stretch > 1 and sizes[-1] > FARTHEST_LINE):
                    break
                sizes *= min(1, FARTHEST_LINE / sizes[-1]) if axis.is_line else 1
                faces = zip(*self._outwards(k, sides, sizes, sign), strict=True)
                for side, own in zip(list(sides), map(crests.Heights._make, faces), strict=True):
                    verdict = verdicts[k, side] = self._verdict(sizes, own)
                    if verdict:
                        return True
                    if verdict is None and not (own.resolved[-1] and self._is_true(own.crest[-1])):
                        sides.remove(side)  # floats will do no better farther out
        found = set(verdicts.values())
        for k in range(len(self.axes)):
            found.update(self._at_poles(k, sign))
        return True if True in found else None if None in found else False

    @cached_property
    def infinities(self) -> frozenset[int]:
        """The signs of the parts of the integral that are infinite."""
        with np.errstate(all="ignore"):
            if self._diverges(0) is False:
                return frozenset()
            verdicts = {sign: self._diverges(sign) for sign in (1, -1)}
        if None in verdicts.values() or not any(verdicts.values()):
            raise TooComplex(
                f"whether this integral in {len(self.axes)} variables is finite cannot be decided:"
                " its tail falls too slowly, or along too thin a ridge. Use lighter-tailed priors."
            )
        return frozenset(sign for sign, infinite in verdicts.items() if infinite)

    def reach(self, share: float) -> float:
        """The size of a box outside which a finite integral has less than this share."""
        sizes, top = self.scales.start * _LADDER[:4], -np.inf
        with np.errstate(all="ignore"):
            while sizes[-1] < self.scales.start * _STRETCHES[-1] * 4:
                logs = np.array(
                    [self._outwards(k, (-1, 1), sizes).log for k in range(len(self.axes))]
                )
                top, last = max(top, logs.max()), logs[:, :, -1].max()
                if last + log(sizes[-1]) < top + log(share):
                    return float(sizes[-1])
                sizes = sizes[-1:] * 2
        raise TooComplex(
            "this integral's tail falls too slowly for quadrature. Use model.sample()."
        )
