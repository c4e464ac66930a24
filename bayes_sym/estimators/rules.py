"""The formula g(data) of each kind of estimator."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra import data as numbers
from bayes_sym.algebra.atoms import Label, Reading, Statistic, mentions
from bayes_sym.algebra.constraints import Constraint, Region, above, boolean, regions
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.rational import coefficients
from bayes_sym.algebra.terms import Term
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus import means
from bayes_sym.calculus.cases import alternatives, split
from bayes_sym.calculus.maximum import UNDECIDED, discrete_mode
from bayes_sym.calculus.solving import roots
from bayes_sym.distribution.deferred import Deferred
from bayes_sym.distribution.marginal import Marginal
from bayes_sym.distribution.scalar import Distribution
from bayes_sym.errors import ModelError, TooComplex, near_match
from bayes_sym.estimators.decisions import Costs, bayes_rule, cost_table, quantile_rule, zero_one
from bayes_sym.estimators.experiment import TRUTH, data_of, is_constant
from bayes_sym.estimators.hypotheses import (
    MAX_HYPOTHESES,
    Weights,
    least_mode,
    likelihood_weights,
    posterior_weights,
)
from bayes_sym.estimators.linear import Line, best_line
from bayes_sym.families.compound import expressions
from bayes_sym.inference.likelihood import mle
from bayes_sym.inference.links import observed_names
from bayes_sym.inference.question import Question
from bayes_sym.inference.summaries import solved_statistics, summarised
from bayes_sym.inference.table import outermost
from bayes_sym.notation.expressions import expression
from bayes_sym.notation.given import parsed
from bayes_sym.notation.program import stem
from bayes_sym.numeric.nodes import Opaque
from bayes_sym.numeric.precision import infinite
from bayes_sym.numeric.substitution import absolute, compare, conditional, extreme, joined, put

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


class Rule(NamedTuple):
    """`kind` is map, lms, median, llms, mle, quantile, bayes or formula."""

    kind: str
    expr: Expr
    loss: Expr = SQUARED
    costs: Costs | None = None
    level: Expr | None = None  # of the quantile
    assumed: Region = ()
    line: Line | None = None  # of the linear rule
    weights: Weights | None = None  # what the costs are weighed by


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


def _check_labels(formula: Expr, question: Question, decisions: Iterable[Expr] = ()) -> None:
    parts = [e for d in question.program.declarations.values() for e in expressions(d.rule)]
    known = {str(label) for e in (*parts, *decisions) for label in e.atoms(Label)}
    for name in sorted({str(label) for label in formula.atoms(Label)} - known):
        raise ModelError(f'"{name}" is not a label in this model.{near_match(name, known)}')


def _in_the_data(rule: Expr, question: Question) -> Expr:
    """A user's rule in the values of the observed formulas. It may use nothing else that varies."""
    instance, facts = question.instance, question.solution.joint.facts
    observed = instance.given.observed

    def hidden(expr: Expr) -> list[str]:
        names = (s.name for s in expr.free_symbols if not isinstance(s, Reading))
        declared = instance.whole.scope.declared
        return sorted(n for n in names if stem(n) in declared and not instance.is_observed(n))

    rule = put(rule, observed)
    if known := solved_statistics({e: v for e, v in observed.items() if e.has(Statistic)}, facts):
        rule = put(rule, {s: summarised(s, known, facts) for s in outermost(rule) if hidden(s)})
    for formula, reading in observed.items():
        if formula.is_Mul:  # a product that has merged with the rule's own factors
            rest = {m: m / formula for m in rule.atoms(sp.Mul) if hidden(m)}
            rule = put(rule, {m: own * reading for m, own in rest.items() if not hidden(own)})
        if isinstance(formula, sp.Max | sp.Min) and reading is not None:  # or a maximum, likewise
            kind, inner = type(formula), set(formula.args)
            merged = (e for e in rule.atoms(kind) if inner < set(e.args))
            rule = put(rule, {e: extreme(kind, reading, *set(e.args) - inner) for e in merged})
        for x in (sp.Symbol(name) for name in hidden(rule)):
            found = roots(formula - reading, x, Facts()) if mentions(formula, (x,)) else None
            if found and len(found) == 1 and not found[0][1]:
                rule = tidy(sp.expand_mul(put(rule, {x: found[0][0]})), facts)
                break
    if left := hidden(rule):
        raise ModelError(
            f"the rule may not depend on {left[0]}, which is not observed. Use"
            f" {', '.join(map(str, question.conditioning()))}."
        )
    return rule


def _as_loss(costs: Costs) -> Expr:
    """A table as a formula, which has no value for a decision that the table lacks."""

    def row(own: Mapping[Expr, Expr]) -> Expr:
        cells = ((cost, compare("==", TRUTH, truth)) for truth, cost in own.items() if cost)
        return conditional([*cells, (S.Zero, sp.true)])

    rows = ((row(own), compare("==", ESTIMATE, decision)) for decision, own in costs.items())
    return conditional([*rows, (S.NaN, sp.true)])


