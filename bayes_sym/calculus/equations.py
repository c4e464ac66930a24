"""Remove a Dirac delta by a change of variable, branch by branch."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from math import inf

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import mentions
from bayes_sym.algebra.constraints import Constraint, Region, equal, within
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.powers import collected
from bayes_sym.algebra.rational import coefficients
from bayes_sym.algebra.squares import summands
from bayes_sym.algebra.steps import Step
from bayes_sym.algebra.terms import Term
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus.cases import split
from bayes_sym.calculus.solving import as_bound, roots, straightened
from bayes_sym.errors import TooComplex
from bayes_sym.numeric.evaluate import evaluate, rational, sign_of
from bayes_sym.numeric.nodes import Preimage, bind
from bayes_sym.numeric.precision import mp
from bayes_sym.numeric.roots import Axis
from bayes_sym.numeric.scan import sign_changes
from bayes_sym.numeric.substitution import STEPS, absolute, put


def _smooth_in(expr: sp.Basic, x: Expr) -> bool:
    """Does x occur outside every floor? Through a floor it gives masses, not a density."""
    return expr == x or (
        not isinstance(expr, sp.floor | sp.ceiling) and any(_smooth_in(a, x) for a in expr.args)
    )


def pivots(gap: Expr, facts: Facts) -> list[Expr]:
    """The continuous unknowns that an equation can be solved for, the easiest first."""

    def effort(x: Expr) -> tuple[int, str]:
        line = coefficients(gap, x)
        return (
            3 if not line else 0 if line[1].is_number else 1 if facts.nonzero(line[1]) else 2
        ), x.name

    found = [
        x
        for x in gap.free_symbols & facts.unknowns - facts.integers
        if not x.is_Dummy and _smooth_in(gap, x)
    ]
    return sorted(found, key=effort)


def settled(term: Term, facts: Facts) -> list[Term]:
    """The term with the cases of its equations split, and those without a pivot as constraints."""
    if not term.equations:
        return [term]
    found = []
    for bare in split(Term((), term.region, (), term.equations), facts.unknowns, facts):
        masses = [e for e in bare.equations if not pivots(e[0], facts)]
        region = [c for gap, _ in masses if (c := equal(gap)).truth() is not True]
        if not any(c.truth() is False for c in region):
            left = tuple(e for e in bare.equations if e not in masses)
            found.append(replace(term, region=(*bare.region, *region), equations=left))
    return found


def generic(gap: Expr, facts: Facts, keep: Iterable[Expr] = ()) -> Region:
    """That the constants which weigh an equation's unknowns are not 0, unless one surely is not.

    Nor are those that it divides by. It is solved for an unknown that is not to be kept, if any.
    """
    options = pivots(gap, facts)
    slopes = [gap.diff(x) for x in [x for x in options if x not in keep] or options]
    slopes = [] if any(map(facts.nonzero, slopes)) else slopes
    factors = [f for slope in slopes for f in sp.Mul.make_args(sp.factor_terms(slope))]
    if not gap.has(sp.Piecewise):  # a case may guard its divisor
        divisors = (p.base for p in gap.atoms(sp.Pow) if p.exp.is_Number and p.exp < 0)
        factors += sorted(divisors, key=sp.default_sort_key)
    own = (f for f in factors if f.free_symbols and not mentions(f, facts.unknowns))
    return facts.undecided(c for f in own for c in facts.plainer(Constraint(f, "!="))) or ()


def _end_value(g: Expr, x: Expr, axis: Axis, side: int) -> Expr:
    value = put(g, {x: axis.low if side < 0 else axis.high})
    if value.is_Number and value is not S.NaN or (value.is_number and mp.isfinite(evaluate(value))):
        return value
    near, far = (
        evaluate(put(g, {x: rational(axis.point(mp.mpf(side * u))[0])}), 200) for u in (200, 400)
    )
    return (
        sp.oo * int(mp.sign(far))
        if abs(far) > 1.5 * abs(near) + 1
        else rational(mp.chop(far, 1e-60))
    )


def _numeric_roots(gap: Expr, x: Expr, facts: Facts) -> list[tuple[Expr, Region]]:
    """Roots as nodes, one on each stretch where the function is monotone."""
    rest, g = gap.as_independent(x, as_Add=True)
    span = facts.range(x)
    if g.free_symbols != {x} or g.has(*STEPS):
        raise TooComplex(
            f"{gap} = 0 cannot be solved for {x}. Give its constants values, or ask for its mean or"
            " a probability."
        )
    low, high = (S(end) if abs(end) != inf else sp.oo * (1 if end > 0 else -1) for end in span[:2])
    found = []
    with mp.workprec(400):
        for a, b in pairwise([low, *sign_changes(g.diff(x), x, Axis(low, high)), high]):
            ends = [_end_value(g, x, Axis(a, b), side) for side in (-1, 1)]
            sign = sign_of(ends[1] - ends[0]) or 1
            rising, bound = bind(sign * g, x)
            least, most = ends[::sign]
            found.append(
                (Preimage(rising, bound, a, b, -sign * rest), within(-rest, least, most, ">"))
            )
    return found


def _level(slope: Expr, x: Expr, facts: Facts) -> Region | None:
    """The discrete unknowns and constants that make a slope 0 for every x, as h does in h x."""
    if slope.is_number:
        return None
    weights: dict[Expr, Expr] = {}
    for weight, function in summands(slope, (x,)):
        weights[function] = weights.get(function, S.Zero) + weight
    smooth, region = facts.continuous, []
    for weight in weights.values():
        factors = (
            f
            for f in sp.Mul.make_args(sp.factor_terms(weight))
            if not pivots(f, facts) or not mentions(f, smooth)
        )
        switch = sp.Mul(*(f for f in factors if f.free_symbols))
        region.append(equal(switch))
    return facts.undecided(region)


def solved(term: Term, x: Expr, facts: Facts) -> Step | None:
    """Use the first equation in x to fix x: delta(g(x)) is 1/|g'| at each root of g."""
    equation = next((e for e in term.equations if x in pivots(e[0], facts)), None)
    if equation is None:
        return None
    gap, weight = equation
    line = coefficients(gap, x)
    slope = line[1] if line else gap.diff(x)
    opened = [c._replace(op=">") if c.op == ">=" and as_bound(c, x) else c for c in term.region]
    known = facts.given(
        opened if not weight else [c for c in term.region if not mentions(c.gap, (x,))]
    )
    solutions = roots(gap, x, known)
    if solutions is None:
        solutions = _numeric_roots(gap, x, facts.given(term.region))
    rest = replace(
        term,
        region=term.region if weight else tuple(opened),
        equations=tuple(e for e in term.equations if e is not equation),
        changed=term.changed + 1 - weight,
    )
    after = []
    for root, region in solutions:
        if (new := rest.put({x: root})) is None:
            continue
        local = facts.given((*new.region, *region))
        jacobian = collected([(absolute(tidy(put(slope, {x: root}), local)), -S.One)], local)
        new = replace(new, points=(*new.points, (x, root)), dimension=new.dimension + weight)
        for part in straightened(new.scaled(jacobian).on(region), facts):
            after += settled(part, facts)
    if (level := _level(slope, x, known)) is not None:  # the equation says nothing of x
        flat = put(gap, dict(filter(None, (c.assignment() for c in level))))
        equations = (*rest.equations, (put(flat, {x: S.One}), weight))
        after += settled(replace(term, equations=equations).on(level), facts)
    root = solutions[0][0] if solutions else S.NaN
    return Step("change of variable", "put {0} = {1}", [term], after, (x, root), facts=facts)
