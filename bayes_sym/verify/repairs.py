"""The condition under which a false claim becomes true, where it lacks only that."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, product

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.comparison import Equation
from bayes_sym.algebra.constraints import Region, boolean, equal
from bayes_sym.algebra.samples import Sample
from bayes_sym.algebra.terms import Term
from bayes_sym.algebra.witnesses import narrowed
from bayes_sym.calculus.cases import switches
from bayes_sym.numeric.substitution import compare, joined, put
from bayes_sym.verify.proof import Case, equalities, holds_somewhere, is_proved

_SPECIAL = (S.One, S.Zero, S.Half, S(2))
_MAX_CONSTANTS = 6


def _on(equation: Equation, region: Region) -> Equation:
    return replace(equation, facts=equation.facts.given(region))


def _is_thin(equation: Equation, region: Region) -> bool:
    before = set(equalities(equation.facts))
    return not before.issuperset(equalities(equation.facts.given(region)))


def _by_cases(equation: Equation, cases: Sequence[Case]) -> sp.Basic | None:
    """The branches in which it is proved, each as wide as it can be made."""
    found: list[Region] = []
    for region in (case.region for case in cases if case.proved and case.region):
        if _is_thin(equation, region) or not holds_somewhere(_on(equation, region)):
            continue  # a formula that is right at one point does not merely lack a condition
        for constraint in region:
            fewer = tuple(c for c in region if c != constraint)
            region = fewer if fewer and is_proved(_on(equation, fewer)) else region
        known = equation.facts.given(region)
        if not any(known.undecided(other) == () for other in found):
            found.append(region)
    return joined(sp.Or, [boolean(region) for region in found]) if 0 < len(found) < 4 else None


def _guesses(constants: Sequence[Expr]) -> Iterator[dict[Expr, Expr]]:
    for x, value in product(constants, _SPECIAL):
        yield {x: value}
    for x, y in combinations(constants, 2):
        yield {x: y}
    for pair, values in product(combinations(constants, 2), product(_SPECIAL, repeat=2)):
        yield dict(zip(pair, values, strict=True))
    for triple, values in product(combinations(constants, 3), product(_SPECIAL[:2], repeat=3)):
        yield dict(zip(triple, values, strict=True))


def _by_values(equation: Equation, constants: Sequence[Expr], probe: Sample) -> sp.Basic | None:
    """Special values of the constants, as a = b = 1 makes a Beta prior uniform."""
    for values in _guesses(constants[:_MAX_CONSTANTS]):
        moved = probe.values | {x: put(value, probe.values) for x, value in values.items()}
        if not (
            equation.holds_at(replace(probe, values=moved)) and narrowed(equation.facts, values)
        ):
            continue
        if is_proved(_on(equation, tuple(equal(x, value) for x, value in values.items()))):
            return joined(sp.And, [compare("==", x, value) for x, value in values.items()])
    return None


def holds_when(
    equation: Equation, cases: Sequence[Case], constants: Sequence[Expr], probe: Sample
) -> sp.Basic | None:
    """A condition under which the equation is proved. `probe` is a point where it fails."""
    searches: list[Callable[[], sp.Basic | None]] = [
        lambda: _by_cases(equation, cases),
        lambda: _by_values(equation, constants, probe),
    ]
    # Where the claim has branches too, two of them often agree by chance, as when both are 0.
    if switches(Term.of(equation.right), None):
        searches.reverse()
    return next((found for search in searches if (found := search()) is not None), None)
