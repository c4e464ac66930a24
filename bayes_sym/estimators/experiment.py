"""Averages over data that have not yet been seen: overall, or for fixed true parameters."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import NamedTuple

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Element, Mean, Statistic, Total, mentions
from bayes_sym.algebra.constraints import Region, above, regions
from bayes_sym.algebra.data import Column
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.squares import summands
from bayes_sym.algebra.statistics import in_moments
from bayes_sym.algebra.statistics import total as plate_total
from bayes_sym.algebra.steps import Step
from bayes_sym.algebra.terms import Term
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus.joint import Factor, Joint
from bayes_sym.calculus.outcomes import total
from bayes_sym.errors import ImproperPrior, ModelError, TooComplex
from bayes_sym.inference.binding import bound
from bayes_sym.inference.likelihood import likelihood_of
from bayes_sym.inference.network import Network
from bayes_sym.inference.question import Question, network_of
from bayes_sym.inference.summaries import law_of
from bayes_sym.inference.table import outermost
from bayes_sym.notation.given import Given
from bayes_sym.notation.program import stem
from bayes_sym.numeric.substitution import compare, conditional, put

TRUTH = sp.Dummy("truth")  # stands for the target in what is averaged


class Average(NamedTuple):
    value: Expr
    facts: Facts
    steps: tuple[Step, ...]
    parts: tuple[tuple[Expr, Expr, Expr], ...] = ()  # each term's coefficient, function and mean


def _monomials(h: Expr, variables: tuple[Expr, ...]) -> Iterator[tuple[Expr, Expr]]:
    """A polynomial multiplied out in the variables, with its constants left whole."""
    constants = {g: sp.Dummy() for g in h.atoms(sp.Add) if not mentions(g, variables)}
    back = {dummy: g for g, dummy in constants.items()}
    return ((put(c, back), f) for c, f in summands(sp.expand(put(h, constants)), variables))


def _in_either_order(joint: Joint, data: list[Expr]) -> Joint:
    """A total that does not close with the data first may close with the parameters first."""
    done = joint.eliminated(closed_only=True)
    if done.unknowns:
        other = joint.eliminated(data, closed_only=True).eliminated(closed_only=True)
        done = done if other.unknowns else other
    return done.eliminated()


def before_seeing(question: Question) -> Question:
    """The question with its observations as symbols, and its constants as they were given."""
    given, declared = question.given, question.program.scope.declared
    if given.events:
        raise ModelError(
            'an estimator is a function of the data, so given must name them, as in "k".'
        )
    constants = {s.name: value for s, value in question.instance.constants.items()}
    constants |= {
        n: v for n, v in given.values.items() if isinstance(v, Column) and stem(n) not in declared
    }
    seen = (name for name in (*given.symbolic, *given.values) if stem(name) in declared)
    return replace(
        question, given=Given(constants, tuple(seen), dict.fromkeys(given.observed)), warn=False
    )


class Experiment:
    """`assumed` are further facts about the constants."""

    def __init__(self, question: Question, assumed: Region = ()) -> None:
        self.question, self.assumed = question, assumed

    @cached_property
    def parameters(self) -> list[Expr]:
        """What a frequentist holds fixed."""
        network = self.question.network
        return likelihood_of(network, network.model.wanted[0].free_symbols)[1]

    def _network(self, given: Given, fixed: bool) -> Network:
        question, names = self.question, [x.name for x in self.parameters] * fixed
        instance = bound(
            question.program, replace(given, symbolic=(*given.symbolic, *names)), [question.target]
        )
        network = network_of(instance, by_law=True)
        if improper := [name for name in network.improper if name not in names]:
            raise ImproperPrior(
                f"the prior of {improper[0]} is improper, so there is no overall average. Use"
                " risk(), or a proper prior."
            )
        network.pieces = [p for p in network.pieces if p.name not in names]
        return network

    def _joint(self, network: Network, data: list[Expr], fixed: bool, extra: list[Factor]) -> Joint:
        """The joint in which these observed symbols are random again."""
        joint = network.joint([p for p in network.pieces if p.each is None]).without_equations(
            frozenset(network.model.wanted[0].free_symbols)
        )
        constraints = (*joint.facts.constraints, *self.assumed)
        own = tuple(c for c in constraints if mentions(c.gap, data))
        outer = [c for c in constraints if c not in own]
        if fixed:  # an end of a parameter's range follows by continuity
            smooth = set(self.parameters) - joint.facts.integers
            outer = [above(c.gap) if c.op == ">=" and mentions(c.gap, smooth) else c for c in outer]
        unknowns = (*joint.unknowns, *data)
        factors = (*joint.factors, Factor([Term(region=own)]), *extra)
        return Joint(factors, unknowns, Facts(outer, joint.facts.integers, unknowns), joint.steps)

    @staticmethod
    def _data(network: Network) -> list[Expr]:
        found = (
            x for p in network.pieces if p.role != "prior" and p.each is None for x in p.variables
        )
        return list(dict.fromkeys(found))

    def _summarised(self, h: sp.Basic, fixed: bool) -> tuple[Network, sp.Basic]:
        """A network of scalar data: a plate enters by its statistic's law, or its moments."""
        given, plates = self.question.given, self.question.program.lengths
        whole = {name for name in given.symbolic if name in plates}
        h = put(h, {m: Total(*m.args) / m.length for m in outermost(h) if isinstance(m, Mean)})
        statistics = list(dict.fromkeys(outermost(h)))
        own = [
            s
            for s in statistics
            if any(e.name in self.question.program.scope.declared for e in s.atoms(Element))
        ]
        if not own and not whole:
            return self._network(given, fixed), h
        symbols = {s: sp.Symbol(str(s)) for s in own}
        scalars = tuple(name for name in given.symbolic if name not in whole)
        rules = self.question.program.declarations
        if len(own) <= 1 and all(
            isinstance(s.body, Element) and law_of(s, rules[s.body.name].rule, TRUTH) for s in own
        ):
            return self._network(Given(given.values, scalars, symbols), fixed), put(h, symbols)
        network = self._network(
            Given(
                given.values,
                (
                    *scalars,
                    *{e.name for s in own for e in s.atoms(Element)}
                    & self.question.program.scope.declared,
                ),
            ),
            fixed,
        )
        return network, self._by_moments(network, h, fixed)

    def _by_moments(self, network: Network, h: Expr, fixed: bool) -> Expr:
        """Given the parameters, a quadratic in sums of independent terms has a mean from theirs."""
        facts = network.joint().known()
        (piece, *others), h = (
            [p for p in network.pieces if p.each is not None],
            in_moments(h, facts),
        )
        sums = [s for s in dict.fromkeys(outermost(h)) if mentions(s, piece.variables)]
        slots = [sp.Dummy() for _ in sums]
        polynomial = (
            put(h, dict(zip(sums, slots, strict=True))).as_poly(*slots)
            if isinstance(h, Expr)
            else None
        )
        if (
            others
            or not all(isinstance(s, Total) for s in sums)
            or polynomial is None
            or polynomial.total_degree() > 2
        ):
            raise TooComplex(
                "this estimator's statistics have no known joint distribution. Give a summary such"
                " as mean(y) as the data, or use a short plate of fixed length."
            )
        support = Factor(
            [Term(region=tuple(c for c in facts.constraints if mentions(c.gap, piece.variables)))]
        )
        outer = Facts(
            (c for c in facts.constraints if not mentions(c.gap, piece.variables)),
            facts.integers,
            piece.variables,
        )
        one = Joint((Factor(piece.each or ()), support), piece.variables, outer)

        def along(expr: Expr) -> Expr:
            table = network.model.tables.get(piece.length)
            return (table.value if table else S)(plate_total(sp.expand(expr), piece.length, outer))

        each = [one.expect(s.body) for s in sums]
        value = polynomial.as_expr()
        for i, j in combinations_with_replacement(range(len(sums)), 2):
            spread = along(one.expect(sums[i].body * sums[j].body) - each[i] * each[j])
            value += polynomial.coeff_monomial(slots[i] * slots[j]) * spread
        return put(value, {slot: along(mean) for slot, mean in zip(slots, each, strict=True)})

    def _listed(self, value: Expr, fixed: bool) -> Expr:
        """A function of a hypothesis as one case for each of its values."""
        for x in self.parameters if fixed else ():
            points = [dict(term.points).get(x) for term in self.question.network.supports[x]]
            if value.has(x) and None not in points:
                value = conditional(
                    [(put(value, {x: v}), compare("==", x, v)) for v in dict.fromkeys(points)]
                )
        return value

    def mean(self, h: Expr, fixed: bool = False) -> Average:
        """E[h] for a formula in TRUTH and the data; with `fixed`, for given parameters."""
        written = h
        network, h = self._summarised(h, fixed)
        data = self._data(network)
        joint = self._joint(network, data, fixed, [])
        h = put(h, {TRUTH: network.model.wanted[0]})
        whole = (
            [(S.One, h)]
            if h.has(sp.Piecewise) or not h.is_polynomial(*joint.unknowns)
            else _monomials(h, joint.unknowns)
        )
        parts: dict[Expr, Expr] = {}
        for constant, function in whole:
            parts[function] = parts.get(function, S.Zero) + constant
        done = {
            f: _in_either_order(joint.times([Term.of(f)]), data) for f in parts if f is not S.One
        }
        terms = [
            t.scaled(Term.of(c).powers)
            for f, c in parts.items()
            if c != 0
            for t in (done[f].terms if f in done else [Term()])
        ]
        if len(parts) > 1 and any(t.is_infinite or t.value.has(sp.nan) for t in terms):
            # Infinite moments may cancel, as in E[(x - theta)^2] under a Cauchy prior.
            inner = h if fixed else self.mean(written, fixed=True).value
            done = {inner: joint.times([Term.of(inner)]).eliminated()}
            terms, parts = list(done[inner].terms), {}
        value = total([replace(term, dimension=0) for term in terms], joint.facts)
        return Average(
            self._listed(tidy(value, joint.facts, True), fixed),
            joint.facts,
            tuple(s for j in done.values() for s in j.steps),
            tuple(
                (
                    c,
                    f,
                    total([replace(t, dimension=0) for t in done[f].terms], joint.facts)
                    if f in done
                    else S.One,
                )
                for f, c in parts.items()
                if c != 0
            ),
        )

    def chance(self, *events: sp.Basic, fixed: bool = False) -> Average:
        """The chance of one of these events, which must be disjoint."""
        network, cases = self._summarised(sp.Tuple(*events), fixed)
        truth = {TRUTH: network.model.wanted[0]}
        terms = [Term(region=region) for case in cases for region in regions(put(case, truth))]
        done = self._joint(network, self._data(network), fixed, [Factor(terms)]).eliminated()
        return Average(self._listed(total(done.terms, done.facts), fixed), done.facts, done.steps)


def data_of(question: Question) -> list[Expr]:
    """An estimator's arguments: each observed scalar or summary, and each plate's mean."""
    lengths, constants = question.program.lengths, question.instance.constants
    names = [
        name for name in question.given.symbolic if stem(name) in question.program.scope.declared
    ]
    found = [
        Mean(Element(n), put(lengths[n], constants)) if n in lengths else sp.Symbol(n)
        for n in names
    ]
    return found + [
        put(e, constants) if e.has(Statistic) else sp.Symbol(str(e))
        for e in question.given.observed
    ]
