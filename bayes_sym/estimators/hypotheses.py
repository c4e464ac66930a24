"""The values that a discrete target may take, in the order that breaks ties, and their weights."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from sympy import Expr, S

from bayes_sym.algebra.terms import Term, Terms, multiplied
from bayes_sym.distribution.deferred import Task, deferred
from bayes_sym.distribution.marginal import Marginal
from bayes_sym.distribution.scalar import Distribution
from bayes_sym.inference.likelihood import likelihood_of
from bayes_sym.inference.parameters import parameters_of
from bayes_sym.inference.question import Question
from bayes_sym.numeric.evaluate import ascending

MAX_HYPOTHESES = 24  # that are compared pair by pair
Weights = Mapping[Expr, Terms]


def _listed(m: Marginal) -> list[Expr] | None:
    """Every value, if they are finitely many and none depends on the data or a constant."""
    if m.has_density or m.is_scattered or any(value.free_symbols for value in m.atoms):
        return None
    if not m.spans:
        return list(m.atoms)
    low, high = m.ends
    few = low.is_Integer and high.is_Integer and high - low < MAX_HYPOTHESES
    return [S(k) for k in range(low, high + 1)] if few else None


def _ordered(values: list[Expr], question: Question) -> list[Expr]:
    """As the model's table lists them, and otherwise from the least."""
    network = question.network
    (x,) = network.model.wanted
    spec = next((node.spec for node in network.model.nodes if node.x == x), None)
    table = [value for value in getattr(spec, "values", ()) if value in values]
    rest = [value for value in values if value not in table]
    return [*table, *(ascending(rest) if all(value.is_number for value in rest) else rest)]


def _values(question: Question, m: Marginal) -> list[Expr] | None:
    found = _listed(m)
    if found is None and not m.has_density and not question.network.improper:
        found = _listed(Distribution(question.before_data()).marginal)
    return found and _ordered(found, question)


def _at(terms: Terms, x: Expr, value: Expr) -> list[Term]:
    return [replace(term, points=()) for term in multiplied([terms, [Term(points=((x, value),))]])]


def posterior_weights(question: Question, m: Marginal) -> Weights | None:
    """Prior times likelihood of each hypothesis; None unless they can be listed."""
    values = _values(question, m)
    if values is None:  # they may still be a few formulas, as x - 1 and x + 1 are
        distinct = m.atoms and not (m.spans or m.is_scattered or any(map(m.may_meet, m.atoms)))
        rank = {v: sum(m.facts.positive(v - w) for w in m.atoms) for v in m.atoms if distinct}
        return {value: m.atoms[value] for value in sorted(rank, key=rank.__getitem__)} or None
    if not m.spans and not any(value.free_symbols for value in m.atoms):
        return {value: m.atoms[value] for value in values}
    return {value: _at(m.terms, m.x, value) for value in values}


def likelihood_weights(question: Question, m: Marginal) -> Weights | None:
    """The likelihood of each hypothesis, if they are few and there is no other parameter."""
    network = question.network
    (x,) = network.model.wanted
    if question.reduction or m.has_density or parameters_of(network, x.free_symbols) != [x]:
        return None
    values = _values(question, m)
    if values is None or len(values) > MAX_HYPOTHESES:
        return None
    terms = likelihood_of(network, {x})[0].terms
    return {value: _at(terms, x, value) for value in values}


@dataclass(frozen=True)
class _Ties:
    """A posterior whose mode, at a tie, is the least."""

    posterior: Distribution

    def subs(self, values: Mapping[Any, Any]) -> "_Ties":
        return _Ties(self.posterior.subs(values))

    def mode(self) -> Expr:
        found = self.posterior.modes()
        return ascending(found)[0] if all(value.is_number for value in found) else found[0]


def least_mode(posterior: Distribution) -> Expr:
    """The least of the modes, which is worked out once the data are numbers."""
    symbols = posterior.marginal.symbols
    return deferred(Task(_Ties(posterior), "mode"), symbols) if symbols else _Ties(posterior).mode()
