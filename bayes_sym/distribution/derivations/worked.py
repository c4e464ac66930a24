"""A worked solution: the general formula, the numbers put into it, and their value."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import sympy as sp
from sympy import Expr

from bayes_sym.algebra.atoms import Statistic, size
from bayes_sym.distribution.derivations.script import Posterior, Script, slots_for
from bayes_sym.distribution.marginal import Marginal
from bayes_sym.distribution.solution import Source
from bayes_sym.errors import BayesSymError
from bayes_sym.families.record import Law
from bayes_sym.numeric.evaluate import evaluate
from bayes_sym.numeric.substitution import put
from bayes_sym.render.nodes import Distributed, substituted

_READABLE = 80  # operations in a general formula that is worth showing before its numbers


def leaves(expr: sp.Basic) -> Iterator[Expr]:
    if expr.is_Symbol or isinstance(expr, Statistic):
        yield expr
    else:
        for arg in expr.args:
            yield from leaves(arg)


def numbers_in(source: Source, *formulas: Expr) -> dict[Expr, Expr]:
    """The value of each symbol and statistic in the formulas that has one."""
    found = sorted(
        {leaf for f in formulas for leaf in leaves(f)}, key=lambda e: (bool(e.args), str(e))
    )
    return {leaf: value for leaf in found if (value := source.value_of(leaf)) != leaf}


def agrees(a: Expr, b: Expr) -> bool:
    """Are they the same, at least to the digits that long data are summarised to?"""
    if a == b or not (a.is_number and b.is_number):
        return bool(a == b or sp.cancel(a - b) == 0)
    x, y = evaluate(a), evaluate(b)
    return bool(abs(x - y) <= 1e-9 * abs(y))


def general(source: Source, m: Marginal) -> tuple[Source, Marginal] | None:
    """The question in symbols, if its answer is a family whose arguments give this one's."""
    question, values = source.in_symbols()
    if not values or m.law is None or m.atoms:
        return None
    try:
        found = Marginal(question.solution)
        law = found.law
        if law is None or law.family is not m.law.family:
            return None
        if sum(size(arg, _READABLE) for arg in law.args) >= _READABLE:
            return None
        numbers = numbers_in(source, *law.args)
        same = all(agrees(put(a, numbers), b) for a, b in zip(law.args, m.law.args, strict=True))
    except BayesSymError:
        return None
    return (question, found) if same else None


def announce(script: Script, numbers: dict[Expr, Expr]) -> None:
    equations = [sp.Eq(leaf, value, evaluate=False) for leaf, value in numbers.items()]
    if equations:
        script.say(f"With {slots_for(equations)}:", *equations)


def work(script: Script, left: Any, formula: Expr, numbers: dict[Expr, Expr], value: Expr) -> None:
    """formula = substituted = exact, then rounded."""
    script.inside = ()
    if isinstance(formula, sp.Piecewise):
        formula = next((v for v, when in formula.args if put(when, numbers) is sp.true), formula)
    if isinstance(formula, sp.Piecewise) or not agrees(put(formula, numbers), value):
        script.result(value, "", left)
        return
    if left != formula:
        script.line(formula, left=left, values=numbers)
        left = None
    if formula not in numbers and value.is_number and not formula.is_number:
        script.line(substituted(formula, numbers), left=left, values=numbers)
        left = None
    script.last = formula if formula == value else None
    script.result(value, "", left, values=numbers)


def with_numbers(
    script: Script, source: Source, m: Marginal, found: Marginal, posterior: Posterior
) -> Posterior:
    """From the general posterior to this question's."""
    assert m.law is not None and found.law is not None
    numbers = numbers_in(source, *found.law.args)
    announce(script, numbers)
    named = posterior.law or found.law
    for name, formula, value in zip(named.args, found.law.args, m.law.args, strict=True):
        if formula != value and formula not in numbers:
            work(script, name, formula, numbers, value)
    given, law = m.solution.conditioning, Law(m.law.family, m.law.args)
    script.say("So {0}.", Distributed((posterior.x,), given, law))
    return at_law(posterior, law, given)


def at_law(posterior: Posterior, law: Law, given: tuple[sp.Basic, ...]) -> Posterior:
    terms = list(filter(None, [law.term(posterior.x)]))
    return replace(posterior, given=given, terms=terms, ends=law.support, law=law)
