"""A claim that formulas are equal, proportional, in order, or equal to a rounded figure."""

from dataclasses import replace

from sympy import Expr, S

from bayes_sym.algebra.comparison import Equation
from bayes_sym.algebra.matrices import is_matrix
from bayes_sym.inference.binding import needed
from bayes_sym.notation.claims import EQUAL, PROPORTIONAL, ROUNDED
from bayes_sym.notation.expressions import expression
from bayes_sym.notation.grammar import Tree
from bayes_sym.notation.program import stem
from bayes_sym.verify import goals
from bayes_sym.verify.proof import is_proved
from bayes_sym.verify.reading import Reader
from bayes_sym.verify.statement import Link, Statement

_SIGNS = {ROUNDED: "≈", PROPORTIONAL: "∝"}


class Formulas(Statement):
    def __init__(self, reader: Reader) -> None:
        super().__init__(reader, [(t, expression(t, reader.scope)) for t in reader.claim.sides])

    def _on_support(self, truth: Expr, claimed: Expr) -> Equation:
        """A formula for a density is meant on the support, unless it says where it is zero."""
        densities = []
        for asked in self.asked:
            variables = [x for x in asked.points if x in self.points]
            stated = (all(goals.states_support(s, x) for s in (truth, claimed)) for x in variables)
            if variables and not any(stated):
                densities.append(self.resolved(asked.answer))
        return self.equation(truth, claimed, densities)

    def _readings(self, tree: Tree, truth: Expr) -> list[list[Expr]]:
        """The variables that a ∝ may be in. For a likelihood, its parameters come first."""
        declared = self.program.scope.declared
        inside = [asked for part in tree.walk() if (asked := self.reader.asked.get(part))]
        density = next((a for a in (*inside, *self.asked) if a.query.kind == "pdf"), None)
        if density is None:
            unseen = declared.difference(*(asked.observed for asked in self.asked))
            found = [sorted((s for s in truth.free_symbols if stem(s.name) in unseen), key=str)]
        else:
            targets = {stem(s.name) for s in density.query.target.free_symbols}
            given = (density.observed & declared) - targets
            is_likelihood = given <= needed(self.program, targets).scope.declared
            parameters = [s for s in truth.free_symbols if stem(s.name) in given and is_likelihood]
            found = [sorted(parameters, key=str), list(density.points)]
        if not any(found):
            raise tree.error("∝ needs a density such as f(theta | k), to tell what varies.")
        return [variables for variables in found if variables]

    def _proportional(self, link: Link, base: Equation, tree: Tree) -> Link:
        if is_proved(replace(base, left=S.Zero)):  # only zero is proportional to zero
            return replace(link, goals=[goals.equal(base)])
        first, *others = (
            replace(link, goals=[goals.proportional(base, variables)])
            for variables in self._readings(tree, base.left)
        )
        return replace(first, otherwise=next(iter(others), None))

    def _is_claimed(self, tree: Tree, relation: str) -> bool:
        """Is this the side that is on trial, not the one that the model answers?"""
        if relation == ROUNDED:
            return all(map(goals.last_place, goals.figures(tree)))
        return not any(part in self.reader.asked for part in tree.walk())

    def _link(self, k: int) -> Link:
        relation = self.claim.relations[k].text
        trees, sides = self.claim.sides[k : k + 2], self.sides[k : k + 2]
        is_symmetric = relation in (EQUAL, ROUNDED, PROPORTIONAL)
        if is_symmetric and [self._is_claimed(t, relation) for t in trees] == [True, False]:
            trees, sides = trees[::-1], sides[::-1]
        bases = [self._on_support(*pair) for pair in goals.pairs(sides[0], sides[1], trees[1])]
        correct = sides[0] if is_matrix(sides[0]) else bases[0].left
        link = Link([], correct, bases[0].right, trees[1], self.reader.asked.get(trees[0]))
        if relation == EQUAL:
            return replace(link, goals=[goals.equal(base) for base in bases])
        if relation == ROUNDED:
            figures = goals.figures(trees[1])
            figures *= len(bases) if len(figures) == 1 else 1
            return replace(link, goals=list(map(goals.rounded, bases, figures)))
        if relation != PROPORTIONAL:
            return replace(link, goals=[goals.ordered(base, relation) for base in bases])
        if len(bases) > 1:
            raise trees[0].error("∝ is for densities, not for vectors. Write =.")
        return self._proportional(link, bases[0], trees[0])

    def links(self) -> list[Link]:
        return [self._link(k) for k in range(len(self.claim.relations))]

    def _side(self, tree: Tree) -> str:
        """A figure keeps its trailing zeros, which say how many digits are claimed."""
        if tree.kind == "list":
            return f"[{', '.join(map(self._side, tree.parts))}]"
        if tree.kind == "negate" and tree.parts[0].kind == "number":
            return f"-{tree.parts[0].token.text}"
        return tree.token.text if tree.kind == "number" else self.reader.shown(tree)

    def shown(self) -> str:
        signs = ["", *(f" {_SIGNS.get(sign.text, sign.text)} " for sign in self.claim.relations)]
        return "".join(map(str.__add__, signs, map(self._side, self.claim.sides)))
