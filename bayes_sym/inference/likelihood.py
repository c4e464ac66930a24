"""The likelihood alone: its maximum, the Fisher information and the BIC."""

from dataclasses import replace

import sympy as sp
from sympy import Expr, S

from bayes_sym.algebra.atoms import Largest, Smallest
from bayes_sym.algebra.data import Column
from bayes_sym.algebra.facts import Facts
from bayes_sym.algebra.matrices import Listed, is_matrix
from bayes_sym.algebra.powers import log_of
from bayes_sym.algebra.terms import Term
from bayes_sym.algebra.tidy import tidy
from bayes_sym.calculus.joint import Joint
from bayes_sym.calculus.optimum import Optimum, maxima
from bayes_sym.calculus.outcomes import lowest, shared_region
from bayes_sym.errors import AmbiguousMode, ImpossibleObservation, ModelError, TooComplex
from bayes_sym.inference import linear
from bayes_sym.inference.binding import Instance, bound, declaration_of
from bayes_sym.inference.folding import Insufficient
from bayes_sym.inference.forms import family_of
from bayes_sym.inference.links import observed_names
from bayes_sym.inference.network import Network
from bayes_sym.inference.objective import information, objective_priors
from bayes_sym.inference.question import network_of
from bayes_sym.inference.resolution import resolved
from bayes_sym.notation.given import Given
from bayes_sym.notation.program import Declaration, Program, stem
from bayes_sym.numeric.substitution import conditional, put


def likelihood_of(network: Network, keep: set[Expr]) -> tuple[Joint, list[Expr]]:
    """The likelihood on the priors' supports, and the parameters that it is a function of.

    The noise in an observed formula, such as the W of X = Theta + W, is part of the likelihood.
    """
    seen = [piece for piece in network.pieces if piece.role != "prior"]
    direct = {s for piece in seen for term in piece.terms for s in term.symbols} & set(
        network.unknowns
    )
    solved = network.joint().without_equations(frozenset(keep)).steps
    noise = {step.slots[0] for step in solved}
    noise |= {
        x
        for piece in seen
        if piece.role == "event"
        for t in piece.terms
        for x in t.symbols
        if x in direct - keep
    }
    noise = noise - keep if direct - (noise - keep) else noise
    pieces = list(seen)
    for piece in reversed([piece for piece in network.pieces if piece.role == "prior"]):
        if not noise.isdisjoint(piece.variables):
            pieces.append(piece)
            direct |= {s for term in piece.terms for s in term.symbols} & set(network.unknowns)
        elif not (direct | keep).isdisjoint(piece.variables):
            own = set(piece.variables)
            above = set(network.unknowns) - own - direct
            supports = (
                Term(
                    (),
                    tuple(c for c in t.region if c.gap.free_symbols.isdisjoint(above)),
                    tuple(p for p in t.points if p[0] not in above),
                )
                for t in piece.terms
            )
            pieces.append(replace(piece, terms=list(dict.fromkeys(supports))))
            direct |= own
    parameters = [x for x in network.unknowns if x in direct - noise]
    joint = replace(
        network.joint(pieces), unknowns=tuple(x for x in network.unknowns if x in direct)
    )
    return joint.eliminated(parameters), parameters


def _maximum(
    program: Program, given: Given, target: Expr
) -> tuple[list[Optimum], Network, Facts, int]:
    if not observed_names(program, given):
        raise ModelError("a likelihood needs something observed. Name a variable in given.")
    instance = bound(program, given, [target])
    reduction = linear.reduced(instance, maximise=True)
    network = network_of(instance, reduction=reduction)
    joint, parameters = likelihood_of(network, network.model.wanted[0].free_symbols)
    terms = lowest(joint.terms)
    facts = joint.facts.given(
        c for c in shared_region(terms) if c.gap.free_symbols.isdisjoint(parameters)
    )
    found = maxima(
        [
            replace(t, region=tuple(c for c in t.region if c not in facts.constraints))
            for t in terms
        ],
        parameters,
        facts,
    )
    if not found:
        raise ImpossibleObservation(
            "no value of the parameters makes these data possible. Check the data against the"
            " priors' supports."
        )
    tied = sum(
        any(x == p and value.free_symbols for t in terms for x, value in t.points)
        for p in parameters
    )
    return (
        found,
        network,
        facts,
        len(parameters) - tied + (reduction.block.size if reduction and reduction.block else 0),
    )