def _of_costs(weights: Weights, costs: Costs, kind: str, data: list[Expr], facts: Facts) -> Rule:
    # A hypothesis with no prior probability has no threshold.
    bases = (
        base
        for terms in weights.values()
        for term in terms
        for base, _ in term.powers
        if not base.has(*data, Statistic)
    )
    assumed = tuple(dict.fromkeys(above(base) for base in bases if facts.signs(base) == {0, 1}))
    rule = bayes_rule(weights, costs, data, facts.given(assumed))
    return Rule(kind, rule, _as_loss(costs), costs, assumed=assumed, weights=weights)


def _likeliest(weights: Weights, kind: str, data: list[Expr], facts: Facts) -> Rule:
    return _of_costs(weights, zero_one(list(weights)), kind, data, facts)._replace(loss=SQUARED)


def _map(question: Question, posterior: Distribution, data: list[Expr]) -> Rule:
    m = posterior.marginal
    if m.has_density:
        return Rule("map", numbers.plain(posterior.mode()))
    if m.discrete and len(m.spans) == 1 and not m.atoms:
        mode = discrete_mode(m.spans[0], m.x, m.facts, least=True)
        if not mode.has(UNDECIDED):
            return Rule("map", mode)
    weights = posterior_weights(question, m)
    if weights and len(weights) <= MAX_HYPOTHESES:
        return _likeliest(weights, "map", data, m.facts)
    return Rule("map", least_mode(posterior))


def _mle(question: Question, posterior: Distribution, data: list[Expr]) -> Rule:
    if weights := likelihood_weights(question, posterior.marginal):
        return _likeliest(weights, "mle", data, posterior.marginal.facts)
    return Rule("mle", mle(question.program, question.given, question.target))


def _quantile(question: Question, posterior: Distribution, level: Expr) -> Rule:
    found = numbers.plain(posterior.quantile(level))
    weights = posterior_weights(question, posterior.marginal) if found.has(Deferred) else None
    if weights and all(value.is_number for value in weights):
        found = quantile_rule(weights, level, posterior.marginal.facts)
    return Rule("median" if level == S.Half else "quantile", found, level=level)


def _with_ends(root: Expr, pull: Expr, loss: Expr, m: Marginal) -> Expr:
    """The root of the mean slope `pull`, and where that has no value, an end of the range.

    A weight with a pole at an end leaves every estimate but that end an infinite expected loss.
    """
    if not isinstance(pull, sp.Piecewise):
        return root
    ends = [end for end in m.ends if not infinite(end)]
    apart = m.joint.assuming(tuple(Constraint(ESTIMATE - end, "!=") for end in ends))

    def costs(estimate: Expr) -> list[tuple[Expr, Region]]:
        cost = means.average(apart, sp.factor(put(loss, {ESTIMATE: estimate, TRUTH: m.target})))
        return alternatives(cost) if cost.is_Piecewise else [(cost, ())]

    hopeless = [r for v, r in costs(ESTIMATE) if v is sp.oo and not boolean(r).has(ESTIMATE)]
    branches = [(root, pull.args[0][1])] + [
        (end, boolean((*region, *own)))
        for end in (ends if hopeless else ())
        for value, own in costs(end)
        if not (means.may_be_infinite(value) or value.has(Opaque))
        for region in hopeless
    ]
    rule = conditional([*branches, (S.NaN, sp.true)])
    top, bottom = sp.fraction(root)
    agrees = all(
        m.facts.undecided([*region, Constraint(gap, "!=")]) is None
        for value, region in alternatives(rule)
        if value != root and m.facts.undecided(region) is not None
        for gap in [bottom if value is S.NaN else sp.expand(top - value * bottom)]
    )
    return root if agrees else rule


