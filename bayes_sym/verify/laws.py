"""The density of the distribution that a claim names, whatever its parameterisation."""

from collections.abc import Iterator
from typing import Any

import sympy as sp
from sympy import Expr

from bayes_sym.algebra.atoms import Statistic
from bayes_sym.distribution.scalar import Distribution
from bayes_sym.errors import ModelError
from bayes_sym.families import FAMILIES
from bayes_sym.families.compound import Spec, expressions, transformed
from bayes_sym.families.record import Law
from bayes_sym.inference import answers
from bayes_sym.inference.question import Question
from bayes_sym.notation.given import Given
from bayes_sym.notation.grammar import Tree
from bayes_sym.notation.program import Declaration, Program, assembled
from bayes_sym.notation.specs import full_name
from bayes_sym.numeric.substitution import put


def _laws(item: Any) -> Iterator[Law]:
    if isinstance(item, Law):
        yield item
    for name in ("inner", "first", "second"):
        if hasattr(item, name):
            yield from _laws(getattr(item, name))
    for part in getattr(item, "parts", ()):
        yield from _laws(part)


def _family_name(tree: Tree) -> str | None:
    try:
        return full_name(tree.token.text) if tree.kind == "call" else None
    except ModelError:
        return None


def as_mixture(tree: Tree) -> Tree:
    """w*Beta(1, 3) + (1 - w)*Beta(3, 1) as the Mixture that books mean by it."""
    terms = tree.parts if tree.kind == "+" else ()
    if not terms or not all(t.kind == "*" and _family_name(t.parts[-1]) for t in terms):
        return tree
    weights = tuple(term._replace(parts=term.parts[:-1]) for term in terms)
    lists = (Tree("list", tree.token, own) for own in (weights, tuple(t.parts[-1] for t in terms)))
    return Tree("call", tree.token._replace(text="Mixture"), tuple(lists))


def in_convention(tree: Tree, program: Program) -> Tree:
    """For LaTeX: N(m, v) takes a variance, and Gamma(a, b) is read as the model writes its own."""
    parts = tuple(in_convention(part, program) for part in tree.parts)
    family = FAMILIES.get(_family_name(tree) or "")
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


class Claimed:
    """A claimed distribution, as a model of its own in which the data are plain constants."""

    def __init__(self, spec: Spec, name: str) -> None:
        parts = {p for e in expressions(spec) for p in e.atoms(Statistic)}
        parts |= {s for e in expressions(spec) for s in e.free_symbols if "[" in s.name}
        hidden = {p: sp.Symbol(f"data {k}") for k, p in enumerate(sorted(parts, key=str))}
        self.back = {symbol: part for part, symbol in hidden.items()}
        declaration = Declaration(name, transformed(spec, lambda e: put(e, hidden)))
        question = Question(assembled([declaration]), Given(), declaration.symbol)
        self.distribution: Distribution = answers.distribution(question)

    def pdf(self, at: Any) -> Expr:
        return put(self.distribution.pdf(at), self.back)

    @property
    def conditions(self) -> tuple[sp.Basic, ...]:
        """What makes its parameters valid."""
        return tuple(put(condition, self.back) for condition in self.distribution.conditions)
