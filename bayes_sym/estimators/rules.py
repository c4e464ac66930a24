"""The formula g(data) of each kind of estimator."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra import data as numbers
from bayes_sym.algebra.atoms import mentions
from bayes_sym.algebra.constraints import Region, above, regions
from bayes_sym.algebra.matrices import solve
from bayes_sym.algebra.rational import coefficients
from bayes_sym.algebra.terms import Term
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus.cases import split
from bayes_sym.calculus.solving import roots
from bayes_sym.distribution.scalar import Distribution
from bayes_sym.errors import ModelError, TooComplex, near_match
from bayes_sym.estimators.decisions import Costs, bayes_rule, cost_table, zero_one
from bayes_sym.estimators.experiment import TRUTH, Experiment, data_of
from bayes_sym.inference.likelihood import mle
from bayes_sym.inference.links import observed_names
from bayes_sym.inference.question import Question
from bayes_sym.notation.expressions import expression
from bayes_sym.notation.given import parsed
from bayes_sym.notation.program import stem
from bayes_sym.numeric.precision import infinite
from bayes_sym.numeric.substitution import absolute, compare, conditional, joined, put

ESTIMATE = sp.Symbol("estimate")
SQUARED = (ESTIMATE - TRUTH) ** 2
_NAMES = {
    "map": "map",
    "mode": "map",
    "lms": "lms",
    "mean": "lms",
    "mmse": "lms",
    "median": "median",
    "llms": "llms",
    "mle": "mle",
}
_LOSSES = {"squared": SQUARED, "absolute": absolute(ESTIMATE - TRUTH)}
_MAX_HYPOTHESES = 24


class Rule(NamedTuple):
    """`kind` is map, lms, median, llms, mle, quantile, bayes or formula."""

    kind: str
    expr: Expr
    loss: Expr = SQUARED
    costs: Costs | None = None
    level: Expr | None = None  # of the quantile
    assumed: Region = ()
    moments: tuple[Any, ...] = ()  # of the linear rule: the means, the covariances, the variance


def _formula(item: Any, question: Question, allowed: set[str], what: str) -> Expr:
    trees = parsed(item) if isinstance(item, str) else []
    expr = (
        expression(trees[0], question.program.scope)
        if len(trees) == 1
        else numbers.exact(item, what)
    )
    for name in sorted({stem(s.name) for s in expr.free_symbols} - allowed):
        if name in question.program.scope.declared:
            raise ModelError(
                f"{what} may not depend on {name}, which is not observed. Use"
                f" {', '.join(sorted(allowed))}."
            )
        if expr.is_Symbol:
            raise ModelError(
                f"{name} is not a known choice for {what}.{near_match(name, [*_NAMES, *_LOSSES])}"
            )
    return put(expr, question.instance.constants)


def _of_costs(posterior: Distribution, costs: Costs, kind: str, data: list[Expr]) -> Rule:
    m = posterior.marginal
    cells = [
        (cost, joined(sp.And, [compare("==", TRUTH, t), compare("==", ESTIMATE, d)]))
        for d, row in costs.items()
        for t, cost in row.items()
        if cost
    ]
    # A hypothesis with no prior probability has no threshold.
    bases = (
        base
        for terms in m.atoms.values()
        for term in terms
        for base, _ in term.powers
        if not base.has(*data)
    )
    assumed = tuple(dict.fromkeys(above(base) for base in bases if m.facts.signs(base) == {0, 1}))
    rule = bayes_rule(m.atoms, costs, data, m.facts.given(assumed))
    return Rule(kind, rule, conditional([*cells, (S.Zero, sp.true)]), costs, assumed=assumed)


def _map(posterior: Distribution, data: list[Expr]) -> Rule:
    m = posterior.marginal
    if m.atoms and not m.spans and len(m.atoms) <= _MAX_HYPOTHESES:
        return _of_costs(posterior, zero_one(list(m.atoms)), "map", data)._replace(loss=SQUARED)
    mode = posterior.mode()
    if (
        m.discrete
        and isinstance(mode, sp.Piecewise)
        and isinstance(top := mode.args[-1][0], sp.floor)
    ):
        mode = conditional(
            [(top - 1 if value is S.NaN else value, when) for value, when in mode.args]
        )
    return Rule("map", numbers.plain(mode))


def _linear(question: Question, data: list[Expr]) -> Rule:
    """E[theta] + Cov(theta, x) Var(x)^-1 (x - E[x])."""
    experiment = Experiment(question)
    means = [experiment.mean(x).value for x in (TRUTH, *data)]
    facts = experiment.mean(TRUTH).facts

    def covariance(i: int, j: int) -> Expr:
        items = (TRUTH, *data)
        return tidy(experiment.mean(items[i] * items[j]).value - means[i] * means[j], facts, True)

    cross = sp.Matrix([covariance(0, j + 1) for j in range(len(data))])
    spread = sp.Matrix(len(data), len(data), lambda i, j: covariance(min(i, j) + 1, max(i, j) + 1))
    slopes = None if spread.has(sp.oo, sp.nan) or cross.has(sp.oo, sp.nan) else solve(spread, cross)
    if slopes is None:
        raise ModelError(
            "the linear rule needs data with finite variances, none a linear function of the"
            " others. Leave one out."
        )
    line = sp.Add(*(tidy(b, facts, True) * x for b, x in zip(slopes, data, strict=True)))
    offset = tidy(
        means[0] - sp.Add(*(b * mean for b, mean in zip(slopes, means[1:], strict=True))),
        facts,
        True,
    )
    return Rule("llms", tidy(line + offset, facts), moments=(means, cross, spread))


def _of_loss(posterior: Distribution, loss: Expr, data: list[Expr]) -> Rule:
    m = posterior.marginal
    if loss == SQUARED:
        return Rule("lms", numbers.plain(posterior.mean()))
    if m.has_labels or (m.atoms and not m.spans and loss.has(sp.Eq, sp.Ne)):
        return _of_costs(
            posterior,
            {d: {t: put(loss, {ESTIMATE: d, TRUTH: t}) for t in m.atoms} for d in m.atoms},
            "bayes",
            data,
        )
    slopes = []
    for sign in (1, -1):  # too high, then too low
        error = sp.Dummy("error")
        parts = split(
            Term.of(put(loss, {ESTIMATE: TRUTH + sign * error})),
            None,
            m.facts.given([above(error)]),
        )
        line = coefficients(sp.expand(parts[0].value), error) if len(parts) == 1 else None
        slopes += [line[-1]] if line and line[0] == 0 and not line[-1].has(TRUTH) else []
    if len(slopes) == 2:
        level = tidy(slopes[1] / sum(slopes), m.facts)
        return Rule(
            "median" if level == S.Half else "quantile",
            numbers.plain(posterior.quantile(level)),
            loss,
            level=level,
        )
    slope = loss.diff(ESTIMATE)
    if not loss.has(sp.Piecewise, sp.Abs, sp.Max, sp.Min):
        known = m.joint.known()
        pull = m.joint.expect(sp.expand(put(slope, {TRUTH: m.target})))
        found = roots(
            pull.args[0][0] if isinstance(pull, sp.Piecewise) else pull, ESTIMATE, m.facts
        )
        if (
            found
            and len(found) == 1
            and known.nonnegative(tidy(put(slope.diff(ESTIMATE), {TRUTH: m.target}), known))
        ):
            guard = pull.args[0][1] if isinstance(pull, sp.Piecewise) else sp.true
            return Rule("bayes", conditional([(found[0][0], guard), (S.NaN, sp.true)]), loss)
    raise TooComplex(
        "the Bayes rule is derived for linear losses, tables, and smooth convex losses whose"
        " equation can be solved. Give your own formula as the rule."
    )


def read_loss(loss: Any, question: Question) -> Expr:
    if isinstance(loss, str) and loss.lower() in _LOSSES:
        return _LOSSES[loss.lower()]
    target = question.target
    found = _formula(
        loss, question, {stem(s.name) for s in target.free_symbols} | {"estimate"}, "the loss"
    )
    found = put(found, {target: TRUTH})
    if not found.has(ESTIMATE) or mentions(found, target.free_symbols):
        raise ModelError(
            f"a loss is a formula in `estimate` and {target}, such as abs(estimate - {target})."
        )
    return found


def rule_for(question: Question, posterior: Distribution, rule: Any, loss: Any) -> Rule:
    """With both a rule and a loss, the rule is judged by that loss."""
    data, m = data_of(question), posterior.marginal
    if isinstance(loss, Mapping):
        if m.spans or not m.atoms:
            raise ModelError(
                f"a table of costs is for finitely many hypotheses, and {question.target} has more"
                " values. Give the loss as a formula."
            )
        best = _of_costs(posterior, cost_table(loss, list(m.atoms)), "bayes", data)
        return (
            best
            if rule is None
            else rule_for(question, posterior, rule, None)._replace(loss=best.loss)
        )
    if loss is not None:
        own = read_loss(loss, question)
        return (
            _of_loss(posterior, own, data)
            if rule is None
            else rule_for(question, posterior, rule, None)._replace(loss=own)
        )
    kind = (
        _NAMES.get(rule.lower(), "formula")
        if isinstance(rule, str)
        else "lms"
        if rule is None
        else "formula"
    )
    if kind == "map":
        return _map(posterior, data)
    if kind == "llms":
        return _linear(question, data)
    if kind == "mle":
        return Rule(kind, mle(question.program, question.given, question.target))
    if kind == "formula":
        seen = set(observed_names(question.program, question.given))
        return Rule(kind, _formula(rule, question, seen, "the rule"))
    return Rule(kind, numbers.plain(posterior.mean() if kind == "lms" else posterior.median()))


def wherever_defined(expr: Expr, data: list[Expr]) -> tuple[Expr, Region]:
    """A formula that has no value for some constants, as its main branch and what that needs."""
    if isinstance(expr, sp.Piecewise) and all(v is S.NaN or infinite(v) for v, _ in expr.args[1:]):
        value, when = expr.args[0]
        options = regions(when)
        if len(options) == 1 and not any(c.gap.has(*data) for c in options[0]):
            return value, options[0]
    return expr, ()