def _of_loss(question: Question, posterior: Distribution, loss: Expr, data: list[Expr]) -> Rule:
    m = posterior.marginal
    if loss == SQUARED:
        return Rule("lms", numbers.plain(posterior.mean()))
    if (m.has_labels or loss.has(sp.Eq, sp.Ne)) and (weights := posterior_weights(question, m)):
        costs = {d: {t: put(loss, {ESTIMATE: d, TRUTH: t}) for t in weights} for d in weights}
        return _of_costs(weights, costs, "bayes", data, m.facts)._replace(loss=loss)
    slopes, at_truth = [], put(loss, {ESTIMATE: TRUTH})
    for sign in (1, -1):  # too high, then too low
        error = sp.Dummy("error")
        parts = split(
            Term.of(put(loss, {ESTIMATE: TRUTH + sign * error})),
            None,
            m.facts.given([above(error)]),
        )
        line = coefficients(sp.expand(parts[0].value), error) if len(parts) == 1 else None
        slopes += (
            [sp.Add(*line[1:])]
            if line and not any(c.has(TRUTH) for c in line) and line[0] == at_truth
            else []
        )
    if len(slopes) == 2:
        assumed = m.facts.undecided(map(above, slopes))
        if assumed is None:
            raise ModelError(
                "this loss does not grow with the error on both sides, so no estimate is best."
                " Check its signs."
            )
        level = tidy(slopes[1] / sum(slopes), m.facts.given(assumed))
        return _quantile(question, posterior, level)._replace(loss=loss, assumed=assumed)
    slope = loss.diff(ESTIMATE)
    if not loss.has(sp.Piecewise, sp.Abs, sp.Max, sp.Min):
        known = m.joint.known()
        pull = means.expect(m.joint, sp.expand(put(slope, {TRUTH: m.target})))
        found = roots(
            pull.args[0][0] if isinstance(pull, sp.Piecewise) else pull, ESTIMATE, m.facts
        )
        if (
            found
            and len(found) == 1
            and known.nonnegative(tidy(put(slope.diff(ESTIMATE), {TRUTH: m.target}), known))
        ):
            return Rule("bayes", _with_ends(found[0][0], pull, loss, m), loss)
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
    _check_labels(found, question)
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
        if not (weights := posterior_weights(question, m)):
            raise ModelError(
                f"a table of costs is for finitely many hypotheses, and {question.target} has more"
                " values. Give the loss as a formula."
            )
        costs = cost_table(loss, list(weights))
        if rule is None:
            return _of_costs(weights, costs, "bayes", data, m.facts)
        return _named(question, posterior, rule, costs)._replace(loss=_as_loss(costs))
    if loss is not None:
        own = read_loss(loss, question)
        return (
            _of_loss(question, posterior, own, data)
            if rule is None
            else _named(question, posterior, rule)._replace(loss=own)
        )
    return _named(question, posterior, rule)


def _named(
    question: Question, posterior: Distribution, rule: Any, decisions: Iterable[Expr] = ()
) -> Rule:
    """A rule by its name or its formula, which may use the labels of these decisions."""
    data = data_of(question)
    kind = (
        _NAMES.get(rule.lower(), "formula")
        if isinstance(rule, str)
        else "lms"
        if rule is None
        else "formula"
    )
    if kind == "map":
        return _map(question, posterior, data)
    if kind == "llms":
        line = best_line(question)
        return Rule(kind, line.expr, line=line)
    if kind == "mle":
        return _mle(question, posterior, data)
    if kind == "formula":
        seen = set(observed_names(question.program, question.given))
        own = _formula(rule, question, seen, "the rule")
        _check_labels(own, question, decisions)
        return Rule(kind, _in_the_data(own, question))
    if kind == "median":
        return _quantile(question, posterior, S.Half)
    return Rule(kind, numbers.plain(posterior.mean()))


def wherever_defined(expr: Expr, question: Question) -> tuple[Expr, Region]:
    """A formula that has no value for some constants, as its main branch and what that needs.

    A sum of squares of continuous data is almost never 0, so such a condition is left out.
    """
    if isinstance(expr, sp.Piecewise) and all(v is S.NaN or infinite(v) for v, _ in expr.args[1:]):
        value, when = expr.args[0]
        facts, (first, *others) = question.solution.joint.facts, regions(when)
        needed = tuple(c for c in first if is_constant(c.gap, question))
        smooth = all(
            t.dimension for p in question.network.pieces if p.role != "prior" for t in p.terms
        )
        formulas = {v: e for e, v in question.instance.given.observed.items()}
        rest = [c.put(formulas) for c in first if c not in needed]
        if question.solution.provisos:  # the data may well fail these
            provisos = Facts(question.solution.provisos, facts.integers)
            own = (c for c in facts.constraints if c in first or provisos.entails(c))
            doubted = {c for c in own if not is_constant(c.gap, question)}
            facts = question.network.joint().facts.given(
                c for c in facts.constraints if c not in doubted
            )
        if not others and all(
            facts.entails(c) or (smooth and c.op == ">" and facts.nonnegative(c.gap)) for c in rest
        ):
            return value, needed
    return expr, ()


def provided(
    value: Expr, rule: Expr, question: Question, at_infinity: Callable[[Expr], Expr]
) -> Expr:
    """A result for the main branch of a rule, with cases for the constants that lead elsewhere.

    That there are data at all, as in n > 0, goes without saying.
    """
    facts = question.network.joint().facts

    def stated(region: Region) -> sp.Basic:
        own = (c for c in region if is_constant(c.gap, question) and not facts.entails(c))
        return boolean(
            c for c in facts.essential(tuple(own)) if not (c.op == ">" and c.gap in facts.integers)
        )

    holds = stated(wherever_defined(rule, question)[1])
    if holds is sp.true:
        return value
    cases = value.args if isinstance(value, sp.Piecewise) else [(value, sp.true)]
    main = [(v, joined(sp.And, [when, holds])) for v, when in cases]
    proper = question.solution.provisos
    endless = [
        (at_infinity(v), stated((*region, *proper)))
        for v, when in rule.args[1:]
        if infinite(v)
        for region in regions(when)
    ]
    return conditional([*main, *endless, (S.NaN, sp.true)])
