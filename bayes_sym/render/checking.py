"""Check a derivation by numbers alone, so that a faulty rule cannot vouch for its own step."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import sympy as sp
from sympy import Expr

from bayes_sym.algebra.atoms import size
from bayes_sym.algebra.comparison import Equation, Search, entries, renamed_facts
from bayes_sym.algebra.constraints import within
from bayes_sym.algebra.deadline import Deadline
from bayes_sym.algebra.examples import example_sizes, written_out
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.matrices import MatrixNode, is_matrix, shaped
from bayes_sym.algebra.tidy import tidy
from bayes_sym.algebra.verdict import Verdict, weakest
from bayes_sym.algebra.witnesses import CORNERS, GENERIC, MILD
from bayes_sym.errors import TooComplex
from bayes_sym.numeric.evaluate import evaluate
from bayes_sym.numeric.nodes import Opaque
from bayes_sym.numeric.precision import exclusive, mp
from bayes_sym.numeric.substitution import rebuilt
from bayes_sym.render.text import text

if TYPE_CHECKING:
    from bayes_sym.render.derivation import Comparison, Derivation

SECONDS = 20.0  # for one step
_POINTS = (GENERIC, MILD, CORNERS, GENERIC, CORNERS, MILD)
_SLOW_POINTS, _SLOW_BITS = 2, 40  # where each point costs a quadrature
_SHOWN_DATA = 8
_SHOWN_DIGITS, _SHOWN_BITS = 6, 30


def _shown(value: Any) -> str:
    if isinstance(value, list):
        more = f", ... ({len(value)} values)" * (len(value) > _SHOWN_DATA)
        return f"[{', '.join(map(_shown, value[:_SHOWN_DATA]))}{more}]"
    return text(value)


def at_values(point: Mapping[str, Any]) -> str:
    """The opening of a sentence about a counterexample."""
    return f"at {', '.join(f'{name} = {_shown(v)}' for name, v in point.items())}, " * bool(point)


def _number(value: Expr) -> str:
    if value is sp.nan:
        return "undefined"
    if not value.is_number or value.is_infinite:
        return text(value)
    try:
        number = evaluate(value, _SHOWN_BITS)
    except TooComplex:  # it is known to differ, which may take fewer digits
        return text(value)
    if mp.isnan(number):
        return "no real value"
    digits = mp.nstr(number, _SHOWN_DIGITS)
    lengths = [(r.p * r.q).bit_length() for r in value.atoms(sp.Rational)]
    if size(value) > 6 or value.has(Opaque) or max(lengths, default=0) > 40:
        return f"about {digits}"
    exact = text(value)
    is_plain = exact.lstrip("-").replace(".", "").isdigit() or (value.is_Rational and value.q < 6)
    return exact if is_plain else f"{exact} ≈ {digits}"


def both_values(a: Expr, b: Expr) -> tuple[str, str]:
    """Two values in words. Where their first digits are the same, the second has the difference."""
    first, second = _number(a), _number(b)
    if a.is_number and first.split()[-1] == second.split()[-1] and a != b and b is not sp.nan:
        with suppress(TooComplex):
            second += f", which differs by {mp.nstr(evaluate(b - a, 20), 3)}"
    return first, second


def _compared(equation: Equation, shown: str, deadline: Deadline) -> Verdict:
    if str(equation.left) == str(equation.right):  # variables of integration may differ unseen
        return Verdict("proved", shown)
    search = Search(equation, deadline)
    search.explore((), _POINTS[:_SLOW_POINTS] if equation.is_slow else _POINTS)
    if not search.agreed and not search.counterexample:
        search.explore((), _POINTS * 2)
    if search.counterexample is None:
        why = "no values were found at which both lines can be computed."
        return (
            Verdict("agrees", shown) if search.agreed else Verdict("undecided", shown, notes=(why,))
        )
    deadline.attempt(search.simplify, 0.1)
    sample = search.counterexample
    values = sample.at(equation.left), sample.at(equation.right)
    before, after = both_values(*values)
    note = f"{at_values(sample.by_name())}the line before gives {before}, and this one {after}"
    return Verdict("refuted", shown, counterexample=sample.by_name(), values=values, notes=(note,))


def _within_limits(expr: Any, facts: Facts) -> Any:
    """Without the indicators that the limits of a sum or integral decide, which slow it down."""
    if isinstance(expr, sp.Piecewise) and all(value.is_Number for value, _ in expr.args):
        return tidy(expr, facts)
    if is_matrix(expr) or not expr.has(sp.Piecewise):
        return expr
    for limit in getattr(expr, "limits", ()):
        facts = facts.given(within(*limit))
    return rebuilt(expr, [_within_limits(arg, facts) for arg in expr.args])


def _explicit(comparison: "Comparison") -> tuple[Any, Any, Facts, list[Expr]]:
    """Both lines, their facts and their variables, with every matrix written out."""
    *sides, line = comparison
    sides = [shaped(side, {}) if side.has(MatrixNode) else side for side in sides]
    facts, variables = renamed_facts(line.facts, line.values), list(line.variables)
    if matrices := {m for side in sides for m in side.atoms(sp.MatrixSymbol, sp.Identity)}:
        sizes, names = next(example_sizes(m.shape for m in matrices)), {x.name for x in variables}
        sides = [written_out(side, sizes, names) for side in sides]
        facts = Facts(
            (c for c in facts.constraints if not c.gap.has(sp.MatrixSymbol)), facts.integers
        )
        facts = renamed_facts(facts, sizes)
        free = sorted({s for side in sides for s in side.free_symbols}, key=str)
        variables = [s for s in free if s.name.partition("[")[0] in names]
    before, after = (_within_limits(side, Facts((), facts.integers)) for side in sides)
    return before, after, facts, variables


@exclusive
def _step(comparison: "Comparison", number: int) -> Verdict:
    line = comparison.line
    shown, deadline = f"step {number}: {line.relation} {text(line.expr)}", Deadline(SECONDS)
    before, after, facts, variables = _explicit(comparison)
    pairs = entries(before, after)
    if pairs is None:
        return Verdict("refuted", shown, notes=("its shape is not that of the line before.",))
    dense = frozenset(x for x in variables if not facts.is_integer(x))
    verdicts = []
    for pair in pairs:
        equation = Equation(*pair, facts, dense, _SLOW_BITS)
        if line.relation == "∝" and 0 not in pair:
            equation = equation.up_to_constant(variables)
        try:
            verdicts.append(_compared(equation, shown, deadline))
        except TooComplex as error:
            verdicts.append(Verdict("undecided", shown, notes=(str(error),)))
    return weakest(verdicts)


def check(derivation: "Derivation") -> Verdict:
    """The verdict of the weakest step. Those of all the steps are in its `steps`.

    >>> from bayes_sym.render.derivation import Derivation, Line
    >>> x = sp.Symbol("x")
    >>> check(Derivation([Line(x**2 - 2, left=(x - 1) * (x + 1))]))
    refuted: step 1: = x^2 - 2
      at x = 1, the line before gives 0, and this one -1
    """
    numbers = {id(line): k for k, line in enumerate(derivation.steps, 1)}
    steps = [_step(found, numbers[id(found.line)]) for found in derivation.comparisons()]
    if steps and not (worst := weakest(steps)):
        return replace(worst, steps=tuple(steps))
    shown = (
        f"{len(steps)} of {len(numbers)} steps follow from a formula, and each was compared with it"
    )
    return Verdict("agrees", shown, steps=tuple(steps))
