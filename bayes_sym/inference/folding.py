"""Each plate of a network as one factor, with its hidden elements eliminated."""

from dataclasses import replace
from typing import TYPE_CHECKING

import sympy as sp
from sympy import Expr

from bayes_sym.algebra.atoms import Element, Statistic, component, mentions, varies
from bayes_sym.algebra.constraints import Region, equal
from bayes_sym.algebra.data import Column
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.statistics import total
from bayes_sym.algebra.steps import Piece
from bayes_sym.algebra.terms import Term, Terms, multiplied, put_all
from bayes_sym.calculus.joint import Factor, Joint
from bayes_sym.calculus.outcomes import shared_region
from bayes_sym.errors import ImpossibleObservation
from bayes_sym.inference import plates, summaries
from bayes_sym.inference.table import Table, outermost
from bayes_sym.inference.validity import without

if TYPE_CHECKING:
    from bayes_sym.inference.network import Network


class Insufficient(Exception):
    """The summaries of this plate do not carry all that its likelihood needs."""


def as_points(term: Term, discrete: frozenset[Expr]) -> Term | None:
    """A condition h = 1 on a discrete unknown fixes it, so that tables multiply quickly."""
    for constraint in term.region:
        if (pair := constraint.assignment()) and pair[0] in discrete:
            fixed = Term(points=(pair,)).times(term)
            return fixed and as_points(fixed, discrete)
    return term


def fold(network: "Network") -> None:
    for length in dict.fromkeys(p.length for p in network.pieces if p.length is not None):
        for group in _groups(network, length):
            _plate(network, group, length)
    for k, names in network.model.picked.items():
        if lost := [name for name in names if component(name, k) not in network.supports]:
            raise Insufficient(min(lost))  # a summary stood for the plate, but not for this element
        for name in sorted(names):  # until now it has passed for a constant
            x = component(name, k)
            support = Facts(Factor(network.supports[x]).region, network.integers)
            if not all(support.entails(c) for c in network.constraints if mentions(c.gap, (x,))):
                raise Insufficient(name)
            network.constraints = [c for c in network.constraints if not mentions(c.gap, (x,))]


def _groups(network: "Network", length: Expr) -> list[list[Piece]]:
    """The plate's pieces, parted into those that share a hidden element."""
    groups: list[tuple[set[Expr], list[Piece]]] = []
    for piece in [p for p in network.pieces if p.length == length and p.each is None]:
        own = {
            x
            for term in piece.terms
            for x in term.symbols
            if isinstance(x, Element) and x in network.supports
        }
        own |= set(piece.variables) & network.supports.keys()
        tied = [group for group in groups if group[0] & own]
        groups = [group for group in groups if group not in tied]
        groups.append((own.union(*(g[0] for g in tied)), [*(p for g in tied for p in g[1]), piece]))
    return [pieces for _, pieces in groups]


def _plate(network: "Network", group: list[Piece], n: Expr) -> None:
    hidden = [x for piece in group if piece.role == "prior" for x in piece.variables]
    seen = {x for x in hidden if any(mentions(e, (x,)) for e in network.model.summaries)}
    hidden = [x for x in hidden if x not in seen]
    symbols = {s for piece in group for term in piece.terms for s in term.symbols}
    facts = network.facts(s for s in symbols if not isinstance(s, Element))
    inner = Joint(
        tuple(Factor(piece.terms) for piece in group),
        tuple(hidden),
        Facts(facts.constraints, facts.integers, hidden),
    )
    done = (
        inner.eliminated() if hidden or any(piece.role == "equation" for piece in group) else inner
    )
    each = [
        without(t, facts)
        for t in (done.terms if done is not inner else multiplied(p.terms for p in group))
    ]
    each = [
        replace(t, points=(), region=(*t.region, *(equal(x, v) for x, v in t.points))) for t in each
    ]
    main = next((piece for piece in reversed(group) if piece.role != "prior"), group[-1])
    table = network.model.tables.get(n) or Table({}, ())
    own = [
        c
        for c in shared_region(each)
        if varies(c.gap) and not mentions(c.gap, facts.unknowns) and not network.has_column(c.gap)
    ]
    known = facts.given(own)
    each = [replace(t, region=tuple(c for c in t.region if c not in own)) for t in each]
    if not seen:
        network.learn(own)
    if n == 0:
        terms: Terms = [Term()]
    elif table.n:
        terms, place = plates.data_product(each, table, known)
        if (
            place is not None
            or not terms
            or any(part.has(sp.zoo, sp.nan) for t in terms for pair in t.powers for part in pair)
        ):
            raise ImpossibleObservation(impossible(network, main.name, place))
    else:
        terms = plates.product_of(each, n, known)
    if seen:
        terms = _summarised(network, terms, seen, tuple(own), n, known, table)
    atomic = frozenset(x for x in facts.unknowns if x in network.atomic or x in network.integers)
    terms = [new for term in terms if (new := as_points(term, atomic))]
    network.learn(c for c in shared_region(terms) if not mentions(c.gap, network.supports))
    variables = tuple(seen) or main.variables
    merged = Piece(
        "likelihood",
        main.name,
        variables,
        terms,
        n,
        main.source,
        each,
        done.steps,
        tuple(group),
    )
    network.pieces = [p for p in network.pieces if not any(p is q for q in group)] + [merged]
    network.pieces += _pulled_out(network, group, each, hidden, table)


