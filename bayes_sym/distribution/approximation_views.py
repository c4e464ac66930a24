"""The derivations and figure of shrinkage weights and normal approximations."""

from dataclasses import replace
from typing import TYPE_CHECKING

import sympy as sp

from bayes_sym.algebra.facts import Facts
from bayes_sym.distribution.approximations import NormalApproximation, Shrinkage
from bayes_sym.distribution.derivations.script import Script
from bayes_sym.render.derivation import Derivation, Prose, Statement
from bayes_sym.render.figures import COLOURS, GREY
from bayes_sym.render.nodes import Distributed, Grouped, Over, Plus, Quantity, Random, Times

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def continued(start: Derivation, facts: Facts) -> Script:
    """A script for what follows a derivation."""
    return Script(start.context.names, facts, "1", bool(start.context.decimals))


def closed(start: Derivation, script: Script, result: object, title: Prose) -> Derivation:
    context = replace(start.context, names=frozenset(script.taken))
    return Derivation((*start.parts, *script.parts), result, title, context)


def shrinkage_derivation(found: Shrinkage) -> Derivation:
    source = found.posterior.source
    solution, start = source.solution, found.posterior.derivation(found.of)
    weight, data, prior, estimate = map(
        source.inward, (found.weight, found.data, found.prior, found.estimate)
    )
    script = continued(start, solution.joint.facts)
    script.say(
        f"The data alone give the MLE {{0}}, and the prior {found.of} is {{1}}.", data, prior
    )
    c = script.name(weight, "c", "w")
    if data != prior:
        share = Over(Plus(estimate, -Grouped(prior)), Plus(data, -Grouped(prior)))
        script.line(share, "the share of the way from the prior's to the data's", left=c)
    script.result(weight, "free of the data", left=c if data == prior else None)
    left = Quantity(found.of, solution.name, solution.conditioning, value=estimate)
    script.line(
        Plus(
            Times(c, Grouped(data) if data.is_Add else data),
            Times(Grouped(1 - c), Grouped(prior) if prior.is_Add else prior),
        ),
        "a weighted average",
        left=left,
    )
    return closed(
        start, script, found, Prose("Shrinkage of the estimate of {0}", (Random(solution.name),))
    )


def shrinkage_figure(found: Shrinkage, ax: "Axes | None") -> "Axes":
    ax = found.posterior.plot(ax, level=None, estimates=False)
    marks = (
        (found.prior, f"prior {found.of}", GREY, "s"),
        (found.estimate, f"posterior {found.of}, c = {float(found.weight):.3g}", COLOURS[0], "D"),
        (found.data, "MLE", COLOURS[1], "o"),
    )
    for value, label, colour, marker in marks:
        ax.plot([float(value)], [0], marker, color=colour, label=label, clip_on=False, zorder=5)
    ax.legend(frameon=False, fontsize="small")
    return ax


def normal_derivation(normal: NormalApproximation) -> Derivation:
    posterior, at, x, second, facts = normal.peak
    solution, law = posterior.source.solution, normal.marginal.law
    assert law
    start = posterior.derivation("mode" if at == "mode" else None)
    script, (centre, variance) = continued(start, facts), law.args
    script.say(
        {
            "mode": (
                "Near its peak the log posterior is close to a parabola, which is the log of a"
                " normal density."
            ),
            "mle": (
                "With many data the prior hardly matters, and the log likelihood is close to a"
                " parabola about its peak."
            ),
            "limit": (
                "As the data grow, the curvature of the log likelihood approaches minus the Fisher"
                " information."
            ),
        }[at]
    )
    peak = Quantity(
        "mode" if at == "mode" else "mle", solution.name, solution.conditioning, value=centre
    )
    script.result(centre, "the peak", left=peak)
    script.variables = (x,)
    curvature = script.fresh("h", "g")
    script.parts.append(
        Statement(sp.Eq(curvature, second, evaluate=False), "the second derivative of the log")
    )
    script.result(
        variance, "minus the reciprocal of that at the peak", left=script.name(variance, "v", "s")
    )
    script.say("So, approximately, {0}.", Distributed((solution.name,), solution.conditioning, law))
    return closed(
        start, script, normal, Prose("The normal approximation for {0}", (Random(solution.name),))
    )
