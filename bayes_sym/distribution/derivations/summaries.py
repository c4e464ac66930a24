"""Derivations of what is read off a posterior: moments, probabilities, the mode and intervals."""

from collections.abc import Callable, Mapping
from typing import Any

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import size
from bayes_sym.algebra.constraints import above, boolean, regions, within
from bayes_sym.algebra.powers import log_of, powers_of
from bayes_sym.algebra.terms import Term, multiplied
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus.kernel import kernel_of
from bayes_sym.calculus.maximum import climb, log_slope
from bayes_sym.distribution.derivations.integrals import integrate, over, simplified
from bayes_sym.distribution.derivations.posterior import average
from bayes_sym.distribution.derivations.script import Posterior, Script
from bayes_sym.distribution.solution import Source
from bayes_sym.errors import BayesSymError
from bayes_sym.numeric.nodes import Opaque
from bayes_sym.numeric.substitution import put
from bayes_sym.render.nodes import Over, Plus, Quantity, Raised, Times, plus


def conclude(script: Script, left: Expr, value: Any) -> None:
    """End a chain on the engine's own answer. Its other cases follow on a line of their own."""
    main = value
    if isinstance(value, sp.Piecewise) and script.inside:
        own = [c._replace(gap=script.written_out(c.gap)) for c in script.inside]
        main = tidy(value, script.outer.given(own))
    named = isinstance(script.last, sp.Basic) and not script.last.free_symbols.isdisjoint(
        script.names
    )
    if main.has(Opaque) and not main.is_number:
        script.say("This has no closed form. Given numbers, it is evaluated to any precision.")
    elif main.has(Opaque):
        script.last = main
        script.result(main)
    else:
        script.result(main, "write the names out" if named and not main.is_number else "simplify")
    script.inside = ()
    if main != value:
        script.say("With the cases where that condition fails:")
        script.line(value, left=left)


def expectation(script: Script, base: Posterior, g: Expr, left: Expr) -> Expr:
    """The lines of E[g], in the script's names. Returns where they end."""
    script.inside = ()
    average(script, base, g, left, "definition")
    if base.masses:
        parts = [Times(put(g, {base.x: v}), p) for v, p in base.masses.items() if p != 0]
        script.line(plus(*parts), "from the table")
        value = tidy(sp.Add(*(a * b for a, b in (part.args for part in parts))), script.facts)
    else:
        terms = multiplied([[Term(tuple(powers_of(g)))], base.terms])
        value = simplified(script, integrate(script, terms, base.x, "put in the density")[0])
    is_formula = value.is_Rational or not script.written_out(value).is_number
    if is_formula and not value.has(Opaque) and size(value, 80) < 80:
        gammas = script.last.has(sp.gamma, sp.beta) and not value.has(sp.gamma, sp.beta)
        if gammas:
            u = sp.Symbol("u")
            rule = sp.Eq(sp.gamma(u + 1, evaluate=False), u * sp.gamma(u), evaluate=False)
            script.line(value, "{0}", rule)
        else:
            script.result(value)
    return value


def mean(script: Script, base: Posterior, g: Expr, left: Expr, value: Expr) -> None:
    expectation(script, base, g, left)
    conclude(script, left, value)


def weighted_average(script: Script, question: Source, value: Expr) -> None:
    """One more line, where the mean lies between the data's estimate and the prior's."""
    if value.is_number or value.has(sp.Piecewise) or size(value, 20) >= 20:
        return
    try:
        found = question.shrinkage("mean")
    except BayesSymError:
        return
    weight, data, prior, holds = map(
        question.inward, (found.weight, found.data, found.prior, found.holds)
    )
    options = regions(holds)
    if weight in (0, 1) or prior == 0 or len(options) != 1:
        return
    script.inside, c = options[0], script.name(weight, "w", "c")
    blend = Plus(Times(c, data), Times(1 - c, prior))
    script.line(blend, "{0}", sp.Eq(c, weight, evaluate=False), where=holds, minor=True)
    script.inside = ()


def variance(script: Script, base: Posterior, g: Expr, left: Expr, value: Expr) -> None:
    first, second = (Quantity("mean", h, base.given) for h in (g, g**2))
    m1 = expectation(script, base, g, first)
    m2 = expectation(script, base, g**2, second)
    script.line(Plus(second, Times(S(-1), Raised(first, S(2)))), "definition", left=left)
    if not (m1.has(Opaque) or m2.has(Opaque) or m1.is_infinite):
        script.line(Plus(m2, Times(S(-1), Raised(m1, S(2)))), "the two moments")
    conclude(script, left, value)


