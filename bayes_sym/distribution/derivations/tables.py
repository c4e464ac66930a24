"""A few hypotheses: the table of prior, likelihood, product and posterior."""

from dataclasses import replace
from typing import Any

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import size
from bayes_sym.algebra.constraints import above
from bayes_sym.algebra.terms import Term
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus.outcomes import total
from bayes_sym.distribution.derivations.factors import is_summarised, unknowns_of
from bayes_sym.distribution.derivations.script import Posterior, Script, density, slots_for
from bayes_sym.distribution.marginal import Marginal
from bayes_sym.distribution.solution import Source
from bayes_sym.errors import BayesSymError
from bayes_sym.render.derivation import Table
from bayes_sym.render.nodes import Over, Quantity, Random, Valued, plus, times

MAX_ROWS = 16


def values_of(m: Marginal) -> list[Expr]:
    """Its values, if they are few."""
    if m.atoms and not m.spans:
        values = list(m.atoms)
    elif m.law and m.discrete and all(end.is_Integer for end in m.ends):
        values = [S(k) for k in range(m.ends[0], min(m.ends[1], m.ends[0] + MAX_ROWS) + 1)]
    else:
        return []
    values = sorted(values) if all(value.is_Rational for value in values) else values
    return values if len(values) <= MAX_ROWS else []


def with_masses(posterior: Posterior, masses: dict[Expr, Expr]) -> Posterior:
    terms = [replace(Term.of(p), points=((posterior.x, v),)) for v, p in masses.items() if p != 0]
    return replace(posterior, terms=terms, masses=masses, discrete=True)


def _prior(source: Source) -> dict[Expr, Expr]:
    try:
        before = Marginal(source.before_data().solution)
        return (
            {value: before.pdf(value) for value in values_of(before)}
            if before.solution.proper
            else {}
        )
    except BayesSymError:
        return {}


def table(script: Script, source: Source, m: Marginal, posterior: Posterior) -> Posterior:
    x, given, facts = posterior.x, posterior.given, m.facts
    posterior = replace(posterior, discrete=True)
    prior = _prior(source) if given else {}
    masses = {value: m.mass(value) for value in prior or values_of(m)}
    others = [u for u in unknowns_of(m.solution.pieces) if u not in m.target.free_symbols]
    if not prior:
        if others or not m.is_variable:
            script.say(
                "Add the joint probabilities of the cases that give each value"
                + ", and normalise:" * bool(given)
                + ":" * (not given)
            )
        listed = tuple((value, Valued(mass, both=True)) for value, mass in masses.items())
        script.parts.append(Table((x, posterior.quantity()), listed))
        return with_masses(posterior, masses)
    products = {value: total(m.atoms.get(value, []), facts) for value in prior}
    evidence = total(m.constant, facts)
    discrete = not any(term.dimension for term in m.constant)
    is_event = not all(isinstance(part, Expr | sp.Eq) for part in given)
    kind = "prob" if is_event else "mass" if discrete else "density"
    before, likelihood = density(x, (), True), Quantity(kind, given, (x,))
    both = times(likelihood, before)
    script.line(Over(both, Quantity(kind, given)), "Bayes' rule", left=posterior.quantity())
    if others:
        shown = [Random(u) for u in others[:4]]
        script.say(
            f"Each likelihood is averaged over {slots_for(shown)}"
            f"{' and the rest' * (len(others) > 4)}.",
            *shown,
        )
    z = evidence
    if not evidence.is_number:
        z = script.name(evidence, "Z", "C")
        script.outer = script.outer.given([above(z)])
    rows: list[tuple[Any, ...]] = []
    long = []
    for value, chance in prior.items():
        own = tidy(products[value] / chance, facts) if chance != 0 else "any"
        if not isinstance(own, str) and size(own, 9) > 6 and not own.is_number:
            long.append((script.name(own, f"L_{len(rows) + 1}"), own))
            own = long[-1][0]
            products[value] = chance * own
        share = masses[value] if masses[value].is_number else products[value] / z
        cells = (c if isinstance(c, str) else Valued(c) for c in (chance, own, products[value]))
        rows.append((value, *cells, Valued(share, both=True)))
        masses[value] = share
    header = (x, "prior", "likelihood", "product", "posterior")
    footer = ("total", S.One, "", Valued(evidence) if evidence.is_number else z, S.One)
    script.parts.append(Table(header, tuple(rows), footer))
    for name, own in long:
        script.line(own, "a likelihood" * (name == long[0][0]), left=name)
    if any(is_summarised(piece, given) for piece in m.solution.pieces):
        script.say("The likelihoods leave out a factor that is the same for every value.")
        if z != evidence:
            script.say("{0} is the sum of the products.", z)
        return with_masses(posterior, masses)
    parts = plus(*(times(row[2].value, row[1].value) for row in rows if row[3].value != 0))
    if z != evidence and not evidence.is_number:
        script.line(parts, "total probability", left=z)
    else:
        script.line(parts, "total probability", left=Quantity(kind, given, value=evidence))
        script.result(evidence, "")
    return with_masses(posterior, masses)
