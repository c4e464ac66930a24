"""A refutation that helps: the right formula, both values, and what would mend the claim."""

from dataclasses import replace
from typing import Any

import sympy as sp
from sympy import Expr

from bayes_sym.algebra.atoms import Element, size
from bayes_sym.algebra.comparison import primed
from bayes_sym.algebra.deadline import Deadline
from bayes_sym.algebra.matrices import Listed
from bayes_sym.algebra.samples import Sample, Undefined
from bayes_sym.algebra.tidy import tidy
from bayes_sym.algebra.verdict import Verdict
from bayes_sym.distribution.joint import JointDistribution
from bayes_sym.families.compound import Categorical
from bayes_sym.families.record import Law
from bayes_sym.notation.expressions import Scope, expression
from bayes_sym.notation.grammar import Tree
from bayes_sym.notation.program import Program, stem
from bayes_sym.numeric.substitution import put
from bayes_sym.render.checking import at_values, both_values
from bayes_sym.render.text import text
from bayes_sym.verify import goals, slips
from bayes_sym.verify.deciding import Outcome
from bayes_sym.verify.goals import Goal
from bayes_sym.verify.laws import Laws
from bayes_sym.verify.repairs import holds_when
from bayes_sym.verify.statement import Link, Statement

_SHARE = 0.1  # of the time limit, for each of the two explanations
_LONGEST_SHOWN = 300  # operations
_COMPARED = {"law": "the density", "proportional": "the ratio of the two heights"}


def _spreads(program: Program) -> dict[Expr, str]:
    """The constants that stand alone for a parameter, each with that parameter's name."""
    laws = (d.rule for d in program.declarations.values() if isinstance(d.rule, Law))
    return {value: name for law in laws for name, value in law.spelling if value.is_Symbol}


def _figures(tree: Tree) -> dict[Expr, Expr]:
    """The decimal figures in a claim, each with what its last digit is worth."""
    units = ((part, goals.last_place(part)) for part in tree.walk() if part.kind == "number")
    return {expression(part, Scope()): unit for part, unit in units if unit and unit < 1}


def _slip(statement: Statement, link: Link, goal: Goal, tester: slips.Tester) -> str | None:
    if isinstance(statement, Laws) and goal.kind != "valid":
        truth, claimed = statement.true_law, statement.claimed
        return slips.in_law(truth, claimed, tester) if truth and isinstance(claimed, Law) else None
    spreads = _spreads(statement.program)
    if goal.kind == "proportional":
        copies = primed(goal.variables)
        kernel = link.claimed
        return slips.inside(kernel, spreads, lambda g: tester.same(goal.truth, g / put(g, copies)))
    if goal.kind != "equal":
        return None
    kind = link.asked.query.kind if link.asked else ""
    variables = list(link.asked.points) if link.asked else []
    found = slips.in_figures(goal.truth, goal.claimed, _figures(link.written), tester)
    return found or slips.in_formula(goal.truth, goal.claimed, kind, variables, spreads, tester)


def _condition(statement: Statement, goal: Goal, outcome: Outcome, tester: slips.Tester) -> Any:
    program, equation = statement.program, goal.equation
    if goal.kind in ("rounded", "order", "valid"):
        return None
    constants = [
        x
        for x in sorted(equation.left.free_symbols | equation.right.free_symbols, key=str)
        if stem(x.name).rstrip("'") in program.names - program.scope.declared
        and not isinstance(x, Element)
        and not equation.facts.is_integer(x)
    ]
    probe = next(s for s in tester.samples if equation.holds_at(s) is False)
    return holds_when(equation, outcome.cases, constants, probe)


def _value(sample: Sample, expr: Expr) -> Expr:
    try:
        return sample.at(expr)
    except Undefined:
        return sp.nan


def _distribution_text(statement: Laws, density: Expr) -> str | None:
    truth = statement.truth
    if statement.true_law:
        return text(statement.true_law)
    if truth.family == "Categorical":
        return text(Categorical(tuple(truth.params), Listed(*truth.params.values())))
    if truth.family and isinstance(truth, JointDistribution):
        return text(truth.as_spec())
    return f"the density {text(density)}" if size(density) < _LONGEST_SHOWN else None


def _correct(statement: Statement, link: Link, goal: Goal) -> tuple[Any, str | None]:
    """The right side for the claim, and its text if it is short enough to read."""
    if isinstance(statement, Laws):
        return link.correct, _distribution_text(statement, link.goals[0].truth)
    correct = link.correct
    if not isinstance(correct, sp.MatrixBase):
        correct = tidy(correct, goal.equation.facts)
    return correct, text(correct) if size(correct) < _LONGEST_SHOWN else None


def refutation(
    statement: Statement, link: Link, goal: Goal, outcome: Outcome, read_as: str, deadline: Deadline
) -> Verdict:
    sample = outcome.counterexample
    assert sample is not None
    correct, shown = _correct(statement, link, goal)
    formulas = goal.equation.formulas if goal.equation.is_unreal_at(sample) else None
    truth, claimed_formula = formulas or (goal.truth, goal.claimed)
    values = _value(sample, truth), _value(sample, claimed_formula)
    point = sample.by_name()
    slip = condition = None
    if tester := deadline.attempt(lambda: slips.Tester(goal.equation, sample), _SHARE):
        slip = deadline.attempt(lambda: _slip(statement, link, goal, tester), _SHARE)
        condition = deadline.attempt(lambda: _condition(statement, goal, outcome, tester), _SHARE)
    what = "it" if formulas else _COMPARED.get(goal.kind, "it")
    what = "the probability" if goal.kind == "law" and not goal.equation.dense else what
    true, claimed = both_values(*values)
    notes = [
        shown and f"correct: {shown}",
        f"{at_values(point)}{what} is {true}, and the claim has {claimed}"
        if goal.kind != "valid"
        else f"{at_values(point)}the claimed distribution has an argument out of its range",
        condition is not None and f"it holds when {text(condition)}",
        slip and f"likely slip: {slip}",
    ]
    verdict = Verdict("refuted", read_as, correct, point, values, condition, slip)
    return replace(verdict, notes=tuple(note for note in notes if isinstance(note, str)))
