"""A claim that formulas are equal, proportional, in order, or equal to a rounded figure."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import mentions
from bayes_sym.algebra.comparison import Equation
from bayes_sym.algebra.constraints import Region
from bayes_sym.algebra.matrices import is_matrix
from bayes_sym.inference.binding import needed
from bayes_sym.notation.claims import EQUAL, PROPORTIONAL, ROUNDED
from bayes_sym.notation.expressions import expression
from bayes_sym.notation.grammar import Tree
from bayes_sym.notation.program import stem
from bayes_sym.numeric import build
from bayes_sym.numeric.substitution import compare, joined, put
from bayes_sym.verify import goals
from bayes_sym.verify.proof import is_proved
from bayes_sym.verify.queries import Asked
from bayes_sym.verify.reading import Reader
from bayes_sym.verify.statement import Link, Statement

_SIGNS = {ROUNDED: "≈", PROPORTIONAL: "∝"}


class Formulas(Statement):
    def __init__(self, reader: Reader) -> None:
        written = [(tree, expression(tree, reader.scope)) for tree in reader.claim.sides]
        super().__init__(reader, written)
        reader.check_bare_events()
        if any(sign.text[0] in "<>" for sign in reader.claim.relations):
            for tree, value in written:
                reader.check_shared_values(tree, value)

    def _parameters(self, density: Asked) -> frozenset[str]:
        """The names that a likelihood is a function of: none, if the density is no likelihood."""
        program = self.program
        targets = {stem(s.name) for s in density.query.target.free_symbols}
        given = density.observed - targets
        derived = (d for n, d in program.declarations.items() if n in given and not d.is_random)
        above = needed(program, targets).names
        for d in derived:  # q = 1 - p is as good a parameter as p
            behind = needed(program, [d.name]).scope.declared
            if d.name not in above and behind - {d.name} <= above - targets:
                given, above = given | behind, above | behind
        return given & above if given & program.scope.declared <= above else frozenset()

    def _support(self, density: Asked, truth: Expr, claimed: Expr) -> list[Region]:
        """A formula for a density is meant on the support, unless it says where it is zero."""
        variables = [x for x in density.points if x in self.points]
        is_stated = (all(goals.states_support(s, x) for s in (truth, claimed)) for x in variables)
        if not variables or any(is_stated):
            return [()]
        names = self._parameters(density) & self.program.scope.declared
        parameters = (x for x in truth.free_symbols if stem(x.name) in names)
        said = [x for x in parameters if goals.states_support(claimed, x)]
        regions = goals.support(self.resolved(density.answer), self.facts)
        is_said = partial(goals.is_answered_for, variables=variables, conditions=self.conditions)
        kept = [tuple(c for c in r if not (mentions(c.gap, said) or is_said(c))) for r in regions]
        return kept or [()]  # the conditions may be about just where it is zero

    def _range(self, density: Asked, claimed: Expr) -> list[Region]:
        """Where the y of P(Y <= y) lies, unless the claim is about values outside that range."""
        if any(goals.states_support(claimed, x) for x in density.points):
            return [()]
        regions = goals.support(self.resolved(density.answer), self.facts)
        is_said = partial(
            goals.is_answered_for, variables=density.points, conditions=self.conditions
        )
        kept = [tuple(c for c in region if not is_said(c)) for region in regions]
        return kept if any(self.facts.undecided(r) is not None for r in kept) else [()]

    def _check_variances(self, trees: Sequence[Tree], sides: Sequence[Expr]) -> None:
        """Books write Var for a vector's covariance matrix too."""
        for tree, own, other in zip(trees, sides, sides[::-1], strict=True):
            asked = self.reader.asked.get(tree)
            is_variance = asked and asked.query.kind == "variance" and is_matrix(own)
            if is_variance and is_matrix(other) and 1 in own.shape and 1 not in other.shape:
                raise tree.error(
                    "Var gives the variance of each component, and the other side is a matrix."
                    " For the covariance matrix, write Cov[...]."
                )

    def _on_support(self, truth: Expr, claimed: Expr) -> Equation:
        supports = [self._support(asked, truth, claimed) for asked in self.asked]
        supports += [self._range(d, claimed) for a in self.asked for d in a.derived_points]
        base = self.equation(truth, claimed, supports)
        truth, claimed = base.left, base.right
        if not self.asked:  # log(u*v) = log(u) + log(v) itself says that a new u and v are positive
            bounded = {x for c in base.facts.constraints for x in c.gap.free_symbols}
            if any(stem(x.name) not in self.program.names for x in claimed.free_symbols - bounded):
                return base
        elif any(asked.query.kind == "prob" for asked in self.asked):
            # So does the log(x) in a formula for P(X <= x), where X is positive.
            inside = [compare("!=", truth, end) for end in (S.Zero, S.One)]
            truth = goals.only_where(truth, joined(sp.And, inside))
        return replace(base, formulas=(truth, claimed))

    def _is_data(self, density: Asked) -> bool:
        """Does nothing random depend on the density's variable?"""
        targets = {stem(s.name) for s in density.query.target.free_symbols}
        others = (n for n, d in self.program.declarations.items() if d.is_random)
        above = needed(self.program, [n for n in others if stem(n) not in targets])
        return targets.isdisjoint(above.scope.declared)

    def _readings(self, tree: Tree, base: Equation) -> tuple[list[list[Expr]], list[Expr]]:
        """The variables that a ∝ may be in, and those that it is not in but may be mistaken to be.

        A likelihood is a function of its parameter. A prior given its own parameters may be either.
        """
        declared = self.program.scope.declared
        symbols = sorted(base.left.free_symbols | base.right.free_symbols, key=str)
        trees = (part for side in (self.claim.sides[0], tree) for part in side.walk())
        inside = [asked for part in trees if (asked := self.reader.asked.get(part))]
        density = next((a for a in (*inside, *self.asked) if a.query.kind == "pdf"), None)
        if density is None:
            unseen = declared.difference(*(asked.observed for asked in self.asked))
            return [[s for s in symbols if stem(s.name) in unseen]], []
        # A point such as q may have been written out as 1 - p, and then it is p that varies.
        point = (
            self.resolved(put(density.query.args[0], density.renaming))
            if not density.points
            else sp.Tuple(*map(self.resolved, density.points))
        )
        varied = (x for x in point.free_symbols if x in density.points or stem(x.name) in declared)
        own = sorted((x for x in varied if stem(x.name) not in density.observed), key=str)
        names = self._parameters(density)
        random = [s for s in symbols if stem(s.name) in names & declared]
        if random and self._is_data(density):
            return [random], own
        constants = [s for s in symbols if stem(s.name) in names and s not in base.facts.integers]
        return [random, own] if random else [own, constants * self._is_data(density)], []

    def _proportional(self, link: Link, base: Equation, tree: Tree) -> Link:
        if is_proved(replace(base, left=S.Zero)):  # only zero is proportional to zero
            return replace(link, goals=[goals.equal(base)])
        readings, mistaken = self._readings(tree, base)
        if not any(readings):
            raise tree.error("∝ needs a density such as f(theta | k), to tell what varies.")
        bases = [base]
        if tree.kind == "call" and tree.token.text in ("log", "ln"):  # equal but for a constant
            bases.insert(0, replace(base, left=build.exp(base.left), right=build.exp(base.right)))
        found = None
        for own, variables in reversed(list(product(bases, filter(None, readings)))):
            needs = [goals.proportional(own, variables), *goals.not_vanishing(own, variables)]
            found = replace(link, goals=needs, otherwise=found)
        assert found
        if mistaken:
            found = replace(
                found, near_miss=replace(link, goals=[goals.proportional(bases[0], mistaken)])
            )
        return found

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
        self._check_variances(trees, sides)
        bases = [self._on_support(*pair) for pair in goals.pairs(sides[0], sides[1], trees[1])]
        correct = sides[0] if is_matrix(sides[0]) else bases[0].left
        link = Link([], correct, bases[0].right, trees[1], self.reader.asked.get(trees[0]))
        if relation == EQUAL:
            equal = goals.balanced if trees[0].kind == "+" else goals.equal
            return replace(link, goals=list(map(equal, bases)))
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
