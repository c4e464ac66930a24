"""The best of finitely many decisions, and the data that lead to each."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import mentions
from bayes_sym.algebra.constraints import Constraint, Region, at_least, boolean
from bayes_sym.algebra.data import exact
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.powers import log_of
from bayes_sym.algebra.squares import summands
from bayes_sym.algebra.terms import Term, Terms
from bayes_sym.algebra.tidy import tidy
from bayes_sym.algebra.unions import united
from bayes_sym.calculus.cases import split
from bayes_sym.calculus.outcomes import cases, lowest
from bayes_sym.calculus.solving import as_bound, isolate_all
from bayes_sym.errors import ModelError
from bayes_sym.numeric.evaluate import ascending
from bayes_sym.numeric.special import Cumulative
from bayes_sym.numeric.substitution import conditional, joined, put

Costs = Mapping[Expr, Mapping[Expr, Expr]]  # decision -> truth -> cost


def zero_one(values: Sequence[Expr]) -> Costs:
    return {decision: {truth: S(int(truth != decision)) for truth in values} for decision in values}


def cost_table(table: Mapping[Any, Any], truths: Sequence[Expr]) -> Costs:
    """From {(truth, decision): cost} or {truth: {decision: cost}}. Being right defaults to 0."""
    flat = {key: cost for key, cost in table.items() if isinstance(key, tuple)}
    flat |= {
        (truth, d): cost
        for truth, row in table.items()
        if isinstance(row, Mapping)
        for d, cost in row.items()
    }
    costs = {
        (exact(truth, "a truth"), exact(d, "a decision")): exact(cost, "a cost")
        for (truth, d), cost in flat.items()
    }
    named = {decision for _, decision in costs}
    decisions = list(
        dict.fromkeys([*(truths if named <= set(truths) else ()), *(d for _, d in costs)])
    )
    costs = {(value, value): S.Zero for value in truths} | costs
    missing = [(t, d) for d in decisions for t in truths if (t, d) not in costs]
    if missing or not flat or any(truth not in truths for truth, _ in costs):
        raise ModelError(
            "a table of costs needs an entry for each (truth, decision), with the truths"
            f" {list(truths)}{f'; {missing[0]} has none' if missing else ''}."
        )
    return {decision: {truth: costs[truth, decision] for truth in truths} for decision in decisions}


def advantage(saving: Expr, data: Sequence[Expr], facts: Facts) -> Expr:
    """An expression with the sign of `saving`. A difference of two products becomes a log ratio."""
    parts = sp.Add.make_args(saving)
    sides = [[p for p in parts if facts.positive(sign * p)] for sign in (1, -1)]
    if len(parts) != 2 or not all(sides) or saving.is_rational_function(*data):
        return tidy(saving, facts)
    gap = sp.expand_mul(
        sp.expand_multinomial(log_of(sides[0][0], facts) - log_of(-sides[1][0], facts))
    )
    if any(log.has(Cumulative, sp.binomial) and log.free_symbols for log in gap.atoms(sp.log)):
        return tidy(saving, facts)  # these may be 0, and their logs are no simpler
    grouped: dict[Expr, Expr] = {}
    for constant, function in summands(gap, data):
        grouped[function] = grouped.get(function, S.Zero) + constant
    return sp.Add(*(tidy(_one_log(c), facts) * f for f, c in grouped.items()))


def _one_log(expr: Expr) -> Expr:
    """log 3 - log 2 as log(3/2)."""
    logs = [
        part
        for part in sp.Add.make_args(expr)
        if part.as_coeff_Mul()[0].is_Integer and isinstance(part.as_coeff_Mul()[1], sp.log)
    ]
    if len(logs) < 2 or any(abs(part.as_coeff_Mul()[0]) > 20 for part in logs):
        return expr
    return (
        expr
        - sp.Add(*logs)
        + sp.log(
            sp.Mul(*(part.as_coeff_Mul()[1].args[0] ** part.as_coeff_Mul()[0] for part in logs))
        )
    )


def bayes_rule(
    weights: Mapping[Expr, Terms], costs: Costs, data: Sequence[Expr], facts: Facts
) -> Expr:
    """The decision of least expected cost, the first at a tie."""

    def decide(*parts: Any) -> Expr:
        *sums, _, known = parts
        present = lowest([term for terms in sums for term in terms])
        heights = {
            truth: [t.value for t in terms if t in present]
            for truth, terms in zip(weights, sums, strict=True)
        }
        order, branches = list(costs), []
        for k, mine in enumerate(order):
            savings = (
                sp.Add(
                    *(
                        (costs[other][t] - costs[mine][t]) * w
                        for t, ws in heights.items()
                        for w in ws
                    )
                )
                for other in order[k + 1 :]
            )
            region = known.undecided(at_least(advantage(saving, data, known)) for saving in savings)
            if region and len(region) > 2 and len(data) == 1 and data[0].is_Symbol:
                # As thresholds, most comparisons imply each other, and their cases do not multiply.
                options = isolate_all([region], data[0], known)
                region = known.essential(options[0]) if len(options) == 1 else region
            branches += [] if region is None else [(mine, boolean(region))]
        return conditional(branches)

    return cases([*weights.values(), [Term()]], facts, decide)


def quantile_rule(weights: Mapping[Expr, Terms], level: Expr, facts: Facts) -> Expr:
    """The least value at which the weights, added up, reach this share of their total."""
    values = ascending(weights)

    def decide(*parts: Any) -> Expr:
        *sums, _, known = parts
        present = lowest([term for terms in sums for term in terms])
        heights = [sp.Add(*(t.value for t in terms if t in present)) for terms in sums]
        gaps = (below - level * sp.Add(*heights) for below in accumulate(heights))
        tests = (known.undecided([at_least(tidy(gap, known))]) for gap in gaps)
        branches = [
            (v, boolean(r)) for v, r in zip(values[:-1], tests, strict=False) if r is not None
        ]
        return conditional([*branches, (values[-1], sp.true)])

    return cases([*(weights[value] for value in values), [Term()]], facts, decide)


def decision_regions(
    rule: Expr, decisions: Sequence[Expr], data: Sequence[Expr], facts: Facts
) -> dict[Expr, sp.Basic]:
    """For each decision, the condition on the data that leads to it; false if none does."""
    x = sp.Dummy("x")
    forth = {data[0]: x} if len(data) == 1 else {}
    # A hypothesis may hold the data, as the t = x - 1 of x = t + w does.
    found: dict[Expr, list[Region]] = {put(decision, forth): [] for decision in decisions}
    known = Facts(
        (c.put(forth) for c in facts.constraints),
        facts.integers | ({x} if forth and facts.is_integer(data[0]) else set()),
    )
    for term in split(Term(points=((S.Zero, put(rule, forth)),)), None, known):
        for region in isolate_all([term.region], x, known) if term.points[0][1] in found else ():
            whole = tuple(_rounded(c, x, known) for c in region)
            if (left := known.undecided(whole)) is not None:
                found[term.points[0][1]].append(known.essential(left))
    back = {x: data[0]} if data else {}
    return {
        d: joined(
            sp.Or,
            [joined(sp.And, [_threshold(c, x, back) for c in r]) for r in united(own, known)],
        )
        for d, own in zip(decisions, found.values(), strict=True)
    }


def _rounded(constraint: Constraint, x: Expr, facts: Facts) -> Constraint:
    """For whole-numbered data, a numeric threshold as a whole number."""
    bound = as_bound(constraint, x) if mentions(constraint.gap, (x,)) else None
    if x not in facts.integers or not bound or not bound[1].is_number or ">" not in constraint.op:
        return constraint
    side, edge = bound
    whole = sp.floor(side * edge) + 1 if constraint.op == ">" else sp.ceiling(side * edge)
    return at_least(side * x, whole)


def _threshold(constraint: Constraint, x: Expr, back: Mapping[Expr, Expr]) -> sp.Basic:
    bound = as_bound(constraint, x) if mentions(constraint.gap, (x,)) else None
    if bound is None:
        return constraint.put(back).relation()
    op = constraint.op if bound[0] > 0 else constraint.op.replace(">", "<")
    return sp.Rel(back[x], bound[1], op, evaluate=False)
