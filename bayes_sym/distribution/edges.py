"""Allowed values of a constant at which a formula fails, such as a Poisson rate of 0."""

from collections.abc import Callable, Iterator

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import size
from bayes_sym.algebra.constraints import Region, equal
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.tidy import tidy
from bayes_sym.errors import BayesSymError
from bayes_sym.numeric.substitution import compare, conditional, put


def _divisors(value: sp.Basic, facts: Facts) -> Iterator[Expr]:
    for part in value.atoms(sp.Pow, sp.log):
        if not part.is_Pow or not (facts.nonnegative(part.exp)):
            yield part.args[0]


def _vanishes(divisor: Expr, at: dict[Expr, Expr], facts: Facts) -> bool:
    found = put(divisor, at)
    zeros = (p for p in found.atoms(sp.Pow) if p.base == 0 and facts.positive(p.exp))
    return bool(put(found, dict.fromkeys(zeros, S.Zero)) == 0)


def _fails(value: Expr, at: dict[Expr, Expr], facts: Facts) -> bool:
    """Does a branch that may be taken there divide by zero?"""
    if not isinstance(value, sp.Piecewise):
        own = (d for d in _divisors(value, facts) if not d.free_symbols.isdisjoint(at))
        # An inner divisor comes first, since one round it would have no value.
        return any(_vanishes(divisor, at, facts) for divisor in sorted(own, key=size))
    for branch, when in value.args:
        if _fails(when, at, facts):
            return True
        if (truth := put(when, at)) is not sp.false and _fails(branch, at, facts):
            return True
        if truth is sp.true:
            break
    return False


def _agrees(first: Expr, second: Expr, facts: Facts) -> bool:
    return bool(first == second or tidy(first - second, facts, True) == 0)


def with_edges(
    value: Expr,
    facts: Facts,
    again: Callable[[dict[Expr, Expr]], Expr],
    assumed: Region = (),
    is_stated: bool = False,
) -> Expr:
    """The formula, with a case for each such value. `again` derives the answer with it put in.

    It was derived under `assumed`, which leaves out values that the model allows. If that
    `is_stated` beside the answer, they need a case only where the formula would mislead.
    """
    # That there are data at all, as in n > 0, goes without saying.
    symbols = {x for d in _divisors(value, facts) for x in d.free_symbols} - facts.integers
    ends = (
        (x, end)
        for x in sorted(symbols, key=str)
        if type(x) is sp.Symbol
        for end in facts.closed_ends(x)
    )
    edges = {(x, end): True for x, end in ends if _fails(value, {x: end}, facts)}
    for x, end in filter(None, (equal(c.gap).assignment() for c in assumed)):
        if not ((fails := _fails(value, {x: end}, facts)) and is_stated):
            edges[x, end] = fails
    found = value
    for (x, end), fails in edges.items():
        try:
            own = again({x: end})
        except BayesSymError:  # there is no answer, so the formula need have none
            continue
        if own is not S.NaN and (fails or not _agrees(put(value, {x: end}), own, facts)):
            # A case's own condition may divide by zero at the edge, so the edge comes before it.
            first = [(own, compare("==", x, end)), (found, sp.true)]
            last = [(found, compare("!=", x, end)), (own, sp.true)]
            found = conditional(first if isinstance(found, sp.Piecewise) else last)
    return found
