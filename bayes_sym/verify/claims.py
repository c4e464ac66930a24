"""The verdict on a claim."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import sympy as sp
from sympy import Expr

from bayes_sym.algebra.comparison import Equation
from bayes_sym.algebra.constraints import regions
from bayes_sym.algebra.deadline import Deadline, OutOfTime
from bayes_sym.algebra.facts import Facts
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
from bayes_sym.inference.assumptions import allows_negative
from bayes_sym.notation.claim_names import names_in
from bayes_sym.notation.claim_results import Claim, read_claims
from bayes_sym.notation.expressions import condition
from bayes_sym.notation.given import Given
from bayes_sym.notation.program import Program
from bayes_sym.numeric.substitution import put
from bayes_sym.verify.deciding import Outcome, decide, out_of_time
from bayes_sym.verify.formulas import Formulas
from bayes_sym.verify.instances import by_example, open_matrices
from bayes_sym.verify.laws import Laws
from bayes_sym.verify.queries import Unsettled
from bayes_sym.verify.reading import Reader
from bayes_sym.verify.refutation import refutation
from bayes_sym.verify.statement import Link, Statement

SECONDS = 10.0
_LONGEST_REDERIVED = 200  # data
_NO_VALUE = (AmbiguousMode, ImproperPosterior, UndefinedMoment)


def _confirmed(statement: Statement, dense: frozenset[Expr], sample: Sample) -> bool | None:
    """Does the model accept these values, and give the same answers when derived with them?

    None if they are data that cannot occur, of which a claim says nothing.
    """
    values = sample.by_name()
    is_long = any(isinstance(v, list) and len(v) > _LONGEST_REDERIVED for v in values.values())
    if is_long or not values:  # with no values, it has been derived with numbers already
        return True
    for asked in statement.asked:
        if asked.plate_support:  # the sample may lie outside it, where the model takes no data
            continue
        try:
            again = asked.at(values)
        except ImpossibleObservation:
            return None
        except (ModelError, *_NO_VALUE):
            return False
        except TooComplex:
            continue
        both = Equation(asked.answer, again, statement.facts, dense)
        if isinstance(again, Expr) and both.holds_at(sample) is False:
            raise Unsettled("the general formula and a derivation with numbers disagree.")
    return True


def _judged(statement: Statement, link: Link, read_as: str, deadline: Deadline) -> Verdict:
    verdicts = []
    for goal in link.goals:
        confirms = partial(_confirmed, statement, goal.equation.dense)
        try:
            outcome = decide(goal.equation, deadline, confirms)
        except TooComplex as error:
            outcome = Outcome("undecided", str(error))
        if outcome.counterexample:
            if link.otherwise:
                other = _judged(statement, link.otherwise, read_as, deadline)
                if other.status != "refuted":
                    return other
            verdict = refutation(statement, link, goal, outcome, read_as, deadline)
            if link.near_miss and (near := _judged(statement, link.near_miss, read_as, deadline)):
                names = ", ".join(map(str, goal.variables))
                note = f"it holds {near.notes[0]}, but a likelihood is a function of {names}"
                verdict = replace(verdict, notes=(*verdict.notes, note))
            return verdict
        if outcome.status == "proved" and goal.is_computed:
            outcome = outcome._replace(
                status="agrees", why="it was checked by computing the value."
            )
        verdicts.append(Verdict(outcome.status, read_as, notes=(outcome.why,) * bool(outcome.why)))
    verdict = weakest(verdicts)
    if link.goals[0].kind == "proportional":
        names = ", ".join(map(str, link.goals[0].variables))
        verdict = replace(verdict, notes=(f"as a function of {names}", *verdict.notes))
    return replace(verdict, correct=link.correct)


def _verdict(program: Program, given: Given, claim: Claim, deadline: Deadline) -> Verdict:
    read_as, kind = claim.text, Laws if claim.relations[0].text == "~" else Formulas
    try:
        statement = deadline.run(lambda: kind(Reader(program, given, claim)))
        read_as = deadline.run(lambda: statement.read_as)
        if isinstance(statement, Laws) and deadline.run(statement.has_equal_parameters):
            return Verdict("proved", read_as, statement.truth)
        links = deadline.run(statement.links)
        return weakest([_judged(statement, link, read_as, deadline) for link in links])
    except OutOfTime:
        return Verdict("undecided", read_as, notes=(out_of_time(deadline),))
    except Unsettled as error:
        return Verdict("undecided", read_as, notes=(str(error),))
    except _NO_VALUE as error:
        return Verdict("refuted", read_as, counterexample={}, notes=(str(error),))


def _with_signs(program: Program, claim: Claim) -> Program:
    """`where sigma < 0` takes back an unsaid sign, as an `assume` line does."""
    constants = program.constants
    plain = (p for p in claim.provisos if p.kind == "compare" and p.token.text[0] != "=")
    signs = []
    for proviso in plain:
        is_plain = all(part.kind not in ("call", "index") for part in proviso.walk())
        if is_plain and len(names := names_in(proviso)) == 1 and names <= constants:
            fact = condition(proviso, program.scope)
            said = Facts(c for region in regions(fact) for c in region)
            signs += [fact] * allows_negative(sp.Symbol(min(names)), said)
    return replace(program, assumptions=(*program.assumptions, *signs)) if signs else program


def _result(program: Program, given: Given, claim: Claim, deadline: Deadline) -> Verdict:
    program = _with_signs(program, claim)
    judge = partial(_verdict, program, claim=claim, deadline=deadline)
    if names := open_matrices(program, given, claim):
        return by_example(Reader(program, given, claim), given, names, judge)
    return judge(given)


def _together(verdicts: list[Verdict]) -> Verdict:
    """The verdict on a claim of several results, which says which of them it is that of."""
    worst = weakest(verdicts)
    readings = list(dict.fromkeys(verdict.read_as for verdict in verdicts))
    if len(readings) == 1:
        return worst
    which = (f"{worst.status}: {worst.read_as}",) * (worst.status != "proved")
    return replace(worst, read_as="; ".join(readings), notes=(*which, *worst.notes))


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
    deadline = Deadline(seconds)
    results = read_claims(claim, program, first_line)
    verdict = _together([_result(program, given, result, deadline) for result in results])
    return replace(
        verdict,
        correct=_outward(verdict.correct, outward),
        holds_when=_outward(verdict.holds_when, outward),
    )
