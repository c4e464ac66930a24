"""Every highest point of a density in several variables.

The problem is split until one variable is left: into independent factors, over the values of a
discrete variable, into cells where the same terms add up, and by a formula for the best value of
one variable. What none of those splits is searched in numbers.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from itertools import product as choices
from math import prod

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import mentions
from bayes_sym.algebra.constraints import above, at_least, equal, within
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.powers import collected
from bayes_sym.algebra.terms import Term, Terms, merged
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus.candidates import (
    MAX_MODES,
    Optimum,
    best,
    check_modes,
    depends_on_constants,
    height_at,
    roughly,
)
from bayes_sym.calculus.cases import cells, split, switches
from bayes_sym.calculus.joint import Factor
from bayes_sym.calculus.maximum import UNDECIDED, continuous_mode, discrete_mode, log_slope
from bayes_sym.calculus.outcomes import shared_region
from bayes_sym.calculus.peaks import disjoint, inside, numeric_peaks
from bayes_sym.calculus.quadratic import quadratic_maximum
from bayes_sym.calculus.ridges import (
    Ridge,
    anywhere,
    at_value,
    has_pole,
    is_level,
    level_places,
    ridges,
)
from bayes_sym.calculus.rules import SHORT_SUM, pieces
from bayes_sym.calculus.separation import added, opened, separated, whole_values
from bayes_sym.calculus.solving import Span
from bayes_sym.errors import AmbiguousMode, TooComplex
from bayes_sym.numeric.evaluate import evaluate, signs_of
from bayes_sym.numeric.precision import check_time, infinite, mp
from bayes_sym.numeric.substitution import put

__all__ = ["Optimum", "best", "maxima", "together"]

_MAX_BRANCHING = 4  # variables; each may lie at either end or between, so the cases triple
_LIMIT_BITS, _RIDGE_BITS = 53, 24  # that hold of a limit at an end, and of a ridge's height
_SHORTFALL = 1e-5  # by which an exact log height may fall below that of the search in floats


def _is_numeric(terms: Terms, variables: Sequence[Expr]) -> bool:
    return all(term.symbols <= set(variables) for term in terms)


def _no_formula(variables: Sequence[Expr]) -> TooComplex:
    return TooComplex(
        f"the maximum in {', '.join(x.name for x in variables)} has no formula. Give the data and"
        " constants values."
    )


def _mode_of(spans: Sequence[Span], x: Expr, facts: Facts) -> Expr:
    if x not in facts.integers:
        return continuous_mode(spans, x, facts)
    return discrete_mode(spans[0], x, facts) if len(spans) == 1 else UNDECIDED


def _on_span(span: Span, x: Expr, facts: Facts) -> Iterator[Optimum]:
    """For a term whose constants are numbers."""
    value, mode = span.term.value, _mode_of([span], x, facts)
    if not mode.has(UNDECIDED, S.NaN) and mp.isfinite(evaluate(height := put(value, {x: mode}))):
        yield Optimum({x: mode}, height)
        return
    for peak in numeric_peaks([span], x, x in facts.integers):
        place, size, formula = peak
        if isinstance(place, sp.Set):
            height = put(
                value,
                {
                    x: place.inf
                    if isinstance(place, sp.Range) and place.inf.is_finite
                    else inside(place.inf, place.sup)
                },
            )
            is_listed = isinstance(place, sp.Range) and place.size <= MAX_MODES
            stretch = within(x, place.inf, place.sup) if isinstance(place, sp.Interval) else ()
            yield from (Optimum({x: k}, height, (), stretch) for k in (place if is_listed else [x]))
        else:
            height = (
                roughly(mp.log(size), _LIMIT_BITS)
                if formula is None
                else height_at(value, {x: place})
            )
            yield Optimum({x: place}, height)


def _in_one(terms: Terms, x: Expr, facts: Facts) -> list[Optimum]:
    spans = [span for term in terms for span in pieces(term, x, facts)]
    if not spans:
        return []
    if _is_numeric(terms, [x]):
        stretches = disjoint(spans, x in facts.integers)
        return best(o for stretch in stretches for o in _on_span(Span(*stretch), x, facts))
    if len({span[1:] + (span.term.region,) for span in spans}) == 1:
        where = spans[0].term.region  # where its range is empty the data are impossible
        spans, facts = [Span(added([s.term for s in spans]), *spans[0][1:])], facts.given(where)
    elif len(terms) == 1:
        where = ()
    else:
        raise _no_formula([x])
    mode = _mode_of(spans, x, facts)
    if mode.has(UNDECIDED):
        raise _no_formula([x])
    value = spans[0].term.value if len(spans) == 1 else terms[0].value
    if mode is S.NaN:
        return [Optimum({x: x}, value, where)]
    return [Optimum({x: mode}, put(value, {x: mode}), where)]


def _with(optimum: Optimum, formulas: Mapping[Expr, Expr], facts: Facts) -> Optimum:
    """The optimum with the variables that are formulas in those that it has."""
    facts = facts.given(above(c.gap) for c in optimum.stretch)  # a step may lie at its end
    values = {x: tidy(put(value, optimum.place), facts) for x, value in formulas.items()}
    return optimum._replace(place=optimum.place | values)


def _across(
    ridge: Ridge, x: Expr, slope: Expr, optimum: Optimum, facts: Facts
) -> Iterator[Optimum]:
    """Where the top is flat in others, their values that leave x free too, as b = 0 in a*b."""
    term, low, high = ridge.span
    fixed = {y: value for y, value in optimum.place.items() if value.is_number}
    free = [y for y in optimum.place if y not in fixed]
    if not optimum.free or has_pole(slope, fixed) or any(map(infinite, fixed.values())):
        return
    closed = tuple(at_least(c.gap) if c.op == ">" else c for c in term.region)
    whole = replace(term, region=closed).on(within(x, low, high))
    for place in level_places(put(slope, fixed), x, free, facts.given(closed)):
        face: Term | None = whole
        for y, value in (place | fixed).items():
            face = face and at_value(face, y, value, facts)
        for own in _of_sum(
            [face] if face else [], [x, *(y for y in free if y not in place)], facts
        ):
            if own.height.is_number or own.height == optimum.height:
                yield own._replace(place=own.place | place | fixed)


def _in_the_limit(x: Expr, value: Expr, optimum: Optimum) -> Expr:
    """A formula at a place that lies at infinity."""
    far = {y: end for y, end in optimum.place.items() if infinite(end) and mentions(value, (y,))}
    if not far or not put(value, optimum.place).has(S.NaN, sp.zoo):
        return value
    value = put(value, {y: v for y, v in optimum.place.items() if y not in far})
    (y, end), *more = far.items()
    is_elementary = all(isinstance(f, sp.exp | sp.log) for f in value.atoms(sp.Function))
    if more or value.free_symbols != {y} or not is_elementary or value.has(sp.Integral, sp.Sum):
        raise TooComplex(
            f"there is no highest point: it is approached as {y.name} goes to {end}, where"
            f" {x.name} has no known limit. Bound {y.name}, or use the posterior mean."
        )
    return sp.limit(value, y, end)


def _along(ridge: Ridge, x: Expr, others: Sequence[Expr], facts: Facts) -> Iterator[Optimum]:
    """The best of the others on the ridge. There the term may turn out to be flat in x."""
    term, low, high = ridge.span
    slope = log_slope(term.parted([x])[1], x)
    for optimum in _of_sum([ridge.top], others, facts):
        # A pole of the others is one for every x, unless the factor in x narrows to a point there.
        is_pole = (
            optimum.height.has(sp.oo)
            and optimum.height.is_infinite
            and not ridge.top.is_infinite
            and not has_pole(slope, optimum.place)
            and not any(map(infinite, optimum.place.values()))
        )
        is_flat = is_pole or is_level(slope, optimum.place)
        if not is_flat:
            yield from _across(ridge, x, slope, optimum, facts)
        value = anywhere(x, low, high) if is_flat else _in_the_limit(x, ridge.value, optimum)
        found = _with(optimum, {x: value}, facts)
        if is_flat or not (found.place[x].has(S.NaN) or has_pole(value, optimum.place)):
            yield found
            continue
        # The formula is 0/0 at these values of the others, so x is sought again with them put in.
        point = _with(optimum, {x: anywhere(x, low, high)}, facts)
        bounded = Term(term.parted([x])[1], within(x, low, high)).put(optimum.place)
        is_near = not any(map(infinite, optimum.place.values()))
        if not point.place[x].has(x, S.NaN):
            yield point
        elif bounded and bounded.symbols <= {x} and is_near and not has_pole(slope, optimum.place):
            for own in _in_one([bounded], x, facts):
                yield optimum._replace(place=optimum.place | own.place)
        else:
            raise TooComplex(
                f"at the maximum in {', '.join(y.name for y in others)}, the density has no value"
                f" in {x.name}. Use the mean or the median."
            )


def _by_ridges(
    term: Term, variables: Sequence[Expr], facts: Facts, branching: bool
) -> list[Optimum] | None:
    """Maximise one variable out by a formula, or with `branching`, by one for each case."""
    for x in sorted(variables, key=lambda x: not Factor([term]).is_gaussian_in(x)):
        others = [y for y in variables if y != x]
        if (found := ridges(term, x, others, facts, branching)) is not None:
            return best(o for ridge in found for o in _along(ridge, x, others, facts))
    return None


def _by_search(term: Term, variables: Sequence[Expr], facts: Facts) -> Iterator[Optimum]:
    """The peaks that a search in numbers finds, and the best of each face that it runs into."""
    from bayes_sym.calculus.ascent import boxes, search

    for box in boxes(term, variables, facts):
        top, places, faces, is_ridge = search(box)
        if is_ridge:
            yield Optimum({x: x for x in variables}, roughly(top, _RIDGE_BITS))
            continue
        found = [Optimum(place, height_at(box.term.value, place)) for place in places]
        for x, end in ((x, e) for x, *ends in box.limits for e in ends if not infinite(e)):
            others = [y for y in variables if y != x]
            bounds = (c for y, low, high in box.limits if y != x for c in within(y, low, high))
            face = at_value(box.term.on(bounds), x, end, facts)
            if face and (face.is_infinite or (x, end) in faces):  # a pole may be too weak to see
                found += [_with(o, {x: end}, facts) for o in _of_sum([face], others, facts)]
        found = best(found)
        if not found or mp.log(abs(evaluate(found[0].height, _RIDGE_BITS))) < top - _SHORTFALL * (
            1 + abs(top)
        ):
            raise TooComplex(
                f"the density of {', '.join(x.name for x in variables)} has no highest point: it"
                " keeps rising towards an edge of its range or towards infinity. Use a prior that"
                " vanishes there, or the mean."
            )
        yield from (_with(optimum, box.values, facts) for optimum in found)


def _relaxed(term: Term, variables: Sequence[Expr], facts: Facts) -> list[Optimum]:
    """The highest points without the bounds that tie variables, if they meet those anyway."""
    ties = [c for c in term.region if len(c.gap.free_symbols) > 1]
    if not ties or any(c.op != ">" and c.op != ">=" for c in ties):
        return []
    loose = replace(term, region=tuple(c for c in term.region if c not in ties))
    try:
        found = _of_sum([loose], variables, facts)
    except (TooComplex, AmbiguousMode):  # beyond its region a formula may do anything
        check_time()
        return []
    if not all(
        value.is_number and not infinite(value) for o in found for value in o.place.values()
    ):
        return []
    signs = [{s for c in ties for s in signs_of(height_at(c.gap, o.place)) or {0}} for o in found]
    if any(0 in own for own in signs):
        return []
    return [optimum for optimum, own in zip(found, signs, strict=True) if own == {1}]


def _of_term(term: Term, variables: Sequence[Expr], facts: Facts) -> list[Optimum]:
    term = replace(term, region=opened(term.region, variables, facts))
    if facts.integers.isdisjoint(variables) and (place := quadratic_maximum(term, variables)):
        return [Optimum(place, put(term.value, place))]
    if (found := _by_ridges(term, variables, facts, False)) is not None:
        return found
    if not _is_numeric([term], variables):
        raise _no_formula(variables)
    if switches(term, variables):
        parts = split(term, variables, facts)
        return best(o for part in parts for o in _of_sum([part], variables, facts))
    is_small = len(variables) <= _MAX_BRANCHING
    if is_small and (found := _by_ridges(term, variables, facts, True)) is not None:
        return found
    if found := _relaxed(term, variables, facts):
        return found
    whole = replace(term, powers=collected(term.powers, facts.given(term.region)))
    return best(_by_search(whole, variables, facts))


def _values(term: Term, x: Expr, variables: Sequence[Expr], facts: Facts) -> Sequence[Expr] | None:
    """The values that x takes in a term, if they make a list."""
    if (value := dict(term.points).get(x)) is not None:
        return None if mentions(value, variables) else [value]
    return whole_values(x, facts.given(term.region))


def _by_listing(terms: Terms, variables: Sequence[Expr], facts: Facts) -> list[Optimum] | None:
    """Try each value of the variable that has the fewest."""
    lists = {}
    for x in variables:
        own = [values for t in terms if (values := _values(t, x, variables, facts)) is not None]
        if len(own) == len(terms):
            lists[x] = own
    if not lists:
        return None
    x = min(lists, key=lambda x: sum(map(len, lists[x])))
    is_long = max(map(len, lists[x])) > (SHORT_SUM if _is_numeric(terms, variables) else 1)
    if is_long and len(variables) == 1:  # the last variable may have a formula
        return None
    cases: dict[Expr, list[Term]] = {}
    for term, values in zip(terms, lists[x], strict=True):
        bare = replace(term, points=tuple(p for p in term.points if p[0] != x))
        for value in map(S, values):
            cases.setdefault(value, []).extend(filter(None, [bare.put({x: value})]))
    if any(a.free_symbols and a != b and not facts.nonzero(a - b) for a in cases for b in cases):
        raise depends_on_constants()  # two values may be one
    others = [y for y in variables if y != x]
    return best(
        optimum._replace(place=optimum.place | {x: value})
        for value, own in cases.items()
        for optimum in _of_sum(own, others, facts)
    )


def _unpinned(term: Term, facts: Facts) -> Term:
    """On the integers a point is no different from a range, and may lie within another term's."""
    whole = [(x, value) for x, value in term.points if x in facts.integers]
    rest = tuple(pair for pair in term.points if pair not in whole)
    return replace(term, points=rest).on(equal(x, value) for x, value in whole)


