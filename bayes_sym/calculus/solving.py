"""Solve constraints for one variable, case by case, and read off its range."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import product as choices
from math import inf, pi, prod
from typing import NamedTuple

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import mentions
from bayes_sym.algebra.constraints import Constraint, Region, above, at_least, equal, within
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.powers import exponential
from bayes_sym.algebra.rational import coefficients, factor_list
from bayes_sym.algebra.squares import completed, summands
from bayes_sym.algebra.terms import Term
from bayes_sym.algebra.tidy import best_of, tidy
from bayes_sym.calculus.cases import as_factors
from bayes_sym.errors import TooComplex
from bayes_sym.numeric.build import power
from bayes_sym.numeric.special import Cumulative, Indicator, Phi, StudentCDF
from bayes_sym.numeric.substitution import STEPS, ceiling, floor, put


class Branch(NamedTuple):
    """A stretch on which f(w) is monotone. It has the image (low, high), closed if `attained`."""

    where: Region
    direction: int
    inverse: Callable[[Expr], Expr]
    low: Expr = -sp.oo
    high: Expr = sp.oo
    attained: bool = False


def _power_branches(w: Expr, p: Expr, facts: Facts) -> list[Branch] | None:
    def root(v: Expr) -> Expr:
        return power(v, 1 / p)

    if facts.nonnegative(w) or not p.is_Integer:
        return [
            Branch((above(sign * p),), sign, root, S.Zero, attained=sign > 0) for sign in (1, -1)
        ]
    if p < 0:
        return None
    right = Branch((at_least(w),), 1, root, S.Zero, attained=True)
    if p % 2 == 0:
        return [right, Branch((above(-w),), -1, lambda v: -root(v), S.Zero)]
    return [right, Branch((above(-w),), 1, lambda v: -root(-v), high=S.Zero)]


def _wave_branches(f: Expr, facts: Facts) -> list[Branch] | None:
    w = f.args[0] - (sp.pi / 2 if isinstance(f, sp.sin) else 0)  # f is cos(w)
    span, shift = facts.range(w), f.args[0] - w
    if span.low == -inf or span.high == inf or span.high - span.low > 100:
        return None

    def branch(k: int) -> Branch:
        def inverse(v: Expr) -> Expr:
            return shift + ((k + 1) * sp.pi - sp.acos(v) if k % 2 else k * sp.pi + sp.acos(v))

        where = (at_least(w, k * sp.pi), above((k + 1) * sp.pi, w))
        return Branch(where, 1 if k % 2 else -1, inverse, -S.One, S.One)

    return [
        branch(k) for k in range(math.floor(span.low / pi + 1e-9), math.ceil(span.high / pi - 1e-9))
    ]


def _branches(f: Expr, x: Expr, facts: Facts) -> tuple[Expr, list[Branch] | None]:
    """The argument through which x enters f, and f's monotone branches in it."""
    inside = [arg for arg in f.args if mentions(arg, (x,))]
    w = inside[0]
    if len(inside) > 1:
        return w, None
    if isinstance(f, sp.exp):
        return w, [Branch((), 1, sp.log, S.Zero)]
    if isinstance(f, sp.log):
        return w, [Branch((), 1, lambda v: exponential(v, facts))]
    if f.is_Pow and w == f.base:
        return w, _power_branches(w, f.exp, facts)
    if f.is_Pow:
        return w * sp.log(f.base), [Branch((), 1, sp.log, S.Zero)]
    if isinstance(f, Cumulative) and w == f.args[0]:
        closed = not isinstance(f, Phi | StudentCDF)
        return w, [Branch((), 1 if f.rising else -1, f.point_at, S.Zero, S.One, closed)]
    if isinstance(f, sp.erf):
        return w, [Branch((), 1, sp.erfinv, -S.One, S.One)]
    if isinstance(f, sp.acos):
        return w, [Branch((), -1, sp.cos, S.Zero, sp.pi)]
    if isinstance(f, sp.atan):
        return w, [Branch((), 1, sp.tan, -sp.pi / 2, sp.pi / 2)]
    return w, _wave_branches(f, facts) if isinstance(f, sp.sin | sp.cos) else None