def probability(script: Script, base: Posterior, event: sp.Basic, left: Expr, value: Expr) -> None:
    script.inside = ()
    if base.masses:
        parts = [p for v, p in base.masses.items() if put(event, {base.x: v}) is sp.true]
        decided = all(put(event, {base.x: v}) in (sp.true, sp.false) for v in base.masses)
        script.line(plus(*parts) if decided else value, "from the table", left=left)
    else:
        terms = multiplied([[Term(region=region) for region in regions(event)], base.terms])
        verb = "sum" if base.discrete else "integrate"
        integrate(script, terms, base.x, f"{verb} over the event", left)
    conclude(script, left, value)


def _stationary(
    script: Script, term: Term, x: Expr, ends: tuple[Expr, Expr], f: Expr, left: Expr
) -> Any:
    """Differentiate the log and solve. Returns what was found: a place, True for cases, or None."""
    script.inside = within(x, *ends, ">")
    kernel = kernel_of(term.powers, x, script.facts)
    slope = log_slope(kernel.powers, x)
    if slope.has(sp.Derivative) or slope == 0:
        return None
    log = sp.Derivative(sp.log(f, evaluate=False), x, evaluate=False)
    inner = sp.Derivative(log_of(Term(kernel.powers).value, script.facts), x, evaluate=False)
    script.line(inner, "constant factors drop out", left=log, minor=True)
    script.line(slope, "differentiate")
    found, outer = climb(kernel, *ends, script.outer), script.outer
    if found is None:
        return None
    for end, side, falls in ((ends[0], -1, "falls"), (ends[1], 1, "rises")):
        if not end.is_infinite and all(
            outer.nonnegative(side * s) for s in (found.start, found.end)
        ):
            script.inside = ()
            script.line(end, f"the curve {falls} with {{0}}", x, left=left)
            return end
    where = outer.undecided([above(found.start), above(-found.end)])
    if where is None or found.root is S.NaN:
        return None
    script.inside = where
    if where:
        script.say(
            "If {0}, the slope is positive and then negative, so its zero is the maximum:",
            boolean(where),
        )
    else:
        script.say("The slope is positive and then negative, so its zero is the maximum:")
    script.line(found.root, "set the slope to 0 and solve for {0}", x, left=left)
    return found.root


def mode(
    script: Script,
    base: Posterior,
    left: Expr,
    value: Expr,
    f: Callable[[Expr], Expr] | None = None,
) -> None:
    """`f` names the function that is maximised, if that is not the posterior."""
    x, one = base.x, base.terms[0] if len(base.terms) == 1 else None
    script.inside, script.variables = (), (x,)
    if base.masses:
        script.result(value, "the value with the largest probability", left)
    elif (
        one
        and not base.discrete
        and _stationary(script, one, x, base.ends, (f or base.quantity)(one.value), left)
        is not None
    ):
        conclude(script, left, value)
    elif one and base.discrete and (base.law or value.has(sp.floor)):
        script.inside = within(x, base.ends[0] + 1, base.ends[1])
        before = Quantity("mass", x, base.given, x - 1)
        quotient = tidy(one.value / put(one.value, {x: x - 1}), script.facts, True)
        script.line(quotient, "neighbouring masses", left=Over(base.quantity(), before))
        script.inside = ()
        script.result(value, "the last value at which this ratio exceeds 1", left)
    else:
        script.inside = ()
        how = (
            "the highest point, found numerically"
            if value.has(Opaque) or not value.free_symbols and not value.is_Rational
            else "compare peaks, corners and ends"
        )
        script.result(value, f"{how}", left)


def quantiles(script: Script, base: Posterior, shares: Mapping[Expr, Expr]) -> None:
    """Each quantile from its defining equation."""
    script.inside, q = (), script.fresh("q", "c")
    if base.discrete:
        chance = Quantity("prob", sp.Le(base.x, q, evaluate=False), base.given)
        script.say(
            "The quantile at level {0} is the smallest {1} with {2}.",
            sp.Symbol("u"),
            q,
            sp.Ge(chance, sp.Symbol("u"), evaluate=False),
        )
    else:
        below = Quantity("shown", over(script, base.quantity(), base.x, base.ends[0], q))
        script.say(
            "The quantile {0} at level {1} solves {2}.",
            q,
            sp.Symbol("u"),
            sp.Eq(below, sp.Symbol("u"), evaluate=False),
        )
    for share, value in shares.items():
        left = Quantity("quantile", base.x, base.given, share)
        if value.has(Opaque) and value.is_number:
            script.line(value, "solved numerically", relation="≈", left=left)
        else:
            script.result(value, "invert the distribution function", left)
