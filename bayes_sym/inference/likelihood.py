"""The likelihood alone: its maximum, the Fisher information and the BIC."""

from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Element, Largest, Reading, Smallest, Statistic, mentions
from bayes_sym.algebra.constraints import at_least
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.matrices import Listed, is_matrix
from bayes_sym.algebra.powers import log_of, product
from bayes_sym.algebra.terms import Term, Terms
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus.candidates import Roughly, coincide
from bayes_sym.calculus.equations import pivots
from bayes_sym.calculus.gaussian import Block
from bayes_sym.calculus.joint import Joint
from bayes_sym.calculus.optimum import Optimum, best, maxima
from bayes_sym.calculus.outcomes import lowest, shared_region
from bayes_sym.calculus.solving import roots
from bayes_sym.distribution.promises import NONNEGATIVE, is_made_up, kept
from bayes_sym.errors import AmbiguousMode, ImpossibleObservation, ModelError, TooComplex
from bayes_sym.inference import linear
from bayes_sym.inference.binding import Instance, bound, declaration_of
from bayes_sym.inference.densities import is_discrete
from bayes_sym.inference.folding import Insufficient
from bayes_sym.inference.forward import holding, unknowns_in
from bayes_sym.inference.links import observed_names, warn_if_unused
from bayes_sym.inference.network import Network
from bayes_sym.inference.objective import information, objective_priors
from bayes_sym.inference.observations import is_whole_likelihood, sample_size, sizes_observed
from bayes_sym.inference.parameters import parameters_of, support_of, with_parameters_listed
from bayes_sym.inference.question import network_of
from bayes_sym.inference.resolution import resolved
from bayes_sym.notation.given import Given
from bayes_sym.notation.program import Program, stem
from bayes_sym.numeric.precision import infinite
from bayes_sym.numeric.substitution import conditional, put


class Fit(NamedTuple):
    """The highest points of a likelihood."""

    optima: list[Optimum]
    network: Network
    facts: Facts
    parameters: list[Expr]
    terms: Terms
    block: Block | None  # the coefficients that were maximised out as matrices


def likelihood_of(network: Network, keep: set[Expr]) -> tuple[Joint, list[Expr]]:
    """The likelihood on the priors' supports, and the parameters that it is a function of.

    The noise in an observed formula, such as the W of X = Theta + W, is part of the likelihood.
    """
    parameters = parameters_of(network, keep)
    seen = [piece for piece in network.pieces if piece.role != "prior"]
    noisy = [piece for piece in seen if unknowns_in(piece, network).difference(parameters)]
    joint = network.joint([piece for piece in seen if piece not in noisy])
    factors = [*support_of(network, parameters), *joint.factors]
    facts = joint.facts
    if noisy:
        noise = holding(network, parameters, (), noisy)
        weights = noise.weights(())
        factors += replace(noise, facts=noise.facts.given(weights)).eliminated().factors
        facts = facts.given(c for c in weights if not mentions(c.gap, parameters))
    return Joint(tuple(factors), tuple(parameters), facts).eliminated(parameters), parameters


def _pinned(term: Term, facts: Facts) -> list[Term]:
    """With discrete noise, as in x = a + w, only single values of a parameter fit the data."""
    for c in term.region:
        if c.op == "==" and (options := pivots(c.gap, facts)):
            if (found := roots(c.gap, x := options[0], facts)) is None:
                raise TooComplex(f"{c.gap} = 0 cannot be solved for {x}. Use the posterior.")
            rest = replace(term, region=tuple(other for other in term.region if other != c))
            parts = (rest.times(Term((), region, ((x, root),))) for root, region in found)
            return [new for part in parts if part for new in _pinned(part, facts)]
    return [term]