def isolate_all(options: Iterable[Region], x: Expr, facts: Facts) -> list[Region]:
    """Isolate x in every constraint of every option, leaving out the impossible."""
    found = []
    for option in options:
        partial: list[Region] = [()]
        for constraint in option:
            partial = [
                a + new
                for a in partial
                for b in isolate(constraint, x, facts.given(a))
                if (new := facts.given(a).undecided(b)) is not None
            ]
        found += partial
    return found


def _undone(f: Expr, sign: int, value: Expr, op: str, x: Expr, facts: Facts) -> list[Region] | None:
    """Solve sign * (f - value) op 0 by inverting the outermost function of f."""
    if isinstance(f, sp.ceiling):
        return _undone(sp.floor(-f.args[0], evaluate=False), -sign, -value, op, x, facts)
    if isinstance(f, sp.floor) and op == "==":
        whole = () if facts.is_integer(value) else (equal(value, floor(value)),)
        return isolate_all(
            [(*whole, at_least(f.args[0], value), above(value + 1, f.args[0]))], x, facts
        )
    if isinstance(f, sp.floor):
        rounded_up = (sign > 0) == (op == ">=")
        edge = tidy(ceiling(value) if rounded_up else floor(value) + 1, facts)
        return isolate_all(
            [(at_least(f.args[0], edge) if sign > 0 else above(edge, f.args[0]),)], x, facts
        )
    w, branches = _branches(f, x, facts)
    if branches is None:
        return None
    options: list[Region] = []
    if f.is_Pow and not mentions(f.exp, (x,)) and not facts.nonzero(f.exp):
        options.append((equal(f.exp), Constraint(sign * (1 - value), op)))
    for where, direction, inverse, low, high, attained in branches:
        image = within(value, low, high, ">=" if attained else ">")
        inside = facts.undecided((*image, *where))
        if inside is not None:
            root = tidy(inverse(value), facts.given(image))
            turned = 1 if op == "==" else sign * direction
            options.append((*image, Constraint(turned * (w - root), op), *where))
        if op != "==":
            passed = within(value, low, sp.oo) if sign > 0 else within(value, -sp.oo, high)
            options += [(Constraint(-c.gap, ">" if attained else ">="), *where) for c in passed]
    return isolate_all(options, x, facts)


def _by_signs(
    scale: Expr, factors: Sequence[tuple[Expr, int]], op: str, x: Expr, facts: Facts
) -> list[Region]:
    """A product's sign from the signs of its factors."""
    zeros: list[Region] = []
    nonzero: Region = ()
    for factor, n in sorted(factors, key=lambda pair: mentions(pair[0], (x,))):
        if n > 0 and not facts.nonzero(factor):
            zeros.append((*nonzero, equal(factor)))
            if x in facts.integers or not mentions(factor, (x,)):  # or two zeros may count twice
                nonzero += (Constraint(factor, "!="),)
    if op == "==":
        return isolate_all(zeros, x, facts)
    if not all(facts.signs(f) for f, _ in factors):
        return []  # the facts contradict each other
    open_ones = [(f, n) for f, n in factors if len(facts.signs(f)) > 1]
    sign = (1 if scale > 0 else -1) * prod(
        min(facts.signs(f)) ** abs(n) for f, n in factors if (f, n) not in open_ones
    )
    if len(open_ones) == 1 and open_ones[0][1] > 0 and open_ones[0][1] % 2 and sign:
        return isolate_all([(Constraint(sign * open_ones[0][0], op),)], x, facts)
    options = [
        tuple(above(s * f) for s, (f, _) in zip(signs, open_ones, strict=True))
        for signs in choices(*(sorted(facts.signs(f) - {0}) for f, _ in open_ones))
        if sign * prod(s ** abs(n) for s, (_, n) in zip(signs, open_ones, strict=True)) > 0
    ]
    return isolate_all(options + (zeros if op == ">=" else []), x, facts)