def _of_part(terms: Terms, variables: Sequence[Expr], facts: Facts) -> list[Optimum]:
    """For a sum that has no independent factors."""
    if (found := _by_listing(terms, variables, facts)) is not None:
        return found
    if any(x in facts.integers for term in terms for x, _ in term.points):
        return _of_sum([_unpinned(term, facts) for term in terms], variables, facts)
    groups: dict[object, list[Term]] = {}
    for term in terms:
        groups.setdefault(frozenset(term.points), []).append(term)
    if len(groups) > 1:  # terms that live on different lines or planes do not add up
        return best(o for group in groups.values() for o in _of_sum(group, variables, facts))
    if len(variables) == 1:
        return _in_one(terms, variables[0], facts)
    if len({frozenset(term.region) for term in terms}) == 1:
        return _of_term(added(terms).on(terms[0].region), variables, facts)
    if not _is_numeric(terms, variables):
        raise depends_on_constants()
    terms = [replace(term, region=opened(term.region, variables, facts)) for term in terms]
    return best(
        optimum
        for region, own in cells(terms, shared_region(terms), facts)
        for optimum in _of_sum([replace(t, region=region) for t in own], variables, facts)
    )


def together(parts: Sequence[Sequence[Optimum]]) -> list[Optimum]:
    """The highest points of a product of independent factors, from those of each."""
    check_modes(prod(map(len, parts)), "the joint distribution")
    return [
        Optimum(
            {x: value for optimum in choice for x, value in optimum.place.items()},
            sp.Mul(*(optimum.height for optimum in choice)),
            tuple(c for optimum in choice for c in optimum.where),
            tuple(c for optimum in choice for c in optimum.stretch),
        )
        for choice in choices(*parts)
    ]


