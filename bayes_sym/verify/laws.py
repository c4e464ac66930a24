"""A claim that names a whole distribution, in any family and parameterisation."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Statistic, mentions
from bayes_sym.algebra.data import listed, read
from bayes_sym.algebra.matrices import is_matrix, shaped
from bayes_sym.distribution.joint import JointDistribution
from bayes_sym.distribution.scalar import Distribution
from bayes_sym.errors import ModelError
from bayes_sym.families import FAMILIES
from bayes_sym.families.compound import Spec, VectorLaw, expressions, transformed
from bayes_sym.families.record import Law
from bayes_sym.inference import answers
from bayes_sym.inference.question import Question
from bayes_sym.notation.claim_laws import family_of
from bayes_sym.notation.given import Given
from bayes_sym.notation.grammar import Tree
from bayes_sym.notation.program import Declaration, Program, assembled
from bayes_sym.numeric.substitution import compare, conditional, joined, put
from bayes_sym.render.nodes import Distributed
from bayes_sym.render.text import text
from bayes_sym.verify import goals
from bayes_sym.verify.goals import Goal
from bayes_sym.verify.integrals import closed
from bayes_sym.verify.proof import holds_somewhere, is_proved
from bayes_sym.verify.queries import InvalidLaw, components
from bayes_sym.verify.reading import Reader
from bayes_sym.verify.statement import Link, Statement


def _laws(item: Any) -> Iterator[Law]:
    if isinstance(item, Law):
        yield item
    for name in ("inner", "first", "second"):
        if hasattr(item, name):
            yield from _laws(getattr(item, name))
    for part in getattr(item, "parts", ()):
        yield from _laws(part)


def _as_mixture(tree: Tree) -> Tree:
    """w*Beta(1, 3) + (1 - w)*Beta(3, 1) as the Mixture that books mean by it."""
    terms = tree.parts if tree.kind == "+" else ()
    if not terms or not all(t.kind == "*" and family_of(t.parts[-1]) for t in terms):
        return tree
    weights = tuple(term._replace(parts=term.parts[:-1]) for term in terms)
    lists = (Tree("list", tree.token, own) for own in (weights, tuple(t.parts[-1] for t in terms)))
    return Tree("call", tree.token._replace(text="Mixture"), tuple(lists))


def _in_convention(tree: Tree, program: Program) -> Tree:
    """For LaTeX: N(m, v) takes a variance, and Gamma(a, b) is read as the model writes its own."""
    parts = tuple(_in_convention(part, program) for part in tree.parts)
    family = FAMILIES.get(family_of(tree) or "")
    if not family or not family.must_name:
        return tree._replace(parts=parts)
    place = list(family.parameters).index(family.must_name)
    if place >= len(parts) or parts[place].kind == "named":
        return tree._replace(parts=parts)
    own = [law for d in program.declarations.values() for law in _laws(d.rule)]
    names = {law.spelling[place][0] for law in own if law.family is family}
    names = {"var"} if family.name == "Normal" else names
    if len(names) != 1:
        return tree._replace(parts=parts)
    named = Tree("named", parts[place].token._replace(text=names.pop()), (parts[place],))
    return tree._replace(parts=(*parts[:place], named, *parts[place + 1 :]))


class _Claimed:
    """A claimed distribution, as a model of its own in which the data are plain constants."""

    def __init__(self, spec: Spec, name: str) -> None:
        parts = {p for e in expressions(spec) for p in e.atoms(Statistic)}
        parts |= {s for e in expressions(spec) for s in e.free_symbols if "[" in s.name}
        hidden = {p: sp.Symbol(f"data {k}") for k, p in enumerate(sorted(parts, key=str))}
        self._back = {symbol: part for part, symbol in hidden.items()}
        declaration = Declaration(name, transformed(spec, lambda e: put(e, hidden)))
        # Only the model's own arguments give their constants a sign.
        program = replace(assembled([declaration]), constants=frozenset())
        question = Question(program, Given(), declaration.symbol)
        try:
            self.distribution = answers.distribution(question)
        except ModelError as error:
            raise InvalidLaw(str(error)) from None

    def outward(self, expr: Expr) -> Expr:
        return put(expr, self._back)

    def pdf(self, at: Any) -> Expr:
        """It has no value where the parameters are not valid."""
        valid = joined(sp.And, self.distribution.conditions)
        return self.outward(goals.only_where(self.distribution.pdf(at), valid))


def _mass_at(masses: Mapping[Expr, Expr], at: Expr) -> Expr:
    """Atoms whose places are spelled differently may yet coincide."""
    return sp.Add(
        *(conditional([(p, compare("==", x, at)), (S.Zero, sp.true)]) for x, p in masses.items())
    )


class Laws(Statement):
    """`truth` is the distribution that the model gives, and `claimed` the one that is named."""

    def __init__(self, reader: Reader) -> None:
        subject, tree = reader.claim.sides[0], _as_mixture(reader.claim.sides[1])
        self._tree = _in_convention(tree, reader.program) if reader.claim.is_latex else tree
        asked = reader.ask(subject, reader.scope)
        assert asked
        written = reader.law(self._tree)
        super().__init__(reader, [(tree, expr) for expr in expressions(written)])
        self._subject, resolved = asked, self.resolved
        self.resolved = lambda expr: resolved(put(expr, asked.renaming))
        self.truth: Distribution = asked.answer
        self.claimed: Spec = transformed(written, self._argument)

    def _argument(self, expr: Expr) -> Expr:
        found = self.resolved(expr)
        return listed(read(found, "a parameter")) if is_matrix(found) else closed(found, self.facts)

    @cached_property
    def true_law(self) -> Law | None:
        law = None if isinstance(self.truth, JointDistribution) else self.truth.marginal.law
        return law and transformed(Law(law.family, law.args), self.resolved)

    def _parameters(self) -> Iterator[tuple[Any, Any]]:
        """The pairs of parameters, if both sides are of one family."""
        truth, claimed = self.truth, self.claimed
        if isinstance(claimed, Law) and self.true_law and self.true_law.family is claimed.family:
            yield from zip(self.true_law.args, claimed.args, strict=True)
        law = truth.law if isinstance(truth, JointDistribution) else None
        if isinstance(claimed, VectorLaw) and law and law.family.name == claimed.name:
            written = {name: shaped(value, {}) for name, value in claimed.written}
            own = law.family.arguments(written, len(self._subject.points))
            yield from zip(map(self.resolved, law.args), own, strict=True)

    def has_equal_parameters(self) -> bool:
        """That proves the claim. Unequal ones need not refute it: Binomial(0, p) has no p."""
        pairs = [pair for a, b in self._parameters() for pair in goals.pairs(a, b, self._tree)]
        equations = [self.equation(*pair) for pair in pairs]
        is_equal = bool(pairs) and all(is_proved(e) and holds_somewhere(e) for e in equations)
        return is_equal and all(is_proved(goal.equation) for goal in self._valid_goals)

    @cached_property
    def _valid_goals(self) -> list[Goal]:
        """No argument may leave its range, as an sd of c*sigma does for c < 0. Its edge may be a
        limit that has no name, such as a variance of 0."""
        laws = [self.claimed] if isinstance(self.claimed, Law) else []
        gaps = [c.gap for law in laws for c in law.conditions() if ">" in c.op]
        if isinstance(self.claimed, Law) and self.true_law:
            gaps = [gap for gap in gaps if gap not in [c.gap for c in self.true_law.conditions()]]
        bases = (self.equation(gap, S.Zero) for gap in gaps if not self.facts.nonnegative(gap))
        return [replace(goals.ordered(base, ">="), kind="valid") for base in bases]

    def _goal(
        self, density: Expr, other: Expr, xs: list[Expr], kind: str, is_proper: bool = False
    ) -> Goal:
        """`kind` says whether the variables are dense, whole, or neither.

        With `is_proper` both integrate to 1, so they are equal if they agree on the support of one.
        """
        base = self.equation(self.resolved(density), other)
        facts = base.facts.declaring(xs if kind == "whole" else ())
        base = replace(base, facts=facts, dense=frozenset(xs if kind == "dense" else ()))
        if mentions(density, xs) and is_proper:
            base = goals.within_regions(base, goals.support(self.resolved(density), facts))
        base = replace(base, formulas=(base.left, base.right))
        return Goal("law", base, self.resolved(density), other, tuple(xs))

    def _scalar_goals(self, claimed: _Claimed, x: Expr, is_proper: bool) -> list[Goal]:
        mine, theirs = self.truth.marginal, claimed.distribution.marginal
        kind = "dense" if mine.has_density else "whole" if mine.discrete else "atoms"
        if mine.has_density != theirs.has_density:  # a mass is no density, whatever its formula
            return [self._goal(self.truth.pdf(x), S.Zero, [x], kind, is_proper)]
        other = claimed.pdf(x)
        if theirs.discrete and not mine.discrete:  # its formula takes x to be whole
            other = conditional([(other, compare("==", x, sp.floor(x))), (S.Zero, sp.true)])
        found = [self._goal(self.truth.pdf(x), other, [x], kind, is_proper)]
        if mine.has_density:  # its atoms are compared as masses, which a density may equal
            masses = [
                {at: mine.mass(at) for at in mine.atoms},
                {claimed.outward(at): claimed.outward(theirs.mass(at)) for at in theirs.atoms},
            ]
            for at in (*masses[0], *masses[1]):
                truth, other = (_mass_at(own, at) for own in masses)
                found.append(self._goal(truth, self.resolved(other), [x], "atoms"))
        return found

    def links(self) -> list[Link]:
        target, points = self._subject.query.target, self._subject.points
        name = target.name if target.is_Symbol and target.name.isidentifier() else "z'"
        claimed = _Claimed(self.claimed, name)
        sizes = [
            len(side) if isinstance(side, JointDistribution) else 0
            for side in (self.truth, claimed.distribution)
        ]
        if sizes[0] != sizes[1]:
            raise self._tree.error("the two sides differ in their number of components.")
        is_proper = self.truth.is_proper and claimed.distribution.is_proper
        if not sizes[0]:
            found = self._scalar_goals(claimed, next(iter(points), sp.Symbol(name)), is_proper)
        else:
            fresh = [sp.Symbol(f"z{k + 1}'") for k in range(sizes[0])]
            xs = list(points) if len(points) == len(fresh) else fresh
            kind = "dense" if all(points.values()) else "atoms"
            found = [self._goal(self.truth.pdf(xs), claimed.pdf(xs), xs, kind, is_proper)]
        return [
            Link([*found, *self._valid_goals], self.truth, self.claimed, self._tree, self._subject)
        ]

    def shown(self) -> str:
        targets, given = components(self._subject.query.target), self._subject.conditions
        return text(Distributed(targets, given, self.reader.law(self._tree, shown=True)))