def _maximum(program: Program, given: Given, target: Expr, by_law: bool = False) -> Fit:
    if not observed_names(program, given):
        raise ModelError("a likelihood needs something observed. Name a variable in given.")
    instance = bound(program, given, [target])
    reduction = linear.reduced(instance, maximise=True)
    network = network_of(
        instance if reduction else with_parameters_listed(instance), by_law, reduction
    )
    joint, parameters = likelihood_of(network, network.model.wanted[0].free_symbols)
    block = reduction.block if reduction else None
    terms = [new for term in lowest(joint.terms) for new in _pinned(term, joint.facts)]
    # The data are possible, and there are some.
    given_too = [c for c in shared_region(terms) if c.gap.free_symbols.isdisjoint(parameters)]
    if len(lowest(joint.terms)) < len(joint.terms) and any(c.op == "==" for c in given_too):
        raise TooComplex(
            "whether the data lie on an atom or under a density depends on their values or the"
            " constants. Give those values."
        )
    plain = (
        p for c in given_too for p in joint.facts.plainer(c._replace(gap=sp.factor_terms(c.gap)))
    )
    sizes = [at_least(n, 1) for n in sizes_observed(network, block) if n.free_symbols]
    facts = joint.facts.given((*given_too, *plain, *sizes))
    terms = [
        replace(t, region=tuple(c for c in t.region if c not in facts.constraints)) for t in terms
    ]
    # A spike of the prior is one more place, and does not outrank a slab as it does in a density.
    shapes: dict[frozenset[Expr], list[Term]] = {}
    for term in terms:
        shapes.setdefault(frozenset(dict(term.points)) - facts.integers, []).append(term)
    found = [o for own in shapes.values() for o in maxima(own, parameters, facts) if o.height != 0]
    found = best(found) if len(shapes) > 1 else found
    if not found:
        raise ImpossibleObservation(
            "no value of the parameters makes these data possible. Check the data against the"
            " priors' supports."
        )
    return Fit(found, network, facts, parameters, terms, block)


def _in_data(answer: Expr, fit: Fit) -> Expr:
    return kept(answer, lambda x: is_made_up(x) or x in fit.network.unknowns)


def _is_far(optimum: Optimum) -> bool:
    return any(map(infinite, optimum.place.values()))


def mle(program: Program, given: Given, target: Expr) -> Expr:
    warn_if_unused(program, [s.name for s in target.free_symbols], observed_names(program, given))
    reduction = linear.reduced(bound(program, given, [target]), maximise=True)
    if (
        reduction
        and reduction.block
        and any(sp.Symbol(stem(s.name)) in reduction.block.unknowns for s in target.free_symbols)
    ):
        if reduction.vector:
            return reduction.algebra.exact(reduction.vector.mean)
        return put(reduction.instance.wanted[0], reduction.readings)
    fit = _maximum(program, given, target)
    found, network, facts, *_ = fit
    (wanted,) = network.model.wanted
    entries = list(wanted) if is_matrix(wanted) else [wanted]
    values = {
        tuple(tidy(put(entry, o.place), facts.given(o.stretch)) for entry in entries) for o in found
    }
    first = min(values, key=str)
    places = (dict(enumerate(own)) for own in values)
    is_tie = not all(coincide(dict(enumerate(first)), place) for place in places)
    if S.NaN in first and any(map(_is_far, found)):
        raise TooComplex(
            f"the likelihood keeps rising towards infinity, and the limit of {target} there is not"
            " known. Declare the model in it, or bound the parameters."
        )
    if (
        is_tie
        or S.NaN in first
        or any(not value.free_symbols.isdisjoint(network.unknowns) for value in first)
    ):
        raise AmbiguousMode(
            f"the likelihood has no single maximum in {target}. Add data, or use the posterior."
        )
    return _in_data(sp.ImmutableMatrix(first) if is_matrix(wanted) else first[0], fit)


def _dimension(fit: Fit) -> Expr:
    """The number of free parameters: not the last of some shares, nor one with a single value."""
    supports, free = fit.network.supports, 0
    for x in fit.parameters:
        values = {dict(term.points).get(x) for term in supports[x]}
        is_tied = any(
            dict(t.points).get(x, S.Zero).free_symbols & supports.keys() for t in fit.terms
        )
        free += not is_tied and (len(values) > 1 or None in values)
    return free + (fit.block.size if fit.block else S.Zero)


def _log(height: Expr, facts: Facts) -> Expr:
    """The log as a sum, in which 0^0 stays whole: k log(k/n) has no value at k = 0."""
    if isinstance(height, sp.Piecewise):
        return conditional([(_log(value, facts), when) for value, when in height.args])
    pairs = [factor.as_base_exp() for factor in sp.Mul.make_args(height)]
    whole = [
        (b, e) for b, e in pairs if b.free_symbols and not (facts.nonzero(b) or facts.nonzero(e))
    ]
    rest = product(pair for pair in pairs if pair not in whole)
    return log_of(rest, facts) + sp.Add(*(sp.log(product([pair])) for pair in whole))


def _has_ridge(optima: list[Optimum]) -> bool:
    """Can one parameter make up for another? A flat top, as between two medians, is no ridge."""
    for optimum in optima:
        if any(value.free_symbols & (optimum.free - {x}) for x, value in optimum.place.items()):
            return True
        if len(optimum.free) > 1 and optimum.height.has(Roughly):  # a search ended all along it
            return True
    free = [optimum.free for optimum in optima]
    return frozenset().union(*free) not in free  # its arms run along the axes, as for a*b = 0


