"""A claim with its queries answered, and the values of its symbols for which it must hold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import sympy as sp
from sympy import Expr

from bayes_sym.algebra.atoms import Element
from bayes_sym.algebra.comparison import Equation, joined_facts
from bayes_sym.algebra.constraints import Constraint, regions
from bayes_sym.algebra.facts import Facts
from bayes_sym.notation.expressions import condition
from bayes_sym.notation.given import in_question
from bayes_sym.notation.grammar import Tree
from bayes_sym.notation.program import stem
from bayes_sym.numeric.substitution import joined
from bayes_sym.verify import goals
from bayes_sym.verify.goals import Goal
from bayes_sym.verify.integrals import closed, whole_limits
from bayes_sym.verify.queries import Asked, model_facts
from bayes_sym.verify.reading import Reader


@dataclass(frozen=True)
class Link:
    """Two neighbouring sides. It holds if all of its goals do, or else all of `otherwise`'s.

    `correct` is the value of the side with the queries, and `asked` is that side if it is one
    query. `claimed` is the other side, and `written` its syntax.
    """

    goals: list[Goal]
    correct: Any
    claimed: Any
    written: Tree
    asked: Asked | None
    otherwise: "Link | None" = None


class Statement:
    """What claims about formulas and about distributions share.

    `written` pairs each expression of the claim with the syntax that it was read from.
    """

    def __init__(self, reader: Reader, written: Sequence[tuple[Tree, Expr]]) -> None:
        self.reader, self.program, self.claim = reader, reader.program, reader.claim
        conditions = [condition(c, in_question(c, reader.scope)) for c in reader.conditions]
        self.asked = list(reader.asked.values())
        answers = [a.answer for a in self.asked if isinstance(a.answer, sp.Basic)]
        self.resolved = reader.resolver([*(expr for _, expr in written), *answers])
        self.sides = [self.resolved(expr) for _, expr in written]
        for (tree, _), side in zip(written, self.sides, strict=True):
            reader.check_names(tree, side)
        conditions += [e for e in reader.given.events if not self._variables_in([e])]
        self._allowed = regions(joined(sp.And, [self.resolved(c) for c in conditions]))

    def _variables_in(self, exprs: Sequence[sp.Basic]) -> frozenset[str]:
        return self.program.scope.declared & {stem(s.name) for e in exprs for s in e.free_symbols}

    @cached_property
    def points(self) -> dict[Expr, bool]:
        """The variables of the densities, less those that are integrated out or given a value."""
        free = {s for side in self.sides for s in side.free_symbols}
        whole_sides = [self.reader.asked.get(tree) for tree in self.claim.sides]
        return {
            x: is_continuous
            for asked in self.asked
            for x, is_continuous in asked.points.items()
            if x in free or (asked in whole_sides and self.resolved(x) == x)
        }

    @cached_property
    def facts(self) -> Facts:
        """What the model, the queries and the claim's own conditions require."""
        elements = {e.name for side in self.sides for e in side.atoms(Element)}
        covered = {name for asked in self.asked for name in asked.observed} - elements
        loose = self._variables_in(self.sides) - covered - self._variables_in(list(self.points))
        own = model_facts(self.program, self.reader.given, sorted(loose))
        facts = joined_facts([own, *(asked.facts for asked in self.asked)])
        resolved = (Constraint(self.resolved(c.gap), c.op) for c in facts.constraints)
        whole = facts.integers.union(*map(whole_limits, self.sides))
        facts = Facts((c for c in resolved if c.truth() is not True), whole)
        return facts.given(self._allowed[0]) if len(self._allowed) == 1 else facts

    def equation(self, truth: Expr, claimed: Expr, densities: Sequence[Expr] = ()) -> Equation:
        """truth = claimed wherever the claim applies, and these densities are not zero."""
        dense = frozenset(x for x, is_continuous in self.points.items() if is_continuous)
        equation = Equation(truth, claimed, self.facts, dense)
        if len(self._allowed) != 1:
            equation = goals.within_regions(equation, self._allowed)
        for density in densities:
            equation = goals.within_regions(equation, goals.support(density, equation.facts))
        facts = equation.facts
        return replace(equation, left=closed(equation.left, facts), right=closed(claimed, facts))

    def links(self) -> list[Link]:
        raise NotImplementedError

    def shown(self) -> str:
        raise NotImplementedError

    @property
    def read_as(self) -> str:
        shown = self.reader.shown
        defined = (f"{name} = {shown(tree)}" for name, tree in self.claim.definitions.items())
        provisos = ", ".join([*defined, *map(shown, self.claim.provisos)])
        return f"{self.shown()} where {provisos}" if provisos else self.shown()