def _of_sum(terms: Terms, variables: Sequence[Expr], facts: Facts) -> list[Optimum]:
    check_time()
    if not terms:
        return []
    if not variables:
        return best([Optimum({}, added(terms).value, tuple(c for t in terms for c in t.region))])
    if fixed := {x: v for x, v in terms[0].points if all((x, v) in t.points for t in terms)}:
        bare = [replace(t, points=tuple(p for p in t.points if p[0] not in fixed)) for t in terms]
        free = [x for x in variables if x not in fixed]
        return [_with(optimum, fixed, facts) for optimum in _of_sum(bare, free, facts)]
    constant, parts = separated(terms, variables)
    if (where := facts.undecided(constant.region)) is None:
        return []
    found = [best([Optimum({}, constant.value, where)])]
    for part in parts:
        if found[-1]:
            found.append(_of_part(*part, facts.given(where)))
    return together(found)


def maxima(terms: Terms, variables: Sequence[Expr], facts: Facts) -> list[Optimum]:
    """Every highest point of a sum of terms. A term with more atoms outranks one with fewer."""

    def rank(term: Term) -> tuple[int, int]:
        return term.dimension, -sum(x not in facts.integers for x, _ in term.points)

    levels = [list(own) for _, own in groupby(sorted(merged(terms, facts), key=rank), rank)]
    for level in levels:
        if found := _of_sum(level, variables, facts):
            if found[0].where and level is not levels[-1]:
                raise depends_on_constants()
            return found
    return []