def _by_coefficient(
    slope: Expr,
    rest: Expr,
    op: str,
    facts: Facts,
    solve: Callable[[int, Expr, Facts], list[Region] | None],
) -> list[Region] | None:
    """slope * f + rest op 0, for each sign that the slope may have."""
    signs, found = facts.signs(slope), []
    sides = (
        [(1, Constraint(slope, "!="))]
        if op == "=="
        else [(s, above(s * slope)) for s in (1, -1) if s in signs]
    )
    for sign, side in sides if signs != {0} else ():
        if (known := facts.undecided([side])) is None:
            continue
        options = solve(sign, tidy(-rest / slope, facts.given(known)), facts.given(known))
        if options is None:
            return None
        found += [known + option for option in options]
    if 0 in signs and (level := facts.undecided([equal(slope), Constraint(rest, op)])) is not None:
        found.append(level)
    return found


def isolate(constraint: Constraint, x: Expr, facts: Facts) -> list[Region]:
    """Disjoint regions that make up the constraint, with x alone on one side wherever it can be."""
    gap, op = constraint
    line = coefficients(gap, x) if mentions(gap, (x,)) else [gap, S.One]
    if line and line[1] in (1, -1):
        return [(constraint,)]
    if op == "!=":
        return isolate_all([(above(gap),), (above(-gap),)], x, facts)
    if line:
        return (
            _by_coefficient(
                line[1], line[0], op, facts, lambda s, v, _: [(Constraint(s * (x - v), op),)]
            )
            or []
        )
    parts: dict[Expr, Expr] = {}
    for constant, function in summands(gap, (x,)):
        parts[function] = parts.get(function, S.Zero) + constant
    rest = parts.pop(S.One, S.Zero)
    if len(parts) == 1 and not (f := next(iter(parts))).is_Mul:
        found = _by_coefficient(
            parts[f], rest, op, facts, lambda s, v, k: _undone(f, s, v, op, x, k)
        )
        if found is not None:
            return found
    scale, factors = factor_list(gap, True)
    if len(factors) != 1 or factors[0][1] != 1:
        return _by_signs(scale, factors, op, x, facts) if scale else [(Constraint(scale, op),)]
    if any(f.is_Mul or (f.is_Pow and f.base.is_Add) for f in parts):
        expanded = sp.expand_mul(sp.expand_multinomial(gap))
        if expanded != gap:
            return isolate(Constraint(expanded, op), x, facts)
    square = completed([(c, f) for f, c in parts.items()], x, facts)
    if square and square.centre != 0:
        f = (x - square.centre) ** 2
        found = _by_coefficient(
            square.weight,
            rest + sp.Add(*square.rest),
            op,
            facts,
            lambda s, v, k: _undone(f, s, v, op, x, k),
        )
        if found is not None and facts.nonzero(square.weight):
            return found
    if len(parts) == 2 and all(isinstance(f, sp.log) for f in parts) and sum(parts.values()) == 0:
        (a, c), (b, _) = parts.items()
        return isolate(Constraint(c * sp.log(a.args[0] / b.args[0]) + rest, op), x, facts)
    return [(constraint,)]


def straightened(term: Term, facts: Facts) -> list[Term]:
    """The term with each curved constraint on one unknown solved, so that signs follow."""
    for constraint in term.region:
        own = constraint.gap.free_symbols & facts.unknowns
        if len(own) != 1 or as_bound(constraint, x := next(iter(own))):
            continue
        if constraint.op == "==":
            line = coefficients(constraint.gap, x)
            if not (x.is_Dummy and line and len(line) == 2 and line[1].is_number):
                continue
            others = tuple(c for c in term.region if c != constraint)  # an atom of a target
            atom = equal(x, -line[0] / line[1])
            return straightened(replace(term, region=others).on([atom]), facts)
        if x in facts.integers or constraint.gap.has(
            sp.Piecewise, sp.Max, sp.Min, sp.Abs, Indicator
        ):
            continue
        others = tuple(c for c in term.region if c != constraint)
        known = facts.given(c for c in others if not mentions(c.gap, (x,)) or as_bound(c, x))
        options = isolate_all([(constraint,)], x, known)
        if not any(
            mentions(c.gap, (x,)) and not as_bound(c, x) for option in options for c in option
        ):
            return [
                t
                for option in options
                for t in straightened(replace(term, region=others).on(option), facts)
            ]
    return [term]


