"""Where a kernel is highest, as a formula, from the sign of its log-derivative."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import mentions
from bayes_sym.algebra.constraints import (
    Constraint,
    Region,
    above,
    at_least,
    boolean,
    equal,
    within,
)
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.powers import Powers
from bayes_sym.algebra.rational import coefficients, factor_list, generators
from bayes_sym.algebra.terms import Term
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus.kernel import Kernel, kernel_of
from bayes_sym.calculus.solving import Span, roots
from bayes_sym.numeric.precision import infinite
from bayes_sym.numeric.substitution import conditional, put

UNDECIDED = sp.Dummy("undecided")  # a branch that only numbers can settle


class Climb(NamedTuple):
    """A log-derivative with at most one zero, `root`, and its signs at `start` and `end`."""

    slope: Expr
    start: Expr
    end: Expr
    root: Expr
    open_ends: tuple[bool, ...] = (True, True)  # where the root's formula has no limit


def log_slope(powers: Powers, x: Expr) -> Expr:
    """The derivative of the log of a product."""

    def slope(expr: Expr) -> Expr:
        line = coefficients(expr, x)
        return (line[1] if len(line) > 1 else S.Zero) if line else expr.diff(x)

    return sp.Add(
        *(
            (
                slope(e)
                if b is S.Exp1
                else e * slope(b) / b + (slope(e) * sp.log(b) if mentions(e, (x,)) else 0)
            )
            for b, e in powers
        )
    )


def _deciding_factor(expr: Expr, x: Expr, facts: Facts) -> Expr | None:
    """An expression with the sign of `expr`, free of the factors whose sign is known."""
    scale, factors = factor_list(expr, True)
    result = sp.sign(scale)
    for factor, n in factors:
        signs = facts.signs(factor)
        if signs in ({1}, {-1}) or (n < 0 and len(signs - {0}) == 1):
            result *= max(signs - {0}) ** abs(n)
        elif n % 2 == 0 and 0 not in signs:
            continue
        elif n < 0 or (n > 1 and mentions(factor, (x,))):
            return None
        else:
            result *= factor**n
    return result


def _at_end(line: list[Expr], end: Expr, facts: Facts) -> Expr | None:
    if not infinite(end):
        return tidy(sp.Add(*(c * end**k for k, c in enumerate(line))), facts)
    signs = facts.signs(line[-1] * sp.sign(end) ** (len(line) - 1))
    if len(line) == 1 or signs in ({1}, {-1}):
        return line[0] if len(line) == 1 else S(max(signs))
    return line[1] * sp.sign(end) if len(line) == 2 else None


def _limit(u: Expr, x: Expr, end: Expr, side: int, facts: Facts) -> Expr | None:
    """u at an end of the range, where u is x, a log, a power or an exponential of it."""
    if u == x:
        return end
    if isinstance(u, sp.exp) and infinite(end) and (line := coefficients(u.args[0], x)):
        signs = facts.signs(side * line[1])
        return sp.oo if signs == {1} else S.Zero if signs == {-1} else None
    if end in (0, sp.oo) and (
        u == sp.log(x) or (u.is_Pow and u.base == x and facts.positive(u.exp))
    ):
        return sp.oo if end else S.Zero if u.is_Pow else -sp.oo
    simple = (
        u == sp.log(x)
        or (u.is_Pow and u.base == x)
        or (isinstance(u, sp.exp) and coefficients(u.args[0], x))
    )
    return (
        put(u, {x: end})
        if simple and not infinite(end) and (end != 0 or isinstance(u, sp.exp))
        else None
    )


def climb(kernel: Kernel, low: Expr, high: Expr, outer: Facts) -> Climb | None:
    """How the kernel rises and falls, if its slope is quadratic, or linear in a monotone term."""
    x, facts = kernel.x, outer.given(within(kernel.x, low, high, ">"))
    slope = log_slope(kernel.powers, x)
    if slope.has(sp.Derivative, sp.Integral, sp.Sum):
        return None
    waves = sorted({e for e in slope.atoms(sp.exp) if e.has(x)}, key=sp.default_sort_key)
    unified = put(
        slope,
        {
            e: sp.Pow(waves[0], k, evaluate=False)
            for e in waves[1:]
            if (k := e.args[0] / waves[0].args[0]).is_Integer
        },
    )
    u, inner = sp.Dummy("u"), list(dict.fromkeys(waves[:1]))
    deciding = _deciding_factor(
        unified.xreplace(dict.fromkeys(inner, u)), x, facts.given([above(u)])
    )
    if deciding is None:
        return None
    deciding = deciding.xreplace({u: list(inner)[-1]}) if inner else deciding
    inner = [g for g in dict.fromkeys(generators(deciding)) if mentions(g, (x,))] or [x]
    line = (
        coefficients(deciding.xreplace({inner[0]: u}), u, 2 if inner == [x] else 1)
        if len(inner) == 1
        else None
    )
    if line and len(line) == 3 and line[1] == 0 and facts.positive(x):  # as for an sd
        inner, line = [x**2], [line[0], line[2]]
    ends = [_limit(inner[0], x, end, side, outer) for end, side in ((low, -1), (high, 1))]
    if line is None or None in ends:
        return None
    line = [tidy(c, outer) for c in line]
    start, end = (_at_end(line, at, outer) for at in ends)
    if start is None or end is None:
        return None
    if len(line) == 3:
        if not (
            outer.nonzero(line[2])
            and outer.nonnegative(start)
            and outer.nonnegative(-end)
            and outer.positive(start) + outer.positive(-end) == 2
        ):
            return None
        c, b, a = line
        return Climb(
            slope, start, end, tidy((-b - sp.sqrt(tidy(b**2 - 4 * a * c, outer))) / (2 * a), outer)
        )
    root = tidy(-line[0] / line[1], outer) if len(line) == 2 else S.NaN
    if inner != [x] and len(line) == 2:
        found = roots(inner[0] - u, x, facts.given([above(u)]) if inner[0] != sp.log(x) else facts)
        if not found:
            return None
        root = tidy(put(found[0][0], {u: root}), outer)
    return Climb(slope, start, end, root, tuple(bool(at is None or infinite(at)) for at in ends))


def _cases(branches: Sequence[tuple[Expr, Region]], otherwise: Expr, facts: Facts) -> Expr:
    kept = []
    for value, region in branches:
        left = facts.undecided(region)
        if left is not None:
            kept.append((value, boolean(facts.essential(left))))
            if not left:
                break
            facts = facts.given([left[0].negated()]) if len(left) == 1 else facts
    return conditional([*kept, (otherwise, sp.true)])


def _both_infinite(kernel: Kernel, low: Expr, high: Expr, facts: Facts) -> bool:
    """Is the density infinite at both ends, where it falls from the one and rises to the other?"""
    return not infinite(low) and {f[:2] for f in kernel.features} == {
        ("rise", (-low,)),
        ("fall", (high,)),
    }


def _joins(left: Span, right: Span, x: Expr, facts: Facts) -> bool:
    a, b = (Term(span.term.powers).put({x: left.high}) for span in (left, right))
    return bool(left.high == right.low and a and b and tidy(a.value / b.value, facts) == 1)


def continuous_mode(spans: Sequence[Span], x: Expr, facts: Facts) -> Expr:
    """The mode of adjoining pieces: nan at a tie, and UNDECIDED where no formula was found."""
    spans = sorted(
        spans,
        key=lambda s: sum(
            facts.nonnegative(s.low - t.high)
            for t in spans
            if not (infinite(s.low) or infinite(t.high))
        ),
    )
    kernels = [
        kernel_of(s.term.powers, x, facts.given(within(x, s.low, s.high, ">"))) for s in spans
    ]
    if (
        len(spans) == 1
        and [f.kind for f in kernels[0].features] == ["cosine"]
        and spans[0][1:] == (-sp.pi, sp.pi)
    ):
        _, (centre,), w = kernels[0].features[0]
        return _cases(
            [
                (
                    (
                        sp.atan2(sp.sin(centre), sp.cos(centre))
                        if not centre.has(sp.atan, sp.atan2)
                        else centre
                    ),
                    (above(w),),
                )
            ],
            S.NaN,
            facts,
        )
    climbs = [
        c for k, s in zip(kernels, spans, strict=True) if (c := climb(k, s.low, s.high, facts))
    ]
    if len(climbs) < len(spans) or any(span.term.region for span in spans):
        return UNDECIDED
    if len(spans) == 1:
        (_, a, b, root, _), (_, low, high) = climbs[0], spans[0]
        # The root's formula still holds when it reaches a finite end.
        rises = above(a) if infinite(low) or climbs[0].open_ends[0] else at_least(a)
        falls = above(-b) if infinite(high) or climbs[0].open_ends[1] else at_least(-b)
        branches = [
            (root, (rises, falls, above(a, b))),
            (
                low,
                (
                    (at_least(-a), at_least(-b), above(-a - b))
                    if rises.op == ">"
                    else (above(-a), at_least(-b))
                ),
            ),
            (
                high,
                (
                    (at_least(a), at_least(b), above(a + b))
                    if falls.op == ">"
                    else (at_least(a), above(b))
                ),
            ),
        ]
        ties = (
            _both_infinite(kernels[0], low, high, facts)
            or facts.undecided([above(-a), above(b)]) is None
        )
        return _cases(branches, S.NaN if ties else UNDECIDED, facts)
    # Several pieces have one peak if the density is continuous and its log is concave.
    for (left, before), (right, after) in pairwise(zip(spans, climbs, strict=True)):
        drop = tidy(put(before.slope - after.slope, {x: left.high}), facts)
        if not (_joins(left, right, x, facts) and facts.nonnegative(drop)):
            return UNDECIDED
    if not all(
        facts.given(within(x, s.low, s.high, ">")).positive(-c.slope.diff(x))
        for s, c in zip(spans, climbs, strict=True)
    ):
        return UNDECIDED
    peaks = [(c.root, (above(c.start), above(-c.end))) for c in climbs]
    corners = [(span.low, (at_least(-c.start),)) for span, c in zip(spans, climbs, strict=True)]
    return _cases(peaks + corners, spans[-1].high, facts)


def discrete_mode(span: Span, x: Expr, facts: Facts, least: bool = False) -> Expr:
    """The same on the integers, from the ratio f(x)/f(x - 1). With `least`, a tie goes down."""
    term, low, high = span
    inside = facts.given(within(x, low + 1, high))
    ratio = S.One
    for kind, shape, w in kernel_of(term.powers, x, facts.given(within(x, low, high))).in_gammas():
        if kind == "ratio":
            ratio *= w
        elif kind in ("gamma-rise", "gamma-fall"):
            ratio *= (x + shape[0] - 1) ** w if kind == "gamma-rise" else (shape[0] - x) ** -w
        elif kind == "rise" and ratio == 1 and len(term.parted([x])[1]) == 1 and facts.positive(-w):
            return low
        else:
            return UNDECIDED
    deciding = _deciding_factor(ratio - 1, x, inside)
    line = deciding is not None and not term.region and coefficients(sp.expand(deciding), x)
    if not line:
        return UNDECIDED
    if len(line) == 1 and least:
        return _cases([(high, (above(line[0]),))], low, facts)
    if len(line) == 1:
        return _cases(
            [
                (low, (above(-line[0]),)),
                (high, (above(line[0]),)),
                (
                    low,
                    (Constraint(high - low, "=="),) if not infinite(high) else (above(-S.One),),
                ),
            ],
            S.NaN,
            facts,
        )
    if not facts.positive(-line[1]):
        return UNDECIDED
    turn = tidy(-line[0] / line[1], facts)
    past = [] if infinite(high) else [(high, (above(turn, high),))]
    if least:
        inner = tidy(sp.ceiling(turn), facts) - 1
        return _cases([(low, (at_least(low, turn),)), *past], inner, facts)
    tie = (S.NaN, (equal(turn, sp.floor(turn)), *within(turn, -sp.oo, high)))
    return _cases([(low, (above(low + 1, turn),)), tie, *past], sp.floor(turn), facts)
