"""Candidates for the top of a density, and the choice among them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import sympy as sp
from sympy import Expr

from bayes_sym.algebra.constraints import Region
from bayes_sym.errors import AmbiguousMode, TooComplex
from bayes_sym.numeric.evaluate import evaluate, function_of, rational
from bayes_sym.numeric.nodes import Apex, Bound, Opaque
from bayes_sym.numeric.precision import Indistinct, Real, exclusive, mp
from bayes_sym.numeric.substitution import put

MAX_MODES = 100_000
# Heights are compared at each precision in turn, and those that agree at the last one tie.
# Peaks of a mixture 30 standard deviations apart differ only past the 600th bit.
_TIERS = (40, 128, 1024)
_COSTLY = 128  # bits; the last tier for many candidates, or for heights that hold an integral
FEW_TIES = 8
_SLACK = 8  # bits that rounding may cost
_GUARD = 12  # bits that evaluation asks for beyond those that it keeps
_NARROW = 50  # bits
_SAME_PLACE = 100  # bits


class ManyModes(AmbiguousMode, TooComplex):
    """The highest points are too many to list. `mode` reports a tie, and `modes` refuses."""


class Optimum(NamedTuple):
    """A highest point, if the constants lie in `where`.

    Where the top is flat, some entries of `place` still hold a variable, which lies in `stretch`.
    """

    place: dict[Expr, Expr]
    height: Expr
    where: Region = ()
    stretch: Region = ()

    @property
    def free(self) -> frozenset[Expr]:
        """The variables along which the top is flat."""
        return frozenset(x for v in self.place.values() for x in v.free_symbols if x in self.place)


class Height(Opaque):
    """Height(f, variables, place): f at a peak that has no formula.

    With the peak's nodes put in, SymPy would evaluate them again in building each function.
    """

    is_commutative = is_number = is_opaque = True
    free_symbols: set[Expr] = set()  # noqa: RUF012

    def digits(self, prec: int) -> Real:
        f, variables, place = self.args
        # The peak may be far narrower than its distance from 0.
        return function_of(f, *variables)(*(rough(v, prec + _NARROW) for v in place), prec)

    def _sympystr(self, printer: Any) -> str:
        return f"max({printer._print(self.args[0])})"


class Roughly(Height):
    """Roughly(log, bits): a height that is known only to so many bits, as a limit is."""

    def digits(self, prec: int) -> Real:
        if prec > self.args[1] + _GUARD:
            raise TooComplex(
                "this maximum is a limit or lies on a ridge, and is known to few digits. Ask for"
                " fewer."
            )
        return evaluate(sp.exp(self.args[0], evaluate=False), prec)

    def _sympystr(self, printer: Any) -> str:
        return str(sp.exp(self.args[0].evalf(8)))


def roughly(log: Real, bits: int) -> Expr:
    return sp.oo if log == mp.inf else Roughly(rational(mp.mpf(log)), sp.Integer(bits))


def height_at(value: Expr, place: Mapping[Expr, Expr]) -> Expr:
    """A formula in the variables at a point."""
    if not any(v.has(Opaque) for v in place.values()) or not value.free_symbols <= place.keys():
        return put(value, place)
    bound = {x: Bound(x.name) for x in place}
    return Height(put(value, bound), sp.Tuple(*bound.values()), sp.Tuple(*place.values()))


def check_modes(count: int | Expr, what: object) -> None:
    if count > MAX_MODES:
        raise ManyModes(
            f"{what} has more than {MAX_MODES:,} modes, too many to list. Use the mean or the"
            " median."
        )


def depends_on_constants() -> TooComplex:
    return TooComplex(
        "which of several candidates is highest depends on the constants. Give them values."
    )


def _size(height: Expr, bits: int) -> Real:
    size = abs(evaluate(height, bits))
    if mp.isnan(size):
        raise TooComplex(
            "the density has no value at a candidate for its maximum. Use the mean or the median."
        )
    return size


def _at_top(heights: Sequence[Expr], among: list[int], bits: int) -> list[int]:
    with mp.workprec(bits + 20):
        sizes = {height: _size(height, bits + 20) for height in {heights[k] for k in among}}
        bar = max(sizes.values(), default=0) * (1 - mp.ldexp(1, _SLACK - bits))
    return [k for k in among if bar and sizes[heights[k]] >= bar]


@exclusive
def tallest(heights: Sequence[Expr]) -> list[int]:
    """The places in the list of the numbers that tie for the greatest size, unless that is 0."""
    if all(height.is_Rational for height in heights):
        top = max(map(abs, heights), default=0)
        return [k for k, height in enumerate(heights) if top and abs(height) == top]
    left = list(range(len(heights)))
    if known := {own: own.args[1] for height in heights for own in height.atoms(Roughly)}:
        exact = {own: sp.exp(own.args[0], evaluate=False) for own in known}
        left = _at_top([put(height, exact) for height in heights], left, int(min(known.values())))
        if any(heights[k].has(Roughly) for k in left):
            return left
    for bits in _TIERS:
        own = {heights[k] for k in left}
        if bits > _COSTLY and (
            len(own) > FEW_TIES or any(h.has(sp.Integral, sp.Sum, Apex) for h in own)
        ):
            break
        left = _at_top(heights, left, bits)
        if len({heights[k] for k in left}) < 2:
            break
    return left


@exclusive
def rough(number: Expr, bits: int = 53) -> Real:
    """A coordinate's value, which is 0 if it cannot be told from that."""
    try:
        return evaluate(number, bits)
    except Indistinct:
        return mp.zero


def coincide(a: Mapping[Expr, Expr], b: Mapping[Expr, Expr]) -> bool:
    """Are they one point, perhaps spelled differently?"""

    def same(p: Expr, q: Expr) -> bool:
        if p == q or not (p.is_number and q.is_number) or (p.is_Number and q.is_Number):
            return bool(p == q)
        with mp.workprec(_SAME_PLACE + 20):
            u, v = (rough(value, _SAME_PLACE + 20) for value in (p, q))
            return bool(mp.isfinite(u) and abs(u - v) <= mp.ldexp(abs(u), -_SAME_PLACE))

    return all(same(a[x], b[x]) for x in a)


def _once_each(optima: Sequence[Optimum]) -> list[Optimum]:
    """Neighbouring cells find the same point on their border, perhaps spelled differently."""
    plain: list[Optimum] = []
    others: list[Optimum] = []
    once = {(frozenset(o.place.items()), o.stretch if o.free else ()): o for o in optima}
    for optimum in once.values():
        (others if any(v.args for v in optimum.place.values()) else plain).append(optimum)
    for optimum in sorted(others, key=lambda o: len(str(o.place))):
        if not any(coincide(optimum.place, kept.place) for kept in plain):
            plain.append(optimum)
    return plain


@exclusive
def best(optima: Iterable[Optimum]) -> list[Optimum]:
    """Those that tie for the top, each once."""
    found = [optimum for optimum in optima if optimum.height != 0]
    if len(found) < 2:
        return found
    if any(optimum.where or not optimum.height.is_number for optimum in found):
        raise depends_on_constants()
    return _once_each([found[k] for k in tallest([optimum.height for optimum in found])])