def bic(program: Program, given: Given) -> Expr:
    """k log n - 2 max log-likelihood."""
    summaries = resolved(bound(program, given, ())).summaries
    plates = [{e.name for e in summary.atoms(Element)} for summary in summaries]
    # One summary has a law of its own. Several serve if they fix the whole likelihood.
    fit = _maximum(program, given, S.Zero, not any(a & b for a, b in combinations(plates, 2)))
    if not (fit.network.has_evidence or is_whole_likelihood(fit.network)):
        raise ModelError("the BIC needs the data themselves, not these summaries. Give the data.")
    top = fit.optima[0]
    if _has_ridge(fit.optima):
        raise AmbiguousMode(
            "the likelihood has a ridge, so the data cannot tell its parameters apart and the BIC"
            " cannot count them. Write the model with fewer."
        )
    is_endless = top.height.has(sp.nan, sp.zoo, sp.oo) and not top.height.has(
        sp.Piecewise, sp.Integral, sp.Sum
    )
    if is_endless or (_is_far(top) and top.height.has(Roughly)):
        raise ModelError(
            "the likelihood has no finite maximum, so there is no BIC. Add data, or bound the"
            " parameters."
        )
    k, n = _dimension(fit), sample_size(fit.network, fit.parameters, fit.block)
    return _in_data((k * sp.log(n) if k != 0 else 0) - 2 * _log(top.height, fit.facts), fit)


def _coarsened(program: Program, given: Given, names: list[str]) -> tuple[Program, Given]:
    """Each observed formula as a variable, and each event as one that says whether it held."""
    hidden = program.scope.declared.difference(names, given.values, given.symbolic)
    signs = (conditional([(S.One, event), (S.Zero, sp.true)]) for event in given.events)
    formulas = (
        declaration_of(expr, program)
        for expr in (*given.observed, *signs)
        if any(stem(s.name) in hidden for s in expr.free_symbols)
    )
    new = [replace(d, name=f"{d.name}'") for d in formulas]  # sum(y) itself names a hidden sum
    return (
        replace(program, declarations={**program.declarations, **{d.name: d for d in new}}),
        Given(given.values, (*given.symbolic, *(d.name for d in new))),
    )


def _loses_information(instance: Instance) -> bool:
    """Is a summary observed that is not sufficient for its plate?"""
    model = resolved(instance)
    rules = (instance.program.declarations.get(e.name) for e in model.equations)
    if any(d and isinstance(d.rule, Expr) and d.rule.has(Statistic) for d in rules):
        return True  # its plate was written out, so that nothing is known of sufficiency
    try:
        Network(model, objective_priors(model))
    except Insufficient:
        return True
    return False


def _unknown_information() -> TooComplex:
    return TooComplex(
        "this summary is not sufficient, and the information that it keeps is not known. Observe "
        "the data themselves."
    )


def fisher_information(program: Program, given: Given, target: Expr) -> Expr:
    parameters = target.args if isinstance(target, Listed) else (target,)
    if not all(
        p.is_Symbol
        and p.name in program.declarations
        and program.declarations[p.name].is_random
        and not program.declarations[p.name].plate
        for p in parameters
    ):
        raise ModelError(
            f"the Fisher information is about scalar parameters declared with ~, not {target}."
            " Declare the model in it."
        )
    names = [p.name for p in parameters]
    warn_if_unused(program, names, observed_names(program, given))
    at = {sp.Symbol(n): v for n, v in given.values.items() if n in names}
    given = replace(given, values={n: v for n, v in given.values.items() if n not in names})
    # A value for a variable that depends on no other, such as a known spread, is a constant.
    others = {
        name: d
        for name, d in program.declarations.items()
        if not (name in given.values and d.is_random and not program.parents(d))
    }
    program = replace(program, declarations=others)
    instance = bound(*_coarsened(program, given, names), parameters)
    by_law = _loses_information(instance)
    is_smooth = any(
        d.plate and d.is_random and is_discrete(d.rule) is False
        for d in instance.program.declarations.values()
    )
    if (
        by_law
        and is_smooth
        and any(
            not d.is_random and d.rule.has(Largest, Smallest)  # type: ignore[union-attr]
            for d in instance.program.declarations.values()
        )
    ):
        raise _unknown_information()
    try:
        found = put(information(instance, names, (), by_law).as_immutable(), at)
    except Insufficient:
        raise _unknown_information() from None
    seen = set(observed_names(program, given)) - set(names)

    def is_stray(x: Expr) -> bool:
        return (
            is_made_up(x) or isinstance(x, Reading) or x.name in seen and x.name in given.symbolic
        )

    if isinstance(target, Listed):
        return kept(found, is_stray)
    return kept(found[0, 0], is_stray, NONNEGATIVE)
