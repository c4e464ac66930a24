"""The joint maximum of a density in several variables, by maximising them out one at a time."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import mentions
from bayes_sym.algebra.constraints import above, within
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.powers import collected
from bayes_sym.algebra.terms import Term, Terms, merged
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus.joint import Factor
from bayes_sym.calculus.kernel import kernel_of
from bayes_sym.calculus.maximum import UNDECIDED, continuous_mode, discrete_mode
from bayes_sym.calculus.peaks import Peak, highest, numeric_peaks
from bayes_sym.calculus.quadratic import quadratic_maximum
from bayes_sym.calculus.rules import finite_values, pieces
from bayes_sym.calculus.solving import as_bound
from bayes_sym.errors import AmbiguousMode, TooComplex
from bayes_sym.numeric.evaluate import evaluate
from bayes_sym.numeric.substitution import put


class Optimum(NamedTuple):
    place: dict[Expr, Expr]
    height: Expr


def _flat(x: Expr) -> AmbiguousMode:
    return AmbiguousMode(
        f"the maximum is not unique: it is reached at many values of {x}. Add data, or a prior that"
        " tells them apart."
    )


def _in_one(terms: Terms, x: Expr, facts: Facts) -> list[Optimum]:
    spans = [span for term in terms for span in pieces(term, x, facts)]
    discrete = x in facts.integers
    if len(spans) == 1:  # where its range is empty the data are impossible
        facts = facts.given(spans[0].term.region)
        spans = [spans[0]._replace(term=replace(spans[0].term, region=()))]
    mode = (
        UNDECIDED
        if not spans
        else (
            continuous_mode(spans, x, facts)
            if not discrete
            else discrete_mode(spans[0], x, facts)
            if len(spans) == 1
            else UNDECIDED
        )
    )
    numeric = all(term.symbols <= {x} for term in terms)
    if numeric and spans and mode.has(UNDECIDED, S.NaN):
        places = [peak.place for peak in numeric_peaks(spans, x, discrete)]
    elif mode is UNDECIDED and spans:
        raise TooComplex(f"the maximum in {x} has no formula. Give the data and constants values.")
    else:
        places = [put(mode, {UNDECIDED: S.NaN})] if spans else []
    if any(isinstance(place, sp.Interval) or place is S.NaN for place in places):
        raise _flat(x)
    value = sp.Add(*(term.value for term in terms))
    return [Optimum({x: place}, put(value, {x: place})) for place in places]


def _profile(term: Term, x: Expr, others: Sequence[Expr], facts: Facts) -> tuple[Expr, Term] | None:
    """The best x as one formula in the others, and the term with it put in."""
    outer = facts.given(
        (
            above(c.gap)
            if c.op == ">=" and any(as_bound(c, y) for y in others if y not in facts.integers)
            else c
        )
        for c in term.region
        if not mentions(c.gap, (x,))
    )
    spans = pieces(term, x, outer)
    if len(spans) != 1 or x in facts.integers:
        return None
    rest, low, high = spans[0]
    known = outer.given(
        above(c.gap) if ">" in c.op and mentions(c.gap, others) else c for c in rest.region
    )
    mode = continuous_mode([spans[0]._replace(term=replace(rest, region=()))], x, known)
    if isinstance(mode, sp.Piecewise) and [value for value, _ in mode.args[1:]] == [S.NaN]:
        mode = mode.args[0][0]  # where the kernel is flat, this formula is 0/0
    if mode is S.NaN:
        raise _flat(x)
    if mode.has(UNDECIDED, sp.Piecewise, sp.oo, -sp.oo):
        return None
    kernel = kernel_of(rest.powers, x, known.given(within(x, low, high, ">")))
    top = replace(rest, powers=(*kernel.constant, *kernel.powers)).put({x: mode})
    return (mode, top) if top else None


def _of_term(term: Term, variables: Sequence[Expr], facts: Facts) -> list[Optimum]:
    fixed = dict(term.points)
    free = [x for x in variables if x not in fixed]
    bare = replace(term, points=())
    if not free:
        found = [Optimum({}, term.value)]
    elif len(free) == 1:
        found = _in_one([bare], free[0], facts)
    else:
        found = _of_several(bare, free, facts)
    return [
        Optimum(o.place | {x: tidy(put(v, o.place), facts) for x, v in fixed.items()}, o.height)
        for o in found
    ]


def _of_several(term: Term, variables: Sequence[Expr], facts: Facts) -> list[Optimum]:
    for x in variables:
        if (values := finite_values(term, x, facts)) is not None:
            return maxima(
                [replace(t, points=((x, S(k)),)) for k in values if (t := term.put({x: S(k)}))],
                variables,
                facts,
            )
    if (place := quadratic_maximum(term, variables)) is not None:
        return [Optimum(place, put(term.value, place))]
    for x in sorted(variables, key=lambda x: not Factor([term]).is_gaussian_in(x)):
        others = [y for y in variables if y != x]
        if found := _profile(term, x, others, facts):
            return _of_term(replace(found[1], points=((x, found[0]),)), variables, facts)
    if not term.symbols <= set(variables):
        raise TooComplex(
            f"the joint maximum in {', '.join(map(str, variables))} has no formula. Give the data"
            " and constants values."
        )
    from bayes_sym.calculus.ascent import numeric_maximum

    place = numeric_maximum(
        replace(term, powers=collected(term.powers, facts.given(term.region))), variables, facts
    )
    return [Optimum(place, put(term.value, place))]


def maxima(terms: Terms, variables: Sequence[Expr], facts: Facts) -> list[Optimum]:
    """Every highest point of a sum of terms. A term with more atoms outranks one with fewer."""
    groups: dict[object, list[Term]] = {}
    most = max((len(term.points) for term in terms), default=0)
    for term in merged(
        [t for t in terms if len(t.points) == most or any(x in facts.integers for x in variables)],
        facts,
    ):
        groups.setdefault(frozenset(term.points), []).append(term)
    found = []
    for group in groups.values():
        free = [x for x in variables if x not in dict(group[0].points)]
        if len(group) > 1 and len(free) == 1:
            found += [
                Optimum(o.place | dict(group[0].points), o.height)
                for o in _in_one([replace(t, points=()) for t in group], free[0], facts)
            ]
        elif len({term.region for term in group}) == 1 < len(group):
            found += _of_term(
                replace(group[0], powers=((sp.Add(*(t.value for t in group)), S.One),)),
                variables,
                facts,
            )
        else:
            found += [optimum for term in group for optimum in _of_term(term, variables, facts)]
    if len(found) < 2:
        return found
    if not all(optimum.height.is_number for optimum in found):
        raise TooComplex(
            "which of several candidates is highest depends on the constants. Give them values."
        )
    best = highest([Peak(S(k), evaluate(optimum.height, 150)) for k, optimum in enumerate(found)])
    return list(
        {tuple(found[peak.place].place.items()): found[peak.place] for peak in best}.values()
    )
