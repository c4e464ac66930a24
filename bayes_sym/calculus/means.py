"""Means and probabilities under a joint. A mean exists only if that of the absolute value does."""

from dataclasses import replace
from itertools import product
from math import inf, prod

import sympy as sp
from sympy import Expr, S
from sympy.core.relational import Relational

from bayes_sym.algebra.atoms import mentions
from bayes_sym.algebra.constraints import Region, above, boolean, regions, without_extremes
from bayes_sym.algebra.powers import collected, log_of, powers_of
from bayes_sym.algebra.squares import summands
from bayes_sym.algebra.terms import Term, Terms
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus.cases import alternatives
from bayes_sym.calculus.joint import Joint
from bayes_sym.calculus.outcomes import by_cases, ratio
from bayes_sym.calculus.separation import linked
from bayes_sym.calculus.undefined import where_defined
from bayes_sym.errors import TooComplex
from bayes_sym.numeric.nodes import Opaque
from bayes_sym.numeric.precision import infinite
from bayes_sym.numeric.substitution import absolute, joined, put

_MAX_CASES = 27  # of the terms of a sum together, beyond which it is averaged whole


def _share(joint: Joint, tops: Terms) -> Expr:
    return ratio(tops, joint.normalised.terms, joint.facts)


def prob(joint: Joint, event: sp.Basic) -> Expr:
    terms = [Term(region=region) for region in regions(without_extremes(event))]
    terms = where_defined(terms, joint.known()) if event.has(sp.Pow) else terms
    return _share(joint, joint.times(terms).eliminated().terms)


def may_be_infinite(value: sp.Basic) -> bool:
    """Is it infinite or nan in some case? The ends of an integral do not count."""
    if isinstance(value, Opaque | Relational):
        return False
    return value is S.NaN or infinite(value) or any(map(may_be_infinite, value.args))


def where_finite(mean: Expr) -> sp.Basic:
    """The condition on the constants under which a mean is a number."""
    if not (mean.is_Piecewise and may_be_infinite(mean)):
        return sp.true
    finite = (region for value, region in alternatives(mean) if not may_be_infinite(value))
    return joined(sp.Or, [*map(boolean, finite)])


def expect(joint: Joint, expr: Expr, expand: bool = False) -> Expr:
    """The mean of a function of the unknowns, term by term wherever that is valid.

    With `expand`, the terms are those of the formula multiplied out.
    """
    if not mentions(expr, joint.facts.unknowns):
        return expr
    expr = _with_logs_apart(joint, expr) if expr.has(sp.log) else expr
    parts = list(summands(sp.expand(expr, deep=False) if expand else expr, joint.facts.unknowns))
    if len(parts) < 2:
        return average(joint, expr)
    means = [expect(joint, f) for _, f in parts]
    if not any(map(may_be_infinite, means)):
        return tidy(sp.Add(*(c * m for (c, _), m in zip(parts, means, strict=True))), joint.facts)
    options = [
        alternatives(mean) if mean.is_Piecewise and may_be_infinite(mean) else [(mean, ())]
        for mean in means
    ]
    if prod(map(len, options)) > _MAX_CASES:
        return average(joint, expr)
    leaves: list[tuple[Expr, Region]] = []
    for case in product(*options):
        if (where := joint.facts.undecided(c for _, region in case for c in region)) is not None:
            own = joint.assuming(where)
            value = _added(own, parts, [mean for mean, _ in case])
            leaves.append((average(own, expr) if value is None else value, where))
    return by_cases(leaves, joint.facts)


def _added(joint: Joint, parts: list[tuple[Expr, Expr]], means: list[Expr]) -> Expr | None:
    """The mean of a sum from those of its terms. None if their infinities might cancel."""
    terms = list(zip(parts, means, strict=True))
    endless = [(c, f, mean) for (c, f), mean in terms if may_be_infinite(mean)]
    if not endless:
        return tidy(sp.Add(*(c * mean for (c, _), mean in terms)), joint.facts)
    signs = [joint.facts.signs(c) for c, _, _ in endless]
    if any(own not in ({1}, {-1}) for own in signs) or not all(m.is_Atom for _, _, m in endless):
        return None
    total = sp.Add(*(max(own) * mean for own, (_, _, mean) in zip(signs, endless, strict=True)))
    groups = linked(joint.unknowns, (factor.symbols for factor in joint.factors))
    independent = all(sum(mentions(f, group) for _, f, _ in endless) < 2 for group in groups)
    return total if total is not S.NaN or independent else None