def mle(program: Program, given: Given, target: Expr) -> Expr:
    reduction = linear.reduced(bound(program, given, [target]), maximise=True)
    if (
        reduction
        and reduction.block
        and any(sp.Symbol(stem(s.name)) in reduction.block.unknowns for s in target.free_symbols)
    ):
        if reduction.vector:
            return reduction.algebra.exact(reduction.vector.mean)
        return put(reduction.instance.wanted[0], reduction.readings)
    found, network, facts, _ = _maximum(program, given, target)
    (wanted,) = network.model.wanted
    entries = list(wanted) if is_matrix(wanted) else [wanted]
    values = {
        tuple(tidy(put(entry, optimum.place), facts) for entry in entries) for optimum in found
    }
    best = values.pop()
    if values or any(not value.free_symbols.isdisjoint(network.unknowns) for value in best):
        raise AmbiguousMode(
            f"the likelihood has no single maximum in {target}. Add data, or use the posterior."
        )
    return sp.ImmutableMatrix(best) if is_matrix(wanted) else best[0]


def _count(d: Declaration, given: Given, network: Network) -> Expr:
    """How many observations a variable stands for: a plate's or a normal vector's length, or 1."""
    if d.plate:
        return put(d.plate.length, network.model.instance.constants)
    value = given.values.get(d.name)
    return S(
        len(value) if isinstance(value, Column) and family_of(d) == "MultivariateNormal" else 1
    )


def bic(program: Program, given: Given) -> Expr:
    """k log n - 2 max log-likelihood."""
    found, network, facts, k = _maximum(program, given, S.Zero)
    if not network.has_evidence:
        raise ModelError("the BIC needs the data themselves, not their summaries. Give the data.")
    seen = [program.declarations.get(name) for name in observed_names(program, given)]
    n = sp.Add(*(_count(d, given, network) for d in seen if d))
    return k * sp.log(n) - 2 * log_of(found[0].height, facts)


def _coarsened(program: Program, given: Given, names: list[str]) -> tuple[Program, Given]:
    """Each observed formula as a variable, and each event as one that says whether it held."""
    hidden = program.scope.declared.difference(names, given.values, given.symbolic)
    signs = (conditional([(S.One, event), (S.Zero, sp.true)]) for event in given.events)
    new = [
        declaration_of(expr, program)
        for expr in (*given.observed, *signs)
        if any(stem(s.name) in hidden for s in expr.free_symbols)
    ]
    return (
        replace(program, declarations={**program.declarations, **{d.name: d for d in new}}),
        Given(given.values, (*given.symbolic, *(d.name for d in new))),
    )


def _loses_information(instance: Instance) -> bool:
    """Is a summary observed that is not sufficient for its plate?"""
    model = resolved(instance)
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
    at = {sp.Symbol(n): v for n, v in given.values.items() if n in names}
    given = replace(given, values={n: v for n, v in given.values.items() if n not in names})
    instance = bound(*_coarsened(program, given, names), parameters)
    by_law = _loses_information(instance)
    if by_law and any(
        not d.is_random and d.rule.has(Largest, Smallest)  # type: ignore[union-attr]
        for d in instance.program.declarations.values()
    ):
        raise _unknown_information()
    try:
        found = put(information(instance, names, (), by_law).as_immutable(), at)
    except Insufficient:
        raise _unknown_information() from None
    return found if isinstance(target, Listed) else found[0, 0]
