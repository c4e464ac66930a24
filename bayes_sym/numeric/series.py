"""Sums over a range of integers, however long."""

from collections.abc import Callable
from fractions import Fraction
from functools import cache, lru_cache

import sympy as sp
from sympy import Expr

from bayes_sym.errors import TooComplex
from bayes_sym.numeric import landmarks
from bayes_sym.numeric.evaluate import evaluate, function_of
from bayes_sym.numeric.precision import Real, mp
from bayes_sym.numeric.profile import profile
from bayes_sym.numeric.special import Indicator
from bayes_sym.numeric.substitution import STEPS, put
from bayes_sym.numeric.survey import Survey

_DIRECT = 3000  # ranges up to this long are added term by term
_MAX_STEPPED = 30_000
_RUN = 400  # terms added one by one on each side of a peak or an end


@cache
def _gregory(k: int) -> Fraction:
    """The coefficient of z^k in z / log(1 + z)."""
    if k == 0:
        return Fraction(1)
    return -sum((_gregory(k - j) * Fraction((-1) ** j, j + 1) for j in range(1, k + 1)), Fraction())


def _end_correction(f: Callable[[int], Real], start: int, side: int, allowed: Real) -> Real:
    """Gregory's formula: what a sum from `start` has beyond the integral, by differences."""
    row, total = [f(start + side * j) for j in range(60)], mp.zero
    for k in range(1, len(row)):
        term = row[0] * _gregory(k).numerator / _gregory(k).denominator
        total += term
        if abs(term) <= allowed:
            return total
        row = [b - a for a, b in zip(row, row[1:], strict=False)]
    raise TooComplex("a long sum is too irregular for the digits asked. Ask for fewer.")


def _between_integers(expr: Expr, x: Expr, low: Expr, high: Expr) -> list[int]:
    """Where a formula that may turn many times peaks, as a function of a real number."""
    smooth = not expr.has(sp.floor, sp.ceiling, sp.Piecewise, Indicator)
    if not (smooth and (landmarks.waves(expr, x) or landmarks.is_tangled(expr, x))):
        return []
    survey = Survey(expr, x, low, high, 50, weighted=False)
    with survey.working():
        return [int(axis.point(u)[0]) for axis, peaks in survey.peaks.items() for u, _ in peaks]


def integer_peaks(expr: Expr, x: Expr, low: Expr, high: Expr, bits: int) -> list[int]:
    """The local maxima of |expr| that a widening search from the ends and the centres brackets."""
    f, marks = on_integers(expr, x, bits), [int(c) for c in landmarks.centres(expr, x)]
    anchors = [int(end) for end in (low, high) if end.is_Integer] + marks[:20] or [0]
    offsets = [0, *(side * round(1.6**k) for k in range(90) for side in (-1, 1))]
    first, last = (int(end) if end.is_Integer else float(end) for end in (low, high))
    near = {a + d for a in anchors for d in offsets}
    near |= {k + d for k in _between_integers(expr, x, low, high) for d in (-1, 0, 1, 2)}
    points = sorted(k for k in near if first <= k <= last)
    found = []
    for i, b in enumerate(points):
        a, c = points[max(i - 1, 0)], points[min(i + 1, len(points) - 1)]
        if f(b) and abs(f(a)) <= abs(f(b)) >= abs(f(c)):
            while c - a > 2:
                x = (a + b) // 2 if b - a > c - b else (b + c + 1) // 2
                if abs(f(x)) > abs(f(b)):
                    a, b, c = (a, x, b) if x < b else (b, x, c)
                else:
                    a, c = (x, c) if x < b else (a, x)
            found.append(b)
    return found


def on_integers(
    expr: Expr, x: Expr, bits: int, doubts: list[Real] | None = None
) -> Callable[[int], Real]:
    """`expr` as a function of an integer, remembering its values.

    `doubts` collects the errors of those that could not be given their digits.
    """
    if expr.has(sp.floor, sp.ceiling, sp.Piecewise, Indicator):  # a rounded 12/3 may fall below 4
        return cache(lambda k: evaluate(put(expr, {x: sp.Integer(k)}), bits))
    f = function_of(expr, x)

    @cache
    def term(k: int) -> Real:
        value = f(mp.convert(k), bits)
        if f.doubt and doubts is not None:
            doubts.append(f.doubt)
        return value

    return term


