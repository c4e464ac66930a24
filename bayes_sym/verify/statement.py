"""A claim with its queries answered: the goals that it sets, and its text as it was understood."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Element, mentions
from bayes_sym.algebra.comparison import Equation, joined_facts
from bayes_sym.algebra.constraints import Constraint, regions
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.matrices import Listed, is_matrix, shaped
from bayes_sym.distribution.joint import JointDistribution
from bayes_sym.families.compound import Spec, expressions, transformed
from bayes_sym.families.record import Law
from bayes_sym.inference.binding import needed
from bayes_sym.notation.claims import EQUAL, PROPORTIONAL, ROUNDED, Claim
from bayes_sym.notation.expressions import condition, expression
from bayes_sym.notation.given import Given, in_question
from bayes_sym.notation.grammar import Tree
from bayes_sym.notation.program import Program, stem
from bayes_sym.numeric.substitution import joined
from bayes_sym.render.nodes import Distributed
from bayes_sym.render.text import text
from bayes_sym.verify import goals
from bayes_sym.verify.goals import Goal
from bayes_sym.verify.integrals import closed, whole_limits
from bayes_sym.verify.laws import Claimed, as_mixture, in_convention
from bayes_sym.verify.proof import is_proved
from bayes_sym.verify.queries import Asked, components, model_facts
from bayes_sym.verify.reading import Reader

_SIGNS = {ROUNDED: "≈", PROPORTIONAL: "∝"}


@dataclass(frozen=True)
class Link:
    """Two neighbouring sides. It holds if all of its goals do, or else all of `otherwise`'s.

    `correct` is the value of the side with the queries, and `written` the other side's syntax.
    """

    goals: list[Goal]
    correct: Any
    claimed: Any
    written: Tree
    asked: Asked | None
    otherwise: "Link | None" = None


class Statement:
    def __init__(self, program: Program, given: Given, claim: Claim) -> None:
        self.program, self.claim = program, claim
        self.is_law = claim.relations[0].text == "~"
        self.reader = reader = Reader(program, given, claim)
        if self.is_law:
            tree = as_mixture(claim.sides[1])
            self._law_tree = in_convention(tree, program) if claim.is_latex else tree
            subject = reader.ask(claim.sides[0], reader.scope)
            assert subject
            self.subject, self._spec = subject, reader.law(self._law_tree)
            self._written = list(expressions(self._spec))
        else:
            self._written = [expression(side, reader.scope) for side in claim.sides]
        self._conditions = [condition(c, in_question(c, reader.scope)) for c in reader.conditions]
        self._resolved = reader.resolver([*self._written, *self._answers])
        self.sides = [self._resolved(side) for side in self._written]
        for tree, side in zip(
            [claim.sides[1]] * len(self.sides) if self.is_law else claim.sides,
            self.sides,
            strict=True,
        ):
            reader.check_names(tree, side)

    @property
    def asked(self) -> list[Asked]:
        return list(self.reader.asked.values())

    @property
    def _answers(self) -> list[Expr]:
        return [a.answer for a in self.asked if isinstance(a.answer, sp.Basic)]

    @cached_property
    def points(self) -> dict[Expr, bool]:
        """The variables of the densities, each with whether it is continuous."""
        free = {s for side in self.sides for s in side.free_symbols}
        return {
            x: continuous
            for asked in self.asked
            for x, continuous in asked.points.items()
            if x in free or self.is_law or asked.query.kind == "pdf" and self._is_side(asked)
        }

    def _is_side(self, asked: Asked) -> bool:
        return any(self.reader.asked.get(side) is asked for side in self.claim.sides)

    @cached_property
    def facts(self) -> Facts:
        free = {stem(s.name) for side in self.sides for s in side.free_symbols}
        elements = {e.name for side in self.sides for e in side.atoms(Element)}
        taken = {name for a in self.asked for name in a.observed} - elements
        taken |= {stem(x.name) for x in self.points}
        loose = free & self.program.scope.declared - taken
        own = model_facts(self.program, self.reader.given, sorted(loose))
        facts = joined_facts([own, *(asked.facts for asked in self.asked)])
        resolved = (Constraint(self._resolved(c.gap), c.op) for c in facts.constraints)
        events = [
            e
            for e in self.reader.given.events
            if self.program.scope.declared.isdisjoint(stem(s.name) for s in e.free_symbols)
        ]
        self._allowed = regions(
            joined(sp.And, [self._resolved(c) for c in (*self._conditions, *events)])
        )
        whole = facts.integers.union(*map(whole_limits, self.sides))
        facts = Facts((c for c in resolved if c.truth() is not True), whole)
        return facts.given(self._allowed[0]) if len(self._allowed) == 1 else facts

    def _equation(
        self, truth: Expr, claimed: Expr, densities: list[tuple[Expr, list[Expr]]]
    ) -> Equation:
        """A formula for a density is meant on the support, unless it says where it is zero."""
        dense = frozenset(x for x, continuous in self.points.items() if continuous)
        equation = Equation(truth, claimed, self.facts, dense)
        if len(self._allowed) != 1:
            equation = goals.within_regions(equation, self._allowed)
        for density, variables in densities:
            if not any(
                all(goals.states_support(s, x) for s in (truth, claimed)) for x in variables
            ):
                equation = goals.within_regions(equation, goals.support(density, equation.facts))
        facts = equation.facts
        return replace(equation, left=closed(equation.left, facts), right=closed(claimed, facts))

    @cached_property
    def _densities(self) -> list[tuple[Expr, list[Expr]]]:
        own = [(a, [x for x in a.points if x in self.points]) for a in self.asked]
        return [(self._resolved(a.answer), xs) for a, xs in own if xs and a.query.kind == "pdf"]

    def _readings(self, tree: Tree, truth: Expr) -> list[list[Expr]]:
        """The variables that a proportionality may be in. A likelihood is in its parameters first."""
        declared = self.program.scope.declared
        inside = [a for part in tree.walk() if (a := self.reader.asked.get(part))]
        first = next((a for a in (*inside, *self.asked) if a.query.kind == "pdf"), None)
        if first is None:
            seen = {name for asked in self.asked for name in asked.observed}
            random = [s for s in truth.free_symbols if stem(s.name) in declared - seen]
            if not random:
                raise tree.error("∝ needs a density such as f(theta | k), to tell what varies.")
            return [sorted(random, key=str)]
        targets = {stem(s.name) for s in first.query.target.free_symbols}
        above = needed(self.program, targets).scope.declared - targets
        given = first.observed - targets
        parameters = [sp.Symbol(name) for name in sorted(given) if name in declared]
        is_likelihood = parameters and {x.name for x in parameters} <= above
        found = [parameters] * bool(is_likelihood) + [list(first.points)] * bool(first.points)
        if not found:
            raise tree.error("∝ needs a density with its variable left as a symbol.")
        return found

    def _link(self, k: int) -> Link:
        relation, trees, sides = (
            self.claim.relations[k],
            self.claim.sides[k : k + 2],
            self.sides[k : k + 2],
        )
        has_query = [any(part in self.reader.asked for part in tree.walk()) for tree in trees]
        if has_query == [False, True] and relation.text in (EQUAL, ROUNDED, PROPORTIONAL):
            trees, sides = trees[::-1], sides[::-1]
        pairs = goals.pairs(*sides, trees[1])
        bases = [self._equation(truth, claimed, self._densities) for truth, claimed in pairs]
        correct = sides[0] if is_matrix(sides[0]) else bases[0].left
        link = Link([], correct, bases[0].right, trees[1], self.reader.asked.get(trees[0]))
        if relation.text == EQUAL:
            return replace(link, goals=[goals.equal(base) for base in bases])
        if relation.text == ROUNDED:
            figures = goals.figures(trees[1])
            figures *= len(bases) if len(figures) == 1 else 1
            return replace(link, goals=list(map(goals.rounded, bases, figures)))
        if relation.text != PROPORTIONAL:
            return replace(link, goals=[goals.ordered(base, relation.text) for base in bases])
        if len(bases) > 1:
            raise trees[0].error("∝ is for densities, not for vectors. Write =.")
        if is_proved(replace(bases[0], left=S.Zero)):  # only zero is proportional to zero
            return replace(link, goals=[goals.equal(bases[0])])
        links = [
            replace(link, goals=[goals.proportional(bases[0], xs)])
            for xs in self._readings(trees[0], bases[0].left)
        ]
        return replace(links[0], otherwise=links[1] if len(links) > 1 else None)

    @cached_property
    def claimed_law(self) -> Spec:
        def value(expr: Expr) -> Expr:
            found = self._resolved(expr)
            if not is_matrix(found):
                return closed(found, self.facts)
            rows = found.tolist()
            return Listed(*(Listed(*row) if len(row) > 1 else row[0] for row in rows))

        spec: Spec = transformed(self._spec, value)
        return spec

    @cached_property
    def true_law(self) -> Law | None:
        truth = self.subject.answer
        law = None if isinstance(truth, JointDistribution) else truth.marginal.law
        return law and transformed(Law(law.family, law.args), self._resolved)

    def parameter_goals(self) -> list[Goal]:
        """If both sides are of one family, it is enough that their parameters are equal."""
        truth, claimed = self.subject.answer, self.claimed_law
        if isinstance(claimed, Law) and truth.family == claimed.family.name:
            pairs = [(self._resolved(truth.params[name]), v) for name, v in claimed.params.items()]
        elif isinstance(truth, JointDistribution) and truth.family == getattr(claimed, "name", ""):
            own = truth.law.family.arguments(
                {k: shaped(v, {}) for k, v in claimed.written}, len(truth)
            )
            pairs = [
                pair
                for a, b in zip(truth.law.args, own, strict=True)
                for pair in goals.pairs(self._resolved(a), b, self._law_tree)
            ]
        else:
            return []
        return [goals.equal(self._equation(a, b, [])) for a, b in pairs]

    def _law_link(self) -> Link:
        truth, target = self.subject.answer, self.subject.query.target
        is_joint = isinstance(truth, JointDistribution)
        name = target.name if target.is_Symbol and "[" not in target.name else "z "
        claimed = Claimed(self.claimed_law, name)
        xs = list(self.subject.points)
        if len(xs) != (len(truth) if is_joint else 1):
            xs = [sp.Symbol(f"z{k}'") for k in range(len(truth))] if is_joint else [sp.Symbol(name)]
        if isinstance(claimed.distribution, JointDistribution) != is_joint:
            raise self._law_tree.error("one side is a vector and the other is not.")
        places: list[Any] = [xs if is_joint else xs[0]]
        whole, dense = [], list(self.points) if all(self.points.values()) else []
        if not is_joint:
            mine, theirs = truth.marginal, claimed.distribution.marginal
            whole = xs * (mine.discrete or theirs.discrete and not mine.has_density)
            dense = xs * mine.has_density
            places += [*mine.atoms, *theirs.atoms] if dense else []
        found = []
        for at in places:
            density = self._resolved(truth.pdf(at))
            other = claimed.pdf(at)
            if not is_joint and mine.has_density != theirs.has_density:
                other = S.Zero  # a mass is no density, whatever its formula
            other = goals.only_where(other, joined(sp.And, claimed.conditions))
            base = self._equation(density, other, [])
            base = replace(base, facts=base.facts.declaring(whole), dense=frozenset(dense))
            # Both integrate to 1, so they are equal if they agree on the support of one.
            if mentions(density, xs) and truth.is_proper:
                base = goals.within_regions(base, goals.support(density, base.facts))
            found.append(Goal("law", base, density, other, tuple(xs)))
        return Link(found, truth, self.claimed_law, self._law_tree, self.subject)

    def links(self) -> Iterator[Link]:
        if self.is_law:
            yield self._law_link()
        else:
            yield from map(self._link, range(len(self.claim.relations)))

    def _side_text(self, k: int) -> str:
        tree = self.claim.sides[k]
        figures = goals.figures(tree)
        if tree.kind == "number" or not all(map(goals.last_place, figures)) or len(figures) == 1:
            return tree.token.text if tree.kind == "number" else self.reader.shown(tree)
        return f"[{', '.join(f.token.text if f.kind == 'number' else self.reader.shown(f) for f in figures)}]"

    @property
    def read_as(self) -> str:
        if self.is_law:
            law = self.reader.law(self._law_tree, shown=True)
            targets = components(self.subject.query.target)
            words = text(Distributed(targets, self.subject.conditions, law))
        else:
            words = self._side_text(0)
            for k, relation in enumerate(self.claim.relations, 1):
                words += f" {_SIGNS.get(relation.text, relation.text)} {self._side_text(k)}"
        provisos = ", ".join(map(self.reader.shown, self.claim.provisos))
        return f"{words} where {provisos}" if provisos else words
