"""The answer to a query, whichever interface it came through."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Element, Index, Smallest, mentions, varies
from bayes_sym.algebra.constraints import Constraint, Region, boolean
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.matrices import Listed, is_matrix
from bayes_sym.algebra.statistics import extremum
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus import means
from bayes_sym.distribution.edges import with_edges
from bayes_sym.distribution.joint import JointDistribution
from bayes_sym.distribution.promises import PROBABILITY, kept
from bayes_sym.distribution.scalar import Distribution
from bayes_sym.errors import ImpossibleObservation, ModelError, near_match
from bayes_sym.inference import likelihood
from bayes_sym.inference.binding import bound, needed
from bayes_sym.inference.question import Question, evidence, network_of
from bayes_sym.notation.given import Given, column, from_mapping
from bayes_sym.notation.program import Program, stem
from bayes_sym.notation.queries import Query
from bayes_sym.numeric.substitution import conditional, put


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


def bounds_on_plate(name: str, length: Expr, facts: Facts) -> dict[Constraint, Constraint]:
    """Each bound on an element of the plate, and the same bound on them all."""
    bounds = (c for c in facts.constraints if ">" in c.op and mentions(c.gap, (Element(name),)))
    return {
        c: c._replace(gap=extremum(Smallest, c.gap, length, facts)) if varies(c.gap) else c
        for c in bounds
    }


def _moving_support(program: Program, name: str, given: Given, point: Given) -> Region:
    """The bounds on a plate's data that hold a parameter, such as max(y) <= theta."""
    sample = Question(program, given.plus(point), S.Zero)
    sizes = Given({size.name: value for size, value in sample.instance.constants.items()})
    general = bound(program, sizes.plus(given).plus(Given(symbolic=(name,))), ())
    facts, length = network_of(general).joint().facts, general.whole.lengths[name]
    found, entry = [], sample.network.model.entry
    for each, whole in bounds_on_plate(name, length, facts).items():
        if each.gap.free_symbols <= {Element(name), *length.free_symbols}:
            continue
        gaps = [sample.value_of(whole.gap)]
        if point.values and gaps[0].has(Element(name)):  # it runs along a constant with no values
            elements, places = each.gap.atoms(Element), range(1, int(length) + 1)
            gaps = [put(each.gap, {e: entry(e, k) for e in elements}) for k in places]
        # A density includes the ends of its support, where the MLE of a bound lies.
        found += [Constraint(gap, whole.op if facts.is_integer(each.gap) else ">=") for gap in gaps]
    return Facts().essential(tuple(found))


def _density_of_plate(
    program: Program, name: str, given: Given, at: tuple[Expr, ...], shows_support: bool
) -> Expr:
    """p(y | mu): with what is given held fixed, it is the evidence."""
    above = needed(program, [name]).declarations
    fixed = {n for n in (*given.values, *given.symbolic) if n in above and n != name}
    rest = replace(
        program, declarations={n: d for n, d in program.declarations.items() if n not in fixed}
    )
    listed = at and isinstance(at[0], Listed)
    point = Given({name: column(at[0], name)}) if listed else Given(symbolic=(name,))
    others = any(
        stem(n) in rest.scope.declared and n != name for n in (*given.values, *given.symbolic)
    )
    scale = evidence(rest, given)[0] if others else S.One
    try:
        both, joint, _ = evidence(rest, given.plus(point))
    except ImpossibleObservation:
        if not listed:
            raise
        return S.Zero
    value = tidy(both / scale, joint.facts) if others else both
    if not shows_support:
        return value
    inside = boolean(_moving_support(rest, name, given, point))
    return conditional([(value, inside), (S.Zero, sp.true)])


def _chance(question: Question) -> Expr:
    solution = question.solution
    chance = solution.guarded(means.prob(question.proper_joint(), solution.target))
    if question.generic:
        return chance
    facts = solution.joint.facts
    return with_edges(chance, facts, lambda at: _chance(question.with_values(at)), solution.weights)


def marginal_likelihood(program: Program, given: Given) -> Expr:
    def again(at: dict[Expr, Expr]) -> Expr:
        return marginal_likelihood(program, given.plus(from_mapping(at, program.scope)))

    value, joint, _ = evidence(program, given)
    return with_edges(value, joint.facts, again)


def answer(program: Program, values: Given, query: Query, outward: Mapping[Expr, Expr]) -> Any:
    """`values` are those that the model was built with."""
    question = Question(program, values.plus(query.given), query.target, outward, warn=True)
    return answered(question, query)


def answered(question: Question, query: Query, shows_support: bool = True) -> Any:
    """The answer, from the question that has the query's target and given.

    Without `shows_support`, the density of a plate is its formula inside the support.
    """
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
        return put(kept(_chance(question), question.solution.is_stray, PROBABILITY), outward)
    if kind in ("mle", "fisher_information"):
        return put(getattr(likelihood, kind)(program, given, target), outward)
    if kind == "pdf" and target.is_Symbol and _is_last_plate(program, target.name):
        density = _density_of_plate(program, target.name, given, query.args, shows_support)
        return put(density, outward)
    found = distribution(question)
    if kind == "distribution":
        return found
    if kind == "covariance" and isinstance(target, Listed) and len(target.args) == 2:
        return found.covariance()[0, 1]
    return getattr(found, kind)(*(list(a.args) if isinstance(a, Listed) else a for a in query.args))
