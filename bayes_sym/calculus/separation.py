"""A sum of terms taken apart: into factors that share no variable."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import mentions
from bayes_sym.algebra.constraints import Constraint, Region, above
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.powers import Power
from bayes_sym.algebra.squares import summands
from bayes_sym.algebra.terms import Term, Terms
from bayes_sym.calculus.outcomes import shared_region
from bayes_sym.calculus.rules import LONG_SUM
from bayes_sym.calculus.solving import as_bound


class Part(NamedTuple):
    """One factor of a density: a sum of terms in variables that no other factor has."""

    terms: Terms
    variables: list[Expr]


def linked(variables: Sequence[Expr], links: Iterable[Iterable[Expr]]) -> list[list[Expr]]:
    """The variables in groups, such that each link lies within one group."""
    groups = {x: frozenset([x]) for x in variables}
    for link in links:
        joined = frozenset().union(*(groups[x] for x in link if x in groups))
        groups |= dict.fromkeys(joined, joined)
    return [[x for x in variables if x in group] for group in dict.fromkeys(groups.values())]


def whole_values(x: Expr, facts: Facts) -> range | None:
    """The values that the facts leave a whole number, if they make a list."""
    if x not in facts.integers:
        return None
    span = facts.range(x)
    return range(int(span.low), int(span.high) + 1) if span.high - span.low < LONG_SUM else None


def _factors(term: Term, variables: Sequence[Expr]) -> list[Power]:
    """The term's powers, with e^(a + b) as e^a e^b."""
    return [
        (base, part)
        for base, exponent in term.powers
        for part in (
            [c * f for c, f in summands(exponent, variables)] if base is S.Exp1 else [exponent]
        )
    ]


def separated(terms: Terms, variables: Sequence[Expr]) -> tuple[Term, list[Part]]:
    """The sum as a constant times factors that share no variable."""
    own, shared = [_factors(term, variables) for term in terms], []
    for pair in list(own[0]):
        if all(pair in powers for powers in own):
            shared.append(pair)
            for powers in own:
                powers.remove(pair)
    region = shared_region(terms)
    rest = [
        Term(tuple(powers), tuple(c for c in term.region if c not in region), term.points)
        for powers, term in zip(own, terms, strict=True)
    ]
    mixed = frozenset().union(*(term.symbols for term in rest))
    links = [b.free_symbols | e.free_symbols for b, e in shared]
    groups = linked(variables, [mixed, *links, *(c.gap.free_symbols for c in region)])
    home = next((group for group in groups if not mixed.isdisjoint(group)), groups[0])
    parts = []
    for group in groups:
        powers_in = Term(tuple(shared)).parted(group)[1]
        bounds = [c for c in region if mentions(c.gap, group)]
        sums = rest if group is home else [Term()]
        parts.append(Part([term.scaled(powers_in).on(bounds) for term in sums], group))
    constant = Term(tuple(shared)).parted(variables)[0]
    return Term(constant, tuple(c for c in region if not mentions(c.gap, variables))), parts


def opened(region: Iterable[Constraint], variables: Sequence[Expr], facts: Facts) -> Region:
    """The region without its boundary in the continuous variables, which carries no mass."""
    continuous = [x for x in variables if x not in facts.integers]

    def is_sharp(c: Constraint) -> bool:
        return any(mentions(c.gap, (x,)) and as_bound(c, x) for x in continuous)

    return tuple(above(c.gap) if c.op == ">=" and is_sharp(c) else c for c in region)


def added(terms: Terms) -> Term:
    """The sum of the terms' values as one term, with no region."""
    if len(terms) == 1:
        return Term(terms[0].powers)
    return Term(((sp.Add(*(term.value for term in terms)), S.One),))
