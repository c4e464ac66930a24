"""Plates seen only through summaries, such as mean(y) = 4.1."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from math import inf

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra import atoms
from bayes_sym.algebra.atoms import Element, Statistic, mentions, varies
from bayes_sym.algebra.constraints import Constraint, Region, at_least, equal
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.powers import collected
from bayes_sym.algebra.rational import coefficients
from bayes_sym.algebra.squares import summands
from bayes_sym.algebra.statistics import in_moments, reduced, total
from bayes_sym.algebra.terms import Term, Terms
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus.solving import roots
from bayes_sym.families import FAMILIES
from bayes_sym.families.compound import Derived, Spec
from bayes_sym.families.record import Law
from bayes_sym.inference.table import outermost
from bayes_sym.numeric.substitution import put


def _raw(expr: Expr, facts: Facts) -> Expr:
    expr = reduced(expr, facts)
    logs = {
        p: sp.exp(reduced(atoms.Total(sp.log(p.body), p.length), facts))
        for p in expr.atoms(atoms.Product)
    }
    return in_moments(put(expr, logs), facts)


def solved_statistics(summaries: Mapping[Expr, Expr], facts: Facts) -> dict[Expr, Expr] | None:
    """The raw sums, largest and smallest values that these summaries fix."""
    found: dict[Expr, Expr] = {}
    for expr in sorted(summaries, key=lambda e: len(set(outermost(_raw(e, facts))))):
        gap = put(_raw(expr, facts), found) - summaries[expr]
        open_ones = sorted(outermost(gap), key=atoms.size)
        if not open_ones:
            continue
        u = sp.Dummy("u")
        options = roots(put(gap, {open_ones[-1]: u}), u, facts)
        if not options or len(options) > 1:
            return None
        found = {key: put(value, {open_ones[-1]: options[0][0]}) for key, value in found.items()}
        found[open_ones[-1]] = options[0][0]
    return found


def consistent(
    summaries: Mapping[Expr, Expr], known: Mapping[Expr, Expr], support: Region, facts: Facts
) -> Region:
    """What summaries require of each other, if every element is in the support."""
    gaps = [tidy(put(_raw(e, facts), known) - value, facts) for e, value in summaries.items()]
    found = [equal(gap) for gap in gaps if gap != 0]
    for y, n in {statistic.args for statistic in known if isinstance(statistic.body, Element)}:
        total, least, most = (
            known.get(kind(y, n)) for kind in (atoms.Total, atoms.Smallest, atoms.Largest)
        )
        span = facts.given(support).range(y)
        low, high = (
            seen if seen is not None else S(end) if abs(end) != inf else None
            for seen, end in ((least, span.low), (most, span.high))
        )
        if least is not None and most is not None:
            found.append(equal(most, least) if n == 1 else at_least(most, least))
        if total is None:
            continue
        if most is not None:  # one element is the largest, and the others lie between the ends
            found.append(at_least(n * most, total))
            found += [] if low is None else [at_least(total, most + (n - 1) * low)]
        if least is not None:
            found.append(at_least(total, n * least))
            found += [] if high is None else [at_least(least + (n - 1) * high, total)]
        if (squares := known.get(atoms.Total(y**2, n))) is not None:
            found += [at_least(squares, total)] * (y in facts.integers)
            if low is not None and high is not None:  # no (y - low) (high - y) is negative
                found.append(at_least((low + high) * total, squares + n * low * high))
    return tuple(c for c in found if not c.gap.has(Statistic))


def within_span(
    known: Mapping[Expr, Expr], seen: set[Expr], sum_of: Callable[[Expr], Expr]
) -> Region:
    """What sums of y against known columns require: that some y has them all, and, by
    Cauchy and Schwarz, that its sum of squares is no less than that of its projection."""
    found: list[Constraint] = []
    for y in seen:
        sums = {s.body / y: v for s, v in known.items() if isinstance(s, atoms.Total)}
        lines = {w: v for w, v in sums.items() if not mentions(w, seen) and v.is_Rational}
        if not any(map(varies, lines)):
            continue
        gram = sp.Matrix([[sum_of(a * b) for a in lines] for b in lines])
        sides = sp.Matrix(list(lines.values()))
        if not all(entry.is_Rational for entry in gram):
            continue
        fit = gram.pinv() * sides
        found += map(equal, gram * fit - sides)
        found += [at_least(sums[y], sides.dot(fit))] if y in sums else []
    return tuple(found)


def summarised(statistic: Expr, known: Mapping[Expr, Expr], facts: Facts) -> Expr:
    """A statistic in terms of those that are known."""
    return tidy(put(_raw(statistic, facts), known), facts)


def through(
    terms: Terms, known: Mapping[Expr, Expr], names: set[Expr], facts: Facts
) -> list[Term] | None:
    """A plate's product up to a constant, if these elements' known statistics suffice."""

    def value(expr: Expr) -> Expr:
        own = (s for s in outermost(expr) if mentions(s, names))
        values = {s: summarised(s, known, facts) for s in own}
        return put(expr, {s: v for s, v in values.items() if not mentions(v, names)})

    found, dropped = [], set()
    for term in terms:
        powers: list[tuple[Expr, Expr]] = []
        lost: list[tuple[Expr, Expr]] = []
        for base, exponent in collected(term.powers, facts):
            for c, f in (
                summands(exponent, names)
                if base is S.Exp1 or not mentions(base, names)
                else [(S.One, exponent)]
            ):
                pair = (value(base), c * value(f))
                (lost if mentions(pair[0], names) or mentions(pair[1], names) else powers).append(
                    pair
                )
        region = [Constraint(value(c.gap), c.op) for c in term.region]
        unmet = [c for c in region if mentions(c.gap, names)]
        if not Term(tuple(lost)).symbols.isdisjoint(facts.unknowns) or any(
            mentions(c.gap, facts.unknowns) for c in unmet
        ):
            return None
        dropped.add(frozenset((*lost, *unmet)))
        if not any(c.truth() is False for c in region):
            found.append(
                replace(
                    term,
                    powers=collected(powers, facts),
                    region=tuple(c for c in region if c not in unmet and c.truth() is None),
                )
            )
    return found if len(dropped) <= 1 else None


def inherited(region: Region, known: Mapping[Expr, Expr], n: Expr, facts: Facts) -> Region:
    """What holds for every element holds for their mean, their largest and their smallest."""
    found = []
    for constraint in region:
        elements = list(constraint.gap.atoms(Element))
        if (
            len(elements) == 1
            and ">" in constraint.op
            and coefficients(constraint.gap, elements[0])
        ):
            for kind in (atoms.Mean, atoms.Largest, atoms.Smallest):
                value = put(_raw(kind(elements[0], n), facts), known)
                if not value.has(Statistic) or value == kind(elements[0], n):
                    scale = n if kind is atoms.Mean and (value * n).is_Symbol else 1
                    gap = sp.expand_mul(put(constraint.gap, {elements[0]: value}) * scale)
                    found += [Constraint(gap, constraint.op)] if not value.has(Statistic) else []
    for square in (
        s for s in known if isinstance(s, atoms.Total) and s.body.is_Pow and s.body.exp == 2
    ):
        spread = tidy(put(square - atoms.Total(square.body.base, n) ** 2 / n, known), facts)
        found += [Constraint(spread, ">=")] if not spread.has(Statistic) else []
    return tuple(found)


def law_of(statistic: Statistic, spec: Spec, x: Expr) -> Spec | None:
    """The distribution of the sum, the largest or the smallest of a plate of like elements."""
    if not isinstance(spec, Law) or not isinstance(statistic.body, Element):
        return None
    n, family = statistic.length, spec.family
    if isinstance(statistic, atoms.Total) and family.total:
        each = Law(FAMILIES[(one := family.total(S.One, *spec.args))[0]], tuple(map(S, one[1:])))
        name, *args = family.total(n, *spec.args)
        # A parameter that adds up over like elements adds up over unlike ones too.
        args = [
            total(own, n, Facts()) if varies(own) and arg == n * own else arg
            for arg, own in zip(args, each.args, strict=True)
        ]
        return None if any(map(varies, args)) else Law(FAMILIES[name], tuple(args))
    side = {atoms.Largest: "cdf", atoms.Smallest: "sf"}.get(type(statistic))
    term = spec.term(x)
    if side is None or term is None or not getattr(family, side) or any(map(varies, spec.args)):
        return None
    tail = spec.formula(side, x)
    if not family.discrete:
        return Derived(
            x,
            (replace(term.scaled([(n, S.One), (tail, n - 1)]), dimension=1),),
            False,
            spec.conditions(),
        )
    mass = (tail**n - spec.formula(side, x - 1) ** n) * (1 if side == "cdf" else -1)
    return Derived(x, (Term.of(mass, term.region),), True, spec.conditions())
