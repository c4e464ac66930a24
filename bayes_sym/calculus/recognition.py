"""Find the family that a kernel belongs to, from nothing but the families' own densities.

A family's density is decomposed into features just as the kernel is. Equating weights, shapes
and ends of the support then gives the parameters.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import permutations
from itertools import product as choices
from typing import NamedTuple

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.constraints import Region, above, within
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.powers import Powers
from bayes_sym.algebra.rational import coefficients, factor_list, is_zero
from bayes_sym.algebra.terms import Term
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus.kernel import Feature, Kernel, kernel_of
from bayes_sym.families import FAMILIES
from bayes_sym.families.record import Family, Law
from bayes_sym.numeric.build import power
from bayes_sym.numeric.precision import infinite
from bayes_sym.numeric.substitution import put

Equations = list[tuple[Expr, Expr]]  # (in the family's parameters, the value)


class Pattern(NamedTuple):
    family: Family
    parameters: tuple[Expr, ...]
    features: list[Feature]
    constant: Powers
    support: tuple[Expr, Expr]
    slots: Counter[object]


class Match(NamedTuple):
    """The kernel's features are the law's density divided by `constant`, if `conditions` hold."""

    law: Law
    constant: Powers
    conditions: Region
    whole: bool  # or is the range only part of the support?


def _slot(feature: Feature) -> object:
    return (feature.kind, feature.weight) if feature.kind.startswith("gamma") else feature.kind


@cache
def _pattern(family: Family) -> Pattern:
    x, parameters, powers = family.template
    law = Law(family, parameters)
    whole = [
        p for p, domain in zip(parameters, family.parameters.values(), strict=True) if domain.whole
    ]
    inside = within(x, *law.support, ">=" if family.discrete else ">")
    facts = Facts((*law.conditions(), *inside), [*whole, x] if family.discrete else whole)
    kernel = kernel_of(powers, x, facts)
    features = kernel.in_gammas() if family.discrete else list(kernel.features)
    return Pattern(
        family, parameters, features, kernel.constant, law.support, Counter(map(_slot, features))
    )


@cache
def _inverse(expr: Expr, unknown: Expr, value: Expr) -> Expr | None:
    """Solve expr = value, where the unknown enters through a ratio of lines or a positive power."""
    if (line := coefficients(expr, unknown)) and len(line) == 2 and line[1].is_Number:
        return (value - line[0]) / line[1]
    numerator = next((f for f, n in factor_list(expr - value)[1] if n > 0 and f.has(value)), expr)
    if (line := coefficients(numerator, unknown)) and len(line) == 2:
        return -line[0] / line[1]
    constant, part = expr.as_independent(unknown, as_Add=False)
    if part.is_Pow and part.base == unknown and not part.exp.has(unknown):
        return power(value / constant, 1 / part.exp)
    return None


_VALUE = sp.Dummy("value")


def _solved(
    equations: Equations, ends: Equations, unknowns: Sequence[Expr], facts: Facts
) -> dict[Expr, Expr] | None:
    """The parameters, found one at a time. The ends of the support are the last resort."""
    found: dict[Expr, Expr] = {}
    pending = list(equations)
    while pending or len(found) < len(unknowns):
        for equation in (*pending, *ends):
            expr, value = equation
            missing = [p for p in expr.free_symbols if p not in found]
            if not missing and equation in pending:
                if not is_zero(tidy(put(expr, found) - value, facts)):
                    return None
            elif (
                len(missing) != 1
                or infinite(value)
                or (rule := _inverse(expr, missing[0], _VALUE)) is None
            ):
                continue
            else:
                solution = put(rule, {**found, _VALUE: value})
                if solution.has(sp.zoo, sp.nan, sp.I):
                    return None
                found[missing[0]] = tidy(solution, facts)
            if equation in pending:
                pending.remove(equation)
            break
        else:
            return None
    return found


def _pairings(features: list[Feature], pattern: Pattern) -> Iterator[Equations]:
    """Each way to give the kernel's features to the family's. Those left over must vanish."""
    options = []
    for slot in pattern.slots:
        theirs = [f for f in pattern.features if _slot(f) == slot]
        mine: list[Feature | None] = [f for f in features if _slot(f) == slot]
        mine += [None] * (len(theirs) - len(mine))
        options.append(
            [list(zip(theirs, order, strict=True)) for order in dict.fromkeys(permutations(mine))]
        )
    for choice in choices(*options):
        equations: Equations = []
        for their, own in (pair for pairs in choice for pair in pairs):
            if own:
                equations += zip(
                    (*their.shape, their.weight), (*own.shape, own.weight), strict=True
                )
            else:
                equations.append((their.weight, S.One if their.kind == "ratio" else S.Zero))
        if not any(a.is_Number and b.is_Number and a != b for a, b in equations):
            yield equations


def _padded(features: list[Feature], pattern: Pattern, known: dict[Expr, Expr]) -> list[Feature]:
    """With Gamma(x + c)/Gamma(x + c) for each gamma function of the family that has cancelled."""
    extra = []
    for kind, (c, *_), w in (f for f in pattern.features if f.kind.startswith("gamma")):
        if (
            c.free_symbols <= known.keys()
            and (own := Feature(kind, (put(c, known),), w)) not in features
        ):
            extra += [own, own._replace(weight=-w)]
    return features + extra


def _same(a: Expr, b: Expr, facts: Facts) -> bool:
    if a == b or infinite(a) or infinite(b):
        return bool(a == b)
    return not (a - b).is_Number and facts.signs(tidy(a, facts) - b) == {0}


def _inside(inner: Expr, outer: Expr, side: int, facts: Facts) -> bool:
    if infinite(outer) or infinite(inner):
        return infinite(outer)
    return facts.nonnegative(side * (inner - outer))


def _conditions(law: Law, facts: Facts) -> Region | None:
    if not all(facts.is_integer(r.value) for r in law.requirements() if r.domain.whole):
        return None
    # A root is taken to be real, so a parameter that was solved for by one needs a positive base.
    roots = (p for arg in law.args for p in arg.atoms(sp.Pow) if not facts.is_integer(p.exp))
    real = sorted({p.base for p in roots if not facts.nonnegative(p.base)}, key=sp.default_sort_key)
    if any(arg.has(sp.I) for arg in law.args):
        return None
    doubtful = facts.doubtful((*map(above, real), *law.conditions()))
    # 1/a > 0 and its opposite would leave out a = 0.
    return doubtful and facts.doubtful(plain for c in doubtful for plain in facts.plainer(c))


def _matches(
    features: list[Feature], low: Expr, high: Expr, pattern: Pattern, facts: Facts, whole: bool
) -> Iterator[Match]:
    ends = list(zip(pattern.support, (low, high), strict=True))
    for end, given in ends:
        if whole and (
            infinite(end) != infinite(given) or (end.is_number and given.is_number and end != given)
        ):
            return
    if pattern.family.discrete:
        features = _padded(features, pattern, {e: v for e, v in ends if e.is_Symbol and whole})
    if Counter(map(_slot, features)) - pattern.slots:
        return
    for equations in _pairings(features, pattern):
        values = _solved(equations, ends, pattern.parameters, facts)
        if values is None:
            continue
        law = Law(pattern.family, tuple(values[p] for p in pattern.parameters))
        a, b = law.support
        if whole and not (_same(a, low, facts) and _same(b, high, facts)):
            continue
        if not whole and not (_inside(low, a, 1, facts) and _inside(high, b, -1, facts)):
            continue
        conditions = _conditions(law, facts)
        if conditions is not None and (constant := Term(pattern.constant).put(values)):
            yield Match(law, constant.powers, conditions, whole)


def recognise(
    kernel: Kernel,
    low: Expr,
    high: Expr,
    facts: Facts,
    whole: bool = True,
    prefer: Family | None = None,
) -> Match | None:
    """The law with this kernel on (low, high), or if not `whole`, on a range that includes it."""
    if kernel.of("other", "exponent"):
        return None
    discrete = kernel.x in facts.integers
    features = kernel.in_gammas() if discrete else list(kernel.features)
    patterns = [_pattern(family) for family in FAMILIES.values()]
    best = None
    for pattern in sorted(patterns, key=lambda p: p.family is not prefer):
        if pattern.family.discrete == discrete and (whole or pattern.family.cdf):
            for match in _matches(features, low, high, pattern, facts, whole):
                if not match.conditions:
                    return match
                best = best or match
    return best