def impossible(network: "Network", name: str, place: int | None) -> str:
    column = network.model.instance.column(name)
    if column is None or place is None:
        return (
            f"the data for {name} are impossible under this model. Check them and the parameters."
        )
    value = column[place]
    shown = (
        list(value)
        if isinstance(value, Column)
        else float(value)
        if value.is_Rational and not value.is_Integer
        else value
    )
    return (
        f"{name}[{place + 1}] = {shown} is impossible: it is outside the support of its"
        " distribution. Check the value and the parameters."
    )


def _summarised(
    network: "Network",
    terms: Terms,
    seen: set[Expr],
    support: Region,
    n: Expr,
    facts: Facts,
    table: Table,
) -> Terms:
    mine = {e: v for e, v in network.model.summaries.items() if mentions(e, seen)}
    # A value that is itself a statistic, of constants, stands under a symbol for now.
    masks = {v: sp.Dummy("summary") for v in mine.values() if v.has(Statistic)}
    masked = {e: masks.get(v, v) for e, v in mine.items()}
    known = summaries.solved_statistics(masked, facts)
    found = None if known is None else summaries.through(terms, known, seen, facts)
    if known is None or found is None or n == 0:
        raise Insufficient(min(x.name for x in seen))
    network.has_evidence = False
    network.integers |= {v for e, v in mine.items() if v.is_Symbol and facts.is_integer(e)}
    unmask = {mask: v for v, mask in masks.items()}
    needs = summaries.inherited(support, known, n, facts)
    observed = network.model.instance.given.observed.items()
    others = {e: v for e, v in observed if e not in mine and e.has(Statistic) and sp.S(v).is_number}

    def sum_of(body: Expr) -> Expr:
        fixed = summaries.solved_statistics(others, facts) or {}
        return table.value(summaries.summarised(total(body, n, facts), fixed, facts))

    needs += summaries.within_span(known, seen, sum_of)
    if table.n:
        parts = (part for term in found for pair in term.powers for part in pair)
        unmask |= {s: table.value(s) for part in parts for s in outermost(part)}
    region = [c.put(unmask) for c in (*needs, *summaries.consistent(masked, known, support, facts))]
    fractional = any(
        v.is_number and not v.is_Integer and facts.is_integer(e) for e, v in mine.items()
    )
    if fractional or not found or any(c.truth() is False for c in region):
        shown = ", ".join(f"{e} = {v}" for e, v in mine.items())
        raise ImpossibleObservation(f"no data in the support have {shown}. Check the summaries.")
    network.learn(region)
    return put_all(found, unmask)


def _pulled_out(
    network: "Network", group: list[Piece], each: Terms, hidden: list[Expr], table: Table
) -> list[Piece]:
    """theta[3] given the rest: its factors over their integral, which the product holds."""
    found = []
    for k, names in network.model.picked.items():
        if names.isdisjoint(x.name for x in hidden):
            continue
        if len(each) != 1:
            raise Insufficient(min(names))
        symbols = {
            s for term in (*each, *(t for p in group for t in p.terms)) for s in term.symbols
        }
        values = {e: network.model.entry(e, k) for e in symbols if isinstance(e, Element)}
        network.integers |= {values[x] for x in hidden if x in network.integers}
        inverse = Term(tuple((base, -exponent) for base, exponent in each[0].powers))
        for piece in group:
            terms = [
                replace(t, points=tuple((values.get(x, x), v) for x, v in t.points), dimension=0)
                for t in put_all(piece.terms, values)
            ]
            if piece.role == "prior":
                network.supports |= {values[x]: terms for x in piece.variables}
            variables = tuple(values.get(x, x) for x in piece.variables)
            found.append(
                Piece(piece.role, f"{piece.name}[{k}]", variables, terms, None, piece.source)
            )
        found.append(Piece("correction", "", (), put_all([inverse], values), None, None))
    return found