def _with_logs_apart(joint: Joint, expr: Expr) -> Expr:
    """The log of a product of positive factors as a sum, whose terms have means that close."""
    known, sums = joint.known(), {}
    for log in expr.atoms(sp.log):
        factors = collected([(log.args[0], S.One)], known)
        if mentions(log, joint.unknowns) and all(known.positive(b) for b, _ in factors):
            sums[log] = log_of(log.args[0], known)
    return put(expr, sums)


def average(joint: Joint, expr: Expr) -> Expr:
    """The mean in one integral."""
    expr = with_poles_shown(expr, joint)
    return _share(joint, absolutely(joint, expr, joint.times([Term.of(expr)]).eliminated()))


def has_poles(expr: Expr, joint: Joint) -> bool:
    """Does it divide by something in the continuous unknowns that may vanish?"""
    divisors = (p.base for p in expr.atoms(sp.Pow) if p.exp.is_Number and p.exp < 0)
    smooth = set(joint.unknowns) - joint.facts.integers
    return any(mentions(d, smooth) and not joint.known().nonzero(d) for d in divisors)


def with_poles_shown(expr: Expr, joint: Joint) -> Expr:
    """The rules look for poles among the factors, so (1/y - 1)^2 becomes (1 - y)^2/y^2."""
    if expr.is_Mul:
        return sp.Mul(*(with_poles_shown(factor, joint) for factor in expr.args))
    if isinstance(expr, sp.Abs):
        top, bottom = sp.fraction(with_poles_shown(expr.args[0], joint))
        return absolute(top) / absolute(bottom) if has_poles(1 / bottom, joint) else expr
    base, power = expr.as_base_exp()
    is_sum = base.is_Add and power.is_Integer and power > 0 and not base.has(sp.Piecewise, Opaque)
    return sp.together(base) ** power if is_sum and has_poles(base, joint) else expr


def absolutely(joint: Joint, expr: Expr, signed: Joint) -> Terms:
    """The terms of `signed`, the integral of expr, with any infinities that cancelled in it."""
    if not _may_cancel(joint, expr, signed):
        return signed.terms
    # The mean of x/y is 0 for each y, yet has no value. Terms of one sign cannot cancel.
    sides = {s: joint.times([Term.of(expr, (above(s * expr),))]).eliminated() for s in (1, -1)}
    endless = [
        replace(term, powers=((S(sign), S.One), (sp.oo, S.One)))
        for sign, side in sides.items()
        for term in side.terms
        if term.is_infinite
    ]
    if not any(_is_doubtful(joint, side) for side in sides.values()):
        return [*(term for term in signed.terms if not term.is_infinite), *endless]
    if endless:
        raise TooComplex(
            f"whether the mean of {expr} is infinite or has no value cannot be decided in symbols."
            " Give the constants values."
        )
    return [term for side in sides.values() for term in side.terms]


def _is_doubtful(joint: Joint, later: Joint) -> bool:
    """Has it an integral in symbols that was not judged: left open, or where a rule gave up?"""
    judged = {
        node
        for step in later.steps
        if step.rule == "open"
        for term in step.after
        for node in term.value.atoms(Opaque)
    }
    nodes = {node for term in later.terms for node in term.value.atoms(Opaque)}
    return joint.is_in_doubt(later) or any(node.free_symbols for node in nodes - judged)


def _may_cancel(joint: Joint, expr: Expr, signed: Joint) -> bool:
    """Could integrating one unknown at a time hide that the mean of |expr| is infinite?"""
    rules = [step.rule for step in signed.steps[len(joint.steps) :]]
    if len(joint.unknowns) < 2 or rules == ["open"] * len(joint.unknowns):
        return False
    known = joint.known()
    span = known.range(expr)
    if -inf < span.low or span.high < inf or not {-1, 1} <= known.signs(expr):
        return False
    bounds = (c.gap + sign * expr for c in known.constraints if c.op != "!=" for sign in (1, -1))
    if not all(mentions(bound, joint.unknowns) for bound in bounds):
        return False  # the constants bound it on one side
    if expr.is_polynomial(*joint.unknowns) and _is_gaussian(joint):
        return False
    square = joint.times([Term(tuple(powers_of(expr, S(2))))]).eliminated()
    return _is_doubtful(joint, square) or any(term.is_infinite for term in square.terms)


def _is_gaussian(joint: Joint) -> bool:
    """Is it a normal density of all the unknowns together?"""
    unknowns = frozenset(joint.unknowns)
    terms = [term for factor in joint.factors for term in factor.terms]
    return not any(mentions(c.gap, unknowns) for t in terms for c in t.region) and all(
        base is S.Exp1
        and not mentions(exponent, joint.facts.integers & unknowns)
        and exponent.is_polynomial(*(own := exponent.free_symbols & unknowns))
        and sp.Poly(exponent, *own).total_degree() <= 2
        for term in terms
        for base, exponent in term.parted(unknowns)[1]
    )
