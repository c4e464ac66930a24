"""The best value of one variable as a formula in the others, and what is left along it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import mentions
from bayes_sym.algebra.constraints import Constraint, Region, above, within
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.rational import factor_list
from bayes_sym.algebra.squares import summands
from bayes_sym.algebra.terms import Term
from bayes_sym.calculus.cases import alternatives
from bayes_sym.calculus.kernel import kernel_of
from bayes_sym.calculus.maximum import UNDECIDED, continuous_mode
from bayes_sym.calculus.rules import pieces
from bayes_sym.calculus.separation import opened
from bayes_sym.calculus.solving import Span, roots
from bayes_sym.numeric.precision import infinite
from bayes_sym.numeric.special import Indicator
from bayes_sym.numeric.substitution import put

_MAX_SUMS = 12  # among the factors; with more, as a logistic likelihood has, no slope is solved
_MAX_CORNERED = 4  # variables whose special values are tried in every combination


class Ridge(NamedTuple):
    """On `span`, and in the region of `top`, the best x is `value` and the term there is `top`."""

    span: Span
    value: Expr
    top: Term


def anywhere(x: Expr, low: Expr, high: Expr) -> Expr:
    """A place that still holds x, unless its range shrinks to a point."""
    return x if infinite(low) or infinite(high) else low + (high - low) * x


def has_pole(expr: Expr, values: Mapping[Expr, Expr]) -> bool:
    """Do these values make it divide by 0? Beside a symbol, SymPy takes 0 times that for 0."""
    below = [p.base for p in expr.atoms(sp.Pow) if p.exp.is_Number and p.exp < 0]
    below += [log.args[0] for log in expr.atoms(sp.log)]
    return any(mentions(part, values) and put(part, values) == 0 for part in below)


def is_level(slope: Expr, values: Mapping[Expr, Expr]) -> bool:
    return put(slope, values) == 0 and not has_pole(slope, values)


def level_places(
    slope: Expr, x: Expr, free: Sequence[Expr], facts: Facts
) -> Iterator[dict[Expr, Expr]]:
    """Values for some of the `free` variables at which a slope in x is 0 for every x.

    They are sought among the ends of their ranges and the zeros of the slope's factors.
    """
    factors = [f for f, n in factor_list(slope, True)[1] if n > 0 and not mentions(f, (x,))]
    options = []
    for y in free:
        span = facts.range(y)
        zeros = (r for f in factors if f.free_symbols == {y} for r, _ in roots(f, y, Facts()) or ())
        values = [v for v in map(S, (span.low, span.high, *zeros)) if v.is_real]
        options.append([(y, value) for value in dict.fromkeys(values)])
    if len(free) > _MAX_CORNERED:
        places = [dict([pair]) for own in options for pair in own]
    else:
        places = [dict(filter(None, pairs)) for pairs in product(*([None, *o] for o in options))]
    level = [place for place in places if place and is_level(slope, place)]
    yield from (p for p in level if not any(other.items() < p.items() for other in level))


def at_value(term: Term, x: Expr, value: Expr, facts: Facts) -> Term | None:
    """The term at x = value, with a plain pole as an infinite factor.

    None if it vanishes there, or if only a limit could tell.
    """
    if any(has_pole(part, {x: value}) for pair in term.powers for part in pair):
        return None
    powers = []
    for base, exponent in term.powers:
        if put(base, {x: value}) != 0:
            powers.append((base, exponent))
        elif facts.positive(-put(exponent, {x: value})):
            powers.append((sp.oo, S.One))
        elif facts.nonnegative(put(exponent, {x: value})):
            powers.append((base, exponent))
        else:
            return None
    top = replace(term, powers=tuple(powers)).put({x: value})
    parts = (p for pair in (top.powers if top else ()) if pair[0] is not sp.oo for p in pair)
    return None if any(part.has(sp.nan, sp.zoo, sp.oo, -sp.oo) for part in parts) else top


def _is_null(region: Region, others: Sequence[Expr], facts: Facts) -> bool:
    """Does the region hold only on an edge of the others' range, or of the constants'?"""
    continuous = [y for y in others if y not in facts.integers]
    return any(
        c.op in (">=", "==")
        and (mentions(c.gap, continuous) or not mentions(c.gap, others))
        and (c.op == "==" or facts.nonnegative(-c.gap))
        for c in region
    )


def _is_plain(constraint: Constraint) -> bool:
    symbols = constraint.gap.free_symbols
    return len(symbols) < 2 or all(f in (*symbols, 1) for _, f in summands(constraint.gap, symbols))


def _on_span(span: Span, x: Expr, others: Sequence[Expr], outer: Facts) -> Iterator[Ridge | None]:
    """One ridge for each case of the others, and None for a case that has no formula."""
    rest, low, high = span
    known = outer.given(
        above(c.gap) if ">" in c.op and mentions(c.gap, others) else c for c in rest.region
    )
    kernel = kernel_of(rest.powers, x, known.given(within(x, low, high, ">")))
    term = replace(rest, powers=(*kernel.constant, *kernel.powers))
    if not kernel.powers:
        yield Ridge(span, anywhere(x, low, high), term)
        return
    if any(base.has(Indicator, sp.floor, sp.ceiling) for base, _ in kernel.powers):
        yield None
        return
    mode = continuous_mode([Span(replace(rest, region=()), low, high)], x, known)
    cases = alternatives(mode) if isinstance(mode, sp.Piecewise) else [(mode, ())]
    # Where the kernel is flat, the formula of the neighbouring case is 0/0.
    cases = [
        (value, region)
        for value, region in cases
        if known.undecided(region) is not None
        and not (value is S.NaN and _is_null(region, others, known))
    ]
    for value, region in cases:
        region = region if len(cases) > 1 else ()
        usable = not value.has(UNDECIDED, sp.nan, sp.oo, -sp.oo) and all(map(_is_plain, region))
        top = at_value(term, x, value, known.given(region)) if usable else None
        yield Ridge(span, value, top.on(region)) if top else None


def ridges(
    term: Term, x: Expr, others: Sequence[Expr], facts: Facts, branching: bool
) -> list[Ridge] | None:
    """Ridges that hold the term's maximum between them. Without `branching`, at most one."""
    sums = {base for base, _ in term.powers if base.is_Add and mentions(base, (x,))}
    if x in facts.integers or len(sums) > _MAX_SUMS:
        return None
    outer = facts.given(
        opened((c for c in term.region if not mentions(c.gap, (x,))), others, facts)
    )
    spans, found = pieces(term, x, outer), list[Ridge]()
    if len(spans) > 1 and not branching:
        return None
    for ridge in (ridge for span in spans for ridge in _on_span(span, x, others, outer)):
        if ridge is None or (found and not branching):
            return None
        found.append(ridge)
    return found
