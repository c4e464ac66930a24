"""Sums and integrals, line by line as the rules took them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import size
from bayes_sym.algebra.constraints import Region, boolean, within
from bayes_sym.algebra.powers import collected
from bayes_sym.algebra.steps import Step
from bayes_sym.algebra.terms import Term, Terms
from bayes_sym.calculus.outcomes import shared_region, total
from bayes_sym.calculus.rules import eliminate, pieces
from bayes_sym.distribution.derivations.script import PAGE, Script, slots_for
from bayes_sym.numeric.nodes import Opaque, Quadrature, Series
from bayes_sym.render.derivation import ABOUT
from bayes_sym.render.nodes import indicator, plus, times

_FEW = 4  # integrals that are written side by side
_MAX_ASIDES = 6


def over(script: Script, body: Expr, x: Expr, low: Expr, high: Expr) -> Expr:
    """The sum or the integral, as x is whole or not."""
    return (Series if x in script.outer.integers else Quadrature)(body, (x, low, high))


def _before(script: Script, step: Step) -> Expr:
    assert step.over is not None
    x, low, high = step.over
    facts = (step.facts or script.outer).given(within(x, low, high, ">"))
    body = plus(*(Term(collected(term.powers, facts)).value for term in step.before))
    return (Series if x in facts.integers else Quadrature)(body, step.over)


def _finite(terms: Terms) -> list[Term]:
    return [term for term in terms if not term.is_infinite] or list(terms)


def _after(script: Script, terms: Terms, where: Region) -> Expr:
    return script.sum(
        [replace(term, points=()) for term in _finite(terms)], script.outer.given(where)
    )


def _reason(steps: Sequence[Step]) -> tuple[str, tuple[Expr, ...]]:
    """One step's own reason. For several, those of the rules that finished them."""
    if len(steps) == 1 and steps[0].over and steps[0].before[0].value == 1:
        return "the size of the range", ()
    if len(steps) == 1:
        return steps[0].reason, steps[0].slots

    def last(step: Step) -> list[str]:
        return [r for sub in step.substeps for r in last(sub)] or [step.reason] * (not step.slots)

    reasons = list(dict.fromkeys(reason for step in steps for reason in last(step)))
    return ("term by term" + "".join(f": {reason}" for reason in reasons if len(reasons) == 1)), ()


def _inner_lines(script: Script, step: Step, front: Expr) -> list[Step]:
    """Write out a substitution or an expansion. Returns the steps that are left to finish it."""
    while step.rule == "substitute":
        (inner,) = step.substeps
        script.line(times(front, _before(script, inner)), step.reason, *step.slots, minor=True)
        step = inner
    if step.rule == "expand" and 1 < len(step.substeps) <= _FEW:
        parts = plus(*(_before(script, inner) for inner in step.substeps))
        script.line(times(front, parts), step.reason, minor=True)
        return list(step.substeps)
    return [step]


class Part(NamedTuple):
    """One term on one range: its factors free of x, its integral, and what the rules made of it."""

    front: Expr
    integral: Expr
    after: Terms
    steps: Sequence[Step]


def _parts(script: Script, terms: Terms, x: Expr) -> list[Part]:
    found = []
    for term in terms:
        if x in dict(term.points):
            after = [replace(term, points=())]
            found.append(Part(_after(script, after, ()), S.One, after, ()))
            continue
        for own, low, high in pieces(term, x, script.outer):
            facts = script.outer.given((*own.region, *within(x, low, high, ">")))
            constant, varying = Term(collected(own.powers, facts)).parted([x])
            inner = Term(varying, (*own.region, *within(x, low, high)))
            after, steps = eliminate(inner, x, script.outer) or ([], [])
            integral = over(script, Term(varying).value, x, low, high)
            front = times(Term(constant).value, indicator(script.outer.undecided(own.region) or ()))
            after = [replace(t.scaled(constant), dimension=term.dimension) for t in after]
            found.append(Part(front, integral, after, steps))
    return found


def integrate(
    script: Script, terms: Terms, x: Expr, reason: str, left: Expr | None = None
) -> tuple[list[Term], list[Step]]:
    """The lines from the integral of the terms over x to its value. Returns that value."""
    script.inside = ()
    parts = _parts(script, terms, x)
    after = [term for part in parts for term in part.after]
    steps = [step for part in parts for step in part.steps]
    script.line(plus(*(times(p.front, p.integral) for p in parts)), reason, left=left)
    if not steps or all(step.rule == "open" for step in steps):
        return after, steps
    # What an integral needs in order to converge holds from here on.
    where = script.outer.undecided(shared_region(_finite(after))) or ()
    script.inside, last = where, steps
    if len(after) > PAGE or sum(size(term.value, PAGE) for term in after) >= PAGE:
        value = script.written_out(sp.Add(*(term.value for term in after)))
        if value.is_number and not value.has(Opaque):
            script.line(value, "a long exact sum", relation=ABOUT)
            return after, steps
    if len(parts) == len(steps) == 1:
        last = _inner_lines(script, steps[0], parts[0].front)
        value = times(parts[0].front, _after(script, steps[0].after, where))
    else:
        value = _after(script, after, where)
    text, slots = _reason(last)
    script.line(value, text, *slots, where=boolean(where))
    return after, steps


def simplified(script: Script, after: Terms) -> Expr:
    """The value that `integrate` reached, where it converges."""
    return total(_finite(after), script.facts)


def eliminating(script: Script, others: Sequence[Expr]) -> None:
    """Say which unknowns the next steps remove."""
    if others:
        verb = "Sum" if script.outer.integers.issuperset(others) else "Integrate"
        shown = others[:_MAX_ASIDES]
        script.say(f"{verb} out {slots_for(shown)}{' and the rest' * (shown != others)}.", *shown)


def asides(script: Script, steps: Sequence[Step]) -> None:
    """Steps of the engine, each as an equation of its own."""
    inside, shown = script.inside, _MAX_ASIDES
    steps = list({(s.rule, s.over, tuple(s.before)): s for s in steps}.values())
    for step in steps[:_MAX_ASIDES]:
        script.inside = step.facts.constraints if step.facts else ()
        if step.over is None and step.rule == "change of variable":
            script.say(
                "Solve for {0}, which gives {1}, and multiply by the Jacobian.",
                step.slots[0],
                sp.Eq(*step.slots, evaluate=False),
            )
        elif step.over is not None and step.rule != "open" and not step.before[0].region:
            where = script.facts.undecided(shared_region(_finite(step.after))) or ()
            script.inside += where
            value, (text, slots) = script.sum(_finite(step.after)), _reason([step])
            script.line(value, text, *slots, left=_before(script, step), where=boolean(where))
        elif step.rule == "open" and step.over is not None:
            script.say(
                "The integral over {0} has no closed form, so it is taken numerically.",
                step.over[0],
            )
        elif step.over is not None:
            script.say("Add the terms for each value of {0}.", step.over[0])
    if left := list(dict.fromkeys(s.over[0] for s in steps[shown:] if s.over))[:_FEW]:
        script.say(
            f"The other {len(steps) - shown} steps, over {slots_for(left)}, go the same way.", *left
        )
    script.inside = inside