def as_bound(constraint: Constraint, x: Expr) -> tuple[int, Expr] | None:
    """(1, c) for x op c and (-1, c) for c op x; None if x is not alone."""
    line = coefficients(constraint.gap, x)
    return (int(line[1]), -line[0] * line[1]) if line and line[1:] in ([1], [-1]) else None


def roots(gap: Expr, x: Expr, facts: Facts) -> list[tuple[Expr, Region]] | None:
    """Each solution of gap = 0 for x, with the region where it is one. None if it is unsolved."""
    found = []
    for region in isolate(equal(gap), x, facts):
        own = next((c for c in region if c.op == "==" and mentions(c.gap, (x,))), None)
        if own is None:
            continue  # the equation does not involve x there
        bound = as_bound(own, x)
        if bound is None:
            return None
        rest = facts.undecided(c.put({x: bound[1]}) for c in region if c != own)
        found += [] if rest is None else [(bound[1], rest)]
    return found


class Span(NamedTuple):
    """A term whose region no longer mentions x, which runs from low to high."""

    term: Term
    low: Expr
    high: Expr


def _to_integer(edge: Expr, side: int, strict: bool, facts: Facts) -> Expr:
    if facts.is_integer(edge):
        return edge + side * int(strict)
    smooth = (x for x in edge.free_symbols & facts.continuous if not x.is_Dummy)
    if any(facts.nonzero((coefficients(edge, x) or [S.Zero])[-1]) for x in smooth):
        # It is almost never whole, so one floor serves both ends.
        return floor(edge) + int(side > 0)
    inward, outward = (ceiling, floor) if side > 0 else (floor, ceiling)
    return outward(edge) + side if strict else inward(edge)


def _at_point(term: Term, x: Expr, value: Expr, facts: Facts) -> list[Span]:
    whole = [] if facts.is_integer(value) else [equal(value, floor(value))]
    own = [c.put({x: value}) for c in term.region if mentions(c.gap, (x,))]
    rest = [c for c in term.region if not mentions(c.gap, (x,))]
    new = facts.given(rest).undecided([*whole, *own])
    return [] if new is None else [Span(replace(term, region=(*rest, *new)), value, value)]


def _is_stepped(gap: Expr, x: Expr) -> bool:
    return any(mentions(step, (x,)) for step in gap.atoms(*STEPS))


def _spans(term: Term, x: Expr, discrete: bool, facts: Facts) -> list[Span]:
    edges: dict[int, list[Expr]] = {1: [], -1: []}
    unsolved, rest = [], []
    own = [c for c in term.region if mentions(c.gap, (x,)) or rest.append(c)]  # type: ignore[func-returns-value]
    for constraint in sorted(own, key=lambda c: c.op != "=="):
        bound = as_bound(constraint, x)
        is_equation = not discrete and constraint.op in ("==", "!=")
        if is_equation and (bound is not None or not _is_stepped(constraint.gap, x)):
            if constraint.op == "==":
                return []  # a single point has no mass
        elif bound is None:
            unsolved.append(constraint)
        elif constraint.op == "==":
            return _at_point(term, x, bound[1], facts)
        elif constraint.op == "!=":
            others = replace(term, region=tuple(c for c in term.region if c != constraint))
            sides = (others.on([above(sign * constraint.gap)]) for sign in (-1, 1))
            return [span for side in sides for span in _spans(side, x, discrete, facts)]
        else:
            side, edge = bound
            edges[side].append(
                _to_integer(edge, side, constraint.op == ">", facts) if discrete else edge
            )
    known = facts.given(rest)
    new = known.undecided(
        Constraint(b - a, ">=" if discrete else ">") for a in edges[1] for b in edges[-1]
    )
    if new is None:
        return []
    new = tuple(plain for c in new for plain in known.plainer(c))
    known = known.given(new)
    low = best_of(sp.Max, edges[1], known) if edges[1] else -sp.oo
    high = best_of(sp.Min, edges[-1], known) if edges[-1] else sp.oo
    return [Span(replace(as_factors(term, tuple(unsolved)), region=(*rest, *new)), low, high)]