def _stepped(
    f: Callable[[int], Real], smooth: Expr, x: Expr, low: Expr, high: Expr, bits: int
) -> tuple[Real, Real]:
    """A sum with jumps is no integral, so it is added term by term wherever it matters."""
    g, terms = on_integers(smooth, x, 30), dict[int, Real]()
    peaks = integer_peaks(smooth, x, low, high, 30)
    top, found = max((abs(g(k)) for k in peaks), default=mp.zero), mp.zero
    for k, side in ((peak, side) for peak in peaks for side in (-1, 1)):
        while low <= k <= high and abs(g(k)) * (1 + abs(k)) > mp.ldexp(
            found or mp.ldexp(top, -3000), -bits - 8
        ):
            terms[k] = f(k)
            found, k = max(found, abs(terms[k])), k + side
            if len(terms) > _MAX_STEPPED:
                raise TooComplex(
                    f"a sum with jumps has more than {_MAX_STEPPED:,} terms that matter. Narrow its"
                    " range."
                )
    return mp.fsum(terms.values()), mp.fsum(terms.values(), absolute=True)


@lru_cache(maxsize=48)
def series(expr: Expr, x: Expr, low: Expr, high: Expr, bits: int) -> tuple[Real, Real]:
    """The sum of `expr` for x from low to high, and the scale of its error."""
    doubts: list[Real] = []
    total, scale = _summed(on_integers(expr, x, bits + 70, doubts), expr, x, low, high, bits)
    if mp.fsum(doubts) > mp.ldexp(scale, -bits):
        raise TooComplex(
            f"the terms of the sum over {x.name} cancel beyond every precision. Write them without"
            " the subtraction."
        )
    return total, scale


def _summed(
    f: Callable[[int], Real], expr: Expr, x: Expr, low: Expr, high: Expr, bits: int
) -> tuple[Real, Real]:
    with mp.workprec(bits + 80):
        if high - low <= _DIRECT:
            values = [f(k) for k in range(int(low), int(high) + 1)]
            return mp.fsum(values), mp.fsum(values, absolute=True)
        steps = [
            factor
            for factor in sp.Mul.make_args(expr)
            if factor.has(Indicator, *STEPS, sp.Piecewise)
        ]
        if steps:
            return _stepped(f, expr / sp.Mul(*steps), x, low, high, bits)
        peaks = integer_peaks(expr, x, low, high, 50)
        if not peaks:  # every term that was seen is 0, unless some are only in doubt
            start = int(low) if low.is_Integer else int(high) - 1 if high.is_Integer else 0
            return f(start) + f(start + 1), mp.zero
        allowed = max(abs(f(k)) for k in peaks) * mp.ldexp(1, -bits - 8)
        exact: set[int] = set()
        for anchor in [*peaks, *(int(end) for end in (low, high) if end.is_Integer)]:
            for side in (-1, 1):
                for k in range(anchor, anchor + side * _RUN, side):
                    if not low <= k <= high:
                        break
                    exact.add(k)
                    if abs(f(k)) * (1 + abs(k)) < allowed and abs(k - anchor) > 8:
                        break
        parts = [f(k) for k in exact]
        edges = [low - 1, *map(sp.Integer, sorted(exact)), high + 1]
        for before, after in zip(edges, edges[1:], strict=False):
            a, b = before + 1, after - 1
            ends = [(int(end), side) for end, side in ((a, 1), (b, -1)) if end.is_Integer]
            if a > b or all(abs(f(k)) * (1 + abs(k)) < 2 * allowed for k, _ in ends):
                continue
            if b - a < 2 * _RUN:
                parts += [f(k) for k in range(int(a), int(b) + 1)]
                continue
            # So far from any peak the terms change slowly, and the sum is nearly an integral.
            parts.append(profile(expr, x, a, b, bits + 8).total)
            parts += [_end_correction(f, k, side, allowed) for k, side in ends]
        return mp.fsum(parts), mp.fsum(parts, absolute=True)
