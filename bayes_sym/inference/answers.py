"""The answer to a query, whichever interface it came through."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import sympy as sp
from sympy import Expr

from bayes_sym.algebra.atoms import Element, Index, varies
from bayes_sym.algebra.matrices import Listed, is_matrix
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus import means
from bayes_sym.distribution.joint import JointDistribution
from bayes_sym.distribution.promises import PROBABILITY, kept
from bayes_sym.distribution.scalar import Distribution
from bayes_sym.errors import ModelError, near_match
from bayes_sym.inference import likelihood
from bayes_sym.inference.binding import needed
from bayes_sym.inference.question import Question, evidence
from bayes_sym.notation.given import Given, column
from bayes_sym.notation.program import Program, stem
from bayes_sym.notation.queries import Query
from bayes_sym.numeric.substitution import put


def check_target(program: Program, target: sp.Basic) -> None:
    """A target must hold a variable of the model. Its other names may be new constants."""
    for part in target.args if isinstance(target, Listed) else [target]:
        names = sorted(stem(symbol.name) for symbol in part.free_symbols)
        if program.scope.declared.isdisjoint(names) and (names or isinstance(part, Expr)):
            name = next(
                (n for n in names if n not in program.names), names[0] if names else str(part)
            )
            what = (
                "a constant, not a random variable"
                if name in program.names or not names
                else "not a name in this model"
            )
            raise ModelError(
                f"{name} is"
                f" {what}.{near_match(name, program.scope.declared) or ' Declare it with ~.'}"
            )


def distribution(question: Question) -> Distribution:
    """The question's answer. It is solved here, so that its errors are raised here."""
    check_target(question.program, question.target)
    return (JointDistribution if is_matrix(question.solution.target) else Distribution)(question)


def _is_last_plate(program: Program, name: str) -> bool:
    """Is it a plate on which no other random variable depends?"""
    own = program.declarations.get(name)
    users = (d for d in program.declarations.values() if d is not own and d.is_random)
    return bool(own and own.plate) and not any(name in d.uses for d in users)


def _density_of_plate(program: Program, name: str, given: Given, at: tuple[Expr, ...]) -> Expr:
    """p(y | mu): with what is given held fixed, it is the evidence."""
    above = needed(program, [name]).declarations
    fixed = {n for n in (*given.values, *given.symbolic) if n in above and n != name}
    rest = replace(
        program, declarations={n: d for n, d in program.declarations.items() if n not in fixed}
    )
    listed = at and isinstance(at[0], Listed)
    point = Given({name: column(at[0], name)}) if listed else Given(symbolic=(name,))
    both = evidence(rest, given.plus(point))
    others = any(
        stem(n) in rest.scope.declared and n != name for n in (*given.values, *given.symbolic)
    )
    return tidy(both[0] / evidence(rest, given)[0], both[1].facts) if others else both[0]


def answer(program: Program, values: Given, query: Query, outward: Mapping[Expr, Expr]) -> Any:
    """`values` are those that the model was built with."""
    question = Question(program, values.plus(query.given), query.target, outward, warn=True)
    return answered(question, query)


def answered(question: Question, query: Query) -> Any:
    """The answer, from the question that has the query's target and given."""
    program, given, target, outward, kind = (
        question.program,
        question.given,
        question.target,
        question.outward,
        query.kind,
    )
    check_target(program, target)
    if kind == "prob":
        if varies(target):
            name = min(target.atoms(Element), key=lambda e: (isinstance(e, Index), e.name)).name
            raise ModelError(
                f"the event runs along a plate, so it is not one event. Name an element, as in "
                f"{name}[1], or a summary, as in min({name})."
            )
        solution = question.solution
        chance = solution.guarded(means.prob(question.proper_joint(), solution.target))
        return put(kept(chance, solution.is_stray, PROBABILITY), outward)
    if kind in ("mle", "fisher_information"):
        return put(getattr(likelihood, kind)(program, given, target), outward)
    if kind == "pdf" and target.is_Symbol and _is_last_plate(program, target.name):
        return put(_density_of_plate(program, target.name, given, query.args), outward)
    found = distribution(question)
    if kind == "distribution":
        return found
    if kind == "covariance" and isinstance(target, Listed) and len(target.args) == 2:
        return found.covariance()[0, 1]
    return getattr(found, kind)(*(list(a.args) if isinstance(a, Listed) else a for a in query.args))
