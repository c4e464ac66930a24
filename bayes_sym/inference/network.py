"""An instance of a model as a joint density: priors, likelihoods, observed formulas and events."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import product

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Element, Label, Reading, Statistic, mentions, varies
from bayes_sym.algebra.constraints import (
    Constraint,
    above,
    at_least,
    equal,
    regions,
    without_extremes,
)
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.matrices import is_matrix
from bayes_sym.algebra.steps import Piece
from bayes_sym.algebra.terms import Term, Terms
from bayes_sym.calculus.equations import pivots
from bayes_sym.calculus.joint import Factor, Joint
from bayes_sym.calculus.outcomes import shared_region
from bayes_sym.calculus.solving import as_bound, isolate
from bayes_sym.calculus.undefined import where_defined
from bayes_sym.errors import ImpossibleObservation, ModelError, TooComplex, near_match
from bayes_sym.families import compound
from bayes_sym.inference import plates
from bayes_sym.inference.assumptions import scalar_assumptions, unsaid
from bayes_sym.inference.densities import Builder, is_discrete
from bayes_sym.inference.folding import as_points, fold, impossible
from bayes_sym.inference.resolution import Node, Resolved
from bayes_sym.inference.validity import implied, without
from bayes_sym.notation.program import stem
from bayes_sym.numeric.substitution import floor, put


class Network:
    """Builds the pieces, parents first. `priors` replaces the densities of objective priors."""

    def __init__(
        self, model: Resolved, priors: Mapping[str, Terms], block: Term | None = None
    ) -> None:
        self.model, self.priors = model, priors
        self.pieces: list[Piece] = []
        self.constraints: list[Constraint] = []
        self.integers: set[Expr] = set()
        self.supports: dict[Expr, Terms] = {}
        self.atomic: set[Expr] = set()
        self.improper: list[str] = []
        self.has_evidence = True  # false where constants of the likelihood were dropped
        self._assume(block)
        for node in model.nodes:
            for plate in (p for p in model.replaced if p.declaration.rule is node.declaration.rule):
                self._density(plate)  # for the facts that its arguments imply
            self._node(node)
        if block is not None:
            self._block(block)
        self._equations()
        self._events()
        fold(self)
        self._check_understood()

    def _check_understood(self) -> None:
        """Every variable is an unknown or is observed. Any other would pass for a constant."""
        instance = self.model.instance
        symbols = {s for piece in self.pieces for term in piece.terms for s in term.symbols}
        symbols = symbols.union(*(target.free_symbols for target in self.model.wanted))
        lost = {
            stem(s.name)
            for s in symbols.difference(self.unknowns)
            if stem(s.name) in instance.program.scope.declared
            and not (isinstance(s, Reading) or instance.is_observed(s.name))
        }
        if lost:
            name = min(lost)
            raise TooComplex(
                f"{name} is random, and enters this question in a way that is not derived. Name its"
                f" elements by number, as in {name}[1], or give it a value."
            )

    def facts(self, symbols: Iterable[Expr] = ()) -> Facts:
        """The facts about constants, with the supports of these unknowns and of their bounds."""
        unknowns = [x for x in symbols if x in self.supports]
        found = list(self.constraints)
        for x in unknowns:
            region = Factor(self.supports[x]).region
            smooth = x not in self.integers and x not in self.atomic
            found += [
                above(c.gap) if smooth and c.op == ">=" and mentions(c.gap, (x,)) else c
                for c in region
            ]
            unknowns += [
                y
                for c in region
                for y in c.gap.free_symbols
                if y in self.supports and y not in unknowns
            ]
        return Facts(found, self.integers, unknowns, self.atomic)

    def learn(self, region: Iterable[Constraint]) -> None:
        new = [c for c in dict.fromkeys(region) if c not in self.constraints and c.truth() is None]
        self.constraints += new
        for c in new:  # r^2 < 1 says more as -1 < r < 1
            x = next(iter(c.gap.free_symbols))
            if (
                c.gap.is_polynomial()
                and c.gap.free_symbols == {x}
                and not c.gap.has(Statistic)
                and not as_bound(c, x)
            ):
                options = isolate(c._replace(gap=sp.factor(c.gap)), x, Facts())
                self.constraints += options[0] if len(options) == 1 and options[0] != (c,) else ()
        for c in [c for c in self.constraints if c.gap.is_Mul or c.gap.is_Pow] if new else ():
            others = [other for other in self.constraints if other != c]
            self.constraints = list(dict.fromkeys([*others, *Facts(others).plainer(c)]))

    def _assume(self, block: Term | None) -> None:
        for node in (*self.model.nodes, *self.model.replaced):
            if node.length is not None and node.length.free_symbols:
                self.integers |= {node.length} if node.length.is_Symbol else set()
                self.learn([at_least(node.length, 1)])
        used = [e for node in self.model.nodes for e in compound.expressions(node.spec)]
        used += [*self.model.wanted, *self.model.events, *(block.symbols if block else ())]
        self.learn(unsaid(self.model.instance, used))
        for written in scalar_assumptions(self.model.instance.program):
            assumption = self.model.resolve(put(written, self.model.instance.constants))
            options = regions(assumption)
            if not options:
                raise ModelError(
                    f"the model assumes {written}, which these values break. Change one or the"
                    " other."
                )
            for c in options[0] if len(options) == 1 else ():
                self._constant(c, f"the model assumes {written}")

    def _constant(self, constraint: Constraint, why: str) -> None:
        """Learn a fact about constants. If it is about columns, check them."""
        for table in self.model.tables.values():
            if (
                plates.is_about_data(constraint, table)
                and (k := table.first_failure(constraint)) is not None
            ):
                values = ", ".join(
                    f"{e.name}[{k + 1}] is {float(v):g}"
                    for e, v in table.row(constraint.gap, k).items()
                )
                raise ModelError(f"{why}, but {values}. Correct the data.")
        self.learn([constraint])

    def _density(self, node: Node) -> list[Term]:
        d, spec = node.declaration, node.spec
        if d.name in self.priors:
            (term,) = self.priors[d.name]
            self.integers |= set() if term.dimension else {node.x}
            builder = Builder(node.x, self.facts(term.symbols))
            # Jeffreys' prior for several variables is normalised in none of them alone.
            alone = term.symbols.isdisjoint(self.supports)
            found = builder.normalised([term], (), f"the prior of {d.name}") if alone else None
            self.improper += [d.name] * (found is None)
            return found or [term]
        try:
            self.integers |= set(node.symbols) if is_discrete(spec) else set()
            symbols = {s for e in compound.expressions(spec) for s in e.free_symbols}
            is_seen = any(mentions(e, node.symbols) for e in self.model.summaries)
            listed = node.value is None and not is_seen
            builder = Builder(node.x, self.facts(symbols), listed=listed)
            terms = builder.terms(spec)
        except ModelError as error:
            raise error if error.line else d.error(str(error)) from None
        self.improper += [d.name] * builder.improper
        for requirement, where in dict.fromkeys(builder.requirements):
            facts, whole = implied(d, requirement, where, self.supports, builder.facts)
            self.integers.update(whole)
            for fact in facts:
                self._constant(
                    fact, f"for {d.name}, {requirement.subject} must be {requirement.domain.words}"
                )
        return terms

    def _node(self, node: Node) -> None:
        terms = self._density(node)
        atomic = frozenset(
            x
            for x in self.supports
            if x in self.atomic or x in self.integers and not isinstance(x, Element)
        )
        if node.length is None:
            terms = [new for term in terms if (new := as_points(term, atomic))]
        if node.value is None:
            terms = [replace(term, dimension=0) for term in terms]
            self.supports |= dict.fromkeys(node.symbols, terms)
            if is_discrete(node.spec) is None or any(
                x == node.x for t in terms for x, _ in t.points
            ):
                self.atomic |= set(node.symbols)
        else:
            terms = self._observed(node, terms)
        role = "prior" if node.value is None else "likelihood"
        self.pieces.append(
            Piece(role, node.declaration.name, node.symbols, terms, node.length, node.spec)
        )

    def _observed(self, node: Node, terms: list[Term]) -> list[Term]:
        values = dict(
            zip(node.symbols, node.value if is_matrix(node.value) else [node.value], strict=True)
        )
        whole = node.symbols[0] in self.integers
        if whole and not any(term.points for term in terms):
            self._check_whole(node.declaration.name, values.values())
        found = []
        for term in terms:
            own = [(x, v) for x, v in term.points if x in values]
            region = [
                equal(values[x], v) for x, v in own if not pivots(v, self.facts(v.free_symbols))
            ]
            equations = [
                (v - values[x], 1) for x, v in own if pivots(v, self.facts(v.free_symbols))
            ]
            if whole and not own:
                region += [
                    equal(v, floor(v)) for v in values.values() if v.is_number or self.has_column(v)
                ]
            if not own and any(isinstance(v, Label) for v in values.values()):
                continue
            term = replace(
                term,
                points=tuple(p for p in term.points if p not in own),
                equations=tuple(equations),
            )
            new = term.put({x: v for x, v in values.items() if x != v})
            if new and not any(c.truth() is False for c in region):
                found.append(new.on(c for c in region if c.truth() is None))
        found = [
            t
            for t in found
            if not any(
                part.has(sp.zoo, sp.nan) or (b is S.Zero and not e.is_positive)
                for b, e in t.powers
                for part in (b, e)
            )
        ]
        if not found:
            labels = [str(v) for t in terms for _, v in t.points if isinstance(v, Label)]
            shown = list(node.value) if is_matrix(node.value) else node.value
            raise ImpossibleObservation(
                f"{node.declaration.name} = {shown} is impossible: it is outside the support of its"
                " distribution. Check the value and the"
                f" parameters.{near_match(str(shown), labels)}"
            )
        open_ended = {
            v for v in values.values() if v.is_Symbol and not whole and not self.has_column(v)
        }
        if all(term.dimension for term in found):  # a symbolic reading is almost never at an end
            found = [
                replace(
                    t,
                    region=tuple(
                        (
                            above(c.gap)
                            if c.op == ">="
                            and mentions(c.gap, open_ended)
                            and not mentions(c.gap, self.supports)
                            else c
                        )
                        for c in t.region
                    ),
                )
                for t in found
            ]
        self.learn(
            c
            for c in shared_region(found)
            if not mentions(c.gap, self.supports) and not self.has_column(c.gap)
        )
        return found

    def _check_whole(self, name: str, values: Iterable[Expr]) -> None:
        for table, value in product(self.model.tables.values(), values):
            whole = equal(value, floor(value))
            if plates.is_about_data(whole, table) and (k := table.first_failure(whole)) is not None:
                raise ImpossibleObservation(impossible(self, name, k))

    def has_column(self, expr: Expr) -> bool:
        return any(
            self.model.instance.column(e.name) or e.name in self.model.columns
            for e in expr.atoms(Element)
        )

    def _block(self, term: Term) -> None:
        """Add what an eliminated block of vectors leaves."""
        if any(c.truth() is False for c in term.region):
            raise ModelError(
                "a variance, a scale or the degrees of freedom is not positive enough. Check their"
                " values."
            )
        self.learn(c for c in term.region if not mentions(c.gap, self.supports))
        self.pieces.append(Piece("likelihood", "", (), [term], None, None))

    def _equations(self) -> None:
        for name, expr, value, length in self.model.equations:
            if expr.is_Matrix:
                raise ModelError(f"{name} has {len(expr)} elements, so give it a list of values.")
            facts = self.facts(expr.free_symbols)
            if value.is_Symbol and facts.is_integer(expr):
                self.integers.add(value)
            if mentions(expr, self.supports) or value.is_number:
                self.pieces.append(
                    Piece(
                        "equation",
                        name,
                        (value,),
                        where_defined([Term(equations=((expr - value, 1),))], facts),
                        length,
                        expr,
                    )
                )

    def _events(self) -> None:
        for event in self.model.events:
            facts = self.facts(event.free_symbols)
            smooth = Facts((), facts.integers | self.atomic, facts.unknowns)
            options = regions(without_extremes(event))
            for c in (c for region in options for c in region if c.op == "=="):
                if pivots(c.gap, smooth) and not c.gap.has(sp.Piecewise, sp.Max, sp.Min):
                    raise ModelError(
                        f"{event} has probability 0, and its posterior depends on how it is"
                        " approached: x - y = 0 and x/y = 1 differ. Observe one such formula"
                        " instead."
                    )
            if not options:
                raise ImpossibleObservation(
                    "a condition in given is false for these values. Check it."
                )
            if not mentions(event, self.supports) and len(options) == 1 and not varies(event):
                self.learn(options[0])
            else:
                terms = where_defined([Term(region=region) for region in options], facts)
                self.pieces.append(
                    Piece("event", str(event), (), terms, self.model.length_of(event), event)
                )

    @cached_property
    def unknowns(self) -> tuple[Expr, ...]:
        return tuple(x for x in self.supports if not isinstance(x, Element))

    def joint(self, pieces: Iterable[Piece] | None = None) -> Joint:
        facts = Facts(self.constraints, self.integers, self.unknowns)
        factors = (
            Factor([without(term, facts) for term in p.terms])
            for p in (self.pieces if pieces is None else pieces)
        )
        return Joint(tuple(factors), self.unknowns, facts)
