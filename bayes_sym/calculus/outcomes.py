"""From terms with no unknown left to one formula, piecewise where the constants decide."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.constraints import Constraint, Region, boolean
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.powers import Powers, collected, inverted, product
from bayes_sym.algebra.terms import Term, Terms, put_all
from bayes_sym.algebra.tidy import tidy, tidy_powers
from bayes_sym.numeric.special import Cumulative
from bayes_sym.numeric.substitution import conditional

_MAX_CONDITIONS = 14  # with more, each term carries its own condition


def _weighty(term: Term) -> Region:
    """An infinite term counts only where its weight is not 0."""
    return tuple(
        Constraint(base, "!=")
        for base, exponent in (collected(term.powers) if term.is_infinite else ())
        if exponent.is_Rational and exponent > 0 and base.free_symbols and base.is_polynomial()
    )


def _within(terms: Terms, facts: Facts) -> list[Term]:
    regions = (facts.undecided((*t.region, *_weighty(t))) for t in terms)
    return [replace(t, region=r) for t, r in zip(terms, regions, strict=True) if r is not None]


def lowest(terms: Terms) -> list[Term]:
    """The terms of least dimension: any mass outweighs a density."""
    least = min((term.dimension for term in terms), default=0)
    return [term for term in terms if term.dimension == least]


def shared_region(terms: Terms) -> Region:
    return tuple(c for c in terms[0].region if all(c in t.region for t in terms)) if terms else ()


def _as_product(terms: Terms, facts: Facts) -> Powers:
    """A sum of terms as their shared factors times a sum."""
    parts = [collected(term.powers, facts) for term in terms]
    if len(parts) == 1:
        return parts[0]
    shared = [pair for pair in parts[0] if all(pair in part for part in parts)] if parts else []
    rest = sp.Add(*(product(pair for pair in part if pair not in shared) for part in parts))
    return (*shared, (rest, S.One))


def _infinity(terms: Terms, facts: Facts) -> Expr:
    total = S.Zero
    for term in terms:
        scale = tidy_powers((pair for pair in term.powers if pair[0] is not sp.oo), facts)
        signs = facts.signs(scale) - {0}
        total += sp.oo * (min(signs) if len(signs) == 1 else scale)
    return total


def _quotient(tops: Terms, bottoms: Terms, facts: Facts) -> Expr:
    bottoms = lowest(bottoms)
    if not bottoms or any(term.is_infinite for term in bottoms):
        return S.NaN
    tops = [term for term in tops if term.dimension == bottoms[0].dimension]
    if infinite := [term for term in tops if term.is_infinite]:
        return _infinity(infinite, facts)
    return (
        tidy_powers((*_as_product(tops, facts), *inverted(_as_product(bottoms, facts))), facts)
        if tops
        else S.Zero
    )


def _leaves(
    sums: Sequence[Terms], facts: Facts, path: Region, leaf: Callable[..., Expr]
) -> list[tuple[Expr, Region]]:
    sums = [_within(terms, facts) for terms in sums]
    deciding = next((t.region[0] for terms in reversed(sums) for t in terms if t.region), None)
    if deciding is None or not sums[-1]:
        return [(leaf(*sums, facts) if deciding is None else S.NaN, path)]
    sides: list[Constraint] = [deciding, deciding.negated()]
    both = [
        _leaves([_under(terms, c) for terms in sums], facts.given([c]), (*path, c), leaf)
        for c in sides
    ]
    values = {value for side in both for value, _ in side}
    return [(values.pop(), path)] if len(values) == 1 else both[0] + both[1]


def _under(terms: Terms, known: Constraint) -> list[Term]:
    """The terms where a constraint holds. If it gives a symbol's value, that is put in."""
    kept = [
        replace(t, region=tuple(c for c in t.region if c != known))
        for t in terms
        if known.negated() not in t.region
    ]
    return put_all(kept, dict(filter(None, [known.assignment()])))


def by_cases(leaves: list[tuple[Expr, Region]], facts: Facts) -> Expr:
    """A Piecewise of disjoint, complete cases: formulas first, the commonest constant last."""
    constants = [value for value, _ in leaves if value.is_Number]
    default = next(
        (c for c in (S.NaN, S.Zero) if c in constants),
        constants[-1] if constants else leaves[-1][0],
    )
    ordered = sorted(
        (leaf for leaf in leaves if leaf[0] != default), key=lambda leaf: leaf[0].is_Number
    )
    return conditional(
        [*((v, boolean(facts.essential(r))) for v, r in ordered), (default, sp.true)]
    )


def _with_indicators(terms: Terms) -> list[Term]:
    return [
        Term.of(conditional([(term.value, boolean(term.region)), (S.Zero, sp.true)]))
        for term in terms
    ]


def cases(sums: Sequence[Terms], facts: Facts, leaf: Callable[..., Expr]) -> Expr:
    """leaf(*sums, facts) in each case of the constants, with the terms that are present there."""
    return by_cases(_leaves(sums, facts, (), leaf), facts)


def ratio(tops: Terms, bottoms: Terms, facts: Facts) -> Expr:
    """One sum of terms over another. It is nan where the lower is zero or infinite."""
    tops, bottoms = _within(tops, facts), _within(bottoms, facts)
    conditions = {min(c, c.negated(), key=hash) for term in (*tops, *bottoms) for c in term.region}
    if len(conditions) > _MAX_CONDITIONS and len({t.dimension for t in (*tops, *bottoms)}) == 1:
        return _quotient(_with_indicators(tops), _with_indicators(bottoms), facts)
    return cases([tops, bottoms], facts, _quotient)


def total(terms: Terms, facts: Facts) -> Expr:
    """The sum of the terms; where their dimensions differ, of the lowest that is present."""

    def leaf(present: Terms, _: Terms, known: Facts) -> Expr:
        return (
            _quotient(present, [Term(dimension=lowest(present)[0].dimension)], known)
            if present
            else S.Zero
        )

    conditions = {c for term in terms for c in term.region}
    # The facts cannot relate bounds on distribution functions, so their cases would multiply.
    if len(conditions) > _MAX_CONDITIONS or sum(c.gap.has(Cumulative) for c in conditions) > 3:
        return tidy(sp.Add(*(term.value for term in _with_indicators(lowest(terms)))), facts)
    return cases([terms, [Term()]], facts, leaf)
