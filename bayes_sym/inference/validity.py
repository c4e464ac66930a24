"""A declaration's requirements: each always holds, is a fact about constants, or fails."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Label, mentions
from bayes_sym.algebra.constraints import Constraint, Region
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.terms import Term, Terms
from bayes_sym.algebra.witnesses import witnesses
from bayes_sym.calculus.joint import Factor, Joint
from bayes_sym.families.record import NONNEGATIVE, POSITIVE, Requirement
from bayes_sym.inference.densities import IMPOSSIBLE, restricts
from bayes_sym.notation.program import Declaration
from bayes_sym.numeric.precision import infinite


def _possible(region: Region, supports: Mapping[Expr, Terms], facts: Facts) -> list[Region]:
    """For which constants the unknowns can fall in `region`. Infinite terms keep their place."""
    factors = {id(region): Factor([Term(((sp.oo, S.One),), region)])}
    unknowns = [x for x in supports if any(mentions(c.gap, (x,)) for c in region)]
    for x in unknowns:
        factor = Factor([Term(((sp.oo, S.One),), t.region, t.points) for t in supports[x]])
        factors.setdefault(id(supports[x]), factor)
        unknowns += [y for y in factor.symbols if y in supports and y not in unknowns]
    known = Facts(
        (c for c in facts.constraints if not mentions(c.gap, supports)), facts.integers, unknowns
    )
    terms = Joint(tuple(factors.values()), tuple(unknowns), known).eliminated().terms
    return [left for term in terms if (left := known.undecided(term.region)) is not None]


def _is_reached(where: Region, supports: Mapping[Expr, Terms]) -> bool:
    """A quick proof that a branch such as h == 1 is taken for some value in the support."""
    if len(where) != 1 or not (pair := where[0].assignment()) or not pair[1].is_number:
        return not where
    x, value = pair
    return any(
        term.points in ((), (pair,))
        and all(c.put({x: value}).truth() for c in term.region if mentions(c.gap, supports))
        for term in supports.get(x, ())
    )


def _fault(d: Declaration, requirement: Requirement, random: list[Expr]) -> Exception:
    subject, value, domain = requirement
    if domain is IMPOSSIBLE:
        return d.error(
            f"{subject} can take a value that its table lacks. Add an entry for every value."
        )
    if restricts(requirement) and not domain.whole:
        return d.error(f"the arguments for {d.name} must be {domain.words}. Check their values.")
    if not random:
        shown = (
            float(value)
            if value.is_Rational and not value.is_Integer and abs(value) < 1e300
            else value
        )
        return d.error(
            f"for {d.name}, {subject} must be {domain.words}, but it is {shown}. Change it."
        )
    return d.error(
        f"for {d.name}, {subject} must be {domain.words}, but {value} need not be. Give "
        f"{random[0]} a prior on the allowed range, as with Truncated(...)."
    )


def implied(
    d: Declaration,
    requirement: Requirement,
    where: Region,
    supports: Mapping[Expr, Terms],
    facts: Facts,
) -> tuple[list[Constraint], list[Expr]]:
    """The facts about constants that a requirement implies, and the constants that are whole.

    `supports` has the density of each unknown so far; `where` is the branch that requires it.
    """
    _, value, domain = requirement
    random = sorted((x for x in value.free_symbols if x in supports), key=str)
    whole = [value] if domain.whole and value.is_Symbol and not random else []
    if value.has(Label) or value.has(sp.zoo, sp.nan) or infinite(value):
        raise d.error(
            f"for {d.name}, {requirement.subject} must be a finite number, but it is {value}."
        )
    if (
        domain.whole
        and not facts.is_integer(value)
        and (value.is_number or any(x not in facts.integers for x in random))
    ):
        raise _fault(d, requirement, random)
    found = []
    for constraint in domain.region(value):
        if facts.given(where).entails(constraint) or (random and restricts(requirement)):
            continue
        region = tuple(c for c in (*where, constraint.negated()) if c.truth() is None)
        failures: list[Region]
        if not random and _is_reached(where, supports):
            failures = [(constraint.negated(),) if facts.entails(constraint) is None else ()]
        else:
            failures = _possible(region, supports, facts)
        if () in failures and (not random or _is_seen_to_fail(constraint, facts.given(where))):
            raise _fault(d, requirement, random)
        if not where and domain in (POSITIVE, NONNEGATIVE) and sum(map(len, failures)) > 1:
            # A rate of either sign is a fault, and no reason for its exposure to be 0.
            coefficient, factors = value.as_coeff_mul()
            plain = coefficient > 0 and len(factors) > 1 and all(f.is_Symbol for f in factors)
            for factor in (f for f in factors if plain and f in random):
                found += implied(d, requirement._replace(value=factor), (), supports, facts)[0]
        needed = [failure[0].negated() for failure in failures if len(failure) == 1]
        found += [plain for c in needed for plain in facts.plainer(c)]
    return found, whole


def check_numbers(d: Declaration, requirements: Iterable[Requirement]) -> None:
    for requirement in requirements:
        implied(d, requirement, (), {}, Facts())


def _is_seen_to_fail(constraint: Constraint, facts: Facts) -> bool:
    """A constraint that could not be solved is only blamed on an example."""
    if constraint.gap.is_rational_function():
        return True
    points = witnesses(constraint.gap.free_symbols, facts, 40)
    return any(constraint.put(point).truth() is False for point in points)


def without(term: Term, facts: Facts) -> Term:
    """The term less the constraints on constants that the facts already hold."""
    kept = (c for c in term.region if mentions(c.gap, facts.unknowns) or not facts.entails(c))
    return replace(term, region=tuple(kept))
