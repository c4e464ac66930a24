"""The best linear rule: E[theta] + Cov(theta, x) Var(x)^-1 (x - E[x])."""

from functools import cache
from typing import NamedTuple

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Element, Label, Mean, component, varies
from bayes_sym.algebra.constraints import Constraint, boolean, regions
from bayes_sym.algebra.matrices import solve
from bayes_sym.algebra.squares import summands
from bayes_sym.algebra.statistics import total
from bayes_sym.algebra.tidy import tidy
from bayes_sym.errors import ModelError, TooComplex
from bayes_sym.estimators.experiment import TRUTH, Experiment, data_of, is_constant
from bayes_sym.families.compound import expressions
from bayes_sym.inference.binding import needed
from bayes_sym.inference.question import Question
from bayes_sym.inference.table import outermost
from bayes_sym.numeric.evaluate import evaluate
from bayes_sym.numeric.nodes import Opaque
from bayes_sym.numeric.precision import mp
from bayes_sym.numeric.substitution import put, restricted


class Line(NamedTuple):
    """The rule, and the moments of the target and of the quantities that it is linear in."""

    expr: Expr
    data: list[Expr]
    centre: Expr
    means: list[Expr]
    cross: sp.Matrix
    spread: sp.Matrix


def _weighted_sums(experiment: Experiment, x: Element, n: Expr) -> list[Expr] | None:
    """If E[x[i] | the scalars] is a sum of terms a[i] u, only the sums of a[i] x[i]/d[i] matter.

    Here d[i] is the mean of the variance about it: Var(x) is A Var(u) A' + diag(d).
    """
    forward, network = experiment.forward(), experiment.question.network
    mean = experiment.element_mean(x, forward)
    noise = experiment.mean(sp.expand(experiment.element_mean(x**2, forward) - mean**2))
    random = {s for s in mean.free_symbols if not is_constant(s, experiment.question)}
    loadings: dict[Expr, Expr] = {}
    for a, u in summands(sp.expand(mean), random):
        if u is not S.One:
            loadings[u] = loadings.get(u, S.Zero) + a
    if any(map(varies, loadings)) or noise.value == 0 or noise.value.has(sp.Piecewise, sp.oo):
        return None
    facts = network.joint().known()
    sums = (total(tidy(a / noise.value, facts) * x, n, facts) for a in loadings.values())
    return list(dict.fromkeys(s for whole in sums for s in outermost(whole)))


def _features(experiment: Experiment, plate: Mean, data: list[Expr]) -> list[Expr]:
    """Linear functions of an observed plate that hold all that a linear rule can use of it."""
    forward, (x, n) = experiment.forward(), plate.args

    def plates_above(expr: sp.Basic) -> dict[Expr, list[sp.Basic]]:
        above = needed(forward.program, [s.name for s in expr.free_symbols]).declarations.values()
        return {d.symbol: list(expressions(d.rule)) for d in above if d.plate}

    whole = experiment.written_out(sp.Tuple(TRUTH, *data))
    if forward.has_independent_elements(whole):
        above = plates_above(whole)
        used = {e for rules in (*above.values(), [whole]) for r in rules for e in r.atoms(Element)}
        if used <= above.keys():  # nothing tells one place from another
            return [plate]
        others = experiment.written_out(sp.Tuple(TRUTH, *(d for d in data if d != plate)))
        if plates_above(others).keys().isdisjoint(plates_above(x)):
            sums = _weighted_sums(experiment, x, n)
            if sums is not None:
                return sums
    if not n.is_Integer:
        raise TooComplex(f"the linear rule needs the elements of {x} one by one. Give {n} a value.")
    return [component(x.name, k + 1) for k in range(n)]


def _is_finite(moment: Expr) -> bool:
    nodes = moment.atoms(Opaque)
    closed = put(moment, {node: sp.Dummy() for node in nodes})
    return not closed.has(sp.oo, -sp.oo, sp.zoo, sp.nan) and all(
        mp.isfinite(evaluate(node, 10)) for node in nodes if node.is_number
    )


def best_line(question: Question) -> Line:
    experiment, observed = Experiment(question), data_of(question)
    data = [
        feature
        for x in observed
        for feature in (_features(experiment, x, observed) if isinstance(x, Mean) else [x])
    ]
    facts, needs = experiment.mean(TRUTH).facts, list[Constraint]()

    @cache
    def mean(h: Expr) -> Expr:
        """For those constants at which it is finite."""
        value = experiment.mean(h).value
        if not isinstance(value, sp.Piecewise) or any(_is_finite(v) for v, _ in value.args[1:]):
            return value
        (first, when), *_ = value.args
        if len(own := regions(when)) > 1:
            return value
        needs.extend(own[0])
        return first

    if any(mean(x).has(Label) for x in (TRUTH, *data)):
        raise ModelError("the linear rule needs numbers, not labels. Use another rule.")

    def covariance(a: Expr, b: Expr) -> Expr:
        return tidy(mean(a * b) - mean(a) * mean(b), facts, True)

    cross = sp.Matrix(len(data), 1, [covariance(TRUTH, x) for x in data])
    spread = sp.Matrix(len(data), len(data), lambda i, j: covariance(data[i], data[j]))
    if not all(map(_is_finite, (*cross, *spread))):
        raise ModelError("the linear rule needs finite variances. Use another rule.")
    kept = list(range(len(data)))
    slopes = solve(spread, cross) if kept else []
    if slopes is None:  # a datum that is a linear function of the others adds nothing
        kept, slopes = [], []
        for k in range(len(data)):
            if (found := solve(spread[[*kept, k], [*kept, k]], cross[[*kept, k], :])) is not None:
                kept, slopes = [*kept, k], found
    data = [data[k] for k in kept]
    line = sp.Add(*(tidy(b, facts, True) * x for b, x in zip(slopes, data, strict=True)))
    offset = mean(TRUTH) - sp.Add(*(b * mean(x) for b, x in zip(slopes, data, strict=True)))
    rule = tidy(line + tidy(offset, facts, True), facts)
    means, finite = list(map(mean, data)), boolean(facts.essential(tuple(dict.fromkeys(needs))))
    rule = restricted(rule, finite, S.NaN)
    return Line(rule, data, mean(TRUTH), means, cross[kept, :], spread[kept, kept])
