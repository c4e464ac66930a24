"""The model run forward: averages over data not yet seen, overall or for fixed parameters.

Nothing is observed here. Each datum is the variable or the formula that the model says it is, so
it keeps its own atoms and density, whatever values it takes.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Element, Pick, Statistic, mentions, varies
from bayes_sym.algebra.constraints import above, equal
from bayes_sym.algebra.data import Column
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.matrices import MatrixNode
from bayes_sym.algebra.statistics import reduced
from bayes_sym.algebra.statistics import total as plate_total
from bayes_sym.algebra.steps import Piece, Step
from bayes_sym.algebra.terms import Term, Terms, put_all
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus.cases import switches
from bayes_sym.calculus.equations import pivots
from bayes_sym.calculus.joint import Factor, Joint
from bayes_sym.calculus.outcomes import total
from bayes_sym.calculus.rules import finite_values
from bayes_sym.calculus.solving import roots
from bayes_sym.errors import ImproperPrior
from bayes_sym.families.compound import VectorLaw, expressions, transformed
from bayes_sym.inference.binding import bound, needed
from bayes_sym.inference.network import Network
from bayes_sym.inference.resolution import resolved
from bayes_sym.inference.table import Table, outermost
from bayes_sym.notation.given import Given
from bayes_sym.notation.program import Program, stem
from bayes_sym.numeric.substitution import absolute, conditional, put


def unknowns_in(piece: Piece, network: Network) -> set[Expr]:
    """The unknowns that a piece holds, besides those that it is the prior of."""
    found = {s for term in piece.terms for s in term.symbols if s in network.supports}
    return found.difference(piece.variables) if piece.role == "prior" else found


def priors_above(network: Network, start: Iterable[Expr], stop: Iterable[Expr] = ()) -> list[Piece]:
    """The priors of these unknowns and of their ancestors, going no further up than `stop`."""
    reached, barred, found = set(start), set(stop), []
    for piece in reversed(network.pieces):
        own = set(piece.variables)
        if piece.role == "prior" and own & reached and not own & barred:
            found.append(piece)
            reached |= unknowns_in(piece, network)
    return found[::-1]


def _as_constants(terms: Terms, fixed: Sequence[Expr]) -> Factor:
    """A term that fixes a parameter is one that counts where the parameter has that value."""
    return Factor(
        [
            replace(term, points=tuple(p for p in term.points if p[0] not in fixed)).on(
                equal(x, value) for x, value in term.points if x in fixed
            )
            for term in terms
        ]
    )


def holding(
    network: Network, fixed: Sequence[Expr], symbols: Iterable[Expr], seen: Sequence[Piece] = ()
) -> Joint:
    """The joint of `symbols` and the pieces `seen`, given the `fixed` unknowns as constants."""
    start = set(symbols).union(*(unknowns_in(piece, network) for piece in seen))
    below, upstream = priors_above(network, start, fixed), priors_above(network, fixed)
    if improper := [piece.name for piece in below if piece.name in network.improper]:
        raise ImproperPrior(
            f"the prior of {improper[0]} is improper, so nothing can be averaged over it. Use a"
            " proper prior."
        )
    # An end of a parameter's range follows by continuity.
    smooth = set(fixed) - network.integers - network.atomic
    hidden = set(network.unknowns).difference(fixed)
    ranges = [
        above(c.gap) if c.op == ">=" and mentions(c.gap, smooth) else c
        for c in network.facts(fixed).constraints
        if not mentions(c.gap, hidden)
    ]

    def joint(pieces: Sequence[Piece]) -> Joint:
        own = {x for piece in pieces if piece.role == "prior" for x in piece.variables}
        unknowns = tuple(x for x in network.unknowns if x in own & hidden)
        factors = (_as_constants(f.terms, fixed) for f in network.joint(pieces).factors)
        return Joint(tuple(factors), unknowns, Facts(ranges, network.integers, unknowns))

    if set(below).isdisjoint(upstream):
        return joint([*below, *seen])
    # The parameters say something of what lies above them, so this is a ratio of two densities.
    margin = joint(upstream).eliminated()
    density = total([replace(t, dimension=0) for t in margin.terms], margin.facts)
    cases = density.args if isinstance(density, sp.Piecewise) else [(density, sp.true)]
    weight = conditional([(1 / value if value != 0 else value, when) for value, when in cases])
    return joint([*dict.fromkeys([*upstream, *below]), *seen]).times([Term.of(weight)])


def _put_in(joint: Joint, values: Mapping[Expr, Expr]) -> Joint:
    def changed(term: Term) -> Term | None:
        return term.put({x: put(value, dict(term.points)) for x, value in values.items()})

    factors = (Factor(list(filter(None, map(changed, f.terms)))) for f in joint.factors)
    return replace(joint, factors=tuple(factors))


def _in_datum(
    joint: Joint, datum: Expr, formula: Expr, avoid: set[Expr]
) -> tuple[Joint, dict[Expr, Expr]] | None:
    """Change one variable for the datum, if the formula is one to one in it, and say how.

    Integrals of a function of X = Theta + W close more often in X than in W.
    """
    if formula.has(sp.floor, sp.ceiling) or switches(Term.of(formula), None):
        return None
    known, whole = joint.known(), joint.facts.is_integer(formula)
    taken = avoid.union(*(f.fixed for f in joint.factors))
    options = formula.free_symbols & set(joint.unknowns) if whole else pivots(formula, known)
    for x in [x for x in reversed(joint.unknowns) if x in options and x not in taken]:
        slope = tidy(formula.diff(x), known)
        if not known.nonzero(slope) or (
            whole and (abs(slope) != 1 or finite_values(Term(region=known.constraints), x, known))
        ):
            continue
        rest = joint.facts.given(c for c in known.constraints if not mentions(c.gap, (x,)))
        found = roots(formula - datum, x, rest)
        if not found or len(found) > 1:
            continue
        ((root, region),) = found
        unknowns = (*(y for y in joint.unknowns if y != x), datum)
        facts = Facts(joint.facts.constraints, joint.facts.integers, unknowns)
        facts = facts.declaring([datum]) if whole else facts
        step = Step("change of variable", "put {0} = {1}", (), (), (x, root))
        stretch = absolute(tidy(root.diff(datum), rest.given(region)))
        changed = _put_in(joint, {x: root}).times([Term.of(stretch, region)])
        return Joint(changed.factors, unknowns, facts, (*joint.steps, step)), {x: root}
    return None


@dataclass(frozen=True, eq=False)
class Forward:
    """`program` has its scalar constants put in. `known` is about those that are left."""

    program: Program
    columns: Given = field(default_factory=Given)
    priors: Mapping[str, Terms] = field(default_factory=dict)  # for Flat() and Jeffreys()
    fixed: tuple[Expr, ...] = ()
    known: Facts = field(default_factory=Facts)

    def _quantities(self, expr: sp.Basic) -> list[Expr]:
        """The statistics and the scalar names in a formula."""
        statistics = list(dict.fromkeys(outermost(expr)))
        names = [s for s in expr.free_symbols if not isinstance(s, Element)]
        declared = self.program.scope.declared
        return statistics + sorted((s for s in names if stem(s.name) in declared), key=str)

    def joint(
        self, expr: sp.Basic, formulas: Mapping[Expr, Expr], truth: Expr = S.Zero
    ) -> tuple[Joint, sp.Basic, list[Expr]]:
        """A joint, `expr` in its variables, and those of them that are data.

        `formulas` are what some symbols of `expr` stand for. What `truth` holds stays a variable.
        """
        formulas = {s: formula for s, formula in formulas.items() if expr.has(s)}
        expr = put(expr, {s: reduced(s, Facts()) for s in outermost(expr) if not varies(s.body)})
        formulas = {s: put(s, formulas) for s in self._quantities(expr)} | formulas
        wanted = [truth, *formulas.values(), *self.fixed]
        model = resolved(bound(self.program, self.columns, wanted), True)
        priors = {n.declaration.name: self._prior(n.declaration.name) for n in model.nodes}
        network = Network(model, {name: terms for name, terms in priors.items() if terms})
        values = dict(zip(formulas, model.wanted[1:], strict=False))
        kept = model.wanted[0].free_symbols
        joint = holding(
            network, self.fixed, set().union(*(v.free_symbols for v in values.values()))
        )
        facts = joint.facts.given(self.known.constraints).declaring(self.known.integers)
        tied = self._tied(network)
        joint = _put_in(replace(joint, facts=facts), tied)
        values = {s: put(value, tied) for s, value in values.items()}
        for s in formulas:
            formula = values[s]
            if not s.is_Symbol or s.is_Dummy or formula.is_Symbol:
                continue
            if found := _in_datum(joint, s, formula, kept | (values.keys() & set(joint.unknowns))):
                joint, change = found
                values = {k: s if k == s else put(v, change) for k, v in values.items()}
        data = [v for v in values.values() if v in joint.unknowns and v not in kept]
        return joint, put(expr, values), data

    def _prior(self, name: str) -> Terms | None:
        if name in self.priors or stem(name) not in self.priors:
            return self.priors.get(name)
        return put_all(self.priors[stem(name)], {Element(stem(name)): sp.Symbol(name)})

    def _tied(self, network: Network) -> dict[Expr, Expr]:
        """The parameters that the others determine, as the last entry of a Dirichlet is."""
        return {
            x: value
            for x in self.fixed
            if len(terms := network.supports.get(x, ())) == 1
            for y, value in terms[0].points
            if y == x and value.free_symbols.intersection(network.unknowns) <= set(self.fixed)
        }

    def along(self, body: Expr, n: Expr, facts: Facts) -> Expr:
        """The sum of `body` along a plate of length n, with the columns that are known put in."""
        found = plate_total(body, n, facts)
        if not n.is_Integer:
            return found
        values = self.columns.values.items()
        columns = {name: c for name, c in values if isinstance(c, Column) and len(c) == n}
        return Table(columns, range(n)).value(found)

    def has_independent_elements(self, expr: sp.Basic) -> bool:
        """Given all outside the plates, are the places along the plates of `expr` independent?"""
        above = needed(self.program, [s.name for s in expr.free_symbols]).declarations
        plates = {name for name, d in above.items() if d.plate}
        if any(type(s) is sp.Symbol and stem(s.name) in plates for s in expr.free_symbols):
            return False
        for d in above.values():
            parts = list(expressions(d.rule))
            if d.plate and (
                d.plate.first != 1
                or isinstance(d.rule, VectorLaw)
                or any(e.has(Pick, MatrixNode) for e in parts)
            ):
                return False
            whole = {s for e in parts for s in e.free_symbols if not isinstance(s, Element)}
            whole |= {s for e in parts for own in e.atoms(Statistic) for s in own.free_symbols}
            if any(stem(s.name) in plates for s in whole):
                return False
        return True

    def element(self, body: sp.Basic, known: Facts) -> tuple[Joint, sp.Basic]:
        """The joint at one place along the plates, all outside them fixed; and `body` in it."""
        declarations = self.program.declarations
        names = {d.symbol: sp.Symbol(name) for name, d in declarations.items() if d.plate}
        single = {
            name: replace(d, rule=transformed(d.rule, lambda e: put(e, names)), plate=None)
            for name, d in declarations.items()
            if d.plate or not d.is_random
        }
        program = Program(single, (), self.program.shapes)
        columns = {n: column for n, column in self.columns.values.items() if n in program.names}
        entries = {  # y[:, 2] is an entry of each vector y[i]
            e: sp.Symbol(e.name.replace(":, ", ""))
            for e in body.atoms(Element)
            if stem(e.name) in single
        }
        return Forward(program, Given(columns), known=known).joint(put(body, entries), {})[:2]
