"""The bridge to frequentist answers: shrinkage weights and normal approximations."""

from dataclasses import replace

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import mentions
from bayes_sym.algebra.constraints import regions, within
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.statistics import in_moments
from bayes_sym.algebra.terms import Terms
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus.cases import switches
from bayes_sym.calculus.maximum import log_slope
from bayes_sym.distribution.approximations import NormalApproximation, Peak, Shrinkage
from bayes_sym.distribution.scalar import Distribution
from bayes_sym.errors import ModelError
from bayes_sym.families import FAMILIES
from bayes_sym.families.record import Law
from bayes_sym.inference.likelihood import fisher_information, likelihood_of, mle
from bayes_sym.inference.links import observed_names
from bayes_sym.inference.question import Question
from bayes_sym.notation.given import Given
from bayes_sym.notation.program import Declaration, Program, stem
from bayes_sym.numeric.precision import infinite
from bayes_sym.numeric.substitution import joined, put


def _main(expr: Expr) -> tuple[Expr, list[sp.Basic]]:
    """A formula's main branch, with the condition for it."""
    return (expr.args[0][0], [expr.args[0][1]]) if isinstance(expr, sp.Piecewise) else (expr, [])


def shrinkage(question: Question, of: str) -> Shrinkage:
    if of not in ("mean", "mode"):
        raise ModelError(f'shrinkage is of the "mean" or the "mode", not {of!r}.')
    general = replace(question.in_symbols()[0], outward={})
    posterior, prior = Distribution(general), Distribution(general.before_data())
    if not prior.is_proper:
        raise ModelError(
            "an improper prior has no estimate of its own to shrink towards. Use mle()."
        )
    facts = general.solution.joint.facts
    found = [
        _main(e)
        for e in (
            getattr(posterior, of)(),
            mle(general.program, general.given, general.target),
            getattr(prior, of)(),
        )
    ]
    estimate, data, guess = (in_moments(value, facts) for value, _ in found)
    weight = tidy((estimate - guess) / (data - guess), facts, True)
    observed = set(observed_names(general.program, general.given)) | {
        str(e) for e in general.given.observed
    }
    if any(stem(s.name) in observed for s in weight.free_symbols) or weight.has(
        sp.nan, sp.zoo, sp.oo
    ):
        raise ModelError(
            f"the posterior {of} of {question.target} is no weighted average of the MLE and the"
            f" prior {of}: the weight would depend on the data. Compare them with mle() and"
            " prior()."
        )
    holds = question.value_of(joined(sp.And, [when for _, own in found for when in own]))
    if holds is sp.false:
        raise ModelError(
            f"at these values the prior or the posterior {of} is infinite or on an edge, so it is"
            " no weighted average. Use other values."
        )
    c, of_data, of_prior, estimate = (
        put(question.value_of(part), question.outward)
        for part in (weight, found[1][0], found[2][0], found[0][0])
    )
    return Shrinkage(c, of_data, of_prior, estimate, of, holds, Distribution(question))


def _curvature(terms: Terms, x: Expr, at: Expr, facts: Facts) -> tuple[Expr, Expr]:
    """The second derivative of the log, as a formula and at the point."""
    live = [term for term in terms if not any(c.put({x: at}).truth() is False for c in term.region)]
    if not live or any(switches(term, (x,)) or term.points for term in live):
        raise ModelError(
            f"the density of {x} is not smooth, so it has no normal approximation. Use it as it is."
        )
    powers = (
        live[0].parted([x])[1] if len(live) == 1 else ((sp.Add(*(t.value for t in live)), S.One),)
    )
    slope = log_slope(powers, x)
    if (height := tidy(put(slope, {x: at}), facts, True)) != 0 and (
        not height.is_number or infinite(height) or not abs(height.evalf(15, chop=1e-20)) < 1e-12
    ):
        raise ModelError(
            f"the peak of {x} is on an edge of its range, so it has no normal approximation. Use it"
            " as it is."
        )
    second = sp.Add(*(part.diff(x) for part in sp.Add.make_args(slope)))
    return second, tidy(put(second, {x: at}), facts, True)


def normal_approximation(question: Question, at: str) -> NormalApproximation:
    """At the "mode" or "mle" by the curvature there; in the "limit" by the Fisher information."""
    if at not in ("mode", "mle", "limit"):
        raise ModelError(
            f'a normal approximation is at the "mode", the "mle" or the "limit", not {at!r}.'
        )
    posterior = Distribution(replace(question, outward={}))
    m, program, given = posterior.marginal, question.program, question.given
    if not m.has_density or m.atoms or (at != "mode" and not m.is_variable):
        raise ModelError(
            f"a normal approximation {'at the MLE ' * (at != 'mode')}is for a continuous"
            f" {'parameter' if at != 'mode' else 'target'}, which {question.target} is not."
        )
    centre, holds = _main(
        posterior.mode() if at == "mode" else mle(program, given, question.target)
    )
    facts = m.facts.given(c for when in holds for region in regions(when)[:1] for c in region)
    x = m.x
    if at == "limit":
        second = -fisher_information(program, given, question.target)
        value = tidy(put(second, {x: centre}), facts, True)
    elif at == "mode":
        second, value = _curvature(
            [term.on(within(x, low, high)) for term, low, high in m.spans], x, centre, facts
        )
    else:
        second, value = _curvature(likelihood_of(question.network, {x})[0].terms, x, centre, facts)
    others = set(question.network.unknowns) - {x}
    if mentions(value, others):
        raise ModelError(
            f'the likelihood of {x} holds other unknowns. Use at="mode", which integrates them out.'
        )
    if value.has(sp.nan, sp.zoo, sp.oo) or facts.nonnegative(value):
        raise ModelError(
            f"the density of {x} has no curved peak inside its range, so it has no normal"
            " approximation."
        )
    law = Law(FAMILIES["Normal"], (centre, tidy(-1 / value, facts, True)))
    return NormalApproximation(
        _stated(question, law, facts), Peak(Distribution(question), at, x, second, facts)
    )


def _stated(question: Question, law: Law, facts: Facts) -> Question:
    """A question whose answer is this law, in the original's constants."""
    name = str(question.target) if question.target.is_Symbol else "z"
    assumptions = tuple(c.relation() for c in facts.constraints if not c.gap.has(sp.Symbol(name)))
    shapes = {
        column: (put(n, question.instance.constants),)
        for column, n in question.program.lengths.items()
    }
    program = Program({name: Declaration(name, law)}, assumptions, shapes)
    return Question(program, Given(), sp.Symbol(name), question.outward)
