"""How an estimator and its errors were found, from the steps that the engine recorded."""

from typing import TYPE_CHECKING, Any

import sympy as sp
from sympy import Expr

from bayes_sym.calculus.outcomes import total
from bayes_sym.distribution.approximation_views import closed, continued
from bayes_sym.distribution.derivations.integrals import asides
from bayes_sym.distribution.derivations.script import Script
from bayes_sym.estimators.experiment import TRUTH, Average
from bayes_sym.estimators.linear import Line
from bayes_sym.estimators.rules import ESTIMATE, SQUARED
from bayes_sym.numeric.substitution import compare, put
from bayes_sym.render.derivation import Derivation, Prose, Table
from bayes_sym.render.nodes import Grouped, Over, Plus, Quantity, Raised, Random, Times

if TYPE_CHECKING:
    from bayes_sym.estimators.coverage import CredibleInterval
    from bayes_sym.estimators.estimator import Estimator

_SUMMARIES = {"lms": "mean", "map": "mode", "median": "median", "quantile": "quantile"}
_WORDS = {
    "conditional_mse": "conditional mean squared error",
    "mse": "mean squared error",
    "conditional_error_probability": "conditional probability of error",
    "error_probability": "probability of error",
    "expected_loss": "expected loss",
    "bias": "bias",
    "risk": "risk",
}


def _decisions(script: Script, estimator: "Estimator") -> None:
    m, target = estimator.posterior.marginal, estimator.question.target
    kind, weights = estimator.rule.kind, estimator.rule.weights or {}
    compared = "likelihood" if kind == "mle" else "prior times likelihood"
    script.say(
        "Compare the likelihoods of the hypotheses, in logs."
        if kind == "mle"
        else f"The normalising constant is the same for every hypothesis, so compare {compared}"
        + (", in logs." if kind == "map" else ", weighted by the costs.")
    )
    regions = {d: estimator.question.inward(when) for d, when in estimator.regions().items()}
    rows = tuple(
        (
            d,
            total(weights[d], m.facts) if d in weights else "",
            "never" if when is sp.false else "always" if when is sp.true else when,
        )
        for d, when in regions.items()
    )
    script.parts.append(Table((target, compared, "chosen when"), rows))


def _linear(script: Script, estimator: "Estimator", best: Line, g: Expr) -> None:
    _, data, centre, means, cross, spread = best
    target = estimator.question.target
    script.say(
        "The best linear rule needs only means, variances and covariances, taken before the data"
        " are seen."
    )
    for x, mean in zip((target, *data), (centre, *means), strict=True):
        script.line(mean, left=Quantity("mean", x, value=mean))
    for k, x in enumerate(data):
        script.line(spread[k, k], left=Quantity("variance", x, value=spread[k, k]))
        script.line(cross[k], left=Quantity("covariance", (target, x), value=cross[k]))
    if len(data) == 1:
        line = Plus(centre, Times(Over(cross[0], spread[0]), Grouped(data[0] - means[0])))
        script.line(line, "the mean, plus covariance over variance times the surprise", left=g)
    script.result(
        estimator.rule.expr,
        "simplify" if len(data) == 1 else "solve the normal equations",
        left=None if len(data) == 1 else g,
    )


def _averaged(script: Script, average: Average, left: Expr) -> None:
    script.outer = average.facts
    asides(script, average.steps)
    script.result(average.value, "put the parts together", left=left)


def _error(script: Script, estimator: "Estimator", of: str, g: Expr) -> None:
    question, value = estimator.question, estimator.question.inward(estimator.measure(of))
    target, given, seen = question.target, question.conditioning(), estimator.posterior_at_data
    if of.startswith("conditional") and seen is not estimator.posterior:
        g, given = question.inward(estimator.expr), estimator.asked.conditioning()
    wrong, squared = compare("!=", g, target), Raised(Grouped(Plus(g, -target)), sp.S(2))
    script.say(f"The {_WORDS[of]}:")
    if of == "conditional_error_probability":
        script.result(
            value,
            "1 less the posterior probability of the decision",
            left=Quantity("prob", wrong, given),
        )
    elif of == "conditional_mse":
        mean, variance = (
            Quantity(kind, target, given, value=question.inward(getattr(seen, kind)()))
            for kind in ("mean", "variance")
        )
        script.line(
            Plus(variance, Raised(Grouped(Plus(g, -mean)), sp.S(2))),
            "variance plus squared distance from the mean",
            left=Quantity("mean", squared, given),
        )
        script.result(value)
    else:
        fixed = tuple(estimator.experiment.parameters) if of in ("bias", "risk") else ()
        loss = estimator.rule.loss if of in ("risk", "expected_loss") else SQUARED
        inside = (
            Plus(g, -target)
            if of == "bias"
            else squared
            if loss is SQUARED
            else put(loss, {ESTIMATE: g, TRUTH: target})
        )
        chance = of == "error_probability" or (
            loss is SQUARED and estimator.posterior.marginal.has_labels
        )
        left = Quantity("prob", wrong, fixed) if chance else Quantity("mean", inside, fixed)
        over = "the data, for fixed true values" if fixed else "the data and the prior"
        average = estimator.average(of)
        if len(average.parts) > 1:
            script.say(f"Multiply out, and average each term over {over}.")
            means = (
                c * Quantity("mean", f, fixed, value=v) if f != 1 else c
                for c, f, v in average.parts
            )
            script.line(Plus(*means), "the mean of a sum", left=left)
        else:
            script.say(f"{{0}} is an average over {over}.", left)
        _averaged(script, average, left)


def of_estimator(estimator: "Estimator", of: str | None) -> Derivation:
    rule, target, result = estimator.rule, estimator.question.target, estimator.measure(of)
    summary = None if rule.costs else _SUMMARIES.get(rule.kind)
    start = estimator.posterior.derivation(summary, *[rule.level] * (summary == "quantile"))
    script = continued(start, estimator.facts)
    g = script.name(rule.expr, "g", "d")
    reasons: dict[str, Any] = {
        "lms": "the posterior mean has the least squared error",
        "map": "the posterior mode"
        + ", the least at a tie" * estimator.posterior.marginal.discrete,
        "median": "the posterior median has the least absolute error",
        "quantile": "at this quantile the two linear losses balance",
        "mle": "the peak of the likelihood",
        "bayes": "the derivative of the expected loss is 0",
        "formula": "as given",
    }
    if rule.costs:
        _decisions(script, estimator)
        if of is not None:
            script.say("Write {0} for the decision.", g)
    elif rule.line:
        _linear(script, estimator, rule.line, g)
    else:
        script.say("The estimator:")
        script.line(rule.expr, reasons[rule.kind], left=g)
    if of is not None:
        _error(script, estimator, of, g)
    title = f"The {_WORDS[of]} of an estimator of {{0}}" if of else "An estimator of {0}"
    return closed(start, script, result, Prose(title, (Random(target),)))


def of_coverage(interval: "CredibleInterval") -> Derivation:
    start, target = interval.posterior.derivation(), interval.question.target
    script, event = continued(start, interval.average.facts), put(interval.event, {TRUTH: target})
    script.say(
        "The interval holds the true value exactly when {0}. Add up the chance of the data for"
        " which it does.",
        event,
    )
    _averaged(script, interval.average, Quantity("shown", script.fresh("C", "c")))
    return closed(
        start,
        script,
        interval.coverage(),
        Prose("The coverage of a credible interval for {0}", (Random(target),)),
    )
