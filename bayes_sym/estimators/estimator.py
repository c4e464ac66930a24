"""Estimator: a rule that turns data into an estimate, and how well it does."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Element, Index, Label, Statistic, component
from bayes_sym.algebra.constraints import boolean
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.terms import Term
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus import means
from bayes_sym.calculus.cases import split
from bayes_sym.distribution.deferred import Deferred
from bayes_sym.distribution.edges import with_edges
from bayes_sym.distribution.promises import NONNEGATIVE, PROBABILITY, kept, public
from bayes_sym.distribution.scalar import Distribution
from bayes_sym.errors import AmbiguousMode, BayesSymError, ModelError, TooComplex, UndefinedMoment
from bayes_sym.estimators.decisions import decision_regions
from bayes_sym.estimators.experiment import (
    TRUTH,
    Average,
    Experiment,
    before_seeing,
    data_of,
    is_constant,
)
from bayes_sym.estimators.hypotheses import least_mode, posterior_weights
from bayes_sym.estimators.rules import ESTIMATE, SQUARED, Rule, provided, rule_for, wherever_defined
from bayes_sym.inference.answers import distribution
from bayes_sym.inference.binding import Instance
from bayes_sym.inference.question import Question
from bayes_sym.inference.table import outermost
from bayes_sym.notation.expressions import over_items
from bayes_sym.numeric.guard import dependable
from bayes_sym.numeric.precision import infinite
from bayes_sym.numeric.substitution import compare, conditional, joined, negation, put, rebuilt

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayes_sym.arrays.function import ArrayFunction
    from bayes_sym.render.derivation import Derivation

_GAPS = "the {} has no value, since for some possible data the estimate has none."


def _each_case(change: Callable[[Expr], Expr], expr: Expr) -> Expr:
    branches = expr.args if isinstance(expr, sp.Piecewise) else [(expr, sp.true)]
    return conditional([(v if v is S.NaN else change(v), when) for v, when in branches])


def _takes_labels(expr: Expr) -> bool:
    if isinstance(expr, sp.Piecewise):
        return any(_takes_labels(value) for value, _ in expr.args)
    return isinstance(expr, Label)


def _with_columns(value: Expr, instance: Instance) -> Expr:
    """With each statistic that uses a column written out, and that column's entries put in."""

    def entry(e: Element, k: int) -> Expr:
        column = instance.column(e.name)
        return S(k) if isinstance(e, Index) else column[k - 1] if column else component(e.name, k)

    def written(part: sp.Basic) -> sp.Basic:
        if not any(instance.column(e.name) for e in part.atoms(Element)) or not part.args:
            return part
        if not isinstance(part, Statistic):
            return rebuilt(part, [*map(written, part.args)])
        body = written(part.body)
        inner = {s: sp.Dummy() for s in outermost(body)}
        body, back = put(body, inner), {dummy: s for s, dummy in inner.items()}
        places = ({e: entry(e, k + 1) for e in body.atoms(Element)} for k in range(part.length))
        return over_items(type(part), tuple(put(body, place | back) for place in places))

    return written(value)


