"""Split conditionals, absolute values and maxima into cases, pruning those that cannot occur."""

from collections.abc import Container, Iterator
from dataclasses import replace

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Statistic, mentions
from bayes_sym.algebra.constraints import (
    Constraint,
    Region,
    above,
    at_least,
    equal,
    intersections,
    regions,
)
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.terms import Term, Terms, check_count
from bayes_sym.numeric.nodes import Opaque
from bayes_sym.numeric.precision import check_time
from bayes_sym.numeric.special import Indicator
from bayes_sym.numeric.substitution import extreme

_SWITCHES = (sp.Piecewise, sp.Abs, sp.Max, sp.Min, sp.sign, Indicator)


def _switches(expr: sp.Basic, variables: Container[Expr] | None) -> Iterator[Expr]:
    """The switches that depend on the variables. Those that decide others come first."""
    if not expr.args or isinstance(expr, Opaque | Statistic):
        return
    if isinstance(expr, sp.Piecewise):
        deciders = [when for _, when in expr.args]
        if variables is None or mentions(expr, variables):
            yield from (s for when in deciders for s in _switches(when, variables))
            yield expr
        return
    for arg in expr.args:
        yield from _switches(arg, variables)
    if isinstance(expr, _SWITCHES) and (variables is None or mentions(expr, variables)):
        yield expr


def switches(term: Term, variables: Container[Expr] | None) -> list[Expr]:
    parts = [part for pair in (*term.powers, *term.points) for part in pair]
    parts += [gap for gap, _ in (*term.region, *term.equations)]
    return list(dict.fromkeys(s for part in parts for s in _switches(part, variables)))


def alternatives(
    switch: Expr, variables: Container[Expr] | None = None
) -> list[tuple[Expr, Region]]:
    """The values of a switch, each with the region where it has that value."""
    first = switch.args[0]
    if isinstance(switch, sp.Abs):
        return [(first, (at_least(first),)), (-first, (above(-first),))]
    if isinstance(switch, sp.sign):
        return [(S.One, (above(first),)), (-S.One, (above(-first),)), (S.Zero, (equal(first),))]
    if isinstance(switch, Indicator):
        holds = Constraint(first, ">" if switch.args[1] else ">=")
        return [(S.One, (holds,)), (S.Zero, (holds.negated(),))]
    if isinstance(switch, sp.Piecewise):
        found: list[tuple[Expr, Region]] = []
        earlier: list[Region] = [()]
        for value, when in switch.args:
            found += [(value, region) for region in intersections(earlier, regions(when))]
            earlier = intersections(earlier, regions(when, False))
        return found + [(S.NaN, region) for region in earlier]
    sign, args = 1 if isinstance(switch, sp.Max) else -1, list(switch.args)
    if variables is not None and (others := [a for a in args if not mentions(a, variables)]):
        args = [extreme(type(switch), *others), *(a for a in args if a not in others)]
    return [
        (
            a,
            tuple(
                Constraint(sign * (a - b), ">" if j < i else ">=")
                for j, b in enumerate(args)
                if j != i
            ),
        )
        for i, a in enumerate(args)
    ]


def split(term: Term, variables: Container[Expr] | None, facts: Facts) -> list[Term]:
    """`term` as a sum of terms with no switch in the variables; in any symbol, for None."""
    done, pending = [], [term]
    while pending:
        term = pending.pop()
        found = switches(term, variables)
        if not found:
            done.append(term)
            continue
        # A constraint that holds a switch cannot vouch for its case: a >= max(a, b) would vanish.
        known = facts.given(c for c in term.region if not (c.gap.args and c.gap.has(*found)))
        options = {
            switch: [
                (value, new)
                for value, region in alternatives(switch, variables)
                if (new := known.undecided(region)) is not None
            ]
            for switch in found
        }
        decided = {
            s: live[0][0] for s, live in options.items() if len(live) == 1 and not live[0][1]
        }
        if decided:
            parts = [term.put(decided)]
        else:
            # The middle one of many breakpoints decides half of the others.
            plain = [
                s
                for s in found
                if not any(switches(Term.of(a), variables) for a in s.args if isinstance(a, Expr))
            ]
            switch = plain[len(plain) // 2]
            parts = [(p := term.put({switch: v})) and p.on(new) for v, new in options[switch]]
        pending += [part for part in reversed(parts) if part]
        check_count(10 * (len(done) + len(pending)))
    return done


def overlaid(terms: Terms, facts: Facts) -> list[Term]:
    """The same sum in terms that do not overlap: where several do, they are added into one."""
    groups: dict[Term, list[Term]] = {}
    for term in terms:
        powers = term.powers if term.is_infinite else ()
        groups.setdefault(replace(term, powers=powers, region=()), []).append(term)
    found: list[Term] = []
    for shape, group in groups.items():
        parts = list(cells(group, (), facts)) if len(group) > 1 and not shape.powers else []
        if all(len(own) == 1 for _, own in parts):
            found += group
            continue
        for region, own in parts:
            total = sp.Add(*(term.value for term in own))
            found += [replace(shape, powers=((total, S.One),), region=region)] * (total != 0)
    return list(terms) if set(found) == set(terms) else found


def cells(terms: Terms, path: Region, facts: Facts) -> Iterator[tuple[Region, list[Term]]]:
    """Disjoint regions within `path`, each with the terms that are present all over it."""
    check_time()
    known = facts.given(path)
    left = [(t, known.undecided(c for c in t.region if c not in path)) for t in terms]
    live = [(t, r) for t, r in left if r is not None and not any(c.negated() in path for c in r)]
    deciding = next((region[0] for _, region in live if region), None)
    if deciding is None:
        yield from [(path, [term for term, _ in live])] * bool(live)
        return
    for side in (deciding, deciding.negated()):
        yield from cells([term for term, _ in live], (*path, side), facts)


def indicator(constraint: Constraint) -> Expr:
    """1 where the constraint holds, and 0 elsewhere."""
    gap, op = constraint
    if op == "==":
        return Indicator(gap, 0) * Indicator(-gap, 0)
    return Indicator(gap, 1) + Indicator(-gap, 1) if op == "!=" else Indicator(gap, int(op == ">"))


def is_indicator(expr: Expr) -> bool:
    """Is it of a form that `indicator` gives?"""
    parts = expr.args if expr.is_Add or expr.is_Mul else [expr]
    return all(isinstance(part, Indicator) for part in parts)


def as_factors(term: Term, constraints: Region) -> Term:
    """`term` with these constraints of its region moved into the product."""
    region = tuple(c for c in term.region if c not in constraints)
    return replace(term, region=region).scaled((indicator(c), S.One) for c in constraints)
