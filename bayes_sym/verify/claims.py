"""The verdict on a claim."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import sympy as sp
from sympy import Expr

from bayes_sym.algebra.comparison import Equation
from bayes_sym.algebra.deadline import Deadline, OutOfTime
from bayes_sym.algebra.samples import Sample
from bayes_sym.algebra.verdict import Verdict, weakest
from bayes_sym.errors import (
    AmbiguousMode,
    ImpossibleObservation,
    ImproperPosterior,
    ModelError,
    TooComplex,
    UndefinedMoment,
)
from bayes_sym.notation.claims import Claim, read_claim
from bayes_sym.notation.given import Given
from bayes_sym.notation.program import Program
from bayes_sym.numeric.substitution import put
from bayes_sym.render.checking import at_values
from bayes_sym.verify.deciding import decide, out_of_time
from bayes_sym.verify.instances import as_lists, instances, open_matrices
from bayes_sym.verify.proof import is_proved
from bayes_sym.verify.refutation import refutation
from bayes_sym.verify.statement import Link, Statement

SECONDS = 10.0
_LONGEST_REDERIVED = 200  # data
_NO_VALUE = (AmbiguousMode, ImproperPosterior, UndefinedMoment)


def _confirmed(statement: Statement, sample: Sample) -> bool:
    """Does the model accept these values, and give the same answers when derived with them?"""
    values = sample.by_name()
    if any(isinstance(v, list) and len(v) > _LONGEST_REDERIVED for v in values.values()):
        return True
    for asked in statement.asked:
        try:
            again = asked.at(values)
        except (ModelError, ImpossibleObservation, *_NO_VALUE):
            return False
        except TooComplex:
            continue
        if isinstance(again, Expr):
            if Equation(asked.answer, again, statement.facts).holds_at(sample) is False:
                raise Inconsistent
    return True


class Inconsistent(Exception):
    """A formula and a derivation with numbers disagree, so neither can refute a claim."""


def _judged(statement: Statement, link: Link, read_as: str, deadline: Deadline) -> Verdict:
    verdicts = []
    for goal in link.goals:
        outcome = decide(goal.equation, deadline, partial(_confirmed, statement))
        if outcome.counterexample:
            if link.otherwise and (other := _judged(statement, link.otherwise, read_as, deadline)):
                return other
            return refutation(statement, link, goal, outcome, read_as, deadline)
        verdict = Verdict(outcome.status, read_as, notes=(outcome.why,) * bool(outcome.why))
        if goal.kind in ("rounded", "order") and verdict.status == "proved":
            if goal.truth.is_number and goal.equation.right != 0 and not goal.truth.is_Rational:
                verdict = Verdict(
                    "agrees", read_as, notes=("it was checked by computing the value.",)
                )
        verdicts.append(verdict)
    verdict = weakest(verdicts)
    if link.goals[0].kind == "proportional":
        names = ", ".join(map(str, link.goals[0].variables))
        verdict = replace(verdict, notes=(f"as a function of {names}", *verdict.notes))
    return replace(verdict, correct=link.correct)


def _has_equal_parameters(statement: Statement) -> bool:
    goals = statement.parameter_goals()
    return bool(goals) and all(is_proved(goal.equation) for goal in goals)


def _verdict(
    program: Program, given: Given, claim: Claim, text: str, deadline: Deadline
) -> Verdict:
    read_as = " ".join(text.split())
    try:
        statement = deadline.run(lambda: Statement(program, given, claim))
        read_as = deadline.run(lambda: statement.read_as)
        if statement.is_law and deadline.run(lambda: _has_equal_parameters(statement)):
            return Verdict("proved", read_as, statement.subject.answer)
        links = deadline.run(lambda: list(statement.links()))
        return weakest([_judged(statement, link, read_as, deadline) for link in links])
    except OutOfTime:
        return Verdict("undecided", read_as, notes=(out_of_time(deadline),))
    except _NO_VALUE as error:
        return Verdict("refuted", read_as, counterexample={}, notes=(str(error),))
    except Inconsistent:
        why = "the general formula and a derivation with numbers disagree. Please report this."
        return Verdict("undecided", read_as, notes=(why,))


def _by_example(examples: Iterable[Given], judge: Callable[[Given], Verdict]) -> Verdict:
    """A claim about matrices without values is tested on some, and so is never "proved"."""
    verdicts = []
    for example in examples:
        verdict = judge(example)
        values = {name: as_lists(column) for name, column in example.values.items()}
        if verdict.status == "refuted":
            note = f"{at_values(values)}it fails:"
            point = {**(verdict.counterexample or {}), **values}
            return replace(verdict, counterexample=point, notes=(note, *verdict.notes))
        verdicts.append(verdict)
    verdict = weakest(verdicts)
    note = f"it holds for {len(verdicts)} examples of {', '.join(values)}, which is no proof."
    return Verdict("agrees", verdict.read_as, notes=(note,)) if verdict else verdict


def _outward(item: Any, symbols: Mapping[Expr, Expr]) -> Any:
    return put(item, symbols) if symbols and isinstance(item, sp.Basic) else item


def verify(
    program: Program,
    given: Given,
    claim: str,
    outward: Mapping[Expr, Expr],
    seconds: float = SECONDS,
    first_line: int = 1,
) -> Verdict:
    """Prove or refute a claim within `seconds`. `outward` has the user's own symbols."""
    if not (isinstance(seconds, int | float) and seconds > 0):
        raise ModelError(f"the time limit must be a positive number of seconds, not {seconds!r}.")
    syntax = read_claim(claim, program, first_line)
    judge = partial(_verdict, program, claim=syntax, text=claim, deadline=Deadline(seconds))
    if names := open_matrices(program, given, syntax):
        verdict = _by_example(
            instances(program, given, names), lambda more: judge(given.plus(more))
        )
    else:
        verdict = judge(given)
    return replace(
        verdict,
        correct=_outward(verdict.correct, outward),
        holds_when=_outward(verdict.holds_when, outward),
    )