class Estimator:
    """`expr` is g(data). Conditional errors are functions of the data, bias and risk of the truth.

    >>> import bayes_sym as bs
    >>> coin = bs.Model("theta ~ Uniform(0, 1); k ~ Binomial(n, theta)")
    >>> coin.estimator("theta", "k", "lms").expr
    (k + 1)/(n + 2)
    """

    def __init__(self, question: Question, rule: Any, loss: Any) -> None:
        self.asked = question = replace(question, generic=True)
        self.question = before_seeing(question)
        self.posterior = distribution(self.question)
        self.data = data_of(self.question)
        self._choice = rule, loss
        if not self._picks_at_data:
            self.rule  # noqa: B018

    @cached_property
    def _has_values(self) -> bool:
        given = self.asked.given
        readings = any(value is not None for value in given.observed.values())
        return readings or bool(given.values.keys() - self.question.given.values.keys())

    @property
    def _picks_at_data(self) -> bool:
        """Hypotheses are compared far more quickly at the data than for all possible data."""
        picks = self._choice in (("map", None), ("mode", None), ("mle", None))
        return picks and self._has_values and not self.posterior.marginal.has_density

    @cached_property
    def _whole(self) -> Rule:
        """The rule with all its cases."""
        return rule_for(self.question, self.posterior, *self._choice)

    @cached_property
    def rule(self) -> Rule:
        formula, needed = wherever_defined(self._whole.expr, self.question)
        return self._whole._replace(expr=formula, assumed=(*self._whole.assumed, *needed))

    @cached_property
    def facts(self) -> Facts:
        return self.posterior.marginal.facts.given(self.rule.assumed)

    @cached_property
    def experiment(self) -> Experiment:
        needs_posterior = self.rule.kind not in ("mle", "formula")
        return Experiment(self.question, self.rule.assumed, needs_posterior)

    def _in_data(self, value: Expr) -> Expr:
        """A function of the data, which may hold no unknown."""
        return kept(value, self.posterior_at_data.source.solution.is_stray)

    def _outward(self, value: Expr, of: str | None) -> Expr:
        """The measure `of` in the user's symbols, with a case for each value at which it fails."""

        def again(at: dict[Expr, Expr]) -> Expr:
            asked = replace(self.asked, outward={}).with_values(at)
            return Estimator(asked, *self._choice).measure(of)

        m = self.posterior_at_data.marginal
        assumed = (*m.solution.weights, *(self.rule.assumed if m.symbols else ()))
        own = tuple(c for c in assumed if c.gap.free_symbols <= m.symbols)
        value = with_edges(self.question.inward(value), m.facts, again, own)
        return put(dependable(value), self.question.outward)

    @cached_property
    def posterior_at_data(self) -> Distribution:
        """The posterior with any data that were given put in."""
        return distribution(replace(self.asked, outward={})) if self._has_values else self.posterior

    def _at_data(self, value: Expr) -> Expr:
        value = self.asked.value_of(value)
        if self.posterior_at_data is self.posterior:
            return value
        listed = self.asked.network.model.instance.given.values  # with any plate written out
        entries = {sp.Symbol(name): v for name, v in listed.items() if isinstance(v, Expr)}
        return put(_with_columns(value, self.asked.instance), entries)

    @cached_property
    def _estimate(self) -> Expr:
        """A summary is taken of that posterior, since its formula may be 0/0 at the data."""
        seen = self.posterior_at_data
        if self._picks_at_data and not seen.marginal.symbols:
            return rule_for(replace(self.asked, outward={}), seen, *self._choice).expr
        rule = self.rule
        if rule.costs is not None:
            *others, last = ((d, when) for d, when in self._regions.items() if when is not sp.false)
            return self._at_data(conditional([*others, (last[0], sp.true)]))
        if seen is self.posterior or rule.kind in ("llms", "mle", "bayes", "formula"):
            return self._at_data(rule.expr)
        if rule.kind != "map":
            return seen.mean() if rule.level is None else seen.quantile(rule.level)
        if seen.marginal.has_density:
            return seen.mode()
        return least_mode(seen) if rule.expr.has(Deferred) else self._at_data(rule.expr)

    @property
    @public()
    def expr(self) -> Expr:
        return self._outward(self._formula, None)

    @cached_property
    @public()
    def _formula(self) -> Expr:
        """g, without the cases for constants at the edge of their range."""
        if self._estimate.has(S.NaN, sp.zoo) and not self._estimate.free_symbols:
            raise self._no_estimate("the rule has no value at these data.")
        found = self._estimate
        if not self._has_values:
            found = provided(found, self._whole.expr, self.question, lambda g: g)
        return self._in_data(found)

    def _no_estimate(self, what: str) -> BayesSymError:
        kind = AmbiguousMode if self.rule.kind in ("map", "mle") else UndefinedMoment
        return kind(f"{what} Use another rule.")

    def _discrete(self, what: str) -> None:
        if self.posterior.marginal.has_density:
            raise ModelError(
                f"{self.question.target} is continuous, so an estimate is almost never exactly"
                f" right and {what} says nothing. Use mse()."
            )

    def _can_be_right(self) -> None:
        self._discrete("an error probability")
        costs = None if self._picks_at_data else self.rule.costs
        if costs and costs.keys().isdisjoint(self.rule.weights or ()):
            raise ModelError(
                f"the decisions are no values of {self.question.target}, so none is right or wrong."
                " Use expected_loss()."
            )

    def _numbers(self, what: str) -> None:
        if self.posterior.marginal.has_labels or _takes_labels(self.rule.expr):
            raise UndefinedMoment(
                f"{self.question.target} or its estimate takes labels, so it has no {what}. Use"
                " error_probability() or expected_loss()."
            )

    @cached_property
    def _regions(self) -> dict[Expr, sp.Basic]:
        self._discrete("a decision region")
        rule = self.rule.expr
        decisions = list(
            self.rule.costs or posterior_weights(self.question, self.posterior.marginal) or ()
        )
        if not decisions and self.posterior.marginal.is_scattered:
            raise TooComplex(f"the values of {self.question.target} cannot be listed. Use expr.")
        if not decisions or (self.rule.costs is None and self.rule.kind in ("lms", "llms")):
            raise ModelError(
                "regions are for a rule that picks one of finitely many hypotheses. Use expr."
            )
        if self.rule.costs is None:
            picks = [(d, compare("==", rule, d)) for d in decisions]
            rule = conditional([*picks, (S.NaN, sp.true)])
        return decision_regions(rule, decisions, self.data, self.facts)

    @public()
    def regions(self) -> dict[Expr, sp.Basic]:
        """For each hypothesis, the condition on the data under which it is chosen."""
        return {d: put(when, self.question.outward) for d, when in self._regions.items()}

    @public(NONNEGATIVE)
    def conditional_mse(self) -> Expr:
        """E[(g(x) - target)^2 | x]: the posterior variance plus (g(x) - mean)^2."""
        return self._outward(self._in_data(self._conditional_mse()), "conditional_mse")

    def _conditional_mse(self) -> Expr:
        self._numbers("squared error")
        facts = self.posterior_at_data.marginal.facts.given(
            self.rule.assumed if self.posterior_at_data is self.posterior else ()
        )
        mean, variance = map(
            self.question.inward, (self.posterior_at_data.mean(), self.posterior_at_data.variance())
        )
        if self.rule.kind == "lms" or infinite(variance):
            return variance
        if mean.has(sp.Piecewise):  # one sum has far fewer cases than its two parts
            m = self.posterior_at_data.marginal
            return _each_case(lambda g: means.average(m.joint, (g - m.target) ** 2), self._estimate)
        return _each_case(
            lambda g: tidy(variance + tidy(g - mean, facts) ** 2, facts), self._estimate
        )

    @public(PROBABILITY)
    def conditional_error_probability(self) -> Expr:
        """P(target != g(x) | x)."""
        self._can_be_right()
        m = self.posterior_at_data.marginal
        wrong = _each_case(
            lambda g: means.prob(m.joint, compare("!=", m.target, g)), self._estimate
        )
        return self._outward(self._in_data(wrong), "conditional_error_probability")

    def _chance_of_error(self, fixed: bool) -> Average:
        g = self.rule.expr
        gaps = (
            [boolean(t.region) for t in split(Term.of(g), None, self.facts) if t.value.has(S.NaN)]
            if g.has(S.NaN)
            else []
        )
        if gaps and self.experiment.chance(*gaps, fixed=fixed).value != 0:
            raise self._no_estimate(_GAPS.format("error probability"))
        right = self.experiment.chance(compare("==", g, TRUTH), fixed=fixed)
        return right._replace(value=tidy(_each_case(lambda p: 1 - p, right.value), right.facts))

    def average(self, of: str) -> Average:
        """One of the averages over the data, with the steps that found it."""
        found = self._average(of, self.experiment)

        def at_infinity(g: Expr) -> Expr:
            is_squared = of == "mse" or self.rule.loss is SQUARED
            return g if of == "bias" else sp.oo if is_squared else S.NaN

        return found._replace(
            value=provided(found.value, self._whole.expr, self.question, at_infinity)
        )

    def _average(self, of: str, experiment: Experiment) -> Average:
        g = self.rule.expr
        if of == "error_probability":
            self._can_be_right()
            weights = self.rule.weights or {}
            in_cases = any(term.region for own in weights.values() for term in own)
            if not weights or in_cases or any(h.free_symbols for h in weights):
                return self._chance_of_error(fixed=False)
            wrong = (
                joined(sp.And, [compare("==", TRUTH, h), negation(self._regions.get(h, sp.false))])
                for h in weights
            )
            return experiment.chance(*wrong)
        loss = {"mse": SQUARED, "bias": ESTIMATE - TRUTH}.get(of, self.rule.loss)
        if loss is SQUARED and of == "risk" and self.posterior.marginal.has_labels:
            return self._chance_of_error(fixed=True)
        if of in ("mse", "bias") or loss is SQUARED:
            self._numbers(of.replace("_", " "))
        found = experiment.mean(put(loss, {ESTIMATE: g}), fixed=of in ("bias", "risk"))
        if found.value is S.NaN:
            if loss.has(S.NaN) and not g.has(S.NaN):
                raise ModelError(
                    "the rule makes decisions that the table of costs lacks. Add their costs, or"
                    " give the loss as a formula."
                )
            if of == "bias" and not g.has(S.NaN):
                raise UndefinedMoment(
                    "the estimate has no mean, so it has no bias. Use risk(), or another rule."
                )
            raise self._no_estimate(_GAPS.format(of.replace("_", " ")))
        return found

    def _error(self, of: str) -> Expr:
        found = self.average(of)
        return self._outward(self._with_true_ends(found, of), of)

    def _with_true_ends(self, found: Average, of: str) -> Expr:
        """With a case where the formula is 0/0 at an end of a true parameter's range."""
        truths = [x for x in found.value.free_symbols if not is_constant(x, self.question)]
        own = (
            c for c in found.facts.constraints if c.op == ">" and c.gap.free_symbols <= {*truths}
        )
        closed = Facts((c._replace(op=">=") for c in own), found.facts.integers)

        def again(at: dict[Expr, Expr]) -> Expr:
            value = self._average(of, self.experiment.with_truth(at)).value
            return S.NaN if means.may_be_infinite(value) else value

        return with_edges(found.value, closed, again) if truths else found.value

    @public(NONNEGATIVE)
    def mse(self) -> Expr:
        """E[(g(X) - target)^2], over the prior and the data."""
        return self._error("mse")

    @public(PROBABILITY)
    def error_probability(self) -> Expr:
        """P(g(X) != target), over the prior and the data."""
        return self._error("error_probability")

    @public()
    def expected_loss(self) -> Expr:
        """The loss averaged over the prior and the data: the Bayes risk."""
        return self._error("expected_loss")

    @public()
    def bias(self) -> Expr:
        """E[g(X) | theta] - target, as a function of the true parameters."""
        return self._error("bias")

    @public()
    def risk(self) -> Expr:
        """The expected loss given the true parameters: squared error, unless a loss was given."""
        return self._error("risk")

    @public()
    def derivation(self, of: str | None = None) -> "Derivation":
        """How the rule was found, or any of the errors, named as its method is."""
        from bayes_sym.estimators.derivations import of_estimator

        return of_estimator(self, of)

    @public()
    def plot(self, ax: "Axes | None" = None, of: str | None = None, span: Any = None) -> "Axes":
        """Weighted densities with the regions, or g(x) against x; or the "risk" or "bias"."""
        from bayes_sym.estimators.figures import of_estimator

        return of_estimator(self, ax, of, span)

    @public()
    def compile(self, of: str | None = None) -> "ArrayFunction":
        """g as a function of named arrays; or any of the errors, named as its method is."""
        from bayes_sym.arrays.function import ArrayFunction

        program = self.question.program
        value = _with_columns(self.question.inward(self.measure(of)), self.question.instance)
        facts = self.facts if of is None or of.startswith("conditional") else self.average(of).facts
        return ArrayFunction(value, facts, program.lengths, program.names)

    @public()
    def measure(self, of: str | None) -> Expr:
        known = (
            "conditional_mse",
            "mse",
            "conditional_error_probability",
            "error_probability",
            "expected_loss",
            "bias",
            "risk",
        )
        if of is not None and of not in known:
            raise ModelError(f"an estimator has no {of}. Choose one of {', '.join(known)}.")
        return self.expr if of is None else getattr(self, of)()

    def __repr__(self) -> str:
        from bayes_sym.render.text import text

        return f"estimate of {self.question.target}: {text(self._formula)}"

    def _repr_latex_(self) -> str:
        from bayes_sym.render.latex import latex

        target, formula = latex(self.question.target), latex(self._formula)
        return rf"$\displaystyle \widehat{{{target}}} = {formula}$"
