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
from bayes_sym.calculus.candidates import check_modes
from bayes_sym.calculus.maximum import log_slope
from bayes_sym.calculus.solving import Span, roots
from bayes_sym.errors import TooComplex
from bayes_sym.numeric.evaluate import distinct, evaluate, rational, rounded, sign_of
from bayes_sym.numeric.level_sets import outline, turns
from bayes_sym.numeric.nodes import Apex, Root, bind
from bayes_sym.numeric.precision import Real, exclusive, infinite, mp
from bayes_sym.numeric.roots import Axis
from bayes_sym.numeric.series import integer_peaks, on_integers
from bayes_sym.numeric.substitution import put
from bayes_sym.numeric.survey import Survey

_BITS = 128  # heights that agree to about this many bits are a tie
_MAX_LISTED = 5000


class Peak(NamedTuple):
    place: Expr  # a point, or an Interval on which the density is flat
    height: Real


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


def _stationary(term: Term, x: Expr, a: Expr, b: Expr) -> Expr:
    slope = log_slope(term.parted([x])[1], x)
    if slope.has(sp.Derivative, sp.Subs):
        return Apex(*bind(Term(term.parted([x])[1]).value, x), a, b)
    simple = size(slope, 40) < 40 and not slope.has(sp.Integral)
    for root, region in (simple and roots(slope, x, Facts(within(x, a, b, ">")))) or ():
        if not region and sign_of(root - a) == 1 == sign_of(b - root):
            return root
    return Root(*bind(slope, x), a, b)


def _end_height(value: Expr, x: Expr, end: Expr, last: Real, before: Real) -> Real:
    exact = mp.nan if infinite(end) else abs(evaluate(put(value, {x: end}), _BITS + 20))
    if mp.isfinite(exact) and abs(exact - last) <= 1e-6 * last:
        return exact
    return mp.inf if last > before * (1 + 1e-9) else last


def _on_axis(survey: Survey, axis: Axis, term: Term, x: Expr) -> Iterator[Peak]:
    points = outline(survey, axis)
    if len(points) == 1:
        yield Peak(sp.Interval(axis.low, axis.high), points[0][1])
        return
    for side, end in ((-1, axis.low), (1, axis.high)):
        if points[0 if side < 0 else -1][1] > points[1 if side < 0 else -2][1]:
            last, before = (survey.height(axis, mp.mpf(side * u)) for u in (512, 256))
            yield Peak(end, _end_height(term.value, x, end, last, before))
    top = max(height for _, height in points)
    for a, b, c in turns(points):
        if survey.height(axis, b) > top / 4:
            left, centre, right = (axis.point(u)[0] for u in (a, b, c))
            low, high = (rounded(end, abs(end - centre)) for end in (left, right))
            place = _stationary(term, x, low, high)
            near = rational(evaluate(place, _BITS))
            yield Peak(place, abs(evaluate(put(term.value, {x: near}), _BITS + 20)))


def _is_sawtooth(total: Expr, x: Expr) -> bool:
    """Has the sum a term in x beside a floor of x, as a remainder has?"""
    return len({part.has(sp.floor) for part in total.args if part.has(x)}) == 2


def _around(f: Callable[[int], Real], tops: list[int], low: Expr, high: Expr, x: Expr) -> list[int]:
    """Local maxima with their neighbours, and onward for as long as the mass stays at the top."""
    first, last = (int(end) if end.is_Integer else float(end) for end in (low, high))
    seen, pending = set(tops), list(tops)
    with mp.workprec(_BITS + 20):
        top = max((abs(f(k)) for k in tops), default=mp.zero)
        while pending:
            k = pending.pop()
            if k in tops or abs(f(k)) >= top * (1 - mp.ldexp(1, 8 - _BITS)):
                top = max(top, abs(f(k)))
                pending += (
                    new := [j for j in (k - 1, k + 1) if first <= j <= last and j not in seen]
                )
                seen.update(new)
                check_modes(len(seen), x.name)
    return sorted(seen)


def _on_integers(term: Term, x: Expr, low: Expr, high: Expr) -> Iterator[Peak]:
    f = on_integers(term.value, x, _BITS + 20)
    if not term.value.has(x):
        check_modes(high - low + 1, x.name)
    if high - low < _MAX_LISTED:
        places = list(range(int(low), int(high) + 1))
    elif any(_is_sawtooth(part, x) for part in term.value.atoms(sp.Add)):
        raise TooComplex(
            f"the mass of {x.name} rises and falls with a floor on over {_MAX_LISTED:,} values,"
            " so its modes cannot be searched for. Narrow its range."
        )
    else:
        tops = integer_peaks(term.value, x, low, high, _BITS)
        places = _around(f, tops, low, high, x)
    return (Peak(S(k), abs(f(k))) for k in places)


def highest(peaks: Sequence[Peak]) -> list[Peak]:
    """Those that tie for the top."""
    with mp.workprec(_BITS + 20):
        top = max(peak.height for peak in peaks)
        best = {
            p.place: p
            for p in peaks
            if p.height == top or p.height >= top * (1 - mp.ldexp(1, 8 - _BITS))
        }
    flats = [place for place in best if isinstance(place, sp.Interval)]
    return [
        p
        for p in best.values()
        if p.place in flats or not any(p.place in flat.args[:2] for flat in flats)
    ]


@exclusive
def numeric_peaks(spans: Sequence[Span], x: Expr, discrete: bool) -> list[Peak]:
    """The highest points of a sum of spans."""
    found: list[Peak] = []
    for term, low, high in disjoint(spans, discrete):
        if discrete:
            found += _on_integers(term, x, low, high)
            continue
        survey = Survey(term.value, x, low, high, 96, weighted=False)
        with survey.working():
            found += [peak for axis in survey.axes for peak in _on_axis(survey, axis, term, x)]
    return highest(found)
