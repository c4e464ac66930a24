"""All the highest points of a density whose constants are numbers."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import size
from bayes_sym.algebra.constraints import within
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.terms import Term
from bayes_sym.calculus.candidates import (
    FEW_TIES,
    MAX_MODES,
    check_modes,
    height_at,
    rough,
    tallest,
)
from bayes_sym.calculus.maximum import log_slope
from bayes_sym.calculus.solving import Span, roots
from bayes_sym.errors import TooComplex
from bayes_sym.numeric.evaluate import distinct, evaluate, rational, rounded, sign_of, signs_of
from bayes_sym.numeric.level_sets import outline, turns
from bayes_sym.numeric.nodes import Apex, Opaque, Root, bind
from bayes_sym.numeric.precision import Real, exclusive, infinite, mp
from bayes_sym.numeric.roots import Axis
from bayes_sym.numeric.series import integer_peaks, on_integers
from bayes_sym.numeric.substitution import STEPS, put
from bayes_sym.numeric.survey import Survey

_BITS = 128  # heights that agree to about this many bits are compared more closely
_MAX_LISTED = 5000
_NEIGHBOURS = 4  # on each side of a top, since a mass may alternate
_MAX_RUNS = 4  # of ties that a search finds on a long range; more of them suggest a period


class Peak(NamedTuple):
    """`place` is a point, or an Interval or a Range on which the density is flat.

    `formula` is the density about it, unless its height is only a limit.
    """

    place: Expr
    height: Real
    formula: Expr | None = None


def _covers(span: Span, a: Expr, b: Expr) -> bool:
    return all(p == q or sign_of(q - p) != -1 for p, q in ((span.low, a), (b, span.high)))


def disjoint(spans: Sequence[Span], discrete: bool) -> list[tuple[Term, Expr, Expr]]:
    """The sum of overlapping spans with numeric ends, as pieces in order."""
    spans = [Span(term, low, high + int(discrete)) for term, low, high in spans]
    found = []
    for a, b in pairwise(distinct(end for span in spans for end in span[1:])):
        if terms := [span.term for span in spans if _covers(span, a, b)]:
            whole = (
                terms[0] if len(terms) == 1 else Term.of(sp.Add(*(term.value for term in terms)))
            )
            found.append((whole, a, b - int(discrete)))
    return found


def inside(low: Expr, high: Expr, share: Expr = S.Half) -> Expr:
    """A point between two ends."""
    if infinite(low):
        return 2 * share - 1 if infinite(high) else high - 2 * share
    return low + 2 * share if infinite(high) else low + (high - low) * share


def _upright(term: Term, x: Expr, low: Expr, high: Expr) -> Term:
    """A factor of a density may be negative throughout, with its sign in another factor."""
    points = (inside(low, high, S(k) / 7) for k in (3, 5, 1))
    signs = (signs_of(put(term.value, {x: point})) for point in points)
    sign = next((max(own) for own in signs if len(own) == 1 and 0 not in own), 1)
    return term.scaled([(S.NegativeOne, S.One)]) if sign < 0 else term


def _stationary(term: Term, x: Expr, a: Expr, b: Expr) -> Expr:
    slope = log_slope(term.parted([x])[1], x)
    if slope.has(sp.Derivative, sp.Subs):
        return Apex(*bind(Term(term.parted([x])[1]).value, x), a, b)
    simple = size(slope, 40) < 40 and not slope.has(sp.Integral)
    for root, region in (simple and roots(slope, x, Facts(within(x, a, b, ">")))) or ():
        if not region and sign_of(root - a) == 1 == sign_of(b - root):
            return root
    return Root(*bind(slope, x), a, b)


def _at_end(value: Expr, x: Expr, end: Expr, last: Real, before: Real) -> Peak:
    exact = mp.nan if infinite(end) else abs(evaluate(put(value, {x: end}), _BITS + 20))
    if mp.isfinite(exact) and abs(exact - last) <= 1e-6 * last:
        return Peak(end, exact, value)
    return Peak(end, mp.inf if last > before * (1 + 1e-9) else last)


def _on_axis(survey: Survey, axis: Axis, term: Term, x: Expr) -> Iterator[Peak]:
    points = outline(survey, axis)
    if len(points) == 1:
        yield Peak(sp.Interval(axis.low, axis.high), points[0][1])
        return
    for side, end in ((-1, axis.low), (1, axis.high)):
        if points[0 if side < 0 else -1][1] > points[1 if side < 0 else -2][1]:
            last, before = (survey.height(axis, mp.mpf(side * u)) for u in (512, 256))
            yield _at_end(term.value, x, end, last, before)
    top = max(height for _, height in points)
    for a, b, c in turns(points):
        if survey.height(axis, b) > top / 4:
            left, centre, right = (axis.point(u)[0] for u in (a, b, c))
            low, high = (rounded(end, abs(end - centre)) for end in (left, right))
            place = _stationary(term, x, low, high)
            near = rational(rough(place, _BITS))
            yield Peak(place, abs(evaluate(put(term.value, {x: near}), _BITS + 20)), term.value)


def _is_sawtooth(total: Expr, x: Expr) -> bool:
    """Has the sum a term in x beside a floor of x, as a remainder has?"""
    return len({part.has(*STEPS) for part in total.args if part.has(x)}) == 2


def _irregular(x: Expr) -> TooComplex:
    return TooComplex(
        f"the mass of {x.name} rises and falls again and again on over {_MAX_LISTED:,} values, so"
        " its modes cannot be searched for. Narrow its range."
    )


def _around(f: Callable[[int], Real], tops: list[int], low: Expr, high: Expr) -> list[int]:
    """The highest places from local maxima onward, or more than MAX_MODES of them."""
    first, last = (int(end) if end.is_Integer else float(end) for end in (low, high))
    seen, pending, slack = set(tops), list(tops), 1 - mp.ldexp(1, 8 - _BITS)
    top, level = max((abs(f(k)) for k in tops), default=mp.zero), list[int]()
    while pending and len(level) <= MAX_MODES:
        height = abs(f(k := pending.pop()))
        if height * slack > top:
            top, level = height, []
        level += [k] * (height >= top * slack)
        if k in tops or height >= top * slack:
            near = range(k - _NEIGHBOURS, k + _NEIGHBOURS + 1)
            pending += (new := [j for j in near if first <= j <= last and j not in seen])
            seen.update(new)
    return sorted(level)


def _on_integers(term: Term, x: Expr, low: Expr, high: Expr) -> list[Peak]:
    value = term.value
    if not value.has(x):
        return [Peak(sp.Range(low, high + 1), abs(evaluate(value, _BITS + 20)))]
    f = on_integers(value, x, _BITS + 20)
    if high - low < _MAX_LISTED:
        return [Peak(S(k), abs(f(k)), value) for k in range(int(low), int(high) + 1)]
    if any(_is_sawtooth(part, x) for part in value.atoms(sp.Add)):
        raise _irregular(x)
    with mp.workprec(_BITS + 20):
        places = _around(f, integer_peaks(value, x, low, high, _BITS), low, high)
    if len(places) > MAX_MODES:  # the Range stands for a plateau that was not walked to its end
        return [Peak(sp.Range(places[0], places[0] + len(places)), abs(f(places[0])))]
    if sum(b - a > _NEIGHBOURS for a, b in pairwise(places)) >= _MAX_RUNS:
        raise _irregular(x)
    return [Peak(S(k), abs(f(k)), value) for k in places]


def highest(peaks: Sequence[Peak], x: Expr) -> list[Peak]:
    """Those that tie for the top."""
    if not peaks:
        raise TooComplex(f"no peak in {x.name} could be found. Use the mean or the median.")
    with mp.workprec(_BITS + 20):
        bar = max(peak.height for peak in peaks) * (1 - mp.ldexp(1, 8 - _BITS))
        best = list({peak.place: peak for peak in peaks if peak.height >= bar}.values())
    exact = [(p.formula, p.place) for p in best if p.formula is not None]
    if 1 < len(best) == len(exact) <= FEW_TIES and not any(f.has(Opaque) for f, _ in exact):
        best = [best[k] for k in tallest([height_at(f, {x: place}) for f, place in exact])]
    ends = {e for peak in best if isinstance(peak.place, sp.Interval) for e in peak.place.args[:2]}
    return [peak for peak in best if peak.place not in ends]


def places_of(peaks: Sequence[Peak], what: object) -> list[Expr]:
    """Each place, with a Range written out."""
    check_modes(sum(p.place.size if isinstance(p.place, sp.Range) else 1 for p in peaks), what)
    return [k for p in peaks for k in (p.place if isinstance(p.place, sp.Range) else [p.place])]


@exclusive
def numeric_peaks(spans: Sequence[Span], x: Expr, discrete: bool) -> list[Peak]:
    """The highest points of a sum of spans."""
    found: list[Peak] = []
    for term, low, high in disjoint(spans, discrete):
        if discrete:
            found += _on_integers(term, x, low, high)
            continue
        term = _upright(term, x, low, high)
        survey = Survey(term.value, x, low, high, 96, weighted=False)
        with survey.working():
            found += [peak for axis in survey.axes for peak in _on_axis(survey, axis, term, x)]
    return highest(found, x)
