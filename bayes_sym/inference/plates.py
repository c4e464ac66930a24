"""From the density of one element to the product along its plate."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Element, Smallest, Total, varies
from bayes_sym.algebra.constraints import Constraint, Region, above, at_least
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.powers import Powers, collected
from bayes_sym.algebra.statistics import Value, extremum, plate_product
from bayes_sym.algebra.terms import Term, Terms, multiplied
from bayes_sym.calculus.cases import indicator
from bayes_sym.calculus.outcomes import lowest, shared_region, total
from bayes_sym.calculus.solving import isolate
from bayes_sym.inference.table import Table


def _for_all(constraint: Constraint, n: Expr, facts: Facts) -> Region:
    """A constraint on every element, as one on the largest or smallest."""
    gap, op = constraint
    if not varies(gap):
        return (constraint,)
    if op == "!=":
        return (at_least(Total(indicator(constraint), n), n),)
    if op == "==":
        return (*_for_all(at_least(gap), n, facts), *_for_all(at_least(-gap), n, facts))
    for x in sorted(gap.free_symbols & facts.unknowns, key=str)[:1]:
        options = isolate(constraint, x, facts)  # y[i] <= theta*x[i] bounds theta by max(y/x)
        if len(options) == 1 and len(options[0]) == 1:
            gap, op = options[0][0]
    return (Constraint(extremum(Smallest, gap, n, facts), op),)


def _one_term(term: Term, n: Expr, facts: Facts, value: Value) -> Term:
    region = tuple(c for own in term.region for c in _for_all(own, n, facts))
    powers = plate_product(term.powers, n, facts.given(term.region), value)
    divisors = (p.base for _, e in powers for p in e.atoms(sp.Pow) if p.exp == -1)
    region += tuple(
        above(s) for s in dict.fromkeys(divisors) if isinstance(s, Total) and facts.nonnegative(s)
    )
    return Term(powers, region, dimension=term.dimension * (int(n) if n.is_Integer else 1))


def _joined(terms: Terms, facts: Facts) -> Term:
    """Several terms of one element as one."""
    shared = shared_region(terms)
    known = facts.given(shared)
    parts = [
        replace(t, region=known.essential(tuple(c for c in t.region if c not in shared)))
        for t in terms
    ]
    dimension = lowest(terms)[0].dimension
    if any(known.undecided(a.region + b.region) is not None for a, b in combinations(parts, 2)):
        return replace(Term.of(total(parts, known), shared), dimension=dimension)
    # Each element is in one case, so each case's factors are raised to its indicator.
    products = [collected(part.powers, known.given(part.region)) for part in parts]
    common = tuple(pair for pair in products[0] if all(pair in own for own in products))
    flags = [sp.Mul(*map(indicator, part.region)) for part in parts]
    powers: Powers = tuple(
        (b, e * flag)
        for own, flag in zip(products, flags, strict=True)
        for b, e in own
        if (b, e) not in common
    )
    covered = total([Term(region=part.region) for part in parts], known) == 1
    return Term(
        (*common, *powers),
        shared + (() if covered else (at_least(sp.Add(*flags), 1),)),
        dimension=dimension,
    )


def _cases(terms: Terms, facts: Facts) -> Iterator[tuple[Region, Terms]]:
    """Split on the conditions that are the same for every element, such as a hypothesis."""
    shared = shared_region(terms)
    deciding = next(
        (c for t in terms for c in t.region if c not in shared and not varies(c.gap)), None
    )
    if deciding is None:
        yield (), terms
        return
    for side in (deciding, deciding.negated()):
        known = facts.given([side])
        settled = {side: True, side.negated(): False}
        truths = [
            {
                c: None if c in shared or varies(c.gap) else settled.get(c, known.entails(c))
                for c in t.region
            }
            for t in terms
        ]
        live = [
            replace(t, region=tuple(c for c in t.region if not truth[c]))
            for t, truth in zip(terms, truths, strict=True)
            if False not in truth.values()
        ]
        if live and facts.entails(side) is not False:
            yield from (((side, *region), rest) for region, rest in _cases(live, known))


def product_of(terms: Terms, n: Expr, facts: Facts, value: Value = S) -> list[Term]:
    """The product over n elements, in statistics of the data."""
    return [
        _one_term(
            own[0] if len(own) == 1 else _joined(own, facts.given(region)),
            n,
            facts.given(region),
            value,
        ).on(region)
        for region, own in (_cases(terms, facts) if terms else ())
    ]


def is_about_data(constraint: Constraint, table: Table) -> bool:
    gap = constraint.gap
    return bool(varies(gap) and gap.free_symbols == gap.atoms(Element) and table.covers(gap))


def _groups(terms: Terms, table: Table) -> Iterator[tuple[Terms, Table]]:
    """The rows, parted by which terms their own values allow."""
    deciding = next((c for t in terms for c in t.region if is_about_data(c, table)), None)
    if deciding is None:
        yield terms, table
        return
    truths = table.truths(deciding)
    for side, wanted in ((deciding, True), (deciding.negated(), False)):
        rows = (
            [k for k, truth in enumerate(truths) if truth == wanted]
            if isinstance(truths, list)
            else (truths == wanted).nonzero()[0]
        )
        if len(rows):
            live = [
                replace(t, region=tuple(c for c in t.region if c != side))
                for t in terms
                if side.negated() not in t.region
            ]
            yield from _groups(live, table if len(rows) == table.n else table.subset(rows))


def data_product(terms: Terms, table: Table, facts: Facts) -> tuple[list[Term], int | None]:
    """The product with the data put in, or the place of a row that no term allows."""
    factors = []
    for own, rows in _groups(terms, table):
        if not own:
            return [], rows.places[0]
        found = []
        for term in product_of(own, S(rows.n), facts, rows.value):
            region = tuple(Constraint(rows.value(c.gap), c.op) for c in term.region)
            powers = rows.evaluated(term.powers)
            if not any(c.truth() is False for c in region) and not any(
                b is S.Zero and e.is_positive for b, e in powers
            ):
                found.append(
                    Term(
                        powers,
                        tuple(c for c in region if c.truth() is None),
                        dimension=term.dimension,
                    )
                )
        factors.append(found)
    return multiplied(factors), None
