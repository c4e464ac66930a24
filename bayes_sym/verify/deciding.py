"""Settle one equation: prove it, find a counterexample, or search and find none."""

from collections.abc import Callable, Iterator
from math import ceil, floor
from typing import NamedTuple

import sympy as sp

from bayes_sym.algebra.atoms import Statistic, varies
from bayes_sym.algebra.bounds import is_linear
from bayes_sym.algebra.comparison import DIGITS, ROUND, Equation, Search
from bayes_sym.algebra.constraints import Constraint, Region
from bayes_sym.algebra.deadline import Deadline
from bayes_sym.algebra.ranges import Range
from bayes_sym.algebra.samples import Sample
from bayes_sym.algebra.verdict import Status
from bayes_sym.algebra.witnesses import GENERIC, MILD, can_solve
from bayes_sym.verify.proof import Case, cases, edges

_PROOF_SHARE = 0.4  # of the time limit
_ROUNDS = 12
_SLOW_ROUNDS = 3
_ENOUGH = 8  # points that must agree, unless the range has fewer
_JUMPS = (1, 2, 0, -1, 10)  # of a floor, which are tried from both sides
_BESIDE = sp.Rational(1, 10**6)
NOWHERE = "no values were found at which both sides are defined and can be compared."


class Outcome(NamedTuple):
    """`why` explains a status other than "proved" or "refuted"."""

    status: Status
    why: str = ""
    cases: tuple[Case, ...] = ()
    counterexample: Sample | None = None


def out_of_time(deadline: Deadline) -> str:
    return f"it was not settled within the time limit of {deadline.seconds:g} s."


def _jumps(span: Range) -> list[int]:
    """A few whole numbers in the range, as near to 0 as it allows."""
    start = (
        ceil(span.low) if span.low > 0 else floor(span.high) - max(_JUMPS) if span.high < 0 else 0
    )
    return [start + k for k in _JUMPS]


def _beside_jumps(equation: Equation) -> Iterator[Region]:
    """Two floors that jump at different places differ only between those places."""
    both, facts = sp.Tuple(equation.left, equation.right), equation.facts
    for x in sorted({step.args[0] for step in both.atoms(sp.floor, sp.ceiling)}, key=str):
        is_free = x.free_symbols and x.free_symbols <= both.free_symbols and not varies(x)
        for k in _jumps(facts.range(x)) if is_free and not facts.is_integer(x) else ():
            for gap in (x - k, k - x):
                region = (Constraint(gap, ">"), Constraint(_BESIDE - gap, ">"))
                if facts.undecided(region) is not None:
                    # A point is found in a narrow range only if that is linear in its symbols.
                    yield region if is_linear(x) else (Constraint(_BESIDE / 2 - gap, "=="),)


def _at_even_powers(equation: Equation) -> Iterator[Region]:
    """(x^a)^b is real for a negative x only at special a and b, and there it is not x^(a b)."""
    both = sp.Tuple(equation.left, equation.right)
    for outer in sorted((p for p in both.atoms(sp.Pow) if p.base.is_Pow), key=str):
        (x, a), b = outer.base.args, outer.exp
        region = (Constraint(-x, ">"), Constraint(a - 2, "=="), Constraint(2 * b - 1, "=="))
        is_free = outer.free_symbols <= both.free_symbols and not varies(outer)
        if is_free and (left := equation.facts.undecided(region)):
            yield left


def _search(search: Search, found: list[Case]) -> str:
    """Test every case that is not proved. The reason why that was not enough, if it was not."""
    open_cases = [case.region for case in found if not case.proved]
    rounds = _SLOW_ROUNDS if search.equation.is_slow else _ROUNDS
    unreached = False
    for region in open_cases:
        agreed = search.explore(region, ROUND * max(1, rounds // len(open_cases)), tries=6)
        unreached |= agreed is None
        for edge in edges(region):
            search.explore(edge, ROUND[:2])
    for region in (*_beside_jumps(search.equation), *_at_even_powers(search.equation)):
        search.explore(region, [MILD])
    if not search.equation.is_slow:
        search.look_closely()
    for case in found:  # the open cases may be just where a side is undefined
        if case.proved and not search.agreed:
            search.explore(case.region, ROUND * 2)
    if search.deadline.left <= 0 or search.skipped > search.agreed:
        return out_of_time(search.deadline)
    if search.doubted:
        return "the sides differ, but only at values that the model turned down."
    facts = search.equation.facts
    for gap in (c.gap for c in facts.constraints if c.op == "=="):
        if not (gap.has(Statistic, sp.floor) or can_solve(gap, facts)):
            return "an equation among its conditions could not be solved for values to test."
    if unreached:
        return "one of its cases could be neither tested nor shown to be impossible."
    if not search.agreed:
        return NOWHERE
    if search.agreed < max(min(_ENOUGH, search.tested), search.gaps):
        return f"both sides could be computed at only {search.agreed} points."
    return ""


def decide(
    equation: Equation, deadline: Deadline, confirms: Callable[[Sample], bool | None]
) -> Outcome:
    search = Search(equation, deadline, confirms)
    found = deadline.attempt(lambda: cases(equation), _PROOF_SHARE)
    complete = found is not None
    found = found if complete and found else [Case((), False)]
    is_proved = all(case.proved for case in found)
    if is_proved:  # one look guards against a proof about nothing
        for case in found[:4]:
            if not search.agreed:
                search.explore(case.region, [GENERIC, MILD][: 1 if equation.is_slow else 2], 12)
        if equation.may_be_unreal and not equation.is_slow:  # a proof is of where both are real
            search.explore((), (GENERIC, *ROUND) * 2)
        if not search.agreed and not search.counterexample:
            search.explore((), ROUND)
        why = "" if search.agreed or search.skipped else NOWHERE
    else:
        why = _search(search, found) or ("" if complete else out_of_time(deadline))
    if search.counterexample:
        deadline.attempt(search.simplify, 0.1)
        return Outcome("refuted", "", tuple(found), search.counterexample)
    if why:
        return Outcome("undecided", why)
    points = f" at {search.agreed} points" * (search.agreed > 1)
    digits = "the digits that floats hold" if equation.is_rounded else f"{DIGITS} digits"
    why = f"the sides agree to {digits}{points}, but no proof was found."
    return Outcome("proved") if is_proved else Outcome("agrees", why)
