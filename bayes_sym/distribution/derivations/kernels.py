"""From a product of factors to a normalised density: drop, collect, recognise, or integrate."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import mentions, size
from bayes_sym.algebra.constraints import Region, above, boolean, within
from bayes_sym.algebra.matrices import Listed
from bayes_sym.algebra.powers import Powers, collected, inverted
from bayes_sym.algebra.rational import coefficients
from bayes_sym.algebra.squares import summands
from bayes_sym.algebra.steps import Step
from bayes_sym.algebra.terms import Term, Terms
from bayes_sym.calculus.kernel import kernel_of
from bayes_sym.distribution.derivations.integrals import integrate, simplified
from bayes_sym.distribution.derivations.script import SHORT, Posterior, Script
from bayes_sym.distribution.marginal import Marginal
from bayes_sym.families.compound import Mixture, Truncated
from bayes_sym.families.record import Law
from bayes_sym.numeric.nodes import Opaque
from bayes_sym.numeric.special import Cumulative
from bayes_sym.numeric.substitution import put
from bayes_sym.render.derivation import EQUAL, PROPORTIONAL, Line
from bayes_sym.render.nodes import Distributed, Over, Plus, Raised, Times, plus, times
from bayes_sym.render.text import text


def varying(script: Script, powers: Powers, variables: Iterable[Expr]) -> tuple[Powers, bool]:
    """The factors that depend on the variables, and whether any other was dropped."""
    names, kept, dropped = set(variables), [], False
    for base, exponent in collected(powers, script.facts):
        parts = list(summands(exponent, names)) if base is S.Exp1 else []
        own = sp.Add(*(c * f for c, f in parts if f is not S.One)) if parts else exponent
        depends = mentions(base, names) or mentions(own, names)
        kept += [(base, own)] * depends
        dropped = dropped or not depends or any(f is S.One for _, f in parts)
    return tuple(kept), dropped


def range_of(m: Marginal, x: Expr) -> Region:
    return within(x, *m.ends, ">=" if m.discrete else ">")


def article(law: Law) -> str:
    name = law.family.name
    return ("an " if name[0] in "AEIO" else "a ") + ("normal" if name == "Normal" else name)


def _complete_square(
    script: Script, powers: Powers, x: Expr, left: Expr
) -> tuple[Expr, Expr] | None:
    """exp(-(A x^2 - 2 B x)/2) has the variance 1/A and the centre B/A. Returns their names."""
    exponent = dict(powers).get(S.Exp1, S.Zero)
    parts = [(c, coefficients(f, x, 2)) for c, f in summands(exponent, (x,))]
    if len(parts) < 2 or not all(line for _, line in parts):
        return None
    lines = [[c * k for k in (*(line or ()), 0, 0)] for c, line in parts]
    square, linear = (sp.Add(*(scale * own[k] for own in lines)) for k, scale in ((2, -2), (1, 1)))
    if not script.outer.positive(square):
        return None
    rest = script.factors(tuple(pair for pair in powers if pair[0] is not S.Exp1))

    def write(exponent: Expr, reason: str, *slots: Expr, **options: object) -> None:
        script.line(times(rest, Raised(S.Exp1, exponent)), reason, *slots, **options)  # type: ignore[arg-type]

    inner = plus(times(square, x**2), Times(S(-2), linear, x) if linear.is_Add else -2 * linear * x)
    write(Times(S(-1), Over(S.One, S(2)), inner), "collect powers of {0}", x, relation=PROPORTIONAL)
    script.say("Name the coefficients, then complete the square:")
    sd = script.name(1 / sp.sqrt(square), "tau", "sigma", tagged=True)
    centre = script.name(linear / square, "mu", "m", tagged=True)
    script.outer = script.outer.given([above(sd)])
    script.line(square, "precisions add", left=sd**-2)
    script.line(times(sd**2, linear), "the precision-weighted mean", left=centre)
    twice = 2 * sd**2
    first = Times(S(-1), Over(Plus(x**2, -2 * centre * x), twice))
    write(first, "in these names", relation=PROPORTIONAL, left=left, minor=True)
    write(
        Times(S(-1), Over(Plus((x - centre) ** 2, -(centre**2)), twice)),
        "complete the square",
        minor=True,
    )
    write(
        -((x - centre) ** 2) / twice,
        "a normal kernel" if rest == 1 else "drop the constant",
        relation=PROPORTIONAL,
    )
    return centre, sd


def collect(
    script: Script, m: Marginal, x: Expr, powers: Powers, left: Expr, tight: bool
) -> tuple[Powers, Law | None]:
    """From the factors in x to their kernel. Returns it, and the law if that now has names."""
    script.inside = range_of(m, x)
    powers, where = (
        collected(powers, script.facts),
        boolean(within(x, *m.ends)) if tight else sp.true,
    )
    if tight:
        reason = "the range where every factor is positive"
        script.line(script.factors(powers), reason, where=where)
    if names := _complete_square(script, powers, x, left):
        centre, sd = names
        rest = [pair for pair in powers if pair[0] is not S.Exp1]
        normal = m.law is not None and m.law.family.name == "Normal"
        law = Law(m.law.family, (centre, sd**2)) if m.law and normal else None
        return (*rest, (S.Exp1, -((x - centre) ** 2) / (2 * sd**2))), law
    kernel = kernel_of(powers, x, script.facts)
    value = Term(kernel.powers).value
    if m.law is None and size(value) >= size(Term(powers).value):
        kernel, value = replace(kernel, constant=()), Term(powers).value
    else:
        powers = kernel.powers
    found = f"{article(m.law)} kernel" if m.law else ""
    if text(value) != text(script.last):
        reason = "collect factors" + f": {found}" * bool(found)
        script.line(value, reason, relation=PROPORTIONAL if kernel.constant else EQUAL)
    elif found and isinstance(last := script.parts[-1], Line):
        script.parts[-1] = replace(last, reason=f"{last.reason}: {found}")
    return powers, None


def recognised(
    script: Script, posterior: Posterior, law: Law, named: Law | None, reason: str
) -> Posterior:
    """The density of a law, in names for its long arguments."""
    x = posterior.x
    script.inside = ()
    named = named or script.named_law(law)
    exact, term = law.term(x), named.term(x)
    assert exact is not None and term is not None
    script.inside = within(x, *named.support, ">=" if posterior.discrete else ">")
    term = replace(term, powers=collected(term.powers, script.facts))
    where = boolean(within(x, *named.support))
    script.line(term.value, reason, left=posterior.quantity(exact.value), where=where)
    if named is not law or posterior.given:
        script.say("So {0}.", Distributed((x,), posterior.given, named))
    return replace(posterior, terms=[term], ends=named.support, law=named)


def normalised(script: Script, m: Marginal, posterior: Posterior, terms: Terms) -> Posterior:
    """A kernel that is no family's: integrate it, and divide."""
    x, verb = posterior.x, "sum" if m.discrete else "integral"
    script.say(f"No single family has this kernel, so normalise by its {verb}:")
    z = script.fresh("Z", "C")
    start = len(script.parts)
    after, steps = integrate(script, terms, x, "the normalising constant", z)
    value = simplified(script, after)
    script.names[z] = script.written_out(value)
    written = (part for part in script.parts[start:] if isinstance(part, Line))
    script.parts[start:] = [replace(line, names=dict(script.names)) for line in written]
    is_open = value.has(Opaque)
    if not is_open and size(value, 60) < 60:
        script.result(value)
    elif not any(node.args[0].has(Opaque, sp.hyper, Cumulative) for node in value.atoms(Opaque)):
        script.result(script.last)  # its digits, unless they are slow to find
    if is_open:
        script.say(f"No rule gives this {verb} in closed form, so it is evaluated numerically.")
    script.outer = script.outer.given([above(z)])
    constant = value if size(value, 9) <= SHORT and not is_open and not value.is_Float else z
    script.inside = range_of(m, x)
    kernel = script.sum(terms)
    scaled = [term.scaled(inverted([(constant, S.One)])) for term in terms]
    shown = script.sum(scaled) if len(terms) == 1 else Times(1 / constant, kernel)
    where = boolean(within(x, *m.ends))
    left = posterior.quantity(
        put(m.pdf(m.x), {m.x: x}) if len(terms) <= 4 and not m.atoms else None
    )
    script.line(
        shown, "normalise" + "; 0 elsewhere" * (where is not sp.true), left=left, where=where
    )
    _as_mixture(script, posterior, after, steps, z)
    if len(steps) == 1 and steps[0].rule == "truncate" and not m.atoms:
        cut = Truncated(steps[0].law, *m.ends)
        script.say("So {0}.", Distributed((x,), posterior.given, cut))
    return replace(posterior, terms=scaled)


def _as_mixture(
    script: Script, posterior: Posterior, after: Terms, steps: Sequence[Step], z: Expr
) -> None:
    """Where each term is a whole kernel, its share of the integral is its weight."""
    if not (1 < len(after) == len(steps) <= 6 and all(s.rule == "recognise" for s in steps)):
        return
    if any(term.region for term in after):
        return
    weights = [script.name(term.value / z, f"w_{k}") for k, term in enumerate(after, 1)]
    mixture = Mixture(Listed(*weights), tuple(step.law for step in steps))
    script.say("So {0}, with these weights:", Distributed((posterior.x,), posterior.given, mixture))
    for weight, term in zip(weights, after, strict=True):
        exact = script.names[weight]
        script.result(
            exact if exact.is_number else Over(script.factors(term.powers), z), "", weight
        )