def spans(term: Term, x: Expr, facts: Facts) -> list[Span]:
    """`term` as pieces with x between two bounds. `facts` must not mention x."""
    discrete = x in facts.integers
    ready, hard = [], []
    for constraint in term.region:
        if not mentions(constraint.gap, (x,)) or as_bound(constraint, x):
            ready.append(constraint)
        elif discrete or constraint.op != "!=" or _may_be_level(constraint.gap, x, facts):
            hard.append(constraint)
    if discrete and any(c.op == "==" and mentions(c.gap, (x,)) for c in ready):
        ready, hard = ready + hard, []  # x has one value, which is put in: nothing needs solving
    if not discrete:  # the ends of a range carry no mass, and open ends decide more signs
        if any(c.op == "==" and not _may_be_level(c.gap, x, facts) for c in hard):
            return []
        hard = [c for c in hard if not facts.given(ready).entails(c)]
        ready, hard = ([_opened(c, x, facts) for c in group] for group in (ready, hard))
    found = []
    for option in isolate_all([tuple(hard)], x, facts.given(ready)):
        found += _spans(replace(term, region=(*ready, *option)), x, discrete, facts)
    return found


def nested_limits(
    term: Term, variables: Sequence[Expr], facts: Facts
) -> list[tuple[Expr, Expr, Expr]]:
    """The term's region as (variable, low, high), innermost first."""
    limits = []
    for x in reversed(variables):
        options = spans(term, x, facts)
        if len(options) != 1:
            raise TooComplex(f"the range of {x} is in several pieces. Treat each on its own.")
        term = options[0].term
        limits.append((x, *options[0][1:]))
    return limits


def _may_be_level(gap: Expr, x: Expr, facts: Facts) -> bool:
    """Can it vanish on a whole stretch of x, as floor(x) does, or c x where c is 0?"""
    if gap.has(*STEPS):
        return True
    continuous, line = facts.continuous, coefficients(gap, x)
    for s in () if line else gap.free_symbols - continuous - {x}:
        if not facts.nonzero(s) and put(gap, {s: S.Zero}) == 0:
            return True
    scales = line or [gap.as_independent(x, as_Add=False)[0]]
    return not any(is_rarely_zero(c, facts) for c in scales)


def _may_cancel(gap: Expr, facts: Facts) -> bool:
    """May special values of the constants make it 0 everywhere, as u = v = 0 does u x + v y?"""
    continuous = facts.continuous & gap.free_symbols
    if gap.free_symbols <= facts.unknowns:
        return False
    parts: dict[Expr, Expr] = {}
    for constant, function in summands(gap, continuous):
        parts[function] = parts.get(function, S.Zero) + constant
    # exp(u - x) may cancel exp(-x), so only a term in other unknowns than it is sure to stay.
    tied = {s for f in parts if not f.free_symbols <= continuous for s in f.free_symbols}
    return not any(
        facts.nonzero(scale) and (len(parts) == 1 or f.free_symbols - tied)
        for f, scale in parts.items()
    )


def is_rarely_zero(scale: Expr, facts: Facts) -> bool:
    """A smooth formula in a continuous unknown is; max(x, 0) is not, nor h x for a discrete h."""
    if facts.nonzero(scale):
        return True
    return all(
        facts.nonzero(factor)
        or mentions(factor, facts.continuous)
        and not factor.has(sp.Piecewise, sp.Max, sp.Min, sp.Abs, sp.sign, *STEPS, Indicator)
        for factor in sp.Mul.make_args(scale)
    )


def _opened(constraint: Constraint, x: Expr, facts: Facts) -> Constraint:
    gap, op = constraint
    is_sharp = op == ">=" and mentions(gap, (x,)) and not _may_be_level(gap, x, facts)
    return above(gap) if is_sharp and not _may_cancel(gap, facts) else constraint
